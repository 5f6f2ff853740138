"""From tables to cells: who put what where."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from glob import glob
from os import PathLike
from os.path import abspath, commonpath, relpath
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa

from ogive.common.files import FilePath, expanded
from ogive.common.questions import Question, option
from ogive.data.columns import RawTable
from ogive.data.headers import column_named, refuse_repeated_headers
from ogive.data.layouts.cells import Cells, Vocabulary
from ogive.data.layouts.forms import by_form, column_of_keys, for_columns, has_versions, in_one_file
from ogive.data.layouts.joining import joined, stacked
from ogive.data.layouts.long import as_long, long_cells
from ogive.data.layouts.persons import FILE, with_ids
from ogive.data.layouts.platforms import SAMPLES, as_exported, as_one_model, with_repeats_named
from ogive.data.layouts.raters import ask_about_raters, by_person, script_cells
from ogive.data.layouts.rows import without_other_rows, without_units
from ogive.data.layouts.wide import wide_cells, with_strings_split
from ogive.data.request import ReadRequest
from ogive.data.request.options import Options
from ogive.data.tables import PARQUET, load_table
from ogive.errors import OgiveError, listing
from ogive.roles.names import ANSWER_STRINGS, ITEM_COLUMNS, describes_persons, is_named, plain

_WORTH_RELEASING = 2**16


@dataclass(frozen=True)
class Partition:
    """A Parquet file whose folders, such as country=NZ, stand for columns of its table."""

    path: Path
    columns: Mapping[str, str]

    def __fspath__(self) -> str:
        return str(self.path)


def read_cells(source: Any, request: ReadRequest) -> Cells:
    parts: dict[str, Cells] = {}
    met: list[str] = []
    skipped: tuple[str, ...] = ()
    vocabulary, options = Vocabulary(request.options.codes), request.options
    sources = _named_sources(source)
    has_raters = _has_raters(sources, request)
    for name, each in sources.items():
        if not (table := _table(each, request)).headers:
            skipped += table.notes
            continue
        if has_raters:
            cells, names = script_cells(table, request, vocabulary)
        else:
            cells, names = _cells_by_form(table, name, len(sources) > 1, request, vocabulary)
        del table
        # Arrow would keep the table's memory for itself. The index can now take its place.
        if len(cells.tokens) > _WORTH_RELEASING:
            pa.default_memory_pool().release_unused()
        parts[name] = cells.indexed()
        met += names
    if not parts:
        raise OgiveError(f"{listing(skipped)} Name a metric ({option('response_column')}).")
    if (options.pick or options.exclude) and not request.is_part:
        met += request.listed.names.names if request.listed else ()
        options.refuse_idle_patterns(met, request.types_of(met))
    if has_raters:
        cells = stacked(parts) if len(parts) > 1 else cells
        return by_person(replace(cells, words=vocabulary.words), options)
    try:
        cells, has_files = joined(parts, options), len(parts) > 1
        cells.words, cells.notes = vocabulary.words, (*cells.notes, *dict.fromkeys(skipped))
        return (
            _one_answer_each(cells, options, has_files) if cells.ids else with_ids(cells, options)
        )
    except Question:
        for each in sources.values():
            ask_about_raters(_table(each, request), options, by_name=False)
        raise


def _has_raters(sources: Mapping[str, Any], request: ReadRequest) -> bool:
    """A Scale's column of raters is used only where the data have it."""
    if (rater := request.options.column_for("rater")) and request.is_part:
        raise OgiveError("Raters' marks are read in one process. Leave out the scheduler.")
    found = (column_named(_table(each, request).headers, rater or "") for each in sources.values())
    return bool(rater) and ("rater" in request.options.given or {*found} != {None})


def _one_answer_each(cells: Cells, options: Options, has_files: bool) -> Cells:
    """Of a table with a row for each answer."""
    if (repeat := cells.first_repeat()) is None:
        return cells
    assert cells.persons is not None
    if options.attempt in ("first", "last"):
        owners, items = cells.owners, cells.item_index.astype(np.int64)
        pairs = pd.Series(owners.astype(np.int64) * len(cells.names) + items)
        again = pairs.duplicated(keep=options.attempt).to_numpy()
        note = f"Of several answers to an item the {options.attempt} counts, which leaves out"
        cells.notes += (f"{note} {again.sum():,}.",)
        return cells.moved(owners, np.where(again, -1, items), cells.n_persons)
    doubt = (
        f"Person {cells.persons[cells.ids].iloc[repeat[0]]} has more than one answer to item"
        f" {cells.names[repeat[1]]}. Of several attempts, the first or the last can count."
    )
    if cells.hashes:
        raise Question(
            f"{doubt} The task was run twice, and the files are in the order of their dates.",
            {"attempt": "last"},
        )
    if has_files:
        raise OgiveError(
            f"{doubt} If each file is one person's, say so ({option('id', FILE)}); if IDs start"
            f" afresh in each file, add {option('group', FILE)}; for attempts, {option('attempt')}."
        )
    doubt += " If an item is named by two columns, give both as its item_column instead."
    raise Question(doubt, {"attempt": "first"})


def _named_sources(source: Any) -> Mapping[str, Any]:
    """Each under the shortest name that tells it from the others."""
    if isinstance(source, str | PathLike):
        source = [source]
    elif not isinstance(source, list | tuple) or not source or not all(map(_is_table, source)):
        return {"1": source}
    if not all(isinstance(each, str | PathLike) for each in source):
        return {str(number): each for number, each in enumerate(source, 1)}
    files = [file for each in source for file in files_at(each)]
    paths = list(map(Path, files))
    if len({path.resolve() for path in paths}) < len(paths):
        raise OgiveError("The same file is given twice. Name each file once.")
    names = [path.name.partition("#")[2] or path.stem for path in paths]
    if len(set(names)) < len(names):
        # The names can end up in a report, where the user's own folders do not belong.
        shared = commonpath(list(map(abspath, paths)))
        names = [relpath(path, shared) for path in paths]
    return dict(zip(names, files, strict=True))


def _is_table(source: Any) -> bool:
    return isinstance(source, str | PathLike) or len(getattr(source, "shape", ())) == 2


def files_at(source: FilePath) -> Sequence[FilePath]:
    """The files that a name, a pattern or a folder stands for."""
    if isinstance(source, Partition):
        return [source]
    return [file for path in expanded(source) for file in (_in(path) if path.is_dir() else [path])]


def _in(folder: Path) -> Sequence[FilePath]:
    """Its Parquet files and those of its subfolders, or else an evaluation harness's samples."""
    files = []
    # Unlike Path.rglob, this follows links and passes over hidden files.
    for name in sorted(map(Path, glob("**", root_dir=folder, recursive=True))):  # noqa: PTH207
        # Spark and its like keep their own records under names that start with _.
        is_data = not any(part.startswith("_") and "=" not in part for part in name.parts)
        if is_data and name.suffix.lower() in PARQUET and not (folder / name).is_dir():
            pairs = (part.split("=", 1) for part in name.parent.parts if "=" in part)
            columns = {unquote(header): unquote(value) for header, value in pairs}
            files.append(Partition((folder / name).absolute(), columns))
    if not (found := files or sorted(folder.rglob(SAMPLES))):
        raise OgiveError(
            f"{folder} is a folder without Parquet files. Name the files to read, as in"
            f" '{folder / '*.csv'}'."
        )
    return found


def _with_partition(table: RawTable, partition: Partition) -> RawTable:
    new = {name: word for name, word in partition.columns.items() if name not in table.headers}
    words = (None if word == "__HIVE_DEFAULT_PARTITION__" else word for word in new.values())
    columns = [pa.repeat(pa.scalar(word, pa.string()), table.n_rows) for word in words]
    return replace(table, headers=[*new, *table.headers], columns=[*columns, *table.columns])


def _table(source: Any, request: ReadRequest) -> RawTable:
    options = request.options
    named = (
        *options.role_headers,
        options.rater,
        options.form,
        *(options.item_column or "").split(","),
    )
    text = {plain(name) for name in (*named, options.response_column, *ITEM_COLUMNS) if name}
    table = load_table(
        source,
        options.encoding,
        lambda header: plain(header) in text or _may_hold_text(header),
        options.positions,
    )
    if isinstance(source, Partition):
        table = _with_partition(table, source)
    if not (table := as_one_model(table, options)).headers:
        return table
    table = as_exported(without_units(table, options), request)
    table = with_repeats_named(table)
    refuse_repeated_headers(table.headers, table.name)
    if not table.n_rows:
        raise OgiveError(f"There are no rows of responses in {table.name}.")
    return table


@lru_cache(2**16)
def _may_hold_text(header: str) -> bool:
    is_string = is_named(ANSWER_STRINGS, header) and plain(header) not in ("resp", "response")
    return is_string or describes_persons(header)


def _cells_by_form(
    table: RawTable,
    file: str,
    is_one_of_several: bool,
    request: ReadRequest,
    vocabulary: Vocabulary,
) -> tuple[Cells, Sequence[str]]:
    name = file if is_one_of_several else None
    is_placed = request.sheet is not None and bool(request.sheet.placements)
    if not (is_placed or column_of_keys(table, request) or has_versions(table, request)):
        return _cells(table, name, request, vocabulary)
    of_columns, placed = for_columns(table, request)
    cells = _cells(table, name, of_columns, vocabulary)[0].indexed()
    placed = in_one_file(placed, cells.names) if is_one_of_several else placed
    cells = by_form(cells, placed, table, file, request, vocabulary)
    return cells, [*table.headers, *cells.names, *(each.item for each in placed)]


def _cells(
    table: RawTable, name: str | None, request: ReadRequest, vocabulary: Vocabulary
) -> tuple[Cells, Sequence[str]]:
    """The cells, and every name that `pick` or `exclude` could mean."""
    if not (request.options.attempt or request.options.item_column):
        ask_about_raters(table, request.options, by_name=True)
    if (long := as_long(table, name, request)) is not None:
        cells, labels = long_cells(*long, request, vocabulary)
        return cells, [*labels, *table.headers]
    table = without_other_rows(with_strings_split(table, request), request)
    return wide_cells(table, request, vocabulary), table.headers
