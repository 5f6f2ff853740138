"""How keys are written."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from ogive.data.columns import EMPTY, as_name, spelling
from ogive.errors import OgiveError

_MARK = r"(?:[A-Z]|\d+)"
_EITHER = re.compile(rf"{_MARK}(\s*/\s*{_MARK}|\s+OR\s+{_MARK})+")
_BOTH = re.compile(rf"{_MARK}(\s+AND\s+{_MARK})+")
_LISTED = re.compile(rf"{_MARK}([\s,;]+{_MARK})+")


def parse_keys(keys: Any) -> list[tuple[str, ...]]:
    """The keys of all items, from "ABDC", "A,B|C,B+D", a sequence or a mapping."""
    if isinstance(keys, str):
        keys = keys.strip()
        keys = re.split(r"\s*,\s*|\s+", keys) if re.search(r"[,\s]", keys) else keys
    if isinstance(keys, Mapping):
        keys = keys.values()
    if not isinstance(keys, Iterable):
        raise OgiveError("Give key= as a string such as 'ABDC', a list, or a mapping by item.")
    words = ("|".join(map(as_name, k)) if isinstance(k, list | tuple) else as_name(k) for k in keys)
    return [() if word.upper() in EMPTY else parse_key(word) for word in words]


@lru_cache(256)
def parse_key(text: str) -> tuple[str, ...]:
    """The answers that are right on one item."""
    text = as_name(text).upper()
    words = re.split(r"/|\sOR\s", text) if _EITHER.fullmatch(text) else text.split("|")
    return tuple(dict.fromkeys(filter(None, (_right_answer(word.strip()) for word in words))))


def _right_answer(word: str) -> str:
    if _BOTH.fullmatch(word):
        return "+".join(word.split()[::2])
    return ";".join(re.split(r"[\s,;]+", word)) if _LISTED.fullmatch(word) else spelling(word)


@lru_cache(256)
def as_digits(key: str) -> set[str]:
    """The right answers, with A as 1."""
    return {word.translate(str.maketrans("ABCDEFGH", "12345678")) for word in parse_key(key)}
