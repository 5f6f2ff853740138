"""The second stage: each item again, under a distribution of slopes learnt from the bank."""

import numpy as np

from ogive.bank.design import Design, State
from ogive.bank.moments import Grid, Moments
from ogive.bank.objectives import Quadratic, on_rows
from ogive.bank.solver import Prior, Solution, conjugate_gradients, minimise
from ogive.bank.system import Chain, System
from ogive.common.arrays import Floats

# The prior is normal in asinh(slope / _KNEE): like the logarithm for steep slopes, and still
# defined for the flat or negative slope of a faulty item.
_KNEE = 1.5
_FIRST_CENTRE, _FIRST_SPREAD = 0.9, 0.35
_SPREADS = np.geomspace(0.02, 3.0, 80)
# In standard deviations from the centre.
_TYPICAL, _OUTLYING = 2.5, 3.5
_TOLERANCES = (1e-3, 1e-3, 1e-6)


def shrink(design: Design, state: State, grid: Grid, others: Prior) -> tuple[Solution, Floats]:
    """The solution, and the prior's information on each curve's slope.

    The guesses and groups stay: estimated along with this prior, they would be biased by it.
    """
    prior = _SlopePrior(design, state)
    for tolerance in _TOLERANCES:
        weights = prior.learn(Moments.at(design, state, grid), state)

        def objective(state: State, weights: Floats = weights) -> Quadratic:
            return prior.added_to(on_rows(Moments.at(design, state, grid), weights), state)

        solution = minimise(design, state, objective, others, items_only=True, tolerance=tolerance)
        state = solution.state
    return solution, prior.curvature(state)


class _SlopePrior:
    def __init__(self, design: Design, state: State) -> None:
        self._design, self._knee = design, _KNEE / state.sd.mean()
        self._unshrunk, self._least_residuals = self._transformed(state)[0], np.zeros(0)
        self._usual = self._design.in_bank.copy()
        self._centre = _FIRST_CENTRE
        self._precision = self._usual / _FIRST_SPREAD**2

    def _transformed(self, state: State) -> tuple[Floats, Floats]:
        """The values and their derivatives."""
        return np.arcsinh(state.slope / self._knee), 1.0 / np.hypot(self._knee, state.slope)

    def curvature(self, state: State) -> Floats:
        return self._precision * self._transformed(state)[1] ** 2

    def added_to(self, quadratic: Quadratic, state: State) -> Quadratic:
        home = self._design.home
        value, rate = self._transformed(state)
        offset, sd = value - self._centre, state.sd[self._design.sittings.sitting[home]]
        curvature = self.curvature(state) / sd**2
        gradient, information = quadratic.gradient.copy(), quadratic.information.copy()
        gradient[home, 0] += self._precision * offset * rate / sd
        information[home, 0, 0] += curvature

        def product(step: Floats) -> Floats:
            result = quadratic.product(step)
            result[home, 0] += curvature * step[home, 0]
            return result

        cost = quadratic.cost + float(self._precision @ offset**2)
        return Quadratic(cost, gradient, information, product)

    def learn(self, moments: Moments, state: State) -> Floats:
        """The rows' weights. Unshrunk slopes are too wild to learn from: they only set the bar."""
        if len(self._least_residuals):
            self._update(moments, state)
        else:
            self._least_residuals = moments.residuals
        return moments.precision

    def _update(self, moments: Moments, state: State) -> None:
        """Empirical Bayes, with each slope's likelihood taken as normal near its present value."""
        data, chain = on_rows(moments, moments.precision), Chain.at(self._design, state, True)
        system = System(chain, data.information, np.zeros(chain.size))
        # Slopes that rise together raise the totals too. A step blind to that would overshoot.
        whole = conjugate_gradients(
            lambda vector: chain.collect(data.product(chain.expand(vector))),
            system.solve,
            -chain.collect(data.gradient),
        )
        step = chain.split(whole)[0][:, 0]
        value, rate = self._transformed(state)
        # A slope that is plainly not of the family, as of a miskeyed item, is hardly pulled.
        strain = self._lost_fit(moments) + self._precision * (value - self._centre) ** 2
        self._usual &= strain <= max(_OUTLYING**2, float(np.median(strain[self._usual])))
        estimate, variance = value + rate * step, system.curve_inverse[:, 0, 0] * rate**2
        self._centre, spread = _most_likely(estimate[self._usual], variance[self._usual])
        distance = np.maximum(np.abs(self._unshrunk - self._centre), spread)
        # Heavy tails: past the typical distance, the pull fades.
        apart = np.abs(estimate - self._centre) / np.sqrt(spread**2 + variance)
        eased = spread * np.maximum(apart / _TYPICAL, 1.0)
        self._precision = self._design.in_bank / np.where(self._usual, eased, distance) ** 2

    def _lost_fit(self, moments: Moments) -> Floats:
        """How much shrinking has added to each curve's sum of squares."""
        now, least = (
            np.einsum("ra,rab,rb->r", residuals, moments.precision, residuals)
            for residuals in (moments.residuals, self._least_residuals)
        )
        return np.bincount(self._design.curve, now - least).astype(float)


def _most_likely(estimate: Floats, variance: Floats) -> tuple[float, float]:
    """The mean and SD of the true values: their posterior means, under flat priors."""
    precision = 1.0 / (_SPREADS[:, None] ** 2 + variance)
    total = precision.sum(axis=1)
    centre = precision @ estimate / total
    misfit = precision @ estimate**2 - total * centre**2 - np.log(precision).sum(axis=1)
    score = np.log(_SPREADS) - 0.5 * (misfit + np.log(total))
    belief = np.exp(score - score.max())
    return float(np.average(centre, weights=belief)), float(np.average(_SPREADS, weights=belief))
