"""Linear algebra that follows the sparsity of a bank.

A vector of parameters holds two for each curve, then a few for each sitting, then the estimated
guesses and a spare place for those that are held. Each row depends on one curve, one sitting and
one guess. Eliminating the curves, 2 × 2 each, leaves a banded matrix of the sittings with a border
for the guesses.
"""

from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpbtrf

from ogive.bank import system_kernels as kernels
from ogive.bank.design import HELD, Design, State
from ogive.common.arrays import Floats


class Chain:
    """The derivatives of each row's own coordinates with respect to the parameters.

    They are rows × coordinates × (two of the curve, `width` of the sitting, the guess).
    """

    def __init__(self, design: Design, derivatives: Floats) -> None:
        self.design, self.derivatives, self.width = design, derivatives, derivatives.shape[2] - 3
        # Sittings × width: where their parameters stand in the band.
        self.places = design.links.rank[:, None] * self.width + np.arange(self.width)
        # The sittings' part of a vector.
        self.banded = slice(2 * len(design.home), 2 * len(design.home) + self.places.size)
        self.size = self.banded.stop + design.n_classes + 1
        of_sitting = self.banded.start + self.places[design.sittings.sitting]
        of_guess = self.banded.stop + design.row_class % (design.n_classes + 1)
        self._columns = np.column_stack(
            [2 * design.curve, 2 * design.curve + 1, of_sitting, of_guess]
        )

    @classmethod
    def at(cls, design: Design, state: State, items_only: bool = False) -> "Chain":
        """The coordinates are the row's line (`State.lines`) and its sitting's speed."""
        width = 0 if items_only else 3 if design.sittings.speeded.any() else 2
        constant = np.zeros((len(design.curve), 4, width + 3))
        constant[:, 1, 1] = ~design.anchored
        constant[:, 2, -1] = (design.row_class != HELD) & (not items_only)
        if width == 3:
            constant[:, 2, 4], constant[:, 3, 4] = design.sittings.speeded, 1.0
        return cls(design, constant).moved(state)

    def moved(self, state: State) -> "Chain":
        """As `at`, for another state."""
        design, chain = self.design, copy(self)
        chain.derivatives = cells = self.derivatives.copy()
        sd, mean = state.sd[design.sittings.sitting], state.mean[design.sittings.sitting]
        cells[:, 0, 0], cells[:, 1, 0] = sd * ~design.anchored, mean * ~design.anchored
        if self.width:
            slope = state.slope[design.curve]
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
        of_rows = np.zeros(self.derivatives.shape[:2])
        kernels.expand(self.derivatives, self._columns, vector, of_rows)
        return of_rows

    def collect(self, of_rows: Floats) -> Floats:
        """The transpose of `expand`."""
        vector = np.zeros(self.size)
        kernels.collect(self.derivatives, self._columns, of_rows, vector)
        return vector


class Covariances(NamedTuple):
    inherited: Floats
    """Curves × 2 × 2: what the sittings add to `System.curve_inverse`."""
    sittings: Floats
    """Sittings × width × width."""
    shared: Floats
    """Rows × 2 × width: of the row's curve with its sitting."""


class System:
    """The sum of each row's information, plus a diagonal (`Chain.vector`), factorised."""

    def __init__(self, chain: Chain, information: Floats, diagonal: Floats) -> None:
        self.chain, self.diagonal, self._information = chain, diagonal, information
        self._rows, self._starts = chain.design.curve_rows
        blocks = np.zeros((len(self._rows), chain.width + 2, chain.width + 2))
        kernels.transform(self._rows, chain.derivatives, information, blocks)
        self.curve_information = np.add.reduceat(blocks[:, :2, :2], self._starts[:-1])
        self.curve_inverse = inverse(self.curve_information)
        self._curve = chain.design.curve[self._rows]
        self._places = chain.places[chain.design.sittings.sitting[self._rows]]
        # How far a curve gives way when one of its sittings moves.
        self._give = blocks[:, :2, 2:].copy()
        kernels.divide(self.curve_information, self._curve, self._give)
        self._factor = np.zeros((chain.places.size, (chain.design.links.gap + 1) * chain.width))
        if chain.width:
            self._factor[:, 0] = diagonal[chain.banded]
            kernels.eliminate(self._starts, self._places, blocks, self._give, self._factor)
            factor, failed = dpbtrf(self._factor.T, lower=True, overwrite_ab=True)
            if failed:
                raise np.linalg.LinAlgError("The matrix of the sittings is not positive definite.")
            self._factor = factor.T

    def solve(self, vector: Floats) -> Floats:
        """With the guesses held."""
        solution = vector.copy()
        curves, sittings = solution[: self.chain.banded.start], solution[self.chain.banded]
        solution[self.chain.banded.stop :] = 0.0
        eliminated = (self._curve, self._places, self._give, self.curve_inverse)
        kernels.solve(*eliminated, self._factor, curves.reshape(-1, 2), sittings)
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
        ridge = kernels.RIDGE * (pulls[:, chain.banded.stop :].diagonal() + 1.0)
        return units, units @ pulls.T + np.diag(ridge)

    def covariances(self) -> Covariances:
        """With the guesses held."""
        band, shared = np.zeros_like(self._factor), np.zeros_like(self._give)
        kernels.invert_within_band(self._factor, band, np.empty(band.shape[1]))
        kernels.spread_to_curves(self._starts, self._places, self._give, band, shared)
        inherited = -np.add.reduceat(shared @ self._give.transpose(0, 2, 1), self._starts[:-1])
        one, two = self.chain.places[:, :, None], self.chain.places[:, None, :]
        own = band[np.minimum(one, two), np.abs(one - two)]
        return Covariances(inherited, own, shared[np.argsort(self._rows)])


def inverse(blocks: Floats) -> Floats:
    """Of symmetric 2 × 2 blocks. A block of zeros gives a very large one."""
    result = np.zeros(blocks.shape)
    result[:, 0, 0] = result[:, 1, 1] = 1.0
    kernels.divide(blocks, np.arange(len(blocks)), result)
    return result
