"""Kernels that choose a step: quasi-Newton, and inside the bounds."""

import numpy as np

from ogive.common.arrays import Floats, Integers, Mask
from ogive.common.jit import light_kernel, light_piece

# Added to the information, in units of a radius, so that a flat direction has a finite step.
LEAST_DAMPING = 0.02
_ON_LIMIT = 1e-10


def invert_blocks(
    blocks: Floats, private: Mask, radii: Floats, damping: Floats | None = None
) -> Floats:
    """Each block's damped inverse over its `private` cells, with zeros elsewhere."""
    inverses = np.zeros(blocks.shape)
    damping = np.full(len(blocks), LEAST_DAMPING) if damping is None else damping
    _invert(blocks, private, radii, damping, inverses)
    return inverses


@light_kernel
def _invert(
    blocks: Floats, private: Mask, radii: Floats, damping: Floats, inverses: Floats
) -> None:
    width = blocks.shape[1]
    for row in range(len(blocks)):
        work = inverses[row]
        for a in range(width):
            for b in range(width):
                if private[row, a] and private[row, b]:
                    work[a, b] = blocks[row, a, b]
            if private[row, a]:
                work[a, a] = (
                    work[a, a] * (1.0 + 1e-9) + damping[row] / radii[row, a] / radii[row, a]
                )
        invert_in_place(work)


@light_piece
def invert_in_place(matrix: Floats) -> None:
    """By Gauss and Jordan, for a positive definite matrix that may have rows of zeros."""
    width = len(matrix)
    for pivot in range(width):
        if matrix[pivot, pivot] == 0.0:
            continue
        scale, matrix[pivot, pivot] = 1.0 / matrix[pivot, pivot], 1.0
        for b in range(width):
            matrix[pivot, b] *= scale
        for a in range(width):
            if a != pivot:
                factor, matrix[a, pivot] = matrix[a, pivot], 0.0
                for b in range(width):
                    matrix[a, b] -= factor * matrix[pivot, b]


@light_piece
def _constrain(inverse: Floats, normal: Floats, wanted: float, step: Floats, pull: Floats) -> bool:
    """Make normal·step equal `wanted`, letting the other parameters make up for it.

    `inverse` loses that direction, so later constraints leave this one met.
    """
    width, resistance, gap = len(step), 0.0, wanted
    for a in range(width):
        pull[a] = 0.0
        for b in range(width):
            pull[a] += inverse[a, b] * normal[b]
        resistance += normal[a] * pull[a]
        gap -= normal[a] * step[a]
    if resistance < 1e-16:
        return False
    for a in range(width):
        step[a] += pull[a] * gap / resistance
        for b in range(width):
            inverse[a, b] -= pull[a] * pull[b] / resistance
    return True


@light_kernel
def admissible_steps(
    inverses: Floats,
    values: Floats,
    lower: Floats,
    upper: Floats,
    radii: Floats,
    summed: Floats,
    sum_limit: Floats,
    steps: Floats,
) -> None:
    """Shorten each row's step to a radius, and turn it aside where it would pass a limit."""
    width = values.shape[1]
    normal, pull = np.zeros(width), np.empty(width)
    for row in range(len(values)):
        step, longest = steps[row], 1.0
        for a in range(width):
            longest = max(longest, abs(step[a]) / radii[row, a])
        for a in range(width):
            step[a] /= longest
        for _ in range(width):
            # The limit that the step would meet first.
            first, share, wanted, room, rise = -1, 1.0 - 1e-9, 0.0, sum_limit[row], 0.0
            for a in range(width):
                distance = (upper[row, a] if step[a] > 0 else lower[row, a]) - values[row, a]
                if abs(step[a]) > 1e-13 and distance / step[a] < share:
                    first, share, wanted = a, distance / step[a], distance
                room -= summed[row, a] * values[row, a]
                rise += summed[row, a] * step[a]
            if rise > 1e-13 and room / rise < share:
                first, wanted = width, room
            for a in range(width):
                normal[a] = summed[row, a] if first == width else a == first
            if first < 0 or not _constrain(inverses[row], normal, wanted, step, pull):
                break


@light_kernel
def land(free: Floats, step: Floats, lower: Floats, upper: Floats, radii: Floats) -> None:
    """Move by at most a radius, and end exactly on a bound that is reached."""
    for k in range(len(free)):
        free[k] += min(max(step[k], -radii[k]), radii[k])
        if free[k] < lower[k] + _ON_LIMIT:
            free[k] = lower[k]
        if free[k] > upper[k] - _ON_LIMIT:
            free[k] = upper[k]


@light_kernel
def tune_damping(
    blocks: Floats,
    index: Integers,
    radii: Floats,
    step: Floats,
    gradient_drop: Floats,
    slack: float,
    copies: Floats,
    damping: Floats,
) -> bool:
    """Damp each row by the curvature that its block missed along the step. True if one overshot."""
    overshot = False
    for row in range(len(index)):
        found, assumed, length = 0.0, 0.0, 1e-30
        for a in range(index.shape[1]):
            if radii[row, a] < np.inf:
                own = step[index[row, a]]
                found += own * gradient_drop[index[row, a]]
                length += own / radii[row, a] * own / radii[row, a]
                for b in range(index.shape[1]):
                    if radii[row, b] < np.inf:
                        assumed += own * blocks[row, a, b] * step[index[row, b]]
        found, assumed = found / copies[row], assumed / copies[row] + damping[row] * length
        if found > 2.0 * assumed + slack:
            damping[row] += (found - assumed) / length
            overshot = True
        elif found < 1.2 * assumed + slack:
            damping[row] = max(0.3 * damping[row], LEAST_DAMPING)
    return overshot


@light_piece
def _inner(left: Floats, right: Floats) -> float:
    result = 0.0
    for k in range(len(left)):
        result += left[k] * right[k]
    return result


@light_piece
def _add(target: Floats, factor: float, source: Floats, inside: Floats) -> None:
    for k in range(len(target)):
        target[k] += factor * source[k] * inside[k]


@light_kernel
def hold_at_limits(
    inverses: Floats,
    index: Integers,
    inside: Floats,
    values: Floats,
    gradient: Floats,
    summed: Floats,
    sum_limit: Floats,
) -> None:
    """Take from each row's inverse the directions in which it is pressed against a limit."""
    width = index.shape[1]
    normal, step, pull = np.zeros(width), np.zeros(width), np.empty(width)
    for row in range(len(index)):
        room, push = sum_limit[row], 0.0
        for a in range(width):
            room -= summed[row, a] * values[row, a]
            if index[row, a] >= 0 and not inside[index[row, a]]:
                normal[a] = 1.0
                _constrain(inverses[row], normal, 0.0, step, pull)
                normal[a] = 0.0
        if room < _ON_LIMIT:
            for a in range(width):
                for b in range(width):
                    push += summed[row, a] * inverses[row, a, b] * gradient[index[row, b]]
            if push > 0:
                _constrain(inverses[row], summed[row], 0.0, step, pull)


@light_kernel
def quasi_newton(
    gradient: Floats,
    inside: Floats,
    past_steps: Floats,
    past_changes: Floats,
    order: Integers,
    index: Integers,
    inverses: Floats,
    inverse_diagonal: Floats,
    moves: Floats,
    direction: Floats,
) -> None:
    """L-BFGS's two loops over the parameters that are `inside`, with `order` newest first."""
    rest = np.zeros(len(gradient))
    _add(rest, 1.0, gradient, inside)
    shares, curvatures = np.zeros(len(order)), np.zeros(len(order))
    for age in range(len(order)):
        step, change = past_steps[order[age]], past_changes[order[age]]
        curvature = 0.0
        for k in range(len(rest)):
            curvature += step[k] * change[k] * inside[k]
        if curvature > 1e-14:
            curvatures[age], shares[age] = curvature, _inner(step, rest) / curvature
            _add(rest, -shares[age], change, inside)
    for k in range(len(rest)):
        direction[k] = inverse_diagonal[k] * rest[k]
    for row in range(len(index)):
        for a in range(index.shape[1]):
            if index[row, a] >= 0:
                for b in range(index.shape[1]):
                    direction[index[row, a]] += inverses[row, a, b] * rest[index[row, b]]
    for k in range(len(moves)):
        _add(direction, _inner(moves[k], rest), moves[k], inside)
    for age in range(len(order) - 1, -1, -1):
        if curvatures[age]:
            step, change = past_steps[order[age]], past_changes[order[age]]
            _add(direction, shares[age] - _inner(change, direction) / curvatures[age], step, inside)
