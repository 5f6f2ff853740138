"""Linear algebra that follows the sparsity of a bank.

A vector of parameters holds two for each curve, then a few for each sitting, then the estimated
guesses and a spare place for those that are held. Each row depends on one curve, one sitting and
one guess. Eliminating the curves, 2 × 2 each, leaves a banded matrix of the sittings with a border
for the guesses (a Schur complement). A band holds element (j + d, j) at [j, d].
"""

from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpbtrf, dpbtrs

from ogive.bank.model import HELD, BankModel, BankParameters
from ogive.common.arrays import Floats, Integers
from ogive.common.jit import kernel

# Relative to the diagonal. It keeps what no data determine, such as the unit, from being singular.
_RIDGE = 1e-11


class ChainRule:
    """The derivatives of each row's own coordinates with respect to the parameters.

    They are rows × coordinates × (two of the curve, `width` of the sitting, the guess).
    """

    def __init__(self, model: BankModel, derivatives: Floats) -> None:
        self.model, self.derivatives, self.width = model, derivatives, derivatives.shape[2] - 3
        # Sittings × width: where their parameters stand in the band.
        self.places = model.links.rank[:, None] * self.width + np.arange(self.width)
        # The sittings' part of a vector.
        self.banded = slice(2 * len(model.home), 2 * len(model.home) + self.places.size)
        self.size = self.banded.stop + model.n_classes + 1
        of_sitting = self.banded.start + self.places[model.sittings.sitting]
        of_guess = self.banded.stop + model.row_class % (model.n_classes + 1)
        self._columns = np.column_stack(
            [2 * model.curve, 2 * model.curve + 1, of_sitting, of_guess]
        )

    @classmethod
    def at(cls, model: BankModel, state: BankParameters, items_only: bool = False) -> "ChainRule":
        """The coordinates are the row's line (`BankParameters.lines`) and its sitting's speed."""
        width = 0 if items_only else 3 if model.sittings.speeded.any() else 2
        constant = np.zeros((len(model.curve), 4, width + 3))
        constant[:, 1, 1] = ~model.anchored
        constant[:, 2, -1] = (model.row_class != HELD) & (not items_only)
        if width == 3:
            constant[:, 2, 4], constant[:, 3, 4] = model.sittings.speeded, 1.0
        return cls(model, constant).moved(state)

    def moved(self, state: BankParameters) -> "ChainRule":
        """As `at`, for another state."""
        model, chain = self.model, copy(self)
        chain.derivatives = cells = self.derivatives.copy()
        sd, mean = state.sd[model.sittings.sitting], state.mean[model.sittings.sitting]
        cells[:, 0, 0], cells[:, 1, 0] = sd * ~model.anchored, mean * ~model.anchored
        if self.width:
            slope = state.slope[model.curve]
            cells[:, 1, 2], cells[:, 0, 3] = slope, slope * sd
        return chain

    def split(self, vector: Floats) -> tuple[Floats, Floats, Floats]:
        """Curves × 2, sittings × width, and the guesses."""
        curves = vector[: self.banded.start].reshape(-1, 2)
        return curves, vector[self.banded][self.places], vector[self.banded.stop : -1]

    def vector(self, of_sittings: Floats, of_guesses: Floats | float = 0.0) -> Floats:
        """With 0 for the curves. `of_sittings` is sittings × width or more."""
        vector = np.zeros(self.size)
        vector[self.banded][self.places] = of_sittings[:, : self.width]
        vector[self.banded.stop : -1] = of_guesses if self.width else 0.0
        return vector

    def expand(self, vector: Floats) -> Floats:
        """How each row's coordinates move with the parameters."""
        return _multiply(self.derivatives, self._columns, vector)

    def collect(self, of_rows: Floats) -> Floats:
        """The transpose of `expand`."""
        return _multiply_transposed(self.derivatives, self._columns, of_rows, self.size)


class BlockCovariances(NamedTuple):
    inherited: Floats
    """Curves × 2 × 2: what the sittings add to `NormalEquations.curve_inverse`."""
    sittings: Floats
    """Sittings × width × width."""
    shared: Floats
    """Rows × 2 × width: of the row's curve with its sitting."""


class NormalEquations:
    """The sum of each row's information, plus a diagonal (`ChainRule.vector`), factorised."""

    def __init__(self, chain: ChainRule, information: Floats, diagonal: Floats) -> None:
        self.chain, self.diagonal, self._information = chain, diagonal, information
        self._rows, self._starts = chain.model.curve_rows
        blocks = sandwiches(chain.derivatives, information, self._rows, chain.width + 2)
        self.curve_information = np.add.reduceat(blocks[:, :2, :2], self._starts[:-1])
        self.curve_inverse = inverse(self.curve_information)
        self._curve = chain.model.curve[self._rows]
        self._places = chain.places[chain.model.sittings.sitting[self._rows]]
        # The regression of a curve on each of its sittings.
        self._regression = blocks[:, :2, 2:].copy()
        _divide(self.curve_information, self._curve, self._regression)
        self._factor = np.zeros((chain.places.size, (chain.model.links.gap + 1) * chain.width))
        if chain.width:
            self._factor[:, 0] = diagonal[chain.banded]
            _eliminate(self._starts, self._places, blocks, self._regression, self._factor)
            factor, failed = dpbtrf(self._factor.T, lower=True, overwrite_ab=True)
            if failed:
                raise np.linalg.LinAlgError("The matrix of the sittings is not positive definite.")
            self._factor = factor.T

    def solve(self, vector: Floats) -> Floats:
        """With the guesses held."""
        banded, solution = self.chain.banded, np.zeros(len(vector))
        curves, coupling = vector[: banded.start].reshape(-1, 2), (self._regression, self._places)
        own = np.einsum("cij,cj->ci", self.curve_inverse, curves)
        if self.chain.width:
            passed_on = _multiply_transposed(
                *coupling, curves.take(self._curve, 0), len(self._factor)
            )
            solution[banded] = dpbtrs(self._factor.T, vector[banded] - passed_on, lower=True)[0]
            own -= np.add.reduceat(_multiply(*coupling, solution[banded]), self._starts[:-1])
        solution[: banded.start] = own.ravel()
        return solution

    @cached_property
    def guess_profile(self) -> tuple[Floats, Floats]:
        """How all parameters follow a unit of each guess, and the information that is left."""
        chain = self.chain
        count = chain.model.n_classes if chain.width else 0
        units = np.eye(count, chain.size, chain.banded.stop)
        pulls = np.zeros_like(units)
        for unit, pull in zip(units, pulls, strict=True):
            pull[:] = chain.collect(np.einsum("rab,rb->ra", self._information, chain.expand(unit)))
            pull += self.diagonal * unit
            unit -= self.solve(pull)
        ridge = _RIDGE * (pulls[:, chain.banded.stop :].diagonal() + 1.0)
        return units, units @ pulls.T + np.diag(ridge)

    def covariances(self) -> BlockCovariances:
        """With the guesses held."""
        band, shared = np.zeros_like(self._factor), np.zeros_like(self._regression)
        _invert_within_band(self._factor / self._factor[:, :1], self._factor[:, 0] ** -2.0, band)
        _spread_to_curves(self._starts, self._places, self._regression, band, shared)
        inherited = -np.add.reduceat(shared @ self._regression.mT, self._starts[:-1])
        one, two = self.chain.places[:, :, None], self.chain.places[:, None, :]
        own = band[np.minimum(one, two), np.abs(one - two)]
        return BlockCovariances(inherited, own, shared[np.argsort(self._rows)])


def inverse(blocks: Floats) -> Floats:
    """Of symmetric 2 × 2 blocks. A block of zeros gives a very large one."""
    result = np.zeros(blocks.shape)
    result[:, 0, 0] = result[:, 1, 1] = 1.0
    _divide(blocks, np.arange(len(blocks)), result)
    return result


def _multiply(blocks: Floats, columns: Integers, vector: Floats) -> Floats:
    """By a sparse matrix with a block for each row. SciPy's overhead would slow a small bank."""
    of_rows = np.zeros(blocks.shape[:2])
    _add_product(blocks, columns, False, vector, of_rows)
    return of_rows


def _multiply_transposed(blocks: Floats, columns: Integers, of_rows: Floats, size: int) -> Floats:
    vector = np.zeros(size)
    _add_product(blocks, columns, True, vector, of_rows)
    return vector


def sandwiches(outer: Floats, inner: Floats, rows: Integers, width: int) -> Floats:
    """outerᵀ·inner·outer for each of these rows, in the first `width` columns of `outer`."""
    result = np.zeros((len(rows), width, width))
    _add_sandwiches(outer, inner, rows, result)
    return result


# A kernel that makes its own arrays takes twice as long to compile.
@kernel
def _add_product(
    blocks: Floats, columns: Integers, transposed: bool, vector: Floats, of_rows: Floats
) -> None:
    for row in range(len(columns)):
        for j in range(columns.shape[1]):
            for i in range(of_rows.shape[1]):
                if transposed:
                    vector[columns[row, j]] += blocks[row, i, j] * of_rows[row, i]
                else:
                    of_rows[row, i] += blocks[row, i, j] * vector[columns[row, j]]


@kernel
def _add_sandwiches(outer: Floats, inner: Floats, rows: Integers, result: Floats) -> None:
    for place in range(len(rows)):
        row, width = rows[place], result.shape[1]
        for a in range(inner.shape[1]):
            for j in range(width):
                weighted = 0.0
                for b in range(inner.shape[1]):
                    weighted += inner[row, a, b] * outer[row, b, j]
                for i in range(width if weighted else 0):
                    result[place, i, j] += outer[row, a, i] * weighted


@kernel
def _divide(blocks: Floats, owners: Integers, right: Floats) -> None:
    """In place, by elimination: a determinant would lose the digits of a nearly singular block."""
    for row, owner in enumerate(owners):
        first = blocks[owner, 0, 0] * (1.0 + _RIDGE) + 1e-9
        ratio = blocks[owner, 0, 1] / first
        second = blocks[owner, 1, 1] * (1.0 + _RIDGE) + 1e-9 - ratio * blocks[owner, 0, 1]
        for j in range(right.shape[2]):
            right[row, 1, j] = (right[row, 1, j] - ratio * right[row, 0, j]) / second
            right[row, 0, j] = right[row, 0, j] / first - ratio * right[row, 1, j]


@kernel
def _eliminate(
    starts: Integers, places: Integers, blocks: Floats, regression: Floats, band: Floats
) -> None:
    width = places.shape[1]
    for curve in range(len(starts) - 1):
        for row in range(starts[curve], starts[curve + 1]):
            for j in range(width):
                column = places[row, j]
                first, second = blocks[row, 0, 2 + j], blocks[row, 1, 2 + j]
                band[column, 0] += _RIDGE * blocks[row, 2 + j, 2 + j]
                for i in range(j, width):
                    band[column, i - j] += blocks[row, 2 + i, 2 + j]
                for other in range(starts[curve], starts[curve + 1]):
                    for i in range(width):
                        gap = places[other, i] - column
                        if gap >= 0:
                            band[column, gap] -= first * regression[other, 0, i]
                            band[column, gap] -= second * regression[other, 1, i]


@kernel
def _invert_within_band(ratios: Floats, pivots: Floats, inverse: Floats) -> None:
    """Takahashi's recurrence: each column of the inverse of LDLᵀ from the later ones.

    `ratios` is L, and `pivots` are the diagonal of D⁻¹.
    """
    size, depth = ratios.shape
    for j in range(size - 1, -1, -1):
        reach = depth if depth < size - j else size - j
        for d in range(1, reach):
            total = ratios[j, d] * inverse[j + d, 0]
            for e in range(1, reach - d):
                total += ratios[j, d + e] * inverse[j + d, e]
                inverse[j, d + e] -= ratios[j, d] * inverse[j + d, e]
            inverse[j, d] -= total
        inverse[j, 0] = pivots[j]
        for d in range(1, reach):
            inverse[j, 0] -= ratios[j, d] * inverse[j, d]


@kernel
def _spread_to_curves(
    starts: Integers, places: Integers, regression: Floats, band: Floats, shared: Floats
) -> None:
    """For each row, the covariance of its curve's parameters with its sitting's."""
    width = places.shape[1]
    for curve in range(len(starts) - 1):
        for row in range(starts[curve], starts[curve + 1]):
            for other in range(starts[curve], starts[curve + 1]):
                for j in range(width):
                    for i in range(width):
                        one, two = places[row, j], places[other, i]
                        covariance = band[min(one, two), abs(one - two)]
                        shared[row, 0, j] -= covariance * regression[other, 0, i]
                        shared[row, 1, j] -= covariance * regression[other, 1, i]
