"""Kernels for sums of products of scores.

A score is the derivative of a log-probability. Row `cell × width + column` of a `table` holds it at
each node, and `index[cell // categories, column]` is its free parameter, or −1 for none.
"""

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.common.jit import inlined, kernel
from ogive.engine.lanes import WIDTH, dot, load, plus, spread, store, times, total


@inlined
def _add_row(source: Floats, row: int, sums: Floats, target: int, is_first: bool) -> None:
    for node in range(0, source.shape[1], WIDTH):
        mass = load(source, row, node)
        store(sums, target, node, mass if is_first else plus(load(sums, target, node), mass))


@kernel
def score_answers(
    posteriors: Floats,
    persons: Integers,
    person_starts: Integers,
    patterns: Integers,
    cell_starts: Integers,
    cells: Integers,
    table: Floats,
    categories: int,
    rows: Integers,
    scores: Floats,
) -> None:
    """For each answer of `persons`: its row of values, and the posterior means of its scores."""
    written, width = 0, scores.shape[1]
    for person in persons:
        for held in range(person_starts[person], person_starts[person + 1]):
            for position in range(cell_starts[patterns[held]], cell_starts[patterns[held] + 1]):
                cell = cells[position]
                rows[written] = cell // np.uint32(categories)
                for column in range(width):
                    scores[written, column] = dot(posteriors, person, table, cell * width + column)
                written += 1


@kernel
def add_totals(
    starts: Integers,
    rows: Integers,
    scores: Floats,
    index: Integers,
    factors: Floats,
    targets: Integers,
    totals: Floats,
) -> None:
    """Add each person's scores, times their factor, to the row of `totals` that is their target."""
    for person in range(len(factors)):
        for answer in range(starts[person], starts[person + 1]):
            for column in range(scores.shape[1]):
                parameter = index[rows[answer], column]
                if parameter >= 0:
                    totals[targets[person], parameter] += factors[person] * scores[answer, column]


@kernel
def add_products(
    starts: Integers, rows: Integers, scores: Floats, index: Integers, weights: Floats, sums: Floats
) -> None:
    """Add the weighted products of each person's scores, each pair in one order only.

    It is for people who share few items.
    """
    for person in range(len(weights)):
        for answer in range(starts[person], starts[person + 1]):
            for a in range(scores.shape[1]):
                first, factor = index[rows[answer], a], weights[person] * scores[answer, a]
                for other in range(starts[person], answer + 1 if first >= 0 else 0):
                    factor *= 0.5 if other == answer else 1.0
                    for b in range(scores.shape[1]):
                        second = index[rows[other], b]
                        if second >= 0:
                            sums[first, second] += factor * scores[other, b]


@kernel
def add_blocks(
    posteriors: Floats,
    spans: Integers,
    person_starts: Integers,
    patterns: Integers,
    cell_starts: Integers,
    cells: Integers,
    table: Floats,
    weights: Floats,
    parts: int,
    blocks: Floats,
) -> None:
    """Add the weighted products of the scores of each answer to the lower triangle of its cell.

    A posterior is zero outside its span of nodes. `parts` are as in `posterior.gather`.
    """
    width = np.uint64(blocks.shape[1])
    scores = np.empty(blocks.shape[1])
    for part in range(parts):
        for person in range(len(weights)):
            first, length = person_starts[person], person_starts[person + 1] - person_starts[person]
            low, high, weight = spans[person, 0], spans[person, 1], weights[person]
            for held in range(first + length * part // parts, first + length * (part + 1) // parts):
                own = patterns[held]
                for position in range(np.uint64(cell_starts[own]), np.uint64(cell_starts[own + 1])):
                    cell = cells[position]
                    for a in range(width):
                        sums, row, node = spread(0.0), cell * width + a, low
                        while node < high:
                            mass = load(posteriors, person, node)
                            sums = plus(sums, times(mass, load(table, row, node)))
                            node += WIDTH
                        scores[a] = score = total(sums)
                        b = np.uint64(0)
                        while b <= a:
                            blocks[cell, a, b] += weight * score * scores[b]
                            b += np.uint64(1)


@kernel
def add_pairs(
    masses: Floats,
    holder_starts: Integers,
    holders: Integers,
    person_starts: Integers,
    patterns: Integers,
    cell_starts: Integers,
    cells: Integers,
    table: Floats,
    index: Integers,
    by_pattern: Floats,
    by_cell: Floats,
    marks: Integers,
    sums: Floats,
) -> None:
    """Add E[score × score] for each pair of a person's answers, each pair in one order only.

    `masses` are the weighted posteriors. For one pattern at a time, the masses of its holders are
    added up for the other patterns that they hold, and then for the cells of those.
    """
    width, categories = index.shape[1], (len(by_cell) - 1) // len(index)
    pattern_marks, met_patterns, cell_marks, met_cells = marks[0], marks[1], marks[2], marks[3]
    spare = len(by_cell) - 1
    for pattern in range(len(by_pattern)):
        n_patterns = n_cells = 0
        for holder in range(holder_starts[pattern], holder_starts[pattern + 1]):
            person = holders[holder]
            for held in range(person_starts[person], person_starts[person + 1]):
                other = patterns[held]
                if other <= pattern:
                    is_first = pattern_marks[other] != pattern
                    _add_row(masses, person, by_pattern, other, is_first)
                    pattern_marks[other], met_patterns[n_patterns] = pattern, other
                    n_patterns += is_first
        for k in range(n_patterns):
            other = met_patterns[k]
            for position in range(cell_starts[other], cell_starts[other + 1]):
                cell = cells[position]
                is_first = cell_marks[cell] != pattern
                _add_row(by_pattern, other, by_cell, cell, is_first)
                cell_marks[cell], met_cells[n_cells] = pattern, cell
                n_cells += is_first
        first, last = cell_starts[pattern], cell_starts[pattern + 1]
        for k in range(n_cells):
            cell = met_cells[k]
            # Within the pattern itself, a cell pairs only with the cells before it.
            end = first
            while end < last and cells[end] != cell:
                end += 1
            for a in range(width):
                parameter = index[cell // categories, a]
                if parameter < 0:
                    continue
                for node in range(0, table.shape[1], WIDTH):
                    scored = times(load(by_cell, cell, node), load(table, cell * width + a, node))
                    store(by_cell, spare, node, scored)
                for position in range(first, end):
                    own = cells[position]
                    for b in range(width):
                        partner = index[own // np.uint32(categories), b]
                        if partner >= 0:
                            sums[parameter, partner] += dot(by_cell, spare, table, own * width + b)
