"""Options that commands share: lists, a verb's own keywords, and how to read responses."""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, make_dataclass
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from cyclopts import Group, Parameter

from ogive.data.keywords import COLUMNS, KEYWORDS, LAYOUT, MISSING, Codes
from ogive.errors import OgiveError

Signed = Annotated[str | None, Parameter(allow_leading_hyphen=True)]


def words(given: str | Sequence[str] | None) -> Any:
    """A list of those of one option, or of each time that it was given; None without any."""
    if given is None:
        return None
    text = given if isinstance(given, str) else ",".join(given)
    return [word.strip() for word in text.split(",") if word.strip()]


def with_lists(options: object, *names: str) -> dict[str, Any]:
    """A dataclass of options as keywords, of which those that are named hold several values."""
    return vars(options) | {name: words(getattr(options, name)) for name in names}


def numbers_by_name(text: str, option: str, example: str) -> Any:
    try:
        if "=" not in text:
            return float(text)
        pairs = (part.rsplit("=", 1) for part in text.split(","))
        return {name.strip(): float(value) for name, value in pairs}
    except ValueError:
        raise OgiveError(f"{option} is {text!r}. Write it as {example}.") from None


def names_or_file(text: str | None) -> list[str] | str | None:
    if text is None or os.path.isfile(text.partition("#")[0]):  # noqa: PTH113 (any length is safe)
        return text
    if text.lower().endswith((".csv", ".xlsx")):
        raise OgiveError(f"There is no file {text}.")
    return list(words(text))


def options_of(verb: Callable[..., Any], without: Collection[str] = (), **as_typed: Any) -> Any:
    """A frozen dataclass of the verb's keywords.

    `as_typed` gives other types for the command line, such as a path where the verb takes a table.
    """
    fields = [
        (name, as_typed.get(name, keyword.annotation), keyword.default)
        for name, keyword in signature(verb).parameters.items()
        if keyword.kind is keyword.KEYWORD_ONLY and name not in without
    ]
    namespace = {"__doc__": verb.__doc__, "__module__": __name__}
    return make_dataclass("Options", fields, namespace=namespace, frozen=True, kw_only=True)


_Class = TypeVar("_Class", bound=type)


def _with_the_keywords_of_read(cls: _Class) -> _Class:
    groups = {part: Group.create_ordered(f"Reading: {part}") for part in (COLUMNS, MISSING, LAYOUT)}
    for name, (kind, about) in KEYWORDS.items():
        parameter = Parameter(
            help=about.text,
            group=groups[about.section],
            # A code such as -9 or - is a value, not an option.
            allow_leading_hyphen=kind == Codes,
            negative=f"--no-{name.replace('_', '-')}" if kind == bool | None else (),
        )
        cls.__annotations__[name] = Annotated[(about.typed_as or kind) | None, parameter]
        setattr(cls, name, None)
    return cls


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
@_with_the_keywords_of_read
class Reading:
    if TYPE_CHECKING:

        def __getattr__(self, keyword: str) -> Any: ...

    def keywords(self) -> dict[str, Any]:
        """The options that were given, as keywords of `ogive.read`."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def inputs(self, *sources: Path | list[Path] | None) -> list[Path]:
        """The files that a run reads: the item sheet, and `sources`."""
        lists = (s if isinstance(s, list) else [s] for s in (*sources, self.items))
        return [path for paths in lists for path in paths if path is not None]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ReadingForScale(Reading):
    allow_mismatch: Annotated[bool | None, Parameter(group="Parameters")] = None
    """Go on although the scale does not describe these answers."""
