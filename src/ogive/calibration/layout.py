"""Each entry's family and start, laid out as the engine's matrix of values."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ogive.calibration.roster import Roster, Seat
from ogive.calibration.settings import EVERY, Selector, Settings
from ogive.common.arrays import Floats, Integers, Mask
from ogive.engine.likelihood import GROUP_WIDTH, Part, Problem, in_parts
from ogive.engine.parameters import ParameterMap
from ogive.engine.penalty import Term
from ogive.engine.sample import Population
from ogive.errors import OgiveError, listing
from ogive.models import ability
from ogive.models.catalogue import family_for, family_of_its_own
from ogive.models.family import Family


@dataclass(frozen=True, eq=False)
class Layout:
    seats: tuple[Seat, ...]
    group_names: tuple[str, ...]
    families: tuple[Part, ...]
    start: Floats
    """A row for each seat, then one for each group."""
    proportions: Floats

    @property
    def n_items(self) -> int:
        return len(self.seats)

    @cached_property
    def anchored(self) -> Mask:
        """For each row of values."""
        return np.array(
            [s.anchor is not None for s in self.seats] + [False] * len(self.group_names)
        )

    def problem(
        self, sample: Population, parameters: ParameterMap, terms: Iterable[Term]
    ) -> Problem:
        parts = tuple(part for family in self.families for part in in_parts(*family))
        return Problem(sample, parts, parameters, self.proportions, tuple(terms))

    def columns_of(self, parameter: str) -> Integers:
        """Where a parameter stands in each row of values; −1 where it is not to be estimated."""
        columns = np.full(len(self.start), -1)
        for family, items in self.families:
            names = [known.name for known in family.parameters]
            if parameter in names:
                columns[items] = names.index(parameter)
        if parameter in ability.VALUE_NAMES and (columns < 0).all():
            columns[self.n_items :] = ability.VALUE_NAMES.index(parameter)
        return np.where(self.anchored, -1, columns)

    def has(self, parameter: str) -> bool:
        return bool((self.columns_of(self.stand_in(parameter)) >= 0).any())

    def stand_in(self, parameter: str) -> str:
        """The parameter through which a wish about this one is met."""
        derived = parameter == "difficulty" and (self.columns_of(parameter) < 0).all()
        return "intercept" if derived else parameter

    def cells(self, parameter: str, selectors: Sequence[object]) -> tuple[Integers, Integers]:
        """The rows and columns of a parameter in the selected items or groups."""
        columns = self.columns_of(self.stand_in(parameter))
        of_groups = bool((columns[self.n_items :] >= 0).any())
        select, first = (self._groups, self.n_items) if of_groups else (self._items, 0)
        rows = np.unique([first + row for selector in selectors for row in select(selector)])
        rows = rows[columns[rows] >= 0]
        if not len(rows):
            where = "any item" if list(selectors) == [EVERY] else listing(selectors)
            anchors = " Anchors keep their values." if self.anchored.any() else ""
            raise OgiveError(
                f"There is no {parameter} to estimate in {where}. This fit's parameters are: "
                f"{listing(self.parameter_names(), 20)}.{anchors}"
            )
        return rows, columns[rows]

    def parameter_names(self) -> Iterator[str]:
        names = (p.name for part in self.families for p in part.family.parameters)
        return iter(dict.fromkeys([*names, "difficulty", "mean", "sd"]))

    @cached_property
    def _items(self) -> Selector:
        infos = [seat.info for seat in self.seats]
        return Selector("item", [info.name for info in infos], [info.type for info in infos])

    @cached_property
    def _groups(self) -> Selector:
        return Selector("group", self.group_names)


def lay_out(
    roster: Roster, group_names: tuple[str, ...], model: str | Family, settings: Settings
) -> Layout:
    members: dict[Family, list[int]] = {}
    for row, (seat, categories) in enumerate(
        zip(roster.seats, roster.categories.tolist(), strict=True)
    ):
        members.setdefault(_family(seat, categories, model), []).append(row)
    families = tuple(Part(family, np.array(rows)) for family, rows in members.items())
    proportions = roster.weighted_answers / roster.weighted_answers.sum(axis=1, keepdims=True)
    width = max(GROUP_WIDTH, *(len(family.value_names) for family in members))
    start = np.zeros((len(roster.seats) + len(group_names), width))
    start[len(roster.seats) :, 1] = 1.0
    for family, rows in families:
        constants = {}
        if "chance" in family.constants:
            constants["chance"] = _chances([roster.seats[row] for row in rows], family, settings)
        own = family.starts(proportions[rows, : family.categories], **constants)
        start[rows, : own.shape[1]] = own
    for row, seat in enumerate(roster.seats if settings.anchors else ()):
        if seat.anchor:
            start[row, : len(seat.anchor.values)] = seat.anchor.values
    return Layout(roster.seats, group_names, families, start, proportions)


def _family(seat: Seat, categories: int, model: str | Family) -> Family:
    if seat.anchor:
        return seat.anchor.family
    if seat.info.model:
        return family_of_its_own(seat.info.name, seat.info.model, categories, model)
    return family_for(model, seat.info.type, categories)


def _chances(seats: list[Seat], family: Family, settings: Settings) -> Floats:
    if settings.chance is not None:
        return np.full(len(seats), float(settings.chance))
    options = [seat.info.options or settings.options for seat in seats]
    pairs = zip(seats, options, strict=True)
    if unknown := [seat.info.name for seat, count in pairs if not count and not seat.anchor]:
        raise OgiveError(
            f"The {family.name} needs the number of options of {listing(unknown, 4)}. Give "
            "options=4 (--options 4), or an options column in the item sheet."
        )
    return 1.0 / np.array([count or 1 for count in options], dtype=float)
