"""Priors on parameters and the ridge, as a penalty for the engine.

With n items, the ridge's strength × Σ_{i<j} (c_i − c_j)² equals strength × n × Σ (c_i − mean)²,
which is how it is computed.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ogive.calibration.constraints import Constraints
from ogive.calibration.model import Model
from ogive.calibration.settings import AUTO, by_selector
from ogive.common.arrays import Floats, Integers, Mask
from ogive.common.names import EVERY
from ogive.engine.curvature import row_information
from ogive.engine.likelihood import Likelihood, Problem, in_parts
from ogive.engine.parameters import HELD, ParameterMap
from ogive.engine.penalty import Floating, Penalty, Term
from ogive.engine.sample import Persons
from ogive.engine.shrinkage import Pool, PooledVariances, Shrinkage, UncertainAnchors, quadratic
from ogive.engine.solve import Solution, solve
from ogive.errors import OgiveError, one_of

WEAK = {
    "slope": ("normal", 1.4, 0.7),
    "intercept": ("normal", 0.0, 2.5),
    "guess": ("beta", 1.2, 5.0),
    "slip": ("beta", 1.5, 15.0),
    "guessers": ("beta", 1.5, 6.0),
    "asymmetry": ("normal", 0.0, 1.0),
}

RIDGED = ("guess", "slip", "guessers")

_EDGE = 1e-6
# Items of one type have a prior of their own from this number on.
_FEWEST_OF_A_TYPE = 10
# The usual guess, as a share of 1 / options: good distractors draw weak people.
_SHARE_OF_CHANCE = 0.85
# What holds a pool's centre to the usual one, in items that are known exactly. Each item adds to
# the hold on an asymptote, whose small biases in each item no number of items would mend.
_HOLD, _HOLD_OF_AN_ITEM = 0.25, 0.15
# The ridges that are tried, as the SD of the normal prior that each amounts to.
_RIDGE_SPREADS = (0.01, 0.02, 0.035, 0.05, 0.075, 0.11, 0.16, 0.25)


def normal(mean: float, sd: float, x: Floats) -> tuple[Floats, Floats, Floats]:
    z = (x - mean) / sd
    return z**2 / 2 + math.log(sd * math.sqrt(2 * math.pi)), z / sd, np.full(len(x), sd**-2)


def _lognormal(mean: float, sd: float, x: Floats) -> tuple[Floats, Floats, Floats]:
    cost, first, second = normal(mean, sd, np.log(x))
    return cost + np.log(x), (first + 1) / x, (second - first - 1) / x**2


def _beta(a: float, b: float, x: Floats) -> tuple[Floats, Floats, Floats]:
    low, high = np.maximum(x, 1e-100), np.maximum(1 - x, 1e-100)
    constant = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    cost = constant - (a - 1) * np.log(low) - (b - 1) * np.log(high)
    return cost, (b - 1) / high - (a - 1) / low, (a - 1) / low**2 + (b - 1) / high**2


class _Density(NamedTuple):
    cost: Callable[[float, float, Floats], tuple[Floats, Floats, Floats]]
    accepts: Callable[[float, float], bool]
    needs: str
    support: Callable[[float, float], tuple[float, float]]


_DENSITIES = {
    "normal": _Density(
        normal, lambda _, sd: sd > 0, "a mean and a positive SD", lambda *_: (-np.inf, np.inf)
    ),
    "lognormal": _Density(
        _lognormal,
        lambda _, sd: sd > 0,
        "the mean and positive SD of the logarithm",
        lambda *_: (_EDGE, np.inf),
    ),
    "beta": _Density(
        _beta,
        lambda a, b: a >= 1 and b >= 1,
        "two shapes of 1 or more",
        lambda a, b: (_EDGE * (a > 1), 1 - _EDGE * (b > 1)),
    ),
}


def pose(model: Model, sample: Persons) -> Problem:
    """The one way from a model and its persons to the engine's problem."""
    constraints = Constraints(model)
    priors, ridges = _prior_terms(constraints), _ridge_terms(constraints)
    parameters = constraints.parameter_map()
    parts = tuple(part for family in model.families for part in in_parts(*family))
    problem = Problem(sample, parts, parameters, model.entries.proportions, passages=model.passages)
    if model.settings.prior is None:
        return replace(problem, penalty=Penalty(ridges)) if ridges else problem
    follows = np.zeros((2, *model.start.shape))
    for family, rows in model.families:
        follows[:, rows, : len(family.parameters)] = np.array(family.scale_dependence)[:, None]
    follows *= parameters.private
    stretching, shifting = follows * ~model.anchored[:, None]
    floating = Floating(model.start, stretching, shifting, np.ones(len(model.start)))
    if model.settings.prior != AUTO:
        return replace(problem, penalty=Penalty(priors + ridges, None, floating))
    pooled = parameters.private & ~model.anchored[:, None]
    for ridge in ridges:
        rows = np.flatnonzero(ridge.weights)
        pooled[rows, ridge.columns[rows]] = False
    answers = np.append(model.entries.answers.sum(axis=1), np.zeros(len(model.groups)))
    variances, anchors = _pooled_variances(constraints), _anchors(model, parameters, follows)
    pools = tuple(_pools(model, pooled))
    effects = np.where(pooled.any(axis=1), model.entries.design_effect, 1.0)
    shrinkage = Shrinkage(pools, anchors, answers, stretching[:, 0].copy(), effects, variances)
    terms = (*ridges, shrinkage.soft_bound)
    if variances is not None:
        terms += (variances.term,)
        stretching[variances.weights > 0, variances.passages.column] = -2.0
    student = shrinkage.student(model.start.shape[1])
    return replace(problem, penalty=Penalty(terms, student, floating), shrinkage=shrinkage)


def _pooled_variances(constraints: Constraints) -> PooledVariances | None:
    if (passages := constraints.model.passages) is None:
        return None
    columns = np.full(len(passages.items), passages.column)
    weights = _term_on(constraints, passages.items, columns, None).weights
    return PooledVariances(passages, weights) if weights.sum() > 1.5 else None


def _pools(model: Model, pooled: Mask) -> Iterator[Pool]:
    """The items of a family with the same free parameters, by type where there are enough."""
    for family, items in model.families:
        parameters, infos = family.parameters, model.entries.recoding.entries
        by_chance, vanishes = np.array([(p.by_chance, p.vanishes) for p in parameters]).T
        types = Counter(infos[row].type for row in items.tolist())
        commonest, members = types.most_common(1)[0][0], defaultdict(list)
        bits = 1 << np.arange(len(parameters))
        for row, code in zip(
            items.tolist(), (pooled[items, : len(bits)] @ bits).tolist(), strict=True
        ):
            info = infos[row]
            kind = info.type if types[info.type] >= _FEWEST_OF_A_TYPE else commonest
            members[kind, family.has_several_peaks and info.options, code].append(row)
        for (_, options, code), rows in members.items():
            if code:
                centre, sd = np.array([p.usual or (p.start, p.radius / 2) for p in parameters]).T
                if options := options or model.settings.options:
                    centre[by_chance] = _SHARE_OF_CHANCE / options
                centre[vanishes] *= model.expects_guessing
                stretches, shifts = family.scale_dependence
                hold = _HOLD + _HOLD_OF_AN_ITEM * len(rows) * (1.0 - stretches - shifts)
                start = np.where(shifts, model.start[rows, : len(sd)].mean(axis=0), centre)
                # The information on slope and intercept falls with 1 − asymptote. By Laplace's
                # approximation that raises the asymptotes' centre above that of their modes.
                raised = sd**2 / _HOLD_OF_AN_ITEM * vanishes * model.expects_guessing
                centre += raised / (1.0 - centre * vanishes)
                table = np.array([centre, hold / sd**2, sd**2, start, sd**2])
                columns, copies = np.flatnonzero(bits & code), np.ones(len(rows))
                table = table.take(columns, axis=1)
                yield Pool(np.array(rows), columns, table[:3], table[3:], copies)


def _anchors(model: Model, parameters: ParameterMap, follows: Floats) -> UncertainAnchors | None:
    rows = np.flatnonzero(model.anchored & parameters.private.any(axis=1))
    if not len(rows):
        return None
    covariance = model.anchor_covariances[rows]
    precision = np.linalg.pinv(covariance, hermitian=True).astype(float)
    return UncertainAnchors(rows, model.start[rows], covariance, precision, *follows[:, rows])


def _prior_terms(constraints: Constraints) -> tuple[Term, ...]:
    """The priors' costs. The bounds in `constraints` shrink to where each prior is positive."""
    model, prior, terms = constraints.model, constraints.model.settings.prior, []
    named = {"weak": WEAK}.get(prior) if isinstance(prior, str) else prior
    for parameter, selector, asked in by_selector(named):
        if not model.has(parameter):
            continue
        density, numbers = _density(parameter, asked)
        rows, columns = model.cells(parameter, [selector])
        derived = parameter != model.stand_in(parameter)
        if derived and density is not _DENSITIES["normal"]:
            raise OgiveError(f"The prior on difficulty is {asked!r}. It must be a normal one.")
        lower, upper = density.support(*numbers)
        constraints.lower[rows, columns] = constraints.lower[rows, columns].clip(min=lower)
        constraints.upper[rows, columns] = constraints.upper[rows, columns].clip(max=upper)
        term = _term_on(constraints, rows, columns, partial(density.cost, *numbers))
        terms.append(term._replace(as_difficulty=derived))
    return tuple(terms)


def _term_on(constraints: Constraints, rows: Integers, columns: Integers, cost: Any) -> Term:
    """A cost that each free parameter among these cells pays once."""
    labels = constraints.labels[rows, columns]
    _, which, uses = np.unique(labels, return_inverse=True, return_counts=True)
    term = Term(cost, np.zeros(len(constraints.labels), int), np.zeros(len(constraints.labels)))
    term.columns[rows], term.weights[rows] = columns, (labels != HELD) / uses[which]
    return term


def _density(parameter: str, asked: Any) -> tuple[_Density, tuple[float, float]]:
    try:
        name, first, second = asked
        numbers = float(first), float(second)
    except (TypeError, ValueError):
        raise OgiveError(
            f'The prior on {parameter} is {asked!r}. Write it like ("normal", 0, 2), '
            '("lognormal", 0, 0.5) or ("beta", 5, 17).'
        ) from None
    density = _DENSITIES[one_of(name, _DENSITIES, "prior")]
    if not (np.isfinite(numbers).all() and density.accepts(*numbers)):
        raise OgiveError(f"The prior on {parameter} is {asked!r}. Give it {density.needs}.")
    return density, numbers


def _ridge_terms(constraints: Constraints) -> tuple[Term, ...]:
    """A term for each parameter that differs between items."""
    model, strength = constraints.model, constraints.model.settings.ridge
    cells = (model.cells(name, [EVERY]) for name in RIDGED if strength and model.has(name))
    terms = (_term_on(constraints, *where, None)._replace(centred=True) for where in cells)
    return _at_strength([term for term in terms if term.weights.sum() > 1.5], strength)


def _at_strength(terms: Any, strength: Any) -> tuple[Term, ...]:
    return tuple(
        term._replace(cost=partial(quadratic, float(strength) * term.weights.sum()))
        for term in terms
    )


def with_best_ridge(model: Model, sample: Persons, on_step: Callable[[], None]) -> Model:
    """The model with the strength under which the data are most probable."""

    def under(strength: float) -> Model:
        return replace(model, settings=replace(model.settings, ridge=strength))

    if not (terms := _ridge_terms(Constraints(under(1.0)))):
        return under(0.0)
    trials, start = [], model.start
    for spread in _RIDGE_SPREADS:
        strength = float(1 / (2 * spread**2 * max(term.weights.sum() for term in terms)))
        solution = solve(pose(under(strength), sample), start, search=False, on_step=on_step)
        start = solution.values
        trials.append((_log_evidence(terms, strength, solution), strength))
    return under(max(trials)[1])


def _log_evidence(terms: tuple[Term, ...], strength: float, fitted: Solution) -> float:
    """Laplace's approximation, up to a constant, with the ridge read as a normal prior."""
    likelihood = Likelihood(fitted.problem, fitted.grid)
    point = likelihood.at(fitted.free)
    ridge = Penalty(_at_strength(terms, strength)).at(point.values)
    assert point.cost is not None
    blocks = row_information(likelihood, point) + point.cost.curvature - ridge.curvature
    variances = fitted.problem.parameters.variances(blocks)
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
