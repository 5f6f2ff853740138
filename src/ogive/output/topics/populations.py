"""A population's estimates and plausible values: their picture and reports."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from ogive.common.names import Names
from ogive.data.columns import as_name
from ogive.errors import OgiveError
from ogive.output.chart import (
    ALERT,
    FEWEST_PEOPLE,
    GUIDE,
    INK,
    MAIN,
    Chart,
    Marks,
    row_axis,
    segments,
    spanning,
)
from ogive.output.page import (
    Block,
    Chapter,
    Figure,
    Page,
    SideBySide,
    TitledTable,
    capitalised,
    counted,
    shareable,
    withheld,
)
from ogive.populations.estimate import AVERAGE, SurveyEstimates
from ogive.populations.published import SIGNIFICANT, labels_of, side_by_side
from ogive.populations.result import PlausibleValues


def cell_names(rows: pd.DataFrame) -> list[str]:
    """By the columns ahead of `statistic`. A bare number gets its column's name."""
    named = [_level_names(rows, key) for key in labels_of(rows)]
    return [", ".join(levels) for levels in zip(*named, strict=True)] or ["all"] * len(rows)


def _level_names(rows: pd.DataFrame, key: str, column: str | None = None) -> list[str]:
    levels = rows[column or key].tolist()
    return [level if isinstance(level, str) else f"{key} {level}" for level in levels]


def estimates(table: pd.DataFrame, statistic: str = "mean") -> Chart:
    """A row for each cell, with its interval. Means stand on the range of any percentiles."""
    statistic = Names("statistic", table["statistic"]).one(statistic)
    keys, own = labels_of(table), table["statistic"] == statistic
    shown = table.loc[own, "estimate"].notna().to_numpy()
    if not len(rows := table[own][shown]):
        raise OgiveError(f"Every {statistic} is withheld, so there is nothing to draw.")
    names = cell_names(rows)
    y, marks = np.arange(len(rows), dtype=float), []
    percentiles = [name for name in table["statistic"].unique() if name[0] == "p"]
    if statistic == "mean" and len(percentiles) > 1:
        ends = percentiles[0], percentiles[-1]
        low, high = (table.loc[table["statistic"] == end, "estimate"][shown] for end in ends)
        legend = f"Percentiles {ends[0][1:]} to {ends[1][1:]}"
        marks.append(segments((low, high), (y, y), GUIDE, 0.7, legend))
    marks.append(segments((rows["lower"], rows["upper"]), (y, y), MAIN, 3.0, "95% interval"))
    marks.append(Marks("points", rows["estimate"].to_numpy(), y, INK, None, 0.8, names))
    (axis, height), label = (
        row_axis(names),
        "SD" if statistic == "sd" else statistic[0].upper() + statistic[1:],
    )
    title = f"{label} by {' and '.join(keys)}" if len(keys) else label
    across = spanning(
        "Scale score" if percentiles and statistic == "mean" else label, *(m.x for m in marks)
    )
    # A last, empty row keeps the legend clear of the bars.
    return Chart(title, across, axis._replace(low=axis.low + 1), marks, height=height)


def gaps(differences: pd.DataFrame, title: str) -> Chart:
    """A row for each difference between means, with its interval."""
    rows = differences[differences["statistic"] == "mean"].dropna(subset="estimate")
    names, y = cell_names(rows), np.arange(float(len(rows)))
    (up, height), x = row_axis(names, 36), rows["estimate"].to_numpy()
    marks = [
        segments((0, 0), (up.low, up.high)),
        segments((rows["lower"], rows["upper"]), (y, y), MAIN, 1.0, "95% interval"),
    ]
    clear = (rows["p"] < SIGNIFICANT).to_numpy()
    for among, look, legend in (clear, ALERT, "Beyond chance"), (~clear, INK, "Within chance"):
        marks += [Marks("points", x[among], y[among], look, legend)] if among.any() else []
    across = spanning("Difference between the means", -1e-9, marks[1].x, x)
    return Chart(title, across, up, marks, height=min(height, (len(y) + 3) / 10))


_MOST_NAMED = 5
_BRACKETS = "Standard errors are in brackets."
_ENDS = "Lower and upper are the ends of a 95% interval."
_OF_THE_SCALE = r"n|weighted %|(mean|sd)(_of_values)?|p[\d.]*|lower|upper"
_BEYOND_CHANCE = f"beyond chance (p < {SIGNIFICANT}, each by itself)"


def estimates_page(result: SurveyEstimates, command: str | None) -> Page:
    small = (result.table["n"] < FEWEST_PEOPLE) & (result.table["statistic"] == "mean")
    result = _without_small_cells(result)
    table = result.table
    decimals = 1 if table["se"][table["statistic"] == "mean"].min() >= 0.5 else 2
    note, summary, chapters = _BRACKETS, [_means(table)], []
    if len(differences := result.differences):
        reference = _level_names(differences, _by(table)[-1], "reference")[0]
        note += f" ▲ is above {reference} and ▼ below, {_BEYOND_CHANCE}."
    compared = {"Differences": differences, "Changes in the differences": result.gap_changes}
    for title, tests in compared.items():
        if len(tests) and (tests := _named(tests))["estimate"].notna().any():
            summary.append(_clear_differences(tests, title.lower(), decimals))
            chapters.append(Chapter(title, [*_compared(tests, title, decimals)]))
    blocks: list[Block] = [
        SideBySide([*_figures(table, "mean")]),
        *_by_kind(result.published, labels_of(table), note, decimals),
    ]
    return Page(
        title="Population estimates",
        subtitle=" ".join(f.message for f in result.findings if f.code == "values"),
        summary=summary,
        before_items=[Chapter("Estimates", [*blocks, *withheld(small.sum())]), *chapters],
    ).telling(result.findings, command)


def _by(table: pd.DataFrame) -> list[str]:
    return [key for key in labels_of(table) if key not in ("variable", "reference", "baseline")]


def _named(tests: pd.DataFrame) -> pd.DataFrame:
    """With "boy − girl" in place of a level and its reference."""
    for column, key in zip(("reference", "baseline"), _by(tests)[::-1], strict=False):
        if column in tests:
            ends = _level_names(tests, key), _level_names(tests, key, column)
            tests = tests.assign(**{key: [*map("{} − {}".format, *ends)]}).drop(columns=column)
    return tests


def _compared(tests: pd.DataFrame, title: str, decimals: int) -> Iterator[Block]:
    yield SideBySide([Figure(gaps(tests, f"{title}, for the means"), "")])
    wide, means = side_by_side(tests, tests), tests[tests["statistic"] == "mean"]
    after_mean = len(labels_of(tests)) + len(["n", "mean", "mean_se", "mean_mark"])
    for place, name in enumerate(("lower", "upper", "p"), after_mean):
        wide.insert(place, name, means[name].to_numpy())
    note = (
        f"{_BRACKETS} ▲ and ▼ mark what is {_BEYOND_CHANCE}. Lower, upper and p are the mean's "
        "95% interval and test. Percentages differ by points."
    )
    yield from _by_kind(wide.drop(columns="n"), labels_of(tests), note, decimals)


def _by_kind(wide: pd.DataFrame, labels: list[str], note: str, decimals: int) -> Iterator[Block]:
    """Each statistic stands in one of four tables. The top level is in two."""
    wide = wide.assign(**{label: wide[label].map(as_name) for label in labels})  # 2021, not 2,021
    beside = {f"{name}_{end}" for name in wide for end in ("se", "mark")}
    names = [name for name in wide if name not in {*labels, *beside}]
    reach = [name for name in names if name.startswith("% from")]
    kinds = {
        "Means and spread": [n for n in names if re.fullmatch(_OF_THE_SCALE, n)],
        "Percent at each level": [n for n in names if n[0] == "%" and n not in reach] + reach[-1:],
        "Percent who reach each level": reach if len(reach) > 1 else [],
    }
    others = [name for name in names if not any(name in kind for kind in kinds.values())]
    for title, kind in {**kinds, "Correlations and regression": others}.items():
        if kind:
            shown = wide.filter([*labels, *(n + end for n in kind for end in ("", "_se", "_mark"))])
            yield TitledTable(title, shown, note, 3 if kind is others else decimals)
            note = ""


def _clear_differences(tests: pd.DataFrame, what: str, decimals: int) -> str:
    means = tests[tests["statistic"] == "mean"].dropna(subset="p")
    clear = means[means["p"] < SIGNIFICANT].sort_values("estimate", key=abs, ascending=False)
    sizes = (f"{size:.{decimals}f}".replace("-", "−") for size in clear["estimate"])
    named = [*map("{} ({})".format, cell_names(clear), sizes)][:_MOST_NAMED]
    which = " The largest" if len(clear) > _MOST_NAMED else " Namely"
    return (
        f"{capitalised(what)} between means that are {_BEYOND_CHANCE}: {len(clear):,} of "
        f"{len(means):,}." + f"{which}: {'; '.join(named)}." * bool(named)
    )


def plausible_page(result: PlausibleValues, command: str | None) -> Page:
    small = {*result.means["group"][result.means["n"] < FEWEST_PEOPLE]}
    means, variances, correlations = (
        table[~table["group"].isin(small)].dropna(axis=1, how="all")
        for table in (result.means, result.variances, result.correlations)
    )
    keys = means.filter(["subscale", "group"])
    table = keys.assign(statistic="mean", estimate=means.get("mean")).join(
        means.reindex(columns=["se", "lower", "upper"])
    )
    findings = shareable(result.findings, small)
    # A coefficient can be that of a single person, so those stay in their file.
    titled = {"Variances": variances, "Correlations of the subscales": correlations}
    shown = means.drop(columns=["sampling_se", "imputation_se", "df"], errors="ignore")
    shown = shown.rename(columns={"se": "mean_se"})
    blocks: list[Block] = [TitledTable("", shown, f"{_BRACKETS} {_ENDS}"), *withheld(len(small))]
    return Page(
        title="Plausible values",
        subtitle=f"{counted(len(result.values), 'person')}, seed {result.seed}",
        summary=[
            _means(table),
            "The values are for statements about groups, never about a person.",
        ],
        before_items=[
            Chapter("Group means", [SideBySide([*_figures(table, "mean")]), *blocks]),
            Chapter("The model", [TitledTable(*own) for own in titled.items() if len(own[1])]),
        ],
    ).telling(findings, command)


def _without_small_cells(result: SurveyEstimates) -> SurveyEstimates:
    """A difference from a small cell, or an average over one, would give its figures away."""
    table, differences, changes = result.table, result.differences, result.gap_changes
    by, small = _by(table), table["n"] < FEWEST_PEOPLE
    if table["estimate"][small].notna().any():
        small |= table[by].isin([AVERAGE]).any(axis=1)
    if small.any() and len(differences):
        cells = table.loc[~small, [*labels_of(table), "statistic"]]
        differences = differences.merge(cells).merge(cells.rename(columns={by[-1]: "reference"}))
    if small.any() and len(changes):
        cells = differences[[*labels_of(differences), "statistic"]]
        changes = changes.merge(cells).merge(cells.rename(columns={by[-2]: "baseline"}))
    return replace(result, table=table[~small], differences=differences, gap_changes=changes)


def _means(table: pd.DataFrame) -> str:
    means = table[table["statistic"] == "mean"].dropna(subset="estimate").sort_values("estimate")
    if means.empty:
        return "Every mean is withheld, as it rests on too few people."
    decimals = 1 if means["se"].min() >= 0.5 else 3
    figures = [
        f"{m:z.{decimals}f}" + ("" if pd.isna(se) else f" (standard error {se:.{decimals}f})")
        for m, se in means[["estimate", "se"]].to_numpy()
    ]
    if len(means) == 1:
        return f"The mean is {figures[0]}."
    names = cell_names(means)
    return f"The means run from {figures[0]} for {names[0]} to {figures[-1]} for {names[-1]}."


def _figures(table: pd.DataFrame, *statistics: str) -> Iterator[Figure]:
    for statistic in statistics:
        if table["estimate"][table["statistic"] == statistic].count() > 1:
            yield Figure(estimates(table, statistic), "")
