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

    The curve gives the direction, since an asymmetric one can rise with a negative slope.
    """
    slopes = scale.columns().get("slope", np.nan)
    return -np.sign(_rises(scale).round(12)) * np.abs(slopes) / slope_errors(scale).clip(min=1e-12)


def _rises(scale: Scale) -> Floats:
    """Each item's covariance with θ."""
    theta, weights = scale.pooled.quadrature(4.0, 17)
    return scale.expected_marks(theta) @ (weights * (theta - scale.pooled.mean))


def theta_against_sum(scale: Scale, most: float = _MOST_BACKWARDS) -> list[Finding]:
    """A finding, if the items that clearly slope downwards carry more than the share `most`."""
    if not any((values[:, 0] < 0).any() for _, _, values in scale.batches):
        return []
    backwards, rises = falls(scale) > CLEAR_FALL, np.abs(_rises(scale))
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
