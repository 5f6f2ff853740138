"""The marginal log-likelihood, less any penalty, as a function of the free parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.common.jit import kernel
from ogive.common.threads import thread_map
from ogive.engine.grid import Grid
from ogive.engine.parameters import HELD, ParameterMap
from ogive.engine.passages import Effects, PassageMap
from ogive.engine.penalty import Cost, Penalty
from ogive.engine.sample import Persons
from ogive.engine.shard import Counts, Tables
from ogive.engine.shrinkage import Shrinkage
from ogive.models import ability
from ogive.models.family import Family

Matrix = TypeVar("Matrix", Floats, Integers)

GROUP_WIDTH = len(ability.VALUE_NAMES)

# Curves for this many items at a time stay in the cache, and are worth a thread.
_ITEMS_A_PART = 512
# The lowest score's derivative is minus the sum of the others', which rounding swamps below this.
_LEAST_OF_LOWEST = 1e-12


class Part(NamedTuple):
    """Some items of one family."""

    family: Family
    items: Integers

    def values(self, matrix: Floats) -> Floats:
        return matrix[self.items, : len(self.family.value_names)]


def in_parts(family: Family, items: Integers) -> list[Part]:
    return [Part(family, items[k : k + _ITEMS_A_PART]) for k in range(0, len(items), _ITEMS_A_PART)]


@dataclass(frozen=True, eq=False)
class Problem:
    """What to fit, to whom."""

    sample: Persons
    parts: tuple[Part, ...]
    parameters: ParameterMap
    proportions: Floats
    """Each item's share of answers in each category: items × categories."""
    penalty: Penalty | None = None
    shrinkage: Shrinkage | None = None
    passages: PassageMap | None = None

    @property
    def n_items(self) -> int:
        return len(self.proportions)

    @property
    def has_several_peaks(self) -> bool:
        return any(part.family.has_several_peaks for part in self.parts)

    @property
    def copies(self) -> Floats:
        """How many each row of values stands for."""
        copies = np.ones(len(self.parameters.index))
        for pool in self.shrinkage.pools if self.shrinkage else ():
            copies[pool.rows] = pool.copies
        return copies

    @property
    def prior_factors(self) -> Floats:
        """For each row of values: how many times the penalty counts its prior."""
        known = self.shrinkage
        return np.ones(len(self.parameters.index)) if known is None else known.design_effects

    def group_values(self, values: Matrix) -> Matrix:
        return values[self.n_items :, :GROUP_WIDTH]

    def distributions(self, values: Floats) -> Floats:
        """What a grid must hold: the groups' abilities, also with the widest passage's effect."""
        groups = self.group_values(values)
        if self.passages is None:
            return groups
        wider = groups.copy()
        wider[:, 1] = np.sqrt(groups[:, 1] ** 2 + self.passages.variances(values).max())
        return np.vstack([groups, wider])

    @cached_property
    def free_group_columns(self) -> Integers:
        return np.flatnonzero((self.group_values(self.parameters.index) != HELD).any(axis=0))

    def map_parts(self, task: Callable[[Part], None]) -> None:
        if self.n_items > _ITEMS_A_PART:
            thread_map(task, self.parts)
        else:
            for part in self.parts:
                task(part)


class Point(NamedTuple):
    """The objective at one place, and what was worked out on the way."""

    free: Floats
    objective: float
    gradient: Floats
    values: Floats
    tables: Tables
    counts: Counts
    curves: dict[int, tuple[Floats, Floats]]
    """For each part, by its first item: the probabilities and their derivatives."""
    slopes: Floats
    """The gradient of the log-likelihood in every cell of the values, held or not."""
    cost: Cost | None


@dataclass(frozen=True, eq=False)
class Likelihood:
    """A problem on a grid."""

    problem: Problem
    grid: Grid

    def at(self, free: Floats, counts: Counts | None = None) -> Point:
        """`counts` spare the E-step, where they are known."""
        problem = self.problem
        values = problem.parameters.values(free)
        curves = {}

        def evaluate(part: Part) -> Floats:
            both = part.family.evaluate(part.values(values), self.grid.nodes)
            curves[int(part.items[0])] = both
            return both[0]

        tables = self._tables(values, evaluate)
        counts = counts or problem.sample.expect(tables)
        gradient = np.zeros(values.shape)
        problem.map_parts(
            lambda part: add_gradient(
                *curves[int(part.items[0])], counts.items, part.items, gradient
            )
        )
        if len(problem.free_group_columns):
            scores = self.group_scores(values, problem.free_group_columns)
            gradient[problem.n_items :, problem.free_group_columns] = np.einsum(
                "gaq,gq->ga", scores, counts.groups
            )
        if (passages := problem.passages) is not None:
            gradient[passages.first_items, passages.column] = counts.variances
        collected = problem.parameters.collect(gradient)
        return self.penalised(
            Point(free, counts.loglik, collected, values, tables, counts, curves, gradient, None)
        )

    def penalised(self, point: Point) -> Point:
        """The point under this problem's penalty, whichever it had."""
        if self.problem.penalty is None:
            return point
        cost = self.problem.penalty.at(point.values)
        return point._replace(
            objective=point.counts.loglik - cost.height.sum(),
            gradient=self.problem.parameters.collect(point.slopes - cost.gradient),
            cost=cost,
        )

    def tables(self, values: Floats) -> Tables:
        nodes = self.grid.nodes
        return self._tables(values, lambda p: p.family.probabilities(p.values(values), nodes))

    def _tables(self, values: Floats, probabilities: Callable[[Part], Floats]) -> Tables:
        table = np.zeros((*self.problem.proportions.shape, self.grid.size))

        def fill(part: Part) -> None:
            chances = probabilities(part)
            if part.family.categories > 2:
                chances[:, 0] += _LEAST_OF_LOWEST
            table[part.items, : part.family.categories] = self.grid.entries(chances)

        self.problem.map_parts(fill)
        effects = None
        if (passages := self.problem.passages) is not None:
            effects = Effects.on(self.grid, passages.index, passages.variances(values))
        return Tables(self.grid, table, self.grid.entries(self.group_weights(values)), effects)

    def group_weights(self, values: Floats) -> Floats:
        if len(self.problem.free_group_columns):
            return ability.node_weights(self.problem.group_values(values), self.grid.nodes)
        return self._held_weights

    def group_scores(self, values: Floats, columns: Integers) -> Floats:
        """The derivatives of each group's log weights: groups × `columns` × nodes."""
        return ability.scores(self.problem.group_values(values), self.grid.nodes, columns)

    @cached_property
    def _held_weights(self) -> Floats:
        held = self.problem.group_values(self.problem.parameters.offset)
        return ability.node_weights(held, self.grid.nodes)


@kernel
def add_gradient(
    probabilities: Floats, derivatives: Floats, counts: Floats, items: Integers, gradient: Floats
) -> None:
    """The exact gradient of the marginal log-likelihood, from the E-step's counts."""
    size = counts.shape[2]
    residual = np.empty(size)
    for row in range(len(items)):
        item = items[row]
        for category in range(1, probabilities.shape[1]):
            for node in range(size):
                residual[node] = (
                    counts[item, category, node] / probabilities[row, category, node]
                    - counts[item, 0, node] / probabilities[row, 0, node]
                )
            for parameter in range(derivatives.shape[1]):
                change = 0.0
                for node in range(size):
                    change += residual[node] * derivatives[row, parameter, category - 1, node]
                gradient[item, parameter] += change
