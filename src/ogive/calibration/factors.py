"""The `FactorModel` of a long test, and how far it misses for people that it has not seen.

It is fitted by variational Bayes: the items and the persons each have normal posteriors, and the
items share a normal prior that is estimated with them, which lets needless factors fade.
"""

from typing import NamedTuple

import numpy as np

from ogive.common.arrays import Floats
from ogive.scoring.factors import FactorModel, mean_chances, outer_rows

_MOST_FACTORS, _PERSONS_A_FACTOR = 10, 4
_ROUNDS, _STEP = 15, 0.7
# So many items find the persons' factors, and the width.
_MOST_ITEMS = 1200
_FOLDS, _MOST_LEFT_OUT, _TRIAL_LENGTH = 4, 30, 50
_LEVEL, _NORMAL_95 = 0.95, 1.959964


class _Normals(NamedTuple):
    """Of items, or of persons, whose first factor is a constant 1."""

    mean: Floats
    covariance: Floats

    @property
    def squares(self) -> Floats:
        return outer_rows(self.mean) + self.covariance.reshape(len(self.mean), -1)

    def moved(self, matrix: Floats) -> "_Normals":
        return _Normals(self.mean @ matrix.T, matrix @ self.covariance @ matrix.T)


def factor_values(
    earned: Floats, points: Floats, shares: tuple[float, ...]
) -> tuple[Floats, float]:
    """From persons × items of the shares earned: the model's values, and its intervals' `width`."""
    every = -(-earned.shape[1] // _MOST_ITEMS)
    some = earned[:, ::every]
    persons, items = _start(some)
    for _ in range(_ROUNDS):
        items = _items(some, persons, items, _pooled(items))
        persons = _persons(some, persons, items)
        # The persons get mean 0 and covariance I, which no logit notices.
        pooled = _pooled(persons)
        squares = pooled.covariance + np.outer(pooled.mean, pooled.mean)
        change = np.linalg.cholesky(squares).astype(float)
        persons, items = persons.moved(np.linalg.inv(change).astype(float)), items.moved(change.T)
    prior = _pooled(items)
    errors: list[float] = []
    for fold in range(_FOLDS):
        kept, without = np.arange(len(earned)) % _FOLDS != fold, items
        others = _Normals(*(each[kept] for each in persons))
        for _ in range(3):
            without = _items(some[kept], others, without, prior)
        left_out = some[~kept][:: -(-np.count_nonzero(~kept) // _MOST_LEFT_OUT)]
        errors += _errors(FactorModel(without.mean, points[::every], shares), left_out).tolist()
    if every > 1:
        items = _Normals(*(np.repeat([each], len(points), axis=0) for each in prior))
        for _ in range(5):
            items = _items(earned, persons, items, prior)
    return items.mean, float(np.quantile(errors, _LEVEL, method="weibull") / _NORMAL_95)


def _errors(model: FactorModel, earned: Floats) -> Floats:
    """After an adaptive test, in the SDs that the model states. A gap counts as the item's mean."""
    earned = np.where(np.isnan(earned), model.population(50).mean(axis=0), earned)
    asked, rows = model.choices(earned, _TRIAL_LENGTH), np.arange(len(earned))[:, None]
    expected, variance = model.rest(asked, earned[rows, asked])
    earned[rows, asked] = 0.0
    return np.abs(earned @ model.points - expected) / np.sqrt(variance)


def _start(earned: Floats) -> tuple[_Normals, _Normals]:
    """From the principal components."""
    count, size = len(earned), min(_MOST_FACTORS, len(earned) // _PERSONS_A_FACTOR) + 1
    means = (np.nansum(earned, axis=0) + 0.5) / (np.isfinite(earned).sum(axis=0) + 1)
    centred = np.nan_to_num(earned - means)
    factors = np.linalg.eigh(centred @ centred.T)[1][:, :-size:-1] * count**0.5
    values = np.column_stack([np.log(means / (1 - means)), 5 * centred.T @ factors / count])
    return (
        _Normals(np.column_stack([np.ones(count), factors]), np.zeros((count, size, size))),
        _Normals(values, np.tile(0.02 * np.eye(size), (len(values), 1, 1))),
    )


def _pooled(normals: _Normals) -> _Normals:
    spread = np.cov(normals.mean.T, ddof=0) + normals.covariance.mean(axis=0)
    return _Normals(normals.mean.mean(axis=0), spread)


def _times(left: Floats, right: Floats) -> Floats:
    """These products take most of the time, and the values are kept to three decimals."""
    return np.matmul(left, right, dtype=np.float32)


def _working(earned: Floats, persons: _Normals, items: _Normals) -> tuple[Floats, Floats]:
    """The weights of iterated least squares, and the weighted working answers."""
    logits = _times(persons.mean, items.mean.T)
    variances = _times(persons.squares, items.covariance.reshape(len(items.mean), -1).T)
    (chances, slopes), given = mean_chances(logits, variances), np.isfinite(earned)
    weights = (slopes + 1e-3) * given
    return weights, np.where(given, weights * logits + earned - chances, 0.0)


def _items(earned: Floats, persons: _Normals, items: _Normals, prior: _Normals) -> _Normals:
    (weights, answers), precision = (
        _working(earned, persons, items),
        np.linalg.inv(prior.covariance),
    )
    information = _times(weights.T, persons.squares).reshape(items.covariance.shape)
    covariance = np.linalg.inv(precision + information)
    mean = (covariance @ (answers.T @ persons.mean + precision @ prior.mean)[..., None])[..., 0]
    return _Normals(items.mean + _STEP * (mean - items.mean), covariance)


def _persons(earned: Floats, persons: _Normals, items: _Normals) -> _Normals:
    weights, answers = _working(earned, persons, items)
    information = _times(weights, items.squares).astype(float).reshape(persons.covariance.shape)
    mean, covariance = persons.mean.copy(), np.zeros_like(information)
    covariance[:, 1:, 1:] = np.linalg.inv(np.eye(mean.shape[1] - 1) + information[:, 1:, 1:])
    pull = answers @ items.mean - information[:, :, 0]
    mean[:, 1:] += _STEP * ((covariance @ pull[..., None])[..., 0] - mean)[:, 1:]
    return _Normals(mean, covariance)
