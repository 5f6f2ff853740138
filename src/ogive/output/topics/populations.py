"""A population's estimates and plausible values: their picture and reports."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ogive.common.names import Names
from ogive.errors import OgiveError
from ogive.output.chart import (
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
    counted,
    shareable,
    withheld,
)
from ogive.populations.estimate import SurveyEstimates
from ogive.populations.result import PlausibleValues


def cell_names(rows: pd.DataFrame) -> list[str]:
    """By the columns ahead of `statistic`. A bare number gets its column's name."""
    keys = rows.columns[: rows.columns.get_loc("statistic")]
    is_code = {key: pd.api.types.is_numeric_dtype(rows[key]) for key in keys}
    return [
        ", ".join(f"{key} {row[key]}" if is_code[key] else str(row[key]) for key in keys) or "all"
        for row in rows.to_dict("records")
    ]


def estimates(table: pd.DataFrame, statistic: str = "mean") -> Chart:
    """A row for each cell, with its interval. Means stand on the range of any percentiles."""
    statistic = Names("statistic", table["statistic"]).one(statistic)
    keys, own = table.columns[: table.columns.get_loc("statistic")], table["statistic"] == statistic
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


_MOST_FIGURES = 8
_BRACKETS = "Standard errors are in brackets. Lower and upper are the ends of a 95% interval."


def estimates_page(result: SurveyEstimates, command: str | None) -> Page:
    small, differences = result.table["n"] < FEWEST_PEOPLE, result.differences
    table, chapters = result.table[~small], []
    summary = [_means(table)]
    if len(differences) and len(differences := _between_large(differences, table)):
        tested = differences[differences["statistic"] == "mean"].dropna(subset="p")
        if len(tested):
            summary.append(
                f"Means that differ from their reference beyond chance (p < 0.05, each by itself): "
                f"{(tested['p'] < 0.05).sum():,} of {len(tested):,}."
            )
        chapters = [Chapter("Differences", [TitledTable("", _shown(differences), _BRACKETS)])]
    statistics = table.dropna(subset="estimate")["statistic"].unique()[:_MOST_FIGURES]
    hidden = withheld((small & (result.table["statistic"] == "mean")).sum())
    blocks: list[Block] = [
        SideBySide([*_figures(table, *statistics)]),
        TitledTable("", _shown(table), _BRACKETS),
    ]
    return Page(
        title="Population estimates",
        subtitle=" ".join(f.message for f in result.findings if f.code == "values"),
        summary=summary,
        before_items=[Chapter("Estimates", [*blocks, *hidden]), *chapters],
    ).telling(result.findings, command)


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
    blocks: list[Block] = [TitledTable("", _shown(means), _BRACKETS), *withheld(len(small))]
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


def _between_large(differences: pd.DataFrame, large: pd.DataFrame) -> pd.DataFrame:
    """A difference from a small cell would give that cell's figures away."""
    cells = large.iloc[:, : large.columns.tolist().index("statistic")].drop_duplicates()
    last = cells.columns.drop("variable", errors="ignore")[-1]
    return differences.merge(cells).merge(cells.rename(columns={last: "reference"}))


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


def _shown(table: pd.DataFrame) -> pd.DataFrame:
    """With each error beside its estimate."""
    shown = table.drop(columns=["sampling_se", "imputation_se", "df"], errors="ignore")
    return shown.rename(columns={"se": "estimate_se" if "estimate" in shown else "mean_se"})
