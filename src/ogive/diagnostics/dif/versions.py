"""One model for all groups, in which some items have parameters of their own in some groups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ogive.common.arrays import Floats, Integers, Mask
from ogive.data.responses import Responses
from ogive.diagnostics.subject import Subject
from ogive.engine.likelihood import in_parts
from ogive.engine.parameters import HELD, ParameterMap
from ogive.engine.sample import Sample
from ogive.engine.solve import solve
from ogive.errors import OgiveError, one_of
from ogive.models.family import Family
from ogive.scale import Scale
from ogive.scale.entries import in_batches

# A small group's own parameters can wander for long, and no test needs them to arrive.
_MOST_STEPS = 300
_FIRST_KINDS = ("difficulty", "slope")
NOT_TESTED = -1


@dataclass(frozen=True, eq=False)
class Versions:
    """A fitted model. Its first entries are the items as the groups share them."""

    subject: Subject
    entries: Integers
    """Groups × items: the entry that holds."""

    @property
    def freed(self) -> Mask:
        return self.entries >= self.entries.shape[1]

    @property
    def shared(self) -> Integers:
        return np.broadcast_to(np.arange(self.entries.shape[1]), self.entries.shape).copy()

    @cached_property
    def items(self) -> Integers:
        """The item of each entry."""
        return np.append(self.shared[0], np.nonzero(self.freed)[1])


@dataclass(frozen=True, eq=False)
class Comparisons:
    """Which groups are compared on which items and parameters."""

    scale: Scale
    subject: Subject
    reference: int
    parameters: Sequence[str] | None

    @cached_property
    def names(self) -> list[str]:
        return [*dict.fromkeys(self.scale.item_names)]

    @cached_property
    def given_entries(self) -> Integers:
        """Groups × items: the entry of the Scale that holds; −1 where there is none."""
        versions = map(self.scale.versions, self.subject.data.group_names)
        return np.array([[known.get(name, -1) for name in self.names] for known in versions])

    @cached_property
    def sizes(self) -> Floats:
        """Groups × items."""
        sizes = np.take_along_axis(self.subject.sizes, self.given_entries, axis=1)
        return sizes * (self.given_entries >= 0)

    @cached_property
    def references(self) -> Integers:
        """For each item, the reference group; where that lacks it, the largest that has it."""
        return np.where(self.sizes[self.reference] > 0, self.reference, self.sizes.argmax(axis=0))

    @cached_property
    def compared(self) -> Mask:
        """Groups × items: those that are held against the item's reference."""
        is_focal = np.arange(len(self.sizes))[:, None] != self.references
        return is_focal & (self.sizes > 0) & (self.kind_of_cell != NOT_TESTED).any(axis=1)

    @cached_property
    def sources(self) -> Integers:
        """For each item, the entry of the Scale that the groups start from."""
        own = self.given_entries[self.references, np.arange(len(self.names))]
        position = {name: entry for entry, name in enumerate(self.scale.item_names)}
        return np.where(own >= 0, own, [position[name] for name in self.names])

    @cached_property
    def kinds(self) -> list[str]:
        """The kinds of parameter that are tested, in the order in which they are freed."""
        found = [*dict.fromkeys([*_FIRST_KINDS, *self._words.ravel()])]
        estimated = [kind for kind in found if self._estimated[self._words == kind].any()]
        if not estimated:
            raise OgiveError("This fit holds every item parameter. Fit again with fewer fixed.")
        if self.parameters is None:
            return estimated
        wanted = {one_of(name, estimated, "parameter") for name in self.parameters}
        return [kind for kind in estimated if kind in wanted]

    @cached_property
    def kind_of_cell(self) -> Integers:
        """Items × values: the position in `kinds`."""
        positions = np.full(self._words.shape, NOT_TESTED)
        for position, kind in enumerate(self.kinds):
            positions[(self._words == kind) & self._estimated] = position
        return positions

    @cached_property
    def columns(self) -> Integers:
        """Items × slots: the tested values in the order of `kinds`, then others as padding."""
        tested = self.kind_of_cell != NOT_TESTED
        order = np.argsort(np.where(tested, self.kind_of_cell, len(self.kinds)), 1, kind="stable")
        return order[:, : tested.sum(axis=1).max()]

    @cached_property
    def kind_of_slot(self) -> Integers:
        return np.take_along_axis(self.kind_of_cell, self.columns, axis=1)

    def fit(self, freed: Mask, n_kinds: int | None = None) -> Versions:
        """The model in which `freed`, groups × items, own their first `n_kinds` of parameter."""
        n_items, old = len(self.names), self.subject
        entries = np.tile(np.arange(n_items), (len(freed), 1))
        entries[freed] = n_items + np.arange(freed.sum())
        if not freed.any() and n_items == old.problem.n_items and old.at_maximum:
            return Versions(old, entries)
        items = np.append(np.arange(n_items), np.nonzero(freed)[1])
        rows = np.append(self.sources[items], np.arange(old.problem.n_items, len(old.values)))
        own, kinds = (
            np.zeros((len(rows), old.values.shape[1]), bool),
            self.kind_of_cell[items[n_items:]],
        )
        own[n_items : len(items)] = (kinds != NOT_TESTED) & (kinds < (n_kinds or len(self.kinds)))
        data = self._recoded(entries, items)
        batches = in_batches([self.scale.entries[row] for row in rows[: len(items)]])
        problem = replace(
            old.problem,
            sample=Sample.of(data, old.problem.proportions.shape[1]),
            parts=tuple(part for b in batches for part in in_parts(b.family, b.positions)),
            parameters=_with_own_cells(old.problem.parameters, rows, own),
            proportions=old.problem.proportions[rows[: len(items)]],
            terms=tuple(
                term._replace(columns=term.columns[rows], weights=term.weights[rows])
                for term in old.problem.terms
            ),
        )
        solution = solve(
            problem,
            old.values[rows],
            resolution=old.resolution,
            search=False,
            most_steps=_MOST_STEPS,
        )
        return Versions(Subject.at(solution, data), entries)

    def _recoded(self, entries: Integers, items: Integers) -> Responses:
        data, position = self.subject.data, {name: k for k, name in enumerate(self.names)}
        item_of_entry = [position[name] for name in data.item_names]
        return data.recoded(entries[:, item_of_entry], [data.items[k] for k in self.sources[items]])

    @cached_property
    def _words(self) -> np.ndarray:
        """Items × values: the kind of each parameter."""
        words = np.full((len(self.scale.entries), self.subject.values.shape[1]), "", object)
        for family, positions, values in self.scale.batches:
            words[positions, : len(family.parameters)] = _kinds_of(family, values[:1])
        return words[self.sources]

    @cached_property
    def _estimated(self) -> Mask:
        """A parameter that items have in common is tested only if it is asked for."""
        parameters = self.subject.problem.parameters
        cells = parameters.private if self.parameters is None else parameters.index != HELD
        return cells[self.sources]


def _kinds_of(family: Family, values: Floats) -> list[str]:
    """Intercepts and what else is reported as difficulty or steps are one kind."""
    reported = family.columns(values).keys() - {"intercept"}
    return [p.name if p.name in reported else "difficulty" for p in family.parameters]


def _with_own_cells(old: ParameterMap, rows: Integers, own: Mask) -> ParameterMap:
    """The map for these rows of the old values, with a new free parameter in each `own` cell."""
    labels = old.index[rows]
    origins = np.append(np.arange(old.n_free), labels[own])
    labels[own] = old.n_free + np.arange(own.sum())
    free = labels != HELD
    used, labels[free] = np.unique(labels[free], return_inverse=True)
    kept = origins[used]
    return ParameterMap(
        index=labels,
        coefficient=np.where(own, 1.0, old.coefficient[rows]),
        **{name: getattr(old, name)[kept] for name in ("lower", "upper", "stride")},
        **{name: getattr(old, name)[rows] for name in ("offset", "summed", "sum_limit")},
    )
