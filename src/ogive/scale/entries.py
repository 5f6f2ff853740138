"""The entries of a Scale."""

import math
from collections.abc import Mapping, Sequence
from itertools import chain, count
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats, Integers
from ogive.common.names import Names
from ogive.data.columns import as_name
from ogive.data.headers import standardised
from ogive.data.responses import (
    CREDIT_ALL,
    ONE_GROUP,
    SCORED,
    STATUS,
    Attributes,
    ItemInfo,
    merged,
    status_in,
)
from ogive.data.tables import read_table
from ogive.data.worth import credit_for
from ogive.errors import OgiveError, listing
from ogive.models import ability
from ogive.models.family import Family

Grouping = str | PathLike[str] | Mapping[str, object] | pd.DataFrame
"""An attribute's name; or the items' labels, as `dimensions` gives them."""

NAMED_BY_POSITION = ("named_by", "position")
"""The attribute of an item whose table gave it no name."""

PASSAGE_COLUMNS = ("passage", "testlet")
PASSAGE_VARIANCE = "passage_variance"
MODELLED_PASSAGE = "passage_effect"
"""The column that says whose variance that is, where neither `passage` nor `testlet` does."""

FIRST_SITTING = "1"
"""What a fit calls its responses in the Scale's history."""

BETWEEN_GROUPS = " | "
"""In a table's column `left_out`, which lists the item groups in which an item does not count."""


class Passage(NamedTuple):
    """Its items depend on θ + γ, where each person's γ for it is drawn from N(0, variance)."""

    name: str
    variance: float

    def rescaled(self, unit: float) -> "Passage":
        return Passage(self.name, unit**2 * self.variance)


class Item(NamedTuple):
    """A calibrated item."""

    name: str
    family: Family
    values: tuple[float, ...]
    """In the order of `family.value_names`."""
    type: str | None = None
    options: int | None = None
    group: str | None = None
    """The one item group that this version of the item is for; None for every other."""
    n: float | None = None
    """How many answers it was calibrated on."""
    covariance: tuple[tuple[float, ...], ...] | None = None
    """Of its `family.parameters`, on this Scale's metric. Without one, the values are exact."""
    full_credit: int | None = None
    """The score that counts as 1, where anything less counts as 0."""
    attributes: Attributes = ()
    passage: Passage | None = None
    """Where its effect is modelled. The `values` then give the curve over θ + γ."""
    independent_values: tuple[float, ...] | None = None
    """The `values` that the same answers gave with every item taken as independent."""

    @property
    def status(self) -> str:
        return status_in(self.attributes) or SCORED

    def with_status(self, status: str) -> "Item":
        return self._replace(attributes=merged(self.attributes, ((STATUS, status),)))


class Uncalibrated(NamedTuple):
    """A dropped or credit-all item of which there are no parameters."""

    name: str
    status: str
    points: int

    @classmethod
    def of(cls, item: ItemInfo) -> "Uncalibrated":
        points = item.points or 1
        credit = credit_for(item, points) if item.status == CREDIT_ALL else points
        return cls(item.name, str(item.status), credit)


class ItemInSitting(NamedTuple):
    """An item in one sitting."""

    sitting: str
    item: str
    status: str
    n: float = 0.0
    p: float | None = None
    """The mean score, as a share of the points."""
    displacement: float | None = None
    """Of an anchor: how much harder it was than the bank said, in logits."""
    renewed: bool = False


class Rater(NamedTuple):
    """A rater in one sitting, who marks an ability θ as an average one marks θ − severity."""

    name: str
    severity: float
    se: float
    n: int
    sitting: str

    def rescaled(self, unit: float) -> "Rater":
        return self._replace(severity=unit * self.severity, se=unit * self.se)


class Group(NamedTuple):
    """The ability distribution of a group."""

    name: str = ONE_GROUP
    mean: float = 0.0
    sd: float = 1.0
    n: float | None = None
    shape: tuple[float, float] = (0.0, 0.0)
    """Skew and peak, as in `models.ability`; zeros for a normal distribution."""
    item_group: str | None = None
    """Whose versions of the items it took, where that is not its own name."""
    independent: tuple[float, ...] | None = None
    """The mean and SD that go with the items' `independent_values`."""

    @classmethod
    def of(cls, name: str, values: Sequence[float], n: float) -> "Group":
        """From a row that starts with the `values`."""
        return cls(name, values[0], values[1], n, (values[2], values[3]))

    def rescaled(self, unit: float, origin: float) -> "Group":
        pair = self.independent
        pair = pair and (unit * pair[0] + origin, unit * pair[1])
        return self._replace(mean=unit * self.mean + origin, sd=unit * self.sd, independent=pair)

    @property
    def values(self) -> tuple[float, ...]:
        return (self.mean, self.sd, *self.shape)

    def node_weights(self, theta: Floats) -> Floats:
        """Its share at each of some equally spaced abilities."""
        return ability.node_weights(np.array([self.values]), theta)[0]

    def quadrature(self, reach: float, count: int) -> tuple[Floats, Floats]:
        """Abilities up to `reach` SDs from the mean, and its share at each."""
        theta = self.mean + self.sd * np.linspace(-reach, reach, count)
        return theta, self.node_weights(theta)


class LongTest(NamedTuple):
    """What the calibration of a long test showed beyond its curves. Short tests from it use it."""

    shares: tuple[float, ...]
    """The lowest and the highest share of all points that anyone had."""
    loadings: Mapping[str, tuple[float, ...]]
    """Each item's row of a `FactorModel`; empty where θ explains the answers."""
    width: float = 1.0
    """What that model's SDs must be multiplied by, for its intervals to hold people left out."""


class MarkedForm(NamedTuple):
    """The form on which a Scale's cuts were set as sums."""

    items: tuple[str, ...]
    marks: tuple[float, ...]
    percentages: tuple[float, ...] = ()
    """Of its points, where the marks were given so."""


class Linking(NamedTuple):
    """What the choice of common items leaves uncertain, in θ, by a jackknife over passages."""

    error: float | None
    """Of the population's mean against the earlier Scale, if there is one."""
    df: float
    pulls: Mapping[str, tuple[float, ...]] = {}
    """Of a joint fit: how each passage moves each group. The error of a difference between two
    groups is the distance between their pulls."""
    inherited: float = 0.0
    """What the links before this one left in the anchors' own values."""
    held: tuple[str, ...] = ()
    """The items that kept those values. All others carry this link's error too."""

    @property
    def of_trend(self) -> float:
        """The `error`; or else that of the last group against the first."""
        rows = [*self.pulls.values()]
        return math.dist(rows[0], rows[-1]) if self.error is None else self.error

    def rescaled(self, unit: float) -> "Linking":
        pulls = {group: tuple(unit * pull for pull in row) for group, row in self.pulls.items()}
        error = self.error and unit * self.error
        return Linking(error, self.df, pulls, unit * self.inherited, self.held)


class Provenance(NamedTuple):
    """What a Scale remembers of how it was made, as plain data. It holds no key and no answer."""

    reading: Mapping[str, Any] = {}
    """The `rules` by which the responses were read."""
    estimation: Mapping[str, Any] = {}
    """The keywords of `fit` that would estimate it again."""
    samples: tuple[str, ...] = ()
    """A fingerprint of each set of responses that it was calibrated on."""
    left_out: tuple[tuple[str, str], ...] = ()
    """(item, item group) where the group's own version was set aside, so that it has none."""
    item_groups: tuple[str, ...] = ()
    """Those of the calibration, where they were not its groups."""
    uncalibrated: tuple[Uncalibrated, ...] = ()
    history: tuple[ItemInSitting, ...] = ()
    long_test: LongTest | None = None
    linking: Linking | None = None
    marked_form: MarkedForm | None = None
    settled_leaks: tuple[tuple[str, str], ...] = ()
    """(item, the sitting in which it seemed leaked), where it has since been released."""
    fidelity: float = 1.0
    """The squared correlation of the fitted dimension with the true one; low for a weak test."""
    raters: tuple[Rater, ...] = ()
    """The latest last."""


class Batch(NamedTuple):
    """The items of one family, as arrays."""

    family: Family
    positions: Integers
    values: Floats


def number_passages(names: Sequence[str]) -> Integers:
    """For each item, its passage in the order of their first items; −1 where the name is empty."""
    numbers = {name: k for k, name in enumerate(dict.fromkeys(filter(None, names)))}
    return np.array([numbers.get(name, -1) for name in names], np.int64)


def beside(bank: Sequence[Item], items: Sequence[Item]) -> list[Item]:
    """The items as they join a bank. A passage is the bank's if they share an item, and otherwise
    a new one, also where forms have numbered theirs alike. The attribute that names the bank's
    passages follows, since blueprints go by it.
    """
    known = {item.name: item.passage for item in bank if item.passage}
    taken = {passage.name for passage in known.values()}
    joined = {i.passage.name: known[i.name] for i in items if i.passage and i.name in known}
    for passage in (item.passage for item in items):
        if passage and passage.name not in joined:
            names = chain([passage.name], (f"{passage.name} ({k})" for k in count(2)))
            taken.add(name := next(name for name in names if name not in taken))
            joined[passage.name] = passage._replace(name=name)
    column = passage_column(bank)

    def moved(item: Item, passage: Passage) -> Item:
        is_named_so = as_name(dict(item.attributes).get(column or "")) == passage.name
        label = ((column, passage.name),) if column and not is_named_so else ()
        return item._replace(passage=passage, attributes=merged(item.attributes, label))

    return [moved(i, joined[i.passage.name]) if i.passage else i for i in items]


def passage_column(items: Sequence[Item]) -> str | None:
    """The attribute that holds the names of the modelled passages, if one does."""
    members = [item for item in items if item.passage]
    names = [item.passage.name for item in items if item.passage]
    columns = dict(members[0].attributes) if members else {}
    return next((c for c in columns if attribute_values(members, c).tolist() == names), None)


def passage_names(items: Sequence[Item | ItemInfo]) -> list[str]:
    """Each item's passage or testlet, as its attributes have it; empty where it has none."""
    known = Names("item attribute", {name for item in items for name, _ in item.attributes})
    column = next(filter(None, map(known.find, PASSAGE_COLUMNS)), None)
    return attribute_values(items, column).tolist() if column else [""] * len(items)


def refuse_unnamed(items: Sequence[Item]) -> None:
    """The first rows of two tables need not be the same item."""
    if unnamed := [item.name for item in items if NAMED_BY_POSITION in item.attributes]:
        raise OgiveError(
            f"The items {listing(unnamed, 3)} come from a table without names, so they cannot serve"
            " as anchors. Give that table a column 'item' with their names, and read it again."
        )


def as_rows(matrix: Floats) -> tuple[tuple[float, ...], ...]:
    """A covariance as an Item holds it: symmetric to the last digit, since one half is saved."""
    return tuple(map(tuple, ((matrix + matrix.T) / 2).tolist()))


def in_batches(items: Sequence[Item]) -> tuple[Batch, ...]:
    members: dict[Family, list[int]] = {}
    for position, item in enumerate(items):
        members.setdefault(item.family, []).append(position)
    return tuple(
        Batch(family, np.array(positions), np.array([items[p].values for p in positions], float))
        for family, positions in members.items()
    )


def labels_in(grouping: object) -> dict[str, str] | None:
    """Each item's label, from a table of item and cluster, its file or a mapping; else None."""
    is_file = isinstance(grouping, PathLike) or str(grouping).lower().endswith((".csv", ".xlsx"))
    if isinstance(grouping, pd.DataFrame) or is_file:
        columns = {"item": (), "cluster": ("passage", "testlet", "subscale")}
        table = read_table(grouping, text=["item"])
        table = standardised(table, columns, columns, "table of clusters").dropna(subset="cluster")
        grouping = dict(zip(table["item"], table["cluster"], strict=True))
    if not isinstance(grouping, Mapping):
        return None
    return {as_name(item): as_name(label) for item, label in grouping.items()}


def attribute_values(items: Sequence[Item | ItemInfo], attribute: object) -> np.ndarray:
    """Each item's value of an attribute, its `type` or a Grouping, as text: empty for none."""
    if (labels := labels_in(attribute)) is not None:
        found = Names("item", labels).match([item.name for item in items])
        if not any(found):
            raise OgiveError(
                f"The clusters are of other items: {listing(labels)}. Check the names."
            )
        return np.array([labels[name] if name else "" for name in found], object)
    described = [({"type": i.type} if i.type else {}) | dict(i.attributes) for i in items]
    name = Names("item attribute", (name for own in described for name in own)).one(attribute)
    return np.array([as_name(own.get(name, "")) for own in described], object)
