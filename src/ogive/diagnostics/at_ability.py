"""Tables on nodes, read off at each person's own ability."""

import numpy as np

from ogive.common.arrays import Floats, Integers
from ogive.scoring.interpolation import Interpolant


def stencils(curve: Interpolant, theta: Floats) -> tuple[Integers, Floats]:
    """For each ability, the first of the nodes around it, and persons × their weights."""
    nodes, theta = curve.nodes, np.nan_to_num(theta).clip(curve.nodes[0], curve.nodes[-1])
    intervals = (np.searchsorted(nodes, theta) - 1).clip(0, len(nodes) - 2)
    positions = (theta - nodes[intervals]) / np.diff(nodes)[intervals]
    powers = np.vander(positions, curve.basis.shape[1], increasing=True)
    return curve.first[intervals], np.einsum("pa,pak->pk", powers, curve.basis[intervals])
