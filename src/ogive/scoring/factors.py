"""A long test's total from a few answers, by several factors where θ alone does not describe it.

Models of one family fail the same questions, and so do pupils of one school. An item's share of its
points is Ψ(b + aᵀf) with f ~ N(0, I), and the posterior of f is taken as normal. Under it, the mean
of Ψ(z) is about Ψ(κ·E z) with κ = (1 + π·Var z / 8)^−½ (MacKay, 1992).

Answers are persons × positions: the `items`, with −1 where there are no more, and the `earned`
share of each one's points.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.models.family import logistic

# The factors leave some of what items share unexplained, so an answer counts for less than one.
_WORTH = 0.7
# No calibration shows every way to differ, so one more factor moves all logits alike. Its SD grows
# from this part of the way to the calibration's ends, by so much for the whole of that way.
_UNSEEN, _INNER, _GROWTH = 0.12, 0.6, 3.0
# Added to an answer's variance, lest an item be chosen for a steepness that few people have shown.
_DOUBT = 0.1
# A total is a whole number of points, even where few items are left.
_ROUNDING = 0.25
_STEPS, _LONGEST_STEP, _SHORTENING = 10, 4.0, 0.75
_LATER_STEPS = (1, 4)


def mean_chances(logits: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """The mean of Ψ over normal logits, and of its derivative."""
    flattening = 1 / np.sqrt(1 + np.pi / 8 * variances)
    chances = 0.5 + 0.5 * np.tanh(0.5 * flattening * logits)
    return chances, chances * (1 - chances) * flattening


def outer_rows(rows: Floats) -> Floats:
    """Each row's products with itself, as one row."""
    return (rows[:, :, None] * rows[:, None]).reshape(len(rows), -1)


@dataclass(frozen=True, eq=False)
class FactorModel:
    values: Floats
    """Items × (b, then a)."""
    points: Floats
    shares: tuple[float, ...]
    """The lowest and the highest in the calibration."""

    def rest(self, items: Integers, earned: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance of the points on the items that were not asked."""
        chances = self._unasked(items, self._posterior(items, earned))[0]
        total = chances @ self.points + (earned * self.points[items] * (items >= 0)).sum(axis=1)
        lowest, highest = self.shares
        place = np.abs(2 * total / self.points.sum() - lowest - highest) / (highest - lowest + 1e-9)
        unseen = _UNSEEN + _GROWTH * (place - _INNER).clip(0, 1)
        wider, with_total = self._unasked(items, self._posterior(items, earned, unseen))
        # Within the calibration that doubt widens the interval. Beyond, half moves the mean.
        shift, beyond = (wider - chances) @ self.points, (20 * (place - 1)).clip(0, 0.5)
        variance = with_total @ self.points + ((1 - beyond) * shift) ** 2
        return chances @ self.points + beyond * shift, variance + _ROUNDING

    def gains(self, items: Integers, earned: Floats) -> Floats:
        """Persons × items: about what each answer would take off that variance."""
        return self._gains(items, self._posterior(items, earned))

    def choices(self, earned: Floats, length: int) -> Integers:
        """About the items that `gains` would choose for people with these answers to all."""
        asked, rows = np.zeros((len(earned), 0), np.intp), np.arange(len(earned))[:, None]
        known = self._posterior(asked, earned[rows, asked])
        for _ in range(length):
            asked = np.column_stack([asked, self._gains(asked, known).argmax(axis=1)])
            known = self._posterior(asked, earned[rows, asked], before=known)
        return asked

    def population(self, count: int) -> Floats:
        """Persons × items: the chances of people drawn from the calibration's distribution."""
        factors = np.random.default_rng(0).standard_normal((count, self.values.shape[1] - 1))
        return logistic(self.values[:, 0] + factors @ self.values[:, 1:].T)[0]

    def _gains(self, items: Integers, known: tuple[Floats, Floats]) -> Floats:
        chances, with_total = self._unasked(items, known)
        return with_total**2 / (chances * (1 - chances) + _DOUBT)

    def _posterior(
        self,
        items: Integers,
        earned: Floats,
        unseen: Floats | float = _UNSEEN,
        before: tuple[Floats, Floats] | None = None,
    ) -> tuple[Floats, Floats]:
        """The factors' means and covariances. From those `before` the last answer, it is quick."""
        count, size = len(items), self._loadings.shape[1]
        prior = np.tile(np.eye(size), (count, 1, 1))
        prior[:, -1, -1] = np.power(unseen, -2.0)
        asked = self._loadings[items] * (items >= 0)[..., None]
        mean, covariance = before or (np.zeros((count, size, 1)), np.linalg.inv(prior))
        for done in _LATER_STEPS if before else range(_STEPS):
            logits = self.values[items, 0] + (asked @ mean)[..., 0]
            chances, slopes = mean_chances(logits, (asked @ covariance * asked).sum(axis=2))
            covariance = np.linalg.inv(prior + _WORTH * (asked * slopes[..., None]).mT @ asked)
            step = covariance @ (_WORTH * asked.mT @ (earned - chances)[..., None] - prior @ mean)
            # Steep items make Newton's method swing, so its steps may move a logit ever less.
            reach = np.abs(asked @ step).max(axis=1, keepdims=True, initial=0.0)
            mean = mean + step / (reach / (_LONGEST_STEP * _SHORTENING**done)).clip(min=1.0)
        return mean, np.asarray(covariance, float)

    def _unasked(self, items: Integers, known: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
        """Persons × items: the chances, and the covariances with the rest's points; 0 if asked."""
        (mean, covariance), given = known, items >= 0
        variances = covariance.reshape(len(items), -1) @ self._squares
        chances, slopes = mean_chances(
            self.values[:, 0] + mean[..., 0] @ self._loadings.T, variances
        )
        where = np.nonzero(given)[0], items[given]
        chances[where] = slopes[where] = 0.0
        noise = (chances * (1 - chances) - slopes**2 * variances).clip(min=0.0)
        pull = (covariance @ (slopes * self.points @ self._loadings)[..., None])[..., 0]
        return chances, slopes * (pull @ self._loadings.T) + noise * self.points

    @cached_property
    def _loadings(self) -> Floats:
        """With the unseen factor last."""
        return np.column_stack([self.values[:, 1:], np.ones(len(self.values))])

    @cached_property
    def _squares(self) -> Floats:
        return outer_rows(self._loadings).T.copy()
