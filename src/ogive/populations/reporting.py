"""The reporting scale: solving it from a target, and placing the items on it."""

from typing import Any

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats
from ogive.common.names import Names
from ogive.data.responses import Responses
from ogive.errors import OgiveError, one_of
from ogive.scale import as_scale
from ogive.scoring.inputs import Reporting, mean_and_sd, reporting_of

_REACH, _NODES = 12.0, 4801


def solved_reporting(
    draws: Floats, data: Responses, weights: Floats, target: Any, groups: Any, weighting: str
) -> tuple[float, float]:
    """The (centre, unit) that gives some groups the target's mean and SD, averaged over draws."""
    mean, sd = mean_and_sd(target, "target")
    if one_of(weighting, ("pooled", "senate"), "target_weights") == "senate":
        weights = weights / np.bincount(data.groups, weights).clip(1e-300)[data.groups]
    if groups is not None:
        weights = weights * np.isin(data.groups, Names("group", data.group_names).select(groups))
    moments = []
    for row in draws.reshape(-1, data.n_persons):
        if (known := np.isfinite(row) & (weights > 0)).any():
            centre = np.average(row[known], weights=weights[known])
            moments.append(
                (centre, np.average((row[known] - centre) ** 2, weights=weights[known]) ** 0.5)
            )
    if not moments or not (found := np.mean(moments, axis=0))[1] > 0:
        raise OgiveError("The target needs at least two persons with a weight. Name other groups.")
    return float(mean - sd * found[0] / found[1]), float(sd / found[1])


def item_map(model: Any, probability: float = 0.65, *, reporting: Reporting = None) -> pd.DataFrame:
    """Where on the scale each item is mastered, from the hardest to the easiest.

    A row gives the ability `theta` at which an item's `score` or more has this `probability`, and
    `scaled` on the Scale's reporting scale or on `reporting`. It is empty where the curve never
    crosses that probability. The items' attributes follow.

        ogive.item_map(drawn.scale, 0.65)
    """
    if not (isinstance(probability, int | float) and 0 < probability < 1):
        raise OgiveError(f"probability is {probability!r}. Give one between 0 and 1, such as 0.65.")
    scale = as_scale(model)
    nodes = scale.pooled.mean + scale.pooled.sd * np.linspace(-_REACH, _REACH, _NODES)
    entries, scores = np.nonzero(np.arange(scale.most_categories - 1) < scale.points[:, None])
    theta = np.full(len(entries), np.nan)
    for family, positions, values in scale.batches:
        for position, row in zip(positions, values, strict=True):
            below = family.probabilities(row[None], nodes)[0].cumsum(axis=0)[:-1]
            theta[entries == position] = [_crossing(nodes, 1 - own - probability) for own in below]
    items = scale.items.iloc[entries].reset_index(drop=True)
    table = items.filter(["item", "group", "type"]).assign(score=scores + 1, theta=theta)
    if (line := reporting_of(scale, reporting)) is not None:
        table["scaled"] = line[0] + line[1] * theta
    attributes = dict.fromkeys(name for item in scale.entries for name, _ in item.attributes)
    table = table.join(items.filter([name for name in attributes if name not in table]))
    return table.sort_values("theta", ascending=False, kind="stable", ignore_index=True)


def _crossing(nodes: Floats, gaps: Floats) -> float:
    """Where a curve rises through 0 for the last time."""
    if gaps[-1] < 0 or not len(under := np.flatnonzero(gaps < 0)):
        return np.nan
    around = slice(under[-1], under[-1] + 2)
    return float(np.interp(0.0, gaps[around], nodes[around]))
