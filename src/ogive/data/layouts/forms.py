"""From a scanner's columns to items, where each person took one of several forms."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ogive.common.arrays import Integers
from ogive.common.names import Names
from ogive.common.questions import option
from ogive.data.columns import RawTable, Variable, as_name, as_text, is_text, longest
from ogive.data.headers import column_named, find_column
from ogive.data.layouts.cells import BLANK, ONE, Cells, Vocabulary
from ogive.data.layouts.long import chosen_among
from ogive.data.request import ReadRequest
from ogive.data.request.keys import parse_keys
from ogive.data.request.options import NONE
from ogive.data.request.placements import Placement, key_of, renamed
from ogive.data.request.sheet import Sheet
from ogive.data.responses import ItemInfo
from ogive.errors import OgiveError, listing
from ogive.roles.names import families
from ogive.roles.table import FORM, IGNORED, ColumnRole


def column_of_keys(table: RawTable, request: ReadRequest) -> str | None:
    """The header that `key` names, where each person's row holds their own key."""
    key = request.options.key
    position = column_named(table.headers, key) if isinstance(key, str) else None
    is_keys = (
        position is not None and is_text(cells := table.columns[position]) and longest(cells) > 2
    )
    return table.headers[position] if position is not None and is_keys else None


def has_versions(table: RawTable, request: ReadRequest) -> bool:
    """Whether an export holds several versions, or one of those that the Scale tells apart."""
    if not table.versions or request.options.form == NONE:
        return False
    versions = as_text(table.columns[table.headers.index(table.versions)]).drop_null().unique()
    listed = request.listed
    return len(versions) > 1 or (
        listed is not None and not any(map(listed.names.find, table.items))
    )


def for_columns(table: RawTable, request: ReadRequest) -> tuple[ReadRequest, list[Placement]]:
    """What to ask of a table whose columns are not yet items; and the placements, by header."""
    placed = [*request.sheet.placements] if request.sheet else []
    options = request.options.changed(items=None, pick=None, exclude=None, key=None)
    if keys := column_of_keys(table, request):
        first = as_text(table.columns[table.headers.index(keys)]).drop_null().unique().to_pylist()
        roles = {**options.columns, keys: IGNORED}
        options = options.changed(key=max(first, key=len), columns=roles)
    if not placed:
        return ReadRequest(options, is_part=request.is_part), []
    placed = _under_headers(placed, table)
    # A key says that the cells are chosen options, and where a row of keys could stand.
    columns = {each.column: ItemInfo(each.column, key=each.key) for each in reversed(placed)}
    order = {header: k for k, header in enumerate(table.headers)}
    sheet = Sheet(
        sorted(columns.values(), key=lambda i: (order.get(i.name, 0), len(i.name), i.name))
    )
    return ReadRequest(options, is_part=request.is_part, read_before=sheet), placed


def _under_headers(placed: list[Placement], table: RawTable) -> list[Placement]:
    """With a header for each place, unless the headers are numbers themselves."""
    headers, items = Names("column", table.headers), {each.item for each in placed}
    numbers = {each.column for each in placed if each.column.isdecimal()}
    if not numbers or any(map(headers.find, numbers)):
        return placed
    last, are_named = max(map(int, numbers)), all(map(headers.find, items))
    if are_named and len({each.item for each in placed if each.column in numbers}) > last:
        return [each._replace(column=each.item) for each in placed]
    named = {headers.find(each.column) for each in placed}
    free, alike = [h for h in table.headers if h not in named], dict[str, list[str]]()
    for header, pattern in zip(free, families(free), strict=True):
        alike.setdefault(pattern, []).extend([header] * bool(pattern))
    places = [h for h in table.items if h in free] or max(alike.values(), key=len, default=[])
    # Q2 is the second question, also where a program has sorted it after Q19.
    by_number = {re.sub(r"\D", "", header).lstrip("0"): header for header in places}
    if are_named or len(by_number) < len(places) or not numbers <= by_number.keys():
        places = places if len(places) >= last else [f"item{k + 1}" for k in range(last)]
        by_number = {number: places[int(number) - 1] for number in numbers}
    return [each._replace(column=by_number.get(each.column, each.column)) for each in placed]


def in_one_file(placed: Sequence[Placement], columns: Sequence[str]) -> list[Placement]:
    """Of several files, one may hold the items that are alike in all forms, such as the essays."""
    present, n_forms = Names("column", columns), len({each.form for each in placed})
    counts = Counter(each._replace(form="") for each in placed)
    alike = {each.item: each for each, count in counts.items() if count == n_forms}
    here = [each for each in alike.values() if present.find(each.column)]
    if here and len(here) == len(columns):
        return here
    return [p for p in placed if not columns or p.item not in alike or present.find(p.column)]


def by_form(
    cells: Cells,
    placed: Sequence[Placement],
    table: RawTable,
    file: str,
    request: ReadRequest,
    vocabulary: Vocabulary,
) -> Cells:
    """With each person's cells under the items, and in the options, that their form gives them."""
    keys = column_of_keys(table, request)
    if placed:
        header, forms = _forms_taken(cells, {each.form for each in placed}, file, request)
    else:
        assert cells.persons is not None
        header = keys or table.versions
        forms = cells.persons[header].map(as_name).to_numpy()
        placed, forms = _as_the_file_says(cells.names, forms, bool(keys), request)
        cells.persons = cells.persons.assign(**{header: forms})
    by_item: dict[str, list[Placement]] = {}
    for each in placed:
        by_item.setdefault(each.item, []).append(each)
    item_keys = {name: key_of(some) for name, some in by_item.items()}
    form_names, position = (
        Names("form", {each.form: None for each in placed}),
        {n: k for k, n in enumerate(by_item)},
    )
    columns, tokens = Names("column", cells.names), np.flatnonzero(cells.counts.any(axis=1))
    shape = len(form_names.names) + 1, len(cells.names)
    items, new_tokens = (
        np.full(shape, -1, np.int32),
        np.tile(np.arange(len(cells.counts)), (*shape, 1)),
    )
    # Cells that hold zeros are scores, which have no options to put in order.
    are_options = not cells.counts[ONE - 1 : ONE].any()
    variables, taken = (
        dict[str, Variable](),
        _positions(forms, form_names, np.diff(cells.starts), header),
    )
    for each in placed:
        form, column = form_names.names.index(each.form), columns.find(each.column)
        if column is None:
            if (taken == form).any():
                raise OgiveError(
                    f"The item sheet has {each.item} in the column {each.column!r}, which"
                    f" {table.name} lacks. Give its header or its place in the sheet's 'column'."
                    f" The headers are {listing(table.headers)}."
                )
            continue
        items[form, k := cells.names.index(column)] = position[each.item]
        about = cells.variables.get(column, Variable())
        variables[each.item] = about._replace(key="|".join(item_keys[each.item]) if keys else "")
        if are_options and (options := each.options(item_keys[each.item])):
            words = (renamed(vocabulary.words[token], options) for token in tokens)
            new_tokens[form, k, tokens] = [vocabulary.token(word, column) for word in words]
    owners, of_cells = cells.owners, taken.repeat(np.diff(cells.starts))
    new_items = items[of_cells, cells.item_index]
    notes = [f"The columns became items by the form in {header!r}."] * bool(header)
    if not request.sheet and len(by_item) > len(cells.names):
        notes.append(
            "Each form has items of its own, and the forms are taken to have been handed out at"
            " random. An item sheet with form, column and item says which are the same."
        )
    if strays := np.count_nonzero(cells.tokens[new_items < 0] != BLANK):
        notes.append(
            f"Marks in columns that a person's form does not use are left out: {strays:,}."
        )
    unordered = frozenset[str]()
    if any(each.options(item_keys[each.item]) for each in placed if not each.order):
        unordered = frozenset(
            n for n, some in by_item.items() if some[1:] and not any(p.order for p in some)
        )
        notes.append(
            "Keys differ between forms. Without their `order`, wrong options are mixed up."
        )
    cells = replace(
        cells,
        tokens=new_tokens[of_cells, cells.item_index, cells.tokens].astype(
            np.min_scalar_type(len(vocabulary.words))
        ),
        names=[*by_item],
        has_keys=bool(keys),
        unordered=unordered,
        variables=variables if keys or cells.variables else {},
        notes=(*cells.notes, *notes),
        roles={
            **cells.roles,
            **(
                {
                    header: ColumnRole(
                        FORM, "it says each one's form", header == request.options.form
                    )
                }
                if header
                else {}
            ),
        },
    ).moved(owners, new_items, cells.n_persons)
    given = np.bincount(taken[np.diff(cells.starts) > 0], minlength=len(items))
    if cells.ids is None:
        cells.n_cells = np.bincount(
            items[items >= 0], given[np.nonzero(items >= 0)[0]], len(by_item)
        ).astype(int)
    new_index, names, others = chosen_among(cells.names, request, None)
    return replace(cells.only(new_index[:-1], names), set_aside={**cells.set_aside, **others})


def _forms_taken(
    cells: Cells, forms: set[str], file: str, request: ReadRequest
) -> tuple[str, Sequence[str]]:
    """The column that was named, or else the only one that holds the sheet's forms."""
    named, known = request.options.form, Names("form", forms)
    persons = pd.DataFrame() if cells.persons is None else cells.persons
    if forms == {""} or (len(forms) == 1 and named is None):
        return "", [*forms] * cells.n_persons
    if named == "file" and named not in persons:
        return "", [file] * cells.n_persons
    if named not in (None, NONE):
        found = [persons.columns[find_column([*persons.columns], named, "form", "the responses")]]
    else:
        seen = {h: {*map(as_name, c.head(1000).dropna().unique())} for h, c in persons.items()}
        found = [
            h
            for h, values in seen.items()
            if len(values) == len(forms) and all(map(known.find, values))
        ]
    if len(found) != 1:
        raise OgiveError(
            f"The item sheet has the forms {listing(sorted(forms))}. Name the column that says"
            f" which a person took ({option('form')}), one of"
            f" {listing(found or persons.columns) or 'none'}; or if each file is a form of that"
            f" name, {option('form', 'file')}."
        )
    return found[0], persons[found[0]].map(as_name).tolist()


def _positions(forms: Sequence[str], known: Names, sizes: Integers, header: str) -> Integers:
    """Each person's form. Someone without a form or an answer has the one after the last."""
    codes, seen = pd.factorize(np.array(forms, object))
    found = np.array(
        [-1 if (name := known.find(form)) is None else known.names.index(name) for form in seen]
    )
    if (lost := (found[codes] < 0) & (sizes > 0)).any():
        raise OgiveError(
            f"Row {lost.argmax() + 1:,} has answers, and {forms[lost.argmax()] or 'nothing'} as its"
            f" form{header and f' in {header!r}'}. Give it one of {listing(known.names)}."
        )
    return np.where(found < 0, len(known.names), found)[codes]


def _as_the_file_says(
    columns: Sequence[str], forms: Sequence[str], are_keys: bool, request: ReadRequest
) -> tuple[list[Placement], Sequence[str]]:
    """Only a sheet or a Scale can say which columns of two forms are one item."""
    seen = [*filter(None, dict.fromkeys(forms))]
    numbers: Mapping[str, str] = (
        {key: str(k) for k, key in enumerate(sorted(seen), 1)} if are_keys else {}
    )
    listed = request.listed
    is_listed = listed is not None and any(map(listed.names.find, columns))
    if is_listed and not are_keys:
        raise OgiveError(
            f"The export has the versions {listing(seen)}, whose questions may differ. Give the"
            " item sheet a row for each item in each form (form, column, item); or if they are the"
            f" same questions in the same order, say {option('form', 'none')}."
        )
    is_one = are_keys and (is_listed or len(seen) == 1)
    placed = [
        Placement(name, column, column if is_one else f"{column} ({name})", key)
        for form in seen
        for name in [numbers.get(form, form)]
        for column, key in zip(
            columns, parse_keys(form) if are_keys else [()] * len(columns), strict=False
        )
    ]
    return placed, [numbers.get(form, form) for form in forms]
