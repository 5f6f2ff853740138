"""What the answers say about ability: each person's likelihood L(θ) = Π P(answer | θ).

Nothing here knows how ability is distributed. The items are tabulated at some nodes, and each
person's row is put together from the rows of their answers.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from ogive.common.arrays import Floats
from ogive.common.progress import progress
from ogive.common.threads import thread_map
from ogive.data.responses import Responses
from ogive.engine.sample import Sample
from ogive.engine.shard import Shard
from ogive.scale import Scale
from ogive.scoring.grids import log_probabilities

_SMALL_BANK = 256


class Likelihoods:
    """Answers that are numbered by a Scale's entries, prepared once for any number of passes.

    The parts of a larger sample get the very same grids if each is told the most answers that
    anyone gave, as `longest`.
    """

    def __init__(self, scale: Scale, data: Responses, longest: int = 0) -> None:
        if data.n_items > max(len(data.scores), _SMALL_BANK) and len(data.scores):
            scale, data = _answered_items(scale, data)
        self.scale, self.data = scale, data
        self._sample = Sample.of(data, scale.most_categories, np.ones(data.n_persons))
        self.longest = max(self._sample.longest_test, longest)

    def log_table(self, nodes: Floats) -> Floats:
        """Persons × a multiple of 8 nodes: log L, which is 0 for a person without answers."""
        cells = log_probabilities(self.scale, nodes)
        table = np.empty((self.data.n_persons, len(nodes)))
        for shard in self._sample.shards:
            for rows, logs in shard.sums(cells):
                table[rows] = logs
        return table

    def map(
        self,
        work: Callable[..., Iterable[Floats]],
        count: int,
        *tables: Floats,
        multiply: bool = False,
        everyone: bool = False,
    ) -> Floats:
        """`count` × persons results of `work(rows, *sums)`.

        A person without answers gets NaN, unless `everyone` is asked for.
        Each table is entries × categories × nodes, and `work` gets its sum, or product, over the
        answers of each person in `rows`. Memory follows those few thousand persons.
        """
        results = np.empty((count, self.data.n_persons))

        def fill(shard: Shard) -> None:
            for chunks in zip(*(shard.sums(table, multiply) for table in tables), strict=True):
                rows = chunks[0][0]
                columns = work(rows, *(sums for _, sums in chunks))
                for result, column in zip(results, columns, strict=True):
                    result[rows] = column
                advance(rows.stop - rows.start)

        with progress("Scoring", self.data.n_persons) as advance:
            thread_map(fill, self._sample.shards)
        if not everyone:
            results[:, np.flatnonzero(self.data.n_answers == 0)] = np.nan
        return results


def _answered_items(scale: Scale, data: Responses) -> tuple[Scale, Responses]:
    """So that a few answers cost the same on a bank of any size."""
    used, index = np.unique(data.item_index, return_inverse=True)
    entries, items = (tuple(every[k] for k in used) for every in (scale.entries, data.items))
    answers = replace(data, item_index=index.astype(data.item_index.dtype), items=items)
    return Scale(entries, scale.populations), answers
