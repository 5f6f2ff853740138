"""Which items share the effect of a passage."""

from collections import Counter
from operator import add

import numpy as np

from ogive.calibration.entries import ItemVersions
from ogive.calibration.settings import AUTO, Settings
from ogive.common.arrays import Floats, Integers
from ogive.common.names import Names
from ogive.data.responses import merged
from ogive.engine.sample import Persons
from ogive.engine.shard import Shard
from ogive.scale import Item
from ogive.scale.entries import attribute_values, number_passages, passage_column, passage_names


def named_passages(entries: ItemVersions, settings: Settings) -> list[str]:
    """Each entry's passage, as its anchor or the item sheet has it; empty where it has none."""
    has_attributes = settings.anchors or any(info.attributes for info in entries.recoding.entries)
    if settings.passages is None or (settings.passages == AUTO and not has_attributes):
        return [""] * len(entries.listed)
    items = [
        info._replace(attributes=merged(anchor.attributes, info.attributes)) if anchor else info
        for info, _, anchor in entries.listed
    ]
    anchors = [entry.anchor for entry in entries.listed]
    column = _column_of(anchors) if settings.passages == AUTO else settings.passages
    labels = attribute_values(items, column).tolist() if column else passage_names(items)
    Names("passage", filter(None, labels)).refuse_near_spellings()
    brought = [anchor.passage.name if anchor and anchor.passage else "" for anchor in anchors]
    # Forms may label their passages differently, so it is the anchors that tell which is which.
    names = {name: f"{name} (new)" for name in brought if name}
    names |= {label: name for label, name in zip(labels, brought, strict=True) if label and name}
    return [name or names.get(label, label) for label, name in zip(labels, brought, strict=True)]


def _column_of(anchors: list[Item | None]) -> str | None:
    """The attribute that the anchors' passages came from, if it was not the usual one."""
    items = [anchor for anchor in anchors if anchor and anchor.passage]
    is_usual = [item.passage.name for item in items if item.passage] == passage_names(items)
    return None if is_usual else passage_column(items)


def ignored_by_anchors(entries: ItemVersions, names: list[str]) -> list[str]:
    """The passages of several items, of which some anchor was calibrated as an independent one."""
    pairs = [*zip(entries.listed, names, strict=True)]
    sizes = Counter({entry.info.name: name for entry, name in pairs}.values())
    plain = (name for entry, name in pairs if name and entry.anchor and not entry.anchor.passage)
    return [name for name in dict.fromkeys(plain) if sizes[name] > 1]


def passages_to_model(entries: ItemVersions, settings: Settings, sample: Persons) -> list[str]:
    """The `named_passages`, without those whose effect would move a scale or cannot be seen."""
    if not any(names := named_passages(entries, settings)):
        return names
    brought = {e.anchor.passage.name for e in entries.listed if e.anchor and e.anchor.passage}
    ignored = ignored_by_anchors(entries, names)
    seen = set()
    # Such anchors' scale takes in their passages' effects. It would jump if others' were taken out.
    if not ignored or brought or settings.passages != AUTO:
        index, categories = number_passages(names), entries.recoding.categories
        people = sample.total(_people_who_show_effects, add, index, categories)
        seen = {name for name, k in zip(names, index, strict=True) if name and people[k] > 0}
    kept = brought | (seen - {*ignored})
    return [name if name in kept else "" for name in names]


def _people_who_show_effects(shard: Shard, index: Integers, categories: int) -> Floats:
    """By passage: those who answered several of its items, and something else besides."""
    shard = shard.by_passage(index, categories)
    (person_starts, held), (cell_starts, _) = shard.patterns
    blocks = np.diff(person_starts)
    people = np.bincount(held, (shard.weights * (blocks > 1)).repeat(blocks), len(cell_starts) - 1)
    people *= np.diff(cell_starts) > 1
    return np.array([people[rows].sum() for rows in shard.passage_rows or ()])
