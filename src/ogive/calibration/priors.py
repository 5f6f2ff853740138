"""Priors on parameters, as costs for the engine."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ogive.calibration.constraints import Constraints
from ogive.calibration.settings import by_selector
from ogive.common.arrays import Floats, Integers
from ogive.engine.parameters import HELD
from ogive.engine.penalty import Term
from ogive.errors import OgiveError, one_of

WEAK = {
    "slope": ("normal", 1.4, 0.7),
    "intercept": ("normal", 0.0, 2.5),
    "guess": ("beta", 1.2, 5.0),
    "slip": ("beta", 1.5, 15.0),
    "guessers": ("beta", 1.5, 6.0),
    "asymmetry": ("normal", 0.0, 1.0),
}

_EDGE = 1e-6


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


def named_priors(prior: str | Mapping[str, Any] | None) -> Mapping[str, Any]:
    if prior is None or isinstance(prior, Mapping):
        return prior or {}
    one_of(prior, ["weak"], "set of priors")
    return WEAK


def prior_terms(prior: str | Mapping[str, Any] | None, constraints: Constraints) -> list[Term]:
    """The priors' costs. The bounds in `constraints` shrink to where each prior is positive."""
    layout, terms = constraints.layout, []
    for parameter, selector, wish in by_selector(named_priors(prior)):
        if not layout.has(parameter):
            continue
        density, numbers = _density(parameter, wish)
        rows, columns = layout.cells(parameter, [selector])
        derived = parameter != layout.stand_in(parameter)
        if derived and density is not _DENSITIES["normal"]:
            raise OgiveError(f"The prior on difficulty is {wish!r}. It must be a normal one.")
        lower, upper = density.support(*numbers)
        constraints.lower[rows, columns] = constraints.lower[rows, columns].clip(min=lower)
        constraints.upper[rows, columns] = constraints.upper[rows, columns].clip(max=upper)
        term = term_on(constraints, rows, columns, partial(density.cost, *numbers))
        terms.append(term._replace(as_difficulty=derived))
    return terms


def term_on(constraints: Constraints, rows: Integers, columns: Integers, cost: Any) -> Term:
    """A cost that each free parameter among these cells pays once."""
    labels = constraints.labels[rows, columns]
    _, which, uses = np.unique(labels, return_inverse=True, return_counts=True)
    term = Term(cost, np.zeros(len(constraints.labels), int), np.zeros(len(constraints.labels)))
    term.columns[rows], term.weights[rows] = columns, (labels != HELD) / uses[which]
    return term


def _density(parameter: str, wish: Any) -> tuple[_Density, tuple[float, float]]:
    try:
        name, first, second = wish
        numbers = float(first), float(second)
    except (TypeError, ValueError):
        raise OgiveError(
            f'The prior on {parameter} is {wish!r}. Write it like ("normal", 0, 2), '
            '("lognormal", 0, 0.5) or ("beta", 5, 17).'
        ) from None
    density = _DENSITIES[one_of(name, _DENSITIES, "prior")]
    if not (np.isfinite(numbers).all() and density.accepts(*numbers)):
        raise OgiveError(f"The prior on {parameter} is {wish!r}. Give it {density.needs}.")
    return density, numbers
