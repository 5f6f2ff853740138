"""Lays a Chart out for SVG. A report needs no Matplotlib, which is slow to load and to draw."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ogive.common.arrays import Floats
from ogive.output.chart import INK, Axis, Chart, Marks, Style, short

WIDTH, _HEIGHT = 420, 280
_TOP, _RIGHT, _BOTTOM, _LETTER = 8, 14, 42, 7
_MOST_NAMED_POINTS = 600
# Each marker as a path around its centre, for a radius of 1.
_CORNERS = {
    "D": [(0, -1.3), (1.3, 0), (0, 1.3), (-1.3, 0)],
    "s": [(-0.9, -0.9), (0.9, -0.9), (0.9, 0.9), (-0.9, 0.9)],
    "^": [(0, -1.3), (1.2, 0.9), (-1.2, 0.9)],
    "v": [(0, 1.3), (1.2, -0.9), (-1.2, -0.9)],
}


class Box(NamedTuple):
    left: float
    top: float
    width: float
    height: float


@dataclass(frozen=True)
class Drawing:
    chart: Chart

    @property
    def height(self) -> int:
        return round(_HEIGHT * self.chart.height)

    @cached_property
    def box(self) -> Box:
        """The area between the axes."""
        longest = max((len(word) for _, word in ticks(self.chart.y)), default=0)
        left = 10 + _LETTER * longest + (22 if self.chart.y.label else 0)
        return Box(left, _TOP, WIDTH - _RIGHT - left, self.height - _TOP - _BOTTOM)

    def x(self, values: Floats) -> Floats:
        return np.round(self.box.left + self.box.width * self.chart.x.share(values), 1)

    def y(self, values: Floats) -> Floats:
        return np.round(self.box.top + self.box.height * (1.0 - self.chart.y.share(values)), 1)

    def path(self, marks: Marks) -> str:
        """A line or an area."""
        x, y = self.x(marks.x), self.y(marks.y).clip(-1e4, 1e4)
        drawn = np.isfinite(x + y)
        moves = np.where(np.append(False, drawn[:-1]), "L", "M")[drawn]
        return "".join(map("{}{:g} {:g}".format, moves, x[drawn].tolist(), y[drawn].tolist()))

    def points(self, marks: Marks) -> Iterator[tuple[str, str]]:
        """(path, name) for each point; or for very many, one path without those that are hidden."""
        places = np.column_stack([self.x(marks.x), self.y(marks.y)])
        drawn, shape = np.isfinite(places).all(axis=1), marker(marks)
        if len(marks.names) and len(places) <= _MOST_NAMED_POINTS:
            for (x, y), name in zip(places[drawn], np.array(marks.names)[drawn], strict=True):
                yield f"M{x:g} {y:g}{shape}", short(name, 80)
        else:
            grain = 2.0 if len(places) > _MOST_NAMED_POINTS else 0.1
            apart = np.unique(np.round(places[drawn] / grain), axis=0) * grain
            yield "".join(f"M{x:g} {y:g}{shape}" for x, y in apart.tolist()), ""


def colour(look: Style) -> str:
    """Ink follows the page's theme. The other colours show on light and dark alike."""
    return "currentColor" if look.colour in (INK.colour, "#000000") else look.colour


def marker(marks: Marks) -> str:
    """A path from the marker's centre. A circle is the round cap of a line of no length."""
    if marks.style.marker not in _CORNERS:
        return "h0"
    steps = np.diff([(0, 0), *_CORNERS[marks.style.marker]], axis=0) * 3.2 * marks.size
    return "m" + " ".join(f"{step:.1f}" for step in steps.ravel()) + "z"


def ticks(axis: Axis) -> list[tuple[float, str]]:
    if axis.ticks is not None:
        return list(axis.ticks)
    finest = (axis.high - axis.low) / 6.5
    power = 10.0 ** math.floor(math.log10(finest))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= finest)
    decimals = max(0, -math.floor(math.log10(step) + 1e-9))
    places = step * np.arange(math.ceil(axis.low / step - 1e-9), axis.high / step + 1e-9)
    return [(place, f"{place:z,.{decimals}f}".replace("-", "−")) for place in places.tolist()]
