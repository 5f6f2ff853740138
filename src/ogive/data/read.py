"""From what the user has to Responses."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from ogive.common.arrays import Integers
from ogive.common.files import paths_among
from ogive.common.questions import Question, asking_once, option
from ogive.data.blanks import refuse_design_as_omitted
from ogive.data.columns import as_name
from ogive.data.headers import find_column
from ogive.data.keywords import ReadingKeywords, described
from ogive.data.layouts import read_cells
from ogive.data.layouts.cells import Cells
from ogive.data.layouts.labels import labelled_item
from ogive.data.layouts.persons import (
    id_column,
    ids_of,
    person_fields,
    refuse_other_order,
    role_positions,
    without_absent_columns,
)
from ogive.data.marking import interpret, scored, without_withdrawn
from ogive.data.marking.codebook import Codebook
from ogive.data.orders import refuse_mixed_orders
from ogive.data.origin import Origin
from ogive.data.ratings import folded
from ogive.data.request import ReadRequest, ScaleRules
from ogive.data.request.keys import parse_key
from ogive.data.request.options import COLUMN_RULES, NONE, ROLES, Options
from ogive.data.request.sheet import is_list_of_names, overlaid
from ogive.data.responses import (
    CREDIT_ALL,
    ItemInfo,
    Responses,
    in_both_versions,
    merged,
    withdrawn_among,
)
from ogive.data.statement import statement
from ogive.data.worth import LABELS, worth_of
from ogive.errors import OgiveError, listing
from ogive.roles.table import COVARIATE, ITEM_COLUMN, ColumnRole, stated, stated_roles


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
    return asking_once(lambda keywords: _read(source, keywords, scale, False, False), reading)


def read_to_calibrate(
    source: Any, anchors: ScaleRules | None = None, is_part: bool = False, /, **reading: Any
) -> Responses:
    """As `read`, under the rules of the anchors, and with the items that they lack.

    A part is one file of many, which need not show every item or every score.
    """
    if is_part and reading.get("full_credit"):
        raise OgiveError(
            "Full credit depends on all the files together, and a cluster reads them one by one. "
            "Recode the files first, or leave out scheduler= (--scheduler)."
        )
    return asking_once(lambda keywords: _read(source, keywords, anchors, True, is_part), reading)


def _read(
    source: Any,
    keywords: Mapping[str, Any],
    scale: ScaleRules | None,
    new_items: bool,
    is_part: bool,
) -> Responses:
    request = replace(ReadRequest.of(keywords, scale), new_items=new_items, is_part=is_part)
    before = source if isinstance(source, Responses) else None
    if before is None:
        refuse_other_order(source, request.options)
        request = _under_rules(request, {})
        cells = read_cells(source, request)
    elif (
        scale is None
        and not (before.has_raters and withdrawn_among(before.items))
        and all(_is_settled(before, *pair) for pair in request.options.settings().items())
    ):
        return _with_persons(without_withdrawn(before), request.options)
    else:
        origin = Origin.of(before)
        options = Options.of({**origin.keywords, **request.options.values})
        if scale is None:
            scale, new_items = origin.scale, origin.new_items
        sheets = origin.sheet(before), request.given
        request = ReadRequest(options, scale, new_items, is_part, *sheets)
        request = _under_rules(request, _columns_of_persons(before))
        cells = origin.cells_for(before, request)
    if "columns" in request.options.given and not is_part:
        if request.options.form in request.options.columns:
            find_column([*cells.roles], request.options.form, "form", "the responses")
        stated_roles(cells.roles, request.options.columns, insist=True)
    _refuse_missing_items(cells, request)
    options = without_absent_columns(request.options, cells.persons)
    data = _marked(cells, replace(request, options=options), before)
    if before is None and not is_part and options.form != NONE:
        refuse_mixed_orders(data)
    files = data.read_from + paths_among(
        source, [options.items, keywords.get("columns"), options.key]
    )
    return _with_persons(
        replace(data, read_from=files), options.changed(id=options.id if before else None)
    )


def _is_settled(data: Responses, keyword: str, value: object) -> bool:
    """Whether a keyword leaves the answers as they are."""
    is_the_same = keyword not in ("items", "key") and data.settings.get(keyword) == value
    return is_the_same or keyword in (*ROLES, "reference")


def _columns_of_persons(data: Responses) -> dict[str, Any]:
    """The weights and groups that responses have, which come before a Scale's."""
    found = {role: data.settings.get(role) for role in COLUMN_RULES}
    return found | ({} if data.group_index is None else {"group": found["group"] or "(values)"})


def _under_rules(request: ReadRequest, settled: Mapping[str, Any]) -> ReadRequest:
    """With what the Scale remembers, where the user said nothing, and with the items to count."""
    if (scale := request.scale) is None:
        return request
    options = request.options
    if scale.keywords or any(item.attributes for item in scale.items[:1]):
        rules = scale.for_file(options, request.has_keys)
        rules |= scale.columns(
            Options.of({**settled, **options.settings()}) if settled else options
        )
        if request.new_items and not scale.has_versions:
            # A new calibration has groups of its own.
            rules.pop("group", None)
        request = replace(request, options=Options.of(options.values, rules))
    if request.calibrated is None:
        return request
    for name in options.items if is_list_of_names(options.items) else ():
        scale.names.one(as_name(name))
    # A credit-all item needs no parameters to count.
    listed = request.sheet.items if request.sheet else ()
    more = [i for i in listed if i.status == CREDIT_ALL and not scale.names.find(i.name)]
    return replace(request, scale=replace(scale, items=[*scale.items, *more])) if more else request


def _marked(cells: Cells, request: ReadRequest, before: Responses | None) -> Responses:
    options, described = request.options, _described(cells, request)
    if "blank" in options.remembered and request.keeps_blanks:
        refuse_design_as_omitted(cells.without_blanks())
    try:
        counted, book = interpret(cells, _on_the_scale(described, request), request)
    except OgiveError as error:
        if "coding" not in options.remembered or isinstance(error, Question):
            raise
        raise OgiveError(
            f"{error} The file was read with the calibration's coding={options.coding!r}; if it"
            f" holds plain scores, say so ({option('coding', 'scores')})."
        ) from None
    items = tuple(_final_items(book, request))
    answers, scoring = scored(counted, book, items, options)
    if (
        counted is cells
        and answers["scores"].base is not None
        and np.may_share_memory(answers["scores"], cells.tokens)
    ):
        cells = replace(cells, tokens=answers["scores"])
    if request.sheet is not None and request.calibrated is None:
        found = {item.name: item for item in described}
        described = [found.get(item.name, item) for item in request.chosen_items()]
    fields = {
        **answers,
        "items": items,
        "set_aside": cells.set_aside,
        "roles": cells.roles,
        "settings": {**(before.settings if before else {}), **options.settings()},
        "origin": None if request.is_part else Origin.kept(cells, described, request),
    }
    if before is None:
        ids = ids_of(cells, options)
        data = Responses(**fields, ids=ids, persons=cells.persons, from_long_table=bool(cells.ids))
    else:
        data = replace(
            before, **fields, scoring=None, credit={} if before.origin else before.credit
        )
    data = without_withdrawn(replace(data, scoring=replace(data, **scoring)) if scoring else data)
    remarks = (*cells.notes, *statement(data, book, request, options))
    data = in_both_versions(data, lambda version: replace(version, remarks=remarks))
    if (scripts := cells.scripts) is None:
        return data
    is_long = any(column.role == ITEM_COLUMN for column in cells.roles.values())
    return in_both_versions(replace(data, from_long_table=is_long), lambda v: folded(v, scripts))


def _with_persons(data: Responses, options: Options) -> Responses:
    """With the IDs, weights and groups that `options` name, and those roles for their columns."""
    fields, named = person_fields(data, options), options.values.keys() & {*ROLES}
    if options.id is not None:
        fields["ids"] = id_column(data.persons, options, data.n_persons)
    if not fields:
        return data
    headers = [] if data.persons is None else data.persons.columns.tolist()
    roles = {
        h: ColumnRole(COVARIATE, "")
        for h in headers
        if h in data.roles and data.roles[h].role in named
    }
    roles |= {headers[k]: stated(role) for k, role in role_positions(headers, options, "").items()}
    fields |= {
        "roles": {**data.roles, **roles},
        "settings": {**data.settings, **options.settings()},
    }
    return in_both_versions(data, lambda version: replace(version, **fields))


def _refuse_missing_items(cells: Cells, request: ReadRequest) -> None:
    others = [*cells.set_aside, *([] if cells.persons is None else cells.persons.columns.tolist())]
    if request.calibrated is not None:
        request.refuse_other_items(cells.names, others)
        return
    if cells.ids is None and not request.is_part:
        request.refuse_absent({*cells.names, *(cells.set_aside if request.read_before else ())})
    if not cells.names:
        raise OgiveError(
            f"Found no items, only {listing(others) or 'what is excluded'}. Name the items"
            f" ({option('pick')} or {option('items')}), or the columns of a table with a row for"
            " each answer (--item-column, --response-column)."
        )


def _described(cells: Cells, request: ReadRequest) -> list[ItemInfo]:
    """What the labels, the sheet and `key` say of each item. The last decides."""
    items = list(map(ItemInfo, cells.names))
    for k, name in enumerate(cells.names if cells.variables else ()):
        if name in cells.variables:
            variable = cells.variables[name]
            items[k] = overlaid(items[k], labelled_item(name, variable))
            labels = ((LABELS, variable.order),) if variable.order else ()
            items[k] = items[k]._replace(
                key=parse_key(variable.key) or items[k].key, attributes=labels
            )
    if request.sheet is not None:
        items = list(map(overlaid, items, map(request.sheet.row_for, cells.names)))
    if (cells.has_keys and isinstance(request.key, str)) or not request.keys:
        return items
    keys = request.keys_of(cells.names)
    return [item._replace(key=key) for item, key in zip(items, keys, strict=True)]


def _on_the_scale(described: Sequence[ItemInfo], request: ReadRequest) -> Sequence[ItemInfo]:
    """With what the Scale says of them, where nothing else does."""
    if request.calibrated is None:
        return described
    items, asked = (
        [request.calibrated.by_name[i.name] for i in described],
        request.options.full_credit,
    )
    for k, item in enumerate(items):
        if asked or item.full_credit:
            # Before it is recoded, an item has the points that full credit had.
            items[k] = item._replace(
                full_credit=None, points=1 if asked is False else item.full_credit
            )
    return [overlaid(a, b) if any(b[1:]) else a for a, b in zip(items, described, strict=True)]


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
