"""Priors and ridges: costs on the values that are taken from the log-likelihood."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ogive.common.arrays import Floats, Integers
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
        precision, residuals = self.precision[rows], values - self.centre[rows]
        pull = np.einsum("rab,rb->ra", precision, residuals)
        squares, spread = np.einsum("ra,ra->r", pull, residuals), self.spread[rows]
        weights = (self.power[rows] / (spread + squares))[:, None]
        height = self.power[rows] / 2 * np.log1p(squares / spread)
        return Cost(height, weights * pull, weights[:, None] * precision)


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

    def change(self, values: Floats) -> tuple[float, float]:
        """From the reference, the slopes grew by `unit` and the intercepts by slope × `shift`."""
        by_slope, by_intercept, _, slopes, intercepts = self.statistics
        unit = (by_slope @ values[:, 0] + self._made_up) / slopes
        shift = (np.vdot(by_intercept, values) - intercepts) / self._carried(values)
        return max(float(unit), 1e-3), float(shift)

    def standardised(self, values: Floats, rows: Rows, unit: float, shift: float) -> Floats:
        moved = values - shift * values[:, :1] * self.shifting[rows]
        return moved * (1.0 + (1.0 / unit - 1.0) * self.stretching[rows])

    def direct(self, gradient: Floats, rows: Rows, unit: float, shift: float) -> Floats:
        """A gradient in the standardised values as one in the values, with the change held."""
        gradient = gradient * (1.0 + (1.0 / unit - 1.0) * self.stretching[rows])
        gradient[:, 0] -= shift * np.einsum("ra,ra->r", gradient, self.shifting[rows])
        return gradient

    def indirect(self, gradient: Floats, values: Floats, unit: float, shift: float) -> Floats:
        """The rest of that gradient: what reaches each value through the change."""
        by_slope, by_intercept, of_rows, slopes, _ = self.statistics
        of_unit = -np.vdot(gradient * self.stretching, values) / (unit**2 * slopes)
        of_shift = -np.vdot(gradient, values[:, :1] * self.shifting) / self._carried(values)
        rest = of_shift * by_intercept
        rest[:, 0] += of_unit * by_slope - of_shift * shift * of_rows
        return rest

    def _carried(self, values: Floats) -> float:
        """How far the weighted intercepts move when the origin does."""
        return max(float(self.statistics[2] @ values[:, 0]) + self._made_up, 0.3 * self._made_up)

    @cached_property
    def _made_up(self) -> float:
        return min(_FEW_ITEMS / max(int(self.shifting.any(axis=1).sum()), 1), 1.0)

    @cached_property
    def statistics(self) -> tuple[Floats, Floats, Floats, float, float]:
        # An item counts by the sign of its slope, and a flat one hardly at all.
        signs = (2.0 * self.reference[:, 0]).clip(-1.0, 1.0) * self.weights
        counts = self.shifting.sum(axis=1)
        by_slope = signs * self.stretching[:, 0]
        by_intercept = self.shifting * (signs / counts.clip(min=1.0))[:, None]
        totals = (
            by_slope @ self.reference[:, 0] + self._made_up,
            np.vdot(by_intercept, self.reference),
        )
        return by_slope, by_intercept, signs * (counts > 0), *totals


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
        standard = floating.standardised(values, _EVERY_ROW, *change)
        height, gradient, curvature = self._of(standard, _EVERY_ROW, standard)
        direct = floating.direct(gradient, _EVERY_ROW, *change)
        gradient = direct + floating.indirect(gradient, values, *change)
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
        standard = self.floating.standardised(values, _EVERY_ROW, *change)
        return self.floating.indirect(self._of(standard, _EVERY_ROW, standard)[1], values, *change)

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
        standard = floating.standardised(current, _EVERY_ROW, *change)
        tilt = self.tilt(current)

        def cost(values: Floats, rows: Rows) -> Cost:
            own = self._of(floating.standardised(values, rows, *change), rows, standard)
            height = own.height + np.einsum("ra,ra->r", tilt[rows], values - current[rows])
            gradient = floating.direct(own.gradient, rows, *change) + tilt[rows]
            return self.with_bounds(Cost(height, gradient, own.curvature), values, rows)

        return cost

    def means(self, shape: tuple[int, ...]) -> Iterator[Floats]:
        """The weights of each mean over the rows of values that the cost of a row depends on."""
        for term in self.terms:
            if term.centred:
                yield term.weights[:, None] * np.eye(shape[1])[term.columns]
        if self.floating is not None:
            by_slope, by_intercept, *_ = self.floating.statistics
            yield from (by_slope[:, None] * np.eye(shape[1])[0], by_intercept)

    def for_rows(self, rows: Integers) -> "Penalty":
        """The same for a matrix that holds these rows of the values, some more than once."""
        floating = self.floating
        return Penalty(
            tuple(t._replace(columns=t.columns[rows], weights=t.weights[rows]) for t in self.terms),
            self.student and Student(*(cells[rows] for cells in self.student)),
            floating and Floating(*(getattr(floating, f.name)[rows] for f in fields(Floating))),
        )

    def _of(self, values: Floats, rows: Rows, current: Floats) -> Cost:
        total = self.student.cost(values, rows) if self.student else Cost.nothing(*values.shape)
        for term in self.terms:
            if self.floating is None or not term.free_up_to:
                term.add_to(total, values, rows, current)
        return total
