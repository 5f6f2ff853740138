"""Cuts on θ, and what they come to in the sum score of a form.

A form's expected sum T(θ) rises with ability. The raw cut is T at the cut, rounded, and the ability
that a sum stands for is T's inverse. Neither depends on a prior or an estimator.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats, Integers, Mask
from ogive.errors import OgiveError
from ogive.exams.equating import STANDARD_NODES
from ogive.scale import Scale
from ogive.scoring.information import score_moments
from ogive.scoring.passages import blurs, within_covariances
from ogive.scoring.sum_scores import in_marks, possible_sums

Cuts = tuple[tuple[str, float], ...]

GivenCuts = Mapping[str, float | str] | float | str

METRICS = ("theta", "reporting", "sum-score")
PERCENT = "percent"
ROUNDINGS: dict[str, Callable[[Floats], Floats]] = {
    "up": np.ceil,
    "nearest": lambda sums: np.floor(sums + 0.5),
    "down": np.floor,
}

# A perfect score, or one at chance, is given the ability of a sum that is this much less extreme.
_MARGIN = 0.3
_REFINEMENTS = 8
# No pass mark is a smaller share of the points.
_LOWEST_SHARE = 0.25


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
        forms = forms or [np.arange(len(scale.entries))]
        sums = np.array([moments[entries].sum(axis=0) for entries in forms])
        if passages := blurs(scale, nodes):
            sums[:, 1] += [within_covariances(passages, scale.marks, form).sum(0) for form in forms]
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


class StatedCuts(NamedTuple):
    cuts: Cuts
    on: str | None
    """One of the METRICS, or PERCENT; None where nothing says."""


def checked(cuts: GivenCuts, on: str | None) -> StatedCuts:
    """From a mapping of levels to cuts; or from one cut, the pass mark."""
    named = dict(cuts) if isinstance(cuts, Mapping | pd.Series) else {"pass": cuts}
    words = {str(level).strip(): str(value).strip() for level, value in named.items()}
    if any(is_percent := [word.endswith("%") for word in words.values()]):
        if not all(is_percent) or on not in (None, "sum-score"):
            raise OgiveError(
                "A percentage is a share of the form's points. Give every cut as one, such as "
                "pass=60%,merit=80%, and leave out on= (--on)."
            )
        on = PERCENT
    try:
        pairs = tuple((level, float(word.removesuffix("%"))) for level, word in words.items())
    except ValueError:
        pairs = ()
    # Grades are often listed from the top. Two cuts that fall may as well be a slip.
    if len(pairs) > 2 and all(first[1] > second[1] for first, second in pairwise(pairs)):
        pairs = pairs[::-1]
    names = level_names(pairs) if pairs else [""]
    if not (all(names) and np.isfinite([value for _, value in pairs]).all()):
        raise OgiveError(
            f"The cuts are {cuts!r:.80}. Give a name and a number for each level, such as "
            "{'pass': '60%', 'merit': '80%'} (--cuts pass=60%,merit=80%)."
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
    return StatedCuts(pairs, on)


def metric_meant(cuts: Cuts, points: float, has_scale: bool) -> str:
    """Of bare numbers. Without a Scale, θ would only place someone within this very cohort."""
    level, lowest, highest = *cuts[0], cuts[-1][1]
    are_points = lowest >= max(2, _LOWEST_SHARE * points) and highest <= points
    are_percent = lowest >= 100 * _LOWEST_SHARE and highest <= 100 and points != 100
    are_shares = _LOWEST_SHARE <= lowest < 1 and highest <= 1 and lowest == round(lowest, 2)
    if has_scale and not (are_points or are_shares):
        return "theta"
    if not has_scale and are_points and not are_percent:
        return "sum-score"
    raise OgiveError(
        f"The cut of {level} is {lowest:g}, which could mean several things. For a share of the "
        f"points, write {level}={lowest * (100 if are_shares else 1):g}%. For points out of "
        f"{points:g}, add on='sum-score' (--on sum-score); for an ability, on='theta' (--on theta)."
    )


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


def marks_on(form: Scale, stated: StatedCuts) -> Cuts:
    """The least sums that can be had on a form, and that reach these points or percentages."""
    sums, marks = _sums_on(form), []
    for level, value in stated.cuts:
        needed = value * sums[-1] / 100 if stated.on == PERCENT else value
        if not sums[0] < needed - 1e-9 <= sums[-1]:
            raise OgiveError(
                f"The cut of {level} ({needed:g} points) is out of reach: sums on the form run "
                f"from {sums[0]:g} to {sums[-1]:g}. Give one in between, or a share such as 60%."
            )
        marks.append((level, float(sums[np.searchsorted(sums, needed - 1e-9)])))
    return tuple(marks)


def from_marks(marks: Cuts, form: Scale, rounding: str) -> Cuts:
    """The abilities for which `marks_on` a form stand.

    Where cuts are rounded up, each lies halfway to the sum below it. At the mark itself, the least
    easing of the form would cost a whole point.
    """
    sums, theta = _sums_on(form), np.zeros(0)
    places = np.searchsorted(sums, [mark for _, mark in marks])
    below = np.diff(sums, prepend=sums[0]) / 2 if rounding == "up" else 0
    expected = sums - below - form.credit
    # Each estimate is a node of the next curve, so the interpolation closes in on the root.
    for _ in range(_REFINEMENTS):
        curve = SumCurves.of(form, theta)
        theta = curve.theta_of(0, expected[places]).round(9)
    reached = curve.reaches(0, expected)
    for (level, mark), place in zip(marks, places, strict=True):
        if not reached[place]:
            raise OgiveError(
                f"The cut of {level} ({mark:g}) is out of reach: on the reference form, only sums "
                f"from {sums[reached.argmax()]:g} to {sums[-1 - reached[::-1].argmax()]:g} stand "
                "for an ability. Give one of those."
            )
    return tuple(zip((level for level, _ in marks), theta.tolist(), strict=True))


def _sums_on(form: Scale) -> Floats:
    return np.asarray(form.credit + in_marks(form, np.flatnonzero(possible_sums(form))), float)
