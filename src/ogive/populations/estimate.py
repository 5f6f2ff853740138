"""The verb `estimate`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats, Integers
from ogive.common.display import InFull, Section
from ogive.common.files import paths_among
from ogive.common.findings import Finding, gravest_first
from ogive.common.names import Names, as_list
from ogive.common.questions import Question
from ogive.common.results import ResultWithFindings
from ogive.common.signatures import spelt_out
from ogive.data.columns import as_name
from ogive.data.request.options import NONE
from ogive.data.request.stated import column_roles
from ogive.design.keywords import DESIGN_ARGS, DesignKeywords
from ogive.design.recognition import DesignColumns
from ogive.design.survey import SurveyDesign
from ogive.errors import OgiveError, listing, one_of, whole_number
from ogive.populations.analysis_table import MOST_TERMS, AnalysisTable
from ogive.populations.inputs import read_persons
from ogive.populations.result import PlausibleValues
from ogive.populations.rubin import combined
from ogive.populations.statistics import Cell, Statistics
from ogive.populations.trends import LinkError, link_errors
from ogive.roles import table as roles
from ogive.roles.table import ColumnTable

FEWEST_CLUSTERS = 3
MOST_CELLS = 20_000

_FIGURES = ["estimate", "se", "sampling_se", "imputation_se", "df", "lower", "upper"]


@dataclass(frozen=True, repr=False, eq=False)
class SurveyEstimates(ResultWithFindings):
    """Statistics of a population, with errors from its sample's design."""

    table: pd.DataFrame
    """The `by` columns, statistic, estimate, se, sampling_se, imputation_se, df, lower, upper, n.
    With several sets of plausible values, `variable` names the set."""
    differences: pd.DataFrame
    """The same for each level of the last `by` column less its `reference` level, with `p`."""
    findings: tuple[Finding, ...]
    read_from: tuple[Path, ...] = ()
    column_table: ColumnTable = field(default_factory=ColumnTable)

    def sections(self) -> Iterable[Section]:
        yield from gravest_first(self.findings)
        yield InFull("Estimates", self.table.drop(columns=["df", "lower", "upper"]))
        if len(self.differences):
            yield InFull("Differences", self.differences.drop(columns=[*_FIGURES[2:], "n"]))

    def files(self) -> Mapping[str, Any]:
        more = {"differences.csv": self.differences} if len(self.differences) else {}
        more |= self.column_table.files()
        return {"estimates.csv": self.table, **more, "notes.json": {"notes": self.notes}}


@spelt_out()
def estimate(
    table: Any,
    values: Any = None,
    *,
    by: Any = (),
    percentiles: Any = (),
    cuts: Any = None,
    correlate: Any = (),
    regress: Any = (),
    reference: Any = None,
    link_error: Any = None,
    weight: Any = None,
    frequency: Any = None,
    columns: Any = None,
    sampling: str = "all",
    fewest: int = 30,
    **sample: Unpack[DesignKeywords],
) -> SurveyEstimates:
    """Means, SDs and more from plausible values, with sampling and imputation errors.

        ogive.estimate("asgaut.sav", "ASMMAT0*", by="ITSEX", cuts=[400, 475], directions=1).table

    Args:
        table: The result of `plausible_values`, or a frame or file with a row for each person.
        values: Columns or patterns. Those that differ only in their number are one set.
        by: Columns whose combinations are the cells.
        percentiles: Such as [5, 95].
        cuts: Where levels start, for the shares from each up and between them. By default a
            Scale's own, if the values were drawn from one.
        correlate: Columns, or sets of plausible values, to correlate the values with.
        regress: The same to regress them on. Numbers are lines, and words are categories.
        reference: The level of the last `by` column that the others are compared with.
        link_error: For a trend: the last `by` column holds cycles, which this link or fit put on
            one scale. A number is in the values' unit. By default, the error that they carry.
        weight: The column of sampling weights, or "none". A survey's is found.
        frequency: The column of how many people each row stands for.
        columns: Roles of columns, as in `read`.
        {design}
        sampling: The sampling variance is the mean of "all" values', or the "first" one's.
        fewest: Cells with fewer persons, or under three clusters, are withheld. 0 shows all.
    """
    named = DesignColumns.of(weight, **sample)
    files = table.read_from if isinstance(table, PlausibleValues) else paths_among(table)
    if isinstance(drawn := table, PlausibleValues):
        table, named = drawn.table, _with_design_of(drawn, named)
        values = drawn.value_columns if values is None else values
        frequency = drawn.values.get("frequency") if frequency is None else frequency
        centre, unit = drawn.scale.reporting or (0.0, 1.0)
        cuts = [centre + unit * theta for _, theta in drawn.scale.cuts] if cuts is None else cuts
    table = read_persons(table, labelled=as_list(by or ()))
    headers = Names("column", table.columns)
    keys = [table.columns[k] for k in headers.select(by or ())]
    persons = AnalysisTable.of(
        table, {} if columns is None else column_roles(columns), values, keys
    )
    table, used = (
        persons.cells,
        [table.columns[k] for k in headers.select([*as_list(correlate), *as_list(regress)])],
    )
    frequency = persons.columns.first(roles.FREQUENCY) if frequency is None else frequency
    questions = [*persons.questions(frequency is not None, named.names_a_method)]
    try:
        named = named.completed(table, persons.in_use(keys + used), [table[key] for key in keys])
    except Question as question:
        questions.insert(0, question)
    if questions:
        raise sum(questions[1:], questions[0])
    is_declined = isinstance(frequency, str) and frequency == NONE
    design = named.design(table, frequency=None if is_declined else frequency)

    sets = persons.variables(persons.usual_values() if values is None else values, "values")
    request = _Request(
        _numbers(percentiles, "percentiles", 0, 100),
        _numbers(() if cuts is None else cuts, "cuts", -np.inf, np.inf),
        persons.variables(correlate, "correlate"),
        persons.variables(regress, "regress"),
        one_of(sampling, ("all", "first"), "sampling") == "first",
        whole_number(fewest, "fewest", least=0),
    )
    request.check(sets)
    unanswered = persons.unanswered(keys, request.fewest)
    sets = {name: np.where(unanswered, np.nan, y) for name, y in sets.items()}
    cells, findings = _cells(table, keys, design)
    bases, last = _references(keys, cells, reference, link_error is not None), "".join(keys[-1:])
    scale = drawn.scale if isinstance(drawn, PlausibleValues) else None
    sd = float(np.nanstd(next(iter(sets.values()))[0]))
    links, said = link_errors(link_error, scale, table, cells, bases, last, sd)
    apart, findings = bool(links) or last in persons.columns.having(roles.SAMPLE), findings + said

    rows, differences = [], []
    for name, y in sets.items():
        which = {"variable": name} if len(sets) > 1 else {}
        found = {key: [*request.statistics(design, own, name, y)] for key, own in cells.items()}
        for key, parts in found.items():
            labels = dict(zip(keys, key, strict=True)) | which
            rows += [labels | request.figures(design, part) for part in parts]
            if (base := bases.get(key)) is not None:
                labels["reference"] = base[-1]
                differences += [
                    labels | request.difference(design, *pair, apart, links.get(key, LinkError()))
                    for pair in zip(parts, found[base], strict=True)
                ]
    result, compared = _table(rows), _table(differences, tests=True)
    if withheld := int((result["estimate"].isna() & (result["statistic"] == "mean")).sum()):
        message = (
            f"Cells withheld, with fewer than {max(fewest, 1)} persons who answered or "
            f"{FEWEST_CLUSTERS} clusters: {withheld:,}."
        )
        findings.append(Finding("withheld", message, advice="fewest=0 (--fewest 0) shows them."))
    counts = listing(f"{name} ({len(y)})" for name, y in sets.items())
    findings = [Finding("values", f"Values: {counts}."), *named.findings(design), *findings]
    findings += (
        [] if isinstance(drawn, PlausibleValues) else [Finding("columns", str(persons.columns))]
    )
    return SurveyEstimates(
        result, compared, tuple(findings), files + paths_among(columns), persons.columns
    )


estimate.__doc__ = (estimate.__doc__ or "").format(design=DESIGN_ARGS)


class _Part(NamedTuple):
    """Some statistics of a cell; None where they are withheld."""

    names: list[str]
    found: Statistics | None
    n: int


class _Request(NamedTuple):
    percentiles: list[float]
    cuts: list[float]
    correlated: dict[str, Floats]
    predictors: dict[str, Floats]
    first_only: bool
    fewest: int

    def check(self, sets: Mapping[str, Floats]) -> None:
        if not sets:
            raise OgiveError("values= (--values) names no column. Name the plausible values.")
        if len(self.predictors) > MOST_TERMS:
            raise OgiveError(
                f"A regression has at most {MOST_TERMS} terms, and this has "
                f"{len(self.predictors):,}. Check that a column of numbers holds no words."
            )
        others = [*self.correlated.values(), *self.predictors.values()]
        if others and len({len(own) for own in (*sets.values(), *others)} - {1}) > 1:
            raise OgiveError("Sets of plausible values are paired by number. Name as many of each.")

    def statistics(
        self, design: SurveyDesign, rows: Integers, name: str, y: Floats
    ) -> Iterator[_Part]:
        """Each from the persons who have all that it needs."""
        yield self._part(
            design, rows, [y], lambda c, y: c.distribution(y, self.percentiles, self.cuts)
        )
        for other, x in self.correlated.items():
            if other != name:
                yield self._part(design, rows, [y, x], lambda c, *v, x=other: c.correlation(x, *v))
        if terms := [*self.predictors]:
            variables = [y, *self.predictors.values()]
            yield self._part(design, rows, variables, lambda c, y, *x: c.regression(terms, y, x))

    def _part(
        self, design: SurveyDesign, rows: Integers, variables: list[Floats], of: Any
    ) -> _Part:
        known = rows[np.all([np.isfinite(own[:, rows]).all(axis=0) for own in variables], axis=0)]
        n = round(design.frequencies[known].sum())
        clusters = n if design.clusters is None else len(np.unique(design.clusters[known]))
        if not len(known):
            return _Part(
                of(Cell(design, rows), *np.zeros((len(variables), 1, len(rows)))).names, None, 0
            )
        found = of(Cell(design, known), *np.broadcast_arrays(*(own[:, known] for own in variables)))
        is_small = self.fewest and (n < self.fewest or clusters < FEWEST_CLUSTERS)
        return _Part(found.names, None if is_small else found, n)

    def figures(self, design: SurveyDesign, part: _Part) -> dict[str, Any]:
        if part.found is None:
            return {"statistic": part.names, **dict.fromkeys(_FIGURES, np.nan), "n": part.n}
        figures = combined(part.found.values.T, *self._sampling(design, part.found))
        return {"statistic": part.names, **{name: figures[name] for name in _FIGURES}, "n": part.n}

    def difference(
        self, design: SurveyDesign, part: _Part, base: _Part, apart: bool, link: LinkError
    ) -> dict[str, Any]:
        """Samples that were drawn `apart` share nothing, though their zones have the same names."""
        n = part.n + base.n
        if part.found is None or base.found is None:
            return self.figures(design, _Part(part.names, None, n))
        both = part.found.less(base.found)
        variance, df = self._sampling(design, both)
        if apart:
            variance = sum(self._sampling(design, own)[0] for own in (part.found, base.found))
        figures = combined(both.values.T, variance, df, (link.size * both.slopes) ** 2, link.df)
        return {"statistic": part.names, **{name: figures[name] for name in _FIGURES}, "n": n}

    def _sampling(self, design: SurveyDesign, found: Statistics) -> tuple[Any, float]:
        changes = found.changes[:, :1] if self.first_only else found.changes
        df = design.df(found.units)
        return design.variance(found.units, changes).mean(axis=1) * (1 if df else np.nan), df


def _with_design_of(drawn: PlausibleValues, asked: DesignColumns) -> DesignColumns:
    own, weight = drawn.design, asked.weight
    if weight is None:
        weight = "none" if own.weight is None else own.weight
    if asked.names_a_method:
        return replace(asked, weight=weight)
    if not own.names_a_method:
        own = replace(own, cluster="none")
    directions = own.directions if asked.directions is None else asked.directions
    return replace(own, weight=weight, directions=directions)


def _numbers(given: Any, what: str, low: float, high: float) -> list[float]:
    found = pd.to_numeric(pd.Series(as_list(given), dtype=object), errors="coerce").astype(float)
    if not found.between(low, high, inclusive="neither").all():
        limits = f" between {low:g} and {high:g}" * bool(np.isfinite(low))
        raise OgiveError(f"{what} is {given!r:.60}. Give numbers{limits}.")
    return sorted(set(found))


def _cells(
    table: pd.DataFrame, keys: list[str], design: SurveyDesign
) -> tuple[dict[tuple[Any, ...], Integers], list[Finding]]:
    """The rows that count in each combination of the levels of some columns."""
    counted = np.flatnonzero(design.frequencies)
    if not keys:
        return {(): counted}, []
    if clashes := {*keys} & {"statistic", "variable", "reference", "n", "p", *_FIGURES}:
        raise OgiveError(f"The result has a column {listing(clashes)} of its own. Rename yours.")
    groups = table[keys].iloc[counted].groupby(keys, observed=True)
    if not 0 < groups.ngroups <= MOST_CELLS:
        raise OgiveError(
            f"{listing(keys)} gives {groups.ngroups:,} cells. Name columns of categories in by= "
            f"(--by), for 1 to {MOST_CELLS:,} cells."
        )
    codes = groups.ngroup().fillna(-1).to_numpy(int)
    lost, *members = np.split(
        counted[codes.argsort(kind="stable")], np.bincount(codes + 1).cumsum()[:-1]
    )
    levels = table[keys].iloc[[rows[0] for rows in members]].convert_dtypes()
    message = f"Persons without a value of {listing(keys)}, who are in no cell: {len(lost):,}."
    cells = dict(zip(levels.itertuples(index=False, name=None), members, strict=True))
    return cells, [Finding("no-cell", message)] * bool(len(lost))


def _references(
    keys: Sequence[str], cells: Mapping[tuple[Any, ...], Any], reference: Any, is_trend: bool
) -> dict[tuple[Any, ...], tuple[Any, ...]]:
    """For each cell that has one, the cell that it is compared with."""
    if not keys:
        if reference is not None or is_trend:
            raise OgiveError("reference= and link_error= are for differences. Give by= (--by).")
        return {}
    levels = {as_name(key[-1]): key[-1] for key in cells}
    base = (
        levels[Names(f"level of {keys[-1]}", levels).one(as_name(reference))]
        if reference is not None
        else next(iter(cells))[-1]
    )
    bases = {key: (*key[:-1], base) for key in cells if key[-1] != base}
    return {key: own for key, own in bases.items() if own in cells}


def _table(parts: list[dict[str, Any]], tests: bool = False) -> pd.DataFrame:
    """From parts in which a column has one value, or one for each statistic."""
    from scipy.special import stdtr

    columns: dict[str, list[Any]] = {name: [] for name in (parts[0] if parts else ())}
    for part in parts:
        for name, cells in part.items():
            is_column = isinstance(cells, list | np.ndarray)
            columns[name] += [*cells] if is_column else [cells] * len(part["statistic"])
    table = pd.DataFrame(columns)
    if tests and parts:
        table["p"] = 2 * stdtr(table["df"], -(table["estimate"] / table["se"]).abs())
    return table
