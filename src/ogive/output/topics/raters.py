"""Raters, as a picture and as a chapter of a report."""

import numpy as np

from ogive.calibration.raters import RatedFit
from ogive.output import chart
from ogive.output.page import Chapter, Figure, SideBySide, TitledTable

_COLUMNS = (
    "Standard errors are in brackets. A positive severity lowers marks, by the effect on each. "
    "Infit is about 1 for a rater who fits, and spread is under 1 for one who keeps to the middle. "
    "Exact and adjacent agreement are with the others who marked the same scripts."
)


def rater_map(fit: RatedFit) -> chart.Chart:
    """Persons, tasks and raters on one scale."""
    scale, table, theta = fit.scale, fit.raters, chart.abilities(fit.scale)
    density, tasks = scale.pooled.node_weights(theta), scale.columns()["difficulty"]
    severities, flagged = scale.pooled.mean + table["severity"].to_numpy(), table["flags"] != ""
    marks = [
        chart.Marks(
            "area", np.r_[theta[0], theta, theta[-1]], np.r_[2, 2 + density / density.max(), 2]
        )
    ]
    labels = []
    for row, x, names, odd in (
        (1, tasks, scale.item_names, np.zeros(len(tasks), bool)),
        (0, severities, [*table["rater"]], flagged.to_numpy()),
    ):
        y = row + 0.1 + 0.7 * (x.argsort().argsort() % 5) / 4
        marks += chart.flagged_points(x, y, names, odd, np.abs(x), "Needs a look")[0]
        labels += [chart.Label(x[k], y[k], names[k]) for k in np.flatnonzero(odd | (len(x) <= 12))]
    across = chart.spanning(chart.THETA, theta, tasks, severities)
    up = chart.Axis("", -0.1, 3.1, [(0.45, "Raters"), (1.45, "Tasks"), (2.45, "Persons")])
    return chart.Chart(
        "Persons, tasks and raters", across, up, marks, chart.spaced(labels, across, up, marks[1:])
    )


def chapter(fit: RatedFit) -> Chapter:
    caption = "To the right are abler persons, harder tasks and severer raters."
    found = [str(finding) for finding in fit.findings if finding.code.startswith("rater")]
    table = fit.raters.rename(columns={"se": "severity_se"}).dropna(axis=1, how="all")
    figure = SideBySide([Figure(rater_map(fit), caption)])
    return Chapter("Raters", [*found, figure, TitledTable("", table, _COLUMNS, 2)])
