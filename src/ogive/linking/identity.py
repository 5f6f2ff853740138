"""What rules out that an item is the Scale's item of that name: other points, or another ID."""

import re
from collections.abc import Sequence

from ogive.data.columns import as_name
from ogive.data.responses import ItemInfo
from ogive.data.worth import worth_of
from ogive.errors import OgiveError, listing
from ogive.roles.names import plain
from ogive.scale import Item, Scale

_IDENTIFIER = re.compile(
    r"(item|question|bank|pool|master|unique|global)+(u*id|code|ref)|u*id|guid|accession.*"
)


def refuse_other_items(scale: Scale, described: Sequence[ItemInfo]) -> None:
    """From a sheet, or from responses that were read with one."""
    told = [item for item in described if item.points and item.name not in scale.rules.uncalibrated]
    pairs = zip(told, scale.rules.items_for([item.name for item in told]), strict=True)
    if odd := [(new, old) for new, old in pairs if old and _has_other_points(new, old)]:
        new, old = odd[0]
        raise OgiveError(
            f"The item sheet gives {listing(item.name for item, _ in odd)} other points than the "
            f"Scale: {new.name} has {new.points:g}, and on the Scale {_most_marks(old):g}. Correct "
            "the sheet. An item that is now marked otherwise is a new item: give it a new name."
        )
    refuse_other_ids(scale, described)


def refuse_higher_maxima(scale: Scale, described: Sequence[ItemInfo]) -> None:
    """A top score that the Scale lacks changes no one's score, but it changes every percentage."""
    pairs = zip(described, scale.rules.items_for([item.name for item in described]), strict=True)
    calibrated = ((new, old) for new, old in pairs if old and old.points and new.points)
    if odd := [(new, old) for new, old in calibrated if _most_marks(new) > _most_marks(old)]:
        new, old = odd[0]
        raise OgiveError(
            f"A percentage is unclear, since the item sheet gives {listing(i.name for i, _ in odd)}"
            f" more points than the Scale: {new.name} has {_most_marks(new):g}, and on the Scale "
            f"{_most_marks(old):g}. Give the cuts in points, with on='sum-score' (--on sum-score)."
        )


def refuse_other_ids(scale: Scale, described: Sequence[ItemInfo | Item]) -> None:
    """An ID is an attribute that is named like one, and that tells the Scale's items apart."""
    told = [item for item in described if item.attributes]
    known = scale.rules.items_for([item.name for item in told])
    for column in filter(_IDENTIFIER.fullmatch, {plain(c) for i in told for c, _ in i.attributes}):
        every = [*filter(None, (_cell(item, column) for item in scale.rules.items))]
        pairs = zip(told, known, strict=True)
        ids = [(new.name, _cell(new, column), _cell(old, column)) for new, old in pairs if old]
        odd = [(name, now, before) for name, now, before in ids if "" != now != before != ""]
        if odd and len({*every}) == len(every):
            name, now, before = odd[0]
            raise OgiveError(
                f"Other items stand under the Scale's names {listing(row[0] for row in odd)}: "
                f"{name} has the ID {now}, and on the Scale {before}. Name the items by their IDs, "
                "so that each keeps one name; or correct the IDs."
            )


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
    cells = (cell for name, cell in item.attributes if plain(name) == column)
    return as_name(next(cells, "")).upper()
