"""From a start to the best maximum that can be found, on a grid that is shown to be enough."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ogive.common.arrays import Floats
from ogive.engine import scratch
from ogive.engine.ascent import Ascent
from ogive.engine.curvature import row_information
from ogive.engine.grid import LONG_TEST, Grid, Resolution
from ogive.engine.likelihood import Likelihood, Point, Problem
from ogive.engine.sample import Persons
from ogive.engine.search import other_maxima
from ogive.engine.shard import Counts
from ogive.engine.shrinkage import STEEP, adapted

# In log-likelihood: what a further step may still promise, and how far the grid may be off.
_TOLERANCE = 1e-6
# Variances and slopes trade off along long ridges. This leaves 0.01 of an error to go.
_TOLERANCE_WITH_PASSAGES = 5e-5
_ROUGH_TOLERANCE = 1e-3
_GRID_ERROR = 0.01
# Past this size of the log-likelihood, the tolerance grows with it and the grid's with its root.
# Their effect on the estimates then stays as small as it is here.
_LARGE_LOGLIK, _MOST_SLACK = 1e5, 100.0
# For each answer whose θ + γ lies there, where its curve is taken as flat.
_LOST_BEYOND_THE_GRID = 0.01
_WORTH_A_TRY = 0.02
_MOST_SEARCHES = 8
# For each item of a long test under the learnt prior, which is settled no better: the rough
# tolerance, and what a search must have gained to be followed by another.
_ROUGH_FOR_AN_ITEM, _FRUITFUL_FOR_AN_ITEM = 1e-4, 0.01
_STEPS_BETWEEN_CHECKS = 12
_MOST_STEPS = 5000
# Without a prior, a few people send many guessing curves off towards a step, one after another.
_MOST_STEPS_ON_FEW_PEOPLE = 200
# For each item: the priors are settled when a change would move it by 0.03 of its error.
_SETTLED_PRIORS = 5e-4
_MOST_ADAPTATIONS = 25
_STEPS_BETWEEN_ADAPTATIONS = 3
# With more, priors that have not settled only waver, and the last of them stands.
_ANSWERS_THAT_FIX_A_SCALE = 10_000
# A learnt prior that costs so many times the log-likelihood has left its items behind.
_DIVERGED = 10.0
# With fewer for each item, the learnt prior leaves it one peak, and a search only takes time.
ANSWERS_THAT_MAKE_PEAKS = 50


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
    multimodal: bool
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

    def refit(self, sample: Persons, search: bool = False) -> "Solution":
        """The maximum for other persons, from these estimates and under the same priors."""
        problem = replace(self.problem, sample=sample)
        return solve(problem, self.values, resolution=self.resolution, search=search, adapt=False)

    def by_row(self) -> tuple[Point, Floats]:
        """The point of `counts`, and the approximate information in each row of its values."""
        likelihood = Likelihood(self.problem, self.grid.finer())
        point = likelihood.at(self.free, self.counts)
        return point, row_information(likelihood, point)


def evaluate(problem: Problem, values: Floats) -> Solution:
    """The problem at these values, on a grid that is shown to be enough. Nothing is estimated."""
    held = replace(problem, parameters=problem.parameters.holding(values), penalty=None)
    solution = solve(held, values, search=False)
    return replace(solution, problem=problem, free=problem.parameters.free(values))


def solve(
    problem: Problem,
    start: Floats,
    *,
    resolution: Resolution | None = None,
    search: bool = True,
    adapt: bool = True,
    most_steps: int | None = None,
    on_step: Callable[[], None] = lambda: None,
) -> Solution:
    """Maximise from the matrix of values `start`. Without `search`, find the nearest peak.

    Priors that follow the estimates are held as they are unless `adapt`.
    """
    known = problem.shrinkage
    are_few = known is not None and known.answers.max() < ANSWERS_THAT_MAKE_PEAKS
    resolution = resolution or Resolution.for_test(problem.sample.longest_test)
    solver = _Solver(problem, problem.parameters.free(start), resolution, most_steps, on_step)
    if adapt and solver.priors_float and (not solver.adapt_priors() or solver.has_run_away):
        solver.hold_priors_if_adrift(problem, start)
    many = problem.n_items * (known is not None and resolution.interpolated)
    if search and not are_few and problem.has_several_peaks:
        solver.settle(rough := max(_ROUGH_TOLERANCE, _ROUGH_FOR_AN_ITEM * many))
        for _ in range(_MOST_SEARCHES):
            if not (gain := solver.move_to_higher_peaks(rough)):
                break
            if adapt and solver.priors_float:
                solver.adapt_priors()
            if gain < _FRUITFUL_FOR_AN_ITEM * many:
                break
    tolerance = _TOLERANCE if problem.passages is None else _TOLERANCE_WITH_PASSAGES
    solver.settle(max(tolerance, _TOLERANCE * max(solver.slack, min(many / 10, _MOST_SLACK))))
    scratch.release()
    return solver.solution()


class _Solver:
    def __init__(
        self,
        problem: Problem,
        free: Floats,
        resolution: Resolution,
        most_steps: int | None,
        on_step: Callable[[], None],
    ) -> None:
        self.problem, self.resolution, self.on_step = problem, resolution, on_step
        self.steps = self.e_steps = self.peaks_left = 0
        self.multimodal = False
        self.ascent = self._start(free)
        is_futile = (
            problem.penalty is None
            and problem.has_several_peaks
            and problem.n_items > LONG_TEST
            and self.ascent.point.counts.groups.sum() < ANSWERS_THAT_MAKE_PEAKS
        )
        self.most_steps = most_steps or (_MOST_STEPS_ON_FEW_PEOPLE if is_futile else _MOST_STEPS)

    @property
    def slack(self) -> float:
        return min(max(-self.ascent.point.counts.loglik / _LARGE_LOGLIK, 1.0), _MOST_SLACK)

    @property
    def allowed_grid_error(self) -> float:
        return _GRID_ERROR * self.slack**0.5

    @property
    def priors_float(self) -> bool:
        return self.problem.penalty is not None and self.problem.penalty.floating is not None

    @property
    def has_run_away(self) -> bool:
        """Whether a handful of people let a slope run to the soft bound, or the scale turn over."""
        if (known := self.problem.shrinkage) is None or not known.is_of_a_handful:
            return False
        slopes = self.ascent.point.values[:, 0] * known.has_slope
        return bool(np.abs(slopes).max() > STEEP or slopes @ self.problem.copies < 0)

    def adapt_priors(self) -> bool:
        """Climb and estimate the priors in turn, and say if they settled. They cost no E-step."""
        n_items = self.problem.copies[: self.problem.n_items].sum()
        change = np.inf
        for _ in range(_MOST_ADAPTATIONS):
            self._climb(0.1 * min(change, 2.0 * n_items), _STEPS_BETWEEN_ADAPTATIONS)
            problem, likelihood, point = self.problem, self.ascent.likelihood, self.ascent.point
            assert problem.penalty is not None
            information = row_information(likelihood, point)
            penalty, shrinkage = adapted(
                problem.penalty,
                problem.shrinkage,
                problem.parameters,
                point.values,
                point.slopes,
                information,
            )
            self.problem = replace(problem, penalty=penalty, shrinkage=shrinkage)
            left = self.ascent.promised
            change = self.ascent.change_penalty(
                replace(likelihood, problem=self.problem), information
            )
            if max(change, left / 20) < _SETTLED_PRIORS * n_items:
                return True
        return False

    def hold_priors_if_adrift(self, posed: Problem, start: Floats) -> None:
        """Where the answers hardly fix the scale or the prior, start again with it as given."""
        point = self.ascent.point
        are_few = point.counts.items.sum() < _ANSWERS_THAT_FIX_A_SCALE or self.has_run_away
        has_diverged = point.objective < _DIVERGED * point.counts.loglik
        if (are_few or has_diverged) and self.steps < self.most_steps and posed.penalty is not None:
            self.problem = replace(posed, penalty=replace(posed.penalty, floating=None))
            self._restart(posed.parameters.free(start))

    def settle(self, tolerance: float) -> None:
        """Climb, and refine the grid until a finer one agrees with it."""
        while True:
            # A long test's grid may be far off, and a climb on it then only gropes.
            patience = _STEPS_BETWEEN_CHECKS if self.resolution.interpolated else None
            has_arrived = self._climb(tolerance, patience)
            point, grid = self.ascent.point, self.ascent.likelihood.grid
            finer = Likelihood(self.problem, grid.finer())
            values = self.problem.parameters.values(self.ascent.arrival)
            self.checked: Counts = self.problem.sample.expect(finer.tables(values))
            penalty = self.problem.penalty
            self.penalty = 0.0 if penalty is None else penalty.at(values).height.sum()
            self.e_steps += 1
            foreseen = point.objective + self.ascent.foreseen
            self.grid_error = abs(self.checked.loglik - self.penalty - foreseen)
            allowed = self.allowed_grid_error
            if self.steps >= self.most_steps or (has_arrived and self.grid_error < allowed):
                return
            if not has_arrived and self.grid_error < max(self.ascent.promised, allowed):
                continue
            outside = (finer.grid.nodes < grid.low) | (finer.grid.nodes > grid.high)
            expected = finer.group_weights(values) * self.checked.groups.sum(1, keepdims=True)
            cut_off = abs((self.checked.groups - expected)[:, outside].sum())
            if self.problem.passages is not None:
                cut_off += _LOST_BEYOND_THE_GRID * self.checked.items[..., outside].sum()
            better = self.resolution.improved(grid, cut_off, self.grid_error)
            if better is not None:
                self.resolution = better
                self._restart(point.free)
            elif has_arrived:
                return

    def move_to_higher_peaks(self, tolerance: float) -> float:
        """What that gained."""
        before = self.ascent.point
        if self.steps >= self.most_steps:
            return 0.0
        maxima = other_maxima(self.ascent.likelihood, before)
        self.multimodal |= bool((maxima.gains > -1.0).any())
        ranked = np.argsort(-maxima.gains)[: (maxima.gains > _WORTH_A_TRY).sum()]
        # Items gain one by one; together they may not, so fall back on the most promising.
        for count in sorted(
            {len(ranked), len(ranked) // 3, min(len(ranked), 1)} - {0}, reverse=True
        ):
            values, kept = before.values.copy(), self.ascent
            values[ranked[:count]] = maxima.values[ranked[:count]]
            self._restart(self.problem.parameters.free(values))
            self._climb(tolerance)
            if (gain := self.ascent.point.objective - before.objective) > _WORTH_A_TRY / 2:
                self.peaks_left += count
                self.settle(tolerance)
                return gain
            self.e_steps += self.ascent.evaluations - kept.evaluations
            self.ascent = kept
        return 0.0

    def solution(self) -> Solution:
        grid, promised = self.ascent.likelihood.grid, self.ascent.promised
        if self.steps >= self.most_steps:
            converged, reason = False, f"it reached the limit of {self.most_steps:,} steps"
        elif not abs(promised) < 10 * _ROUGH_TOLERANCE:
            converged, reason = False, "no step raised the likelihood, though its gradient is not 0"
        elif self.grid_error > 5 * self.allowed_grid_error:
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
            self.multimodal,
            stop,
        )

    def _climb(self, tolerance: float, most: int | None = None) -> bool:
        """Whether the climb ended before its steps did."""
        groups_move = len(self.problem.free_group_columns) > 0 or self.problem.passages is not None
        last = self.most_steps if most is None else min(self.steps + most, self.most_steps)
        while self.steps < last and self.ascent.step(tolerance):
            self.steps += 1
            self.on_step()
            point = self.ascent.point
            if groups_move and not self.resolution.allows(
                self.ascent.likelihood.grid, self.problem.distributions(point.values)
            ):
                self._restart(point.free)
            elif wider := self.resolution.holding(point.counts.groups):
                self.resolution = wider
                self._restart(point.free)
        return self.steps < last

    def _start(self, free: Floats) -> Ascent:
        groups = self.problem.distributions(self.problem.parameters.values(free))
        return Ascent(Likelihood(self.problem, self.resolution.grid(groups)), free)

    def _restart(self, free: Floats) -> None:
        self.e_steps += self.ascent.evaluations
        self.ascent = self._start(free)
