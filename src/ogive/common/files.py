"""Writing files so that nothing is left half-written and text stays text."""

import csv
import json
import math
import re
import tomllib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from glob import glob
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import WriteOptions, write_csv

from ogive.errors import OgiveError

FilePath = str | PathLike[str]

# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
FORMULA_START = r"[=+\-@\t\r]"

# How a saved Scale and a report begin.
SCALE_START = r'\{\s*"format": ?"ogive-scale"'
REPORT_START = r'<!doctype html>[\s\S]{0,400}<link rel="icon" href="data:,">'


def paths_among(*sources: object) -> tuple[Path, ...]:
    """Those of the sources, or of lists of sources, that name a file."""
    lists = (each if isinstance(each, list | tuple) else [each] for each in sources)
    found = (each for some in lists for each in some if isinstance(each, str | PathLike))
    return tuple(path.absolute() for each in found for path in expanded(each))


def expanded(name: FilePath) -> list[Path]:
    """What a shell would make of ~ and of wildcards, unless a file has that very name."""
    path = Path(name).expanduser()
    if not re.search(r"[*?\[]", str(path)) or path.exists():
        return [path]
    return sorted(map(Path, glob(str(path), recursive=True))) or [path]  # noqa: PTH207


def starts_with(path: Path, pattern: str) -> bool:
    if not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return re.match(pattern, file.read(4096)) is not None


def refuse_to_replace(path: FilePath, start: str, what: str) -> None:
    """Let only a file of the same kind, which begins with `start`, make way for a new one."""
    target = Path(path).expanduser()
    with writing(target):
        if target.is_file() and target.stat().st_size and not starts_with(target, start):
            raise OgiveError(f"{target} is not {what}, and would be lost. Choose another name.")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OgiveError(
            f"Cannot write {path}: {error.strerror}. Choose another place for the output."
        ) from error


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """A temporary file that takes the place of `path` once it is complete."""
    target = Path(path).expanduser()
    draft = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    with writing(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def read_toml(path: FilePath) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).expanduser().read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise OgiveError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except ValueError as error:
        raise OgiveError(f"{path} is not valid TOML: {error}. Correct it.") from error


def write_text(path: FilePath, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def to_json(content: Any, indent: int | None = 1) -> str:
    """Strict JSON: a number that is not finite becomes null."""
    return json.dumps(_plain(content), indent=indent, ensure_ascii=False) + "\n"


def write_table(path: FilePath, table: pd.DataFrame) -> None:
    """Write a CSV file in which no name can run as a spreadsheet formula."""
    headers = defused(table.columns).to_pylist()
    columns = [_as_written(cells) for _, cells in table.items()]
    words = (cells.dictionary for cells in columns if pa.types.is_dictionary(cells.type))
    # Arrow quotes all text or none, and always the headers.
    is_plain = not any(pc.any(pc.match_substring_regex(each, '[",\r\n]')).as_py() for each in words)
    options = WriteOptions(include_header=False, quoting_style="none" if is_plain else "needed")
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow(headers)
        file.flush()
        write_csv(pa.table(columns, names=headers), file.buffer, options)


def _as_written(cells: pd.Series) -> pa.Array:
    if cells.dtype.kind in "iuf":
        numbers = pa.array(cells)
        # Arrow writes 1.0 as 1, and a column of only those would be read back as integers.
        if cells.dtype.kind != "f" or pc.any(pc.not_equal(numbers, pc.floor(numbers))).as_py():
            return numbers
    codes, distinct = pd.factorize(cells.astype("string") if cells.dtype == object else cells)
    return pa.DictionaryArray.from_arrays(codes, defused(distinct), mask=codes < 0)


def defused(cells: pd.Series | pd.Index) -> pa.Array:
    text = pa.array(cells.astype("string").to_numpy(object, na_value=None), pa.string())
    if not pc.any(is_formula := pc.match_substring_regex(text, f"^{FORMULA_START}")).as_py():
        return text
    is_number = pc.match_substring_regex(text, r"^-(\d*\.?\d+(e[+-]?\d+)?|inf)$")
    return pc.if_else(
        pc.and_not(is_formula, is_number), pc.binary_join_element_wise("'", text, ""), text
    )


def _plain(content: Any) -> Any:
    if isinstance(content, pd.DataFrame):
        names, columns = [*map(str, content)], (_plain(cells) for _, cells in content.items())
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
    if isinstance(content, pd.Series) and content.dtype.kind in "biuf":
        return (
            content.astype(object)
            .where(np.isfinite(content.to_numpy(float, na_value=np.nan)), None)
            .tolist()
        )
    if hasattr(content, "tolist"):
        content = content.tolist()
    if isinstance(content, float):
        return content if math.isfinite(content) else None
    if isinstance(content, str | int):
        return content
    if isinstance(content, list | tuple):
        return [_plain(value) for value in content]
    if hasattr(content, "items"):
        return {str(key): _plain(value) for key, value in content.items()}
    return None if content is None or content is pd.NA else str(content)
