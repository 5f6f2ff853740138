"""Text files: CSV and its relatives, and fields at fixed positions, as scanners write them."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain, islice, repeat, zip_longest
from pathlib import Path
from typing import Any
from unicodedata import normalize

import pyarrow as pa
import pyarrow.compute as pc
from pandas.io.common import get_handle
from pyarrow import csv as arrow_csv

from ogive.common.questions import option
from ogive.common.threads import thread_count
from ogive.data.columns import RawTable, check_size, is_text, longest
from ogive.data.formats.heading import ANSWER_STRING, Rows, find_header, has_decimal_commas
from ogive.errors import OgiveError

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# Windows' own, less those that Western names are taken for: Baltic, Vietnamese, Thai and Big5.
_CODE_PAGES = (*map("cp{}".format, (*range(1250, 1257), 932, 949)), "gb18030")
_SAMPLE_ROWS = 40
_SAMPLE_LETTERS = 20_000
_SMALL_WHOLE = {"", "NA", *map(str, range(100))}
_SMALL_FLOAT = _SMALL_WHOLE | {f"{number}.0" for number in range(100)}
_POSITIONS = "id=1-5,answers=12-21"
_FIELD = r"([^\s,;:=]+)[\s:=]+([1-9]\d{0,5})(?:-(\d{1,6}))?[\s,;]*"


def as_utf8(path: Path, encoding: str | None) -> tuple[bytes, tuple[str, ...]]:
    """A text file's content, and a note if its encoding is a guess. Unicode needs no `encoding`."""
    # Each library knows the compression by the name, and Arrow lacks these two.
    if path.suffix.lower() in (".zip", ".xz"):
        with get_handle(path, "rb", compression="infer", is_text=False) as handles:
            content: bytes = handles.handle.read()
    else:
        with pa.input_stream(path) as stream:
            content = stream.read()
    if content.isascii() and b"\0" not in content:
        return content, ()
    import chardet

    guess = chardet.detect(
        content,
        max_bytes=len(content),
        prefer_superset=True,
        include_encodings=_UNICODE if encoding else _UNICODE + _CODE_PAGES,
        no_match_encoding=None,
    )["encoding"]
    if not (found := guess or encoding):
        raise OgiveError(
            f"{path} is not text in a known encoding. Name its encoding ({option('encoding')}), or"
            " give it the extension of its format."
        )
    note = f"Text was read as {found}. If names look wrong, name another ({option('encoding')})."
    is_sure = encoding or found.lower().startswith("utf")
    return normalize("NFC", content.decode(found)).encode(), () if is_sure else (note,)


def load_text(
    path: Path, encoding: str | None, stays_text: Callable[[str], bool], positions: str | None
) -> RawTable:
    content, notes = as_utf8(path, encoding)
    lines = _first_lines(content)
    if positions is None and _evident_positions(lines):
        positions = _evident_positions(content.decode().splitlines())
    if positions is not None:
        return replace(_fixed_width(content, positions, str(path)), notes=notes)
    delimiter = _delimiter(lines, ",\t;|" if ".csv" in path.name.lower() else ",\t;| ")
    if delimiter == " " and _is_aligned(lines):
        content = b"\n".join(b" ".join(line.split()) for line in content.splitlines())
        lines = _first_lines(content)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
    sample = [(row, reader.line_num) for row in reader]
    rows = [row for row, _ in sample]
    headers, first = find_header(rows, str(path))
    check_size(str(path), items=len(headers))
    start = len("".join(lines[: sample[first - 1][1]]).encode()) if first else 0
    types = _narrow_types(headers, rows[first:], stays_text)
    columns = _columns(content, start, delimiter, types, path)
    comma = has_decimal_commas(rows[first:], delimiter == ";")
    return RawTable(str(path), headers, columns, typed=False, decimal_comma=comma, notes=notes)


def _delimiter(lines: Sequence[str], candidates: str) -> str:
    used = [line for line in lines if line.strip()]
    usual = [mark for mark in candidates if 2 * sum(mark in line for line in used) >= len(used)]
    # Most files need not wait for the import.
    if len(usual) < 2:
        return usual[0] if usual else ","
    import clevercsv

    sample = used[: max(_SAMPLE_LETTERS // max(map(len, used), default=1), 4)]
    dialect = clevercsv.Sniffer().sniff("".join(sample), usual)
    return (dialect and dialect.delimiter) or ","


def _is_aligned(lines: Sequence[str]) -> bool:
    """Whether several spaces pad the columns, and do not stand around empty cells."""
    widths = [len(line.split()) for line in lines if line.strip()]
    padded = any("  " in line or line.startswith(" ") for line in lines)
    return padded and len(set(widths[1:])) == 1 and widths[0] <= widths[1]


def _first_lines(content: bytes) -> list[str]:
    return list(islice(io.TextIOWrapper(io.BytesIO(content), "utf-8", newline=""), _SAMPLE_ROWS))


def _narrow_types(
    headers: Sequence[str], rows: Rows, stays_text: Callable[[str], bool]
) -> list[pa.DataType]:
    """The smallest type for each column that the first rows allow, but text for likely IDs."""
    samples = chain(zip_longest(*rows, fillvalue=""), repeat(()))
    types = []
    for header, cells in zip(headers, samples, strict=False):
        values = set(cells)
        if not values <= _SMALL_FLOAT or len(values) == len(rows) > 9 or stays_text(header):
            types.append(pa.string())
        else:
            types.append(pa.int8() if values <= _SMALL_WHOLE else pa.float32())
    # Columns that are blank so far are probably written like the others.
    if pa.float32() in types:
        return [pa.float32() if kind == pa.int8() else kind for kind in types]
    return types


def _columns(
    content: bytes, start: int, delimiter: str, types: Sequence[pa.DataType], path: Path
) -> list[Any]:
    # pyarrow knows a quotation mark only right after a separator.
    if (spaced := f'{delimiter} "'.encode()) in content[start : start + 10_000]:
        content, start = content[start:].replace(spaced, f'{delimiter}"'.encode()), 0
    body = pa.py_buffer(content)[start:]
    if not re.compile(rb"\S").search(content, start):
        return [pa.array([], pa.string()) for _ in types]
    quotes = content.count(b'"', start) if content.find(b'"', start) >= 0 else 0
    try:
        columns = _parse(body, delimiter, types, quotes > 0)
        # Single precision is only for small whole numbers, which later rows need not be.
        floats = [part for cells in columns if cells.type == pa.float32() for part in cells.chunks]
        pa.chunked_array(floats, pa.float32()).cast(pa.int16())
    except pa.ArrowInvalid:
        columns = _text_columns(body, delimiter, len(types), path)
    last = columns[-1][-1].as_py() if is_text(columns[-1]) and len(columns[-1]) else ""
    if quotes % 2 and "\n" in last:
        raise OgiveError(f"In {path}, the quotation mark before {last[:30]!r} is never closed.")
    return columns


def _text_columns(body: pa.Buffer, delimiter: str, width: int, path: Path) -> list[Any]:
    """The slow way, which takes any cell and can name a row that does not fit."""
    misfits = []

    def judge(row: arrow_csv.InvalidRow) -> str:
        if row.text.strip(f" \t\x1a{delimiter}"):
            misfits.append(row)
        return "error" if misfits else "skip"

    try:
        return _parse(body, delimiter, [pa.string()] * width, True, judge)
    except pa.ArrowInvalid:
        if not misfits:
            raise
        row = misfits[0]
        if delimiter == " ":
            remedy = (
                "If its fields stand at fixed places, give them"
                f" ({option('positions', _POSITIONS)})."
            )
        elif row.actual_columns > width:
            remedy = f"Put a cell that holds {delimiter!r} in quotes, or head the extra column."
        elif body[-len(row.text.encode()) :].to_pybytes() == row.text.encode():
            remedy = "The file ends there: if it is truncated, save it again; else delete that row."
        else:
            remedy = "Give it a cell for each column, even if empty, or delete it if it is a note."
        raise OgiveError(
            f"Row {row.number:,} of the data in {path} has {row.actual_columns:,} cells, but the"
            f" header has {width:,}: {row.text[:40]!r}. {remedy}"
        ) from None


def _parse(
    body: pa.Buffer,
    delimiter: str,
    types: Sequence[pa.DataType],
    quoted: bool,
    judge: Callable[[Any], str] | None = None,
) -> list[Any]:
    names = [str(position) for position in range(len(types))]
    # A block should fit the processor's cache, but must hold many rows, however long they are.
    block = min(max(2**18 if judge is None else 2**20, 2_000 * len(names)), 2**27)
    threads = judge is None and len(body) > block and thread_count() > 1
    table = arrow_csv.read_csv(
        pa.BufferReader(body),
        arrow_csv.ReadOptions(column_names=names, block_size=block, use_threads=threads),
        arrow_csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=quoted, invalid_row_handler=judge
        ),
        arrow_csv.ConvertOptions(
            column_types=dict(zip(names, types, strict=True)), null_values=["", "NA"]
        ),
    )
    return list(table.columns)


def _fixed_width(content: bytes, positions: str, name: str) -> RawTable:
    """A field that is named twice is joined from its parts."""
    fields = [(h, int(a), int(b or a)) for h, a, b in re.findall(_FIELD, positions)]
    if not re.fullmatch(f"({_FIELD})+", positions) or any(b < a for _, a, b in fields):
        raise OgiveError(
            f"Cannot read the positions {positions!r}. Give each field's name with its first and"
            f" last place, from 1 ({option('positions', _POSITIONS)})."
        )
    lines = pa.array(content.rstrip(b"\x1a").splitlines(), pa.string())
    width = longest(lines)
    if beyond := [header for header, first, _ in fields if first > width]:
        raise OgiveError(
            f"The lines of {name} end at place {width:,}, before {beyond[0]!r}. Correct its"
            f" position ({option('positions')})."
        )
    lines = pc.utf8_rpad(lines, max(last for *_, last in fields))
    parts: dict[str, list[pa.Array]] = {}
    for header, first, last in fields:
        parts.setdefault(header, []).append(pc.utf8_slice_codeunits(lines, first - 1, last))
    columns = [pc.binary_join_element_wise(*own, "") for own in parts.values()]
    return RawTable(name, [*parts], columns, typed=False, is_fixed_width=True)


def _evident_positions(lines: Sequence[str]) -> str | None:
    """Those of a file without a header, in which spaces part an ID from a string of answers."""
    used = [line.rstrip() for line in lines if line.strip()]
    if not used or not 0 < used[0].count(" ") < 200 or re.search(r"[,;\t|]", used[0]):
        return None
    places = {k for line in used for k, letter in enumerate(line) if letter != " "}
    starts = sorted(k for k in places if k - 1 not in places)
    if len(starts) != 2 or len(used) < 2:
        return None
    start, end = starts[1], max(places) + 1
    if not all(ANSWER_STRING.fullmatch(line.ljust(end)[start:]) for line in used):
        return None
    return f"id=1-{start},answers={start + 1}-{end}"
