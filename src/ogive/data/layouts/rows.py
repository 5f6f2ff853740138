"""Rows that are no person's: the key, the points possible, averages and totals."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ogive.common.arrays import Floats
from ogive.data.columns import Column, RawTable, Variable, as_name, is_text, number_in
from ogive.data.headers import describes_persons, names_an_id, option, plain
from ogive.data.request.options import Options
from ogive.data.tables import EMPTY
from ogive.errors import OgiveError, listing

_KEY, _POINTS, _SUMMARY = "the key", "the points possible", "a summary"
# Without case, digits or punctuation.
_LABELS = {
    _KEY: re.compile(
        r"((answer|scoring|master)?keys?)+|keyanswers?|(correct|right)answers?"
        r"|lösung(en)?|clave|gabarito"
    ),
    _POINTS: re.compile(
        r"(points|marks?)?(possible|available)(points|marks?)?|outof|points|(full|total)marks"
        r"|max(imum)?(possible)?(points|marks?|scores?)?|(max)?punkte"
    ),
    _SUMMARY: re.compile(
        r"(overall|group|class|item|question|grand|column)?(average|mean|avg|total|sum)s?(score)?"
        r"|median|min(imum)?|sd|stdev|stddev|standarddeviation|count|pvalue|difficulty|facility"
        r"|(percent|proportion|number|n)correct|mittelwert|durchschnitt|summe|moyenne|promedio"
    ),
}
# Such rows stand together at the top or the bottom. Only so many columns are looked at.
_MOST_ROWS, _LABELLED_COLUMNS, _MOST_COLUMNS = 8, 500, 12


def without_other_rows(table: RawTable, options: Options) -> RawTable:
    """The persons' rows. A key and the points possible become what the file says of each column."""
    if isinstance(table.columns, np.ndarray):
        return (
            without(table, _unlabelled_means(table)) if table.columns.dtype.kind == "f" else table
        )
    named = set(map(plain, options.headers_for("id")))
    labelled = [
        table.columns[k]
        for k, header in enumerate(table.headers[:_LABELLED_COLUMNS])
        if is_text(table.columns[k])
        and (_names_persons(header) or plain(header) in named or _could_be_ids(table, k))
    ]
    found, variables, size = dict[int, str](), dict(table.variables), table.n_rows
    for edge in range(size)[:_MOST_ROWS], range(size)[: -_MOST_ROWS - 1 : -1]:
        for row in edge:
            label = " ".join(filter(None, (as_name(cells[row].as_py()) for cells in labelled)))
            if row in found or not (kind := _kind(label)) or not _fits(table, row, label):
                break
            found[row] = f"{label} ({kind})"
            for header, word in zip(table.headers, _words(table, row), strict=True):
                if kind != _SUMMARY and word.upper() not in EMPTY and not describes_persons(header):
                    variables[header] = _told(variables.get(header, Variable()), kind, word)
    return without(replace(table, variables=variables), found or _unlabelled_means(table))


def without_units(table: RawTable, options: Options) -> RawTable:
    """Less a first row of nothing but dashes and per cent signs, unless those are answers."""
    if table.n_rows < 2 or not any(map(is_text, table.columns[:_MOST_COLUMNS])):
        return table
    blanks = {"", *options.codes}
    words = (word in ("-", "%") for word in _words(table, 0) if word not in blanks)
    return without(table, {0: "the first (units)"} if next(words, False) and all(words) else {})


def without(table: RawTable, rows: dict[int, str]) -> RawTable:
    """Less these rows, each of which is named in a note."""
    if not rows:
        return table
    if len(rows) == table.n_rows:
        raise OgiveError(f"There are no rows of responses in {table.name}.")
    table = replace(table.rows(np.delete(np.arange(table.n_rows), [*rows])), kept_rows=None)
    return table.noting(f"Rows not taken as persons: {listing(rows.values())}.")


def refuse_other_rows(ids: Column, header: str) -> None:
    """In a long table, such rows cannot be told from those of a person with that name."""
    for name in (ids[0].as_py(), ids[-1].as_py()) if is_text(ids) and len(ids) else ():
        if plain(name) in ("key", "answerkey", "total", "totals", "sum", "mean", "average"):
            raise OgiveError(
                f"The rows with {name!r} in column {header!r} are no person's. Delete them; a key"
                f" goes in the item sheet or in {option('key')}."
            )


def _names_persons(header: str) -> bool:
    return names_an_id(header) or bool(
        describes_persons(header) and re.search("name|mail", plain(header))
    )


def _could_be_ids(table: RawTable, position: int) -> bool:
    if position or table.headers[0] in table.items:
        return False
    cells = table.columns[0][:20]
    return (
        bool(table.items)
        or describes_persons(table.headers[0])
        or 2 * len(cells.unique()) > len(cells)
    )


def _kind(label: str) -> str | None:
    # An ID of zeros may stand beside the label, but SD12 is an ID.
    letters = plain(re.sub(r"\b\d+\b", "", label).replace("%", "percent"))
    return next((kind for kind, words in _LABELS.items() if words.fullmatch(letters)), None)


def _fits(table: RawTable, row: int, label: str) -> bool:
    """Max and Min are also names, and are taken as such unless the row holds the extremes."""
    if (word := plain(label)) not in ("max", "min"):
        return True
    marks = _marks(table, range(len(table.headers)))
    beyond = marks > marks[:, [row]] if word == "max" else marks < marks[:, [row]]
    return not beyond.any() and not np.isnan(marks[:, row]).all()


def _told(variable: Variable, kind: str, word: str) -> Variable:
    if kind == _POINTS:
        return variable._replace(out_of=most) if (most := number_in(word)) > 0 else variable
    if variable.key and variable.key != word:
        raise OgiveError(
            "The file has several rows of keys that differ. Give a file for each version of the"
            " test, with its own key and names for its items."
        )
    return variable._replace(key=word)


def _unlabelled_means(table: RawTable) -> dict[int, str]:
    """A last row of the means of the others, under any label or none."""
    last, size = _items_among(table, range(len(table.headers))[-_MOST_COLUMNS:]), table.n_rows
    if size < 5 or not any(number_in(word) % 1 > 0 for word in _words(table, size - 1, last[-4:])):
        return {}
    marks = _marks(table, last)
    others, own = np.ma.masked_invalid(marks[:, :-1]), marks[:, -1]
    fits = np.abs(others.mean(axis=1).filled(np.nan) - own) < 0.0051
    is_new = (own % 1 > 0) & ~(marks[:, :-1] == own[:, None]).any(axis=1)
    is_mean = fits[~np.isnan(own)].all() and is_new.sum() >= 2
    return {size - 1: "the last (the means of the others)"} if is_mean else {}


def _items_among(table: RawTable, positions: Sequence[int]) -> list[int]:
    return [k for k in positions if not describes_persons(table.headers[k])]


def _words(table: RawTable, row: int, positions: Sequence[int] | None = None) -> Iterator[str]:
    columns = table.columns if positions is None else (table.columns[k] for k in positions)
    cells = (column[row] for column in columns)
    return (as_name(cell.item() if hasattr(cell, "item") else cell.as_py()) for cell in cells)


def _marks(table: RawTable, positions: Sequence[int]) -> Floats:
    """Items × rows, with NaN for what is no number."""
    columns = (table.series(k) for k in _items_among(table, positions))
    numbers = (c if c.dtype.kind in "iuf" else c.map(as_name).map(number_in) for c in columns)
    marks = [cells.to_numpy(float, na_value=np.nan) for cells in numbers]
    return np.array(marks).reshape(-1, table.n_rows)
