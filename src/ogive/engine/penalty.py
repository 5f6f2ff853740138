"""Priors and ridges: costs on the values that are taken from the log-likelihood."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ogive.common.arrays import Floats, Integers

# Minus a log-density, and its first and second derivatives.
Cost = Callable[[Floats], tuple[Floats, Floats, Floats]]


class Term(NamedTuple):
    """A cost on one quantity in each row of the values."""

    cost: Cost
    columns: Integers
    """Where the quantity stands in each row."""
    weights: Floats
    """0 in rows that the term leaves alone."""
    as_difficulty: bool = False
    """The quantity is minus that cell over the row's first."""
    centred: bool = False
    """The cost is on the distance from the quantity's mean over the rows."""


class Penalty(NamedTuple):
    """By row: the cost, its gradient, and its curvature without negative parts."""

    cost: Floats
    gradient: Floats
    curvature: Floats


def penalise(terms: Sequence[Term], values: Floats, rows: Integers, current: Floats) -> Penalty:
    """The penalty of `values` as candidates for `rows`, while the others stay at `current`."""
    count, width = values.shape
    penalty = Penalty(np.zeros(count), np.zeros((count, width)), np.zeros((count, width, width)))
    for term in terms:
        own = np.flatnonzero(term.weights[rows])
        weights, columns = term.weights[rows[own]], term.columns[rows[own]]
        quantity = values[own, columns]
        tangent = np.eye(width)[columns]
        if term.as_difficulty:
            slopes = values[own, 0]
            quantity = -quantity / slopes
            tangent[:, 0] = quantity
            tangent /= -slopes[:, None]
        if term.centred:
            everyone = current[np.arange(len(current)), term.columns]
            quantity = quantity - np.average(everyone, weights=term.weights)
        cost, first, second = term.cost(quantity)
        penalty.cost[own] += weights * cost
        penalty.gradient[own] += (weights * first)[:, None] * tangent
        bend = weights * np.maximum(second, 0.0)
        penalty.curvature[own] += np.einsum("r,ra,rb->rab", bend, tangent, tangent)
    return penalty
