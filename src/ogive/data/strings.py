"""Answer strings from a scanner, such as ABDC.A*B, as a column for each item."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from ogive.data.columns import Column, Table, as_arrow, is_text
from ogive.data.headers import find_column, option, plain
from ogive.data.limits import check_size
from ogive.data.request import Request
from ogive.data.roles import describes_persons
from ogive.errors import OgiveError

STRING_HEADERS = frozenset(
    word + ending
    for word in ("answer", "response", "resp")
    for ending in ("", "s", "string", "pattern")
) | {"pattern", "string"}


def with_strings_split(table: Table, request: Request) -> Table:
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
    strings, length = _aligned(strings.fill_null(""), header, request)
    rest = table.only([k for k in range(len(table.headers)) if k != position])
    columns = [pc.utf8_slice_codeunits(strings, k, k + 1) for k in range(length)]
    return replace(
        rest,
        headers=[*rest.headers, *request.names_in_order(length)],
        columns=[*rest.columns, *columns],
    )


def _string_column(table: Table, request: Request) -> int | None:
    named, listed = request.options.response_column, request.listed
    if named is not None:
        return find_column(table.headers, named, "response_column", table.name)
    if listed is not None and any(map(listed.name_for, table.headers)):
        return None
    texts = [k for k, column in enumerate(table.columns[:50]) if is_text(column)]
    longest = {k: _longest(pc.utf8_trim_whitespace(table.columns[k][:1000])) for k in texts}
    found = [k for k in texts if plain(table.headers[k]) in STRING_HEADERS and longest[k] > 1]
    if not found and (count := _expected_length(request)) > 1:
        others = [k for k, header in enumerate(table.headers) if not describes_persons(header)]
        found = [k for k in others if longest.get(k) == count > len(others)]
    return found[0] if len(found) == 1 else None


def _expected_length(request: Request) -> int:
    sheet = request.sheet or request.listed
    return len(request.keys) or (len(sheet.items) if sheet else 0)


def _longest(strings: Column) -> int:
    return int(pc.max(pc.utf8_length(strings)).as_py() or 0)


def _aligned(strings: Column, header: str, request: Request) -> tuple[Column, int]:
    """Strings with a place for each item. Spaces are blanks, unless the strings need none."""
    bare = pc.utf8_trim_whitespace(strings)
    length = _expected_length(request) or _longest(bare)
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
