"""What every family of item curves supplies."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ogive.common.arrays import Floats

Columns = Mapping[str, Floats]

_DIFFERENCE = 1e-5
_LARGEST_LOGIT = 200.0


@dataclass(frozen=True)
class Parameter:
    """A parameter that can be estimated."""

    name: str
    lower: float
    upper: float
    start: float = 0.0
    radius: float = 1.0
    """A large step for this parameter: the optimiser's trust radius."""
    usual: tuple[float, float] | None = None
    """Its mean and SD over the items of a usual test. By default the start and half the radius."""
    by_chance: bool = False
    """It usually lies near 1 / options."""
    vanishes: bool = False
    """An estimate of exactly 0 drops out of the model, and out of AIC and BIC."""
    fixed: bool = False
    """Held at its start in every item of the family."""
    common: bool = False
    """One estimate serves every item of the family."""


SLOPE = Parameter("slope", -10.0, 10.0, start=1.2, radius=2.0, usual=(1.2, 0.4))
INTERCEPT = Parameter("intercept", -60.0, 60.0, radius=3.0)


class Family(ABC):
    """Curves of one form, for many items at once.

    `values` is always items × (parameters, then constants). `theta` holds nodes, either one row
    for all items or a row for each.
    """

    name: str
    equation: str
    parameters: tuple[Parameter, ...]
    constants: Mapping[str, float] = {}
    """Values that are part of a curve and never estimated, with their defaults."""
    categories: int = 2
    polytomous: str = "GPCM"
    """The model that takes over for items with several points, if this one is for binary items."""
    nested: tuple[str, ...] = ()
    """The largest models that are special cases of this one."""
    has_free_steps: bool = True
    """Each score has a parameter, which only those who got that score can determine."""
    has_several_peaks: bool = False
    """The likelihood of an item can have local maxima, so `restarts` are worth trying."""
    sum_limit: tuple[str, str, float] | None = None
    """Two parameters and the most that they may add up to."""

    @cached_property
    def value_names(self) -> tuple[str, ...]:
        return (*(parameter.name for parameter in self.parameters), *self.constants)

    @abstractmethod
    def probabilities(self, values: Floats, theta: Floats) -> Floats:
        """Items × categories × nodes."""

    def evaluate(self, values: Floats, theta: Floats) -> tuple[Floats, Floats]:
        """The probabilities, and their derivatives: items × parameters × categories × nodes.

        The derivatives leave out category 0, which is minus the sum of the others.
        """
        derivatives = []
        for column, parameter in enumerate(self.parameters):
            above, below = values.copy(), values.copy()
            above[:, column] = np.minimum(values[:, column] + _DIFFERENCE, parameter.upper)
            below[:, column] = np.maximum(values[:, column] - _DIFFERENCE, parameter.lower)
            change = self.probabilities(above, theta) - self.probabilities(below, theta)
            derivatives.append(change[:, 1:] / (above - below)[:, column, None, None])
        return self.probabilities(values, theta), np.stack(derivatives, axis=1)

    def starts(self, proportions: Floats, **constants: Floats) -> Floats:
        """Starting values from the share of answers in each category, items × categories."""
        row = [*(parameter.start for parameter in self.parameters), *self.constants.values()]
        values = np.repeat(np.array([row], dtype=float), len(proportions), axis=0)
        for name, cells in constants.items():
            values[:, self.value_names.index(name)] = cells
        return values

    def restarts(self, values: Floats, proportions: Floats) -> list[Floats]:
        """Other starts, for families whose likelihood can have several peaks."""
        return []

    def columns(self, values: Floats) -> dict[str, Floats]:
        """The columns of the item table: the values, and what follows from them."""
        return dict(zip(self.value_names, values.T, strict=True))

    def values_from(self, columns: Columns) -> Floats:
        """The inverse of `columns`. A missing column raises KeyError."""
        known: dict[str, ArrayLike] = {**self.constants, **columns}
        cells = (known[name] for name in self.value_names)
        return np.column_stack(np.broadcast_arrays(*cells)).astype(float)

    def embed(self, columns: Columns) -> Floats:
        """The values that give the same curves as these columns of a nested model."""
        return self.values_from(columns)

    @abstractmethod
    def rescaled(self, values: Floats, unit: float, origin: float) -> Floats:
        """The values that give the same probabilities at unit·θ + origin."""

    def jacobian(self, unit: float, origin: float) -> Floats:
        """The matrix that takes the parameters to that scale. They follow it linearly."""
        size = len(self.parameters)
        moved = self.rescaled(np.eye(size, len(self.value_names)), unit, origin)
        return moved[:, :size].T

    @cached_property
    def scale_derivatives(self) -> Floats:
        """Parameters times these two matrices give their change under a shift, and a stretch."""
        moved = self.jacobian(1.0, _DIFFERENCE), self.jacobian(1.0 + _DIFFERENCE, 0.0)
        return (np.swapaxes(moved, 1, 2) - np.eye(len(self.parameters))) / _DIFFERENCE

    @cached_property
    def scale_dependence(self) -> tuple[Floats, Floats]:
        """1 for each parameter that follows the unit, as a slope does; and for each intercept."""
        stretched, shifted = (
            self.jacobian(2.0, 0.0).diagonal() < 1,
            self.jacobian(1.0, 1.0)[:, 0] < 0,
        )
        return stretched.astype(float), shifted.astype(float)

    def __repr__(self) -> str:
        return self.name


def logistic(logits: Floats) -> tuple[Floats, Floats]:
    """Ψ(z) and 1 − Ψ(z), each accurate far into its tail."""
    odds_against = np.exp(np.minimum(np.maximum(-logits, -_LARGEST_LOGIT), _LARGEST_LOGIT))
    right = 1.0 / (1.0 + odds_against)
    return right, odds_against * right


def marginal_intercept(proportion: Floats, slope: Floats | float) -> Floats:
    """The intercept at which about this share of a standard normal group passes."""
    share = proportion.clip(0.002, 0.998)
    return np.log(share / (1.0 - share)) * np.sqrt(1.0 + np.square(slope) / 2.9)


def difficulty_of(slope: Floats, intercept: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(slope != 0.0, -intercept / slope, np.nan)


def with_intercept(columns: Columns) -> Columns:
    """The columns, with the intercept worked out where only the difficulty is given."""
    if "intercept" in columns:
        return columns
    return {**columns, "intercept": -columns["slope"] * columns["difficulty"]}


def rescale_line(values: Floats, unit: float, origin: float, intercepts: slice) -> Floats:
    """Move slope·θ + intercept to a new scale. The slope is the first value."""
    moved = values.copy()
    moved[:, 0] /= unit
    moved[:, intercepts] -= moved[:, :1] * origin
    return moved
