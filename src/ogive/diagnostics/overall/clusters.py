"""Clusters of items that share more than ability, and what they do to the reliability.

The items' correlations S are taken as the model's plus those of the residuals, which holds for
booklets and adaptive tests too. With one dimension S is a product kᵢkⱼ. The items are split in two
so that S − kkᵀ is largest within the parts, as DETECT asks (Zhang and Stout, 1999), and each part
is split again (Newman, 2006). A split stands if what either half of the people shows holds in the
other.
"""

from collections.abc import Iterator
from functools import cached_property
from operator import add
from typing import NamedTuple

import numpy as np
import pandas as pd

from ogive.calibration.result import Fit
from ogive.common.arrays import Floats, Integers
from ogive.common.findings import Finding
from ogive.common.questions import option
from ogive.common.threads import serial_blas
from ogive.diagnostics.overall.pairs import pair_sums
from ogive.diagnostics.significance import efficiency
from ogive.engine.shard import Shard
from ogive.generate import by_item_name
from ogive.scale.entries import Grouping, attribute_values
from ogive.scoring.passages import tables_of
from ogive.scoring.reliability import reliability_of

HARM = 0.02
"""Of reliability, from which clusters are a finding."""
FEWEST_TO_HALVE = 30
"""People behind a pair of items, under which no clusters are looked for."""

_CONFIRMED = 3.0
# Parts whose abilities correlate more than this are one, however many people tell them apart.
_ALIKE = 0.95
_QUICK_ITEMS, _QUICK_ANSWERS = 120, 120_000
_FEWEST_ITEMS, _FEWEST_PERSONS = 3, 500
# DETECT holds persons × items, however sparse.
_CELLS_AN_ANSWER = 40
_STEPS, _PULL = 25, 0.05


class Shared(NamedTuple):
    """What some clusters have in common."""

    correlation: float
    """Between their abilities, on average."""
    share: float
    """Of the variance that the model takes for ability."""


class Structure:
    """Of the most answered items, in a random sample of the people where they are many."""

    def __init__(self, fit: Fit, eap: Floats | None, most_items: int, most_answers: int) -> None:
        rng, data, scale = np.random.default_rng(0), fit.weighted_data, fit.scale
        theta, se = posterior_moments(fit) if eap is None else eap
        self.reliability = float(reliability_of(scale, data, theta, se)["reliability"].iloc[0])
        names, columns = np.unique(scale.item_names, return_inverse=True)
        sizes = np.bincount(columns, [entry.n or 0 for entry in scale.entries])
        kept = np.isin(columns, np.lexsort((rng.random(len(names)), -sizes))[:most_items])
        rows = np.flatnonzero(data.head_counts)
        # The more pairs a person leaves out, the more answers are needed.
        length = len(data.scores) / len(rows)
        count = most_answers * kept.sum() / (length * kept.mean()) ** 2
        affordable = _CELLS_AN_ANSWER * most_answers / max(kept.sum(), length)
        count = max(int(min(count, affordable)), _FEWEST_PERSONS)
        self.is_whole = bool(kept.all())
        self.scale = scale if self.is_whole else scale.take(np.flatnonzero(kept).tolist())
        items = [data.items[entry] for entry in np.flatnonzero(kept)]
        self.data = data.recoded(np.where(kept, kept.cumsum() - 1, -1), items)
        if count < len(rows):
            rows = np.sort(rng.permutation(rows)[:count])
            self.data, theta = self.data.take(rows), theta[rows]
        self.answers = by_item_name(self.data)
        self._correlate(theta, rng)

    def _correlate(self, theta: Floats, rng: np.random.Generator) -> None:
        scale, data, answers = self.scale, self.data, self.answers
        z = np.linspace(-5.0, 5.0, 201)
        nodes = scale.pooled.mean + scale.pooled.sd * z
        curves, shares = scale.expected_scores(nodes), scale.pooled.node_weights(nodes)
        places = np.interp(theta, nodes, np.arange(len(z))).round().astype(int)
        residuals = data.scores - curves[data.item_index, places.repeat(data.n_answers)]
        weights = data.case_weights * efficiency(data)
        self.people = pair_sums(answers, np.ones(len(residuals)), weights)
        totals, each = self.people.diagonal() + 1e-9, weights.repeat(data.n_answers)
        means = np.bincount(answers.item_index, each * residuals) / totals
        residuals -= means[answers.item_index]
        entry = {name: position for position, name in enumerate(scale.item_names)}
        entries = [entry[name] for name in answers.item_names]
        loadings = (curves @ (shares * z))[entries]
        unique = np.bincount(answers.item_index, each * residuals**2) / totals + 1e-9
        sds = np.sqrt(unique + loadings**2)

        if data.frequencies is None:
            first = rng.permutation(data.n_persons) % 2
        else:
            heads = np.ceil(data.head_counts).astype(int)
            first = rng.binomial(heads, 0.5) / heads.clip(min=1)
        halves = weights * first, weights * (1 - first)
        # What the items of a modelled passage share is allowed for already.
        passages = scale.passage_index[entries]
        together = (passages[:, None] == passages) & (passages >= 0)
        self.weights = np.where(together | np.eye(len(entries), dtype=bool), 0.0, self.people)
        self.unique, common = unique / sds**2, np.outer(loadings / sds, loadings / sds)
        both = np.array([pair_sums(answers, residuals, half) for half in halves])
        both = both / (self.people / 2 + 1e-9) / np.outer(sds, sds)
        # Residuals from an estimated ability lean against the loadings, whatever the model.
        lean = (self.weights * both * common).sum((1, 2)) / (
            (self.weights * common**2).sum() + 1e-9
        )
        both += (1 - lean)[:, None, None] * common
        whole = both.mean(axis=0)
        # Reversed items are turned, by their closest neighbours above all.
        self.signs = _sides(self.weights * whole * np.abs(whole))
        self.halves = both * np.outer(self.signs, self.signs)
        self.correlations = self.halves.mean(axis=0)

    @cached_property
    def clusters(self) -> Integers:
        """For each of the items of `answers`, from 0 in the order of their first items."""
        return self._labels(self.correlations)

    @cached_property
    def shared_by_clusters(self) -> Shared:
        """Found in one half of the people and measured in the other: clusters fit noise too."""
        if not self.clusters.any():
            return Shared(1.0, 1.0)
        crossed = zip(map(self._labels, self.halves), self.halves[::-1], strict=True)
        return Shared(*np.mean([self.shared(*pair) for pair in crossed], axis=0))

    def shared(
        self, labels: Integers, correlations: Floats, items: Integers | None = None
    ) -> Shared:
        """As if each cluster's ability were a loading times a general one, plus a specific one."""
        block = (slice(None),) if items is None else np.ix_(items, items)
        correlations, weights = correlations[block], self.weights[block]
        member = np.eye(labels.max() + 1)[labels]
        factor = member * _one_factor(correlations, weights)[:, None]
        found, expected = member.T @ (weights * correlations) @ member, factor.T @ weights @ factor
        # A cluster without a pair of its own shows no ability of its own.
        is_seen = (found.diagonal() > 0) & (expected.diagonal() > 0)
        sds = np.sqrt(
            np.divide(found.diagonal(), expected.diagonal(), np.ones(len(found)), where=is_seen)
        )
        between = ~np.eye(len(found), dtype=bool)
        found, expected = found * between, expected * np.outer(sds, sds) * between
        if not expected.any():
            return Shared(1.0, 1.0)
        correlation = min(found.sum() / expected.sum(), 1.0)
        variance = (factor * sds).T @ self.people[block] @ (factor * sds)
        counts = member.sum(axis=0)
        presumed = _presumed(
            max(correlation, 1e-6), counts, factor.sum(axis=0) * sds / counts.clip(1)
        )
        general, pull = presumed.copy(), _PULL * expected.sum(axis=1) + 1e-12
        for k in np.tile(presumed.argsort(), _STEPS):
            loading = (found[k].sum() + pull[k] * presumed[k]) / (expected[k] @ general + pull[k])
            general[k] = min(max(loading, 0.0), 1.0) if is_seen[k] else 1.0
        common, specific = general @ variance @ general, variance.diagonal() @ (1 - general**2)
        return Shared(correlation, float(common / (common + specific)))

    def findings(self) -> Iterator[Finding]:
        # Many small passages are too faint to be found, but a column shows where to look.
        named, column = min(self._shares_by_column(), default=(1.0, ""))
        if self.reliability * (1 - named) >= HARM:
            yield Finding(
                "unmodelled-passages",
                f"Items with the same {column!r} hang together by more than ability. The "
                f"reliability of what all share is about {self.reliability * named:.2f}, not "
                f"{self.reliability:.2f}.",
                "warning",
                advice="If they are passages or topics of one ability, give "
                f"{option('passages', column)}. If they are different traits, fit each on its own.",
            )
        correlation, share = self.shared_by_clusters
        left = named if self.reliability * (1 - named) >= HARM else 1.0
        if self.reliability * (left - share) >= HARM:
            yield Finding(
                "several-dimensions",
                f"The items measure more than one thing: they fall into {self.clusters.max() + 1} "
                f"clusters, whose abilities correlate about {correlation:.2f}. The reliability of "
                f"what they share is about {self.reliability * share:.2f}, not "
                f"{self.reliability:.2f}.",
                "warning",
                advice="ogive.dimensions (ogive dependence) lists the clusters. If they are "
                "passages or topics of one ability, give them as passages= (--passages "
                "clusters.csv). If they are different traits, fit each on its own.",
            )

    def labels_by(self, grouping: Grouping) -> Integers:
        """For each of the items of `answers`. An item without a label stands alone."""
        labels = attribute_values(self.scale.entries, grouping)
        named = dict(zip(self.scale.item_names, labels, strict=True))
        own = [named[name] or (name,) for name in self.answers.item_names]
        return pd.factorize(pd.Series(own))[0]

    def _shares_by_column(self) -> Iterator[tuple[float, str]]:
        """For each column of the item sheet whose groups hang together beyond chance."""
        excess = _excess(self.correlations, self.weights)
        noise = 2 * self.weights * np.outer(self.unique, self.unique)
        for column in {name for item in self.scale.entries for name, _ in item.attributes}:
            labels = self.labels_by(column)
            together = labels[:, None] == labels
            if excess[together].sum() > _CONFIRMED * noise[together].sum() ** 0.5:
                yield self.shared(labels, self.correlations).share, column

    def _labels(self, correlations: Floats) -> Integers:
        labels = np.zeros(len(correlations), int)
        for number, members in enumerate(self._parts(np.arange(len(labels)), correlations)):
            labels[members] = number
        # An early split may have left an item on the wrong side.
        excess = _excess(correlations, self.weights)
        for _ in range(3 if labels.any() else 0):
            member = np.eye(labels.max() + 1)[labels]
            labels = (excess @ member / (self.weights @ member + self.weights.max())).argmax(axis=1)
        _, firsts, labels = np.unique(labels, return_index=True, return_inverse=True)
        return firsts.argsort().argsort()[labels]

    def _parts(self, items: Integers, correlations: Floats) -> list[Integers]:
        block = np.ix_(items, items)
        if len(items) < 2 * _FEWEST_ITEMS or not self._is_divided(items):
            return [items]
        side = _sides(_excess(correlations[block], self.weights[block])) > 0
        if min(side.sum(), (~side).sum()) < _FEWEST_ITEMS:
            return [items]
        # Halves of many small clusters are much alike, so the size is judged at the end.
        parts = self._parts(items[side], correlations) + self._parts(items[~side], correlations)
        labels = np.arange(len(parts)).repeat([*map(len, parts)])
        is_distinct = self.shared(labels, correlations, np.concatenate(parts)).correlation < _ALIKE
        return parts if is_distinct else [items]

    def _is_divided(self, items: Integers) -> bool:
        block, z = np.ix_(items, items), 0.0
        if self.weights[block].max() < FEWEST_TO_HALVE:
            return False
        excess = [_excess(half[block], self.weights[block]) for half in self.halves]
        for found, tried in (excess, excess[::-1]):
            contrast = (sides := _sides(found)) - sides.mean()
            noise = contrast**2 * self.unique[items]
            z += (
                contrast
                @ tried
                @ contrast
                / (4 * noise @ self.weights[block] @ noise + 1e-9) ** 0.5
            )
        return z / 2 > _CONFIRMED


def several_dimensions(fit: Fit, eap: Floats | None = None) -> tuple[Finding, ...]:
    """The finding of `dimensions`, from so few answers that every fit can afford it."""
    if fit.local_data is None:
        return ()
    with serial_blas():
        return tuple(Structure(fit, eap, _QUICK_ITEMS, _QUICK_ANSWERS).findings())


def posterior_moments(fit: Fit) -> Floats:
    """Each person's EAP and its error, from the patterns and the grid that the fit has already."""
    metric = fit.specification.metric
    grid, origin = metric.of_grid(fit.solution.grid), metric.origin
    tables = tables_of(fit.scale, grid, fit.scale.node_weights(grid.nodes))
    powers = np.array([grid.nodes - origin, (grid.nodes - origin) ** 2])

    def of_shard(shard: Shard) -> list[Floats]:
        return [powers @ weights.T for _, weights, _ in shard.posteriors(tables)]

    first, second = np.hstack(fit.sample.total(of_shard, add))
    return np.array([origin + first, np.sqrt((second - first**2).clip(0.0))])


def _presumed(correlation: float, counts: Floats, loadings: Floats) -> Floats:
    """The clusters' general loadings where the data leave them open: for two, or unrelated ones.

    They are alike, but for a cluster that outweighs all the rest, or whose items' `loadings` on its
    own ability are lower than theirs: a passage's effect makes its items steeper.
    """
    slopes = loadings / np.sqrt(1 - loadings.clip(max=0.95) ** 2) + 1e-9
    others = (counts @ slopes - counts * slopes) / (counts.sum() - counts)
    by_size = correlation + (1 - correlation) * (2 * counts**2 / (counts @ counts) - 1).clip(0.0)
    squares = np.maximum(by_size, correlation * others / slopes)
    leading = min(squares.max(), 1.0) ** 0.5
    return np.where(np.arange(len(counts)) == squares.argmax(), leading, correlation / leading)


def _one_factor(correlations: Floats, weights: Floats) -> Floats:
    """The k whose products have the same weighted sum as the correlations, for each item."""
    sums = np.maximum((weights * correlations).sum(axis=1), 1e-3 * weights.sum(axis=1))
    loadings = np.ones(len(sums))
    for _ in range(_STEPS):
        loadings = np.sqrt(loadings * sums / (weights @ loadings + 1e-12))
    return loadings


def _excess(correlations: Floats, weights: Floats) -> Floats:
    loadings = _one_factor(correlations, weights)
    return weights * (correlations - np.outer(loadings, loadings))


def _sides(matrix: Floats) -> Floats:
    """The signs s at a peak of sᵀ·matrix·s, from those of the first eigenvector. No diagonal."""
    signs = np.where(np.linalg.eigh(matrix)[1][:, -1] > 0, 1.0, -1.0)
    pull = matrix @ signs
    while (signs * pull)[worst := (signs * pull).argmin()] < -1e-9:
        signs[worst] *= -1
        pull += 2 * signs[worst] * matrix[worst]
    return signs
