"""Replicate weights say what they are.

Let r be a person's replicate weights over their full weight. In every scheme (a paired or
delete-one jackknife, balanced repeated replication, Fay's, the bootstrap) r is 1 on average,
Σ(r − 1)² is about the same for everyone, and the variance factor is 1 / Σ(r − 1)².
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ogive.common.arrays import Floats

FEWEST_REPLICATES = 4
_LARGEST_FACTOR = 4.0


class Scheme(NamedTuple):
    full: str | None
    """The weight that the replicates vary, if it is among the columns."""
    replicates: list[str]
    factor: float
    share: float
    """Of the persons, those whose own factor is about that one."""
    factors: Floats | None = None
    """Of each replicate, where strata of unequal sizes make them differ. `factor` is the most."""


def implied_weight(replicates: Floats) -> Floats:
    """From replicates × persons. Most of a jackknife's keep the weight; others lie around it."""
    middle = np.median(replicates, axis=0)
    is_kept = (np.abs(replicates - middle) <= 0.2 * middle).mean(axis=0) >= 0.7
    return middle if is_kept.mean() > 0.5 else (replicates.min(axis=0) + replicates.max(axis=0)) / 2


def scheme_of(columns: Mapping[str, Floats], weights: Mapping[str, Floats]) -> Scheme | None:
    """What `columns` are as replicates of one of the `weights` or of themselves, if they can be."""
    matrix = np.array([*columns.values()])
    counted = np.isfinite(matrix).all(axis=0) & (matrix >= 0).all(axis=0) & matrix.any(axis=0)
    if len(matrix) < 2 or not counted.any():
        return None
    matrix = matrix[:, counted]
    guides = implied_weight(matrix), matrix.mean(axis=0)
    # The mean of a bootstrap's replicates is a person's weight only roughly.
    noise = 0.03 + 0.3 / len(matrix)
    scatter = noise + 1.2 * np.median(matrix.std(axis=0) / guides[1]) / np.sqrt(len(matrix))
    with np.errstate(all="ignore"):
        ratios = {name: guides / cells[counted] for name, cells in {**weights, **columns}.items()}
        distances = {
            name: np.abs(np.log(each)).mean(axis=1).min()
            for name, each in ratios.items()
            if (np.abs(np.log(each.mean(axis=1))) < noise).any() and np.isfinite(each).all()
        }
        nearest = min(distances, key=distances.__getitem__, default=None)
        full = nearest if nearest and distances[nearest] < scatter else None
        weight = guides[0] if full is None else {**weights, **columns}[full][counted]
        squares = np.square(matrix / weight - 1).sum(axis=0)
        if (factors := _factors_by_stratum(matrix / weight, squares)) is not None:
            return Scheme(full, [*columns], float(factors.max()), 1.0, factors)
    # A person who was sampled with certainty has the same weight in every replicate.
    if not len(squares := squares[np.isfinite(squares) & (squares > 1e-6)]):
        return None
    usual = float(np.median(squares))
    is_bootstrap = full is not None and abs(squares.mean() / len(matrix) - 1) < 0.15
    usual = float(squares.mean()) if is_bootstrap else usual
    share = float((np.abs(squares / usual - 1) < (0.6 if is_bootstrap else 0.25)).mean())
    names = [name for name, cells in zip(columns, matrix, strict=True) if (cells != weight).any()]
    # Weights are adjusted anew in each replicate, which blurs the factor of a known scheme.
    n = len(names)
    known = np.array([1, 0.5, 1 - 1 / n, *(1 / (n * (1 - k) ** 2) for k in (0, 0.3, 0.5))])
    is_exact = len(np.unique((matrix[:, :20] / weight[:20]).round(2))) <= 12 and not is_bootstrap
    blur = 0.02 if is_exact else 0.2
    gaps = np.abs(known * usual - 1)
    return Scheme(
        full, names, float(known[gaps.argmin()] if gaps.min() < blur else 1 / usual), share
    )


def _factors_by_stratum(ratios: Floats, squares: Floats) -> Floats | None:
    """(n − 1) / n, where each replicate drops one of a stratum's n units and leaves the others."""
    is_varied = np.abs(ratios - 1) > 0.005
    is_dropped_once = (ratios == 0).sum(axis=0) == is_varied.any(axis=0)
    if not (is_dropped_once.all() and is_varied.mean() < 0.6 and is_varied.any(axis=1).all()):
        return None
    factors = 1 / np.array([np.median(squares[varied]) for varied in is_varied])
    return factors if np.ptp(factors) > 0.01 else None


def are_replicates(scheme: Scheme | None) -> bool:
    return scheme is not None and scheme.factor <= _LARGEST_FACTOR and scheme.share >= 0.6
