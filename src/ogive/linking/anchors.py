"""The items that Scales share."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ogive.scale import Item, Scale


class Pair(NamedTuple):
    """The same anchors, in the same order, as two Scales have them."""

    reference: Scale
    new: Scale

    @classmethod
    def of(cls, reference: Scale, new: Scale, names: Iterable[str]) -> "Pair":
        names = list(names)
        return cls(only(reference, names), only(new, names))

    def held_unit(self) -> float | None:
        return held_unit(self.reference.entries, self.new.entries)


def for_everyone(scale: Scale) -> dict[str, Item]:
    """The items by name, without the versions that hold in one group alone."""
    return {item.name: item for item in scale.entries if item.group is None}


def only(scale: Scale, names: Iterable[str]) -> Scale:
    items = for_everyone(scale)
    return Scale(tuple(items[name] for name in names), scale.populations)


def merged(scales: Sequence[Scale]) -> Scale:
    """Every item as the first Scale that holds it has it, with the first Scale's groups."""
    entries = list(scales[0].entries)
    for scale in scales[1:]:
        known = {item.name for item in entries}
        entries += (item for name, item in for_everyone(scale).items() if name not in known)
    return Scale(tuple(entries), scales[0].populations)


def held_unit(reference: Collection[Item], new: Collection[Item]) -> float | None:
    """The unit that fixed slopes dictate, as between Rasch scales; None where it is estimated."""
    if not all(item.family.parameters[0].fixed for item in (*reference, *new)):
        return None
    slopes = [np.mean([item.values[0] for item in items]) for items in (reference, new)]
    return float(slopes[1] / slopes[0])
