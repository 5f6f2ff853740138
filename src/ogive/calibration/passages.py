"""Which items share the effect of a passage."""

from collections import Counter

import numpy as np

from ogive.calibration.entries import Entries
from ogive.calibration.settings import AUTO, Settings
from ogive.common.arrays import Floats, Integers
from ogive.data.responses import merged
from ogive.engine.sample import Persons
from ogive.engine.shard import Shard
from ogive.scale.entries import attribute_values, number_passages, passage_names


def named_passages(entries: Entries, settings: Settings) -> list[str]:
    """Each entry's passage, as its anchor or the item sheet has it; empty where it has none."""
    if settings.passages is None:
        return [""] * len(entries.listed)
    items = [
        info._replace(attributes=merged(anchor.attributes, info.attributes)) if anchor else info
        for info, _, anchor in entries.listed
    ]
    is_auto = settings.passages == AUTO
    names = passage_names(items) if is_auto else attribute_values(items, settings.passages).tolist()
    anchors = (entry.anchor for entry in entries.listed)
    return [a.passage.name if a and a.passage else n for a, n in zip(anchors, names, strict=True)]


def ignored_by_anchors(entries: Entries, names: list[str]) -> list[str]:
    """The passages of which several anchors were calibrated as if they were independent."""
    pairs = zip(entries.listed, names, strict=True)
    plain = {e.info.name: name for e, name in pairs if name and e.anchor and not e.anchor.passage}
    return [name for name, count in Counter(plain.values()).items() if count > 1]


def passages_to_model(entries: Entries, settings: Settings, sample: Persons) -> list[str]:
    """The `named_passages`, without those whose effect would move a scale or cannot be seen."""
    if not any(names := named_passages(entries, settings)):
        return names
    brought = {e.anchor.passage.name for e in entries.listed if e.anchor and e.anchor.passage}
    ignored = ignored_by_anchors(entries, names)
    seen = set()
    # Such anchors' scale takes in their passages' effects. It would jump if others' were taken out.
    if not ignored or brought or settings.passages != AUTO:
        index, categories = number_passages(names), entries.recoding.categories
        people = sample.total(_people_who_show_effects, np.add, index, categories)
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
