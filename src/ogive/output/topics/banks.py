"""An item bank: its links, its fit, and its report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ogive.bank.result import Bank
from ogive.output.chart import (
    FEWEST_PEOPLE,
    MAIN,
    Axis,
    Chart,
    Label,
    Marks,
    abilities,
    ability_axis,
    dot_size,
    flagged_points,
    row_axis,
    segments,
    spaced,
    spanning,
)
from ogive.output.page import (
    ABOUT_CURVES,
    Block,
    Chapter,
    Figure,
    Page,
    SideBySide,
    TitledTable,
    View,
    concerns,
    counted,
    equations,
    informative,
    remarks,
    repeating,
    shareable,
    to_look_at,
    warnings,
    withheld,
)
from ogive.output.topics import evidence, scales
from ogive.output.topics.scales import scale_figures
from ogive.scale import Scale
from ogive.scoring.information import fisher_information

_MOST_ARCS = 600
_MOST_COUNTS = 30
_WIDTHS = 4
_FITTED = (
    "The fitted values are what the item's curve gives for that sitting's examinees. A sitting "
    "that is not used has no say in the curve."
)
_HALF_TURN = np.append(np.linspace(0.0, np.pi, 33), np.nan)


def as_given(bank: Bank) -> Scale:
    """The Scale, with each item's answers in these sittings. An anchor's own n is of others."""
    answers = bank.residuals.groupby("item")["n"].sum().to_dict()
    entries = (item._replace(n=answers.get(item.name, 0)) for item in bank.scale.entries)
    return Scale(tuple(entries), bank.scale.populations)


def links(sittings: Sequence[str], shared: pd.DataFrame) -> Chart:
    """An arc between each two sittings, as thick as the number of items that they share."""
    shown, names = shared.nlargest(_MOST_ARCS, "items"), pd.Index(sittings)
    first, second = (names.get_indexer(shown[side]) for side in ("first", "second"))
    counts, middle, radius = shown["items"].to_numpy(), (first + second) / 2, (second - first) / 2
    reach = 0.08 + 0.92 * np.abs(radius) / np.abs(radius).max(initial=0.5)
    x = reach[:, None] * np.sin(_HALF_TURN)
    y = middle[:, None] + radius[:, None] * np.cos(_HALF_TURN)
    widths, size = np.ceil(_WIDTHS * counts / counts.max(initial=1)), dot_size(4 * len(counts))
    marks = [
        Marks("line", x[widths == w].ravel(), y[widths == w].ravel(), MAIN, size=0.3 * w * size)
        for w in np.unique(widths)
    ]
    rows = np.arange(float(len(names)))
    marks.append(Marks("points", 0 * rows, rows, size=dot_size(len(rows)), names=list(sittings)))
    which = "" if len(shown) == len(shared) else f", for the {len(shown):,} strongest links"
    across, (up, height) = Axis(f"Shared items{which}", -0.03, 1.1, []), row_axis(sittings)
    apexes = map(Label, reach, middle, map(str, counts)) if len(counts) <= _MOST_COUNTS else ()
    labels = spaced(apexes, across, up)
    return Chart("Links between forms", across, up, marks, labels, height)


def compare_sets(table: pd.DataFrame) -> Chart:
    """Figure 1 of De Gruijter (1986)."""
    theta, difference = table["theta"].to_numpy(), table["difference"].to_numpy()
    marks = [segments((theta[0], theta[-1]), (0, 0)), Marks("line", theta, difference)]
    up = spanning("First set minus second", difference, -0.05, 0.05)
    return Chart("Difference in relative true score", ability_axis(theta), up, marks)


def bank_fit(bank: Bank, statistic: str) -> Chart:
    rows = bank.residuals.dropna(subset=[statistic, f"{statistic}_fitted"])
    y, x = rows[statistic].to_numpy(), rows[f"{statistic}_fitted"].to_numpy()
    across = spanning(f"Fitted {statistic}", x, y)
    up, ends = across._replace(label=f"Observed {statistic}"), (across.low, across.high)
    names = (rows["item"].astype(str) + " " + rows["group"].astype(str)).tolist()
    odd = rows.index.isin(bank.differing.index)
    dots, labels = flagged_points(x, y, names, odd, np.abs(y - x), "Differs between sittings")
    marks, labels = [segments(ends, ends), *dots], spaced(labels, across, up, dots)
    return Chart(f"Observed and fitted {statistic}", across, up, marks, labels)


def bank_page(whole: Bank, command: str | None) -> Page:
    bank = _without_small_sittings(whole)
    table = informative(bank.items.drop(columns="flags"))
    shown = concerns(bank.findings, table, {*whole.groups["group"]} - {*bank.groups["group"]})
    rows = bank.residuals.rename(columns={"group": "sitting"})
    columns = ["sitting", "n", "p", "p_fitted", "r", "r_fitted", "used"]
    behind = [evidence.by_sitting(rows, columns, _FITTED, table, shown)]
    view = View("Bank", bank.scale, table, shown, None, behind)
    overview, *notes = (finding for finding in bank.findings if not finding.items)
    reliability = _reliabilities(whole)
    anchors = bank.settings["anchors"]
    settings = {**bank.settings, "anchors": f"a Scale of {anchors:,} items" if anchors else None}
    return Page(
        title="Item bank",
        subtitle=f"{counted(len(bank.items), 'item')} in {counted(len(whole.groups), 'sitting')}, "
        f"{counted(whole.groups['n'].sum(), 'examinee')}",
        alarms=warnings(notes),
        summary=[to_look_at(view), _reliability(reliability)],
        before_items=[
            Chapter("The bank", [SideBySide([*_figures(bank, whole)])]),
            Chapter(
                "Sittings",
                [*_sittings(bank, reliability), *withheld(len(whole.groups) - len(bank.groups))],
            ),
        ],
        views=[view],
        about_items=f"{ABOUT_CURVES} Under each estimate is its standard error, where it has one.",
        after_items=[
            Chapter("The model", [str(overview), *remarks(notes), *equations([bank.scale])]),
            Chapter("Data and missing answers", [*_data(whole)]),
            repeating("calibrate_bank", "statistics,", settings, command),
        ],
    )


def _without_small_sittings(bank: Bank) -> Bank:
    small = set(bank.groups["group"][bank.groups["n"] < FEWEST_PEOPLE])
    return replace(
        bank,
        groups=bank.groups[~bank.groups["group"].isin(small)],
        residuals=bank.residuals[~bank.residuals["group"].isin(small)],
        links=bank.links[~bank.links[["first", "second"]].isin(small).any(axis=1)],
        findings=tuple(shareable(bank.findings, small)),
    )


def _reliabilities(bank: Bank) -> pd.Series:
    """For each sitting, the marginal reliability of its form in its group."""
    scale, theta = bank.scale, abilities(bank.scale, 7.0, 85)
    information = fisher_information(scale, theta)
    uses = scale.history.query("status == 'scored'")
    uses = uses[uses["item"].isin(scale.item_names)]
    forms = uses["item"].map(scale.versions(None)).groupby(uses["sitting"]).agg(list).to_dict()
    totals = np.array([information[forms.get(name, [])].sum(0) for name in scale.group_names])
    shares = totals / (totals + scale.group_values[:, 1:2] ** -2)
    return pd.Series((shares * scale.node_weights(theta)).sum(axis=1), name="reliability")


def _reliability(shares: pd.Series) -> str:
    low, high = f"{shares.min():.2f}", f"{shares.max():.2f}"
    extent = f"is {low}" if low == high else f"runs from {low} to {high}"
    return f"The reliability of {'the form' if len(shares) == 1 else 'the forms'} {extent}."


def _figures(bank: Bank, whole: Bank) -> Iterator[Figure]:
    yield from scale_figures(as_given(whole))
    caption = "A dot for each item in each sitting. Off the line, it differs from the bank's curve."
    yield Figure(bank_fit(bank, "p"), caption)
    yield Figure(bank_fit(bank, "r"), "The same for the correlations.")


def _sittings(bank: Bank, reliability: pd.Series) -> Iterator[Block]:
    if len(bank.groups) > 1:
        arcs = links(bank.groups["group"].tolist(), bank.links)
        shown = [bank.scale.populations[row] for row in bank.groups.index]
        caption = "Shared items tie the sittings to one scale. A thicker arc has more of them."
        groups = Figure(scales.groups(shown), "As the model estimates it.")
        yield SideBySide([Figure(arcs, caption), groups])
    table = bank.groups.join(reliability)
    form = [] if table["form"].equals(table["group"]) else ["form"]
    columns = ["group", *form, "n", "mean", "mean_se", "sd", "sd_se", "reliability"]
    yield TitledTable("", table[columns], "Standard errors are in brackets.")
    if len(odd := bank.differing):
        yield TitledTable("Items that behave differently between sittings", odd)


def _data(bank: Bank) -> Iterator[str]:
    yield (
        "The bank rests on each item's p and r in each sitting, not on anyone's answers. Missing "
        "answers count as they did when those statistics were worked out."
    )
    if unused := int((~bank.residuals["used"]).sum()):
        yield (
            f"{unused:,} of the {len(bank.residuals):,} rows of statistics were kept apart from "
            "the items' curves. The bank's table of residuals says which, and why."
        )
