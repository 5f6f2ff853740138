"""The second stage: each item again, under a distribution of slopes learnt from the bank."""

import numpy as np

from ogive.bank.design import Design, State
from ogive.bank.moments import Grid, Moments
from ogive.bank.objectives import Quadratic, on_rows
from ogive.bank.solver import Prior, Solution, minimise
from ogive.bank.system import Chain, System
from ogive.common.arrays import Floats

# The prior is normal in asinh(slope / _KNEE): like the logarithm for usual slopes, and still
# defined for the flat or negative slope of a faulty item.
_KNEE = 0.6
_SPREADS = np.geomspace(0.02, 3.0, 60)
_OUTLYING = 3.0
_ROUNDS = 3


class SlopePrior:
    def __init__(self, design: Design, state: State) -> None:
        self._design, self._knee = design, _KNEE / state.sd.mean()
        self.centre, self.spread = float(np.arcsinh(1.4 / _KNEE)), 0.5
        self._precision = design.in_bank / self.spread**2

    def _transformed(self, state: State) -> tuple[Floats, Floats]:
        """The values and their derivatives."""
        return np.arcsinh(state.slope / self._knee), 1.0 / np.hypot(self._knee, state.slope)

    def curvature(self, state: State) -> Floats:
        """The prior's information on each curve's slope."""
        return self._precision * self._transformed(state)[1] ** 2

    def added_to(self, quadratic: Quadratic, state: State) -> Quadratic:
        home = self._design.home
        value, rate = self._transformed(state)
        offset, sd = value - self.centre, state.sd[self._design.sittings.sitting[home]]
        curvature = self.curvature(state) / sd**2
        gradient, information = quadratic.gradient.copy(), quadratic.information.copy()
        gradient[home, 0] += self._precision * offset * rate / sd
        information[home, 0, 0] += curvature

        def product(step: Floats) -> Floats:
            result = quadratic.product(step)
            result[home, 0] += curvature * step[home, 0]
            return result

        cost = quadratic.cost + self._precision @ offset**2
        return Quadratic(cost, gradient, information, product)

    def learn(self, data: Quadratic, state: State) -> None:
        """Empirical Bayes, with each slope's likelihood taken as normal near its present value."""
        chain, own = Chain.at(self._design, state, items_only=True), self._design.in_bank
        system = System(chain, data.information, np.zeros(chain.size))
        step = chain.split(system.solve(-chain.collect(data.gradient)))[0][:, 0]
        value, rate = self._transformed(state)
        estimate, variance = (
            (value + rate * step)[own],
            (system.curve_inverse[:, 0, 0] * rate**2)[own],
        )
        usual = np.ones(len(estimate), bool)
        for _ in range(2):
            self.centre, self.spread = _most_likely(estimate[usual], variance[usual])
            distance = (estimate - self.centre) ** 2
            usual = distance < _OUTLYING**2 * (self.spread**2 + variance)
        # A slope that is plainly not of the family, as of a miskeyed item, is hardly pulled.
        self._precision[own] = 1.0 / np.where(usual, self.spread**2, distance)


def _most_likely(estimate: Floats, variance: Floats) -> tuple[float, float]:
    """The mean and SD of the true values. A prior that is proportional to the SD keeps it off 0."""
    precision = 1.0 / (_SPREADS[:, None] ** 2 + variance)
    total = precision.sum(axis=1)
    centre = precision @ estimate / total
    misfit = (precision * (estimate - centre[:, None]) ** 2 - np.log(precision)).sum(axis=1)
    score = np.log(_SPREADS) - 0.5 * (misfit + np.log(total))
    belief = np.exp(score - score.max())
    return float(np.average(centre, weights=belief)), float(np.average(_SPREADS, weights=belief))


def shrink(design: Design, state: State, grid: Grid, others: Prior) -> tuple[Solution, SlopePrior]:
    """The guesses and groups stay: estimated with the prior, they would be biased by it."""
    prior = SlopePrior(design, state)
    for done in range(_ROUNDS):
        moments = Moments.at(design, state, grid)
        weights = moments.precision
        if done:
            prior.learn(on_rows(moments, weights), state)

        def objective(state: State, weights: Floats = weights) -> Quadratic:
            return prior.added_to(on_rows(Moments.at(design, state, grid), weights), state)

        tolerance = 1e-6 if done == _ROUNDS - 1 else 1e-3
        solution = minimise(design, state, objective, others, items_only=True, tolerance=tolerance)
        state = solution.state
    return solution, prior
