"""How keys are written."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

from ogive.data.columns import EMPTY, as_arrow, as_name, spelling
from ogive.data.formats.text import as_utf8
from ogive.data.headers import match_headers
from ogive.data.tables import load_table
from ogive.errors import OgiveError
from ogive.roles.names import SHEET

_FILE = re.compile(r".+\.[a-zA-Z]{3,7}(#.+)?")
_MARK = r"(?:[A-Z]|\d+)"
_EITHER = re.compile(rf"{_MARK}(\s*/\s*{_MARK}|\s+OR\s+{_MARK})+")
_BOTH = re.compile(rf"{_MARK}(\s+AND\s+{_MARK})+")
_LISTED = re.compile(rf"{_MARK}([\s,;]+{_MARK})+")


def in_file(key: Any, encoding: str | None) -> Any:
    """The keys in a file, by name where it has names; or, if it is no file, `key` itself."""
    if not isinstance(key, PathLike) and not (isinstance(key, str) and _FILE.fullmatch(key)):
        return key
    path = Path(key).expanduser()
    is_text = path.suffix.lower() in (".txt", ".csv", ".tsv", ".key", ".dat") and path.is_file()
    if is_text and len(lines := as_utf8(path, encoding)[0].decode().strip().splitlines()) == 1:
        return re.sub(r"[;\t]", ",", lines[0]).replace('"', "")
    table = load_table(key, encoding, lambda _: True)
    columns = dict(
        zip(table.headers, (as_arrow(c).to_pylist() for c in table.columns), strict=True)
    )
    if table.n_rows == 1:
        return (
            {header: cells[0] for header, cells in columns.items()}
            if len(columns) > 1
            else columns[table.headers[0]][0]
        )
    found = match_headers(columns, {name: SHEET[name] for name in ("item", "key")})
    if len(found) < 2:
        raise OgiveError(
            f"{key} has {table.n_rows:,} rows. Give one row of keys, or the columns 'item' and"
            " 'key'."
        )
    return dict(zip(columns[str(found["item"])], columns[str(found["key"])], strict=True))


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
