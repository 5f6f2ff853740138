"""The result of `dif`: its tables, and how large each difference is."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats, Integers
from ogive.common.display import Section
from ogive.common.results import Result
from ogive.diagnostics.dif.contrasts import Tests
from ogive.diagnostics.dif.evidence import Derivatives
from ogive.diagnostics.dif.versions import Comparisons, Versions
from ogive.scale import Scale

CONSENSUS = "consensus"
MAGNITUDES = ("negligible", "moderate", "large")
_SHOWN = ["item", "group", "q", "signed", "difficulty_shift", "magnitude", "differs_in"]
_LIMITS_IN_DELTA = (1.0, 1.5)
# The ETS delta scale counts a log odds ratio 2.35 times.
_DELTA = 2.35


@dataclass(frozen=True, repr=False, eq=False)
class Dif(Result):
    """Which items work differently in which groups, and by how much."""

    table: pd.DataFrame
    """A row for each item in each group that is held against a reference or the consensus."""
    parameters: pd.DataFrame
    """item, group, parameter, reference, focal, difference: the estimates of the freed items."""
    scale: Scale
    """The Scale in which the items with DIF have parameters of their own."""
    notes: tuple[str, ...]

    @property
    def groups(self) -> pd.DataFrame:
        """The groups' abilities, measured by the items without DIF."""
        return self.scale.groups

    def files(self) -> Mapping[str, Any]:
        return {
            "dif.csv": self.table,
            "dif_parameters.csv": self.parameters,
            "dif_groups.csv": self.groups,
            "dif_scale.json": self.scale,
        }

    def sections(self) -> Iterator[Section]:
        yield from self.notes
        flagged = self.table[self.table["flag"]].sort_values("unsigned", ascending=False)
        if len(flagged):
            title = "Items with DIF, the largest first. A positive shift is harder for the group."
            yield title, flagged[_SHOWN]
        yield "Groups, measured by the items without DIF", self.groups


def comparison_table(
    curves: Derivatives, joint: Tests, by_kind: Tests, alpha: float
) -> pd.DataFrame:
    comparisons, effects = curves.comparisons, _effect_sizes(curves)
    items, groups = np.nonzero(comparisons.compared.T)
    names, flag = np.array(comparisons.scale.group_names, object), joint.q()[0] <= alpha
    sizes = (1 + np.digitize(effects.pop("unsigned_delta"), _LIMITS_IN_DELTA)) * flag
    differs = (by_kind.q() <= alpha) & flag
    references = np.where(comparisons.by_consensus, CONSENSUS, names[comparisons.references])
    cells = {
        "n": comparisons.sizes.round().astype(int),
        **{"chi2": joint.chi2[0], "df": joint.df[0], "p": joint.p()[0], "q": joint.q()[0]},
        "flag": flag,
        **effects,
        "magnitude": np.array(["", *MAGNITUDES], object)[sizes],
        **{f"{kind}_p": p for kind, p in zip(comparisons.kinds, by_kind.p(), strict=True)},
    }
    return pd.DataFrame(
        {
            "item": np.array(comparisons.names, object)[items],
            "group": names[groups],
            "reference": references[items],
            **{name: values[groups, items] for name, values in cells.items()},
            "differs_in": [
                ", ".join(compress(comparisons.kinds, row)) for row in differs[:, groups, items].T
            ],
        }
    )


def estimate_table(comparisons: Comparisons, versions: Versions, scale: Scale) -> pd.DataFrame:
    groups, items = np.nonzero(versions.freed)
    columns = scale.columns()
    wanted = [
        name
        for name in columns
        if ("difficulty" if name.startswith("step") else name) in comparisons.kinds
    ]
    values = np.column_stack([columns[name] for name in wanted])
    table = pd.DataFrame(
        {
            "item": np.array(comparisons.names, object)[items].repeat(len(wanted)),
            "group": np.array(scale.group_names, object)[groups].repeat(len(wanted)),
            "parameter": wanted * len(items),
            "reference": values[items].ravel(),
            "focal": values[versions.entries[groups, items]].ravel(),
        }
    )
    table["difference"] = table["focal"] - table["reference"]
    order = np.argsort(items.repeat(len(wanted)), kind="stable")
    return table.iloc[order].dropna().reset_index(drop=True)


def _effect_sizes(curves: Derivatives) -> dict[str, Floats]:
    """Groups × items: each group's expected score against the reference's, over its own abilities.

    A freed item has its own estimates. Any other curve takes one step to the group's own maximum.
    """
    entries, others = curves.versions.entries, curves.of_others(curves.shared_evidence).steps()
    steps, items = curves.own_evidence.steps(), np.arange(entries.shape[1])
    points = np.arange(curves.table.shape[2], dtype=float)
    expected = np.einsum("erkq,k->erq", curves.table, points)
    spread = np.einsum("ekq,k->eq", curves.table[:, 0], points**2) - expected[:, 0] ** 2

    def curve(rows: Integers, step: Floats) -> Floats:
        return expected[rows, 0] + np.einsum("ia,iaq->iq", step, expected[rows, 1:])

    sizes = []
    for group, weights in enumerate(curves.weights):
        ends = entries[group], items
        gap = curve(entries[group], steps[group]) - curve(items, others[group])
        rise = np.gradient(sum(expected[end, 0] for end in ends) / 2, curves.grid.spacing, axis=1)
        # The variance of the score under the curve halfway between the two.
        variance = (
            sum(spread[end] for end in ends) / 2
            + (expected[ends[0], 0] - expected[items, 0]) ** 2 / 4
        )
        sizes.append([cells @ weights for cells in (gap, np.abs(gap), rise, variance)])
    signed, unsigned, rise, variance = np.swapaxes(sizes, 0, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return {
            "signed": signed,
            "unsigned": unsigned,
            "difficulty_shift": -signed / rise * curves.comparisons.metric[0],
            "delta": _DELTA * signed / variance,
            "unsigned_delta": _DELTA * unsigned / variance,
        }
