"""Checked statistics as arrays, a row for each item in each sitting, and their links."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from ogive.bank.correlations import correlations
from ogive.common.arrays import Floats, Integers, Mask
from ogive.data.responses import Attributes
from ogive.errors import OgiveError

MOST_LINKED = 3_000


@dataclass(frozen=True, eq=False)
class Sittings:
    """A sitting is one form given to one group. Its rows stand together, in the form's order."""

    names: tuple[str, ...]
    forms: tuple[str, ...]
    sitting: Integers
    item: Integers
    n: Floats
    p: Floats
    rest: Floats
    """The item's covariance with the sum of the other items."""
    kind: str
    """The kind of correlation that the user stores."""
    omitted: Mask
    speeded: Mask
    lacks_r: Mask
    """Such a row is omitted, and its `rest` only fills the total."""
    item_names: tuple[str, ...]
    types: tuple[str | None, ...]
    options: tuple[int | None, ...]
    attributes: Sequence[Attributes]
    covariances: tuple[Floats, ...] | None = None
    """Items × items for each sitting, with zeros on the diagonal."""
    status: Sequence[str] = ()
    """Of each row, where the table says."""

    @cached_property
    def starts(self) -> Integers:
        return np.searchsorted(self.sitting, np.arange(len(self.names) + 1))

    @cached_property
    def spans(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.starts.tolist())]

    @cached_property
    def sizes(self) -> Floats:
        """The examinees of each sitting."""
        return np.maximum.reduceat(self.n, self.starts[:-1])

    @cached_property
    def lengths(self) -> Integers:
        """For each row, the number of items in its sitting."""
        return np.diff(self.starts)[self.sitting]

    @cached_property
    def varies(self) -> Mask:
        return (self.p > 0.0) & (self.p < 1.0)

    @cached_property
    def lateness(self) -> Floats:
        """The odds of not reaching a dropped item, per unit of speed.

        They rise to 1 as a square root: between a sudden drop and an even decline.
        """
        dropped = np.bincount(self.sitting, self.speeded)[self.sitting]
        later = self.starts[1:][self.sitting] - 1 - np.arange(len(self.p))
        return self.speeded * np.sqrt(np.maximum(1.0 - later / np.maximum(dropped, 1.0), 0.0))

    @cached_property
    def speed_pattern(self) -> Floats:
        """What a unit of speed adds to a dropped item's covariance with the rest.

        Whoever runs out of time misses all later items too. To the covariance of two items that
        adds p·p′ times the odds of not reaching the earlier one.
        """
        pattern = np.zeros(len(self.p))
        for sitting in np.unique(self.sitting[self.speeded]):
            rows = self.spans[sitting]
            p, odds = (self.p * self.speeded)[rows], self.lateness[rows]
            pattern[rows] = p * ((odds * p).cumsum() + odds * (p.sum() - p.cumsum() - p))
        return pattern

    def by_item(self, values: Floats | Mask) -> Floats:
        """The sum over each item's rows."""
        return np.bincount(self.item, values, len(self.item_names)).astype(float)

    def correlations(self, p: Floats, rest: Floats, kind: str | None = None) -> Floats:
        """By default of the kind that the user stores."""
        return correlations(p, p * (1.0 - p), rest, kind or self.kind, self.starts)

    def labels(self) -> dict[str, pd.Index]:
        """The columns that say which row is which."""
        return {
            "form": pd.Index(self.forms)[self.sitting],
            "group": pd.Index(self.names)[self.sitting],
            "item": pd.Index(self.item_names)[self.item],
        }


class BandOrder(NamedTuple):
    rank: Integers
    """An order of the sittings that keeps linked ones close, so that their matrix is a band."""
    gap: int
    """The widest difference in rank between two linked sittings."""

    @classmethod
    def through(cls, table: Sittings, rows: Mask) -> "BandOrder":
        _refuse_dense(table, int(table.by_item(rows).max()))
        shared = shared_items(table, rows)
        rank = np.argsort(reverse_cuthill_mckee(shared, symmetric_mode=True))
        gap = int((np.repeat(rank, np.diff(shared.indptr)) - rank[shared.indices]).max(initial=0))
        _refuse_dense(table, gap)
        return cls(rank, gap)


def shared_items(table: Sittings, rows: Mask) -> csr_array:
    """Sittings × sittings: how many items have one of these rows in both."""
    starts = np.searchsorted(table.sitting[rows], np.arange(len(table.names) + 1))
    shape = (len(table.names), len(table.item_names))
    holds = csr_array((np.ones(starts[-1], int), table.item[rows], starts), shape=shape)
    return holds @ holds.T


def _refuse_dense(table: Sittings, gap: int) -> None:
    if gap * len(table.names) > MOST_LINKED**2:
        raise OgiveError(
            f"{len(table.names):,} sittings are linked too densely to be fitted at once; the limit "
            f"is {MOST_LINKED:,}. Calibrate some, then add others with anchors= (--anchors)."
        )
