"""Tables whose columns have types: frames, arrays and Parquet files."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ogive.common.threads import thread_count
from ogive.data.columns import Column, RawTable, as_arrow, as_name, check_size
from ogive.data.headers import refuse_repeated_headers
from ogive.errors import OgiveError

ARRAY = "the array"
_CHEAP_TO_COPY = 2**21
_CELLS_AT_ONCE = 2**23


def load(source: Any) -> RawTable:
    if isinstance(source, pd.Series):
        source = source.to_frame().T.reset_index(drop=True).infer_objects()
    if isinstance(source, Mapping):
        if source and set(map(type, source.values())) <= {int, bool}:
            with suppress(OverflowError):
                cells = np.array([*source.values()], np.int64)[:, None]
                return RawTable("the table", list(map(as_name, source)), cells)
        one_row = all(np.ndim(value) == 0 for value in source.values())
        source = pd.DataFrame([source] if one_row else source)
    if isinstance(source, pd.DataFrame):
        return from_frame(source, "the table")
    if hasattr(source, "__arrow_c_stream__"):
        table = pa.table(source)
        headers = [header.strip() for header in table.column_names]
        return RawTable("the table", headers, list(map(_without_views, table.columns)))
    return _from_array(source)


def from_frame(frame: pd.DataFrame, name: str) -> RawTable:
    check_size(name, items=frame.shape[1])
    headers = list(map(as_name, frame.columns.tolist()))
    index = frame.index
    levels = {
        as_name(title): index.get_level_values(level)
        for level, title in enumerate(index.names)
        if title is not None or index.dtype.kind not in "iu"
    }
    levels = {header: cells for header, cells in levels.items() if header not in headers}
    if _is_one_matrix(frame):
        columns = frame.to_numpy().T
    else:
        columns = [_column(cells) for _, cells in frame.items()]
    if levels:
        return RawTable(name, [*levels, *headers], [*map(_column, levels.values()), *columns])
    return RawTable(name, headers, columns)


def _without_views(column: Column) -> Column:
    """Polars' strings in a layout that all of Arrow's functions take."""
    if column.type == pa.string_view():
        return column.cast(pa.large_string())
    if pa.types.is_dictionary(column.type) and column.type.value_type == pa.string_view():
        return column.cast(pa.dictionary(pa.int32(), pa.large_string()))
    return column


def _is_numeric(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _is_one_matrix(frame: pd.DataFrame) -> bool:
    """Whether all columns can be had at once, without a large copy."""
    dtypes = set(frame.dtypes.tolist())
    if len(dtypes) != 1 or not _is_numeric(dtypes.pop()):
        return False
    if frame.size <= _CHEAP_TO_COPY:
        return True
    first, last = (frame.iloc[:, position].to_numpy().base for position in (0, -1))
    return first is last is not None


def _column(cells: pd.Series | pd.Index) -> Column:
    return cells.values if _is_numeric(cells.dtype) else as_arrow(cells)


def _from_array(source: Any) -> RawTable:
    if isinstance(source, np.ma.MaskedArray):
        source = np.ma.filled(source.astype(float), np.nan)
    matrix = np.asarray(source)
    if matrix.ndim == 1 and len(matrix) and matrix.dtype.kind in "biufO":
        matrix = matrix[None, :]
    if matrix.ndim != 2:
        raise OgiveError(
            f"Cannot read this {type(source).__name__}. Give a path, a pandas or Polars frame,"
            " or an array of persons × items."
        )
    check_size(ARRAY, persons=matrix.shape[0], items=matrix.shape[1])
    headers = [f"item{k + 1}" for k in range(matrix.shape[1])]
    columns = matrix.T if _is_numeric(matrix.dtype) else list(map(as_arrow, matrix.T))
    return RawTable(ARRAY, headers, columns)


def from_parquet(path: Path) -> RawTable:
    import pyarrow.parquet as pq

    metadata = pq.read_metadata(path)
    check_size(str(path), items=metadata.num_columns)
    schema = metadata.schema.to_arrow_schema()
    large = metadata.num_rows * metadata.num_columns > _CELLS_AT_ONCE
    # In a long file the names repeat, and would take most of the memory.
    texts = [field.name for field in schema if field.type in (pa.string(), pa.large_string())]
    repeated = texts if metadata.num_rows > _CELLS_AT_ONCE // 4 else None
    step = max(_CELLS_AT_ONCE // max(metadata.num_rows, 1), 1)
    headers: list[str] = []
    columns: list[Column] = []
    with pq.ParquetFile(path, metadata=metadata, read_dictionary=repeated) as file:
        for start in range(0, len(schema), step):
            names, threads = schema.names[start : start + step], thread_count() > 1
            if large:
                refuse_repeated_headers(names, str(path))
                batches = file.iter_batches(_CELLS_AT_ONCE // 8, None, names, threads)
                narrow = (_narrowed(batch, repeated is not None) for batch in batches)
                part = pa.concat_tables(narrow, promote_options="permissive")
            else:
                part = file.read(names, use_threads=threads)
            part.validate(full=True)
            headers += part.column_names
            columns += map(_without_views, part.columns)
    table = RawTable(str(path), [header.strip() for header in headers], columns)
    return _with_index(table, (schema.pandas_metadata or {}).get("index_columns", ()))


def _with_index(table: RawTable, levels: Sequence[Any]) -> RawTable:
    """pandas' index comes first, as in a frame. Of a range, only the ends are stored."""
    headers, columns = [*table.headers], [*table.columns]
    for level in reversed(levels):
        if isinstance(level, str) and level in headers:
            cells = columns.pop(headers.index(level))
            headers.remove(level)
            name = "" if level.startswith("__index_level_") else level
        elif isinstance(level, dict):
            cells = pa.array(np.arange(level["start"], level["stop"], level["step"]))
            name = as_name(level["name"])
        else:
            continue
        is_label = name or not pa.types.is_integer(cells.type)
        if is_label and name not in headers and len(cells) == table.n_rows:
            headers, columns = [name, *headers], [cells, *columns]
    return RawTable(table.name, headers, columns)


def _narrowed(batch: pa.RecordBatch, is_long: bool) -> pa.Table:
    """A byte a cell where that loses nothing, or else four for the IDs of a long file."""
    columns = batch.columns
    for k, cells in enumerate(columns):
        kinds = [pa.int8()] * (pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type))
        for kind in kinds + [pa.int32()] * (is_long and cells.type == pa.int64()):
            with suppress(pa.ArrowException):
                columns[k] = cells.cast(kind)
                break
    return pa.table(columns, batch.schema.names)
