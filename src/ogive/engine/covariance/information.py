"""The observed information, and the variance of the scores, at a solution.

With s a person's scores at known ability, and E the mean over their posterior, minus the second
derivative of their log-likelihood is E[s]·E[s]' − E[s·s' over pairs of answers] − E[Σ P''/P]
(Louis's identity). The last term stays within one item or group.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ogive.common.arrays import Floats, Integers, Mask
from ogive.engine.covariance import kernels
from ogive.engine.covariance.passages import scores_of
from ogive.engine.covariance.scores import Sampling, ScoreTables, ShardScores
from ogive.engine.curvature import changes_of_scale
from ogive.engine.likelihood import Likelihood, Part, Point, add_gradient
from ogive.engine.parameters import HELD
from ogive.engine.sample import Persons
from ogive.engine.scratch import aligned
from ogive.engine.shard import Shard
from ogive.engine.solve import Solution

_DIFFERENCE = 1e-4
_FORWARD = 1e-7
_ON_BOUND = 1e-7
# A fit's grid is good to a fixed error of the log-likelihood, which is lax for a small sample.
_FEW_ANSWERS = 200_000
# On the scale of correlations: an eigenvalue this small is zero to the precision of a fit, and a
# parameter with more than this share in such directions is not identified.
_FLAT = 1e-5
_SHARE = 1e-4


@dataclass(frozen=True, eq=False)
class Information:
    """Second derivatives in the free parameters. Those on a bound are held there."""

    solution: Solution

    @cached_property
    def inside(self) -> Mask:
        """The free parameters that are clear of every limit."""
        parameters, free = self.solution.problem.parameters, self.solution.free
        inside = (free > parameters.lower + _ON_BOUND) & (free < parameters.upper - _ON_BOUND)
        room = parameters.sum_limit - (parameters.summed * self.solution.values).sum(axis=1)
        pressed = (room < _ON_BOUND)[:, None] & (parameters.summed > 0) & (parameters.index != HELD)
        inside[parameters.index[pressed]] = False
        return inside

    @cached_property
    def index(self) -> Integers:
        """Each cell's free parameter, if it is `inside`, up to the last column that has one."""
        index = self.solution.problem.parameters.index
        index = np.where(np.append(self.inside, False)[index], index, HELD)
        width = 1 + np.flatnonzero((index != HELD).any(axis=0)).max(initial=0)
        return np.ascontiguousarray(index[:, :width])

    @cached_property
    def coefficient(self) -> Floats:
        parameters = self.solution.problem.parameters
        return parameters.coefficient[:, : self.index.shape[1]] * (self.index != HELD)

    @cached_property
    def likelihood(self) -> Likelihood:
        grid, is_small = self.solution.grid, self.solution.counts.items.sum() < _FEW_ANSWERS
        finer = is_small and not grid.interpolated
        return Likelihood(self.solution.problem, grid.finer() if finer else grid)

    @cached_property
    def point(self) -> Point:
        return self.likelihood.at(self.solution.free)

    @cached_property
    def score_tables(self) -> ScoreTables:
        problem, point, (n_rows, width) = self.solution.problem, self.point, self.index.shape
        shape = n_rows, problem.proportions.shape[1], width
        scores = aligned(math.prod(shape), self.likelihood.grid.size).reshape(*shape, -1)
        scores.fill(0.0)

        def fill(part: Part) -> None:
            probabilities, derivatives = point.curves[int(part.items[0])]
            above = derivatives[:, :width].swapaxes(1, 2)
            every = np.concatenate([-above.sum(axis=1, keepdims=True), above], axis=1)
            every /= probabilities[:, :, None]
            scores[part.items, : every.shape[1], : every.shape[2]] = every

        problem.map_parts(fill)
        if len(columns := self._group_columns):
            scores[problem.n_items :, 0, columns] = self._group_scores(point.values)
        scores *= self.coefficient[:, None, :, None]
        return ScoreTables(point.tables, scores, self.index, len(self.inside), problem.passages)

    def matrix(self) -> Floats:
        """The observed information of the likelihood alone."""
        matrix = self.total(_between_answers) + self._collected(self.curve_blocks)
        problem, free = self.solution.problem, self.solution.free
        # The passages are few, so the rows of their variances come from the exact gradient.
        variances = problem.passages.variances(problem.parameters.index) if problem.passages else ()
        for parameter in (k for k in variances if k != HELD and self.inside[k]):
            moved = self.likelihood.at(free + _FORWARD * (np.arange(len(free)) == parameter))
            drop = problem.parameters.collect(self.point.slopes - moved.slopes) * self.inside
            matrix[parameter] = matrix[:, parameter] = drop / _FORWARD
        return matrix

    def complete_matrix(self) -> Floats:
        """What `matrix` would be if the abilities were known."""
        return self._collected(self.curve_blocks + self.squared_scores())

    def missing_matrix(self, sample: Persons) -> Floats:
        """What these persons' unknown abilities take from that."""
        problem = replace(self.solution.problem, sample=sample)
        theirs = Information(replace(self.solution, problem=problem))
        return self._collected(theirs.squared_scores()) - theirs.total(_between_answers)

    def squared_scores(self) -> Floats:
        """Σ E[s·s'] over the answers, as a block for each row of values."""
        scores, counts = self.score_tables.scores, self.point.counts
        cells = np.zeros(scores[:, :, 0].shape)
        cells[: len(counts.items)], cells[len(counts.items) :, 0] = counts.items, counts.groups
        return ((scores * cells[:, :, None]) @ scores.swapaxes(2, 3)).sum(axis=1)

    def penalty_matrix(self) -> Floats:
        """The penalty's exact second derivatives.

        They are its blocks wherever the means that it follows stay put. Along those few means,
        they come from differences of its gradient.
        """
        problem, matrix = self.solution.problem, self._collected(self.penalty_blocks)
        if (penalty := problem.penalty) is None:
            return matrix
        parameters, free = problem.parameters, self.solution.free
        of_centres = self.centre_pulls.T @ self.centre_pulls
        means = [
            parameters.collect(cells) * self.inside
            for cells in penalty.means(parameters.index.shape)
        ]
        if not (means := [own / np.linalg.norm(own) for own in means if own.any()]):
            return matrix - of_centres
        basis, exact = np.linalg.qr(np.column_stack(means))[0], []
        for step in _DIFFERENCE * 0.01 * basis.T:
            above, below = (penalty.at(parameters.values(free + s)).gradient for s in (step, -step))
            exact.append(parameters.collect(above - below) * self.inside / (0.02 * _DIFFERENCE))
        excess = matrix @ basis - np.column_stack(exact)
        cross = (excess - basis @ (basis.T @ excess) / 2) @ basis.T
        return matrix - cross - cross.T - of_centres

    def prior_variation(self) -> Floats:
        """The variance of the penalty's gradient over draws of the true values from the priors."""
        blocks, pulls = self.prior_variation_parts()
        return self._collected(blocks) - pulls.T @ pulls

    def prior_variation_parts(self) -> tuple[Floats, Floats]:
        """`prior_blocks` and `common_pulls`, for priors that the penalty counts more than once."""
        factors, roots = self.solution.problem.prior_factors, np.ones(len(self.inside) + 1)
        roots[self.index] = np.sqrt(factors)[:, None]
        return self.prior_blocks * factors[:, None, None], self.common_pulls * roots[:-1]

    def person_products(self, sampling: Sampling) -> Floats:
        """Σ weight² × score × score over the persons."""
        return self.total(_person_products, sampling)

    def total(self, task: Callable[..., Floats], *arguments: object) -> Floats:
        """`task(scores, *arguments)`, added up over the shards, wherever they are."""
        sample = self.solution.problem.sample
        return sample.total(_on_scores, np.add, self.score_tables, task, *arguments)

    def cluster_scores(self, clusters: Integers) -> Floats:
        """Clusters × free parameters: the weighted scores."""
        totals = np.zeros((clusters.max() + 1, len(self.inside)))
        # One shard after another, so that there is one copy of the totals.
        for shard in self.solution.problem.sample.total(lambda shard: [shard], list.__add__):
            own, weights = clusters[shard.rows], shard.weights
            for run in scores_of(shard, self.score_tables).runs():
                targets = weights[run.persons], own[run.persons]
                kernels.add_totals(*run.arrays, self.index, *targets, totals)
        return totals

    @cached_property
    def curve_blocks(self) -> Floats:
        """−E[Σ P''/P], as a block for each row of values."""
        problem, point, columns = self.solution.problem, self.point, self._group_columns

        def gradient_at_held_probabilities(values: Floats) -> Floats:
            gradient = np.zeros(values.shape)

            def add(part: Part) -> None:
                held = point.curves[int(part.items[0])][0]
                moved = part.family.evaluate(part.values(values), self.likelihood.grid.nodes)[1]
                add_gradient(held, moved, point.counts.items, part.items, gradient)

            problem.map_parts(add)
            if len(columns):
                moved = np.einsum("gaq,gq->ga", self._group_scores(values), point.counts.groups)
                gradient[problem.n_items :, columns] = moved
            return gradient

        blocks = self._differentiated(gradient_at_held_probabilities)
        # The groups' scores are of logarithms, and P''/P = (log P)'' + ((log P)')².
        scores = self.score_tables.scores[problem.n_items :, 0]
        blocks[problem.n_items :] += (scores * point.counts.groups[:, None]) @ scores.swapaxes(1, 2)
        return -blocks

    @cached_property
    def penalty_blocks(self) -> Floats:
        """The penalty's second derivatives within each row, with the means that it follows held."""
        if (penalty := self.solution.problem.penalty) is None:
            return np.zeros((*self.index.shape, self.index.shape[1]))
        cost = penalty.one_by_one(self.solution.values)
        return self._differentiated(lambda values: cost(values, slice(None)).gradient)

    @cached_property
    def prior_blocks(self) -> Floats:
        """The same without negative parts, such as a t has in its tails."""
        sizes, turns = np.linalg.eigh(self.penalty_blocks)
        return (turns * sizes.clip(min=0.0)[:, None]) @ turns.swapaxes(1, 2)

    @cached_property
    def common_pulls(self) -> Floats:
        """Rows v, such that Σ v·v' is the part of `prior_blocks` that moving centres take back."""
        problem, width = self.solution.problem, self.index.shape[1]
        moves = np.reshape([*self._free_moves()], (-1, *problem.parameters.index.shape))
        moves = moves[..., :width] * (self.index != HELD)
        pulls = np.einsum("rab,krb->kra", self.prior_blocks, moves)
        sizes, turns = np.linalg.eigh(np.einsum("kra,lra->kl", moves, pulls))
        collected = np.zeros((len(moves), len(self.inside) + 1))
        np.add.at(collected, (np.arange(len(moves))[:, None, None], self.index), pulls)
        kept = sizes > 1e-9 * sizes.max(initial=1.0)
        pulls = (turns[:, kept] / np.sqrt(sizes[kept])).T @ collected[:, :-1]
        return np.vstack([pulls, self.centre_pulls])

    @cached_property
    def centre_pulls(self) -> Floats:
        """Those of the estimated centres that do not float with the scale, such as the guess's."""
        problem, pulls = self.solution.problem, []
        floating = problem.penalty.floating if problem.penalty else None
        if problem.shrinkage is None or floating is None:
            return np.empty((0, len(self.inside)))
        for pool in problem.shrinkage.pools:
            first = pool.rows[0]
            for column, hold in zip(pool.columns, pool.usual[1], strict=True):
                floats = floating.stretching[first, column] or floating.shifting[first, column]
                if column < self.index.shape[1] and not floats:
                    own, pull = (
                        self.prior_blocks[pool.rows, column, column],
                        np.zeros(len(self.inside) + 1),
                    )
                    pull[self.index[pool.rows, column]] = own / np.sqrt(own.sum() + hold)
                    pulls.append(pull[:-1])
        return np.reshape(pulls, (len(pulls), len(self.inside)))

    def _free_moves(self) -> Iterator[Floats]:
        """The changes of the values that the penalty does not resist."""
        problem = self.solution.problem
        if (penalty := problem.penalty) is None:
            return
        yield from map(np.sign, replace(penalty, floating=None).means(self.solution.values.shape))
        if (floating := penalty.floating) is not None:
            shift, stretch = changes_of_scale(problem, self.solution.values)
            for move, follows in (shift, floating.shifting), (stretch, floating.stretching):
                if follows.any(axis=1).sum() > 2:
                    yield move * (follows != 0)

    @property
    def _group_columns(self) -> Integers:
        return np.flatnonzero((self.index[self.solution.problem.n_items :] != HELD).any(axis=0))

    def _group_scores(self, values: Floats) -> Floats:
        return self.likelihood.group_scores(values, self._group_columns)

    def _differentiated(self, gradient: Callable[[Floats], Floats]) -> Floats:
        """Central differences of a gradient whose rows each depend on their own values alone."""
        parameters, free = self.solution.problem.parameters, self.solution.free
        room = np.minimum(free - parameters.lower, parameters.upper - free)
        steps = np.append(np.minimum(room / 2, _DIFFERENCE * parameters.radius), 0.0)[self.index]
        values, width = self.solution.values, self.index.shape[1]
        blocks = np.zeros((len(values), width, width))
        for column in range(width):
            change = np.zeros(values.shape)
            change[:, column] = steps[:, column]
            difference = (gradient(values + change) - gradient(values - change))[:, :width]
            blocks[:, column] = difference / np.maximum(2 * steps[:, column, None], 1e-300)
        blocks = (blocks + blocks.swapaxes(1, 2)) / 2
        return blocks * self.coefficient[:, :, None] * self.coefficient[:, None, :]

    def _collected(self, blocks: Floats) -> Floats:
        # The last row and column take the cells that are held.
        matrix = np.zeros((len(self.inside) + 1,) * 2)
        np.add.at(matrix, (self.index[:, :, None], self.index[:, None, :]), blocks)
        return matrix[:-1, :-1]


def _on_scores(
    shard: Shard, tables: ScoreTables, task: Callable[..., Floats], *arguments: object
) -> Floats:
    return task(scores_of(shard, tables), *arguments)


def _between_answers(scores: ShardScores) -> Floats:
    return scores.products(scores.shard.weights) - scores.pairs()


def _person_products(scores: ShardScores, sampling: Sampling) -> Floats:
    return scores.products(sampling.squared_weights(scores.shard))


def invert(information: Floats, live: Mask) -> tuple[Floats, Mask]:
    """The inverse over the `live` parameters, and which of them are not identified.

    Takes one matrix or a stack. Flat directions are left out, which keeps the variances of the
    other parameters right.
    """
    diagonal = np.abs(np.diagonal(information, axis1=-2, axis2=-1))
    scale = live / np.sqrt(np.maximum(diagonal, 1e-12))
    scales = scale[..., :, None] * scale[..., None, :]
    scaled = information * scales + np.eye(live.shape[-1]) * ~live[..., None]
    if _is_clear_of_flat(scaled):
        return np.linalg.inv(scaled) * scales, np.zeros_like(live)
    sizes, directions = np.linalg.eigh(scaled)
    flat = (sizes < _FLAT)[..., None, :]
    weights = ~flat / np.maximum(sizes, _FLAT)[..., None, :]
    inverse = (directions * weights) @ directions.swapaxes(-1, -2)
    return inverse * scales, (np.square(directions) * flat).sum(axis=-1) > _SHARE


def _is_clear_of_flat(scaled: Floats) -> bool:
    try:
        np.linalg.cholesky(scaled - _FLAT * np.eye(scaled.shape[-1]))
    except np.linalg.LinAlgError:
        return False
    return True
