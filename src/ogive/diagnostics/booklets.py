"""The booklets in some responses: sets of items that the same people answered."""

from typing import NamedTuple

import numpy as np

from ogive.bank.columns import SITTING
from ogive.common.arrays import Integers
from ogive.data.booklets import item_sets
from ogive.data.headers import match_headers
from ogive.data.responses import Responses

FEWEST_PERSONS = 20
_MOST_BOOKLETS = 1000


class Taken(NamedTuple):
    """A booklet, and who took it."""

    name: str
    items: Integers
    persons: Integers


def booklets_in(data: Responses) -> list[Taken]:
    """The sets of items that enough people answered, in the order in which they first appear."""
    present = np.flatnonzero(data.head_counts)
    codes = item_sets(data, present)
    sizes = np.bincount(codes, data.head_counts[present])
    common = (sizes >= max(FEWEST_PERSONS, sizes.sum() / _MOST_BOOKLETS)) | (len(sizes) == 1)
    kept = common[codes]
    members = positions_by_code((common.cumsum() - 1)[codes[kept]], int(common.sum()))
    takers = np.take(present, np.flatnonzero(kept))
    names = _names(data, [takers[rows[0]] for rows in members])
    return [
        Taken(name, _items_of(data, takers[rows[0]]), takers[rows])
        for name, rows in zip(names, members, strict=True)
    ]


def positions_by_code(codes: Integers, count: int) -> list[Integers]:
    """For each code from 0 to `count` − 1, where it stands."""
    order: Integers = np.argsort(codes.astype(np.min_scalar_type(count)), kind="stable")
    return np.split(order, np.bincount(codes, minlength=count).cumsum())[:-1]


def _items_of(data: Responses, person: int) -> Integers:
    return np.sort(data.item_index[data.starts[person] : data.starts[person + 1]]).astype(np.int64)


def _names(data: Responses, firsts: list[int]) -> list[str]:
    """The first takers' cells in a column of booklets, if they differ; else numbers."""
    if data.persons is not None and (column := match_headers(data.persons, SITTING).get("form")):
        names = [str(name).removesuffix(".0") for name in data.persons[column].iloc[firsts]]
        if len(set(names)) == len(names):
            return names
    return [str(number + 1) for number in range(len(firsts))]
