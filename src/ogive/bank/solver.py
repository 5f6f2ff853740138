"""Gauss-Newton steps, found by conjugate gradients, with a damping for each curve.

A curve moves in its loading and threshold (as in factor analysis) in its home sitting. The
statistics are nearly linear in those, and the unit and origin of the scale do not matter to them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ogive.bank.model import BankModel, BankParameters, D, factor_form, line_form
from ogive.bank.moments import Quadratic
from ogive.bank.system import ChainRule, NormalEquations
from ogive.common.arrays import Floats
from ogive.common.progress import progress

HIGHEST_GUESS = 0.95

_LONGEST_MOVES = np.array([0.4, 1.0])
_LEAST_DAMPING = 1e-2
_MOST_STEPS = 300
_MOST_PRODUCTS = 30


class WeakPriors(NamedTuple):
    """Normal priors on `BankParameters.groups` and on the estimated guesses."""

    centre: Floats
    precision: Floats
    guess_centre: Floats
    guess_precision: float

    def diagonal(self, chain: ChainRule) -> Floats:
        return chain.vector(self.precision, self.guess_precision)


class Minimum(NamedTuple):
    state: BankParameters
    cost: float
    converged: bool


def minimise(
    model: BankModel,
    state: BankParameters,
    objective: Callable[[BankParameters], Quadratic],
    prior: WeakPriors,
    *,
    items_only: bool = False,
    tolerance: float = 1e-6,
) -> Minimum:
    """Stop when a step promises less than `tolerance` of the cost."""
    chain = ChainRule.at(model, state, items_only)

    def visit(state: BankParameters) -> _Iterate:
        return _Iterate.at(chain.moved(state), state, objective(state), prior)

    point, damping, length = visit(state), np.full(len(model.home), _LEAST_DAMPING), 1.0
    with progress("Calibrating the bank") as advance:
        for _ in range(_MOST_STEPS):
            step = _newton_step(point, damping)
            if -point.gradient @ step < tolerance * (1.0 + point.cost) or length < 1e-6:
                return Minimum(point.state, point.cost, length >= 1e-6)
            trial = visit(_moved(point, length * step))
            damping = _adapted(damping, point, trial, length)
            if trial.cost < point.cost:
                point, length = trial, min(1.0, 2.0 * length)
            else:
                length /= 2.0
            advance()
    return Minimum(point.state, point.cost, False)


@dataclass(frozen=True)
class _Iterate:
    chain: ChainRule
    state: BankParameters
    quadratic: Quadratic
    diagonal: Floats
    cost: float
    gradient: Floats
    lines: Floats
    """Of each curve's home row."""
    to_factors: Floats
    """Curves × 2 × 2: the derivatives of the factor form with respect to the line."""
    factor_gradient: Floats

    @classmethod
    def at(
        cls, chain: ChainRule, state: BankParameters, quadratic: Quadratic, prior: WeakPriors
    ) -> "_Iterate":
        model, diagonal = chain.model, prior.diagonal(chain)
        offset = chain.vector(
            state.groups - prior.centre, state.guesses(model) - prior.guess_centre
        )
        cost = quadratic.cost + float(diagonal @ offset**2)
        gradient = chain.collect(quadratic.gradient) + diagonal * offset
        lines, home = state.lines(model)[model.home], model.sittings.sitting[model.home]
        size = np.hypot(D, lines[:, 0])
        shear = lines[:, 0] * lines[:, 1] / size**2
        cells = [(D / size) ** 2, np.zeros(len(size)), -shear, np.ones(len(size))]
        to_factors = (np.column_stack(cells) / size[:, None]).reshape(-1, 2, 2)
        on_slope, on_intercept = chain.split(gradient)[0].T
        on_line = (on_slope - state.mean[home] * on_intercept) / state.sd[home]
        on_loading = (on_line + shear * on_intercept) / to_factors[:, 0, 0]
        on_factors = np.column_stack([on_loading, on_intercept * size])
        return cls(chain, state, quadratic, diagonal, cost, gradient, lines, to_factors, on_factors)


def _newton_step(point: _Iterate, damping: Floats) -> Floats:
    chain, damped = point.chain, np.zeros(point.quadratic.information.shape)
    damped[chain.model.home, :2, :2] = _damping_blocks(point, damping)
    information = point.quadratic.information + damped
    # A speed of 0 that would fall further is held.
    stuck = chain.vector((point.state.groups <= 0.0) * np.array([0.0, 0.0, 1.0]))
    diagonal = point.diagonal + 1e9 * stuck * point.gradient.clip(0.0)
    system = NormalEquations(chain, information, diagonal)
    directions, left = _free_guesses(point, system)
    spread = np.linalg.inv(left) @ directions

    def multiply(vector: Floats) -> Floats:
        step = chain.expand(vector)
        result = point.quadratic.product(step) + np.einsum("rij,rj->ri", damped, step)
        return chain.collect(result) + system.diagonal * vector

    def precondition(vector: Floats) -> Floats:
        return system.solve(vector) + (directions @ vector) @ spread

    return conjugate_gradients(multiply, precondition, -point.gradient)


def _damping_blocks(point: _Iterate, damping: Floats) -> Floats:
    """The damping on each home line; strong enough to hold a curve that presses on a limit."""
    model, factors = point.chain.model, factor_form(point.lines)
    pressing = (np.abs(factors) > model.limits - 1e-9) & (factors * point.factor_gradient < 0.0)
    strength = damping[:, None] + pressing * 1e7 * np.abs(point.factor_gradient)
    strength[model.anchored[model.home]] = 0.0
    return point.to_factors.mT @ (strength[:, :, None] * point.to_factors)


def _free_guesses(point: _Iterate, system: NormalEquations) -> tuple[Floats, Floats]:
    """The profile of those guesses that do not press on 0 or on their upper limit."""
    directions, left = system.guess_profile
    values = point.state.guesses(point.chain.model)[: len(left)]
    rising = directions @ point.gradient < 0.0
    free = np.where(rising, values < HIGHEST_GUESS, values > 0.0)
    return directions[free], left[np.ix_(free, free)]


def conjugate_gradients(
    multiply: Callable[[Floats], Floats], precondition: Callable[[Floats], Floats], right: Floats
) -> Floats:
    solution, direction = np.zeros(len(right)), precondition(right)
    first = size = right @ direction
    for _ in range(_MOST_PRODUCTS):
        if size <= 1e-3 * first:
            break
        pushed = multiply(direction)
        length = size / (direction @ pushed)
        solution, right = solution + length * direction, right - length * pushed
        eased = precondition(right)
        size, before = right @ eased, size
        direction = eased + size / before * direction
    return solution


def _moved(point: _Iterate, step: Floats) -> BankParameters:
    chain, model = point.chain, point.chain.model
    shift = chain.expand(step)[model.home]
    guess = (point.lines[:, 2] + shift[:, 2] * model.in_bank).clip(0.0, HIGHEST_GUESS)
    move = np.einsum("cij,cj->ci", point.to_factors, shift[:, :2])
    move /= np.maximum(np.abs(move / _LONGEST_MOVES).max(axis=1, keepdims=True), 1.0)
    lines = line_form((factor_form(point.lines) + move).clip(-model.limits, model.limits))
    groups = point.state.groups.copy()
    reach = np.array([3.0 * point.state.sd.max(), 1.0, 1.0])[: chain.width]
    groups[:, : chain.width] += chain.split(step)[1].clip(-reach, reach)
    groups[:, 2] = np.maximum(groups[:, 2], 0.0)
    return BankParameters.from_lines(model, np.column_stack([lines, guess]), groups)


def _adapted(damping: Floats, point: _Iterate, trial: _Iterate, length: float) -> Floats:
    """Each curve's damping stands in for the curvature that Gauss-Newton missed on its move."""
    move = factor_form(trial.lines) - factor_form(point.lines)
    overshoot = trial.factor_gradient - (1.0 - length) * point.factor_gradient
    missed = (overshoot * move).sum(axis=1) / ((move**2).sum(axis=1) + 1e-12)
    return np.maximum(damping + missed, np.maximum(damping / 10.0, _LEAST_DAMPING))
