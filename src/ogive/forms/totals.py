"""The total score on a whole pool, predicted from some answers; and which answers predict it best.

The items not asked add their expected scores under the posterior of θ. Around that posterior the
scores are taken as linear in θ and in the factors f of the calibration's residuals,

    (xᵢ − E[xᵢ]) / SD[xᵢ] = ρᵢ·δθ + λᵢ·f + noise,

so that normal theory gives a correction for f, the variance of the total, and how much of that
variance each further answer would remove. Without factors the correction is 0.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, logit, ndtri

from ogive.common.arrays import Floats, Integers
from ogive.forms.pool import mean_curves
from ogive.scale import Scale
from ogive.scoring.information import VARIANCE_FLOOR, information_kept, score_moments
from ogive.scoring.passages import blurs, within_covariances

FLAGS = ("", "no answers", "below the calibration", "above the calibration")

_SPACING = 0.1
_STANDARD = _SPACING * np.arange(-80, 81, dtype=float)
_POINTS, _WEIGHTS = np.polynomial.hermite_e.hermegauss(5)
_WEIGHTS /= _WEIGHTS.sum()
_NORMAL_95 = 1.959964
_CURVE_COMPONENTS = 6
# The calibration shows only some of what items share. For the rest, one more factor moves all
# items alike, with this part of the variance of the factors that were found.
_UNSEEN = 0.025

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
        self.loadings = _loadings(pool)
        self.unique = 1 - np.square(self.loadings[:, :-1]).sum(axis=1)
        if not self.has_factors and (passages := blurs(pool, self.nodes)):
            # An item's noise takes in what it shares with the rest of its passage.
            shared = within_covariances(passages, pool.marks, np.arange(len(self.points)))
            weights = group.node_weights(self.nodes)
            self.unique += (shared @ weights / (weights @ self.sd**2)).clip(min=0.0)
        sums = self.mean.sum(axis=1), self.sd**2 @ self.unique, self.sd @ self.loadings
        self._sums = np.column_stack(sums)

    @property
    def has_factors(self) -> bool:
        return bool(self.loadings.size)

    def nearest(self, theta: Floats) -> Integers:
        return np.rint(self._position(theta)).astype(np.intp)

    def predict(
        self, theta: Floats, se: Floats, items: Integers, scores: Integers
    ) -> dict[str, Any]:
        """The columns `predicted`, `lower` and `upper`, as shares of all points.

        `items` and `scores` are persons × answers, with an item of −1 where there are no more.
        """
        given, unit, marks = items >= 0, self.pool.pooled.sd, self.pool.marks[items, scores]
        # Each posterior is taken as normal: five points, each between two nodes.
        places = self._position(theta[:, None] + se[:, None] * _POINTS)
        nodes = np.hstack([places, places + 1]).astype(np.intp)
        weights = np.hstack([(1 - places % 1) * _WEIGHTS, places % 1 * _WEIGHTS])
        # The mean over the posterior, and the slope of the regression on θ.
        moments = np.stack([weights, weights * np.tile(_POINTS, 2) * (unit / se)[:, None]], axis=1)
        cells = nodes[:, :, None] * len(self.points) + items.clip(min=0)[:, None]
        mean, slope = (moments @ self.mean.take(cells)).transpose(1, 0, 2) * given
        sds, sums = self.sd.take(cells), moments @ self._sums[nodes]
        sd, variance = ((moments[:, :1] @ each)[:, 0] * given for each in (sds, sds**2))
        rows = np.concatenate([slope[..., None], sd[..., None] * self.loadings[items]], axis=2)
        noise, residuals = variance * self.unique[items], (marks - mean) * given

        z: Floats = (theta - self.pool.pooled.mean) / unit
        rest = np.column_stack([sums[:, 1, 0], sums[:, 0, 2:]]) - rows.sum(axis=1)
        weighted = (rows / (noise + VARIANCE_FLOOR * self.has_factors + 1e-12)[..., None]).mT
        leverage = np.linalg.solve(weighted @ rows + self._precision(z), rest[..., None])[..., 0]
        spread = (leverage * rest).sum(axis=1) + sums[:, 0, 1] - noise.sum(axis=1)
        expected = sums[:, 0, 0] - mean.sum(axis=1)
        if self.has_factors:
            evidence = (weighted @ residuals[..., None])[..., 0]
            evidence[:, 0] -= z
            # Less what the linear model would make of θ alone, for which the posterior is exact.
            alone = slope / (variance + VARIANCE_FLOOR)
            shift = ((alone * residuals).sum(axis=1) - z) / ((alone * slope).sum(axis=1) + 1)
            expected += (leverage * evidence).sum(axis=1) - rest[:, 0] * shift

        total, earned = self.points.sum(), (marks * given).sum(axis=1)
        left = total - (self.points[items] * given).sum(axis=1)
        # On the logit of the share of the points that are left, an interval stays within them.
        share = ((expected.clip(0, left) + 1e-9) / (left + 2e-9)).clip(1e-9, 1 - 1e-9)
        centre = (share * left + 0.5) / (left + 1)
        reach = _NORMAL_95 * np.sqrt(spread.clip(min=0)) / ((left + 1) * centre * (1 - centre))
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

    def gains_at(self, node: int, asked: Integers) -> Floats:
        """What each item would take off the variance of the total, for someone of this ability."""
        sd, rows = self.sd[node], np.empty((1 + self.loadings.shape[1], len(self.points)), "f4")
        below, above = max(node - 2, 0), min(node + 2, len(self.nodes) - 1)
        rows[0] = (self.mean[above] - self.mean[below]) / ((above - below) * _SPACING)
        np.multiply(self._by_factor, sd.astype("f4"), out=rows[1:])
        precision = self._precision(_STANDARD[[node]])[0]
        return _gains(rows, (sd**2 * self.unique).astype("f4"), precision, asked)

    def gains_for_everyone(self) -> Gains:
        """As `gains_at`, for a fixed form. The curves enter by their principal components."""
        shares = self.pool.pooled.node_weights(self.nodes)
        centred = (self.mean - shares @ self.mean) * np.sqrt(shares)[:, None]
        components = np.linalg.eigh(centred @ centred.T)[1][:, -_CURVE_COMPONENTS:].T @ centred
        variance = shares @ self.sd**2
        rows = np.vstack([components, np.sqrt(variance) * self.loadings.T])
        return lambda asked: _gains(rows, variance * self.unique, np.eye(len(rows)), asked)

    @cached_property
    def _by_factor(self) -> Any:
        return self.loadings.T.astype("f4", order="C")

    def _position(self, theta: Floats) -> Floats:
        places = (theta - self.nodes[0]) / (self.nodes[1] - self.nodes[0])
        return places.clip(0, len(self.nodes) - 1.000001)

    def _precision(self, z: Floats) -> Floats:
        """Of θ and the factors before any answer, for persons who are `z` SDs from the mean."""
        precision = np.tile(np.eye(1 + self.loadings.shape[1]), (len(z), 1, 1))
        if self.has_factors:
            # As the error of a regression line grows with the distance from the centre.
            precision[:, -1, -1] = 1 / (1 + z**2)
        return precision


def _loadings(pool: Scale) -> Floats:
    """Items × factors. The last factor is the unseen one; there is none without others."""
    known = pool.provenance.long_test
    if known is None or not (count := len(next(iter(known.loadings.values())))):
        return np.empty((len(pool.entries), 0))
    found = np.array([known.loadings.get(name, (0.0,) * count) for name in pool.item_names])
    unseen = np.sqrt(_UNSEEN * np.square(found).sum(axis=1).mean())
    return np.column_stack([found, np.full(len(found), unseen)])


def _gains(rows: Any, noise: Floats, precision: Floats, asked: Integers) -> Floats:
    """Cov(total, x)² / Var(x) given the answers to `asked`, where x = rowsᵀ·factors + noise."""
    known = rows[:, asked].astype(float)
    covariance = np.linalg.inv(precision + known / (noise[asked] + VARIANCE_FLOOR) @ known.T)
    with_factors = covariance.astype(rows.dtype) @ rows
    rest = rows @ np.ones_like(noise) - known.sum(axis=1).astype(rows.dtype)
    with_total = rest @ with_factors + noise
    return with_total**2 / (np.einsum("ki,ki->i", with_factors, rows) + noise + VARIANCE_FLOOR)
