"""What is held or shared: the curves of anchors, and one guess (the paper's c) for like items."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ogive.bank.model import HELD
from ogive.bank.sittings import Sittings
from ogive.bank.solver import HIGHEST_GUESS
from ogive.common.arrays import Floats, Integers, Mask
from ogive.common.names import Names
from ogive.errors import OgiveError, listing, one_of
from ogive.scale import Batch, Group, Item, Scale, as_anchors
from ogive.scale.entries import in_batches

# For one SD of ability.
_USUAL_SLOPE = 1.3
GuessRule = str | float | Mapping[str, float | None]

ESTIMATED, FIXED, UNIDENTIFIED = "estimated", "fixed", "held"
_USUAL_OPTIONS = 4
_MOST_ESTIMATED = 20
_ANY_TYPE = "all"


class AnchorItems(NamedTuple):
    entries: tuple[Item, ...]
    """All of the Scale, given again or not, but for versions that hold in one of its groups."""
    batches: tuple[Batch, ...]
    """Those in the statistics. Their positions are items of the statistics."""
    mask: Mask
    sizes: Floats
    """For each item of the statistics, the answers behind its anchor; infinite if unknown."""
    reference: Group
    """A group of the kind that the anchors measure, from which the fit starts."""
    item_names: tuple[str, ...]
    """Of the statistics, with each anchor spelt as in its Scale."""
    scale: Scale | None = None

    @classmethod
    def of(cls, source: Any, table: Sittings) -> "AnchorItems":
        mask, sizes = np.zeros(len(table.item_names), bool), np.full(len(table.item_names), np.inf)
        if source is None:
            return cls((), (), mask, sizes, Group(), table.item_names)
        if (scale := as_anchors(source)).has_passage_effects:
            raise OgiveError(
                "The anchors allow for passages, of which p and r say nothing. Use the responses, "
                "or anchors from scale.without_passages() or a fit with --passages none."
            )
        known = {item.name: item for item in scale.entries if item.group is None}
        names = Names("anchor", known).match(table.item_names)
        mask[:] = [name is not None for name in names]
        given = [known[name] for name in names if name is not None]
        _check(scale, table, given)
        sizes[mask] = [item.n or np.inf for item in given]
        spelt = tuple(name or own for name, own in zip(names, table.item_names, strict=True))
        positions = np.flatnonzero(mask)
        batches = (b._replace(positions=positions[b.positions]) for b in in_batches(given))
        reference = _reference(scale, given)
        return cls(tuple(known.values()), tuple(batches), mask, sizes, reference, spelt, scale)


def _reference(scale: Scale, given: list[Item]) -> Group:
    """A table of parameters names no group, though its metric may be one such as 500/100."""
    group = Group("average", *scale.group_values[:, :2].mean(axis=0).tolist())
    columns = pd.DataFrame(Scale(tuple(given)).columns())
    slope, middle = columns["slope"].abs().median(), columns["difficulty"].median()
    if slope > 0 and not (0.15 < slope * group.sd < 10 and abs(middle - group.mean) < 5 * group.sd):
        return Group(mean=group.mean if np.isnan(middle) else middle, sd=_USUAL_SLOPE / slope)
    return group


def _check(scale: Scale, table: Sittings, given: list[Item]) -> None:
    if not given:
        raise OgiveError(
            f"The anchors ({listing(scale.item_names, 3)}) share no item with the statistics "
            f"({listing(table.item_names, 3)}). Items are matched by name: rename them."
        )
    if stepped := [item.name for item in given if item.family.categories > 2]:
        raise OgiveError(
            f"The anchors {listing(stepped)} have several points, but p and r describe items that "
            "are right or wrong. Leave them out of the anchors with Scale.select, or rename them "
            "in the statistics."
        )


@dataclass(frozen=True)
class Guesses:
    """Classes of items, each with one guess."""

    names: tuple[str, ...]
    of_item: Integers
    values: Floats
    status: tuple[str, ...]

    @classmethod
    def planned(cls, table: Sittings, rule: GuessRule, anchors: Sequence[Item]) -> "Guesses":
        if isinstance(rule, str):
            rule = one_of(rule, ("type", "common"), "rule for guess")
        labels = _class_names(table, common=rule == "common")
        of_item, names = pd.factorize(np.array(labels, dtype=object))
        first = np.unique(of_item, return_index=True)[1]
        fixed = _fixed_values(rule, [table.types[item] or _ANY_TYPE for item in first])
        if fixed.count(None) > _MOST_ESTIMATED:
            raise OgiveError(
                f"The column `type` has {len(names):,} types, and at most {_MOST_ESTIMATED} "
                "guesses can be estimated. Use types such as MC and CR, or guess='common' "
                "(--guess common)."
            )
        values = [
            _likely_guess(table, item, anchors) if value is None else value
            for item, value in zip(first, fixed, strict=True)
        ]
        status = tuple(ESTIMATED if value is None else FIXED for value in fixed)
        return cls(tuple(names), of_item, np.array(values, float), status)

    def estimated(self, members: Mask) -> tuple[Integers, Integers]:
        """The classes to estimate from these items, and each item's place among them or HELD."""
        free = members & np.array([word == ESTIMATED for word in self.status])[self.of_item]
        classes = np.unique(self.of_item[free])
        return classes, np.where(free, np.searchsorted(classes, self.of_item), HELD)

    def updated(self, classes: Integers, estimates: Floats) -> "Guesses":
        values = self.values.copy()
        values[classes] = estimates
        return replace(self, values=values)

    def holding_all_but(self, classes: Integers) -> "Guesses":
        status = (
            UNIDENTIFIED if word == ESTIMATED and k not in classes else word
            for k, word in enumerate(self.status)
        )
        return replace(self, status=tuple(status))


def _class_names(table: Sittings, common: bool) -> list[str]:
    if common:
        return [kind if kind == "CR" else _ANY_TYPE for kind in table.types]
    kinds = list(zip(table.types, table.options, strict=True))
    mixed = {kind for kind, count in Counter(kind for kind, _ in set(kinds)).items() if count > 1}
    untyped = "untyped" if any(table.types) else _ANY_TYPE
    names = {
        (kind, options): (kind or untyped)
        + f", {options} options" * bool(options and kind in mixed)
        for kind, options in set(kinds)
    }
    return [names[kind] for kind in kinds]


def _fixed_values(rule: GuessRule, types: list[str]) -> list[float | None]:
    """For each class its fixed guess, or None."""
    stated: dict[str, float | None] = {"CR": 0.0}
    if isinstance(rule, Mapping):
        known = list(dict.fromkeys(types))
        stated |= {one_of(kind, known, "item type"): value for kind, value in rule.items()}
    otherwise = None if isinstance(rule, Mapping | str) else rule
    values = [stated.get(kind, otherwise) for kind in types]
    usable = (v is None or (isinstance(v, Real) and 0 <= v <= HIGHEST_GUESS) for v in values)
    if wrong := {repr(v) for v, fine in zip(values, usable, strict=True) if not fine}:
        raise OgiveError(
            f"guess (--guess) is {listing(wrong)}. Give a chance from 0 to {HIGHEST_GUESS}, "
            "such as 0.25."
        )
    return values


def _likely_guess(table: Sittings, item: int, anchors: Sequence[Item]) -> float:
    """That of like anchors; or else one in the number of options."""
    kind, options = table.types[item], table.options[item]
    alike = [
        anchor.values[anchor.family.value_names.index("guess")]
        for anchor in anchors
        if "guess" in anchor.family.value_names
        and kind in (None, anchor.type)
        and options in (None, anchor.options)
    ]
    if alike:
        return float(np.median(alike))
    return 1.0 / (options or (2 if kind == "TF" else _USUAL_OPTIONS))
