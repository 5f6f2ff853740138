"""The item sheet."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ogive.common.names import Names
from ogive.data.columns import (
    EMPTY,
    HIGHEST_SCORE,
    RawTable,
    as_arrow,
    as_name,
    check_size,
    number_in,
    spelling,
    unguarded,
)
from ogive.data.headers import column_named, find_column, match_headers
from ogive.data.request.attributes import item_attributes, left_behind
from ogive.data.request.keys import parse_key
from ogive.data.request.options import NONE, Options
from ogive.data.request.placements import Placement, key_of, placements_in
from ogive.data.responses import ItemInfo, merged
from ogive.data.tables import load_table
from ogive.data.worth import Attributes, with_worth, worth_of
from ogive.errors import OgiveError, listing
from ogive.roles import names

_LISTS = (list, tuple, range, np.ndarray, pd.Index, pd.Series)


@dataclass(frozen=True)
class Sheet:
    items: Sequence[ItemInfo]
    parts: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    """Rows that are no items, each with the reason."""
    left_behind: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    """Columns that are no attributes, each with the reason."""
    placements: Sequence[Placement] = field(default=(), kw_only=True)
    """Where the items stand, if that is not under their names."""
    source: Any = field(default=None, kw_only=True, compare=False)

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


def read_sheet(source: Any, options: Options, keys: Sequence[str], points: str | None) -> Sheet:
    """From a file, a frame, or a list of names. `keys` are those that were given beside it.

    It need not have the column of `points` that only a Scale remembers.
    """
    listed = {"item": list(source)} if is_list_of_names(source) else source
    table = load_table(listed, options.encoding, lambda _: True)
    found = match_headers(table.headers, names.SHEET)
    if "item" not in found:
        raise OgiveError(
            f"The item sheet has no column 'item'. Its columns are {listing(table.headers, 12)}."
            " Head the column of item names 'item'."
        )
    check_size("the item sheet", items=table.n_rows)
    columns = [_words(table, found.get(name), name == "item") for name in names.SHEET]
    others = {
        header: _words(table, header, False)
        for header in table.headers
        if header not in found.values()
    }
    if points == NONE:
        columns[4] = [""] * table.n_rows
    elif points and (options.points or column_named(table.headers, points) is not None):
        header = table.headers[find_column(table.headers, points, "points", "the item sheet")]
        columns[4] = _words(table, header, False)
        others.pop(header, None)
    for header, words in others.items() if points != NONE else ():
        # Headed as a row of points is labelled, with or without "max": Out of, Marks.
        is_named = any(names.is_named(names.POINTS_ROW, h) for h in (header, f"max {header}"))
        if is_named and not any(columns[4]) and all(number_in(w) > 0 for w in words if w):
            columns[4] = words
    of_forms = match_headers(others, names.SHEET_OF_FORMS)
    cells = {
        name: others.get(str(of_forms.get(name)), [""] * table.n_rows)
        for name in names.SHEET_OF_FORMS
    }
    placed, used = placements_in(cells | {"item": columns[0], "key": columns[3]}, others)
    if placed:
        others = {h: c for h, c in others.items() if h not in (*used, *of_forms.values())}
    keys = columns[3] if any(columns[3]) or len(keys) != table.n_rows else keys
    attributes = item_attributes(others, table.n_rows, behind := left_behind(others, keys))
    rows = [row for row in zip(*columns, attributes, strict=True) if any(row[:-1])]
    _check_names([*dict.fromkeys(row[0] for row in rows)] if placed else [row[0] for row in rows])
    items = [_item(row[-1], *row[:-2]) for row in rows if not row[-2]]
    items = _once_each(items, placed) if placed else items
    parts = {row[0]: f"part of {row[-2]}" for row in rows if row[-2]}
    return Sheet(items, parts=parts, left_behind=behind, placements=placed, source=source)


def _once_each(rows: Sequence[ItemInfo], placed: Sequence[Placement]) -> list[ItemInfo]:
    """An item's rows must agree in everything but its place and its printed key."""
    items, places = dict[str, ItemInfo](), dict[str, list[Placement]]()
    for row in rows:
        first = items.setdefault(row.name, row)
        items[row.name] = both = overlaid(row._replace(key=()), first._replace(key=()))
        if (both.type, both.points, worth_of(both)) != (
            row.type or both.type,
            row.points or both.points,
            worth_of(row) or worth_of(both),
        ):
            raise OgiveError(
                f"Item {row.name} has another type or other points in each form. Make them agree."
            )
    for each in placed:
        places.setdefault(each.item, []).append(each)
    return [
        item._replace(key=() if item.type == "CR" else key_of(places[name]))
        for name, item in items.items()
    ]


def overlaid(item: ItemInfo, better: ItemInfo | None) -> ItemInfo:
    """What `better` says of an item, and otherwise what `item` does."""
    if better is None:
        return item
    if not any(item[1:]) and item.name == better.name:
        return better
    both = ItemInfo._make(new or old for old, new in zip(item, better, strict=True))
    return both._replace(name=item.name, attributes=merged(item.attributes, better.attributes))


def item_type(word: object, item: str = "") -> str | None:
    """MC or CR from any of their usual names, and None from a blank."""
    if as_name(word).upper() in EMPTY:
        return None
    for name, spellings in names.ITEM_TYPES.items():
        if names.is_named(spellings, word):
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


def _check_names(given: Sequence[str]) -> None:
    if not given:
        raise OgiveError("The item sheet lists no items.")
    if "" in given:
        raise OgiveError(f"Row {given.index('') + 1:,} of the item sheet has no item name.")
    if len(set(given)) < len(given):
        repeated = [name for name, count in Counter(given).items() if count > 1]
        raise OgiveError(
            f"Duplicate item names in the item sheet: {listing(repeated)}. Keep one row for each."
        )


def _item(attributes: Attributes, *cells: str) -> ItemInfo:
    name, kind, options, key, points, model = cells
    kind_of_item = item_type(kind, name) if kind not in names.ITEM_TYPES else kind
    constructed = kind_of_item == "CR"
    if (marks := number_in(points)) % 1 > 0 and marks > 0 and (key or kind_of_item == "MC"):
        points, attributes = "", merged(with_worth((), [marks]), attributes)
    return ItemInfo(
        name,
        kind_of_item,
        _whole(options, name, "options", 2, 99)
        if options not in ("", "0") and not constructed
        else None,
        parse_key(key) if key and not constructed else (),
        _whole(points, name, "points", 1, HIGHEST_SCORE) if points else None,
        model or None,
        attributes=attributes,
    )


def _whole(word: str, item: str, column: str, lowest: int, highest: int) -> int:
    digits = word if word.isdecimal() else spelling(word)
    if not digits.isdecimal() or not lowest <= int(digits) <= highest:
        raise OgiveError(
            f"The item sheet has {word!r} in column {column!r} of item {item}. Give a whole number"
            f" from {lowest} to the limit of {highest}, or leave it empty."
        )
    return int(digits)
