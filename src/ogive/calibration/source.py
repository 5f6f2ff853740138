"""What calibration needs of the responses, wherever they are kept."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.data.responses import ItemInfo, Responses, in_both_versions
from ogive.engine.sample import Persons, Sample


class Subgroup(NamedTuple):
    """The people of one group who take the same versions of the items."""

    group: str
    item_group: str


@dataclass(frozen=True, eq=False)
class AnswerCounts:
    """How often each score was given in some responses, and what reading had to say of them."""

    items: tuple[ItemInfo, ...]
    group_names: tuple[str, ...]
    subgroups: tuple[Subgroup, ...]
    answers: Floats
    """Subgroups × items × categories."""
    weighted_answers: Floats
    sums: Floats
    """For each group, over those who answered something: Σ 1, Σ weight and Σ weight²."""
    described: Responses
    """The responses without any person: their notes, settings and rules."""

    @classmethod
    def of(cls, data: Responses) -> "AnswerCounts":
        split, subgroups = by_subgroup(data)
        heads, count = data.head_counts, len(data.group_names)
        answers = weighted = split.tally(heads)
        sums = np.tile(
            heads.sum() if count == 1 else np.bincount(data.groups, heads, count), (3, 1)
        )
        if data.weights is not None:
            weighted = split.tally(heads * data.weights)
            sums[1:] = [np.bincount(data.groups, heads * data.weights**k, count) for k in (1, 2)]
        kept = ("set_aside", "remarks", "settings", "read_from")
        described = replace(data.take(np.arange(0)), **{name: getattr(data, name) for name in kept})
        return cls(data.items, data.group_names, subgroups, answers, weighted, sums, described)

    @property
    def people(self) -> Floats:
        return self.sums[0]

    @cached_property
    def groups_of_subgroups(self) -> Integers:
        position = {name: k for k, name in enumerate(self.group_names)}
        return np.array([position[subgroup.group] for subgroup in self.subgroups])

    def weight_factors(self, senate: bool) -> Floats:
        """For each group, what makes the weights sum to the number of people."""
        people, weights, _ = self.sums
        if senate:
            return people.mean() / weights
        return np.full(len(people), people.sum() / weights.sum())

    def weighted(self, data: Responses, senate: bool) -> Responses:
        """With the weights that a fit uses: under `senate`, every group's have the same sum."""
        if not senate:
            return data
        factors = self.weight_factors(senate)[data.groups]
        return replace(data, weights=factors if data.weights is None else factors * data.weights)

    def design_effect(self, senate: bool) -> float:
        """How much unequal weights raise a variance, by Kish's formula."""
        return float(self.weight_factors(senate) ** 2 @ self.sums[2] / self.people.sum())


def by_subgroup(data: Responses) -> tuple[Responses, tuple[Subgroup, ...]]:
    """The responses with their subgroups for groups."""
    if data.item_group_index is None:
        return data, tuple(Subgroup(name, name) for name in data.group_names)
    count = len(data.item_group_names)
    pairs, index = np.unique(data.groups * count + data.item_group_index, return_inverse=True)
    subgroups = tuple(
        Subgroup(data.group_names[pair // count], data.item_group_names[pair % count])
        for pair in pairs.tolist()
    )
    names = tuple(map(str, subgroups))
    return replace(data, group_index=index.astype(np.int32), group_names=names), subgroups


@dataclass(frozen=True, eq=False)
class Recoding:
    """From the items as read to the entries of the Scale."""

    new_index: Integers
    """Subgroups × items: the entry that an answer belongs to, or −1."""
    entries: Sequence[ItemInfo]
    categories: int

    def __call__(self, data: Responses) -> Responses:
        return data.recoded(self.new_index, self.entries, by_subgroup(data)[0].groups)


class Source(Protocol):
    @property
    def totals(self) -> AnswerCounts: ...

    def prepare(self, recoding: Recoding, senate: bool) -> tuple[Persons, Responses | None]:
        """The sample for the engine, and the recoded responses if they are in this process."""


@dataclass(frozen=True, eq=False)
class LocalSource:
    data: Responses

    @cached_property
    def totals(self) -> AnswerCounts:
        return AnswerCounts.of(self.data)

    def prepare(self, recoding: Recoding, senate: bool) -> tuple[Persons, Responses]:
        data = in_both_versions(self.data, recoding)
        return Sample.of(self.totals.weighted(data, senate), recoding.categories), data
