"""What every method of linking gives."""

from typing import NamedTuple

import numpy as np

from ogive.common.arrays import Floats


class Constants(NamedTuple):
    """An ability θ on a Scale is unit·θ + origin on the reference."""

    unit: float
    origin: float
    left_out: Floats
    """Anchors × (unit, origin): the constants with each anchor left out in turn."""

    def error(self, of_unit: float, of_origin: float) -> float:
        """The jackknife's standard error of a combination of the two constants."""
        replicates = self.left_out @ np.array([of_unit, of_origin])
        if len(replicates) < 2 or not np.isfinite(replicates).all():
            return np.nan
        return float(np.sqrt((len(replicates) - 1) * replicates.var()))


def solved(matrices: Floats, sides: Floats) -> Floats:
    """The solutions of a stack of symmetric systems, with NaN for one that is singular."""
    scales = np.sqrt(np.abs(np.diagonal(matrices, axis1=-2, axis2=-1))) + 1e-150
    values = np.linalg.eigvalsh(matrices / scales[..., None] / scales[..., None, :])
    singular = (values[..., :1] < 1e-10) | (scales.min(-1, keepdims=True) < 1e-7 * scales.max())
    regular = np.where(singular[..., None], np.eye(sides.shape[-1]), matrices)
    return np.where(singular, np.nan, np.linalg.solve(regular, sides[..., None])[..., 0])
