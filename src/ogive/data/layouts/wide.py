"""Tables with a row for each person, and a column for each item or one of answer strings."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ogive.common.names import Names
from ogive.data.columns import Column, RawTable, Variable, as_arrow, check_size, is_text, longest
from ogive.data.formats.frames import ARRAY
from ogive.data.headers import (
    could_identify,
    describes_persons,
    find_column,
    option,
    plain,
    refuse_twins,
)
from ogive.data.layouts.cells import NINE, ODD, ONE, Cells, Vocabulary, encode_digits
from ogive.data.layouts.labels import labelled_columns
from ogive.data.layouts.persons import person_table, role_positions
from ogive.data.request import ReadRequest
from ogive.errors import OgiveError

_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
_PLAIN_STRING = r"^([01 .]{5,}|[A-H .*]{5,}|[a-h .*]{5,})$"
# More spaces than this share of a fixed-width file's answers may be booklets.
_MOST_SKIPPED = 0.1

STRING_HEADERS = frozenset(
    word + ending
    for word in ("answer", "response", "resp")
    for ending in ("", "s", "string", "pattern")
) | {"pattern", "string"}


def wide_cells(table: RawTable, request: ReadRequest, vocabulary: Vocabulary) -> Cells:
    check_size(table.name, persons=table.n_rows)
    if table.name == ARRAY:
        table = replace(table, headers=request.names_in_order(len(table.headers)))
    roles = role_positions(table.headers, request.options, table.name)
    names, set_aside, certain = _candidates(table, roles, request)
    grid, highest = _digits(table, list(names))
    # A column with anything above 9 may be one of IDs.
    suspects = () if certain else enumerate(zip(names, highest, strict=True))
    if doubtful := [k for k, (p, top) in suspects if top > NINE and _is_no_item(table, p)]:
        grid, highest = np.delete(grid, doubtful, axis=0), np.delete(highest, doubtful).tolist()
        names = {p: name for k, (p, name) in enumerate(names.items()) if k not in doubtful}
    _refuse_bad_names(table, names)
    if not certain:
        remedy = "Rename one, or list both in an item sheet (items=, --items)."
        refuse_twins(names.values(), "item names", remedy)
    others = sorted(set(range(len(table.headers))).difference(names, set_aside))
    if not certain and not request.options.pick:
        _refuse_persons_among_items(table, names, [k for k in others if k not in roles], request)
    for k, position in enumerate(names if ODD in highest else ()):
        if highest[k] == ODD:
            tokens = vocabulary.encode(table.columns[position], table.headers[position])
            grid = grid.astype(np.promote_types(grid.dtype, tokens.dtype), copy=False)
            grid[k], highest[k] = tokens, int(tokens.max())
    cells = Cells.from_grid(
        grid.T, max(highest, default=0), [*names.values()], request.keeps_blanks
    )
    cells.persons, cells.notes = person_table(table, others, request.options), table.notes
    if about := table.variables:
        cells.variables = {
            n: about[h] for p, n in names.items() if (h := table.headers[p]) in about
        }
    cells.set_aside = {table.headers[p]: reason for p, reason in set_aside.items() if reason}
    if table.kept_rows is not None and not others and not request.keeps_blanks:
        # With nothing but answers in the table, an empty row is a person who gave none.
        cells.starts = cells.starts[np.append(0, np.cumsum(table.kept_rows))]
    return cells


def _candidates(
    table: RawTable, roles: Container[int], request: ReadRequest
) -> tuple[dict[int, str], dict[int, str], bool]:
    """Items by position, columns set aside with any reason, and whether the items are certain."""
    options, listed = request.options, request.listed
    free = {k: header for k, header in enumerate(table.headers) if k not in roles}
    reasons: Mapping[str, str] = {}
    if listed is not None:
        names = {k: name for k, header in free.items() if (name := listed.names.find(header))}
        reasons = listed.parts
    elif labelled := dict.fromkeys(table.items, "") or labelled_columns(table):
        names = {k: header for k, header in free.items() if header in labelled}
        reasons = {name: reason for name, reason in labelled.items() if reason}
    else:
        asked = set(map(Names("column", free.values()).find, options.pick)) if options.pick else ()
        names = {k: h for k, h in free.items() if not describes_persons(h) or h in asked}
    certain = listed is not None or bool(labelled)
    left_out = {
        k for k, yes in zip(names, request.chooses([*names.values()]), strict=True) if not yes
    }
    # Items that are not chosen vanish; a column that may be no item describes persons.
    set_aside = {k: reasons[name] for k, name in names.items() if name in reasons}
    for k in left_out.union(set_aside):
        del names[k]
    return names, set_aside | dict.fromkeys(left_out if certain else (), ""), certain


def _digits(table: RawTable, positions: Sequence[int]) -> tuple[Any, list[int]]:
    """Items × persons in tokens, with ODD for a word, and a bound on each item's tokens."""
    matrix = table.columns
    if isinstance(matrix, np.ndarray) and (matrix.flags.c_contiguous or matrix.flags.f_contiguous):
        grid = np.empty_like(matrix, np.uint8)
        top = encode_digits(matrix.ravel("K"), grid.ravel("K"))
        if len(positions) < len(grid):
            grid = grid[positions]
        return grid, grid.max(axis=1).tolist() if top > NINE else [top] * len(grid)
    grid = np.empty((len(positions), table.n_rows), np.uint8)
    return grid, [encode_digits(matrix[p], row) for p, row in zip(positions, grid, strict=True)]


def _is_no_item(table: RawTable, position: int) -> bool:
    column = table.columns[position]
    if isinstance(column, pa.Array | pa.ChunkedArray):
        if pa.types.is_temporal(column.type) or pa.types.is_nested(column.type):
            return True
        column = column[:12].to_pylist()
        if any(isinstance(cell, str) and _EMAIL.fullmatch(cell.strip()) for cell in column):
            return True
    return pd.Index(column[:12]).is_unique and could_identify(table.series(position))


def _refuse_bad_names(table: RawTable, names: Mapping[int, str]) -> None:
    for position, header in enumerate(table.headers if "" in table.headers else ()):
        if not header and min(names, default=position) < position < max(names):
            raise OgiveError(
                f"Column {position + 1:,} of {table.name} stands among the items but has no"
                " header. Give it one."
            )
    first: dict[str, int] = {}
    for position, name in names.items() if len(set(names.values())) < len(names) else ():
        if first.setdefault(name, position) != position:
            raise OgiveError(
                f"Duplicate item names in {table.name}: {table.headers[first[name]]!r} and"
                f" {table.headers[position]!r} are both item {name}. Rename one of them."
            )


def _refuse_persons_among_items(
    table: RawTable, names: Mapping[int, str], others: Sequence[int], request: ReadRequest
) -> None:
    """Between two items, a column of 0s and 1s headed "class" may well be a third."""
    first, last = min(names, default=0), max(names, default=0)
    for position in others:
        header = table.headers[position]
        if not (first < position < last and request.options.chooses([header])[0]):
            continue
        if 0 < encode_digits(table.columns[position], np.empty(table.n_rows, np.uint8)) <= ONE:
            raise OgiveError(
                f"Column {header!r} stands among the items, but its header is one that describes"
                f" persons. Leave it out ({option('exclude', header)}), or take it as an item"
                f" ({option('pick', f'*,{header}')})."
            )


def with_strings_split(table: RawTable, request: ReadRequest) -> RawTable:
    """The table itself, unless it has answer strings."""
    position = _string_column(table, request)
    if position is None:
        return table
    header, strings = table.headers[position], as_arrow(table.columns[position])
    if not is_text(strings):
        raise OgiveError(
            f"Column {header!r} holds numbers. Store answer strings as text, which keeps leading"
            f" zeros. If the table has a row for each answer, name its column of items"
            f" ({option('item_column')})."
        )
    if table.is_fixed_width:
        length = longest(strings)
    else:
        strings, length = _aligned(strings.fill_null(""), header, request)
    rest = table.only([k for k in range(len(table.headers)) if k != position])
    columns = [pc.utf8_slice_codeunits(strings, k, k + 1) for k in range(length)]
    names = request.names_in_order(length)
    if table.is_fixed_width and _spaces_are_omissions(strings, request):
        columns = [pc.replace_substring(column, " ", "_") for column in columns]
        rest = replace(rest, variables=dict.fromkeys(names, Variable("", {"_": "omitted"})))
    return replace(rest, headers=[*rest.headers, *names], columns=[*rest.columns, *columns])


def _spaces_are_omissions(strings: Column, request: ReadRequest) -> bool:
    """As a scanner leaves them among chosen options, unless the user says otherwise."""
    if not request.has_keys or request.options.blank or request.options.omitted:
        return False
    shares = np.asarray(pc.count_substring(strings, " ")) / longest(strings)
    return bool(shares[shares < 1].sum() <= _MOST_SKIPPED * len(shares))


def _string_column(table: RawTable, request: ReadRequest) -> int | None:
    named, listed = request.options.response_column, request.listed
    if named is not None:
        return find_column(table.headers, named, "response_column", table.name)
    if isinstance(table.columns, np.ndarray):
        return None
    if listed is not None and any(map(listed.names.find, table.headers)):
        return None
    texts = [k for k, column in enumerate(table.columns[:50]) if is_text(column)]
    sizes = {k: longest(pc.utf8_trim_whitespace(table.columns[k][:1000])) for k in texts}
    found = [k for k in texts if plain(table.headers[k]) in STRING_HEADERS and sizes[k] > 1]
    if not found and max(sizes.values(), default=0) > 1:
        others = [k for k, header in enumerate(table.headers) if not describes_persons(header)]
        if (count := _expected_length(request)) > 1:
            found = [k for k in others if sizes.get(k) == count > len(others)]
        elif len(others) <= 2 and set(others) <= sizes.keys():
            fits = (pc.match_substring_regex(table.columns[k], _PLAIN_STRING) for k in others)
            found = [k for k, cells in zip(others, fits, strict=True) if pc.all(cells).as_py()]
    return found[0] if len(found) == 1 else None


def _expected_length(request: ReadRequest) -> int:
    sheet = request.sheet or request.listed
    return len(request.keys) or (len(sheet.items) if sheet else 0)


def _aligned(strings: Column, header: str, request: ReadRequest) -> tuple[Column, int]:
    """Strings with a place for each item. Spaces are blanks, unless the strings need none."""
    bare = pc.utf8_trim_whitespace(strings)
    length = _expected_length(request) or longest(bare)
    check_size(f"column {header!r}", items=length)
    if np.isin(pc.utf8_length(bare), (0, length)).all():
        return bare, length
    lengths = np.asarray(pc.utf8_length(strings))
    too_long = np.asarray(pc.utf8_length(pc.utf8_rtrim_whitespace(strings))) > length
    too_short = (lengths > 0) & (lengths < length) & (request.options.blank is None)
    if (too_long | too_short).any():
        row = int(np.argmax(too_long | too_short))
        remedy = (
            "Check the string and the list of items."
            if too_long[row]
            else f"If it ends in blanks, say what they are ({option('blank', 'omitted')})."
        )
        raise OgiveError(
            f"Column {header!r} has {strings[row].as_py()[:80]!r} in row {row + 1:,}:"
            f" {lengths[row]:,} answers for {length:,} items. {remedy}"
        )
    return strings, length
