"""What the population model is given beside the answers: background, schools and subscales."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ogive.common.arrays import Integers
from ogive.common.files import paths_among
from ogive.common.findings import Finding
from ogive.common.names import Names
from ogive.data.columns import as_name
from ogive.data.headers import refuse_repeated_headers
from ogive.data.layouts.persons import person_table
from ogive.data.request.attributes import members_by_value
from ogive.data.request.options import NONE, Options
from ogive.data.responses import SCORED, Responses, in_both_versions
from ogive.data.tables import load_table
from ogive.design.recognition import DesignColumns
from ogive.errors import OgiveError, listing
from ogive.roles import table as roles
from ogive.roles.names import names_an_id
from ogive.roles.persons import FEWEST_UNITS
from ogive.roles.table import ColumnTable
from ogive.scale import Scale
from ogive.scale.entries import attribute_values

MOST_SUBSCALES = 16
WHOLE_SCALE = "all"


def read_persons(source: Any, labelled: Iterable[object] = ()) -> pd.DataFrame:
    """A table with a row for each person. Codes that a file declares missing are missing, and the
    `labelled` columns hold its labels."""
    if isinstance(source, pd.DataFrame):
        refuse_repeated_headers([*map(str, source.columns)], "the table")
        return source.rename(columns=str).reset_index(drop=True)
    table = load_table(source, None, names_an_id).tidied()
    refuse_repeated_headers(table.headers, table.name)
    persons = person_table(table, range(len(table.headers)), Options.of({}))
    assert persons is not None
    for name in filter(None, map(Names("column", table.variables).find, labelled)):
        labels = table.variables[name].value_labels
        if labels and persons[name].dropna().isin(labels).all():
            persons[name] = pd.Categorical(
                persons[name].map(labels), dict.fromkeys(labels.values())
            )
    return persons


def with_background(data: Responses, source: Any) -> tuple[Responses, list[Finding]]:
    """With the further columns of another table, matched by ID."""
    table, own = read_persons(source), data.persons
    names = Names("column", table.columns)
    if data.ids is None or own is None or (key := names.find(data.ids.name)) is None:
        raise OgiveError(
            "The background is matched by ID, and needs the responses' column of IDs under the "
            f"same name. Name it with id= (--id). The background has: {listing(table.columns)}."
        )
    both = {name: header for header in own if (name := names.find(header)) is not None}
    # IDs may start anew in each country or school.
    keys = {key: data.ids}
    if not (table[key].is_unique and data.ids.is_unique):
        keys |= {
            name: own[header] for name, header in both.items() if own[header].dtype.kind != "f"
        }
    theirs = pd.MultiIndex.from_arrays([table[name].map(as_name) for name in keys])
    ours = pd.MultiIndex.from_arrays([cells.map(as_name) for cells in keys.values()])
    if not (theirs.is_unique and ours.is_unique):
        raise OgiveError(
            f"Some {key} stands twice. Give each person one row, and an ID of their own."
        )
    if ((rows := theirs.get_indexer(ours)) < 0).all():
        raise OgiveError(f"No {key} of the background is among the responses. Check both files.")
    added = table.drop(columns=[*{key, *both}]).reindex(rows).set_axis(own.index)
    fields = {"persons": own.join(added), "read_from": data.read_from + paths_among(source)}
    message = f"Persons without a row of background, which counts as missing: {(rows < 0).sum():,}."
    findings = [Finding("no-background", message, "warning")] * bool((rows < 0).any())
    return in_both_versions(data, lambda version: replace(version, **fields)), findings


def random_units(
    data: Responses, table: ColumnTable, asked: str | None, design: DesignColumns
) -> tuple[Integers, list[str]]:
    """Each person's unit of the random effect, and the columns that tell the units apart.

    By default these are the classes within the schools, or else the halves of jackknife zones.
    """
    school = design.cluster if isinstance(design.cluster, str) else table.first(roles.CLUSTER)
    columns = [school, table.first(roles.CLASS)]
    if asked is not None:
        is_class = asked != NONE and data.column(asked).name == columns[1]
        columns = [] if asked == NONE else columns if is_class else [asked]
    elif not any(columns):
        columns = [name for name in design.jackknife or () if isinstance(name, str)]
    cells = {own.name: own for own in map(data.column, filter(None, columns))}
    if cells:
        groups = pd.DataFrame(cells).groupby([*cells], dropna=False, observed=True, sort=False)
        if asked is not None or design.cluster is not None or groups.ngroups >= FEWEST_UNITS:
            return groups.ngroup().to_numpy(), [*map(str, cells)]
    return np.zeros(data.n_persons, np.int64), []


def subscale_entries(scale: Scale, asked: Any) -> dict[str, Integers]:
    """The entries of each subscale, from an attribute of the items or from names → selectors."""
    if asked is None:
        return {WHOLE_SCALE: np.arange(len(scale.entries))}
    if isinstance(asked, Mapping):
        items = Names("item", scale.item_names, [item.type for item in scale.entries])
        found = {str(name): np.array(items.select(own), int) for name, own in asked.items()}
    else:
        sets = members_by_value(attribute_values(scale.entries, asked).tolist())
        found = {name: np.array(members) for name, members in sets.items()}
        Names("subscale", found).refuse_near_spellings()
    times = np.bincount(
        np.concatenate([np.zeros(0, int), *found.values()]), minlength=len(scale.entries)
    )
    scored = np.array([item.status == SCORED for item in scale.entries])
    found = {name: own for name, own in found.items() if scored[own].any()}
    if len(odd := np.flatnonzero((times != 1) & scored)):
        raise OgiveError(
            f"Each item belongs to one subscale, but {listing(scale.item_names[k] for k in odd)} "
            "to none or to several. Correct that, or leave them out with scale.select(...)."
        )
    if len(found) > MOST_SUBSCALES:
        raise OgiveError(
            f"{len(found):,} subscales are past the limit of {MOST_SUBSCALES}. Merge some."
        )
    return found
