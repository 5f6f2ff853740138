"""The verb `local_dependence`: Yen's Q3, the correlation between two items' residuals.

A residual is x − E[x | θ] at the person's posterior mean (Yen, 1984). Q3 is not 0 where the model
holds, so each pair is held against its Q3 in answers that the model gives for the same people.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ogive.calibration.given import examine
from ogive.common.arrays import Floats, Integers
from ogive.common.jit import kernel
from ogive.common.progress import progress
from ogive.common.threads import serial_blas, thread_count, thread_map
from ogive.data.keywords import ReadingKeywords
from ogive.data.responses import Responses
from ogive.diagnostics.at_ability import add_terms
from ogive.diagnostics.significance import efficiency, level
from ogive.engine.lanes import WIDTH, load, plus, spread, store, times
from ogive.errors import whole_number
from ogive.generate import by_item_name, redraw
from ogive.scale import Scale
from ogive.scoring.estimates import estimate
from ogive.scoring.likelihoods import Likelihoods
from ogive.scoring.populations import Population, posterior_draws

FEWEST_PERSONS = 10

_SIMULATED_ANSWERS, _MOST_COPIES = 1_000_000, 8
_PAIRS_AT_ONCE = 2**21
_PERSONS_AT_ONCE = 2**13

Singles = NDArray[np.float32]


def local_dependence(
    model: Any,
    data: Any = None,
    *,
    most: int = 100_000,
    alpha: float = 0.05,
    **reading: Unpack[ReadingKeywords],
) -> pd.DataFrame:
    """Q3 for each pair of items that at least ten people answered, the highest first.

        ogive.local_dependence(fit).head()

    The columns are item1, item2, n, q3, expected, adjusted, p and flag. `expected` is the pair's Q3
    in data simulated from the model, and `adjusted` is Q3 less that. A pair is flagged when its
    one-sided `p` is under `alpha` divided by the number of pairs. Only the `most` highest pairs are
    listed. The other arguments are those of `item_fit`.
    """
    from scipy.special import ndtr

    most, alpha = whole_number(most, "most"), level(alpha)
    fit = examine(model, data, reading)
    answers, residuals = by_item_name(fit.data), _residuals(fit.scale, fit.data)
    # The residuals of an item with one score for everyone only mirror ability.
    if (
        is_constant := np.count_nonzero(answers.tally(answers.head_counts).sum(0), axis=1) < 2
    ).any():
        residuals[is_constant[answers.item_index]] = 0.0
    copies = int(
        np.clip(_SIMULATED_ANSWERS // (answers.head_counts @ answers.n_answers), 1, _MOST_COPIES)
    )
    simulated = _simulated(fit.scale, fit.data, copies)
    (first, second, n, q3, expected, variance), count = _highest_correlations(
        answers, residuals, _sums(by_item_name(simulated), _residuals(fit.scale, simulated)), most
    )
    names = np.array(answers.item_names, object)
    p = ndtr((expected - q3) * np.sqrt(n * efficiency(answers) / variance / (1 + 1 / copies)))
    pairs = {"item1": names[first.astype(int)], "item2": names[second.astype(int)]}
    figures = {
        "n": n.round().astype(int),
        "q3": q3,
        "expected": expected,
        "adjusted": q3 - expected,
    }
    return pd.DataFrame({**pairs, **figures, "p": p, "flag": p * count < alpha})


def _simulated(scale: Scale, data: Responses, copies: int) -> Responses:
    """At abilities from the persons' posteriors, since those may have decided what was asked."""
    rng, prior = np.random.default_rng(0), Population(scale.group_values, data.groups)
    theta = posterior_draws(Likelihoods(scale, data), [prior] * copies, rng)
    return redraw(scale, data.take(np.tile(np.arange(data.n_persons), copies)), rng, theta.ravel())


def _residuals(scale: Scale, data: Responses) -> Singles:
    """Each score less what is expected at the person's posterior mean."""
    theta, _ = estimate(scale, data, "eap", scale.group_values)
    residuals: Any = np.zeros((len(data.scores), 1), np.float32)
    add_terms(scale, data, theta, _distances, residuals, by_person=False)
    return residuals[:, 0]


def _distances(scale: Scale, nodes: Floats) -> Floats:
    scores = np.arange(scale.most_categories)[:, None]
    return (scores - scale.expected_scores(nodes)[:, None])[..., None]


class _Pairs(NamedTuple):
    """Pairs of items, and sums over the people who answered both. The arrays broadcast."""

    first: Integers
    second: Integers
    n: Floats
    weight: Floats
    x: Floats
    y: Floats
    xx: Floats
    yy: Floats
    xy: Floats

    def correlations(self) -> Floats:
        """NaN for a pair that is out of order, has too few people or does not vary."""
        with np.errstate(divide="ignore", invalid="ignore"):
            x, y, xx, yy = (sums / self.weight for sums in (self.x, self.y, self.xx, self.yy))
            sd_x, sd_y = (np.sqrt(np.where(v > 1e-9, v, np.nan)) for v in (xx - x * x, yy - y * y))
            r = (self.xy / self.weight - x * y) / sd_x / sd_y
        np.copyto(r, np.nan, where=(self.n < FEWEST_PERSONS) | (self.first >= self.second))
        return r

    def spread_out(self, cells: Floats, block: range, n_items: int) -> Floats:
        """The block's items × all items, with 0 where a pair has no finite cell."""
        table = np.zeros((len(block), n_items), np.float32)
        table[self.first.astype(int) - block.start, self.second.astype(int)] = cells
        return np.nan_to_num(table, copy=False, posinf=0.0)


def _is_dense(data: Responses) -> bool:
    return 2 * len(data.scores) > data.n_persons * data.n_items


def _sums(data: Responses, cells: Singles) -> Callable[[range], _Pairs]:
    return (_dense_sums if _is_dense(data) else _sparse_sums)(data, cells)


def _highest_correlations(
    data: Responses, residuals: Singles, simulated: Callable[[range], _Pairs], most: int
) -> tuple[Floats, int]:
    """(first, second, n, r, the simulated r, n·Var r) × the highest pairs; and the count of all."""
    sums_of, weights = _sums(data, residuals), data.weights
    squares_of = _sums(data if weights is None else replace(data, weights=weights**2), residuals**2)
    size = max(
        min(_PAIRS_AT_ONCE // data.n_items, data.n_items // (1 if _is_dense(data) else 8)), 1
    )
    blocks = [range(data.n_items)[k : k + size] for k in range(0, data.n_items, size)]
    best, count, floor = np.empty((6, 0)), 0, -np.inf

    def of_block(block: range) -> tuple[Floats, int]:
        pairs, squares, model = sums_of(block), squares_of(block), simulated(block)
        r = pairs.correlations()
        high = np.nonzero(r > floor)
        found = [np.broadcast_to(cells, r.shape)[high] for cells in (*pairs[:3], r)]
        where = found[0].astype(int) - block.start, found[1].astype(int)
        with np.errstate(divide="ignore", invalid="ignore"):
            # A few people who surprise on two rare items make a high r, and a high variance.
            variance = squares.xy * squares.weight / (squares.x * squares.y)
        found += [model.spread_out(model.correlations(), block, data.n_items)[where]]
        found += [squares.spread_out(variance, block, data.n_items)[where].clip(min=1.0)]
        return np.array(found), int(np.isfinite(r).sum())

    with serial_blas(), progress("Correlating residuals", len(blocks)) as advance:
        for start in range(0, len(blocks), thread_count()):
            for found, pairs in thread_map(of_block, blocks[start:][: thread_count()]):
                best, count = np.hstack([best, found]), count + pairs
                advance()
            if best.shape[1] > most:
                best = best[:, np.argpartition(-best[3], most)[:most]]
                floor = best[3].min()
    return best[:, np.lexsort((best[1], best[0], -best[3]))], count


def _dense_sums(data: Responses, residuals: Singles) -> Callable[[range], _Pairs]:
    """Matrix products. Where everyone answered everything, all but one are vectors."""
    values, given = _by_person(data, residuals).toarray(), np.ones((data.n_persons, 1), np.float32)
    if not (complete := len(residuals) == values.size):
        given = _by_person(data, np.ones_like(residuals)).toarray()
    heads, weights = (
        cells.astype(np.float32)[:, None] for cells in (data.head_counts, data.case_weights)
    )

    def part(rows: slice, own: slice, others: slice) -> list[Any]:
        x, y = values[rows, own], values[rows, others]
        has_x, has_y = (given[rows, slice(1) if complete else c] for c in (own, others))
        weighted, weighted_x = (weights[rows] * has_x).T, (weights[rows] * x).T
        counts = ((heads[rows] * has_x).T @ has_y, weighted @ has_y)
        squares = ((weighted_x * x.T) @ has_y, weighted @ (y * y))
        return [*counts, weighted_x @ has_y, weighted @ y, *squares, weighted_x @ y]

    def sums_of(block: range) -> _Pairs:
        columns = slice(block.start, block.stop), slice(block.start, None)
        totals = part(slice(_PERSONS_AT_ONCE), *columns)
        for first in range(_PERSONS_AT_ONCE, len(values), _PERSONS_AT_ONCE):
            more = part(slice(first, first + _PERSONS_AT_ONCE), *columns)
            totals = [np.add(a, b, dtype=float) for a, b in zip(totals, more, strict=True)]
        return _Pairs(np.array(block)[:, None], np.arange(block.start, data.n_items), *totals)

    return sums_of


def _by_person(data: Responses, cells: Singles) -> Any:
    """A sparse matrix of persons × items, from a cell for each answer."""
    from scipy.sparse import csr_array

    index = np.int32 if len(cells) < 2**31 else np.int64
    where = data.item_index.astype(index), data.starts.astype(index)
    return csr_array((cells, *where), (data.n_persons, data.n_items))


def _sparse_sums(data: Responses, residuals: Singles) -> Callable[[range], _Pairs]:
    """Each person's pairs of answers, one by one."""
    by_person = _by_person(data, residuals)
    by_person.sort_indices()
    arrays = [a for m in (by_person.tocsc(), by_person) for a in (m.indptr, m.indices, m.data)]

    def sums_of(block: range) -> _Pairs:
        found = np.empty((len(block) * data.n_items, len(_Pairs._fields)))
        count = _add_pairs(
            *arrays, data.head_counts, data.case_weights, block.start, block.stop, found
        )
        return _Pairs(*found[:count].T)

    return sums_of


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
    last_item: int,
    found: Floats,
) -> int:
    """Write a row of `found` for each pair with enough people, and say how many there are."""
    # The seven sums are the lanes of one vector, and each is a polynomial in y.
    sums, powers, count = np.zeros((len(item_starts) - 1, WIDTH)), np.zeros((3, WIDTH)), 0
    for item in range(first_item, last_item):
        for position in range(item_starts[item], item_starts[item + 1]):
            person, x = persons[position], item_values[position]
            weight, answer = weights[person], np.uint64(starts[person + 1] - 1)
            powers[0, 0], powers[0, 1], powers[0, 2] = heads[person], weight, weight * x
            powers[0, 4], powers[1, 3] = weight * x * x, weight
            powers[1, 6], powers[2, 5] = weight * x, weight
            constant, linear, square = load(powers, 0, 0), load(powers, 1, 0), load(powers, 2, 0)
            while items[answer] > item:
                other, y = items[answer], spread(np.float64(values[answer]))
                added = plus(constant, times(y, plus(linear, times(y, square))))
                store(sums, other, 0, plus(load(sums, other, 0), added))
                answer -= np.uint64(1)
        for other in range(item + 1, len(sums)):
            if sums[other, 0] >= FEWEST_PERSONS:
                found[count, 0], found[count, 1] = item, other
                for lane in range(found.shape[1] - 2):
                    found[count, 2 + lane] = sums[other, lane]
                count += 1
            store(sums, other, 0, spread(0.0))
    return count
