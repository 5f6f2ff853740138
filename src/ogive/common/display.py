"""How results show themselves in a terminal and in a notebook."""

import html
import re
import sys
import textwrap
import unicodedata
from collections.abc import Callable, Iterable
from typing import NamedTuple

import pandas as pd

WIDTH = 80
MOST_ROWS, _MOST_IN_FULL = 40, 1000
_SIGNS = {"−": "-", "×": "x", "²": "2", "…": "~", "≥": ">=", "≤": "<=", "·": "*"}

# A paragraph, or a table under its title.
Section = str | tuple[str, pd.DataFrame]


class InFull(NamedTuple):
    """A table to look things up in, of which the first rows would be no use."""

    title: str
    rows: pd.DataFrame


class Printable:
    """A result that describes itself once, for every medium.

    A dataclass that inherits from it needs `repr=False`.
    """

    def sections(self) -> Iterable[Section]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self.sections())

    def _repr_html_(self) -> str:
        return "".join(
            f"<p>{html.escape(section)}</p>"
            if isinstance(section, str)
            else f"<h4>{html.escape(section[0])}</h4>" + _html_table(section)
            for section in self.sections()
        )


def as_text(sections: Iterable[Section]) -> str:
    """Paragraphs and tables, 80 columns wide."""
    return "\n\n".join(
        _paragraph(section)
        if isinstance(section, str)
        else f"{_paragraph(section[0])}\n{_text_table(section)}"
        for section in sections
    )


def _paragraph(text: str) -> str:
    return textwrap.fill(_cell(text), WIDTH, break_on_hyphens=False)


def _decimal(number: float) -> str:
    return f"{number:z.3f}"


def _probability(number: float) -> str:
    return "<0.001" if 0 < number < 0.0005 else _decimal(number)


# By the last word of a column's name.
_FORMATS: dict[str, Callable[[float], str]] = {
    "p": _probability,
    "q": _probability,
    "bound": "{:g}".format,
}


def _most_rows(section: tuple[str, pd.DataFrame]) -> int:
    return _MOST_IN_FULL if isinstance(section, InFull) else MOST_ROWS


def _html_table(section: tuple[str, pd.DataFrame]) -> str:
    most = _most_rows(section)
    return section[1].to_html(index=False, na_rep="", float_format=_decimal, max_rows=most)


def _text_table(section: tuple[str, pd.DataFrame]) -> str:
    table, most = section[1], _most_rows(section)
    if table.empty:
        return "(none)"
    shown = table if len(table) <= most else table.head(most // 2)
    errors = {name: shown[f"{name}_se"] for name in shown if f"{name}_se" in shown}
    first, *others = [
        _text_column(name, cells, errors.get(name))
        for name, cells in shown.drop(columns=[f"{name}_se" for name in errors]).items()
    ]
    # A table that is too wide continues below, with its first column repeated.
    panels = [first]
    for column in others:
        if len(panels[-1][0]) + 2 + len(column[0]) > WIDTH:
            panels.append(first)
        panels[-1] = [f"{left}  {right}" for left, right in zip(panels[-1], column, strict=True)]
    text = "\n\n".join("\n".join(line.rstrip() for line in panel) for panel in panels)
    hidden = len(table) - len(shown)
    return f"{text}\n... and {hidden:,} more rows" if hidden else text


def _text_column(name: object, cells: pd.Series, errors: pd.Series | None) -> list[str]:
    number = _FORMATS.get(str(name).rpartition("_")[2], _decimal)
    words = [_cell(str(name)), *(_cell(value, number) for value in cells.tolist())]
    if errors is not None and errors.notna().any():
        beside = ["(se)", *(f"({text})" if (text := _cell(e)) else "" for e in errors.tolist())]
        room = max(map(len, beside))
        words = [f"{word} {error:>{room}}" for word, error in zip(words, beside, strict=True)]
    width = min(max(map(len, words)), WIDTH // 2 - 1)
    dots = _printable("…")
    align = str.rjust if pd.api.types.is_numeric_dtype(cells) else str.ljust
    return [
        align(word, width) if len(word) <= width else word[: width - 1] + dots for word in words
    ]


def _cell(value: object, number: Callable[[float], str] = _decimal) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return number(value)
    # Control characters in a name must not reach the terminal.
    text = "".join(letter if letter.isprintable() else " " for letter in str(value))
    return text if text.isascii() else "".join(map(_printable, text))


def _printable(letter: str) -> str:
    """The letter, or its name where standard output lacks it, as Windows-1252 lacks θ."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    spelt = letter.encode(encoding, "backslashreplace").decode(encoding)
    if spelt == letter:
        return letter
    if greek := re.fullmatch(r"GREEK (\w+) LETTER (\w+)", unicodedata.name(letter, "")):
        return greek[2].lower() if greek[1] == "SMALL" else greek[2].title()
    return _SIGNS.get(letter, spelt)
