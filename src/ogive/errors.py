"""The error that bad input raises, and help with its wording."""

import secrets
from collections.abc import Collection, Iterable
from numbers import Real
from typing import Any


class OgiveError(ValueError):
    """Input that ogive cannot use. The message names the cause and the remedy."""


class ConvergenceWarning(UserWarning):
    """A fit stopped short of the maximum."""


class MismatchWarning(UserWarning):
    """A Scale describes the answers poorly, or its θ does not follow their sum."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


def listing(names: Iterable[object], most: int = 8) -> str:
    """Names for a message: the first few, and how many more there are."""
    words = [str(name) for name in names]
    more = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more


def one_of(value: object, choices: Collection[str], what: str) -> str:
    """The choice that `value` names, in any letter case."""
    for choice in choices:
        if str(value).strip().casefold() == choice.casefold():
            return choice
    raise OgiveError(f"Unknown {what} {value!r}. Use one of: {listing(choices, 30)}.")


def whole_number(value: Any, what: str, least: int = 1) -> int:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and float(value).is_integer() and value >= least):
        raise OgiveError(f"{what} is {value!r:.60}. Give a whole number, {least} or more.")
    return int(value)


def seed_or_any(seed: Any) -> int:
    """The user's seed, or a new one that a result can report."""
    return secrets.randbits(32) if seed is None else whole_number(seed, "seed", least=0)
