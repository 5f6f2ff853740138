"""Assembled forms and adaptive tests: their pictures and reports."""

import numpy as np
import pandas as pd

from ogive.errors import OgiveError
from ogive.forms.adaptive import Adapted
from ogive.forms.assembly import Assembly, item_curves
from ogive.output.chart import (
    FEWEST_PEOPLE,
    INK,
    MOST_STYLES,
    THETA,
    Axis,
    Chart,
    Marks,
    abilities,
    ability_axis,
    segments,
    spanning,
    style,
)
from ogive.output.page import (
    ABOUT_CURVES,
    TOO_FEW,
    Block,
    Chapter,
    Figure,
    Page,
    SideBySide,
    TitledTable,
    View,
    as_blocks,
    concerns,
    counted,
    extent,
    informative,
)

_MOST_BANDS, _PEOPLE_TO_A_BAND = 10, 50


def form_curves(assembly: Assembly, column: str) -> Chart:
    """Of the "information" or the "expected_score"."""
    pool, aimed = assembly.scale, assembly.information.drop_duplicates("theta")
    theta = np.union1d(abilities(pool), aimed["theta"])
    forms, marks = assembly.items.groupby("form")["item"], []
    for k, (form, names) in enumerate(forms):
        total = item_curves(pool.select(names.tolist()), theta)[column].sum(axis=0)
        if len(forms) <= MOST_STYLES:
            marks.append(Marks("line", theta, total, style(k), f"Form {form}"))
        else:
            marks.append(Marks("line", theta, total, size=0.4))
    if (target := f"target_{column}") in aimed:
        x, y = aimed[["theta", target]].to_numpy().T
        marks.append(Marks("points", x, y, INK, "Target"))
    label = column.replace("_", " ").capitalize()
    up = spanning(label, 0.0, *(own.y for own in marks))
    return Chart(f"{label} of the forms", ability_axis(theta), up, marks)


def exposure(adapted: Adapted) -> Chart:
    shares = np.sort(adapted.items["exposure"].to_numpy())[::-1]
    ranks = np.unique(np.linspace(0, len(shares) - 1, 400).round().astype(int))
    marks = [Marks("line", ranks + 1.0, shares[ranks])]
    across = Axis("Items, from the most seen", 0.0, len(shares) + 1.0)
    if (limit := adapted.rules.exposure) is not None:
        marks.append(segments((0, across.high), (limit, limit), INK, legend="Limit"))
    return Chart(
        "Exposure", across, spanning("Share who saw the item", 0, shares, limit or 0), marks
    )


def by_ability(adapted: Adapted) -> pd.DataFrame:
    """theta, n, length, se and rmse, in equally large bands of what the tests aim at."""
    persons = adapted.persons[adapted.persons["n"] > 0]
    if len(persons) < 2 * FEWEST_PEOPLE:
        raise OgiveError(f"{len(persons)} persons are too few to be cut into bands of ability.")
    truth = persons["true_theta" if "true_theta" in persons else "full_theta"]
    count = int(np.clip(len(persons) // _PEOPLE_TO_A_BAND, 2, _MOST_BANDS))
    squares = {"se": persons["se"] ** 2, "rmse": (persons["theta"] - truth) ** 2}
    table = pd.DataFrame({"theta": truth, "length": persons["n"], **squares})
    bands = table.groupby(np.argsort(np.argsort(truth.to_numpy())) * count // len(table))
    means = bands.mean()
    return means.assign(se=means["se"] ** 0.5, rmse=means["rmse"] ** 0.5, n=bands.size())


def errors(adapted: Adapted) -> Chart:
    real = "Real (RMSE)" if "true_theta" in adapted.persons else "From the θ of all answers"
    return _in_bands(adapted, "Error", "Error of θ", {"rmse": real, "se": "Stated (SE)"})


def lengths(adapted: Adapted) -> Chart:
    return _in_bands(adapted, "Length", "Items asked", {"length": None})


def _in_bands(adapted: Adapted, title: str, label: str, lines: dict[str, str | None]) -> Chart:
    bands, marks = by_ability(adapted), []
    for k, (column, legend) in enumerate(lines.items()):
        x, y = bands[["theta", column]].to_numpy().T
        marks += [Marks("line", x, y, style(k), legend), Marks("points", x, y, style(k))]
    up = spanning(label, 0.0, *(own.y for own in marks))
    return Chart(f"{title} by ability", spanning(THETA, bands["theta"]), up, marks)


def assembly_page(result: Assembly, command: str | None) -> Page:
    verdicts, tables = [*result.verdicts()], result.overview()
    chosen = result.items.groupby("item")["form"].agg(
        lambda own: ", ".join(map("Form {}".format, own))
    )
    scale, made = result.scale.select(chosen.index.tolist()), result.forms
    table = scale.items
    table.insert(1, "forms", table["item"].map(chosen))
    figures = [
        Figure(form_curves(result, "information"), "Higher is more precise."),
        Figure(form_curves(result, "expected_score"), "Where they part, raw cuts differ."),
    ]
    return Page(
        title="Assembled forms",
        subtitle=f"From a pool of {counted(len(set(result.scale.item_names)), 'item')}",
        summary=[
            f"{counted(len(made), 'form')} of {extent(made['items'], 0)} items, with an expected "
            f"reliability of {extent(made['reliability'])} and a mean score of "
            f"{extent(made['mean'], 1)}.",
            *verdicts,
            *(str(finding) for finding in result.findings if finding.code == "leaked"),
        ],
        before_items=[Chapter("The forms", [SideBySide(figures), *as_blocks(tables)])],
        views=[View("Pool", scale, informative(table), concerns(result.findings, table))],
        about_items=f"The items that were chosen. {ABOUT_CURVES}",
    ).telling([finding for finding in result.findings if str(finding) not in verdicts], command)


def adaptive_page(result: Adapted, command: str | None) -> Page:
    figures, is_simulated = result.summary, "true_theta" in result.persons
    persons, table = result.persons[result.persons["n"] > 0], result.scale.items
    unused = ["balance", *["confidence"] * (result.rules.cut is None)]
    rules = pd.DataFrame([result.rules._asdict()]).drop(columns=unused).dropna(axis=1)
    summary, blocks, shown = [TOO_FEW], list[Block](), []
    if len(persons) >= 2 * FEWEST_PEOPLE:
        shown = concerns(result.findings, table)
        table.insert(1, "exposure", result.items["exposure"])
        truth = "the true ones" if is_simulated else "those from all the answers"
        summary = [
            f"A test takes {figures['mean_length']:.1f} items on average, and its abilities lie "
            f"{figures['theta_rmse']:.2f} from {truth} (RMSE).",
            *(words.format(figures[name]) for name, words in _FIGURES.items() if name in figures),
        ]
        stops = (
            persons["stopped"].value_counts().rename_axis("stopped_by").reset_index(name="tests")
        )
        charts = [
            Figure(errors(result), "In equally large bands of people."),
            Figure(lengths(result), "Tests run long where the pool has few good items."),
            Figure(exposure(result), "An item that many see is the likelier to leak."),
        ]
        blocks = [
            SideBySide([*charts, TitledTable("Why the tests ended", stops[stops["tests"] > 0])])
        ]
    return Page(
        title="Adaptive tests",
        subtitle=f"{counted(len(persons), 'simulated person' if is_simulated else 'person')}, "
        f"a pool of {counted(len(result.exposures), 'item')}",
        summary=summary,
        before_items=[Chapter("The tests", [*blocks, TitledTable("The rules", rules)])],
        views=[View("Pool", result.scale, informative(table), shown)],
        about_items=f"Exposure is the share of people who saw an item. {ABOUT_CURVES}",
    ).telling(result.findings, command)


_FIGURES = {
    "same_decision": "The decision at the cut agrees with those abilities for {:.0%} of people.",
    "share_error": "The predicted share of all the points is off by {:.3f} on average.",
    "highest_exposure": "The most used item is seen by {:.0%} of people.",
    "unused": "Of the pool, {:.0%} is never used.",
}
