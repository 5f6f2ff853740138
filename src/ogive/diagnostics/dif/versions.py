"""One model for all groups, in which some items have parameters of their own in some groups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ogive.calibration.given import with_versions
from ogive.calibration.result import Fit
from ogive.common.arrays import Floats, Integers, Mask
from ogive.errors import OgiveError, one_of
from ogive.models.family import Family
from ogive.scale import Scale

_FIRST_KINDS = ("difficulty", "slope")
NOT_TESTED = -1


@dataclass(frozen=True, eq=False)
class Versions:
    """A fitted model. Its first entries are the items as the groups share them."""

    fit: Fit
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

    base: Fit
    """At its maximum, without anchors, and on the engine's metric."""
    metric: tuple[float, float]
    """The unit and origin of that metric, to the user."""
    reference: int | Integers | None
    """A group, or one for each item; None for the consensus of the other groups."""
    parameters: Sequence[str] | None
    design_effects: Floats | float = 1.0
    """Groups × items: what the sample's design multiplies each test's variance by."""

    @cached_property
    def names(self) -> list[str]:
        return [*dict.fromkeys(self.scale.item_names)]

    @property
    def scale(self) -> Scale:
        return self.base.scale

    @cached_property
    def item_of_entry(self) -> Integers:
        position = {name: k for k, name in enumerate(self.names)}
        return np.array([position[name] for name in self.scale.item_names])

    @cached_property
    def sizes(self) -> Floats:
        """Groups × items."""
        return np.array([np.bincount(self.item_of_entry, own) for own in self.base.sizes])

    @cached_property
    def references(self) -> Integers:
        """For each item, the reference group; where that lacks it, the largest that has it."""
        by_name = np.argsort(self.base.data.group_names)
        largest = by_name[self.sizes[by_name].argmax(axis=0)]
        asked = largest if self.reference is None else self.reference
        return np.where(self.sizes[asked, np.arange(len(largest))] > 0, asked, largest)

    @cached_property
    def by_consensus(self) -> Mask:
        """The items on which each group is held against the others. That takes three groups."""
        return ((self.sizes > 0).sum(axis=0) > 2) & (self.reference is None)

    @cached_property
    def standard(self) -> Mask:
        """Groups × items: those that the others are held against, unless they are freed."""
        return (np.arange(len(self.sizes))[:, None] == self.references) | self.by_consensus

    def of_others(self, sums: Floats, freed: Mask) -> Floats:
        """From groups × items × …, the total of those that each group is held against."""
        counted = (sums.T * (self.standard & ~freed).T).T
        return counted.sum(axis=0) - counted

    @cached_property
    def compared(self) -> Mask:
        """Groups × items: those that are held against the item's reference."""
        is_focal = ~self.standard | self.by_consensus
        return is_focal & (self.sizes > 0) & (self.kind_of_cell != NOT_TESTED).any(axis=1)

    @cached_property
    def sources(self) -> Integers:
        """For each item, the entry of the Scale that the groups start from."""
        items = self.item_of_entry
        order = np.lexsort((self.base.sizes[self.references[items], np.arange(len(items))], items))
        return order[np.bincount(items).cumsum() - 1]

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
        n_items, data = len(self.names), self.base.data
        entries = np.tile(np.arange(n_items), (len(freed), 1))
        entries[freed] = n_items + np.arange(freed.sum())
        if not freed.any() and n_items == len(self.scale.entries):
            return Versions(self.base, entries)
        groups, items = np.nonzero(freed)
        sources, kinds = np.append(self.sources, self.sources[items]), self.kind_of_cell[items]
        own = (kinds != NOT_TESTED) & (kinds < (n_kinds or len(self.kinds)))
        owners = [None] * n_items + [data.group_names[group] for group in groups]
        pairs = zip(sources, owners, strict=True)
        scale = Scale(tuple(self.scale.entries[k]._replace(group=owner) for k, owner in pairs))
        data = data.recoded(entries[:, self.item_of_entry], [data.items[k] for k in sources])
        settings = {name: value for name, value in data.settings.items() if name != "item_group"}
        data = replace(data, item_group_index=None, settings=settings)
        own = np.pad(own, ((n_items, 0), (0, 0)))
        return Versions(with_versions(self.base, data, scale, sources, own), entries)

    @cached_property
    def _words(self) -> np.ndarray:
        """Items × values: the kind of each parameter."""
        widest = max(len(batch.family.parameters) for batch in self.scale.batches)
        words = np.full((len(self.scale.entries), widest), "", object)
        for family, positions, values in self.scale.batches:
            words[positions, : len(family.parameters)] = _kinds_of(family, values[:1])
        return words[self.sources]

    @cached_property
    def _estimated(self) -> Mask:
        """A parameter that items have in common is tested only if it is asked for."""
        cells = self.base.free_cells(shared=self.parameters is not None)
        return cells[self.sources, : self._words.shape[1]]


def _kinds_of(family: Family, values: Floats) -> list[str]:
    """Intercepts and what else is reported as difficulty or steps are one kind."""
    reported = family.columns(values).keys() - {"intercept"}
    return [p.name if p.name in reported else "difficulty" for p in family.parameters]
