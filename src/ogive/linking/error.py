"""The linking error of a fit: how far another choice of common items would move its groups.

Item i makes group g look abler by shift[g, i] = (the group's move) + (the item's own) + drift. The
fit is, to first order, the weighted least squares of that table. So its jackknife needs no refit.
"""

import math
from collections.abc import Collection, Sequence

import numpy as np

from ogive.common.arrays import Floats, Integers, Mask
from ogive.design.booklets import positions_by_code
from ogive.linking.agreement import ItemMeans
from ogive.linking.constants import Passages, solved, sums_by
from ogive.roles.names import CYCLES, is_named
from ogive.scale import Item, Provenance
from ogive.scale.entries import Linking


def to_anchors(
    earlier: Provenance,
    anchors: Sequence[Item],
    means: ItemMeans,
    kept: Mask,
    passage: str | None = None,
) -> Linking | None:
    """Of one population against the anchors' own Scale, which counts as a group without shifts.

    An anchor that was not `kept`, but only just, may be the tail of the ordinary scatter. It stays
    in the jackknife, and what leaving it out did to the mean counts as error too.
    """
    shifts, precisions = means.shifts()
    counted = precisions * (kept | means.are_near())
    found = _pulls(anchors, np.outer([0, 1], shifts), np.outer([1, 1], counted), passage)
    if found is None or not (precisions * kept).any():
        return None
    moved = np.average(shifts, weights=counted) - np.average(shifts, weights=precisions * kept)
    error, held = math.hypot(*found[0][1], moved), tuple(dict.fromkeys(means.names[kept]))
    return Linking(error, found[1], {}, inherited_by(held, earlier), held)


def inherited_by(anchors: Collection[str], earlier: Provenance) -> float:
    """The error that these anchors bring from the links by which their own Scale was reached."""
    if (linking := earlier.linking) is None:
        return 0.0
    error = linking.of_trend if has_cycles(earlier) else linking.error or 0.0
    renewed = len({*anchors} - {*linking.held}) / len({*anchors})
    return math.hypot(linking.inherited, renewed * error)


def has_cycles(made: Provenance) -> bool:
    return is_named(CYCLES, str(made.reading.get("group")))


def between_groups(
    items: Sequence[Item], groups: Sequence[str], shifts: Floats, precisions: Floats
) -> Linking | None:
    """From groups × items."""
    if (found := _pulls(items, shifts, precisions)) is None:
        return None
    return Linking(None, found[1], dict(zip(groups, map(tuple, found[0].tolist()), strict=True)))


def degrees_of_freedom(weights: Floats | Integers) -> float:
    """Of a jackknife over passages with these weights. Unequal ones are worth fewer."""
    return max(float(weights.sum() ** 2 / (weights @ weights)) - 1.0, 1.0)


def _pulls(
    items: Sequence[Item], shifts: Floats, weights: Floats, passage: str | None = None
) -> tuple[Floats, float] | None:
    """Groups × passages, and the degrees of freedom; None if a group hangs on one passage.

    The first `items` are the table's columns. Any further ones may say which passage these are of.
    """
    common = np.flatnonzero((weights > 0).sum(axis=0) > 1).tolist()
    if len(common) < 2:
        return None
    names, shifts, weights = [items[k].name for k in common], shifts.T[common], weights.T[common]
    owners = Passages.of(items, passage).of_each(names)
    owners = np.unique(owners if np.ptp(owners) else names, return_inverse=True)[1]
    shares = weights / weights.sum(axis=1, keepdims=True)
    # The items' own moves are eliminated, and the first group is held.
    sides = sums_by(owners, weights * (shifts - (shares * shifts).sum(axis=1, keepdims=True)))
    members = positions_by_code(owners, len(sides))
    normals = np.array([np.diag(weights[k].sum(0)) - weights[k].T @ shares[k] for k in members])
    moves = solved((normals.sum(axis=0) - normals)[:, 1:, 1:], (sides.sum(axis=0) - sides)[:, 1:])
    if not np.isfinite(moves).all():
        return None
    pulls = (moves - moves.mean(axis=0)) * (1 - 1 / len(moves)) ** 0.5
    df = degrees_of_freedom(np.trace(normals, axis1=1, axis2=2))
    return np.pad(pulls.T, ((1, 0), (0, 0))), df
