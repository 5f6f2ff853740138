"""Climbing to the nearest maximum: projected L-BFGS on the E-step's exact gradient."""

import numpy as np

from ogive.common.arrays import Floats
from ogive.engine.curvature import Curvature, curvature_at
from ogive.engine.likelihood import Likelihood, Point
from ogive.engine.steps import admissible_steps, hold_at_limits, quasi_newton

_MEMORY = 12
_HALVINGS = 12
_SNAP = 1e-11
# The curvature is worked out again once some parameter has moved this share of its stride.
_STALE = 0.1


class Ascent:
    """A climb that can be paused, looked at and taken up again."""

    def __init__(self, likelihood: Likelihood, free: Floats) -> None:
        self.likelihood = likelihood
        self.point = likelihood.at(free)
        self.evaluations = 1
        self.promised = np.inf
        """What the next step is expected to gain: half the projected gradient's squared length."""
        self._parameters = parameters = likelihood.problem.parameters
        self._past_steps, self._past_changes = np.empty((2, _MEMORY, parameters.n_free))
        self._remembered = 0
        self._limits = tuple(
            np.where(parameters.private, limit[parameters.index], default)
            for limit, default in (
                (parameters.lower, -np.inf),
                (parameters.upper, np.inf),
                (parameters.stride, np.inf),
            )
        )
        self._private_index = parameters.index[parameters.private]
        self._refresh()

    def step(self, tolerance: float) -> bool:
        """Go uphill once. False if a step would gain less than `tolerance`, or none gains."""
        if (np.abs(self.point.free - self._anchor) > self._leash).any():
            self._refresh()
        while True:
            direction = self._direction(self._curvature)
            self.promised = float((direction * self.point.gradient).sum()) / 2
            if 0 <= self.promised < tolerance:
                return False
            if self.promised > 0 and (better := self._search(direction)):
                slot = self._remembered % _MEMORY
                self._past_steps[slot] = better.free - self.point.free
                self._past_changes[slot] = self.point.gradient - better.gradient
                self._remembered += 1
                self.point = better
                return True
            if self._remembered:
                self._remembered = 0
                self._refresh()
            elif len(self._curvature.moves):
                self._curvature = self._curvature._replace(moves=self._curvature.moves[:0])
            else:
                return False

    def _refresh(self) -> None:
        self._curvature = curvature_at(self.likelihood, self.point)
        self._anchor, self._leash = self.point.free, _STALE * self._parameters.stride

    def _direction(self, curvature: Curvature) -> Floats:
        parameters, free, gradient = self._parameters, self.point.free, self.point.gradient
        inside = (np.where(gradient > 0, parameters.upper, parameters.lower) != free).astype(float)
        inverses, sums = curvature.inverses.copy(), (parameters.summed, parameters.sum_limit)
        hold_at_limits(inverses, parameters.index, inside, self.point.values, gradient, *sums)
        newest = self._remembered - 1
        order = np.arange(newest, max(newest - _MEMORY, -1), -1) % _MEMORY
        direction = np.empty(len(free))
        quasi_newton(
            *(gradient, inside, self._past_steps, self._past_changes, order, parameters.index),
            *(inverses, curvature.inverse_diagonal, curvature.moves, direction),
        )
        steps = parameters.spread(direction)
        admissible_steps(inverses, self.point.values, *self._limits, *sums, steps)
        direction[self._private_index] = steps[parameters.private]
        return self._admissible(free + direction.clip(-parameters.stride, parameters.stride)) - free

    def _admissible(self, free: Floats) -> Floats:
        lower, upper = self._parameters.lower, self._parameters.upper
        return np.where(free < lower + _SNAP, lower, np.where(free > upper - _SNAP, upper, free))

    def _search(self, direction: Floats) -> Point | None:
        start, slope, length = self.point, 2 * self.promised, 1.0
        rounding = 1e-14 * abs(start.objective)
        for _ in range(_HALVINGS):
            self.evaluations += 1
            point = self.likelihood.at(self._admissible(start.free + length * direction))
            gain = point.objective - start.objective
            if gain >= 1e-4 * length * slope - rounding:
                return point
            # The top of the parabola through what is known, kept from the extremes.
            top = length * slope / (2 * (length * slope - gain))
            length *= min(max(top, 0.1), 0.5) if np.isfinite(top) else 0.1
        return None
