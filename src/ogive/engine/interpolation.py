"""Log-densities that are known at nodes, a row for each person: their peaks, draws and weights."""

import math
from typing import NamedTuple

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.common.jit import inlined, kernel

_STENCIL = 8
_FLAT = 1e-9
# A finite peak must stand this far above the likelihood's limit at either end.
_CLEAR_OF_LIMIT = 1e-6
_NEGLIGIBLE_LOG = -15.0
_EMPTY_LOG = -30.0
_MOST_CELLS = 256


class Interpolant(NamedTuple):
    """For each interval between nodes, the polynomial through the eight nodes around it."""

    nodes: Floats
    first: Integers
    """The first node of each interval's stencil."""
    basis: Floats
    """Intervals × powers × stencil: values to coefficients, with the interval as [0, 1]."""

    @classmethod
    def on(cls, nodes: Floats) -> "Interpolant":
        first = (np.arange(len(nodes) - 1) - _STENCIL // 2 + 1).clip(0, len(nodes) - _STENCIL)
        stencils = nodes[first[:, None] + np.arange(_STENCIL)]
        positions = (stencils - nodes[:-1, None]) / np.diff(nodes)[:, None]
        return cls(nodes, first, np.linalg.inv(positions[..., None] ** np.arange(_STENCIL)))

    def halfway(self, values: Floats, intervals: Integers) -> Floats:
        """Nodes × curves, interpolated to the middles of some intervals."""
        return self._weights(0.5 ** np.arange(_STENCIL, dtype=float))[intervals] @ values

    def integrals(self, rows: Floats) -> Floats:
        """Each row's integral from the first node to each node."""
        parts = self._weights(1.0 / np.arange(1, _STENCIL + 1)) * np.diff(self.nodes)[:, None]
        return rows @ np.vstack([np.zeros(len(self.nodes)), parts.cumsum(axis=0)]).T

    def peaks(self, rows: Floats, unbounded: bool) -> tuple[Floats, Floats]:
        """Where each row is highest, and the standard error from its curvature there.

        An `unbounded` row may be highest at an end, which stands for infinity.
        """
        theta, se = np.empty((2, len(rows)))
        _peaks(rows, *self, unbounded, theta, se)
        return theta, se

    def draws(self, rows: Floats, shares: Floats) -> Floats:
        """The point under which each row's density has its share of the mass."""
        theta = np.empty(len(rows))
        _quantiles(rows, *self, np.ascontiguousarray(shares), theta)
        return theta

    def normalise(self, rows: Floats, positive: bool = False) -> Floats:
        """As `normalise_logs`, in place. Gives each row's log marginal."""
        normalise_logs(rows, self.first, self.basis, positive, marginals := np.empty(len(rows)))
        return marginals

    def _weights(self, of_powers: Floats) -> Floats:
        """Intervals × nodes: from values to a linear function of each interval's coefficients."""
        weights = np.zeros((len(self.first), len(self.nodes)))
        stencils = self.first[:, None] + np.arange(_STENCIL)
        np.put_along_axis(weights, stencils, of_powers @ self.basis, 1)
        return weights


@inlined
def _fit(row: Floats, interval: int, first: Integers, basis: Floats, polynomial: Floats) -> None:
    """The interval's polynomial, less the value at its left node."""
    start, base = np.uint64(first[interval]), row[interval]
    for power in range(_STENCIL):
        coefficient = 0.0
        for k in range(_STENCIL):
            coefficient += basis[interval, power, k] * (row[start + np.uint64(k)] - base)
        polynomial[power] = coefficient


@inlined
def _evaluate(polynomial: Floats, t: float) -> tuple[float, float, float]:
    """The value and its first two derivatives."""
    value, slope, curvature = 0.0, 0.0, 0.0
    for power in range(_STENCIL - 1, -1, -1):
        curvature = curvature * t + 2.0 * slope
        slope = slope * t + value
        value = value * t + polynomial[power]
    return value, slope, curvature


@inlined
def _maximum(polynomial: Floats) -> tuple[float, float, float]:
    """The top in [0, 1], with its height and curvature: Newton's method, held in a bracket."""
    low, high, t, value, curvature = 0.0, 1.0, 0.5, 0.0, 0.0
    for _ in range(40):
        value, slope, curvature = _evaluate(polynomial, t)
        low, high = (t, high) if slope > 0.0 else (low, t)
        step = -slope / curvature
        if not (curvature < 0.0 and low <= t + step <= high):
            step = (low + high) / 2.0 - t
        t += step
        if abs(step) < 1e-8:
            break
    return t, value, curvature


@kernel
def _peaks(
    rows: Floats,
    nodes: Floats,
    first: Integers,
    basis: Floats,
    unbounded: bool,
    theta: Floats,
    se: Floats,
) -> None:
    polynomial, last = np.empty(_STENCIL), len(nodes) - 1
    for person in range(len(rows)):
        row = rows[person]
        best = max(row[0], row[last]) + _CLEAR_OF_LIMIT if unbounded else -np.inf
        theta[person], se[person] = np.inf if row[last] > row[0] else -np.inf, np.inf
        for node in range(1, last):
            before, here, after = row[node - 1], row[node], row[node + 1]
            if not ((here >= before) & (here > after) & (here - min(before, after) > _FLAT)):
                continue
            interval = node
            _fit(row, interval, first, basis, polynomial)
            if polynomial[1] < 0.0:
                interval -= 1
                _fit(row, interval, first, basis, polynomial)
            t, height, curvature = _maximum(polynomial)
            if row[interval] + height > best:
                best, width = row[interval] + height, nodes[interval + 1] - nodes[interval]
                theta[person] = nodes[interval] + t * width
                se[person] = width / math.sqrt(max(-curvature, 0.0))


@kernel
def _quantiles(
    rows: Floats, nodes: Floats, first: Integers, basis: Floats, shares: Floats, theta: Floats
) -> None:
    """Cut each posterior into cells of about half its SD, in which its logarithm is a line."""
    polynomial = np.empty(_STENCIL)
    cells = np.empty((len(nodes) * _MOST_CELLS, 4))
    for person in range(len(rows)):
        row, top, count, mass = rows[person], -np.inf, 0, 0.0
        for node in range(len(nodes)):
            top = max(top, row[node])
        for interval in range(len(nodes) - 1):
            if max(row[interval], row[interval + 1]) - top < _NEGLIGIBLE_LOG:
                continue
            _fit(row, interval, first, basis, polynomial)
            parts = min(int(2.0 * math.sqrt(abs(2.0 * polynomial[2]))) + 1, _MOST_CELLS)
            width = (nodes[interval + 1] - nodes[interval]) / parts
            left, density = 0.0, math.exp(row[interval] - top)
            for part in range(parts):
                right = _evaluate(polynomial, (part + 1) / parts)[0]
                climb = right - left if abs(right - left) > _FLAT else _FLAT
                gain = density * (math.exp(climb) - 1.0)
                cells[count, 0], cells[count, 1] = mass, nodes[interval] + part * width
                cells[count, 2], cells[count, 3] = width, climb
                mass += width * gain / climb
                count, left, density = count + 1, right, density + gain
        wanted = shares[person] * mass
        while count > 1 and cells[count - 1, 0] > wanted:
            count, mass = count - 1, cells[count - 1, 0]
        below, start = cells[count - 1, 0], cells[count - 1, 1]
        width, climb = cells[count - 1, 2], cells[count - 1, 3]
        share = (wanted - below) / (mass - below)
        theta[person] = start + width * math.log1p(share * math.expm1(climb)) / climb


@kernel
def normalise_logs(
    rows: Floats, first: Integers, basis: Floats, positive: bool, log_marginals: Floats
) -> None:
    """Turn rows of log(likelihood × prior) into posterior weights, however narrow the posterior.

    The nodes are equally spaced. Where they are too far apart, the row is interpolated to finer
    points, and the mass there goes back to the nodes by the same coefficients. Sums of smooth
    functions are then right, but some weights are negative. If they must be `positive`, it goes to
    the two nearest nodes.
    """
    size = rows.shape[1]
    logs, coefficients = np.empty(size), np.empty(_STENCIL)
    for k in range(len(rows)):
        peak = 0
        for node in range(size):
            logs[node], rows[k, node] = rows[k, node], 0.0
            if logs[node] > logs[peak]:
                peak = node
        centre = min(max(peak, 1), size - 2)
        # The squared spacing over the posterior variance.
        curvature = max(2.0 * logs[centre] - logs[centre - 1] - logs[centre + 1], 1e-9)
        top = logs[peak]
        if centre == peak:
            top += (logs[peak + 1] - logs[peak - 1]) ** 2 / (8.0 * curvature)
        points = min(int(1.25 * math.sqrt(curvature)) + 1, 256)
        mass = 0.0
        for node in range(size):
            after = min(node + 1, size - 1)
            if max(logs[node], logs[after]) - logs[peak] < _EMPTY_LOG:
                continue
            here = math.exp(logs[node] - top)
            rows[k, node] += here
            mass += here
            for point in range(1, points if after > node else 1):
                offset = point / points
                between = 0.0
                for j in range(_STENCIL):
                    coefficients[j] = _evaluate(basis[node, :, j], offset)[0]
                    between += coefficients[j] * (logs[first[node] + j] - top)
                here = math.exp(min(between, 300.0))
                mass += here
                if positive:
                    rows[k, node] += here * (1.0 - offset)
                    rows[k, after] += here * offset
                else:
                    for j in range(_STENCIL):
                        rows[k, first[node] + j] += here * coefficients[j]
        for node in range(size):
            rows[k, node] /= mass
        log_marginals[k] = top + math.log(mass / points)
