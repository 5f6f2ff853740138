"""What calibration needs of the responses, wherever they are kept."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.data.responses import ItemInfo, Responses
from ogive.data.revising import in_both_versions
from ogive.engine.sample import Population, Sample


@dataclass(frozen=True, eq=False)
class Census:
    """The totals of some responses."""

    items: tuple[ItemInfo, ...]
    group_names: tuple[str, ...]
    answers: Floats
    """Groups × items × categories."""
    weighted_answers: Floats
    people: Floats
    """For each group, those who answered something."""
    weighted_people: Floats
    set_aside: Mapping[str, str]
    notes: tuple[str, ...]
    settings: Mapping[str, Any]

    @classmethod
    def of(cls, data: Responses) -> "Census":
        heads, weights = data.head_counts, raw_weights(data)
        answers = data.tally(heads)
        return cls(
            items=data.items,
            group_names=data.group_names,
            answers=answers,
            weighted_answers=answers if weights is heads else data.tally(weights),
            people=_by_group(data, heads),
            weighted_people=_by_group(data, weights),
            set_aside=data.set_aside,
            notes=data.notes,
            settings=data.settings,
        )

    def weight_factors(self, senate: bool) -> Floats:
        """For each group, what makes the weights sum to the number of people."""
        if senate:
            return self.people.mean() / self.weighted_people
        return np.full(len(self.people), self.people.sum() / self.weighted_people.sum())


@dataclass(frozen=True, eq=False)
class Recoding:
    """From the items as read to the entries of the Scale."""

    new_index: Integers
    """Groups × items: the entry that an answer belongs to, or −1."""
    entries: Sequence[ItemInfo]
    categories: int


class Source(Protocol):
    @property
    def census(self) -> Census: ...

    def prepare(self, recoding: Recoding, senate: bool) -> tuple[Population, Responses | None]:
        """The sample for the engine, and the recoded responses if they are in this process."""


@dataclass(frozen=True, eq=False)
class LocalSource:
    data: Responses

    @cached_property
    def census(self) -> Census:
        return Census.of(self.data)

    def prepare(self, recoding: Recoding, senate: bool) -> tuple[Population, Responses]:
        data = in_both_versions(
            self.data, lambda own: own.recoded(recoding.new_index, recoding.entries)
        )
        if senate:
            factors = self.census.weight_factors(senate)[data.groups]
            data = replace(
                data, weights=factors if data.weights is None else factors * data.weights
            )
        return Sample.of(data, recoding.categories), data


def raw_weights(data: Responses) -> Floats:
    return data.head_counts if data.weights is None else data.head_counts * data.weights


def _by_group(data: Responses, weights: Floats) -> Floats:
    if len(data.group_names) == 1:
        return weights.sum(keepdims=True)
    return np.bincount(data.groups, weights, len(data.group_names)).astype(float)
