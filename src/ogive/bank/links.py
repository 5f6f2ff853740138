"""Which sittings share items."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from ogive.bank.sittings import Sittings
from ogive.common.arrays import Integers, Mask
from ogive.errors import OgiveError

MOST_LINKED = 3_000


class Links(NamedTuple):
    rank: Integers
    """An order of the sittings that keeps linked ones close, so that their matrix is a band."""
    gap: int
    """The widest difference in rank between two linked sittings."""

    @classmethod
    def through(cls, table: Sittings, rows: Mask) -> "Links":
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
