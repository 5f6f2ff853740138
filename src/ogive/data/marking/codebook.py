"""What each word means in each item: a score, or a kind of missing answer."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from ogive.common.arrays import Integers, Mask
from ogive.data.layouts.cells import (
    ABSENT,
    BLANK,
    NOT_ADMINISTERED,
    NOT_REACHED,
    OMITTED,
    ONE,
    TRAILING,
    UNDECIDED,
    Cells,
)
from ogive.data.responses import ItemInfo

KINDS = {"omitted": OMITTED, "not_reached": NOT_REACHED, "not_administered": NOT_ADMINISTERED}


class Codebook:
    """Tables of the words that occur × items, filled in by one rule after another."""

    def __init__(self, cells: Cells, items: Sequence[ItemInfo]) -> None:
        used = np.nonzero(cells.counts.any(axis=1))[0].tolist()
        tokens = sorted({BLANK, TRAILING, ABSENT, *used})
        self.tokens, self.words = np.array(tokens), [cells.words[token] for token in tokens]
        self.counts = cells.counts.take(self.tokens, axis=0, mode="clip")
        derived = [tokens.index(TRAILING), tokens.index(ABSENT)]
        self.counts[derived] = 0
        # NaN for anything but a whole number from 0 to 99.
        self.numbers = np.array([t - 1.0 if BLANK < t < TRAILING else np.nan for t in tokens])
        self.items = list(items)
        self.meaning = np.full(self.counts.shape, UNDECIDED, np.int8)
        self.meaning[derived] = [[NOT_REACHED], [NOT_ADMINISTERED]]
        # Where a key was applied: the option that each word chooses, as a position in `labels`.
        self.chosen = np.full(self.counts.shape, -1, np.int16)
        self.labels: dict[str, int] = {}
        self.unexplained_blanks = self.absentees = 0
        self.ratings: list[int] = []
        self.notes: dict[str, None] = {}

    @property
    def open(self) -> Mask:
        """What occurs and has no meaning yet."""
        return (self.meaning == UNDECIDED) & (self.counts > 0)

    @property
    def is_binary(self) -> bool:
        """Whether nothing is open but 0s and 1s."""
        tokens = enumerate(self.tokens.tolist())
        others = [row for row, token in tokens if token > ONE and token not in (TRAILING, ABSENT)]
        return not (others and self.open[others].any())

    def open_words(self, item: int) -> dict[str, int]:
        """How often each word of an item occurs that has no meaning yet."""
        counts = np.where(self.meaning[:, item] == UNDECIDED, self.counts[:, item], 0)
        return {self.words[row]: int(counts[row]) for row in np.flatnonzero(counts)}

    def declare(self, words: Iterable[str], meaning: int, item: int | slice = slice(None)) -> None:
        """Give a meaning to those of these words that have none yet."""
        for word in words:
            if word in self.words:
                row = self.meaning[self.words.index(word)]
                row[item] = np.where(row[item] == UNDECIDED, meaning, row[item])

    def choose(self, word: str, item: int, label: str) -> None:
        self.chosen[self.words.index(word), item] = self.labels[label]

    def by_token(self, table: Integers) -> Integers:
        """One of the tables with a row for every token, as the kernels look it up."""
        full = np.zeros((self.tokens[-1] + 1, len(self.items)), table.dtype)
        full[self.tokens] = table
        return full

    @cached_property
    def totals(self) -> dict[int, int]:
        """Once every rule is applied: the cells of each missing kind, and under 0, the scores."""
        kinds = np.minimum(self.meaning, 0).ravel() - UNDECIDED
        sums = np.bincount(kinds, self.counts.ravel(), 1 - UNDECIDED).astype(int)
        return dict(enumerate(sums.tolist(), UNDECIDED))

    def highest_scores(self) -> Integers:
        return np.asarray(np.where(self.counts > 0, self.meaning, 0).max(axis=0, initial=0))
