"""From a passage's items, which depend on η = θ + γ, to functions of θ alone."""

from typing import NamedTuple

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.engine.grid import Grid
from ogive.engine.passages import LOWEST_LOG, Effects
from ogive.engine.shard import Tables
from ogive.scale import Scale

_REACH = 7.5
_MOST_CLASSES = 256


class Blur(NamedTuple):
    """One passage at some abilities. The mean of f(η) given θ is `f @ kernel`."""

    entries: Integers
    probabilities: Floats
    """Entries × categories × η."""
    eta: Floats
    theta: Floats
    variance: float
    kernel: Floats
    """η × θ."""

    def derivatives(self, rows: Floats) -> tuple[Floats, Floats, Floats]:
        """The means of some functions of η given θ, and their first two derivatives in θ."""
        pull = (self.eta[:, None] - self.theta) / self.variance
        factors = 1.0, pull, pull**2 - 1.0 / self.variance
        means, first, second = (rows @ (self.kernel * factor) for factor in factors)
        return means, first, second

    def classes(self, centre: float, unit: float) -> Floats:
        """Patterns of answers × η: their probabilities. Of many, those that say the same of η are
        added up, which loses next to no information.
        """
        rows = np.ones((1, len(self.eta)))
        weights = 1.0 / (4.0 + ((self.eta - centre) / unit) ** 2) ** 3
        for item in self.probabilities:
            rows = (rows[:, None] * item[item.any(axis=1)]).reshape(-1, len(self.eta))
            if len(rows) > 2 * _MOST_CLASSES:
                means = rows @ (weights * self.eta) / (rows @ weights + 1e-300)
                order = np.argsort(means)
                edges = np.linspace(means.min(), means.max(), _MOST_CLASSES, endpoint=False)
                rows = np.add.reduceat(rows[order], np.unique(means[order].searchsorted(edges)))
        return rows


def blurs(scale: Scale, theta: Floats) -> list[Blur]:
    """Each passage that has an effect, on equally spaced η that serve these abilities."""
    if not scale.has_passage_effects:
        return []
    found, sharpness = [], scale.sharpness()
    for passage in np.unique(scale.passage_index[scale.effect_variances > 0]):
        entries = np.flatnonzero(scale.passage_index == passage)
        variance, squares = scale.effect_variances[entries[0]], sharpness[entries] ** 2
        # Under the SD of the narrowest posterior of η, as the trapezoid rule needs.
        spacing = 0.85 / np.sqrt(1.0 / variance + squares.sum() / 4 + squares.max())
        reach = int(_REACH * variance**0.5 / spacing) + 1
        eta = spacing * np.unique((theta / spacing).round()[:, None] + np.arange(-reach, reach + 1))
        logs = np.square(eta[:, None] - theta) / (-2.0 * variance)
        kernel = np.exp(np.maximum(logs, LOWEST_LOG))
        curves = scale.conditional.take(entries).probabilities(eta)
        found.append(Blur(entries, curves, eta, theta, variance, kernel / kernel.sum(axis=0)))
    return found


def share_information(scale: Scale, theta: Floats, information: Floats, excess: Floats) -> None:
    """Give each item of a passage its share of the passage's information I, and of Warm's J − I′.

    Both arrays are entries × abilities. `information` comes as that of each item by itself.
    """
    for passage in blurs(scale, theta):
        classes = passage.classes(scale.pooled.mean, scale.pooled.sd)
        chances, first, second = passage.derivatives(classes)
        scores, alone = first / (chances + 1e-300), information[passage.entries]
        shares = alone / (alone.sum(axis=0) + 1e-300)
        information[passage.entries] = shares * (first * scores).sum(axis=0)
        excess[passage.entries] = shares * (scores * (first * scores - second)).sum(axis=0)


def within_covariances(passages: list[Blur], marks: Floats, form: Integers) -> Floats:
    """The form's entries × abilities: the covariance of each one's `marks` with those of the other
    items of its passage on that form. There must be some `passages`.
    """
    table = np.zeros((len(marks), len(passages[0].theta)))
    for passage in passages:
        chances = passage.probabilities[is_given := np.isin(passage.entries, form)]
        entries = passage.entries[is_given]
        means = np.einsum("ik,ikq->iq", marks[entries, : chances.shape[1]], chances)
        rest, kernel = means.sum(axis=0) - means, passage.kernel
        table[entries] = (means * rest) @ kernel - (means @ kernel) * (rest @ kernel)
    return table[form]


def tables_of(scale: Scale, grid: Grid, weights: Floats, counts_over_theta: bool = False) -> Tables:
    """The engine's tables of a Scale, for groups that have these `weights` at the nodes."""
    effects = None
    if scale.has_passage_effects:
        variances = np.array([passage.variance for passage in scale.effects])
        effects = Effects.on(grid, scale.passage_index, variances)
        effects = effects._replace(counts_over_theta=counts_over_theta)
    return Tables.of(grid, scale.conditional.probabilities(grid.nodes), weights, effects)
