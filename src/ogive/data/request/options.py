"""The keywords of `read`, checked and put in one form."""

import codecs
import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any

import numpy as np

from ogive.common.names import Names, as_list
from ogive.common.questions import option
from ogive.data.columns import as_name, spelling
from ogive.data.keywords import KEYWORDS, choices
from ogive.data.request.stated import as_keywords, column_roles, row_roles
from ogive.errors import OgiveError, listing, one_of
from ogive.roles.table import AS_KEYWORDS, FORM

COLUMN_RULES = ("weight", "frequency", "group", "item_group")
ROLES = ("id", *COLUMN_RULES)
CODES = ("omitted", "not_reached", "not_administered")
# For one of COLUMN_RULES: do without, whatever a Scale remembers.
NONE = "none"
_MOST_GROUP_COLUMNS = 8
_DEFAULTS = {
    **dict.fromkeys(KEYWORDS),
    **dict.fromkeys((*CODES, "pick", "exclude"), ()),
    **{"columns": {}, "rows": {}},
    **{"derive_not_reached": False, "omitted_as": "wrong", "not_reached_as": "wrong"},
}


class Options:
    """Each of the KEYWORDS is an attribute.

    Those that are `remembered` come from a Scale. A column among these need not be there.
    """

    def __init__(self, values: Mapping[str, Any], remembered: frozenset[str]) -> None:
        self.__dict__ = {**_DEFAULTS, **values}
        self.values, self.remembered = values, remembered

    if TYPE_CHECKING:

        def __getattr__(self, keyword: str) -> Any: ...

    @classmethod
    def of(cls, keywords: Mapping[str, Any], remembered: Mapping[str, Any] = {}) -> "Options":
        given = {k: _checked(k, value) for k, value in keywords.items() if value is not None}
        if "columns" in given:
            given = as_keywords(given["columns"]) | given
            given["columns"] = {h: r for h, r in given["columns"].items() if r not in AS_KEYWORDS}
        if given.get("form", NONE) not in (NONE, "file"):
            given["columns"] = {**given.get("columns", {}), given["form"]: FORM}
        if {"", "NA"} & set(given.get("omitted", ())):
            given["blank"] = "omitted"
        values = {k: _checked(k, value) for k, value in remembered.items()} | given
        options = cls(values, frozenset(values.keys() - given))
        if twice := [code for code in options.codes if options.codes.count(code) > 1]:
            raise OgiveError(f"The code {twice[0]!r} is declared as two kinds of missing answer.")
        if {"", "NA"} & set(options.not_reached):
            raise OgiveError(
                "A blank or NA cannot be the code of items not reached. Take blanks as omitted"
                f" ({option('blank', 'omitted')}) and add --derive-not-reached."
            )
        return options

    @property
    def given(self) -> set[str]:
        """The keywords that the user gave."""
        return self.values.keys() - self.remembered

    @property
    def codes(self) -> list[str]:
        """Those of all kinds of missing answer."""
        return [*self.omitted, *self.not_reached, *self.not_administered]

    @property
    def role_headers(self) -> list[str]:
        return [name for role in ROLES if role in self.values for name in self.headers_for(role)]

    def changed(self, **changes: Any) -> "Options":
        """With other values. None is as if the keyword had not been given."""
        values = {k: v for k, v in {**self.values, **changes}.items() if v is not None}
        return Options(values, self.remembered.difference(changes))

    def settings(self) -> dict[str, Any]:
        """The values, fit for JSON."""
        return {k: _recorded(k, self.values[k]) for k in KEYWORDS if k in self.values}

    def column_for(self, role: str) -> str | None:
        """The header named for one of ROLES, unless the values themselves were given."""
        value = getattr(self, role)
        return value if isinstance(value, str) and value != NONE else None

    def headers_for(self, role: str) -> list[str]:
        """As `column_for`, with the several headers that groups may have."""
        value, is_group = getattr(self, role), role in ("group", "item_group")
        if (name := self.column_for(role)) is not None:
            return [name, *_split(name)] if is_group and "," in name else [name]
        return list(value) if is_group and _could_be_headers(value) else []

    def chooses(self, names: Sequence[str], kinds: Sequence[str | None] = ()) -> list[bool]:
        """Which of these names `pick` and `exclude` let through."""
        if not (self.pick or self.exclude):
            return [True] * len(names)
        known = Names("item", names, kinds)
        picked, excluded = (
            {position for word in words for position in known.matching(word)}
            for words in (self.pick or ("*",), self.exclude)
        )
        return [k in picked and k not in excluded for k in range(len(names))]

    def refuse_idle_patterns(self, names: Sequence[str], kinds: Sequence[str | None] = ()) -> None:
        """A name or pattern that matches nothing is a slip."""
        known = Names("item", names, kinds)
        for keyword in "pick", "exclude":
            for pattern in getattr(self, keyword):
                if not known.matching(pattern):
                    raise OgiveError(
                        f"Unknown item name {pattern!r} ({option(keyword)}): it matches none of"
                        f" {listing(dict.fromkeys(names))}."
                    )


def were_values(setting: Any) -> bool:
    """Whether a recorded setting stands for values that were given in the place of a header."""
    return isinstance(setting, str) and re.fullmatch(r"\(\w+\)", setting) is not None


def _could_be_headers(value: Any) -> bool:
    is_short = isinstance(value, list | tuple) and 0 < len(value) <= _MOST_GROUP_COLUMNS
    return is_short and all(isinstance(word, str) for word in value) and len({*value}) == len(value)


def _checked(keyword: str, value: Any) -> Any:
    if keyword not in KEYWORDS:
        close = " or ".join(get_close_matches(keyword, KEYWORDS, 3))
        hint = f"Did you mean {close}?" if close else f"Reading takes: {listing(KEYWORDS, 30)}."
        raise OgiveError(f"Unknown keyword {keyword!r}. {hint}")
    if keyword in CODES:
        return tuple(dict.fromkeys(map(spelling, _split(value))))
    if keyword in ("columns", "rows"):
        return column_roles(value) if keyword == "columns" else row_roles(value)
    if keyword in ("pick", "exclude"):
        return tuple(filter(None, _split(value)))
    if words := choices(keyword):
        return one_of(re.sub("[_ ]", "-", str(value)), words, f"{keyword} setting")
    if keyword in ("full_credit", "derive_not_reached", "transpose"):
        return bool(value)
    if keyword in COLUMN_RULES and value is False:
        return NONE
    if keyword == "positions":
        return str(value).strip()
    if keyword == "encoding":
        return _encoding(value)
    if keyword == "rater" and not np.isscalar(value):
        raise OgiveError(
            f"The raters stand in one column ({option('rater')}). Where each task has its own, give"
            " each mark a row, with the person, the task and the rater."
        )
    names = *ROLES, "rater", "reference", "form", "item_column", "response_column", "points"
    return as_name(value) if keyword in names and np.isscalar(value) else value


def _split(value: Any) -> list[str]:
    """One value or several, where text may have commas between."""
    return [word.strip() for each in as_list(value) for word in as_name(each).split(",")]


def _encoding(name: str) -> str:
    try:
        return codecs.lookup(name).name.removesuffix("-sig")
    except LookupError:
        raise OgiveError(f"Unknown encoding {name!r}. Use a name such as cp1250.") from None


def _recorded(keyword: str, value: Any) -> Any:
    if isinstance(value, PathLike):
        return fspath(value)
    if keyword in ("columns", "rows"):
        return [f"{name}={role}" for name, role in value.items()]
    if keyword in (*CODES, "pick", "exclude") or ("group" in keyword and _could_be_headers(value)):
        return list(value)
    return value if isinstance(value, str | bool) else f"({type(value).__name__})"
