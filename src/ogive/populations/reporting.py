"""The reporting scale: solving it from a target, and placing the items on it."""

from typing import Any

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats, Integers
from ogive.common.names import Names
from ogive.data.responses import Responses
from ogive.errors import OgiveError, one_of
from ogive.scale import Batch, Scale, as_scale
from ogive.scoring.inputs import Reporting, mean_and_sd, reporting_of

# A crossing is looked for in steps of a tenth of an SD, and then in twentieths of such a step.
_COARSE, _FINE = np.linspace(-12.0, 12.0, 241), np.linspace(0.0, 0.1, 21)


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
    found = np.empty((len(scale.entries), scale.most_categories - 1))
    for batch in scale.batches:
        for score in range(1, batch.family.categories):
            found[batch.positions, score - 1] = _mastered_at(scale, batch, score, probability)
    entries, scores = np.nonzero(np.arange(found.shape[1]) < scale.points[:, None])
    theta = found[entries, scores]
    items = scale.items.iloc[entries].reset_index(drop=True)
    table = items.filter(["item", "group", "type"]).assign(score=scores + 1, theta=theta)
    if (line := reporting_of(scale, reporting)) is not None:
        table["scaled"] = line[0] + line[1] * theta
    attributes = dict.fromkeys(name for item in scale.entries for name, _ in item.attributes)
    table = table.join(items.filter([name for name in attributes if name not in table]))
    return table.sort_values("theta", ascending=False, kind="stable", ignore_index=True)


def _mastered_at(scale: Scale, batch: Batch, score: int, probability: float) -> Floats:
    """Where the chance of a score or more rises through the probability for the last time."""
    group = scale.pooled

    def last_under(theta: Floats) -> tuple[Floats, Integers]:
        gaps = scale.curves_of(batch, theta)[:, score:].sum(axis=1) - probability
        return gaps, gaps.shape[1] - 2 - (gaps[:, -2::-1] < 0).argmax(axis=1)

    gaps, last = last_under(coarse := group.mean + group.sd * _COARSE)
    crosses, rows = (gaps[:, -1] >= 0) & (gaps < 0).any(axis=1), np.arange(len(gaps))
    gaps, last = last_under(fine := coarse[last, None] + group.sd * _FINE)
    below, above = gaps[rows, last], gaps[rows, last + 1]
    return fine[rows, last] + group.sd * _FINE[1] * below / np.where(crosses, below - above, np.nan)
