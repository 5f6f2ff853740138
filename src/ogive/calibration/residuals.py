"""What ability leaves unexplained in a long test, as a few factors of the items' residuals.

Models of one family fail the same questions, and so do pupils of one school. A short test that
ignores this asks the same thing many times over. The residual of item i is taken as

    (x − E[x | θ]) / SD[x | θ] = λᵢ·f + noise,    f ~ N(0, I),

with f from the principal components of the residuals. Components that noise alone would reach
(Marchenko and Pastur, 1967) are dropped, and the others are shrunk by the part that is noise
(Gavish and Donoho, 2017).
"""

import numpy as np

from ogive.common.arrays import Floats
from ogive.common.threads import map_slices
from ogive.data.responses import Responses
from ogive.scale import Scale
from ogive.scale.entries import LongTest
from ogive.scoring.estimates import estimate
from ogive.scoring.information import VARIANCE_FLOOR, score_moments

_FEWEST_ITEMS = 150
_FEWEST_PERSONS = 20
_MOST_PERSONS = 500
_MOST_FACTORS = 16
# The largest eigenvalue of a finite matrix of noise strays a little past its limit.
_MARGIN = 1.15
_MOST_COMMUNALITY = 0.7


def long_test(scale: Scale, data: Responses) -> LongTest | None:
    """From answers numbered by the Scale's entries, if enough people took most of many items."""
    if data.n_items < _FEWEST_ITEMS or scale.varying:
        return None
    rows = np.flatnonzero((data.n_answers > data.n_items / 2) & (data.head_counts > 0))
    if len(rows) < _FEWEST_PERSONS:
        return None
    # Evenly from the lowest mean score to the highest, so that both are among them.
    sums = np.add.reduceat(data.scores, data.starts[:-1][data.n_answers > 0], dtype=np.int32)
    means = sums[(data.n_answers > 0).cumsum()[rows] - 1] / data.n_answers[rows]
    ranks = np.linspace(0, len(rows) - 1, min(len(rows), _MOST_PERSONS)).round().astype(int)
    sample = data.take(rows[np.argsort(means, kind="stable")[ranks]])
    residuals, variance = np.zeros((2, len(scale.entries), sample.n_persons))
    theta, totals = estimate(scale, sample)[0], np.empty(sample.n_persons)

    def fill(persons: slice) -> None:
        part = sample.take(np.arange(persons.start, persons.stop))
        expected, spread = score_moments(scale.probabilities(theta[persons]), scale.marks)
        scores = np.full(expected.shape[::-1], np.nan)
        owners = np.arange(part.n_persons).repeat(part.n_answers)
        scores[owners, part.item_index] = scale.marks[part.item_index, part.scores]
        is_given = ~np.isnan(scores.T)
        filled = np.where(is_given, scores.T, expected)
        residuals[:, persons], variance[:, persons] = filled - expected, spread * is_given
        totals[persons] = filled.sum(axis=0)

    map_slices(fill, sample.n_persons, residuals.size)
    shares, loadings = totals / scale.marks[:, -1].sum(), _loadings(residuals, variance)
    return LongTest(
        (float(shares.min()), float(shares.max())),
        dict(zip(scale.item_names, map(tuple, loadings.round(3).tolist()), strict=True)),
    )


def _loadings(residuals: Floats, variance: Floats) -> Floats:
    """Items × factors, from items × persons."""
    # The limit for noise holds where every row and every column has the same variance.
    by_item = variance.mean(axis=1, keepdims=True) + VARIANCE_FLOOR
    by_person = (1 / by_item[:, 0]) @ variance / len(variance) + VARIANCE_FLOOR
    even = residuals / np.sqrt(by_item)
    even /= np.sqrt(by_person)
    (items, persons), shorter = even.shape, min(even.shape)
    squares, vectors = (a[..., ::-1] for a in np.linalg.eigh(even.T @ even))
    del even
    ratio = shorter / max(items, persons)
    # The median of the Marchenko-Pastur law is close to 1 − ratio / 3.
    sizes = squares / (np.median(squares[:shorter]) / (1 - ratio / 3) + 1e-9)
    count = min((sizes > _MARGIN * (1 + ratio**0.5) ** 2).sum(), _MOST_FACTORS, persons // 4)
    sizes, factors = sizes[:count], vectors[:, :count] * persons**0.5
    signal = np.sqrt((sizes - ratio - 1) ** 2 - 4 * ratio) / sizes
    # Weighted least squares for each item and factor, under a prior with an SD of a half.
    loadings = np.empty((items, count))

    def regress(rows: slice) -> None:
        weights = 1 / (variance[rows] + 2 * VARIANCE_FLOOR)
        loadings[rows] = (residuals[rows] * np.sqrt(variance[rows]) * weights) @ factors
        loadings[rows] *= np.sqrt(signal) / ((variance[rows] * weights) @ factors**2 + 4)

    map_slices(regress, items, residuals.size)
    communality = np.square(loadings).sum(axis=1, keepdims=True)
    return loadings * np.sqrt(_MOST_COMMUNALITY / communality.clip(min=_MOST_COMMUNALITY))
