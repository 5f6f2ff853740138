"""Writing scored responses as a CSV file, a run of persons at a time."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ogive.common.files import FilePath, defused, replacing
from ogive.data.columns import HIGHEST_SCORE
from ogive.data.responses import Responses
from ogive.data.worth import REVERSE, as_answered, attribute_of, marks_table

_CELLS_AT_ONCE = 2**23
_MOST_BLANKS = 10**8


class ResponseFile(NamedTuple):
    """The persons' labels, then a column for each item, blank where it was not given."""

    data: Responses

    @property
    def is_long(self) -> bool:
        """Whether blanks would so swamp that layout that each answer gets a row instead."""
        answers = len(self.data.scores)
        return self.data.n_persons * self.data.n_items - answers > max(_MOST_BLANKS, 20 * answers)

    def save(self, path: FilePath) -> None:
        import pyarrow as pa
        from pyarrow import csv

        data, names = self.data, defused(pd.Series(self.data.item_names))
        width = int(data.n_answers.max()) if self.is_long else data.n_items
        step, layout = max(_CELLS_AT_ONCE // width, 1), self._long if self.is_long else self._wide
        with replacing(path) as draft, draft.open("wb") as file:
            for first in range(0, data.n_persons, step):
                persons = np.arange(first, min(first + step, data.n_persons))
                answers = slice(data.starts[first], data.starts[persons[-1] + 1])
                headers, columns = zip(*layout(persons, answers, names), strict=True)
                options = csv.WriteOptions(include_header=first == 0, batch_size=len(columns[0]))
                csv.write_csv(pa.table([*columns], names=headers), file, options)

    def _wide(self, persons: Any, answers: slice, names: Any) -> list[tuple[str, Any]]:
        data = self.data
        scores = np.full((data.n_items, len(persons)), -1, np.int8)
        owners = np.arange(len(persons)).repeat(data.n_answers[persons])
        scores[data.item_index[answers], owners] = data.scores[answers]
        rows = self._marks(np.arange(data.n_items)[:, None], scores)
        cells = map(np.ma.masked_array, rows, scores < 0)
        return [*self._labels(persons), *zip(names.to_pylist(), cells, strict=True)]

    def _long(self, persons: Any, answers: slice, names: Any) -> list[tuple[str, Any]]:
        owners = persons.repeat(self.data.n_answers[persons])
        return [
            ("id", owners + 1),
            *self._labels(owners),
            ("item", names.take(self.data.item_index[answers])),
            ("response", self._marks(self.data.item_index[answers], self.data.scores[answers])),
        ]

    def _marks(self, items: Any, scores: Any) -> Any:
        """Cells hold marks, since that is how they are read for a Scale."""
        if (table := marks_table(self.data.items)) is None:
            if not any(attribute_of(item, REVERSE, 0.0) for item in self.data.items):
                return scores
            table = np.tile(np.arange(HIGHEST_SCORE + 1.0), (self.data.n_items, 1))
        return np.array([*map(as_answered, self.data.items, table)])[items, scores]

    def _labels(self, persons: Any) -> list[tuple[str, Any]]:
        columns = () if self.data.persons is None else self.data.persons.items()
        return [(str(name), defused(cells.iloc[persons])) for name, cells in columns]
