"""One group's moments of single items and of pairs: their residuals e, covariance Ξ and slopes Δ.

The moments are the indicators of each score above 0, and the products (xᵢ − μᵢ)(xⱼ − μⱼ) about the
model's means, each summed with the weights of those who gave these answers.

Ξ is never formed. A vector v of coefficients makes of the moments one function of the answers,

    f = Σ Uᵢ(xᵢ) + Σ_{i<j} Vᵢⱼ (xᵢ − μᵢ)(xⱼ − μⱼ),

and Ξv is its covariance with each of them. Given ability, xᵢ − μᵢ = dᵢ + εᵢ with independent εᵢ of
variance sᵢ, so f is the sum of three uncorrelated parts: Σ Vᵢⱼεᵢεⱼ; Σ (Uᵢ + aᵢεᵢ) with a = Vd; and
its conditional mean h. People who answered the same items share the work.
"""

import math
from functools import cached_property

import numpy as np
from scipy import sparse

from ogive.calibration.result import Fit
from ogive.common.arrays import Floats, Integers
from ogive.common.jit import kernel
from ogive.common.threads import map_slices
from ogive.data.responses import item_sets
from ogive.diagnostics.local_dependence import FEWEST_PERSONS
from ogive.diagnostics.overall.pairs import pair_sums
from ogive.diagnostics.significance import squared_weights
from ogive.models import ability
from ogive.scale import Group
from ogive.scoring.grids import population_nodes

# Ξ needs fewer digits than the means do. Its nodes are this far apart, in SDs and in logits.
_SPACING, _LOGITS = 0.6, 1.3
_RAREST_SCORE = 1e-8


class Moments:
    """On the engine's metric. A vector of them has the `scores` first, and then the `pairs`."""

    def __init__(self, fit: Fit, group: int, rows: Integers) -> None:
        """`rows` are the group's persons."""
        self.fit, self.group, self.rows = fit, group, rows
        whole = fit.weighted_data
        data = whole if len(rows) == whole.n_persons else whole.take(rows)
        given = fit.sizes[group] > 0
        self.entries = np.flatnonzero(given)
        items = [data.items[entry] for entry in self.entries]
        self.data = data.recoded(np.where(given, given.cumsum() - 1, -1), items)
        self.weights, squares = whole.case_weights[rows], squared_weights(whole)[rows]

        self.values = fit.solution.problem.group_values(fit.solution.values)[group : group + 1]
        self.nodes, self.shares = population_nodes(Group.of("", self.values[0].tolist(), 0))
        self.chances, self.slopes = self._curves()
        self.points = np.arange(self.chances.shape[1])
        self.margins = self.chances @ self.shares
        self.means = self.margins @ self.points
        self.centred = self.points @ self.chances - self.means[:, None]
        self.covariances = (self.centred * self.shares) @ self.centred.T
        self.variances = self.margins @ self.points**2 - self.means**2

        self.set_index = item_sets(self.data, np.arange(len(rows)))
        self.sets = self.data.take(np.unique(self.set_index, return_index=True)[1])
        self.set_squares = np.bincount(self.set_index, squares)
        heads, self.totals, self.squares = map(
            self._pair_weights, (whole.head_counts[rows], self.weights, squares)
        )
        enough = heads > FEWEST_PERSONS - 1e-6
        self.pairs = np.nonzero(np.triu(enough, 1))
        is_seen = (self.margins > _RAREST_SCORE) & (self.margins < 1 - _RAREST_SCORE)
        self.scores = np.nonzero(is_seen & (self.points > 0) & enough.diagonal()[:, None])
        self.size = len(self.scores[0]) + len(self.pairs[0])

    def residuals(self, weights: Floats | None = None) -> Floats:
        """e, or what it would be under other weights of the group's persons."""
        counts, products = self._observed if weights is None else self._sums(weights)
        totals = self.totals if weights is None else self._pair_weights(weights)
        return self._joined(
            counts - counts.sum(axis=1, keepdims=True) * self.margins,
            products - totals * self.covariances,
        )

    def correlations(self) -> tuple[Floats, Floats, Floats]:
        """For each pair: the observed one, the model's, and the effective number of people."""
        (counts, products), (first, second) = self._observed, self.pairs
        shifts, totals = counts @ self.points / counts.sum(axis=1) - self.means, self.totals
        observed = products / (totals + 1e-300) - np.outer(shifts, shifts)
        sds, model_sds = np.sqrt(observed.diagonal().clip(min=1e-9)), np.sqrt(self.variances)
        return (
            observed[self.pairs] / (sds[first] * sds[second]),
            self.covariances[self.pairs] / (model_sds[first] * model_sds[second]),
            totals[self.pairs] ** 2 / self.squares[self.pairs],
        )

    def derivatives(self) -> sparse.csr_array:
        """Δ: moments × the cells of the fit's values, row after row."""
        items, (first, second) = self.scores[0], self.pairs
        shape, problem = self.fit.solution.values.shape, self.fit.solution.problem
        cells, columns = [], []
        for column, slopes in enumerate(self.slopes):
            joint = ((self.points @ slopes) * self.shares) @ self.centred.T
            # An item's own indicators go with the pairs in which it comes first.
            cells += [self._joined(slopes @ self.shares, joint)]
            cells += [self._joined(0 * self.margins, joint.T)]
            owners = (np.append(items, partner) for partner in (first, second))
            columns += [self.entries[owner] * shape[1] + column for owner in owners]
        free = problem.free_group_columns
        for column in free:
            change = self.shares * ability.scores(self.values, self.nodes, column[None])[0, 0]
            cells += [self._joined(self.chances @ change, (self.centred * change) @ self.centred.T)]
            columns += [np.full(self.size, (problem.n_items + self.group) * shape[1] + column)]
        totals = np.append(self.totals[items, items], self.totals[self.pairs])
        starts = np.arange(self.size + 1) * len(cells)
        matrix = (np.array(cells) * totals).T.ravel(), np.array(columns).T.ravel(), starts
        return sparse.csr_array(matrix, (self.size, math.prod(shape)))

    def diagonal(self) -> Floats:
        """Of Ξ."""
        weights, _, centred, variances = self._conditional
        squares = variances + centred**2
        return self._joined(
            self.squares.diagonal()[:, None] * self.margins * (1 - self.margins),
            self.squares * (_mean_products(weights, squares) - self.covariances**2),
        )

    def times(self, vector: Floats) -> Floats:
        """Ξv."""
        weights, chances, centred, variances = self._conditional
        single, paired = np.zeros(self.margins.shape), np.zeros(self.covariances.shape)
        single[self.scores], paired[self.pairs] = np.split(vector, [len(self.scores[0])])
        paired += paired.T.copy()
        single -= (single * self.margins).sum(axis=1, keepdims=True)
        mean = np.einsum("bqik,ik->bqi", chances, single)
        with_score = chances * (self.points - (centred + self.means)[..., None])
        tables = centred, variances, mean, np.einsum("bqik,ik->bqi", with_score, single)

        def add_up(some: slice) -> tuple[Floats, Floats]:
            products, sums = np.zeros(paired.shape), np.zeros((3, *centred.shape))
            tasks = self.sets.starts, self.sets.item_index, *(each[some] for each in self._tasks)
            _add_sets(*tasks, weights, *tables, paired, self.covariances, products, sums)
            return products, sums

        parts = map_slices(add_up, len(self._tasks[0]), self.work // 8)
        products, (people, linear, common) = (sum(each) for each in zip(*parts, strict=True))
        of_scores = (
            people[..., None] * chances * (single - mean[..., None])
            + linear[..., None] * with_score
            + common[..., None] * (chances - self.margins)
        )
        of_pairs = products + products.T + paired * self._noise
        return self._joined(of_scores.sum(axis=(0, 1)), of_pairs)

    @property
    def work(self) -> int:
        """About the multiplications in Ξv."""
        lengths = self.sets.n_answers[self._tasks[0]]
        return int(np.square(lengths).sum() * self._conditional[0].shape[1])

    @cached_property
    def _observed(self) -> tuple[Floats, Floats]:
        return self._sums(self.weights)

    def _sums(self, weights: Floats) -> tuple[Floats, Floats]:
        """The weight of each item's scores, and the pairs' products."""
        counts, tally = np.zeros(self.margins.shape), self.data.tally(weights).sum(axis=0)
        counts[:, : tally.shape[1]] = tally
        return counts, pair_sums(self.data, self.points - self.means[:, None], weights)

    def _pair_weights(self, weights: Floats) -> Floats:
        ones = np.ones(self.margins.shape)
        return pair_sums(self.sets, ones, np.bincount(self.set_index, weights))

    def _curves(self) -> tuple[Floats, Floats]:
        """Items × scores × nodes, and the derivatives of that in each parameter."""
        problem, values = self.fit.solution.problem, self.fit.solution.values
        width = max(len(part.family.parameters) for part in problem.parts)
        table = np.zeros((1 + width, *problem.proportions.shape, len(self.nodes)))
        for part in problem.parts:
            chances, slopes = part.family.evaluate(part.values(values), self.nodes)
            table[0, part.items, : chances.shape[1]] = chances
            table[1 : 1 + slopes.shape[1], part.items, 1 : chances.shape[1]] = slopes.swapaxes(0, 1)
        return table[0, self.entries], table[1:, self.entries]

    @cached_property
    def _conditional(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Blocks × nodes of abilities: their weights, and each item's chances, d and s."""
        step = self.nodes[1] - self.nodes[0]
        steepest = 4 * np.abs(np.diff(self.chances.cumsum(axis=1))).max() + 1e-9
        every = max(int(min(_SPACING * self.values[0, 1] / step, _LOGITS / steepest)), 1)
        every = 1 if self.values[0, 2:].any() else every
        chances = np.ascontiguousarray(self.chances[..., ::every].transpose(2, 0, 1))[None]
        weights, means = self.shares[None, ::every], chances @ self.points
        variances = (chances @ self.points**2 - means**2).clip(min=0.0)
        return weights / weights.sum(), chances, means - self.means, variances

    @cached_property
    def _tasks(self) -> tuple[Integers, Integers, Floats]:
        """A set of items, a block of abilities, and the squared weights that they stand for."""
        sets = np.arange(self.sets.n_persons)
        return sets, np.zeros_like(sets), self.set_squares

    @cached_property
    def _noise(self) -> Floats:
        """The variance of the sums of εᵢεⱼ."""
        weights, _, _, variances = self._conditional
        return self.squares * _mean_products(weights, variances)

    def _joined(self, of_scores: Floats, of_pairs: Floats) -> Floats:
        return np.append(of_scores[self.scores], of_pairs[self.pairs])


def _mean_products(weights: Floats, table: Floats) -> Floats:
    rows = table.reshape(weights.size, -1)
    return (rows.T * weights.ravel() / len(weights)) @ rows


@kernel
def _add_sets(
    starts: Integers,
    item_index: Integers,
    sets: Integers,
    blocks: Integers,
    squares: Floats,
    weights: Floats,
    centred: Floats,
    variances: Floats,
    single_mean: Floats,
    single_with_score: Floats,
    paired: Floats,
    covariances: Floats,
    products: Floats,
    sums: Floats,
) -> None:
    """Add half of each pair's covariance with f to `products`; and 1, a and h to the `sums`."""
    nodes = weights.shape[1]
    for task in range(len(sets)):
        items, block = item_index[starts[sets[task]] : starts[sets[task] + 1]], blocks[task]
        size, expected, mean_of_h = len(items), 0.0, 0.0
        v, d = np.empty((size, size)), np.empty((nodes, size))
        for i in range(size):
            for j in range(size):
                v[i, j] = paired[items[i], items[j]]
                expected += v[i, j] * covariances[items[i], items[j]] / 2
            for node in range(nodes):
                d[node, i] = centred[block, node, items[i]]
        a = np.dot(d, v)
        for node in range(nodes):
            h, weight = -expected, squares[task] * weights[block, node]
            for i in range(size):
                h += single_mean[block, node, items[i]] + a[node, i] * d[node, i] / 2
            mean_of_h += weight * h
            for i in range(size):
                item = items[i]
                sums[0, block, node, item] += weight
                sums[1, block, node, item] += weight * a[node, i]
                sums[2, block, node, item] += weight * h
                with_score = single_with_score[block, node, item]
                with_score += a[node, i] * variances[block, node, item]
                a[node, i] = weight * (with_score + h * d[node, i] / 2)
        v = np.dot(a.T, d)
        for i in range(size):
            for j in range(size):
                centre = mean_of_h * covariances[items[i], items[j]] / 2
                products[items[i], items[j]] += v[i, j] - centre
