"""The keywords of `read` that still apply to answers that are read already."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ogive.common.arrays import Integers
from ogive.common.files import paths_among
from ogive.data.headers import option
from ogive.data.options import ROLES, Options
from ogive.data.persons import id_column, person_fields, with_reference_first
from ogive.data.request import Request
from ogive.data.responses import ItemInfo, Responses
from ogive.data.scores import full_points
from ogive.data.sheet import Sheet, overlaid
from ogive.errors import OgiveError, listing

_STILL_APPLY = {*ROLES, "reference", "items", "pick", "exclude", "full_credit"}


def revised(data: Responses, options: Options) -> Responses:
    settings = options.settings()
    if late := [
        k
        for k, value in settings.items()
        if k not in _STILL_APPLY and value != data.settings.get(k)
    ]:
        raise OgiveError(
            f"These responses are scored already, so {listing(f'{k}=' for k in late)} cannot apply."
            " Give that to ogive.read with the file."
        )
    if not settings.keys() & _STILL_APPLY:
        return data
    if options.items is not None or options.pick or options.exclude:
        data = under(data, _chosen(data, Request(options)))
    if options.full_credit and not data.settings.get("full_credit"):
        full = full_points(data.items, highest_scores(data), from_codes=False)
        data = in_both_versions(data, lambda version: _full_credit(version, full))
    files = data.read_from + paths_among([options.items])
    return replace(
        with_persons(data, options), settings={**data.settings, **settings}, read_from=files
    )


def with_persons(data: Responses, options: Options) -> Responses:
    """With the IDs, weights and groups that `options` name."""
    fields = person_fields(data.persons, options, data.n_persons)
    if options.id is not None:
        fields["ids"] = id_column(data.persons, options, data.n_persons)
    if options.reference is not None:
        index, names = (
            fields.get("group_index", data.group_index),
            fields.get("group_names", data.group_names),
        )
        fields |= with_reference_first(index, names, options.reference)
    return in_both_versions(data, lambda version: replace(version, **fields)) if fields else data


def under(data: Responses, items: Sequence[ItemInfo]) -> Responses:
    """The answers to `items`, matched by name."""
    sheet, position = Sheet(items), {item.name: k for k, item in enumerate(items)}
    exact = set(data.item_names)
    names = [sheet.name_for(name) for name in data.item_names]
    new_index = np.array(
        [
            -1 if new is None or (new != old and new in exact) else position[new]
            for old, new in zip(data.item_names, names, strict=True)
        ]
    )
    return in_both_versions(data, lambda version: version.recoded(new_index, items))


def highest_scores(data: Responses) -> Integers:
    seen = data.tally(np.ones(data.n_persons)).any(axis=0)
    return np.asarray((seen * np.arange(seen.shape[1])).max(axis=1))


def in_both_versions(data: Responses, change: Callable[[Responses], Responses]) -> Responses:
    """A change to the answers as calibration sees them, and as scoring does."""
    changed = change(data)
    return changed if data.scoring is None else replace(changed, scoring=change(data.scoring))


def _chosen(data: Responses, request: Request) -> list[ItemInfo]:
    options, own = request.options, Sheet(data.items)
    items = list(data.items)
    if request.sheet is not None:
        request.refuse_absent(
            {
                item.name
                for item in request.sheet.items
                if own.name_for(item.name) or item.name in data.set_aside
            }
        )
        names = ((item, own.name_for(item.name)) for item in request.sheet.items)
        items = [overlaid(own.by_name[name], item._replace(key=())) for item, name in names if name]
    if options.settings().get("exclude", []) != data.settings.get("exclude", []) or options.pick:
        options.refuse_idle_patterns(
            [*data.item_names, *data.set_aside, *data.settings.get("exclude", ())]
        )
    chosen = [
        item
        for item, yes in zip(items, options.chooses([i.name for i in items]), strict=True)
        if yes
    ]
    if not chosen:
        raise OgiveError(f"No item is left. Pick others ({option('pick')}).")
    return chosen


def _full_credit(data: Responses, full: Integers) -> Responses:
    scores = (data.scores >= full.astype(np.int8)[data.item_index]).astype(np.int8)
    items = tuple(item._replace(points=1) for item in data.items)
    return replace(data, scores=scores, items=items)
