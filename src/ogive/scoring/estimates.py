"""Ability estimates as arrays, for answers that are numbered by a Scale's entries."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from ogive.common.arrays import Floats
from ogive.common.progress import progress
from ogive.common.threads import thread_map
from ogive.data.responses import Responses
from ogive.engine.sample import Sample
from ogive.engine.shard import Shard, Tables
from ogive.models import ability
from ogive.scale import Scale
from ogive.scoring.grids import likelihood_nodes, log_probabilities, posterior_grid
from ogive.scoring.information import fisher_information

METHODS = ("eap", "map", "ml", "wle")

# Far in the tails, information is smaller than the rounding in its derivatives.
_LEAST_INFORMATION = 1e-18

Columns = Iterable[Floats]


def estimate(
    scale: Scale, data: Responses, method: str = "eap", priors: Floats | None = None
) -> tuple[Floats, Floats]:
    """Each person's ability and its standard error; NaN for a person without answers.

    `priors` has a row of `models.ability` values for everyone, or one for each group of `data`.
    By default it is the Scale's pooled distribution.
    """
    priors = np.array([scale.pooled.values]) if priors is None else priors
    scorer = Scorer(scale, data)
    return scorer.moments(priors) if method == "eap" else scorer.modes(method, priors)


def moments_of(weights: Floats, nodes: Floats) -> tuple[Floats, Floats]:
    """The mean and SD of each row of weights that add up to 1."""
    centre = nodes.mean()
    first, second = np.vander(nodes - centre, 3, increasing=True).T[1:] @ weights.T
    return centre + first, np.sqrt((second - first**2).clip(min=0.0))


def warm_weight(information: Floats) -> Floats:
    """What WLE adds to the log-likelihood."""
    return 0.5 * np.log(information + _LEAST_INFORMATION)


class Scorer:
    """Answers, prepared once for any number of estimates. Memory follows chunks of persons."""

    def __init__(self, scale: Scale, data: Responses) -> None:
        self.scale, self.data = scale, data
        self.sample = Sample.of(data, scale.most_categories, np.ones(data.n_persons))

    def moments(self, priors: Floats) -> tuple[Floats, Floats]:
        """The mean and SD of each posterior."""
        grid = posterior_grid(self.scale, priors, self.sample.longest_test)
        weights = ability.node_weights(priors, grid.nodes)
        tables = Tables.of(grid, self.scale.probabilities(grid.nodes), weights)
        if grid.interpolated:
            # Far from its mean a narrow prior's weights would underflow.
            tables = tables._replace(groups=ability.log_density(priors, grid.nodes))

        def work(shard: Shard) -> Iterator[tuple[slice, Columns]]:
            for rows, posteriors, _ in shard.posteriors(tables):
                yield rows, moments_of(posteriors, grid.nodes)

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
        curve = likelihood_nodes(self.scale, priors[0])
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
