"""What tests are chosen by: the attributes of items, and curves that allow for estimation error."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats
from ogive.common.names import Names, as_list
from ogive.data.columns import as_name
from ogive.design.forms import one_form
from ogive.errors import OgiveError, listing
from ogive.scale import Scale
from ogive.scoring.information import information_kept
from ogive.scoring.passages import blurs
from ogive.scoring.sum_scores import in_marks

_DIFFERENCE = 1e-4
_FURTHEST = 8.0


def pool_for(scale: Scale, item_group: Any) -> Scale:
    """The scored items in one version each, with the Scale's pooled distribution as the prior."""
    if scale.varying and not isinstance(item_group, str):
        raise OgiveError(
            "Some items differ between groups. Say whose versions everyone takes: "
            f"item_group={scale.by_group.item_groups.names[0]!r} (--item-group)."
        )
    if not scale.varying:
        return one_form(scale)
    return replace(one_form(scale, group=item_group), populations=(scale.pooled,))


class ItemTable:
    """The columns that describe a pool's items: attributes, parameters and `points`."""

    def __init__(self, pool: Scale) -> None:
        self.table = pool.items.assign(points=in_marks(pool, pool.mark_steps[:, -1]))
        self.columns = Names("item attribute", self.table)

    def labels(self, column: object) -> list[str]:
        """Empty where an item has none."""
        return [as_name(cell) for cell in self.table[self.columns.one(column)].tolist()]

    def numbers(self, column: object) -> Floats:
        cells = pd.to_numeric(self.table[self.columns.one(column)], errors="coerce")
        if cells.isna().any():
            raise OgiveError(
                f"{column} is not a number for {listing(self.table['item'][cells.isna()], 3)}, so "
                f"it has no sum. Give each one, or count by value: {{{column!r}: {{VALUE: 3}}}}."
            )
        return cells.to_numpy(float)


def abilities(scale: Scale, given: Any, what: str) -> Floats:
    """From numbers, or the names of the levels whose cuts the Scale holds."""
    cuts, found = dict(scale.cuts), []
    for each in as_list(given):
        level = Names("level", cuts).find(each) if isinstance(each, str) else None
        found.append(cuts[level] if level else each if np.isscalar(each) else np.nan)
    theta = np.asarray(pd.to_numeric(found, errors="coerce"), float)
    if not len(theta) or not np.isfinite(theta).all():
        levels = f", or levels of the Scale ({listing(cuts)})" if cuts else ""
        raise OgiveError(f"{what} is {given!r:.60}. Give abilities as numbers{levels}.")
    group = scale.pooled
    if (far := theta[np.abs(theta - group.mean) > _FURTHEST * group.sd]).size:
        raise OgiveError(
            f"{what} has {far[0]:g}, where abilities have mean {group.mean:z.3g} and SD "
            f"{group.sd:.3g}. Give it as theta, not as a reported score or a sum."
        )
    return theta


def mean_curves(scale: Scale, theta: Floats) -> Floats:
    """Entries × categories × abilities: probabilities averaged over each item's uncertainty.

    The mean is over two points on each principal axis of the covariance. The less is known of an
    item, the flatter its mean curve, so it is not chosen for a slope that it may not have.
    """
    if passages := blurs(scale, theta):
        table = mean_curves(scale.conditional, theta)
        for passage in passages:
            curves = mean_curves(scale.conditional.take(passage.entries), passage.eta)
            table[passage.entries, : curves.shape[1]] = curves @ passage.kernel
        return table
    table = scale.probabilities(theta)
    for family, positions, values in scale.batches:
        uncertain = [
            k for k, position in enumerate(positions) if scale.entries[position].covariance
        ]
        if not uncertain:
            continue
        positions, values, size = positions[uncertain], values[uncertain], len(family.parameters)
        variances, axes = np.linalg.eigh(np.array([scale.entries[p].covariance for p in positions]))
        steps = axes * np.sqrt(size * variances.clip(min=0.0))[:, None]
        lower, upper = np.array([(each.lower, each.upper) for each in family.parameters]).T
        # Values on another metric may lie outside the bounds of estimation.
        centre, total = values[:, :size], np.zeros((len(values), family.categories, len(theta)))
        lower, upper = (
            np.where(centre < lower, -np.inf, lower),
            np.where(centre > upper, np.inf, upper),
        )
        for step in np.concatenate([steps, -steps], axis=2).transpose(2, 0, 1):
            moved = np.hstack([(centre + step).clip(lower, upper), values[:, size:]])
            total += family.probabilities(moved, theta).clip(min=0.0)
        table[positions, : family.categories] = total / total.sum(axis=1, keepdims=True)
    return table


def mean_information(scale: Scale, theta: Floats) -> Floats:
    """Entries × abilities: the Fisher information of the mean curves, in whole passages."""
    step = _DIFFERENCE * scale.pooled.sd
    below, above = (np.sqrt(mean_curves(scale, theta + change)) for change in (-step, step))
    return np.square((above - below) / step).sum(axis=1) * information_kept(scale, theta)
