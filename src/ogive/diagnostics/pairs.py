"""The highest correlations between items, of any number of items, over those who answered both."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ogive.common.arrays import Floats, Integers
from ogive.common.jit import kernel
from ogive.common.progress import progress
from ogive.common.threads import thread_count, thread_map
from ogive.data.responses import Responses

FEWEST_PERSONS = 10

_PAIRS_AT_ONCE = 2**21
_PERSONS_AT_ONCE = 2**13

Singles = NDArray[np.float32]


class _Sums(NamedTuple):
    """Some items × all items from the first of those on: sums over the people who answered both."""

    n: Floats
    weight: Floats
    first: Floats
    second: Floats
    first_squared: Floats
    second_squared: Floats
    product: Floats


def highest_correlations(
    data: Responses, residuals: Singles, most: int
) -> tuple[Floats, int, float]:
    """(first, second, n, r) × the highest pairs; the number of all pairs, and their mean."""
    is_dense = 2 * len(residuals) > data.n_persons * data.n_items
    sums_of = (_dense_sums if is_dense else _sparse_sums)(data, residuals)
    size = max(min(_PAIRS_AT_ONCE // data.n_items, data.n_items // (1 if is_dense else 8)), 1)
    blocks = [range(data.n_items)[k : k + size] for k in range(0, data.n_items, size)]
    best, count, total, floor = np.empty((4, 0)), 0, 0.0, -np.inf

    def of_block(block: range) -> tuple[Floats, int, float]:
        sums = sums_of(block)
        r = _correlations(sums)
        rows, columns = np.nonzero(r > floor)
        n = np.broadcast_to(sums.n, r.shape)[rows, columns]
        found = np.array([rows + block.start, columns + block.start, n, r[rows, columns]])
        return found, int(np.isfinite(r).sum()), float(np.nansum(r, dtype=float))

    with progress("Correlating residuals", len(blocks)) as advance:
        for start in range(0, len(blocks), thread_count()):
            for found, pairs, subtotal in thread_map(of_block, blocks[start:][: thread_count()]):
                best, count, total = np.hstack([best, found]), count + pairs, total + subtotal
                advance()
            if best.shape[1] > most:
                best = best[:, np.argpartition(-best[3], most)[:most]]
                floor = best[3].min()
    return best[:, np.lexsort((best[1], best[0], -best[3]))], count, total / max(count, 1)


def _correlations(sums: _Sums) -> Floats:
    """NaN for a pair that stands below the diagonal, has too few people or does not vary."""
    with np.errstate(divide="ignore", invalid="ignore"):
        first, second = sums.first / sums.weight, sums.second / sums.weight
        spreads = (
            np.sqrt(np.where(variance > 1e-9, variance, np.nan))
            for variance in (
                sums.first_squared / sums.weight - first**2,
                sums.second_squared / sums.weight - second**2,
            )
        )
        r = (sums.product / sums.weight - first * second) / next(spreads) / next(spreads)
    np.copyto(r, np.nan, where=sums.n < FEWEST_PERSONS)
    r[np.tril_indices(len(r))] = np.nan
    return r


def _dense_sums(data: Responses, residuals: Singles) -> Callable[[range], _Sums]:
    """Matrix products. Where everyone answered everything, all but one are vectors."""
    values, given = _matrix(data, residuals).toarray(), np.ones((data.n_persons, 1), np.bool_)
    if not (complete := len(residuals) == values.size):
        given = _matrix(data, np.ones(len(residuals), np.bool_)).toarray()
    heads, weights = (
        cells.astype(np.float32)[:, None] for cells in (data.head_counts, data.case_weights)
    )

    def part(rows: slice, own: slice, others: slice) -> list[Any]:
        x, y = values[rows, own], values[rows, others]
        has_x, has_y = (
            given[rows, slice(1) if complete else c].astype(np.float32) for c in (own, others)
        )
        weighted, weighted_x = (weights[rows] * has_x).T, (weights[rows] * x).T
        counts = ((heads[rows] * has_x).T @ has_y, weighted @ has_y)
        squares = ((weighted_x * x.T) @ has_y, weighted @ (y * y))
        return [*counts, weighted_x @ has_y, weighted @ y, *squares, weighted_x @ y]

    def sums_of(block: range) -> _Sums:
        columns = slice(block.start, block.stop), slice(block.start, None)
        totals = part(slice(_PERSONS_AT_ONCE), *columns)
        for first in range(_PERSONS_AT_ONCE, len(values), _PERSONS_AT_ONCE):
            more = part(slice(first, first + _PERSONS_AT_ONCE), *columns)
            totals = [np.add(a, b, dtype=float) for a, b in zip(totals, more, strict=True)]
        return _Sums(*totals)

    return sums_of


def _sparse_sums(data: Responses, residuals: Singles) -> Callable[[range], _Sums]:
    """Each person's pairs of answers, one by one."""
    by_person = _matrix(data, residuals).sorted_indices()
    by_item = by_person.tocsc()
    arrays = [cells for m in (by_item, by_person) for cells in (m.indptr, m.indices, m.data)]

    def sums_of(block: range) -> _Sums:
        sums = np.zeros((len(block), data.n_items - block.start, len(_Sums._fields)))
        _add_pairs(*arrays, data.head_counts, data.case_weights, block.start, sums)
        return _Sums(*np.moveaxis(sums, 2, 0))

    return sums_of


def _matrix(data: Responses, cells: NDArray[Any]) -> Any:
    from scipy.sparse import csr_array

    index = np.int32 if len(cells) < 2**31 else np.int64
    where = data.item_index.astype(index), data.starts.astype(index)
    return csr_array((cells, *where), (data.n_persons, data.n_items))


@kernel
def _add_pairs(
    item_starts: Integers,
    persons: Integers,
    item_values: Singles,
    starts: Integers,
    items: Integers,
    values: Singles,
    heads: Floats,
    weights: Floats,
    first_item: int,
    sums: Floats,
) -> None:
    for item in range(first_item, first_item + len(sums)):
        row = sums[item - first_item]
        for position in range(item_starts[item], item_starts[item + 1]):
            person, x = persons[position], item_values[position]
            head, weight, answer = heads[person], weights[person], starts[person + 1] - 1
            while items[np.uint64(answer)] > item:
                other, y = (
                    np.uint64(items[np.uint64(answer)] - first_item),
                    values[np.uint64(answer)],
                )
                row[other, 0] += head
                row[other, 1] += weight
                row[other, 2] += weight * x
                row[other, 3] += weight * y
                row[other, 4] += weight * x * x
                row[other, 5] += weight * y * y
                row[other, 6] += weight * x * y
                answer -= 1
