"""Priors and ridges: costs on the values that are taken from the log-likelihood."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.common.jit import light_kernel
from ogive.engine.parameters import ParameterMap

# Minus a log-density, and its first and second derivatives.
LogDensity = Callable[[Floats], tuple[Floats, Floats, Floats]]
Rows = Integers | slice

_EVERY_ROW = slice(None)
_FEW_ITEMS = 5


class Cost(NamedTuple):
    """By row: the cost, its gradient, and its curvature without negative parts."""

    height: Floats
    gradient: Floats
    curvature: Floats

    @classmethod
    def nothing(cls, count: int, width: int) -> "Cost":
        return cls(np.zeros(count), np.zeros((count, width)), np.zeros((count, width, width)))


class Term(NamedTuple):
    """A cost on one quantity in each row of the values."""

    cost: LogDensity
    columns: Integers
    """Where the quantity stands in each row."""
    weights: Floats
    """0 in rows that the term leaves alone."""
    as_difficulty: bool = False
    """The quantity is minus that cell over the row's first."""
    centred: bool = False
    """The cost is on the distance from the quantity's mean over the rows."""
    free_up_to: float | None = None
    """Makes it a soft bound on the size of each row's first value. A bound does not float."""

    def add_to(self, total: Cost, values: Floats, rows: Rows, current: Floats) -> None:
        own = np.flatnonzero(self.weights[rows])
        weights, columns = self.weights[rows][own], self.columns[rows][own]
        quantity = values[own, columns]
        tangent = np.eye(values.shape[1])[columns]
        if self.as_difficulty:
            slopes = values[own, 0]
            quantity = -quantity / slopes
            tangent[:, 0] = quantity
            tangent /= -slopes[:, None]
        if self.centred:
            everyone = current[np.arange(len(current)), self.columns]
            quantity = quantity - np.average(everyone, weights=self.weights)
        height, first, second = self.cost(quantity)
        total.height[own] += weights * height
        total.gradient[own] += (weights * first)[:, None] * tangent
        curvature = weights * np.maximum(second, 0.0)
        total.curvature[own] += np.einsum("r,ra,rb->rab", curvature, tangent, tangent)


class Student(NamedTuple):
    """A multivariate t on each row: the cost is power/2 · log(1 + r'·precision·r / spread).

    r is the row less its `centre`. Where `power` and `spread` are one large number, it is normal.
    """

    centre: Floats
    precision: Floats
    power: Floats
    spread: Floats

    def cost(self, values: Floats, rows: Rows) -> Cost:
        cost = Cost.nothing(*values.shape)
        _student(values, *(cells[rows] for cells in self), *cost)
        return cost


@light_kernel
def _student(
    values: Floats,
    centre: Floats,
    precision: Floats,
    power: Floats,
    spread: Floats,
    height: Floats,
    gradient: Floats,
    curvature: Floats,
) -> None:
    count, width = values.shape
    for row in range(count):
        squares = 0.0
        for a in range(width):
            for b in range(width):
                gradient[row, a] += precision[row, a, b] * (values[row, b] - centre[row, b])
            squares += gradient[row, a] * (values[row, a] - centre[row, a])
        weight = power[row] / (spread[row] + squares)
        height[row] = power[row] / 2 * math.log1p(squares / spread[row])
        for a in range(width):
            gradient[row, a] *= weight
            for b in range(width):
                curvature[row, a, b] = weight * precision[row, a, b]


class Change(NamedTuple):
    """From a reference, the slopes grew by `unit` and the intercepts by slope × `shift`."""

    unit: float
    shift: float
    carried: float
    """How far the weighted intercepts move when the origin does."""
    factors: Floats
    """What undoes the unit, in each cell."""
    shifts: Floats
    """`shift`, in the cells that follow the origin."""

    def standardised(self, values: Floats, rows: Rows = _EVERY_ROW) -> Floats:
        return (values - values[:, :1] * self.shifts[rows]) * self.factors[rows]

    def direct(self, gradient: Floats, rows: Rows = _EVERY_ROW) -> Floats:
        """A gradient in the standardised values as one in the values, with the change held."""
        gradient = gradient * self.factors[rows]
        gradient[:, 0] -= np.vecdot(gradient, self.shifts[rows])
        return gradient


@dataclass(frozen=True, eq=False)
class Floating:
    """Lets the priors follow the scale, so that they shape the items and move no one's ability.

    A prior that pulls many slopes one way would stretch the scale, which only the persons resist.
    So the priors see the values after a change of scale that gives them the mean slope and the mean
    intercept of `reference`. They are then the same for all values that differ only in scale.
    Beside a very few items a made-up one stays at the reference, so that the priors keep a hold.
    """

    reference: Floats
    stretching: Floats
    """1 in the cells that follow the unit, such as a free slope; −2 in a variance."""
    shifting: Floats
    """1 in the cells that follow the origin: the free intercepts."""
    weights: Floats
    """Of each row in the two means; about 1."""

    def change(self, values: Floats) -> Change:
        sums, made_up, slopes, intercepts = self.statistics
        by_slope, by_intercept, by_row = (sums @ values.ravel()).tolist()
        unit = max((by_slope + made_up) / slopes, 1e-3)
        carried = max(by_row + made_up, 0.3 * made_up)
        shift = (by_intercept - intercepts) / carried
        factors = 1.0 + (1.0 / unit - 1.0) * self.stretching
        return Change(unit, shift, carried, factors, shift * self.shifting)

    def indirect(self, gradient: Floats, values: Floats, change: Change) -> Floats:
        """The rest of the gradient beside `Change.direct`: what comes through the change."""
        sums, _, slopes, _ = self.statistics
        of_unit = -np.vdot(gradient * self.stretching, values) / (change.unit**2 * slopes)
        of_shift = -(np.vecdot(gradient, self.shifting) @ values[:, 0]) / change.carried
        return np.dot((of_unit, of_shift, -of_shift * change.shift), sums).reshape(values.shape)

    @cached_property
    def statistics(self) -> tuple[Floats, float, float, float]:
        """The weights of three sums over the cells; the made-up item; the reference's first two.

        The sums are of the slopes, of the intercepts, and of the slopes that have an intercept.
        """
        # An item counts by the sign of its slope, and a flat one hardly at all.
        signs = np.minimum(np.maximum(2.0 * self.reference[:, 0], -1.0), 1.0) * self.weights
        counts, sums = self.shifting.sum(axis=1), np.zeros((3, *self.reference.shape))
        sums[0, :, 0], sums[2, :, 0] = signs * self.stretching[:, 0], signs * (counts > 0)
        sums[1] = self.shifting * (signs / np.maximum(counts, 1.0))[:, None]
        made_up = min(_FEW_ITEMS / max(int(np.count_nonzero(counts)), 1), 1.0)
        slopes, intercepts, _ = (sums.reshape(3, -1) @ self.reference.ravel()).tolist()
        return sums.reshape(3, -1), made_up, slopes + made_up, intercepts


@dataclass(frozen=True, eq=False)
class Penalty:
    """Everything that is taken from the log-likelihood."""

    terms: tuple[Term, ...] = ()
    student: Student | None = None
    floating: Floating | None = None

    def at(self, values: Floats) -> Cost:
        if (floating := self.floating) is None:
            return self._of(values, _EVERY_ROW, values)
        change = floating.change(values)
        standard = change.standardised(values)
        height, gradient, curvature = self._of(standard, _EVERY_ROW, standard)
        gradient = change.direct(gradient) + floating.indirect(gradient, values, change)
        return self.with_bounds(Cost(height, gradient, curvature), values)

    def with_bounds(self, total: Cost, values: Floats, rows: Rows = _EVERY_ROW) -> Cost:
        """`total`, with the cost of the soft bounds added in place."""
        for term in self.terms:
            if term.free_up_to and np.abs(values[:, 0]).max(initial=0.0) > term.free_up_to:
                term.add_to(total, values, rows, values)
        return total

    def tilt(self, values: Floats) -> Floats:
        """The part of the gradient by which floating cancels the priors' pull on the scale."""
        assert self.floating is not None
        change = self.floating.change(values)
        standard = change.standardised(values)
        return self.floating.indirect(self._of(standard, _EVERY_ROW, standard)[1], values, change)

    def floated_to(
        self, values: Floats, parameters: ParameterMap, information: Floats
    ) -> "Penalty":
        """The same priors, on the scale of these values.

        The items that are known best take up the pull, so that the others stay at their modes.
        """
        assert self.floating is not None
        floating = replace(self.floating, reference=values)
        variances = parameters.variances(information + self.at(values).curvature)[:, 0, 0]
        known = np.divide(1.0, variances, out=np.zeros(len(values)), where=variances > 0)
        if known.any() and known.all(where=floating.shifting.any(axis=1)):
            floating = replace(floating, weights=known / known[known > 0].mean())
        return replace(self, floating=floating)

    def one_by_one(self, current: Floats) -> Callable[[Floats, Rows], Cost]:
        """The cost of other values for some rows, each while the others stay at `current`."""
        if (floating := self.floating) is None:
            return lambda values, rows: self._of(values, rows, current)
        change = floating.change(current)
        standard = change.standardised(current)
        tilt = self.tilt(current)

        def cost(values: Floats, rows: Rows) -> Cost:
            own = self._of(change.standardised(values, rows), rows, standard)
            height = own.height + np.einsum("ra,ra->r", tilt[rows], values - current[rows])
            gradient = change.direct(own.gradient, rows) + tilt[rows]
            return self.with_bounds(Cost(height, gradient, own.curvature), values, rows)

        return cost

    def means(self, shape: tuple[int, ...]) -> Iterator[Floats]:
        """The weights of each mean over the rows of values that the cost of a row depends on."""
        for term in self.terms:
            if term.centred:
                yield term.weights[:, None] * np.eye(shape[1])[term.columns]
        if self.floating is not None:
            yield from self.floating.statistics[0][:2].reshape(2, *shape)

    def for_rows(self, rows: Integers) -> "Penalty":
        """The same for a matrix that holds these rows of the values, some more than once."""
        floating = self.floating
        return Penalty(
            tuple(t._replace(columns=t.columns[rows], weights=t.weights[rows]) for t in self.terms),
            self.student and Student(*(cells[rows] for cells in self.student)),
            floating and Floating(*(getattr(floating, f.name)[rows] for f in fields(Floating))),
        )

    def times(self, copies: Floats) -> "Penalty":
        """The same where each row stands for so many."""
        student, floating = self.student, self.floating
        return Penalty(
            tuple(term._replace(weights=term.weights * copies) for term in self.terms),
            student and student._replace(power=student.power * copies),
            floating and replace(floating, weights=floating.weights * copies),
        )

    def _of(self, values: Floats, rows: Rows, current: Floats) -> Cost:
        total = self.student.cost(values, rows) if self.student else Cost.nothing(*values.shape)
        for term in self.terms:
            if self.floating is None or not term.free_up_to:
                term.add_to(total, values, rows, current)
        return total
