"""From tables to cells: who put what where.

Several files are joined with their persons below one another, and their items side by side by name.
"""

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
from ogive.common.names import Names
from ogive.common.questions import Question, option
from ogive.data.columns import RawTable, Variable, as_name, check_size
from ogive.data.headers import column_named, refuse_repeated_headers
from ogive.data.layouts.cells import Cells, Vocabulary
from ogive.data.layouts.long import as_long, long_cells
from ogive.data.layouts.persons import FILE, ids_of, with_ids
from ogive.data.layouts.platforms import SAMPLES, as_exported, as_one_model, with_repeats_named
from ogive.data.layouts.raters import ask_about_raters, by_person, script_cells
from ogive.data.layouts.rows import without_other_rows, without_units
from ogive.data.layouts.wide import wide_cells, with_strings_split
from ogive.data.request import ReadRequest
from ogive.data.request.options import Options
from ogive.data.responses import index_type
from ogive.data.tables import PARQUET, load_table
from ogive.errors import OgiveError
from ogive.roles.names import ANSWER_STRINGS, ITEM_COLUMNS, describes_persons, is_named, plain
from ogive.roles.table import ITEM, ColumnRole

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
    vocabulary, options = Vocabulary(request.options.codes), request.options
    sources = _named_sources(source)
    has_raters = _has_raters(sources, request)
    for name, each in sources.items():
        own_name = name if len(sources) > 1 else None
        if has_raters:
            cells, names = script_cells(_table(each, request), request, vocabulary)
        else:
            cells, names = _cells(_table(each, request), own_name, request, vocabulary)
        # Arrow would keep the table's memory for itself. The index can now take its place.
        if len(cells.tokens) > _WORTH_RELEASING:
            pa.default_memory_pool().release_unused()
        parts[name] = cells.indexed()
        met += names
    if (options.pick or options.exclude) and not request.is_part:
        met += request.listed.names.names if request.listed else ()
        options.refuse_idle_patterns(met, request.types_of(met))
    if has_raters:
        cells = _stacked([*parts.values()], _persons(parts)) if len(parts) > 1 else cells
        return by_person(replace(cells, words=vocabulary.words), options)
    cells, has_files = joined(parts, options), len(parts) > 1
    cells.words = vocabulary.words
    try:
        return (
            _one_answer_each(cells, options, has_files) if cells.ids else with_ids(cells, options)
        )
    except Question:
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
    named = (*options.role_headers, options.rater, *(options.item_column or "").split(","))
    text = {plain(name) for name in (*named, options.response_column, *ITEM_COLUMNS) if name}
    table = load_table(
        source,
        options.encoding,
        lambda header: plain(header) in text or _may_hold_text(header),
        options.positions,
    )
    if isinstance(source, Partition):
        table = _with_partition(table, source)
    table = as_exported(without_units(as_one_model(table, options), options), request)
    table = with_repeats_named(table)
    refuse_repeated_headers(table.headers, table.name)
    if not table.n_rows:
        raise OgiveError(f"There are no rows of responses in {table.name}.")
    return table


@lru_cache(2**16)
def _may_hold_text(header: str) -> bool:
    is_string = is_named(ANSWER_STRINGS, header) and plain(header) not in ("resp", "response")
    return is_string or describes_persons(header)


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


def joined(parts: Mapping[str, Cells], options: Options) -> Cells:
    """`parts` are named after their files. In long files, one ID is one person throughout."""
    by_file = plain(options.column_for("group")) == FILE
    # A Scale's groups were files, and a frame has no such name.
    by_file &= "group" not in options.remembered or list(parts) != ["1"]
    if len(parts) == 1 and not by_file:
        return next(iter(parts.values()))
    cells = _stacked(list(parts.values()), _persons(parts))
    if by_file:
        return cells
    if all(part.ids for part in parts.values()):
        return _merged(cells)
    _refuse_halves_of_a_test(parts, options.changed(id=options.column_for("id"), attempt="all"))
    return cells


def _stacked(parts: Sequence[Cells], persons: pd.DataFrame) -> Cells:
    names: dict[str, int] = {}
    positions = []
    for part in parts:
        found = zip(Names("item", names).match(part.names), part.names, strict=True)
        positions.append([names.setdefault(known or own, len(names)) for known, own in found])
    check_size("the files", persons=len(persons), items=len(names))
    moves = [np.array(own, index_type(len(names))) for own in positions]
    items, variables = Names("item", names), dict[str, Variable]()
    for part in parts:
        for own, about in part.variables.items():
            first = variables.setdefault(items.find(own) or own, about)
            if (first.key, first.out_of) != (about.key, about.out_of):
                raise OgiveError(
                    f"Item {own} has another key or other points in each file. If it is not the"
                    " same question, give it another name in each."
                )
    n_cells = np.zeros(len(names), np.int64)
    counts = np.zeros((max(len(part.counts) for part in parts), len(names)), np.int64)
    for part, move in zip(parts, moves, strict=True):
        n_cells[move] += part.n_cells
        counts[: len(part.counts), move] += part.counts
    return Cells(
        np.append(0, np.cumsum(np.concatenate([np.diff(part.starts) for part in parts]))),
        np.concatenate([move[part.item_index] for part, move in zip(parts, moves, strict=True)]),
        np.concatenate([part.tokens for part in parts]),
        counts,
        list(names),
        n_cells,
        persons,
        variables,
        {n: why for p in parts for n, why in p.set_aside.items() if not items.matching(n)},
        tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        parts[0].ids if all(part.ids for part in parts) else None,
        roles=_joined_roles(parts, items, persons),
    )


def _joined_roles(
    parts: Sequence[Cells], items: Names, persons: pd.DataFrame
) -> dict[str, ColumnRole]:
    roles: dict[str, ColumnRole] = {}
    columns = Names("column", persons.columns)
    for header, column in (pair for part in parts for pair in part.roles.items()):
        name = (items if column.role == ITEM else columns).find(header) or header
        if name not in roles or column.role == ITEM:
            roles[name] = column
    return roles


def _persons(parts: Mapping[str, Cells]) -> pd.DataFrame:
    headers: dict[str, None] = {}
    first_ids = next(iter(parts.values())).ids
    frames = []
    for name, part in parts.items():
        frame = pd.DataFrame(index=range(part.n_persons)) if part.persons is None else part.persons
        found = zip(frame.columns, Names("column", headers).match([*frame.columns]), strict=True)
        new = {own: known or own for own, known in found}
        headers |= dict.fromkeys(new.values())
        if part.ids and first_ids:
            new[part.ids] = first_ids
        frame = frame.rename(columns=new) if len(set(new.values())) == len(new) else frame
        frames.append(frame if FILE in map(plain, frame.columns) else frame.assign(**{FILE: name}))
    persons = pd.concat(frames, ignore_index=True)
    # Numbers in one file and text in another.
    for header in persons.columns[persons.dtypes == np.dtype(object)]:
        persons[header] = persons[header].map(as_name, na_action="ignore")
    return persons


def _merged(cells: Cells) -> Cells:
    assert cells.persons is not None
    person, ids = pd.factorize(cells.persons[cells.ids])
    if len(ids) == cells.n_persons:
        return cells
    by_person = cells.persons.groupby(person)
    constant = by_person.nunique().max() <= 1
    cells = cells.moved(person[cells.owners], cells.item_index, len(ids))
    cells.persons = by_person.first().loc[:, constant]
    return cells


def _refuse_halves_of_a_test(parts: Mapping[str, Cells], options: Options) -> None:
    """The same IDs on other items: stacking would cut each person in two."""
    (first_name, first), *others = parts.items()
    ids = ids_of(with_ids(first, options), options)
    for name, part in others:
        if ids is None or any(Names("item", first.names).match(part.names)):
            continue
        theirs = ids_of(with_ids(part, options), options)
        if theirs is not None and (shared := theirs[theirs.isin(ids)]).size:
            raise OgiveError(
                f"{first_name} and {name} have no item in common, but both have {ids.name}"
                f" {shared.iloc[0]}. If that is one person, merge the files into one table. If"
                f" not, say that it is no ID ({option('exclude', ids.name)})."
            )
