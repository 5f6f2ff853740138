"""Cuts on θ, and what they come to in the sum score of a form.

A form's expected sum T(θ) rises with ability. The raw cut is T at the cut, rounded, and the ability
that a sum stands for is T's inverse. Neither depends on a prior or an estimator.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats, Integers, Mask
from ogive.errors import OgiveError
from ogive.exams.equating import STANDARD_NODES
from ogive.scale import Scale
from ogive.scoring.information import score_moments

Cuts = tuple[tuple[str, float], ...]

METRICS = ("theta", "reporting", "sum-score")
ROUNDINGS: dict[str, Callable[[Floats], Floats]] = {
    "up": np.ceil,
    "nearest": lambda sums: np.floor(sums + 0.5),
    "down": np.floor,
}

# A perfect score, or one at chance, is given the ability of a sum that is this much less extreme.
_MARGIN = 0.3
_REFINEMENTS = 8


@dataclass(frozen=True, eq=False)
class SumCurves:
    """The mean and SD of each form's sum score at some abilities, without any credit.

    The methods take positions of `forms`, which are broadcast against their other argument.
    """

    nodes: Floats
    mean: Floats
    """Forms × nodes."""
    sd: Floats

    @classmethod
    def of(cls, scale: Scale, cuts: Floats, forms: Sequence[Integers] = ()) -> "SumCurves":
        """On nodes among which are the `cuts`. Without any forms, the whole Scale is one."""
        nodes = np.union1d(scale.pooled.mean + scale.pooled.sd * STANDARD_NODES, cuts)
        moments = np.stack(score_moments(scale.probabilities(nodes), scale.marks), axis=1)
        sums = np.array(
            [moments[entries].sum(axis=0) for entries in forms] or [moments.sum(axis=0)]
        )
        # Rounded, so that a cut that was given as a whole sum comes back as that sum.
        mean = np.maximum.accumulate(sums[:, 0], axis=1).round(6)
        return cls(nodes, mean, np.sqrt(sums[:, 1].clip(0.0)))

    def ends(self, forms: Any) -> tuple[Floats, Floats]:
        """The least and the greatest sum that stand for an ability."""
        least, most = self.mean[forms, 0], self.mean[forms, -1]
        margin = np.minimum(_MARGIN, (most - least) / 4)
        return least + margin, most - margin

    def reaches(self, forms: Any, sums: Floats) -> Mask:
        low, high = self.ends(forms)
        return (sums > low) & (sums <= high)

    def at(self, forms: Any, theta: Floats) -> tuple[Floats, Floats]:
        place = np.interp(theta, self.nodes, np.arange(len(self.nodes)))
        below, above = np.floor(place).astype(int), np.ceil(place).astype(int)
        mean, sd = (
            own[forms, below] + place % 1 * (own[forms, above] - own[forms, below])
            for own in (self.mean, self.sd)
        )
        return mean, sd

    def theta_of(self, forms: Any, sums: Any) -> Floats:
        sums = np.clip(sums, *self.ends(forms))
        # Bisection, since np.interp follows one curve at a time.
        below = np.zeros(sums.shape, int)
        for step in 2 ** np.arange(len(self.nodes).bit_length())[::-1]:
            further = np.minimum(below + step, len(self.nodes) - 2)
            below = np.where(self.mean[forms, further] <= sums, further, below)
        low, high = self.mean[forms, below], self.mean[forms, below + 1]
        return self.nodes[below] + (sums - low) / (high - low + 1e-300) * np.diff(self.nodes)[below]

    def error_at(self, forms: Any, theta: Floats) -> Floats:
        """How far one SD of the sum moves the ability; near an end, towards the middle alone."""
        (mean, sd), (low, high) = self.at(forms, theta), self.ends(forms)
        down, up = theta - self.theta_of(forms, mean - sd), self.theta_of(forms, mean + sd) - theta
        is_inside = (mean - sd >= low) & (mean + sd <= high)
        return np.where(is_inside, (down + up) / 2, np.maximum(down, up))


def checked(cuts: Any) -> Cuts:
    """From a mapping of levels to numbers, in rising order; or from one number, the pass mark."""
    named = dict(cuts) if isinstance(cuts, Mapping | pd.Series) else {"pass": cuts}
    try:
        pairs = tuple((str(level).strip(), float(value)) for level, value in named.items())
    except (TypeError, ValueError):
        pairs = ()
    names = level_names(pairs) if pairs else [""]
    if not (all(names) and np.isfinite([value for _, value in pairs]).all()):
        raise OgiveError(
            f"The cuts are {cuts!r:.80}. Give a name and a number for each level, such as "
            "{'pass': -0.5, 'merit': 1} (--cuts pass=-0.5,merit=1)."
        )
    if len(set(names)) < len(names):
        raise OgiveError(
            f"Two levels have the same name: {', '.join(names)}. The lowest level needs no cut."
        )
    for (lower, low), (higher, high) in pairwise(pairs):
        if high <= low:
            raise OgiveError(
                f"The cuts are out of order: {higher} ({high:g}) is not above {lower} ({low:g}). "
                "List them from the lowest level to the highest."
            )
    return pairs


def level_names(cuts: Cuts) -> list[str]:
    lowest = cuts[0][0]
    below = {"pass": "fail", "Pass": "Fail", "PASS": "FAIL"}.get(lowest, f"below {lowest}")
    return [below, *(level for level, _ in cuts)]


def from_reporting(cuts: Cuts, scale: Scale) -> Cuts:
    if scale.reporting is None:
        raise OgiveError(
            "The cuts are on the reporting scale, and the Scale has none. Give it, such as "
            "reporting=(500, 100) (--reporting 500,100)."
        )
    centre, unit = scale.reporting
    return tuple((level, round((value - centre) / unit, 9)) for level, value in cuts)


def from_sums(cuts: Cuts, form: Scale) -> Cuts:
    """The abilities at which these sums are expected on a form."""
    sums, theta = np.array([value for _, value in cuts]) - form.credit, np.zeros(0)
    # Each estimate is a node of the next curve, so the interpolation closes in on the root.
    for _ in range(_REFINEMENTS):
        curve = SumCurves.of(form, theta)
        theta = curve.theta_of(0, sums).round(9)
    for (level, value), reached in zip(cuts, curve.reaches(0, sums), strict=True):
        if not reached:
            low, high = form.credit + np.array(curve.ends(0))
            raise OgiveError(
                f"The cut of {level} ({value:g}) is out of reach: on the reference form, only sums "
                f"from {np.floor(low) + 1:g} to {np.floor(high):g} stand for an ability. Give one "
                "of those."
            )
    return tuple(zip((level for level, _ in cuts), theta.tolist(), strict=True))
