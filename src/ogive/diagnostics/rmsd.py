"""Observed item curves, and how far they lie from the model's: RMSD, MD, infit and outfit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from ogive.calibration.result import Fit
from ogive.common.arrays import Floats
from ogive.common.threads import thread_map
from ogive.diagnostics.subject import Subject, curves
from ogive.engine.grid import Grid
from ogive.engine.likelihood import Problem
from ogive.engine.sample import Population, Sample
from ogive.engine.shard import Counts, Tables
from ogive.models import ability

Statistic = TypeVar("Statistic")

# On a long test the observed curve is resolved no more finely than this many people allow to one
# SD of ability, or than a test of about fifty items would resolve it.
_PEOPLE_TO_A_WINDOW = 150
_WIDEST_WINDOW = 0.25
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

    def deviations(self) -> tuple[Floats, Floats]:
        """Each entry's RMSD and MD."""
        excess, seen = self.counts.items - self.seen[:, None] * self.model, self.seen
        if self.grid.interpolated and (window := self._window()) is not None:
            excess, seen = excess @ window, seen @ window
        gaps = excess / (seen[:, None] + _TINY)
        categories = self.model.any(axis=2).sum(axis=1)
        squares = (np.einsum("ikq,ikq->iq", gaps, gaps) * self.density).sum(axis=1)
        signed = (np.einsum("ikq,k->iq", gaps, self.points) * self.density).sum(axis=1)
        return np.sqrt(squares / categories), signed / (categories - 1)

    def mean_squares(self) -> tuple[Floats, Floats]:
        """Each entry's infit and outfit; NaN without answers."""
        _, squares, variances = self._moments()
        observed = np.einsum("ikq,ikq->iq", self.counts.items, squares)
        with np.errstate(invalid="ignore"):
            infit = observed.sum(axis=1) / (self.seen * variances).sum(axis=1)
            return infit, (observed / (variances + _TINY)).sum(axis=1) / self.seen.sum(axis=1)

    def in_bands(self, count: int) -> Bands:
        """The curves in `count` bands of ability that hold equally many people."""
        people = self.counts.groups.sum(axis=0) + 1e-9
        edges = np.append(0.0, people.cumsum()) / people.sum() * count
        # A node that straddles two bands is shared between them.
        shares = np.diff((edges[:, None] - np.arange(count)).clip(0, 1), axis=0)
        shares /= np.diff(edges)[:, None]
        means, _, variances = self._moments()
        scores, answers = np.einsum("ikq,k->iq", self.counts.items, self.points), self.seen @ shares
        totals = (self.seen * self.grid.nodes, scores, self.seen * means, self.seen * variances)
        with np.errstate(invalid="ignore"):
            return Bands(answers, *(total @ shares / answers for total in totals))

    def _moments(self) -> tuple[Floats, Floats, Floats]:
        """The expected score, each category's squared distance from it, and their mean."""
        means = np.einsum("ikq,k->iq", self.model, self.points)
        squares = np.square(self.points[:, None] - means[:, None])
        return means, squares, np.einsum("ikq,ikq->iq", self.model, squares)

    def _window(self) -> Floats | None:
        """Nodes × nodes: the blur that posteriors lack where they are narrower than the sample
        can follow. Without it each node would hold a person or two, and every item would misfit.
        """
        nodes, people, answers = self.grid.nodes, self.counts.groups.sum(axis=0), self.seen.sum(1)
        if not answers.any():
            return None
        spread = np.sqrt(np.cov(nodes, aweights=people, ddof=0))
        wanted = spread * min(_PEOPLE_TO_A_WINDOW / np.median(answers[answers > 0]), _WIDEST_WINDOW)
        slopes = np.gradient(self.model, self.grid.spacing, axis=2)
        information = np.einsum("ikq,iq->", slopes**2 / (self.model + 1e-12), self.seen)
        lacking = wanted**2 - people.sum() / information
        return np.exp(-0.5 * (nodes - nodes[:, None]) ** 2 / lacking) if lacking > 0 else None


def by_group(subject: Subject, statistic: Callable[[Observed], Statistic]) -> list[Statistic]:
    """A statistic of each group's observed curves."""
    if len(subject.data.group_names) == 1:
        return [statistic(together(subject))]
    return thread_map(lambda g: statistic(_of_group(subject, g)), range(len(subject.members)))


def together(subject: Subject) -> Observed:
    """The observed curves of all groups as one."""
    sizes = None
    if len(subject.data.group_names) > 1:
        sizes = subject.data.tally(subject.data.case_weights).sum(axis=2)
    return _pooled(subject.problem, subject.values, subject.grid, subject.counts, sizes)


def pooled_deviations(fit: Fit) -> tuple[Floats, Floats]:
    """Each entry's RMSD and MD over all groups together."""
    return pooled_curves(fit).deviations()


def pooled_curves(fit: Fit) -> Observed:
    """As `together`, from a fit alone, whose responses may be on a cluster."""
    solution, census, sizes = fit.solution, fit.plan.census, None
    if len(census.group_names) > 1:
        factors = census.weight_factors(fit.plan.settings.senate)[:, None]
        # The last column takes the items that were set aside.
        sizes = np.zeros((len(factors), solution.problem.n_items + 1))
        answers = factors * census.weighted_answers.sum(axis=2)
        np.put_along_axis(sizes, fit.plan.roster.recoding.new_index, answers, axis=1)
        sizes = sizes[:, :-1]
    grid = solution.grid.finer()
    return _pooled(solution.problem, solution.values, grid, solution.counts, sizes)


def _pooled(
    problem: Problem, values: Floats, grid: Grid, counts: Counts, sizes: Floats | None
) -> Observed:
    """An entry's nodes are weighted as the groups that answered it are, by `sizes`."""
    model = curves(problem, values, grid)
    weights = ability.node_weights(problem.group_values(values), grid.nodes)
    if grid.interpolated:
        counts = _expect(problem.sample, grid, model, weights)
    density = weights if sizes is None else (sizes / (sizes.sum(axis=0) + _TINY)).T @ weights
    return Observed(grid, counts, model, density)


def _of_group(subject: Subject, group: int) -> Observed:
    own = subject.group_values[group : group + 1]
    grid = subject.resolution.grid(own)
    grid = grid.finer() if grid.interpolated else grid
    model, weights = (
        curves(subject.problem, subject.values, grid),
        ability.node_weights(own, grid.nodes),
    )
    data = replace(subject.data.take(subject.members[group]), group_index=None)
    return Observed(
        grid, _expect(Sample.of(data, model.shape[1]), grid, model, weights), model, weights
    )


def _expect(sample: Population, grid: Grid, model: Floats, weights: Floats) -> Counts:
    return sample.expect(Tables.of(grid, model, weights), positive=True)
