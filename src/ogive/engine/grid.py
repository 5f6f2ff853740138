"""Equally spaced ability nodes, and how many of them a test needs."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ogive.common.arrays import Floats
from ogive.engine.interpolation import Interpolant
from ogive.engine.lanes import WIDTH

# Past this many answers a product of probabilities could underflow, and a grid fine enough for
# the posterior would be costly.
LONG_TEST = 160

_MOST_NODES = 512
_WIDEST_REACH = 20.0


@dataclass(frozen=True)
class Grid:
    """`size` nodes from `low` to `high`; a multiple of 8.

    The trapezoid rule on such nodes is accurate when their spacing is near the SD of the narrowest
    posterior. On an `interpolated` grid the nodes need only follow the item curves: each person's
    log-likelihood is interpolated to as many points between them as their posterior needs.
    """

    low: float
    high: float
    size: int
    interpolated: bool = False

    @cached_property
    def nodes(self) -> Floats:
        return self.low + self.spacing * np.arange(self.size)

    @cached_property
    def interpolant(self) -> Interpolant | None:
        return Interpolant.on(self.nodes) if self.interpolated else None

    @property
    def spacing(self) -> float:
        return (self.high - self.low) / (self.size - 1)

    def entries(self, probabilities: Floats) -> Floats:
        """Probabilities as the kernels want them: on an interpolated grid, their logarithms."""
        return np.log(probabilities + 1e-300) if self.interpolated else probabilities

    def finer(self) -> "Grid":
        """Denser and somewhat wider: the grid that this one is checked against."""
        # Half as many nodes again make the error at least twenty times smaller.
        size, margin = math.ceil(1.5 * (self.size + 5) / WIDTH) * WIDTH, 3 * self.spacing
        return Grid(self.low - margin, self.high + margin, size, self.interpolated)


@dataclass(frozen=True)
class Resolution:
    """The recipe for a grid, in SDs of the groups, so that the grid can follow them."""

    reach: float
    spacing: float
    interpolated: bool

    @classmethod
    def for_test(cls, n_answers: int) -> "Resolution":
        """A first guess from the length of the test, which a fit then checks."""
        if n_answers > LONG_TEST:
            return cls(5.5, 0.2, True)
        return cls(5.0, min(0.33, 1.2 / math.sqrt(1.0 + 0.35 * n_answers)), False)

    def grid(self, groups: Floats) -> Grid:
        """For groups × (mean, SD, …)."""
        low, high = self._ends(groups, self.reach)
        vectors = math.ceil(((high - low) / (self.spacing * groups[:, 1].min()) + 1) / WIDTH)
        return Grid(low, high, min(max(vectors, 2) * WIDTH, _MOST_NODES), self.interpolated)

    def allows(self, grid: Grid, groups: Floats) -> bool:
        """Whether a grid made earlier still serves these groups."""
        low, high = self._ends(groups, 0.8 * self.reach)
        dense = grid.spacing < 2 * self.spacing * groups[:, 1].min() or grid.size == _MOST_NODES
        return dense and grid.low <= low and high <= grid.high

    def holding(self, people: Floats) -> "Resolution | None":
        """A wider one, if a long test has put someone of groups × nodes at an end of the grid."""
        may_widen = self.interpolated and self.reach < _WIDEST_REACH
        is_cut_off = may_widen and people[:, [0, -1]].sum() > 0.5
        return replace(self, reach=self.reach * 1.25) if is_cut_off else None

    def improved(self, grid: Grid, cut_off: float, error: float) -> "Resolution | None":
        """The next to try after an `error`, of which `cut_off` came from beyond the grid's ends."""
        if cut_off > 0.3 * error and self.reach < _WIDEST_REACH:
            return replace(self, reach=self.reach * 1.25)
        if grid.size < _MOST_NODES:
            return replace(self, spacing=self.spacing / (1.4 if error < 0.5 else 1.9))
        return None if self.interpolated else Resolution(self.reach, 0.2, True)

    def _ends(self, groups: Floats, reach: float) -> tuple[float, float]:
        means, margins = groups[:, 0], reach * groups[:, 1]
        return float((means - margins).min()), float((means + margins).max())
