"""Scored responses, stored by answer so that items not given cost nothing."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ogive.common.arrays import Floats, Integers
from ogive.common.display import Printable, Section
from ogive.common.jit import kernel
from ogive.common.names import Names
from ogive.common.threads import map_slices
from ogive.data.worth import LOWEST, Attributes, marks_table
from ogive.errors import OgiveError, listing
from ogive.roles.names import RATERS, describes_persons, is_named
from ogive.roles.persons import describe
from ogive.roles.table import (
    CATEGORY,
    COVARIATES,
    IGNORED,
    ITEM,
    POSSIBLE_WEIGHT,
    SURVEY_WEIGHT,
    ColumnRole,
    ColumnTable,
)

ONE_GROUP = "all"
_MOST_ITEMS_COMPARED = 1000

RULES = (
    *("omitted", "not_reached", "not_administered", "blank", "derive_not_reached"),
    *("omitted_as", "not_reached_as", "coding", "weight", "frequency", "group", "item_group"),
    *("columns", "blank_mark", "rater", "points"),
)
"""The keywords of `read` that a Scale keeps, since they would change a later result."""

STATUS = "status"
SCORED, PRETEST, DROPPED, CREDIT_ALL = STATUSES = ("scored", "pretest", "dropped", "credit-all")
WITHDRAWN = (DROPPED, CREDIT_ALL)
"""The statuses of items whose answers say nothing of ability."""
# From so many answers on, a person's are copied as one piece.
_LONG_ROW = 500


def status_in(attributes: Attributes) -> str | None:
    """One of the STATUSES; or None where none is stated, which counts as scored."""
    return str(dict(attributes).get(STATUS, "")) or None if attributes else None


def merged(attributes: Attributes, newer: Attributes) -> Attributes:
    return tuple(dict(attributes + newer).items()) if attributes and newer else attributes or newer


class ItemInfo(NamedTuple):
    """What is known of an item before it is fitted."""

    name: str
    type: str | None = None
    """MC, CR, or None where it is not known."""
    options: int | None = None
    key: tuple[str, ...] = ()
    points: int | None = None
    """A ceiling on the score. The categories come from the data."""
    model: str | None = None
    full_credit: int | None = None
    """The score that was recoded as 1, where anything less became 0."""
    attributes: Attributes = ()
    task: str | None = None
    rater: str | None = None
    """Where the item stands for the marks that this rater gave on that `task`."""

    @property
    def status(self) -> str | None:
        return status_in(self.attributes)


def withdrawn_among(items: Iterable[ItemInfo]) -> dict[int, ItemInfo]:
    return {k: item for k, item in enumerate(items) if item.attributes and item.status in WITHDRAWN}


class Choices(NamedTuple):
    """The raw answers behind the scores, where a key was applied."""

    chosen: Integers
    """For each answer, its position in `labels`; −1 where no option was chosen."""
    labels: tuple[str, ...]


@dataclass(frozen=True, repr=False, eq=False)
class Responses(Printable):
    """Who gave which answer to which item. `persons` has the columns that describe them."""

    # Person p's answers are entries starts[p] to starts[p + 1] of item_index and scores.
    starts: NDArray[np.int64]
    item_index: Integers
    """Of the type that `index_type` gives."""
    scores: NDArray[np.int8]
    items: tuple[ItemInfo, ...]
    ids: pd.Series | None = None
    """Named after its column."""
    weights: Floats | None = None
    """Sampling weights, as given."""
    frequencies: Floats | None = None
    """How many people each row stands for."""
    group_index: NDArray[np.int32] | None = None
    group_names: tuple[str, ...] = (ONE_GROUP,)
    item_group_index: NDArray[np.int32] | None = None
    """Whose versions of the items each person takes, where that is not their group's."""
    item_group_names: tuple[str, ...] = ()
    persons: pd.DataFrame | None = None
    """The columns that describe persons."""
    choices: Choices | None = None
    scoring: "Responses | None" = None
    """The same people as scoring sees them, where that differs from calibration."""
    missing: Mapping[str, int] = field(default_factory=dict)
    """How many cells were `omitted`, `not_reached`, `not_administered`, or `blank` with nothing to
    say which of those."""
    unanswered: "Responses | None" = None
    """The cells that were omitted or not reached, under the items as they were read. Their score is
    1 if not reached, plus 2 if they count as wrong answers."""
    set_aside: Mapping[str, str] = field(default_factory=dict)
    """Items that were left out, each with the reason."""
    remarks: tuple[str, ...] = ()
    """What reading found and did, in sentences."""
    roles: Mapping[str, ColumnRole] = field(default_factory=dict)
    """The source's columns as reading left them, when it had told items from the rest."""
    origin: Any = None
    """The cells as they were read, so that other keywords or a Scale can mark them anew."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The arguments of `read` that would repeat it."""
    read_from: tuple[Path, ...] = ()
    """The files that were read, which no output may replace."""
    from_long_table: bool = False
    """Whether the source had a row for each answer."""
    credit: Mapping[str, NDArray[np.int8]] = field(default_factory=dict)
    """For each credit-all item, each person's points: all of them, if they were given it."""

    @property
    def n_persons(self) -> int:
        return len(self.starts) - 1

    @property
    def n_items(self) -> int:
        return len(self.items)

    @cached_property
    def item_names(self) -> tuple[str, ...]:
        return tuple(item.name for item in self.items)

    @cached_property
    def has_raters(self) -> bool:
        return any(item.rater for item in self.items)

    @cached_property
    def groups(self) -> NDArray[np.int32]:
        """Each person's position in `group_names`."""
        return np.zeros(self.n_persons, np.int32) if self.group_index is None else self.group_index

    @property
    def rules(self) -> dict[str, Any]:
        """Those of the `settings` that are RULES."""
        rules = {k: self.settings[k] for k in RULES if self.settings.get(k, "none") != "none"}
        # A Scale lists its items anyway.
        pairs = [pair for pair in rules.pop("columns", ()) if not pair.endswith(f"={ITEM}")]
        return rules | ({"columns": pairs} if pairs else {})

    @cached_property
    def column_table(self) -> ColumnTable:
        if self.persons is None:
            return ColumnTable(self.roles)
        return describe(self.persons, self.roles, self._scores_of)

    @property
    def columns(self) -> pd.DataFrame:
        """Each `column` of the source, its `role`, the `reason`, and whether it was `stated`."""
        return self.column_table.to_frame()

    @property
    def notes(self) -> tuple[str, ...]:
        """What reading found and did, in sentences."""
        notes = [*self.remarks, *[str(self.column_table)] * (self.persons is not None)]
        weight = self.column_table.first(SURVEY_WEIGHT, POSSIBLE_WEIGHT)
        if weight and self.weights is None and "weight" not in self.settings:
            notes.append(
                f"No weights were applied in reading. To use {weight!r}, name it (weight=,"
                " --weight)."
            )
        table = self.column_table
        unused = [] if "rater" in self.settings else table.having(IGNORED, *COVARIATES)
        if rater := next((header for header in unused if is_named(RATERS, header)), None):
            notes.append(f"Raters are not allowed for. To do so, name {rater!r} (rater=, --rater).")
        elif (self.scores[:1000] > 1).sum() > len(self.scores[:1000]) / 4:
            # Under single marking nothing tells markers from classes, so this only hints.
            kinds = (IGNORED, CATEGORY) if self.from_long_table else (CATEGORY,)
            unknown = [h for h in unused if table[h].role in kinds and not describes_persons(h)]
            if unknown and LOWEST not in dict(self.items[0].attributes):
                notes.append(f"If raters stand in {listing(unknown, 3)}, say so (rater=, --rater).")
        return tuple(notes)

    def _scores_of(self, rows: Integers) -> Floats:
        """Items × persons; or, of a very long test, only each person's mean score."""
        some = self.take(rows)
        marks = marks_table(self.items)
        cells = some.scores if marks is None else marks[some.item_index, some.scores]
        if self.n_items <= _MOST_ITEMS_COMPARED:
            matrix = np.full((self.n_items, len(rows)), np.nan)
            matrix[some.item_index, some.owners] = cells
            return matrix
        sums = np.diff(np.append(0, cells.cumsum(dtype=float))[some.starts])
        return (sums / np.where(some.n_answers, some.n_answers, np.nan))[None]

    @cached_property
    def n_answers(self) -> Integers:
        """How many answers each person gave."""
        return np.diff(self.starts)

    @cached_property
    def head_counts(self) -> Floats:
        """How many people each row adds to the sample: none for a row without answers."""
        present = self.n_answers > 0
        if self.weights is not None:
            present &= self.weights > 0
        return np.where(present, 1.0 if self.frequencies is None else self.frequencies, 0.0)

    @cached_property
    def case_weights(self) -> Floats:
        """Frequencies times sampling weights, scaled to sum to the number of people."""
        if self.weights is None:
            return self.head_counts
        weighted = self.head_counts * self.weights
        return weighted * (self.head_counts.sum() / (weighted.sum() or 1.0))

    @property
    def owners(self) -> Integers:
        """Each answer's person."""
        return np.arange(self.n_persons).repeat(self.n_answers)

    def mean_scores(self) -> Floats:
        """Each person's; 0 for one without answers."""

        def add_up(rows: slice) -> Integers:
            starts = self.starts[rows.start : rows.stop + 1]
            # A slice at a time, since NumPy widens all that it is to add.
            scores = np.append(self.scores[starts[0] : starts[-1]], np.int8(0))
            return np.add.reduceat(scores, starts[:-1] - starts[0], dtype=np.int32)

        sums = np.hstack(map_slices(add_up, self.n_persons, len(self.scores)))
        return sums * (self.n_answers > 0) / self.n_answers.clip(min=1)

    def tally(self, weights: Floats) -> Floats:
        """The weight of the answers in each group, item and category."""
        shape = (len(self.group_names), self.n_items, max(int(self.scores.max(initial=0)), 1) + 1)

        def add_up(rows: slice) -> Floats:
            totals, starts = np.zeros(shape), self.starts[rows.start : rows.stop + 1]
            _tally(starts, self.item_index, self.scores, self.groups[rows], weights[rows], totals)
            return totals

        return reduce(np.add, map_slices(add_up, self.n_persons, len(self.scores)))

    @property
    def person_columns(self) -> pd.DataFrame:
        """`persons`, or a table without columns."""
        return pd.DataFrame(index=range(self.n_persons)) if self.persons is None else self.persons

    def column(self, name: str) -> pd.Series:
        """A column that describes persons."""
        columns = {} if self.persons is None else {str(h): c for h, c in self.persons.items()}
        if (header := Names("column", columns).find(name)) is None:
            known = listing(columns) or "none"
            raise OgiveError(f"No column {name!r} describes the persons. Those that do: {known}.")
        return columns[header]

    def recoded(
        self, new_index: Integers, items: Sequence[ItemInfo], rows: Integers | None = None
    ) -> "Responses":
        """The answers under another list of items.

        `new_index` gives each item's new position, or −1 to drop it: one row for everyone, or a
        row for each group, unless `rows` gives each person's.
        """
        by_group = np.atleast_2d(new_index)
        if len(items) == self.n_items and (by_group == np.arange(self.n_items)).all():
            return replace(self, items=tuple(items), scoring=None)
        if rows is None and len(by_group) > 1:
            rows = self.groups

        def moved(values: Integers) -> tuple[Any, Any, Any]:
            same = np.arange(int(values.max(initial=0)) + 1, dtype=values.dtype)
            table = same[:, None].repeat(self.n_items, axis=1)
            cells = self.starts, self.item_index, values.view(f"u{values.itemsize}")
            return translated(cells, table, by_group, len(items), len(values), rows)

        starts, item_index, scores = moved(self.scores)
        choices = self.choices and self.choices._replace(
            chosen=moved(self.choices.chosen + 1)[2] - 1
        )
        return replace(
            self,
            starts=starts,
            item_index=item_index,
            scores=scores,
            items=tuple(items),
            choices=choices,
            scoring=None,
        )

    def take(self, rows: Integers) -> "Responses":
        """The answers, weights and groups of some persons, in the order of `rows`."""
        starts = np.append(0, self.n_answers[rows].cumsum())
        cells: tuple[Any, Any] = self.item_index, self.scores
        if starts[-1] > _LONG_ROW * len(rows):
            spans = [slice(*self.starts[row : row + 2]) for row in rows]
            item_index, scores = (np.concatenate([each[s] for s in spans]) for each in cells)
        else:
            answers = (self.starts[rows] - starts[:-1]).repeat(np.diff(starts))
            answers += np.arange(starts[-1])
            item_index, scores = (each[answers] for each in cells)
        return Responses(
            starts,
            item_index,
            scores,
            self.items,
            weights=None if self.weights is None else self.weights[rows],
            frequencies=None if self.frequencies is None else self.frequencies[rows],
            group_index=None if self.group_index is None else self.group_index[rows],
            group_names=self.group_names,
            item_group_index=None if self.item_group_index is None else self.item_group_index[rows],
            item_group_names=self.item_group_names,
        )

    def matrix(self) -> NDArray[np.int8]:
        """Persons × items, with −1 where an item was not given."""
        scores = np.full((self.n_persons, self.n_items), -1, np.int8)
        owners = np.arange(self.n_persons, dtype=np.int32).repeat(self.n_answers)
        scores[owners, self.item_index] = self.scores
        return scores

    def to_frame(self) -> pd.DataFrame:
        """Persons × items, with NaN where an item was not given."""
        matrix = np.where((scores := self.matrix()) < 0, np.nan, scores)
        return pd.DataFrame(matrix, index=self.ids, columns=self.item_names)

    def sections(self) -> Iterable[Section]:
        yield f"{self.n_persons:,} persons, {self.n_items:,} items, {len(self.scores):,} answers."
        yield from self.notes


def in_both_versions(data: Responses, change: Callable[[Responses], Responses]) -> Responses:
    """A change to the answers as calibration sees them, and as scoring does."""
    changed = change(data)
    return changed if data.scoring is None else replace(changed, scoring=change(data.scoring))


def under(data: Responses, items: Sequence[ItemInfo]) -> Responses:
    """The answers to `items`, matched by name."""
    position = {item.name: k for k, item in enumerate(items)}
    names = Names("item", position).match(data.item_names)
    new_index = np.array([-1 if name is None else position[name] for name in names])
    return in_both_versions(data, lambda version: version.recoded(new_index, items))


def translated(
    cells: tuple[Integers, Integers, Integers],
    values: Integers,
    new_index: Integers | Sequence[int],
    n_items: int,
    most: int,
    rows: Integers | None = None,
) -> tuple[NDArray[np.int64], Integers, Any]:
    """From the starts, items and tokens of cells: the starts, `new_index[row, item]` and
    `values[token, item]` of those, at `most` so many, where neither is negative.

    Everyone has the first row, unless `rows` gives each person's.
    """
    starts = np.zeros(len(cells[0]), np.int64)
    rows = np.zeros(len(starts) - 1, np.int32) if rows is None else rows.astype(np.int32)
    items, kept = np.empty(most + 1, index_type(n_items)), np.empty(most + 1, values.dtype)
    tables = values, np.array(new_index, np.int32, order="C", ndmin=2)
    _translate(*cells, rows, *tables, starts, items, kept)
    return starts, items[: starts[-1]], kept[: starts[-1]]


def item_sets(data: Responses, persons: Integers) -> Integers:
    """A number for each of `persons`, from 0 up, which those who answered the same items share."""
    if (data.n_answers == data.n_items).all():
        return np.zeros(len(persons), np.intp)
    # Sums of random keys tell sets of items apart.
    keys = np.random.default_rng(0).integers(2**64, size=data.n_items, dtype=np.uint64)
    sums = np.zeros(data.n_persons, np.uint64)
    _add_keys(data.starts, data.item_index, keys, sums)
    return pd.factorize(sums[persons])[0]


def index_type(n_items: int) -> type[np.integer[Any]]:
    """Two bytes an answer, where they are enough."""
    return np.uint16 if n_items <= 2**16 else np.uint32


@kernel
def _tally(
    starts: Integers,
    item_index: Integers,
    scores: Integers,
    groups: Integers,
    weights: Floats,
    totals: Floats,
) -> None:
    for person in range(len(groups)):
        group, weight = np.uint64(groups[person]), weights[person]
        for answer in range(np.uint64(starts[person]), np.uint64(starts[person + 1])):
            totals[group, item_index[answer], np.uint8(scores[answer])] += weight


@kernel
def _translate(
    starts: Integers,
    item_index: Integers,
    tokens: Integers,
    rows: Integers,
    values: Integers,
    new_index: Integers,
    new_starts: Integers,
    new_items: Integers,
    kept: Integers,
) -> None:
    # Writing every cell and stepping on only if it is kept spares a branch that cannot be
    # predicted, and is why the outputs have a place to spare.
    written = np.uint64(0)
    for person in range(len(rows)):
        positions = new_index[rows[person]]
        for cell in range(np.uint64(starts[person]), np.uint64(starts[person + 1])):
            item = item_index[cell]
            position, value = positions[item], values[tokens[cell], item]
            new_items[written], kept[written] = position, value
            written += np.uint64((position | value) >= 0)
        new_starts[person + 1] = written


@kernel
def _add_keys(starts: Integers, item_index: Integers, keys: Integers, sums: Integers) -> None:
    for person in range(len(sums)):
        total = np.uint64(0)
        for answer in range(np.uint64(starts[person]), np.uint64(starts[person + 1])):
            total += keys[item_index[answer]]
        sums[person] = total
