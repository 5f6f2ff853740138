"""A run of persons, and everything that the engine asks of their answers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.engine import posterior
from ogive.engine.grid import Grid
from ogive.engine.lanes import WIDTH
from ogive.engine.patterns import Patterns

_CHUNK = 2048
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
        return Counts(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))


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
        persons = np.arange(len(self.weights)) if only is None else only
        interpolated, size = tables.grid.interpolated, tables.grid.size
        n_patterns, tile_rows = len(self.patterns.cells.starts) - 1, 512 if interpolated else 32
        memory = _aligned(2 * n_patterns + tile_rows, size)
        table, pattern_counts = memory[:n_patterns], memory[n_patterns : 2 * n_patterns]
        self._fill(table, tables.items, multiply=not interpolated)
        pattern_counts.fill(0.0)
        group_counts, marginals = np.zeros_like(tables.groups), np.empty(len(persons))
        posterior.expect(
            *(table, *self.patterns.of_persons, persons, self.groups, self.weights, tables.groups),
            *(interpolated, positive, self._parts, memory[2 * n_patterns :]),
            *(pattern_counts, group_counts, marginals),
        )
        counts = np.zeros(tables.items.shape)
        cells = counts.reshape(-1, size)
        posterior.scatter(pattern_counts, *self.patterns.cells, np.arange(n_patterns), 1, cells)
        if not interpolated:
            np.log(marginals, out=marginals)
        marginals *= self.weights if only is None else self.weights[only]
        return Counts(float(marginals.sum()), counts, group_counts)

    def expect_by_stratum(self, tables: Tables, edges: Floats) -> Floats:
        """The items' counts apart for each band of posterior means: strata × items × …"""
        nodes = tables.grid.nodes
        means = [np.einsum("pq,q->p", weights, nodes) for _, weights, _ in self.posteriors(tables)]
        strata = np.searchsorted(edges, np.concatenate(means))
        members = (np.flatnonzero(strata == stratum) for stratum in range(len(edges) + 1))
        return np.stack([self.expect(tables, only).items for only in members])

    def sums(self, cells: Floats, multiply: bool = False) -> Iterator[tuple[slice, Floats]]:
        """Each person's sum, or product, of an items × categories × nodes table over their answers.

        Yields a few thousand persons at a time, with their rows in the whole sample.
        """
        table = _aligned(len(self.patterns.cells.starts) - 1, cells.shape[2])
        self._fill(table, cells, multiply)
        for first in range(0, len(self.weights), _CHUNK):
            persons = np.arange(first, min(first + _CHUNK, len(self.weights)))
            out = np.full((len(persons), cells.shape[2]), float(multiply))
            posterior.gather(table, *self.patterns.of_persons, persons, self._parts, multiply, out)
            yield slice(self.rows.start + first, self.rows.start + first + len(persons)), out

    def posteriors(
        self, tables: Tables, positive: bool = False
    ) -> Iterator[tuple[slice, Floats, Floats]]:
        """As `sums`, with each person's posterior weights and marginal log-likelihood."""
        for rows, weights in self.sums(tables.items, multiply=not tables.grid.interpolated):
            own = slice(rows.start - self.rows.start, rows.stop - self.rows.start)
            prior = tables.groups if len(tables.groups) == 1 else tables.groups[self.groups[own]]
            if tables.grid.interpolated:
                weights += prior
                logliks = np.empty(len(weights))
                posterior.normalise_logs(weights, positive, logliks)
            else:
                weights *= prior
                marginals = np.einsum("pq->p", weights) + _TINY
                weights *= 1.0 / marginals[:, None]
                logliks = np.log(marginals)
            yield rows, weights, logliks

    @property
    def _parts(self) -> int:
        return max(len(self.patterns.of_persons.members) // (24 * max(len(self.weights), 1)), 1)

    def _fill(self, table: Floats, cells: Floats, multiply: bool) -> None:
        if cells.shape[2] % WIDTH:
            raise ValueError(f"a table needs a multiple of {WIDTH} nodes, not {cells.shape[2]}")
        table.fill(float(multiply))
        flat = np.ascontiguousarray(cells, dtype=float).reshape(-1, cells.shape[2])
        posterior.gather(flat, *self.patterns.cells, np.arange(len(table)), 1, multiply, table)


def _aligned(rows: int, columns: int) -> Floats:
    """An empty table whose vectors do not straddle cache lines."""
    memory = np.empty(rows * columns + WIDTH)
    skip = -(memory.__array_interface__["data"][0] // 8) % WIDTH
    return memory[skip : skip + rows * columns].reshape(rows, columns)
