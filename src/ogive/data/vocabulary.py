"""Cells as tokens: a small number for each different thing that a cell says."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ogive.common.arrays import Integers
from ogive.common.jit import kernel
from ogive.common.threads import map_slices
from ogive.data.columns import BLANKS, Column, as_name, distinct
from ogive.data.limits import MOST_WORDS
from ogive.errors import OgiveError

# A whole number from 0 to 99 has the token number + 1; other words follow TRAILING.
BLANK = 0
TRAILING = 101
# What `encode_digits` gives a cell that only the vocabulary can encode.
ODD = 255

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(E[+-]?\d+)?", re.ASCII)
_TRUTH = {"TRUE": "1", "FALSE": "0", "WAHR": "1", "FALSCH": "0", "VRAI": "1", "FAUX": "0"}


def spelling(value: object) -> str:
    """One spelling for all the ways to write an answer: " a" is "A"; 1.0 and TRUE are "1"."""
    word = as_name(value).upper()
    if _NUMBER.fullmatch(word):
        return as_name(float(word.replace(",", ".")))
    return _TRUTH.get(word, word)


class Vocabulary:
    """The words met so far. A token is a position in `words`."""

    def __init__(self, declared: Collection[str]) -> None:
        self.words = ["", *map(str, range(100)), "(trailing omission)"]
        blanks = {word: BLANK for word in BLANKS if word in ("", "NA") or word not in declared}
        self._tokens = {word: token for token, word in enumerate(self.words)} | blanks

    def encode(self, column: Column, header: str) -> Integers:
        """The tokens of any column, in a byte each where that is enough."""
        tokens = np.empty(len(column), np.uint8)
        if encode_digits(column, tokens) != ODD:
            return tokens
        try:
            positions, values = distinct(column)
        except pa.ArrowException:
            raise OgiveError(f"Column {header!r} holds neither numbers nor text.") from None
        found = [
            self._token(spelling(value), header) for value in values[: 5 * MOST_WORDS].to_pylist()
        ]
        if len(found) < len(values):
            raise _too_many(header, values[0].as_py())
        return np.array([*found, BLANK], np.min_scalar_type(len(self.words) - 1))[positions]

    def _token(self, word: str, header: str) -> int:
        if word not in self._tokens:
            if len(self.words) > TRAILING + MOST_WORDS:
                raise _too_many(header, word)
            self._tokens[word] = len(self.words)
            self.words.append(word)
        return self._tokens[word]


def encode_digits(column: Column, tokens: NDArray[np.uint8]) -> int:
    """Write the tokens of blanks and small whole numbers, ODD for the rest; give the highest."""
    if isinstance(column, np.ndarray):
        if column.dtype.kind == "b":
            column = column.view(np.int8)
        elif not column.dtype.isnative or column.dtype.char in "eg":
            column = column.astype(float)
        # One compiled version then serves for each type.
        values = np.ascontiguousarray(column).view()
        values.flags.writeable = False
        size = len(values)
        return max(map_slices(lambda part: _encode_digits(values[part], tokens[part]), size, size))
    if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        return ODD
    if column.null_count and column.type == pa.int8():
        column = column.cast(pa.float32())
    return encode_digits(column.to_numpy(zero_copy_only=False), tokens)


def _too_many(header: str, example: object) -> OgiveError:
    return OgiveError(
        f"Column {header!r} has values such as {example!r}, which are not scores, and passes the"
        f" limit of {MOST_WORDS:,} different answers. If it is no item, add --exclude {header!r}"
        " (exclude=)."
    )


@kernel
def _encode_digits(values: NDArray[Any], tokens: NDArray[np.uint8]) -> int:
    highest = np.uint8(BLANK)
    for k in range(len(values)):
        value = values[k]
        whole = np.int32(value) if (value >= 0) & (value < 100) else np.int32(0)
        other = np.uint8(ODD) if value == value else np.uint8(BLANK)
        token = np.uint8(whole + 1) if whole == value else other
        tokens[k] = token
        highest = max(highest, token)
    return int(highest)
