"""The covariance of a fit's estimates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ogive.common.arrays import Floats, Integers, Mask
from ogive.engine.covariance.information import Information, invert
from ogive.engine.covariance.scores import Sampling
from ogive.engine.grid import LONG_TEST
from ogive.engine.parameters import HELD
from ogive.engine.sample import Persons
from ogive.engine.solve import Solution

MOST_DENSE_PARAMETERS = 3000
# On long tests the pairs of answers cost persons × answers². The approximation needs none, and is
# the quicker there unless the groups are many.
_MOST_PAIRS = 1e9
_ANSWERS_A_GROUP = 50
_RADII = 10
# The largest sampling error, as a share of a standard error, with which subsamples will do.
_SAMPLING_ERROR = 0.004

Lookup = Callable[[Integers, Integers], Floats]


@dataclass(frozen=True, eq=False)
class Covariance:
    """By row of values: the Scale's entries, and then its groups."""

    information: Information
    between: Lookup
    """The covariances of pairs of free parameters."""
    flat: Mask

    @cached_property
    def unknown(self) -> Mask:
        """The cells that the data do not identify, or only with an error beyond their range."""
        parameters = self.information.solution.problem.parameters
        every = np.arange(parameters.n_free)
        reach = np.minimum(parameters.upper - parameters.lower, _RADII * parameters.radius)
        lost = self.flat | ~(self.between(every, every) < reach**2)
        return np.append(lost, False)[self.information.index]

    def blocks(self) -> Floats:
        """Rows × columns × columns; 0 for a value that is held or on a bound."""
        index, factors = self.information.index, self.information.coefficient
        index = np.where(index == HELD, 0, index)
        first, second = np.broadcast_arrays(index[..., :, None], index[..., None, :])
        products = factors[..., :, None] * factors[..., None, :]
        if not self.information.inside.any():
            return products
        return self.between(first.ravel(), second.ravel()).reshape(first.shape) * products


def covariance(information: Information, sampling: Sampling | None = None) -> Covariance:
    """The inverse of the observed information; with `sampling`, the sandwich."""
    solution = information.solution
    if len(solution.free) > MOST_DENSE_PARAMETERS or _has_too_many_pairs(solution):
        from ogive.engine.covariance.large import approximate_covariance

        return Covariance(information, *approximate_covariance(information, sampling))
    return Covariance(information, *_dense_covariance(information, sampling))


def from_subsamples(
    information: Information, samples: Sequence[Persons], share: float
) -> Covariance | None:
    """With the missing information of random samples that each hold a `share` of the persons.

    None unless they agree so well that the errors are within about 1% of the exact ones.
    """
    missing = np.array([information.missing_matrix(sample) for sample in samples]) / share
    known = information.complete_matrix() + information.penalty_matrix()
    matrix, flat = invert(known - missing.mean(axis=0), information.inside)
    # To first order, what each sample by itself would add to the variances.
    changes = np.einsum("kab,ab->ka", matrix @ missing, matrix)
    errors = changes.std(axis=0, ddof=1) / len(samples) ** 0.5
    if flat.any() or (errors > 2 * _SAMPLING_ERROR * matrix.diagonal()).any():
        return None
    return Covariance(information, lambda first, second: matrix[first, second], flat)


def _has_too_many_pairs(solution: Solution) -> bool:
    people, answers = solution.counts.groups, solution.counts.items.sum()
    is_long = solution.problem.sample.longest_test > max(LONG_TEST, _ANSWERS_A_GROUP * len(people))
    return is_long and answers**2 / people.sum() > _MOST_PAIRS


def _dense_covariance(information: Information, sampling: Sampling | None) -> tuple[Lookup, Mask]:
    matrix, flat = invert(information.matrix() + information.penalty_matrix(), information.inside)
    if sampling is not None:
        if sampling.clusters is None:
            variation = information.person_products(sampling)
        else:
            deviations = sampling.deviations(information.cluster_scores(sampling.clusters))
            variation = deviations.T @ deviations
        # With the penalty in the middle too, this is the plain inverse when the model holds.
        matrix = matrix @ (variation + information.prior_variation()) @ matrix
    return lambda first, second: matrix[first, second], flat
