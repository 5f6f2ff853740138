"""The result of `link`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ogive.common.display import Section
from ogive.common.findings import Finding, gravest_first
from ogive.common.results import ResultWithFindings, stacked
from ogive.common.version import __version__
from ogive.errors import OgiveError, listing
from ogive.linking.anchors import merged
from ogive.scale import Scale

_SHOWN = ["scale", "item", "shift", "displacement", "displacement_se", "slope_change", "rmsd"]


@dataclass(frozen=True, repr=False, eq=False)
class Link(ResultWithFindings):
    """Scales on one metric. An ability θ on a Scale is unit·θ + origin on the reference."""

    method: str
    scales: Mapping[str, Scale]
    """Every Scale by name, on the metric of the first."""
    constants: pd.DataFrame
    """For each Scale but the first: anchors, unit, origin, their errors, and `link_error`, the
    error that the choice of anchors brings to the mean of its population."""
    anchors: pd.DataFrame
    """For each Scale and anchor: how its curve differs from that in the earliest Scale."""
    findings: tuple[Finding, ...]
    read_from: tuple[Path, ...]

    @property
    def scale(self) -> Scale:
        """Of two Scales: the second, on the metric of the first."""
        return self.scales[self._only()["scale"]]

    @property
    def unit(self) -> float:
        return float(self._only()["unit"])

    @property
    def origin(self) -> float:
        return float(self._only()["origin"])

    @property
    def link_error(self) -> float:
        return float(self._only()["link_error"])

    @property
    def merged(self) -> Scale:
        """One bank of all items. An anchor keeps the parameters of its earliest Scale."""
        return merged([*self.scales.values()])

    @property
    def groups(self) -> pd.DataFrame:
        """The groups of every Scale, on the common metric."""
        tables = {name: scale.groups for name, scale in self.scales.items()}
        groups = stacked(tables, "scale")
        return groups.assign(n=groups["n"].convert_dtypes())

    def sections(self) -> Iterable[Section]:
        yield from gravest_first(self.findings)
        drifting = self.anchors.loc[self.anchors["drifting"], _SHOWN].dropna(axis=1, how="all")
        if len(drifting):
            yield "Drifting anchors (a positive shift: it has become harder)", drifting
        reference = next(iter(self.scales))
        yield f"Linked to {reference} ({self.method}): θ becomes unit·θ + origin.", self.constants
        yield "Groups on the common scale", self.groups.dropna(axis=1, how="all")

    def files(self) -> Mapping[str, Any]:
        _, *others = self.scales.values()
        if len(others) == 1:
            own = {"scale.json": self.scale, "items.csv": self.scale.items}
        else:
            own = {f"scale-{place}.json": scale for place, scale in enumerate(others, start=2)}
        summary = {"method": self.method, "scales": [*self.scales], "notes": self.notes}
        findings = [finding._asdict() for finding in self.findings]
        return {
            "link.csv": self.constants,
            "anchors.csv": self.anchors,
            "groups.csv": self.groups,
            **own,
            "merged.json": self.merged,
            "summary.json": {**summary, "findings": findings, "version": __version__},
        }

    def _only(self) -> pd.Series:
        if len(self.constants) > 1:
            raise OgiveError(
                f"This link has several Scales: {listing(self.scales)}. "
                "Take one from .scales or .constants, or all their items from .merged."
            )
        return self.constants.iloc[0]
