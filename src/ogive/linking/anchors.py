"""The items that Scales share."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ogive.common.names import Names
from ogive.scale import Item, Scale
from ogive.scale.entries import beside

# By the name of a Scale: its anchors, in their versions for everyone.
Anchors = dict[str, list[Item]]


class Pair(NamedTuple):
    """The same anchors, in the same order, as two Scales have them."""

    reference: Scale
    new: Scale

    def held_unit(self) -> float | None:
        return held_unit(self.reference.entries, self.new.entries)

    def without(self, names: Collection[str]) -> "Pair":
        kept = [name for name in self.new.item_names if name not in names]
        return Pair(*(only(scale, kept) for scale in self))


def only(scale: Scale, names: Iterable[str]) -> Scale:
    items = dict(zip(scale.item_names, scale.entries, strict=True))
    return Scale(tuple(items[name] for name in names), scale.populations)


def held_unit(reference: Collection[Item], new: Collection[Item]) -> float | None:
    """The unit that fixed slopes dictate, as between Rasch scales; None where it is estimated."""
    if not all(item.family.parameters[0].fixed for item in (*reference, *new)):
        return None
    slopes = [np.mean([item.values[0] for item in items]) for items in (reference, new)]
    return float(slopes[1] / slopes[0])


def shared(
    scales: Mapping[str, Scale], items: object, exclude: object
) -> tuple[Anchors, list[str]]:
    """Each Scale's anchors, and the names of the shared items that are scored differently."""
    held = {
        name: [item._replace(name=spelling[item.name]) for item in scale.entries if not item.group]
        for (name, scale), spelling in zip(scales.items(), _spellings(scales.values()), strict=True)
    }
    every = [item for own in held.values() for item in own]
    names = Names("item", (item.name for item in every), [item.type for item in every])
    wanted = set(names.names if items is None else (names.names[k] for k in names.select(items)))
    wanted -= {names.names[k] for k in names.select(exclude)}

    points = {(item.name, item.family.categories) for item in every}
    credits = {(item.name, item.full_credit) for item in every if item.full_credit}
    unlike = wanted & (_repeated(n for n, _ in points) | _repeated(n for n, _ in credits))
    wanted -= unlike
    chosen = {name: [item for item in own if item.name in wanted] for name, own in held.items()}
    return held_twice(chosen), sorted(unlike)


def held_twice(anchors: Anchors) -> Anchors:
    twice = _repeated(item.name for own in anchors.values() for item in own)
    return {name: [item for item in own if item.name in twice] for name, own in anchors.items()}


def merged(scales: Sequence[Scale]) -> Scale:
    """Every item as the first Scale that holds it has it, with the first Scale's groups.

    Later Scales add the attributes that it lacks.
    """
    owners: dict[str, int] = {}
    attributes: dict[str, dict[str, str | float]] = {}
    for place, (scale, spelling) in enumerate(zip(scales, _spellings(scales), strict=True)):
        for item in scale.entries:
            owners.setdefault(spelling[item.name], place)
            own = attributes.setdefault(spelling[item.name], {})
            own.update({column: cell for column, cell in item.attributes if column not in own})
    entries: list[Item] = []
    for place, scale in enumerate(scales):
        described = [
            item._replace(attributes=tuple(attributes.get(item.name, {}).items()))
            for item in scale.entries
        ]
        entries += [item for item in beside(entries, described) if owners.get(item.name) == place]
    made = [scale.provenance for scale in scales]
    provenance = made[0]._replace(
        estimation={},
        reading=next((own.reading for own in made if own.reading), {}),
        samples=tuple(dict.fromkeys(sample for own in made for sample in own.samples)),
        uncalibrated=tuple(
            {i.name: i for own in made for i in own.uncalibrated if i.name not in owners}.values()
        ),
        left_out=tuple(
            (item, group)
            for place, own in enumerate(made)
            for item, group in own.left_out
            if owners.get(item, place) == place
        ),
    )
    return replace(scales[0], entries=tuple(entries), provenance=provenance)


def _spellings(scales: Iterable[Scale]) -> list[dict[str, str]]:
    """For each Scale, its items' names as the earliest Scale that holds them spells them."""
    known: dict[str, None] = {}
    spellings = []
    for scale in scales:
        own = [*dict.fromkeys(scale.item_names)]
        earlier = Names("item", known).match(own)
        spellings.append({name: found or name for name, found in zip(own, earlier, strict=True)})
        known |= dict.fromkeys(spellings[-1].values())
    return spellings


def _repeated(names: Iterable[str]) -> set[str]:
    return {name for name, count in Counter(names).items() if count > 1}


def recentred(scales: Mapping[str, Scale], anchors: Anchors) -> Anchors:
    """The anchors, with each calibration's prior kept out of the link.

    A shrunk fit pulls each item towards the centre μ of its own items. Anchors are often the
    steepest items of the earlier test, so the later fit makes them flatter than they are, and the
    link would take that for a narrower population. Had the prior been centred on the anchors
    themselves, an anchor with the covariance V would lie further by

        V·(the anchors' mean − μ) / (the variance of the items' estimates)

    since that variance is the prior's less V. The earliest version of an anchor stays as it is: its
    shrinkage is what allows for its having been chosen by its estimate.
    """
    seen, found = set[str](), {}
    for name, scale in scales.items():
        moved: dict[str, Item] = {}
        if scale.provenance.estimation.get("prior") == "auto":
            pools = _pools(scale.entries)
            for kind, own in _pools([a for a in anchors[name] if a.name in seen]).items():
                moved |= {item.name: item for item in _recentred(own, pools[kind])}
        found[name] = [moved.get(item.name, item) for item in anchors[name]]
        seen.update(item.name for item in anchors[name])
    return found


def _pools(items: Iterable[Item]) -> dict[Any, list[Item]]:
    pools = defaultdict(list)
    for item in items:
        if item.covariance:
            pools[item.family, item.type].append(item)
    return pools


def _recentred(anchors: list[Item], pool: list[Item]) -> list[Item]:
    parameters = anchors[0].family.parameters
    own, every = (
        np.array([i.values[: len(parameters)] for i in items]) for items in (anchors, pool)
    )
    covariances = np.array([item.covariance for item in anchors])
    # Where the prior outweighs the answers, as for guessing, the estimates hardly tell its centre.
    spread = np.maximum(every.var(axis=0), np.diagonal(covariances.mean(axis=0)) / 2) + 1e-300
    gap = own.mean(axis=0) - every.mean(axis=0)
    # Anchors that are drawn at random show a gap too, and to follow it would only add noise.
    by_chance = every.var(axis=0) * (1 / len(own) - 1 / len(every))
    gap *= (1.0 - 2.0 * by_chance / (gap**2 + 1e-100)).clip(min=0.0)
    moved = own + covariances @ (gap / spread)
    lower, upper = np.transpose([(parameter.lower, parameter.upper) for parameter in parameters])
    rows = moved.clip(np.minimum(lower, own), np.maximum(upper, own)).tolist()
    return [
        item._replace(values=(*row, *item.values[len(row) :]))
        for item, row in zip(anchors, rows, strict=True)
    ]
