"""The ridge on pairwise differences of guessing and slipping parameters.

With n items, strength × Σ_{i<j} (c_i − c_j)² equals strength × n × Σ (c_i − mean)², which is how
it is computed.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ogive.calibration.constraints import Constraints
from ogive.calibration.priors import term_on
from ogive.calibration.settings import EVERY
from ogive.common.arrays import Floats
from ogive.engine.curvature import row_information
from ogive.engine.likelihood import Likelihood, Problem
from ogive.engine.penalty import Term
from ogive.engine.solve import Solution, solve
from ogive.engine.steps import invert_blocks

PARAMETERS = ("guess", "slip", "guessers")

# The strengths that are tried, as the SD of the normal prior that each amounts to.
_SPREADS = (0.01, 0.02, 0.035, 0.05, 0.075, 0.11, 0.16, 0.25)


def _cost(weight: float, distance: Floats) -> tuple[Floats, Floats, Floats]:
    return weight * distance**2, 2 * weight * distance, np.full(len(distance), 2 * weight)


def ridge_terms(constraints: Constraints) -> list[Term]:
    """A term for each parameter that differs between items; `with_ridge` gives it its strength."""
    layout = constraints.layout
    cells = (layout.cells(parameter, [EVERY]) for parameter in PARAMETERS if layout.has(parameter))
    terms = (term_on(constraints, *where, None)._replace(centred=True) for where in cells)
    return [term for term in terms if term.weights.sum() > 1.5]


def with_ridge(problem: Problem, terms: list[Term], strength: float) -> Problem:
    costs = (term._replace(cost=partial(_cost, strength * term.weights.sum())) for term in terms)
    return replace(problem, terms=(*problem.terms, *costs))


def choose_strength(
    problem: Problem, terms: list[Term], start: Floats, on_step: Callable[[], None]
) -> tuple[float, Floats]:
    """The strength under which the data are most probable, and the values fitted under it."""
    trials = []
    for spread in _SPREADS:
        strength = float(1 / (2 * spread**2 * max(term.weights.sum() for term in terms)))
        solution = solve(with_ridge(problem, terms, strength), start, search=False, on_step=on_step)
        start = solution.values
        trials.append((_log_evidence(problem, terms, strength, solution), strength, start))
    return max(trials, key=lambda trial: trial[0])[1:]


def _log_evidence(problem: Problem, terms: list[Term], strength: float, fitted: Solution) -> float:
    """Laplace's approximation, up to a constant, with the ridge read as a normal prior."""
    likelihood, parameters = Likelihood(problem, fitted.grid), problem.parameters
    blocks = row_information(likelihood, likelihood.at(fitted.free))
    variances = invert_blocks(blocks, parameters.private, parameters.cell_limits.stride)
    evidence = fitted.objective
    for term in terms:
        rows = np.flatnonzero(term.weights)
        own = variances[rows, term.columns[rows], term.columns[rows]]
        precision, own = 2 * strength * term.weights.sum(), own[own > 0]
        if len(own):
            # The common mean is estimated too, which gives one degree of freedom back.
            evidence -= np.log1p(1 / (own * precision)).sum() / 2
            evidence -= np.log((1 / (own + 1 / precision)).sum()) / 2
    return evidence
