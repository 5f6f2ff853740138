"""The constants of a link, their jackknife, and how both pass along a chain of Scales."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ogive.common.arrays import Floats, Integers, Mask
from ogive.common.names import Names
from ogive.errors import OgiveError, listing
from ogive.linking.anchors import Pair, only
from ogive.scale import Item, Scale
from ogive.scale.entries import PASSAGE_COLUMNS

_MOST_CELLS = 2**20


class Constants(NamedTuple):
    """An ability θ on a Scale is unit·θ + origin on the reference."""

    unit: float
    origin: float
    left_out: Floats = np.empty((0, 2))
    """Passages × (unit, origin): the constants with each passage left out in turn."""

    def error(self, of_unit: float, of_origin: float) -> float:
        """The jackknife's standard error of a combination of the two constants."""
        replicates = self.left_out @ np.array([of_unit, of_origin])
        if len(replicates) < 2 or not np.isfinite(replicates).all():
            return np.nan
        return float(np.sqrt((len(replicates) - 1) * replicates.var()))


class Passages(NamedTuple):
    """The anchors that the jackknife leaves out together. One without a passage stands alone."""

    numbers: Mapping[str, int]
    size: int

    @classmethod
    def of(cls, anchors: Sequence[Item], column: str | None = None) -> "Passages":
        """By the attribute `column`, or else by the usual ones. "item" takes them one by one."""
        known = Names("item attribute", ["item", *(c for a in anchors for c, _ in a.attributes)])
        if column is not None and not known.find(column):
            raise OgiveError(
                f"No anchor has the attribute {column!r}. Add that column to the item sheet or "
                "table, or leave out passage= (--passage)."
            )
        chosen = next(filter(None, map(known.find, [column] if column else PASSAGE_COLUMNS)), "")
        # Scales may label their passages differently, so the earliest label counts.
        labels: dict[str, object] = {item.name: (item.name,) for item in anchors}
        for item in reversed(anchors):
            label = dict(item.attributes).get(chosen, labels[item.name])
            labels[item.name] = item.passage.name if item.passage and not column else label
        numbers = {label: k for k, label in enumerate(dict.fromkeys(labels.values()))}
        return cls({name: numbers[label] for name, label in labels.items()}, len(numbers))

    def of_each(self, names: Iterable[str]) -> Integers:
        return np.array([self.numbers[name] for name in names])

    def without_each(self, names: Iterable[str], terms: Floats) -> Floats:
        """The sum of the anchors' terms, with each passage left out in turn."""
        own = sums_by(self.of_each(names), terms, self.size)
        return own.sum(axis=0) - own

    def in_batches(self, names: Iterable[str], present: Mask) -> Iterator["PassageBatch"]:
        """Together where they are on the same Scales. `present` is anchors × Scales."""
        numbers = self.of_each(names)
        patterns, kinds = np.unique(sums_by(numbers, present) > 0, axis=0, return_inverse=True)
        for kind, scales in enumerate(patterns):
            alike, size = np.flatnonzero(kinds == kind), _MOST_CELLS // scales.sum() ** 2 + 1
            for some in np.split(alike, range(size, len(alike), size)):
                rows = np.flatnonzero(np.isin(numbers, some))
                yield PassageBatch(some, scales, rows, np.searchsorted(some, numbers[rows]))


class PassageBatch(NamedTuple):
    passages: Integers
    scales: Mask
    rows: Integers
    """Their anchors."""
    owners: Integers
    """For each of those, its position in `passages`."""


def sums_by(owners: Integers, terms: Floats | Mask, count: int = 0) -> Floats:
    sums = np.zeros((count or owners.max() + 1, *terms.shape[1:]))
    np.add.at(sums, owners, terms)
    return sums


def solved_without(inverse: Any, touched: Mask, lost: Floats, sides: Floats) -> Floats:
    """As `solved`, for one matrix less each of those `lost`, in a few `touched` unknowns.

    By Woodbury's identity, so that a long chain of Scales costs little more than two.
    """
    root, plain = np.linalg.cholesky(inverse[np.ix_(touched, touched)]), sides @ inverse
    left = np.eye(len(root)) - root.T @ lost @ root
    singular = np.linalg.eigvalsh(left)[:, 0] < 1e-10
    left[singular] = np.eye(len(root))
    own = root @ np.linalg.solve(left, np.linalg.solve(root, plain[:, touched].T).T[..., None])
    return np.where(singular[:, None], np.nan, plain + (lost @ own)[..., 0] @ inverse[touched])


def solved(matrices: Floats, sides: Floats) -> Floats:
    """The solutions of a stack of symmetric systems, with NaN for one that is singular."""
    scales = np.sqrt(np.abs(np.diagonal(matrices, axis1=-2, axis2=-1))) + 1e-150
    values = np.linalg.eigvalsh(matrices / scales[..., None] / scales[..., None, :])
    singular = (values[..., :1] < 1e-10) | (scales.min(-1, keepdims=True) < 1e-7 * scales.max())
    regular = np.where(singular[..., None], np.eye(sides.shape[-1]), matrices)
    return np.where(singular, np.nan, np.linalg.solve(regular, sides[..., None])[..., 0])


def along_chain(
    scales: Mapping[str, Scale], link_pair: Callable[[str, Pair], Constants]
) -> dict[str, Constants]:
    """The constants of each Scale after the first. The Scales are connected, and all anchors."""
    first, *waiting = scales
    bank: dict[str, tuple[str, Item]] = {item.name: (first, item) for item in scales[first].entries}
    moved, found = {first: scales[first]}, dict[str, Constants]()
    while waiting:
        common = {name: [n for n in scales[name].item_names if n in bank] for name in waiting}
        # In the order given, except that a Scale with few anchors so far waits for more.
        most = max(map(len, common.values()))
        waiting.remove(name := next(own for own in waiting if 2 * len(common[own]) >= most))
        owners, items = zip(*(bank[item] for item in common[name]), strict=True)
        sources = Counter(owners)
        reference = Scale(items, moved[sources.most_common(1)[0][0]].populations)
        own = usable(link_pair(name, Pair(reference, only(scales[name], common[name]))), name)
        found[name] = _inheriting(own, [(found.get(s), n / len(items)) for s, n in sources.items()])
        moved[name] = scales[name].rescaled(own.unit, own.origin)
        bank = {item.name: (name, item) for item in moved[name].entries} | bank
    return {name: found[name] for name in scales if name != first}


def usable(constants: Constants, scale: str) -> Constants:
    if not (1e-6 < constants.unit < 1e6 and np.isfinite(constants.origin)):
        raise no_link([scale])
    return constants


def no_link(scales: list[str]) -> OgiveError:
    return OgiveError(
        f"The anchors of {listing(scales)} give no usable unit and origin: they are too few, too "
        "flat or too unlike their earlier curves. Use more anchors, or another method."
    )


def _inheriting(own: Constants, sources: list[tuple[Constants | None, float]]) -> Constants:
    """With the errors of the links that placed its anchors, each by its share of them."""
    left_out = own.left_out.copy()
    for source, share in sources:
        if source is not None:
            stretch = source.left_out[:, 0] / source.unit - 1.0
            shift = source.left_out[:, 1] - source.origin + stretch * (own.origin - source.origin)
            left_out += share * np.column_stack([stretch * own.unit, shift])
    return own._replace(left_out=left_out)
