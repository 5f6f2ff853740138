"""Ability estimates as arrays, for answers that are numbered by a Scale's entries."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.common.jit import kernel
from ogive.common.progress import progress
from ogive.common.threads import thread_map
from ogive.data.responses import Responses
from ogive.engine.lanes import WIDTH, load, plus, spread, times, total
from ogive.engine.sample import Sample
from ogive.engine.shard import Shard, Tables
from ogive.models import ability
from ogive.scale import Scale
from ogive.scoring.grids import likelihood_nodes, log_probabilities, posterior_grid
from ogive.scoring.information import fisher_information

METHODS = ("eap", "map", "ml", "wle")

# Far in the tails, information is smaller than the rounding in its derivatives.
_LEAST_INFORMATION = 1e-18
_TOLERANCE_OF_DRAWS = 3e-5

Columns = Iterable[Floats]


def estimate(
    scale: Scale,
    data: Responses,
    method: str = "eap",
    priors: Floats | None = None,
    longest: int = 0,
) -> tuple[Floats, Floats]:
    """Each person's ability and its standard error; NaN for a person without answers.

    `priors` has a row of `models.ability` values for everyone, or one for each group of `data`.
    By default it is the Scale's pooled distribution. The parts of a larger sample get the very same
    grid if each is told the most answers that anyone gave, as `longest`.
    """
    priors = np.array([scale.pooled.values]) if priors is None else priors
    scorer = Scorer(scale, data)
    return scorer.moments(priors, longest) if method == "eap" else scorer.modes(method, priors)


def moments_of(
    likelihoods: Floats, nodes: Floats, priors: Floats, groups: Integers
) -> tuple[Floats, Floats]:
    """The mean and SD of each row of likelihoods times its group's row of `priors`."""
    centre, (mean, sd) = nodes.mean(), np.empty((2, len(likelihoods)))
    _moments(likelihoods, priors, groups, (nodes - centre)[None], mean, sd)
    return centre + mean, sd


def warm_weight(information: Floats) -> Floats:
    """What WLE adds to the log-likelihood."""
    return 0.5 * np.log(information + _LEAST_INFORMATION)


class Scorer:
    """Answers, prepared once for any number of estimates. Memory follows chunks of persons."""

    def __init__(self, scale: Scale, data: Responses) -> None:
        self.scale, self.data = scale, data
        self.sample = Sample.of(data, scale.most_categories, np.ones(data.n_persons))

    def moments(self, priors: Floats, longest: int = 0) -> tuple[Floats, Floats]:
        """The mean and SD of each posterior."""
        grid = posterior_grid(self.scale, priors, max(self.sample.longest_test, longest))
        items = grid.entries(self.scale.probabilities(grid.nodes))
        groups = self.data.groups if len(priors) > 1 else np.zeros_like(self.data.groups)

        def from_products(shard: Shard) -> Iterator[tuple[slice, Columns]]:
            weights = ability.node_weights(priors, grid.nodes)
            for rows, likelihoods in shard.sums(items, multiply=True):
                yield rows, moments_of(likelihoods, grid.nodes, weights, groups[rows])

        def from_logarithms(shard: Shard) -> Iterator[tuple[slice, Columns]]:
            tables = Tables(grid, items, ability.log_density(priors, grid.nodes))
            for rows, posteriors, _ in shard.posteriors(tables):
                yield (
                    rows,
                    moments_of(posteriors, grid.nodes, np.ones_like(tables.groups), groups[rows]),
                )

        work = from_logarithms if grid.interpolated else from_products
        theta, se = self._collect(work, 2)
        return theta, se

    def modes(self, method: str, priors: Floats) -> tuple[Floats, Floats]:
        """The highest peak of each likelihood: alone (ml), or weighted (map, wle)."""
        curve = likelihood_nodes(self.scale, priors)
        logs = log_probabilities(self.scale, curve.nodes)
        weights, own_information = np.zeros((1, len(curve.nodes))), None
        if method == "map":
            weights = ability.log_density(priors, curve.nodes)
        elif method == "wle":
            information = fisher_information(self.scale, curve.nodes)
            if (self.data.n_answers == self.data.n_items).all():
                weights = warm_weight(information.sum(axis=0, keepdims=True))
            else:
                own_information = np.repeat(information[:, None], logs.shape[1], axis=1)

        def work(shard: Shard) -> Iterator[tuple[slice, Columns]]:
            totals = None if own_information is None else shard.sums(own_information)
            for rows, sums in shard.sums(logs):
                sums += self._own(weights, rows) if totals is None else warm_weight(next(totals)[1])
                yield rows, curve.peaks(sums, unbounded=method == "ml")

        theta, se = self._collect(work, 2)
        return theta, se

    def draws(self, priors: Floats, shares: Floats) -> Floats:
        """Draws × persons: posterior quantiles at `shares`, each draw under its own `priors`."""
        curve = likelihood_nodes(self.scale, priors[0], _TOLERANCE_OF_DRAWS)
        logs = log_probabilities(self.scale, curve.nodes)
        densities = [ability.log_density(own, curve.nodes) for own in priors]

        def work(shard: Shard) -> Iterator[tuple[slice, Columns]]:
            for rows, sums in shard.sums(logs):
                posteriors = (sums + self._own(density, rows) for density in densities)
                yield rows, map(curve.draws, posteriors, shares[:, rows])

        return self._collect(work, len(shares))

    def _own(self, by_group: Floats, rows: slice) -> Floats:
        return by_group if len(by_group) == 1 else by_group[self.data.groups[rows]]

    def _collect(
        self, work: Callable[[Shard], Iterator[tuple[slice, Columns]]], count: int
    ) -> Floats:
        results = np.empty((count, self.data.n_persons))

        def fill(shard: Shard) -> None:
            for rows, columns in work(shard):
                for result, column in zip(results, columns, strict=True):
                    result[rows] = column
                advance(rows.stop - rows.start)

        with progress("Scoring", self.data.n_persons) as advance:
            thread_map(fill, self.sample.shards)
        results[:, self.data.n_answers == 0] = np.nan
        return results


@kernel
def _moments(
    rows: Floats, priors: Floats, groups: Integers, nodes: Floats, mean: Floats, sd: Floats
) -> None:
    for person in range(len(rows)):
        mass = first = second = spread(0.0)
        for node in range(0, rows.shape[1], WIDTH):
            here = times(load(rows, person, node), load(priors, groups[person], node))
            theta = load(nodes, 0, node)
            mass, first = plus(mass, here), plus(first, times(here, theta))
            second = plus(second, times(times(here, theta), theta))
        share = 1.0 / total(mass)
        mean[person] = total(first) * share
        variance = total(second) * share - mean[person] ** 2
        sd[person] = 0.0 if variance < 0.0 else math.sqrt(variance)
