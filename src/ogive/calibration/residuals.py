"""Whether ability leaves something unexplained in a long test, so that short tests need factors.

It does if a principal component of the residuals (x − E[x | θ]) / SD[x | θ] is beyond what noise
alone would reach (Marchenko and Pastur, 1967).
"""

import numpy as np

from ogive.calibration.factors import factor_values
from ogive.common.arrays import Floats
from ogive.common.threads import map_slices, serial_blas
from ogive.data.responses import Responses
from ogive.scale import Scale
from ogive.scale.entries import LongTest
from ogive.scoring.estimates import estimate
from ogive.scoring.information import VARIANCE_FLOOR, score_moments

_FEWEST_ITEMS = 150
_FEWEST_PERSONS = 20
_MOST_PERSONS, _MOST_ITEMS = 500, 3000
# The largest eigenvalue of a finite matrix of noise strays a little past its limit.
_MARGIN = 1.15


def long_test(scale: Scale, data: Responses) -> LongTest | None:
    """From answers numbered by the Scale's entries, if enough people took most of many items."""
    if data.n_items < _FEWEST_ITEMS or scale.varying:
        return None
    rows = np.flatnonzero((data.n_answers > data.n_items / 2) & (data.head_counts > 0))
    if len(rows) < _FEWEST_PERSONS:
        return None
    # Evenly from the lowest mean score to the highest, so that both are among them.
    means = data.mean_scores()[rows]
    ranks = np.linspace(0, len(rows) - 1, min(len(rows), _MOST_PERSONS)).round().astype(int)
    sample = data.take(rows[np.argsort(means, kind="stable")[ranks]])
    marks, points = scale.marks, scale.marks[:, -1]
    every, places = -(-len(marks) // _MOST_ITEMS), np.arange(len(marks))
    part = scale.take(range(0, len(marks), every)) if every > 1 else scale
    theirs = sample.recoded(np.where(places % every, -1, places // every), sample.items[::every])
    theta = np.nan_to_num(estimate(part, theirs)[0], nan=scale.pooled.mean)
    scores = sample.matrix()
    earned = np.column_stack([marks, points * np.nan])[places, scores]

    def total(persons: slice) -> Floats:
        if not (gaps := scores[persons] < 0).any():
            return earned[persons].sum(axis=1)
        return np.where(gaps, scale.expected_marks(theta[persons]).T, earned[persons]).sum(axis=1)

    totals = np.hstack(map_slices(total, sample.n_persons, earned.size))
    shares = float(totals.min() / points.sum()), float(totals.max() / points.sum())
    expected, variance = score_moments(part.probabilities(theta), part.marks)
    residuals = earned[:, ::every].T - expected
    values, width = np.empty((len(points), 0)), 1.0
    with serial_blas():
        if _has_factors(np.nan_to_num(residuals), variance * ~np.isnan(residuals)):
            earned /= points.clip(min=1e-9)
            values, width = factor_values(earned, points, shares)
    by_item = zip(scale.item_names, map(tuple, values.round(3).tolist()), strict=True)
    return LongTest(shares, dict(by_item), round(width, 3))


def _has_factors(residuals: Floats, variance: Floats) -> bool:
    """From items × persons."""
    # The limit for noise holds where every row and every column has the same variance.
    by_item = variance.mean(axis=1, keepdims=True) + VARIANCE_FLOOR
    by_person = (1 / by_item[:, 0]) @ variance / len(variance) + VARIANCE_FLOOR
    even = residuals / np.sqrt(by_item)
    even /= np.sqrt(by_person)
    squares = np.linalg.eigvalsh(even.T @ even if len(even) > even.shape[1] else even @ even.T)
    ratio = min(even.shape) / max(even.shape)
    # The median of the Marchenko-Pastur law is close to 1 − ratio / 3.
    return bool(
        squares[-1] > _MARGIN * (1 + ratio**0.5) ** 2 * np.median(squares) / (1 - ratio / 3)
    )
