"""A run of persons, and everything that the engine asks of their answers."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from operator import iadd
from typing import NamedTuple

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.engine import posterior
from ogive.engine.grid import Grid
from ogive.engine.lanes import WIDTH
from ogive.engine.passages import ALONE, Blurred, Effects, by_passage
from ogive.engine.patterns import Patterns
from ogive.engine.scratch import aligned, borrowed

_CHUNK = 2048
_CACHED_NUMBERS = 2**19
_MOST_IN_ONE_TILE = 4096
# Each further band of nodes costs a fifth more time, so the usual grid of a long test is one.
_BAND, _WORTH_BANDS = 7 * WIDTH, 2**18
_TINY = 1e-300


class Tables(NamedTuple):
    """A model on a grid."""

    grid: Grid
    items: Floats
    """Items × categories × nodes: probabilities, or on an interpolated grid their logarithms."""
    groups: Floats
    """Groups × nodes: each group's share at each node, in the same form."""
    effects: Effects | None = None
    """With these, the tables and the counts of a passage's items are over θ + γ."""

    @classmethod
    def of(
        cls, grid: Grid, probabilities: Floats, node_weights: Floats, effects: Effects | None = None
    ) -> "Tables":
        return cls(grid, grid.entries(probabilities), grid.entries(node_weights), effects)


class Counts(NamedTuple):
    """What an E-step gives. It adds up over persons."""

    loglik: float
    items: Floats
    """The expected number of answers: items × categories × nodes."""
    groups: Floats
    """The expected number of persons: groups × nodes."""
    variances: Floats = np.empty(0)
    """The derivative of `loglik` in each passage's variance."""

    def plus(self, other: "Counts") -> "Counts":
        """The sum, in this one's own tables."""
        return Counts(*map(iadd, self, other))


@dataclass(frozen=True, eq=False)
class Shard:
    """The persons `rows` of a sample."""

    rows: slice
    patterns: Patterns
    groups: Integers
    weights: Floats
    passage_rows: list[slice] | None = None
    """Where each passage's patterns are, once it is a block by itself."""
    regrouped: dict[bytes, tuple[Patterns, list[slice]]] = field(default_factory=dict)

    def by_passage(self, index: Integers, categories: int) -> "Shard":
        """The same answers, with a block for each passage that `index` puts the items in."""
        if self.passage_rows is not None:
            return self
        if (key := index.tobytes()) not in self.regrouped:
            self.regrouped[key] = by_passage(self.patterns, index, categories)
        patterns, rows = self.regrouped[key]
        return Shard(self.rows, patterns, self.groups, self.weights, rows)

    def under(self, tables: Tables) -> "Shard":
        """In the blocks that these tables need."""
        if tables.effects is None:
            return self
        return self.by_passage(tables.effects.passage_index, tables.items.shape[1])

    def expect(
        self, tables: Tables, only: Integers | None = None, positive: bool = False
    ) -> Counts:
        """The E-step, over all these persons or `only` some.

        `positive` asks an interpolated grid for counts that can be read as a distribution.
        """
        if only is None and tables.effects is None and self._is_wide(tables.grid.size):
            return self._count_by_band(tables, positive)
        shard = self.under(tables)
        with shard._memory(tables.grid) as memory:
            return shard._count(tables, memory, self._everyone if only is None else only, positive)

    def expect_by_stratum(self, tables: Tables, edges: Floats) -> Floats:
        """The items' counts apart for each band of posterior means: strata × items × …"""
        means = np.hstack(
            [weights @ tables.grid.nodes for _, weights, _ in self.posteriors(tables)]
        )
        strata, shard = np.searchsorted(edges, means), self.under(tables)
        with shard._memory(tables.grid) as memory:
            counts = (
                shard._count(tables, memory, np.flatnonzero(strata == k), is_tabulated=k > 0)
                for k in range(len(edges) + 1)
            )
            return np.stack([own.items for own in counts])

    def sums(self, cells: Floats, multiply: bool = False) -> Iterator[tuple[slice, Floats]]:
        """Each person's sum, or product, of an items × categories × nodes table over their answers.

        Yields a few thousand persons at a time, with their rows in the whole sample.
        """
        if not self._is_wide(cells.shape[2]):
            return self.by_person(self.by_pattern(cells, multiply), multiply)
        sums = aligned(len(self.weights), cells.shape[2])
        for band, table in self._bands(cells.shape[2]):
            self.by_pattern(cells[..., band], multiply, table)
            for rows, part in self.by_person(table, multiply):
                sums[rows.start - self.rows.start :][: len(part), band] = part
        return iter([(self.rows, sums)])

    def by_pattern(self, cells: Floats, multiply: bool, out: Floats | None = None) -> Floats:
        """The first half of `sums`: patterns × nodes."""
        table = aligned(len(self._all_patterns), cells.shape[2]) if out is None else out
        posterior.gather(_rows(cells), *self.patterns.cells, self._all_patterns, 1, multiply, table)
        return table

    def blurred(self, tables: Tables, out: Floats | None = None) -> tuple[Floats, Blurred | None]:
        """Each pattern's likelihood of θ, and the way back to θ + γ where there are passages."""
        in_logs = tables.grid.interpolated
        table = self.by_pattern(tables.items, not in_logs, out)
        if tables.effects is None:
            return table, None
        assert self.passage_rows is not None
        return table, Blurred(table, self.passage_rows, tables.effects, in_logs)

    def by_person(self, table: Floats, multiply: bool) -> Iterator[tuple[slice, Floats]]:
        """The second half of `sums`."""
        for first in range(0, len(self.weights), _CHUNK):
            persons = np.arange(first, min(first + _CHUNK, len(self.weights)))
            out = aligned(len(persons), table.shape[1])
            posterior.gather(table, *self.patterns.of_persons, persons, self.parts, multiply, out)
            yield slice(self.rows.start + first, self.rows.start + first + len(persons)), out

    def posteriors(
        self, tables: Tables, positive: bool = False
    ) -> Iterator[tuple[slice, Floats, Floats]]:
        """As `sums`, with each person's posterior weights and marginal log-likelihood."""
        shard, multiply = self.under(tables), not tables.grid.interpolated
        for rows, weights in (
            shard.by_person(shard.blurred(tables)[0], multiply)
            if tables.effects
            else shard.sums(tables.items, multiply)
        ):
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

    def posteriors_by_passage(self, tables: Tables) -> Iterator[tuple[slice, int, Floats]]:
        """Positive posteriors: of θ, for the items that stand ALONE; then of each θ + γ."""
        shard = self.under(tables)
        blurred = shard.blurred(tables)[1] if tables.effects else None
        for rows, weights, _ in shard.posteriors(tables, positive=True):
            yield rows, ALONE, weights
            if blurred:
                held = shard.patterns.of_persons.select(
                    np.arange(rows.start, rows.stop) - self.rows.start
                )
                owners = np.arange(len(weights)).repeat(np.diff(held.starts))
                blurred.move_rows_to_eta(masses := weights[owners], held.members)
                for passage, patterns in enumerate(blurred.rows):
                    inside = (held.members >= patterns.start) & (held.members < patterns.stop)
                    weights[owners[inside]] = masses[inside]
                    yield rows, passage, weights

    def _is_wide(self, nodes: int) -> bool:
        """Whether the patterns' table is large, and larger than that of the persons."""
        size = len(self._all_patterns)
        return size * nodes > _WORTH_BANDS and len(self.weights) < min(size, _MOST_IN_ONE_TILE)

    def _bands(self, nodes: int) -> Iterator[tuple[slice, Floats]]:
        """Some nodes at a time, with room for the patterns' table at them."""
        with borrowed(len(self._all_patterns), _BAND) as memory:
            for first in range(0, nodes, _BAND):
                width = min(_BAND, nodes - first)
                table = memory.ravel()[: len(memory) * width].reshape(-1, width)
                yield slice(first, first + width), table

    def _count_by_band(self, tables: Tables, positive: bool) -> Counts:
        ((_, masses, logliks),) = self.posteriors(tables, positive)
        masses *= self.weights[:, None]
        counts, group_counts = np.zeros(tables.items.shape), np.zeros(tables.groups.shape)
        np.add.at(group_counts, self.groups, masses)
        for band, table in self._bands(tables.grid.size):
            # On a long test most of a posterior's nodes are empty.
            if len(persons := np.flatnonzero(masses[:, band].any(axis=1))):
                table.fill(0.0)
                theirs, by_cell = masses[persons, band], _rows(counts[..., band])
                posterior.scatter(theirs, *self.patterns.of_persons, persons, self.parts, table)
                posterior.scatter(table, *self.patterns.cells, self._all_patterns, 1, by_cell)
                counts[..., band] = by_cell.reshape(*counts.shape[:2], -1)
        return Counts(float(logliks @ self.weights), counts, group_counts)

    def _memory(self, grid: Grid) -> AbstractContextManager[Floats]:
        size, persons, tile = len(self._all_patterns), len(self.weights), 32
        if size * grid.size > _CACHED_NUMBERS and self.passage_rows is None:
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
        by_pattern, tile = (memory[:size], memory[size : 2 * size]), memory[2 * size :]
        # With passages the kernel goes from the patterns to the persons and back, and no further.
        blurred = self.blurred(tables, by_pattern[0])[1] if tables.effects else None
        patterns = self._all_patterns[: 0 if blurred else size]
        space = posterior.Workspace(patterns, *by_pattern, tile, np.empty(len(tile)))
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
        found = Counts(loglik, counts.reshape(tables.items.shape), group_counts)
        if blurred:
            if not blurred.effects.counts_over_theta:
                found = found._replace(variances=blurred.move_to_eta(by_pattern[1]))
            posterior.scatter(by_pattern[1], *self.patterns.cells, self._all_patterns, 1, counts)
        return found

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
