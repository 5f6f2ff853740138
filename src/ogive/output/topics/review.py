"""One fit as a report sees it: its item table, what needs a look, and what must stay private."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ogive.calibration.findings import data_findings, model_findings
from ogive.calibration.raters import RatedFit
from ogive.calibration.result import Fit
from ogive.common.arrays import Floats
from ogive.design.recognition import DesignColumns
from ogive.diagnostics.item_findings import Screening
from ogive.diagnostics.overall.clusters import posterior_moments
from ogive.diagnostics.overall.dimensions import Dimensions, dimensions_of
from ogive.diagnostics.overall.pairs import OutOfReachError
from ogive.output.chart import FEWEST_PEOPLE
from ogive.output.page import View, concerns, informative
from ogive.output.topics import evidence
from ogive.scoring.inputs import aligned
from ogive.scoring.reliability import reliability, reliability_of

ABOUT_PASSAGES = ("passage-effects", "two-passages")

_MOST_BANDS, _PEOPLE_TO_A_BAND = 10, 40
# Beyond these, standard errors would take much longer than the rest of the report.
_MOST_PARAMETERS, _MOST_ANSWERS = 3000, 5_000_000
_MOST_ITEMS = 200


@dataclass(frozen=True, eq=False)
class Review(Screening):
    design: DesignColumns | None = None
    """The sample's, where a command named it."""
    ranking: pd.DataFrame | None = None
    """Only on request, since it names those who were tested."""
    eap: Floats | None = None
    """The fit's `posterior_moments`, unless its responses stayed on a cluster."""

    @classmethod
    def of(cls, fit: Fit, analysis: Any, command: str | None) -> "Review":
        """With standard errors where they are cheap. A command has them, or was told not to."""
        is_cheap = fit.local_data is not None and len(fit.data.scores) <= _MOST_ANSWERS
        lacks_errors = command is None and fit.errors is None and fit.n_free <= _MOST_PARAMETERS
        fit = fit.with_errors() if is_cheap and lacks_errors else fit
        return cls(fit, analysis, eap=None if fit.local_data is None else posterior_moments(fit))

    @cached_property
    def view(self) -> View:
        versions = self.fit.scale.items
        shown = concerns(self.findings, versions, self.small_groups)
        behind = [*evidence.options(self, versions, shown), *evidence.groups(self, shown)]
        return View(self.fit.model, self.fit.scale, self.table, shown, self._dots(), behind)

    @cached_property
    def table(self) -> pd.DataFrame:
        table, (rmsd, md) = self.fit.items.drop(columns="flags"), self.deviations
        totals = self.fit.counts.items.sum(axis=2)
        points = self.fit.scale.points
        p = totals @ np.arange(totals.shape[1]) / (totals.sum(axis=1) * points + 1e-300)
        table.insert(table.columns.get_loc("n") + 1, "p", p)
        # Fitting drives an item's MD to about 0, unless it is anchored or constrained.
        table = table.assign(rmsd=rmsd, md=md if np.abs(md).max() > 0.01 else np.nan)
        table.loc[self.answers < FEWEST_PEOPLE, ["p", "rmsd", "md"]] = np.nan
        if "group" in table:
            table["group"] = table["group"].mask(table["group"].isin(self.small_groups), "(small)")
        if (anchored := self.fit.anchored).any():
            table["model"] += np.where(anchored, ", anchor", "")
        return informative(table)

    @cached_property
    def small_groups(self) -> set[str]:
        return {g.name for g in self.fit.scale.populations if (g.n or 0) < FEWEST_PEOPLE}

    @cached_property
    def set_aside(self) -> dict[str, list[str]]:
        """Unfitted items by reason, except for small groups: "everyone passed it" tells all."""
        by_reason: dict[str, list[str]] = {}
        for entry, reason in self.fit.entries.set_aside:
            if entry.group not in self.small_groups:
                by_reason.setdefault(reason, []).append(entry.label)
        return by_reason

    @cached_property
    def reliability(self) -> pd.DataFrame | None:
        if self.eap is None:
            return None
        scale, data = self.fit.scale, self.fit.data
        # Scoring can count other answers than calibration does.
        if isinstance(self.fit, RatedFit) or aligned(scale, data).scores is not data.scores:
            return reliability(self.fit)
        return reliability_of(scale, data, *self.eap)

    @cached_property
    def dimensions(self) -> Dimensions | str:
        """Or the reason why they are not known."""
        if self.fit.local_data is None:
            return "Its dimensions are not known here, as the responses stayed on the cluster."
        try:
            return dimensions_of(self.fit, most_items=_MOST_ITEMS, eap=self.eap)
        except OutOfReachError as reason:
            return str(reason)

    @property
    def alarms(self) -> list[str]:
        return [str(finding) for finding in self.fit.findings if finding.severity == "error"]

    @property
    def data_notes(self) -> list[str]:
        """Without those that `set_aside` replaces."""
        return [str(finding) for finding in data_findings(self.fit) if not finding.items]

    @property
    def notes(self) -> list[str]:
        """Those about the model that the page does not give elsewhere."""
        shown = (f for f in model_findings(self.fit) if not f.items and f.severity != "error")
        shown = (finding for finding in shown if finding.code not in ABOUT_PASSAGES)
        return [str(finding) for finding in shown if not self.small_groups & {*finding.groups}]

    def _dots(self) -> Floats:
        count = int(np.clip(np.median(self.answers) // _PEOPLE_TO_A_BAND, 3, _MOST_BANDS))
        bands = self.observed.in_bands(count)
        shares = bands.answers / (bands.answers.sum(axis=1, keepdims=True) + 1e-300)
        enough = shares * self.answers[:, None] >= FEWEST_PEOPLE
        return np.where(enough[..., None], np.stack([bands.theta, bands.observed], axis=2), np.nan)
