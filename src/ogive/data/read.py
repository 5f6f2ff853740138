"""From what the user has to Responses."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ogive.common.arrays import Integers
from ogive.common.files import paths_among
from ogive.data import iea
from ogive.data.cells import Cells
from ogive.data.codebook import Codebook
from ogive.data.headers import option
from ogive.data.marking import as_responses, interpret
from ogive.data.options import Options
from ogive.data.persons import (
    id_column,
    refuse_other_order,
    refuse_repeated_ids,
    refuse_summary_rows,
)
from ogive.data.request import Request
from ogive.data.responses import ItemInfo, Responses
from ogive.data.revising import highest_scores, revised, under, with_persons
from ogive.data.sheet import Sheet, overlaid
from ogive.data.sources import read_cells
from ogive.data.statement import statement
from ogive.errors import OgiveError, listing


def read(
    source: Any,
    *,
    items: Any = None,
    id: Any = None,
    weight: Any = None,
    frequency: Any = None,
    group: Any = None,
    **reading: Any,
) -> Responses:
    """Read responses, wide or long, scored or raw.

        ogive.read("responses.csv", items="items.csv", weight="TOTWGT", omitted=9)

    Args:
        source: A path, several paths, a pandas or Polars frame, an array of persons × items with
            NaN for items not given, or Responses.
        items: The item sheet, as a path or a frame: `item`, and any of `type`, `options`, `key`,
            `points`, `model` and `part_of`. Other columns of the data then describe persons.
        id, weight, frequency, group: A column's name, or a value for each person.
            `group="file"` makes each file a group.
        reference: The group to put first. Otherwise it is the first to appear, or a categorical
            column's first category.
        key: The right options in the order of the items: "ABDC" or a list; or a mapping by name.
        pick, exclude: Names of items, or patterns such as "M*".
        full_credit: Score 1 for full credit and 0 for less.
        omitted, not_reached, not_administered: The codes of each kind of missing answer.
        blank: "not-administered" or "omitted". The first is the default, except in raw answers
            whose omissions have no code, where it must be given.
        derive_not_reached: Take the omissions after a person's last answer as not reached.
        omitted_as: "wrong" or "ignored".
        not_reached_as: "wrong", "ignored", or "wrong-in-scoring" (ignored in calibration).
        coding: What the cells hold, where that is in doubt: "scores", "from-1" (scores that start
            at 1), "options", or "iea" (the codes of TIMSS and PIRLS).
        item_column, response_column: The columns of a long table, if their headers are unusual.
            `response_column` alone names a column of answer strings.
        encoding: That of a text file which is not UTF-8, UTF-16 or Windows-1252.
    """
    roles = {"id": id, "weight": weight, "frequency": frequency, "group": group}
    options = Options.of({"items": items, **roles, **reading})
    if isinstance(source, Responses):
        return revised(source, options)
    return _read(source, Request(options))


def read_for(source: Any, items: Sequence[ItemInfo], /, **reading: Any) -> Responses:
    """Read answers to the items of a scale, from however few persons.

    The result has exactly `items`, in their order, whether or not the source has them all.
    """
    options = Options.of(reading)
    if not isinstance(source, Responses):
        return _read(source, Request(options, items))
    data = revised(source, options)
    sheet = Sheet(items)
    others = [name for name in data.item_names if sheet.name_for(name) is None]
    if len(others) == data.n_items:
        raise _none_of_the_scale(items, others)
    data = under(data, items)
    if data.scores.max(initial=0) > min(item.points or np.inf for item in items):
        _refuse_above_scale(items, highest_scores(data))
    return replace(data, set_aside={**data.set_aside, **dict.fromkeys(others, "not on the scale")})


def read_part(source: Any, **reading: Any) -> Responses:
    """Read one file of many, which need not show every item or every score."""
    return _read(source, Request(Options.of(reading), is_part=True))


def _read(source: Any, request: Request) -> Responses:
    options = request.options
    refuse_other_order(source, options)
    cells = read_cells(source, request)
    _refuse_missing_items(cells, request)
    book = interpret(cells, _described(cells, request), request)
    data = as_responses(cells, book, _final_items(book, request), options)
    ids = id_column(cells.persons, replace(options, id=cells.ids or options.id), cells.n_persons)
    data = replace(data, ids=ids, persons=cells.persons, set_aside=cells.set_aside)
    data = with_persons(data, replace(options, id=None))
    if ids is not None:
        refuse_summary_rows(ids)
        if options.id is not None:
            refuse_repeated_ids(ids, cells.persons, data.groups)
    notes = (*cells.notes, *statement(data, book, request))
    is_long = cells.ids is not None
    data = replace(data, read_from=paths_among(source, [options.items]))
    data = replace(data, notes=notes, settings=options.settings(), from_long_table=is_long)
    if (other := data.scoring) is None:
        return data
    answers = {name: getattr(other, name) for name in ("starts", "item_index", "scores", "choices")}
    return replace(data, scoring=replace(data, scoring=None, **answers))


def _refuse_missing_items(cells: Cells, request: Request) -> None:
    others = [*cells.set_aside, *([] if cells.persons is None else cells.persons.columns)]
    if request.calibrated is not None:
        if not cells.names:
            raise _none_of_the_scale(request.calibrated, others)
        return
    if cells.ids is None and not request.is_part:
        request.refuse_absent(set(cells.names))
    if not cells.names:
        raise OgiveError(
            f"Found no items, only {listing(others) or 'what is excluded'}. Name the items"
            f" ({option('pick')} or {option('items')}), or the columns of a table with a row for"
            " each answer (--item-column, --response-column)."
        )


def _described(cells: Cells, request: Request) -> list[ItemInfo]:
    """What the scale, the labels, the sheet and `key` say of each item. The last decides."""
    items = list(map(ItemInfo, cells.names))
    if request.calibrated is not None and request.listed is not None:
        items = [request.listed.by_name[name] for name in cells.names]
        if request.options.full_credit:
            items = [item._replace(points=None) for item in items]
    for k, name in enumerate(cells.names if cells.variables else ()):
        if name in cells.variables:
            items[k] = overlaid(items[k], iea.labelled_item(name, cells.variables[name]))
    if (sheet := request.sheet) is not None:
        rows = (sheet.by_name.get(sheet.name_for(name) or "") for name in cells.names)
        items = list(map(overlaid, items, rows))
    if not request.keys:
        return items
    keys = request.keys_of(cells.names)
    return [item._replace(key=key) for item, key in zip(items, keys, strict=True)]


def _final_items(book: Codebook, request: Request) -> Sequence[ItemInfo]:
    """In the order of the scale or the sheet, with the items that the data lack."""
    found = {item.name: item for item in book.items}
    if request.calibrated is not None and request.listed is not None:
        _refuse_above_scale([request.listed.by_name[name] for name in found], book.highest_scores())
        return [item._replace(key=found.get(item.name, item).key) for item in request.calibrated]
    if request.sheet is None:
        return book.items
    return [found.get(item.name, item) for item in request.chosen_items()]


def _refuse_above_scale(items: Sequence[ItemInfo], highest: Integers) -> None:
    for item, score in zip(items, highest, strict=True):
        if item.points is not None and score > item.points:
            raise OgiveError(
                f"Item {item.name} has the score {score}, but on the scale it goes up to"
                f" {item.points}. Read the answers as they were for the calibration, such as with"
                " --full-credit (full_credit=True)."
            )


def _none_of_the_scale(items: Sequence[ItemInfo], found: Sequence[str]) -> OgiveError:
    return OgiveError(
        f"The responses have none of the scale's items ({listing((i.name for i in items), 4)})."
        f" They have {listing(found, 4)}. Items are matched by name."
    )
