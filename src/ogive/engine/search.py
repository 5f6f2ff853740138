"""Looking for higher peaks, one item at a time.

With the other items held, an item's marginal likelihood needs only what those others say of each
person's ability. People who agree in that and in their answer are pooled into a few strata, and
many starts are then tried against the strata, with no further E-step.
"""

import math
from typing import NamedTuple

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.common.jit import kernel
from ogive.engine.lanes import dot
from ogive.engine.likelihood import Likelihood, Part, Point
from ogive.engine.steps import admissible_steps, invert_blocks

# The shares of people below each stratum's edge: finer in the tails, where asymptotes show.
_QUANTILES = np.array(
    [0.01, 0.035, 0.08, 0.15, 0.25, 0.37, 0.5, 0.63, 0.75, 0.85, 0.92, 0.965, 0.99]
)
_MOST_STEPS = 25
_SETTLED = 0.01
# A start within this many radii of the current estimate is taken to end there.
_SAME_PEAK = 0.25


class Maxima(NamedTuple):
    """For each row of values, the best other peak and what it is expected to gain."""

    values: Floats
    gains: Floats


class _Strata(NamedTuple):
    posteriors: Floats
    answers: Floats


def other_maxima(likelihood: Likelihood, point: Point) -> Maxima:
    problem = likelihood.problem
    maxima = Maxima(point.values.copy(), np.full(len(point.values), -np.inf))
    people = np.cumsum(point.counts.groups.sum(axis=0).clip(min=0.0))
    upper_edges = likelihood.grid.nodes + likelihood.grid.spacing / 2
    edges = np.interp(_QUANTILES, people / people[-1], upper_edges)
    counts = problem.sample.expect_by_stratum(point.tables, edges)

    def search(part: Part) -> None:
        if part.family.has_several_peaks:
            proportions = problem.proportions[part.items, : part.family.categories]
            starts = part.family.restarts(part.values(point.values), proportions)
            strata = _leave_out(counts, part, point.curves[int(part.items[0])][0])
            climbers = _Climbers(likelihood, point, part, strata, starts)
            maxima.values[part.items], maxima.gains[part.items] = climbers.best()

    problem.map_parts(search)
    return maxima


def _leave_out(counts: Floats, part: Part, probabilities: Floats) -> _Strata:
    """Divide each item's own curve out of the posteriors of those who answered it."""
    own = counts[:, part.items, : part.family.categories].transpose(1, 2, 0, 3)
    posteriors = np.ascontiguousarray(own / probabilities[:, :, None])
    posteriors /= posteriors.sum(axis=3, keepdims=True) + 1e-300
    answers = np.ascontiguousarray(own.sum(axis=3))
    return _Strata(posteriors.reshape(answers.size, -1), answers)


class _Climbers:
    """Every start of every item in a part, climbing side by side by Fisher scoring."""

    def __init__(
        self,
        likelihood: Likelihood,
        point: Point,
        part: Part,
        strata: _Strata,
        starts: list[Floats],
    ) -> None:
        self.likelihood, self.point, self.part, self.strata = likelihood, point, part, strata
        parameters, size = likelihood.problem.parameters, len(part.family.parameters)
        penalty = likelihood.problem.penalty
        self.cost = None if penalty is None else penalty.one_by_one(point.values)
        self.owners = np.tile(np.arange(len(part.items)), len(starts))
        rows = part.items[self.owners]
        self.private = parameters.private[rows, :size].copy()
        self.lower, self.upper, self.radii = (
            limit[rows, :size] for limit in parameters.cell_limits
        )
        self.summed, self.sum_limit = (
            parameters.summed[rows, :size].copy(),
            parameters.sum_limit[rows],
        )
        self.current = point.values[rows]
        self.values = self.current.copy()
        asked = np.vstack(starts)[:, :size].clip(self.lower, self.upper)
        self.values[:, :size] = np.where(self.private, asked, self.current[:, :size])
        over = (self.summed * self.values[:, :size]).sum(axis=1) > self.sum_limit
        self.values[over] = self.current[over]

    def best(self) -> tuple[Floats, Floats]:
        count = len(self.part.items)
        standing = self._measure(self.current[:count], np.arange(count))[0]
        gains = (self._climb(standing[self.owners]) - standing[self.owners]).reshape(-1, count)
        winners = gains.argmax(axis=0) * count + np.arange(count)
        return self.values[winners], gains.max(axis=0)

    def _climb(self, standing: Floats) -> Floats:
        """The height that each start reaches; −∞ where it returns to the current estimate."""
        size = self.private.shape[1]
        active = np.arange(len(self.values))
        heights, gradients, blocks = self._measure(self.values, active)
        lengths = np.ones(len(active))
        for _ in range(_MOST_STEPS):
            steps = self._steps(active, gradients[active], blocks[active])
            steps *= lengths[active, None]
            trial = self.values[active]
            trial[:, :size] = (trial[:, :size] + steps).clip(self.lower[active], self.upper[active])
            distance = np.abs(trial - self.current[active])[:, :size] / self.radii[active]
            returned = (distance.max(axis=1) < _SAME_PEAK) & (
                heights[active] < standing[active] + _SETTLED
            )
            heights[active[returned]] = -np.inf
            going = ~returned & ((steps * gradients[active]).sum(axis=1) > _SETTLED)
            active, trial = active[going], trial[going]
            if not len(active):
                break
            height, gradient, block = self._measure(trial, active)
            rose = height > heights[active]
            risen = active[rose]
            self.values[risen], heights[risen] = trial[rose], height[rose]
            gradients[risen], blocks[risen] = gradient[rose], block[rose]
            lengths[active] = np.minimum(lengths[active] * np.where(rose, 2.0, 0.3), 1.0)
        return heights

    def _steps(self, active: Integers, gradients: Floats, blocks: Floats) -> Floats:
        radii = self.radii[active]
        inverses = invert_blocks(blocks, self.private[active], radii)
        steps = np.einsum("rab,rb->ra", inverses, gradients)
        admissible_steps(
            *(inverses, self.values[active, : steps.shape[1]].copy()),
            *(self.lower[active], self.upper[active], radii),
            *(self.summed[active], self.sum_limit[active], steps),
        )
        return steps

    def _measure(self, values: Floats, climbers: Integers) -> tuple[Floats, Floats, Floats]:
        family, owners = self.part.family, self.owners[climbers]
        count, size = len(values), len(family.parameters)
        curves = family.evaluate(values[:, : len(family.value_names)], self.likelihood.grid.nodes)
        heights, gradients = np.zeros(count), np.zeros((count, size))
        blocks = np.zeros((count, size, size))
        _blurred_fit(*curves, *self.strata, owners, heights, gradients, blocks)
        if self.cost is not None:
            penalty = self.cost(values, self.part.items[owners])
            heights -= penalty.height
            gradients -= penalty.gradient[:, :size]
            blocks += penalty.curvature[:, :size, :size]
        return heights, gradients, blocks


@kernel
def _blurred_fit(
    probabilities: Floats,
    derivatives: Floats,
    posteriors: Floats,
    answers: Floats,
    owners: Integers,
    loglik: Floats,
    gradient: Floats,
    information: Floats,
) -> None:
    """The likelihood of each row's curves, for people whose ability is known only roughly.

    `answers[owner, category, stratum]` people gave that answer, and what else is known of their
    ability is a row of `posteriors`, a distribution over nodes, in the same order.
    """
    n_rows, n_parameters, n_above, size = derivatives.shape
    curves = probabilities.reshape(-1, size)
    slopes = derivatives.reshape(-1, size)
    change = np.empty(n_parameters)
    for row in range(n_rows):
        owner = owners[row]
        for stratum in range(answers.shape[2]):
            people = 0.0
            for category in range(n_above + 1):
                people += answers[owner, category, stratum]
            if people < 1e-3:
                continue
            for category in range(n_above + 1):
                posterior = (owner * (n_above + 1) + category) * answers.shape[2] + stratum
                for a in range(n_parameters):
                    change[a] = 0.0
                    # The lowest category loses what all the others gain.
                    for k in range(category - 1, category) if category else range(n_above):
                        source = (row * n_parameters + a) * n_above + k
                        change[a] += dot(slopes, source, posteriors, posterior)
                chance = max(
                    dot(curves, row * (n_above + 1) + category, posteriors, posterior), 1e-12
                )
                given = answers[owner, category, stratum]
                loglik[row] += given * math.log(chance)
                for a in range(n_parameters):
                    gradient[row, a] += (given if category else -given) / chance * change[a]
                for a in range(n_parameters):
                    scaled = people / chance * change[a]
                    for b in range(n_parameters):
                        information[row, a, b] += scaled * change[b]
