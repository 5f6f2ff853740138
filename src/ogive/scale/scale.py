"""The Scale, which every verb makes or uses."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ogive.common.arrays import Floats, Integers
from ogive.common.display import Printable, Section
from ogive.common.files import SCALE_START, FilePath, refuse_to_replace
from ogive.common.names import Names, as_list
from ogive.data.request import ScaleRules, parts_of
from ogive.data.request.attributes import item_status
from ogive.data.responses import (
    CREDIT_ALL,
    SCORED,
    STATUS,
    WITHDRAWN,
    ItemInfo,
    Responses,
)
from ogive.data.worth import common_unit, credit_for, marks_table
from ogive.errors import OgiveError, listing
from ogive.models import ability
from ogive.models.family import SLOPE, Family
from ogive.scale.entries import (
    BETWEEN_GROUPS,
    MODELLED_PASSAGE,
    PASSAGE_VARIANCE,
    Batch,
    Group,
    Item,
    ItemInSitting,
    Passage,
    Provenance,
    Uncalibrated,
    as_rows,
    in_batches,
    number_passages,
    passage_names,
    refuse_unnamed,
)
from ogive.scale.leaks import leaks_in
from ogive.scale.storage import read_scale, write_scale
from ogive.scale.versions import GroupVersions

_LEADING_COLUMNS = ("slope", "difficulty", "intercept", "guess", "slip")
_TABLE_SUFFIX = re.compile(r"\.(csv|tsv|txt|xlsx?|ods|parquet|sav|gz|par)", re.IGNORECASE)


@dataclass(frozen=True, repr=False)
class Scale(Printable):
    """Calibrated items and the ability distributions of their groups. It holds no person's data.

    `items` and `groups` are tables made from `entries` and `populations`. An item that was freed
    for some groups has one entry for each version.
    """

    entries: tuple[Item, ...]
    populations: tuple[Group, ...] = (Group(),)
    provenance: Provenance = field(default=Provenance(), compare=False)
    reporting: tuple[float, float] | None = None
    """(centre, unit): scores are reported as centre + unit·θ."""
    cuts: tuple[tuple[str, float], ...] = ()
    """(level, the θ at which it starts), from the lowest."""

    def __post_init__(self) -> None:
        if not self.entries or not self.populations:
            raise OgiveError("A Scale needs at least one item and one group.")
        if len(set(self.item_names)) < len(self.entries):
            versions = Counter((item.name, item.group) for item in self.entries)
            if repeated := [name for (name, _), count in versions.items() if count > 1]:
                raise OgiveError(f"These items stand twice: {listing(repeated)}. Keep one of each.")
        for family, positions, values in self.batches:
            values.flags.writeable = False
            valid = np.isfinite(values).all(axis=1)
            if valid.all():
                valid = (family.probabilities(values, np.array([-30.0, 30.0])) >= 0).all((1, 2))
            if not valid.all():
                names = listing(self.entries[position].name for position in positions[~valid])
                raise OgiveError(
                    f"The {family.name} parameters of {names} are missing or give no "
                    "probabilities. Correct them."
                )
        for group in self.populations:
            if not (np.isfinite(group.values).all() and group.sd > 0):
                raise OgiveError(
                    f"Group {group.name} has mean {group.mean} and SD {group.sd}. "
                    "Give it a finite mean and a positive SD."
                )

    @classmethod
    def from_table(
        cls, source: Any, convention: str = "ogive", groups: Any = None, *, attributes: Any = ()
    ) -> "Scale":
        """A Scale from a table of item parameters: a DataFrame or a file.

        `convention` says what the columns mean: ogive, mirt, catR, catsim, robitzsch, iea, promis,
        TAM, winsteps, flexMIRT, bilog-normal or bilog-logistic.
        `groups` is a table with group, mean and sd. Without it, abilities are N(0, 1), or as in
        `abilities_in_reach` where the items are on a scale such as 500/100.
        `attributes` names columns that describe the items, but look like parameters or names.
        """
        from ogive.scale.exchange import read_items
        from ogive.scale.item_table import read_groups, with_passages

        items, left_out, own_groups = read_items(source, convention, attributes)
        scale = cls(with_passages(items), provenance=Provenance(left_out=left_out))
        groups = own_groups if groups is None else groups
        populations = (scale.abilities_in_reach,) if groups is None else read_groups(groups)
        return replace(scale, populations=populations)

    def to_table(self, convention: str = "ogive") -> pd.DataFrame:
        """The item parameters in a convention. A curve that it cannot express is refused.

        Other programs know no passages, so they get the items `without_passages`.
        """
        from ogive.scale.exchange import write_items

        scale = self if str(convention).casefold() == "ogive" else self.without_passages()
        return write_items(scale.entries, scale.columns(), scale.items, convention)

    @cached_property
    def batches(self) -> tuple[Batch, ...]:
        return in_batches(self.entries)

    @cached_property
    def item_names(self) -> tuple[str, ...]:
        """The name of each entry."""
        return tuple(item.name for item in self.entries)

    @property
    def group_names(self) -> tuple[str, ...]:
        return tuple(group.name for group in self.populations)

    @property
    def group_values(self) -> Floats:
        """Groups × the values of `models.ability`."""
        return np.array([group.values for group in self.populations], dtype=float)

    @cached_property
    def pooled(self) -> Group:
        """One distribution for everyone: the only group's, or a normal one that spans them all."""
        if len(self.populations) == 1:
            return self.populations[0]
        sizes = [group.n or 0.0 for group in self.populations]
        shares = sizes if all(sizes) else None
        means, sds = self.group_values[:, :2].T
        mean = float(np.average(means, weights=shares))
        variance = np.average(sds**2 + (means - mean) ** 2, weights=shares)
        return Group(mean=mean, sd=float(variance**0.5), n=sum(sizes) if shares else None)

    @property
    def abilities_in_reach(self) -> Group:
        """`pooled`; or, if that is nowhere near the items, a distribution that they would suit."""
        columns, everyone = self.columns(), self.pooled
        slopes = np.abs(columns["slope"])
        if not (usable := (slopes > 0) & np.isfinite(columns["difficulty"])).any():
            return everyone
        mean = float(np.median(columns["difficulty"][usable]))
        sd = float(SLOPE.start / np.median(slopes[usable]))
        is_near = abs(mean - everyone.mean) < 6 * max(everyone.sd, sd)
        return everyone if is_near and 1 / 6 < sd / everyone.sd < 6 else Group(mean=mean, sd=sd)

    @property
    def points(self) -> Integers:
        """Each entry's highest score."""
        points = np.empty(len(self.entries), np.int64)
        for family, positions, _ in self.batches:
            points[positions] = family.categories - 1
        return points

    @cached_property
    def marks(self) -> Floats:
        """Entries × categories: what each score adds to a sum score."""
        scores = np.minimum(np.arange(self.most_categories), self.points[:, None])
        table = marks_table(self.entries)
        return scores.astype(float) if table is None else np.take_along_axis(table, scores, axis=1)

    @cached_property
    def mark_unit(self) -> float:
        """Every sum score is a multiple of this: 1, unless some marks are no whole numbers."""
        if not (self.marks % 1).any():
            return 1.0
        return common_unit(self.marks, 2e-4, 10_000) or 0.01

    @cached_property
    def mark_steps(self) -> Integers:
        """The `marks` in that unit."""
        return np.asarray((self.marks / self.mark_unit).round(), np.int64)

    def expected_marks(self, theta: ArrayLike) -> Floats:
        """Entries × abilities: what each item is expected to add to a sum score."""
        return (self.marks[:, None] @ self.probabilities(theta))[:, 0]

    @property
    def most_categories(self) -> int:
        return max(batch.family.categories for batch in self.batches)

    def columns(self) -> dict[str, Floats]:
        """The parameter columns of the item table, with NaN where one does not apply."""
        table = {name: np.full(len(self.entries), np.nan) for name in _LEADING_COLUMNS}
        for family, positions, values in self.batches:
            for name, cells in family.columns(values).items():
                table.setdefault(name, np.full(len(self.entries), np.nan))[positions] = cells
        return table

    @property
    def items(self) -> pd.DataFrame:
        described: dict[str, Any] = {"item": self.item_names}
        for name in ("group", "type", "options"):
            cells = [getattr(item, name) for item in self.entries]
            if any(cells):
                described[name] = pd.array(cells, dtype="Int64") if name == "options" else cells
        described["model"] = [item.family.name for item in self.entries]
        described["n"] = _counts([item.n for item in self.entries])
        table = {**described, **self.columns()}
        if any(full := [item.full_credit for item in self.entries]):
            table["full_credit"] = pd.array(full, dtype="Int64")
        lost: dict[str, list[str]] = {}
        for name, group in self.provenance.left_out:
            lost.setdefault(name, []).append(group)
        shared = [None if item.group else lost.get(item.name) for item in self.entries]
        if any(shared):
            table["left_out"] = [groups and BETWEEN_GROUPS.join(groups) for groups in shared]
        attributes = pd.DataFrame([dict(item.attributes) for item in self.entries])
        table |= {k: cells for k, cells in attributes.items() if k not in table}
        if self.effects:
            names = [item.passage.name if item.passage else "" for item in self.entries]
            if names != passage_names(self.entries):
                table[MODELLED_PASSAGE] = [name or None for name in names]
            variances = np.array([*(passage.variance for passage in self.effects), np.nan])
            table[PASSAGE_VARIANCE] = variances[self.passage_index]
        return pd.DataFrame(table)

    @property
    def groups(self) -> pd.DataFrame:
        values = self.group_values if self.group_values[:, 2:].any() else self.group_values[:, :2]
        return pd.DataFrame(
            {
                "group": self.group_names,
                "n": _counts([group.n for group in self.populations]),
                **dict(zip(ability.VALUE_NAMES, values.T, strict=False)),
            }
        )

    @cached_property
    def passage_index(self) -> Integers:
        """Each entry's row of `passages`; −1 for one that stands alone."""
        return number_passages([item.passage.name if item.passage else "" for item in self.entries])

    @cached_property
    def effects(self) -> tuple[Passage, ...]:
        """The passages, each as its first entry has it."""
        found = {i.passage.name: i.passage for i in reversed(self.entries) if i.passage}
        return tuple(
            found[n] for n in dict.fromkeys(i.passage.name for i in self.entries if i.passage)
        )

    @cached_property
    def effect_variances(self) -> Floats:
        """For each entry, the variance of its passage's effect; 0 where that is negligible."""
        variances = np.array([*(passage.variance for passage in self.effects), 0.0])
        return (variances * (variances > 1e-6 * self.pooled.sd**2))[self.passage_index]

    @cached_property
    def has_passage_effects(self) -> bool:
        """Whether some answers hang together by more than ability."""
        return bool(self.effects) and bool(self.effect_variances.any())

    @property
    def passages(self) -> pd.DataFrame:
        """Each `passage` whose effect is modelled: its number of `items` and its `variance`."""
        sizes = Counter({i.name: i.passage.name for i in self.entries if i.passage}.values())
        rows = [(name, sizes[name], variance) for name, variance in self.effects]
        table = pd.DataFrame(rows, columns=["passage", "items", "variance"])
        return table.astype({"items": int, "variance": float})

    @property
    def general_share(self) -> float:
        """The share of the items' common variance that is ability's, and not the passages'."""
        squares, variance = self._steepness**2, self.pooled.sd**2
        return float(variance / (variance + np.average(self.effect_variances, weights=squares)))

    @cached_property
    def conditional(self) -> "Scale":
        """The items' curves over θ + γ, given which all answers are independent."""
        if not self.effects:
            return self
        return replace(self, entries=tuple(item._replace(passage=None) for item in self.entries))

    def without_passages(self) -> "Scale":
        """The Scale as a calibration that takes every item as independent would have it.

        Where that was not kept, as in a table, the curves are flattened by the passages' effects.
        Cuts that were set as marks move with the curves, so that the marks stay.
        """
        if not any(item.passage or item.independent_values for item in self.entries):
            return self
        entries, difficulties = (
            [],
            np.nan_to_num(self.columns()["difficulty"], nan=self.pooled.mean),
        )
        # A logistic curve is nearly a normal one of SD 1.7 / slope, to which the variance adds.
        units = np.sqrt(1.0 + self.effect_variances * (self._steepness / 1.7) ** 2)
        for item, unit, difficulty in zip(self.entries, units, difficulties, strict=True):
            values = item.independent_values or tuple(
                item.family.rescaled(np.array([item.values]), unit, difficulty * (1 - unit))[
                    0
                ].tolist()
            )
            entries.append(item._replace(values=values, passage=None, independent_values=None))
        groups = (
            g._replace(mean=g.independent[0], sd=g.independent[1], independent=None)
            if g.independent
            else g
            for g in self.populations
        )
        made = self.provenance._replace(estimation={**self.provenance.estimation, "passages": None})
        plain = replace(self, entries=tuple(entries), populations=tuple(groups), provenance=made)
        return replace(plain, cuts=self._cuts_on(plain))

    def _cuts_on(self, other: "Scale") -> tuple[tuple[str, float], ...]:
        """Where other curves of the same items expect the sums that the cuts were set as."""
        form = self.provenance.marked_form
        marked = np.flatnonzero(np.isin(self.item_names, form.items if form else []))
        if not (self.cuts and len(marked)):
            return self.cuts
        levels, cuts = zip(*self.cuts, strict=True)
        theta, _ = self.pooled.quadrature(10.0, 2001)
        sums = np.maximum.accumulate(other.take(marked).expected_marks(theta).sum(axis=0))
        moved = np.interp(self.take(marked).expected_marks(cuts).sum(axis=0), sums, theta)
        return tuple(zip(levels, moved.tolist(), strict=True))

    @cached_property
    def _steepness(self) -> Floats:
        """The size of each entry's slope. A user's curve counts as a steep one."""
        return np.nan_to_num(np.abs(self.columns()["slope"]), nan=2.5 / self.pooled.sd) + 1e-9

    def sharpness(self) -> Floats:
        """For each entry, one over the width in θ of the narrowest feature of its curves."""
        return self._steepness * self.points

    def probabilities(self, theta: ArrayLike) -> Floats:
        """Entries × categories × abilities. Categories that an item lacks have probability 0.

        For an item of a passage, they are the mean over the passage's effect.
        """
        nodes = np.atleast_1d(np.asarray(theta, dtype=float))
        if len(self.batches) == 1:
            return np.ascontiguousarray(self.curves_of(self.batches[0], nodes))
        table = np.zeros((len(self.entries), self.most_categories, len(nodes)))
        for batch in self.batches:
            table[batch.positions, : batch.family.categories] = self.curves_of(batch, nodes)
        return table

    def curves_of(self, batch: Batch, theta: Floats) -> Floats:
        """The `probabilities` of one of the `batches`. `theta` may have a row for each item."""
        family, positions, values = batch
        if not self.has_passage_effects:
            return family.probabilities(values, theta)
        # The trapezoid rule, with a step that follows both the normal density and the curves.
        sds = np.sqrt(self.effect_variances[positions])
        count = int(6.0 * np.hypot(1.0, (sds * self.sharpness()[positions]).max())) + 1
        places = np.linspace(-6.0, 6.0, 2 * min(count, 100) + 1)
        weights = np.exp(-(places**2) / 2)
        curves = (family.probabilities(values, theta + place * sds[:, None]) for place in places)
        return np.asarray(sum(map(np.multiply, weights / weights.sum(), curves)))

    def expected_scores(self, theta: ArrayLike) -> Floats:
        """Entries × abilities. For a binary item, the probability of a correct answer."""
        return np.einsum("ikq,k->iq", self.probabilities(theta), np.arange(self.most_categories))

    def node_weights(self, theta: Floats) -> Floats:
        """Each group's share at each of some equally spaced abilities: groups × abilities."""
        return ability.node_weights(self.group_values, theta)

    def population(self, name: object) -> Group:
        return self.by_group.population(name)

    @cached_property
    def by_group(self) -> GroupVersions:
        return GroupVersions(self.entries, self.populations, self.provenance)

    @property
    def varying(self) -> tuple[str, ...]:
        """The items that are not the same for everyone: freed, or left out for some."""
        return self.by_group.varying

    def versions(self, group: str | None) -> dict[str, int]:
        """For each item's name, the entry that holds in a group or item group; None for shared."""
        return self.by_group.entries_for(group)

    def select(self, items: Iterable[str] | None = None, group: str | None = None) -> "Scale":
        """The Scale of some items (names, types or patterns), or as it holds in one group."""
        entries, populations, provenance = self.entries, self.populations, self.provenance
        if group is not None:
            known = self.by_group
            is_only_item_group = not known.groups.find(group) and known.item_groups.find(group)
            populations = (self.pooled if is_only_item_group else self.population(group),)
            positions = sorted(self.versions(group).values())
            entries = tuple(entries[position]._replace(group=None) for position in positions)
            provenance = provenance._replace(left_out=())
        if items is not None:
            if not (selectors := as_list(items)):
                raise OgiveError("The list of items is empty. Name at least one.")
            others = [item.name for item in provenance.uncalibrated]
            kinds = [item.type for item in self.entries]
            names = Names("item", [*self.item_names, *others], kinds)
            if unknown := [word for word in selectors if not names.matching(word)]:
                raise OgiveError(f"The Scale lacks {listing(unknown)}. Check the names.")
            # An item that a group has no version of is no part of its test.
            chosen = dict.fromkeys(names.names[k] for k in names.select(selectors))
            order = {name: rank for rank, name in enumerate(chosen)}
            entries = tuple(
                sorted((i for i in entries if i.name in order), key=lambda i: order[i.name])
            )
            provenance = provenance._replace(
                uncalibrated=tuple(i for i in provenance.uncalibrated if i.name in order),
                history=tuple(use for use in provenance.history if use.item in order),
            )
        return replace(self, entries=entries, populations=populations, provenance=provenance)

    def take(self, positions: Iterable[int]) -> "Scale":
        return replace(self, entries=tuple(self.entries[k] for k in positions))

    def named_in(self, words: Iterable[str]) -> "Scale":
        """The Scale of the items that these words name, or name with a word before or after.

        The work follows the words, and not the size of the Scale. Without any, it is all of it.
        """
        names = {self.rules.names.find(w) or self._partly_named(w) for w in words} - {None}
        positions = sorted(k for name in names for k in self._entries.matching(name))
        return self.take(positions) if positions and not self.varying else self

    def _partly_named(self, word: str) -> str | None:
        return next(filter(None, map(self.rules.names.find, parts_of(word))), None)

    @cached_property
    def _entries(self) -> Names:
        return Names("item", self.item_names)

    def with_status(self, statuses: Mapping[str, str]) -> "Scale":
        """The Scale in which some items (names, types or patterns) have another status."""
        items = self.rules.items
        names = Names("item", [item.name for item in items], [item.type for item in items])
        new = {
            items[k].name: item_status(str(status))
            for selector, status in statuses.items()
            for k in names.select(selector)
        }
        others = [
            i._replace(status=new.get(i.name, i.status)) for i in self.provenance.uncalibrated
        ]
        refuse_uncalibrated([item.name for item in others if item.status not in WITHDRAWN])
        entries = (i.with_status(new[i.name]) if i.name in new else i for i in self.entries)
        provenance = self.provenance._replace(uncalibrated=tuple(others))
        return replace(self, entries=tuple(entries), provenance=provenance)

    def after(self, uses: Sequence[ItemInSitting]) -> "Scale":
        """With these rows added to its history. Each item has the status of its latest use."""
        latest, made = {use.item: use.status for use in uses}, self.provenance
        entries = tuple(
            item
            if (status := latest.get(item.name, item.status)) == item.status
            else item.with_status(status)
            for item in self.entries
        )
        points, known = {item.name: item.points for item in made.uncalibrated}, set(self.item_names)
        statuses = {item.name: item.status for item in made.uncalibrated} | latest
        others = tuple(
            Uncalibrated(name, status, points.get(name, 1))
            for name, status in statuses.items()
            if status in WITHDRAWN and name not in known
        )
        provenance = made._replace(uncalibrated=others, history=(*made.history, *uses))
        return replace(self, entries=entries, provenance=provenance)

    def scored(self) -> "Scale":
        """The Scale of the items that measure ability in a score. It keeps its `credit`."""
        entries = tuple(i for i in self.entries if not i.attributes or i.status == SCORED)
        if len(entries) == len(self.entries):
            return self
        if not entries:
            raise OgiveError(
                f"None of {listing(self.item_names, 4)} is scored. To count them, give them the "
                "status scored: in an item sheet, or with Scale.with_status."
            )
        provenance = self.provenance._replace(uncalibrated=self.withdrawn)
        return replace(self, entries=entries, provenance=provenance)

    @cached_property
    def withdrawn(self) -> tuple[Uncalibrated, ...]:
        """The dropped and credit-all items, with or without an entry."""
        own = {
            item.name: Uncalibrated(item.name, item.status, _points_of(item))
            for item in self.entries
            if item.status in WITHDRAWN
        }
        return (*self.provenance.uncalibrated, *own.values())

    @property
    def credit(self) -> int:
        """The points that everyone gets for the credit-all items."""
        return sum(item.points for item in self.withdrawn if item.status == CREDIT_ALL)

    @property
    def history(self) -> pd.DataFrame:
        """A row for each item in each sitting: status, n, p, displacement and renewed."""
        table = pd.DataFrame(self.provenance.history, columns=ItemInSitting._fields)
        table = table.astype({"p": float, "displacement": float, "renewed": bool})
        return table.assign(n=_counts(table["n"].tolist()))

    @property
    def rater_history(self) -> pd.DataFrame:
        """A row for each `rater` in each `sitting`: `n` marks, `severity` and `se`."""
        columns = ["rater", "severity", "se", "n", "sitting"]
        return pd.DataFrame(self.provenance.raters, columns=columns).iloc[:, [0, 4, 3, 1, 2]]

    @property
    def raters(self) -> pd.DataFrame:
        """Each rater's latest row of `rater_history`, by which their marks are scored."""
        return self.rater_history.drop_duplicates("rater", keep="last", ignore_index=True)

    @cached_property
    def leaked(self) -> tuple[str, ...]:
        """The items that an update found far easier, unless since released or withdrawn."""
        in_use = set(self.item_names).difference(item.name for item in self.withdrawn)
        return tuple(name for name in leaks_in(self.provenance) if name in in_use)

    def model_used(self, model: str) -> str:
        """That name, unless the model left every item to other curves, as the 2PL does ratings."""
        names = dict.fromkeys(item.family.name for item in self.entries)
        return model if model in names or "2PL" in names else " and ".join(names)

    def released(self, items: str | Iterable[str]) -> "Scale":
        """The Scale in which these `leaked` items may be used again."""
        made, names = self.provenance, Names("leaked item", self.leaked)
        sittings, chosen = leaks_in(made), (names.names[k] for k in names.select(items))
        settled = (*made.settled_leaks, *((name, sittings[name]) for name in chosen))
        return replace(self, provenance=made._replace(settled_leaks=settled))

    def rescaled(self, unit: float, origin: float) -> "Scale":
        """The same items and groups on the scale unit·θ + origin."""
        if not unit > 0:
            raise OgiveError(f"The unit of a scale must be positive, not {unit:g}.")
        entries = list(self.entries)
        for family, positions, values in self.batches:
            moved, change = family.rescaled(values, unit, origin), family.jacobian(unit, origin)
            for position, row in zip(positions, moved.tolist(), strict=True):
                item = entries[position]
                covariance = item.covariance and as_rows(change @ item.covariance @ change.T)
                item = item._replace(values=tuple(row), covariance=covariance)
                if item.passage:
                    item = item._replace(passage=item.passage.rescaled(unit))
                if item.independent_values:
                    (row,) = family.rescaled(np.array([item.independent_values]), unit, origin)
                    item = item._replace(independent_values=tuple(row.tolist()))
                entries[position] = item
        populations = (group.rescaled(unit, origin) for group in self.populations)
        reporting = self.reporting
        if reporting is not None:
            reporting = reporting[0] - reporting[1] * origin / unit, reporting[1] / unit
        cuts = tuple((level, unit * theta + origin) for level, theta in self.cuts)
        linking = self.provenance.linking
        provenance = self.provenance._replace(linking=linking and linking.rescaled(unit))
        provenance = provenance._replace(raters=(*(r.rescaled(unit) for r in provenance.raters),))
        return Scale(tuple(entries), tuple(populations), provenance, reporting, cuts)

    @cached_property
    def rules(self) -> ScaleRules:
        """How to read answers to its items."""
        items: dict[str, ItemInfo] = {}
        for item, points in zip(self.entries, self.points.tolist(), strict=True):
            # Of an item's versions, the one with the most points.
            if item.name not in items or points >= (items[item.name].points or 0):
                items[item.name] = ItemInfo(
                    item.name,
                    item.type,
                    item.options,
                    points=points,
                    full_credit=item.full_credit,
                    attributes=item.attributes,
                )
        ordered = tuple(items.values()) + tuple(
            ItemInfo(
                name,
                points=points if status == CREDIT_ALL else None,
                attributes=((STATUS, status),),
            )
            for name, status, points in self.provenance.uncalibrated
        )
        knows_its_coding = bool(self.provenance.samples or self.provenance.reading)
        without_curve = {item.name for item in self.provenance.uncalibrated}
        return ScaleRules(
            ordered, self.provenance.reading, bool(self.varying), without_curve, knows_its_coding
        )

    def align(self, data: Responses) -> Responses:
        """The answers, numbered by this Scale's entries. Items that it lacks are dropped.

        Groups get the Scale's spelling, and each person the versions of their item group.
        """
        names = self.rules.names.match(data.item_names)
        if not any(names):
            raise OgiveError(
                f"The responses ({listing(data.item_names, 3)}) share no item with the Scale "
                f"({listing(self.item_names, 3)}). Items are matched by name: rename the columns."
            )
        rows, item_groups = self.by_group.of_persons(data, names)
        tables = {group: self.by_group.in_item_group(group) for group in item_groups}
        new_index = np.array([[tables[g].get(n or "", -1) for n in names] for g in item_groups])
        known = {item.name: item for item in self.rules.items}
        for name, item in zip(names, data.items, strict=True):
            if name is not None:
                known[name] = item if item.name == name else item._replace(name=name)
        aligned = data.recoded(new_index, [known[name] for name in self.item_names], rows)
        self._check_scores(aligned)
        spelt = zip(self.by_group.groups.match(data.group_names), data.group_names, strict=True)
        return replace(aligned, group_names=tuple(name or own for name, own in spelt))

    def _check_scores(self, data: Responses) -> None:
        if data.scores.max(initial=0) < 2:
            return
        categories = (self.points + 1).astype(np.int16)
        beyond = np.flatnonzero(data.scores >= categories[data.item_index])
        if len(beyond):
            item = self.entries[data.item_index[beyond[0]]]
            raise OgiveError(
                f"Column {item.name} holds the score {data.scores[beyond[0]]}, but the Scale has "
                f"it from 0 to {item.family.categories - 1}. Score it as in the calibration."
            )

    def save(self, path: FilePath) -> None:
        refuse_to_replace(path, SCALE_START, "a saved Scale")
        write_scale(
            path, (self.entries, self.populations, self.provenance, self.reporting, self.cuts)
        )

    def sections(self) -> Iterable[Section]:
        yield f"Scale of {len(set(self.item_names)):,} items", self.items.dropna(axis=1, how="all")
        if self.effects:
            yield "Passages", self.passages
        if self.provenance.raters:
            yield "Raters", self.raters
        yield "Groups", self.groups


def load(path: FilePath, curves: Sequence[Family] = ()) -> Scale:
    """Open a saved Scale.

    Items of your own curves use their saved tables, unless you pass those curves again.
    """
    return Scale(*read_scale(path, curves))


def as_scale(source: Any) -> Scale:
    """A Scale, the Scale of a result, a saved Scale, or an item table in ogive's own words."""
    if isinstance(scale := getattr(source, "scale", source), Scale):
        return scale
    if isinstance(source, str | PathLike):
        is_table = _TABLE_SUFFIX.fullmatch(Path(source).suffix)
        return Scale.from_table(source) if is_table else load(source)
    if isinstance(source, pd.DataFrame):
        return Scale.from_table(source)
    raise OgiveError(
        f"Expected a Scale, a fit, a saved Scale or an item table, not a {type(source).__name__}."
    )


def is_scale(source: Any) -> bool:
    """Whether a form is given with its own parameters, and not as a list of items."""
    is_saved = isinstance(source, str | PathLike) and Path(source).suffix.lower() == ".json"
    return is_saved or isinstance(getattr(source, "scale", source), Scale)


def as_anchors(source: Any) -> Scale:
    """As `as_scale`, where its items are to be matched with others by name."""
    refuse_unnamed((scale := as_scale(source)).entries)
    return scale


def refuse_uncalibrated(names: Sequence[str]) -> None:
    if names:
        raise OgiveError(
            f"The Scale has no parameters for {listing(names)}, which the calibration left out as "
            "dropped or credit-all. Calibrate again with the new status, or use regrade."
        )


def _points_of(item: Item) -> int:
    points = item.family.categories - 1
    return credit_for(item, points) if item.status == CREDIT_ALL else points


def _counts(cells: list[float | None]) -> Any:
    counts = np.array(cells, dtype=float)
    return counts.astype(np.int64) if (counts == counts.round()).all() else counts
