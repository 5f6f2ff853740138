"""Ability distributions: normal, or smoothly bent away from it."""

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.models.family import Parameter

# A group's values are its mean, its SD and two shape coefficients, which are 0 for a normal.
PARAMETERS = (
    Parameter("mean", -15.0, 15.0),
    Parameter("sd", 0.05, 10.0, start=1.0, stride=0.5),
    Parameter("shape3", -6.0, 6.0),
    Parameter("shape4", -6.0, 6.0),
)
VALUE_NAMES = tuple(parameter.name for parameter in PARAMETERS)

_REFERENCE = np.linspace(-9.0, 9.0, 145)
_NUDGE = 1e-5


def log_density(values: Floats, theta: Floats) -> Floats:
    """Groups × nodes, up to a constant for each group. `values` is groups × 4."""
    standard = (theta - values[:, :1]) / values[:, 1:2]
    shapes = values[:, 2:]
    if not shapes.any():
        return -0.5 * standard**2
    # Standardise the bent curve, so that mean and SD keep their meaning whatever the shape.
    mass = _normalised(_bent(shapes, _REFERENCE))
    centre = (mass * _REFERENCE).sum(axis=1, keepdims=True)
    spread = np.sqrt((mass * (_REFERENCE - centre) ** 2).sum(axis=1, keepdims=True))
    return _bent(shapes, centre + spread * standard)


def node_weights(values: Floats, theta: Floats) -> Floats:
    """Each group's share at each of some equally spaced nodes: groups × nodes."""
    return _normalised(log_density(values, theta))


def scores(values: Floats, theta: Floats, columns: Integers) -> Floats:
    """The derivatives of the log of `node_weights`: groups × `columns` of the values × nodes."""
    nudges = _NUDGE * np.eye(len(VALUE_NAMES))[columns]
    above, below = (
        log_density((values[:, None] + change).reshape(-1, len(VALUE_NAMES)), theta)
        for change in (nudges, -nudges)
    )
    slopes = (above - below).reshape(len(values), len(columns), -1) / (2 * _NUDGE)
    return slopes - (slopes * node_weights(values, theta)[:, None]).sum(axis=2, keepdims=True)


def _bent(shapes: Floats, u: Floats) -> Floats:
    """A normal log-density plus the third and fourth Hermite polynomials, damped in the tails."""
    third, fourth = (u**3 - 3.0 * u) / np.sqrt(6.0), (u**4 - 6.0 * u**2 + 3.0) / np.sqrt(24.0)
    return -0.5 * u**2 + (shapes[:, :1] * third + shapes[:, 1:] * fourth) * np.exp(-(u**2) / 8.0)


def _normalised(logs: Floats) -> Floats:
    mass = np.exp(logs - logs.max(axis=1, keepdims=True))
    return mass / mass.sum(axis=1, keepdims=True)
