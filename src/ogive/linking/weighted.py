"""The default link: all Scales' curves at once, each anchor weighted by its precision.

With E an anchor's expected score on a Scale, Ē its mean over the Scales and V the variance of the
score, over the population of those who took it, the anchor's displacement on that Scale is

    level = ∫ (E − Ē) / ∫ V          slope = ∫ z·(E − Ē) / ∫ z²·V

where z is ability in SDs, centred so that ∫ z·V = 0. For a 2PL these are, to first order, the
changes in its logit and its slope. Unlike parameters, they exist for any curve, and stay well
determined when steps or difficulties are not. The link is their weighted least squares, found by
Fisher scoring. Ē is weighted by precision too, so that its error is independent of E − Ē and does
not shrink the unit.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats
from ogive.linking.anchors import Pair, held_unit
from ogive.linking.constants import Constants, Passages, no_link, solved, solved_without, sums_by
from ogive.linking.drift import FEWEST_ANCHORS, drifting
from ogive.linking.textbook import Match, quadrature
from ogive.scale import Scale

_NODES = np.linspace(-4.5, 4.5, 49)
_SHARES = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()
# Beyond this many answers an anchor's own small drift, about 0.05 logits, outweighs its error.
_ENOUGH_ANSWERS = 2000.0
_MOST_STEPS = 200
_LARGE_RMSD = 0.04


class Displacements(NamedTuple):
    """Anchors × Scales × (level, slope), unless said otherwise."""

    values: Floats
    variances: Floats
    weights: Floats
    """0 where a Scale lacks the anchor."""
    loadings: Floats
    """Anchors × (level, slope) × (shift, log stretch): what a move of a Scale takes away."""


class WeightedLink:
    """Scales that hold anchors alone. `lines` are Scales × (unit, origin)."""

    def __init__(self, scales: Mapping[str, Scale]) -> None:
        self.names, self.scales = [*scales], [*scales.values()]
        self.items = [*dict.fromkeys(n for scale in self.scales for n in scale.item_names)]
        row_of = {name: row for row, name in enumerate(self.items)}
        self.rows = [np.array([row_of[n] for n in scale.item_names]) for scale in self.scales]
        self.per_answer = np.zeros((len(self.items), len(scales), 2))
        self.sizes = np.zeros_like(self.per_answer)
        self.relevance = np.zeros(self.sizes.shape[:2])
        for column, (scale, rows) in enumerate(zip(self.scales, self.rows, strict=True)):
            inverse_sizes, self.relevance[rows, column] = _precision(scale)
            self.per_answer[rows, column] = inverse_sizes
            self.sizes[rows, column] = 1.0 / (inverse_sizes + 1.0 / _ENOUGH_ANSWERS)
        self.groups = np.array([scale.pooled[1:3] for scale in self.scales], dtype=float)
        held = [held_unit(self.scales[0].entries, scale.entries) for scale in self.scales]
        self.free = np.array([(k > 0, k > 0 and unit is None) for k, unit in enumerate(held)])

    def solve(self, lines: Floats) -> Floats:
        damping, last = 1.0, np.zeros(self.free.sum())
        for _ in range(_MOST_STEPS):
            step = solved(*self._equations(self.displacements(lines))).clip(-1, 1)
            if not np.isfinite(step).all():
                break
            if np.abs(step).max() < 1e-9:
                return lines
            # Scoring can overshoot where the curves disagree widely.
            damping, last = damping / 2 if step @ last < -0.5 * last @ last else damping, step
            lines = self._moved(lines, damping * step)
        raise no_link(self.names[1:])

    def constants(self, lines: Floats, passages: Passages) -> dict[str, Constants]:
        """The link from this start. Each of the jackknife's replicates is one step from it."""
        lines = self.solve(lines)
        found = self.displacements(lines)
        normal, side = self._equations(found)
        inverse, steps = np.linalg.inv(normal), np.tile(side, (passages.size, 1))
        for some, scales, rows, owners in passages.in_batches(self.items, self.sizes[..., 0] > 0):
            touched, sides = scales[np.nonzero(self.free)[0]], steps[some]
            lost, of_sides = (sums_by(owners, own) for own in self._equations(found, rows, touched))
            sides[:, touched] -= of_sides
            steps[some] = solved_without(inverse, touched, lost, sides)
        left_out = self._moved(lines, steps)
        others = enumerate(self.names[1:], start=1)
        return {name: Constants(lines[k, 0], lines[k, 1], left_out[:, k]) for k, name in others}

    def displacements(self, lines: Floats) -> Displacements:
        relevance = self.relevance / self.relevance.sum(axis=1, keepdims=True)
        mean, sd = (relevance @ self._populations(lines)).T[..., None]
        theta = mean + sd * _NODES
        shares = self.sizes[..., 0] / self.sizes[..., 0].sum(axis=1, keepdims=True)
        curves, pooled = [], np.zeros((2, *theta.shape))
        for column, (scale, rows) in enumerate(zip(self.scales, self.rows, strict=True)):
            unit, origin = lines[column]
            moments = _moments(scale, (theta[rows] - origin) / unit)
            pooled[:, rows] += shares[rows, column, None] * moments
            curves.append(moments[0])
        projection, information = _projection(pooled)

        values = np.zeros_like(self.sizes)
        for column, (curve, rows) in enumerate(zip(curves, self.rows, strict=True)):
            values[rows, column] = np.einsum("icq,iq->ic", projection[rows], curve)
        values -= np.average(values, axis=1, weights=self.sizes, keepdims=True)
        centre, spread = self._centre(lines)
        rise = np.gradient(pooled[0], _NODES, axis=1) / sd
        loadings = projection @ np.stack([rise * spread, rise * (theta - centre)], axis=2)
        weights = self.sizes * information[:, None]
        weights[..., 1] *= self.free[:, 1].any()
        return Displacements(values, self.per_answer / information[:, None], weights, loadings)

    def _populations(self, lines: Floats) -> Floats:
        """Scales × (mean, SD), on the common metric."""
        return self.groups * lines[:, :1] + lines[:, 1:] * (1.0, 0.0)

    def _centre(self, lines: Floats) -> Floats:
        """The ability that a stretch leaves in place, and the length of a unit shift."""
        return np.average(self._populations(lines), axis=0, weights=self.relevance.sum(axis=0))

    def _moved(self, lines: Floats, steps: Floats) -> Floats:
        moves = np.zeros((*steps.shape[:-1], *self.free.shape))
        moves[..., self.free] = steps
        (centre, spread), stretch = self._centre(lines), np.exp(moves[..., 1].clip(-20, 20))
        origins = lines[:, 1] + (stretch - 1.0) * (lines[:, 1] - centre) + spread * moves[..., 0]
        return np.stack([stretch * lines[:, 0], origins], axis=-1)

    def _equations(self, found: Displacements, *part: Any) -> tuple[Floats, Floats]:
        """The normal equations, with Ē eliminated. A `part` is (anchors one by one, unknowns)."""
        (rows, unknowns), each = part or (slice(None), slice(None)), "i" if part else ""
        scale, move = (cells[unknowns] for cells in np.nonzero(self.free))
        weights, loadings = found.weights[rows], found.loadings[rows][:, :, move]
        weighted = loadings * weights.mT[:, :, scale]
        shares = weighted / (weights.sum(axis=1)[..., None] + 1e-300)
        products = partial(np.einsum, f"icu,icv->{each}uv", weighted, optimize=len(scale) > 8)
        normal = products(loadings) * (scale[:, None] == scale) - products(shares)
        return normal, np.einsum(f"icu,icu->{each}u", weighted, found.values[rows].mT[:, :, scale])


def _moments(scale: Scale, theta: Floats) -> Floats:
    """The mean of the score and of its square: 2 × items × nodes, at each item's own nodes."""
    moments = np.empty((2, *theta.shape))
    for family, positions, values in scale.batches:
        powers = np.arange(family.categories) ** np.array([[1.0], [2.0]])
        chances = family.probabilities(values, theta[positions])
        moments[:, positions] = (powers @ chances).swapaxes(0, 1)
    return moments


def _projection(moments: Floats) -> tuple[Floats, Floats]:
    """What takes a change of curve to its level and slope, and one answer's information on each."""
    variance = _SHARES * (moments[1] - moments[0] ** 2).clip(min=1e-9)
    z = _NODES - (variance @ _NODES / variance.sum(axis=1))[:, None]
    basis = np.stack([np.ones_like(z), z], axis=1)
    information = np.einsum("icq,iq->ic", basis**2, variance)
    return _SHARES * basis / information[..., None], information


def _precision(scale: Scale) -> tuple[Floats, float]:
    """One over the number of answers that each item's level and slope are worth, and how well the
    items spread the Scale's population.

    As a number of answers, a precision does not rise and fall with the item's own error. The
    spread is near 0 where the population is nowhere near the items.
    """
    theta = scale.pooled.mean + scale.pooled.sd * _NODES
    moments = _moments(scale, np.tile(theta, (len(scale.entries), 1)))
    projection, information = _projection(moments)
    inverse_sizes = np.array([[1.0 / item.n if item.n else 0.0] * 2 for item in scale.entries])
    for family, positions, values in scale.batches:
        known = np.array([scale.entries[k].covariance is not None for k in positions])
        if known.any():
            rows, derivatives = positions[known], family.evaluate(values[known], theta)[1]
            gradients = projection[rows] @ (np.arange(1.0, family.categories) @ derivatives).mT
            covariances = np.array([scale.entries[k].covariance for k in rows])
            variances = np.einsum("icp,ipr,icr->ic", gradients, covariances, gradients)
            inverse_sizes[rows] = np.nan_to_num(variances * information[rows], nan=1.0).clip(0, 1)
    spread = moments[0] ** 2 @ _SHARES - (moments[0] @ _SHARES) ** 2
    return inverse_sizes, max(float(np.mean(spread / scale.points**2)), 1e-12)


def screen(name: str, pair: Pair) -> tuple[Constants, pd.DataFrame]:
    """The link through the sound anchors, and a row for each anchor under that link."""

    def weighted(own: Pair) -> WeightedLink:
        return WeightedLink({"": own.reference, name: own.new})

    match, whole, names = Match(pair, by_item=True), weighted(pair), np.array(pair.new.item_names)
    lines = np.array([(1.0, 0.0), match.line(match.start())])
    # The rule can move the link only a little, and one anchor at a time, so it is asked first at
    # the medians of the parameters, and again at the link through those that it has passed.
    for _ in range(2):
        named = drifting(*_changes(whole, lines))
        lines = (weighted(pair.without({*names[named]})) if named.any() else whole).solve(lines)

    (unit, origin), (change, error, _) = lines[1], _changes(whole, lines)
    change, error = (np.where(np.isinf(error), np.nan, cells) for cells in (change, error))
    theta, weights = quadrature(pair.new.pooled)
    gaps = pair.new.expected_scores(theta) - pair.reference.expected_scores(unit * theta + origin)
    rmsd = np.sqrt(gaps**2 @ weights) / pair.new.points
    old, new = (scale.columns()["difficulty"] for scale in pair)
    columns = {
        "item": pair.new.item_names,
        "shift": unit * new + origin - old,
        "displacement": -change[:, 0],
        "displacement_se": error[:, 0],
        "slope_change": change[:, 1],
        "slope_change_se": error[:, 1],
        "md": gaps @ weights / pair.new.points,
        "rmsd": rmsd,
        "cutoff": max(_LARGE_RMSD, 3 * np.median(rmsd)) if len(rmsd) >= FEWEST_ANCHORS else np.nan,
        "drifting": named,
    }
    return Constants(unit, origin), pd.DataFrame(columns)


def _changes(link: WeightedLink, lines: Floats) -> tuple[Floats, Floats, Floats]:
    """The arguments of `drifting`."""
    values, variances, weights, loadings = link.displacements(lines)
    error = np.where(weights.any(axis=1), np.sqrt(variances.sum(axis=1)), np.inf)
    return values[:, 1] - values[:, 0], error, np.diagonal(loadings, axis1=1, axis2=2)
