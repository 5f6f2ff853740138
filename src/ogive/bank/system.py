"""Linear algebra that follows the sparsity of a bank.

A vector of parameters holds two for each curve, then a few for each sitting, then the estimated
guesses and a spare place for those that are held. Each row depends on one curve, one sitting and one guess. Eliminating the curves, 2 × 2
each, leaves a banded matrix of the sittings with a border for the guesses.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded

from ogive.bank.design import HELD, Design, State
from ogive.common.arrays import Floats, Integers
from ogive.common.jit import kernel

# Relative to the diagonal. It keeps what no data determine, such as the unit, from being singular.
_RIDGE = 1e-11


@dataclass(frozen=True, eq=False)
class Chain:
    """The derivatives of each row's own coordinates with respect to the parameters."""

    design: Design
    derivatives: Floats
    """Rows × coordinates × (two of the curve, those of the sitting, the guess)."""

    @classmethod
    def at(cls, design: Design, state: State, items_only: bool = False) -> "Chain":
        """The coordinates are the row's line (`State.lines`) and its sitting's speed."""
        sitting, slope = design.sittings.sitting, state.slope[design.curve]
        full = np.zeros((len(sitting), 4, 6))
        full[:, 0, 0], full[:, 1, 0], full[:, 1, 1] = state.sd[sitting], state.mean[sitting], 1.0
        full[:, 1, 2], full[:, 0, 3], full[:, 3, 4] = slope, slope * state.sd[sitting], 1.0
        full[design.anchored, :, :2] = 0.0
        full[:, 2, 5] = (design.row_class != HELD) & (not items_only)
        of_sitting = [] if items_only else [2, 3, 4] if design.sittings.speeded.any() else [2, 3]
        return cls(design, np.ascontiguousarray(full[:, :, [0, 1, *of_sitting, 5]]))

    @property
    def width(self) -> int:
        """The number of parameters of a sitting."""
        return self.derivatives.shape[2] - 3

    @cached_property
    def places(self) -> Integers:
        """Sittings × width: where their parameters stand in the band."""
        return self.design.band[0][:, None] * self.width + np.arange(self.width)

    @cached_property
    def banded(self) -> slice:
        """The sittings' part of a vector."""
        return slice(2 * len(self.design.home), 2 * len(self.design.home) + self.places.size)

    @cached_property
    def size(self) -> int:
        return self.banded.stop + self.design.n_classes + 1

    @cached_property
    def _columns(self) -> Integers:
        design = self.design
        of_sitting = self.banded.start + self.places[design.sittings.sitting]
        of_guess = self.banded.stop + design.row_class % (design.n_classes + 1)
        return np.column_stack([2 * design.curve, 2 * design.curve + 1, of_sitting, of_guess])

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
        return np.einsum("rcw,rw->rc", self.derivatives, vector[self._columns])

    def collect(self, of_rows: Floats) -> Floats:
        """The transpose of `expand`."""
        terms = np.einsum("rcw,rc->rw", self.derivatives, of_rows)
        return np.bincount(self._columns.ravel(), terms.ravel(), self.size)


class System:
    """The sum of each row's information, plus a diagonal (`Chain.vector`), factorised."""

    def __init__(self, chain: Chain, information: Floats, diagonal: Floats) -> None:
        self.chain, self.diagonal, self._information = chain, diagonal, information
        self._rows, self._starts = chain.design.curve_rows
        links = chain.derivatives[self._rows, :, :-1]
        blocks = links.transpose(0, 2, 1) @ (information[self._rows] @ links)
        self.curve_information = np.add.reduceat(blocks[:, :2, :2], self._starts[:-1])
        self.curve_inverse = inverse(self.curve_information)
        self._curve = chain.design.curve[self._rows]
        self._places = chain.places[chain.design.sittings.sitting[self._rows]]
        # How far a curve gives way when one of its sittings moves.
        self._give = _divide(self.curve_information[self._curve], blocks[:, :2, 2:])
        if chain.width:
            band = np.zeros((chain.places.size, (chain.design.band[1] + 1) * chain.width))
            band[:, 0] = diagonal[chain.banded]
            _eliminate(self._starts, self._places, blocks, self._give, band)
            self._factor = cholesky_banded(band.T, lower=True, check_finite=False)

    def solve(self, vector: Floats) -> Floats:
        """With the guesses held."""
        chain, solution = self.chain, np.zeros(len(vector))
        right = vector[: chain.banded.start].reshape(-1, 2)
        curves = np.einsum("cij,cj->ci", self.curve_inverse, right)
        if chain.width:
            passed_on = np.einsum("riw,ri->rw", self._give, right[self._curve]).ravel()
            reduced = vector[chain.banded] - np.bincount(self._places.ravel(), passed_on)
            sittings = cho_solve_banded((self._factor, True), reduced, check_finite=False)
            moved = np.einsum("riw,rw->ri", self._give, sittings[self._places])
            curves -= np.add.reduceat(moved, self._starts[:-1])
            solution[chain.banded] = sittings
        solution[: chain.banded.start] = curves.ravel()
        return solution

    @cached_property
    def guess_profile(self) -> tuple[Floats, Floats]:
        """How all parameters follow a unit of each guess, and the information that is left."""
        chain = self.chain
        count = chain.design.n_classes if chain.width else 0
        units = np.eye(count, chain.size, chain.banded.stop)
        pulls = np.zeros_like(units)
        for unit, pull in zip(units, pulls, strict=True):
            pull[:] = chain.collect(np.einsum("rab,rb->ra", self._information, chain.expand(unit)))
            pull += self.diagonal * unit
            unit -= self.solve(pull)
        ridge = _RIDGE * (pulls[:, chain.banded.stop :].diagonal() + 1.0)
        return units, units @ pulls.T + np.diag(ridge)

    def variances(self) -> tuple[Floats, Floats]:
        """With the guesses held: what the sittings add to each curve (2 × 2), and their own."""
        factor = np.ascontiguousarray(self._factor.T)
        band, added = np.zeros_like(factor), np.zeros_like(self.curve_inverse)
        _invert_within_band(factor, band, np.empty(band.shape[1]))
        _spread_to_curves(self._starts, self._places, self._give, band, added)
        return added, band[self.chain.places, 0]


def inverse(blocks: Floats) -> Floats:
    """Of symmetric 2 × 2 blocks. A block of zeros gives a very large one."""
    return _divide(blocks, np.eye(2)[None])


def _divide(blocks: Floats, right: Floats) -> Floats:
    """By elimination: a determinant would lose the digits of a nearly singular block."""
    first, second = (blocks[:, k, k, None] * (1.0 + _RIDGE) + 1e-9 for k in (0, 1))
    cross = blocks[:, 0, 1:]
    ratio = cross / first
    lower = (right[:, 1] - ratio * right[:, 0]) / (second - ratio * cross)
    return np.stack([right[:, 0] / first - ratio * lower, lower], axis=1)


# A band holds element (j + d, j) of a symmetric or lower triangular matrix at [j, d].


@kernel
def _eliminate(
    starts: Integers, places: Integers, blocks: Floats, give: Floats, band: Floats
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
                            shared = first * give[other, 0, i] + second * give[other, 1, i]
                            band[column, gap] -= shared


@kernel
def _invert_within_band(factor: Floats, inverse: Floats, ratios: Floats) -> None:
    """Takahashi's recurrence: each column of the inverse from the later ones."""
    size, depth = factor.shape
    for j in range(size - 1, -1, -1):
        reach = min(depth, size - j)
        for d in range(1, reach):
            ratios[d] = factor[j, d] / factor[j, 0]
        for d in range(1, reach):
            total = ratios[d] * inverse[j + d, 0]
            for e in range(1, reach - d):
                total += ratios[d + e] * inverse[j + d, e]
                inverse[j, d + e] -= ratios[d] * inverse[j + d, e]
            inverse[j, d] -= total
        inverse[j, 0] = 1.0 / factor[j, 0] ** 2
        for d in range(1, reach):
            inverse[j, 0] -= ratios[d] * inverse[j, d]


@kernel
def _spread_to_curves(
    starts: Integers, places: Integers, give: Floats, band: Floats, added: Floats
) -> None:
    width = places.shape[1]
    for curve in range(len(starts) - 1):
        for row in range(starts[curve], starts[curve + 1]):
            for j in range(width):
                first = second = 0.0
                for other in range(starts[curve], starts[curve + 1]):
                    for i in range(width):
                        one, two = places[row, j], places[other, i]
                        covariance = band[min(one, two), abs(one - two)]
                        first += covariance * give[other, 0, i]
                        second += covariance * give[other, 1, i]
                for k in range(2):
                    added[curve, k, 0] += give[row, k, j] * first
                    added[curve, k, 1] += give[row, k, j] * second
