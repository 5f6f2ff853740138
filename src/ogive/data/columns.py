"""A table as it was loaded, before any column has a meaning, and how large it may be."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ogive.common.arrays import Floats, Integers, Mask
from ogive.common.files import FORMULA_START
from ogive.errors import OgiveError
from ogive.roles.table import ColumnRole

# A NumPy array of numbers, or an Arrow array of any type.
Column = Any

_NOTHING = pa.scalar("")
BLANKS = ("", ".", "NA", "N/A", "#N/A", "NAN", "<NA>", "NULL")
EMPTY = {*BLANKS, "-", "–", "—"}
_GUARDED = f"^'({FORMULA_START})"
_LIKE_A_CODE = r"^0[\dxX]|^\d+[eE]\d+$"
_THOUSANDS = r"^-?[1-9]\d{0,2}(\.\d{3})+(,\d+)?$"

MOST_PERSONS = 100_000_000
MOST_ITEMS = 200_000
HIGHEST_SCORE = 50
# Different answers in one run that are not whole numbers from 0 to 99.
MOST_WORDS = 2_000

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(E[+-]?\d+)?", re.ASCII)
_VERDICTS = {
    **dict.fromkeys(("CORRECT", "RIGHT", "PASS", "✓", "✔"), 1.0),
    **dict.fromkeys(("INCORRECT", "WRONG", "FAIL", "✗", "✘"), 0.0),
    **{"PARTIAL": 0.5, "½": 0.5},
}
# These are verdicts only where no other letter shows them to be options.
_LETTERS = ({"C": 1.0, "I": 0.0, "P": 0.5}, {"C": 1.0, "X": 0.0, "P": 0.5}, {"R": 1.0, "W": 0.0})
_TRUTH = {"TRUE": "1", "FALSE": "0", "WAHR": "1", "FALSCH": "0", "VRAI": "1", "FAUX": "0"}


class Variable(NamedTuple):
    """What a file says of a column: in labels, in its header, or in a row that is no person's."""

    label: str = ""
    value_labels: Mapping[Any, str] = {}
    missing_ranges: Sequence[tuple[Any, Any]] = ()
    key: str = ""
    out_of: float | None = None
    """Where its cells are marks: the most that can be earned, or 0 if the file does not say."""
    order: str = ""
    """Where they are words: all of them from the lowest up, with bars between."""


@dataclass(frozen=True)
class RawTable:
    """Lighter than a DataFrame, whose cost for each column tells on 30,000 items."""

    name: str
    headers: Sequence[str]
    columns: Any
    """A list of columns, or a matrix with a row for each."""
    variables: Mapping[str, Variable] = field(default_factory=dict)
    typed: bool = True
    """False where the format cannot tell numbers from text."""
    decimal_comma: bool = False
    kept_rows: Mask | None = None
    """Which of the source's rows these are, if empty ones were dropped."""
    is_fixed_width: bool = False
    items: Collection[str] = ()
    """The headers of the items, where the layout leaves no doubt."""
    notes: tuple[str, ...] = ()
    versions: str = ""
    """The header of the forms, where the layout shows that their questions differ."""
    hashes: Mapping[str, str] = field(default_factory=dict)
    """Of a benchmark's log: what tells each question from others under its number."""
    roles: Mapping[str, ColumnRole] = field(default_factory=dict)
    """The source's columns that its layout has used up."""

    @property
    def n_rows(self) -> int:
        return len(self.columns[0]) if len(self.columns) else 0

    def series(self, position: int, *, text: bool = False) -> pd.Series:
        """A column as numbers where it holds numbers; with `text`, only where that is lossless."""
        column, header = self.columns[position], self.headers[position]
        if is_text(column):
            column = trimmed(column)
            if not self.typed:
                column = _whole_or_text(column) if text else parsed(column, self.decimal_comma)
        if not isinstance(column, np.ndarray):
            column = column.to_pandas(integer_object_nulls=text)
        cells = pd.Series(column, name=header)
        # A typed table keeps its small integers, which in a large questionnaire saves gigabytes.
        return cells.astype(np.int64) if cells.dtype == np.int8 and not self.typed else cells

    def rows(self, positions: Integers) -> "RawTable":
        return replace(self, columns=[column.take(positions) for column in self.columns])

    def only(self, positions: Sequence[int]) -> "RawTable":
        headers = [self.headers[position] for position in positions]
        return replace(self, headers=headers, columns=[self.columns[k] for k in positions])

    def noting(self, note: str) -> "RawTable":
        return replace(self, notes=(*self.notes, note))

    def tidied(self) -> "RawTable":
        """Without empty rows, and without the empty columns that have no header."""
        pairs = enumerate(zip(self.headers, self.columns, strict=True))
        used = (k for k, (header, cells) in pairs if header or _filled(cells).any())
        table = self if all(self.headers) else self.only([*used])
        whole = (c for c in table.columns if not is_text(c) and not isinstance(c, np.ndarray))
        if any(pa.types.is_integer(cells.type) and not cells.null_count for cells in whole):
            return table
        filled = np.zeros(self.n_rows, bool)
        for column in table.columns:
            filled |= _filled(column)
            if filled.all():
                return table
        kept = np.flatnonzero(filled)
        # A spreadsheet often ends in empty rows that stand for no one.
        end = len(filled) if self.typed else kept.max(initial=-1) + 1
        return replace(table.rows(kept), kept_rows=filled[:end])


def as_arrow(column: Any) -> Column:
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return column
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        return pa.array(pd.array(column, dtype="string"))


def is_text(column: Column) -> bool:
    return not isinstance(column, np.ndarray) and column.type in (pa.string(), pa.large_string())


def trimmed(text: Column) -> Column:
    """Without stray spaces or our own guard against formulas; null where nothing is left."""
    text = pc.utf8_trim_whitespace(text)
    if pc.any(pc.starts_with(text, "'")).as_py():
        text = pc.replace_substring_regex(text, _GUARDED, r"\1")
    empty = pc.equal(text, _NOTHING)
    return pc.if_else(empty, None, text) if pc.any(empty).as_py() else text


def as_text(column: Column) -> Column:
    return trimmed(as_arrow(column).cast(pa.string()))


def longest(text: Column) -> int:
    return int(pc.max(pc.utf8_length(text)).as_py() or 0)


def without_blanks(text: Column) -> Column:
    return pc.if_else(pc.is_in(pc.utf8_upper(text), pa.array(BLANKS)), None, text)


def parsed(text: Column, decimal_comma: bool) -> Column:
    """Numbers if every cell is one and none is a code, such as 007 or 1.10 beside 1.1."""
    digits = filled = without_blanks(text)
    if decimal_comma:
        grouped = pc.match_substring_regex(digits, _THOUSANDS)
        digits = pc.if_else(grouped, pc.replace_substring(digits, ".", ""), digits)
        digits = pc.replace_substring(digits, ",", ".")
    if not pc.any(pc.match_substring_regex(digits, _LIKE_A_CODE)).as_py():
        digits = pc.replace_substring(digits, "−", "-")
        with suppress(pa.ArrowInvalid):
            # Arrow goes through a whole column before it gives up, slowly.
            digits[:100].cast(pa.int64())
            return digits.cast(pa.int64())
        with suppress(pa.ArrowInvalid):
            numbers = digits.cast(pa.float64())
            return digits if _are_labels(digits, numbers) else numbers
    # Among the codes of countries or regions, NA is one more.
    return text if pc.all(pc.match_substring_regex(text, "^[A-Z]{2}$")).as_py() else filled


def _are_labels(digits: Column, numbers: Column) -> bool:
    """Whether as floats some would merge, or lose digits."""
    huge = digits.filter(pc.greater(pc.abs(numbers), 2.0**53))
    if pc.any(pc.utf8_is_decimal(huge)).as_py():
        return True
    # Two spellings of one number differ in their last zeros, so few cells need comparing.
    padded = pc.and_not(pc.ends_with(digits, "0"), pc.ends_with(digits, ".0"))
    suspects = pc.unique(digits.filter(pc.is_in(numbers, pc.unique(numbers.filter(padded)))))
    words = pc.unique(pc.replace_substring_regex(suspects, r"\.0*$", ""))
    return len(pc.unique(words.cast(pa.float64()))) < len(words)


def distinct(column: Column) -> tuple[Integers, Column]:
    """Each cell's position among the different values (−1 for none), and those values."""
    column = as_arrow(column)
    if not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode()
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    indices = column.indices.cast(pa.int32())
    return (indices.fill_null(-1) if indices.null_count else indices).to_numpy(), column.dictionary


def unguarded(word: str) -> str:
    """Without the apostrophe that ogive writes before a name like a formula."""
    return re.sub(_GUARDED, r"\1", word) if word.startswith("'") else word


def as_name(value: object) -> str:
    """A header, an item or a group as text: 3.0 is "3", and nothing is ""."""
    if isinstance(value, str):
        return normalize("NFC", value).strip()
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return str(int(value))
    return "" if value is None or value is pd.NA or value != value else str(value)


def _whole_or_text(text: Column) -> Column:
    if pc.all(pc.and_not(pc.ascii_is_decimal(text), pc.starts_with(text, "0"))).as_py():
        with suppress(pa.ArrowInvalid):
            return text.cast(pa.int64())
    with suppress(pa.ArrowInvalid):
        digits = pc.replace_substring_regex(without_blanks(text), r"\.0$", "")
        whole = digits.cast(pa.int64())
        if pc.all(pc.equal(whole.cast(text.type), digits)).as_py():
            return whole
    return text


def _filled(column: Column) -> Any:
    column = trimmed(column) if is_text(column) else as_arrow(column)
    return np.asarray(pc.invert(column.is_null(nan_is_null=True)))


def check_size(source: str, *, persons: int = 0, items: int = 0) -> None:
    for count, most, what in (persons, MOST_PERSONS, "persons"), (items, MOST_ITEMS, "items"):
        if count > most:
            raise OgiveError(
                f"The limit is {most:,} {what}, and {source} has {count:,}. Check that rows are"
                " persons and columns items, or split the data."
            )


def spelling(value: object) -> str:
    """One spelling for all the ways to write an answer: " a" is "A"; 1.0 and TRUE are "1"."""
    word = normalize("NFKC", as_name(value)).upper()
    if _NUMBER.fullmatch(word):
        return as_name(float(word.replace(",", ".")))
    return _TRUTH.get(word, word)


def number_in(word: str) -> float:
    """With a decimal point or comma; NaN for any other word."""
    return float(word.replace(",", ".")) if _NUMBER.fullmatch(word) else np.nan


def mark_in(words: Sequence[str], in_use: Iterable[str] | None = None) -> tuple[Floats, Floats]:
    """The mark in each word or NaN, and any number after a stroke, or 0."""
    used = set(words if in_use is None else in_use)
    letters = {word for word in used if len(word) == 1 and word.isalpha()}
    fitting = (each for each in _LETTERS if letters - {"C", "P"} and letters <= each.keys())
    # Beside scores, a stray X is a code.
    verdicts = {} if used & {"0", "1"} else _VERDICTS | next(fitting, {})
    parts = [word.partition("/") for word in words]
    marks = np.array([verdicts.get(top, number_in(top.strip())) for top, _, _ in parts])
    out_of = np.array([number_in(under.strip()) if stroke else 0 for _, stroke, under in parts])
    return np.where(np.isfinite(marks + out_of), marks, np.nan), np.nan_to_num(out_of)
