"""SPSS, Stata and SAS files, with their labels."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pyreadstat

from ogive.data.columns import Column, Table, Variable, as_arrow

_READERS: dict[str, Any] = {
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
    ".dta": pyreadstat.read_dta,
    ".sas7bdat": pyreadstat.read_sas7bdat,
}


def load(path: Path) -> Table:
    suffix = path.suffix.lower()
    if suffix in _READERS:
        # Without user_missing, omitted answers would look like items that were not given.
        frame, about = _READERS[suffix](str(path), user_missing=True)
    else:
        frame, about = (pyreadstat.read_por if suffix == ".por" else pyreadstat.read_xport)(
            str(path)
        )
    columns = [_column(cells, name in about.missing_user_values) for name, cells in frame.items()]
    variables = {name: _variable(name, about) for name in frame.columns}
    return Table(str(path), list(frame.columns), columns, variables)


def _column(cells: Any, has_letters: bool) -> Column:
    if has_letters:
        return as_arrow(cells.map(_dotted))
    return cells.to_numpy() if cells.dtype == np.float64 else as_arrow(cells)


def _variable(name: str, about: Any) -> Variable:
    labels = about.variable_value_labels.get(name, {})
    if name in about.missing_user_values:
        labels = {_dotted(code): label for code, label in labels.items()}
    ranges = [(span["lo"], span["hi"]) for span in about.missing_ranges.get(name, ())]
    return Variable(about.column_names_to_labels.get(name) or "", labels, ranges)


def _dotted(value: object) -> object:
    """Stata's and SAS's missing values as their users write them, so that .a is not option A."""
    return f".{value}" if isinstance(value, str) and re.fullmatch("[A-Za-z_]", value) else value
