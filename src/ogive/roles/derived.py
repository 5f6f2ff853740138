"""How a column stands to the answers: computed from them, related to them, or neither.

`scores` are items × persons and `columns` are columns × persons, with NaN where there is nothing.
"""

import numpy as np

from ogive.common.arrays import Floats, Integers, Mask

_LEAST_EXPLAINED = 0.98
# A regression needs so many more persons than terms.
_SPARE_PERSONS = 20


def rough_ability(scores: Floats) -> Floats:
    """How far a person's answers lie above those of the others, on average."""
    known = ~np.isnan(scores)
    means = scores.sum(axis=1, where=known) / known.sum(axis=1).clip(1)
    total = (scores - means[:, None]).sum(axis=0, where=known)
    return np.where(known.any(axis=0), total / known.sum(axis=0).clip(1), np.nan)


def correlation(first: Floats, second: Floats) -> tuple[float, float]:
    """With its standard error."""
    both = ~np.isnan(first + second)
    if (n := int(both.sum())) < 4:
        return 0.0, 1.0
    x, y = first[both] - first[both].mean(), second[both] - second[both].mean()
    return float(x @ y / (np.sqrt((x @ x) * (y @ y)) or 1.0)), (n - 3) ** -0.5


def computed(scores: Floats, columns: Floats) -> Mask:
    """Which are a sum of items, a count of wrong answers, a rank, a grade or the like."""
    answered = ~np.isnan(scores).all(axis=0)
    scores, columns = scores[:, answered], columns[:, answered]
    filled, counts = np.nan_to_num(scores), (~np.isnan(scores)).sum(axis=0)
    sums, ability = filled.sum(axis=0), rough_ability(scores)
    totals = [sums, sums / counts, sums - counts, ability]
    found = np.array([any(follows(cells, total) for total in totals) for cells in columns], bool)
    if (n := len(sums)) < 2 * _SPARE_PERSONS:
        return found
    rank = np.searchsorted(np.sort(ability), ability) / n
    terms = np.array([*totals, ability * counts, *(ability ** np.array([[0], [2], [3]])), rank])
    terms = np.vstack([terms, filled]) if len(terms) + len(filled) <= n - _SPARE_PERSONS else terms
    sizes, vectors = np.linalg.eigh(terms @ terms.T)
    real = sizes > 1e-11 * sizes.max()
    span = (vectors[:, real] / np.sqrt(sizes[real])).T @ terms
    known = np.isfinite(columns)
    means = columns.sum(axis=1, where=known) / known.sum(axis=1).clip(1)
    centred = np.where(known, columns - means[:, None], 0.0)
    # What only the number of items given explains, such as the booklet or the year, is no result.
    lengths, whole = counts - counts.mean(), np.square(centred).sum(axis=1)
    centred -= np.outer(centred @ lengths, lengths) / (lengths @ lengths or 1.0)
    total = np.square(centred).sum(axis=1)
    left = (total - np.square(centred @ span.T).sum(axis=1)) / (1 - len(span) / n)
    return np.asarray(found | ((left < (1 - _LEAST_EXPLAINED) * total) & (total > 0.01 * whole)))


def follows(cells: Floats, total: Floats, fewest: int = 3) -> bool:
    """Whether a column only ever rises with a total, or only falls. Ranks may break its ties.

    At least `fewest` persons must lie outside its commonest value, or it could be chance.
    """
    known = ~np.isnan(cells + total)
    cells, total = cells[known], total[known].round(9)
    if abs(correlation(cells, total)[0]) < 0.3:
        return False
    counts = np.unique(cells, return_counts=True)[1]
    if len(cells) - counts.max() < fewest or len(cells) < 6:
        return False
    for signed in cells, -cells:
        order = np.lexsort((signed, total))
        steps, is_tie = np.diff(signed[order]), np.diff(total[order]) == 0
        if (steps >= 0).all() and (2 * len(counts) > len(cells) or not steps[is_tie].any()):
            return True
        # A board may have passed a few borderline candidates.
        odd = np.count_nonzero(signed[order] != np.sort(signed))
        if len(counts) <= 12 and odd < 0.04 * (len(cells) - counts.max()) and fewest <= 3:
            return True
    return False


def sums_a_run(scores: Floats, cells: Floats) -> bool:
    """Whether a column is the sum of neighbouring items, which shows among few persons too."""
    shares = np.unique(cells, return_counts=True)[1] / len(cells)
    if -len(cells) * shares @ np.log(shares) < 16:
        return False
    # Equal sums under random weights are equal for every person.
    weights = np.random.default_rng(0).integers(2**28, size=len(cells)).astype(float)
    ends = np.append(0, np.cumsum(np.nan_to_num(scores) @ weights))
    wanted = ends + np.nan_to_num(cells) @ weights
    places = np.searchsorted(ends, wanted).clip(max=len(scores))
    return bool(((ends[places] == wanted) & (places > np.arange(len(ends)) + 1)).any())


def levels_differ(codes: Integers, outcome: Floats, amounts: Floats | None = None) -> bool:
    """Whether an outcome plainly differs between levels, beyond a curve through their `amounts`."""
    known = (codes >= 0) & ~np.isnan(outcome)
    codes, outcome = codes[known], outcome[known]
    sizes = np.bincount(codes)
    between, within = np.count_nonzero(sizes) - 3, len(codes) - np.count_nonzero(sizes)
    if between < 1 or within < 10:
        return False
    x = np.zeros(len(codes)) if amounts is None else amounts[known] - amounts[known].mean()
    curve = np.vander(x / (x.std() or 1.0), 3)
    left = outcome - curve @ np.linalg.lstsq(curve, outcome)[0]
    explained = np.square(np.bincount(codes, left)) @ (1 / sizes.clip(1))
    ratio = explained / between / ((left @ left - explained) / within + 1e-300)
    # Paulson's normal deviate of F, at one in a thousand.
    a, b, root = 2 / (9 * between), 2 / (9 * within), np.cbrt(ratio)
    return bool((1 - b) * root - (1 - a) > 3.1 * np.sqrt(a + b * root**2))
