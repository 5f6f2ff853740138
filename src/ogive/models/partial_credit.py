"""Items with several points: the partial credit models and the graded response model."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from ogive.common.arrays import Floats
from ogive.models.family import (
    INTERCEPT,
    SLOPE,
    Columns,
    Family,
    Parameter,
    difficulty_of,
    logistic,
    marginal_intercept,
    rescale_line,
)


class Polytomous(Family):
    """A slope and an intercept for each point, reported as steps on the ability scale.

    `step1`, `step2`, … are −intercept / slope for each point, and `difficulty` is their mean.
    A subclass is made from its number of categories.
    """

    binary: str
    """The model that it comes to with one point."""

    @abstractmethod
    def _intercepts(self, values: Floats) -> Floats:
        """Items × points."""

    @abstractmethod
    def _values(self, slope: Floats, intercepts: Floats) -> Floats:
        """The inverse of `_intercepts`."""

    def columns(self, values: Floats) -> dict[str, Floats]:
        slope, intercepts = values[:, 0], self._intercepts(values)
        steps = difficulty_of(slope[:, None], intercepts)
        return {
            "slope": slope,
            "difficulty": steps.mean(axis=1),
            "intercept": intercepts.mean(axis=1),
            **{f"step{point}": step for point, step in enumerate(steps.T, start=1)},
        }

    def values_from(self, columns: Columns) -> Floats:
        steps = np.column_stack([columns[f"step{point}"] for point in range(1, self.categories)])
        return self._values(columns["slope"], -columns["slope"][:, None] * steps)


class PartialCredit(Polytomous):
    """The GPCM (Muraki, 1992): P(k) / P(k − 1) = exp(slope·(θ − step k))."""

    name, binary = "GPCM", "2PL"
    nested: tuple[str, ...] = ("PCM", "SGPCM")
    equation = "P(k) / P(k − 1) = exp(slope·(θ − step k))"
    slope = replace(SLOPE, start=1.0)

    def __init__(self, categories: int) -> None:
        self.categories = categories
        intercepts = (replace(INTERCEPT, name=f"intercept{k}") for k in range(1, categories))
        self.parameters = (self.slope, *intercepts)

    def probabilities(self, values: Floats, theta: Floats) -> Floats:
        line = values[:, :1] * theta
        logits = np.zeros((len(values), self.categories, line.shape[1]))
        np.cumsum(line[:, None] + values[:, 1:, None], axis=1, out=logits[:, 1:])
        odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -200.0))
        return odds / odds.sum(axis=1, keepdims=True)

    def evaluate(self, values: Floats, theta: Floats) -> tuple[Floats, Floats]:
        probabilities = self.probabilities(values, theta)
        above_zero = probabilities[:, 1:]
        at_least = np.cumsum(above_zero[:, ::-1], axis=1)[:, ::-1]
        reaches = np.triu(np.ones((self.categories - 1,) * 2))[:, :, None]
        derivatives = np.empty((len(values), self.categories, *above_zero.shape[1:]))
        derivatives[:, 1:] = above_zero[:, None] * (reaches - at_least[:, :, None])
        derivatives[:, 0] = derivatives[:, 1:].sum(axis=1) * theta[..., None, :]
        return probabilities, derivatives

    def starts(self, proportions: Floats, **constants: Floats) -> Floats:
        values = super().starts(proportions, **constants)
        values[:, 1:] = np.diff(np.log(proportions + 0.002), axis=1)
        return values

    def _intercepts(self, values: Floats) -> Floats:
        return values[:, 1:]

    def _values(self, slope: Floats, intercepts: Floats) -> Floats:
        return np.column_stack([slope, intercepts])

    def rescaled(self, values: Floats, unit: float, origin: float) -> Floats:
        return rescale_line(values, unit, origin, slice(1, None))


class RaschPartialCredit(PartialCredit):
    """The PCM (Masters, 1982): the GPCM with a slope of 1."""

    name, binary = "PCM", "Rasch"
    nested: tuple[str, ...] = ("RSM", "SPCM")
    equation = "P(k) / P(k − 1) = exp(θ − step k)"
    slope = replace(SLOPE, start=1.0, fixed=True)


class Graded(Polytomous):
    """The GRM (Samejima, 1969): P(k or more) = Ψ(slope·(θ − step k)).

    Each intercept after the first is held as its gap below the one before, so that simple bounds
    keep them in order.
    """

    name, binary = "GRM", "2PL"
    equation = "P(k or more) = Ψ(slope·(θ − step k))"

    def __init__(self, categories: int) -> None:
        self.categories = categories
        gaps = (
            Parameter(f"gap{point}", 1e-6, 60.0, usual=(1.5, 0.8)) for point in range(2, categories)
        )
        self.parameters = (SLOPE, replace(INTERCEPT, name="intercept1"), *gaps)

    def probabilities(self, values: Floats, theta: Floats) -> Floats:
        return self._curves(values, theta)[0]

    def _curves(self, values: Floats, theta: Floats) -> tuple[Floats, Floats]:
        line = values[:, :1] * theta
        at_least, under = logistic(line[:, None] + self._intercepts(values)[:, :, None])
        # Ψ(x) − Ψ(y) as a product, which loses no digits in the tails.
        between = at_least[:, :-1] * under[:, 1:] * -np.expm1(-values[:, 2:, None])
        return np.concatenate([under[:, :1], between, at_least[:, -1:]], axis=1), at_least * under

    def evaluate(self, values: Floats, theta: Floats) -> tuple[Floats, Floats]:
        probabilities, density = self._curves(values, theta)
        # Row j: how the intercept of each point moves with parameter j + 1.
        moves = -np.triu(np.ones((self.categories - 1,) * 2))
        moves[0] = 1.0
        derivatives = np.empty((len(values), self.categories, *density.shape[1:]))
        derivatives[:, 1:] = moves[:, :, None] * density[:, None]
        derivatives[:, 0] = density * theta[..., None, :]
        derivatives[:, :, :-1] -= derivatives[:, :, 1:].copy()
        return probabilities, derivatives

    def starts(self, proportions: Floats, **constants: Floats) -> Floats:
        at_least = 1.0 - np.cumsum(proportions, axis=1)[:, :-1]
        slope = np.full(len(proportions), SLOPE.start)
        values = self._values(slope, marginal_intercept(at_least, SLOPE.start))
        values[:, 2:] = values[:, 2:].clip(min=0.02)
        return values

    def _intercepts(self, values: Floats) -> Floats:
        return 2.0 * values[:, 1:2] - np.cumsum(values[:, 1:], axis=1)

    def _values(self, slope: Floats, intercepts: Floats) -> Floats:
        return np.column_stack([slope, intercepts[:, 0], -np.diff(intercepts, axis=1)])

    def rescaled(self, values: Floats, unit: float, origin: float) -> Floats:
        return rescale_line(values, unit, origin, slice(1, 2))
