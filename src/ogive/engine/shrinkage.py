"""Priors that are learnt while the items are: empirical Bayes, and anchors that are uncertain.

The items of a pool are taken as draws from one multivariate t with ν degrees of freedom, whose
heavy tails let a miskeyed item stand out. Each item's likelihood is taken as normal around its
current values, so that its posterior has a mean m and a covariance V in closed form. For each of
the p parameters, the t's centre μ and scale τ then maximise the marginal likelihood where

    Σ w·(m − μ) = 0,    Σ w·((m − μ)² + V) = n·τ²,    with w = (ν + p) / (ν + E[distance²])

(Lange, Little and Taylor, 1989). The equations are solved by Fisher scoring, since EM would crawl
where the items are known poorly.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.common.jit import light_kernel
from ogive.engine.parameters import ParameterMap
from ogive.engine.passages import PassageMap
from ogive.engine.penalty import Cost, Penalty, Student, Term
from ogive.engine.steps import invert_in_place

_DEGREES = 4.0
# So many items of the usual variance join every pool, which keeps a small one steady.
_MADE_UP_ITEMS = 3.0
# At this many answers an item's prior has half its strength, and at five times as many 4%.
_FADING_ANSWERS = 3000.0
_SCORING_STEPS = 6
# How far the normal approximation is trusted to foresee a change of the mean slope or intercept.
_TRUSTED = 0.5
# Of a pool's variance, in units of the usual one.
_WIDEST = 50.0
# Where so many slopes have over this many times the usual variance, the tails grow light. Heavy
# ones could not hold the items that split the persons perfectly.
_MANY_ITEMS, _WIDE = 100, 2.0
_NORMAL = 1e9
# With fewer answers to each item, the prior can lose its hold on the scale.
_HANDFUL = 20
# Past this slope a curve is all but a step, and the prior stiffens.
STEEP = 6.0


class Pool(NamedTuple):
    """Rows of values that share a prior over some of their columns."""

    rows: Integers
    columns: Integers
    usual: Floats
    """For each column: the usual centre, the precision of that, and the usual variance."""
    learnt: Floats
    """For each column: μ, and τ²."""
    copies: Floats
    """For each of the rows: how many items it stands for."""

    @property
    def is_drawn_down(self) -> bool:
        """Whether the items have pulled the centre of an asymptote well under the usual one."""
        distances = (self.usual[0] - self.learnt[0]) / np.sqrt(self.usual[2])
        return bool((distances[self.columns > 1] > 0.5).any())

    @property
    def degrees(self) -> float:
        has_many_slopes = self.columns[0] == 0 and self.copies.sum() >= _MANY_ITEMS
        width = self.learnt[1, 0] / self.usual[2, 0] if has_many_slopes else 1.0
        return _DEGREES * max(float(width) / _WIDE, 1.0) ** 2


class UncertainAnchors(NamedTuple):
    """Rows whose prior is an earlier calibration's posterior."""

    rows: Integers
    values: Floats
    covariance: Floats
    precision: Floats
    stretching: Floats
    shifting: Floats
    """As in `Floating`."""

    def shares(self, parameters: ParameterMap, information: Floats, precision: Floats) -> Floats:
        """The part of each anchor's whole `precision` that comes from these answers."""
        return parameters.variances(precision)[self.rows] @ information[self.rows]


class PooledVariances(NamedTuple):
    """The passages' variances are drawn from a normal distribution around their mean."""

    passages: PassageMap
    weights: Floats
    """For each row of values. They add up to 1 over a passage whose variance is estimated."""
    spread: float = 0.25
    """The variance of that distribution."""

    @property
    def term(self) -> Term:
        columns = np.full(len(self.weights), self.passages.column)
        return Term(partial(quadratic, 0.5 / self.spread), columns, self.weights, centred=True)

    def learnt(self, values: Floats, information: Floats) -> "PooledVariances":
        """By MacKay's (1992) fixed point, beside made-up passages that differ as is usual."""
        rows, column = self.passages.first_items, self.passages.column
        rows = rows[self.weights[rows] > 0]
        # Most of that information holds only while the passage's slopes stay as they are.
        variances, known = values[rows, column], information[rows, column, column] / 6
        usual = (0.7 * variances.mean() + 0.05) ** 2
        squares = len(rows) * variances.var() + _MADE_UP_ITEMS * usual
        seen = (1.0 - 1.0 / len(rows)) * (known / (known + 1.0 / self.spread)).sum()
        return self._replace(spread=float(squares / (seen + _MADE_UP_ITEMS)))


def quadratic(weight: float, distance: Floats) -> tuple[Floats, Floats, Floats]:
    return weight * distance**2, 2 * weight * distance, np.full(len(distance), 2 * weight)


def _steepness(slopes: Floats) -> tuple[Floats, Floats, Floats]:
    excess = np.maximum(np.abs(slopes) - STEEP, 0.0)
    return excess**3 / 6, np.sign(slopes) * excess**2 / 2, excess


@dataclass(frozen=True, eq=False)
class Shrinkage:
    """What a fit's `Student` is made from."""

    pools: tuple[Pool, ...]
    anchors: UncertainAnchors | None
    answers: Floats
    has_slope: Floats
    """Both for each row of values; 1 where the row has a free slope of its own."""
    design_effects: Floats
    """For each row. Unequal weights overstate what its answers say, so its prior is raised too."""
    variances: PooledVariances | None = None
    """Its term is the last of the penalty's."""
    is_learnt: bool = False

    @property
    def is_of_a_handful(self) -> bool:
        return bool(self.answers.max() < _HANDFUL)

    @cached_property
    def strengths(self) -> Floats:
        return 1.0 / (1.0 + np.square(self.answers / _FADING_ANSWERS))

    @property
    def soft_bound(self) -> Term:
        weights = self.has_slope * self.strengths
        return Term(_steepness, np.zeros(len(weights), int), weights, free_up_to=STEEP)

    def student(self, width: int, blur: Floats | float = 1.0) -> Student:
        """`blur` is what each row's uncertainty adds to its expected squared distance."""
        count = len(self.answers)
        centre, precision = np.zeros((count, width)), np.zeros((count, width, width))
        power, spread = self.strengths * self.design_effects, np.full(count, _DEGREES) + blur
        for pool in self.pools:
            rows, columns, _, (mean, variance), copies = pool
            centre[rows[:, None], columns] = mean
            precision[rows[:, None], columns, columns] = 1.0 / variance
            power[rows] *= copies * ((degrees := pool.degrees) + len(columns))
            spread[rows] += degrees - _DEGREES
        if (anchors := self.anchors) is not None:
            centre[anchors.rows], precision[anchors.rows] = anchors.values, anchors.precision
            power[anchors.rows] = spread[anchors.rows] = _NORMAL
        return Student(centre, precision, power, spread)


def adapted(
    penalty: Penalty,
    shrinkage: Shrinkage | None,
    parameters: ParameterMap,
    values: Floats,
    slopes: Floats,
    information: Floats,
) -> tuple[Penalty, Shrinkage | None]:
    """The priors after a look at the values, and at the likelihood's `slopes` and `information`."""
    if shrinkage is None:
        return penalty.floated_to(values, parameters, information), None
    floating, reference, blur = penalty.floating, values.copy(), np.zeros(len(values))
    assert floating is not None
    pools = tuple(pool._replace(learnt=pool.learnt.copy()) for pool in shrinkage.pools)
    # The usual centres can be far off, and their tilt would throw the poorly known items further.
    scores = slopes - penalty.tilt(values) if shrinkage.is_learnt else slopes
    # To the pools, a soft bound is one more thing that is known of an item.
    bounded = penalty.with_bounds(Cost(np.zeros(len(values)), -scores, information.copy()), values)
    effects = shrinkage.design_effects[:, None]
    known = -bounded.gradient / effects, bounded.curvature / effects[..., None]
    for pool in pools:
        _learn(*pool, pool.degrees, values, *known, shrinkage.strengths, reference, blur)
    unit, shift, *_ = replace(floating, reference=reference).change(values)
    trusted = _TRUSTED / max(abs(np.log(unit)), abs(shift), _TRUSTED)
    # A pool that went further than its items are to follow would swing back, wider each time.
    for pool, before in zip(pools, shrinkage.pools, strict=True):
        pool.learnt[:] -= (1.0 - trusted) * (pool.learnt - before.learnt)
    shrinkage = replace(shrinkage, pools=pools, is_learnt=True)
    moved = replace(floating, reference=values + trusted * (reference - values))
    student = shrinkage.student(values.shape[1], blur)
    if (anchors := shrinkage.anchors) is not None:
        shares = anchors.shares(parameters, information, information + student.precision)
        student.centre[anchors.rows] += _laplace_shift(anchors, values[anchors.rows, 0], shares)
    terms = penalty.terms
    if shrinkage.variances is not None:
        variances = shrinkage.variances.learnt(values, information)
        terms, shrinkage = (*terms[:-1], variances.term), replace(shrinkage, variances=variances)
    return Penalty(terms, student, moved), shrinkage


def _laplace_shift(anchors: UncertainAnchors, slopes: Floats, shares: Floats) -> Floats:
    """The move of the anchors' priors that makes their link that of the marginal likelihood.

    A mode leaves out the term −½·log det(information + precision) of Laplace's approximation. That
    term changes with the scale, by the trace of their `shares`. Without it each sitting would widen
    the scale by a few percent.
    """
    signs = (2.0 * anchors.values[:, 0]).clip(-1.0, 1.0)
    of_unit = np.einsum("raa,ra->", shares, anchors.stretching)
    of_origin = np.einsum("ra,ra->", shares[:, 0], anchors.shifting)
    tilt = of_origin * anchors.shifting / anchors.shifting.sum(axis=1, keepdims=True).clip(min=1.0)
    tilt[:, 0] = of_unit * anchors.stretching[:, 0]
    tilt *= signs[:, None] / max(signs @ slopes, 0.5)
    return np.einsum("rab,rb->ra", anchors.covariance, tilt)


@light_kernel
def _learn(
    rows: Integers,
    columns: Integers,
    usual: Floats,
    learnt: Floats,
    copies: Floats,
    degrees: float,
    values: Floats,
    scores: Floats,
    information: Floats,
    strengths: Floats,
    means: Floats,
    blur: Floats,
) -> None:
    """Improve `learnt`, and write each row's `blur` and the `means` that its values will go to."""
    count, size, items = len(rows), len(columns), 0.0
    for k in range(count):
        items += copies[k]
    centre, variance = learnt[0], learnt[1]
    weights, pull = np.empty(count), np.empty(size)
    posterior, fisher, sums = np.empty((size, size)), np.empty((size, size)), np.empty((3, size))
    for step in range(_SCORING_STEPS + 1):
        # The scores of the centre and of the variance, and the information about the latter.
        for a in range(size):
            sums[0, a] = usual[1, a] * (usual[0, a] - centre[a])
            sums[1, a] = _MADE_UP_ITEMS * (usual[2, a] / variance[a] - 1.0)
            sums[2, a] = _MADE_UP_ITEMS + 0.02 * items
            for b in range(size):
                fisher[a, b] = (usual[1, a] + 0.05 * items / variance[a]) * (a == b)
        for k in range(count):
            row, weight = rows[k], weights[k] if step else 1.0
            # A pool is estimated as if its prior did not fade.
            weight *= strengths[row] if step == _SCORING_STEPS else 1.0
            for a in range(size):
                pull[a] = scores[row, columns[a]] / copies[k]
                for b in range(size):
                    posterior[a, b] = information[row, columns[a], columns[b]] / copies[k]
                    pull[a] += posterior[a, b] * (values[row, columns[b]] - centre[b])
                posterior[a, a] += weight / variance[a]
            invert_in_place(posterior)
            squares, blur[row] = 0.0, 0.0
            for a in range(size):
                residual, precision = 0.0, weight / variance[a]
                for b in range(size):
                    residual += posterior[a, b] * pull[b]
                    known = (a == b) - posterior[a, b] * weight / variance[b]
                    fisher[a, b] += copies[k] * precision * known
                reliability = 1.0 - precision * posterior[a, a]
                sums[0, a] += copies[k] * precision * residual
                sums[1, a] += copies[k] * (precision * residual * residual - reliability)
                sums[2, a] += copies[k] * reliability * reliability
                squares += residual * residual / variance[a]
                blur[row] += min(posterior[a, a] / variance[a], 1.0)
                means[row, columns[a]] = centre[a] + residual
            weights[k] = (degrees + size) / (degrees + blur[row] + squares)
        invert_in_place(fisher)
        for a in range(size if step < _SCORING_STEPS else 0):
            variance[a] *= min(max(1.0 + sums[1, a] / sums[2, a], 0.5), 3.0)
            variance[a] = min(variance[a], _WIDEST * usual[2, a])
            for b in range(size):
                centre[a] += fisher[a, b] * sums[0, b]
