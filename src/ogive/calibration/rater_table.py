"""How each rater marks, and which of them need a look.

Fit statistics set a sum over a rater's marks against what the model expects of it. Both are
averaged over each script's posterior, so their ratio is about 1 however short the test is.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ogive.calibration.marks import MarksByPair
from ogive.common.arrays import Floats
from ogive.common.findings import Finding
from ogive.common.graph import connected_sets
from ogive.common.names import Names
from ogive.engine.likelihood import Likelihood
from ogive.engine.solve import Solution
from ogive.errors import listing
from ogive.scale import Scale

_CLEAR = 2.5
# In SDs of ability.
_LARGE_SEVERITY = 0.3
_ERRATIC, _CENTRAL, _FEW_MARKS = 1.2, 0.85, 8
_ADVICE = {
    "severe": "marked severely: {}. Scores and grades allow for that; raw sums do not.",
    "lenient": "marked leniently: {}. Scores and grades allow for that; raw sums do not.",
    "erratic": "gave marks that fit the candidates' others poorly: {}. No severity mends that.",
    "central": "kept to the middle of the scale: {}. Their best and worst scripts are misjudged.",
    "constant": "gave the same mark throughout: {}. Check the entries, or have them marked again.",
}


def rater_table(scale: Scale, marks: MarksByPair, joint: Solution) -> pd.DataFrame:
    grid, table = joint.grid.finer(), scale.raters.drop(columns="sitting")
    curves = Likelihood(joint.problem, grid).tables(joint.values).items
    curves = np.exp(curves) if grid.interpolated else curves
    counts, chances = joint.counts.items[marks.rows], curves[marks.rows]
    people, scores = counts.sum(axis=1, keepdims=True), np.arange(float(counts.shape[1]))[:, None]

    def total(cells: Floats) -> Floats:
        return np.bincount(marks.rater, cells.sum(axis=(1, 2))).astype(float) + 1e-12

    def mean(cells: Floats) -> Floats:
        return (chances * cells).sum(axis=1, keepdims=True)

    def ratio(cells: Floats) -> tuple[Floats, Floats]:
        """Observed over expected; and by how many errors they differ, at the least."""
        seen, expected = total(counts * cells), total(people * mean(cells))
        variance = total(people * mean((cells - mean(cells)) ** 2))
        return seen / expected, (seen - expected) / np.sqrt(variance)

    squares, worth = (scores - mean(scores)) ** 2, scale.marks[marks.entry, :, None]
    lost = (chances - curves[marks.entry])[:, : worth.shape[1]] * worth
    infit, misfit = ratio(squares)
    spread, widening = ratio((scores - scale.points[marks.entry, None, None] / 2) ** 2)
    given = marks.table[marks.table["rater"] >= 0]
    scripts = given["person"] * len(scale.entries) + given["entry"]
    cells = scripts.to_numpy() * (len(scores) + 1) + given["score"].to_numpy()
    tally = pd.Series(cells).value_counts()
    same, lower, higher = (tally.reindex(cells + k, fill_value=0).to_numpy() for k in (0, -1, 1))
    others = scripts.groupby(scripts).transform("size") - 1
    pairs, exact, adjacent = (
        np.bincount(given["rater"], each) for each in (others, same - 1, lower + higher)
    )
    pairs = np.where(pairs, pairs, np.nan)
    severity, by_rater = table["severity"], given.groupby("rater")
    is_large = severity.abs() > np.maximum(_CLEAR * table["se"], _LARGE_SEVERITY * scale.pooled.sd)
    flags = {
        "severe": is_large & (severity > 0),
        "lenient": is_large & (severity < 0),
        "erratic": (infit > _ERRATIC) & (misfit > _CLEAR),
        "central": (spread < _CENTRAL**2) & (widening < -_CLEAR),
        "constant": (by_rater["score"].nunique() == 1) & (table["n"] >= _FEW_MARKS),
    }
    sets = np.zeros(len(table) + 1, int)
    for k, members in enumerate(connected_sets(*_ties(marks), len(sets))):
        sets[members] = k
    return table.assign(
        effect=total(people * lost) / total(people),
        infit=infit,
        outfit=ratio(squares / (mean(squares) + 1e-12))[0],
        spread=np.sqrt(spread),
        persons=by_rater["person"].nunique(),
        double_marked=np.bincount(given["rater"], others > 0).astype(int),
        exact=exact / pairs,
        adjacent=(exact + adjacent) / pairs,
        set=pd.factorize(sets[1:])[0] + 1,
        flags=["; ".join(np.compress(row, [*flags])) for row in np.column_stack([*flags.values()])],
    )


def _ties(marks: MarksByPair) -> tuple[np.ndarray, np.ndarray]:
    return marks.table["rater"].to_numpy() + 1, marks.table["person"].to_numpy()


def rater_findings(
    table: pd.DataFrame, marks: MarksByPair, anchors: Scale | None
) -> Iterator[Finding]:
    """The raters whom a finding concerns are its `groups`."""
    for flag, words in _ADVICE.items():
        if len(rows := table[table["flags"].str.contains(flag)]):
            rows = rows.sort_values("effect", key=abs, ascending=False)
            named = (
                f"{row.rater} ({row.persons:,} candidates, {row.effect:+.1f} on each mark)"
                if flag in ("severe", "lenient")
                else str(row.rater)
                for row in rows.itertuples()
            )
            message = f"These raters {words.format(listing(named))}"
            yield Finding(f"rater-{flag}", message, "warning", groups=(*rows["rater"],))
    if len(sets := table.groupby("set")["rater"].agg(listing)) > 1:
        yield Finding(
            "raters-not-connected",
            f"The raters fall into {len(sets):,} sets that share no candidate: "
            f"{listing(f'({names})' for names in sets)}. Their differences in severity rest only "
            "on the assumption that scripts were handed out at random.",
            "warning",
            groups=(*table["rater"],),
            advice="If they were not, have some scripts marked by raters of different sets.",
        )
    if len(marks.sets_by_task) > 1:
        named = (f"({listing(marks.names[k] for k in each)})" for each in marks.sets_by_task)
        yield Finding(
            "raters-within-tasks",
            f"These sets of raters share no task: {listing(named)}. A severity compares a rater "
            "with their own set, and what a set has in common counts as its tasks' difficulty.",
        )
    if anchors is not None and len(known := anchors.raters.set_index("rater")):
        before = known.reindex(Names("rater", known.index).match(marks.names)).reset_index(
            drop=True
        )
        change, error = table["severity"] - before["severity"], np.hypot(table["se"], before["se"])
        moved = change.abs() > np.maximum(_CLEAR * error, _LARGE_SEVERITY * anchors.pooled.sd)
        if names := (*table["rater"][moved],):
            named = (f"{name} ({by:+.2f})" for name, by in zip(names, change[moved], strict=True))
            message = f"The severity of these raters has changed: {listing(named)}."
            yield Finding("rater-changed", message, "warning", groups=names)
