"""Parameter files that are no plain tables, each turned into one."""

import math
import re
from collections.abc import Callable
from itertools import dropwhile
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats
from ogive.errors import OgiveError, listing
from ogive.models import ability

Tables = tuple[pd.DataFrame, pd.DataFrame | None]
"""The items, and any groups."""

OF_PERSONS = (
    "This is Winsteps' file of persons (PFILE), or its scale is reversed. Give the file of items"
    " (IFILE), written with USCALE=1."
)
# How far a histogram may lie from its mean and SD, in SDs; and from its curve, in shares of people.
_MOMENT_ROOM, _SHAPE_ROOM = 0.1, 0.05


class ProgramFile(NamedTuple):
    start: str
    """A pattern for how such a file begins."""
    parse: Callable[[list[str]], Tables]
    """From its lines that are not empty. A ValueError or a LookupError says that it is damaged."""


def _winsteps(lines: list[str]) -> Tables:
    """An IFILE: columns between spaces, the name last. A semicolon marks headers and odd items."""
    top = next(k for k, line in enumerate(lines) if re.match(r"[;\s]*ENTRY\s+MEASURE", line))
    if any(re.match(r"[; ]*PERSON\b", title) for title in lines[:top]):
        raise OgiveError(OF_PERSONS)
    headers = lines[top].replace(";", " ").split()
    rows = [line.lstrip("; ").rstrip().split(None, len(headers) - 1) for line in lines[top + 1 :]]
    return pd.DataFrame([dict(zip(headers, row, strict=True)) for row in rows]), None


def _bilog(lines: list[str]) -> Tables:
    """A .PAR file: titles and counts, and then fields at fixed places."""
    rows = [*dropwhile(lambda line: not re.match(_BILOG_ROW, line), lines)]
    if not all(re.match(_BILOG_ROW, row) for row in rows):
        raise ValueError
    if len(subtests := dict.fromkeys(row[8:16].strip() for row in rows)) > 1:
        raise OgiveError(
            f"The subtests {listing(subtests)} each have their own scale. Keep the rows of one."
        )
    cells = {name: [row[slice(*span)] for row in rows] for name, span in _BILOG_FIELDS.items()}
    return pd.DataFrame(cells), None


def _flexmirt(lines: list[str]) -> Tables:
    """A row is 1 (item) or 0 (group), label, group, dimensions, model, and then numbers."""
    items: dict[str, dict[str, dict[str, float]]] = {}
    groups: dict[str, dict[str, str | float]] = {}
    for line in lines:
        is_item, label, group, dimensions, model, *cells = map(str.strip, line.strip().split("\t"))
        numbers = list(map(float, cells))
        if dimensions != "1" or is_item not in ("0", "1"):
            raise _beyond_ogive(label)
        if group in (items.get(label, ()) if is_item == "1" else groups):
            raise OgiveError(f"{label} has two rows in group {group}. Rename or remove one.")
        if is_item == "1":
            items.setdefault(label, {})[group] = _FLEXMIRT_MODELS[model](label, *numbers)
        else:
            groups[group] = {"group": label, **_distribution(label, model, numbers)}
    if groups and not all(versions.keys() <= groups.keys() for versions in items.values()):
        raise ValueError
    rows: list[dict[str, Any]] = []
    for label, versions in items.items():
        first, *others = versions.values()
        if all(other == first for other in others):
            rows.append({"item": label, **first})
        else:
            rows += [{"item": label, "group": groups[g]["group"], **v} for g, v in versions.items()]
    return pd.DataFrame(rows), pd.DataFrame(groups.values()) if groups else None


def _distribution(label: str, kind: str, numbers: list[float]) -> dict[str, float]:
    """Normal (0): mean, variance. A histogram (1): nodes, last node, mean, variance, shares."""
    if kind not in ("0", "1"):
        raise _unreadable_group(label, "is neither normal nor an empirical histogram")
    mean, variance = numbers if kind == "0" else numbers[2:4]
    values = {"mean": mean, "sd": math.sqrt(variance)}
    if kind == "0":
        return values
    shares = np.array(numbers[4:])
    if len(shares) != numbers[0] or shares.min() < 0 or abs(shares.sum() - 1) > 0.01:
        raise ValueError
    nodes, shares = np.linspace(-numbers[1], numbers[1], len(shares)), shares / shares.sum()
    centre = shares @ nodes
    spread = math.sqrt(shares @ (nodes - centre) ** 2)
    # The nodes are abilities, or standard scores.
    off = (max(abs(centre - m), abs(spread - sd)) for m, sd in (values.values(), (0, 1)))
    if min(off) >= _MOMENT_ROOM * spread:
        raise _unreadable_group(label, "has a histogram that contradicts its mean and variance")
    return values | _shape(label, (nodes - centre) / spread, shares)


def _shape(label: str, nodes: Floats, shares: Floats) -> dict[str, float]:
    """Of the smooth distribution that comes closest to a standardised histogram."""
    from scipy.optimize import least_squares

    def gaps(shape: Floats) -> Floats:
        return (ability.node_weights(np.array([[0.0, 1.0, *shape]]), nodes)[0] - shares).cumsum()

    bounds = np.array([(p.lower, p.upper) for p in ability.PARAMETERS[2:]]).T
    found = least_squares(gaps, np.zeros(2), bounds=bounds)
    if np.abs(found.fun).max() > _SHAPE_ROOM:
        raise _unreadable_group(label, "has a histogram that no smooth distribution follows")
    return dict(zip(ability.VALUE_NAMES[2:], found.x.round(3) + 0.0, strict=True))


def _unreadable_group(label: str, reason: str) -> OgiveError:
    return OgiveError(
        f"Group {label} {reason}. To take it as normal, keep the first four fields of its row, and"
        " then write 0, its mean and its variance."
    )


def _three_parameters(_: str, categories: float, *numbers: float) -> dict[str, float]:
    if categories != 2:
        raise ValueError
    return dict(zip(("logit(g)", "d", "a1"), numbers, strict=True))


def _graded(_: str, categories: float, *numbers: float) -> dict[str, float]:
    intercepts = [f"d{point}" for point in range(1, int(categories))] if categories > 2 else ["d"]
    return dict(zip([*intercepts, "a1"], numbers, strict=True))


def _nominal(label: str, categories: float, *numbers: float) -> dict[str, float]:
    """Scores and intercepts, each on a basis. With scores 0, 1, 2, … it is the GPCM."""
    points = int(categories) - 1
    score_basis, *scores = numbers[: points + 1]
    slope, basis, *weights = numbers[points + 1 :]
    if score_basis or basis or scores != [1] + [0] * (points - 1):
        raise _beyond_ogive(label)
    # The trend basis of Thissen, Cai and Bock (2010): a line, and then sines.
    k = np.arange(points + 1)
    trend = np.column_stack([k, np.sin(np.pi * np.outer(k, k[1:-1]) / points)])
    return {"a1": slope, **{f"d{point}": d for point, d in enumerate(trend @ weights)}}


def _beyond_ogive(label: str) -> OgiveError:
    return OgiveError(
        f"{label} is multidimensional or nominal, or not on flexMIRT's trend basis. Ogive has one"
        " dimension and ordered categories: remove that row."
    )


_FLEXMIRT_MODELS: dict[str, Callable[..., dict[str, float]]] = {
    "1": _three_parameters,
    "2": _graded,
    "3": _nominal,
}
# Name and subtest; then intercept, slope, threshold, dispersion and asymptote, each with its error.
_BILOG_ROW = r".{16}([ \d-]{4}\.\d{5}){10}"
_BILOG_FIELDS = {"item": (0, 8), "a": (36, 46), "b": (56, 66), "c": (96, 106)}

WINSTEPS = ProgramFile(r"(.*\n){0,4}[;\s]*ENTRY\s+MEASURE\s", _winsteps)
FLEXMIRT = ProgramFile(r"[01]\t[^\t]+\t\d+\t\d+\t[0-3]\t", _flexmirt)
BILOG = ProgramFile(rf"(.*\n){{0,8}}{_BILOG_ROW}", _bilog)
