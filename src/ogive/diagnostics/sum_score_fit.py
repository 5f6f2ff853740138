"""S-X²: each item's answers at each sum score, booklet by booklet.

S-X² = Σ (O − E)² / E over sums s and categories k, where E is the number of people at s times

    ∫ P(k | θ) L(s − k | θ) f(θ) dθ / P(s)

and L is the likelihood of the other items' sum (Orlando and Thissen, 2000; for polytomous items,
Kang and Chen, 2008).
"""

from collections.abc import Iterator
from typing import Any, Unpack

import numpy as np
import pandas as pd

from ogive.calibration.given import examine
from ogive.calibration.result import Fit
from ogive.common.arrays import Floats, Integers
from ogive.common.jit import kernel
from ogive.common.threads import thread_map
from ogive.data.keywords import ReadingKeywords
from ogive.design.booklets import FEWEST_PERSONS, Booklet, common_booklets
from ogive.diagnostics.significance import chi_square_p, squared_weights
from ogive.errors import OgiveError
from ogive.scoring.passages import Blur, blurs
from ogive.scoring.sum_scores import sum_score_likelihoods

# The work grows with the square of a booklet's points, so `item_fit` stops earlier.
MOST_POINTS = 1000
MOST_POINTS_IN_ITEM_FIT = 200
_FEWEST_ITEMS = 3
_LEAST_EXPECTED = 1.0
_ONE_PERSON = 1.0 + 1e-9


def sum_score_fit(model: Any, data: Any = None, **reading: Unpack[ReadingKeywords]) -> pd.DataFrame:
    """S-X² for each item in each booklet and group: the parts of `item_fit`'s `s_x2`.

    A booklet is a set of items that at least 20 people of a group answered. The columns are item,
    group, booklet, n, s_x2, s_x2_df and s_x2_p. The arguments are those of `item_fit`.
    """
    fit = examine(model, data, reading)
    parts = []
    for booklet, groups, (n, s_x2, df) in _by_booklet(fit, MOST_POINTS):
        names = np.array(fit.data.group_names, object)[groups].repeat(len(booklet.items))
        rows: dict[str, Any] = {"item": np.tile(booklet.items, len(groups)), "group": names}
        rows |= {"booklet": booklet.name, "n": n.round().astype(int).ravel()}
        parts.append(pd.DataFrame(rows | s_x2_columns(s_x2.ravel(), df.ravel())))
    if not parts:
        raise OgiveError(
            f"S-X² needs {FEWEST_PERSONS} people of one group who answered the same items, with "
            f"{_FEWEST_ITEMS} to {MOST_POINTS} points in all, and there are none. If a blank is an "
            "omitted answer, say blank='omitted' (--blank omitted); else judge the items by RMSD."
        )
    table = pd.concat(parts).sort_values("item", kind="stable", ignore_index=True)
    table["item"] = np.array(fit.scale.item_names, object)[table["item"]]
    return table


def s_x2_columns(s_x2: Floats, df: Floats) -> dict[str, Floats]:
    """The columns of a table; NaN where too few cells are left for a test."""
    s_x2, df = np.where(df > 0, [s_x2, df], np.nan)
    return {"s_x2": s_x2, "s_x2_df": df, "s_x2_p": chi_square_p(s_x2, df)}


def sum_score_totals(fit: Fit) -> Floats:
    """S-X² and its degrees of freedom over all booklets: 2 × groups × entries."""
    totals = np.zeros((2, *fit.sizes.shape))
    for booklet, groups, figures in _by_booklet(fit, MOST_POINTS_IN_ITEM_FIT):
        totals[:, groups[:, None], booklet.items] += figures[1:]
    return totals


def _by_booklet(fit: Fit, most_points: int) -> list[tuple[Booklet, Integers, Floats]]:
    """Each booklet, the groups that took it, and (n, S-X², df) × those groups × its items."""
    data, grid = fit.data, fit.grid
    if not (data.n_answers <= most_points).any():
        return []
    booklets = [b for b in common_booklets(data) if _FEWEST_ITEMS <= len(b.items) <= most_points]
    if not booklets:
        return []
    if not grid.interpolated:
        grid = fit.grid_for(fit.scale.populations)
    model = fit.scale.probabilities(grid.nodes)
    weights = fit.scale.node_weights(grid.nodes)
    points = model.any(axis=2).sum(axis=1) - 1
    squares = squared_weights(data)
    parameters, sizes = fit.parameters_by_entry(), fit.sizes.sum(axis=0)

    def examine_one(booklet: Booklet) -> tuple[Booklet, Integers, Floats]:
        own, items = booklet.persons, booklet.items
        people = np.bincount(data.groups[own], data.head_counts[own], len(weights))
        groups = np.flatnonzero(people >= FEWEST_PERSONS)
        passages = blurs(fit.scale.take(items), grid.nodes) if fit.scale.effects else []
        expected = _joint(model[items], passages, weights[groups], int(points[items].sum()))
        observed = _observed(fit, booklet, groups, expected.shape, squares)
        figures = np.zeros((3, len(groups), len(items)))
        figures[0] = people[groups, None]
        lines = np.zeros((expected.shape[2], 1 + 2 * expected.shape[3]))
        _pearson(observed, expected, points[items], lines, figures[1:])
        # Parameters are estimated once from all booklets, so each pays its share of them.
        figures[2] -= parameters[items] * figures[0] / sizes[items]
        return booklet, groups, figures

    short = [booklet for booklet in booklets if points[booklet.items].sum() <= most_points]
    return [found for found in thread_map(examine_one, short) if len(found[1])]


def _joint(model: Floats, passages: list[Blur], weights: Floats, points: int) -> Floats:
    """The probability of each sum score and answer: groups × items × sums × categories.

    A passage is left out as a whole, and then each of its items within it.
    """
    n_items, categories, n_nodes = model.shape
    alone = np.setdiff1d(np.arange(n_items), [k for each in passages for k in each.entries])
    sums = [sum_score_likelihoods(each.probabilities) @ each.kernel for each in passages]
    width = max([categories, *map(len, sums)])
    blocks = np.array([np.pad(t, ((0, width - len(t)), (0, 0))) for t in (*model[alone], *sums)])
    joint = np.zeros((len(weights), n_items, points + categories, categories))
    outside = _leaving_one_out(blocks, np.ones((1, n_nodes)))
    for item, others in zip(alone, outside, strict=False):
        for score in range(categories):
            joint[:, item, score : score + len(others), score] = (
                weights * model[item, score] @ others.T
            )
    for passage, others in zip(passages, outside, strict=True):
        inside = _leaving_one_out(passage.probabilities, np.ones((1, len(passage.eta))))
        for item, curves, rest in zip(passage.entries, passage.probabilities, inside, strict=True):
            for score, curve in enumerate(curves):
                for total, chances in enumerate(rest * curve @ passage.kernel, start=score):
                    joint[:, item, total : total + len(others), score] += (
                        weights * chances @ others.T
                    )
    return np.ascontiguousarray(joint[:, :, : points + 1])


def _leaving_one_out(model: Floats, outside: Floats) -> Iterator[Floats]:
    """For each item, the likelihood of the sum of all others. Halves share their work."""
    if len(model) == 1:
        yield outside
        return
    first, second = model[: len(model) // 2], model[len(model) // 2 :]
    yield from _leaving_one_out(first, sum_score_likelihoods(second, outside))
    yield from _leaving_one_out(second, sum_score_likelihoods(first, outside))


def _observed(
    fit: Fit, booklet: Booklet, groups: Integers, shape: tuple[int, ...], squares: Floats
) -> Floats:
    """The counts that `_joint` predicts. Each sum score's add up to its effective sample size."""
    data = fit.data
    layer, column = np.full(len(data.group_names), -1), np.zeros(data.n_items, np.int64)
    layer[groups], column[booklet.items] = np.arange(len(groups)), np.arange(len(booklet.items))
    counts, spreads = np.zeros(shape), np.zeros((len(groups), shape[2]))
    _tally(
        *(data.starts, data.item_index, data.scores, data.groups, booklet.persons),
        *(data.case_weights, squares, layer, column, counts, spreads),
    )
    return counts * (counts[:, 0].sum(axis=2) / (spreads + 1e-300))[:, None, :, None]


@kernel
def _tally(
    starts: Integers,
    item_index: Integers,
    scores: Integers,
    groups: Integers,
    persons: Integers,
    weights: Floats,
    squares: Floats,
    layer: Integers,
    column: Integers,
    counts: Floats,
    spreads: Floats,
) -> None:
    for person in persons:
        own, total, weight = layer[groups[person]], 0, weights[person]
        if own < 0:
            continue
        answers = range(np.uint64(starts[person]), np.uint64(starts[person + 1]))
        for answer in answers:
            total += scores[answer]
        spreads[own, total] += squares[person]
        for answer in answers:
            item, score = np.uint64(column[item_index[answer]]), np.uint8(scores[answer])
            counts[own, item, total, score] += weight


@kernel
def _pearson(
    observed: Floats, joint: Floats, points: Integers, lines: Floats, figures: Floats
) -> None:
    """Add Pearson's statistic and its df, after sparse cells have been merged, to `figures`.

    `lines` starts as zeros, with a row for each sum: people, observed counts, expected counts.
    """
    n_groups, n_items, sums, width = observed.shape
    for table in range(n_groups * n_items):
        group, item, count, last = table // n_items, table % n_items, 0, -1
        # Sums at which not every answer is possible join the nearest at which all are, and a lone
        # person joins the next sum. The lowest and highest sums say nothing.
        for total in range(1, sums - 1):
            people, chance = 0.0, 1e-300
            for score in range(width):
                people += observed[group, item, total, score]
                chance += joint[group, item, total, score]
            if people > 0.0:
                place = min(max(total, points[item]), sums - 1 - points[item])
                count += count == 0 or (place != last and lines[count - 1, 0] > _ONE_PERSON)
                last, share = place, people / chance
                lines[count - 1, 0] += people
                for score in range(width):
                    lines[count - 1, 1 + score] += observed[group, item, total, score]
                    lines[count - 1, 1 + width + score] += share * joint[group, item, total, score]
        if count > 1 and lines[count - 1, 0] <= _ONE_PERSON:
            count -= 1
            _move(lines, count, count - 1)
        for line in range(_merge_lines(lines, count, width)):
            cells = _merge_cells(lines, line, width, points[item] + 1)
            figures[1, group, item] += cells - 1
            for cell in range(1, cells + 1 if cells > 1 else 0):
                expected = lines[line, width + cell]
                figures[0, group, item] += (lines[line, cell] - expected) ** 2 / expected
            for column in range(lines.shape[1]):
                lines[line, column] = 0.0


@kernel
def _move(lines: Floats, line: int, target: int) -> None:
    for column in range(lines.shape[1]):
        value, lines[line, column] = lines[line, column], 0.0
        lines[target, column] += value


@kernel
def _merge_lines(lines: Floats, count: int, width: int) -> int:
    """A line that cannot be cut into two large enough cells joins its smaller neighbour."""
    kept = 0
    for line in range(count):
        below, stays = 0.0, kept == 0 and line == count - 1
        for score in range(width - 1):
            below += lines[line, 1 + width + score]
            stays |= below >= _LEAST_EXPECTED and lines[line, 0] - below >= _LEAST_EXPECTED
        kept += stays
        down = line == count - 1 or (kept > 0 and lines[kept - 1, 0] <= lines[line + 1, 0] + 1e-9)
        _move(lines, line, kept - 1 if stays or down else line + 1)
    return kept


@kernel
def _merge_cells(lines: Floats, line: int, width: int, cells: int) -> int:
    """The smallest cell of a line joins its smaller neighbour, until all are large enough."""
    while cells > 1:
        least, first, last = width + 1, width + 1, width + cells
        for cell in range(first, last + 1):
            least = cell if lines[line, cell] <= lines[line, least] else least
        if lines[line, least] >= _LEAST_EXPECTED:
            break
        down = least == last or (least > first and lines[line, least - 1] <= lines[line, least + 1])
        for back in range(0, 2 * width, width):
            lines[line, least - back + (-1 if down else 1)] += lines[line, least - back]
            for cell in range(least - back, last - back):
                lines[line, cell] = lines[line, cell + 1]
        cells -= 1
    return cells
