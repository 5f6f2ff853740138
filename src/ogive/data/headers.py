"""Finding columns by their headers, whatever their case and punctuation."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from unicodedata import normalize

import pandas as pd

from ogive.common.names import Names
from ogive.common.questions import option
from ogive.errors import OgiveError, listing
from ogive.roles.names import plain

# Each column's own name, and its other names, the likeliest first.
Synonyms = Mapping[str, Sequence[str]]


def match_headers(headers: Iterable[Hashable], synonyms: Synonyms) -> dict[str, Hashable]:
    """The header that stands for each of the names that are present."""
    spellings: dict[str, list[Hashable]] = {}
    for header in headers:
        spellings.setdefault(plain(header), []).append(header)
    found = {}
    for name, others in synonyms.items():
        words = (plain(word) for word in (name, *others))
        matches = next((spellings.pop(word) for word in words if word in spellings), [])
        if len(matches) > 1:
            raise OgiveError(
                f"The columns {listing(map(repr, matches))} all mean {name!r}. Keep one of them."
            )
        if matches:
            found[name] = matches[0]
    return found


def standardised(
    table: pd.DataFrame, synonyms: Synonyms, required: Collection[str] = (), what: str = "table"
) -> pd.DataFrame:
    """The table with its known columns under their own names. Other columns stay as they are."""
    found = match_headers(table.columns, synonyms)
    for name in required:
        if name not in found:
            raise OgiveError(
                f"The {what} has no column {name!r}. Its columns are {listing(table.columns, 12)}."
                f" Name one of them {name!r}."
            )
    return table.rename(columns={header: name for name, header in found.items()})


def refuse_repeated_headers(headers: Sequence[str], source: str) -> None:
    if len(set(headers)) == len(headers):
        return
    if repeated := [header for header, count in Counter(headers).items() if header and count > 1]:
        raise OgiveError(
            f"Duplicate column names in {source}: {listing(map(repr, repeated))}. Give each"
            " column a name of its own."
        )


def refuse_twins(names: Iterable[str], what: str, remedy: str) -> None:
    """Names that differ only in letter case or a final stop may be one name or two."""
    first: dict[str, str] = {}
    for name in names:
        twin = first.setdefault(normalize("NFKC", name).casefold().rstrip("."), name)
        if twin != name:
            raise OgiveError(f"The {what} {twin!r} and {name!r} are nearly the same. {remedy}")


def find_column(headers: Sequence[str], name: str, keyword: str, source: str) -> int:
    """The position of the column that the user named with `keyword`."""
    if (position := column_named(headers, name)) is None:
        raise OgiveError(
            f"There is no column {name!r} ({option(keyword)}) in {source}. Its columns are"
            f" {listing(headers, 12) or 'all items'}."
        )
    return position


def column_named(headers: Sequence[str], name: str) -> int | None:
    found = name if name in headers else Names("column", headers).find(name)
    return None if found is None else headers.index(found)
