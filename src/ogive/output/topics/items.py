"""Pictures of one item."""

from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from ogive.calibration.result import Fit
from ogive.common.arrays import Floats
from ogive.data.responses import ONE_GROUP
from ogive.design.forms import one_form
from ogive.diagnostics.item_analysis import NOT_REACHED, OMITTED
from ogive.diagnostics.item_findings import USUAL_CUTOFFS, rough_cutoffs
from ogive.diagnostics.item_fit import observed_curves
from ogive.errors import OgiveError, listing
from ogive.output.chart import (
    GUIDE,
    INK,
    MAIN,
    Axis,
    Chart,
    Marks,
    Style,
    abilities,
    ability_axis,
    flagged_points,
    segments,
    short,
    solid,
    spaced,
    spanning,
    style,
    unit_axis,
)
from ogive.scale import Item, Scale, as_scale


def item_curve(source: Any, item: str, data: Any, group: str | None, bands: int) -> Chart:
    form = as_scale(source).select([str(item)], group)
    theta, seen = abilities(form), _observed(source, str(item), data, group, bands)
    marks: list[Marks] = []
    curves = zip(form.entries, form.expected_scores(theta), strict=True)
    for position, (entry, curve) in enumerate(curves):
        marks.append(Marks("line", theta, curve, style(position), _version(form, entry)))
        if seen is not None and len(form.entries) == 1:
            marks += _dots(seen, INK, "Observed")
        elif seen is not None:
            marks += _dots(seen[seen["group"] == (entry.group or ONE_GROUP)], style(position))
    title = short(item) if group is None else f"{short(item)} in {short(group, 20)}"
    return Chart(title, _room_for(theta, marks), _score_axis(form), marks)


def model_curves(fits: Mapping[str, Any], item: str, group: str | None, bands: int) -> Chart:
    """Each model's ability is brought to the first one's mean and SD."""
    forms = {name: one_form(fit, [str(item)], group, any_status=True) for name, fit in fits.items()}
    first = next(iter(forms.values()))
    theta, seen = abilities(first), _observed(next(iter(fits.values())), item, None, group, bands)
    marks = [
        Marks("line", theta, form.expected_scores(abilities(form))[0], style(position), short(name))
        for position, (name, form) in enumerate(forms.items())
    ]
    marks += [] if seen is None else _dots(seen, INK, "Observed")
    return Chart(short(item), _room_for(theta, marks), _score_axis(first), marks)


def category_curves(source: Any, item: str, group: str | None) -> Chart:
    form = one_form(source, [str(item)], group, any_status=True)
    theta = abilities(form)
    marks = [
        Marks("line", theta, curve, style(score), f"Score {score}")
        for score, curve in enumerate(form.probabilities(theta)[0])
    ]
    return Chart(short(item), ability_axis(theta), unit_axis("Probability"), marks)


def option_curves(bands: pd.DataFrame, item: str) -> Chart:
    """From the `bands` of an item analysis."""
    own = bands[bands["item"] == str(item)]
    if own.empty:
        known = listing(bands["item"].unique())
        raise OgiveError(f"The responses have no item {item!r}. They have: {known}.")
    marks, others = [], map(style, count(1))
    for option, rows in own.groupby("option", sort=False):
        x, y, is_key = rows["band"].to_numpy(), rows["share"].to_numpy(), rows["is_key"].any()
        look = MAIN if is_key else GUIDE if option in (OMITTED, NOT_REACHED) else next(others)
        legend = short(option, 16) + (" (key)" if is_key else "")
        marks.append(Marks("line", x, y, look, legend, 1.4 if is_key else 0.8))
        marks.append(Marks("points", x, y, look, size=1.1 if is_key else 0.9))
    return option_frame(short(item), own["band"].max())._replace(marks=marks)


def option_frame(title: str, bands: int) -> Chart:
    ticks = [(float(band), str(band)) for band in range(1, bands + 1)]
    across = Axis("Band of ability, from low to high", 0.7, bands + 0.3, ticks)
    return Chart(title, across, unit_axis("Share of the answers"))


def _observed(
    source: Any, item: str, data: Any, group: str | None, bands: int
) -> pd.DataFrame | None:
    if data is None and not (isinstance(source, Fit) and source.local_data is not None):
        return None
    table = observed_curves(source, data, bands=bands, pooled=group is None)
    rows = table[table["item"] == str(item)]
    return rows if group is None else rows[rows["group"] == str(group)]


def _dots(seen: pd.DataFrame, look: Style, legend: str | None = None) -> Iterator[Marks]:
    theta, observed, se = seen[["theta", "observed", "se"]].to_numpy().T
    yield segments((theta, theta), (observed - se, observed + se), solid(look))
    yield Marks("points", theta, observed, look, legend)


def _version(form: Scale, entry: Item) -> str:
    if len(form.entries) == 1:
        return short(entry.family.name)
    return "Other groups" if entry.group is None else short(entry.group, 24)


def _room_for(theta: Floats, marks: list[Marks]) -> Axis:
    axis, dots = ability_axis(theta), [mark.x for mark in marks if mark.kind == "points"]
    wide = spanning("", theta[len(theta) // 2], *dots)
    return axis._replace(low=min(axis.low, wide.low), high=max(axis.high, wide.high))


def _score_axis(form: Scale) -> Axis:
    top = form.most_categories - 1
    return unit_axis("Probability of a right answer" if top == 1 else "Expected score", top)


def item_fit(table: pd.DataFrame) -> Chart:
    """From a table with item, n and rmsd, and perhaps group and a bootstrap's rmsd_cutoff."""
    if not {"item", "n", "rmsd"} <= {*table.columns}:
        raise OgiveError("This table lacks item, n or rmsd. Pass a fit, or its ogive.item_fit.")
    rmsd, x = table["rmsd"].to_numpy(), np.arange(1.0, len(table) + 1)
    cutoffs = np.asarray(table.get("rmsd_cutoff", rough_cutoffs(table["n"].to_numpy())))
    names = table["item"].astype(str)
    if "group" in table and names.duplicated().any():
        names += " " + table["group"].fillna("").astype(str)
    across = Axis("Items in order", 0.0, len(x) + 1.0)
    up = spanning("RMSD", 0.0, rmsd, np.quantile(cutoffs, 0.9), 1.35 * USUAL_CUTOFFS[1])
    kind = "Bootstrap cutoff" if "rmsd_cutoff" in table else "Cutoff"
    usual, dashed = "Usual: {} and {}".format(*USUAL_CUTOFFS), GUIDE._replace(dashes=(3, 3))
    guides = [
        segments((0, across.high), (USUAL_CUTOFFS, USUAL_CUTOFFS), dashed, legend=usual),
        _steps(x, cutoffs, kind),
    ]
    dots, labels = flagged_points(
        x, rmsd, names.tolist(), rmsd > cutoffs, rmsd / cutoffs, "Above its cutoff"
    )
    return Chart("Item fit", across, up, [*guides, *dots], spaced(labels, across, up, dots))


def _steps(x: Floats, cutoffs: Floats, legend: str) -> Marks:
    """One dash for each run of items with the same cutoff."""
    first = np.flatnonzero(np.diff(cutoffs.round(4), prepend=-1.0))
    ends = x[first] - 0.5, np.append(x[first[1:]], x[-1] + 1) - 0.5
    return segments(ends, (cutoffs[first],) * 2, INK, 0.7, legend)
