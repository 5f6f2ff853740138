"""All persons, in shards that threads or machines work through side by side."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Protocol, TypeVar

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.common.threads import thread_map, thread_total
from ogive.engine.patterns import find_patterns
from ogive.engine.shard import Counts, Shard, Tables

Total = TypeVar("Total")

# A shard must repay its hand-over to a thread, and its own tables of patterns and counts.
_FEWEST_ANSWERS = 140_000
_FEWEST_ANSWERS_AN_ITEM = 1_000
_MOST_SHARDS = 32
# The caller takes the first shard, and gets through this many answers while other threads wake.
_HEAD_START = 40_000


class Answers(Protocol):
    """What the engine needs of `Responses`, where each member is described."""

    @property
    def starts(self) -> Integers: ...
    @property
    def item_index(self) -> Integers: ...
    @property
    def scores(self) -> Integers: ...
    @property
    def groups(self) -> Integers: ...
    @property
    def case_weights(self) -> Floats: ...
    @property
    def n_items(self) -> int: ...


class Persons(ABC):
    """Persons whose counts can be summed, wherever their answers are kept."""

    longest_test: int
    """The most answers that one person gave."""

    @abstractmethod
    def total(
        self, task: Callable[..., Total], add: Callable[[Total, Total], Total], *arguments: Any
    ) -> Total:
        """`task(shard, *arguments)`, added up over the shards in their order."""

    def expect(self, tables: Tables, positive: bool = False) -> Counts:
        return self.total(Shard.expect, Counts.plus, tables, None, positive)

    def expect_by_stratum(self, tables: Tables, edges: Floats) -> Floats:
        return self.total(Shard.expect_by_stratum, np.add, tables, edges)


@dataclass(eq=False)
class Sample(Persons):
    """Persons in this process. The shards follow from the data alone, never from the threads."""

    shards: list[Shard]
    longest_test: int

    @classmethod
    def of(cls, data: Answers, categories: int, weights: Floats | None = None) -> "Sample":
        """The sample for tables with `categories` rows an item; by default with case weights."""
        case_weights = np.array(data.case_weights if weights is None else weights, dtype=float)
        groups = np.array(data.groups, dtype=np.int32)

        def shard(rows: slice) -> Shard:
            starts = data.starts[rows.start : rows.stop + 1]
            patterns = find_patterns(starts, data.item_index, data.scores, data.n_items, categories)
            return Shard(rows, patterns, groups[rows], case_weights[rows])

        return cls(thread_map(shard, _split(data)), int(np.diff(data.starts).max(initial=0)))

    def __sizeof__(self) -> int:
        """Dask moves small things between workers freely, so it must know that this is large."""
        return sum(shard.patterns.of_persons.members.nbytes for shard in self.shards)

    def reweighted(self, weights: Floats) -> "Sample":
        shards = [replace(s, weights=np.array(weights[s.rows], dtype=float)) for s in self.shards]
        return Sample(shards, self.longest_test)

    def total(
        self, task: Callable[..., Total], add: Callable[[Total, Total], Total], *arguments: Any
    ) -> Total:
        return thread_total(lambda shard: task(shard, *arguments), self.shards, add)


def _split(data: Answers) -> list[slice]:
    """Runs of persons with about equally many answers; a power of two of them."""
    answers = len(data.scores)
    room = min(
        answers // _FEWEST_ANSWERS,
        max(answers // (_FEWEST_ANSWERS_AN_ITEM * data.n_items), 2),
        _MOST_SHARDS,
    )
    count = 2 ** max(room.bit_length() - 1, 0)
    cuts = [_HEAD_START + k * (answers - _HEAD_START) // count for k in range(1, count)]
    inner = np.searchsorted(data.starts, cuts).tolist()
    return [slice(*ends) for ends in pairwise(sorted({0, *inner, len(data.groups)}))]
