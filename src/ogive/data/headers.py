"""What headers mean, whatever their case and punctuation, and which name no item."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from unicodedata import normalize

import numpy as np
import pandas as pd

from ogive.common.names import Names
from ogive.errors import OgiveError, listing

# Each column's own name, and its other names, the likeliest first.
Synonyms = Mapping[str, Sequence[str]]

ITEM = ("item_id", "item_name", "item_code", "question", "question_id", "name", "variable")
TYPE = ("item_type", "format", "item_format")
OPTIONS = ("n_options", "number_of_options", "num_options", "choices", "n_choices", "alternatives")

_PUNCTUATION = re.compile(r"[\W_]+")

_WHO = (
    *("student", "person", "subject", "respondent", "examinee", "candidate", "participant"),
    *("user", "learner", "pupil", "case", "testtaker", "model"),
)
_FORMS = ("{}id", "id{}", "{}", "{}number", "{}no")
# Plain headers of persons' IDs, the likeliest first.
ID_HEADERS = (
    *("id", "idstud", "cntstuid"),
    *(form.format(who) for form in _FORMS for who in _WHO),
    *("pid", "uid", "sid", "name", "studentname"),
    *("idnumber", "username", "email", "emailaddress"),
)
ROW_NAMES = ("", "unnamed0", "indexlevel0", "index", "row", "rownames", "rowid")
FREQUENCIES = ("freq", "frequency", "count", "counts", "n")
WEIGHTS = re.compile(r"(?!jk|rep)[a-z]*(wgt|weight|wt)s?|w")

_ID_HEADERS = frozenset(ID_HEADERS + ROW_NAMES)
_DESCRIPTORS = re.compile(
    r"((student|user|candidate)?(first|last|full|sur|given|family|middle|nick|display)?|vor|nach)"
    r"names?|prénom|apellidos?|(student|user)?e?mail(add?ress?e?)?"
    r"|sex|gender|female|male|age|grade|ethnicity|language"
    r"|(country|cnt|cty|region|state|school|class|classroom|teacher|group|cohort|booklet|book"
    r"|form|version|site|stratum|cluster)(id|name|code)?|file|year|date|timestamp|duration"
    r"|(total|sum|raw)(score)?|score|percent|(true)?(theta|ability)|comments?|notes?|remarks?"
    r"|[a-z]*(wgt|weight)(s|fac|adj)?\d*|wt|wfstu?r?wt\d*|pv\d+[a-z]*"
    # IEA's identifiers, tracking variables, jackknife codes and plausible values.
    r"|id(cntry|pop|grader?|book|school|class)|it(sex|lang\w*)|jkc?(zone|rep)|[ab]s[msr][a-z]{3}0[1-5]"
)


@lru_cache(2**16, typed=True)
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


def pattern_of(header: str) -> str:
    """What selects a column and its like for other questions: Q*_time for Q1_time."""
    return re.sub(r".+ (?=\[[^\]]+\]$)|\d+", "*", header)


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


def option(keyword: str, value: object = None) -> str:
    """A keyword of `read` as the library and the command spell it, for messages."""
    flag = "--" + keyword.replace("_", "-")
    if value is None:
        return f"{keyword}=, {flag}"
    return f"{keyword}={value!r}, {flag} {shlex.quote(str(value))}"


def names_an_id(header: str) -> bool:
    # An item may be named by a sign alone, such as + or ÷.
    return plain(header) in _ID_HEADERS if plain(header) else header in ("", "#", "%")


def names_a_cluster(header: str) -> bool:
    """Such labels are no numbers: class 1.1 of one file is not class 1.10 of the next."""
    return bool(re.fullmatch("(id)?(school|class(room)?|cluster|stratum|psu)(id)?", plain(header)))


@lru_cache(2**16)
def describes_persons(header: str) -> bool:
    """Whether this is one of the usual headers of something other than an item."""
    return names_an_id(header) or _DESCRIPTORS.fullmatch(plain(header)) is not None


def could_identify(cells: pd.Series) -> bool:
    """Whether a column has a whole number or a word of its own for each person."""
    # A questionnaire has hundreds of columns of fractions, which their first cell gives away.
    if len(cells) < 2 or (isinstance(first := cells.iat[0], float | np.floating) and first % 1):
        return False
    if plain(cells.name) in FREQUENCIES or not cells.head(1000).is_unique:
        return False
    if cells.dtype.kind == "f":
        kind_fits = bool((cells % 1 == 0).all())
    else:
        kind_fits = cells.dtype.kind in "iu" or pd.api.types.is_string_dtype(cells)
    # Among a few persons, answers may all differ by chance.
    by_chance = len(cells) <= 10 and any(len(str(cell).removesuffix(".0")) == 1 for cell in cells)
    return kind_fits and not by_chance and not cells.hasnans and all_differ(cells)


def all_differ(cells: pd.Series) -> bool:
    # An Index sees at once that rising numbers differ, but is slower on text.
    return bool((pd.Index(cells) if cells.dtype.kind in "iu" else cells).is_unique)
