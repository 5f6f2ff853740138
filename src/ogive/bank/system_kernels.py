"""The loops behind `system`.

A band holds element (j + d, j) of a symmetric or lower triangular matrix at [j, d].
"""

from ogive.common.arrays import Floats, Integers
from ogive.common.jit import kernel

# Relative to the diagonal. It keeps what no data determine, such as the unit, from being singular.
RIDGE = 1e-11


@kernel
def expand(derivatives: Floats, columns: Integers, vector: Floats, of_rows: Floats) -> None:
    for row in range(len(columns)):
        for j in range(columns.shape[1]):
            for i in range(of_rows.shape[1]):
                of_rows[row, i] += derivatives[row, i, j] * vector[columns[row, j]]


@kernel
def collect(derivatives: Floats, columns: Integers, of_rows: Floats, vector: Floats) -> None:
    for row in range(len(columns)):
        for j in range(columns.shape[1]):
            for i in range(of_rows.shape[1]):
                vector[columns[row, j]] += derivatives[row, i, j] * of_rows[row, i]


@kernel
def transform(rows: Integers, derivatives: Floats, information: Floats, blocks: Floats) -> None:
    """The information of these rows on the parameters of their curve and sitting."""
    for place, row in enumerate(rows):
        for a in range(information.shape[1]):
            for j in range(blocks.shape[1]):
                weighted = 0.0
                for b in range(information.shape[1]):
                    weighted += information[row, a, b] * derivatives[row, b, j]
                for i in range(blocks.shape[1]):
                    blocks[place, i, j] += derivatives[row, a, i] * weighted


@kernel
def divide(blocks: Floats, owners: Integers, right: Floats) -> None:
    """In place, by elimination: a determinant would lose the digits of a nearly singular block."""
    for row, owner in enumerate(owners):
        first = blocks[owner, 0, 0] * (1.0 + RIDGE) + 1e-9
        ratio = blocks[owner, 0, 1] / first
        second = blocks[owner, 1, 1] * (1.0 + RIDGE) + 1e-9 - ratio * blocks[owner, 0, 1]
        for j in range(right.shape[2]):
            right[row, 1, j] = (right[row, 1, j] - ratio * right[row, 0, j]) / second
            right[row, 0, j] = right[row, 0, j] / first - ratio * right[row, 1, j]


@kernel
def solve(
    curve: Integers,
    places: Integers,
    give: Floats,
    inverse: Floats,
    factor: Floats,
    curves: Floats,
    sittings: Floats,
) -> None:
    """In place: pass the curves' share on to the sittings, solve the band, and come back."""
    size, depth = factor.shape
    for row in range(len(curve)):
        for j in range(places.shape[1]):
            for k in range(2):
                sittings[places[row, j]] -= give[row, k, j] * curves[curve[row], k]
    for j in range(size):
        sittings[j] /= factor[j, 0]
        for d in range(1, min(depth, size - j)):
            sittings[j + d] -= factor[j, d] * sittings[j]
    for j in range(size - 1, -1, -1):
        for d in range(1, min(depth, size - j)):
            sittings[j] -= factor[j, d] * sittings[j + d]
        sittings[j] /= factor[j, 0]
    for c in range(len(curves)):
        first, second = curves[c, 0], curves[c, 1]
        for k in range(2):
            curves[c, k] = inverse[c, k, 0] * first + inverse[c, k, 1] * second
    for row in range(len(curve)):
        for j in range(places.shape[1]):
            for k in range(2):
                curves[curve[row], k] -= give[row, k, j] * sittings[places[row, j]]


@kernel
def eliminate(
    starts: Integers, places: Integers, blocks: Floats, give: Floats, band: Floats
) -> None:
    width = places.shape[1]
    for curve in range(len(starts) - 1):
        for row in range(starts[curve], starts[curve + 1]):
            for j in range(width):
                column = places[row, j]
                first, second = blocks[row, 0, 2 + j], blocks[row, 1, 2 + j]
                band[column, 0] += RIDGE * blocks[row, 2 + j, 2 + j]
                for i in range(j, width):
                    band[column, i - j] += blocks[row, 2 + i, 2 + j]
                for other in range(starts[curve], starts[curve + 1]):
                    for i in range(width):
                        gap = places[other, i] - column
                        if gap >= 0:
                            shared = first * give[other, 0, i] + second * give[other, 1, i]
                            band[column, gap] -= shared


@kernel
def invert_within_band(factor: Floats, inverse: Floats, ratios: Floats) -> None:
    """Takahashi's recurrence: each column of the inverse from the later ones."""
    size, depth = factor.shape
    for j in range(size - 1, -1, -1):
        reach = min(depth, size - j)
        for d in range(1, reach):
            ratios[d] = factor[j, d] / factor[j, 0]
        for d in range(1, reach):
            total = ratios[d] * inverse[j + d, 0]
            for e in range(1, reach - d):
                total += ratios[d + e] * inverse[j + d, e]
                inverse[j, d + e] -= ratios[d] * inverse[j + d, e]
            inverse[j, d] -= total
        inverse[j, 0] = 1.0 / factor[j, 0] ** 2
        for d in range(1, reach):
            inverse[j, 0] -= ratios[d] * inverse[j, d]


@kernel
def spread_to_curves(
    starts: Integers, places: Integers, give: Floats, band: Floats, shared: Floats
) -> None:
    """For each row, the covariance of its curve's parameters with its sitting's."""
    width = places.shape[1]
    for curve in range(len(starts) - 1):
        for row in range(starts[curve], starts[curve + 1]):
            for other in range(starts[curve], starts[curve + 1]):
                for j in range(width):
                    for i in range(width):
                        one, two = places[row, j], places[other, i]
                        covariance = band[min(one, two), abs(one - two)]
                        shared[row, 0, j] -= covariance * give[other, 0, i]
                        shared[row, 1, j] -= covariance * give[other, 1, i]
