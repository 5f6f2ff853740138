"""A Scale as versioned JSON. Loading reads names and numbers, and never runs code.

Each group and each item takes one line. A field that has its default is not written.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ogive.common.files import FilePath, to_json, write_text
from ogive.data.columns import HIGHEST_SCORE
from ogive.data.responses import RULES, STATUS, STATUSES, WITHDRAWN
from ogive.data.worth import LOWEST
from ogive.errors import OgiveError
from ogive.models.catalogue import family_named
from ogive.models.custom import Tabulated, tabulate
from ogive.models.family import Family
from ogive.roles.names import GIVES_THE_KEY_AWAY
from ogive.scale.entries import (
    Group,
    Item,
    ItemInSitting,
    Linking,
    LongTest,
    MarkedForm,
    Passage,
    Provenance,
    Rater,
    Uncalibrated,
)

FORMAT = "ogive-scale"
FORMAT_VERSION = 3

# Squares and products of a few such numbers stay finite.
_LARGEST = 1e30
# No metric of ability in use comes near this, and grids fail far beyond it.
_WIDEST = 1e9
_KINDS: dict[type, str] = {str: "text", list: "a list", dict: "a mapping"}
_one_line = json.JSONEncoder(ensure_ascii=False, default=lambda value: value.tolist()).encode

Contents = tuple[tuple[Item, ...], tuple[Group, ...], Provenance, Any, Any]
"""The fields of a Scale."""


def write_scale(path: FilePath, contents: Contents) -> None:
    items, groups, provenance, reporting, cuts = contents
    rules = {name: value for name, value in provenance.reading.items() if name in RULES}
    settings = json.loads(to_json(provenance.estimation))
    made = provenance._replace(reading=rules, estimation=settings)._asdict()
    tables = {name: made.pop(name) for name in ("uncalibrated", "history", "raters")}
    lines = {
        "format": _one_line(FORMAT),
        "format_version": FORMAT_VERSION,
        "provenance": _one_line(made),
        "reporting": _one_line(reporting),
        "cuts": _one_line(dict(cuts)),
        "groups": _rows([group._asdict() for group in groups]),
        "items": _rows([_item_record(item) for item in items]),
        **{name: _rows([row._asdict() for row in rows]) for name, rows in tables.items() if rows},
    }
    write_text(path, "{\n" + ",\n".join(f' "{k}": {text}' for k, text in lines.items()) + "\n}\n")


def read_scale(path: FilePath, curves: Sequence[Family]) -> Contents:
    remedy = "Use the scale.json that ogive wrote."
    try:
        content = json.loads(Path(path).expanduser().read_bytes())
        if not isinstance(content, dict) or content.get("format") != FORMAT:
            raise OgiveError(f"{path} is not a saved Scale. {remedy}")
        if (version := _whole(content["format_version"], "format_version", 1)) > FORMAT_VERSION:
            raise OgiveError(
                f"{path} has format version {version}, and this release reads up to version "
                f"{FORMAT_VERSION}. Upgrade ogive."
            )
        known = {curve.name: curve for curve in curves}
        # Later formats only add fields. Format 1 remembers nothing of a Scale's making, and
        # before format 3 no passage has an effect, and no rating says that it starts at 1.
        provenance = Provenance() if version == 1 else _provenance(content)
        items = tuple(_item(record, known) for record in _each(content, "items", dict))
        is_from_one = version == 2 and provenance.reading.get("coding") == "from-1"
        if is_from_one and any(item.family.categories > 2 for item in items):
            items = tuple(i._replace(attributes=(*i.attributes, (LOWEST, 1.0))) for i in items)
        return (
            items,
            tuple(map(_group, _each(content, "groups", dict))),
            provenance,
            _optional(content, "reporting", _centre_and_unit),
            tuple(
                (level, _number(theta, f"the cut of {level}"))
                for level, theta in (_optional(content, "cuts", _typed, dict) or {}).items()
            ),
        )
    except OgiveError:
        raise
    except OSError as error:
        raise OgiveError(f"Cannot read {path}: {error.strerror}. {remedy}") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise OgiveError(f"{path} is damaged or not a saved Scale: {cause}. {remedy}") from error


def _rows(records: Sequence[Mapping[str, Any]]) -> str:
    filled = ({k: value for k, value in each.items() if value is not None} for each in records)
    return "[\n  " + ",\n  ".join(map(_one_line, filled)) + "\n ]"


def _item_record(item: Item) -> dict[str, Any]:
    covariance = item.covariance
    if covariance and not all(abs(cell) <= _LARGEST for row in covariance for cell in row):
        raise OgiveError(f"The covariance of {item.name} is not finite. Correct or remove it.")
    return {
        "name": item.name,
        "model": item.family.name,
        "categories": item.family.categories,
        "values": dict(zip(item.family.value_names, item.values, strict=True)),
        "type": item.type,
        "options": item.options,
        "group": item.group,
        "n": item.n,
        "full_credit": item.full_credit,
        "attributes": dict(filter(_is_no_key, item.attributes)) or None,
        "passage": item.passage and item.passage._asdict(),
        "independent_values": item.independent_values,
        # The lower triangle, row by row.
        "covariance": covariance and [row[: k + 1] for k, row in enumerate(covariance)],
        "logits": tabulate(item.family, np.array(item.values)),
    }


def _item(record: dict[str, Any], curves: dict[str, Family]) -> Item:
    name = _typed(record["name"], "an item's name", str)
    try:
        model, values = _typed(record["model"], "model", str), record["values"]
        _typed(values, "values", dict)
        if model in curves:
            family = curves[model]
        elif "logits" in record:
            names = [name for name in values if name not in Tabulated.constants]
            family = Tabulated(model, names, np.array(_numbers(record["logits"], "logits")))
        else:
            categories = _whole(record["categories"], "categories", 2, HIGHEST_SCORE + 1)
            family = family_named(model, categories)
        if unknown := values.keys() - family.value_names:
            raise ValueError(f"the {family.name} has no {min(unknown)}")
        return Item(
            name,
            family,
            tuple(_number(values[each], each) for each in family.value_names),
            _optional(record, "type", _typed, str),
            _optional(record, "options", _whole, 0),
            _optional(record, "group", _typed, str),
            _optional(record, "n", _number, 0.0),
            _optional(record, "covariance", _covariance, len(family.parameters)),
            _optional(record, "full_credit", _whole, 1, HIGHEST_SCORE),
            tuple(
                (column, _attribute(value, column))
                for column, value in (_optional(record, "attributes", _typed, dict) or {}).items()
            ),
            _optional(record, "passage", _passage),
            _optional(record, "independent_values", _row, len(family.value_names)),
        )
    except OgiveError:
        raise
    except ValueError as error:
        raise ValueError(f"in item {name}, {error}") from None


def _passage(record: Any, what: str) -> Passage:
    return Passage(
        _typed(_typed(record, what, dict)["name"], "a passage's name", str),
        _number(record["variance"], "a passage's variance", 0.0, _WIDEST**2),
    )


def _row(values: Any, what: str, size: int) -> tuple[float, ...]:
    if len(numbers := _numbers(values, what)) != size:
        raise ValueError(f"{what} is not {size} numbers")
    return numbers


def _attribute(value: Any, column: str) -> str | float:
    if column == STATUS:
        return _status(value, STATUSES)
    return value if isinstance(value, str) else _number(value, column)


def _status(value: Any, allowed: Sequence[str]) -> str:
    if value not in allowed:
        raise ValueError(f"status is {value!r:.40}, not one of {', '.join(allowed)}")
    return str(value)


def _uncalibrated(record: dict[str, Any]) -> Uncalibrated:
    return Uncalibrated(
        _typed(record["name"], "an item's name", str),
        _status(record["status"], WITHDRAWN),
        _whole(record["points"], "points", 1, HIGHEST_SCORE),
    )


def _use(record: dict[str, Any]) -> ItemInSitting:
    return ItemInSitting(
        _typed(record["sitting"], "a sitting's name", str),
        _typed(record["item"], "an item's name", str),
        _status(record["status"], STATUSES),
        _number(record["n"], "n", 0.0),
        _optional(record, "p", _number, 0.0, 1.0),
        _optional(record, "displacement", _number),
        bool(record.get("renewed")),
    )


def _rater(record: dict[str, Any]) -> Rater:
    return Rater(
        _typed(record["name"], "a rater's name", str),
        _number(record["severity"], "a rater's severity", -_WIDEST, _WIDEST),
        _number(record["se"], "se", 0.0),
        _whole(record["n"], "n", 0, 10**12),
        _typed(record["sitting"], "a sitting's name", str),
    )


def _is_no_key(attribute: tuple[str, str | float]) -> bool:
    """Reading leaves keys behind, but a program can give an item any attribute."""
    name, value = attribute
    return not GIVES_THE_KEY_AWAY.search(name) or (isinstance(value, float) and 0 <= value <= 1)


def _covariance(triangle: Any, what: str, size: int) -> tuple[tuple[float, ...], ...]:
    rows = [_numbers(row, what) for row in _typed(triangle, what, list)]
    if [*map(len, rows)] != [*range(1, size + 1)] or any(row[-1] < 0 for row in rows):
        raise ValueError(f"{what} is not the lower triangle of one for {size} parameters")
    return tuple(row + tuple(below[k] for below in rows[k + 1 :]) for k, row in enumerate(rows))


def _group(record: dict[str, Any]) -> Group:
    if (
        len(shape := _numbers(record["shape"], "a group's shape")) != 2
        or max(map(abs, shape)) > 1e3
    ):
        raise ValueError("a group's shape is not two numbers from -1000 to 1000")
    return Group(
        _typed(record["name"], "a group's name", str),
        _number(record["mean"], "a group's mean", -_WIDEST, _WIDEST),
        _number(record["sd"], "a group's sd", 1 / _WIDEST, _WIDEST),
        _optional(record, "n", _number, 0.0),
        (shape[0], shape[1]),
        _optional(record, "item_group", _typed, str),
        _optional(record, "independent", _centre_and_unit),
    )


def _centre_and_unit(pair: Any, what: str) -> tuple[float, ...]:
    if len(numbers := _numbers(pair, what)) != 2 or numbers[1] <= 0:
        raise ValueError(f"{what} is not a centre and a positive unit")
    return numbers


def _provenance(content: dict[str, Any]) -> Provenance:
    record = _typed(content["provenance"], "provenance", dict)
    rules = _typed(record["reading"], "reading", dict)
    for name, value in rules.items():
        # Reading takes these as keywords, so a file must not bring others, such as a path.
        words = value if isinstance(value, list) else [value]
        if name not in RULES or not all(isinstance(word, str | bool) for word in words):
            raise ValueError(f"{name}={value!r:.40} is no rule of reading")
    return Provenance(
        rules,
        _typed(record["estimation"], "estimation", dict),
        tuple(_each(record, "samples", str)),
        _pairs(record["left_out"], "left_out"),
        tuple(_each(record, "item_groups", str)),
        tuple(map(_uncalibrated, _table(content, "uncalibrated"))),
        tuple(map(_use, _table(content, "history"))),
        _optional(record, "long_test", _long_test),
        _optional(record, "linking", _linking),
        marked_form=_optional(record, "marked_form", _marked_form),
        settled_leaks=_optional(record, "settled_leaks", _pairs) or (),
        raters=tuple(map(_rater, _table(content, "raters"))),
        fidelity=_number(record.get("fidelity", 1.0), "fidelity", 0.0, 1.0),
    )


def _pairs(rows: object, what: str) -> tuple[tuple[str, str], ...]:
    pairs = (_typed(row, what, list) for row in _typed(rows, what, list))
    return tuple((_typed(a, what, str), _typed(b, what, str)) for a, b in pairs)


def _marked_form(parts: object, what: str) -> MarkedForm:
    items, marks, percentages = _typed(parts, what, list)
    names = tuple(_typed(name, what, str) for name in _typed(items, what, list))
    return MarkedForm(names, _numbers(marks, what), _numbers(percentages, what))


def _linking(parts: Any, what: str) -> Linking:
    error, df, by_group, *of_anchors = _typed(parts, what, list)
    inherited, held = of_anchors or (0.0, [])
    pulls = {group: _numbers(row, what) for group, row in _typed(by_group, what, dict).items()}
    if len({*map(len, pulls.values())}) > 1 or (error is None and not pulls):
        raise ValueError(f"{what} is not an error, its degrees of freedom and each group's pulls")
    error, df = error and _number(error, what, 0.0), _number(df, what, 1.0)
    names = tuple(_typed(name, what, str) for name in _typed(held, what, list))
    return Linking(error, df, pulls, _number(inherited, what, 0.0), names)


def _long_test(parts: Any, what: str) -> LongTest:
    shares, by_item, *width = _typed(parts, what, list)
    # Without a width they are 0.2.0's loadings of residuals, which mean something else.
    rows = _typed(by_item, what, dict).items()
    loadings = {item: _numbers(row, what) if width else () for item, row in rows}
    sizes = {*map(len, loadings.values())}
    if len(sizes) != 1 or 1 in sizes or len(_numbers(shares, what)) != 2:
        raise ValueError(f"{what} is not two shares and each item's loadings")
    return LongTest(tuple(shares), loadings, _number(width[0], what, 0.0) if width else 1.0)


def _optional(record: dict[str, Any], name: str, checked: Any, *limits: Any) -> Any:
    return None if (value := record.get(name)) is None else checked(value, name, *limits)


def _table(record: dict[str, Any], name: str) -> list[Any]:
    return _each(record, name, dict) if name in record else []


def _each(record: dict[str, Any], name: str, kind: type) -> list[Any]:
    return [_typed(each, f"one of the {name}", kind) for each in _typed(record[name], name, list)]


def _typed(value: Any, what: str, kind: type) -> Any:
    if not isinstance(value, kind):
        raise ValueError(f"{what} is {value!r:.40}, not {_KINDS[kind]}")
    return value


def _number(value: Any, what: str, least: float = -_LARGEST, most: float = _LARGEST) -> float:
    if type(value) not in (float, int) or not least <= value <= most:
        raise ValueError(f"{what} is {value!r:.40}, not a number from {least:g} to {most:g}")
    return float(value)


def _numbers(values: Any, what: str) -> tuple[float, ...]:
    return tuple([_number(value, what) for value in _typed(values, what, list)])


def _whole(value: Any, what: str, least: int, most: int = 10**6) -> int:
    if not _number(value, what, least, most).is_integer():
        raise ValueError(f"{what} is {value}, not a whole number")
    return int(value)
