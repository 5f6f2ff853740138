"""What a column's header and values say of its part in the data."""

import re

import pandas as pd

from ogive.data.headers import plain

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
)
ROW_NAMES = ("", "unnamed0", "indexlevel0", "index", "row", "rownames", "rowid")
FREQUENCIES = ("freq", "frequency", "count", "counts", "n")
WEIGHTS = re.compile(r"(?!jk|rep)[a-z]*(wgt|weight|wt)s?|w")

_ID_HEADERS = frozenset(ID_HEADERS + ROW_NAMES)
_DESCRIPTORS = re.compile(
    r"(first|last|full|sur)name|e?mail|sex|gender|female|male|age|grade|ethnicity|language"
    r"|(country|cnt|cty|region|state|school|class|classroom|teacher|group|cohort|booklet|book"
    r"|form|version|site|stratum|cluster)(id|name|code)?|file|year|date|timestamp|duration"
    r"|(total|sum|raw)(score)?|score|percent|(true)?(theta|ability)|comments?|notes?|remarks?"
    r"|[a-z]*(wgt|weight)(s|fac|adj)?\d*|wt|wfstu?r?wt\d*|pv\d+[a-z]*"
    # IEA's identifiers, tracking variables, jackknife codes and plausible values.
    r"|id(cntry|pop|grader?|book|school|class)|it(sex|lang\w*)|jkc?(zone|rep)|[ab]s[msr][a-z]{3}0[1-5]"
)


def names_an_id(header: str) -> bool:
    # An item may be named by a sign alone, such as + or ÷.
    return plain(header) in _ID_HEADERS if plain(header) else header in ("", "#", "%")


def describes_persons(header: str) -> bool:
    """Whether this is one of the usual headers of something other than an item."""
    return names_an_id(header) or _DESCRIPTORS.fullmatch(plain(header)) is not None


def could_identify(cells: pd.Series) -> bool:
    """Whether a column has a whole number or a word of its own for each person."""
    if plain(cells.name) in FREQUENCIES or len(cells) < 2 or not cells.head(1000).is_unique:
        return False
    if cells.dtype.kind == "f":
        kind_fits = bool((cells % 1 == 0).all())
    else:
        kind_fits = cells.dtype.kind in "iu" or pd.api.types.is_string_dtype(cells)
    # Among a few persons, answers may all differ by chance.
    by_chance = len(cells) <= 10 and any(len(str(cell).removesuffix(".0")) == 1 for cell in cells)
    return kind_fits and not by_chance and not cells.hasnans and cells.is_unique
