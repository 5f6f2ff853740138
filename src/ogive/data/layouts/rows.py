"""Rows that are no person's: the key, the points possible, averages and totals.

They stand at the top or the bottom. A row is one of them if it holds what they hold and its label
says so, by its words or by being unlike any person's ID. One of the two alone is asked about.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import IntEnum

import numpy as np

from ogive.common.questions import Question, option
from ogive.data.columns import EMPTY, Column, RawTable, Variable, as_name, is_text, number_in
from ogive.data.layouts.cells import spelt_rows
from ogive.data.request import ReadRequest
from ogive.data.request.keys import as_digits
from ogive.data.request.options import Options
from ogive.errors import OgiveError, listing
from ogive.roles import names

KEY, POINTS, IGNORED, PERSON = "key", "points", "ignored", "person"
_MEANINGS = {KEY: "the key", POINTS: "the points possible", IGNORED: "a summary"}
_LABELS = {KEY: names.KEY_ROW, POINTS: names.POINTS_ROW, IGNORED: names.SUMMARY_ROW}
# Only so many rows and columns are looked at.
_AT_AN_EDGE, _OTHER_ROWS, _FIRST_COLUMNS, _MOST_COLUMNS = 8, 200, 12, 60
# Among fewer persons, contents show nothing.
_FEW_PERSONS = 10


class _Label(IntEnum):
    """How a row's ID and name compare with those of the others."""

    LIKE_THEIR_IDS, LIKE_THEIR_NAMES, UNUSUAL, UNLIKE_ANY_ID = range(4)


def without_other_rows(table: RawTable, request: ReadRequest) -> RawTable:
    """The persons' rows. A key and the points possible become what the file says of each column."""
    stated, size, found = request.options.rows, table.n_rows, dict[int, str]()
    if beyond := [number for number in stated if number > size]:
        raise OgiveError(
            f"{table.name} has {size:,} rows, and no row {beyond[0]} ({option('rows')})."
        )
    is_matrix = isinstance(table.columns, np.ndarray) and not stated
    if is_matrix and (table.columns.dtype.kind != "f" or not (table.columns[:, -1] % 1 > 0).any()):
        return table
    edges, variables = _Edges(table, request), dict(table.variables)
    # Below a row of means, a row of medians is no person either, though it looks like one.
    if size > 2 * _FEW_PERSONS and not stated and edges.holds_fractions(size - 2):
        edges.settled.add(size - 1)
        stated = {size: IGNORED} if edges.sums_up(size - 2) else {}
        edges.settled.clear()
    numbers = [*([number - 1] for number in stated), range(size)[:_AT_AN_EDGE]]
    for rows in (*numbers, range(size)[: -_AT_AN_EDGE - 1 : -1]):
        for row in (row for row in rows if row not in found):
            if (kind := stated.get(row + 1) or edges.kind_of(row)) == PERSON:
                break
            found[row] = f"{edges.label(row) or f'row {row + 1:,}'} ({_MEANINGS[kind]})"
            edges.settle(row, kind)
            for k, word in enumerate(_words(table, row) if kind != IGNORED else ()):
                if word.upper() not in EMPTY and k not in edges.labelling:
                    header = table.headers[k]
                    variables[header] = _told(variables.get(header, Variable()), kind, word)
    return without(replace(table, variables=variables), found) if found else table


class _Edges:
    def __init__(self, table: RawTable, request: ReadRequest) -> None:
        self.table, self.codes, self.settled = table, request.options.codes, set[int]()
        headers, listed = table.headers[:500], request.listed
        known = (
            k
            for k, h in enumerate(headers)
            if h in table.items or (listed and listed.names.find(h))
        )
        free = [k for k, header in enumerate(headers) if not names.describes_persons(header)]
        patterns = names.families([headers[k] for k in free])
        usual, count = Counter(patterns).most_common(1)[0] if patterns else ("", 0)
        numbered = [k for k, each in zip(free, patterns, strict=True) if each == usual]
        if not (usual and count > 2):
            numbered = [k for k in free if k > 2 or not _could_be_labels(table.columns[k])]
        self.answers = ([*known] or numbered)[:_MOST_COLUMNS]
        others = sorted(set(range(len(headers))) - set(self.answers) - set(numbered))
        self.labelling = [k for k in others if k < 3 or _names_persons(headers[k], request.options)]
        rows = (request.sheet and request.sheet.row_for(headers[k]) for k in self.answers)
        self.keys = request.keys[: len(self.answers)] or [row.key if row else () for row in rows]

    def holds_fractions(self, row: int) -> bool:
        return any(number_in(word) % 1 > 0 for word in _words(self.table, row, self.answers[:3]))

    def label(self, row: int) -> str:
        texts = [k for k in self.labelling if is_text(self.table.columns[k])]
        return " ".join(filter(None, _words(self.table, row, texts)))

    def settle(self, row: int, kind: str) -> None:
        self.settled.add(row)
        if kind == KEY and not any(self.keys):
            self.keys = [(word.upper(),) for word in _words(self.table, row, self.answers)]

    def kind_of(self, row: int) -> str:
        # An ID of zeros or a form's letter may stand beside the label, but SD12 is an ID.
        letters = re.sub(r"\b\d+\b|\b\w$", "", self.label(row)).replace("%", "percent")
        named = next((k for k, words in _LABELS.items() if names.is_named(words, letters)), None)
        if not self.answers or not (named or self._stands_out(row)):
            return PERSON
        size = self.table.n_rows
        others = np.setdiff1d(np.arange(0, size, size // _OTHER_ROWS + 1), [row, *self.settled])
        if size > 4 * _AT_AN_EDGE:
            others = others[(others > 3) & (others < size - 4)]
        cells = spelt_rows(self.table, self.answers, np.append(row, others), self.codes)
        if not (cells[:, 0] != "").any() or not len(others):
            return PERSON
        label = max(
            (self._label_in(k, row, others) for k in self.labelling), key=_decides, default=1
        )
        held, is_sure = self._held(row, cells, bool(named) or label >= _Label.UNUSUAL)
        is_small = len(others) < _FEW_PERSONS or len(self.answers) < 4
        if not (named or is_sure) and (is_small or not self.labelling):
            return PERSON
        if is_sure or (named and len(others) < _FEW_PERSONS and (held or named != POINTS)):
            return named or held
        if held and label == _Label.UNLIKE_ANY_ID:
            return named or held
        if named and held and label >= _Label.UNUSUAL:
            return named
        lacks_key = not any(self.keys) and not (cells[:, 1:] == "0").any()
        if named == KEY and lacks_key and label >= _Label.UNUSUAL:
            return KEY
        are_letters = all(word.isalpha() for word in cells[:, 0] if word)
        if lacks_key and are_letters and label == _Label.UNLIKE_ANY_ID and not named:
            named = KEY
        if named == IGNORED and label == _Label.UNLIKE_ANY_ID:
            return IGNORED
        is_a_name = label == _Label.LIKE_THEIR_NAMES and not named and " " in self.label(row)
        is_person = label == _Label.LIKE_THEIR_IDS or is_a_name or not held
        if is_person and not (named == KEY and (lacks_key or label == _Label.UNLIKE_ANY_ID)):
            return PERSON
        is_likely = label >= _Label.UNUSUAL or not named
        if named == KEY:
            is_likely = lacks_key or label == _Label.UNLIKE_ANY_ID
        raise Question(
            f"Row {row + 1:,} of {self.table.name} ({self.label(row) or 'without a label'}) could"
            f" be {_MEANINGS[named or held]} or a person. A row's role is key, points, ignored or"
            " person.",
            {"rows": f"{row + 1}={named or held if is_likely else PERSON}"},
        )

    def _stands_out(self, row: int) -> bool:
        """A glance, which spares most files the rest."""
        words = [w.upper() for w in _words(self.table, row, self.answers[:_FIRST_COLUMNS])]
        numbers = np.array([number_in(word) for word in words if word not in EMPTY])
        if (numbers % 1 > 0).any() or (numbers > 9).all():
            return True
        if any(self.keys):
            are_lettered = any(key and key[0].isalpha() for key in self.keys)
            could_be = _agreement(words, self.keys) > 0.7 or (are_lettered and (numbers > 0).all())
        else:
            could_be = numbers.all()
        if not (could_be and self.labelling):
            return False
        near = np.arange(self.table.n_rows // 2, self.table.n_rows)[:_AT_AN_EDGE]
        labels = [self._label_in(k, row, near, are_all=False) for k in self.labelling]
        return _Label.LIKE_THEIR_IDS not in labels or _Label.UNLIKE_ANY_ID in labels

    def _held(self, row: int, cells: np.ndarray, is_marked: bool) -> tuple[str, bool]:
        """What a row holds, "" for a person's answers; and whether no person could have given them.

        `cells` are columns × this row and some others. A row that nothing `is_marked` by must be
        the first, and the only perfect one.
        """
        words, codes = np.unique(cells, return_inverse=True)
        numbers = np.array([*map(number_in, words.tolist())])[codes.reshape(cells.shape)]
        mine, used = numbers[:, 0], (cells[:, 1:] != "").any(axis=1)
        is_new = (cells[:, 0] != "") & ~np.isin(cells[:, 0], cells[:, 1:])
        tops = np.fmax.reduce(numbers[:, 1:], axis=1, initial=0)
        is_top = bool((mine >= tops)[used].all())
        if is_new.sum() >= 2 or (is_top and (mine > tops).sum() >= 2):
            if self.sums_up(row):
                return IGNORED, True
            if is_marked and 2 * (is_new | (mine > tops)).sum() >= min(used.sum(), 4):
                held = POINTS if is_top else KEY if np.isnan(mine).all() else IGNORED
                return held, len(words) < cells.shape[1] or np.isnan(mine).all() != np.isnan(
                    tops
                ).all()
        is_alone = is_marked or (row == 0 and used.sum() >= 10 and cells.shape[1] > 15)
        if any(self.keys) or np.isnan(numbers[:, 1:]).all():
            modes = [Counter(filter(None, own)).most_common(1) for own in cells[:, 1:].tolist()]
            keys = self.keys if any(self.keys) else [mode[0][:1] if mode else () for mode in modes]
            first, *rest = (_agreement(answers, keys) for answers in cells.T.tolist())
            least = max(np.quantile(rest, 0.8), 0.5) if not any(self.keys) else 0.8
            is_perfect = any(self.keys) and first == 1 > max(rest)
            if is_alone and (first >= least if is_marked else is_perfect):
                return KEY, False
        has_rival = (numbers[used, 1:] >= tops[used, None]).all(axis=0).any()
        return POINTS * bool(is_top and is_alone and (is_marked or not has_rival)), False

    def sums_up(self, row: int) -> bool:
        """Whether it holds the others' means, as numbers or in percent, or their sums."""
        rows = np.delete(np.arange(self.table.n_rows), [row, *self.settled])
        cells = np.array([*map(number_in, _words(self.table, row, self.answers))])
        some = np.flatnonzero(~np.isnan(cells))[-_FIRST_COLUMNS:]
        words = spelt_rows(self.table, [self.answers[k] for k in some], rows, self.codes)
        seen, codes = np.unique(words, return_inverse=True)
        marks = np.ma.masked_invalid(np.array([*map(number_in, seen.tolist())])[codes])
        marks = marks.reshape(words.shape)
        return (
            len(rows) >= 4
            and len(some) >= 2
            and any(
                (np.abs(summary.filled(np.nan) - cells[some]) < tolerance).all()
                for summary, tolerance in (
                    (marks.mean(axis=1), 0.0051),
                    (100 * marks.mean(axis=1), 0.51),
                    (marks.sum(axis=1), 0.0051),
                )
            )
        )

    def _label_in(
        self, position: int, row: int, others: np.ndarray, are_all: bool = True
    ) -> _Label:
        column = self.table.columns[position].take(np.append(row, others))
        mine, *theirs = map(
            as_name, column.tolist() if isinstance(column, np.ndarray) else column.to_pylist()
        )
        if 2 * len(set(theirs)) <= len(theirs):
            return _Label.LIKE_THEIR_NAMES if mine or "" in theirs else _Label.UNUSUAL
        shapes = set(map(_shape, theirs))
        are_ids = len(shapes) <= 3 and all("9" in shape for shape in shapes)
        if _shape(mine) not in shapes:
            if "9" in _shape(mine):
                return _Label.LIKE_THEIR_NAMES
            return _Label.UNLIKE_ANY_ID if are_ids and mine else _Label.UNUSUAL
        if shapes == {"9"}:
            low, high = min(map(int, theirs)), max(map(int, theirs))
            reach = high - low if are_all else self.table.n_rows
            if max(low - int(mine), int(mine) - high) > 2 * reach + 10:
                return _Label.UNLIKE_ANY_ID
        return _Label.LIKE_THEIR_IDS if are_ids else _Label.LIKE_THEIR_NAMES


def _decides(label: _Label) -> int:
    """An ID says more than a name, whichever way."""
    return (2, 0, 1, 3)[label]


def _shape(label: str) -> str:
    """S012 is A9, and Ann Lee is Aa Aa."""
    kinds = (
        "9" if c.isdecimal() else "A" if c.isupper() else "a" if c.isalpha() else c for c in label
    )
    return re.sub(r"(.)\1+", r"\1", "".join(kinds))


def _agreement(words: Sequence[str], keys: Sequence[Sequence[str]]) -> float:
    pairs = [(word, key) for word, key in zip(words, keys, strict=False) if key and key[0]]
    return sum(as_digits(word) <= as_digits("|".join(key)) for word, key in pairs if word) / (
        len(pairs) or 1
    )


def _names_persons(header: str, options: Options) -> bool:
    is_stated = names.plain(header) in map(names.plain, options.headers_for("id"))
    return is_stated or names.names_an_id(header) or names.is_named(names.PERSONAL, header)


def _could_be_labels(column: Column) -> bool:
    cells = column[:20].tolist() if isinstance(column, np.ndarray) else column[:20].to_pylist()
    return 4 * len({*map(str, cells)}) > 3 * len(cells) and max(map(len, map(as_name, cells))) > 1


def without_units(table: RawTable, options: Options) -> RawTable:
    """Less a first row of nothing but dashes and per cent signs, unless those are answers."""
    if table.n_rows < 2 or not any(map(is_text, table.columns[:_FIRST_COLUMNS])):
        return table
    blanks = {"", *options.codes}
    words = (word in ("-", "%") for word in _words(table, 0) if word not in blanks)
    return without(table, {0: "the first (units)"} if next(words, False) and all(words) else {})


def without(table: RawTable, rows: dict[int, str]) -> RawTable:
    """Less these rows, each of which is named in a note."""
    if not rows:
        return table
    if len(rows) == table.n_rows:
        raise OgiveError(f"There are no rows of responses in {table.name}.")
    table = replace(table.rows(np.delete(np.arange(table.n_rows), [*rows])), kept_rows=None)
    return table.noting(f"Rows not taken as persons: {listing(rows.values())}.")


def refuse_other_rows(ids: Column, header: str) -> None:
    """In a long table, such rows cannot be told from those of a person with that name."""
    for name in (ids[0].as_py(), ids[-1].as_py()) if is_text(ids) and len(ids) else ():
        is_named = names.is_named(names.KEY_ROW, name) or names.is_named(names.SUMMARY_ROW, name)
        if is_named and _shape(name) not in map(_shape, ids[1:-1][:_OTHER_ROWS].to_pylist()):
            raise OgiveError(
                f"The rows with {name!r} in column {header!r} are no person's. Delete them; a key"
                f" goes in the item sheet or in {option('key')}."
            )


def _told(variable: Variable, kind: str, word: str) -> Variable:
    if kind == POINTS:
        return variable._replace(out_of=most) if (most := number_in(word)) > 0 else variable
    if variable.key and variable.key != word:
        raise OgiveError(
            "The file has several rows of keys that differ. If it holds several forms, give each"
            f" its key in the item sheet ({option('items')}), and leave out these rows"
            f" ({option('rows', '1=ignored,2=ignored')})."
        )
    return variable._replace(key=word)


def _words(table: RawTable, row: int, positions: Sequence[int] | None = None) -> Iterator[str]:
    columns = table.columns if positions is None else (table.columns[k] for k in positions)
    cells = (column[row] for column in columns)
    return (as_name(cell.item() if hasattr(cell, "item") else cell.as_py()) for cell in cells)
