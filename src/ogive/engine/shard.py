"""A run of persons, and everything that the engine asks of their answers."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.engine import posterior
from ogive.engine.grid import Grid
from ogive.engine.lanes import WIDTH
from ogive.engine.patterns import Patterns
from ogive.engine.scratch import aligned, borrowed

_CHUNK = 2048
_CACHED_NUMBERS = 2**19
_MOST_IN_ONE_TILE = 4096
_TINY = 1e-300


class Tables(NamedTuple):
    """A model on a grid."""

    grid: Grid
    items: Floats
    """Items × categories × nodes: probabilities, or on an interpolated grid their logarithms."""
    groups: Floats
    """Groups × nodes: each group's share at each node, in the same form."""

    @classmethod
    def of(cls, grid: Grid, probabilities: Floats, node_weights: Floats) -> "Tables":
        return cls(grid, grid.entries(probabilities), grid.entries(node_weights))


class Counts(NamedTuple):
    """What an E-step gives. It adds up over persons."""

    loglik: float
    items: Floats
    """The expected number of answers: items × categories × nodes."""
    groups: Floats
    """The expected number of persons: groups × nodes."""

    def plus(self, other: "Counts") -> "Counts":
        return Counts(
            self.loglik + other.loglik, self.items + other.items, self.groups + other.groups
        )


@dataclass(frozen=True, eq=False)
class Shard:
    """The persons `rows` of a sample."""

    rows: slice
    patterns: Patterns
    groups: Integers
    weights: Floats

    def expect(
        self, tables: Tables, only: Integers | None = None, positive: bool = False
    ) -> Counts:
        """The E-step, over all these persons or `only` some.

        `positive` asks an interpolated grid for counts that can be read as a distribution.
        """
        with self._memory(tables.grid) as memory:
            return self._count(tables, memory, self._everyone if only is None else only, positive)

    def expect_by_stratum(self, tables: Tables, edges: Floats) -> Floats:
        """The items' counts apart for each band of posterior means: strata × items × …"""
        means = np.hstack(
            [weights @ tables.grid.nodes for _, weights, _ in self.posteriors(tables)]
        )
        strata = np.searchsorted(edges, means)
        with self._memory(tables.grid, keeps_table=True) as memory:
            counts = (
                self._count(tables, memory, np.flatnonzero(strata == k), is_tabulated=k > 0)
                for k in range(len(edges) + 1)
            )
            return np.stack([own.items for own in counts])

    def sums(self, cells: Floats, multiply: bool = False) -> Iterator[tuple[slice, Floats]]:
        """Each person's sum, or product, of an items × categories × nodes table over their answers.

        Yields a few thousand persons at a time, with their rows in the whole sample.
        """
        table = aligned(len(self._all_patterns), cells.shape[2])
        posterior.gather(_rows(cells), *self.patterns.cells, self._all_patterns, 1, multiply, table)
        for first in range(0, len(self.weights), _CHUNK):
            persons = np.arange(first, min(first + _CHUNK, len(self.weights)))
            out = aligned(len(persons), cells.shape[2])
            posterior.gather(table, *self.patterns.of_persons, persons, self.parts, multiply, out)
            yield slice(self.rows.start + first, self.rows.start + first + len(persons)), out

    def posteriors(
        self, tables: Tables, positive: bool = False
    ) -> Iterator[tuple[slice, Floats, Floats]]:
        """As `sums`, with each person's posterior weights and marginal log-likelihood."""
        for rows, weights in self.sums(tables.items, multiply=not tables.grid.interpolated):
            own = slice(rows.start - self.rows.start, rows.stop - self.rows.start)
            prior = tables.groups if len(tables.groups) == 1 else tables.groups[self.groups[own]]
            if (interpolant := tables.grid.interpolant) is not None:
                weights += prior
                logliks = interpolant.normalise(weights, positive)
            else:
                weights *= prior
                marginals = np.einsum("pq->p", weights) + _TINY
                weights *= 1.0 / marginals[:, None]
                logliks = np.log(marginals)
            yield rows, weights, logliks

    def _memory(self, grid: Grid, keeps_table: bool = False) -> AbstractContextManager[Floats]:
        size, persons, tile = len(self._all_patterns), len(self.weights), 32
        if size * grid.size > _CACHED_NUMBERS:
            if persons < min(size, _MOST_IN_ONE_TILE) and not keeps_table:
                # The table is done with before its counts begin, so that they can take its place.
                return borrowed(size + persons, grid.size)
            # A table beyond the cache is fetched for each tile, which should use a row many times.
            uses = len(self.patterns.of_persons.members) / size
            tile = min(int(20 * persons / uses), persons, 16384)
        return borrowed(2 * size + tile, grid.size)

    def _count(
        self,
        tables: Tables,
        memory: Floats,
        persons: Integers,
        positive: bool = False,
        is_tabulated: bool = False,
    ) -> Counts:
        cells, size = _rows(tables.items), len(self._all_patterns)
        counts, group_counts = np.empty(cells.shape), np.empty(tables.groups.shape)
        members = posterior.Members(persons, self.groups, self.weights)
        method = posterior.Method(self.parts, is_tabulated, positive)
        start = size if len(memory) > 2 * size else 0
        by_pattern, tile = (memory[:size], memory[start : start + size]), memory[start + size :]
        space = posterior.Workspace(self._all_patterns, *by_pattern, tile, np.empty(len(tile)))
        loglik = posterior.expect(
            cells,
            tables.groups,
            self.patterns,
            members,
            method,
            tables.grid.interpolant,
            space,
            counts,
            group_counts,
        )
        return Counts(loglik, counts.reshape(tables.items.shape), group_counts)

    @cached_property
    def _everyone(self) -> Integers:
        return np.arange(len(self.weights))

    @cached_property
    def _all_patterns(self) -> Integers:
        return np.arange(len(self.patterns.cells.starts) - 1)

    @cached_property
    def parts(self) -> int:
        """In how many stretches to take a list of patterns, so that they stay in the cache."""
        return max(len(self.patterns.of_persons.members) // (24 * max(len(self.weights), 1)), 1)


def _rows(cells: Floats) -> Floats:
    if cells.shape[2] % WIDTH:
        raise ValueError(f"a table needs a multiple of {WIDTH} nodes, not {cells.shape[2]}")
    return np.ascontiguousarray(cells, dtype=float).reshape(-1, cells.shape[2])
