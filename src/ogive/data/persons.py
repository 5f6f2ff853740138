"""The columns that describe persons: IDs, weights, groups and the rest."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats
from ogive.data.columns import Table, Variable, as_name
from ogive.data.headers import find_column, option, plain, refuse_twins
from ogive.data.options import ROLES, Options, matching
from ogive.data.roles import ID_HEADERS, ROW_NAMES, could_identify, describes_persons, names_an_id
from ogive.data.tables import numbers
from ogive.errors import OgiveError, one_of

# The column that names each person's file.
FILE = "file"


def role_positions(headers: Sequence[str], options: Options, source: str) -> dict[str, int]:
    named = {role: name for role in ROLES if (name := options.column_for(role)) is not None}
    if plain(named.get("group")) == FILE and FILE not in map(plain, headers):
        del named["group"]
    return {role: find_column(headers, name, role, source) for role, name in named.items()}


def person_table(table: Table, positions: Sequence[int], options: Options) -> pd.DataFrame | None:
    if not positions:
        return None
    roles = role_positions(table.headers, options, table.name)
    columns = {}
    for position in positions:
        header, is_group = table.headers[position], position == roles.get("group")
        cells = table.series(
            position, text=is_group or position == roles.get("id") or names_an_id(header)
        )
        if header in table.variables:
            cells = _labelled(cells, table.variables[header], is_group)
        columns[header or f"Unnamed: {position}"] = cells
    return pd.DataFrame(columns, copy=False)


def person_fields(persons: pd.DataFrame | None, options: Options, n_persons: int) -> dict[str, Any]:
    """The fields of Responses that weight, frequency and group fill."""
    fields: dict[str, Any] = {}
    for role, name in ("weight", "weights"), ("frequency", "frequencies"):
        if getattr(options, role) is not None:
            fields[name] = _weights(_column(persons, options, role, n_persons), role)
    if options.group is not None:
        cells = _column(persons, options, "group", n_persons)
        fields["group_index"], fields["group_names"] = _groups(cells)
    return fields


def with_reference_first(group_index: Any, names: Sequence[str], reference: str) -> dict[str, Any]:
    if group_index is None:
        raise OgiveError(f"A reference group needs a column of groups ({option('group')}).")
    first = names.index(
        reference if reference in names else one_of(reference, names, "reference group")
    )
    order = [first, *(k for k in range(len(names)) if k != first)]
    return {
        "group_index": np.argsort(order).astype(np.int32)[group_index],
        "group_names": tuple(names[k] for k in order),
    }


def id_column(
    persons: pd.DataFrame | None, options: Options, n_persons: int = 0
) -> pd.Series | None:
    """The IDs that were named, else a column that has one for each person."""
    if options.id is not None:
        return _as_ids(_column(persons, options, "id", n_persons))
    if persons is None:
        return None
    headers = list(persons.columns)
    taken = [plain(name) for role in ROLES if (name := options.column_for(role))]
    excluded = matching(headers, options.exclude)
    free = {
        plain(h): h
        for h, no in zip(headers, excluded, strict=True)
        if not no and plain(h) not in taken
    }
    named = [persons[free[word]] for word in ID_HEADERS if word in free]
    unknown = (persons[header] for header in free.values() if not describes_persons(header))
    row_names = (persons[free[word]] for word in ROW_NAMES if word in free)
    likeliest = chain(
        filter(_is_unique, named),
        named,
        filter(could_identify, unknown),
        filter(_is_unique, row_names),
    )
    return next(map(_as_ids, likeliest), None)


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


def refuse_summary_rows(ids: pd.Series) -> None:
    """A scanner's row of keys, or a spreadsheet's row of totals, is no person."""
    for name in ids.iloc[[0, -1]].tolist() if ids.dtype.kind not in "iuf" else ():
        if plain(name) in ("key", "answerkey", "total", "totals", "sum", "mean", "average"):
            raise OgiveError(
                f"The row with {name!r} in column {ids.name!r} is no person's. Delete it; a key"
                f" goes in the item sheet or in {option('key')}."
            )


def refuse_repeated_ids(ids: pd.Series, persons: pd.DataFrame | None, groups: Any) -> None:
    """An ID may come again only in another file or group."""
    if ids.is_unique:
        return
    files = persons[FILE].to_numpy() if persons is not None and FILE in persons else 0
    within = pd.DataFrame({"id": ids.to_numpy(), "file": files, "group": groups})
    if (again := within.duplicated().to_numpy() & ids.notna().to_numpy()).any():
        raise OgiveError(
            f"Column {ids.name!r} has the ID {ids.iloc[again.argmax()]} twice, again in row"
            f" {again.argmax() + 1:,}. Keep one row for each person, or name the groups within"
            f" which IDs differ ({option('group')}), or leave out the ID ({option('id')})."
        )


def _column(persons: pd.DataFrame | None, options: Options, role: str, n_persons: int) -> pd.Series:
    value = getattr(options, role)
    if isinstance(value, str):
        headers = [] if persons is None else list(persons.columns)
        position = find_column(headers, value, role, "the persons' data")
        assert persons is not None
        return persons[headers[position]]
    if np.ndim(value) != 1 or len(value) != n_persons:
        raise OgiveError(
            f"{role}= needs a column's name, or a value for each of {n_persons:,} persons."
        )
    return pd.Series(value, name=getattr(value, "name", None) or role).reset_index(drop=True)


def _is_unique(cells: pd.Series) -> bool:
    return bool(cells.is_unique)


def _as_ids(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind == "f" and (cells.abs() < 2**53).all() and (cells % 1 == 0).all():
        cells = cells.astype(np.int64)
    return cells.rename("id") if plain(cells.name) == "unnamed0" else cells


def _labelled(cells: pd.Series, variable: Variable, is_group: bool) -> pd.Series:
    """Groups under their labels; in other columns, missing codes as missing."""
    labels = variable.value_labels
    if (
        is_group
        and labels
        and cells.isin(labels).all()
        and len(set(labels.values())) == len(labels)
    ):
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
    return values


def _groups(cells: pd.Series) -> tuple[Any, tuple[str, ...]]:
    codes, values = pd.factorize(cells, sort=isinstance(cells.dtype, pd.CategoricalDtype))
    if codes.min() < 0:
        raise OgiveError(
            f"Column {cells.name!r} has no value in row {codes.argmin() + 1:,}. Every person needs"
            " a group: fill it in, or delete the row."
        )
    merged, names = pd.factorize(np.array([as_name(value) for value in values.tolist()], object))
    refuse_twins(names, "groups", f"Spell them alike in {cells.name!r}, or name them apart.")
    return merged.astype(np.int32)[codes], tuple(names)
