"""The columns that describe persons: IDs, weights, groups and the rest."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats, Integers, Mask
from ogive.common.names import Names
from ogive.common.questions import Question, option
from ogive.data.columns import RawTable, Variable, as_name
from ogive.data.headers import column_named, find_column, refuse_twins
from ogive.data.layouts.cells import Cells
from ogive.data.request.options import NONE, ROLES, Options
from ogive.data.responses import ONE_GROUP, Responses
from ogive.data.tables import numbers
from ogive.errors import OgiveError
from ogive.roles.derived import levels_differ
from ogive.roles.names import CLASSES, SCHOOLS, describes_persons, names_an_id, plain
from ogive.roles.persons import all_differ, likeliest_ids
from ogive.roles.table import COVARIATE, ID, LABEL, ColumnRole

# The column that names each person's file.
FILE = "file"
_ENOUGH_REPEATS = 30
_GROUPS = ("group", "item_group")
# Sums of squares of weights must neither overflow nor vanish.
_RANGES = {"weight": (1e-100, 1e100), "frequency": (1e-100, 1e12)}


def role_positions(headers: Sequence[str], options: Options, source: str) -> dict[int, str]:
    """The columns that were named, each with its role."""
    return {
        position: role
        for role in reversed(ROLES)
        if role in options.values
        for position in _positions(headers, options, role, source)
    }


def person_table(
    table: RawTable, positions: Sequence[int], options: Options
) -> pd.DataFrame | None:
    if not positions:
        return None
    roles = role_positions(table.headers, options, table.name)
    columns = {}
    for position in positions:
        header, is_group = table.headers[position], roles.get(position) in _GROUPS
        cells = table.series(
            position, text=is_group or roles.get(position) == "id" or names_an_id(header)
        )
        # Class 1.1 of one file is not class 1.10 of the next.
        if cells.dtype.kind == "f" and plain(header) in SCHOOLS + CLASSES:
            cells = table.series(position, text=True).where(cells.notna())
        if header in table.variables:
            cells = _labelled(cells, table.variables[header], is_group)
        columns[header or f"Unnamed: {position}"] = cells
    return pd.DataFrame(columns, copy=False)


def without_absent_columns(options: Options, persons: pd.DataFrame | None) -> Options:
    """A Scale's columns are used only where the data have them."""
    remembered = options.remembered.intersection(ROLES)
    absent = [role for role in remembered if not _positions(_headers(persons), options, role, "")]
    return options.changed(**dict.fromkeys(absent)) if absent else options


def person_fields(data: Responses, options: Options) -> dict[str, Any]:
    """The fields of Responses that weights, frequencies and groups fill."""
    fields: dict[str, Any] = {}
    for role, name in ("weight", "weights"), ("frequency", "frequencies"):
        if role in options.values:
            columns = _columns(data.persons, options, role, data.n_persons)
            fields[name] = _weights(columns[0], role) if columns else None
    index, names = data.group_index, data.group_names
    if options.group is not None:
        columns = _columns(data.persons, options, "group", data.n_persons)
        index, names = _groups(columns) if columns else (None, (ONE_GROUP,))
    if options.reference is not None:
        index, names = _with_reference_first(index, names, options.reference)
    if options.group is not None or options.reference is not None:
        fields |= {"group_index": index, "group_names": names}
    if options.item_group is not None:
        groups = np.zeros(data.n_persons, np.int32) if index is None else index
        found = _item_groups(data.persons, options, groups, names)
        fields["item_group_index"], fields["item_group_names"] = found
    return fields


def _item_groups(
    persons: pd.DataFrame | None, options: Options, groups: Integers, group_names: Sequence[str]
) -> tuple[Any, tuple[str, ...]]:
    """From columns, from values, from one name for everyone, or from a name for some groups."""
    given, name = options.item_group, options.column_for("item_group")
    if name is not None and not _positions(_headers(persons), options, "item_group", ""):
        pairs = (pair.rpartition("=") for pair in name.split(","))
        given = {group.strip() or "*": item_group for group, _, item_group in pairs}
    if not isinstance(given, Mapping):
        columns = _columns(persons, options, "item_group", len(groups))
        return _groups(columns) if columns else (None, ())
    taken, known = np.array(group_names, object), Names("group", group_names)
    # The first selector that fits a group decides.
    for selector, item_group in reversed([*given.items()]):
        taken[known.select(as_name(selector))] = as_name(item_group)
    codes, names = pd.factorize(taken)
    return codes.astype(np.int32)[groups], tuple(names)


def _with_reference_first(
    group_index: Any, names: Sequence[str], reference: str
) -> tuple[Any, tuple[str, ...]]:
    if group_index is None:
        raise OgiveError(f"A reference group needs a column of groups ({option('group')}).")
    first = names.index(Names("reference group", names).one(reference))
    order = [first, *(k for k in range(len(names)) if k != first)]
    return np.argsort(order).astype(np.int32)[group_index], tuple(names[k] for k in order)


def id_column(
    persons: pd.DataFrame | None, options: Options, n_persons: int = 0
) -> pd.Series | None:
    """The IDs that were named."""
    named = [] if options.id is None else _columns(persons, options, "id", n_persons)
    return next(map(_as_ids, named), None)


def with_ids(cells: Cells, options: Options) -> Cells:
    """With the role of the column that tells the rows of a wide table apart, and one row each."""
    if (persons := cells.persons) is not None and options.id is None:
        headers = persons.columns.tolist()
        named = options.changed(pick=(), exclude=(*options.exclude, *options.role_headers))
        free = [
            h for h in compress(headers, named.chooses(headers)) if _is_open(cells.roles.get(h))
        ]
        if found := likeliest_ids(persons, free):
            cells.roles = {**cells.roles, found[0]: ColumnRole(ID, found[1])}
    ids = ids_of(cells, options)
    if ids is None or options.attempt == "all" or all_differ(ids):
        return cells
    # An ID may come again in another file or group.
    within = _columns(persons, options, "group", len(ids)) if options.group is not None else []
    within += [persons[FILE]] if persons is not None and FILE in persons else []
    keys = pd.DataFrame(dict(enumerate(column.array for column in (ids, *within))))
    again = keys.duplicated(keep=options.attempt or "first").to_numpy() & ids.notna().to_numpy()
    if not again.any():
        return cells
    if options.attempt is None:
        if options.id is None and (reason := _why_different(cells, ids, again)):
            cells.notes += (f"Some of {ids.name!r} repeat, but each row is a person: {reason}.",)
            return cells
        raise Question(
            f"Column {ids.name!r} has the ID {ids.iloc[again.argmax()]} twice, again in row"
            f" {again.argmax() + 1:,}; {again.sum():,} rows repeat a person. Of several attempts,"
            " the first or the last can count, or all as persons of their own. If IDs start afresh"
            " in each group, name the groups instead; if the rows are different raters' marks, name"
            f" their column ({option('rater')}).",
            {
                "attempt": "all"
                if again.sum() < 3 and not re.search(r"[\d@]", str(ids[again].iloc[0]))
                else "first"
            },
        )
    owners, items = cells.owners, cells.item_index.astype(np.int32)
    place = (np.cumsum(~again) - 1).clip(0)
    cells = cells.moved(place[owners], np.where(again[owners], -1, items), int(place[-1]) + 1)
    cells.n_cells = np.minimum(cells.n_cells, np.count_nonzero(np.diff(cells.starts)))
    note = f"Of each person's rows the {options.attempt} counts, which leaves out {again.sum():,}."
    kept = persons if persons is None else persons[~again].reset_index(drop=True)
    return replace(cells, persons=kept, notes=(*cells.notes, note))


def _is_open(column: ColumnRole | None) -> bool:
    return column is None or (column.role in (COVARIATE, LABEL) and not column.stated)


def ids_of(cells: Cells, options: Options) -> pd.Series | None:
    found = cells.ids or options.id
    if found is None and cells.persons is not None:
        roles = ((header, cells.roles.get(header)) for header in cells.persons.columns)
        found = next((header for header, column in roles if column and column.role == ID), None)
    return id_column(cells.persons, options.changed(id=found), cells.n_persons)


def _why_different(cells: Cells, ids: pd.Series, again: Mask) -> str:
    """What shows that rows under one ID are different people, if anything does."""
    assert cells.persons is not None
    if not 0.1 < again.mean() < 0.9 and all(str(name).isalpha() for name in ids[again].unique()):
        return "people share a name"
    counts = np.diff(cells.starts)
    means = np.bincount(cells.owners, cells.tokens, len(ids)) / np.where(counts, counts, np.nan)
    if again.sum() < _ENOUGH_REPEATS or levels_differ(pd.factorize(ids)[0], means):
        return ""
    for header, column in cells.persons.items():
        is_coarse = header != ids.name and column.nunique() <= len(ids) / 10
        # Two or three levels under an unknown header may well number attempts.
        is_group = is_coarse and (column.nunique() > 3 or describes_persons(str(header)))
        if is_group and not pd.DataFrame({"id": ids, "in": column}).duplicated().any():
            return f"they start afresh in each {header}, and their answers are unrelated"
    return ""


def refuse_other_order(source: Any, options: Options) -> None:
    """A Series with the frame's rows in another order could be meant by label or by position."""
    for role in ROLES if isinstance(source, pd.DataFrame) else ():
        cells = getattr(options, role)
        differs = isinstance(cells, pd.Series) and not cells.index.equals(source.index)
        if differs and len(cells) == len(source) and cells.index.isin(source.index).all():
            raise OgiveError(
                f"The Series for {role}= has the table's rows in another order. Match them by"
                " label with .loc[table.index], or by position with .to_numpy()."
            )


def _headers(persons: pd.DataFrame | None) -> list[str]:
    return [] if persons is None else persons.columns.tolist()


def _positions(headers: Sequence[str], options: Options, role: str, source: str) -> list[int]:
    """The columns of a role; none where its value may be something other than headers."""
    names, name = options.headers_for(role), options.column_for(role)
    if name is not None and len(names) > 1:
        names = names[1:] if column_named(headers, name) is None else [name]
    may_lack = name is None or role in options.remembered or role == "item_group"
    if may_lack or (role == "group" and plain(name) == FILE):
        found = [column_named(headers, each) for each in names]
        return [] if None in found else [k for k in found if k is not None]
    return [find_column(headers, each, role, source) for each in names]


def _columns(
    persons: pd.DataFrame | None, options: Options, role: str, n_persons: int
) -> list[pd.Series]:
    value, headers, source = getattr(options, role), _headers(persons), "the persons' data"
    if persons is not None and (positions := _positions(headers, options, role, source)):
        return [persons[headers[position]] for position in positions]
    if isinstance(value, str) or np.ndim(value) != 1 or len(value) != n_persons:
        if isinstance(value, str) and value == NONE:
            return []
        for name in options.headers_for(role):
            find_column(headers, name, role, source)
        raise OgiveError(
            f"{role}= needs a column's name, or a value for each of {n_persons:,} persons."
        )
    return [pd.Series(value, name=getattr(value, "name", None) or role).reset_index(drop=True)]


def _as_ids(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind == "f" and (cells.abs() < 2**53).all() and (cells % 1 == 0).all():
        cells = cells.astype(np.int64)
    return cells.rename("id") if plain(cells.name) == "unnamed0" else cells


def _labelled(cells: pd.Series, variable: Variable, is_group: bool) -> pd.Series:
    """Groups under their labels; in other columns, missing codes as missing."""
    labels = variable.value_labels
    are_names = is_group and 0 < len(labels) == len(set(labels.values()))
    if are_names and cells.isin(labels).all():
        return cells.map(labels).astype(pd.CategoricalDtype(list(labels.values())))
    for lowest, highest in variable.missing_ranges:
        cells = cells.mask(cells.between(lowest, highest))
    return cells


def _weights(cells: pd.Series, role: str) -> Floats:
    values = np.array(numbers(cells, "data"))
    if not (fine := (values >= 0) & (values < np.inf)).all():
        row = int(fine.argmin())
        found = "no value" if np.isnan(values[row]) else f"{values[row]:g}"
        raise OgiveError(
            f"Column {cells.name!r} has {found} in row {row + 1:,}, but a {role} must be a finite"
            " number and cannot be negative. Correct it, or give 0 to leave the person out."
        )
    if not values.any():
        raise OgiveError(
            f"Every {role} in column {cells.name!r} is 0. Name another column ({option(role)})."
        )
    least, most = _RANGES[role]
    if (beyond := (values > most) | ((values < least) & (values > 0))).any():
        raise OgiveError(
            f"Column {cells.name!r} has {values[beyond.argmax()]:.3g} in row"
            f" {beyond.argmax() + 1:,}, but a {role} must be 0 or from {least:g} to {most:g}."
            " Correct it, or rescale the column."
        )
    return values


def _groups(columns: Sequence[pd.Series]) -> tuple[Any, tuple[str, ...]]:
    """A group for each combination that occurs, named as KOR/female."""
    index, names = _groups_in(columns[0])
    for within, others in map(_groups_in, columns[1:]):
        index, pairs = pd.factorize(index.astype(np.int64) * len(others) + within, sort=True)
        names = tuple(f"{names[k // len(others)]}/{others[k % len(others)]}" for k in pairs)
    return index.astype(np.int32, copy=False), names


def _groups_in(cells: pd.Series) -> tuple[Any, tuple[str, ...]]:
    codes, values = pd.factorize(cells, sort=isinstance(cells.dtype, pd.CategoricalDtype))
    if codes.min() < 0:
        raise OgiveError(
            f"Column {cells.name!r} has no value in row {codes.argmin() + 1:,}. Every person needs"
            " a group: fill it in, or delete the row."
        )
    merged, names = pd.factorize(np.array([as_name(value) for value in values.tolist()], object))
    refuse_twins(names, "groups", f"Spell them alike in {cells.name!r}, or name them apart.")
    return merged.astype(np.int32)[codes], tuple(names)
