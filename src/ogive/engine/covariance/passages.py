"""Scores where passages have effects, so that each pattern of a person has a posterior of its own.

Two answers to one passage are independent given η, and their product is averaged over its
posterior. Others are independent given θ. With m(θ) an answer's mean score given θ, and φ the
polynomials that are orthonormal under the person's posterior, E[m·m'] = Σ E[m·φ]·E[m'·φ], and the
first few terms will do.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.engine.covariance.scores import ANSWERS_AT_ONCE, Run, ScoreTables, ShardScores
from ogive.engine.passages import Blurred
from ogive.engine.patterns import Lists
from ogive.engine.shard import Shard

_DEGREE = 4


def scores_of(shard: Shard, model: ScoreTables) -> ShardScores:
    kind = ShardScores if model.passages is None else PassageScores
    return kind(shard.under(model.tables), model)


class PassageScores(ShardScores):
    def blocks(self, weights: Floats) -> Floats:
        n_rows, _, width, _ = self._shape
        sums = np.zeros((n_rows, width, width))
        for run in self.runs():
            weighted = run.scores * weights[run.persons].repeat(np.diff(run.starts))[:, None]
            for a, b in np.ndindex(width, width):
                sums[:, a, b] += np.bincount(run.rows, weighted[:, a] * run.scores[:, b], n_rows)
        return sums

    def pairs(self) -> Floats:
        """The rows of the variances lack their terms within a passage."""
        sizes, half = np.diff(self._patterns.cells.starts), np.zeros((self.model.n_free,) * 2)
        masses, less = np.zeros((len(sizes), self._shape[-1])), half.copy()
        for persons, starts in self._persons(4 * ANSWERS_AT_ONCE):
            held, weights = self._patterns.of_persons.select(persons), self.shard.weights[persons]
            owners = np.arange(len(persons)).repeat(np.diff(held.starts))
            np.add.at(masses, held.members, (self._posteriors[persons] * weights[:, None])[owners])
            for terms in self._polynomials(self._posteriors[persons]):
                found = self._by_pattern(terms[owners], held.members, starts[-1])
                self._add_products(Run(persons, starts, *found), weights, half)
                apart = Run(persons[owners], np.append(0, sizes[held.members].cumsum()), *found)
                self._add_products(apart, weights[owners], less)
        self._blurred.move_to_eta(masses)
        each = Lists(np.arange(len(sizes) + 1), np.arange(len(sizes), dtype=np.uint32))
        half -= less
        return half + half.T + self._pairs(masses, each)

    def _scores(self, persons: Integers, size: int) -> tuple[Integers, Floats]:
        held = self._patterns.of_persons.select(persons)
        masses = self._posteriors[persons.repeat(np.diff(held.starts))]
        return self._by_pattern(masses, held.members, size)

    def _by_pattern(self, masses: Floats, patterns: Integers, size: int) -> tuple[Integers, Floats]:
        """From masses over θ, one for each pattern. A variance's score goes to its first answer."""
        of_variances, passages = (
            self._blurred.move_rows_to_eta(masses, patterns),
            self.model.passages,
        )
        each = np.arange(len(patterns) + 1)
        rows, scores = self._means(masses, each[:-1], Lists(each, patterns), size)
        if passages is not None and passages.column < scores.shape[1]:
            sizes = np.diff(self._patterns.cells.starts)[patterns]
            firsts = sizes.cumsum() - sizes
            is_free = self.model.index[rows[firsts], passages.column] >= 0
            scores[firsts, passages.column] += of_variances * is_free
        return rows, scores

    def _polynomials(self, posteriors: Floats) -> Iterator[Floats]:
        """The posteriors times each of their orthonormal polynomials, by Stieltjes's recurrence."""
        nodes = self.model.tables.grid.nodes
        here = np.ones(posteriors.shape)
        before, norms = np.zeros((2, len(posteriors), 1))
        for _ in range(_DEGREE + 1):
            yield (terms := posteriors * here)
            above = (nodes - (terms * here @ nodes)[:, None]) * here - norms * before
            # A posterior that lies on a few nodes has no higher polynomials.
            squares = np.einsum("pq,pq->p", posteriors * above, above)[:, None]
            norms = np.sqrt(squares.clip(min=1e-8))
            before, here = here, above / norms * (squares > 1e-8)

    @cached_property
    def _blurred(self) -> Blurred:
        blurred = self.shard.blurred(self.model.tables)[1]
        assert blurred is not None
        return blurred
