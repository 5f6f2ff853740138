"""A picture as data: two axes, marks and labels."""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ogive.common.arrays import Floats, Integers, Mask
from ogive.scale import Scale


class Style(NamedTuple):
    """Colour never stands alone: each comes with its own dashes and marker."""

    colour: str
    dashes: tuple[float, ...] = ()
    """In line widths."""
    marker: str = "o"


# The palette of Okabe and Ito, without its yellow, which is too pale for a line.
_STYLES = (
    Style("#0072b2"),
    Style("#d55e00", (4, 2), "D"),
    Style("#009e73", (1, 1.6), "s"),
    Style("#cc79a7", (5, 1.6, 1, 1.6), "^"),
    Style("#e69f00", (8, 2), "v"),
    Style("#56b4e9", (2.2, 1.6), "o"),
    Style("#000000", (4, 1.4, 1, 1.4, 1, 1.4), "D"),
)
MOST_STYLES = len(_STYLES)
MAIN, ALERT = _STYLES[:2]
INK, GUIDE = Style("#333a42"), Style("#8a939c")

THETA = "Ability θ"

# A group, or an observed share, of fewer people is withheld: it could give one of them away.
FEWEST_PEOPLE = 10

# About how many letters and lines of text fit between the axes.
_LETTERS, _LINES = 56, 17
_MOST_NAMED_ROWS = 90


class Marks(NamedTuple):
    """NaN breaks a line. An area is the polygon through its points."""

    kind: Literal["line", "points", "area"]
    x: Floats
    y: Floats
    style: Style = MAIN
    legend: str | None = None
    size: float = 1.0
    """Of a line's width or a marker, as a multiple of the usual."""
    names: Sequence[str] = ()
    """Of each point."""


class Label(NamedTuple):
    x: float
    y: float
    text: str
    side: int = 1
    """The text stands right of the point, or with −1 left of it."""


class Axis(NamedTuple):
    label: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]] | None = None
    """Round numbers, unless given."""
    log: bool = False

    def share(self, values: ArrayLike) -> Floats:
        """How far along the axis these values lie."""
        warp = np.log if self.log else np.asarray
        return (warp(values) - warp(self.low)) / (warp(self.high) - warp(self.low))


class Chart(NamedTuple):
    title: str
    x: Axis
    y: Axis
    marks: Sequence[Marks] = ()
    labels: Sequence[Label] = ()
    height: float = 1.0
    """As a multiple of the usual."""


def style(position: int) -> Style:
    return _STYLES[position % MOST_STYLES]


def solid(look: Style) -> Style:
    return look._replace(dashes=())


def spanning(label: str, *values: ArrayLike) -> Axis:
    """An axis with room for all the finite values. One that starts at 0 gets no margin there."""
    every = np.concatenate([np.ravel(cells) for cells in values]).astype(float)
    finite = every[np.isfinite(every)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 1.0)
    margin = 0.06 * (high - low) or 0.5
    return Axis(label, low - margin if low else 0.0, high + margin)


def unit_axis(label: str, top: float = 1.0) -> Axis:
    return Axis(label, -0.02 * top, 1.02 * top)


def row_axis(names: Sequence[str], letters: int = 24) -> tuple[Axis, float]:
    """An axis that lists names from the top down, at 0, 1, 2, …, and the height that it needs."""
    named = len(names) <= _MOST_NAMED_ROWS
    ticks = (
        [(float(row), name) for row, name in enumerate(shortened(names, letters))] if named else []
    )
    height = max(1.0, (len(ticks) + 4) / (_LINES + 1))
    return Axis("", len(names) - 0.4, -0.6, ticks), height


def abilities(scale: Scale, reach: float = 3.0, count: int = 121) -> Floats:
    """So many SDs either side of everyone's mean."""
    return scale.pooled.mean + scale.pooled.sd * np.linspace(-reach, reach, count)


def ability_axis(theta: Floats) -> Axis:
    return Axis(THETA, theta[0], theta[-1])


def segments(
    x: tuple[ArrayLike, ArrayLike],
    y: tuple[ArrayLike, ArrayLike],
    look: Style = GUIDE,
    size: float = 0.5,
    legend: str | None = None,
) -> Marks:
    """Straight lines, each from a first x and y to a second."""
    ends = np.array(np.broadcast_arrays(*map(np.atleast_1d, (*x, np.nan, *y, np.nan))), float)
    return Marks("line", ends[:3].T.ravel(), ends[3:].T.ravel(), look, legend, size)


def bars(edges: Floats, heights: Floats, look: Style, legend: str | None = None) -> Marks:
    """A histogram, as one area."""
    return Marks("area", edges.repeat(2), np.r_[0.0, heights.repeat(2), 0.0], look, legend)


def pooled_bins(counts: ArrayLike) -> Integers:
    """Where bins start, and the last one ends, so that each holds enough people to hide one."""
    starts, held, sizes = [0], 0.0, np.ravel(counts).tolist()
    for end, count in enumerate(sizes, start=1):
        if (held := held + count) >= FEWEST_PEOPLE:
            starts, held = [*starts, end], 0.0
    return np.array([*(starts[:-1] or starts), len(sizes)])


def dot_size(count: int) -> float:
    return float(np.clip((60 / max(count, 1)) ** 0.25, 0.35, 1.0))


def spaced(labels: Iterable[Label], x: Axis, y: Axis, dots: Sequence[Marks] = ()) -> list[Label]:
    """Each label on a side where it covers no dot and no earlier label, or else left out."""
    kept = []
    across = np.concatenate([[], *(x.share(marks.x) for marks in dots)])
    up = np.concatenate([[], *(y.share(marks.y) for marks in dots)])
    for label in labels:
        text, u, v = short(label.text, 18), float(x.share(label.x)), float(y.share(label.y))
        for side in (1, -1):
            letters = u + side * np.arange(1, len(text) + 2) / _LETTERS
            between = (letters.min() <= across) & (across <= letters.max())
            if 0 <= letters[-1] <= 1 and not (between & (np.abs(up - v) < 0.8 / _LINES)).any():
                kept.append(Label(label.x, label.y, text, side))
                across, up = np.append(across, letters), np.append(up, np.full(len(letters), v))
                break
    return kept


def short(name: object, most: int = 40) -> str:
    """A user's text on one line. A long one keeps both its ends, where names tend to differ."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - (most + 1) // 2 :]}"


def shortened(names: Sequence[str], most: int) -> list[str]:
    """Names that stay apart: those that would look the same show the part where they differ."""
    alike: dict[str, set[str]] = {}
    for name in names:
        alike.setdefault(short(name, most), set()).add(name)
    words = {name: text for text, own in alike.items() for name in own}
    for own in (sorted(own) for own in alike.values() if len(own) > 1):
        shared = len(
            [*takewhile(lambda pair: pair[0] == pair[1], zip(own[0], own[-1], strict=False))]
        )
        start = max(0, shared - most // 4)
        parts = [name[start : start + most - 2] for name in own]
        for k, (name, part) in enumerate(zip(own, parts, strict=True), start=1):
            end = f"… {k}" if parts.count(part) > 1 else "…" * (not name.endswith(part))
            words[name] = short(f"…{part}{end}", 2 * most)
    return [words[name] for name in names]


def flagged_points(
    x: Floats, y: Floats, names: Sequence[str], odd: Mask, severity: Floats, legend: str
) -> tuple[list[Marks], list[Label]]:
    """Points, with the odd ones marked, and labels for the worst of those."""
    size, words = dot_size(len(x)), np.array(names, object)
    marks = [Marks("points", x[~odd], y[~odd], MAIN, None, size, words[~odd].tolist())]
    if odd.any():
        marks.append(
            Marks("points", x[odd], y[odd], ALERT, legend, size * 1.2, words[odd].tolist())
        )
    worst = np.flatnonzero(odd)[np.argsort(-severity[odd])[:6]]
    return marks, [Label(x[k], y[k], names[k]) for k in worst]
