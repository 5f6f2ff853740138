"""Who put what where, before anything is scored. A token stands for what a cell says."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ogive.common.arrays import Floats, Integers, Mask
from ogive.common.jit import kernel
from ogive.common.questions import option
from ogive.common.threads import map_slices, thread_total
from ogive.data.columns import (
    BLANKS,
    EMPTY,
    MOST_WORDS,
    Column,
    RawTable,
    Variable,
    distinct,
    is_text,
    spelling,
    trimmed,
    without_blanks,
)
from ogive.data.responses import ItemInfo, Responses, index_type, translated
from ogive.data.worth import DECIMALS
from ogive.errors import OgiveError
from ogive.roles.table import ColumnRole

# A whole number from 0 to 99 has the token number + 1; other words follow TRAILING.
# The first of those are the usual codes −1 to −9.
BLANK, ONE, NINE, TRAILING, ABSENT = 0, 2, 10, 101, 111
# What `encode_digits` gives a cell that only the vocabulary can encode.
ODD = 255
_WORDS = ("", *map(str, range(100)), "(trailing omission)", *map(str, range(-1, -10, -1)))
_WORDS += ("(absent)",)
_TOKENS = {word: token for token, word in enumerate(_WORDS)}
_MOST_SHARES = 12
_NULL = pa.scalar(-1, pa.int8())

NOT_ADMINISTERED, OMITTED, NOT_REACHED, MULTIPLE_MARKS, UNDECIDED = -1, -2, -3, -4, -5

_Stored = tuple[NDArray[np.int64], Integers, Integers, Integers]
"""The first four fields of Cells."""


class Scripts(NamedTuple):
    """For each row of some cells: whose script it is, and which of the `raters` marked it."""

    person: Integers
    rater: Integers
    raters: tuple[str, ...]
    attempt: str | None


@dataclass
class Cells:
    """Laid out as Responses are, with tokens in the place of scores."""

    starts: NDArray[np.int64]
    item_index: Integers
    tokens: Integers
    counts: Integers
    """Tokens × items, up to the highest token."""
    names: Sequence[str]
    n_cells: Integers | int = 0
    """For each item, its cells in wide data, whose blanks are not stored."""
    persons: pd.DataFrame | None = None
    variables: Mapping[str, Variable] = field(default_factory=dict)
    set_aside: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    ids: str | None = None
    """In long data, the column of `persons` that identifies them."""
    words: Sequence[str] = ()
    """What each token stands for."""
    roles: Mapping[str, ColumnRole] = field(default_factory=dict)
    scripts: Scripts | None = None
    hashes: Mapping[str, str] = field(default_factory=dict)
    """As those of a RawTable."""
    has_keys: bool = False
    """Whether `key` named a column, so that the `variables` hold the keys."""
    unordered: frozenset[str] = frozenset()
    """The items whose options are shuffled, and of which only the key's place is known."""

    @classmethod
    def from_grid(
        cls, grid: Integers, top: int, names: Sequence[str], keep_blanks: bool
    ) -> "Cells":
        """From the tokens of persons × items, of which none is above `top`.

        Where every cell is stored, `item_index` may be one person's, for the caller to repeat.
        """
        least = BLANK if keep_blanks else BLANK + 1
        # Each part has counts of its own, which many items make costly.
        parts = map_slices(lambda rows: rows, len(grid), grid.size * 500 // (500 + len(names)))
        if top <= NINE and (lowest := int(grid.min(initial=top))) >= least:
            return cls(*_whole(grid, parts, lowest, top), names, len(grid))
        return cls(*_packed(grid, parts, least, top), names, len(grid))

    @classmethod
    def from_rows(
        cls,
        person: Integers,
        item: Integers,
        tokens: Integers,
        n_persons: int,
        names: Sequence[str],
    ) -> "Cells":
        """From a row for each answer. Each person's answers keep their order; item −1 is none."""
        starts = np.zeros(n_persons + 2, np.int64)
        item_index, ordered = np.empty(len(item), index_type(len(names))), np.empty_like(tokens)
        counts = np.zeros((int(tokens.max(initial=0)) + 1, len(names)), np.int64)
        rows = _read_only(person), _read_only(item), tokens
        _gather(*rows, starts, item_index, ordered, counts)
        return cls(starts[:-1], item_index[: starts[-1]], ordered[: starts[-1]], counts, names)

    @property
    def n_persons(self) -> int:
        return len(self.starts) - 1

    @property
    def arrays(self) -> tuple[Integers, Integers, Integers]:
        return self.starts, self.item_index, self.tokens

    @property
    def owners(self) -> Integers:
        """Each cell's person."""
        return np.arange(self.n_persons, dtype=np.int32).repeat(np.diff(self.starts))

    def moved(self, person: Integers, item: Integers, n_persons: int) -> "Cells":
        """With each cell given to another person and item, or with item −1, left out."""
        person, item = person.astype(np.int32), item.astype(np.int32)
        new = Cells.from_rows(person, item, self.tokens, n_persons, self.names)
        return self._holding(new)

    def only(self, new_index: Integers, names: Sequence[str]) -> "Cells":
        """Under other names, and without the items whose new position is −1."""
        renamed = zip(self.names, new_index.tolist(), strict=False)
        about = {names[k]: self.variables[n] for n, k in renamed if k >= 0 and n in self.variables}
        cells = replace(self, names=names, variables=about)
        if len(kept := np.flatnonzero(new_index >= 0)) < len(self.names):
            same = np.arange(len(self.counts), dtype=self.tokens.dtype)[:, None]
            cells.counts = self.counts[:, kept]
            cells.n_cells = np.broadcast_to(self.n_cells, len(self.names))[kept]
            tables = same.repeat(len(self.names), axis=1), new_index[: len(self.names)]
            found = translated(self.arrays, *tables, len(names), int(cells.counts.sum()))
            cells.starts, cells.item_index, cells.tokens = found
        return cells

    def with_blanks(self) -> "Cells":
        """With a cell for every person and item, as one wide table has."""
        grid = np.zeros((self.n_persons, len(self.names)), self.tokens.dtype)
        grid[self.owners, self.item_index] = self.tokens
        new = Cells.from_grid(grid, len(self.counts) - 1, self.names, keep_blanks=True).indexed()
        return self._holding(new)

    def _holding(self, new: "Cells") -> "Cells":
        _, item_index, tokens = new.arrays
        return replace(
            self, starts=new.starts, item_index=item_index, tokens=tokens, counts=new.counts
        )

    def indexed(self) -> "Cells":
        """With everyone's `item_index`, where `from_grid` gave one person's."""
        if (width := len(self.item_index)) < len(self.tokens):
            self.item_index = self.item_index[None].repeat(len(self.tokens) // width, 0).ravel()
        return self

    def without_blanks(self) -> Responses:
        """Who has anything in which cell. Every score is 0."""
        scores, n_items = np.zeros(self.counts.shape, np.int8), len(self.names)
        scores[BLANK] = -1
        answers = translated(self.arrays, scores, np.arange(n_items), n_items, len(self.tokens))
        return Responses(*answers, (*map(ItemInfo, self.names),))

    def first_repeat(self) -> tuple[int, int] | None:
        """A person who has two cells for one item, and that item."""
        cell = _first_repeat(self.starts, self.item_index, np.full(len(self.names), -1, np.int64))
        if cell < 0:
            return None
        return int(np.searchsorted(self.starts, cell, "right")) - 1, int(self.item_index[cell])


def _whole(grid: Integers, parts: Sequence[slice], lowest: int, top: int) -> _Stored:
    """NumPy counts a few tokens faster than a kernel, which must go cell by cell."""
    n_persons, n_items = grid.shape
    tokens = grid if grid.flags.c_contiguous else np.empty(grid.shape, grid.dtype)

    def count(rows: slice) -> Any:
        counts = np.zeros((top + 1, n_items), np.int64)
        # So few columns at a time stay in the processor's cache.
        for items in (slice(k, k + 256) for k in range(0, n_items, 256)):
            tokens[rows, items] = grid[rows, items]
            for token in range(lowest, top):
                if (hits := tokens[rows, items] == token).any():
                    counts[token, items] = _column_sums(hits)
        return counts

    counts = thread_total(count, parts, np.add)
    counts[top] = n_persons - counts.sum(axis=0)
    starts = np.arange(n_persons + 1, dtype=np.int64) * n_items
    return starts, np.arange(n_items, dtype=index_type(n_items)), tokens.ravel(), counts


def _column_sums(hits: Mask) -> Integers:
    """NumPy adds bytes many at a time, and a byte holds the sum of 255 rows."""
    ones, whole = hits.view(np.uint8), len(hits) // 255 * 255
    sums: Integers = ones[whole:].sum(axis=0, dtype=np.uint8)
    if whole:
        sums = sums + ones[:whole].reshape(255, -1, len(sums)).sum(axis=0, dtype=np.uint8).sum(0)
    return sums


def _packed(grid: Integers, parts: Sequence[slice], least: int, top: int) -> _Stored:
    """Only the tokens from `least` up."""
    n_persons, n_items = grid.shape
    sizes = (int(np.count_nonzero(grid[rows])) if least else grid[rows].size for rows in parts)
    ends, starts = [0, *accumulate(sizes)], np.zeros(n_persons + 1, np.int64)
    item_index, tokens = np.empty(ends[-1], index_type(n_items)), np.empty(ends[-1], grid.dtype)
    flat, steps = grid.ravel("K"), (n_items, 1) if grid.flags.c_contiguous else (1, n_persons)

    def pack(k: int) -> Any:
        counts = np.zeros((top + 1, n_items), np.int64)
        own = parts[k].start, parts[k].stop, ends[k], ends[k + 1]
        _pack(flat, *steps, least, *own, starts, item_index, tokens, counts)
        return counts

    return starts, item_index, tokens, thread_total(pack, range(len(parts)), np.add)


def _read_only(values: NDArray[Any]) -> NDArray[Any]:
    """One compiled version then serves for each type."""
    values = np.ascontiguousarray(values).view()
    values.flags.writeable = False
    return values


@kernel
def _pack(
    grid: Integers,
    person_step: int,
    item_step: int,
    least: int,
    first: int,
    last: int,
    start: int,
    end: int,
    starts: Integers,
    item_index: Integers,
    tokens: Integers,
    counts: Integers,
) -> None:
    """The persons from `first` to `last`, into the places from `start` to `end`."""
    written, n_items = np.uint64(start), np.uint64(counts.shape[1])
    for person in range(first, last):
        begun, cell, item = written, np.uint64(person * person_step), np.uint64(0)
        while item < n_items and written < np.uint64(end):
            token = grid[cell]
            item_index[written], tokens[written] = item, token
            # Stepping on only if the cell is kept spares a branch that cannot be predicted.
            written += np.uint64(token >= least)
            cell, item = cell + np.uint64(item_step), item + np.uint64(1)
        for kept in range(begun, written):
            counts[tokens[kept], item_index[kept]] += 1
        starts[person + 1] = written


@kernel
def _gather(
    person: Integers,
    item: Integers,
    tokens: Integers,
    starts: Integers,
    item_index: Integers,
    ordered: Integers,
    counts: Integers,
) -> None:
    # A counting sort. starts[p + 1] begins as person p's first place, and ends as the next one's.
    for row in range(len(person)):
        starts[person[row] + 2] += item[row] >= 0
    for position in range(2, len(starts)):
        starts[position] += starts[position - 1]
    for row in range(len(person)):
        if item[row] >= 0:
            place = starts[person[row] + 1]
            item_index[place], ordered[place] = item[row], tokens[row]
            starts[person[row] + 1] += 1
            counts[tokens[row], item[row]] += 1


@kernel
def _first_repeat(starts: Integers, item_index: Integers, last_person: Integers) -> int:
    for person in range(len(starts) - 1):
        for cell in range(starts[person], starts[person + 1]):
            if last_person[item_index[cell]] == person:
                return cell
            last_person[item_index[cell]] = person
    return -1


@kernel
def after_last_answers(
    starts: Integers, item_index: Integers, tokens: Integers, meaning: Integers, ends: Integers
) -> None:
    """Find the cell that follows each person's last answer. `meaning` is tokens × items."""
    for person in range(len(ends)):
        ends[person] = starts[person]
        for cell in range(starts[person + 1] - 1, starts[person] - 1, -1):
            kind = meaning[tokens[cell], item_index[cell]]
            if kind >= 0 or kind == MULTIPLE_MARKS:
                ends[person] = cell + 1
                break


def spelt_rows(
    table: RawTable, positions: Sequence[int], rows: Integers, codes: Collection[str]
) -> NDArray[np.str_]:
    """Columns × rows in one spelling, with "" for a blank or a declared code."""
    found = []
    for position in positions:
        places, values = distinct(table.columns[position].take(rows))
        words = (spelling(value)[:40] for value in values.to_pylist())
        found.append(
            np.array([*("" if w in EMPTY or w in codes else w for w in words), ""])[places]
        )
    return np.array(found, str).reshape(-1, len(rows))


class Vocabulary:
    """The words met so far. A token is a position in `words`."""

    def __init__(self, declared: Collection[str]) -> None:
        self.words = [*_WORDS]
        self._tokens = _TOKENS | {w: BLANK for w in BLANKS if w == "NA" or w not in declared}

    def encode(self, column: Column, header: str) -> Integers:
        """The tokens of any column, in a byte each where that is enough."""
        tokens = np.empty(len(column), np.uint8)
        if encode_digits(column, tokens) != ODD:
            return tokens
        try:
            positions, values = distinct(column)
        except pa.ArrowException:
            raise OgiveError(f"Column {header!r} holds neither numbers nor text.") from None
        if len(values) > _MOST_SHARES and (shares := _as_shares(values)) is not None:
            kept, values = distinct(shares.round(DECIMALS))
            positions = np.append(kept, -1)[positions]
        found = [
            self.token(spelling(value), header) for value in values[: 5 * MOST_WORDS].to_pylist()
        ]
        if len(found) < len(values):
            raise _too_many(header, values[0].as_py())
        return np.array([*found, BLANK], np.min_scalar_type(len(self.words) - 1))[positions]

    def token(self, word: str, header: str) -> int:
        if word not in self._tokens:
            if len(self.words) > TRAILING + MOST_WORDS:
                raise _too_many(header, word)
            self._tokens[word] = len(self.words)
            self.words.append(word)
        return self._tokens[word]


def _as_shares(values: Column) -> Floats | None:
    """Scores from 0 to 1, of which there could be one for each cell."""
    with suppress(pa.ArrowException):
        numbers = (without_blanks(trimmed(values)) if is_text(values) else values).cast(
            pa.float64()
        )
        shares: Floats = numbers.to_numpy(zero_copy_only=False)
        return None if ((shares < 0) | (shares > 1)).any() else shares
    return None


def encode_digits(column: Column, tokens: NDArray[np.uint8]) -> int:
    """Write the tokens of blanks and small whole numbers, ODD for the rest; give the highest."""
    nulls = 0
    if not isinstance(column, np.ndarray):
        if (kind := column.type) == _NULL.type:
            nulls = column.null_count
        elif not (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
            return ODD
        column = (column.fill_null(_NULL) if nulls else column).to_numpy(zero_copy_only=False)
    if column.itemsize == 1:
        # Most files come as bytes, which need no kernel. The −1 of a null wraps round to BLANK.
        top = int(np.add(digits := column.view(np.uint8), 1, out=tokens).max(initial=BLANK))
        if top < TRAILING and np.count_nonzero(tokens) + nulls == len(tokens):
            return top
        tokens[digits > 99] = ODD
        return ODD
    is_usual = column.dtype.isnative and column.dtype.char not in "eg"
    values, size = _read_only(column if is_usual else column.astype(float)), len(column)
    return max(map_slices(lambda part: _encode_digits(values[part], tokens[part]), size, size))


def _too_many(header: str, example: object) -> OgiveError:
    return OgiveError(
        f"Column {header!r} has values such as {example!r}, which are not scores, and passes the"
        f" limit of {MOST_WORDS:,} different answers. If it is no item, leave it out"
        f" ({option('exclude', header)})."
    )


@kernel
def _encode_digits(values: NDArray[Any], tokens: NDArray[np.uint8]) -> int:
    highest = np.uint8(BLANK)
    for k in range(len(values)):
        value = values[k]
        whole = np.int32(value) if (value > -10) & (value < 100) else np.int32(0)
        other = np.uint8(ODD) if value == value else np.uint8(BLANK)
        token = np.uint8(whole + 1 if whole >= 0 else TRAILING - whole) if whole == value else other
        tokens[k] = token
        highest = max(highest, token)
    return int(highest)
