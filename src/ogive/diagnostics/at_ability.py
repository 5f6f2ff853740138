"""Functions of ability, one for each item and score, read off at each person's own ability."""

from collections.abc import Callable

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.common.jit import kernel
from ogive.common.threads import thread_map
from ogive.data.responses import Responses
from ogive.engine.interpolation import Interpolant
from ogive.scale import Scale
from ogive.scoring.grids import likelihood_nodes

# Entries × categories × nodes × terms, for some of a Scale's entries.
Terms = Callable[[Scale, Floats], Floats]

_TOLERANCE = 1e-5
_ENTRIES_AT_ONCE = 512
_PERSONS_AT_ONCE = 2**13


def add_terms(
    scale: Scale, data: Responses, theta: Floats, terms: Terms, out: Floats, by_person: bool
) -> None:
    """Add each answer's terms to its own row of `out`, or to its person's."""
    curve = likelihood_nodes(scale, scale.group_values, _TOLERANCE)
    table = np.zeros((len(scale.entries), scale.most_categories, len(curve.nodes), out.shape[1]))

    def tabulate(first: int) -> None:
        some = Scale(scale.entries[first : first + _ENTRIES_AT_ONCE], scale.populations)
        table[first : first + _ENTRIES_AT_ONCE, : some.most_categories] = terms(some, curve.nodes)

    def read_off(first: int) -> None:
        around = _stencils(curve, theta[first : first + _PERSONS_AT_ONCE])
        _add(first, data.starts, data.item_index, data.scores, table, *around, by_person, out)

    thread_map(tabulate, range(0, len(table), _ENTRIES_AT_ONCE))
    thread_map(read_off, range(0, data.n_persons, _PERSONS_AT_ONCE))


def _stencils(curve: Interpolant, theta: Floats) -> tuple[Integers, Floats]:
    """For each ability, the first of the nodes around it, and persons × their weights."""
    nodes, theta = curve.nodes, np.nan_to_num(theta).clip(curve.nodes[0], curve.nodes[-1])
    intervals = (np.searchsorted(nodes, theta) - 1).clip(0, len(nodes) - 2)
    positions = (theta - nodes[intervals]) / np.diff(nodes)[intervals]
    powers = np.vander(positions, curve.basis.shape[1], increasing=True)
    return curve.first[intervals], np.einsum("pa,pak->pk", powers, curve.basis[intervals])


@kernel
def _add(
    first_person: int,
    starts: Integers,
    item_index: Integers,
    scores: Integers,
    table: Floats,
    first_nodes: Integers,
    weights: Floats,
    by_person: bool,
    out: Floats,
) -> None:
    for k in range(len(weights)):
        person, first = np.uint64(first_person + k), np.uint64(first_nodes[k])
        for answer in range(np.uint64(starts[person]), np.uint64(starts[first_person + k + 1])):
            item, score = item_index[answer], np.uint8(scores[answer])
            for term in range(out.shape[1]):
                value = 0.0
                for node in range(np.uint64(weights.shape[1])):
                    value += weights[k, node] * table[item, score, first + node, term]
                out[person if by_person else answer, term] += value
