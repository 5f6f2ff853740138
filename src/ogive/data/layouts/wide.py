"""Tables with a row for each person, and a column for each item or one of answer strings."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ogive.common.arrays import Integers
from ogive.common.names import EVERY, Names
from ogive.common.questions import option
from ogive.data.columns import (
    Column,
    RawTable,
    Variable,
    as_arrow,
    check_size,
    distinct,
    is_text,
    longest,
    mark_in,
    number_in,
    trimmed,
)
from ogive.data.formats.frames import ARRAY
from ogive.data.headers import find_column, refuse_twins
from ogive.data.layouts.cells import (
    BLANK,
    NINE,
    ODD,
    ONE,
    TRAILING,
    Cells,
    Vocabulary,
    encode_digits,
    spelt_rows,
)
from ogive.data.layouts.labels import labelled_columns
from ogive.data.layouts.persons import person_table, role_positions
from ogive.data.request import ReadRequest
from ogive.data.request.keys import parse_key
from ogive.data.request.options import Options
from ogive.errors import OgiveError, listing
from ogive.roles.items import SomeRows, other_than_items
from ogive.roles.names import ANSWER_STRINGS, RESULTS, describes_persons, families, is_named
from ogive.roles.persons import could_identify
from ogive.roles.table import (
    COVARIATE,
    IGNORED,
    ITEM,
    RESPONSE_COLUMN,
    ColumnRole,
    stated,
    stated_roles,
)

_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
_PLAIN_STRING = r"^([01 .]{5,}|[A-H .*]{5,}|[a-h .*]{5,})$"
# More spaces than this share of a fixed-width file's answers may be booklets.
_MOST_SKIPPED = 0.1

# So many rows, and at most so many cells, show what a column is.
_SOME_ROWS, _SOME_CELLS = 600, 1_000_000

_NO_ITEM = ColumnRole(COVARIATE, "no item")


def wide_cells(table: RawTable, request: ReadRequest, vocabulary: Vocabulary) -> Cells:
    check_size(table.name, persons=table.n_rows)
    if table.name == ARRAY:
        table = replace(table, headers=request.names_in_order(len(table.headers)))
    roles, names, set_aside, is_open = _candidates(table, request)
    grid, highest = _digits(table, list(names))
    if is_open and (found := _other_than_items(table, names, grid, highest, roles, request)):
        kept = [k for k, position in enumerate(names) if position not in found]
        grid, highest = grid[kept], [highest[k] for k in kept]
        names = {position: name for position, name in names.items() if position not in found}
        roles |= {table.headers[position]: role for position, role in found.items()}
    _refuse_bad_names(table, names)
    if is_open:
        remedy = "Rename one, or list both in an item sheet (items=, --items)."
        refuse_twins(names.values(), "item names", remedy)
    for k, position in enumerate(names if ODD in highest else ()):
        if highest[k] == ODD:
            tokens = vocabulary.encode(table.columns[position], table.headers[position])
            grid = grid.astype(np.promote_types(grid.dtype, tokens.dtype), copy=False)
            grid[k], highest[k] = tokens, int(tokens.max())
    cells = Cells.from_grid(
        grid.T, max(highest, default=0), [*names.values()], request.keeps_blanks
    )
    # An absentee's blanks need no explaining.
    cells.n_cells = int(np.count_nonzero(np.diff(cells.starts)))
    others = sorted(set(range(len(table.headers))).difference(names, set_aside))
    cells.persons, cells.notes = person_table(table, others, request.options), table.notes
    cells.roles = {**table.roles, **roles}
    if "" in cells.roles:
        named = {table.headers[k] or f"Unnamed: {k}": _NO_ITEM for k in others}
        cells.roles = named | {header: role for header, role in cells.roles.items() if header}
    if about := {**_ordered_words(table, names), **table.variables}:
        cells.variables = {
            n: about[h] for p, n in names.items() if (h := table.headers[p]) in about
        }
    cells.set_aside = {table.headers[p]: reason for p, reason in set_aside.items() if reason}
    if table.kept_rows is not None and not others and not request.keeps_blanks:
        # With nothing but answers in the table, an empty row is a person who gave none.
        cells.starts = cells.starts[np.append(0, np.cumsum(table.kept_rows))]
    return cells


def _candidates(
    table: RawTable, request: ReadRequest
) -> tuple[dict[str, ColumnRole], dict[int, str], dict[int, str], bool]:
    """Every column's role so far; the items by position; the columns that are set aside, with any
    reason; and whether the contents must show which of those items are none."""
    options, listed, headers = request.options, request.listed, table.headers
    said = stated_roles(headers, options.columns)
    said |= {headers[k]: stated(r) for k, r in role_positions(headers, options, table.name).items()}
    free = {k: h for k, h in enumerate(headers) if h not in said or said[h].role == ITEM}
    reasons: Mapping[str, str] = {}
    why, labelled = "it holds answers, as the other items do", None
    if listed is not None:
        names = {k: name for k, header in free.items() if (name := listed.names.find(header))}
        reasons, why = listed.parts, "on the Scale" if request.calibrated else "in the item sheet"
        lacking = [h for k, h in free.items() if h in said and k not in names]
        if lacking and not request.calibrated:
            raise OgiveError(f"{listing(lacking)} cannot be items, as they are not {why}.")
    elif labelled := dict.fromkeys(table.items, "") or labelled_columns(table):
        names = {k: h for k, h in free.items() if h in labelled or h in said}
        reasons, why = {n: reason for n, reason in labelled.items() if reason}, "by the layout"
    else:
        if options.pick:
            named = map(Names("column", free.values()).find, options.pick)
            said |= dict.fromkeys(filter(None, named), stated(ITEM))
        unnamed = [h for h in free.values() if not describes_persons(h)]
        # Where items are headed by words, one of those may be "school".
        patterns = families(unnamed)
        are_worded = 2 * patterns.count("") > len(unnamed) > 2
        inside = range(headers.index(unnamed[0]), headers.index(unnamed[-1])) if unnamed else ()
        names = {
            k: header
            for k, header in free.items()
            if header in said
            or not describes_persons(header)
            # A total shows whether a last column of another name is an item.
            or (patterns[-1:] == [""] and is_named(RESULTS, header))
            or ((are_worded or k in inside) and header and not families([header])[0])
        }
    is_open = listed is None and not labelled
    roles = dict.fromkeys(headers, ColumnRole(ITEM, why))
    roles |= {h: _NO_ITEM for k, h in free.items() if k not in names} | said
    set_aside = {k: reasons[name] for k, name in names.items() if name in reasons}
    for k, is_chosen in zip([*names], request.chooses([*names.values()]), strict=True):
        if not is_chosen or k in set_aside:
            # Items that are not chosen vanish; a column that may be no item describes persons.
            set_aside |= {} if is_open or k in set_aside else {k: ""}
            reason = set_aside.get(k) or "not chosen"
            roles[headers[k]] = _NO_ITEM if is_open else ColumnRole(IGNORED, reason)
            del names[k]
    return roles, names, set_aside, is_open


def _other_than_items(
    table: RawTable,
    names: Mapping[int, str],
    grid: Integers,
    highest: Sequence[int],
    roles: Mapping[str, ColumnRole],
    request: ReadRequest,
) -> dict[int, ColumnRole]:
    """By position. `grid` has the tokens of the columns that could be items."""
    positions, headers, options = [*names], [*names.values()], request.options
    patterns, found = families(headers), dict[int, ColumnRole]()
    sizes, tops = Counter(patterns), sorted(highest)
    if not request.is_part and len(request.keys) != len(names):
        # A scanner's form has room for more questions than the test has.
        for pattern, k in {each: k for k, each in enumerate(patterns) if each}.items():
            while k and patterns[k] == pattern and _is_empty(table, positions[k], highest[k]):
                found[k], k = ColumnRole(IGNORED, "empty, after the last item"), k - 1
    for k in range(len(headers)) if tops and tops[-1] > NINE else ():
        is_single = not patterns[k] or sizes[patterns[k]] == 1
        if highest[k] > NINE and is_single and _holds_labels(table, positions[k]):
            found[k] = _NO_ITEM
    is_stated = [roles[table.headers[position]].stated for position in positions]
    found = {k: role for k, role in found.items() if not is_stated[k]}
    rest = [k for k in range(len(headers)) if k not in found] if found else range(len(headers))
    if found:
        sizes, tops = Counter(patterns[k] for k in rest), sorted(highest[k] for k in rest)
    # In most files the rest are one or more long families, in which no total could hide.
    stems, lengths = {pattern.partition("*")[0] for pattern in sizes}, sorted(sizes.values())
    are_blocks = (
        len(sizes) > 1 and len(stems) == len(sizes) and 3 * lengths[0] > max(lengths[-1], 9)
    )
    are_plain = "" not in sizes and (len(sizes) < 2 or (are_blocks and tops[-1] < ODD))
    if tops and not (are_plain and tops[-1] <= tops[len(tops) // 4] + 1) and not all(is_stated):
        count = max(min(_SOME_ROWS, _SOME_CELLS // len(rest)), 60)
        rows = np.arange(0, table.n_rows, table.n_rows // count + 1)
        tokens = np.where(np.equal(highest, ODD)[:, None], ODD, grid[:, rows])[rest]
        some = _some_rows(table, [positions[k] for k in rest], tokens, rows, options)
        patterned = [pattern for pattern in options.pick if pattern != EVERY]
        picked = options.changed(pick=patterned).chooses(headers) if patterned else is_stated
        asked = [n for n, k in enumerate(rest) if picked[k] and not describes_persons(headers[k])]
        keys = request.keys or [parse_key(v.key) for v in table.variables.values() if v.key]
        said = [n for n, k in enumerate(rest) if is_stated[k]]
        judged = other_than_items([headers[k] for k in rest], some, keys, asked, said)
        found |= {rest[n]: role for n, role in judged.items()}
    return {positions[k]: role for k, role in found.items()}


def _ordered_words(table: RawTable, positions: Iterable[int]) -> dict[str, Variable]:
    """A frame's ordered categories are ratings."""
    found = {}
    for k in () if isinstance(table.columns, np.ndarray) or not table.typed else positions:
        kind = getattr(column := table.columns[k], "type", None)
        if (
            isinstance(kind, pa.DictionaryType)
            and kind.ordered
            and is_text(words := distinct(column)[1])
        ):
            found[table.headers[k]] = Variable(order="|".join(words.to_pylist()))
    return found


def _is_empty(table: RawTable, position: int, highest: int) -> bool:
    if highest != ODD or not is_text(column := table.columns[position]):
        return highest == BLANK
    return not any(trimmed(cells).drop_null() for cells in (column[:20], column))


def _some_rows(
    table: RawTable, positions: Sequence[int], tokens: Integers, rows: Integers, options: Options
) -> SomeRows:
    numbers, words = np.where((tokens > BLANK) & (tokens < TRAILING), tokens - 1.0, np.nan), {}
    numbers[np.isin(numbers, [*map(number_in, options.codes)])] = np.nan
    for k in np.flatnonzero(tokens.max(axis=1) >= TRAILING).tolist():
        cells = spelt_rows(table, [positions[k]], rows, options.codes)[0]
        seen, places = np.unique(cells, return_inverse=True)
        marks = mark_in(seen.tolist())[0]
        is_foreign = any(
            word.isalpha() and np.isnan(mark) for word, mark in zip(seen, marks, strict=True)
        )
        numbers[k] = (np.array([*map(number_in, seen.tolist())]) if is_foreign else marks)[places]
        if (is_word := np.isnan(numbers[k]) & (cells != "")).any():
            words[k] = np.where(is_word, cells, "")
    return SomeRows(numbers, words)


def _digits(table: RawTable, positions: Sequence[int]) -> tuple[Any, list[int]]:
    """Items × persons in tokens, with ODD for a word, and a bound on each item's tokens."""
    matrix = table.columns
    if isinstance(matrix, np.ndarray) and (matrix.flags.c_contiguous or matrix.flags.f_contiguous):
        grid = np.empty_like(matrix, np.uint8)
        top = encode_digits(matrix.ravel("K"), grid.ravel("K"))
        if len(positions) < len(grid):
            grid = grid[positions]
        return grid, grid.max(axis=1).tolist() if top > ONE + 1 else [top] * len(grid)
    grid = np.empty((len(positions), table.n_rows), np.uint8)
    return grid, [encode_digits(matrix[p], row) for p, row in zip(positions, grid, strict=True)]


def _holds_labels(table: RawTable, position: int) -> bool:
    """Dates, addresses, or an ID for each person."""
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
    rest = replace(rest, roles={header: ColumnRole(RESPONSE_COLUMN, "a character for each item")})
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
    found = [k for k in texts if is_named(ANSWER_STRINGS, table.headers[k]) and sizes[k] > 1]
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
