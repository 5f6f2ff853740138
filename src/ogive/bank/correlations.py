"""Between the correlations that people store and each item's covariance with the other items.

Rows come sitting by sitting; `starts` holds the first row of each, and then the number of rows.
"""

from typing import NamedTuple

import numpy as np

from ogive.common.arrays import Floats, Integers, Mask


class CorrelationKind(NamedTuple):
    description: str
    with_rest: bool
    biserial: bool


KINDS = {
    "rit": CorrelationKind("item-total correlation", with_rest=False, biserial=False),
    "rir": CorrelationKind("item-rest correlation", with_rest=True, biserial=False),
    "rbis": CorrelationKind("biserial item-total correlation", with_rest=False, biserial=True),
    "rbis_rest": CorrelationKind("biserial item-rest correlation", with_rest=True, biserial=True),
}


def totals(values: Floats | Mask, starts: Integers) -> Floats:
    """For each row, the sum over its sitting."""
    return np.repeat(np.add.reduceat(values, starts[:-1], dtype=float), np.diff(starts), axis=0)


def normal_density(z: Floats) -> Floats:
    return np.exp(-0.5 * z**2) / np.sqrt(2.0 * np.pi)


def rest_covariances(p: Floats, r: Floats, kind: str, starts: Integers) -> Floats:
    """Each item's covariance with the sum of the others (Eq. 13 and 14, times n − 1)."""
    variance, loading = p * (1.0 - p), r * item_spread(p, kind)
    if not KINDS[kind].with_rest:
        return loading * totals(loading, starts) - variance
    # The total's variance is the sum of all variances and covariances, and each covariance
    # follows from it. From above, each pass at least halves the distance to that fixed point.
    total = (totals(np.abs(loading), starts) + np.sqrt(totals(variance, starts))) ** 2
    for _ in range(60):
        rest = loading * (np.sqrt(np.maximum(loading**2 + total - variance, 0.0)) - loading)
        total = totals(variance + rest, starts)
    return rest


def correlations(p: Floats, variance: Floats, rest: Floats, kind: str, starts: Integers) -> Floats:
    """The inverse of `rest_covariances`; NaN where the item or its criterion does not vary."""
    covariance, criterion = rest + variance, totals(variance + rest, starts)
    if KINDS[kind].with_rest:
        covariance, criterion = rest, criterion - 2.0 * rest - variance
    varies = (variance > 0.0) & (criterion > 1e-10)
    spread = item_spread(p, kind) if KINDS[kind].biserial else np.sqrt(variance.clip(0.0))
    return covariance / (spread * np.sqrt(np.where(varies, criterion, np.nan)))


def item_spread(p: Floats, kind: str) -> Floats:
    """What turns a correlation into a covariance with a standardised score."""
    if not KINDS[kind].biserial:
        return np.sqrt(p * (1.0 - p))
    from scipy.special import ndtri

    return normal_density(ndtri(p))
