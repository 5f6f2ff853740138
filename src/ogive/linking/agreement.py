"""The one check of a Scale against what it meets: answers, p values or another Scale.

Each item's mean score is held against what the Scale expects of the very people who took it. Both
are logits of the share of the points, and their difference is the item's displacement. The people's
abilities are estimated, so a weaker or an abler cohort displaces nothing.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from ogive.common.arrays import Floats, Integers, Mask
from ogive.common.findings import Finding
from ogive.errors import OgiveError
from ogive.scale import Scale

DOUBTS = MISMATCH, TWO_CAMPS, POOR_AGREEMENT = "mismatch", "two-camps", "poor-agreement"
"""The codes of what the check can find."""
FEWEST_ANSWERS = 10
OVERRIDE = "allow_mismatch=True (--allow-mismatch)"

_FEWEST_ITEMS = 5
# In logits. Sound items of real tests differ by about 0.3 between countries.
_FAR, _WIDE_SCATTER, _LEAST_GAP = 0.4, 0.35, 0.45
_BEYOND_SCATTER = 0.65
_SMALLEST_CAMP = 0.3


class ItemMeans(NamedTuple):
    """For each of some items, sums over those who took it."""

    names: np.ndarray
    n: Floats
    points: Floats
    observed: Floats
    expected: Floats
    variance: Floats
    """Of observed − expected."""
    rise: Floats
    """Of `expected`, for a unit of θ."""
    easiness: Floats
    """The share of its points that the Scale expects of everyone, takers or not."""

    @classmethod
    def of(
        cls, scale: Scale, theta: Floats, takers: Floats, observed: Floats, exact: bool = False
    ) -> "ItemMeans":
        """`takers` is entries × `theta`. Unless `exact`, the Scale has a sampling error too."""
        chances, n, points = scale.probabilities(theta), takers.sum(axis=1), scale.points
        scores = np.arange(chances.shape[1], dtype=float)
        curves = scores @ chances
        parts = (curves, scores**2 @ chances - curves**2, np.gradient(curves, theta, axis=1))
        expected, variance, rise = (np.einsum("iq,iq->i", takers, part) for part in parts)
        if not exact:
            variance *= 1 + n / np.array([item.n or np.inf for item in scale.entries])
        easiness = curves @ takers.sum(axis=0) / (n.sum() * points + 1e-300)
        names = np.array(scale.item_names, object)
        return cls(names, n, n * points, observed, expected, variance, rise, easiness)

    def take(self, rows: Mask | Integers) -> "ItemMeans":
        return ItemMeans(*(column[rows] for column in self))

    def are_level(self) -> bool:
        """Whether the items' shares of their points differ by no more than chance."""
        share, count = self.observed.sum() / self.points.sum(), len(self.n)
        squares = ((self.observed - share * self.points) ** 2 / self.points).sum()
        return bool(squares <= share * (1 - share) * (count + 4 * count**0.5))

    def are_near(self) -> Mask:
        """The items whose displacement ordinary scatter could still explain."""
        items = _Displacements.of(self)
        # 0.455 is the median of χ²(1).
        scatter = max(_median(items.values**2 / 0.455 - items.errors**2), 0.0) ** 0.5
        return np.abs(items.values) < max(_BEYOND_SCATTER, 4.5 * scatter)

    def shifts(self) -> tuple[Floats, Floats]:
        """How much abler than expected each item makes its takers look, and that θ's precision."""
        precision = self.rise**2 / (self.variance + 1e-9)
        return (self.observed - self.expected) / np.where(self.rise, self.rise, 1.0), precision


def check_agreement(
    means: ItemMeans, met: str, allow_mismatch: bool, set_apart: Collection[str] = ()
) -> list[Finding]:
    """Refuse a Scale that does not describe what it `met`; or say where it does so poorly.

    The items that were `set_apart` as drifting no longer disturb the result.
    """
    means = means.take(means.n >= FEWEST_ANSWERS - 0.5)
    if len(means.n) < _FEWEST_ITEMS:
        return []
    items = _Displacements.of(means)
    if evidence := items.contradiction():
        message = (
            f"The Scale does not describe {met}: {evidence}. Likely causes are other items under "
            "the same names, a wrong or shifted key, or another coding of the answers."
        )
        # A cohort that only guesses shows no order of difficulty, and so no other order.
        if not (allow_mismatch or means.are_level()):
            raise OgiveError(f"{message} Check those. To go on regardless, give {OVERRIDE}.")
        return [Finding(MISMATCH, message, "warning", advice="The result may mean nothing.")]
    kept = means.take(np.array([name not in set_apart for name in means.names]))
    return [*items.camps()] or [*_Displacements.of(kept).scatter(met)]


class _Displacements(NamedTuple):
    names: np.ndarray
    levels: Floats
    """The logit of each item's `easiness`."""
    values: Floats
    """Positive where the item is easier than the Scale says."""
    errors: Floats
    per_theta: float
    """How far a unit of θ moves the items' logits."""

    @classmethod
    def of(cls, means: ItemMeans) -> "_Displacements":
        sums = np.array([means.observed, means.expected]).clip(0, means.points)
        won, lost = sums + 0.5, means.points - sums + 0.5
        values, steepness = np.subtract(*np.log(won / lost)), 1 / won[1] + 1 / lost[1]
        shares = means.easiness.clip(0.01, 0.99)
        return cls(
            means.names,
            np.log(shares / (1 - shares)),
            values - _median(values),
            np.sqrt(means.variance.clip(0.1)) * steepness,
            float(np.abs(means.rise * steepness).mean()) + 1e-300,
        )

    @property
    def far(self) -> Mask:
        return np.abs(self.values) > np.maximum(2 * self.errors, _FAR)

    @property
    def weights(self) -> Floats:
        weights = 1 / (self.errors**2 + _FAR**2)
        return weights / weights.sum()

    def contradiction(self) -> str | None:
        """Many items are far off, and their order of difficulty is not the Scale's."""
        count, far = len(self.values), int(self.far.sum())
        if far < max(0.3 * count, 6):
            return None
        both = np.cov([self.levels, self.levels + self.values], aweights=self.weights)
        correlation = both[0, 1] / np.sqrt(both[0, 0] * both[1, 1] + 1e-12)
        # With few items, it must be 3.1 errors under the 0.87 of an ordinary other country.
        if correlation > min(np.tanh(1.33 - 3.1 / (count - 3) ** 0.5), 0.55):
            return None
        return (
            f"{far:,} of {count:,} items are far easier or harder than it says, and their "
            f"difficulties correlate {correlation:z.2f} with its own"
        )

    def camps(self) -> Iterator[Finding]:
        """The best split in two, if it is clearer than those of one normal distribution are."""
        order, count = np.argsort(self.values), len(self.values)
        sizes, sums = np.arange(1, count), self.values[order].cumsum()
        gaps = (sums[-1] - sums[:-1]) / (count - sizes) - sums[:-1] / sizes
        between = gaps**2 * sizes * (count - sizes) / count
        size, gap = sizes[best := between.argmax()], gaps[best]
        within = max((count * self.values.var() - between[best]) / (count - 2), 0.0) ** 0.5
        least = (2.65 + 6.5 / count**0.5) * max(within, 0.9 * _median(self.errors))
        are_camps = min(size, count - size) >= max(_SMALLEST_CAMP * count, 3)
        if are_camps and gap > max(least, _LEAST_GAP):
            yield Finding(
                TWO_CAMPS,
                f"the items fall into two camps, and {count - size:,} of {count:,} are easier "
                f"than the others by {gap:.2f} logits more than the Scale says",
                "warning",
                tuple(self.names[np.sort(order[size:])]),
                advice=f"By those alone, abilities are {gap / self.per_theta:.2g} higher in θ than "
                "by the others alone, and the data cannot tell which camp is right. Look for a "
                "leak or a change, and leave out the camp that has it.",
            )

    def scatter(self, met: str) -> Iterator[Finding]:
        count, weights = len(self.values), self.weights
        squares = (self.values - weights @ self.values) ** 2
        spread = max(float(weights @ (squares - self.errors**2)), 0.0) ** 0.5
        if spread > _WIDE_SCATTER and (squares / self.errors**2).sum() > count + 5 * count**0.5:
            worst = np.argsort(-np.abs(self.values))
            yield Finding(
                POOR_AGREEMENT,
                f"the Scale describes {met} poorly. Its items are off by {spread:.2f} logits "
                "beyond chance, and most of all",
                "warning",
                tuple(self.names[worst[self.far[worst]]]) or tuple(self.names[worst[:1]]),
                advice=f"Abilities depend on which items were taken: other items would move their "
                f"mean by about {spread / self.per_theta / count**0.5:.2g} in θ. Check these for "
                "a wrong key, a leak or a change.",
            )


def _median(values: Floats) -> float:
    """`np.median` takes as long as the rest of the check."""
    ordered = np.sort(values)
    return float(ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2
