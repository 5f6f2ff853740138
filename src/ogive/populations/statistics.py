"""Statistics of one cell of a table, for each plausible value, with how the design varies them.

Each is a function of weighted totals. Replicates change the totals, and the function is taken anew.
Under strata and clusters it is linearised, which gives each sampling unit's part in it.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.design.survey import SurveyDesign

SHARE, WEIGHTED_SHARE, CORRELATION = "share", "weighted share", "correlation with"

_DIFFERENCE = 1e-4


class Statistics(NamedTuple):
    names: list[str]
    values: Floats
    """Statistics × plausible values."""
    units: Integers
    changes: Floats
    """Statistics × plausible values × `units`, as in `SurveyDesign.totals`."""
    slopes: Floats
    """How far each statistic moves if the whole scale does by one point."""


def weighted_sum(terms: Sequence[tuple[float, Statistics]]) -> Statistics:
    units = np.unique(np.concatenate([found.units for _, found in terms]))
    values = np.sum([weight * found.values for weight, found in terms], axis=0)
    changes = np.zeros((*values.shape, len(units)))
    for weight, found in terms:
        changes[..., np.searchsorted(units, found.units)] += weight * found.changes
    return terms[0][1]._replace(values=values, units=units, changes=changes)


def limits(statistic: str) -> tuple[float, float]:
    """The least and the most that it can be."""
    if statistic.startswith((SHARE, WEIGHTED_SHARE)) or statistic == "r2":
        return 0.0, 1.0
    if statistic.startswith(CORRELATION):
        return -1.0, 1.0
    return 0.0 if statistic == "sd" else -np.inf, np.inf


class Cell(NamedTuple):
    """Some rows of a design. Variables are plausible values × those rows."""

    design: SurveyDesign
    rows: Integers

    def distribution(
        self, y: Floats, percentiles: Sequence[float], cuts: Sequence[float]
    ) -> Statistics:
        """The mean, the SD, percentiles, the shares from each cut up, and those between cuts."""
        from scipy.special import stdtrit

        weights, levels = self.design.case_weights[self.rows], np.array(percentiles)[:, None] / 100
        centre, count = y.mean(), len(levels)
        quantiles = _quantile_function(y, weights) if count else lambda at: at + y[:, 0]
        points = quantiles(levels)
        edges = [-np.inf, *cuts]
        bands = [*((cut, np.inf) for cut in cuts), *pairwise(edges)]
        terms = [y - centre, (y - centre) ** 2, *(y <= own[:, None] for own in points)]
        terms += [(low <= y) & (y < high) for low, high in bands]

        def statistics(means: Floats) -> Floats:
            return np.array([means[0], np.sqrt((means[1] - means[0] ** 2).clip(0)), *means[2:]])

        names = ["mean", "sd", *(f"p{own:g}" for own in percentiles), *map(_band, bands)]
        found, own = self._smooth(names, terms, statistics), slice(2, 2 + count)
        found.values[0] += centre
        if count:
            # Woodruff (1952): the interval of the share under a percentile, on the values' scale.
            spread = np.sqrt(self.design.variance(found.units, found.changes[own]))
            reach = stdtrit(max(self.design.df(found.units), 1), 0.975) * spread
            width = quantiles(found.values[own] + reach) - quantiles(found.values[own] - reach)
            found.changes[own] *= -(width / (2 * reach + 1e-300))[..., None]
            found.values[own] = points
        step = 0.1 * found.values[1].mean() + 1e-300
        density = {cut: (np.abs(y - cut) < step).mean(axis=0) @ weights for cut in cuts}
        moves = [density.get(low, 0.0) - density.get(high, 0.0) for low, high in bands]
        found.slopes[:] = [1, 0, *[1] * count, *(np.array(moves) / (2 * step * weights.sum()))]
        return found

    def shares_of(self, groups: Sequence[Integers]) -> list[Statistics]:
        """The part of the cell's weight that each of some sets of its rows has."""
        members = [np.isin(self.rows, rows)[None].astype(float) for rows in groups]
        _, values, units, changes, slopes = self._smooth([""] * len(groups), members, np.array)
        return [
            Statistics([WEIGHTED_SHARE], values[[k]], units, changes[[k]], slopes[[k]])
            for k in range(len(groups))
        ]

    def correlation(self, name: str, y: Floats, x: Floats) -> Statistics:
        def statistic(means: Floats) -> Floats:
            a, b, aa, bb, ab = means
            return ((ab - a * b) / np.sqrt((aa - a**2) * (bb - b**2)))[None]

        y, x = y - y.mean(), x - x.mean()
        return self._smooth([f"{CORRELATION} {name}"], [y, x, y * y, x * x, x * y], statistic)

    def regression(self, names: Sequence[str], y: Floats, xs: Sequence[Floats]) -> Statistics:
        """Weighted least squares. A term that repeats those before it has no estimate."""
        variables = np.array(np.broadcast_arrays(np.ones_like(y), *xs, y))
        centres = np.append(0.0, variables[1:].mean(axis=(1, 2)))
        variables -= centres[:, None, None]
        kept = np.append(independent_rows(variables[:-1, 0]), True)
        variables, centres, size = variables[kept], centres[kept], int(kept.sum())
        first, second = np.triu_indices(size)

        def statistics(means: Floats) -> Floats:
            moments = np.empty((*means.shape[1:], size, size))
            moments[..., first, second] = moments[..., second, first] = np.moveaxis(means, 0, -1)
            gram, products = moments[..., :-1, :-1], moments[..., :-1, -1]
            # A replicate may lose a small category altogether.
            gram = gram * (1 + 1e-12 * np.eye(size - 1)) + 1e-300 * np.eye(size - 1)
            slopes = np.linalg.solve(gram, products[..., None])[..., 0]
            left = moments[..., -1, -1] - (slopes * products).sum(axis=-1)
            slopes[..., 0] += centres[-1] - slopes @ centres[:-1]
            found = np.full((len(kept), *left.shape), np.nan)
            found[:-1][kept[:-1]] = np.moveaxis(slopes, -1, 0)
            found[-1] = 1 - left / (moments[..., -1, -1] - moments[..., 0, -1] ** 2)
            return found

        labels = ["intercept", *(f"slope of {name}" for name in names), "r2"]
        found = self._smooth(labels, variables[first] * variables[second], statistics)
        found.slopes[0] = 1.0
        return found

    def _smooth(
        self, names: list[str], terms: Sequence[Floats], function: Callable[[Floats], Floats]
    ) -> Statistics:
        """A function of the weighted means of some terms."""
        stacked = np.array(np.broadcast_arrays(np.ones(len(self.rows)), *terms), float)
        totals, units, changes = self.design.totals(self.rows, stacked.reshape(-1, len(self.rows)))
        totals, changes = (own.reshape(*stacked.shape[:2], -1) for own in (totals, changes))

        def at(step: float) -> Floats:
            moved = totals + step * changes if step else totals
            return function(moved[1:] / moved[0])

        with np.errstate(all="ignore"):
            if self.design.replicates is None:
                varied = (at(_DIFFERENCE) - at(-_DIFFERENCE)) / (2 * _DIFFERENCE)
            else:
                varied = at(1.0) - at(0.0)
            return Statistics(names, at(0.0)[..., 0], units, varied, np.zeros(len(names)))


def independent_rows(rows: Floats) -> np.ndarray:
    """Which rows are no combination of those before them."""
    gram = rows @ rows.T
    kept, squares = np.ones(len(rows), bool), gram.diagonal().copy()
    for k in range(len(rows)):
        kept[k] = gram[k, k] > 1e-6 * squares[k]
        if kept[k]:
            gram -= np.outer(gram[k], gram[k] / gram[k, k])
    return kept


def _quantile_function(y: Floats, weights: Floats) -> Callable[[Floats], Floats]:
    """From shares × plausible values to the least values with those shares at or under them."""
    orders = np.argsort(y, axis=1)
    ordered, shares = (
        np.take_along_axis(y, orders, 1),
        weights[orders].cumsum(axis=1) / weights.sum(),
    )

    def quantiles(at: Floats) -> Floats:
        wanted = np.broadcast_to(at - 1e-12, (len(at), len(y))).T
        places = np.array([*map(np.searchsorted, shares, wanted)]).clip(max=y.shape[1] - 1)
        return np.take_along_axis(ordered, places, 1).T

    return quantiles


def _band(ends: tuple[float, float]) -> str:
    low, high = ends
    if np.isinf(high):
        return f"{SHARE} from {low:g}"
    return f"{SHARE} under {high:g}" if np.isinf(low) else f"{SHARE} {low:g} to {high:g}"
