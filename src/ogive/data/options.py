"""The keywords of `read`, checked and put in one form."""

import codecs
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from difflib import get_close_matches
from fnmatch import translate
from os import PathLike, fspath
from typing import Any

import numpy as np

from ogive.data.columns import as_name
from ogive.data.headers import option
from ogive.data.vocabulary import spelling
from ogive.errors import OgiveError, listing, one_of

ROLES = ("id", "weight", "frequency", "group")
CODES = ("omitted", "not_reached", "not_administered")
_CHOICES = {
    "blank": ("not-administered", "omitted"),
    "omitted_as": ("wrong", "ignored"),
    "not_reached_as": ("wrong", "ignored", "wrong-in-scoring"),
    "coding": ("scores", "from-1", "options", "iea"),
}


@dataclass(frozen=True)
class Options:
    """`ogive.read` describes each."""

    items: Any = None
    key: Any = None
    pick: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    full_credit: bool = False
    id: Any = None
    weight: Any = None
    frequency: Any = None
    group: Any = None
    reference: str | None = None
    omitted: tuple[str, ...] = ()
    not_reached: tuple[str, ...] = ()
    not_administered: tuple[str, ...] = ()
    blank: str | None = None
    derive_not_reached: bool = False
    omitted_as: str = "wrong"
    not_reached_as: str = "wrong"
    coding: str | None = None
    item_column: str | None = None
    response_column: str | None = None
    encoding: str | None = None

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "Options":
        given = {k: _checked(k, value) for k, value in keywords.items() if value is not None}
        codes = [code for kind in CODES for code in given.get(kind, ())]
        if twice := [code for code in codes if codes.count(code) > 1]:
            raise OgiveError(f"The code {twice[0]!r} is declared as two kinds of missing answer.")
        if {"", "NA"} & set(given.get("not_reached", ())):
            raise OgiveError(
                "A blank or NA cannot be the code of items not reached. Take blanks as omitted"
                f" ({option('blank', 'omitted')}) and add --derive-not-reached."
            )
        if {"", "NA"} & set(given.get("omitted", ())):
            given["blank"] = "omitted"
        return cls(**given)

    def settings(self) -> dict[str, Any]:
        """The keywords that differ from their defaults, fit for JSON."""
        values = {name: _recorded(value) for name, value in vars(self).items()}
        return {name: value for name, value in values.items() if value != _DEFAULTS[name]}

    def column_for(self, role: str) -> str | None:
        """The header named for one of ROLES, unless the values themselves were given."""
        value = getattr(self, role)
        return value if isinstance(value, str) else None

    def chooses(self, names: Sequence[str]) -> list[bool]:
        """Which of these names `pick` and `exclude` let through."""
        picked = matching(names, self.pick) if self.pick else [True] * len(names)
        if not self.exclude:
            return picked
        return [
            yes and not no for yes, no in zip(picked, matching(names, self.exclude), strict=True)
        ]

    def refuse_idle_patterns(self, names: Sequence[str]) -> None:
        """A name or pattern that matches nothing is a slip."""
        for keyword in "pick", "exclude":
            patterns = getattr(self, keyword)
            exact = {name.casefold() for name in names} if patterns else set()
            for pattern in patterns:
                if pattern.casefold() not in exact and not any(matching(names, [pattern])):
                    raise OgiveError(
                        f"Unknown item name {pattern!r} ({option(keyword)}): it matches none of"
                        f" {listing(names)}."
                    )


def matching(names: Sequence[str], patterns: Sequence[str]) -> list[bool]:
    """Which names equal a pattern or fit its * and ?, in any letter case."""
    exact = {pattern.casefold() for pattern in patterns}
    wild = "|".join(translate(pattern) for pattern in exact if re.search(r"[*?\[]", pattern))
    fits = re.compile(wild or "(?!)").match
    return [name in exact or fits(name) is not None for name in map(str.casefold, names)]


def _checked(keyword: str, value: Any) -> Any:
    if keyword not in _DEFAULTS:
        close = " or ".join(get_close_matches(keyword, _DEFAULTS, 3))
        hint = f"Did you mean {close}?" if close else f"Reading takes: {listing(_DEFAULTS, 30)}."
        raise OgiveError(f"Unknown keyword {keyword!r}. {hint}")
    if keyword in CODES:
        return tuple(dict.fromkeys(map(spelling, _split(value))))
    if keyword in ("pick", "exclude"):
        return tuple(filter(None, _split(value)))
    if keyword in _CHOICES:
        return one_of(re.sub("[_ ]", "-", str(value)), _CHOICES[keyword], f"{keyword} setting")
    if keyword == "encoding":
        return _encoding(value)
    is_name = keyword in (*ROLES, "reference", "item_column", "response_column")
    return as_name(value) if is_name and np.ndim(value) == 0 else value


def _split(value: Any) -> list[str]:
    """One value or several, where text may have commas between."""
    values = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return [word.strip() for each in values for word in as_name(each).split(",")]


def _encoding(name: str) -> str:
    try:
        return codecs.lookup(name).name.removesuffix("-sig")
    except LookupError:
        raise OgiveError(f"Unknown encoding {name!r}. Use a name such as cp1250.") from None


def _recorded(value: Any) -> Any:
    if isinstance(value, PathLike):
        return fspath(value)
    if isinstance(value, tuple) and all(isinstance(word, str) for word in value):
        return list(value)
    if value is None or isinstance(value, str | bool):
        return value
    return f"({type(value).__name__})"


_DEFAULTS = {field.name: _recorded(field.default) for field in fields(Options)}
