"""The entries of a Scale from tables in ogive's own words."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ogive.common.arrays import Floats, Mask
from ogive.data.request.sheet import item_type
from ogive.data.responses import Attributes
from ogive.errors import OgiveError, listing
from ogive.models import ability
from ogive.models.catalogue import MODEL_NAMES, family_named
from ogive.models.family import Columns, Family
from ogive.scale.entries import (
    MODELLED_PASSAGE,
    PASSAGE_VARIANCE,
    Group,
    Item,
    Passage,
    attribute_values,
    passage_names,
)
from ogive.scale.parameter_table import ParameterTable

PARAMETERS = (
    *("slope", "difficulty", "intercept", "guess", "slip"),
    *("guessers", "chance", "asymmetry", "origin", "spacing"),
)

_OTHER_MODEL_NAMES = {"GR": "GRM", "GRADED": "GRM", "GPC": "GPCM", "PC": "PCM"}

# Half a unit of the second decimal: tables are often printed that coarsely.
_ROUNDING = 0.0051


@dataclass(frozen=True)
class CurveColumns:
    """The curves of a table in ogive's words, before each is given its family."""

    columns: Columns
    steps: Floats
    """Items × points, with NaN beyond an item's last."""
    graded: Mask | bool = False
    """Whether the steps are those of the graded model, where no model is named."""


def items_from(
    table: ParameterTable, curves: CurveColumns, attributes: Sequence[Attributes]
) -> tuple[Item, ...]:
    missing = np.full(len(table.names), np.nan)
    given = {name: curves.columns.get(name, missing) for name in PARAMETERS}
    given |= {f"step{point}": step for point, step in enumerate(curves.steps.T, start=1)}
    known = _completed(given, table.numbers("options"))
    families = list(_families(table, curves, given))
    values: dict[int, tuple[float, ...]] = {}
    for family in dict.fromkeys(families):
        rows = np.flatnonzero([member is family for member in families])
        of_family = {name: column[rows] for name, column in known.items()}
        found = family.values_from(_defaults(family, of_family))
        implied, names = family.columns(found), table.names[rows]
        _check_complete(family, found, names)
        _check_agreement(family, implied, {name: given[name][rows] for name in given}, names)
        _check_asymptotes(implied, names)
        values.update(zip(rows, map(tuple, found.tolist()), strict=True))
    kinds = [item_type(word or "") for word in table.text("type")]
    groups, counts = table.groups(), table.numbers("n")
    options, full_credit = _whole(table, "options"), _whole(table, "full_credit")
    return tuple(
        Item(
            name,
            families[row],
            values[row],
            kinds[row],
            options[row],
            groups[row],
            _count(counts[row]),
            full_credit=full_credit[row],
            attributes=attributes[row],
        )
        for row, name in enumerate(table.names)
    )


def with_passages(items: Sequence[Item]) -> tuple[Item, ...]:
    """The items, with the passages' effects that their table gave among their attributes."""
    columns = {name for item in items for name, _ in item.attributes}
    if PASSAGE_VARIANCE not in columns:
        return tuple(items)
    named = MODELLED_PASSAGE in columns
    names = attribute_values(items, MODELLED_PASSAGE).tolist() if named else passage_names(items)
    found: list[Item] = []
    passages: dict[str, Passage] = {}
    for item, name in zip(items, names, strict=True):
        attributes = dict(item.attributes)
        attributes.pop(MODELLED_PASSAGE, None)
        if (variance := attributes.pop(PASSAGE_VARIANCE, None)) is not None:
            if not name or isinstance(variance, str) or not 0 <= variance < np.inf:
                raise OgiveError(
                    f"Item {item.name} has the {PASSAGE_VARIANCE} {variance!r}. Give a number of 0 "
                    "or more, and name its passage in a column 'passage'."
                )
            if passages.setdefault(name, Passage(name, variance)).variance != variance:
                raise OgiveError(f"Passage {name} has several variances. Give its items the same.")
        found.append(item._replace(attributes=tuple(attributes.items())))
    return tuple(i._replace(passage=passages.get(n)) for i, n in zip(found, names, strict=True))


def read_groups(source: Any) -> tuple[Group, ...]:
    columns = dict.fromkeys(("group", "n", *ability.VALUE_NAMES), ())
    table = ParameterTable.load(source).named("group", columns)
    mean, sd, *shape = map(table.numbers, ability.VALUE_NAMES)
    rows = zip(table.names, mean, sd, table.numbers("n"), *np.nan_to_num(shape), strict=True)
    return tuple(
        Group(name, float(mean), float(sd), _count(n), (float(third), float(fourth)))
        for name, mean, sd, n, third, fourth in rows
    )


def filled(column: Floats, other: Floats | float) -> Floats:
    return np.where(np.isnan(column), other, column)


def _count(number: float) -> float | None:
    return None if np.isnan(number) else float(number)


def _whole(table: ParameterTable, header: str) -> list[int | None]:
    column = filled(table.numbers(header), 0.0)
    for row in np.flatnonzero((column != column.round()) | (column < 0) | np.isinf(column))[:1]:
        raise OgiveError(
            f"Item {table.names[row]} has {header} {column[row]:g}. Give a whole number, or leave"
            " it empty."
        )
    return [int(number) or None for number in column]


def _completed(given: Columns, options: Floats) -> dict[str, Floats]:
    """The columns, with empty cells worked out from the others."""
    known = dict(given)
    known["chance"] = filled(given["chance"], 1.0 / np.where(options > 0, options, np.nan))
    known["guessers"] = filled(given["guessers"], given["guess"] + given["slip"])
    lucky = np.where(given["guessers"] == 0.0, 0.0, given["guessers"] * known["chance"])
    known["guess"] = filled(given["guess"], lucky)
    known["slip"] = filled(filled(given["slip"], given["guessers"] - lucky), 0.0)
    known["guess"] = np.where(np.isnan(given["slip"]), known["guess"], filled(known["guess"], 0.0))
    return known


def _defaults(family: Family, columns: dict[str, Floats]) -> dict[str, Floats]:
    held = {parameter.name: parameter.start for parameter in family.parameters if parameter.fixed}
    for name, default in {**held, **family.constants}.items():
        columns[name] = filled(columns[name], default)
    columns["intercept"] = filled(columns["intercept"], -columns["slope"] * columns["difficulty"])
    return columns


def _families(table: ParameterTable, curves: CurveColumns, given: Columns) -> Iterator[Family]:
    """Each item's family: the one named, or else the smallest that holds its numbers."""
    stepped = ~np.isnan(curves.steps)
    points = (stepped * np.arange(1, stepped.shape[1] + 1)).max(axis=1, initial=0)
    has = {name: filled(column, 0.0) != 0.0 for name, column in given.items()}
    rules = {
        "GRM": (points > 1) & curves.graded,
        "SGPCM": ~np.isnan(given["spacing"]),
        "Rasch": np.isnan(given["slope"]).all(),
        "GPCM": points > 1,
        "3PLRH": ~np.isnan(given["asymmetry"]),
        "4PGL": has["guessers"],
        "4PL": has["slip"],
        "3PL": has["guess"],
    }
    implied = np.select(np.broadcast_arrays(*rules.values()), list(rules), "2PL")
    built_in = {name.casefold() for name in MODEL_NAMES}
    for row, model in enumerate(table.text("model")):
        model = _OTHER_MODEL_NAMES.get(str(model).upper(), model)
        if model is not None and model.casefold() not in built_in:
            raise OgiveError(
                f"Item {table.names[row]} has the model {model!r}, and a table can hold only "
                f"{listing(MODEL_NAMES, 30)}. For a curve of your own, use its scale.json."
            )
        yield family_named(model or str(implied[row]), max(int(points[row]), 1) + 1)


def _check_complete(family: Family, values: Floats, names: Any) -> None:
    for row, column in np.argwhere(~np.isfinite(values))[:1]:
        lacking = re.sub(r"^(intercept|gap)\d+|spacing", "step", family.value_names[column])
        lacking = {"intercept": "difficulty", "chance": "chance or options"}.get(lacking, lacking)
        raise OgiveError(
            f"Item {names[row]} ({family.name}) lacks a finite {lacking}. "
            "Fill it in, or remove the row."
        )


def _check_agreement(family: Family, implied: Columns, given: Columns, names: Any) -> None:
    """Refuse a number that the item's curve would not honour, beyond rounding."""
    slope, difficulty = np.abs(implied["slope"]), np.abs(filled(implied["difficulty"], 0.0))
    line = _ROUNDING * (1.0 + slope + difficulty)
    room: dict[str, Any] = {"intercept": line, "difficulty": line / np.maximum(slope, 1e-9)}
    if "guessers" in implied:
        room |= dict.fromkeys(("guess", "slip", "guessers"), 3 * _ROUNDING)
    if "spacing" in implied:
        room |= {name: 4 * _ROUNDING for name in implied if name.startswith("step")}
        room["spacing"] = _ROUNDING * (1.0 + slope + np.abs(implied["spacing"]) / (slope + 1e-9))
    # A chance without guessers, or an origin without asymmetry, says nothing.
    for name in (name for name in given if name not in ("chance", "origin")):
        expected = implied.get(name, np.zeros(len(names)))
        for row in np.flatnonzero(np.abs(given[name] - expected) > room.get(name, 1e-6))[:1]:
            raise OgiveError(
                f"Item {names[row]} has {name} {given[name][row]:g}, but its model "
                f"({family.name}) and its other columns make that {expected[row]:g}. "
                "Empty the cell that is wrong, or change the model."
            )


def _check_asymptotes(implied: Columns, names: Any) -> None:
    guess, slip = (implied.get(name, np.zeros(len(names))) for name in ("guess", "slip"))
    for row in np.flatnonzero((guess < 0) | (slip < 0) | (guess + slip >= 1))[:1]:
        raise OgiveError(
            f"The curve of {names[row]} would run from {guess[row]:g} to {1 - slip[row]:g}. "
            "Check the convention: d is the upper asymptote in catR and catsim, and one minus "
            "it in Robitzsch's paper."
        )
