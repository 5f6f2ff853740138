"""What an item's scores are worth in the total, where that is not 1, 2, 3 and so on.

The attribute `worth` lists the marks for the scores from 1 up: "2" for an item marked 0 or 2, and
"0.5 1" for one with half marks. As an attribute it goes wherever the item goes.
"""

from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np

from ogive.common.arrays import Floats
from ogive.data.columns import HIGHEST_SCORE, as_name, number_in
from ogive.errors import OgiveError

Attributes = tuple[tuple[str, str | float], ...]
"""What else a sheet says of an item, such as its content or passage: (column, value) pairs."""

WORTH, LOWEST, REVERSE, LABELS = OF_MARKING = "worth", "lowest", "reverse", "labels"
# Marks are written with two decimals, so 0.83 may be five sixths.
DECIMALS, ROUNDING = 2, 0.0051


class Described(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def full_credit(self) -> int | None: ...
    @property
    def attributes(self) -> Attributes: ...


def worth_of(item: Described) -> tuple[float, ...]:
    """Empty where the marks are the scores."""
    if not item.attributes or (text := dict(item.attributes).get(WORTH)) is None:
        return ()
    marks = tuple(map(number_in, as_name(text).split()))
    if not ((np.diff([0, *marks]) > 0).all() and len(marks) <= HIGHEST_SCORE):
        raise OgiveError(
            f"Item {item.name} has the worth {text!r}. Give its marks above 0 in rising order, with"
            " spaces between, such as 2 or 0.5 1."
        )
    return marks


def attribute_of(item: Described, name: str, default: float) -> float:
    """A number among the attributes of a rating."""
    value = dict(item.attributes).get(name, default)
    return value if isinstance(value, float) else default


def labels_of(item: Described) -> list[str]:
    """A rating's answers in words, from the lowest up."""
    text = str(dict(item.attributes).get(LABELS, ""))
    words = text.split(next((mark for mark in "|;" if mark in text), ","))
    return [word.strip() for word in words] if len(words) > 1 else []


def as_answered(item: Described, marks: Floats) -> Floats:
    """What a person answers to earn these marks: the same, unless the item is reversed."""
    return total - marks if (total := attribute_of(item, REVERSE, 0.0)) else marks


def with_worth(attributes: Attributes, marks: Iterable[float]) -> Attributes:
    words = [as_name(round(float(mark), 6)) for mark in marks]
    text = float(words[0]) if len(words) == 1 else " ".join(words)
    return (*(dict(attributes) | {WORTH: text}).items(),)


def marks_table(items: Sequence[Described]) -> Floats | None:
    """Items × scores: what each adds to the total; None if that is always the score itself."""
    known = {k: worth_of(i) for k, i in enumerate(items) if i.attributes and not i.full_credit}
    lowest = {k: attribute_of(items[k], LOWEST, 0.0) for k in known}
    if not any(known.values()) and not any(lowest.values()):
        return None
    table = np.tile(np.arange(HIGHEST_SCORE + 1.0), (len(items), 1))
    for k, marks in known.items():
        table[k, 1 : len(marks) + 1] = marks
        table[k] += lowest[k]
    return table


def credit_for(item: Described, points: int) -> int:
    """What everyone gets for a credit-all item."""
    most = points if item.full_credit else max(worth_of(item), default=points)
    if most % 1 or most > HIGHEST_SCORE:
        raise OgiveError(
            f"Item {item.name} is worth {most:g}, and credit for all is given in whole points up to"
            f" {HIGHEST_SCORE}. Give it the status dropped."
        )
    return int(most)


def common_unit(marks: Floats, tolerance: float, most: int) -> float | None:
    """The largest number of which all marks are multiples, the highest at `most` that many."""
    marks = np.unique(marks)
    units = marks[-1] / np.arange(1, most + 1)[:, None]
    fits = (np.abs(marks - units * np.round(marks / units)) <= tolerance).all(axis=1)
    return float(units[fits.argmax(), 0]) if fits.any() else None
