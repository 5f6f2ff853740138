"""Whether θ and the sum score point the same way.

They do not where many items slope downwards: ratings that were not reversed, or a benchmark on
which the strongest pattern is a leaning to one answer. θ then follows that pattern, not ability.
"""

import numpy as np

from ogive.common.arrays import Floats
from ogive.common.findings import Finding
from ogive.data.responses import SCORED
from ogive.errors import OgiveError
from ogive.scale import Scale

# Of all that θ does to the items. Real benchmarks had either under 0.02 or over 0.3.
_MOST_BACKWARDS = 0.15
# In standard errors.
CLEAR_FALL = 2.0


def slope_errors(scale: Scale) -> Floats:
    """0 where the Scale knows of none."""
    errors = np.zeros(len(scale.entries))
    for position, item in enumerate(scale.entries):
        if item.covariance and "slope" in (names := item.family.value_names):
            errors[position] = item.covariance[names.index("slope")][names.index("slope")] ** 0.5
    return errors


def falls(scale: Scale) -> Floats:
    """By how many standard errors each curve falls where the people are; NaN without a slope.

    An asymmetric curve can rise with a negative slope, or turn. So the direction is that from the
    weaker half of the people to the abler, and for a curve that turns, so is the size.
    """
    theta, weights = scale.pooled.quadrature(4.0, 16)
    curves = scale.expected_scores(theta) / scale.points[:, None]
    sides = np.sign(theta - scale.pooled.mean)
    rises = (curves @ (weights * (sides - sides @ weights))).round(12)
    z = np.abs(scale.columns().get("slope", np.nan)) / slope_errors(scale).clip(min=1e-12)
    steps, p = np.diff(curves).round(9), curves @ weights
    turns = (steps > 0).any(axis=1) & (steps < 0).any(axis=1)
    n = np.array([item.n or 1e12 for item in scale.entries])
    of_halves = np.abs(rises) * np.sqrt(n / (p * (1 - p)).clip(min=1e-12))
    return -np.sign(rises) * np.where(turns, np.minimum(z, of_halves), z)


def theta_against_sum(scale: Scale, most: float = _MOST_BACKWARDS) -> list[Finding]:
    """A finding, if the items that clearly slope downwards carry more than the share `most`."""
    if not any((values[:, 0] < 0).any() for _, _, values in scale.batches):
        return []
    backwards, (theta, weights) = falls(scale) > CLEAR_FALL, scale.pooled.quadrature(4.0, 17)
    rises = np.abs(scale.expected_marks(theta) @ (weights * (theta - scale.pooled.mean)))
    rises *= [item.status == SCORED for item in scale.entries]
    if rises[backwards].sum() <= most * rises.sum():
        return []
    message = (
        f"θ and the sum score disagree: on {backwards.sum():,} of {len(backwards):,} items, a "
        "higher θ means a lower score."
    )
    advice = (
        "If these are ratings, reverse the scores of the items with a negative slope, and fit "
        "again. If they are right and wrong answers, θ is not ability here: check the keys, or fit "
        "the Rasch model, whose θ follows the sum."
    )
    return [Finding("theta-against-sum", message, "warning", advice=advice)]


def refuse_theta_against_sum(scale: Scale, so: str, most: float = _MOST_BACKWARDS) -> None:
    """`so` says what cannot be done, as in "no one can be graded"."""
    for finding in theta_against_sum(scale, most):
        raise OgiveError(f"{finding.message} So {so}. {finding.advice}")
