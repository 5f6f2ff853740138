"""What the answers say about ability: each person's likelihood L(θ) = Π P(answer | θ).

Nothing here knows how ability is distributed. The items are tabulated at some nodes, and each
person's row is put together from the rows of their answers. The answers to a passage make one row,
which is averaged over the passage's effect.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from ogive.common.arrays import Floats
from ogive.common.progress import progress
from ogive.common.threads import thread_map
from ogive.data.responses import Responses
from ogive.engine.lanes import WIDTH
from ogive.engine.passages import from_logs
from ogive.engine.posterior import gather
from ogive.engine.sample import Sample
from ogive.engine.shard import Shard
from ogive.scale import Scale
from ogive.scoring.grids import logs_of
from ogive.scoring.passages import blurs

_SMALL_BANK = 256
_PATTERNS_AT_ONCE = 1024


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
        table, of_shard = np.empty((self.data.n_persons, len(nodes))), self._at(nodes, False)
        for shard in self._sample.shards:
            for rows, logs in of_shard(shard):
                table[rows] = logs
        return table

    def map(
        self,
        work: Callable[..., Iterable[Floats]],
        count: int,
        nodes: Floats,
        *tables: Floats,
        multiply: bool = False,
        everyone: bool = False,
    ) -> Floats:
        """`count` × persons results of `work(rows, log L, *sums)`; with `multiply`, of L itself.

        A person without answers gets NaN, unless `everyone` is asked for.
        Each table is entries × categories × nodes, and `work` gets its sum over the answers of each
        person in `rows`. Memory follows those few thousand persons.
        """
        results, of_shard = np.empty((count, self.data.n_persons)), self._at(nodes, multiply)

        def fill(shard: Shard) -> None:
            for chunks in zip(of_shard(shard), *map(shard.sums, tables), strict=True):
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

    def _at(
        self, nodes: Floats, multiply: bool
    ) -> Callable[[Shard], Iterator[tuple[slice, Floats]]]:
        """What gives a shard's likelihoods, or their logarithms, as `Shard.sums` does."""
        scale, categories = self.scale, self.scale.most_categories
        cells = scale.conditional.probabilities(nodes)
        cells = cells if multiply else logs_of(cells)
        if not (passages := blurs(scale, nodes)):
            return lambda shard: shard.sums(cells, multiply)
        # Each passage has a table of its own items alone, padded to whole vectors.
        places, tables = np.zeros(cells.shape[:2], np.uint32), []
        for passage in passages:
            count, used, size = passage.probabilities.shape
            places[passage.entries, :used] = np.arange(count * used).reshape(count, used)
            logs = logs_of(passage.probabilities).reshape(-1, size)
            tables.append(np.pad(logs, ((0, 0), (0, -size % WIDTH))))

        def of_shard(shard: Shard) -> Iterator[tuple[slice, Floats]]:
            shard = shard.by_passage(scale.passage_index, categories)
            assert shard.passage_rows is not None
            found, (starts, members) = shard.by_pattern(cells, multiply), shard.patterns.cells
            members = places.ravel()[members]
            for passage, table in zip(passages, tables, strict=True):
                rows = shard.passage_rows[scale.passage_index[passage.entries[0]]]
                for first in range(rows.start, rows.stop, _PATTERNS_AT_ONCE):
                    patterns = np.arange(first, min(first + _PATTERNS_AT_ONCE, rows.stop))
                    logs = np.empty((len(patterns), table.shape[1]))
                    gather(table, starts, members, patterns, 1, False, logs)
                    of_eta, peaks = from_logs(logs[:, : len(passage.eta)])
                    of_theta = of_eta @ passage.kernel
                    found[patterns] = (
                        of_theta * np.exp(peaks) if multiply else np.log(of_theta) + peaks
                    )
            return shard.by_person(found, multiply)

        return of_shard


def _answered_items(scale: Scale, data: Responses) -> tuple[Scale, Responses]:
    """So that a few answers cost the same on a bank of any size."""
    used, index = np.unique(data.item_index, return_inverse=True)
    entries, items = (tuple(every[k] for k in used) for every in (scale.entries, data.items))
    answers = replace(data, item_index=index.astype(data.item_index.dtype), items=items)
    return Scale(entries, scale.populations), answers
