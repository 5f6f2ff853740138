"""Tables with a row for each answer: which columns hold what, and their cells."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ogive.common.arrays import Integers
from ogive.common.questions import Question, option
from ogive.data.columns import (
    BLANKS,
    Column,
    RawTable,
    as_arrow,
    as_name,
    as_text,
    check_size,
    distinct,
    is_text,
    longest,
    number_in,
    spelling,
    trimmed,
    without_blanks,
)
from ogive.data.headers import column_named, find_column, refuse_twins
from ogive.data.layouts.cells import BLANK, Cells, Vocabulary
from ogive.data.layouts.persons import FILE, person_table, role_positions
from ogive.data.layouts.rows import refuse_other_rows
from ogive.data.request import ReadRequest
from ogive.errors import OgiveError, listing
from ogive.roles.names import (
    ABOUT_ITEMS,
    ANSWER_COLUMNS,
    IDS,
    ITEM_COLUMNS,
    MODELS,
    NUMBERED_ITEM,
    TEST_COLUMNS,
    describes_persons,
    families,
    is_named,
    names_an_id,
    plain,
)
from ogive.roles.table import (
    COVARIATE,
    ID,
    IGNORED,
    ITEM,
    ITEM_COLUMN,
    RESPONSE_COLUMN,
    ColumnRole,
    stated_roles,
)

_ROWS_AT_ONCE = 2**21
_MOST_COLUMNS = 8


class LongColumns(NamedTuple):
    """The positions of a long table's three columns."""

    person: int
    item: int
    response: int


def as_long(
    table: RawTable, name: str | None, request: ReadRequest
) -> tuple[RawTable, LongColumns] | None:
    """The table with a row for each answer; None if it is wide. One of several has a `name`."""
    if request.options.transpose is None and _is_headed_by_models(table):
        request = replace(request, options=request.options.changed(transpose=True))
    options = request.options
    if options.transpose and not options.item_column and table.headers:
        first = table.headers[0]
        if not (
            names_an_id(first) or plain(first) in ITEM_COLUMNS or _longest(table.columns[0]) > 3
        ):
            names = pa.array(request.names_in_order(table.n_rows))
            table = replace(table, headers=["", *table.headers], columns=[names, *table.columns])
    headers = list(map(plain, table.headers))
    if not (items := _item_columns(table, headers, name, request)):
        _ask_if_long(table, request)
        return None
    person = None if options.transpose else _person_column(table, headers, items, request)
    if options.transpose is not False and (person is None or headers[person] in ("id", "subject")):
        others = _persons_in_columns(table, headers, items, request)
        if options.transpose or _has_items_in_rows(table, headers, items, others, request):
            return _melted(_with_item_names(table, headers, items, None, request), others)
    response = _response_column(table, headers, request)
    is_stated = options.item_column is not None
    if not is_stated and (response is None or (len(headers) > 5 and request.calibrated is None)):
        # A wide table may have a "task" and a "score" too, but it has a row for each person.
        repeats = person is not None and not _is_unique(table, [person])
        if response is None and not (repeats and _is_unique(table, [person or 0, *items], 0.9)):
            return None
        if person is not None and not repeats and table.n_rows > 1:
            return None
    table = _with_item_names(table, headers, items, person, request)
    item = len(table.headers) - 1 if len(table.headers) > len(headers) else items[0]
    is_one_person = is_stated or name is not None or request.calibrated or options.id is not None
    if person is None and is_one_person and _is_unique(table, [item]):
        person, own = len(table.headers), pa.repeat(name or Path(table.name).stem, table.n_rows)
        table = replace(table, headers=[*table.headers, FILE], columns=[*table.columns, own])
    if response is None and person is not None and len(headers) == len(items) + 2:
        (response,) = set(range(len(headers))) - {person, *items}
    if response is None or person is None:
        what, keyword = ("answers", "response_column") if response is None else ("persons", "id")
        free = [k for k in range(len(headers)) if k not in (person, response, *items)]
        likely = [k for k in free if _is_binary(table.columns[k]) == (response is None)]
        raise OgiveError(
            f"With its column {table.headers[item]!r}, {table.name} has a row for each answer. Name"
            f" its column of {what}"
            f" ({option(keyword, table.headers[likely[0]] if len(likely) == 1 else None)}), one of"
            f" {listing(table.headers)}. If it has a column for each person, add --transpose."
        )
    return table, LongColumns(person, item, response)


def _ask_if_long(table: RawTable, request: ReadRequest) -> None:
    """Under any headers: few columns, of which two cross and a third holds scores."""
    options, headers, listed = request.options, table.headers, request.listed
    if not 3 <= len(headers) <= _MOST_COLUMNS or table.n_rows < 20 or table.items:
        return
    is_settled = ITEM in options.columns.values() or options.pick or options.response_column
    is_wide = sum(map(bool, families(headers))) > 2 or (listed and any(listed.names.match(headers)))
    if is_settled or is_wide:
        return
    table = table.rows(np.arange(size := min(table.n_rows, 5000)))
    codes = [distinct(column)[0] for column in table.columns]
    counts = [int(each.max()) + 1 for each in codes]
    short = [
        k for k, count in enumerate(counts) if 1 < count <= 12 and _longest(table.columns[k]) < 6
    ]
    short = [k for k in short if headers[k] != options.rater]
    short = [
        k
        for k in short
        if is_named(ANSWER_COLUMNS, headers[k]) or not describes_persons(headers[k])
    ]
    binary = [k for k in short if _is_binary(table.columns[k])]
    labels = [k for k, count in enumerate(counts) if 3 <= count <= size / 3]
    labels = [k for k in labels if headers[k] != options.rater]
    numbers = [k for k in range(len(headers)) if table.series(k).dtype.kind in "iuf"]
    for person, item in combinations(labels, 2) if len(binary) < 3 else ():
        answers = [k for k in binary or short if k not in (person, item)]
        if not answers and item not in numbers:
            # Marks may be many, or stand under a header that in English describes persons.
            varying = (k for k in numbers if _count(table, [person, k]) > 1.5 * counts[person])
            answers = [k for k in varying if headers[k] != options.rater]
        # Such tables are sorted by one of the two, or name them in words.
        is_sorted = any(np.count_nonzero(np.diff(codes[k])) < size / 2 for k in (person, item))
        is_crossed = _count(table, [person, item]) >= max(size / 2, 20) and 0 < len(answers) < 3
        is_worded = min(_longest(table.columns[k]) for k in (person, item)) > 1
        if is_crossed and (is_sorted or is_worded) and not describes_persons(headers[item]):
            if listed and listed.names.find(as_name(as_arrow(table.columns[person])[0].as_py())):
                person, item = item, person
            named = headers[person], headers[item], headers[answers[-1]]
            raise Question(
                f"{table.name} seems to have a row for each answer: persons in {named[0]!r}, items"
                f" in {named[1]!r} and answers in {named[2]!r}. If it has a row for each person,"
                " give its items the role item.",
                dict(zip((ID, ITEM_COLUMN, RESPONSE_COLUMN), named, strict=True)),
            )


def _is_headed_by_models(table: RawTable) -> bool:
    some = table.headers[:60]
    suspects = some if MODELS.search(" ".join(some)) else ()
    return sum(map(bool, map(MODELS.search, suspects))) >= max(2, len(some) / 3)


def _item_columns(
    table: RawTable, headers: Sequence[str], name: str | None, request: ReadRequest
) -> list[int]:
    if (named := request.options.item_column) is not None:
        names = [named] if column_named(table.headers, named) is not None else named.split(",")
        return [find_column(table.headers, own, "item_column", table.name) for own in names]
    present = set(headers)
    if found := [headers.index(word) for word in ITEM_COLUMNS if word in present]:
        # Beside its ID, "question" is the wording.
        own_id = headers[found[0]] + "id"
        is_wording = own_id in present and _longest(table.columns[found[0]]) > 30
        return [headers.index(own_id) if is_wording else found[0]]
    if request.options.transpose:
        return [0]
    if headers and names_an_id(table.headers[0]) and is_text(first := table.columns[0]):
        is_item = partial(is_named, NUMBERED_ITEM)
        rows_are_items = all(is_item(cell or "") for cell in first[:20].to_pylist())
        is_open = request.sheet is None and request.options.transpose is None
        if rows_are_items and is_open and not any(map(is_item, table.headers)):
            return [0]
    # Files of nothing but IDs and one score each are the results of one person each.
    is_result = (
        len(headers) == 2 and headers[0] == "id" and re.search("correct|acc|match", headers[1])
    )
    return [0] if is_result and name is not None else []


def _person_column(
    table: RawTable, headers: Sequence[str], items: Sequence[int], request: ReadRequest
) -> int | None:
    if (named := request.options.column_for("id")) is not None:
        if plain(named) == FILE and FILE not in headers:
            return None
        return find_column(table.headers, named, "id", table.name)
    free = {header: k for k, header in enumerate(headers) if k not in items}
    # In a log, a bare "id" beside "user_id" numbers the rows.
    found = [free[word] for word in (*IDS[1:], "id", "modelname") if word in free]
    models = [k for k in found if headers[k].startswith("model")]
    if models and headers[found[0]] == "subject":
        # A subject is a school subject, unless the models are conditions that people are in.
        subjects, pairs = _count(table, found[:1]), _count(table, [found[0], models[0]])
        if not pairs == subjects > _count(table, models[:1]) > 1:
            return models[0]
    return found[0] if found else None


def _response_column(table: RawTable, headers: Sequence[str], request: ReadRequest) -> int | None:
    if (named := request.options.response_column) is not None:
        return find_column(table.headers, named, "response_column", table.name)
    if "resp" in headers:
        return headers.index("resp")
    found = [k for k, header in enumerate(headers) if ANSWER_COLUMNS.fullmatch(header)]
    if len(found) < 2:
        return found[0] if found else None
    # Scores stand beside the answers that earned them; with a key, the answers are wanted.
    likely = [k for k in found if _is_binary(table.columns[k]) != request.has_keys]
    if len(likely) == 1:
        return likely[0]
    raise OgiveError(
        f"Any of the columns {listing(table.headers[k] for k in found)} of {table.name} could hold"
        f" the answers. Name one ({option('response_column')})."
    )


def _with_item_names(
    table: RawTable,
    headers: Sequence[str],
    items: Sequence[int],
    person: int | None,
    request: ReadRequest,
) -> RawTable:
    """With a last column of names such as anatomy/12, where an item is named by several."""
    tests = [k for k, word in enumerate(headers) if word in TEST_COLUMNS]
    tests = [k for k in tests if k not in (person, *items)]
    if tests and request.options.item_column is None:
        first = f"{table.columns[tests[0]][0]}/{table.columns[items[0]][0]}"
        is_known = request.listed is not None and request.listed.names.find(first)
        if is_known or not _is_unique(table, [*([] if person is None else [person]), *items]):
            items = [tests[0], *items]
    if len(items) == 1:
        return replace(table, items=[table.headers[items[0]]])
    parts = (as_text(table.columns[k]) for k in items)
    header = "/".join(table.headers[k] for k in items)
    columns = [*table.columns, pc.binary_join_element_wise(*parts, "/")]
    return replace(table, headers=[*table.headers, header], columns=columns, items=[header])


def _persons_in_columns(
    table: RawTable, headers: Sequence[str], items: Sequence[int], request: ReadRequest
) -> list[int]:
    """The columns that would be persons if the rows were items."""
    chosen = request.options.changed(pick=()).chooses(table.headers)
    return [
        k
        for k in compress(range(len(headers)), chosen)
        if not (k in items or headers[k] in ABOUT_ITEMS or describes_persons(table.headers[k]))
        and not ANSWER_COLUMNS.fullmatch(headers[k])
        and _longest(table.columns[k]) <= len("incorrect")
    ]


def _has_items_in_rows(
    table: RawTable,
    headers: Sequence[str],
    items: Sequence[int],
    persons: Sequence[int],
    request: ReadRequest,
) -> bool:
    if len(persons) < 2 or request.options.response_column or request.options.id is not None:
        return False
    # A column of answers may hold the right ones, but not as numbers, and not if there is a key.
    for k, header in enumerate(headers):
        if ANSWER_COLUMNS.fullmatch(header):
            words = _first_words(table.columns[k]) - {*BLANKS}
            if request.has_keys or any(number_in(word) >= 0 for word in words):
                return False
    if any(is_named(NUMBERED_ITEM, table.headers[k]) for k in persons):
        return False
    tests = [k for k, word in enumerate(headers) if word in TEST_COLUMNS]
    is_scored = sum(_is_binary(table.columns[k]) for k in persons[:20]) >= 2
    return is_scored and table.n_rows > 1 and _is_unique(table, [*items, *tests])


def _melted(table: RawTable, persons: Sequence[int]) -> tuple[RawTable, LongColumns]:
    if not persons:
        raise OgiveError(f"No column of {table.name} holds answers. Leave out --transpose.")
    (header,), names = table.items, pa.array([table.headers[k] for k in persons])
    answers = [as_arrow(table.columns[k]) for k in persons]
    if len({cells.type for cells in answers}) > 1:
        answers = [cells.cast(pa.string()) for cells in answers]
    rows, who = np.arange(table.n_rows), np.arange(len(persons)).repeat(table.n_rows)
    columns = [
        pa.DictionaryArray.from_arrays(who, names),
        as_arrow(table.columns[table.headers.index(header)]).take(np.tile(rows, len(persons))),
        pa.chunked_array([part for cells in answers for part in _chunks(cells)]),
    ]
    note = f"The rows are items, and the persons are the columns {listing(names.to_pylist(), 4)}."
    taken = set(persons)
    if others := [h for k, h in enumerate(table.headers) if k not in taken and h != header]:
        note += f" Not taken as persons: {listing(others)}."
    long = RawTable(table.name, ["id", "item", "resp"], columns, notes=(*table.notes, note))
    return long, LongColumns(0, 1, 2)


def _chunks(column: Column) -> list[Column]:
    return column.chunks if isinstance(column, pa.ChunkedArray) else [column]


def _count(table: RawTable, positions: Sequence[int]) -> int:
    """How many different rows these columns have."""
    codes = {str(k): distinct(table.columns[k])[0] for k in positions}
    return int(pa.table(codes).group_by([*codes], use_threads=False).aggregate([]).num_rows)


def _is_unique(table: RawTable, positions: Sequence[int], share: float = 1.0) -> bool:
    return _count(table, positions) >= share * table.n_rows


def _is_binary(column: Column) -> bool:
    return _first_words(column) <= {"0", "1", *BLANKS}


def _first_words(column: Column) -> set[str]:
    return set(map(spelling, as_arrow(column[:200]).to_pylist()))


def _longest(column: Column) -> int:
    return longest(column[:1000]) if is_text(column) else 0


def long_cells(
    table: RawTable, layout: LongColumns, request: ReadRequest, vocabulary: Vocabulary
) -> tuple[Cells, list[str]]:
    """The cells, and the names of all the items in the table."""
    headers = [table.headers[position] for position in layout]
    tokens = vocabulary.encode(table.columns[layout.response], headers[2])
    item, labels = _numbered(table.columns[layout.item])
    person, ids = _numbered(table.columns[layout.person], without_na=not table.typed)
    check_size(table.name, persons=len(ids), items=len(labels))
    for header, numbers in (headers[0], person), (headers[1], item):
        if numbers.min(initial=0) < 0 and (lost := (numbers < 0) & (tokens != BLANK)).any():
            raise OgiveError(
                f"Column {header!r} of {table.name} is empty in row {lost.argmax() + 1:,}, which"
                " has an answer. Fill it in or delete the row."
            )
    if person.min(initial=0) < 0:
        return long_cells(table.rows(np.flatnonzero(person >= 0)), layout, request, vocabulary)
    refuse_other_rows(ids, headers[0])
    all_names = list(map(as_name, labels.to_pylist()))
    new_index, names, set_aside = chosen_among(all_names, request, table.name)
    cells = Cells.from_rows(person, _renumbered(item, new_index), tokens, len(ids), names)
    persons = _persons(table, layout, person, ids, request)
    note = "Read as long data: persons in {!r}, items in {!r}, answers in {!r}.".format(*headers)
    cells.persons, cells.ids, cells.set_aside = persons, headers[0], set_aside
    cells.notes, cells.hashes = (*table.notes, note), table.hashes
    varying, given = ColumnRole(IGNORED, "it varies within a person"), request.options.values
    kept = () if persons is None else persons.columns
    cells.roles = {h: ColumnRole(COVARIATE, "") if h in kept else varying for h in table.headers}
    cells.roles |= {**table.roles, **stated_roles(table.headers, request.options.columns)}
    for header, role in zip(headers, (ID, ITEM_COLUMN, RESPONSE_COLUMN), strict=True):
        column = ColumnRole(role, "of a table with a row for each answer", role in given)
        cells.roles |= dict.fromkeys(table.items if role == ITEM_COLUMN else [header], column)
    cells.roles.pop("", None)
    return cells, all_names


def _numbered(column: Column, without_na: bool = False) -> tuple[Integers, Column]:
    """Each cell's number in order of appearance (−1 for a blank), and what the numbers name."""
    column = as_arrow(column)
    if _repeats_in_runs(column):
        runs = pc.run_end_encode(pa.chunked_array(_chunks(column))).chunks
        numbers, values = _numbered(pa.chunked_array([own.values for own in runs]), without_na)
        lengths = np.concatenate([np.diff(own.run_ends, prepend=0) for own in runs])
        return numbers.repeat(lengths), values
    positions, values = distinct(column)
    blanked = pc.if_else(values.is_null(nan_is_null=True), None, values)
    if is_text(blanked):
        blanked = without_blanks(trimmed(blanked)) if without_na else trimmed(blanked)
    merged, values = distinct(blanked)
    merged = np.append(merged, -1)
    # Arrow numbers values as they appear, but a column that came numbered has an order of its own.
    appearing = np.arange(len(merged))
    if pa.types.is_dictionary(column.type):
        appearing = pd.unique(positions[:_ROWS_AT_ONCE])
        if np.count_nonzero(appearing >= 0) < len(merged) - 1:
            appearing = pd.unique(positions)
    order = pd.unique(merged[appearing][merged[appearing] >= 0])
    rank = np.full(len(values) + 1, -1, np.int32)
    rank[order] = np.arange(len(order))
    return _renumbered(positions, rank[merged]), values.take(order)


def _repeats_in_runs(column: Column) -> bool:
    """As the IDs of a table that is sorted by person do. Each run then needs one look-up."""
    if len(column) < _ROWS_AT_ONCE or not (is_text(column) or pa.types.is_integer(column.type)):
        return False
    return bool((pc.sum(pc.equal(column[:1000], column[1:1001])).as_py() or 0) > 750)


def _renumbered(numbers: Integers, new: Integers) -> Integers:
    """`new` ends in a −1, which stays."""
    return numbers if (new[:-1] == np.arange(len(new) - 1)).all() else new[numbers]


def chosen_among(
    labels: Sequence[str], request: ReadRequest, source: str | None
) -> tuple[Integers, list[str], dict[str, str]]:
    """Each label's position among the items (−1 for none), their names, and those set aside.

    A sheet must list all the items of a `source`, but narrows those that were read beforehand.
    """
    listed = request.listed
    names = [listed.names.find(label) or label for label in labels] if listed else list(labels)
    chosen = [name for name, yes in zip(names, request.chooses(names), strict=True) if yes]
    set_aside = {}
    if listed is None:
        remedy = "In an item sheet (items=, --items), list one to merge them, or both to keep both."
        refuse_twins(chosen, "item names", remedy)
    else:
        set_aside = {name: listed.parts[name] for name in chosen if name in listed.parts}
        unknown = [name for name in chosen if name not in listed.by_name and name not in set_aside]
        if unknown and request.calibrated is None and source:
            raise OgiveError(
                f"Unknown item names in {source}: {listing(unknown)}. Add them to the item sheet,"
                f" or leave them out ({option('exclude', unknown[0])})."
            )
        set_aside |= dict.fromkeys(
            unknown, "not on the scale" if request.calibrated else "not in the sheet"
        )
    kept = {
        name: k for k, name in enumerate(dict.fromkeys(n for n in chosen if n not in set_aside))
    }
    return np.array([*(kept.get(name, -1) for name in names), -1], np.int32), list(kept), set_aside


def _persons(
    table: RawTable, layout: LongColumns, person: Integers, ids: Column, request: ReadRequest
) -> pd.DataFrame | None:
    """The ID, and the columns that have one value for each person."""
    headers, columns = [table.headers[layout.person]], [ids]
    others = [k for k in range(len(table.headers)) if k not in layout]
    roles = role_positions(table.headers, request.options, table.name)
    first_rows = _first_rows(person) if others else None
    for position in others:
        header, firsts = table.headers[position], table.columns[position].take(first_rows)
        row = _first_change(table.columns[position], firsts, person)
        if row is None:
            headers, columns = [*headers, header], [*columns, firsts]
        elif position in roles:
            raise OgiveError(
                f"Column {header!r} has two values for person {as_name(ids[person[row]].as_py())}"
                f" (row {row + 1:,} of {table.name}). Give each person one value, and an ID of"
                " their own."
            )
    persons = replace(table, headers=headers, columns=columns)
    return person_table(persons, range(len(headers)), request.options.changed(id=headers[0]))


def _first_rows(person: Integers) -> Integers:
    """Persons are numbered as they appear, so their first rows are where the maximum rises."""
    highest = np.maximum.accumulate(person)
    return np.searchsorted(highest, np.arange(highest[-1] + 1, dtype=highest.dtype))


def _first_change(column: Column, firsts: Column, person: Integers) -> int | None:
    """The first row whose value is not that of its person's first row."""
    firsts = as_arrow(firsts)
    if pa.types.is_nested(firsts.type) or pa.types.is_null(firsts.type):
        return 0
    for start in range(0, len(person), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        own, first = as_arrow(column[rows]), firsts.take(person[rows])
        if is_text(own):
            own, first = trimmed(own), trimmed(first)
        same = pc.or_(pc.equal(own, first).fill_null(False), own.is_null(nan_is_null=True))
        if not pc.all(same).as_py():
            return start + int(pc.index(same, False).as_py())
    return None
