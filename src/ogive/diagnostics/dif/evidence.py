"""What each group's answers say about each item's parameters: scores and information.

An answer is judged given the person's other answers. Its scores then have a known variance, and
depend little on the other items' parameters or on how able the group is.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.common.jit import kernel
from ogive.diagnostics.dif.versions import NOT_TESTED, Comparisons, Versions
from ogive.diagnostics.significance import squared_weights
from ogive.engine.grid import Grid
from ogive.engine.lanes import WIDTH, load, plus, spread, store, times, total
from ogive.engine.passages import ALONE
from ogive.engine.shard import Shard
from ogive.scoring.passages import tables_of

_NEGLIGIBLE = 1e-10
_NOT_KEPT = np.empty((0, 0))


class GroupScores(NamedTuple):
    """Sums over the answers of each group × item, for each slot or pair of slots."""

    scores: Floats
    information: Floats
    variance: Floats
    """Of the scores. It is the information, unless there are sampling weights."""

    def plus(self, other: "GroupScores") -> "GroupScores":
        return GroupScores(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))

    def steps(self) -> Floats:
        """Where each group's own maximum lies, to first order."""
        return np.einsum("giab,gib->gia", inverse(self.information), self.scores)


@dataclass(frozen=True, eq=False)
class Derivatives:
    """The entries of a fitted model on a grid, with their derivatives in the tested parameters."""

    comparisons: Comparisons
    versions: Versions

    @cached_property
    def grid(self) -> Grid:
        fit = self.versions.fit
        return fit.grid if fit.grid.interpolated else fit.grid_for(fit.scale.populations)

    @cached_property
    def weights(self) -> Floats:
        return self.versions.fit.scale.node_weights(self.grid.nodes)

    @cached_property
    def table(self) -> Floats:
        """Entries × (probabilities, then their derivative in each slot) × categories × nodes."""
        scale, comparisons = self.versions.fit.scale, self.comparisons
        n_entries, categories = len(scale.entries), scale.most_categories
        table = np.zeros((n_entries, 1 + comparisons.columns.shape[1], categories, self.grid.size))
        for family, positions, values in scale.batches:
            items, used = self.versions.items[positions], family.categories
            chances, slopes = family.evaluate(values, self.grid.nodes)
            columns = comparisons.columns[items].clip(max=slopes.shape[1] - 1)
            slopes = slopes[np.arange(len(items))[:, None], columns]
            slopes[comparisons.kind_of_slot[items] == NOT_TESTED] = 0.0
            table[positions, 0, :used], table[positions, 1:, 1:used] = chances, slopes
            table[positions, 1:, 0] = -slopes.sum(axis=2)
        return table

    @cached_property
    def own_evidence(self) -> GroupScores:
        """With each group's own version of the item under test."""
        freed, sums = self.versions.freed, GroupScores(*map(np.copy, self.shared_evidence))
        if freed.any():
            own = self.evidence(np.where(freed, self.versions.entries, NOT_TESTED))
            for cells, of_freed in zip(sums, own, strict=True):
                cells[freed] = of_freed[freed]
        return sums

    @cached_property
    def shared_evidence(self) -> GroupScores:
        """With the parameters that the groups share in it."""
        return self.evidence(self.versions.shared)

    def of_others(self, sums: GroupScores) -> GroupScores:
        """Of the reference, or of the consensus, that each group is held against."""
        freed = self.versions.freed
        return GroupScores(*(self.comparisons.of_others(cells, freed) for cells in sums))

    def evidence(self, at: Integers, each: Floats = _NOT_KEPT) -> GroupScores:
        """With the parameters of the entries `at`, groups × items, in the item under test.

        NOT_TESTED skips one. `each`, answers × slots, gets the score of every answer.
        """
        fit, table = self.versions.fit, self.table
        data, chances = fit.weighted_data, np.ascontiguousarray(table[:, 0])
        tables, squares = tables_of(fit.scale, self.grid, self.weights), squared_weights(data)
        shape = (*at.shape, table.shape[1] - 1)
        flat = (cells.reshape(-1, self.grid.size) for cells in (1.0 / (chances + 1e-300), table))
        model = (*flat, chances.any(axis=2).sum(axis=1), self.versions.items)
        passages = fit.scale.passage_index[: at.shape[1]] if tables.effects else ALONE

        def of_shard(shard: Shard) -> GroupScores:
            sums = GroupScores(np.zeros(shape), *np.zeros((2, *shape, shape[2])))
            for rows, passage, posteriors in shard.posteriors_by_passage(tables):
                tested = np.where(passages == passage, at, NOT_TESTED)
                persons = (data.groups[rows], data.case_weights[rows], squares[rows])
                answers = (data.starts[rows.start :], data.item_index, data.scores)
                room = np.empty((1, self.grid.size)), np.empty((table.shape[2], table.shape[1]))
                _add_evidence(posteriors, *persons, *answers, *model, tested, *room, *sums, each)
            return sums

        scores, *halves = fit.sample.total(of_shard, GroupScores.plus)
        return GroupScores(scores, *(half + np.tril(half, -1).mT for half in halves))


def inverse(matrices: Floats) -> Floats:
    return np.linalg.pinv(matrices, rcond=1e-11, hermitian=True).astype(float, copy=False)


@kernel
def _add_evidence(
    posteriors: Floats,
    groups: Integers,
    weights: Floats,
    squares: Floats,
    starts: Integers,
    entries: Integers,
    answers: Integers,
    reciprocals: Floats,
    table: Floats,
    categories: Integers,
    items: Integers,
    at: Integers,
    rest: Floats,
    means: Floats,
    scores: Floats,
    information: Floats,
    variance: Floats,
    each: Floats,
) -> None:
    """`reciprocals` and `table` come with all axes but the nodes' as one. Fills lower halves."""
    (width, n_rows), n_nodes = means.shape, posteriors.shape[1]
    for person in range(len(groups)):
        group, low, high = groups[person], 0, n_nodes
        while low < high and posteriors[person, low] < _NEGLIGIBLE:
            low += 1
        while low < high and posteriors[person, high - 1] < _NEGLIGIBLE:
            high -= 1
        nodes = range(low - low % WIDTH, high, WIDTH)
        for answer in range(starts[person], starts[person + 1]):
            entry, given = entries[answer], answers[answer]
            item, cell = items[entry], entry * width + given
            tested, mass = at[group, item], spread(1e-300)
            if tested < 0:
                continue
            # The posterior without this answer, and under it the mean of each row of the table.
            for node in nodes:
                own = times(load(posteriors, person, node), load(reciprocals, cell, node))
                store(rest, 0, node, own)
                mass = plus(mass, own)
            share = 1.0 / total(mass)
            for row in range(n_rows):
                means[0, row] = 1.0 if row == 0 else 0.0
                for score in range(1, categories[tested]):
                    mass, line = spread(0.0), (tested * n_rows + row) * width + score
                    for node in nodes:
                        mass = plus(mass, times(load(rest, 0, node), load(table, line, node)))
                    means[score, row] = total(mass) * share
                    means[0, row] -= means[score, row]
            for score in range(categories[tested]):
                means[score, 0] = 1.0 / max(means[score, 0], 1e-12)
            for a in range(1, n_rows):
                scores[group, item, a - 1] += weights[person] * means[given, a] * means[given, 0]
                if len(each):
                    each[answer, a - 1] = means[given, a] * means[given, 0]
                for b in range(1, a + 1):
                    product = 0.0
                    for score in range(categories[tested]):
                        product += means[score, a] * means[score, b] * means[score, 0]
                    information[group, item, a - 1, b - 1] += weights[person] * product
                    variance[group, item, a - 1, b - 1] += squares[person] * product
