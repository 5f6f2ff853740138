"""Tables for the page: small ones as text, and the item table as compact data for its script."""

import base64
import math
import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats
from ogive.output.charts.chart import abilities
from ogive.output.pages.page import View, capitalised

MOST_ROWS = 300
_CURVE_POINTS = 49
# A share from 0 to 1 travels as one byte, up to this; one more stands for nothing.
_FULL = 254
_INITIALS = ("sd", "rmsd", "md", "rmse")
_DECIMALS = {"rmsd": 3, "md": 3, "n": 0, "sittings": 0}
_NUMBER = re.compile(r"\s*[<-]?[\d.]+[\d\s.()/*<-]*")


class Column(NamedTuple):
    header: str
    numeric: bool
    cells: list[str]


def as_text(table: pd.DataFrame, decimals: int = 3) -> list[Column]:
    """The first rows. A column `x_se` joins `x`, in brackets."""
    table, columns = table.head(MOST_ROWS), list[Column]()
    for name in _estimates(table):
        cells = [_text(value, decimals) for value in table[name].tolist()]
        if name == "p" and "df" in table:
            cells = [cell.replace("0.000", "<0.001") for cell in cells]
        if f"{name}_se" in table:
            errors = (_text(value, decimals) for value in table[f"{name}_se"].tolist())
            cells = [
                f"{cell} ({se})" if se else cell for cell, se in zip(cells, errors, strict=True)
            ]
        numeric = bool(columns) and all(_NUMBER.fullmatch(c.replace(",", "")) for c in cells if c)
        columns.append(Column(_header(name), numeric, [_minus(c) if numeric else c for c in cells]))
    return columns


def as_data(view: View) -> dict[str, Any]:
    concerns = [
        {"reason": c.reason, "advice": c.advice, "rows": c.rows.tolist(), "details": c.details}
        for c in view.concerns
    ]
    return {
        "name": view.name,
        "columns": [_column(view.table, name) for name in _estimates(view.table)],
        "concerns": [{**concern, "details": dict(concern["details"])} for concern in concerns],
        "curves": _packed(_curves(view)),
        "dots": _packed(_dots(view)),
    }


def _estimates(table: pd.DataFrame) -> list[str]:
    return [name for name in table if re.sub("_(se|low|high)$", "", name) not in {*table} - {name}]


def _header(name: str) -> str:
    words = (word.upper() if word in _INITIALS else word for word in name.strip().split("_"))
    return name if name == "df" else capitalised(" ".join(words))


def _text(value: Any, decimals: int) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:z,.{0 if isinstance(value, int) else decimals}f}"
    return str(value).strip()


def _minus(number: str) -> str:
    return number.replace("-", "−")


def _column(table: pd.DataFrame, name: str) -> dict[str, Any]:
    cells = table[name]
    if not pd.api.types.is_numeric_dtype(cells):
        return {"header": _header(name), "cells": cells.fillna("").astype(str).tolist()}
    decimals = 3 if "rmse" in name else _DECIMALS.get(name, 2)
    column = {"header": _header(name), "decimals": decimals, "cells": _numbers(cells, decimals)}
    if f"{name}_se" in table:
        column["errors"] = _numbers(table[f"{name}_se"], decimals)
    return column


def _numbers(cells: pd.Series, decimals: int) -> list[float | None]:
    numbers = cells.to_numpy(float, na_value=np.nan).round(decimals)
    return [number if math.isfinite(number) else None for number in numbers.tolist()]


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
