"""Sums over the people who answered both items of a pair."""

from functools import reduce

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.common.jit import kernel
from ogive.common.threads import map_slices
from ogive.data.responses import Responses, item_sets
from ogive.errors import OgiveError

_PERSONS_AT_ONCE = 512


class OutOfReachError(OgiveError):
    """These responses have too few pairs of items for a check, or too many. Others still apply."""


def pair_sums(data: Responses, values: Floats, weights: Floats) -> Floats:
    """Items × items: Σ weight · valueᵢ · valueⱼ. Weights may be negative.

    `values` has one for each answer, or is a table of items × scores.
    """
    persons = np.flatnonzero(data.n_answers * weights)
    # Neighbours with the same booklet need the columns of its items alone.
    persons = persons[np.argsort(item_sets(data, persons), kind="stable")]
    cells = data.starts, data.item_index, data.scores

    def add_up(some: slice) -> Floats:
        sums = np.zeros((data.n_items, data.n_items))
        for sign in (1.0, -1.0):
            own = persons[some][sign * weights[persons[some]] > 0]
            for first in range(0, len(own), _PERSONS_AT_ONCE):
                rows = own[first : first + _PERSONS_AT_ONCE]
                items, matrix = np.full(data.n_items, -1), np.zeros((len(rows), data.n_items))
                count = _fill(*cells, rows, np.sqrt(sign * weights[rows]), values, items, matrix)
                matrix, items = matrix[:, :count], items[:count]
                is_whole = np.array_equal(items, np.arange(data.n_items))
                sums[... if is_whole else np.ix_(items, items)] += sign * (matrix.T @ matrix)
        return sums

    # Each slice has its own sums, so many items are left to the threads of BLAS.
    work = len(data.scores) * (data.n_items <= _PERSONS_AT_ONCE)
    return reduce(np.add, map_slices(add_up, len(persons), work))


@kernel
def _fill(
    starts: Integers,
    item_index: Integers,
    scores: Integers,
    rows: Integers,
    factors: Floats,
    values: Floats,
    items: Integers,
    matrix: Floats,
) -> int:
    """Give each item a column as it occurs, list them in `items`, and say how many there are."""
    columns, count = items.copy(), 0
    for k in range(len(rows)):
        for answer in range(np.uint64(starts[rows[k]]), np.uint64(starts[rows[k] + 1])):
            item = item_index[answer]
            if columns[item] < 0:
                columns[item], items[count], count = count, item, count + 1
            value = values[answer] if values.ndim == 1 else values[item, np.uint8(scores[answer])]
            matrix[k, np.uint64(columns[item])] = factors[k] * value
    return count
