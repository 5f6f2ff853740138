"""Tables of raters' marks. Their cells have a row for each script that a rater marked."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ogive.common.questions import Question, option
from ogive.data.columns import RawTable, as_name, as_text, distinct
from ogive.data.headers import column_named, find_column, refuse_twins
from ogive.data.layouts.cells import Cells, Scripts, Vocabulary
from ogive.data.layouts.long import as_long, long_cells
from ogive.data.layouts.rows import without_other_rows
from ogive.data.layouts.wide import wide_cells, with_strings_split
from ogive.data.request import ReadRequest
from ogive.data.request.options import Options
from ogive.errors import OgiveError, listing
from ogive.roles import names
from ogive.roles.table import ID, IGNORED, ITEM, RATER, ColumnRole, stated

_ENOUGH_REPEATS, _ENOUGH_FOR_NAMES = 20, 3
_TIME = r"\d:\d\d|\d[-/.]\d+[-/.]\d|(?:19|20)\d\d$"


def script_cells(
    table: RawTable, request: ReadRequest, vocabulary: Vocabulary
) -> tuple[Cells, Sequence[str]]:
    """Their `persons` have the ID, and the rater under the header that the keyword gives."""
    rater, headers = request.options.rater, [*table.headers]
    if (position := column_named(headers, rater)) is not None:
        headers[position] = rater
    table = replace(table, headers=headers)
    options = request.options
    tasks = (options.item_column or "").split(",")
    if position is None and all(column_named(headers, task) is None for task in tasks):
        # A file of answers beside the file of marks has a layout of its own.
        options = options.changed(item_column=None, response_column=None)
    options = _with_columns(table, options, rater)
    if position is not None:
        if rater in (*tasks, options.response_column, *options.role_headers):
            raise OgiveError(f"Column {rater!r} is named as the rater and as something else.")
        options = options.changed(columns={**options.columns, rater: RATER})
    if options.response_column and not options.item_column and position is not None:
        table = replace(table, items=[options.response_column])
        options = options.changed(response_column=None)
    person = headers[find_column(headers, options.id, "id", table.name)]
    role = ColumnRole(ID, "of a table of raters' marks", "id" in request.options.given)
    request = replace(request, options=options.changed(attempt="all", transpose=False))
    if table.items or (long := as_long(table, None, request)) is None:
        if position is not None and not table.items:
            _ask_about_tasks(table, request, person)
        table = without_other_rows(with_strings_split(table, request), request)
        cells, labels = wide_cells(table, request, vocabulary), list[str]()
        if position is not None and len(cells.names) > 1:
            _refuse_other_raters(table, cells, options)
    else:
        table, layout = long
        ids = as_text(table.columns[layout.person])
        raters = "" if position is None else as_text(table.columns[position]).fill_null("")
        script = pc.binary_join_element_wise(ids, raters, "\t")
        table = replace(table, headers=[*table.headers, ""], columns=[*table.columns, script])
        cells, labels = long_cells(
            table, layout._replace(person=len(table.headers) - 1), request, vocabulary
        )
        assert cells.persons is not None
        cells.persons, cells.notes = cells.persons.iloc[:, 1:], cells.notes[:-1]
    return replace(cells, ids=person, roles={**cells.roles, person: role}), [*labels, *headers]


def _with_columns(table: RawTable, options: Options, rater: str) -> Options:
    """With the column of persons; and of a row for each mark, those of the tasks and the marks."""
    free = {h: k for k, h in enumerate(table.headers) if h != rater}
    if options.column_for("id") is None:
        by_name = {names.plain(header): header for header in free}
        named = (by_name[word] for word in (*names.IDS[1:], "id") if word in by_name)
        person = next(named, None) or max([*free][:4], key=lambda h: _levels(table, free[h]))
        options = options.changed(id=person)
    marks = [h for h in free if names.is_named(names.MARKS, h)]
    tasks = [h for h in free if names.is_named(names.TASKS, h)]
    others = free.keys() - {*marks, *tasks, *options.role_headers}
    is_alone = all(names.describes_persons(h) or names.ENDS_IN_ID.fullmatch(h) for h in others)
    if len(marks) == 1 and (tasks or is_alone or options.item_column):
        found = {"response_column": marks[0], "item_column": ",".join(tasks) or None}
        return options.changed(**{k: v for k, v in found.items() if k not in options.values})
    return options


def _ask_about_tasks(table: RawTable, request: ReadRequest, person: str) -> None:
    """Under any headers: one column of marks, and one that tells a person's scripts apart."""
    options, headers = request.options, table.headers
    if len(headers) > 12 or options.pick or ITEM in options.columns.values():
        return
    rows = pd.DataFrame({h: table.series(k) for k, h in enumerate(headers)})
    each = rows.groupby(person).nunique()
    free = [h for h in each if h not in options.columns and each[h].max() > 1]
    numbers = [h for h in free if rows[h].dtype.kind in "iuf"]
    repeats = rows.duplicated([person, options.rater]).sum()
    for task in free:
        marks, values = [h for h in numbers if h != task], rows[task].drop_duplicates()
        if len(marks) != 1 or len(values) > len(rows) / 4 or _are_times(values):
            continue
        is_taken_by_all = len(each) >= 10 and each[task].mean() > 0.9 * len(values)
        left = rows.duplicated([person, options.rater, task]).sum()
        if is_taken_by_all or (task not in numbers and left < repeats / 50):
            raise Question(
                f"{table.name} seems to have a row for each mark: tasks in {task!r} and marks in"
                f" {marks[0]!r}. If {task!r} names no tasks, give it the role item or ignored.",
                {"item_column": task, "response_column": marks[0]},
            )


def _refuse_other_raters(table: RawTable, cells: Cells, options: Options) -> None:
    """Beside a column for each task's rater, or for a second rater, not all marks are one's."""
    rater, rows = options.rater, cells.persons
    assert rows is not None
    known = {name for name in rows[rater].dropna().unique() if isinstance(name, str)}
    others = [
        header
        for header in table.headers
        if header not in (*options.columns, *options.role_headers, *options.exclude)
        and (
            re.sub(r"\d+", "", header) == re.sub(r"\d+", "", rater)
            or (header in rows and rows[header].dropna().isin(known).mean() > 0.5)
        )
    ]
    if others:
        raise OgiveError(
            f"Besides {rater!r}, raters seem to stand in {listing(others)} of {table.name}, but"
            " every mark in a row would count as one rater's. Give each mark a row of its own,"
            " with the person, the task and the rater. If those others gave none of these marks,"
            f" say so ({option('columns', ','.join(f'{h}={IGNORED}' for h in others))})."
        )


def _are_times(values: pd.Series) -> bool:
    return values.dtype.kind in "Mf" or bool(values.astype(str).str.contains(_TIME).any())


def _levels(table: RawTable, position: int) -> int:
    return len(distinct(table.columns[position])[1])


def by_person(cells: Cells, options: Options) -> Cells:
    """With `persons` for the persons, and `scripts` to say whose each row is, and who marked it."""
    rows, header = cells.persons, options.rater
    assert rows is not None
    find_column([*cells.roles], header, "rater", "the responses")
    person = pd.factorize(rows[cells.ids])[0]
    if person.min() < 0:
        raise OgiveError(
            f"Column {cells.ids!r} is empty in row {person.argmin() + 1:,}. Fill it in or delete"
            f" the row; or name the column of persons ({option('id')})."
        )
    codes, values = pd.factorize(rows[header])
    merged, raters = pd.factorize(np.array([*(as_name(v) or None for v in values), None]), True)
    refuse_twins(raters, "raters", f"Spell them alike in {header!r}, or name them apart.")
    columns = rows.drop(columns=header).groupby(person)
    constant = columns.nunique().max() <= 1
    varying = ColumnRole(IGNORED, "it varies within a person")
    roles = {**cells.roles, **dict.fromkeys(constant.index[~constant], varying)}
    return replace(
        cells,
        persons=columns.first().loc[:, constant],
        roles=roles | {header: stated(RATER)},
        scripts=Scripts(person, merged[codes], (*raters,), options.attempt),
    )


def ask_about_raters(table: RawTable, options: Options, by_name: bool) -> None:
    """Where a column explains why persons come again, and does not number their attempts."""
    for position, header in enumerate(table.headers[:12] if len(table.headers) > 2 else ()):
        if by_name and not names.is_named(names.RATERS, header):
            continue
        found = _with_columns(table, options, header)
        keys = [found.id, *filter(None, (found.item_column or "").split(","))]
        places = [column_named(table.headers, key) for key in keys]
        if None in places or position in places or header == found.response_column:
            continue
        rows = pd.DataFrame({k: distinct(table.columns[k])[0] for k in [*places, position]})
        values = table.series(position)
        repeats, left = rows.duplicated(places).sum(), rows.duplicated().sum()
        if left >= repeats / 50 or values.nunique() > len(rows) / 4:
            continue
        # Whoever has a third attempt had two before it. Raters have no such order.
        sizes = rows.groupby(places)[position].transform("size").groupby(rows[position]).min()
        are_attempts = (np.sort(sizes) > np.arange(len(sizes))).all()
        # An answer or a total tells a few repeats apart by chance.
        are_names = position <= 2 and values.astype(str).str.contains(r"[^\W\d]{2}").all()
        enough = _ENOUGH_FOR_NAMES if are_names else _ENOUGH_REPEATS
        by_chance = repeats < enough or (values.dtype.kind in "iu" and position > 2)
        is_other = (
            are_attempts or _are_times(values) or by_chance or names.describes_persons(header)
        )
        if by_name or not is_other:
            raise Question(
                f"Persons come again in {table.name}, each time with another {header!r}. If that"
                " says who gave the marks, name it as the rater. If the rows are attempts, say"
                f" which counts ({option('attempt')}).",
                {"rater": header},
            ) from None
