"""Booklet designs: who is to be given which items."""

from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Real
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ogive.common.arrays import Integers
from ogive.common.jit import kernel
from ogive.data.headers import ITEM, standardised
from ogive.data.responses import ONE_GROUP, ItemInfo, Responses, index_type
from ogive.data.tables import read_table
from ogive.errors import OgiveError, listing

MOST_ANSWERS = 2**31

_MOST_TURNS = 20_000
_COLUMNS = {"booklet": ("form",), "group": (), "item": ITEM}


class Booklet(NamedTuple):
    name: str
    items: tuple[str, ...]
    group: str | None = None
    """The one group that is given it; None for all."""


def as_booklets(source: Any) -> tuple[Booklet, ...]:
    """From lists of items by name or in order, a table of `booklet` and `item`, or Responses."""
    if source is None:
        return ()
    if isinstance(source, Responses):
        return _as_given(source)
    if isinstance(source, str | PathLike | pd.DataFrame):
        return _from_table(source)
    try:
        named = source.items() if isinstance(source, Mapping) else enumerate(source, start=1)
        return tuple(_booklet(name, items) for name, items in named)
    except TypeError as error:
        raise OgiveError(
            f"The booklets are given as {source!r:.60}. Give a list of items for each booklet."
        ) from error


def _booklet(name: object, items: Any) -> Booklet:
    if isinstance(items, str):
        raise TypeError(items)
    return items if isinstance(items, Booklet) else Booklet(str(name), tuple(map(str, items)))


def _from_table(source: Any) -> tuple[Booklet, ...]:
    text = [word for name, others in _COLUMNS.items() for word in (name, *others)]
    what = "table of booklets"
    table = standardised(read_table(source, text=text), _COLUMNS, ("booklet", "item"), what)
    if table.empty:
        raise OgiveError(f"The {what} has no rows. Give one for each item of each booklet.")
    cells = table.reindex(columns=[*_COLUMNS]).astype("string").fillna("")
    contents: dict[tuple[str, str], list[str]] = {}
    for name, group, item in cells.itertuples(index=False):
        contents.setdefault((name, group), []).append(item)
    return tuple(
        Booklet(name, tuple(items), group or None) for (name, group), items in contents.items()
    )


def _as_given(data: Responses) -> tuple[Booklet, ...]:
    """The sets of items that people answered, in turns that keep their shares at any size."""
    rng, names = np.random.default_rng(0), np.array(data.item_names, dtype=object)
    persons = rng.permutation(np.flatnonzero(data.n_answers))[:_MOST_TURNS]
    counts: Counter[tuple[tuple[str, ...], str | None]] = Counter()
    for person in np.sort(persons):
        items = names[np.sort(data.item_index[data.starts[person] : data.starts[person + 1]])]
        group = None if data.group_index is None else data.group_names[data.groups[person]]
        counts[tuple(items), group] += 1
    booklets = [Booklet(str(number), *key) for number, key in enumerate(counts, start=1)]
    times = np.hstack([(np.arange(count) + rng.random()) / count for count in counts.values()])
    return tuple(
        booklets[k] for k in np.arange(len(counts)).repeat([*counts.values()])[times.argsort()]
    )


def whole_number(value: Any, what: str, least: int = 1) -> int:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and float(value).is_integer() and value >= least):
        raise OgiveError(f"{what} is {value!r:.60}. Give a whole number, {least} or more.")
    return int(value)


def item_sets(data: Responses, persons: Integers) -> Integers:
    """A number for each of `persons`, from 0 up, which those who answered the same items share."""
    # Sums of random keys tell sets of items apart.
    keys = np.random.default_rng(0).integers(2**64, size=data.n_items, dtype=np.uint64)
    sums = np.zeros(data.n_persons, np.uint64)
    _add_keys(data.starts, data.item_index, keys, sums)
    return pd.factorize(sums[persons])[0]


def hand_out(
    items: Sequence[ItemInfo],
    sizes: Mapping[str, int],
    booklets: Sequence[Booklet],
    groups: Integers | None = None,
) -> Responses:
    """Give the people of each group its booklets in turn. Every score is 0.

    The groups come one after another, unless `groups` gives each person's position in `sizes`.
    """
    positions = {item.name: position for position, item in enumerate(items)}
    distinct = {booklet: k for k, booklet in enumerate(dict.fromkeys(booklets))}
    contents = [_positions(booklet, positions) for booklet in distinct] or [[*positions.values()]]
    bounds = np.cumsum([0, *map(len, contents)])
    sequence = [(distinct[booklet], booklet.group) for booklet in booklets]
    turns = [_turns(group, sequence) for group in sizes]
    _check_size(sizes, [np.diff(bounds)[turn].mean() for turn in turns])
    given = np.hstack(
        [t[np.arange(n) % len(t)] for t, n in zip(turns, sizes.values(), strict=True)]
    )
    if groups is None:
        groups = np.arange(len(sizes)).repeat([*sizes.values()])
    else:
        given[np.argsort(groups, kind="stable")] = given.copy()
    starts = np.append(0, np.diff(bounds)[given].cumsum())
    item_index = np.empty(starts[-1], index_type(len(items)))
    _copy_contents(np.hstack(contents), bounds[given], starts, item_index)

    persons = {}
    if len(sizes) > 1:
        persons["group"] = pd.Categorical.from_codes(groups, [*sizes])
    if booklets:
        persons["booklet"] = pd.Categorical([booklet.name for booklet in distinct])[given]
    return Responses(
        starts,
        item_index,
        np.zeros(starts[-1], np.int8),
        tuple(items),
        group_index=None if [*sizes] == [ONE_GROUP] else groups.astype(np.int32),
        group_names=tuple(sizes),
        persons=pd.DataFrame(persons) if persons else None,
    )


def _positions(booklet: Booklet, positions: Mapping[str, int]) -> list[int]:
    if unknown := [name for name in booklet.items if name not in positions]:
        raise OgiveError(
            f"Booklet {booklet.name} holds {listing(unknown)}, which the Scale lacks. "
            f"Use its items: {listing(positions, 4)}."
        )
    if not booklet.items or len(set(booklet.items)) < len(booklet.items):
        raise OgiveError(f"Booklet {booklet.name} is empty or repeats an item. List each once.")
    return sorted(positions[name] for name in booklet.items)


def _turns(group: str, sequence: Sequence[tuple[int, str | None]]) -> Integers:
    own = [booklet for booklet, only_for in sequence if only_for in (None, group)]
    if sequence and not own:
        raise OgiveError(f"No booklet is for group {group}. Add one, or leave the group out of n.")
    return np.array(own or [0])


def _check_size(sizes: Mapping[str, int], lengths: Sequence[float]) -> None:
    answers = sum(n * length for n, length in zip(sizes.values(), lengths, strict=True))
    if not 0 < answers <= MOST_ANSWERS:
        raise OgiveError(
            f"{sum(sizes.values()):,} people would give {answers:,.0f} answers, and a simulation "
            f"holds from 1 to {MOST_ANSWERS:,}. Change n (--n)."
        )


@kernel
def _add_keys(starts: Integers, item_index: Integers, keys: Integers, sums: Integers) -> None:
    for person in range(len(sums)):
        total = np.uint64(0)
        for answer in range(np.uint64(starts[person]), np.uint64(starts[person + 1])):
            total += keys[item_index[answer]]
        sums[person] = total


@kernel
def _copy_contents(
    contents: Integers, sources: Integers, starts: Integers, item_index: Integers
) -> None:
    for person in range(len(sources)):
        for offset in range(starts[person + 1] - starts[person]):
            item_index[starts[person] + offset] = contents[sources[person] + offset]
