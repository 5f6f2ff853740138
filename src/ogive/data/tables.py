"""The one reader of tables: responses, item sheets, statistics and parameters."""

import re
from collections.abc import Callable, Collection
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ogive.common.arrays import Floats
from ogive.common.questions import option
from ogive.data.columns import EMPTY, RawTable, as_arrow, as_name, is_text, trimmed, without_blanks
from ogive.data.formats import frames, json_lines, labelled
from ogive.data.formats.text import load_text
from ogive.data.headers import refuse_repeated_headers
from ogive.errors import OgiveError
from ogive.roles.names import plain

_WORKBOOK = re.compile(r"(.*\.(?:xls[xmb]?|ods))(?:#(.+))?", re.IGNORECASE)
_LABELLED = (".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt")
_JSON_LINES = {".jsonl", ".jsonlines", ".ndjson", ".json"}
PARQUET = (".parquet", ".parq", ".pq")


def read_table(
    source: Any, *, text: Collection[str] = (), encoding: str | None = None
) -> pd.DataFrame:
    """A file of any format, or a frame, as a DataFrame without empty rows or stray spaces.

    Columns of numbers come as numbers, but those headed by a word of `text` as strings, so that
    names such as 007 and 1.10 stay as they are.
    """
    wanted = set(map(plain, text))
    table = load_table(source, encoding, lambda header: plain(header) in wanted).tidied()
    refuse_repeated_headers(table.headers, table.name)
    columns = {}
    for k, header in enumerate(table.headers):
        cells = _names(table, k) if plain(header) in wanted else table.series(k)
        columns[f"Unnamed: {k}" if header in columns else header] = cells
    return pd.DataFrame(columns)


def worksheets(source: Any) -> list[str]:
    """Those that hold a table, if the source is a workbook with several and names none."""
    workbook = _WORKBOOK.fullmatch(str(source)) if isinstance(source, str | PathLike) else None
    if not workbook or workbook[2]:
        return []
    from ogive.data.formats import excel

    return excel.several_tables(Path(source).expanduser())


def numbers(cells: pd.Series, what: str = "table") -> Floats:
    """A column as floats, with NaN for a blank or a dash. Anything else is refused."""
    if cells.dtype.kind in "biuf":
        return cells.to_numpy(float, na_value=np.nan)
    words = cells.astype("string").str.strip().fillna("")
    words = words.mask(words.str.upper().isin(EMPTY))
    could_be_thousands = words.str.fullmatch(r"-?[1-9]\d{0,2},\d{3}", na=False)
    if (words.str.contains(",", na=False) & ~could_be_thousands).any():
        words = words.str.replace(",", ".")
    values = pd.to_numeric(words, errors="coerce")
    if (wrong := np.flatnonzero(values.isna() & words.notna())).size:
        raise OgiveError(
            f"Column {cells.name!r} of the {what} has {cells.iloc[wrong[0]]!r} in row"
            f" {wrong[0] + 1:,}. Write a plain number, without units or thousands separators."
        )
    return values.to_numpy(float, na_value=np.nan)


def load_table(
    source: Any,
    encoding: str | None,
    stays_text: Callable[[str], bool],
    positions: str | None = None,
) -> RawTable:
    """Any source as a RawTable. `stays_text` picks the headers whose cells are not to be parsed."""
    is_path = isinstance(source, str | PathLike)
    try:
        if is_path:
            return _load_file(Path(source).expanduser(), encoding, stays_text, positions).tidied()
        return frames.load(source)
    except (OgiveError, KeyboardInterrupt, SystemExit):
        raise
    except UnicodeError as error:
        raise OgiveError(
            f"The text of {source} is not in {encoding or 'the encoding that it declares'}. Name"
            f" the right one, such as cp1252 ({option('encoding')})."
        ) from error
    except BaseException as error:
        # Each library fails in its own way on damaged input; Rust's panics are no Exception.
        reason = " ".join(str(error).split())[:200].rstrip(".")
        raise OgiveError(
            f"Cannot read {source if is_path else 'the table'}: {reason}. Check that it is in the"
            " format that its name says, and opens in the program that wrote it."
        ) from error


def _load_file(
    path: Path, encoding: str | None, stays_text: Callable[[str], bool], positions: str | None
) -> RawTable:
    workbook = _WORKBOOK.fullmatch(str(path))
    file = Path(workbook[1]) if workbook else path
    if not file.exists() or file.is_dir():
        raise OgiveError(f"There is no file {file}.")
    if workbook:
        from ogive.data.formats import excel

        return excel.load(file, workbook[2])
    if path.suffix.lower() in PARQUET:
        return frames.from_parquet(path)
    if path.suffix.lower() in _LABELLED:
        return labelled.load(path, encoding)
    if _JSON_LINES.intersection(Path(path.name.lower()).suffixes):
        return json_lines.load(path, encoding)
    return load_text(path, encoding, stays_text, positions)


def _names(table: RawTable, position: int) -> pd.Series:
    column = as_arrow(table.columns[position])
    if not is_text(column):
        column = pa.array(map(as_name, column.to_pylist()), pa.string())
    # An item or a group may be called NA.
    is_name = plain(table.headers[position]) in ("item", "group")
    return (trimmed(column) if is_name else without_blanks(trimmed(column))).to_pandas()
