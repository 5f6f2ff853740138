"""Where the header stands among the first rows of a text file or a worksheet."""

import re
from collections.abc import Sequence
from statistics import median_high

from ogive.data.columns import unguarded
from ogive.errors import OgiveError

Rows = Sequence[Sequence[str]]

_COMMA_NUMBER = re.compile(r"-?[\d.]*,\d+([eE][+-]?\d+)?")
_COMMA_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+")


def find_header(rows: Rows, source: str) -> tuple[list[str], int]:
    """The headers, and the row at which the data begin. Titles above them are passed over."""
    filled = [sum(1 for cell in row if cell.strip()) for row in rows]
    used = [k for k, count in enumerate(filled) if count]
    if not used:
        raise OgiveError(f"{source} is empty.")
    width = median_high(len(rows[k]) for k in used)
    fullest = max(filled[k] for k in used if len(rows[k]) <= width)
    tops = (
        k
        for k in used
        if len(rows[k]) >= width - 1
        and not rows[k][0].startswith("# ")
        and (2 * filled[k] > fullest or (width == 2 and not rows[k][0]))
    )
    top = next(tops, used[0])
    below = [rows[k] for k in used if k > top]
    if below and _holds_answers(rows[top], below):
        return _numbered(rows[top]), top
    headers = [unguarded(cell.strip()) for cell in rows[top]]
    # R's write.table gives the row names no header.
    if below and all(len(row) == len(headers) + 1 for row in below):
        headers.insert(0, "")
    return headers, top + 1


def has_decimal_commas(rows: Rows, semicolons: bool) -> bool:
    """1,234 alone could be a thousand, except between semicolons."""
    cells = {cell.strip() for row in rows for cell in row if "," in cell}
    numbers = filter(_COMMA_NUMBER.fullmatch, cells)
    return any(semicolons or not _COMMA_THOUSANDS.fullmatch(cell) for cell in numbers)


def _holds_answers(row: Sequence[str], below: Rows) -> bool:
    """Whether this row is a person's, like those below it, and the file has no header."""
    cells = [cell.strip() for cell in row]
    short = [cell for cell in cells if len(cell.removesuffix(".0")) == 1]
    seen = {cell.strip() for other in below for cell in other}
    if len(short) > len(set(short)) and set(short) <= seen:
        return all(cell in seen for cell in cells[2:])
    strings = [other[-1] for other in below]
    return (
        len(row) <= 3
        and len(row[-1]) == len(strings[0]) >= 5
        and set(row[-1]) <= set("".join(strings)) | set(".* ")
        and re.fullmatch(r"[\dA-Ha-h.* -]+", row[-1]) is not None
    )


def _numbered(row: Sequence[str]) -> list[str]:
    """Headers for a file without any: the long cells at the start of a row are not answers."""
    if len(row) <= 3 and len(row[-1]) >= 5:
        return [*("id", "name")[: len(row) - 1], "answers"]
    first = ["id"] if len(row[0].strip().removesuffix(".0")) > 2 else []
    return first + [f"item{k + 1}" for k in range(len(row) - len(first))]
