"""How the persons were sampled, and the sampling variance that follows from it.

A smooth statistic is, to first order, a total Σ wᵢzᵢ of influence values z. With t_hc the total of
cluster c in stratum h, which has n_h clusters drawn with replacement, its variance is

    Σ_h n_h / (n_h − 1) · Σ_c (t_hc − mean_c t_hc)²,

and from replicate weights it is factor · Σ_r (t_r − t)² (Wolter, Introduction to Variance
Estimation, 2007). Without clusters, every person is one.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats, Integers, Mask
from ogive.common.names import Names
from ogive.data.responses import Responses
from ogive.errors import OgiveError, listing
from ogive.roles.replicates import are_replicates, implied_weight, scheme_of

MOST_REPLICATES = 10_000
_SOME_ROWS = 3000

Column = Any
"""A column's name, or a value for each row."""


class Replicates(NamedTuple):
    rule: Callable[..., Floats]
    columns: Sequence[Any]
    """What the rule needs of each row."""
    size: int
    factor: float
    df: int
    lone_halves: int = 0
    """How many jackknife zones lack their other half."""

    def weights(self, number: int) -> Floats:
        return self.rule(number, *self.columns)


@dataclass(frozen=True, eq=False)
class SurveyDesign:
    """Every array has a value for each row of the data. Units are numbered from 0."""

    weights: Floats
    """Sampling weights as given; 1 where there are none."""
    frequencies: Floats
    """How many people each row stands for; 0 for a row that does not count."""
    clusters: Integers | None = None
    strata: Integers | None = None
    replicates: Replicates | None = None

    @classmethod
    def of(
        cls,
        source: Responses | pd.DataFrame,
        *,
        weight: Column = None,
        frequency: Column = None,
        cluster: Column = None,
        strata: Column = None,
        jackknife: Sequence[Column] | None = None,
        directions: int = 2,
        replicates: str | Sequence[Column] | None = None,
        fay_coefficient: float | None = None,
    ) -> "SurveyDesign":
        """The design that columns of a table, or of the persons behind responses, describe.

        Responses bring their weights and frequencies, and only those who answered count.
        `jackknife` names IEA's zones and halves, and `replicates` weights or their stem.
        """
        if isinstance(source, Responses):
            table, weights, people = source.person_columns, source.weights, source.head_counts
        else:
            table, weights, people = source, None, np.ones(len(source))
        if frequency is not None:
            people = _Columns(table, people > 0).amounts(frequency, "frequency")
        if weight is not None:
            weights = _Columns(table, people > 0).amounts(weight, "weight")
            people = people * (weights > 0)
        design = cls(np.ones(len(table)) if weights is None else weights, people)
        columns = _Columns(table, people > 0)
        ways = {
            "cluster": strata if cluster is None else cluster,
            "jackknife": jackknife,
            "replicates": replicates,
        }
        if len(named := [name for name, way in ways.items() if way is not None]) > 1:
            raise OgiveError(f"{' and '.join(named)} are different methods. Choose one.")
        if jackknife is not None:
            return replace(design, replicates=columns.jackknife(design, jackknife, directions))
        if replicates is not None:
            return replace(
                design, replicates=columns.replicates(design, replicates, fay_coefficient)
            )
        if cluster is not None:
            design = replace(design, clusters=columns.units(cluster, "cluster"))
        return design if strata is None else design._stratified(columns.units(strata, "stratum"))

    @cached_property
    def case_weights(self) -> Floats:
        """How many of the population each row stands for."""
        return self.weights * self.frequencies

    def replicate_weights(self) -> Iterator[Floats]:
        """What stands in for `weights` in each replicate."""
        assert self.replicates is not None
        return map(self.replicates.weights, range(self.replicates.size))

    def replicate_variance(self, replicated: Floats, estimate: Floats | float) -> Floats:
        """From a statistic in each replicate, along the first axis, and in the full sample."""
        assert self.replicates is not None
        return self.replicates.factor * np.square(replicated - estimate).sum(axis=0)

    def bootstrap_weights(self, count: int, seed: int) -> Iterator[Floats]:
        """`weights` times a random factor of mean and variance 1 for each person or cluster.

        Unlike drawing with replacement, this never leaves an item without right or wrong answers.
        Strata are not used, which errs on the wide side.
        """
        rng, people = np.random.default_rng(seed), np.where(self._counted, self.frequencies, 1.0)
        for _ in range(count):
            if self.clusters is None:
                yield self.weights * rng.gamma(people) / people
            else:
                yield self.weights * rng.exponential(size=self.clusters.max() + 1)[self.clusters]

    def deviations(self, influences: Floats) -> Floats:
        """A matrix D for which DᵀD is the covariance of the weighted totals of rows × columns."""
        if self.replicates is not None:
            return self._replicate_changes @ influences * self.replicates.factor**0.5
        units, copies, _ = self._units
        return self.unit_deviations(
            _sums(units, self.case_weights[:, None] * influences, len(copies))
        )

    def unit_deviations(self, totals: Floats) -> Floats:
        """As `deviations`, from the weighted totals of each cluster, or without any, each row."""
        _, copies, strata = self._units
        sizes = self._stratum_sizes
        means = _sums(strata, totals, len(sizes)) / sizes[:, None]
        scale = _finite_sample(sizes)[strata] / np.where(copies > 0, copies, np.inf)
        return (totals - copies[:, None] * means[strata]) * np.sqrt(scale)[:, None]

    def sampled_units(self) -> tuple[Integers, Callable[[Floats], Floats]]:
        """Each row's unit, and what makes `deviations` of the units' weighted totals.

        Under replicates, a unit is the persons whose weights go up and down together.
        """
        if self.replicates is None:
            return self._units[0], self.unit_deviations
        full, keys = np.where(self.weights > 0, self.weights, np.inf), np.zeros(len(self.weights))
        marks = np.random.default_rng(0).integers(2**32, size=self.replicates.size)
        for mark, weights in zip(marks, self.replicate_weights(), strict=True):
            keys += mark * np.round(2 * weights / full)
        units = pd.factorize(keys)[0]
        sizes = np.bincount(units, self.case_weights)
        varied = [np.bincount(units, w * self.frequencies) for w in self.replicate_weights()]
        changes = (np.array(varied) - sizes) / np.where(sizes > 0, sizes, np.inf)
        return units, (changes * self.replicates.factor**0.5).dot

    def by(self, groups: Integers, count: int) -> "Domains":
        """For estimates in `count` groups, from each row's group."""
        return Domains(self, groups, count)

    def take(self, rows: Integers) -> "SurveyDesign":
        """Some rows as a sample of their own. Strata left with one unit are merged."""
        replicates, counted = self.replicates, self._counted[rows]
        if replicates is not None:
            replicates = replicates._replace(columns=[own[rows] for own in replicates.columns])

        def renumbered(codes: Integers | None) -> Integers | None:
            if codes is None or not counted.any():
                return None
            return np.unique(np.where(counted, codes, codes[counted][0]), return_inverse=True)[1]

        clusters, strata = (
            own if own is None else renumbered(own[rows]) for own in (self.clusters, self.strata)
        )
        part = SurveyDesign(
            self.weights[rows], self.frequencies[rows], clusters, strata, replicates
        )
        if strata is None:
            return part
        alone = part._stratum_sizes < 2
        merged = np.where(alone[strata], alone.argmax(), strata)
        return replace(part, strata=None if alone.sum() == 1 else renumbered(merged))

    def totals(self, rows: Integers, values: Floats) -> tuple[Floats, Integers, Floats]:
        """The weighted totals of `values`, columns × `rows`, and how the design varies them.

        That is the replicates with their changes, or the sampling units with their parts, as
        columns × those. Both can be added up over sets of rows, and given to `variance`.
        """
        weights = self.case_weights[rows]
        if self.replicates is not None:
            changes = values @ self.take(rows)._replicate_changes.T
            return values @ weights, np.arange(self.replicates.size), changes
        units, own = np.unique(self._units[0][rows], return_inverse=True)
        return values @ weights, units, _sums(own, (values * weights).T, len(units)).T

    def variance(self, units: Integers, changes: Floats) -> Floats:
        """Of statistics, from what each replicate or unit of `totals` adds, on the last axis."""
        if self.replicates is not None:
            return self.replicates.factor * np.square(changes).sum(axis=-1)
        _, copies, strata = self._units
        sizes, flat = self._stratum_sizes, changes.reshape(-1, len(units))
        scale = _finite_sample(sizes)
        squares = np.square(flat) @ (scale[strata[units]] / copies[units])
        means = (scale / sizes) @ np.square(_sums(strata[units], flat.T, len(sizes)))
        return (squares - means).clip(0).reshape(changes.shape[:-1])

    def df(self, units: Integers) -> float:
        """The degrees of freedom of that variance."""
        if self.replicates is not None:
            return self.replicates.df
        _, copies, strata = self._units
        return float(copies[units].sum() - len(np.unique(strata[units])))

    @cached_property
    def _stratum_sizes(self) -> Floats:
        return np.bincount(self._units[2], self._units[1]).astype(float)

    @cached_property
    def _replicate_changes(self) -> Floats:
        return (np.array([*self.replicate_weights()]) - self.weights) * self.frequencies

    @property
    def _counted(self) -> Mask:
        return self.frequencies > 0

    @cached_property
    def _units(self) -> tuple[Integers, Floats, Integers]:
        """Each row's sampling unit; and each unit's number of independent copies, and stratum."""
        units: Integers = np.arange(len(self.weights))
        copies = self.frequencies
        if self.clusters is not None:
            units, copies = self.clusters, np.ones(self.clusters.max() + 1)
        strata = np.zeros(len(copies), np.int64)
        if self.strata is not None:
            strata[units[self._counted]] = self.strata[self._counted]
        return units, copies, strata

    def _stratified(self, strata: Integers) -> "SurveyDesign":
        """Clusters of one name in two strata are two clusters."""
        clusters = self.clusters
        if clusters is not None:
            pairs = (strata * (clusters.max() + 1) + clusters)[self._counted]
            clusters = np.zeros_like(clusters)
            clusters[self._counted] = np.unique(pairs, return_inverse=True)[1]
        design = replace(self, clusters=clusters, strata=strata)
        if (alone := design._stratum_sizes < 2).any():
            raise OgiveError(
                f"The stratum of row {(alone[strata] & self._counted).argmax() + 1:,} has one "
                "sampled unit, which shows no variance. Merge it with a similar stratum."
            )
        return design


@dataclass(frozen=True, eq=False)
class Domains:
    """Groups of a design's rows. Each result has a value for each group; NaN for an empty one."""

    design: SurveyDesign
    groups: Integers
    count: int

    @cached_property
    def people(self) -> Floats:
        return self._total(self.design.frequencies)

    @cached_property
    def shares(self) -> Floats:
        """Each row's share of its group's weight."""
        totals = self._total(self.design.case_weights)
        return self.design.case_weights / np.where(totals > 0, totals, 1.0)[self.groups]

    @cached_property
    def df(self) -> Floats:
        """The group's sampling units less its strata."""
        if self.design.replicates is not None:
            return np.full(self.count, float(self.design.replicates.df))
        _, copies, cells, groups, _ = self._cells
        units = np.bincount(groups[cells], copies, self.count).astype(float)
        return units - np.bincount(groups, minlength=self.count)

    def mean(self, values: Floats) -> Floats:
        """Rows that do not count may hold anything."""
        return np.where(self.people > 0, self._total(self._weighted(values)), np.nan)

    def variance_of_mean(self, values: Floats) -> Floats:
        """By linearisation. Without strata, a group is a sample of the units in which it occurs."""
        design, residuals = self.design, self._weighted(values - self.mean(values)[self.groups])
        if design.replicates is not None:
            per_weight = residuals / np.where(design.weights > 0, design.weights, 1.0)
            totals = [self._total(per_weight * own) for own in design.replicate_weights()]
            return np.where(self.people > 0, design.replicate_variance(np.array(totals), 0), np.nan)
        units, copies, cells, groups, sizes = self._cells
        of_units = np.bincount(units, residuals[design._counted])
        squares = (
            np.bincount(cells, of_units**2 / copies) - np.bincount(cells, of_units) ** 2 / sizes
        )
        parts = squares.clip(0) * _finite_sample(sizes)
        return np.where(self.people > 0, np.bincount(groups, parts, self.count), np.nan)

    def _weighted(self, values: Floats) -> Floats:
        return self.shares * np.where(self.shares > 0, values, 0.0)

    def _total(self, values: Floats) -> Floats:
        return np.bincount(self.groups, values, self.count).astype(float)

    @cached_property
    def _cells(self) -> tuple[Integers, Floats, Integers, Integers, Floats]:
        """Units and strata are cut by group, into parts and cells.

        Gives each counted row's part; each part's copies and cell; each cell's group and units.
        """
        counted, (units, copies, strata) = self.design._counted, self.design._units
        of_rows, parts = pd.factorize((units * self.count + self.groups)[counted])
        owners = parts // self.count
        of_parts, cells = pd.factorize(strata[owners] * self.count + parts % self.count)
        sizes = np.bincount(of_parts, copies[owners])
        if self.design.strata is not None:
            sizes = self.design._stratum_sizes[cells // self.count]
        return of_rows, copies[owners], of_parts, cells % self.count, sizes.astype(float)


def replicate_columns(table: pd.DataFrame, columns: str | Sequence[Column]) -> Sequence[Column]:
    """Those that are listed, that fit a pattern, or that have a number after this stem."""
    if not isinstance(columns, str):
        return columns
    names = Names("column", map(str, table.columns))
    numbered = re.compile(rf"{re.escape(columns.rstrip('*'))}\d+", re.IGNORECASE).fullmatch
    listed = (names.names[k] for word in columns.split(",") for k in names.matching(word.strip()))
    return [*filter(numbered, names.names)] or [*listed]


def _finite_sample(sizes: Floats) -> Floats:
    """n / (n − 1), and NaN for one unit."""
    return sizes / np.where(sizes > 1, sizes - 1, np.nan)


def _sums(codes: Integers, rows: Floats, count: int) -> Floats:
    return np.column_stack([np.bincount(codes, column, count) for column in rows.T])


def _one_of(k: int, *columns: Floats) -> Floats:
    return columns[k]


def _doubled_half(ways: int, k: int, weights: Floats, zones: Integers, halves: Integers) -> Floats:
    return weights * np.where(zones == k // ways, 2.0 * (halves != k % ways), 1.0)


class _Columns(NamedTuple):
    """Reads a design's columns. Only the rows that count need values."""

    table: pd.DataFrame
    counted: Mask

    def cells(self, column: Column, what: str) -> pd.Series:
        if isinstance(column, str):
            names = Names("column", map(str, self.table.columns))
            if (name := names.find(column)) is None:
                known = listing(names.names) or "none"
                raise OgiveError(
                    f"No column {column!r} describes the persons. Those that do: {known}."
                )
            return self.table.iloc[:, names.names.index(name)]
        if np.shape(column) != self.counted.shape:
            raise OgiveError(
                f"The {what} has {np.size(column):,} values for {len(self.table):,} persons. "
                "Give a column's name, or one value for each person."
            )
        return pd.Series(np.asarray(column), name="the values given")

    def amounts(self, column: Column, what: str) -> Floats:
        cells = self.cells(column, what)
        numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
        wrong = self.counted & ~(np.isfinite(numbers) & (numbers >= 0))
        if wrong.any() or not (numbers[self.counted] > 0).any():
            raise OgiveError(
                f"The {what} {cells.name} holds {listing(cells[wrong].unique(), 3) or 0}. "
                "Give numbers of 0 or more, and not all 0."
            )
        return numbers if self.counted.all() else np.where(self.counted, numbers, 0.0)

    def units(self, column: Column, what: str) -> Integers:
        cells, codes = self.cells(column, what), np.zeros(len(self.table), np.int64)
        codes[self.counted], labels = pd.factorize(cells[self.counted], sort=True)
        if (codes < 0).any():
            raise OgiveError(
                f"The {what} is missing for {(codes < 0).sum():,} persons, first in row "
                f"{codes.argmin() + 1:,} of {cells.name}. Fill it in, or leave those persons out."
            )
        if len(labels) == 1 and what != "stratum":
            raise OgiveError(f"Everyone has the {what} {labels[0]}. Name a column with several.")
        return codes

    def jackknife(self, design: SurveyDesign, columns: Any, directions: int) -> Replicates:
        """IEA's scheme: one half of a zone counts double, and the other not at all."""
        if isinstance(columns, str) or len(columns) != 2:
            raise OgiveError(
                f"jackknife is {columns!r}. Name two columns, the zone and the half of it, "
                'like ("JKZONE", "JKREP") (--jackknife JKZONE JKREP).'
            )
        if directions not in (1, 2):
            raise OgiveError(f"directions is {directions!r}. Give 2, or 1 as IEA did until 2011.")
        zones, halves = self.units(columns[0], "zone"), self.units(columns[1], "half")
        if halves.max() > 1:
            raise OgiveError(
                f"The column of halves has {halves.max() + 1:,} different values. Name the zones "
                "first, and then a column with two values, such as JKREP."
            )
        if (count := int(directions) * (n_zones := int(zones.max()) + 1)) > MOST_REPLICATES:
            raise OgiveError(
                f"{count:,} jackknife replicates are past the limit of {MOST_REPLICATES:,}. "
                "Check the column of zones, or use cluster= (--cluster)."
            )
        rule = partial(_doubled_half, int(directions))
        lone = 2 * n_zones - len(np.unique((2 * zones + halves)[self.counted]))
        return Replicates(
            rule, (design.weights, zones, halves), count, 1.0 / directions, n_zones, lone
        )

    def replicates(
        self, design: SurveyDesign, columns: str | Sequence[Column], coefficient: float | None
    ) -> Replicates:
        """Of any scheme. They are scaled to the design's weight, if they vary another."""
        if not (
            coefficient is None or (isinstance(coefficient, int | float) and 0 <= coefficient < 1)
        ):
            raise OgiveError(
                f"fay_coefficient is {coefficient!r}. Give a number from 0 to under 1."
            )
        if len(named := replicate_columns(self.table, columns)) < 2:
            raise OgiveError(
                f"{columns!r} names {len(named)} replicate weights. Give their columns, or the "
                "stem that their numbers follow, such as W_FSTURWT."
            )
        weights = {f"({k})": self.amounts(name, "replicate weight") for k, name in enumerate(named)}
        rows = np.flatnonzero(self.counted)
        rows = rows[:: len(rows) // _SOME_ROWS + 1]
        numbers = self.table.select_dtypes("number").iloc[rows].astype(float)
        others = {
            "(weight)": design.weights[rows],
            **{str(h): c.to_numpy() for h, c in numbers.items()},
        }
        scheme = scheme_of({name: cells[rows] for name, cells in weights.items()}, others)
        if scheme is None or not are_replicates(scheme):
            raise OgiveError(
                f"{listing([columns] if isinstance(columns, str) else columns, 3):.60} are not the "
                "replicate weights of one scheme: they do not vary each person's weight alike. "
                "Check the columns. If countries differ in their schemes, analyse them one by one."
            )
        count, factor = len(kept := [weights[name] for name in scheme.replicates]), scheme.factor
        factor = factor if coefficient is None else 1 / (count * (1 - coefficient) ** 2)
        if abs(factor / scheme.factor - 1) > 0.1:
            raise OgiveError(
                f"fay_coefficient={coefficient:g} means a variance factor of {factor:.3g}, but "
                f"these replicates have {scheme.factor:.3g}. Leave it out."
            )
        if scheme.full != "(weight)":
            full = (
                implied_weight(np.array(kept)) if scheme.full is None else weights.get(scheme.full)
            )
            full = self.amounts(scheme.full, "weight") if full is None else full
            kept = [cells * (design.weights / np.where(full > 0, full, np.inf)) for cells in kept]
        if scheme.factors is not None:
            # Smaller changes under one factor give the same variance, as in Fay's method.
            pairs = zip(kept, np.sqrt(scheme.factors / factor), strict=True)
            kept = [design.weights + part * (cells - design.weights) for cells, part in pairs]
        return Replicates(_one_of, kept, count, factor, count)
