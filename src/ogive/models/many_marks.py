"""Items with many marks: partial credit models whose steps lie on a curve."""

from dataclasses import replace

import numpy as np

from ogive.common.arrays import Floats
from ogive.models.family import INTERCEPT, SLOPE, Parameter, rescale_line
from ogive.models.partial_credit import PartialCredit, RaschPartialCredit

MANY_MARKS = 8
"""From this top mark on, an item's steps lie on a curve unless a model with free steps is named."""


class SmoothPartialCredit(PartialCredit):
    """The GPCM with three parameters, however many marks there are. Out of m,

        P(k) ∝ C(m, k)^spacing · exp(k·(slope·θ + intercept)).

    At a spacing of 1 the mark is the number right in m tries at a 2PL item. Above that the marks
    of one ability lie closer together, and below it they pile up at 0 and m.
    """

    name = "SGPCM"
    nested: tuple[str, ...] = ("SPCM",)
    equation = "P(k) / P(k − 1) = ((m − k + 1) / k)^spacing · exp(slope·(θ − difficulty))"
    has_free_steps = False

    def __init__(self, categories: int) -> None:
        self.categories, marks = categories, np.arange(1, categories)
        self._log_ratios = np.log(marks[::-1] / marks)
        # Parameters × categories: what each multiplies in the logit, apart from θ.
        self._terms = np.pad([marks, marks, self._log_ratios.cumsum()], ((0, 0), (1, 0)))
        # A slope is for one mark. The same essay out of 100 has a fifth of that out of 20.
        size = 1.0 if self.slope.fixed else min(1.0, 12 / marks[-1])
        free = replace(SLOPE, start=size, radius=2 * size, usual=(0.8 * size, 0.4 * size))
        spacing = Parameter("spacing", -10.0, 60.0, size, 2 * size, (1.2 * size, size))
        self.parameters = (self.slope if self.slope.fixed else free, INTERCEPT, spacing)

    def probabilities(self, values: Floats, theta: Floats) -> Floats:
        return super().probabilities(
            np.column_stack([values[:, 0], self._intercepts(values)]), theta
        )

    def evaluate(self, values: Floats, theta: Floats) -> tuple[Floats, Floats]:
        probabilities = self.probabilities(values, theta)
        expected = (self._terms @ probabilities)[:, :, None]
        derivatives = probabilities[:, None, 1:] * (self._terms[:, 1:, None] - expected)
        derivatives[:, 0] *= theta[..., None, :]
        return probabilities, derivatives

    def starts(self, proportions: Floats, **constants: Floats) -> Floats:
        """From the marks' mean and variance, which is about binomial over the spacing."""
        top, marks = self.categories - 1, np.arange(self.categories)
        mean = proportions @ marks
        share = (mean / top).clip(0.01, 0.99)
        variance = (proportions @ marks**2 - mean**2).clip(min=1.0)
        spacing = 1.5 * top * share * (1 - share) / variance
        slope = np.ones(len(mean)) if self.slope.fixed else variance**-0.5
        return np.column_stack([slope, spacing * np.log(share / (1 - share)), spacing])

    def columns(self, values: Floats) -> dict[str, Floats]:
        columns = super().columns(values)
        line = {name: columns[name] for name in ("slope", "difficulty", "intercept")}
        return line | {"spacing": values[:, 2]} | columns

    def _intercepts(self, values: Floats) -> Floats:
        return values[:, 1:2] + values[:, 2:3] * self._log_ratios

    def _values(self, slope: Floats, intercepts: Floats) -> Floats:
        spacing = intercepts @ self._log_ratios / (self._log_ratios @ self._log_ratios)
        return np.column_stack([slope, intercepts.mean(axis=1), spacing])

    def rescaled(self, values: Floats, unit: float, origin: float) -> Floats:
        return rescale_line(values, unit, origin, slice(1, 2))


class SmoothRaschPartialCredit(SmoothPartialCredit):
    """With a slope of 1, so that the sum of the marks is all that counts."""

    name, binary, nested = "SPCM", "Rasch", ()
    equation = "P(k) / P(k − 1) = ((m − k + 1) / k)^spacing · exp(θ − difficulty)"
    slope = RaschPartialCredit.slope
