"""A cheap likeness of the observed information, which lets the optimiser take long steps.

EM is slow because it treats abilities as known: its information exceeds the observed one by the
missing information (Orchard and Woodbury, 1972). Two things make up most of the difference.

Each item's curve is seen blurred by the uncertainty about ability. With P̄ₖ(s) = E[Pₖ(θ) | s] the
mean of its curve over a typical posterior s, and nₛ the people there, its block is

    Σₛ nₛ Σₖ ∇P̄ₖ(s)·∇P̄ₖ(s)' / P̄ₖ(s).

And all items can shift or stretch together, held back by nothing but the ability distribution. With
B the blocks, and δ such a move at the price δ'Hδ, the inverse is taken as B⁻¹ + Σ δδ' / δ'Hδ, which
is parameter expansion (Liu, Rubin and Wu, 1998) as a preconditioner. The items of a passage have
two such moves of their own, which its effect takes up.
"""

import math
from typing import NamedTuple

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.common.jit import kernel
from ogive.engine.lanes import WIDTH, dot_within
from ogive.engine.likelihood import GROUP_WIDTH, Likelihood, Part, Point, Problem
from ogive.engine.penalty import Cost

_SAMPLED_ITEMS = 256
_EMPTY = 1e-12
# Passages × free parameters. Past this, their moves would cost more than the steps they save.
_MOST_MOVED = 2**21
_MOMENTS = np.arange(1.0, GROUP_WIDTH + 1)
# What one known ability says of a standard normal group's mean, SD, skew and peak; roughly.
_STANDARD_GROUP = np.diag([1.0, 2.0, 0.3, 0.3])


class Curvature(NamedTuple):
    """The inverse is block-diagonal, plus a term of low rank for moves of many items at once."""

    blocks: Floats
    """For each row of values; not yet inverted."""
    inverse_diagonal: Floats
    """For the shared parameters; 0 for the others."""
    moves: Floats
    """Directions in the free parameters, scaled to unit curvature."""


def row_information(likelihood: Likelihood, point: Point) -> Floats:
    """The approximate marginal information in each row of values, without any penalty."""
    problem, counts = likelihood.problem, point.counts
    width = point.values.shape[1]
    blocks = np.zeros((len(point.values), width, width))
    test_information = at_items = mean_test_information(likelihood, point)
    if (passages := problem.passages) is not None:
        known = _PassagePrecision.at(likelihood, point)
        test_information, at_items = known.of_ability, known.at_items
        blocks[passages.first_items, passages.column, passages.column] = known.of_variances
    posteriors = _typical_posteriors(likelihood, counts.groups.sum(axis=0), at_items)

    def add_items(part: Part) -> None:
        curves = point.curves[int(part.items[0])]
        _add_blocks(*curves, counts.items, part.items, posteriors, blocks)

    problem.map_parts(add_items)
    blocks[problem.n_items :, :GROUP_WIDTH, :GROUP_WIDTH] = _group_information(
        likelihood, point, test_information
    )
    return blocks


@kernel
def _add_blocks(
    probabilities: Floats,
    derivatives: Floats,
    counts: Floats,
    items: Integers,
    posteriors: Floats,
    blocks: Floats,
) -> None:
    """The first formula above, with a typical posterior for each pair of nodes."""
    _, n_parameters, n_above, size = derivatives.shape
    curves, slopes = probabilities.reshape(-1, size), derivatives.reshape(-1, size)
    changes = np.empty((n_above + 1, n_parameters))
    spans = np.zeros((len(posteriors), 2), np.int64)
    for pair in range(len(posteriors)):
        for node in range(size):
            if posteriors[pair, node] > _EMPTY:
                spans[pair, 1] = node + 1
            elif not spans[pair, 1]:
                spans[pair, 0] = node - node % WIDTH
    for row, item in enumerate(items):
        for pair in range(len(posteriors)):
            people, low, high = 0.0, spans[pair, 0], spans[pair, 1]
            for category in range(n_above + 1):
                people += counts[item, category, 2 * pair] + counts[item, category, 2 * pair + 1]
            # A few people on a long test leave most pairs empty.
            if people < _EMPTY:
                continue
            for a in range(n_parameters):
                # The lowest category loses what all the others gain.
                changes[0, a] = 0.0
                for k in range(n_above):
                    source = (row * n_parameters + a) * n_above + k
                    changes[k + 1, a] = dot_within(slopes, source, posteriors, pair, low, high)
                    changes[0, a] -= changes[k + 1, a]
            for k in range(n_above + 1):
                chance = dot_within(curves, row * (n_above + 1) + k, posteriors, pair, low, high)
                weight = people / max(chance, 1e-12)
                for a in range(n_parameters):
                    for b in range(n_parameters):
                        blocks[item, a, b] += weight * changes[k, a] * changes[k, b]


def curvature_at(likelihood: Likelihood, point: Point, information: Floats) -> Curvature:
    """From the `row_information` at the point."""
    parameters = likelihood.problem.parameters
    blocks = information if point.cost is None else information + point.cost.curvature
    shared = parameters.uses > 1
    diagonal = np.zeros(parameters.n_free)
    if shared.any():
        diagonal[shared] = 1.0 / (parameters.diagonal(blocks) + parameters.radius**-2)[shared]
    inside = (point.free > parameters.lower) & (point.free < parameters.upper)
    problem = likelihood.problem
    # A change of scale costs nothing; what the parameters cannot follow of it has its price.
    changes = changes_of_scale(problem, point.values)
    followed, price = changes, np.ones(2)
    if anchors := problem.shrinkage and problem.shrinkage.anchors:
        # Uncertain anchors follow it as far as these answers outweigh their prior.
        followed, shares = changes.copy(), anchors.shares(parameters, information, blocks)
        followed[:, anchors.rows] = np.einsum("rab,mrb->mra", shares, changes[:, anchors.rows])
        price += _squared_lengths(followed[:, anchors.rows], anchors.precision)
    if point.cost is not None and problem.penalty is not None and problem.penalty.floating is None:
        price += _squared_lengths(followed, point.cost.curvature)
    elif point.cost is not None and problem.penalty is not None:
        bounds = problem.penalty.with_bounds(Cost.nothing(*point.values.shape), point.values)
        price += _squared_lengths(followed, bounds.curvature) if bounds.height.any() else 0.0
    moves = np.array([parameters.nearest_change(own) for own in followed]) * inside
    price += _squared_lengths(changes - [parameters.spread(move) for move in moves], information)
    moves /= np.sqrt(price)[:, None]
    if problem.passages and len(problem.passages.first_items) * len(inside) < _MOST_MOVED:
        moves = np.vstack([moves, _passage_moves(likelihood, point, changes) * inside])
    return Curvature(blocks, diagonal, moves)


class _PassagePrecision(NamedTuple):
    """As if each passage gave a normal measure of θ + γ. The arrays are by passage."""

    people: Floats
    noise: Floats
    """The variance of that measure around θ."""
    elsewhere: Floats
    """The variance of θ, given the other answers."""
    ability_variance: float
    of_ability: float
    """The information on θ in a typical test."""
    at_items: float
    """The information that would leave θ as uncertain as a typical item's θ + γ is."""

    @classmethod
    def at(cls, likelihood: Likelihood, point: Point) -> "_PassagePrecision":
        passages, everyone = likelihood.problem.passages, point.counts.groups.sum(axis=0)
        assert passages is not None
        variance = float(np.cov(likelihood.grid.nodes, aweights=everyone.clip(min=0.0), ddof=0))
        answers, summed = (
            point.counts.items.sum(axis=(1, 2)),
            _summed_information(likelihood, point),
        )
        people = passages.sums(answers**2) / (passages.sums(answers) + 1e-9) + 1e-9
        people = people if passages.people is None else passages.people + 1e-9
        within, effects = passages.sums(summed) / people + 1e-3, passages.variances(point.values)
        noise, alone = effects + 1.0 / within, summed.sum() - summed[passages.items].sum()
        total = max((alone + (people / noise).sum()) / everyone.sum(), 1e-3)
        elsewhere = 1.0 / (1.0 / variance + np.maximum(total - 1.0 / noise, 0.1 * total))
        at_items = np.average(within + 1.0 / (effects + elsewhere), weights=people) - 1.0 / variance
        return cls(people, noise, elsewhere, variance, total, max(float(at_items), 1e-3))

    @property
    def of_variances(self) -> Floats:
        """Twice the information, since the passages' moves take the steps half of the way."""
        return self.people / (self.noise + self.elsewhere) ** 2


def _passage_moves(likelihood: Likelihood, point: Point, changes: Floats) -> Floats:
    """A shift of each passage; and a stretch that its variance hides from its own items."""
    passages, parameters = likelihood.problem.passages, likelihood.problem.parameters
    assert passages is not None
    known, effects = _PassagePrecision.at(likelihood, point), passages.variances(point.values)
    shared = (known.ability_variance - known.elsewhere) / (known.ability_variance + known.noise)
    # Twice the price of one passage by itself, since its neighbours move too.
    prices = 2.0 * known.people * shared * (1.0 + shared) / (1.0 - shared) ** 2
    lengths = np.sqrt([effects / known.people, 1.0 / (prices + 10.0)])
    rows = passages.items
    changes = changes.copy()
    changes[1, rows, passages.column] += 2.0 * known.ability_variance
    owners = np.full(parameters.n_free + 1, -1)
    owners[parameters.index[rows]] = passages.index[rows, None]
    is_member = owners[:-1] == np.arange(len(effects))[:, None]
    # A parameter that several passages share, such as a common slope, follows none of them.
    is_member &= parameters.uses <= passages.sums(np.ones(len(passages.index)))[:, None]
    moves = np.array([parameters.nearest_change(change) for change in changes])
    if not parameters.private[rows, 0].any():
        moves[1] = 0.0
    return np.concatenate(lengths[..., None] * is_member * moves[:, None])


def _squared_lengths(moves: Floats, blocks: Floats) -> Floats:
    return np.einsum("mra,mra->m", np.einsum("rab,mrb->mra", blocks, moves), moves)


def mean_test_information(likelihood: Likelihood, point: Point) -> float:
    every = -(-likelihood.problem.n_items // _SAMPLED_ITEMS)
    summed = _summed_information(likelihood, point, every).sum()
    return max(every * summed / point.counts.groups.sum(), 1e-3)


def _summed_information(likelihood: Likelihood, point: Point, every: int = 1) -> Floats:
    """Each item's information, added up over those who answered it."""
    table, people = point.tables.items[::every], point.counts.items[::every].sum(axis=1)
    # The information is 4·Σ(d√P/dθ)².
    roots = np.exp(table / 2.0) if likelihood.grid.interpolated else np.sqrt(table)
    steps = np.square(roots[:, :, 1:] - roots[:, :, :-1]).sum(axis=1)
    return 2.0 * (steps * (people[:, 1:] + people[:, :-1])).sum(1) / likelihood.grid.spacing**2


def _typical_posteriors(likelihood: Likelihood, people: Floats, information: float) -> Floats:
    """A typical posterior for the people at each pair of nodes: pairs × nodes."""
    nodes, spacing = likelihood.grid.nodes, likelihood.grid.spacing
    shares = people / people.sum()
    mean = float(shares @ nodes)
    variance = max(float(shares @ np.square(nodes - mean)), spacing**2)
    uncertainty = max(1.0 / (1.0 / variance + information), (spacing / 2) ** 2)
    shrunk = math.sqrt(1.0 - uncertainty / variance)
    centres = shrunk * nodes[::2, None] + (mean + shrunk * (spacing / 2 - mean))
    posteriors = np.exp(np.square(nodes - centres) / (-2.0 * uncertainty))
    return posteriors / posteriors.sum(axis=1, keepdims=True)


def _group_information(likelihood: Likelihood, point: Point, test_information: float) -> Floats:
    """As for normal groups: each higher moment loses another factor of the reliability."""
    sd = likelihood.problem.group_values(point.values)[:, 1:2]
    reliability = 1.0 - 1.0 / (1.0 + sd**2 * test_information)
    people = point.counts.groups.sum(axis=1, keepdims=True)
    diagonal = people * reliability**_MOMENTS
    diagonal[:, :2] /= sd**2
    return diagonal[:, :, None] * _STANDARD_GROUP


def changes_of_scale(problem: Problem, values: Floats) -> Floats:
    """How the values follow a shift of the scale, and a stretch."""
    changes = np.zeros((2, *values.shape))
    for part in problem.parts:
        size = len(part.family.parameters)
        changes[:, part.items, :size] = values[part.items, :size] @ part.family.scale_derivatives
    changes[0, problem.n_items :, 0] = 1.0
    changes[1, problem.n_items :, :2] = values[problem.n_items :, :2]
    if (passages := problem.passages) is not None:
        changes[1, passages.items, passages.column] = 2.0 * values[passages.items, passages.column]
    return changes
