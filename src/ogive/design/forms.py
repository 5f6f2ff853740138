"""Forms: tests that one person can take, and how they are handed out in turn (spiralled)."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ogive.common.arrays import Integers
from ogive.common.names import Names, as_list
from ogive.common.results import stacked
from ogive.data.headers import standardised
from ogive.data.responses import ONE_GROUP, ItemInfo, Responses, index_type, item_sets
from ogive.data.tables import read_table
from ogive.design.booklets import credited, items_answered
from ogive.errors import OgiveError, listing
from ogive.roles.names import ITEM
from ogive.scale import Scale, as_scale

_MOST_TURNS = 20_000
_COLUMNS = {"booklet": ("form",), "group": (), "item": ITEM, "status": ("item_status",)}
MOST_ANSWERS = 2**31
# A little above the peak that was measured without freed items: 37 and 3.6.
_BYTES_A_PERSON, _BYTES_AN_ANSWER = 40, 5


class Form(NamedTuple):
    name: str
    items: tuple[str, ...]
    group: str | None = None
    """The one group that is given it; None for all."""
    statuses: tuple[tuple[str, str], ...] = ()
    """(item, status), where its table has them."""


def as_forms(source: Any) -> tuple[Form, ...]:
    """From lists of items by name or in order, a table of `booklet` and `item`, or Responses."""
    if source is None:
        return ()
    if isinstance(source, Responses):
        return _as_given(source)
    if isinstance(source, str | PathLike | pd.DataFrame):
        return _from_table(source, "table of booklets", ("booklet", "item"))
    try:
        named = source.items() if isinstance(source, Mapping) else enumerate(source, start=1)
        return tuple(_form(name, items) for name, items in named)
    except TypeError as error:
        raise OgiveError(
            f"The booklets are given as {source!r:.60}. Give a list of items for each booklet."
        ) from error


def one_form(
    model: Any, items: Any = None, group: str | None = None, *, any_status: bool = False
) -> Scale:
    """The Scale of a form's scored items, or of those with `any_status`.

    `items` are names, or a table with the column `item`, whose `status` comes before the Scale's.
    """
    form = as_scale(model)
    is_file = isinstance(items, str) and Path(items).suffix and items not in form.item_names
    if is_file or isinstance(items, PathLike | pd.DataFrame):
        listed = _from_table(items, "form", ("item",))
        stated = {name: status for own in listed for name, status in own.statuses}
        form = form.with_status(stated) if stated else form
        items = [name for own in listed for name in own.items if name]
    if items is not None:
        items = [str(name) for name in as_list(items)]
        if repeated := [name for name, count in Counter(items).items() if count > 1]:
            raise OgiveError(f"The form lists {listing(repeated)} twice. List each item once.")
    if items is not None or group is not None:
        form = form.select(items, group)
    form = form if any_status else form.scored()
    if form.varying:
        raise OgiveError(
            f"The parameters of {listing(form.varying)} differ between groups. "
            f"Choose one with group= (--group): {listing(form.group_names)}."
        )
    return form


def for_each_form(
    table_of: Callable[[Scale], pd.DataFrame],
    scale: Scale,
    items: Any,
    booklets: Any,
    group: str | None,
    any_status: bool = False,
) -> pd.DataFrame:
    """The table of one test, or those of several booklets under each other."""
    if booklets is None:
        return table_of(one_form(scale, items, group, any_status=any_status))
    if items is not None:
        raise OgiveError("Both items and booklets say which items to take. Give one of them.")
    forms = dict.fromkeys(as_forms(booklets))
    own = [form for form in forms if form.group is None or _is_for(form.group, group)]
    if not own:
        raise OgiveError(
            f"No booklet is for {'every group' if group is None else group}. "
            "List the items of one, or choose a group with group=."
        )
    tables = {}
    for name, names, _, statuses in own:
        stated = scale.with_status(dict(statuses)) if statuses else scale
        tables[name] = table_of(one_form(stated, names, group, any_status=any_status))
    return stacked(tables, "booklet")


def _is_for(own: str, group: str | None) -> bool:
    return group is not None and Names("group", [own]).find(group) is not None


def _form(name: object, items: Any) -> Form:
    if isinstance(items, str):
        raise TypeError(items)
    return items if isinstance(items, Form) else Form(str(name), tuple(map(str, items)))


def _from_table(source: Any, what: str, required: tuple[str, ...]) -> tuple[Form, ...]:
    text = [word for name, others in _COLUMNS.items() for word in (name, *others)]
    table = standardised(read_table(source, text=text), _COLUMNS, required, what)
    if table.empty:
        raise OgiveError(f"The {what} has no rows. Give one for each item.")
    cells = table.reindex(columns=[*_COLUMNS]).astype("string").fillna("")
    contents: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for name, group, item, status in cells.itertuples(index=False):
        contents.setdefault((name, group), []).append((item, status))
    return tuple(
        Form(
            name,
            tuple(item for item, _ in rows),
            group or None,
            tuple(row for row in rows if row[0] and "status" in table),
        )
        for (name, group), rows in contents.items()
    )


def _as_given(data: Responses) -> tuple[Form, ...]:
    """The sets of items that people answered, in turns that keep their shares at any size."""
    rng, names = np.random.default_rng(0), np.array(data.item_names, dtype=object)
    persons = np.sort(rng.permutation(np.flatnonzero(data.n_answers))[:_MOST_TURNS])
    codes = pd.factorize(item_sets(data, persons) * len(data.group_names) + data.groups[persons])[0]
    _, firsts, counts = np.unique(codes, return_index=True, return_counts=True)
    forms = [
        Form(
            str(number),
            (*names[items_answered(data, np.array([person]))], *credited(data, person)),
            None if data.group_index is None else data.group_names[data.groups[person]],
        )
        for number, person in enumerate(persons[firsts], start=1)
    ]
    times = np.hstack([(np.arange(count) + rng.random()) / count for count in counts])
    return tuple(forms[k] for k in np.arange(len(forms)).repeat(counts)[times.argsort()])


def hand_out(
    items: Sequence[ItemInfo],
    sizes: Mapping[str, int],
    booklets: Sequence[Form],
    groups: Integers | None = None,
) -> Responses:
    """Give the people of each group its booklets in turn. Every score is 0.

    The groups come one after another, unless `groups` gives each person's position in `sizes`.
    """
    names = Names("item", (item.name for item in items))
    numbers: dict[Form, int] = {}
    sequence = np.array([numbers.setdefault(booklet, len(numbers)) for booklet in booklets] or [0])
    places = {name: place for place, name in enumerate(names.names)}
    contents = [_positions(booklet, names, places) for booklet in numbers] or [[*places.values()]]
    lengths, spelt = np.array([*map(len, contents)]), Names("group", sizes).find
    owners = np.array([b.group and (spelt(b.group) or b.group) for b in numbers] or [None], object)
    turns, for_all = [], pd.isna(owners)
    for group in sizes:
        allowed = for_all | (owners == group)
        if not allowed.any():
            raise OgiveError(
                f"No booklet is for group {group}. Add one, or leave the group out of n."
            )
        turns.append(sequence[allowed[sequence]])
    answers = sum(n * lengths[turn].mean() for n, turn in zip(sizes.values(), turns, strict=True))
    check_simulation_size(sum(sizes.values()), answers)
    given = np.hstack(
        [t[np.arange(n) % len(t)] for t, n in zip(turns, sizes.values(), strict=True)]
    )
    if groups is None:
        groups = np.arange(len(sizes)).repeat([*sizes.values()])
    else:
        given[np.argsort(groups, kind="stable")] = given.copy()
    starts, kind = np.append(0, lengths[given].cumsum()), index_type(len(items))
    # As strings of bytes, the booklets' items are copied without an index for each answer.
    packed = pa.array([np.array(own, kind).tobytes() for own in contents], pa.large_binary())
    item_index = np.frombuffer(packed.take(given).buffers()[2], kind, starts[-1]).copy()

    persons = {}
    if len(sizes) > 1:
        persons["group"] = pd.Categorical.from_codes(groups, [*sizes])
    if booklets:
        persons["booklet"] = pd.Categorical([booklet.name for booklet in numbers])[given]
    return Responses(
        starts,
        item_index,
        np.zeros(starts[-1], np.int8),
        tuple(items),
        group_index=None if [*sizes] == [ONE_GROUP] else groups.astype(np.int32),
        group_names=tuple(sizes),
        persons=pd.DataFrame(persons) if persons else None,
    )


def _positions(booklet: Form, names: Names, places: Mapping[Any, int]) -> list[int]:
    found = [own if own in places else names.find(own) for own in booklet.items]
    if unknown := [own for own, name in zip(booklet.items, found, strict=True) if name is None]:
        raise OgiveError(
            f"Booklet {booklet.name} holds {listing(unknown)}, which the Scale lacks. "
            f"Use its items: {listing(names.names, 4)}."
        )
    if not booklet.items or len(set(found)) < len(booklet.items):
        raise OgiveError(f"Booklet {booklet.name} is empty or repeats an item. List each once.")
    return sorted(map(places.__getitem__, found))


def check_simulation_size(people: int, answers: float) -> None:
    import psutil

    if not 0 < answers <= MOST_ANSWERS:
        raise OgiveError(
            f"{people:,} people would give {answers:,.0f} answers, and a simulation "
            f"holds from 1 to {MOST_ANSWERS:,}. Change n (--n)."
        )
    needed, free = _BYTES_A_PERSON * people + _BYTES_AN_ANSWER * answers, psutil.virtual_memory()
    if needed > free.available:
        raise OgiveError(
            f"{people:,} simulated people need about {needed / 1e9:.1f} GB of memory, and "
            f"{free.available / 1e9:.1f} GB are free. Lower n (--n), or simulate in several runs."
        )
