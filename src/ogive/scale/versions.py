"""Which version of each item holds for whom, where items were freed or left out for some groups."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ogive.common.arrays import Integers
from ogive.common.names import Names
from ogive.data.responses import ONE_GROUP, Responses
from ogive.errors import OgiveError, listing
from ogive.scale.entries import Group, Item, Provenance

SHARED = "shared"
"""The item group of those who take no group's own versions."""


@dataclass(frozen=True, eq=False)
class GroupVersions:
    """Of a Scale. An item group is all who take the same versions: by default, one group."""

    entries: tuple[Item, ...]
    populations: tuple[Group, ...]
    provenance: Provenance

    @cached_property
    def varying(self) -> tuple[str, ...]:
        freed = [item.name for item in self.entries if item.group is not None]
        if lost := {name for name, _ in self.provenance.left_out}:
            freed += [item.name for item in self.entries if item.name in lost]
        return tuple(dict.fromkeys(freed))

    @cached_property
    def groups(self) -> Names:
        return Names("group", (group.name for group in self.populations))

    @cached_property
    def item_groups(self) -> Names:
        """Those whose versions of the items the Scale knows."""
        own = [item.group for item in self.entries] + [g for _, g in self.provenance.left_out]
        taken = [group.item_group or group.name for group in self.populations]
        names = dict.fromkeys([*(self.provenance.item_groups or taken), *own])
        return Names("item group", (name for name in names if name is not None))

    def population(self, name: object) -> Group:
        if (known := self.groups.find(name)) is None:
            names = listing(self.groups.names)
            raise OgiveError(f"The Scale has no group {name!r}. It has: {names}.")
        return self.populations[self.groups.matching(known)[0]]

    def item_group(self, name: object) -> str | None:
        """Whose versions a group takes; or the item group of that name; None if it is unknown."""
        if (known := self.groups.find(name)) is not None:
            return self.item_groups.find(self.population(known).item_group or known)
        return self.item_groups.find(name)

    def entries_for(self, group: str | None) -> dict[str, int]:
        if group is None or not self.varying:
            return self.in_item_group(None)
        if (item_group := self.item_group(group)) is None:
            raise self.unknown_group(group, self.varying)
        return self.in_item_group(item_group)

    def in_item_group(self, name: str | None) -> dict[str, int]:
        lost = {item for item, group in self.provenance.left_out if group == name}
        versions = {
            item.name: k
            for k, item in enumerate(self.entries)
            if item.group is None and item.name not in lost
        }
        return versions | {i.name: k for k, i in enumerate(self.entries) if i.group == name}

    def of_persons(
        self, data: Responses, items: Sequence[str | None]
    ) -> tuple[Integers, list[str | None]]:
        """Each person's position in a list of item groups, with None for shared.

        `items` are those of the responses, as the Scale spells them.
        """
        if not self.varying:
            return np.zeros(data.n_persons, np.int32), [None]
        if data.item_group_index is not None:
            rows, labels = data.item_group_index, data.item_group_names
            found = [self.item_groups.find(name) or self.item_group(name) for name in labels]
        elif data.group_index is not None:
            rows, labels = data.groups, data.group_names
            found = [*map(self.item_group, labels)]
        else:
            rows, labels, known = data.groups, ("",), self.item_groups.names
            found = [known[0] if len(known) == 1 else None]
        for row in self.unknown_among(labels, found):
            answered = np.array(items)[data.tally((rows == row).astype(float)).any(axis=(0, 2))]
            if needy := [name for name in self.varying if name in answered]:
                raise self.unknown_group(labels[row], needy)
        return rows, found

    def unknown_among(self, labels: Sequence[str], found: Sequence[str | None]) -> list[int]:
        """Which labels leave open whose versions apply, given the item groups `found` for them."""
        unknown = [k for k, name in enumerate(found) if name is None and labels[k] != SHARED]
        # A table names only the groups with versions of their own. Beside all of those, other
        # names are other groups, unless they contain one of those.
        own = set(self.item_groups.names) - {ONE_GROUP}
        words = {word for k in unknown for word in re.split(r"[\W_]+", labels[k])}
        is_table = self.groups.names == (ONE_GROUP,) and not self.populations[0].item_group
        are_others = (
            is_table and own <= set(found) and not any(map(Names("group", own).find, words))
        )
        return [] if are_others else unknown

    def unknown_group(self, name: str, items: Sequence[str]) -> OgiveError:
        known = [group for group in self.item_groups.names if group != ONE_GROUP]
        cause = f"The parameters of {listing(items)} differ between groups ({listing(known)})"
        if not name:
            return OgiveError(
                f"{cause}. Name the column of groups with group= (--group), or say whose versions "
                f"everyone takes: item_group={known[0]!r} (--item-group)."
            )
        return OgiveError(
            f"{cause}, and {name!r} is none of them. Say whose versions it takes with item_group= "
            f"(--item-group): a column of those names, one name for everyone, or "
            f"'{name}=NAME'. The name {SHARED!r} gives those of no group in particular."
        )
