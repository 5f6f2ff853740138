"""Sums over the people who answered both items of a pair."""

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.common.jit import kernel
from ogive.data.responses import Responses
from ogive.errors import OgiveError

_PERSONS_AT_ONCE = 512


class OutOfReachError(OgiveError):
    """These responses have too few pairs of items for a check, or too many. Others still apply."""


def pair_sums(data: Responses, table: Floats, weights: Floats) -> Floats:
    """Items × items: Σ weight · table[i, xᵢ] · table[j, xⱼ]. Weights may be negative."""
    sums = np.zeros((data.n_items, data.n_items))
    for sign in (1.0, -1.0):
        persons = np.flatnonzero(sign * weights > 0)
        for first in range(0, len(persons), _PERSONS_AT_ONCE):
            rows = persons[first : first + _PERSONS_AT_ONCE]
            matrix, roots = np.zeros((len(rows), data.n_items)), np.sqrt(sign * weights[rows])
            _fill(data.starts, data.item_index, data.scores, rows, roots, table, matrix)
            sums += sign * (matrix.T @ matrix)
    return sums


@kernel
def _fill(
    starts: Integers,
    item_index: Integers,
    scores: Integers,
    rows: Integers,
    factors: Floats,
    table: Floats,
    matrix: Floats,
) -> None:
    for k in range(len(rows)):
        for answer in range(np.uint64(starts[rows[k]]), np.uint64(starts[rows[k] + 1])):
            item = item_index[answer]
            matrix[k, item] = factors[k] * table[item, np.uint8(scores[answer])]
