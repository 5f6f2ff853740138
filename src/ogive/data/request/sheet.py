"""The item sheet, and how keys are written."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ogive.common.names import Names
from ogive.data.columns import (
    HIGHEST_SCORE,
    RawTable,
    as_arrow,
    as_name,
    check_size,
    spelling,
    unguarded,
)
from ogive.data.headers import ITEM, OPTIONS, TYPE, match_headers, plain
from ogive.data.responses import SCORED, STATUS, STATUSES, Attributes, ItemInfo, merged
from ogive.data.tables import EMPTY, load_table
from ogive.data.worth import WORTH
from ogive.errors import OgiveError, listing

_COLUMNS = {
    "item": (*ITEM, "items", "id", "", "Unnamed: 0"),
    "type": TYPE,
    "options": OPTIONS,
    "key": ("keys", "answer_key", "correct_answer", "correct_option", "correct", "answer"),
    "points": ("max_points", "maximum_points", "max_score", "maximum_score", "score_points", "max"),
    "model": ("irt_model", "item_model"),
    "part_of": (),
}
_TYPES = {
    "MC": re.compile(r"mcq?|sr|tf|(multiple|single)?choice|selectedresponse|truefalse"),
    "CR": re.compile(r"[se]?cr|oe|(constructed|open|free)response|open(ended)?|shortanswer|essay"),
}
_STATUS_HEADERS = {STATUS: ("item_status",)}
_STATUSES = {plain(status): status for status in STATUSES} | {
    **dict.fromkeys(("", "operational"), SCORED),
    **dict.fromkeys(("fieldtest", "pilot"), "pretest"),
    **dict.fromkeys(("creditforall", "allcredit"), "credit-all"),
}
_LISTS = (list, tuple, range, np.ndarray, pd.Index, pd.Series)
_KEY_WORDS = re.compile(
    r"key(?!word|stage)|correct|answer|solution|rubric|rationale|distract|^ans$"
)
_LETTERS = re.compile(r"[A-H]([,;|/&+ ]+[A-H])*")
_MARK = r"(?:[A-Z]|\d+)"
_EITHER = re.compile(rf"{_MARK}(\s*/\s*{_MARK}|\s+OR\s+{_MARK})+")
_BOTH = re.compile(rf"{_MARK}(\s+AND\s+{_MARK})+")
_LISTED = re.compile(rf"{_MARK}([\s,;]+{_MARK})+")
_GROUPINGS = re.compile(
    r"content|domain|strand|topic|passage|testlet|unit|block|booklet|form|section|status|level"
)
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})([.,]\d+)?([eE][+-]\d\d?)?")
# What ogive's own item tables say of a calibration, which would be stale beside the next one.
_RESULTS = re.compile(
    r"(slope|difficulty|intercept|guess|slip|guessers|chance|asymmetry|origin|step\d+)(se)?"
    r"|se(slope|difficulty|intercept|guess|slip|guessers|asymmetry|step\d+)"
    r"|item|type|options|model|group|n|flags|fullcredit|(unnamed\d+)?"
)


@dataclass(frozen=True)
class Sheet:
    items: Sequence[ItemInfo]
    parts: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    """Rows that are no items, each with the reason."""

    @cached_property
    def by_name(self) -> dict[str, ItemInfo]:
        return {item.name: item for item in self.items}

    def row_for(self, header: str) -> ItemInfo | None:
        return self.by_name.get(self.names.find(header) or "")

    @cached_property
    def names(self) -> Names:
        return Names("item", [*self.by_name, *self.parts])


def is_list_of_names(source: Any) -> bool:
    return isinstance(source, _LISTS) and all(map(np.isscalar, source))


def read_sheet(source: Any, encoding: str | None = None) -> Sheet:
    """From a file, a frame, or a list of names."""
    if is_list_of_names(source):
        source = {"item": list(source)}
    table = load_table(source, encoding, lambda _: True)
    found = match_headers(table.headers, _COLUMNS)
    if "item" not in found:
        raise OgiveError(
            f"The item sheet has no column 'item'. Its columns are {listing(table.headers, 12)}."
            " Head the column of item names 'item'."
        )
    check_size("the item sheet", items=table.n_rows)
    columns = [_words(table, found.get(name), name == "item") for name in _COLUMNS]
    others = {
        header: _words(table, header, False)
        for header in table.headers
        if header not in found.values()
    }
    attributes = item_attributes(others, table.n_rows, columns[3])
    rows = [row for row in zip(*columns, attributes, strict=True) if any(row[:-1])]
    _check_names([row[0] for row in rows])
    items = [_item(*row[:-2])._replace(attributes=row[-1]) for row in rows if not row[-2]]
    return Sheet(items, parts={row[0]: f"part of {row[-2]}" for row in rows if row[-2]})


def item_attributes(
    columns: Mapping[str, Sequence[str]], n_items: int, keys: Sequence[str] = ()
) -> list[Attributes]:
    """Each item's cells in the columns that describe items, where "" is an empty cell.

    People pass Scales on, so a column that could give the `keys` away is left behind.
    """
    kept = {
        header: _as_values(words)
        for header, words in columns.items()
        if not (_RESULTS.fullmatch(plain(header)) or names_a_key(header))
        and not _could_be_keys(header, words, keys)
    }
    kept = {WORTH if plain(header) == WORTH else header: cells for header, cells in kept.items()}
    if (header := match_headers([*kept], _STATUS_HEADERS).get(STATUS)) is not None:
        del kept[str(header)]
        kept[STATUS] = [*map(item_status, columns[str(header)])]
    return [
        tuple((header, cells[row]) for header, cells in kept.items() if cells[row] != "")
        for row in range(n_items)
    ]


@lru_cache(256)
def names_a_key(header: str) -> bool:
    return _KEY_WORDS.search(plain(header)) is not None


def _could_be_keys(header: str, words: Sequence[str], keys: Sequence[str]) -> bool:
    """Whether a column repeats the keys, or holds options' letters in no order."""
    if _GROUPINGS.search(plain(header)):
        return False
    pairs = [(word, key) for word, key in zip(words, keys, strict=False) if word and key]
    if 4 * sum(_as_digits(word) == _as_digits(key) for word, key in pairs) > 3 * len(pairs):
        return True
    filled = [word.upper() for word in words if word]
    changes = sum(word != following for word, following in pairwise(filled))
    return changes >= len(set(filled)) and all(map(_LETTERS.fullmatch, set(filled)))


@lru_cache(256)
def _as_digits(key: str) -> set[str]:
    return {
        word.upper().translate(str.maketrans("ABCDEFGH", "12345678")) for word in parse_key(key)
    }


def _as_values(words: Sequence[str]) -> Sequence[str | float]:
    """Numbers, if every cell is one and writing it back would lose nothing, as 007 would."""
    distinct = set(words) - {""}
    if not all(map(_NUMBER.fullmatch, distinct)):
        return words
    values = {word: float(word.replace(",", ".")) for word in distinct}
    return [values.get(w, w) for w in words] if len(set(values.values())) == len(values) else words


def overlaid(item: ItemInfo, better: ItemInfo | None) -> ItemInfo:
    """What `better` says of an item, and otherwise what `item` does."""
    if better is None:
        return item
    if not any(item[1:]) and item.name == better.name:
        return better
    both = ItemInfo._make(new or old for old, new in zip(item, better, strict=True))
    return both._replace(name=item.name, attributes=merged(item.attributes, better.attributes))


@lru_cache(256)
def item_status(word: str) -> str:
    """One of the STATUSES. A blank is scored."""
    if (status := _STATUSES.get(plain(word))) is None or (word.strip() and not plain(word)):
        raise OgiveError(
            f"Unknown item status {word!r}. Use one of: {listing(STATUSES)}. If the column means"
            " something else, give it another name than 'status'."
        )
    return status


def item_type(word: object, item: str = "") -> str | None:
    """MC or CR from any of their usual names, and None from a blank."""
    if as_name(word).upper() in EMPTY:
        return None
    for name, spellings in _TYPES.items():
        if spellings.fullmatch(plain(word)):
            return name
    raise OgiveError(
        f"Unknown item type {word!r}{item and f' of item {item}'}. Use MC (multiple choice) or CR"
        " (constructed response), or leave it empty."
    )


def _words(table: RawTable, header: Any, is_name: bool) -> list[str]:
    if header is None:
        return [""] * table.n_rows
    cells = as_arrow(table.columns[table.headers.index(header)]).to_pylist()
    words = {cell: unguarded(as_name(cell)) for cell in set(cells)}
    empty = {word for word in words.values() if word.upper() in EMPTY and not is_name}
    return ["" if words[cell] in empty else words[cell] for cell in cells]


def _check_names(names: Sequence[str]) -> None:
    if not names:
        raise OgiveError("The item sheet lists no items.")
    if "" in names:
        raise OgiveError(f"Row {names.index('') + 1:,} of the item sheet has no item name.")
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise OgiveError(
            f"Duplicate item names in the item sheet: {listing(repeated)}. Keep one row for each."
        )


def _item(name: str, kind: str, options: str, key: str, points: str, model: str) -> ItemInfo:
    kind_of_item = item_type(kind, name) if kind not in _TYPES else kind
    constructed = kind_of_item == "CR"
    return ItemInfo(
        name,
        kind_of_item,
        _whole(options, name, "options", 2, 99)
        if options not in ("", "0") and not constructed
        else None,
        parse_key(key) if key and not constructed else (),
        _whole(points, name, "points", 1, HIGHEST_SCORE) if points else None,
        model or None,
    )


def _whole(word: str, item: str, column: str, lowest: int, highest: int) -> int:
    digits = word if word.isdecimal() else spelling(word)
    if not digits.isdecimal() or not lowest <= int(digits) <= highest:
        raise OgiveError(
            f"The item sheet has {word!r} in column {column!r} of item {item}. Give a whole number"
            f" from {lowest} to the limit of {highest}, or leave it empty."
        )
    return int(digits)


def parse_keys(keys: Any) -> list[tuple[str, ...]]:
    """The keys of all items, from "ABDC", "A,B|C,B+D", a sequence or a mapping."""
    if isinstance(keys, str):
        keys = keys.strip()
        keys = re.split(r"\s*,\s*|\s+", keys) if re.search(r"[,\s]", keys) else keys
    if isinstance(keys, Mapping):
        keys = keys.values()
    if not isinstance(keys, Iterable):
        raise OgiveError("Give key= as a string such as 'ABDC', a list, or a mapping by item.")
    words = ("|".join(map(as_name, k)) if isinstance(k, list | tuple) else as_name(k) for k in keys)
    return [() if word.upper() in EMPTY else parse_key(word) for word in words]


@lru_cache(256)
def parse_key(text: str) -> tuple[str, ...]:
    """The answers that are right on one item."""
    text = as_name(text).upper()
    words = re.split(r"/|\sOR\s", text) if _EITHER.fullmatch(text) else text.split("|")
    return tuple(dict.fromkeys(filter(None, (_right_answer(word.strip()) for word in words))))


def _right_answer(word: str) -> str:
    if _BOTH.fullmatch(word):
        return "+".join(word.split()[::2])
    return ";".join(re.split(r"[\s,;]+", word)) if _LISTED.fullmatch(word) else spelling(word)
