"""From what the user has to Responses."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from ogive.common.arrays import Integers
from ogive.common.files import paths_among
from ogive.data.blanks import refuse_design_as_omitted
from ogive.data.columns import as_name
from ogive.data.headers import option
from ogive.data.keywords import ReadingKeywords, described
from ogive.data.layouts import read_cells
from ogive.data.layouts.cells import Cells
from ogive.data.layouts.labels import labelled_item
from ogive.data.layouts.persons import (
    id_column,
    refuse_other_order,
    refuse_repeated_ids,
    without_absent_columns,
)
from ogive.data.marking import interpret, scored
from ogive.data.marking.codebook import Codebook
from ogive.data.request import ReadRequest, ScaleRules
from ogive.data.request.options import Options
from ogive.data.request.sheet import is_list_of_names, overlaid, parse_key
from ogive.data.responses import CREDIT_ALL, ItemInfo, Responses, merged
from ogive.data.revising import (
    highest_scores,
    in_both_versions,
    revised,
    score_counts,
    under,
    with_persons,
    without_withdrawn,
)
from ogive.data.statement import statement
from ogive.data.worth import worth_of
from ogive.errors import OgiveError, listing


def read(source: Any, **reading: Unpack[ReadingKeywords]) -> Responses:
    """Read responses, wide or long, scored or raw.

        ogive.read("responses.csv", items="items.csv", weight="TOTWGT", omitted=9)

    Args:
        source: A path, several paths, a pandas or Polars frame, an array of persons × items with
            NaN for items not given, or Responses.
        {keywords}
    """
    return read_to_calibrate(source, **reading)


read.__doc__ = (read.__doc__ or "").format(keywords=described().lstrip())


def read_for(source: Any, scale: ScaleRules, /, **reading: Any) -> Responses:
    """Read answers to the items of a Scale under its rules, from however few persons.

    The result has exactly the Scale's items, in their order, whether or not the source has them.
    """
    request = _under_rules(source, ReadRequest(Options.of(reading), scale), reading)
    if is_list_of_names(request.options.items):
        for name in request.options.items:
            scale.names.one(as_name(name))
    # A credit-all item needs no parameters to count.
    listed = request.sheet.items if request.sheet else ()
    if more := [i for i in listed if i.status == CREDIT_ALL and not scale.names.find(i.name)]:
        scale = replace(scale, items=[*scale.items, *more])
        request = replace(request, scale=scale)
    if not isinstance(source, Responses):
        return _read(source, request)
    names = scale.names.match(source.item_names)
    others = [own for own, name in zip(source.item_names, names, strict=True) if name is None]
    request.refuse_other_items([name for name in names if name], others)
    data = revised(source, request)
    spelt = dict(zip(source.item_names, names, strict=True))
    described = [item._replace(name=spelt[item.name] or item.name) for item in data.items]
    data = without_withdrawn(under(data, _as_described(scale.items, described)))
    if data.scores.max(initial=0) > min(item.points or np.inf for item in scale.items):
        _refuse_above_scale(scale.items, highest_scores(score_counts(data)))
    return replace(data, set_aside={**data.set_aside, **dict.fromkeys(others, "not on the scale")})


def read_to_calibrate(
    source: Any, anchors: ScaleRules | None = None, is_part: bool = False, /, **reading: Any
) -> Responses:
    """As `read`, under the rules of the anchors, and with the items that they lack.

    A part is one file of many, which need not show every item or every score.
    """
    request = ReadRequest(Options.of(reading), anchors, new_items=True, is_part=is_part)
    if is_part and request.options.full_credit:
        raise OgiveError(
            "Full credit depends on all the files together, and a cluster reads them one by one. "
            "Recode the files first, or leave out scheduler= (--scheduler)."
        )
    request = _under_rules(source, request, reading)
    return revised(source, request) if isinstance(source, Responses) else _read(source, request)


def _under_rules(source: Any, request: ReadRequest, reading: Mapping[str, Any]) -> ReadRequest:
    """With the keywords that the Scale remembers, where the user gave none."""
    if (scale := request.scale) is None or not scale.keywords:
        return request
    if isinstance(source, Responses):
        rules = scale.for_responses(request.options, source)
    else:
        rules = scale.for_file(request.options, request.has_keys)
    if request.new_items and not scale.has_versions:
        # A new calibration has groups of its own.
        rules.pop("group", None)
    return replace(request, options=Options.of(reading, rules))


def _read(source: Any, request: ReadRequest) -> Responses:
    refuse_other_order(source, request.options)
    cells = read_cells(source, request)
    _refuse_missing_items(cells, request)
    options = without_absent_columns(request.options, cells.persons)
    if "blank" in options.remembered and request.keeps_blanks:
        refuse_design_as_omitted(cells.without_blanks())
    try:
        book = interpret(cells, _described(cells, request), request)
    except OgiveError as error:
        if "coding" not in options.remembered:
            raise
        raise OgiveError(
            f"{error} The file was read with the calibration's coding={options.coding!r}; if it"
            f" holds plain scores, say so ({option('coding', 'scores')})."
        ) from None
    items, persons = tuple(_final_items(book, request)), cells.persons
    answers, scoring = scored(cells, book, items, options)
    ids = id_column(persons, options.changed(id=cells.ids or options.id), cells.n_persons)
    data = Responses(
        **answers,
        items=items,
        ids=ids,
        persons=persons,
        set_aside=cells.set_aside,
        settings=options.settings(),
        read_from=paths_among(source, [options.items]),
        from_long_table=cells.ids is not None,
    )
    if scoring:
        data = replace(data, scoring=replace(data, **scoring))
    data = without_withdrawn(with_persons(data, options.changed(id=None)))
    if ids is not None and options.id is not None:
        refuse_repeated_ids(ids, persons, data.groups)
    notes = (*cells.notes, *statement(data, book, request, options))
    return in_both_versions(data, lambda version: replace(version, notes=notes))


def _refuse_missing_items(cells: Cells, request: ReadRequest) -> None:
    others = [*cells.set_aside, *([] if cells.persons is None else cells.persons.columns.tolist())]
    if request.calibrated is not None:
        request.refuse_other_items(cells.names, others)
        return
    if cells.ids is None and not request.is_part:
        request.refuse_absent(set(cells.names))
    if not cells.names:
        raise OgiveError(
            f"Found no items, only {listing(others) or 'what is excluded'}. Name the items"
            f" ({option('pick')} or {option('items')}), or the columns of a table with a row for"
            " each answer (--item-column, --response-column)."
        )


def _described(cells: Cells, request: ReadRequest) -> list[ItemInfo]:
    """What the scale, the labels, the sheet and `key` say of each item. The last decides."""
    items = list(map(ItemInfo, cells.names))
    if request.calibrated is not None:
        items = [request.calibrated.by_name[name] for name in cells.names]
        # Before it is recoded, an item has the points that full credit had.
        asked = request.options.full_credit
        for k, item in enumerate(items):
            if asked or item.full_credit:
                points = 1 if asked is False else item.full_credit
                items[k] = item._replace(full_credit=None, points=points)
    for k, name in enumerate(cells.names if cells.variables else ()):
        if name in cells.variables:
            variable = cells.variables[name]
            items[k] = overlaid(items[k], labelled_item(name, variable))
            items[k] = items[k]._replace(key=parse_key(variable.key) or items[k].key)
    if request.sheet is not None:
        items = list(map(overlaid, items, map(request.sheet.row_for, cells.names)))
    if not request.keys:
        return items
    keys = request.keys_of(cells.names)
    return [item._replace(key=key) for item, key in zip(items, keys, strict=True)]


def _final_items(book: Codebook, request: ReadRequest) -> Sequence[ItemInfo]:
    """In the order of the scale or the sheet, with the items that the data lack."""
    found = {item.name: item for item in book.items}
    if (scale := request.calibrated) is not None:
        anew = {name: item for name, item in found.items() if name in scale.uncalibrated}
        _refuse_above_scale([anew.get(n) or scale.by_name[n] for n in found], book.highest_scores())
        return _as_described([anew.get(item.name, item) for item in scale.items], book.items)
    if request.sheet is None:
        return book.items
    return [found.get(item.name, item) for item in request.chosen_items()]


def _as_described(items: Sequence[ItemInfo], described: Sequence[ItemInfo]) -> list[ItemInfo]:
    """A Scale's items with the keys of this reading, and its attributes, such as the status."""
    told = {item.name: item for item in described if item.key or item.attributes}
    for item in items if told else ():
        marks = worth_of(told.get(item.name, item))
        if marks != worth_of(item) and marks != (*range(1, len(marks) + 1),):
            raise OgiveError(
                f"Item {item.name} has another worth on the Scale. Calibrate with this one, or"
                " change it in the Scale's items.csv and use that table as the Scale."
            )
    return [
        item._replace(key=own.key, attributes=merged(item.attributes, own.attributes))
        if (own := told.get(item.name))
        else item
        for item in items
    ]


def _refuse_above_scale(items: Sequence[ItemInfo], highest: Integers) -> None:
    for item, score in zip(items, highest, strict=True):
        if item.points is not None and score > item.points:
            raise OgiveError(
                f"Item {item.name} has the score {score}, but on the scale it goes up to"
                f" {item.points}. Read the answers as they were for the calibration, such as with"
                " --full-credit (full_credit=True)."
            )
