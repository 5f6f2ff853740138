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
from ogive.populations.contrasts import FIGURES, CellStatistics, Contrast, Estimator
from ogive.populations.inputs import read_persons
from ogive.populations.published import labels_of, side_by_side
from ogive.populations.result import PlausibleValues
from ogive.populations.statistics import Cell
from ogive.populations.trends import Cells, Levels, LinkError, link_errors
from ogive.roles import table as roles
from ogive.roles.table import ColumnTable

FEWEST_CLUSTERS = 3
MOST_CELLS = 20_000
AVERAGE = "Average"

_MOST_SHARES = 50


@dataclass(frozen=True, repr=False, eq=False)
class SurveyEstimates(ResultWithFindings):
    """Statistics of a population, with errors from its sample's design."""

    table: pd.DataFrame
    """The `by` columns, statistic, estimate, se, sampling_se, imputation_se, df, lower, upper, n.
    With several sets of plausible values, `variable` names the set."""
    differences: pd.DataFrame
    """The same for each level of the last `by` column less its `reference` level, with `p`."""
    gap_changes: pd.DataFrame
    """Each difference less the same one in the `baseline` level of the last `by` column but one."""
    weighted_shares: pd.DataFrame
    """Each cell's part of the population that has the same levels in the earlier `by` columns."""
    findings: tuple[Finding, ...]
    read_from: tuple[Path, ...] = ()
    column_table: ColumnTable = field(default_factory=ColumnTable)

    @property
    def published(self) -> pd.DataFrame:
        """A row for each cell and a column for each statistic, with shares in percent.

        Beside each is its `_se`, and a `_mark`: ▲ or ▼ where it differs from the reference.
        """
        tests, table = self.differences, self.table
        if len(tests):
            tests = tests[tests["reference"] == tests["reference"].iloc[0]]
        wide = side_by_side(table, tests)
        if len(shares := self.weighted_shares):
            wide = wide.merge(side_by_side(shares, tests[:0]).drop(columns="n"), how="left")
        first = [*labels_of(table), "n", *wide.filter(regex="^weighted %")]
        return wide[[*dict.fromkeys([*first, *wide])]]

    def sections(self) -> Iterable[Section]:
        yield from gravest_first(self.findings)
        tables = {
            "Estimates": self.table,
            "Weighted shares": self.weighted_shares,
            "Differences": self.differences,
            "Changes in the differences": self.gap_changes,
        }
        for title, table in tables.items():
            if len(table):
                yield InFull(title, table.drop(columns=[*FIGURES[2:], *["n"] * ("p" in table)]))

    def files(self) -> Mapping[str, Any]:
        names = ("published", "differences", "gap_changes", "weighted_shares")
        more = {f"{name}.csv": table for name in names if len(table := getattr(self, name))}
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
    pairs: bool = False,
    average: str | None = None,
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
        pairs: Compare every level of that column with every other.
        average: A `by` column, such as the country, to get a level "Average": the plain mean of
            its levels.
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
    over = None if average is None else keys.index(Names("column of by", keys).one(average))
    averages = {} if over is None else _averages(cells, over)
    each = {
        key: Contrast(dict(zip(keys, key, strict=True)), dict.fromkeys(among, 1 / len(among)))
        for key, among in ({key: [key] for key in cells} | averages).items()
    }
    members = {key: np.concatenate([cells[cell] for cell in each[key].weights]) for key in each}
    scale = drawn.scale if isinstance(drawn, PlausibleValues) else None
    sd, last = float(np.nanstd(next(iter(sets.values()))[0])), "".join(keys[-1:])
    gaps: dict[tuple[Levels, object], Contrast] = {}
    samples = {*persons.columns.having(roles.SAMPLE)}
    for turn, bases in enumerate(_references(keys, members, reference, pairs, link_error)):
        links, said = link_errors(link_error, scale, table, members, bases, last, sd)
        findings, samples = findings + said * (not turn), samples | ({last} if links else set())
        for key, base in bases.items():
            linked = each[key]._replace(link=links.get(key, LinkError()))
            gaps[key, base[-1]] = linked.less(each[base], reference=base[-1])

    apart = [place for place, key in enumerate(keys) if key in samples]
    estimator = Estimator(design, request.first_only, apart)
    parts = {
        name: {key: [*request.statistics(design, rows, name, y)] for key, rows in cells.items()}
        for name, y in sets.items()
    }
    result = estimator.table([*each.values()], parts)
    shares = {} if not keys or last in samples else request.weighted_shares(design, cells)
    with_shares = [cell for cell in each.values() if cell.weights.keys() <= shares.keys()]
    if withheld := int((result["estimate"].isna() & (result["statistic"] == "mean")).sum()):
        message = (
            f"Cells withheld, with fewer than {max(fewest, 1)} persons who answered or "
            f"{FEWEST_CLUSTERS} clusters: {withheld:,}."
        )
        findings.append(Finding("withheld", message, advice="fewest=0 (--fewest 0) shows them."))
    if over is not None and (lacking := {_averaged(key, over) for key in cells} - {*averages}):
        message = f"Cells without an average, as some {keys[over]} lacks them: {len(lacking):,}."
        findings.append(Finding("no-average", message, "warning"))
    counts = listing(f"{name} ({len(y)})" for name, y in sets.items())
    findings = [Finding("values", f"Values: {counts}."), *named.findings(design), *findings]
    findings += (
        [] if isinstance(drawn, PlausibleValues) else [Finding("columns", str(persons.columns))]
    )
    return SurveyEstimates(
        result,
        estimator.table([*gaps.values()], parts, tests=True),
        estimator.table([*_gap_changes(gaps)], parts, tests=True),
        estimator.table(with_shares, {"": shares}),
        tuple(findings),
        files + paths_among(columns),
        persons.columns,
    )


estimate.__doc__ = (estimate.__doc__ or "").format(design=DESIGN_ARGS)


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
    ) -> Iterator[CellStatistics]:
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
    ) -> CellStatistics:
        known = rows[np.all([np.isfinite(own[:, rows]).all(axis=0) for own in variables], axis=0)]
        n = round(design.frequencies[known].sum())
        clusters = n if design.clusters is None else len(np.unique(design.clusters[known]))
        if not len(known):
            return CellStatistics(
                of(Cell(design, rows), *np.zeros((len(variables), 1, len(rows)))).names, None, 0
            )
        found = of(Cell(design, known), *np.broadcast_arrays(*(own[:, known] for own in variables)))
        is_small = self.fewest and (n < self.fewest or clusters < FEWEST_CLUSTERS)
        return CellStatistics(found.names, None if is_small else found, n)

    def weighted_shares(
        self, design: SurveyDesign, cells: Cells
    ) -> dict[Levels, list[CellStatistics]]:
        within: dict[Levels, dict[Levels, Integers]] = {}
        for key, rows in cells.items():
            within.setdefault(key[:-1], {})[key] = rows
        shares = {}
        for groups in (groups for groups in within.values() if len(groups) <= _MOST_SHARES):
            whole = Cell(design, np.concatenate([*groups.values()]))
            for key, found in zip(groups, whole.shares_of([*groups.values()]), strict=True):
                n = round(design.frequencies[cells[key]].sum())
                shares[key] = [CellStatistics(found.names, found if n >= self.fewest else None, n)]
        return shares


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
    if clashes := {*keys} & {"statistic", "variable", "reference", "baseline", "n", "p", *FIGURES}:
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


def _averaged(key: Levels, place: int) -> Levels:
    return (*key[:place], AVERAGE, *key[place + 1 :])


def _averages(cells: Cells, place: int) -> dict[Levels, list[Levels]]:
    """The cells of each average. All are over the same levels, so that they can be compared."""
    if AVERAGE in (levels := {key[place] for key in cells}):
        raise OgiveError(f"A level is called {AVERAGE} already. Rename it, or leave out average=.")
    averages: dict[Levels, list[Levels]] = {}
    for key in cells:
        averages.setdefault(_averaged(key, place), []).append(key)
    return {key: among for key, among in averages.items() if len(among) == len(levels)}


def _references(
    keys: Sequence[str], cells: Cells, reference: object, pairs: bool, link_error: object
) -> Iterator[dict[Levels, Levels]]:
    """For each level that others are compared with: those cells, and the base of each."""
    if not keys:
        if reference is not None or link_error is not None or pairs:
            raise OgiveError(
                "reference=, pairs= and link_error= are for differences. Give by= (--by)."
            )
        return
    levels = {as_name(key[-1]): key[-1] for key in cells}
    if pairs and len(cells) * (len(levels) - 1) > 2 * MOST_CELLS:
        raise OgiveError(
            f"{keys[-1]} has {len(levels):,} levels, which make over {MOST_CELLS:,} pairs. Compare "
            "them with one level instead: reference= (--reference)."
        )
    named = Names(f"level of {keys[-1]}", levels)
    first = [] if reference is None else [levels[named.one(as_name(reference))]]
    done = set()
    for level in [*dict.fromkeys([*first, *levels.values()])][: None if pairs else 1]:
        done.add(level)
        bases = {key: (*key[:-1], level) for key in cells if key[-1] not in done}
        yield {key: base for key, base in bases.items() if base in cells}


def _gap_changes(gaps: Mapping[tuple[Levels, object], Contrast]) -> Iterator[Contrast]:
    """Each gap less the same one in the first level of the last column but one that has it."""
    firsts: dict[Levels, tuple[object, Contrast]] = {}
    for (key, reference), gap in gaps.items():
        if len(key) > 1:
            level, first = firsts.setdefault((*key[:-2], key[-1], reference), (key[-2], gap))
            yield from [gap.less(first, baseline=level)] if first is not gap else []
