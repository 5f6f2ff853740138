"""Which items are fitted, in which versions, and which are set aside."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ogive.calibration.settings import Selector, Settings, as_list
from ogive.calibration.source import Census, Recoding
from ogive.common.arrays import Floats, Integers
from ogive.common.graph import connected_sets
from ogive.data.responses import ItemInfo
from ogive.errors import OgiveError, listing
from ogive.scale import Item


class Seat(NamedTuple):
    """An entry of the Scale to be."""

    info: ItemInfo
    group: str | None
    anchor: Item | None


@dataclass(frozen=True, eq=False)
class Roster:
    seats: tuple[Seat, ...]
    recoding: Recoding
    answers: Floats
    """Seats × categories."""
    weighted_answers: Floats
    set_aside: Mapping[str, str]

    @property
    def categories(self) -> Integers:
        """For each seat, its highest score plus one."""
        return _categories(self.answers)


def draw_up(census: Census, settings: Settings) -> Roster:
    _refuse_groups_without_people(census)
    seats, index = _seats(census, settings)
    answers = _by_seat(census.answers, index, len(seats))
    anchored = np.array([seat.anchor is not None for seat in seats])
    kept = (answers > 0).sum(axis=1) >= np.where(anchored, 1, 2)
    set_aside = {_label(seats[k]): _why_not(answers[k]) for k in np.flatnonzero(~kept)}
    if not kept.any():
        raise OgiveError(
            f"No item can be fitted: each of {listing(set_aside)} has the same score for everyone "
            "who saw it. Check that the rows are persons and the columns are scored items."
        )
    seats = [seat for seat, keep in zip(seats, kept.tolist(), strict=True) if keep]
    index = np.where(kept, np.cumsum(kept) - 1, -1)[index]
    answers = answers[kept]
    widest = max(answers.shape[1], *(s.anchor.family.categories if s.anchor else 0 for s in seats))
    factors = census.weight_factors(settings.senate)[:, None, None]
    weighted = _by_seat(census.weighted_answers * factors, index, len(seats))
    if widest > answers.shape[1]:
        answers, weighted = (
            np.pad(a, ((0, 0), (0, widest - a.shape[1]))) for a in (answers, weighted)
        )
    if settings.anchors is not None:
        _check_anchors(seats, answers, settings)
    _refuse_separate_sets(census, seats, index)
    recoding = Recoding(index, [seat.info for seat in seats], widest)
    return Roster(tuple(seats), recoding, answers, weighted, set_aside)


def _seats(census: Census, settings: Settings) -> tuple[list[Seat], Integers]:
    """The seats, and for each group and item the one that its answers go to."""
    groups, freed = census.group_names, _freed(census, settings)
    anchors = settings.anchors.entries if settings.anchors else ()
    shared = {item.name: item for item in anchors if item.group is None}
    own: dict[str, dict[int, Item | None]] = {}
    for item in anchors:
        if item.group in groups:
            own.setdefault(item.name, {})[groups.index(item.group)] = item
    for group, name in freed:
        own.setdefault(name, {})[group] = None
    seats: list[Seat] = []
    index = np.empty((len(groups), len(census.items)), np.int64)
    for position, info in enumerate(census.items):
        versions = own.get(info.name, {})
        if len(versions) < len(groups):
            index[:, position] = len(seats)
            seats.append(Seat(info, None, shared.get(info.name)))
        for group, anchor in sorted(versions.items()):
            index[group, position] = len(seats)
            seats.append(Seat(info, groups[group], anchor))
    return seats, index


def _freed(census: Census, settings: Settings) -> list[tuple[int, str]]:
    if not settings.freed:
        return []
    if len(census.group_names) == 1 and settings.anchors is None:
        raise OgiveError("Items can be freed only for groups. Name their column: group= (--group).")
    names = [item.name for item in census.items]
    items = Selector("item", names, [item.type for item in census.items])
    groups = Selector("group", census.group_names)
    wishes = settings.freed if isinstance(settings.freed, Mapping) else {"*": settings.freed}
    return [
        (group, names[position])
        for group_selector, selectors in wishes.items()
        for group in groups(group_selector)
        for selector in as_list(selectors)
        for position in items(selector)
    ]


def _by_seat(tally: Floats, index: Integers, n_seats: int) -> Floats:
    bins = index.ravel() + 1
    columns = tally.reshape(len(bins), -1).T
    return np.column_stack([np.bincount(bins, column, n_seats + 1)[1:] for column in columns])


def _categories(answers: Floats) -> Integers:
    return answers.shape[1] - (answers[:, ::-1] > 0).argmax(axis=1)


def _label(seat: Seat) -> str:
    return seat.info.name if seat.group is None else f"{seat.info.name} in {seat.group}"


def _why_not(answers: Floats) -> str:
    if not answers.any():
        return "no one saw it"
    score = int(answers.argmax())
    return ("no one passed it", "everyone passed it", f"everyone scored {score}")[min(score, 2)]


def _refuse_groups_without_people(census: Census) -> None:
    if not census.people.any():
        raise OgiveError("There are no answers to fit. Check the responses and their weights.")
    if empty := [census.group_names[g] for g in np.flatnonzero(census.people == 0)]:
        raise OgiveError(
            f"No one in {listing(empty)} has an answer and a weight above 0. "
            "Remove those rows, or merge them with another group."
        )
    if len(census.people) > 1 and census.people[0] < 2:
        raise OgiveError(
            f"The first group, {census.group_names[0]}, has only one person, too few to set the "
            "scale. Check the column of groups, or put another first: reference= (--reference)."
        )


def _check_anchors(seats: list[Seat], answers: Floats, settings: Settings) -> None:
    if settings.anchors is not None and not any(seat.anchor for seat in seats):
        raise OgiveError(
            f"None of the anchors ({listing(settings.anchors.item_names, 3)}) was answered here "
            f"({listing((seat.info.name for seat in seats), 3)}). Items are matched by name."
        )
    for seat, categories in zip(seats, _categories(answers).tolist(), strict=True):
        if seat.anchor and categories > seat.anchor.family.categories:
            raise OgiveError(
                f"Column {seat.info.name} holds the score {categories - 1}, but its anchor goes "
                f"from 0 to {seat.anchor.family.categories - 1}. Score it as in the calibration, "
                "or take it out of the anchors."
            )


def _refuse_separate_sets(census: Census, seats: list[Seat], index: Integers) -> None:
    if len(census.group_names) == 1:
        return
    groups, items = np.nonzero(census.answers.any(axis=2) & (index >= 0))
    # All anchors are on one scale already, so they tie groups as one common item would.
    ties = np.array([0 if seat.anchor else k + 1 for k, seat in enumerate(seats)])
    sets = connected_sets(groups, ties[index[groups, items]], len(census.group_names))
    if len(sets) > 1:
        named = (f"({listing(census.group_names[g] for g in members)})" for members in sets)
        raise OgiveError(
            f"The groups fall into {len(sets)} sets that share no item, so they cannot be put on "
            f"one scale: {listing(named)}. Add common items or anchors, or fit each set apart."
        )
