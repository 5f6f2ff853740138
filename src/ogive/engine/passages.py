"""The testlet model on the one grid (Bradlow, Wainer and Wang, 1999).

The items of a passage depend on η = θ + γ alone, with γ ~ N(0, v) for each person. So their tables
stay as they are. With L(η) the likelihood of someone's answers to the passage, that of θ is

    B(θ) = Σ L(η)·K(η, θ),

where K is the normal kernel of v. The posterior of θ, over B, goes back through K and is multiplied
by L. That is the posterior of η, which makes the usual counts.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ogive.common.arrays import Floats, Integers
from ogive.engine.grid import Grid
from ogive.engine.patterns import Lists, Patterns

Cell = TypeVar("Cell", bound=np.generic)

ALONE = -1
LOWEST_LOG = -300.0
"""Of a likelihood under its peak, and of a kernel. Smaller products would be slow."""

_LONE_ITEMS_A_PATTERN = 6


@dataclass(frozen=True, eq=False)
class PassageMap:
    """A passage's variance is one more value of each of its items, which they share."""

    index: Integers
    """Each item's passage, or ALONE."""
    column: int
    people: Floats | None = None
    """Of each passage, where a person answers few of its items."""

    @cached_property
    def items(self) -> Integers:
        return np.flatnonzero(self.index != ALONE)

    @cached_property
    def first_items(self) -> Integers:
        return self.items[np.unique(self.index[self.items], return_index=True)[1]]

    def variances(self, values: NDArray[Cell]) -> NDArray[Cell]:
        return values[self.first_items, self.column]

    def sums(self, of_items: Floats) -> Floats:
        return np.bincount(self.index[self.items], of_items[self.items]).astype(float)


class Effects(NamedTuple):
    """The passages' effects on a grid."""

    passage_index: Integers
    kernels: Floats
    """Passages × η × θ."""
    derivatives: Floats
    """Of the kernels in their variances."""
    counts_over_theta: bool = False
    """Such counts go with an item's mean curve over its passage's effect, and give no gradient."""

    @classmethod
    def on(cls, grid: Grid, index: Integers, variances: Floats) -> "Effects":
        size, square = grid.size, grid.spacing**2
        weights, changes = _lattice_normal(variances / square, size)
        both = np.stack([weights, changes / square])
        tables = both[..., np.arange(size)[:, None] - np.arange(size) + size - 1]
        # Beyond the grid a likelihood is taken to stay as it is at the end.
        tails = both[..., :size].cumsum(axis=2)
        tables[:, :, 0], tables[:, :, -1] = tails[..., ::-1], tails
        return cls(index, np.ascontiguousarray(tables[0]), np.ascontiguousarray(tables[1]))


def _lattice_normal(variances: Floats, size: int) -> tuple[Floats, Floats]:
    """Weights ∝ exp(−λk²) on the integers under `size` that have just these variances, and their
    derivatives. A normal density would lose its variance between the nodes as that goes to 0.
    """
    wanted, squares = variances.clip(min=1e-14)[:, None], np.arange(1.0 - size, size) ** 2
    rate = np.where(wanted > 0.25, 0.5 / wanted, np.log(2.0 / wanted))
    for _ in range(5):
        weights = np.exp(np.maximum(-rate * squares, LOWEST_LOG))
        weights /= weights.sum(axis=1, keepdims=True)
        variance = weights @ squares[:, None]
        spread = weights @ squares[:, None] ** 2 - variance**2
        rate = rate + np.log(variance / wanted) * variance / spread
    return weights, weights * (squares - variance) / spread


class Blurred:
    """Turns the passages' rows of a table of patterns into likelihoods of θ, and counts back."""

    def __init__(self, table: Floats, rows: list[slice], effects: Effects, in_logs: bool) -> None:
        self.rows, self.effects = rows, effects
        self.of_eta: list[Floats] = []
        self.of_theta: list[Floats] = []
        for patterns, kernel in zip(rows, effects.kernels, strict=True):
            if in_logs:
                of_eta, peaks = from_logs(table[patterns])
                of_theta = of_eta @ kernel
                table[patterns] = np.log(of_theta) + peaks
            else:
                of_eta = table[patterns] + 1e-170
                of_theta = np.matmul(of_eta, kernel, out=table[patterns])
            self.of_eta.append(of_eta)
            self.of_theta.append(of_theta)

    def move_to_eta(self, counts: Floats) -> Floats:
        """Turn the patterns' counts over θ into counts over η. Gives the variances' gradient."""
        gradient = np.empty(len(self.rows))
        for passage, patterns in enumerate(self.rows):
            ratios, of_eta = counts[patterns] / self.of_theta[passage], self.of_eta[passage]
            gradient[passage] = np.vdot(of_eta.T @ ratios, self.effects.derivatives[passage])
            np.matmul(ratios, self.effects.kernels[passage].T, out=counts[patterns])
            counts[patterns] *= of_eta
        return gradient

    def move_rows_to_eta(self, masses: Floats, patterns: Integers) -> Floats:
        """The same for rows that each belong to one of the patterns, with a gradient for each."""
        scores, order = np.zeros(len(masses)), np.argsort(patterns)
        ends = np.searchsorted(patterns[order], [(rows.start, rows.stop) for rows in self.rows])
        for passage in np.flatnonzero(ends[:, 1] > ends[:, 0]):
            rows = order[slice(*ends[passage])]
            within = patterns[rows] - self.rows[passage].start
            ratios, of_eta = (
                masses[rows] / self.of_theta[passage][within],
                self.of_eta[passage][within],
            )
            scores[rows] = np.einsum("rq,rq->r", of_eta @ self.effects.derivatives[passage], ratios)
            masses[rows] = ratios @ self.effects.kernels[passage].T * of_eta
        return scores


def from_logs(logs: Floats) -> tuple[Floats, Floats]:
    """Rows of likelihoods that peak at 1, and the logarithms of their peaks."""
    peaks = logs.max(axis=1, keepdims=True)
    return np.exp(np.maximum(logs - peaks, LOWEST_LOG)), peaks


def by_passage(
    patterns: Patterns, index: Integers, categories: int
) -> tuple[Patterns, list[slice]]:
    """The answers with each passage as one block, and each passage's rows among the patterns."""
    count, is_alone = index.max() + 1, index == ALONE
    block = np.where(is_alone, count + (is_alone.cumsum() - 1) // _LONE_ITEMS_A_PATTERN, index)
    block = block.astype(np.uint32).repeat(categories)
    person_starts, answers = _answers_by_block(patterns, block)
    firsts = answers.starts[:-1]
    # A passage can have more patterns than any integer could number, so they are told by a hash.
    marks = np.random.default_rng(0).integers(2**64, size=len(block), dtype=np.uint64)
    hashes = np.add.reduceat(marks[answers.members], firsts)
    distinct, pattern = np.unique(hashes, return_inverse=True)
    examples = np.empty(len(distinct), np.int64)
    examples[pattern] = np.arange(len(pattern))
    blocks = block[answers.members[firsts[examples]]]
    ranked = np.argsort(blocks, kind="stable")
    held = Lists(person_starts, np.argsort(ranked).astype(np.uint32)[pattern])
    edges = np.searchsorted(blocks[ranked], np.arange(count + 1)).tolist()
    return Patterns(held, answers.select(examples[ranked])), [slice(*e) for e in pairwise(edges)]


def _answers_by_block(patterns: Patterns, block: Integers) -> tuple[Integers, Lists]:
    """A list of cells for each person and block, and where each person's lists start."""
    ends, cells = patterns.cells.select(patterns.of_persons.members)
    starts, n_blocks = ends[patterns.of_persons.starts], int(block.max()) + 1
    kind = "uint32" if len(starts) * n_blocks < 2**32 else "uint64"
    keys: Integers = (np.arange(len(starts) - 1) * n_blocks).astype(kind).repeat(np.diff(starts))
    keys += block[cells]
    cells = cells[keys.argsort(kind="stable")]
    keys.sort(kind="stable")
    firsts = np.flatnonzero(np.append(len(keys) > 0, keys[1:] != keys[:-1]))
    return np.searchsorted(firsts, starts), Lists(np.append(firsts, len(cells)), cells)
