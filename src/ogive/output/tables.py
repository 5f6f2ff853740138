"""Tables for the page: small ones as text, and the item table as compact data for its script."""

import base64
import math
import re
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats
from ogive.data.columns import as_name
from ogive.output.chart import abilities, ability_axis
from ogive.output.page import Concern, Evidence, View, capitalised

MOST_ROWS = 2000
_MOST_LABELS = 4
_CURVE_POINTS = 49
# A share from 0 to 1 travels as one byte, up to this; one more stands for nothing.
_FULL = 254
_INITIALS = ("sd", "se", "rmsd", "md", "rmse", "m2", "rmsea", "srmsr", "cfi")
_SYMBOLS = {"df": "df", "theta": "θ", "r2": "R²"}
_DECIMALS = {"rmsd": 3, "md": 3, "n": 0, "sittings": 0, "models_differ": 3}
_NUMBER = re.compile(r"\s*[<-]?[\d.]+[\d\s.()/*<-]*")


class TextCell(NamedTuple):
    text: str
    error: str
    mark: str


class Column(NamedTuple):
    header: str
    numeric: bool
    is_key: bool
    """It tells rows apart that have the same first cell."""
    cells: list[TextCell]


def as_text(table: pd.DataFrame, decimals: int = 3) -> list[Column]:
    """The columns `x_se` and `x_mark` join `x`. So does a * at the end of a number."""

    def texts(name: str) -> list[str]:
        cells = table[name].tolist() if name in table else [""] * len(table)
        places = 1 if "%" in name else 3 if name == "p" else decimals
        return [_text(value, places) for value in cells]

    names, columns = _estimates(table), list[Column]()
    labels = [*takewhile(lambda name: _is_label(table[name]), names[:_MOST_LABELS])]
    needed = (k for k in range(1, len(labels) + 1) if not table.duplicated(labels[:k]).any())
    keys = labels[1 : next(needed, 1)]
    for name in names:
        cells, marks = texts(name), texts(f"{name}_mark")
        if name.endswith("_p") or (name == "p" and {"df", "lower"} & {*table}):
            cells = [cell.replace("0.000", "<0.001") for cell in cells]
        is_label = not columns or name in keys
        numeric = not is_label and all(_NUMBER.fullmatch(c.replace(",", "")) for c in cells if c)
        if numeric:
            marks = [m or "*" * c.endswith("*") for c, m in zip(cells, marks, strict=True)]
            cells = [cell.rstrip("*") for cell in cells]
        if numeric or table[name].dtype.kind == "f":
            cells = [cell.replace("-", "−") for cell in cells]
        joined = [*map(TextCell, cells, texts(f"{name}_se"), marks)]
        columns.append(Column(_header(name), numeric, name in keys, joined))
    return columns


def _is_label(cells: pd.Series) -> bool:
    return cells.dtype.kind != "f" or cells.name == "theta"


def as_data(view: View) -> dict[str, Any]:
    # An item's attributes can be long, and would push its figures out of sight.
    attributes = {name for item in view.scale.entries for name in dict(item.attributes)}
    table = view.table[sorted(view.table, key=attributes.__contains__)]
    # They stand as they were typed: a year or a passage's number has no comma and no decimals.
    table = table.assign(
        **{
            name: table[name].map(as_name)
            for name in attributes & {*table}
            if _is_whole(table[name])
        }
    )
    return {
        "name": view.name,
        "columns": _columns(table),
        "concerns": [_concern(concern) for concern in view.concerns],
        "curves": _packed(_curves(view)),
        "dots": _packed(_dots(view)),
        "evidence": [_evidence(view, each) for each in view.evidence],
    }


def _is_whole(cells: pd.Series) -> bool:
    return bool((pd.to_numeric(cells, errors="coerce").dropna() % 1 == 0).all())


def version(view: View, row: int) -> dict[str, str]:
    """A row's item, and its group if it is one group's own."""
    cells = {name: view.table[name].iloc[row] for name in ("item", "group") if name in view.table}
    return {name: text for name, text in cells.items() if pd.notna(text) and text}


def _concern(concern: Concern) -> dict[str, Any]:
    said = {"details": concern.details, "groups": concern.groups}
    by_row = {name: {row: own for row, own in cells.items() if own} for name, cells in said.items()}
    return {
        "reason": concern.reason,
        "advice": concern.advice,
        "rows": [*concern.details],
        **by_row,
    }


def _evidence(view: View, evidence: Evidence) -> dict[str, Any]:
    traces = np.zeros(0)
    if evidence.traces is not None:
        across = evidence.frame.x if evidence.frame else ability_axis(abilities(view.scale))
        traces = np.stack([across.share(evidence.traces[..., 0]), evidence.traces[..., 1]], axis=2)
    return {
        **{name: getattr(evidence, name) for name in ("title", "note", "searchable")},
        "columns": _columns(evidence.table),
        "rows": evidence.rows.tolist(),
        "marked": evidence.marked.astype(int).tolist(),
        "traces": _packed(traces),
        "onCurve": evidence.frame is None,
    }


def _columns(table: pd.DataFrame) -> list[dict[str, Any]]:
    return [_column(table, name) for name in _estimates(table)]


def _estimates(table: pd.DataFrame) -> list[str]:
    beside = {f"{name}_{end}" for name in table for end in ("se", "low", "high", "mark")}
    return [name for name in table if name not in beside]


def _header(name: str) -> str:
    words = (word.upper() if word in _INITIALS else word for word in name.strip().split("_"))
    if re.fullmatch(r"p[\d.]+", name):
        return name.upper()
    return _SYMBOLS.get(name) or capitalised(" ".join(words))


def _text(value: Any, decimals: int) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:z,.{0 if isinstance(value, int) else decimals}f}"
    return str(value).strip()


def _column(table: pd.DataFrame, name: str) -> dict[str, Any]:
    cells = table[name]
    if pd.api.types.is_bool_dtype(cells):
        cells = cells.map({True: "yes", False: "no"})
    if not pd.api.types.is_numeric_dtype(cells):
        return {"header": _header(name), "cells": cells.fillna("").astype(str).tolist()}
    is_whole = pd.api.types.is_integer_dtype(cells) or name.endswith("%")
    decimals = 0 if is_whole else 3 if "rmse" in name else _DECIMALS.get(name, 2)
    column = {"header": _header(name), "decimals": decimals, "cells": _numbers(cells, decimals)}
    if f"{name}_se" in table:
        column["errors"] = _numbers(table[f"{name}_se"], decimals)
    return column


def _numbers(cells: pd.Series, decimals: int) -> list[float | None]:
    numbers, kind = (
        cells.to_numpy(float, na_value=np.nan).round(decimals),
        float if decimals else int,
    )
    return [kind(number) if math.isfinite(number) else None for number in numbers.tolist()]


def _curves(view: View) -> Floats:
    """Rows × abilities: the expected share of the points."""
    curves = np.full((len(view.table), _CURVE_POINTS), np.nan)
    scores = view.scale.expected_scores(abilities(view.scale, count=_CURVE_POINTS))
    curves[: len(scores)] = scores / view.scale.points[:, None]
    return curves


def _dots(view: View) -> Floats:
    """Rows × bands × (across, up), both as shares of the picture."""
    if view.dots is None:
        return np.zeros(0)
    (low, high), (theta, observed) = abilities(view.scale, count=2), np.moveaxis(view.dots, 2, 0)
    return np.stack([(theta - low) / (high - low), observed / view.scale.points[:, None]], axis=2)


def _packed(shares: Floats) -> str:
    levels = np.nan_to_num(np.round(shares.clip(0.0, 1.0) * _FULL), nan=_FULL + 1)
    return base64.b64encode(levels.astype(np.uint8).tobytes()).decode()
