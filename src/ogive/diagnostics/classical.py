"""Classical statistics from sums over answers, for any design.

A person's total is the sum of their scores, each less its item's mean. With one booklet that is the
sum score up to a constant; with several it leaves out how hard each booklet is. A pretest item is
in no total but that of its own statistics.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats, Integers, Mask
from ogive.common.jit import kernel
from ogive.data.responses import PRETEST, Responses
from ogive.design.booklets import positions_by_code
from ogive.errors import OgiveError, whole_number

_MOST_BANDS = 100


@dataclass(frozen=True, eq=False)
class Sums:
    """Weighted sums over the answers in each stratum × item × code."""

    weight: Floats
    total: Floats
    total_squared: Floats
    score: Floats
    """The answers with one code have one score."""

    def together(self) -> "Sums":
        parts = (self.weight, self.total, self.total_squared, self.score)
        return Sums(*(sums.sum(axis=0, keepdims=True) for sums in parts))

    def mean(self, sums: Floats) -> Floats:
        """Over all of an item's answers, with an axis of length 1 for the codes."""
        return sums.sum(axis=2, keepdims=True) / self._answers

    @cached_property
    def _answers(self) -> Floats:
        weight = self.weight.sum(axis=2, keepdims=True)
        return np.where(weight > 0, weight, np.nan)

    @cached_property
    def scores(self) -> Floats:
        return self.score / np.where(self.weight > 0, self.weight, 1.0)

    @cached_property
    def shares(self) -> Floats:
        return self.weight / self._answers

    @cached_property
    def item_variance(self) -> Floats:
        return self.mean(self.score * self.scores) - self.mean(self.score) ** 2

    @cached_property
    def total_variance(self) -> Floats:
        return self.mean(self.total_squared) - self.mean(self.total) ** 2

    @cached_property
    def covariance(self) -> Floats:
        """Of the item with the total."""
        return self.mean(self.total * self.scores) - self.mean(self.total) * self.mean(self.score)

    @cached_property
    def rest_variance(self) -> Floats:
        return self.total_variance - 2 * self.covariance + self.item_variance

    @cached_property
    def rit(self) -> Floats:
        return _correlation(self.covariance, self.item_variance, self.total_variance)

    @cached_property
    def rir(self) -> Floats:
        covariance = self.covariance - self.item_variance
        return _correlation(covariance, self.item_variance, self.rest_variance)

    @cached_property
    def rir_of_codes(self) -> Floats:
        """How choosing each code correlates with the total of the other items."""
        rest, shares = self.total - self.score, self.shares
        covariance = shares * (ratio(rest, self.weight) - self.mean(rest))
        return _correlation(covariance, shares * (1 - shares), self.rest_variance)


@dataclass(frozen=True, eq=False)
class TotalScores:
    """Each person's total, from which every statistic is summed up."""

    data: Responses
    counts: Floats
    """Items × scores: the weight of the answers."""
    marks: Floats | None = None
    """Items × scores, where these are to be added in the place of the scores."""

    @cached_property
    def pretest(self) -> Mask:
        return np.array([item.status == PRETEST for item in self.data.items])

    @cached_property
    def worth(self) -> Floats:
        """Items × scores: what each answer adds to a total."""
        size = self.counts.shape[1]
        marks = np.arange(size) if self.marks is None else self.marks[:, :size]
        means = np.nan_to_num(ratio((self.counts * marks).sum(axis=1), self.counts.sum(axis=1)))
        return (marks - means[:, None]) * ~self.pretest[:, None]

    def sums(self, persons: Integers, items: Integers, **by: Any) -> tuple[Sums, Floats]:
        """As `answer_sums`."""
        sums, totals = answer_sums(self.data, persons, items, self.worth[items], **by)
        if self.marks is not None:
            marks = np.take_along_axis(self.marks[None, items], sums.scores.round().astype(int), 2)
            sums = replace(sums, score=sums.weight * marks)
        own = sums.scores * self.pretest[items, None]
        squares = sums.total_squared + own * (2 * sums.total + sums.score)
        return Sums(sums.weight, sums.total + own * sums.weight, squares, sums.score), totals


def bands_of(data: Responses, totals: Floats, count: int) -> Integers:
    """Each person's band by total per answer. Bands are about equal, and ties stay together."""
    return _equal_bands(totals / data.n_answers.clip(min=1), data.case_weights, count)


def rest_bands(
    data: Responses, items: Integers, codes: Integers, count: int
) -> Iterator[tuple[Floats, Floats]]:
    """For each item, its takers in bands by their score on the other items: the weight in each band
    × code of an answer, and the people in each band. Bands by a total that holds the item would
    make any item rise.
    """
    if not len(items):
        return
    scores = TotalScores(data, data.tally(data.case_weights).sum(axis=0))
    _, totals = scores.sums(np.arange(data.n_persons), np.arange(data.n_items))
    wanted, size = np.flatnonzero(np.isin(data.item_index, items)), int(codes.max()) + 1
    places = positions_by_code(data.item_index[wanted], data.n_items)
    for item in items:
        answers = wanted[places[item]]
        persons = np.searchsorted(data.starts, answers, "right") - 1
        rest = totals[persons] - scores.worth[item, data.scores[answers]]
        weights = data.case_weights[persons]
        bands = _equal_bands(rest / (data.n_answers[persons] - 1).clip(min=1), weights, count)
        people = np.bincount(bands, data.head_counts[persons])
        cells = np.bincount(bands * size + codes[answers], weights, len(people) * size)
        yield cells.reshape(-1, size).astype(float), people.astype(float)


def _equal_bands(values: Floats, case_weights: Floats, count: int) -> Integers:
    ties = pd.factorize(values.round(9), sort=True)[0]
    weights = np.bincount(ties, case_weights)
    middles = (weights.cumsum() - weights / 2) / weights.sum()
    bands = (middles * count).astype(np.int32).clip(max=count - 1)
    return np.unique(bands, return_inverse=True)[1].astype(np.int32)[ties]


def answer_sums(
    data: Responses,
    persons: Integers,
    items: Integers,
    worth: Floats,
    strata: Integers | None = None,
    codes: tuple[Integers, int] | None = None,
    totals: Floats | None = None,
) -> tuple[Sums, Floats]:
    """The sums over some persons' answers to some items, and each person's total.

    `worth`, those items × scores, is what an answer adds to a total. `codes` holds one for each
    answer, and their number; by default they are the scores. `totals` may be known already.
    """
    # Answers to other items go to a spare place, which is worth nothing.
    places, padded = (
        np.full(data.n_items, len(items), np.uint32),
        np.zeros((len(items) + 1, worth.shape[-1])),
    )
    places[items], padded[:-1] = np.arange(len(items)), worth
    strata = np.zeros(len(persons), np.int32) if strata is None else strata
    of_answers, count = codes or (data.scores, worth.shape[-1])
    sums = np.zeros((strata.max() + 1, len(padded), count, 4))
    totals = np.full(len(persons), np.nan) if totals is None else totals
    answers = (data.starts, data.item_index, data.scores, of_answers)
    _tally(*answers, places, padded, persons, strata, data.case_weights, totals, sums)
    return Sums(*sums[:, :-1].transpose(3, 0, 1, 2)), totals


def band_count(bands: int) -> int:
    if whole_number(bands, "bands (--bands)") > _MOST_BANDS:
        raise OgiveError(f"bands (--bands) is {bands:,}. Give at most {_MOST_BANDS}.")
    return int(bands)


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """NaN where the denominator is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def _correlation(covariance: Floats, first: Floats, second: Floats) -> Floats:
    varies = (first > 1e-12) & (second > 1e-10)
    return covariance / np.sqrt(np.where(varies, first * second, np.nan))


@kernel
def _tally(
    starts: Integers,
    item_index: Integers,
    scores: Integers,
    codes: Integers,
    places: Integers,
    worth: Floats,
    persons: Integers,
    strata: Integers,
    weights: Floats,
    totals: Floats,
    sums: Floats,
) -> None:
    """A total of NaN is worked out first."""
    for k in range(len(persons)):
        person, own, total = persons[k], sums[strata[k]], totals[k]
        answers = range(np.uint64(starts[person]), np.uint64(starts[person + 1]))
        if total != total:
            total = 0.0
            for answer in answers:
                total += worth[places[item_index[answer]], np.uint8(scores[answer])]
        weight, totals[k] = weights[person], total
        for answer in answers:
            item, code, score = places[item_index[answer]], np.uint32(codes[answer]), scores[answer]
            own[item, code, 0] += weight
            own[item, code, 1] += weight * total
            own[item, code, 2] += weight * total * total
            own[item, code, 3] += weight * score
