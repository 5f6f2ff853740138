"""What rules out that an item is the Scale's item of that name: other points, or another ID."""

import re
from collections.abc import Sequence
from typing import TypeVar

from ogive.data.columns import as_name
from ogive.data.responses import ItemInfo
from ogive.data.worth import worth_of
from ogive.errors import OgiveError, listing
from ogive.roles.names import ITEM_IDS, is_named, plain
from ogive.scale import Item, Scale

_Item = TypeVar("_Item", bound=ItemInfo | Item)
_CODE = re.compile(r"[\w-]*\d[\w-]*")
# Fewer items may all differ in anything.
_FEWEST_CODES = 5


def refuse_other_items(scale: Scale, described: Sequence[ItemInfo]) -> None:
    """From a sheet, or from responses that were read with one."""
    if odd := [pair for pair in _with_points(scale, described) if _has_other_points(*pair)]:
        new, old = odd[0]
        raise OgiveError(
            f"The item sheet gives {listing(item.name for item, _ in odd)} other points than the "
            f"Scale: {new.name} has {new.points:g}, and on the Scale {_most_marks(old):g}. Correct "
            "the sheet. An item that is now marked otherwise is a new item: give it a new name."
        )
    refuse_other_ids(scale, described)


def refuse_higher_maxima(scale: Scale, described: Sequence[ItemInfo]) -> None:
    """A top score that the Scale lacks changes no one's score, but it changes every percentage."""
    pairs = _with_points(scale, described)
    if odd := [(new, old) for new, old in pairs if _most_marks(new) > _most_marks(old)]:
        new, old = odd[0]
        raise OgiveError(
            f"A percentage is unclear, since the item sheet gives {listing(i.name for i, _ in odd)}"
            f" more points than the Scale: {new.name} has {_most_marks(new):g}, and on the Scale "
            f"{_most_marks(old):g}. Give the cuts in points, with on='sum-score' (--on sum-score)."
        )


def refuse_other_ids(scale: Scale, described: Sequence[ItemInfo | Item]) -> None:
    """An ID is an attribute whose codes tell the items apart, on the Scale and beside it."""
    pairs = _paired(scale, [item for item in described if item.attributes])
    changed = {c for new, old in pairs for c, _ in set(new.attributes).difference(old.attributes)}
    for column in sorted(changed):
        ids = [(new.name, _cell(new, column), _cell(old, column)) for new, old in pairs]
        odd = [(name, now, before) for name, now, before in ids if "" != now != before != ""]
        known, told = (_cells(items, column) for items in (scale.rules.items, described))
        are_codes = _are_ids(known, scale) and _are_ids(told, scale) and 2 * len(told) > len(pairs)
        if odd and (are_codes or (is_named(ITEM_IDS, column) and len({*known}) == len(known))):
            name, now, before = odd[0]
            raise OgiveError(
                f"Other items stand under the Scale's names {listing(row[0] for row in odd)}: "
                f"{name} has the ID {now}, and on the Scale {before}. Name the items by their IDs, "
                f"so that each keeps one name; or correct the IDs. If {column!r} holds no IDs, "
                "give it another header."
            )


def _are_ids(cells: Sequence[str], scale: Scale) -> bool:
    """Not text, statistics, the names of other items, or places such as 12 and 2024-B07."""
    if len(cells) < _FEWEST_CODES or len({*cells}) < len(cells):
        return False
    if not all(map(_CODE.fullmatch, cells)) or all(map(scale.rules.names.find, cells)):
        return False
    each = [set(re.findall(r"\d+", cell)) for cell in cells]
    numbers = set.union(*each) - set.intersection(*each)
    if not any(map(str.isalpha, "".join(cells))):
        # Counts and times are shorter, or differ in length.
        return len({*map(len, cells)}) == 1 and max(map(len, numbers), default=0) > 4
    last = max(len(cells), len(scale.rules.items))
    return any(len(n) > len(str(last).zfill(2)) or int(n) > last for n in numbers)


def _paired(scale: Scale, told: Sequence[_Item]) -> list[tuple[_Item, ItemInfo]]:
    known = scale.rules.items_for([item.name for item in told])
    return [(new, old) for new, old in zip(told, known, strict=True) if old]


def _with_points(scale: Scale, described: Sequence[ItemInfo]) -> list[tuple[ItemInfo, ItemInfo]]:
    pairs = _paired(scale, [item for item in described if item.points])
    return [(new, old) for new, old in pairs if old.name not in scale.rules.uncalibrated]


def _most_marks(item: ItemInfo) -> float:
    return item.full_credit or max(worth_of(item), default=item.points or 1)


def _has_other_points(new: ItemInfo, old: ItemInfo) -> bool:
    """A sheet may allow a top score that no one in the calibration got, but not lack one."""
    # The points of an item with a worth, or of one that was recoded, count its scores.
    are_scores = worth_of(new) or old.full_credit
    if _most_marks(old) in (new.points, _most_marks(new)) or (
        are_scores and new.points == old.points
    ):
        return False
    return bool(old.full_credit or worth_of(old)) or (new.points or 0) < _most_marks(old)


def _cell(item: ItemInfo | Item, column: str) -> str:
    cells = (cell for name, cell in item.attributes if plain(name) == plain(column))
    return as_name(next(cells, "")).upper()


def _cells(items: Sequence[ItemInfo | Item], column: str) -> list[str]:
    """One for each item that has any, however many versions it has."""
    return [*filter(None, {item.name: _cell(item, column) for item in items}.values())]
