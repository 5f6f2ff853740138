"""A model for some responses: each entry's family and start, the groups, and what is asked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ogive.calibration.entries import ItemVersion, ItemVersions
from ogive.calibration.settings import AUTO, Settings
from ogive.calibration.source import AnswerCounts
from ogive.common.arrays import Floats, Integers, Mask
from ogive.common.names import EVERY, Names
from ogive.data.responses import STATUS, merged
from ogive.engine.grid import Grid
from ogive.engine.likelihood import GROUP_WIDTH, Part
from ogive.engine.passages import PassageMap
from ogive.errors import OgiveError, listing
from ogive.models import ability
from ogive.models.catalogue import family_for, family_named, family_of_its_own, model_name
from ogive.models.family import Family, Parameter
from ogive.scale import Group, Item, Scale
from ogive.scale.entries import PASSAGE_VARIANCE, Passage, as_rows, number_passages

VARIANCE = Parameter(PASSAGE_VARIANCE, 0.0, 25.0, start=0.3, radius=0.5)


class Metric(NamedTuple):
    """The engine's ability θ is unit·θ + origin to the user.

    Bounds, starts and priors are for abilities near N(0, 1), and not for a scale such as 500/100.
    """

    unit: float = 1.0
    origin: float = 0.0

    @classmethod
    def of(cls, scale: Scale) -> "Metric":
        everyone, slopes = scale.abilities_in_reach, np.abs(scale.columns()["slope"])
        unit, origin = everyone.sd, everyone.mean
        usual = 1 / 2 < unit < 2 and abs(origin) < 2
        metric = cls() if usual else cls(unit, origin)
        held = [slopes[b.positions[0]] for b in scale.batches if b.family.parameters[0].fixed]
        # New items with a fixed slope get that of their anchors.
        return metric._replace(unit=1 / held[0]) if held else metric

    def of_grid(self, grid: Grid) -> Grid:
        """The engine's nodes, as the user's abilities."""
        low, high = (self.unit * end + self.origin for end in (grid.low, grid.high))
        return replace(grid, low=low, high=high)

    @property
    def inverse(self) -> "Metric":
        return Metric(1 / self.unit, -self.origin / self.unit)


@dataclass(frozen=True, eq=False)
class Model:
    """The engine's matrix of values has a row for each entry, and then one for each group."""

    name: str
    entries: ItemVersions
    groups: tuple[Group, ...]
    families: tuple[Part, ...]
    start: Floats
    anchored: Mask
    """For each row of values. An entry's anchor that is not among these is only a start."""
    settings: Settings
    metric: Metric
    expects_guessing: bool = True
    """Otherwise the default prior centres the asymptotes at 0."""

    @property
    def n_items(self) -> int:
        return len(self.entries.listed)

    @cached_property
    def passages(self) -> PassageMap | None:
        if not self.entries.passages:
            return None
        column = max(len(part.family.value_names) for part in self.families)
        return PassageMap(number_passages(self.entries.passages), column)

    def variances_at(self, values: Floats) -> Floats:
        """For each row of values, its passage's variance on the user's metric; else NaN."""
        variances = np.full(len(values), np.nan)
        if (passages := self.passages) is not None:
            variances[passages.items] = (
                self.metric.unit**2 * values[passages.items, passages.column]
            )
        return variances

    def releasing(self, rows: Mask) -> "Model":
        """The model in which these anchors are estimated like any other item."""
        return replace(self, anchored=self.anchored & ~rows)

    @cached_property
    def anchor_covariances(self) -> Floats:
        """What the fit allows for: nothing without its prior, or if these answers are in them."""
        is_own = (anchors := self.settings.anchors) and (
            self.entries.fingerprint in anchors.provenance.samples
        )
        allowed = self.anchored & (self.settings.prior == AUTO and not is_own)
        return self.covariances_of(allowed)

    def covariances_of(self, anchors: Mask) -> Floats:
        """For each row of values: those of these anchors on the engine's metric, else 0."""
        blocks = np.zeros((*self.start.shape, self.start.shape[1]))
        for family, rows in self.families if anchors.any() else ():
            change = family.jacobian(*self.metric.inverse)
            for row in rows[anchors[rows]].tolist():
                if (anchor := self.entries.listed[row].anchor) and anchor.covariance:
                    blocks[row, : len(change), : len(change)] = (
                        change @ anchor.covariance @ change.T
                    )
        return blocks

    def items_at(self, values: Floats, covariances: Floats) -> list[Item]:
        """The entries with these values, on the user's metric."""
        items: dict[int, Item] = {}
        counts = self.entries.answers.sum(axis=1).tolist()
        for part in self.families:
            family, change = part.family, part.family.jacobian(*self.metric)
            moved = family.rescaled(part.values(values), *self.metric).tolist()
            blocks = change @ covariances[part.items, : len(change), : len(change)] @ change.T
            for row, own, block in zip(part.items.tolist(), moved, blocks, strict=True):
                info, group, anchor = self.entries.listed[row]
                known = anchor or info
                # A status is that of one sitting: last year's pretest item is scored now.
                lasting = tuple(pair for pair in known.attributes if pair[0] != STATUS)
                kind = info.type or known.type
                options = info.options or known.options
                items[row] = Item(
                    *(info.name, family, tuple(own), kind),
                    options or (self.settings.options if kind != "CR" else None),
                    *(group, counts[row], as_rows(block)),
                    info.full_credit or known.full_credit,
                    merged(lasting, info.attributes),
                )
        for row, variance in enumerate(self.variances_at(values)[: len(self.entries.passages)]):
            if name := self.entries.passages[row]:
                items[row] = items[row]._replace(passage=Passage(name, float(variance)))
        return [items[row] for row in range(self.n_items)]

    def groups_at(self, values: Floats) -> tuple[Group, ...]:
        (unit, origin), rows = self.metric, values[self.n_items :, :GROUP_WIDTH].tolist()
        return tuple(
            group._replace(mean=unit * mean + origin, sd=unit * sd, shape=(skew, peak))
            for group, (mean, sd, skew, peak) in zip(self.groups, rows, strict=True)
        )

    def columns_at(self, values: Floats) -> dict[str, Floats]:
        """Each reported column on the user's metric, over the rows of values."""
        table: dict[str, Floats] = {}
        for part in self.families:
            moved = part.family.rescaled(part.values(values), *self.metric)
            for name, cells in part.family.columns(moved).items():
                table.setdefault(name, np.full(len(values), np.nan))[part.items] = cells
        groups = np.array([group.values for group in self.groups_at(values)])
        for name, cells in zip(ability.VALUE_NAMES, groups.T, strict=True):
            table.setdefault(name, np.full(len(values), np.nan))[self.n_items :] = cells
        return table | ({PASSAGE_VARIANCE: self.variances_at(values)} if self.passages else {})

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
        """The parameter through which a constraint on this one is met."""
        derived = parameter == "difficulty" and (self.columns_of(parameter) < 0).all()
        return "intercept" if derived else parameter

    def cells(self, parameter: str, selectors: Sequence[object]) -> tuple[Integers, Integers]:
        """The rows and columns of a parameter in the selected items or groups."""
        columns = self.columns_of(self.stand_in(parameter))
        of_groups = bool((columns[self.n_items :] >= 0).any())
        names, first = (self._group_names, self.n_items) if of_groups else (self._item_names, 0)
        rows = first + np.sort(names.select(selectors))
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
    def _item_names(self) -> Names:
        infos = self.entries.recoding.entries
        return Names("item", [info.name for info in infos], [info.type for info in infos])

    @cached_property
    def _group_names(self) -> Names:
        return Names("group", [group.name for group in self.groups])


def specify(
    curve: str | Family,
    entries: ItemVersions,
    totals: AnswerCounts,
    settings: Settings,
    populations: Sequence[Group] = (),
) -> Model:
    """The model `curve` for the entries that have no anchor. The groups start at `populations`."""
    members: dict[Family, list[int]] = {}
    widest = entries.recoding.categories
    for row, pair in enumerate(zip(entries.listed, entries.categories.tolist(), strict=True)):
        members.setdefault(_family(*pair, widest, curve), []).append(row)
    families = tuple(Part(family, np.array(rows)) for family, rows in members.items())
    last = max(len(family.value_names) for family in members)
    width = max(GROUP_WIDTH, last + bool(entries.passages))
    count = len(entries.listed)
    start = np.zeros((count + len(totals.group_names), width))
    start[count:, 1] = 1.0
    for family, rows in families:
        constants = {}
        if "chance" in family.constants:
            constants["chance"] = _chances([entries.listed[row] for row in rows], family, settings)
        own = family.starts(entries.proportions[rows, : family.categories], **constants)
        start[rows, : own.shape[1]] = own
    anchored, metric = np.zeros(len(start), bool), Metric()
    if settings.anchors is not None:
        anchored[:count] = [entry.anchor is not None for entry in entries.listed]
        metric = Metric.of(settings.anchors)
        for family, rows in families:
            if known := [e.anchor.values for row in rows if (e := entries.listed[row]).anchor]:
                moved = family.rescaled(np.array(known), *metric.inverse)
                start[rows[anchored[rows]], : moved.shape[1]] = moved
    if entries.passages:
        brought = [
            e.anchor.passage for e in reversed(entries.listed) if e.anchor and e.anchor.passage
        ]
        variances = {"": 0.0} | {each.name: each.variance / metric.unit**2 for each in brought}
        start[:count, last] = [variances.get(name, VARIANCE.start) for name in entries.passages]
    for row, group in enumerate(populations, start=count):
        start[row, :GROUP_WIDTH] = group.values
        start[row, :2] = (group.mean - metric.origin) / metric.unit, group.sd / metric.unit
    groups = tuple(_groups(totals))
    return Model(model_name(curve), entries, groups, families, start, anchored, settings, metric)


def _groups(totals: AnswerCounts) -> Iterator[Group]:
    item_groups: dict[str, list[str]] = {}
    for group, item_group in totals.subgroups:
        item_groups.setdefault(group, []).append(item_group)
    for name, people in zip(totals.group_names, totals.people.tolist(), strict=True):
        own, *others = item_groups.get(name, [name])
        yield Group(name, n=people, item_group=None if others or own == name else own)


def _family(entry: ItemVersion, categories: int, widest: int, curve: str | Family) -> Family:
    if entry.anchor:
        return entry.anchor.family
    if entry.info.model:
        family = family_of_its_own(entry.info.name, entry.info.model, categories, curve)
    else:
        family = family_for(curve, entry.info.type, categories)
    if categories > 2 and family.parameters[-1].common:
        # Items that share their thresholds share their top score, whether or not anyone got it.
        return family_named(family.name, min((entry.info.points or widest) + 1, widest))
    return family


def _chances(entries: list[ItemVersion], family: Family, settings: Settings) -> Floats:
    if settings.chance is not None:
        return np.full(len(entries), float(settings.chance))
    options = [entry.info.options or settings.options for entry in entries]
    pairs = zip(entries, options, strict=True)
    if unknown := [entry.info.name for entry, count in pairs if not count and not entry.anchor]:
        raise OgiveError(
            f"The {family.name} needs the number of options of {listing(unknown, 4)}. Give "
            "options=4 (--options 4), or an options column in the item sheet."
        )
    return 1.0 / np.array([count or 1 for count in options], dtype=float)
