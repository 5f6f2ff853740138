"""Which items are fitted, in which versions, and which are set aside."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import NamedTuple

import numpy as np

from ogive.calibration.settings import AUTO, Settings
from ogive.calibration.source import AnswerCounts, Recoding
from ogive.common.arrays import Floats, Integers, Mask
from ogive.common.graph import connected_sets
from ogive.common.names import EVERY, Names
from ogive.data.responses import ONE_GROUP, SCORED, WITHDRAWN, ItemInfo
from ogive.data.worth import worth_of
from ogive.errors import OgiveError, listing
from ogive.models.many_marks import MANY_MARKS
from ogive.scale import Item, Scale
from ogive.scale.entries import FIRST_SITTING, ItemInSitting


class ItemVersion(NamedTuple):
    """An item of the Scale to be, in one of its versions."""

    info: ItemInfo
    group: str | None
    anchor: Item | None

    @property
    def label(self) -> str:
        return self.info.name if self.group is None else f"{self.info.name} in {self.group}"


@dataclass(frozen=True, eq=False)
class ItemVersions:
    listed: tuple[ItemVersion, ...]
    recoding: Recoding
    categories: Integers
    """For each entry, the highest score on any version of its item, plus one."""
    answers: Floats
    """Entries × categories."""
    weighted_answers: Floats
    design_effect: float
    set_aside: tuple[tuple[ItemVersion, str], ...] = ()
    """Each with the reason."""
    passages: tuple[str, ...] = ()
    """For each entry, the passage whose effect it shares, or nothing. Empty if none does."""

    @classmethod
    def of_scale(cls, scale: Scale, totals: AnswerCounts) -> "ItemVersions":
        """From the totals of responses that are numbered by the Scale's entries."""
        pairs = zip(totals.items, scale.entries, strict=True)
        listed = tuple(ItemVersion(info, item.group, item) for info, item in pairs)
        index = np.broadcast_to(np.arange(len(listed)), totals.answers.shape[:2])
        entries = _tallied(totals, listed, index, scale.points + 1, senate=False)
        return entries.in_passages([i.passage.name if i.passage else "" for i in scale.entries])

    def in_passages(self, names: Sequence[str]) -> "ItemVersions":
        return replace(self, passages=tuple(names) if any(names) else ())

    @cached_property
    def proportions(self) -> Floats:
        return self.weighted_answers / (self.weighted_answers.sum(axis=1, keepdims=True) + 1e-300)

    @cached_property
    def fingerprint(self) -> str:
        """Tells these responses from others, and says nothing of any person."""
        rows = np.flatnonzero(_varies(self.answers)).tolist()
        rows.sort(key=lambda row: (self.listed[row].info.name, self.listed[row].group or ""))
        counts = self.answers[rows]
        return sha256(counts[counts > 0].round(4).tobytes()).hexdigest()[:16]

    def uses(self) -> Iterator[ItemInSitting]:
        """Each item's row of a Scale's history, over all its versions."""
        infos = {entry.info.name: entry.info for entry in self.listed}
        place = {name: k for k, name in enumerate(infos)}
        index = np.array([place[entry.info.name] for entry in self.listed])
        shares = self.answers @ np.arange(self.answers.shape[1]) / (self.categories - 1)
        counts, sums = (np.bincount(index, each).tolist() for each in (self.answers.sum(1), shares))
        for info, n, total in zip(infos.values(), counts, sums, strict=True):
            yield ItemInSitting(
                FIRST_SITTING, info.name, info.status or SCORED, n, round(total / (n or 1), 6)
            )


def entries_to_fit(totals: AnswerCounts, settings: Settings) -> ItemVersions:
    _refuse_groups_without_people(totals)
    listed, index = _versions(totals, settings)
    answers = _by_entry(totals.answers, index, len(listed))
    anchored, varies = np.array([entry.anchor is not None for entry in listed]), _varies(answers)
    # A prior places an item that everyone or no one passed; the likelihood alone cannot.
    kept = varies | (answers.any(axis=1) & (anchored | (settings.prior == AUTO)))
    if not (kept & (varies | anchored)).any():
        raise OgiveError(
            f"No item can be fitted: each of {listing(entry.label for entry in listed)} has the "
            "same score for everyone who saw it. Check that the rows are persons and the columns "
            "are scored items."
        )
    categories = np.zeros(len(listed), np.int64)
    categories[index] = _categories_to_fit(totals, settings)
    if settings.anchors is not None:
        _follow_anchors(listed, _categories(answers) * kept, categories, settings.anchors)
    rows = [row for row in np.flatnonzero(~kept) if listed[row].info.status not in WITHDRAWN]
    set_aside = tuple((listed[row], _why_not(answers[row])) for row in rows)
    listed = [entry for entry, keep in zip(listed, kept.tolist(), strict=True) if keep]
    index = np.where(kept, np.cumsum(kept) - 1, -1)[index]
    _refuse_separate_sets(totals, anchored[kept], varies[kept], index)
    return _tallied(totals, tuple(listed), index, categories[kept], settings.senate, set_aside)


def _tallied(
    totals: AnswerCounts,
    listed: tuple[ItemVersion, ...],
    index: Integers,
    categories: Integers,
    senate: bool,
    set_aside: tuple[tuple[ItemVersion, str], ...] = (),
) -> ItemVersions:
    factors = totals.weight_factors(senate)[totals.groups_of_subgroups, None, None]
    widest = max(int(categories.max()), totals.answers.shape[2])
    answers, weighted = np.zeros((2, len(listed), widest))
    answers[:, : totals.answers.shape[2]] = _by_entry(totals.answers, index, len(listed))
    weighted[:, : totals.answers.shape[2]] = _by_entry(
        totals.weighted_answers * factors, index, len(listed)
    )
    recoding = Recoding(index, [entry.info for entry in listed], widest)
    effect = totals.design_effect(senate)
    return ItemVersions(listed, recoding, categories, answers, weighted, effect, set_aside)


def _versions(totals: AnswerCounts, settings: Settings) -> tuple[list[ItemVersion], Integers]:
    """The entries, and for each subgroup and item the one that its answers go to."""
    of_subgroups = [subgroup.item_group for subgroup in totals.subgroups]
    item_groups, infos = [*dict.fromkeys(of_subgroups)], list(totals.items)
    by_item: dict[int, dict[int | None, Item | None]] = {}
    freed = _freed(totals, item_groups, settings)
    known = _anchors_for(settings.anchors, totals, item_groups, freed) if settings.anchors else ()
    for position, group, anchor in [*known, *((item, group, None) for group, item in freed)]:
        by_item.setdefault(position, {})[group] = anchor
        if anchor is not None:
            infos[position] = infos[position]._replace(name=anchor.name)
    listed: list[ItemVersion] = []
    shared_rows, apart = [], {}
    for position, info in enumerate(infos):
        versions = by_item.get(position, {})
        shared = versions.pop(None, None)
        shared_rows.append(len(listed))
        if len(versions) < len(item_groups):
            listed.append(ItemVersion(info, None, shared))
        for group in sorted(group for group in versions if group is not None) if versions else ():
            apart[group, position] = len(listed)
            listed.append(ItemVersion(info, item_groups[group], versions[group]))
    index = np.array([shared_rows] * len(item_groups))
    for cell, row in apart.items():
        index[cell] = row
    return listed, index[[item_groups.index(name) for name in of_subgroups]]


def _anchors_for(
    anchors: Scale, totals: AnswerCounts, item_groups: list[str], freed: set[tuple[int, int]]
) -> Iterator[tuple[int, int | None, Item | None]]:
    """(item, item group or None for all, anchor). A version that was set aside has no anchor."""
    names = anchors.rules.names.match([info.name for info in totals.items])
    position = {name: k for k, name in enumerate(names) if name is not None}
    known = anchors.by_group
    found = [*map(known.item_group, item_groups)]
    if anchors.varying and found == [None] and len(known.item_groups.names) == 1:
        found = [*known.item_groups.names] if item_groups == [ONE_GROUP] else found
    for k in known.unknown_among(item_groups, found) if anchors.varying else ():
        members = [subgroup.item_group == item_groups[k] for subgroup in totals.subgroups]
        answered = {names[j] for j in np.flatnonzero(totals.answers[members].any(axis=(0, 2)))}
        needy = [n for n in anchors.varying if n in answered and (k, position[n]) not in freed]
        if needy:
            raise known.unknown_group("" if item_groups == [ONE_GROUP] else item_groups[k], needy)
    versions = [(item.name, item.group, item) for item in anchors.entries]
    for name, group, item in [*versions, *((*pair, None) for pair in anchors.provenance.left_out)]:
        takers = [None] if group is None else [k for k, taken in enumerate(found) if taken == group]
        yield from ((position[name], k, item) for k in takers if name in position)


def _freed(
    totals: AnswerCounts, item_groups: list[str], settings: Settings
) -> set[tuple[int, int]]:
    """(item group, item) for each version that is asked for."""
    if not settings.freed:
        return set()
    if len(item_groups) == 1 and settings.anchors is None:
        raise OgiveError("Items can be freed only for groups. Name their column: group= (--group).")
    items = Names("item", (i.name for i in totals.items), [i.type for i in totals.items])
    asked = settings.freed if isinstance(settings.freed, Mapping) else {EVERY: settings.freed}
    return {
        (group, position)
        for groups, selectors in asked.items()
        for group in Names("group", item_groups).select(groups)
        for position in items.select(selectors)
    }


def _by_entry(tally: Floats, index: Integers, n_entries: int) -> Floats:
    bins = index.ravel() + 1
    columns = tally.reshape(len(bins), -1).T
    return np.column_stack([np.bincount(bins, column, n_entries + 1)[1:] for column in columns])


def _varies(answers: Floats) -> Mask:
    return (answers > 0).sum(axis=1) > 1


def _categories(answers: Floats) -> Integers:
    return ((answers > 0) * np.arange(1, answers.shape[1] + 1)).max(axis=1)


def _categories_to_fit(totals: AnswerCounts, settings: Settings) -> Integers:
    """Up to an item's points, where a curve or the prior can place a score that no one got."""
    categories = _categories(totals.answers.sum(axis=0)).clip(min=2)
    # Scores that are 0/1 throughout were recoded before, whatever points the sheet gives.
    has_steps = categories.max() > 2 or any(worth_of(info)[1:] for info in totals.items)
    for k, info in enumerate(totals.items if has_steps else ()):
        top = len(worth_of(info)) or info.points or 0
        is_binary = categories[k] == 2 and (info.key or info.model or info.type == "MC")
        if not (is_binary or info.full_credit) and (top >= MANY_MARKS or settings.prior == AUTO):
            categories[k] = max(categories[k], top + 1)
    return categories


def _why_not(answers: Floats) -> str:
    if not answers.any():
        return "no one saw it"
    score = int(answers.argmax())
    return ("no one passed it", "everyone passed it", f"everyone scored {score}")[min(score, 2)]


def _refuse_groups_without_people(totals: AnswerCounts) -> None:
    if not totals.people.any():
        raise OgiveError("There are no answers to fit. Check the responses and their weights.")
    if empty := [totals.group_names[g] for g in np.flatnonzero(totals.people == 0)]:
        raise OgiveError(
            f"No one in {listing(empty)} has an answer and a weight above 0. "
            "Remove those rows, or merge them with another group."
        )
    if len(totals.people) > 1 and totals.people[0] < 2:
        raise OgiveError(
            f"The first group, {totals.group_names[0]}, has only one person, too few to set the "
            "scale. Check the column of groups, or put another first: reference= (--reference)."
        )


def _follow_anchors(
    listed: list[ItemVersion], seen: Integers, categories: Integers, anchors: Scale
) -> None:
    """Give every version of an anchor the anchor's categories. `seen` are those answered here."""
    if not any(entry.anchor and count for entry, count in zip(listed, seen, strict=True)):
        raise OgiveError(
            f"None of the anchors ({listing(anchors.item_names, 3)}) was answered here "
            f"({listing((entry.info.name for entry in listed), 3)}). Items are matched by name."
        )
    known = {item.name: item.family.categories for item in anchors.entries}
    for row, (info, _, anchor) in enumerate(listed):
        if anchor and seen[row] > anchor.family.categories:
            raise OgiveError(
                f"Column {info.name} holds the score {seen[row] - 1}, but its anchor goes "
                f"from 0 to {anchor.family.categories - 1}. Score it as in the calibration, "
                "or take it out of the anchors."
            )
        most = max(categories[row], known.get(info.name, 0))
        categories[row] = anchor.family.categories if anchor else most


def _refuse_separate_sets(
    totals: AnswerCounts, anchored: Mask, varies: Mask, index: Integers
) -> None:
    if len(totals.group_names) == 1:
        return
    answered = totals.answers.any(axis=2) & np.append(anchored | varies, False)[index]
    subgroups, items = np.nonzero(answered)
    # All anchors are on one scale already, so they tie groups as one common item would.
    ties = np.where(anchored, 0, 1 + np.arange(len(anchored)))[index[subgroups, items]]
    sets = connected_sets(totals.groups_of_subgroups[subgroups], ties, len(totals.group_names))
    if len(sets) > 1:
        named = (f"({listing(totals.group_names[g] for g in members)})" for members in sets)
        raise OgiveError(
            f"The groups fall into {len(sets)} sets that share no item, so they cannot be put on "
            f"one scale: {listing(named)}. Add common items or anchors, or fit each set apart."
        )
