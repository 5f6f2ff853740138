"""Covariances for many thousands of parameters, without a matrix over all of them.

Among so many items, each is nearly independent of every other. What they have in common lies in a
few directions: the origin and unit of the scale, the larger groups and the shared parameters. So
the inverse of the information A is taken as that of its item blocks B, made exact on a subspace V:

    B⁻¹ + V·((V'AV)⁻¹ − (V'BV)⁻¹)·V'

V starts as those directions, and grows by B⁻¹·A·V until the variances settle.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csr_array

from ogive.common.arrays import Floats, Integers, Mask
from ogive.common.progress import progress
from ogive.engine.covariance.information import Information, invert
from ogive.engine.covariance.scores import Sampling, ShardScores
from ogive.engine.curvature import changes_of_scale, mean_test_information
from ogive.engine.parameters import HELD
from ogive.engine.scratch import release

_MOST_ROUNDS = 15
# Test information beside which abilities are as good as known: at least, and by squared slope.
_SHARP, _SHARP_A_SLOPE = 1000.0, 200.0
# A group with less than this share of the items' answers is nearly independent, as an item is.
_SWAYS_AN_ITEM = 0.03
_SETTLED = 0.004
_DIFFERENCE = 1e-7
_FLAT = 1e-8
_ANSWERS_AT_ONCE = 2**19


class Structured(NamedTuple):
    """The matrix `near` + left·right'."""

    near: csr_array
    left: Floats
    right: Floats

    def between(self, first: Integers, second: Integers) -> Floats:
        far = sum(a[first] * b[second] for a, b in zip(self.left.T, self.right.T, strict=True))
        return self.near[first, second] + far

    def times(self, vectors: Floats) -> Floats:
        return self.near @ vectors + self.left @ (self.right.T @ vectors)


def approximate_covariance(
    information: Information, sampling: Sampling | None
) -> tuple[Callable[[Integers, Integers], Floats], Mask]:
    is_sharp = sampling is None and _abilities_are_sharp(information)
    blocks = information.squared_scores() if is_sharp else information.total(_score_blocks, None)
    blocks = blocks + information.curve_blocks + information.penalty_blocks
    near, near_inverse, flat = _block_parts(information, blocks)
    rounds = 1 if is_sharp else _MOST_ROUNDS
    inverse = _corrected(information, near, near_inverse, information.inside & ~flat, rounds)
    if sampling is not None:
        inverse = _sandwich(information, inverse, sampling)
    release()
    return inverse.between, flat


def _abilities_are_sharp(information: Information) -> bool:
    """Then the blocks follow from the counts, without a pass over the answers, and V is enough."""
    problem, point = information.solution.problem, information.point
    needed = max(_SHARP, _SHARP_A_SLOPE * np.square(point.values[: problem.n_items, 0]).max())
    return not problem.passages and mean_test_information(information.likelihood, point) > needed


def _score_blocks(scores: ShardScores, sampling: Sampling | None) -> Floats:
    own = scores.shard.weights if sampling is None else sampling.squared_weights(scores.shard)
    return scores.blocks(own)


def _sparse(information: Information, blocks: Floats) -> csr_array:
    index = information.index
    first, second = np.broadcast_arrays(index[:, :, None], index[:, None, :])
    kept, size = (first != HELD) & (second != HELD), len(information.inside)
    return coo_array((blocks[kept], (first[kept], second[kept])), (size, size)).tocsr()


def _block_parts(information: Information, blocks: Floats) -> tuple[csr_array, csr_array, Mask]:
    """B, its inverse, and what is not identified. A shared parameter is a block by itself."""
    index, parameters = information.index, information.solution.problem.parameters
    private = parameters.private[:, : index.shape[1]] & (index != HELD)
    inverses, lost = invert(blocks, private)
    flat = np.zeros(parameters.n_free, bool)
    flat[index[lost]] = True
    shared = np.flatnonzero(information.inside & (parameters.uses > 1))
    own = np.abs(_sparse(information, blocks).diagonal()[shared])
    near = _sparse(information, blocks * private[:, :, None] * private[:, None, :])
    near += coo_array((own, (shared, shared)), near.shape)
    inverse = _sparse(information, inverses) + coo_array((1 / own, (shared, shared)), near.shape)
    return near, inverse, flat


def _common_directions(information: Information) -> Floats:
    problem = information.solution.problem
    parameters, changes = problem.parameters, changes_of_scale(problem, information.solution.values)
    border = np.append(parameters.uses > 1, False)
    counts = information.solution.counts
    fewest = _SWAYS_AN_ITEM * np.quantile(counts.items.sum(axis=(1, 2)), 0.1)
    border[information.index[problem.n_items :][counts.groups.sum(axis=1) > fewest]] = True
    chosen = np.flatnonzero(border[:-1])
    units = np.zeros((parameters.n_free, len(chosen)))
    units[chosen, np.arange(len(chosen))] = 1.0
    moves = map(parameters.nearest_change, changes)
    return np.column_stack([*moves, *information.centre_pulls, units])


def _corrected(
    information: Information, near: csr_array, near_inverse: csr_array, live: Mask, rounds: int
) -> Structured:
    basis = products = np.empty((len(live), 0))
    inverse = Structured(near_inverse, basis, basis)
    fresh, variances = _common_directions(information), near_inverse.diagonal()
    with progress("Standard errors") as advance:
        for done in range(rounds):
            fresh = _orthonormal(fresh * live[:, None], basis, near)
            if not fresh.size:
                break
            applied = np.column_stack([_apply(information, v, advance) for v in fresh.T])
            basis, products = np.hstack([basis, fresh]), np.hstack([products, applied])
            sizes, turns = np.linalg.eigh((basis.T @ products + products.T @ basis) / 2)
            directions = basis @ turns
            left = directions * (1 / sizes.clip(min=_FLAT) - 1)
            inverse, before = Structured(near_inverse, left, directions), variances
            variances = near_inverse.diagonal() + (left * directions).sum(axis=1)
            if done and (np.abs(variances - before) <= _SETTLED * variances).all():
                break
            fresh = near_inverse @ applied
    return inverse


def _orthonormal(vectors: Floats, basis: Floats, metric: csr_array) -> Floats:
    """What is new in the vectors beside the basis, such that V'BV stays the identity."""
    vectors = vectors / np.sqrt((vectors * (metric @ vectors)).sum(axis=0).clip(min=1e-300))
    for _ in range(2):
        vectors = vectors - basis @ (basis.T @ (metric @ vectors))
    sizes, turns = np.linalg.eigh(vectors.T @ (metric @ vectors))
    return vectors @ turns[:, sizes > 1e-12] / np.sqrt(sizes[sizes > 1e-12])


def _apply(information: Information, vector: Floats, advance: Callable[[], None]) -> Floats:
    """A·vector, from the gradient at the solution and a little way along the vector."""
    parameters, free = information.solution.problem.parameters, information.solution.free
    room = np.minimum(free - parameters.lower, parameters.upper - free)
    limits = np.minimum(room / 2, _DIFFERENCE * parameters.radius)[vector != 0]
    step = (limits / np.abs(vector[vector != 0])).min()
    drop = information.point.gradient - information.likelihood.at(free + step * vector).gradient
    advance()
    return drop / step - information.centre_pulls @ vector @ information.centre_pulls


def _sandwich(information: Information, inverse: Structured, sampling: Sampling) -> Structured:
    """inverse·J·inverse, with J the variance of the scores plus the penalty's curvature."""
    blocks, pulls = information.prior_variation_parts()
    middle, pulls = _sparse(information, blocks), pulls.T
    pulled = middle @ inverse.right - pulls @ (pulls.T @ inverse.right)
    if sampling.clusters is None:
        middle += _sparse(information, information.total(_score_blocks, sampling))
        pulled += information.total(_variation_times, sampling, inverse.right)
        influence = np.empty((len(pulled), 0))
    else:
        totals = information.cluster_scores(sampling.clusters)
        influence = inverse.times(sampling.deviations(totals).T)
    cross = inverse.near @ pulled + inverse.left @ (inverse.right.T @ pulled) / 2
    return Structured(
        inverse.near @ middle @ inverse.near,
        np.hstack([cross, inverse.left, influence]),
        np.hstack([inverse.left, cross, influence]),
    )


def _variation_times(scores: ShardScores, sampling: Sampling, vectors: Floats) -> Floats:
    index, weights = scores.model.index, sampling.squared_weights(scores.shard)
    result = np.zeros(vectors.shape)
    for run in scores.runs(_ANSWERS_AT_ONCE):
        # Held cells have scores of 0, so any column will do for them.
        entries = run.scores.ravel(), index[run.rows].clip(min=0).ravel()
        shape = len(run.persons), len(vectors)
        by_person = csr_array((*entries, run.starts * index.shape[1]), shape)
        result += by_person.T @ (weights[run.persons, None] * (by_person @ vectors))
    return result
