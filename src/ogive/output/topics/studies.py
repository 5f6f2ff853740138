"""A simulation study: each statistic against the sample size, and its report."""

from collections import Counter
from collections.abc import Iterator
from os import PathLike
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from ogive.errors import OgiveError, one_of
from ogive.output.chart import (
    INK,
    Axis,
    Chart,
    Marks,
    segments,
    short,
    solid,
    spanning,
    style,
    unit_axis,
)
from ogive.output.page import (
    Chapter,
    Figure,
    Page,
    SideBySide,
    View,
    as_blocks,
    concerns,
    counted,
    equations,
    informative,
    repeating,
    to_look_at,
    warnings,
)
from ogive.scoring.reliability import reliability
from ogive.simulation.design import StudyDesign
from ogive.simulation.estimators import BANKS
from ogive.simulation.papers.replicated import Replicated
from ogive.simulation.result import Study
from ogive.simulation.targets import CURVE

_STATISTICS = {"rmse": "RMSE", "bias": "Bias", "abs_bias": "Absolute bias"}
_KINDS = {"all": "", "group": ", groups"}


def study_error(study: Study, parameter: str, statistic: str, kind: str | None) -> Chart:
    name = one_of(parameter, [*study.errors["parameter"].unique(), CURVE], "parameter")
    if name == CURVE:
        rows, column, label = study.curves, "rise", "RISE"
    else:
        column = one_of(statistic, _STATISTICS, "statistic")
        rows, label = study.errors[study.errors["parameter"] == name], _STATISTICS[column]
    kinds = sorted(rows["type"].unique(), key=lambda word: word != "MC")
    kind = kinds[0] if kind is None else one_of(kind, kinds, f"item type for the {name}")
    marks = _by_model(study, rows[rows["type"] == kind], column)
    title = f"{label} of the {short(name)}{_KINDS.get(kind, f', {kind} items')}"
    across, target = _size_axis(study), study.experiment.target(study.design.target).get(name)
    if target and column in ("rmse", "rise"):
        marks.append(segments((across.low, across.high), (target, target), INK, legend="Target"))
    return Chart(title, across, spanning(label, 0.0, *(m.y for m in marks)), marks)


def selection(study: Study, criterion: str) -> Chart:
    rates = study.selection
    if rates.empty:
        raise OgiveError("No criterion could pick a model in this study. See its failures.")
    name = one_of(criterion, rates["criterion"].unique(), "criterion")
    marks = _by_model(study, rates[rates["criterion"] == name], "rate")
    return Chart(f"What {name} picks", _size_axis(study), unit_axis("Share of samples"), marks)


def _by_model(study: Study, rows: pd.DataFrame, column: str) -> list[Marks]:
    """A model has the same style in every picture. The bars are two Monte Carlo errors."""
    marks = []
    for position, model in enumerate(study.design.model_names):
        n, y, se = rows.loc[rows["model"] == model, ["n", column, f"{column}_se"]].to_numpy(float).T
        if np.isfinite(y).any():
            look = style(position)
            bars = segments((n, n), (y - 2 * se, y + 2 * se), solid(look))
            marks += [Marks("line", n, y, look, short(model)), bars, Marks("points", n, y, look)]
    return marks


def _size_axis(study: Study) -> Axis:
    sizes = study.design.sizes
    margin = max(sizes[-1] / sizes[0], 2.0) ** 0.08
    axis, ticks = Axis("Persons", sizes[0] / margin, sizes[-1] * margin, log=True), [sizes[0]]
    for n in sizes[1:]:
        if axis.share(n) - axis.share(ticks[-1]) > 0.13:
            ticks.append(n)
    return axis._replace(ticks=[(n, f"{n:,}") for n in ticks])


_SHOWN_PARAMETERS = ("slope", "difficulty", "guess", "guessers", "slip", "asymmetry")
# Enough for an average, where everyone has a set of items of their own.
_MOST_BOOKLETS = 200


def study_page(study: Study, command: str | None) -> Page:
    design, largest = study.design, study.design.sizes[-1]
    views = [_view(study, model, n) for n in design.sizes[::-1] for model in design.model_names]
    closest = _closest(study, largest)
    first = design.model_names.index(closest.iloc[0]["model"]) if len(closest) else 0
    answer, best = " ".join(study.answers()), [*_best_models(study, closest)]
    look = f"With the {views[first].name}, {to_look_at(views[first]).lower()}"
    opening, *others = [answer, *best] if design.target else [*best, answer]
    return Page(
        title="Simulation study",
        subtitle=f"{counted(len(design.models), 'model')}, {_sizes(design)} simulated persons",
        summary=[f"{opening} {look}", *others, _reliability(design), study.headline()],
        before_items=[
            Chapter("Error and sample size", [SideBySide([*_figures(study)])]),
            Chapter("Results", as_blocks([*study.trouble(), *study.results()])),
        ],
        views=views,
        first_view=first,
        curves_differ=False,
        menu="Model and sample size",
        alarms=warnings(study.findings),
        about_items="The true parameters and curve of each item, and the RMSE of its estimates.",
        after_items=[
            Chapter("The true model", equations([design.scale])),
            Chapter("Data and missing answers", [_data(design)]),
            repeating("study", _truth(design), _settings(design), command, BANKS),
        ],
    )


def replication_page(result: Replicated, command: str | None) -> Page:
    page = study_page(result.study, command)
    beside = Chapter("Beside the paper", as_blocks(result.paper.sections(result.results)))
    return page._replace(subtitle=result.paper.citation, before_items=[beside, *page.before_items])


def _view(study: Study, model: str, n: int) -> View:
    scale, errors = study.design.scale, study.item_errors
    table = informative(scale.items.drop(columns="n"))
    own = errors[(errors["n"] == n) & (errors["model"] == model) & (errors["type"] != "group")]
    keys = zip(own["parameter"], own["item"], own["group"].fillna(""), strict=True)
    rmse = dict(zip(keys, own["rmse"], strict=True))
    for name in _SHOWN_PARAMETERS:
        cells = [rmse.get((name, item.name, item.group or ""), np.nan) for item in scale.entries]
        table[f"{name}_rmse"] = cells
    table = informative(table)
    if "guessers_rmse" in table:
        # They follow from guessers and chance, and the table is wide enough.
        table = table.drop(columns=["guess", "slip", "guess_rmse", "slip_rmse"], errors="ignore")
    found = concerns(study.item_findings(model, n), table)
    return View(f"{model} and {n:,} persons", scale, table, found)


def _closest(study: Study, n: int) -> pd.DataFrame:
    """The models by their RISE over all items, the best first."""
    records = study.records[study.records["n"] == n]
    return records.groupby("model")["rise"].mean().dropna().sort_values().reset_index()


def _best_models(study: Study, closest: pd.DataFrame) -> Iterator[str]:
    sizes = study.design.sizes
    for n in dict.fromkeys((sizes[0], sizes[-1])):
        if (ranked := closest if n == sizes[-1] else _closest(study, n)).empty:
            continue
        model, rise = ranked.iloc[0]
        rates = study.selection.query("n == @n and criterion != 'RMSD'")
        if len(ranked) == 1:
            yield f"With {n:,} persons, the {model}'s curves lie {rise:.3f} from the truth (RISE)."
            continue
        picks = rates.sort_values("rate").groupby("criterion").last()
        picked = (f"{name} picks the {p.model} in {p.rate:.0%}" for name, p in picks.iterrows())
        choice = f" {' and '.join(picked)} of the samples." if rates["model"].nunique() > 1 else ""
        yield (
            f"With {n:,} persons, the {model} comes closest to the true curves (RISE {rise:.3f})."
            + choice
        )


def _reliability(design: StudyDesign) -> str:
    turns = Counter(booklet.items for booklet in design.booklets) or {design.scale.item_names: 1}
    forms = [design.scale.select(items) for items in list(turns)[:_MOST_BOOKLETS]]
    shares = [reliability(form)["reliability"].iloc[0] for form in forms]
    share = np.average(shares, weights=list(turns.values())[:_MOST_BOOKLETS])
    return (
        f"The true reliability of the {'average booklet' if forms[1:] else 'test'} is {share:.2f}."
    )


def _figures(study: Study) -> Iterator[Figure]:
    bars = "Bars are two Monte Carlo errors."
    for kind in study.curves.dropna(subset="rise")["type"].unique():
        chart = study_error(study, CURVE, "rmse", kind)
        yield Figure(chart, f"How far the fitted curves lie from the true ones. {bars}")
    for parameter in _SHOWN_PARAMETERS[:3]:
        if parameter in set(study.errors["parameter"]):
            chart = study_error(study, parameter, "rmse", None)
            yield Figure(chart, f"The typical error of an estimate. {bars}")
    if study.selection["model"].nunique() > 1:
        for criterion in ("AIC", "BIC"):
            yield Figure(selection(study, criterion), bars)


def _sizes(design: StudyDesign) -> str:
    return " to ".join(f"{n:,}" for n in dict.fromkeys((design.sizes[0], design.sizes[-1])))


def _data(design: StudyDesign) -> str:
    if not design.booklets:
        return "All responses were simulated. Every person answered every item."
    booklets = counted(len({booklet.items for booklet in design.booklets}), "booklet")
    return (
        f"All responses were simulated, in {booklets}. An item outside a person's booklet counts "
        "neither for nor against them."
    )


def _truth(design: StudyDesign) -> str:
    given = design.inputs[1]
    return f"{PurePath(given).name!r}," if isinstance(given, str | PathLike) else "scale,"


def _settings(design: StudyDesign) -> dict[str, Any]:
    given = design.inputs[2]
    booklets = PurePath(given) if isinstance(given, str | PathLike) else "(booklets)"
    return {
        "sizes": list(design.sizes),
        "models": list(design.model_names),
        "replications": design.replications,
        "seed": design.seed,
        **({"booklets": booklets} if design.booklets else {}),
        "target": design.target or None,
        **design.fitting,
    }
