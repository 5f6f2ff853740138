"""How large a difference between two groups' curves is."""

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.diagnostics.dif.evidence import Derivatives

# The ETS delta scale counts a log odds ratio 2.35 times.
_DELTA = 2.35


def effect_sizes(curves: Derivatives) -> dict[str, Floats]:
    """Groups × items: each group's expected score against the reference's, over its own abilities.

    A freed item has its own estimates. Any other curve takes one step to the group's own maximum.
    """
    entries, references = curves.versions.entries, curves.comparisons.references
    steps, items = curves.own_evidence.steps(), np.arange(entries.shape[1])
    points = np.arange(curves.table.shape[2], dtype=float)
    expected = np.einsum("erkq,k->erq", curves.table, points)
    spread = np.einsum("ekq,k->eq", curves.table[:, 0], points**2) - expected[:, 0] ** 2

    def curve(group: int | Integers) -> Floats:
        own = expected[entries[group, items]]
        return own[:, 0] + np.einsum("ia,iaq->iq", steps[group, items], own[:, 1:])

    reference, sizes = curve(references), []
    for group, weights in enumerate(curves.weights):
        gap, ends = curve(group) - reference, (entries[group], items)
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
