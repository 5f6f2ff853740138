"""Observed item curves, and how far they lie from the model's: RMSD, MD, infit and outfit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from ogive.calibration.result import Fit
from ogive.common.arrays import Floats, Integers
from ogive.common.threads import thread_map
from ogive.design.booklets import positions_by_code
from ogive.engine.grid import Grid
from ogive.engine.sample import Persons, Sample
from ogive.engine.shard import Counts
from ogive.scale import Scale
from ogive.scoring.passages import tables_of

Statistic = TypeVar("Statistic")

# On a long test the observed curve is resolved no more finely than this many people allow to one
# SD of ability, or than a test of about fifty items would resolve it.
_PEOPLE_TO_A_WINDOW = 150
_WIDEST_WINDOW = 0.25
_ENTRIES_AT_ONCE = 256
_TINY = 1e-300


class Bands(NamedTuple):
    """Entries × bands of ability: the weighted number of answers, and means over those answers."""

    answers: Floats
    theta: Floats
    observed: Floats
    expected: Floats
    variance: Floats


@dataclass(frozen=True, eq=False)
class Observed:
    """The answers of some people, spread over abilities by their posteriors."""

    grid: Grid
    counts: Counts
    model: Floats
    """The probabilities: entries × categories × nodes, as the items' counts are."""
    density: Floats
    """The share of people at each node: one row for all entries, or a row for each."""

    @cached_property
    def seen(self) -> Floats:
        """Entries × nodes."""
        return self.counts.items.sum(axis=1)

    @cached_property
    def points(self) -> Floats:
        return np.arange(float(self.model.shape[1]))

    def deviations(self) -> tuple[Floats, ...]:
        """Each entry's RMSD and MD."""
        window = self._window() if self.grid.interpolated else None

        def figures(rows: slice) -> tuple[Floats, Floats]:
            model, seen = self.model[rows], self.seen[rows]
            density = self.density[rows] if len(self.density) > 1 else self.density
            excess = self.counts.items[rows] - seen[:, None] * model
            if window is not None:
                excess, seen = np.tensordot(excess, window, 1), seen @ window
            gaps = excess / (seen[:, None] + _TINY)
            categories = model.any(axis=2).sum(axis=1)
            squares = (np.einsum("ikq,ikq->iq", gaps, gaps) * density).sum(axis=1)
            signed = (np.einsum("ikq,k->iq", gaps, self.points) * density).sum(axis=1)
            return np.sqrt(squares / categories), signed / (categories - 1)

        return self._in_runs(figures)

    def mean_squares(self) -> tuple[Floats, ...]:
        """Each entry's infit and outfit; NaN without answers."""

        def figures(rows: slice) -> tuple[Floats, Floats]:
            (_, squares, variances), seen = self._moments(rows), self.seen[rows]
            observed = np.einsum("ikq,ikq->iq", self.counts.items[rows], squares)
            with np.errstate(invalid="ignore"):
                infit = observed.sum(axis=1) / (seen * variances).sum(axis=1)
                return infit, (observed / (variances + _TINY)).sum(axis=1) / seen.sum(axis=1)

        return self._in_runs(figures)

    def in_bands(self, count: int) -> Bands:
        """The curves in `count` bands of ability that hold equally many people."""
        people = self.counts.groups.sum(axis=0) + 1e-9
        edges = np.append(0.0, people.cumsum()) / people.sum() * count
        # A node that straddles two bands is shared between them.
        shares = np.diff((edges[:, None] - np.arange(count)).clip(0, 1), axis=0)
        shares /= np.diff(edges)[:, None]

        def figures(rows: slice) -> Bands:
            (means, _, variances), seen = self._moments(rows), self.seen[rows]
            scores = np.einsum("ikq,k->iq", self.counts.items[rows], self.points)
            totals = (seen * self.grid.nodes, scores, seen * means, seen * variances)
            answers = seen @ shares
            with np.errstate(invalid="ignore"):
                return Bands(answers, *(own @ shares / answers for own in totals))

        return Bands(*self._in_runs(figures))

    def _in_runs(self, figures: Callable[[slice], tuple[Floats, ...]]) -> tuple[Floats, ...]:
        """So that the arrays on the way stay in the cache, however many entries there are."""
        runs = [slice(k, k + _ENTRIES_AT_ONCE) for k in range(0, len(self.seen), _ENTRIES_AT_ONCE)]
        return tuple(map(np.concatenate, zip(*thread_map(figures, runs), strict=True)))

    def _moments(self, rows: slice) -> tuple[Floats, Floats, Floats]:
        """The expected score, each category's squared distance from it, and their mean."""
        means = np.einsum("ikq,k->iq", self.model[rows], self.points)
        squares = np.square(self.points[:, None] - means[:, None])
        return means, squares, np.einsum("ikq,ikq->iq", self.model[rows], squares)

    def _window(self) -> Floats | None:
        """Nodes × nodes: the blur that posteriors lack where they are narrower than the sample
        can follow. Without it each node would hold a person or two, and every item would misfit.
        """
        nodes, people, answers = self.grid.nodes, self.counts.groups.sum(axis=0), self.seen.sum(1)
        if not answers.any():
            return None
        spread = np.sqrt(np.cov(nodes, aweights=people, ddof=0))
        wanted = spread * min(_PEOPLE_TO_A_WINDOW / np.median(answers[answers > 0]), _WIDEST_WINDOW)

        def information(rows: slice) -> tuple[Floats]:
            slopes = np.gradient(model := self.model[rows], self.grid.spacing, axis=2)
            return (np.einsum("ikq,iq->i", slopes**2 / (model + 1e-12), self.seen[rows]),)

        lacking = wanted**2 - people.sum() / self._in_runs(information)[0].sum()
        return np.exp(-0.5 * (nodes - nodes[:, None]) ** 2 / lacking) if lacking > 0 else None


def by_group(fit: Fit, statistic: Callable[[Observed], Statistic]) -> list[Statistic]:
    """A statistic of each group's observed curves."""
    if (count := len(fit.scale.populations)) == 1:
        return [statistic(together(fit))]
    members = positions_by_code(fit.data.groups, count)
    return thread_map(lambda g: statistic(_of_group(fit, g, members[g])), range(count))


def together(fit: Fit) -> Observed:
    """The observed curves of all groups as one. The responses may be on a cluster."""
    grid, counts = fit.grid, fit.counts
    model, weights = fit.scale.probabilities(grid.nodes), fit.scale.node_weights(grid.nodes)
    if grid.interpolated or fit.scale.has_passage_effects:
        counts = _expect(fit.sample, grid, fit.scale, weights)
    if len(weights) > 1:
        # An entry's nodes are weighted as the groups that answered it are.
        sizes = fit.weighted_sizes()
        weights = (sizes / (sizes.sum(axis=0) + _TINY)).T @ weights
    return Observed(grid, counts, model, weights)


def _of_group(fit: Fit, group: int, members: Integers) -> Observed:
    own = fit.scale.populations[group]
    grid = fit.grid_for([own])
    grid = grid.finer() if grid.interpolated else grid
    model, weights = fit.scale.probabilities(grid.nodes), own.node_weights(grid.nodes)[None]
    sample = Sample.of(replace(fit.data.take(members), group_index=None), model.shape[1])
    return Observed(grid, _expect(sample, grid, fit.scale, weights), model, weights)


def _expect(sample: Persons, grid: Grid, scale: Scale, weights: Floats) -> Counts:
    return sample.expect(tables_of(scale, grid, weights, counts_over_theta=True), positive=True)
