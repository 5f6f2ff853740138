"""Reading and writing a table of parameters under a convention."""

import re
from collections.abc import Mapping, Sequence
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ogive.common.files import starts_with
from ogive.data.formats.text import as_utf8
from ogive.errors import OgiveError, listing, one_of
from ogive.models.catalogue import is_built_in
from ogive.models.family import Columns
from ogive.roles.names import plain
from ogive.scale.conventions import CONVENTIONS, Export
from ogive.scale.entries import BETWEEN_GROUPS, NAMED_BY_POSITION, Item
from ogive.scale.item_table import items_from
from ogive.scale.parameter_table import ITEM_COLUMNS, ParameterTable

LeftOut = tuple[tuple[str, str], ...]

# With all of these a table is one that ogive wrote, and what else it has describes the items.
_OWN_HEADERS = {"item", "model", "n", "slope", "difficulty", "intercept", "guess", "slip"}


def read_items(
    source: Any, convention: str, attributes: object = ()
) -> tuple[tuple[Item, ...], LeftOut, pd.DataFrame | None]:
    """The items, where some do not count, and a table of the groups if the source has any."""
    name, source, groups = _as_table(source, one_of(convention, CONVENTIONS, "convention"))
    asked = attributes.split(",") if isinstance(attributes, str) else attributes
    table, declared = ParameterTable.load(source).without(asked)
    if name == "ogive" and not table.words.keys() >= _OWN_HEADERS:
        headers = set(map(plain, table.words))
        signed = (
            n
            for n, c in CONVENTIONS.items()
            if any(map(re.compile(c.signature).fullmatch, headers))
        )
        name = next(signed, name)
    return *_items(table, name, declared), groups


def _as_table(source: Any, name: str) -> tuple[str, Any, pd.DataFrame | None]:
    """The convention, which a program's own file can show; a table; and any groups."""
    if isinstance(source, np.ndarray) and source.ndim == 2:
        return name, pd.DataFrame(dict(zip("abcd", source.T, strict=False))), None
    path = Path(source).expanduser() if isinstance(source, str | PathLike) else Path()
    files = {
        n: c.file for n, c in CONVENTIONS.items() if c.file and starts_with(path, c.file.start)
    }
    if not files:
        return name, source, None
    if name not in files and (name != "ogive" or len(files) > 1):
        raise OgiveError(
            f"{source} has the layout of {' or '.join(files)}. Name that convention"
            " (convention=, --from)."
        )
    name = name if name in files else next(iter(files))
    try:
        lines = as_utf8(path, None)[0].decode().splitlines()
        return name, *files[name].parse([line for line in lines if line.strip()])
    except OgiveError:
        raise
    except (ValueError, LookupError) as error:
        raise OgiveError(
            f"{source} begins as a {name} file, but a later row does not fit. Save it again."
        ) from error


def _items(
    table: ParameterTable, name: str, declared: Mapping[str, list[str]]
) -> tuple[tuple[Item, ...], LeftOut]:
    convention = CONVENTIONS[name]
    own = name == "ogive" and table.words.keys() >= _OWN_HEADERS
    found = convention.headers_in(table)
    if own:
        found = {header: usual for header, usual in found.items() if header == usual}
    _check_headers(table, found, name)
    reported = [h for h in table.words if re.fullmatch(convention.statistics, plain(h))]
    table = table.renamed(found)
    if convention.item_rows is not None:
        kept = convention.item_rows(table)
        table = table.rows(kept)
        declared = {header: list(compress(cells, kept)) for header, cells in declared.items()}
    table = convention.tidied(table).named("item", ITEM_COLUMNS)
    curves = convention.read(table)
    described = table.attributes({*found.values(), *reported, *ITEM_COLUMNS}, declared, own)
    if unread := [header for header, usual in found.items() if usual not in table.consulted]:
        raise OgiveError(
            f"In the {name} convention, {listing(unread)} cannot stand beside the table's other"
            " parameters. Keep one set of them."
        )
    lost = zip(table.names, table.groups("left_out"), strict=True)
    left_out = tuple((item, g) for item, cell in lost if cell for g in cell.split(BETWEEN_GROUPS))
    return items_from(table, curves, described), left_out


def write_items(
    entries: Sequence[Item], columns: Columns, items: pd.DataFrame, convention: str
) -> pd.DataFrame:
    """A Scale's table of `items`, with its parameter `columns` in a convention."""
    name = one_of(convention, CONVENTIONS, "convention")
    export, write = Export(entries, columns, name), CONVENTIONS[name].write
    if write is None and name != "ogive":
        written = ["ogive", *(other for other, entry in CONVENTIONS.items() if entry.write)]
        raise OgiveError(f"The {name} convention is only read. Write one of: {listing(written)}.")
    if write is None:
        if not all(is_built_in(item.family) for item in entries):
            raise OgiveError("No table can express a curve of your own. Save it as scale.json.")
        return items
    kept = items.filter(["item", "group", "full_credit", "left_out", NAMED_BY_POSITION[0]])
    return kept.assign(**write(export))


def _check_headers(table: ParameterTable, found: Mapping[str, str], convention: str) -> None:
    """Refuse a table whose parameters the convention would miss or misread."""
    # A program's file has headers such as `status`, which other tables use in their own sense.
    if CONVENTIONS[convention].file and found:
        return
    known = set().union(*(c.headers_in(table) for c in CONVENTIONS.values() if not c.file))
    lettered = [header for header in table.words if header in known]
    stray = [] if convention == "ogive" else [h for h in lettered if h not in found]
    if found and not stray:
        return
    if not lettered:
        raise OgiveError(
            f"The table has no item parameters: its columns are {listing(table.words)}. "
            "Give a Scale, or a table with the columns item, slope and difficulty."
        )
    cause = (
        f"The {convention} convention has no column {listing(stray)}."
        if stray
        else f"The columns {listing(lettered)} mean different things in different programs."
    )
    raise OgiveError(
        f"{cause} Say which convention the table follows ({', '.join(CONVENTIONS)}): "
        "Scale.from_table(table, convention=...), or `ogive convert TABLE --from ...`."
    )
