"""Spiralling: handing out forms in turn."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ogive.common.arrays import Integers
from ogive.common.names import Names
from ogive.data.responses import ONE_GROUP, ItemInfo, Responses, index_type
from ogive.design.forms import Form
from ogive.errors import OgiveError, listing

MOST_ANSWERS = 2**31
# A little above the peak that was measured without freed items: 37 and 3.6.
_BYTES_A_PERSON, _BYTES_AN_ANSWER = 40, 5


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
    _check_size(sizes, [lengths[turn].mean() for turn in turns])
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


def _check_size(sizes: Mapping[str, int], lengths: Sequence[float]) -> None:
    import psutil

    people = sum(sizes.values())
    answers = sum(n * length for n, length in zip(sizes.values(), lengths, strict=True))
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
