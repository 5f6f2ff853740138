"""Changes to answers that are read already: the keywords that still apply, and items' statuses.

Dropped and credit-all items lose their answers when they are read, so no verb can count them. A
pretest item keeps them for calibration, and loses them where a person is scored.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from ogive.common.arrays import Integers
from ogive.common.files import paths_among
from ogive.common.names import Names
from ogive.data.blanks import refuse_design_as_omitted, with_blanks_wrong
from ogive.data.columns import HIGHEST_SCORE
from ogive.data.headers import option
from ogive.data.layouts.persons import id_column, person_fields, without_absent_columns
from ogive.data.marking.marks import known_scores
from ogive.data.marking.scores import full_points, with_full_credit
from ogive.data.request import ReadRequest, ScaleRules
from ogive.data.request.options import ROLES, Options
from ogive.data.request.sheet import Sheet, overlaid
from ogive.data.responses import CREDIT_ALL, WITHDRAWN, ItemInfo, Responses, withdrawn_among
from ogive.data.statement import column_notes, full_credit_note, remembered_note
from ogive.data.worth import credit_for, with_worth, worth_of
from ogive.errors import OgiveError, listing

_STILL_APPLY = {*ROLES, "reference", "items", "pick", "exclude", "full_credit", "blank"}
# Each rule that cannot be applied afterwards, its default, and the cells that it concerns.
_TREATMENTS = (
    ("omitted_as", "wrong", "omitted"),
    ("not_reached_as", "wrong", "not_reached"),
    ("derive_not_reached", False, "omitted"),
)


def revised(data: Responses, request: ReadRequest) -> Responses:
    options = without_absent_columns(request.options, data.persons)
    settings, request = options.settings(), replace(request, options=options)
    _refuse_too_late(data, settings)
    if not settings.keys() & _STILL_APPLY and request.scale is None:
        return without_withdrawn(data)
    stale, notes = set(column_notes(data)), [*remembered_note(options)]
    if request.scale is not None:
        _refuse_other_treatment(data, request.scale, options)
    has_versions = request.calibrated and len(set(data.item_names)) < data.n_items
    if options.items is not None or options.pick or options.exclude or has_versions:
        data = in_both_versions(data, lambda version: _as_requested(version, request))
        data = under(data, _chosen(data, request))
    if options.blank is not None and data.missing.get("blank"):
        data = _blanks_explained(data, options)
        notes.append(f"Blanks were taken as {options.blank}.")
    if request.scale is not None and data.settings.get("coding") != "scores":
        data = _with_marks_of(request.scale.items, request, data)
    on_scale = (*request.scale.items, *data.items) if request.scale else ()
    if options.full_credit or any(item.full_credit for item in on_scale):
        counts = score_counts(data)
        full = full_points(data.items, highest_scores(counts), counts.sum(axis=1), request, False)
        if full.any():
            scores, top = np.arange(HIGHEST_SCORE + 1), full[:, None]
            table = np.where(top > 0, scores >= top, scores)
            data = _rescored(data, table, with_full_credit(data.items, full))
            notes += full_credit_note(data.items, options)
    files, settings = data.read_from + paths_among([options.items]), {**data.settings, **settings}
    data = replace(with_persons(data, options), settings=settings, read_from=files)
    notes = [*(note for note in data.notes if note not in stale), *notes, *column_notes(data)]
    data = replace(data, notes=tuple(dict.fromkeys(notes)))
    # With a Scale, the statuses are known only when its own are added.
    return data if request.calibrated else without_withdrawn(data)


def with_persons(data: Responses, options: Options) -> Responses:
    """With the IDs, weights and groups that `options` name."""
    fields = person_fields(data, options)
    if options.id is not None:
        fields["ids"] = id_column(data.persons, options, data.n_persons)
    return in_both_versions(data, lambda version: replace(version, **fields)) if fields else data


def under(data: Responses, items: Sequence[ItemInfo]) -> Responses:
    """The answers to `items`, matched by name."""
    position = {item.name: k for k, item in enumerate(items)}
    names = Names("item", position).match(data.item_names)
    new_index = np.array([-1 if name is None else position[name] for name in names])
    return in_both_versions(data, lambda version: version.recoded(new_index, items))


def score_counts(data: Responses) -> Integers:
    """Items × scores."""
    return np.asarray(data.tally(np.ones(data.n_persons)).sum(axis=0), int)


def highest_scores(counts: Integers) -> Integers:
    return np.asarray(((counts > 0) * np.arange(counts.shape[1])).max(axis=1))


def in_both_versions(data: Responses, change: Callable[[Responses], Responses]) -> Responses:
    """A change to the answers as calibration sees them, and as scoring does."""
    changed = change(data)
    return changed if data.scoring is None else replace(changed, scoring=change(data.scoring))


def _refuse_too_late(data: Responses, settings: Mapping[str, Any]) -> None:
    before = {name: default for name, default, _ in _TREATMENTS} | dict(data.settings)
    settled = {"blank"} if not data.missing.get("blank") and "blank" in before else set()
    late = [k for k in settings if k not in _STILL_APPLY - settled and settings[k] != before.get(k)]
    if settings.get("blank") == "omitted" and "blank" not in before:
        # Only cells that are known to have been blank can be filled in.
        gaps = data.missing.get("not_administered", (data.n_answers < data.n_items).any())
        late += ["blank"] * bool(gaps or (data.missing.get("blank") and before.get("not_reached")))
    if late:
        raise OgiveError(
            f"These responses are scored already, so {listing(f'{k}=' for k in late)} cannot apply."
            " Give that to ogive.read with the file."
        )


def _refuse_other_treatment(data: Responses, scale: ScaleRules, options: Options) -> None:
    for name, default, cells in _TREATMENTS:
        rule, is_stated = scale.keywords.get(name, default), name in options.given
        if rule != default and not (is_stated or name in data.settings) and data.missing.get(cells):
            raise OgiveError(
                f"The calibration read its answers with {name}={rule!r}, and these responses were"
                f" read without. Give the file itself, or give {name}= to ogive.read."
            )


def _blanks_explained(data: Responses, options: Options) -> Responses:
    kind = "omitted" if options.blank == "omitted" else "not_administered"
    missing = {**data.missing, "blank": 0, kind: data.missing[kind] + data.missing["blank"]}
    if kind == "omitted":
        if "blank" in options.remembered:
            refuse_design_as_omitted(data)
        if data.settings.keys() & {name for name, _, _ in _TREATMENTS}:
            raise OgiveError("Give blank= to ogive.read, beside the rules for missing answers.")
        data = with_blanks_wrong(data)
    return replace(data, missing=missing)


def _with_marks_of(others: Sequence[ItemInfo], request: ReadRequest, data: Responses) -> Responses:
    """Read on their own, other people's marks may have been numbered otherwise."""
    items, table = [*data.items], None
    for k, (item, known) in enumerate(zip(items, request.calibrated_for(items), strict=True)):
        if known is None or item.full_credit or item.key or worth_of(item) == worth_of(known):
            continue
        if table is None:
            seen = score_counts(data)
            table = np.tile(np.arange(HIGHEST_SCORE + 1), (data.n_items, 1))
        worth = worth_of(known) or tuple(range(1, (known.full_credit or known.points or 1) + 1))
        own = np.flatnonzero(seen[k])
        marks = np.array([0, *(worth_of(item) or range(1, HIGHEST_SCORE + 1))], float)[own]
        table[k, own] = known_scores(item, marks, worth, others)
        items[k] = with_worth(item._replace(points=len(worth)), worth)
    return data if table is None else _rescored(data, table, items)


def _rescored(data: Responses, table: Integers, items: Sequence[ItemInfo]) -> Responses:
    """`table` has the new score for each item and old score."""
    new = table.astype(np.int8)
    return in_both_versions(
        data, lambda own: replace(own, scores=new[own.item_index, own.scores], items=(*items,))
    )


def _chosen(data: Responses, request: ReadRequest) -> list[ItemInfo]:
    """The data's items that are asked for, as the sheet describes them."""
    options, own = request.options, Sheet(data.items)
    items = list(own.by_name.values())
    if request.sheet is not None:
        rows = [(item, own.names.find(item.name)) for item in request.sheet.items]
        if request.calibrated is None:
            request.refuse_absent({i.name for i, name in rows if name or i.name in data.set_aside})
        items = [_described(own.by_name[name], item) for item, name in rows if name]
    if options.settings().get("exclude", []) != data.settings.get("exclude", []) or options.pick:
        others = [*data.set_aside, *data.settings.get("exclude", ())]
        others += request.calibrated.by_name if request.calibrated else ()
        kinds = [item.type for item in items]
        options.refuse_idle_patterns([*(i.name for i in items), *own.by_name, *others], kinds)
    names, kinds = [item.name for item in items], [item.type for item in items]
    if not (chosen := list(compress(items, options.chooses(names, kinds)))):
        raise OgiveError(f"No item is left. Pick others ({option('pick')}).")
    return chosen


def _described(item: ItemInfo, row: ItemInfo) -> ItemInfo:
    """No key applies to scores, and no points to those recoded for full credit."""
    return overlaid(item, row._replace(key=(), points=None if item.full_credit else row.points))


def without_withdrawn(data: Responses) -> Responses:
    """With `credit` in place of the answers to credit-all items. The list of items stays."""
    withdrawn = withdrawn_among(data.items)
    if all(data.set_aside.get(item.name) in WITHDRAWN for item in withdrawn.values()):
        return data
    is_withdrawn = np.isin(np.arange(data.n_items), [*withdrawn])
    answers = np.flatnonzero(is_withdrawn[data.item_index])
    persons, items = np.searchsorted(data.starts, answers, "right") - 1, data.item_index[answers]
    credit, set_aside = dict(data.credit), dict(data.set_aside)
    for k in np.unique(items).tolist():
        item = withdrawn[k]
        set_aside[item.name] = str(item.status)
        if item.status == CREDIT_ALL:
            credit[item.name] = np.zeros(data.n_persons, np.int8)
            credit[item.name][persons[items == k]] = credit_for(item, item.points or 1)
    kept = np.where(is_withdrawn, -1, np.arange(data.n_items))

    def without(version: Responses) -> Responses:
        return replace(version.recoded(kept, data.items), credit=credit, set_aside=set_aside)

    return replace(without(data), scoring=data.scoring and without(data.scoring))


def _as_requested(data: Responses, request: ReadRequest) -> Responses:
    """Responses that are read already, with the credit of the items that are still asked for."""
    sheet, names = request.sheet, [*data.credit]
    for name, status in data.set_aside.items():
        row = sheet and status in WITHDRAWN and sheet.row_for(name)
        if row and row.status not in (None, status):
            raise OgiveError(
                f"These responses were read with {name} as {status}, and lack its answers. To make"
                f" it {row.status}, give the file itself."
            )
    credit = {
        name: data.credit[name]
        for name, chosen in zip(names, request.options.chooses(names), strict=True)
        if chosen and (sheet is None or sheet.names.find(name))
    }
    return data if len(credit) == len(names) else replace(data, credit=credit)
