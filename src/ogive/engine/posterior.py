"""The kernels of the E-step: from a table of cells to each person's posterior, and back.

Every table has a column for each node, and the number of nodes is a multiple of `WIDTH`.
"""

import math
from typing import NamedTuple

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.common.jit import inlined, kernel
from ogive.engine.interpolation import Interpolant, normalise_logs
from ogive.engine.lanes import WIDTH, load, plus, spread, store, times, total
from ogive.engine.patterns import Patterns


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
    """Multiply, or add, the rows of `table` in each owner's list, as that owner's row of `out`.

    Long lists are taken in `parts`, so that the rows in use stay in the cache.
    """
    empty = spread(1.0 if multiply else 0.0)
    for part in range(parts):
        for k in range(len(owners)):
            first, last = _stretch(starts, owners[k], part, parts)
            for node in range(0, out.shape[1], WIDTH):
                result = load(out, k, node) if part else empty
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


@inlined
def _clear(table: Floats) -> None:
    for row in range(len(table)):
        for node in range(0, table.shape[1], WIDTH):
            store(table, row, node, spread(0.0))


class Members(NamedTuple):
    """The persons to count, and the group and the weight of every person of their shard."""

    persons: Integers
    groups: Integers
    weights: Floats


class Method(NamedTuple):
    parts: int
    """As in `gather`."""
    is_tabulated: bool
    """The workspace has the patterns' table already."""
    positive: bool
    """As in `normalise_logs`."""


class Workspace(NamedTuple):
    rows: Integers
    """Those of the next two tables, which have one for each pattern."""
    table: Floats
    counts: Floats
    tile: Floats
    """Room for the posteriors of a few persons."""
    marginals: Floats
    """And for their likelihoods."""


@kernel
def expect(
    cells: Floats,
    prior: Floats,
    patterns: Patterns,
    members: Members,
    method: Method,
    interpolant: Interpolant | None,
    space: Workspace,
    counts: Floats,
    group_counts: Floats,
) -> float:
    """The members' log-likelihood, with their weighted posteriors in the two tables of counts.

    It is one kernel, since threads lose time whenever they hand over the GIL. Tables of
    probabilities have no `interpolant`, so that `normalise_logs` is not compiled for them.
    """
    (starts, held), (cell_starts, cell_members) = patterns
    (persons, groups, weights), (parts, is_tabulated, positive) = members, method
    interpolated = np.bool_(interpolant is not None)
    rows, table, pattern_counts, tile, marginals = space
    if not is_tabulated:
        gather(cells, cell_starts, cell_members, rows, np.int64(1), not interpolated, table)
    for target in (counts, group_counts, pattern_counts):
        _clear(target)
    loglik = 0.0
    for first in range(0, len(persons), len(tile)):
        owners = persons[first : first + len(tile)]
        gather(table, starts, held, owners, parts, not interpolated, tile)
        for k in range(len(owners)):
            mass, group = spread(0.0), groups[owners[k]]
            for node in range(0, tile.shape[1], WIDTH):
                own, before = load(tile, k, node), load(prior, group, node)
                joint = plus(own, before) if interpolated else times(own, before)
                store(tile, k, node, joint)
                mass = plus(mass, joint)
            marginals[k] = total(mass) + 1e-300
        if interpolant is not None:
            normalise_logs(
                tile[: len(owners)], interpolant.first, interpolant.basis, positive, marginals
            )
        _weigh(tile, owners, groups, weights, interpolated, marginals, group_counts)
        loglik += _weighted_logs(marginals, owners, weights, interpolated)
        scatter(tile, starts, held, owners, parts, pattern_counts)
    scatter(pattern_counts, cell_starts, cell_members, rows, np.int64(1), counts)
    return loglik


@inlined
def _weigh(
    tile: Floats,
    owners: Integers,
    groups: Integers,
    weights: Floats,
    normalised: bool,
    marginals: Floats,
    group_counts: Floats,
) -> None:
    """Scale each person's row to their weight, and add it to their group's counts."""
    for k in range(len(owners)):
        share, group = weights[owners[k]] / (1.0 if normalised else marginals[k]), groups[owners[k]]
        for node in range(0, tile.shape[1], WIDTH):
            mass = times(load(tile, k, node), spread(share))
            store(tile, k, node, mass)
            store(group_counts, group, node, plus(load(group_counts, group, node), mass))


@inlined
def _weighted_logs(marginals: Floats, owners: Integers, weights: Floats, are_logs: bool) -> float:
    """One logarithm serves a run of people with the same weight."""
    result, product, weight = 0.0, 1.0, 0.0
    for k in range(len(owners)):
        if are_logs:
            result += weights[owners[k]] * marginals[k]
        elif weights[owners[k]] == weight and product * marginals[k] > 1e-300:
            product *= marginals[k]
        else:
            result += weight * math.log(product)
            product, weight = marginals[k], weights[owners[k]]
    return result + weight * math.log(product)
