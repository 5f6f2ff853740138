"""The second stage: each item again, under a distribution of slopes learnt from the bank.

This is empirical Bayes in the normal hierarchical model (Gelman et al., Bayesian Data Analysis),
on uⱼ = asinh(slopeⱼ·σ / 1.5), where σ is the groups' average SD:

    ûⱼ ~ N(uⱼ, vⱼ)        uⱼ ~ N(m, τ²)
    p(τ | û) ∝ (Σ wⱼ)^-½ · Π wⱼ^½ · exp(−½ Σ wⱼ (ûⱼ − m̂)²)

with wⱼ = 1 / (τ² + vⱼ) and m̂ = Σ wⱼûⱼ / Σ wⱼ. ûⱼ and vⱼ come from a Gauss-Newton step without the
prior. Each pass adds Σ (uⱼ − m)² / τⱼ² to the weighted squares, minimises over the items, and
learns m and τ again. τⱼ is τ, widened for a slope that lies far out.
"""

from collections.abc import Callable

import numpy as np

from ogive.bank.model import BankModel, BankParameters
from ogive.bank.moments import Quadratic, RowMoments, on_rows
from ogive.bank.solver import Minimum, WeakPriors, conjugate_gradients, minimise
from ogive.bank.system import ChainRule, NormalEquations
from ogive.common.arrays import Floats

# The prior is normal in asinh(slope / _SLOPE_UNIT): like the logarithm for steep slopes, and still
# defined for the flat or negative slope of a faulty item.
_SLOPE_UNIT = 1.5
_FIRST_CENTRE, _FIRST_SPREAD = 0.9, 0.35
_SPREADS = np.geomspace(0.02, 3.0, 80)
# In standard deviations from the centre.
_TYPICAL, _OUTLYING = 2.5, 3.5
_TOLERANCES = (1e-3, 1e-3, 1e-6)


def shrink(
    model: BankModel,
    state: BankParameters,
    moments: Callable[[BankParameters], RowMoments],
    others: WeakPriors,
) -> tuple[Minimum, Floats]:
    """The solution, and the prior's information on each curve's slope.

    The guesses and groups stay: estimated along with this prior, they would be biased by it.
    """
    prior = _SlopeDistribution(model, state)
    for tolerance in _TOLERANCES:
        weights = prior.learn(moments(state), state)

        def objective(state: BankParameters, weights: Floats = weights) -> Quadratic:
            return prior.added_to(on_rows(moments(state), weights), state)

        solution = minimise(model, state, objective, others, items_only=True, tolerance=tolerance)
        state = solution.state
    return solution, prior.curvature(state)


class _SlopeDistribution:
    def __init__(self, model: BankModel, state: BankParameters) -> None:
        self._model, self._unit = model, _SLOPE_UNIT / state.sd.mean()
        self._unshrunk, self._least_residuals = self._transformed(state)[0], np.zeros(0)
        self._usual = self._model.in_bank.copy()
        self._centre = _FIRST_CENTRE
        self._precision = self._usual / _FIRST_SPREAD**2

    def _transformed(self, state: BankParameters) -> tuple[Floats, Floats]:
        """The values and their derivatives."""
        return np.arcsinh(state.slope / self._unit), 1.0 / np.hypot(self._unit, state.slope)

    def curvature(self, state: BankParameters) -> Floats:
        return self._precision * self._transformed(state)[1] ** 2

    def added_to(self, quadratic: Quadratic, state: BankParameters) -> Quadratic:
        home = self._model.home
        value, rate = self._transformed(state)
        offset, sd = value - self._centre, state.sd[self._model.sittings.sitting[home]]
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

    def learn(self, moments: RowMoments, state: BankParameters) -> Floats:
        """The rows' weights. The first pass only records the fit: unshrunk slopes are too noisy."""
        if len(self._least_residuals):
            self._update(moments, state)
        else:
            self._least_residuals = moments.residuals
        return moments.precision

    def _update(self, moments: RowMoments, state: BankParameters) -> None:
        """Empirical Bayes, with each slope's likelihood taken as normal near its present value."""
        data, chain = on_rows(moments, moments.precision), ChainRule.at(self._model, state, True)
        system = NormalEquations(chain, data.information, np.zeros(chain.size))
        # Slopes that rise together raise the totals too. A step blind to that would overshoot.
        whole = conjugate_gradients(
            lambda vector: chain.collect(data.product(chain.expand(vector))),
            system.solve,
            -chain.collect(data.gradient),
        )
        step = chain.split(whole)[0][:, 0]
        value, rate = self._transformed(state)
        # A slope that is plainly not of the family, as of a miskeyed item, is hardly pulled.
        chi_square = self._lost_fit(moments) + self._precision * (value - self._centre) ** 2
        self._usual &= chi_square <= max(_OUTLYING**2, float(np.median(chi_square[self._usual])))
        estimate, variance = value + rate * step, system.curve_inverse[:, 0, 0] * rate**2
        self._centre, spread = _posterior_means(estimate[self._usual], variance[self._usual])
        distance = np.maximum(np.abs(self._unshrunk - self._centre), spread)
        # Heavy tails: past the typical distance, the pull fades.
        apart = np.abs(estimate - self._centre) / np.sqrt(spread**2 + variance)
        eased = spread * np.maximum(apart / _TYPICAL, 1.0)
        self._precision = self._model.in_bank / np.where(self._usual, eased, distance) ** 2

    def _lost_fit(self, moments: RowMoments) -> Floats:
        """How much shrinking has added to each curve's sum of squares."""
        now, least = (
            np.einsum("ra,rab,rb->r", residuals, moments.precision, residuals)
            for residuals in (moments.residuals, self._least_residuals)
        )
        return np.bincount(self._model.curve, now - least).astype(float)


def _posterior_means(estimate: Floats, variance: Floats) -> tuple[float, float]:
    """The mean and SD of the true values: their posterior means, under flat priors."""
    precision = 1.0 / (_SPREADS[:, None] ** 2 + variance)
    total = precision.sum(axis=1)
    centre = precision @ estimate / total
    misfit = precision @ estimate**2 - total * centre**2 - np.log(precision).sum(axis=1)
    score = np.log(_SPREADS) - 0.5 * (misfit + np.log(total))
    posterior = np.exp(score - score.max())
    posterior /= posterior.sum()
    return float(centre @ posterior), float(_SPREADS @ posterior)
