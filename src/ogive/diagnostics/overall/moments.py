"""One group's moments of single items and of pairs: their residuals e, covariance Ξ and slopes Δ.

The moments are the indicators of each score above 0, and the products (xᵢ − μᵢ)(xⱼ − μⱼ) about the
model's means, each summed with the weights of those who gave these answers.

Ξ is never formed. A vector v of coefficients makes of the moments one function of the answers,

    f = Σ Uᵢ(xᵢ) + Σ_{i<j} Vᵢⱼ (xᵢ − μᵢ)(xⱼ − μⱼ),

and Ξv is its covariance with each of them. Given ability, xᵢ − μᵢ = dᵢ + εᵢ with independent εᵢ of
variance sᵢ, so f is the sum of three uncorrelated parts: Σ Vᵢⱼεᵢεⱼ; Σ (Uᵢ + aᵢεᵢ) with a = Vd; and
its conditional mean h. People who answered the same items share the work.

With passages, "ability" is θ and every passage's effect. e and Δ involve one passage at a time and
are exact; the last two parts of Ξ are averaged over stratified draws of the effects.
"""

import math
from functools import cached_property, reduce
from itertools import product

import numpy as np
from scipy import sparse
from scipy.special import softmax

from ogive.calibration.result import Fit
from ogive.common.arrays import Floats, Integers
from ogive.common.jit import kernel
from ogive.common.threads import map_slices
from ogive.data.responses import item_sets
from ogive.diagnostics.local_dependence import FEWEST_PERSONS
from ogive.diagnostics.overall.pairs import pair_sums
from ogive.engine.passages import ALONE
from ogive.models import ability
from ogive.scale import Group
from ogive.scoring.grids import population_nodes

# Ξ needs fewer digits than the means do. Its nodes are this far apart, in SDs and in logits.
_SPACING, _LOGITS = 0.6, 1.3
_RAREST_SCORE = 1e-8
_EFFECTS, _DRAWS = np.linspace(-6.0, 6.0, 25), 256


class Moments:
    """On the engine's metric. A vector of them has the `scores` first, and then the `pairs`."""

    def __init__(self, fit: Fit, group: int, rows: Integers, squares: Floats) -> None:
        """`rows` are the group's persons, and `squares` their `squared_weights`."""
        self.fit, self.group, self.rows = fit, group, rows
        whole = fit.weighted_data
        data = whole if len(rows) == whole.n_persons else whole.take(rows)
        given = fit.sizes[group] > 0
        self.entries = np.flatnonzero(given)
        items = [data.items[entry] for entry in self.entries]
        self.data = data.recoded(np.where(given, given.cumsum() - 1, -1), items)
        self.weights = whole.case_weights[rows]

        self.values = fit.solution.problem.group_values(fit.solution.values)[group : group + 1]
        self.nodes, self.shares = population_nodes(Group.of("", self.values[0].tolist(), 0))
        self._tabulate()
        self.points = np.arange(self.chances.shape[1], dtype=float)
        self.margins = self._mean(self.chances) @ self.shares
        self.means = self.margins @ self.points
        self.centred = self._score(self.chances) - self.means[:, None, None]
        self.covariances = self._joint(self.centred, self.centred, self.shares)
        self.variances = self.margins @ self.points**2 - self.means**2
        second = np.einsum("ikhq,k->ihq", self.chances, self.points**2)
        self.noise = (second - self._score(self.chances) ** 2).clip(min=0.0)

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
        changes = [
            (column, slopes, self._joint(self._score(slopes), self.centred, self.shares))
            for column, slopes in enumerate(self.slopes)
        ]
        if problem.passages is not None:
            # The derivative of a normal density in its variance. A passage's pair has it but once.
            bend = _EFFECTS**2 - self.effect_shares @ _EFFECTS**2
            bend = (bend / (2 * self.effect_variances[:, None]))[..., None]
            joint = self._joint(self.centred * bend, self.centred, self.shares) / (
                1 + self.together
            )
            changes += [(problem.passages.column, self.chances * bend[:, None], joint)]
        for column, slopes, joint in changes:
            # An item's own indicators go with the pairs in which it comes first.
            cells += [self._joined(self._mean(slopes) @ self.shares, joint)]
            cells += [self._joined(0 * self.margins, joint.T)]
            owners = (np.append(items, partner) for partner in (first, second))
            columns += [self.entries[owner] * shape[1] + column for owner in owners]
        for column in problem.free_group_columns:
            change = self.shares * ability.scores(self.values, self.nodes, column[None])[0, 0]
            joint = self._joint(self.centred, self.centred, change)
            cells += [self._joined(self._mean(self.chances) @ change, joint)]
            columns += [np.full(self.size, (problem.n_items + self.group) * shape[1] + column)]
        totals = np.append(self.totals[items, items], self.totals[self.pairs])
        starts = np.arange(self.size + 1) * len(cells)
        matrix = (np.array(cells) * totals).T.ravel(), np.array(columns).T.ravel(), starts
        return sparse.csr_array(matrix, (self.size, math.prod(shape)))

    def diagonal(self) -> Floats:
        """Of Ξ."""
        squares = self.noise + self.centred**2
        return self._joined(
            self.squares.diagonal()[:, None] * self.margins * (1 - self.margins),
            self.squares * (self._joint(squares, squares, self.shares) - self.covariances**2),
        )

    def times(self, vector: Floats) -> Floats:
        """Ξv."""
        weights, chances, centred, variances = self._conditional
        single, paired = np.zeros(self.margins.shape), np.zeros(self.covariances.shape)
        count = len(self.scores[0])
        single[self.scores], paired[self.pairs] = vector[:count], vector[count:]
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
        products, (people, linear, common) = (
            reduce(np.add, each) for each in zip(*parts, strict=True)
        )
        of_scores = (
            people[..., None] * chances * (single - mean[..., None])
            + linear[..., None] * with_score
            + common[..., None] * (chances - self.margins)
        )
        of_pairs = products + products.T + paired * self._of_noise
        return self._joined(of_scores.sum(axis=(0, 1)), of_pairs)

    @cached_property
    def work(self) -> int:
        """About the multiplications in Ξv."""
        lengths = self.sets.n_answers[self._tasks[0]]
        return int(np.square(lengths).sum() * len(self._conditional[0]))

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
        return pair_sums(self.sets, ones, np.bincount(self.set_index, weights).astype(float))

    def _tabulate(self) -> None:
        """`chances`, items × scores × effects × nodes, and their `slopes` in each parameter."""
        problem, values = self.fit.solution.problem, self.fit.solution.values
        index, variances, effects = np.full(problem.n_items, ALONE), np.zeros(len(values)), [0.0]
        if problem.passages is not None:
            index, effects = problem.passages.index, _EFFECTS.tolist()
            variances[problem.passages.items] = values[
                problem.passages.items, problem.passages.column
            ]
        variances = variances.clip(min=1e-7)
        width = max(len(part.family.parameters) for part in problem.parts)
        table = np.zeros((1 + width, *problem.proportions.shape, len(effects), len(self.nodes)))
        for (family, items), (h, effect) in product(problem.parts, enumerate(effects)):
            eta = self.nodes + effect * np.sqrt(variances[items, None]) if effect else self.nodes
            chances, slopes = family.evaluate(values[items, : len(family.value_names)], eta)
            table[0, items, : family.categories, h] = chances
            table[1 : 1 + slopes.shape[1], items, 1 : family.categories, h] = slopes
        self.chances, self.slopes = table[0, self.entries], table[1:, self.entries]
        self.passages, self.effect_variances = index[self.entries], variances[self.entries]
        self.together = (self.passages[:, None] == self.passages) & (self.passages != ALONE)
        self.effect_shares = softmax(-np.square(effects) / 2)

    def _mean(self, table: Floats) -> Floats:
        """Over the passages' effects."""
        return self.effect_shares @ table

    def _score(self, table: Floats) -> Floats:
        return np.einsum("ikhq,k->ihq", table, self.points)

    def _joint(self, first: Floats, second: Floats, shares: Floats) -> Floats:
        """Items × items: the mean of the product of two tables."""
        means = (self._mean(first) * shares) @ self._mean(second).T
        for passage in set(self.passages.tolist()) - {ALONE}:
            items = np.flatnonzero(self.passages == passage)
            weighted = first[items] * np.outer(self.effect_shares, shares)
            means[np.ix_(items, items)] = np.tensordot(weighted, second[items], ([1, 2], [1, 2]))
        return means

    @cached_property
    def _conditional(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The weights of some nodes; and by draw, node and item, the chances, d and s."""
        step = self.nodes[1] - self.nodes[0]
        steepest = 4 * np.abs(np.diff(self._mean(self.chances).cumsum(axis=1))).max() + 1e-9
        every = max(int(min(_SPACING * self.values[0, 1] / step, _LOGITS / steepest)), 1)
        nodes = np.arange(0, len(self.nodes), 1 if self.values[0, 2:].any() else every)
        draws = _DRAWS if self.together.any() else 1
        strata = np.searchsorted(self.effect_shares.cumsum(), (np.arange(draws) + 0.5) / draws)
        effects = np.tile(strata[:, None, None], (1, len(nodes), self.passages.max() + 2))
        effects = np.random.default_rng(0).permuted(effects, axis=0)[..., self.passages]
        items, where = np.arange(len(self.entries)), (effects, nodes[:, None])
        tables = (
            self.chances[items, :, *where],
            self.centred[items, *where],
            self.noise[items, *where],
        )
        chances, centred, noise = map(np.ascontiguousarray, tables)
        return self.shares[nodes] / self.shares[nodes].sum(), chances, centred, noise

    @cached_property
    def _tasks(self) -> tuple[Integers, Integers, Floats]:
        """A set of items, a draw, and the squared weights that they stand for."""
        draws = len(self._conditional[1])
        counts = np.ceil(draws * self.set_squares / self.set_squares.sum() - 1e-9).astype(int)
        sets = np.arange(len(counts)).repeat(counts)
        return sets, np.arange(len(sets)) % draws, self.set_squares[sets] / counts[sets]

    @cached_property
    def _of_noise(self) -> Floats:
        """The variance of the sums of εᵢεⱼ."""
        return self.squares * self._joint(self.noise, self.noise, self.shares)

    def _joined(self, of_scores: Floats, of_pairs: Floats) -> Floats:
        return np.append(of_scores[self.scores], of_pairs[self.pairs])


@kernel
def _add_sets(
    starts: Integers,
    item_index: Integers,
    sets: Integers,
    draws: Integers,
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
    nodes = len(weights)
    for task in range(len(sets)):
        items, draw = item_index[starts[sets[task]] : starts[sets[task] + 1]], draws[task]
        size, expected, mean_of_h = len(items), 0.0, 0.0
        v, d = np.empty((size, size)), np.empty((nodes, size))
        for i in range(size):
            for j in range(size):
                v[i, j] = paired[items[i], items[j]]
                expected += v[i, j] * covariances[items[i], items[j]] / 2
            for node in range(nodes):
                d[node, i] = centred[draw, node, items[i]]
        a = np.dot(d, v)
        for node in range(nodes):
            h, weight = -expected, squares[task] * weights[node]
            for i in range(size):
                h += single_mean[draw, node, items[i]] + a[node, i] * d[node, i] / 2
            mean_of_h += weight * h
            for i in range(size):
                item = items[i]
                sums[0, draw, node, item] += weight
                sums[1, draw, node, item] += weight * a[node, i]
                sums[2, draw, node, item] += weight * h
                with_score = single_with_score[draw, node, item]
                with_score += a[node, i] * variances[draw, node, item]
                a[node, i] = weight * (with_score + h * d[node, i] / 2)
        v = np.dot(a.T, d)
        for i in range(size):
            for j in range(size):
                centre = mean_of_h * covariances[items[i], items[j]] / 2
                products[items[i], items[j]] += v[i, j] - centre
