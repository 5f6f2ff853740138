"""The roles that a user states for columns and rows."""

import re
from collections.abc import Mapping
from typing import Any

from ogive.common.questions import option
from ogive.data.columns import as_name
from ogive.data.headers import standardised
from ogive.data.tables import read_table
from ogive.errors import OgiveError, listing, one_of
from ogive.roles.table import AS_KEYWORDS, GROUP, ITEM_COLUMN, ITEM_GROUP, role_named

_PAIR = re.compile(r"(.*?)=\s*([A-Za-z_ -]+)(?:,|$)", re.DOTALL)


def column_roles(given: Any) -> dict[str, str]:
    """From a mapping, pairs such as "sex=covariate", a table like columns.csv, or several such."""
    return {name: role_named(role) for name, role in _pairs(given)}


def row_roles(given: Any) -> dict[int, str]:
    pairs = _pairs(given)
    if not all(number.isdecimal() and int(number) for number, _ in pairs):
        raise OgiveError(f"Number the rows from 1 below the header ({option('rows', '1=key')}).")
    kinds = "key", "points", "ignored", "person"
    return {int(number): one_of(role, kinds, "role of a row") for number, role in pairs}


def _pairs(given: Any) -> list[tuple[str, Any]]:
    if isinstance(given, list | tuple):
        return [pair for each in given for pair in _pairs(each)]
    if isinstance(given, Mapping):
        return [(as_name(name), role) for name, role in given.items()]
    if isinstance(given, str) and "=" in given and not _PAIR.sub("", given):
        return [(as_name(name), role) for name, role in _PAIR.findall(given)]
    table = read_table(given, text=["column"])
    table = standardised(table, {"column": (), "role": ()}, ["column", "role"], "table of columns")
    return [*zip(map(as_name, table["column"]), map(as_name, table["role"]), strict=True)]


def as_keywords(roles: Mapping[str, str]) -> dict[str, str]:
    """Those that are another way to give a keyword, such as `weight`."""
    found = {role: [name for name in roles if roles[name] == role] for role in AS_KEYWORDS}
    for role, headers in found.items():
        if len(headers) > 1 and role not in (GROUP, ITEM_GROUP, ITEM_COLUMN):
            raise OgiveError(
                f"The columns {listing(headers)} all have the role {role}. Choose one."
            )
    return {role: ",".join(headers) for role, headers in found.items() if headers}
