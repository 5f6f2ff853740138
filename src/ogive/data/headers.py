"""Finding columns by what they mean, whatever their case and punctuation."""

import re
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence

import pandas as pd

from ogive.errors import OgiveError, listing

# Each column's own name, and its other names, the likeliest first.
Synonyms = Mapping[str, Sequence[str]]

ITEM = ("item_id", "item_name", "item_code", "question", "question_id", "name", "variable")
TYPE = ("item_type", "format", "item_format")
OPTIONS = ("n_options", "number_of_options", "num_options", "choices", "n_choices", "alternatives")

_PUNCTUATION = re.compile(r"[\W_]+")


def plain(header: object) -> str:
    """A header without case, spaces or punctuation."""
    return _PUNCTUATION.sub("", str(header)).casefold()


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
