"""The statistics that the model expects of each row, and the sums of squares of their misses.

With Pᵢ(θ) the curve of item i and T(θ) the sum of its form's curves, over the sitting's abilities

    pᵢ = E Pᵢ        restᵢ = Cov(Pᵢ, T − Pᵢ)

since answers are independent given θ. De Gruijter (1986, Eq. 12) fits restᵢ / (m − 1).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial import hermite_e

from ogive.bank.model import BankModel, BankParameters
from ogive.bank.sittings import Sittings
from ogive.bank.system import sandwiches
from ogive.common.arrays import Floats, Integers
from ogive.common.jit import kernel
from ogive.errors import OgiveError, whole_number
from ogive.models.catalogue import family_named

_MOST_NODES = 101
_ROWS_IN_CACHE = 512
_DIFFERENCE = 1e-5


@dataclass(frozen=True, eq=False)
class NormalNodes:
    """Nodes and weights for a standard normal ability."""

    z: Floats
    weights: Floats

    @classmethod
    @cache
    def even(cls) -> "NormalNodes":
        """Accurate for steep curves, which Gauss-Hermite nodes are not."""
        z = np.linspace(-5.25, 5.25, 36)
        density = np.exp(-0.5 * z**2)
        return cls(z, density / density.sum())

    @classmethod
    @cache
    def gauss_hermite(cls, count: int) -> "NormalNodes":
        if whole_number(count, "nodes (--nodes)", 5) > _MOST_NODES:
            raise OgiveError(f"nodes (--nodes) is {count:,}. Give at most {_MOST_NODES}.")
        z, weights = hermite_e.hermegauss(int(count))
        return cls(z, weights / weights.sum())

    @cached_property
    def polynomials(self) -> Floats:
        """Nodes × degrees 1 to 4: gives a curve's coefficients on orthonormal polynomials."""
        values = hermite_e.hermevander(self.z, 4)[:, 1:] / np.sqrt([1.0, 2.0, 6.0, 24.0])
        return self.weights[:, None] * values


@dataclass(frozen=True, eq=False)
class RowMoments:
    model: BankModel
    grid: NormalNodes
    centred: Floats
    """Rows × nodes: the probability of a correct answer, less its mean."""
    slopes: Floats
    """Rows × line × nodes: the probability's derivatives."""
    total: Floats
    """Sittings × nodes: the expected total score, less its mean."""
    fitted: Floats
    """Rows × (p, covariance with the rest)."""
    jacobian: Floats
    """Rows × fitted × coordinates (`ChainRule.at`), with the other rows held."""

    @classmethod
    def at(cls, model: BankModel, state: BankParameters, grid: NormalNodes) -> "RowMoments":
        table = model.sittings
        curves, slopes = _curves(model, state, grid.z)
        fitted, jacobian = np.empty((len(curves), 2)), np.zeros((len(curves), 2, 4))
        total = np.zeros((len(table.names), len(grid.z)))
        _integrate(table.sitting, grid.weights, curves, slopes, total, fitted, jacobian)
        jacobian[:, 1, 3] = table.speed_pattern
        fitted[:, 1] += jacobian[:, 1, 3] * state.groups[table.sitting, 2]
        return cls(model, grid, curves, slopes, total, fitted, jacobian)

    @cached_property
    def residuals(self) -> Floats:
        """Fitted less observed."""
        table = self.model.sittings
        return self.fitted - np.column_stack([table.p, table.rest])

    @property
    def rest(self) -> Floats:
        """Rows × nodes: the expected score on the other items, less its mean."""
        return self.total[self.model.sittings.sitting] - self.centred

    @cached_property
    def noise(self) -> Floats:
        """Rows × 2 × 2: the covariance of a row's statistics, given the examinees' abilities.

        The luck of which abilities were drawn moves all rows together, and the sitting's mean and
        SD take it up.
        """
        table, noise = self.model.sittings, np.zeros((len(self.fitted), 2, 2))
        moments, scratch = (self.centred, self.total, self.fitted), np.zeros(self.total.shape)
        _add_noise(table.sitting, table.n, self.grid.weights, *moments, scratch, noise)
        return noise

    @cached_property
    def precision(self) -> Floats:
        return np.asarray(np.linalg.inv(self.noise))

    def information(self, weights: Floats) -> Floats:
        """Rows × coordinates × coordinates, for residuals with these 2 × 2 weights."""
        return sandwiches(self.jacobian, weights, np.arange(len(weights)), 4)


def _curves(model: BankModel, state: BankParameters, z: Floats) -> tuple[Floats, Floats]:
    lines = state.lines(model)
    right, slopes = np.empty((len(lines), len(z))), np.empty((len(lines), 3, len(z)))
    for first in range(0, len(lines), _ROWS_IN_CACHE):
        rows = slice(first, first + _ROWS_IN_CACHE)
        probabilities, derivatives = family_named("3PL").evaluate(lines[rows], z)
        right[rows], slopes[rows] = probabilities[:, 1], derivatives[:, :, 0]
    for family, anchored, values in model.anchored_rows:
        theta, step = lines[anchored, :1] * z + lines[anchored, 1:2], _DIFFERENCE * state.sd.mean()
        below, right[anchored], above = (
            family.probabilities(values, theta + shift)[:, 1] for shift in (-step, 0.0, step)
        )
        rise = (above - below) / (2.0 * step)
        slopes[anchored] = rise[:, None] * np.array([z, np.ones_like(z), np.zeros_like(z)])
    if (late := model.sittings.speeded).any():
        odds = model.sittings.lateness[late, None]
        reach = 1.0 / (1.0 + odds * state.groups[model.sittings.sitting[late], 2:])
        right[late] *= reach
        slopes[late] *= reach[:, :, None]
        # A dropped row's guess is held, which leaves that coordinate for the speed.
        slopes[late, 2] = -right[late] * reach * odds
    return right, slopes


@kernel
def _integrate(
    sitting: Integers,
    weights: Floats,
    curves: Floats,
    slopes: Floats,
    total: Floats,
    fitted: Floats,
    jacobian: Floats,
) -> None:
    """Centres `curves` in place. Through the total, a sitting costs items, not pairs of items."""
    for row in range(len(sitting)):
        p = 0.0
        for k in range(len(weights)):
            p += weights[k] * curves[row, k]
        for k in range(len(weights)):
            curves[row, k] -= p
            total[sitting[row], k] += curves[row, k]
        fitted[row, 0] = p
    for row in range(len(sitting)):
        own, covariance = sitting[row], 0.0
        for k in range(len(weights)):
            covariance += weights[k] * curves[row, k] * (total[own, k] - curves[row, k])
        fitted[row, 1] = covariance
        for coordinate in range(3):
            on_p = on_covariance = 0.0
            for k in range(len(weights)):
                change = weights[k] * slopes[row, coordinate, k]
                on_p += change
                on_covariance += change * (total[own, k] - curves[row, k])
            jacobian[row, 0, coordinate] = on_p
            jacobian[row, 1, coordinate] = on_covariance


@kernel
def _add_noise(
    sitting: Integers,
    n: Floats,
    weights: Floats,
    centred: Floats,
    total: Floats,
    fitted: Floats,
    error_variance: Floats,
    noise: Floats,
) -> None:
    for row in range(len(sitting)):
        for k in range(len(weights)):
            right = centred[row, k] + fitted[row, 0]
            error_variance[sitting[row], k] += right * (1.0 - right)
    for row in range(len(sitting)):
        for k in range(len(weights)):
            right, rest = centred[row, k] + fitted[row, 0], total[sitting[row], k] - centred[row, k]
            of_rest = max(error_variance[sitting[row], k] - right * (1.0 - right), 0.01)
            # Half an answer either way, so that no row counts as certain.
            share = weights[k] * (right * (1.0 - right) + 0.5 / n[row]) / n[row]
            noise[row, 0, 0] += share
            noise[row, 0, 1] += share * rest
            noise[row, 1, 1] += share * (rest * rest + of_rest)
        noise[row, 1, 0] = noise[row, 0, 1]


class Quadratic(NamedTuple):
    """A sum of squares near a point, in the rows' coordinates. Derivatives are of half the sum."""

    cost: float
    gradient: Floats
    information: Floats
    """The Gauss-Newton matrix of each row alone."""
    product: Callable[[Floats], Floats]
    """Multiplies by the whole Gauss-Newton matrix, in which a sitting's rows are coupled."""


def paper_weights(table: Sittings) -> Floats:
    """Eq. 12 weighs the mean of an item's m − 1 covariances by (m − 1)/2; we hold their sum."""
    weights = np.zeros((len(table.n), 2, 2))
    weights[:, 0, 0], weights[:, 1, 1] = table.n, table.n / (2.0 * (table.lengths - 1))
    return weights


def on_rows(moments: RowMoments, weights: Floats) -> Quadratic:
    """The weighted squares of each row's residuals in p and in its covariance with the rest."""
    sitting, jacobian, grid = moments.model.sittings.sitting, moments.jacobian, moments.grid

    def pulled(curves: Floats, slopes: Floats, shares: Floats, change: Floats) -> Floats:
        total, result = np.zeros((len(moments.total), len(shares))), np.empty((len(sitting), 4))
        _pull(sitting, jacobian, curves, slopes, shares, weights, change, total, result)
        return result

    misses = moments.residuals
    cost = float(np.einsum("ra,rab,rb->", misses, weights, misses))
    gradient = pulled(moments.centred, moments.slopes, grid.weights, misses.copy())
    # Totals are smooth, so a few polynomials carry the coupling. That steers the steps only: the
    # gradient, which decides where they end, is exact.
    basis, ones = grid.polynomials, np.ones(grid.polynomials.shape[1])
    curves = moments.centred @ basis
    slopes = (moments.slopes.reshape(-1, len(basis)) @ basis).reshape(len(curves), 3, -1)

    def product(step: Floats) -> Floats:
        total, change = np.zeros((len(moments.total), len(ones))), np.zeros(misses.shape)
        _push(sitting, jacobian, curves, slopes, step, total, change)
        return pulled(curves, slopes, ones, change)

    return Quadratic(cost, gradient, moments.information(weights), product)


@kernel
def _push(
    sitting: Integers,
    jacobian: Floats,
    curves: Floats,
    slopes: Floats,
    step: Floats,
    total: Floats,
    change: Floats,
) -> None:
    """What a step does to each row's statistics: its own share, and the others' by the total."""
    for row in range(len(sitting)):
        for coordinate in range(4):
            change[row, 0] += jacobian[row, 0, coordinate] * step[row, coordinate]
            change[row, 1] += jacobian[row, 1, coordinate] * step[row, coordinate]
        for k in range(curves.shape[1]):
            own = 0.0
            for coordinate in range(3):
                own += slopes[row, coordinate, k] * step[row, coordinate]
            total[sitting[row], k] += own
            change[row, 1] -= curves[row, k] * own
    for row in range(len(sitting)):
        for k in range(curves.shape[1]):
            change[row, 1] += curves[row, k] * total[sitting[row], k]


@kernel
def _pull(
    sitting: Integers,
    jacobian: Floats,
    curves: Floats,
    slopes: Floats,
    shares: Floats,
    weights: Floats,
    change: Floats,
    total: Floats,
    result: Floats,
) -> None:
    """The transpose of `_push`, on the change weighted in place. `shares` are the nodes'."""
    for row in range(len(sitting)):
        on_p = weights[row, 0, 0] * change[row, 0] + weights[row, 0, 1] * change[row, 1]
        on_rest = weights[row, 1, 0] * change[row, 0] + weights[row, 1, 1] * change[row, 1]
        change[row, 0], change[row, 1] = on_p, on_rest
        for c in range(4):
            result[row, c] = jacobian[row, 0, c] * on_p + jacobian[row, 1, c] * on_rest
        for k in range(curves.shape[1]):
            total[sitting[row], k] += on_rest * curves[row, k]
    for row in range(len(sitting)):
        for c in range(3):
            added = 0.0
            for k in range(curves.shape[1]):
                others = total[sitting[row], k] - change[row, 1] * curves[row, k]
                added += shares[k] * slopes[row, c, k] * others
            result[row, c] += added


def on_pairs(moments: RowMoments, products: bool) -> Quadratic:
    """Eq. 10, on the covariance of each pair of items; or Eq. 6, on the share who pass both."""
    table = moments.model.sittings
    parts = [_one_sitting(moments, k, products) for k in range(len(table.names))]
    gradient, information = np.zeros((len(table.n), 4)), np.zeros((len(table.n), 4, 4))
    gradient[:, :3] = np.concatenate([part.gradient for part in parts])
    information[:, :3, :3] = np.concatenate([part.information for part in parts])

    def product(step: Floats) -> Floats:
        result = np.zeros_like(step)
        for part, rows in zip(parts, table.spans, strict=True):
            result[rows, :3] = part.product(step[rows, :3])
        return result

    return Quadratic(sum(part.cost for part in parts), gradient, information, product)


def _one_sitting(moments: RowMoments, sitting: int, products: bool) -> Quadratic:
    table, root = moments.model.sittings, np.sqrt(moments.grid.weights)
    assert table.covariances is not None
    rows, n, observed = table.spans[sitting], table.sizes[sitting], table.covariances[sitting]
    curves, slopes = moments.centred[rows], moments.slopes[rows]
    on_p = moments.jacobian[rows, 0, :3]
    if products:
        curves = curves + moments.fitted[rows, :1]
        observed = observed + np.outer(table.p[rows], table.p[rows])
    curves, slopes = curves * root, slopes * root
    # Two dropped items share speed as well as ability.
    counted = 1.0 - np.outer(table.speeded[rows], table.speeded[rows])
    np.fill_diagonal(counted, 0.0)

    def pulled(in_p: Floats, in_pairs: Floats) -> Floats:
        return n * (on_p * in_p[:, None] + np.einsum("rck,rk->rc", slopes, in_pairs @ curves))

    def product(step: Floats) -> Floats:
        half = np.einsum("rck,rc->rk", slopes, step) @ curves.T
        return pulled((on_p * step).sum(axis=1), counted * (half + half.T))

    miss_p, miss_pairs = moments.residuals[rows, 0], counted * (curves @ curves.T - observed)
    jacobian = np.concatenate([on_p[:, :, None], (slopes @ curves.T) * counted[:, None]], axis=2)
    return Quadratic(
        n * (miss_p @ miss_p + 0.5 * np.vdot(miss_pairs, miss_pairs)),
        pulled(miss_p, miss_pairs),
        n * jacobian @ jacobian.mT,
        product,
    )
