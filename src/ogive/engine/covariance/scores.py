"""Each person's scores: the derivatives of their log-likelihood in the free parameters."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.engine.covariance import kernels
from ogive.engine.lanes import WIDTH
from ogive.engine.passages import PassageMap
from ogive.engine.patterns import Lists, Patterns
from ogive.engine.scratch import aligned
from ogive.engine.shard import Shard, Tables

ANSWERS_AT_ONCE = 2**15
# How many products a matrix multiplication does in the time of one that is done by itself.
_MATRIX_SPEED = 30


class Sampling(NamedTuple):
    """What the middle of a sandwich needs."""

    frequencies: Floats | float = 1.0
    """How many people each row stands for. With infinitely many, only the priors are left."""
    clusters: Integers | None = None
    deviations: Callable[[Floats], Floats] = np.asarray
    """From the clusters' totals to rows whose products add up to the variance of the sum."""

    def squared_weights(self, shard: Shard) -> Floats:
        people = self.frequencies
        return np.square(shard.weights) / (
            people if isinstance(people, float) else people[shard.rows]
        )


@dataclass(frozen=True, eq=False)
class ScoreTables:
    """A fitted model on a grid. A group counts as one more item, which all its members answer."""

    tables: Tables
    scores: Floats
    """Rows of values × categories × columns × nodes: the derivatives of log-probabilities."""
    index: Integers
    """The free parameter of each row and column; −1 where it is held or on a bound."""
    n_free: int
    passages: PassageMap | None = None


class Run(NamedTuple):
    """The scores of some persons, answer by answer."""

    persons: Integers
    starts: Integers
    rows: Integers
    scores: Floats

    @property
    def arrays(self) -> tuple[Integers, Integers, Floats]:
        return self.starts, self.rows, self.scores


@dataclass(frozen=True, eq=False)
class ShardScores:
    shard: Shard
    model: ScoreTables

    def runs(self, answers: int = ANSWERS_AT_ONCE) -> Iterator[Run]:
        """The persons in runs of about so many answers, with those of one booklet together."""
        for persons, starts in self._persons(answers):
            yield Run(persons, starts, *self._scores(persons, starts[-1]))

    def _persons(self, answers: int) -> Iterator[tuple[Integers, Integers]]:
        n_items, (n_rows, categories) = len(self.model.tables.items), self._shape[:2]
        marks = np.sqrt(np.arange(1.0, n_rows + 1)) * (np.arange(n_rows) < n_items)
        order = np.argsort(self._sums(marks.repeat(categories)), kind="stable")
        starts = np.append(0, self._sums(np.ones(n_rows * categories, np.int64))[order].cumsum())
        edges = np.searchsorted(starts, np.arange(0, starts[-1], answers))
        for first, last in pairwise(sorted({*edges.tolist(), len(order)})):
            yield order[first:last], starts[first : last + 1] - starts[first]

    def _scores(self, persons: Integers, size: int) -> tuple[Integers, Floats]:
        return self._means(self._posteriors, persons, self._patterns.of_persons, size)

    def _means(
        self, masses: Floats, persons: Integers, held: Lists, size: int
    ) -> tuple[Integers, Floats]:
        """The row of each of these persons' answers, and its scores summed over their masses."""
        _, categories, width, _ = self._shape
        arrays = np.empty(size, np.uint32), np.empty((size, width))
        lists = (*held, *self._patterns.cells)
        kernels.score_answers(masses, persons, *lists, self._table, categories, *arrays)
        return arrays

    def products(self, weights: Floats) -> Floats:
        """Σ weight × score × score over the persons, as a matrix over the free parameters."""
        sums = np.zeros((self.model.n_free,) * 2)
        longest = self._sums(np.ones(self._shape[0] * self._shape[1])).max()
        for run in self.runs(max(ANSWERS_AT_ONCE, 256 * int(longest))):
            self._add_products(run, weights[run.persons], sums)
        return sums + sums.T

    def blocks(self, weights: Floats) -> Floats:
        """As `products`, within each row of values alone: rows × columns × columns."""
        n_rows, categories, width, size = self._shape
        is_held = self._posteriors != 0
        low, high = is_held.argmax(axis=1), size - is_held[:, ::-1].argmax(axis=1)
        # Whole vectors, which end where the posterior does unless that would pass the first node.
        length = -((low - high) // WIDTH) * WIDTH
        spans = np.column_stack([(high - length).clip(min=0), np.maximum(high, length)])
        sums = np.zeros((n_rows * categories, width, width))
        kernels.add_blocks(
            self._posteriors, spans, *self._lists, self._table, weights, self.shard.parts, sums
        )
        lower = sums.reshape(n_rows, categories, width, width).sum(axis=1)
        return lower + np.tril(lower, -1).swapaxes(1, 2)

    def pairs(self) -> Floats:
        """Σ weight × E[score × score] over the pairs of different answers of each person."""
        masses = aligned(*self._posteriors.shape)
        np.multiply(self._posteriors, self.shard.weights[:, None], out=masses)
        return self._pairs(masses, self._patterns.of_persons)

    def _pairs(self, masses: Floats, held: Lists) -> Floats:
        (person_starts, patterns), cells = held, self._patterns.cells
        n_rows, categories, _, size = self._shape
        n_patterns, n_cells = len(cells.starts) - 1, n_rows * categories
        by_pattern = np.argsort(patterns.astype(np.min_scalar_type(n_patterns)), kind="stable")
        owners = np.arange(len(person_starts) - 1, dtype=np.uint32).repeat(np.diff(person_starts))
        holder_starts = np.append(0, np.bincount(patterns, minlength=n_patterns).cumsum())
        sums = np.zeros((self.model.n_free,) * 2)
        kernels.add_pairs(
            *(
                masses,
                holder_starts,
                owners[by_pattern],
                *held,
                *cells,
                self._table,
                self.model.index,
            ),
            *(aligned(n_patterns, size), aligned(n_cells + 1, size)),
            *(np.full((4, max(n_patterns, n_cells) + 1), -1), sums),
        )
        return sums + sums.T

    def _add_products(self, run: Run, weights: Floats, sums: Floats) -> None:
        """Half of them: the other half is the transpose."""
        index = self.model.index
        met = index[np.bincount(run.rows, minlength=len(index)) > 0]
        used = np.unique(met[met >= 0])
        one_by_one = np.square(np.diff(run.starts) * index.shape[1]).sum()
        if len(weights) * len(used) ** 2 > _MATRIX_SPEED * one_by_one:
            kernels.add_products(*run.arrays, index, weights, sums)
            return
        places = np.where(index >= 0, np.searchsorted(used, index), -1)
        matrix = np.zeros((len(weights), len(used)))
        kernels.add_totals(
            *run.arrays, places, np.sqrt(weights / 2), np.arange(len(weights)), matrix
        )
        sums[np.ix_(used, used)] += matrix.T @ matrix

    def _sums(self, of_cells: Floats | Integers) -> Floats:
        """Each person's sum of a number for each cell."""
        (person_starts, patterns), (cell_starts, cells) = self._patterns
        of_patterns = np.add.reduceat(of_cells[cells], cell_starts[:-1])
        return np.add.reduceat(of_patterns[patterns], person_starts[:-1])

    @property
    def _shape(self) -> tuple[int, ...]:
        return self.model.scores.shape

    @property
    def _table(self) -> Floats:
        return self.model.scores.reshape(-1, self._shape[-1])

    @property
    def _lists(self) -> tuple[Integers, ...]:
        return (*self._patterns.of_persons, *self._patterns.cells)

    @cached_property
    def _posteriors(self) -> Floats:
        parts = [weights for _, weights, _ in self.shard.posteriors(self.model.tables)]
        return np.concatenate(parts, out=aligned(len(self.shard.weights), self._shape[-1]))

    @cached_property
    def _patterns(self) -> Patterns:
        """The shard's patterns, and one more for each group."""
        (person_starts, patterns), (cell_starts, cells) = self.shard.patterns
        n_rows, categories = self._shape[:2]
        groups = np.arange(len(self.model.tables.items), n_rows, dtype=cells.dtype)
        own = self.shard.groups + (len(cell_starts) - 1)
        return Patterns(
            Lists(
                person_starts + np.arange(len(person_starts)),
                np.insert(patterns, person_starts[1:], own),
            ),
            Lists(
                np.append(cell_starts, cell_starts[-1] + np.arange(1, len(groups) + 1)),
                np.append(cells, groups * categories),
            ),
        )
