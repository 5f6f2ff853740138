"""A grading, and a bank that has had another sitting: their pictures and reports."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ogive.calibration.result import Fit
from ogive.common.findings import gravest_first
from ogive.diagnostics.item_findings import Screening, key_analysis
from ogive.errors import OgiveError, one_of
from ogive.exams.grading import Grading
from ogive.exams.regrading import Regrading
from ogive.exams.updating import Update
from ogive.output.chart import (
    FEWEST_PEOPLE,
    GUIDE,
    INK,
    MAIN,
    Axis,
    Chart,
    Label,
    bars,
    flagged_points,
    pooled_bins,
    row_axis,
    segments,
    short,
    spaced,
    spanning,
)
from ogive.output.page import (
    ABOUT_CURVES,
    TOO_FEW,
    Chapter,
    Figure,
    Links,
    Page,
    SideBySide,
    TitledTable,
    View,
    as_blocks,
    concerns,
    counted,
    informative,
    shareable,
    to_look_at,
    withheld,
)
from ogive.output.topics import evidence, scales
from ogive.scale import Scale

_MOST_BINS, _MOST_FORMS = 60, 6
_CUTS = "SE, and the figure in brackets, are the errors of measurement of someone at the cut."
_DECISIONS = (
    "Accuracy is the share of candidates whose level is that of their true ability; the others "
    "are placed too high or too low. Consistency is the share who would get the same level twice, "
    "and kappa the part of that which is beyond chance."
)
_CHANGES = (
    "This report names no one, so that it can be passed on. Those whose points or level changed "
    "are listed in the file that is saved with the results:"
)
_DISPLACEMENT = (
    "p also follows who took the sitting. The displacement does not: it is how much harder the "
    "item was than the bank said, in logits. An item that has drifted is renewed."
)


def sum_scores(graded: Grading, form: str | None) -> Chart:
    """Rare scores share a bar, so that no one's own score shows."""
    forms = {each.name: each for each in sorted(graded.rule.forms, key=lambda f: -len(f.persons))}
    if not forms:
        raise OgiveError("The candidates took no common form, so their sums cannot be compared.")
    taken = forms[next(iter(forms)) if form is None else one_of(form, forms, "form")]
    cuts = graded.cuts_on(taken)
    sums = graded.persons["sum_score"].to_numpy()[taken.persons].round().astype(int).clip(min=0)
    points = round(cuts["points"].iloc[0])
    width = points // _MOST_BINS + 1
    counts = np.bincount(
        sums // width, graded.answers.head_counts[taken.persons], points // width + 1
    )
    starts = pooled_bins(counts)
    edges = (starts * width).clip(max=points + 1) - 0.5
    heights = np.add.reduceat(counts, starts[:-1]) / np.diff(edges)
    across, up = Axis("Sum score", -0.5, points + 0.5), spanning("Candidates", 0, 1.2 * heights)
    area = bars(edges, heights, MAIN)
    title = "Sum scores" + f" on form {short(taken.name)}" * (len(forms) > 1)
    chart = Chart(title, across, up, [area, area._replace(kind="line", size=0.5)])
    return _with_cuts(chart, cuts["level"], cuts["sum_score"].to_numpy() - 0.5)


def precision_at_cuts(form: Scale) -> Chart:
    levels, theta = zip(*form.cuts, strict=True)
    chart = scales.precision(form, np.ones(len(form.entries)))[1]
    return _with_cuts(chart, pd.Series(levels), np.array(theta))


def _with_cuts(chart: Chart, levels: pd.Series, places: np.ndarray) -> Chart:
    lines = segments((places, places), (chart.y.low, chart.y.high), INK, 0.6)
    heights = chart.y.high * (0.96 - 0.07 * (np.arange(len(places)) % 3))
    labels = spaced(map(Label, places, heights, levels), chart.x, chart.y)
    return chart._replace(marks=[*chart.marks, lines], labels=labels)


def growth(history: pd.DataFrame) -> Chart:
    if history.empty:
        raise OgiveError("This Scale has no history. ogive.update and calibrate_bank keep one.")
    sittings = history["item"].duplicated().groupby(history["sitting"], sort=False)
    again, total = sittings.sum().to_numpy(), sittings.size()
    (up, height), y = row_axis(total.index.tolist()), np.arange(float(len(total)))
    size = min(5.0, 60 / len(y) * height)
    marks = [
        segments((0, again), (y, y), GUIDE, size, "Used before"),
        segments((again, total), (y, y), MAIN, size, "New"),
    ]
    return Chart("Items of each sitting", spanning("Items", 0, total), up, marks, height=height)


def drift(history: pd.DataFrame) -> Chart:
    if (uses := history.dropna(subset="displacement")).empty:
        raise OgiveError("No anchor has a displacement yet. ogive.update works those out.")
    rows, names = pd.factorize(uses["sitting"])
    x, (up, height) = uses["displacement"].to_numpy(), row_axis(names.tolist())
    # Side by side within their sitting's row, so that they do not hide each other.
    own = uses.groupby("sitting")["item"]
    y = rows + 0.6 * ((own.cumcount() + 0.5) / own.transform("size") - 0.5).to_numpy()
    across = spanning("Harder than the bank said, in logits", x, -0.5, 0.5)
    renewed = uses["renewed"].to_numpy()
    dots, labels = flagged_points(x, y, uses["item"].tolist(), renewed, np.abs(x), "Renewed")
    marks = [segments((0, 0), (up.low, up.high)), *dots]
    return Chart(
        "Drift of the anchors", across, up, marks, spaced(labels, across, up, dots), height
    )


def grading_page(graded: Grading, command: str | None) -> Page:
    shares, small = graded.shares, set()
    if "group" in shares:
        sizes = shares.groupby("group")["n"].sum()
        small = {*sizes.index[sizes < FEWEST_PEOPLE]}
        shares = shares[~shares["group"].isin(small)]
    levels = shares.drop_duplicates("level")[["level", "n"]].to_numpy()
    highest = f"By the highest level reached: {', '.join(f'{name} {n:,}' for name, n in levels)}."
    findings, (high, low) = (
        shareable(graded.findings, small),
        graded.decisions[["too_high", "too_low"]].iloc[0],
    )
    trust = (
        f"No test measures exactly. About {graded.accuracy:.0%} of the candidates have the level "
        f"of their true ability, {high:.0%} a higher one and {low:.0%} a lower one. On a second "
        f"such test, {graded.consistency:.0%} would get the same level."
    )
    (cuts, decisions, *parts), questions = as_blocks(graded.grounds()), graded.questions
    assert isinstance(decisions, TitledTable)
    decisions = decisions._replace(rows=_in_percent(decisions.rows))
    if graded.answers.head_counts.sum() < FEWEST_PEOPLE:
        return Page("Grading", graded.headline(), [TOO_FEW], [Chapter("Cuts", [cuts, _CUTS])])
    page = Page(
        title="Grading",
        subtitle=graded.headline(),
        summary=[graded.outcome(), *[highest] * (len(levels) > 2), trust],
        before_items=[
            Chapter("Scores and cuts", [SideBySide([*_figures(graded)]), cuts, _CUTS]),
            Chapter("Levels", [TitledTable("", _in_percent(shares)), *withheld(len(small))]),
            Chapter("Decisions", [decisions, _DECISIONS]),
            *([Chapter("Subscores", parts)] if parts else []),
            *(
                [Chapter("Questions", [TitledTable("", questions)])]
                if questions is not None
                else []
            ),
        ],
    ).telling(findings, command)
    # There is no table of items to show the findings about those.
    return page._replace(alarms=gravest_first(f for f in findings if f.severity != "note"))


def _in_percent(table: pd.DataFrame) -> pd.DataFrame:
    shares = table.columns.intersection(["share", "accuracy", "consistency", "too_high", "too_low"])
    return table.assign(**100 * table[shares]).rename(columns={s: f"{s} %" for s in shares})


def regrading_page(result: Regrading, command: str | None) -> Page:
    page, (headline, *others) = grading_page(result.after, command), result.overview()
    if TOO_FEW in page.summary:
        summary = [TOO_FEW, *result.corrections()]
    else:
        summary = [str(headline), *page.summary]
    listed = Links(_CHANGES, {"changes.csv": "changes.csv"})
    chapters = [Chapter("What changes", [listed, *as_blocks(others)]), *page.before_items]
    return page._replace(title="Regrading", summary=summary, before_items=chapters)


def _figures(graded: Grading) -> Iterator[Figure]:
    forms = sorted(graded.rule.forms, key=lambda form: -len(form.persons))[:_MOST_FORMS]
    for form in forms:
        if graded.answers.head_counts[form.persons].sum() >= FEWEST_PEOPLE:
            caption = "A level starts at its line. Rare scores share a bar, at their average."
            yield Figure(sum_scores(graded, form.name), caption)
    for form in forms[:1]:
        which = f" This is form {form.name}." * (len(forms) > 1)
        caption = f"Decisions are surest where the error is low at the cuts.{which}"
        yield Figure(precision_at_cuts(graded.rule.scale.take(form.entries)), caption)


def update_page(result: Update, command: str | None) -> Page:
    scale, history, sitting = result.scale, result.history, result.calibration
    history = history.assign(p=history["p"].mask(history["n"] < FEWEST_PEOPLE))
    groups = result.groups[~(result.groups["n"] < FEWEST_PEOPLE)]
    small = {*result.groups["group"]} - {*groups["group"]}
    findings, table = shareable(result.findings, small), scale.items
    uses = history.groupby("item")["sitting"].agg(sittings="nunique", last_used="last")
    shown = concerns(findings, table, small)
    columns = ["sitting", "status", "n", "p", "displacement", "renewed"]
    behind = [evidence.by_sitting(history, columns, _DISPLACEMENT, table, shown)]
    if isinstance(sitting, Fit):
        behind[:0] = evidence.options(Screening(sitting, key_analysis(sitting)), table, shown)
    table = table.join(uses, on="item")
    parts = result.anchors.set_index("item")["renewed"].map({True: "drifted", False: "anchor"})
    table.insert(
        1, "this_sitting", table["item"].map({**parts, **dict.fromkeys(result.added, "new")})
    )
    if "group" in table:
        table["group"] = table["group"].mask(table["group"].isin(small), "(small)")
    view = View("Bank", scale, informative(table), shown, None, behind)
    figures = [Figure(growth(history), "The items that were used before tie it to the bank.")]
    if np.isfinite(history["displacement"]).any():
        caption = "A dot for each anchor. One that has become much easier may have leaked."
        figures.append(Figure(drift(history), caption))
    sittings = history.groupby("sitting", sort=False, as_index=False).agg(
        items=("item", "size"), anchors=("displacement", "count"), renewed=("renewed", "sum")
    )
    return Page(
        title="Item bank",
        subtitle=f"After {counted(len(sittings), 'sitting')}",
        summary=[f"{result.headline()} {to_look_at(view)}"],
        before_items=[
            Chapter("History", [SideBySide(figures), TitledTable("", sittings)]),
            Chapter(
                "This sitting",
                [TitledTable("Abilities, on the bank's scale", groups), *withheld(len(small))],
            ),
        ],
        views=[view],
        about_items=f"{ABOUT_CURVES} Open an item for its history.",
    ).telling(findings, command)
