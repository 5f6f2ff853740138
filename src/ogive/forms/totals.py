"""The total score on a whole pool, predicted from some answers; and which answers predict it best.

The items not asked add their expected scores under the posterior of θ. Around that posterior the
scores are taken as linear in θ, so that normal theory gives the variance of the total, and how much
of it each further answer would remove. A pool that has a `FactorModel` goes by that instead.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, logit, ndtri

from ogive.common.arrays import Floats, Integers
from ogive.forms.pool import mean_curves
from ogive.scale import Scale
from ogive.scoring.factors import FactorModel
from ogive.scoring.information import VARIANCE_FLOOR, information_kept, score_moments
from ogive.scoring.passages import blurs, within_covariances

FLAGS = ("", "no answers", "below the calibration", "above the calibration")

_SPACING = 0.1
_STANDARD = _SPACING * np.arange(-80, 81, dtype=float)
_POINTS, _WEIGHTS = np.polynomial.hermite_e.hermegauss(5)
_WEIGHTS /= _WEIGHTS.sum()
_NORMAL_95 = 1.959964
_CURVE_COMPONENTS, _PERSONS_DRAWN = 12, 400

Gains = Callable[[Integers], Floats]
"""From the items asked, what each item would be worth next."""


class TotalScore:
    """A pool's scores at equally spaced abilities. Tables are abilities × items."""

    def __init__(self, pool: Scale) -> None:
        self.pool, self.points, group = pool, pool.marks[:, -1], pool.pooled
        self.nodes = group.mean + group.sd * _STANDARD
        curves = mean_curves(pool, self.nodes)
        self.mean, variance = (table.T.copy() for table in score_moments(curves, pool.marks))
        self.sd = np.sqrt(variance + 1e-12)
        slopes = np.gradient(np.sqrt(curves), _SPACING, axis=2)
        self.information = (
            4 * np.square(slopes).sum(axis=1) * information_kept(pool, self.nodes)
        ).T
        self.factors, self.width = _factors(pool)
        self.unique = np.ones(len(self.points))
        if passages := blurs(pool, self.nodes):
            # An item's noise takes in what it shares with the rest of its passage.
            shared = within_covariances(passages, pool.marks, np.arange(len(self.points)))
            weights = group.node_weights(self.nodes)
            self.unique += (shared @ weights / (weights @ self.sd**2)).clip(min=0.0)
        self._sums = np.column_stack([self.mean.sum(axis=1), self.sd**2 @ self.unique])

    def nearest(self, theta: Floats) -> Integers:
        return np.rint(self._position(theta)).astype(np.intp)

    def predict(
        self, theta: Floats, se: Floats, items: Integers, scores: Integers
    ) -> dict[str, Any]:
        """The columns `predicted`, `lower` and `upper`, as shares of all points.

        `items` and `scores` are persons × answers, with an item of −1 where there are no more.
        """
        given, marks = items >= 0, self.pool.marks[items, scores]
        if self.factors is None:
            expected, spread = self._rest(theta, se, items)
        else:
            expected, spread = self.factors.rest(items, self._earned(items, scores))
        total, earned = self.points.sum(), (marks * given).sum(axis=1)
        left = total - (self.points[items] * given).sum(axis=1)
        # On the logit of the share of the points that are left, an interval stays within them.
        share = ((expected.clip(0, left) + 1e-9) / (left + 2e-9)).clip(1e-9, 1 - 1e-9)
        centre = (share * left + 0.5) / (left + 1)
        reach = (
            self.width
            * _NORMAL_95
            * np.sqrt(spread.clip(min=0))
            / ((left + 1) * centre * (1 - centre))
        )
        lower, upper = (expit(logit(centre) + sign * reach) for sign in (-1, 1))
        ends = {"predicted": share, "lower": np.fmin(lower, share), "upper": np.fmax(upper, share)}
        return {name: (earned + left * end) / total for name, end in ends.items()}

    def flags(self, predicted: Floats) -> Integers:
        """Positions in FLAGS."""
        lowest, highest = self.calibrated_shares
        return np.isnan(predicted) + 2 * (predicted < lowest) + 3 * (predicted > highest)

    @cached_property
    def calibrated_shares(self) -> tuple[float, ...]:
        """The lowest and highest in the calibration, or else as expected of so many people."""
        known, group = self.pool.provenance.long_test, self.pool.pooled
        if known and known.loadings.keys() == set(self.pool.item_names):
            return known.shares[0] - 1e-9, known.shares[1] + 1e-9
        if not group.n:
            return 0.0, 1.0
        reach = ndtri((group.n - 0.375) / (group.n + 0.25))
        reached = np.abs(_STANDARD) <= reach + _SPACING / 2
        shares = self._sums[reached, 0] / self.points.sum()
        return float(shares.min()), float(shares.max())

    def gains(self, theta: Floats, items: Integers, scores: Integers) -> Floats:
        """Persons × items: what each would take off the variance of the total, next."""
        if self.factors is not None:
            return self.factors.gains(items, self._earned(items, scores))
        nodes = self.nearest(theta).clip(2, len(self.nodes) - 3)
        slopes = (self.mean[nodes + 2] - self.mean[nodes - 2]) / (4 * _SPACING)
        persons = zip(slopes[:, None], self.sd[nodes] ** 2 * self.unique, items, strict=True)
        return np.array([_gains(rows, noise, asked[asked >= 0]) for rows, noise, asked in persons])

    def gains_for_everyone(self) -> Gains:
        """As `gains`, for a fixed form. The curves enter by their principal components."""
        shares, means = self.pool.pooled.node_weights(self.nodes), self.mean
        noise = shares @ self.sd**2 * self.unique
        if self.factors is not None:
            chances = self.factors.population(_PERSONS_DRAWN)
            shares, means = np.full(len(chances), 1 / len(chances)), chances * self.points
            noise = shares @ (chances * (1 - chances)) * self.points**2
        centred = (means - shares @ means) * np.sqrt(shares)[:, None]
        rows = np.linalg.eigh(centred @ centred.T)[1][:, -_CURVE_COMPONENTS:].T @ centred
        noise += np.square(centred).sum(axis=0) - np.square(rows).sum(axis=0)
        return lambda asked: _gains(rows, noise, asked)

    def _rest(self, theta: Floats, se: Floats, items: Integers) -> tuple[Floats, Floats]:
        """By θ alone: the mean and the variance of the points on the items that were not asked."""
        given, unit = items >= 0, self.pool.pooled.sd
        # Each posterior is taken as normal: five points, each between two nodes.
        places = self._position(theta[:, None] + se[:, None] * _POINTS)
        nodes = np.hstack([places, places + 1]).astype(np.intp)
        weights = np.hstack([(1 - places % 1) * _WEIGHTS, places % 1 * _WEIGHTS])
        # The mean over the posterior, and the slope of the regression on θ.
        moments = np.stack([weights, weights * np.tile(_POINTS, 2) * (unit / se)[:, None]], axis=1)
        cells = nodes[:, :, None] * len(self.points) + items.clip(min=0)[:, None]
        mean, slope = (moments @ self.mean.take(cells)).transpose(1, 0, 2) * given
        noise = (moments[:, :1] @ self.sd.take(cells) ** 2)[:, 0] * given * self.unique[items]
        sums, precision = moments @ self._sums[nodes], 1 + (slope**2 / (noise + 1e-12)).sum(axis=1)
        of_theta = (sums[:, 1, 0] - slope.sum(axis=1)) ** 2 / precision
        return sums[:, 0, 0] - mean.sum(axis=1), of_theta + sums[:, 0, 1] - noise.sum(axis=1)

    def _earned(self, items: Integers, scores: Integers) -> Floats:
        return self.pool.marks[items, scores] / self.points[items].clip(min=1e-9)

    def _position(self, theta: Floats) -> Floats:
        places = (theta - self.nodes[0]) / (self.nodes[1] - self.nodes[0])
        return places.clip(0, len(self.nodes) - 1.000001)


def _factors(pool: Scale) -> tuple[FactorModel | None, float]:
    """With the width of its intervals. It must know every item of the pool."""
    known = pool.provenance.long_test
    if known is None or not all(known.loadings.get(name) for name in pool.item_names):
        return None, 1.0
    values = np.array([known.loadings[name] for name in pool.item_names])
    model = FactorModel(values, pool.marks[:, -1], known.shares)
    if len(values) < len(known.loadings):
        # A part of the test has a range of its own.
        shares = model.population(_PERSONS_DRAWN) @ model.points / model.points.sum()
        model = replace(model, shares=tuple(np.quantile(shares, [0.01, 0.99])))
    return model, known.width


def _gains(rows: Floats, noise: Floats, asked: Integers) -> Floats:
    """Cov(total, x)² / Var(x) given the answers to `asked`, where x = rowsᵀ·factors + noise."""
    known = rows[:, asked]
    precision = np.eye(len(rows)) + known / (noise[asked] + VARIANCE_FLOOR) @ known.T
    with_factors = np.linalg.inv(precision) @ rows
    with_total = (rows.sum(axis=1) - known.sum(axis=1)) @ with_factors + noise
    return with_total**2 / (np.einsum("ki,ki->i", with_factors, rows) + noise + VARIANCE_FLOOR)
