"""The booklets in some responses: which items were given together, and to whom."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from ogive.common.arrays import Integers
from ogive.data.responses import Responses, item_sets
from ogive.errors import OgiveError
from ogive.roles.table import FORM

FEWEST_PERSONS = 20
_MOST_BOOKLETS = 1000
_PERSONS_AT_ONCE = 1024


class Booklet(NamedTuple):
    """A form as it was given. Both arrays hold positions in the responses, in rising order."""

    name: str
    items: Integers
    persons: Integers

    def item_names(self, data: Responses) -> tuple[str, ...]:
        return tuple(dict.fromkeys(data.item_names[item] for item in self.items))


def booklets_in(
    data: Responses,
    column: str | None = None,
    *,
    fewest: float = 0,
    persons: Integers | None = None,
    stem: str = "",
) -> list[Booklet]:
    """The booklets of some `persons`; by default of all who count.

    With a `column` of booklets, each holds the items that any of its takers answered. Without one,
    those who answered the same items took the same booklet, and of several, those with under
    `fewest` people are left out. A column that agrees with them names them; else `stem` and a
    number, in the order in which they first appear.
    """
    persons = np.flatnonzero(data.head_counts) if persons is None else persons
    if column is not None:
        codes, labels = pd.factorize(data.column(column).iloc[persons], sort=True)
        if (codes < 0).any():
            raise OgiveError(
                f"The column {column!r} is empty for {(codes < 0).sum():,} persons. Fill it in."
            )
        names = [str(label).removesuffix(".0") for label in labels]
    else:
        codes = item_sets(data, persons)
        sizes = np.bincount(codes, data.head_counts[persons])
        common = (sizes >= fewest) | (len(sizes) == 1)
        persons, codes = persons[common[codes]], (common.cumsum() - 1)[codes[common[codes]]]
        if agreeing := _column_of(data, persons, codes):
            return booklets_in(data, agreeing, persons=persons)
        names = [f"{stem}{k + 1}" for k in range(common.sum())]
    parts = split_by_code(data, persons, codes, alike=column is None)
    return [Booklet(name, *part) for name, part in zip(names, parts, strict=True)]


def split_by_code(
    data: Responses, persons: Integers, codes: Integers, alike: bool = False
) -> Iterator[tuple[Integers, Integers]]:
    """For each code from 0 up, the items that its persons answered, and those persons.

    They are `alike` if all with one code are known to have answered the same items.
    """
    count = codes.max(initial=-1) + 1
    # One person stands for all who answered the same items.
    again = None if alike else pd.Index(item_sets(data, persons) * count + codes).duplicated()
    for rows in positions_by_code(codes, count):
        firsts = rows[:1] if again is None else rows[~again[rows]]
        yield items_answered(data, persons[firsts]), persons[rows]


def common_booklets(data: Responses) -> list[Booklet]:
    """The sets of items that enough people answered for statistics of their own."""
    return booklets_in(data, fewest=max(FEWEST_PERSONS, data.head_counts.sum() / _MOST_BOOKLETS))


def items_answered(data: Responses, persons: Integers) -> Integers:
    if len(persons) == 1:
        return np.sort(data.item_index[slice(*data.starts[persons[0] :][:2])]).astype(np.int64)
    answered = np.zeros(data.n_items, np.bool_)
    for first in range(0, len(persons), _PERSONS_AT_ONCE):
        if not answered.all():
            answered[data.take(persons[first : first + _PERSONS_AT_ONCE]).item_index] = True
    return np.flatnonzero(answered)


def credited(data: Responses, persons: Integers) -> list[str]:
    """The credit-all items that any of some persons were given."""
    return [name for name, points in data.credit.items() if points[persons].any()]


def positions_by_code(codes: Integers, count: int) -> list[Integers]:
    """For each code from 0 to `count` − 1, where it stands."""
    order: Integers = np.argsort(codes.astype(np.min_scalar_type(count)), kind="stable")
    return np.split(order, np.bincount(codes, minlength=count).cumsum())[:-1]


def _column_of(data: Responses, persons: Integers, codes: Integers) -> str | None:
    """The column of booklets, if there is one and it divides the persons as the codes do."""
    for header in (h for h in data.column_table.having(FORM) if h in data.person_columns):
        if (pd.factorize(data.column(header).iloc[persons])[0] == codes).all():
            return header
    return None
