"""The kernels of the E-step: from a table of cells to each person's posterior, and back.

Every table has a column for each node, and the number of nodes is a multiple of `WIDTH`.
"""

import math

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.common.jit import inlined, kernel
from ogive.engine.lanes import WIDTH, load, plus, spread, store, times, total

_NEGLIGIBLE_LOG = -30.0
_STENCIL = 8
# The weights of barycentric interpolation on equally spaced points.
_BINOMIALS = np.array([(-1.0) ** k * math.comb(_STENCIL - 1, k) for k in range(_STENCIL)])


@inlined
def _stretch(starts: Integers, owner: int, part: int, parts: int) -> tuple[np.uint64, np.uint64]:
    first, last = starts[owner], starts[owner + 1]
    if parts > 1:
        length = last - first
        first, last = first + length * part // parts, first + length * (part + 1) // parts
    return np.uint64(first), np.uint64(last)


@kernel
def gather(
    table: Floats,
    starts: Integers,
    members: Integers,
    owners: Integers,
    parts: int,
    multiply: bool,
    out: Floats,
) -> None:
    """Multiply, or add, the rows of `table` in each owner's list into that owner's row of `out`.

    Long lists are taken in `parts`, so that the rows in use stay in the cache.
    """
    for part in range(parts):
        for k in range(len(owners)):
            first, last = _stretch(starts, owners[k], part, parts)
            for node in range(0, out.shape[1], WIDTH):
                result = load(out, k, node)
                if multiply:
                    for member in range(first, last):
                        result = times(result, load(table, members[member], node))
                else:
                    for member in range(first, last):
                        result = plus(result, load(table, members[member], node))
                store(out, k, node, result)


@kernel
def scatter(
    rows: Floats, starts: Integers, members: Integers, owners: Integers, parts: int, table: Floats
) -> None:
    """Add each owner's row to the rows of `table` in its list: the transpose of `gather`."""
    for part in range(parts):
        for k in range(len(owners)):
            first, last = _stretch(starts, owners[k], part, parts)
            for node in range(0, rows.shape[1], WIDTH):
                mass = load(rows, k, node)
                # On a long test most of a posterior's nodes are empty.
                if parts > 1 and total(times(mass, mass)) == 0.0:
                    continue
                for member in range(first, last):
                    row = members[member]
                    store(table, row, node, plus(load(table, row, node), mass))


@kernel
def expect(
    table: Floats,
    starts: Integers,
    members: Integers,
    persons: Integers,
    groups: Integers,
    weights: Floats,
    prior: Floats,
    interpolated: bool,
    positive: bool,
    parts: int,
    tile: Floats,
    pattern_counts: Floats,
    group_counts: Floats,
    marginals: Floats,
    means: Floats,
) -> None:
    """Add the weighted posteriors of `persons` to the counts of their patterns and groups.

    On an interpolated grid `table`, `prior` and `marginals` are logarithms. If `means` has room,
    nothing is counted, and it gets each posterior's mean position among the nodes.
    """
    for first in range(0, len(persons), len(tile)):
        owners = persons[first : first + len(tile)]
        for k in range(len(owners)):
            for node in range(0, tile.shape[1], WIDTH):
                store(tile, k, node, load(prior, groups[owners[k]], node))
        gather(table, starts, members, owners, parts, not interpolated, tile)
        if interpolated:
            normalise_logs(tile[: len(owners)], positive, marginals[first:])
        if len(means):
            for k in range(len(owners)):
                weight, moment = 1e-300, 0.0
                for node in range(tile.shape[1]):
                    weight += tile[k, node]
                    moment += tile[k, node] * node
                means[first + k] = moment / weight
            continue
        for k in range(len(owners)):
            share = weights[owners[k]]
            if not interpolated:
                mass = spread(0.0)
                for node in range(0, tile.shape[1], WIDTH):
                    mass = plus(mass, load(tile, k, node))
                marginals[first + k] = total(mass) + 1e-300
                share /= marginals[first + k]
            group = groups[owners[k]]
            for node in range(0, tile.shape[1], WIDTH):
                mass = times(load(tile, k, node), spread(share))
                store(tile, k, node, mass)
                store(group_counts, group, node, plus(load(group_counts, group, node), mass))
        scatter(tile, starts, members, owners, parts, pattern_counts)


@kernel
def normalise_logs(rows: Floats, positive: bool, log_marginals: Floats) -> None:
    """Turn rows of log(likelihood × prior) into posterior weights, however narrow the posterior.

    Where the nodes are too far apart, the row is interpolated to finer points, and the mass there
    goes back to the nodes by the same coefficients. Sums of smooth functions are then right, but
    some weights are negative. If they must be `positive`, it goes to the two nearest nodes.
    """
    size = rows.shape[1]
    logs, coefficients = np.empty(size), np.empty(_STENCIL)
    for k in range(len(rows)):
        peak = 0
        for node in range(size):
            logs[node], rows[k, node] = rows[k, node], 0.0
            if logs[node] > logs[peak]:
                peak = node
        centre = min(max(peak, 1), size - 2)
        # The squared spacing over the posterior variance.
        bend = max(2.0 * logs[centre] - logs[centre - 1] - logs[centre + 1], 1e-9)
        top = logs[peak]
        if centre == peak:
            top += (logs[peak + 1] - logs[peak - 1]) ** 2 / (8.0 * bend)
        points = min(int(1.25 * math.sqrt(bend)) + 1, 256)
        mass = 0.0
        for node in range(size):
            after = min(node + 1, size - 1)
            if max(logs[node], logs[after]) - logs[peak] < _NEGLIGIBLE_LOG:
                continue
            here = math.exp(logs[node] - top)
            rows[k, node] += here
            mass += here
            first = min(max(node - _STENCIL // 2 + 1, 0), size - _STENCIL)
            for point in range(1, points if after > node else 1):
                offset = point / points
                _lagrange(node - first + offset, coefficients)
                between = 0.0
                for j in range(_STENCIL):
                    between += coefficients[j] * (logs[first + j] - top)
                here = math.exp(min(between, 300.0))
                mass += here
                if positive:
                    rows[k, node] += here * (1.0 - offset)
                    rows[k, after] += here * offset
                else:
                    for j in range(_STENCIL):
                        rows[k, first + j] += here * coefficients[j]
        for node in range(size):
            rows[k, node] /= mass
        log_marginals[k] = top + math.log(mass / points)


@inlined
def _lagrange(position: float, coefficients: Floats) -> None:
    scale = 0.0
    for j in range(_STENCIL):
        coefficients[j] = _BINOMIALS[j] / (position - j)
        scale += coefficients[j]
    for j in range(_STENCIL):
        coefficients[j] /= scale
