"""Whether θ and the sum score point the same way.

They do not where many items slope downwards: ratings that were not reversed, or a benchmark on
which the strongest pattern is a leaning to one answer. θ then follows that pattern, not ability.
"""

import numpy as np

from ogive.common.findings import Finding
from ogive.data.responses import SCORED
from ogive.errors import OgiveError
from ogive.scale import Scale

# Of all that θ does to the items. Real benchmarks had either under 0.02 or over 0.3.
_MOST_BACKWARDS = 0.15


def theta_against_sum(scale: Scale, most: float = _MOST_BACKWARDS) -> list[Finding]:
    """A finding, if the items that clearly slope downwards carry more than the share `most`."""
    backwards = np.zeros(len(scale.entries), bool)
    for family, positions, values in scale.batches:
        backwards[positions] = (values[:, 0] < 0) & (family.value_names[0] == "slope")
    for row in np.flatnonzero(backwards).tolist():
        item = scale.entries[row]
        backwards[row] = not item.covariance or item.values[0] ** 2 > 4 * item.covariance[0][0]
    if not backwards.any():
        return []
    theta, weights = scale.pooled.quadrature(4.0, 17)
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
