"""Climbing to the nearest maximum: projected L-BFGS on the E-step's exact gradient.

On real data a few items lie in curved valleys while the rest are nearly quadratic. One line search
for all would hold every item to the pace of the worst, so each row of values has a damping of its
own, and a step may lose a little of what the steps before it gained.
"""

from collections import deque

import numpy as np

from ogive.common.arrays import Floats
from ogive.engine.curvature import curvature_at, row_information
from ogive.engine.likelihood import Likelihood, Point
from ogive.engine.steps import (
    LEAST_DAMPING,
    admissible_steps,
    hold_at_limits,
    invert_blocks,
    land,
    quasi_newton,
    tune_damping,
)

_MEMORY = 12
_FORGIVEN_STEPS = 4
_MOST_TRIALS = 20
_FIRST_DAMPING = 10.0
# The curvature is worked out again once some parameter has moved this share of its radius.
_STALE = 0.15
# A step that gains more than this for each person says little about the curvature where it ends.
_LOCAL_GAIN = 0.01
# A last step that promises less than this is taken without an E-step of its own.
_SURE_GAIN = 1e-3


class Ascent:
    """A climb that can be paused, looked at and taken up again."""

    def __init__(self, likelihood: Likelihood, free: Floats) -> None:
        self.likelihood = likelihood
        self.point = likelihood.at(free)
        self.evaluations = 1
        self.promised = np.inf
        """What the next step is expected to gain: half the projected gradient's squared length."""
        self.arrival, self.foreseen = free, 0.0
        """Where the climb ends, and how much higher than `point` that is expected to be."""
        self._parameters = parameters = likelihood.problem.parameters
        self._past_steps, self._past_changes = np.empty((2, _MEMORY, parameters.n_free))
        self._remembered, self._gained = 0, 0.0
        self._heights = deque([self.point.objective], _FORGIVEN_STEPS)
        self._copies = likelihood.problem.copies
        self._damping = np.full(len(parameters.index), _FIRST_DAMPING)
        self._refresh()

    def step(self, tolerance: float) -> bool:
        """Move once. False if a step would gain less than `tolerance`, or none gains."""
        if (np.abs(self.point.free - self._anchor) > self._radius).any():
            self._refresh()
        direction = self._direction()
        if self._is_last(tolerance) and self._damping.max() > LEAST_DAMPING:
            # Damping alone must not pass for convergence.
            self._damping.fill(LEAST_DAMPING)
            direction = self._direction()
        if self._is_last(tolerance):
            if self.promised < _SURE_GAIN:
                self.arrival, self.foreseen = self._landing(direction), self.promised
            return False
        length, floor = 1.0, min(self._heights) - 1e-14 * abs(self.point.objective)
        for attempt in range(_MOST_TRIALS):
            trial = self.likelihood.at(self._landing(length * direction))
            self.evaluations += 1
            overshot = self._learn_from(trial)
            if trial.objective >= floor + 1e-4 * length * self.promised:
                local = self.promised < _LOCAL_GAIN * self.point.counts.groups.sum()
                self._move_to(trial, remember=local and not overshot)
                return True
            if overshot and attempt < 2:
                direction = self._direction()
            else:
                length *= 0.3
        return False

    def _is_last(self, tolerance: float) -> bool:
        """Whether the next step is too small to matter, or by the trend the one after it."""
        if self.promised < tolerance:
            return True
        return self.promised < _SURE_GAIN and self.promised**2 < tolerance * self._gained

    def change_penalty(self, likelihood: Likelihood, information: Floats) -> float:
        """Go on under other priors. Gives what an undamped step would gain by the change alone."""
        before = self.point.gradient
        self.likelihood, self.point = likelihood, likelihood.penalised(self.point)
        self.arrival, self.foreseen = self.point.free, 0.0
        self._heights = deque([self.point.objective], _FORGIVEN_STEPS)
        self._refresh(information)
        parameters = self._parameters
        change = parameters.spread((self.point.gradient - before) * self._inside())
        inverses = parameters.variances(self._curvature.blocks)
        return float(np.einsum("ra,rab,rb->", change, inverses, change)) / 2

    def _inside(self) -> Floats:
        """0 for the parameters that are pressed against a bound, else 1."""
        parameters, point = self._parameters, self.point
        ahead = np.where(point.gradient > 0, parameters.upper, parameters.lower)
        return (ahead != point.free).astype(float)

    def _refresh(self, information: Floats | None = None) -> None:
        if information is None:
            information = row_information(self.likelihood, self.point)
        self._curvature = curvature_at(self.likelihood, self.point, information)
        self._anchor, self._radius = self.point.free, _STALE * self._parameters.radius

    def _direction(self) -> Floats:
        """An uphill step. Where the bounds spoil the clever one, a plainer one."""
        for remembered, moves in ((self._remembered, None), (0, None), (0, 0)):
            self._remembered = remembered
            direction = self._proposal(self._curvature.moves[:moves])
            self.promised = float((direction * self.point.gradient).sum()) / 2
            if self.promised > 0:
                break
        return direction

    def _proposal(self, moves: Floats) -> Floats:
        parameters, curvature, point = self._parameters, self._curvature, self.point
        limits, sums = parameters.cell_limits, (parameters.summed, parameters.sum_limit)
        inside = self._inside()
        damping = self._damping * self._copies
        inverses = invert_blocks(curvature.blocks, parameters.private, limits.radius, damping)
        hold_at_limits(inverses, parameters.index, inside, point.values, point.gradient, *sums)
        newest = self._remembered - 1
        order = np.arange(newest, max(newest - _MEMORY, -1), -1) % _MEMORY
        direction = np.empty(parameters.n_free)
        quasi_newton(
            *(point.gradient, inside, self._past_steps, self._past_changes, order),
            *(parameters.index, inverses, curvature.inverse_diagonal, moves, direction),
        )
        steps = parameters.spread(direction)
        admissible_steps(inverses, point.values, *limits, *sums, steps)
        direction[parameters.private_index] = steps[parameters.private]
        return self._landing(direction) - point.free

    def _landing(self, step: Floats) -> Floats:
        parameters, free = self._parameters, self.point.free.copy()
        land(free, step, parameters.lower, parameters.upper, parameters.radius)
        return free

    def _learn_from(self, trial: Point) -> bool:
        """Damp the rows that went too far. If any did, the past steps say nothing of this place."""
        parameters = self._parameters
        overshot = tune_damping(
            *(self._curvature.blocks, parameters.index, parameters.cell_limits.radius),
            *(trial.free - self.point.free, self.point.gradient - trial.gradient),
            *(0.02 * abs(self.promised), self._copies, self._damping),
        )
        if overshot:
            self._remembered = 0
        return bool(overshot)

    def _move_to(self, point: Point, remember: bool) -> None:
        if remember:
            slot = self._remembered % _MEMORY
            self._past_steps[slot] = point.free - self.point.free
            self._past_changes[slot] = self.point.gradient - point.gradient
            self._remembered += 1
        self._gained = point.objective - self.point.objective
        self.point, self.arrival, self.foreseen = point, point.free, 0.0
        self._heights.append(point.objective)
