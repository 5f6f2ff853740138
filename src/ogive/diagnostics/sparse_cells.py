"""Pearson's statistic for tables of sum scores by answers, with sparse cells merged."""

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.common.jit import inlined, kernel

_LEAST_EXPECTED = 1.0


@kernel
def chi_squares(
    observed: Floats, joint: Floats, points: Integers, statistics: Floats, df: Floats
) -> None:
    """Pearson's statistic for each group and item, after sparse cells have been merged."""
    # A line for each sum score: its people, then its observed and its expected counts.
    width = observed.shape[3]
    lines = np.empty((observed.shape[2], 1 + 2 * width))
    for group in range(observed.shape[0]):
        for item in range(observed.shape[1]):
            count = _fill_lines(observed[group, item], joint[group, item], points[item], lines)
            count = _merge_lines(lines, count, width)
            statistics[group, item] = df[group, item] = 0.0
            for line in range(count):
                seen, expected = lines[line, 1 : 1 + width], lines[line, 1 + width :]
                cells = _merge_cells(seen, expected, points[item] + 1)
                df[group, item] += cells - 1
                for cell in range(cells if cells > 1 else 0):
                    statistics[group, item] += (seen[cell] - expected[cell]) ** 2 / expected[cell]


@inlined
def _fill_lines(observed: Floats, joint: Floats, points: int, lines: Floats) -> int:
    """Sums at which not every answer is possible join the nearest at which all are, and a lone
    person joins the next sum. The lowest and highest sums say nothing.
    """
    (sums, width), count, last = observed.shape, 0, -1
    for total in range(1, sums - 1):
        people, chance = 0.0, 1e-300
        for score in range(width):
            people += observed[total, score]
            chance += joint[total, score]
        place = min(max(total, points), sums - 1 - points)
        if people > 0.0:
            if count == 0 or (place != last and lines[count - 1, 0] > 1.0 + 1e-9):
                lines[count] = 0.0
                count += 1
            last = place
            lines[count - 1, 0] += people
            for score in range(width):
                lines[count - 1, 1 + score] += observed[total, score]
                lines[count - 1, 1 + width + score] += people * joint[total, score] / chance
    if count > 1 and lines[count - 1, 0] <= 1.0 + 1e-9:
        return _join(lines, count, count - 1, count - 2)
    return count


@inlined
def _merge_lines(lines: Floats, count: int, width: int) -> int:
    """A line that cannot be cut into two large enough cells joins its smaller neighbour."""
    line = 0
    while line < count and count > 1:
        below, can_be_cut = 0.0, False
        for score in range(width - 1):
            below += lines[line, 1 + width + score]
            can_be_cut |= min(below, lines[line, 0] - below) >= _LEAST_EXPECTED
        if can_be_cut:
            line += 1
        else:
            down = line == count - 1 or (
                line > 0 and lines[line - 1, 0] <= lines[line + 1, 0] + 1e-9
            )
            count = _join(lines, count, line, line - 1 if down else line + 1)
    return count


@inlined
def _join(lines: Floats, count: int, line: int, other: int) -> int:
    for column in range(lines.shape[1]):
        lines[other, column] += lines[line, column]
        for later in range(line + 1, count):
            lines[later - 1, column] = lines[later, column]
    return count - 1


@inlined
def _merge_cells(seen: Floats, expected: Floats, cells: int) -> int:
    """The smallest cell of a line joins its smaller neighbour, until all are large enough."""
    while cells > 1:
        least = 0
        for cell in range(cells):
            least = cell if expected[cell] <= expected[least] else least
        if expected[least] >= _LEAST_EXPECTED:
            break
        down = least == cells - 1 or (least > 0 and expected[least - 1] <= expected[least + 1])
        other = least - 1 if down else least + 1
        seen[other] += seen[least]
        expected[other] += expected[least]
        cells -= 1
        for cell in range(least, cells):
            seen[cell], expected[cell] = seen[cell + 1], expected[cell + 1]
    return cells
