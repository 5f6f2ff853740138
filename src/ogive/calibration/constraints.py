"""Which values are estimated, which are held, and which move together."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from ogive.calibration.model import VARIANCE, Model
from ogive.calibration.settings import by_selector
from ogive.common.arrays import Integers, Mask
from ogive.common.names import EVERY, as_list
from ogive.engine.parameters import HELD, ParameterMap
from ogive.errors import OgiveError
from ogive.models import ability
from ogive.models.family import Parameter


class Constraints:
    """A ParameterMap in the making. Cells with one label are one parameter."""

    def __init__(self, model: Model) -> None:
        self.model, settings = model, model.settings
        shape = model.start.shape
        self._own_labels = np.arange(model.start.size).reshape(shape)
        self.labels = np.full(shape, HELD)
        self.held_values, self.coefficient = model.start.copy(), np.ones(shape)
        self.lower, self.upper, self.radius, self.summed = np.zeros((4, *shape))
        self.vanishes = np.zeros(shape, bool)
        self.sum_limit = np.full(len(model.start), np.inf)
        self._tied_to_slope = np.full(shape, np.nan)
        self._open_items()
        self._open_groups()
        self._open_passages()
        for parameter, selectors in equal_sets(settings.equal):
            if model.has(parameter):
                self._equate(parameter, selectors)
        for parameter, selector, value in by_selector(settings.fixed):
            if model.has(parameter):
                self._fix(parameter, selector, value)
        self._tie_intercepts()

    def parameter_map(self) -> ParameterMap:
        free = self.labels != HELD
        self._tighten_by_held_partners(free)
        labels, first, inverse = np.unique(
            self.labels[free], return_index=True, return_inverse=True
        )
        index = np.full(self.labels.shape, HELD)
        index[free] = inverse
        lower, upper = np.full(len(labels), -np.inf), np.full(len(labels), np.inf)
        np.maximum.at(lower, inverse, self.lower[free])
        np.minimum.at(upper, inverse, self.upper[free])
        return ParameterMap(
            index,
            self.coefficient * free,
            np.where(free, 0.0, self.held_values),
            *(lower, upper, self.radius[free][first], self.summed, self.sum_limit),
            self.vanishes[free][first],
        )

    def _open(self, rows: Integers, column: int, parameter: Parameter) -> None:
        cells = rows, column
        self.lower[cells], self.upper[cells] = parameter.lower, parameter.upper
        self.radius[cells], self.vanishes[cells] = parameter.radius, parameter.vanishes
        if not parameter.fixed:
            self.labels[cells] = self._own_labels[rows[:1] if parameter.common else rows, column]

    def _open_items(self) -> None:
        for family, items in self.model.families:
            uncertain = np.einsum("raa->ra", self.model.anchor_covariances[items]) > 0
            rows = items[~self.model.anchored[items]]
            for column, parameter in enumerate(family.parameters):
                self._open(rows, column, parameter)
                if uncertain[:, column].any():
                    own = replace(parameter, fixed=False, common=False)
                    self._open(items[uncertain[:, column]], column, own)
                if parameter.common:
                    self._follow_anchors(items, column)
            if family.sum_limit:
                rows = items[(self.labels[items] != HELD).any(axis=1)]
                *names, self.sum_limit[rows] = family.sum_limit
                for name in names:
                    self.summed[rows, family.value_names.index(str(name))] = 1.0

    def _follow_anchors(self, items: Integers, column: int) -> None:
        """A value that all items of a model share is known, once its anchors agree on it."""
        known = self.held_values[items[self.model.anchored[items]], column]
        if len(known) and np.ptp(known) < 1e-9:
            self.labels[items, column], self.held_values[items, column] = HELD, known[0]

    def _open_groups(self) -> None:
        """The first group sets the origin and the unit, unless something else does."""
        model, settings = self.model, self.model.settings
        rows = np.arange(model.n_items, len(model.start))
        count = 2 if settings.distribution == "normal" else len(ability.PARAMETERS)
        for column, parameter in enumerate(ability.PARAMETERS[:count]):
            self._open(rows, column, parameter)
        if not model.anchored.any():
            if "mean" not in (settings.fixed or {}):
                self.labels[rows[0], 0] = HELD
            unit_is_set = any(part.family.parameters[0].fixed for part in model.families)
            if not unit_is_set and "sd" not in (settings.fixed or {}):
                self.labels[rows[0], 1] = HELD

    def _open_passages(self) -> None:
        """A variance is estimated unless an anchor brings it."""
        if (passages := self.model.passages) is None:
            return
        brought = np.array([bool(e.anchor and e.anchor.passage) for e in self.model.entries.listed])
        held = self.model.anchored[: len(brought)] & brought
        rows = passages.items[~np.isin(passages.index[passages.items], passages.index[held])]
        self._open(rows, passages.column, VARIANCE)
        firsts = passages.first_items[passages.index[rows]]
        self.labels[rows, passages.column] = self.labels[firsts, passages.column]

    def _equate(self, parameter: str, selectors: list[Any]) -> None:
        rows, columns = self.model.cells(parameter, selectors)
        if parameter != self.model.stand_in(parameter) and len(set(self.labels[rows, 0])) > 1:
            raise OgiveError(
                "Difficulties can be set equal only among items with one slope. "
                "Set their slopes equal first, or set their intercepts equal."
            )
        self._metric_of(parameter, rows[0], columns[0])
        labels = self.labels[rows, columns]
        if (labels == HELD).any():
            self._hold(rows, columns, self.held_values[rows, columns][labels == HELD][0])
        else:
            self.labels[np.isin(self.labels, labels)] = labels.min()

    def _fix(self, parameter: str, selector: str, value: Any) -> None:
        rows, columns = self.model.cells(parameter, [selector])
        lower, upper = self.lower[rows, columns].max(), self.upper[rows, columns].min()
        factor, offset = self._metric_of(parameter, rows[0], columns[0])
        lower, upper = factor * lower + offset, factor * upper + offset
        if not (isinstance(value, Real) and lower <= float(value) <= upper):
            raise OgiveError(
                f"{parameter} cannot be fixed at {value!r}. "
                f"Give a number from {lower:g} to {upper:g}."
            )
        if parameter == self.model.stand_in(parameter):
            self._hold(rows, columns, (float(value) - offset) / factor)
        else:
            self._tied_to_slope[rows, columns] = -(float(value) - offset) / factor

    def _metric_of(self, parameter: str, row: int, column: int) -> tuple[float, float]:
        """The user's value of a parameter is factor × the engine's + offset."""
        unit, origin = self.model.metric
        if row >= self.model.n_items:
            return ((unit, origin), (unit, 0.0), (1.0, 0.0))[min(column, 2)]
        if parameter != self.model.stand_in(parameter):
            return unit, origin
        family = next(part.family for part in self.model.families if row in part.items)
        stretches, shifts = (follows[column] for follows in family.scale_dependence)
        if shifts and origin:
            raise OgiveError(
                f"The anchors' scale lies far from 0, where {parameter} means little. "
                "Fix or equate difficulties instead, or rescale the anchors."
            )
        return 1.0 / unit if stretches else 1.0, 0.0

    def _hold(self, rows: Integers, columns: Integers, value: float) -> None:
        labels = self.labels[rows, columns]
        cells = np.isin(self.labels, labels[labels != HELD])
        cells[rows, columns] = True
        self.labels[cells], self.held_values[cells] = HELD, value

    def _tie_intercepts(self) -> None:
        """A fixed difficulty makes the intercept a multiple of the slope."""
        rows, columns = cells = np.nonzero(~np.isnan(self._tied_to_slope))
        factors = self._tied_to_slope[cells]
        self.labels[rows, columns], self.coefficient[cells] = self.labels[rows, 0], factors
        self.held_values[cells] = factors * self.held_values[rows, 0]

    def _tighten_by_held_partners(self, free: Mask) -> None:
        room = self.sum_limit - (self.summed * self.held_values * ~free).sum(axis=1)
        if (room < 0).any():
            row = int(room.argmin())
            raise OgiveError(
                f"The asymptotes fixed for {self.model.entries.listed[row].label} add up to more "
                f"than {self.sum_limit[row]:g}. Fix them at smaller values."
            )
        np.minimum(self.upper, room[:, None], out=self.upper, where=self.summed > 0)


def equal_sets(equal: Any) -> Iterator[tuple[str, list[Any]]]:
    """(parameter, selectors) for each set of values that are to be equal."""
    if not isinstance(equal, Mapping):
        equal = dict.fromkeys(as_list(equal or []), EVERY)
    # Slopes come first, since equal difficulties depend on them.
    for parameter in sorted(equal, key=lambda name: name == "difficulty"):
        asked = as_list(equal[parameter])
        for members in [asked] if all(map(np.isscalar, asked)) else asked:
            yield str(parameter), as_list(members)
