"""From a start to the best maximum that can be found, on a grid that is shown to be enough."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ogive.common.arrays import Floats
from ogive.engine import scratch
from ogive.engine.ascent import Ascent
from ogive.engine.grid import Grid, Resolution
from ogive.engine.likelihood import Likelihood, Problem
from ogive.engine.search import find_rivals
from ogive.engine.shard import Counts

MOST_STEPS = 5000

# In log-likelihood: what a further step may still promise, and how far the grid may be off.
_TOLERANCE = 1e-6
_ROUGH_TOLERANCE = 1e-3
_GRID_ERROR = 0.01
_WORTH_A_TRY = 0.02
_MOST_SEARCHES = 8


class Stop(NamedTuple):
    """How the search for the maximum ended."""

    converged: bool
    reason: str
    steps: int
    e_steps: int
    promised_gain: float
    """What the last step was expected to add to the log-likelihood."""
    peaks_left: int
    """How often an item was moved from a lower peak to a higher one."""
    nodes: int
    grid_error: float
    """How much the log-likelihood changed on a finer grid."""


@dataclass(frozen=True, eq=False)
class Solution:
    problem: Problem
    free: Floats
    resolution: Resolution
    grid: Grid
    """The grid of the estimation."""
    counts: Counts
    """The last E-step, on `grid.finer()`."""
    penalty: float
    rugged: bool
    """The likelihood showed other peaks of about the same height."""
    stop: Stop

    @property
    def values(self) -> Floats:
        return self.problem.parameters.values(self.free)

    @property
    def loglik(self) -> float:
        return self.counts.loglik

    @property
    def objective(self) -> float:
        return self.loglik - self.penalty


def solve(
    problem: Problem,
    start: Floats,
    *,
    resolution: Resolution | None = None,
    search: bool = True,
    most_steps: int = MOST_STEPS,
    on_step: Callable[[], None] = lambda: None,
) -> Solution:
    """Maximise from the matrix of values `start`. Without `search`, find the nearest peak."""
    resolution = resolution or Resolution.for_test(problem.sample.longest_test)
    solver = _Solver(problem, problem.parameters.free(start), resolution, most_steps, on_step)
    if search and any(part.family.has_several_peaks for part in problem.parts):
        solver.settle(_ROUGH_TOLERANCE)
        for _ in range(_MOST_SEARCHES):
            if not solver.move_to_higher_peaks():
                break
    solver.settle(max(_TOLERANCE, 1e-13 * abs(solver.ascent.point.objective)))
    scratch.release()
    return solver.solution()


class _Solver:
    def __init__(
        self,
        problem: Problem,
        free: Floats,
        resolution: Resolution,
        most_steps: int,
        on_step: Callable[[], None],
    ) -> None:
        self.problem, self.resolution = problem, resolution
        self.most_steps, self.on_step = most_steps, on_step
        self.steps = self.e_steps = self.peaks_left = 0
        self.rugged = False
        self.ascent = self._start(free)

    def settle(self, tolerance: float) -> None:
        """Climb, and refine the grid until a finer one agrees with it."""
        while True:
            self._climb(tolerance)
            point, grid = self.ascent.point, self.ascent.likelihood.grid
            finer = Likelihood(self.problem, grid.finer())
            values = self.problem.parameters.values(self.ascent.arrival)
            self.checked: Counts = self.problem.sample.expect(finer.tables(values))
            self.penalty = self.problem.penalty(values).cost.sum() if self.problem.terms else 0.0
            self.e_steps += 1
            foreseen = point.objective + self.ascent.foreseen
            self.grid_error = abs(self.checked.loglik - self.penalty - foreseen)
            if self.grid_error < _GRID_ERROR or self.steps >= self.most_steps:
                return
            outside = (finer.grid.nodes < grid.low) | (finer.grid.nodes > grid.high)
            expected = finer.group_weights(values) * self.checked.groups.sum(1, keepdims=True)
            cut_off = abs((self.checked.groups - expected)[:, outside].sum())
            better = self.resolution.improved(grid, cut_off, self.grid_error)
            if better is None:
                return
            self.resolution = better
            self._restart(point.free)

    def move_to_higher_peaks(self) -> bool:
        before = self.ascent.point
        if self.steps >= self.most_steps:
            return False
        rivals = find_rivals(self.ascent.likelihood, before)
        self.rugged |= bool((rivals.gains > -1.0).any())
        ranked = np.argsort(-rivals.gains)[: (rivals.gains > _WORTH_A_TRY).sum()]
        # Items gain one by one; together they may not, so fall back on the most promising.
        for count in sorted(
            {len(ranked), len(ranked) // 3, min(len(ranked), 1)} - {0}, reverse=True
        ):
            values, kept = before.values.copy(), self.ascent
            values[ranked[:count]] = rivals.values[ranked[:count]]
            self._restart(self.problem.parameters.free(values))
            self._climb(_ROUGH_TOLERANCE)
            if self.ascent.point.objective > before.objective + _WORTH_A_TRY / 2:
                self.peaks_left += count
                self.settle(_ROUGH_TOLERANCE)
                return True
            self.e_steps += self.ascent.evaluations - kept.evaluations
            self.ascent = kept
        return False

    def solution(self) -> Solution:
        grid, promised = self.ascent.likelihood.grid, self.ascent.promised
        if self.steps >= self.most_steps:
            converged, reason = False, f"it reached the limit of {self.most_steps:,} steps"
        elif not abs(promised) < 10 * _ROUGH_TOLERANCE:
            converged, reason = False, "no step raised the likelihood, though its gradient is not 0"
        elif self.grid_error > 5 * _GRID_ERROR:
            converged, reason = False, "the finest grid is too coarse for these abilities"
        else:
            converged, reason = True, "no further step raises the likelihood"
        e_steps = self.e_steps + self.ascent.evaluations
        stop = Stop(
            converged,
            reason,
            self.steps,
            e_steps,
            promised,
            self.peaks_left,
            grid.size,
            self.grid_error,
        )
        return Solution(
            self.problem,
            self.ascent.arrival,
            self.resolution,
            grid,
            self.checked,
            float(self.penalty),
            self.rugged,
            stop,
        )

    def _climb(self, tolerance: float) -> None:
        groups_move = len(self.problem.free_group_columns) > 0
        while self.steps < self.most_steps and self.ascent.step(tolerance):
            self.steps += 1
            self.on_step()
            point = self.ascent.point
            if groups_move and not self.resolution.allows(
                self.ascent.likelihood.grid, self.problem.group_values(point.values)
            ):
                self._restart(point.free)

    def _start(self, free: Floats) -> Ascent:
        groups = self.problem.group_values(self.problem.parameters.values(free))
        return Ascent(Likelihood(self.problem, self.resolution.grid(groups)), free)

    def _restart(self, free: Floats) -> None:
        self.e_steps += self.ascent.evaluations
        self.ascent = self._start(free)
