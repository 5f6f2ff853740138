"""Which parts of a design hang together."""

import numpy as np

from ogive.common.arrays import Integers


def connected_sets(owners: Integers, members: Integers, n_owners: int) -> list[Integers]:
    """Sets of owners (groups, forms) that are tied together by members (items) in common.

    Owner `owners[k]` has member `members[k]`.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = n_owners + int(members.max(initial=0)) + 1
    edges = coo_array((np.ones(len(owners)), (owners, n_owners + members)), shape=(size, size))
    labels = connected_components(edges, directed=False)[1][:n_owners]
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]
