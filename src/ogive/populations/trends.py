"""The linking error of each difference between cycles, in the unit of the values."""

import math
from collections.abc import Mapping
from itertools import pairwise
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats, Integers
from ogive.common.findings import Finding
from ogive.data.columns import as_name
from ogive.errors import OgiveError
from ogive.linking.error import has_cycles
from ogive.roles.names import CYCLES, is_named
from ogive.scale import Scale, as_scale

COLUMNS = ERROR, DF, TOTAL = "link_error", "link_df", "link_total"
"""Of plausible values, so that they survive stacking: the error of each person's cycle against its
anchors, that error's degrees of freedom, and the error against the first cycle of all."""

# In SDs of the values. No real link is better, and θ's error on a 500/100 scale is far less.
_LEAST_ERROR = 0.003

Levels = tuple[object, ...]
Cells = Mapping[Levels, Integers]


class LinkError(NamedTuple):
    size: float = 0.0
    df: float = math.inf


def link_columns(scale: Scale, unit: float, groups: pd.Categorical) -> dict[str, Floats]:
    """The COLUMNS for persons of these groups, if the Scale was linked or its groups are cycles."""
    if (linking := scale.provenance.linking) is None:
        return {}
    if linking.error is not None:
        total = math.hypot(linking.error, linking.inherited)
        errors = dict.fromkeys(groups.categories, (linking.error, total))
    elif has_cycles(scale.provenance):
        errors, total = {}, 0.0
        for before, now in pairwise(sorted(linking.pulls)):
            step = math.dist(linking.pulls[now], linking.pulls[before])
            errors[now] = step, (total := math.hypot(total, step))
    else:
        return {}
    rows = unit * np.array([errors.get(name, (np.nan, np.nan)) for name in groups.categories])
    steps, totals = rows[groups.codes].T
    return {ERROR: steps, DF: np.full(len(groups), linking.df), TOTAL: totals}


def names_cycles(header: object) -> bool:
    return is_named(CYCLES, str(header))


def link_errors(
    asked: object,
    drawn_from: Scale | None,
    table: pd.DataFrame,
    cells: Cells,
    bases: Mapping[Levels, Levels],
    by: str,
    sd: float,
) -> tuple[dict[Levels, LinkError], list[Finding]]:
    """For each cell that is compared with one of the `bases` by the column `by`, if it is a trend.

    `sd` is that of the values.
    """
    if isinstance(asked, Real):
        return dict.fromkeys(bases, LinkError(_checked(float(asked), sd))), []
    errors: dict[Levels, LinkError] = {}
    if asked is not None:
        scale = as_scale(asked)
        errors = _of_scale(scale, _unit(drawn_from, scale, table, sd), table, cells, bases)
        if bases and not errors:
            raise OgiveError(
                f"This link or fit has no linking error between the levels of {by}. Give a link, "
                "an anchored fit, or a joint fit that has the cycles for its groups."
            )
    elif drawn_from is not None and names_cycles(by):
        errors = _of_scale(drawn_from, (drawn_from.reporting or (0, 1))[1], table, cells, bases)
    elif ERROR in table:
        errors = _of_columns(table, cells, bases, names_cycles(by))
    if errors:
        sizes = (f"{pick(e.size for e in errors.values()):.3g}" for pick in (min, max))
        message = f"The differences include a linking error of {' to '.join(dict.fromkeys(sizes))}."
        return errors, [Finding("link-error", message)]
    if not (bases and names_cycles(by)):
        return {}, []
    message = f"The differences by {by} have no linking error, so as trends they are too sure."
    advice = "Give the link, the fit or the published error as link_error= (--link-error), or 0."
    return {}, [Finding("no-link-error", message, "warning", advice=advice)]


def _checked(error: float, sd: float) -> float:
    if not 0 <= error < math.inf:
        raise OgiveError(f"link_error is {error:g}. Give a number of 0 or more, a link or a fit.")
    if error > sd or (sd > 3 and 0 < error < _LEAST_ERROR * sd):
        raise OgiveError(
            f"link_error is {error:g}, where the values have an SD of {sd:.3g}. A number is in the "
            "values' unit, and a link's own is in θ: give the link or the fit itself."
        )
    return error


def _unit(drawn_from: Scale | None, scale: Scale, table: pd.DataFrame, sd: float) -> float:
    """The points of the values for a unit of θ. A table's spread tells which of them applies."""
    if drawn_from is not None:
        return (drawn_from.reporting or (0, 1))[1]
    seen, known = sd / scale.pooled.sd, [1.0, (scale.reporting or (0, 1))[1]]
    if ERROR in table and (linking := scale.provenance.linking) and linking.of_trend:
        known += (table[ERROR].dropna().unique() / linking.of_trend).tolist()
    nearest = min(known, key=lambda unit: abs(unit - seen))
    return nearest if 2 / 3 < nearest / seen < 3 / 2 else seen


def _of_scale(
    scale: Scale, unit: float, table: pd.DataFrame, cells: Cells, bases: Mapping[Levels, Levels]
) -> dict[Levels, LinkError]:
    if (linking := scale.provenance.linking) is None:
        return {}
    pulls, errors = linking.pulls, {}

    def groups_in(cell: Levels) -> dict[str, float]:
        if as_name(cell[-1]) in pulls or "group" not in table:
            return {as_name(cell[-1]): 1.0}
        shares = table["group"].iloc[cells[cell]].value_counts(normalize=True)
        return {as_name(name): share for name, share in shares.items() if share}

    for cell, base in bases.items():
        now, before = groups_in(cell), groups_in(base)
        size = linking.error
        if now.keys().isdisjoint(before) and {*now, *before} <= pulls.keys():
            ends = (np.dot([*mix.values()], [pulls[g] for g in mix]) for mix in (now, before))
            size = math.dist(*ends)
        if size is not None:
            errors[cell] = LinkError(unit * size, linking.df)
    return errors


def _of_columns(
    table: pd.DataFrame, cells: Cells, bases: Mapping[Levels, Levels], are_cycles: bool
) -> dict[Levels, LinkError]:
    """What the links between two cycles add up to, and at least the error of the later one."""
    columns = table.reindex(columns=COLUMNS).to_numpy(float)
    steps = {cell[-1]: columns[rows[0]] for cell, rows in cells.items()}
    is_pure = all(
        np.allclose(columns[rows], steps[cell[-1]], equal_nan=True) for cell, rows in cells.items()
    )
    differ = len(np.unique([step[0] for step in steps.values()])) > 1
    if not (is_pure and (differ or are_cycles)):
        return {}
    errors = {}
    for cell, base in bases.items():
        # The first cycle has no link, and the later of two is the one further from it.
        ends = (np.nan_to_num(steps[each[-1]]).tolist() for each in (cell, base))
        (*_, before), (step, df, total) = sorted(ends, key=lambda end: (end[2], end[0]))
        if size := max(step, math.sqrt(total**2 - before**2)):
            errors[cell] = LinkError(size, df or math.inf)
    return errors
