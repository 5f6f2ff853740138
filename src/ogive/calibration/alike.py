"""Fitting items with the very same answers as one: 12 people can answer in only 4,096 ways."""

from dataclasses import dataclass, replace

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.data.responses import Responses
from ogive.engine.grid import LONG_TEST
from ogive.engine.likelihood import Problem, in_parts
from ogive.engine.parameters import HELD
from ogive.engine.sample import Sample
from ogive.engine.shard import Counts, Tables
from ogive.engine.solve import ANSWERS_THAT_MAKE_PEAKS, Solution

_FEWEST_ITEMS, _MOST_DISTINCT = 1000, 0.7


@dataclass(eq=False)
class _Repeated(Sample):
    """Each item was answered so many times alike. The tables of a long test hold logarithms."""

    copies: Floats

    def expect(self, tables: Tables, positive: bool = False) -> Counts:
        counts = super().expect(tables._replace(items=tables.items * self.copies), positive)
        return counts._replace(items=counts.items * self.copies)


@dataclass(frozen=True, eq=False)
class AlikeItems:
    """The rows of a problem's values that nothing tells apart, so that they have one estimate."""

    whole: Problem
    data: Responses
    firsts: Integers
    """One row of each kind. The groups stay last, and each is a kind."""
    kinds: Integers
    """For each row."""

    @classmethod
    def of(cls, problem: Problem, start: Floats, data: Responses) -> "AlikeItems | None":
        """None unless they are many, and the default prior is all that ties them together."""
        known, penalty, parameters = problem.shrinkage, problem.penalty, problem.parameters
        if known is None or penalty is None or len(penalty.terms) > 1:
            return None
        is_few = data.head_counts.sum() < ANSWERS_THAT_MAKE_PEAKS > data.n_persons
        is_long = problem.n_items >= _FEWEST_ITEMS and problem.sample.longest_test > LONG_TEST
        if not (is_few and is_long) or known.anchors or problem.passages:
            return None
        answers = np.pad(data.matrix().T, ((0, len(start) - data.n_items), (0, 0)))
        family, pool = -np.arange(len(start)), np.zeros(len(start))
        families = [part.family for part in problem.parts]
        for part in problem.parts:
            family[part.items] = 1 + families.index(part.family)
        for number, each in enumerate(known.pools, start=1):
            pool[each.rows] = number
        shared = np.where(parameters.private, HELD - 1, parameters.index)
        posed = np.column_stack(
            [family, pool, start, shared, parameters.offset, parameters.coefficient]
        )
        keys = np.ascontiguousarray(np.hstack([answers, posed.view(np.int8)]))
        _, firsts, kinds = np.unique(keys.view(f"V{keys.shape[1]}").ravel(), True, True)
        if len(firsts) > _MOST_DISTINCT * len(start):
            return None
        return cls(problem, data, np.sort(firsts), np.argsort(np.argsort(firsts))[kinds])

    @property
    def _copies(self) -> Floats:
        return np.bincount(self.kinds).astype(float)

    def merged(self) -> Problem:
        """The same objective, over one row of each kind."""
        whole, firsts, copies = self.whole, self.firsts, self._copies
        assert whole.shrinkage and whole.penalty
        items, place = firsts[firsts < whole.n_items], np.full(len(self.kinds), -1)
        place[firsts] = np.arange(len(firsts))
        data = self.data.recoded(place[: whole.n_items], [self.data.items[k] for k in items])
        shards = Sample.of(data, whole.proportions.shape[1]).shards
        parts, pools = [], []
        for family in dict.fromkeys(part.family for part in whole.parts):
            rows = place[np.hstack([p.items for p in whole.parts if p.family is family])]
            parts += in_parts(family, rows[rows >= 0])
        for pool in whole.shrinkage.pools:
            rows = np.unique(self.kinds[pool.rows])
            pools.append(pool._replace(rows=rows, copies=copies[rows]))
        names = "answers", "has_slope", "design_effects"
        by_row = {name: getattr(whole.shrinkage, name)[firsts] for name in names}
        return Problem(
            _Repeated(shards, whole.sample.longest_test, copies[: len(items), None, None]),
            tuple(parts),
            whole.parameters.for_rows(firsts, np.zeros_like(whole.parameters.private[firsts])),
            whole.proportions[items],
            whole.penalty.for_rows(firsts).times(copies),
            replace(whole.shrinkage, pools=tuple(pools), **by_row),
        )

    def spread(self, found: Solution) -> Solution:
        """A solution of `merged` as one of the whole problem."""
        whole, merged, copies = self.whole, found.problem, self._copies
        assert whole.shrinkage and merged.shrinkage and merged.penalty
        pairs = zip(whole.shrinkage.pools, merged.shrinkage.pools, strict=True)
        pools = tuple(pool._replace(learnt=other.learnt) for pool, other in pairs)
        shrinkage = replace(whole.shrinkage, pools=pools, is_learnt=merged.shrinkage.is_learnt)
        penalty = merged.penalty.times(1 / copies).for_rows(self.kinds)
        by_copy = found.counts.items / copies[: merged.n_items, None, None]
        return replace(
            found,
            problem=replace(whole, penalty=penalty, shrinkage=shrinkage),
            free=whole.parameters.free(found.values[self.kinds]),
            counts=found.counts._replace(items=by_copy[self.kinds[: whole.n_items]]),
        )
