"""The verb `candidate_pages`: for each candidate, a page that holds nothing of anyone else."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ogive.common.files import FilePath, write_table, write_text
from ogive.common.folders import OutputFolder
from ogive.common.records import ROLL
from ogive.data.columns import as_name
from ogive.errors import OgiveError
from ogive.exams.grading import Grading
from ogive.exams.rules import SUM_SCORE
from ogive.output.report import template

MOST_PAGES = 50_000

_TITLE = "Examination result"
# In standard errors either side: a band that holds the true score nine times in ten.
_BAND = 1.645


class Band(NamedTuple):
    """A score on the metric that the page shows."""

    score: float
    low: float
    high: float


class CandidatePage(NamedTuple):
    title: str
    candidate: str
    level: str | None
    sum_score: float
    points: float | None
    metric: str
    """scaled, sum_score or theta."""
    decimals: int
    band: Band
    cuts: list[tuple[str, float]]
    raw_cuts: list[tuple[str, float]]
    """Where these decided."""
    parts: list[dict[str, Any]]
    parts_add_value: bool

    @property
    def axis(self) -> tuple[float, float]:
        """From this candidate's own figures and the cuts."""
        bands = [self.band, *(part["band"] for part in self.parts)]
        marks = [*(end for band in bands for end in band), *(cut for _, cut in self.cuts)]
        marks = [mark for mark in marks if np.isfinite(mark)]
        margin = 0.12 * (max(marks) - min(marks)) or 1.0
        return min(marks) - margin, max(marks) + margin

    def save(self, path: Path) -> None:
        write_text(path, template("candidate.html").render(page=self))


def candidate_pages(graded: Any, folder: FilePath, *, title: str | None = None) -> list[Path]:
    """Write a printable page for each candidate, and return the paths in the order of the input.

        ogive.candidate_pages(graded, "letters", title="Pharmacology, June")

    A page has the level, the score with its band, and any subscores. It is named by the ID.
    """
    pages = pages_of(graded, title)
    output = OutputFolder(folder, "candidate_pages", graded.inputs())
    roll = pd.DataFrame([(page.candidate, page.sum_score) for page in pages.values()])
    write_roll = partial(write_table, table=roll.set_axis(["id", "sum_score"], axis=1))
    output.write({ROLL: write_roll} | {name: page.save for name, page in pages.items()})
    return [output.path / name for name in pages]


def pages_of(graded: Any, title: str | None) -> dict[str, CandidatePage]:
    """By the name of the file."""
    graded = getattr(graded, "after", graded)
    if not isinstance(graded, Grading):
        raise OgiveError(f"Expected what ogive.grade returned, not a {type(graded).__name__}.")
    persons, ids, rule = graded.persons, graded.answers.ids, graded.rule
    if len(persons) > MOST_PAGES:
        raise OgiveError(
            f"There are {len(persons):,} candidates, and pages are written for at most "
            f"{MOST_PAGES:,} at once. Grade the file in parts."
        )
    names = [f"row {k + 1}" for k in range(len(persons))] if ids is None else [*map(as_name, ids)]
    reporting, by_sum = graded.scale.reporting, rule.name == SUM_SCORE
    metric = "scaled" if reporting else "sum_score" if by_sum else "theta"
    is_whole = reporting[1] >= 10 if reporting else by_sum and rule.scale.mark_unit % 1 == 0
    decimals = 0 if is_whole else 2
    cuts, count = graded.cuts.to_dict("records"), len(rule.cuts)
    parts = [] if graded.subscores is None else _with_bands(graded.subscores, metric, graded)
    adds = graded.subscales is not None and bool(graded.subscales["adds_value"].fillna(False).all())
    pages = {}
    rows = zip(_file_names(names), _with_bands(persons, metric, graded), strict=True)
    for k, (file, row) in enumerate(rows):
        form = rule.form_of[k]
        own = cuts[max(form, 0) * count : (max(form, 0) + 1) * count]
        points = own[0]["points"] if form >= 0 else None
        pages[file] = CandidatePage(
            title or _TITLE,
            names[k],
            None if pd.isna(row["level"]) else row["level"],
            row["sum_score"],
            points,
            metric,
            decimals,
            row["band"]._replace(score=_within_level(row, own, metric, decimals)),
            [(cut["level"], cut[metric]) for cut in own],
            [(cut["level"], cut["sum_score"]) for cut in own if by_sum],
            [part for part in parts[k :: len(persons)] if part["points"]],
            adds,
        )
    return pages


def _within_level(row: Mapping[Any, Any], cuts: list[Any], metric: str, decimals: int) -> float:
    """The score as shown: rounding must not put it on the other side of a cut."""
    starts = [-np.inf, *(round(cut[metric], decimals) for cut in cuts), np.inf]
    level = next((k for k, cut in enumerate(cuts, start=1) if cut["level"] == row["level"]), 0)
    return float(np.clip(row[metric], starts[level], starts[level + 1] - 10.0**-decimals))


def _with_bands(table: pd.DataFrame, metric: str, graded: Grading) -> list[dict[Any, Any]]:
    """The rows of the candidates, or of their subscores, each with its `band`.

    On sum scores, an ability stands for the sum that it would earn on the whole form.
    """
    theta, se = table[["theta", "se"]].to_numpy().T[..., None]
    theta = theta + np.where(np.isfinite(theta + se), se, np.nan) * np.array([0.0, -_BAND, _BAND])
    rule, (centre, unit) = graded.rule, graded.scale.reporting or (0.0, 1.0)
    bands = centre + unit * theta
    if metric == "sum_score":
        forms = np.resize(rule.form_of, len(table))[:, None]
        credit = np.array([form.credit for form in rule.forms])[forms]
        sums = credit + rule.curves.at(forms, np.nan_to_num(theta))[0]
        bands = np.where(np.isnan(theta), np.nan, sums)
    rows = zip(table.to_dict("records"), bands.tolist(), strict=True)
    return [row | {"band": Band(*band)} for row, band in rows]


def _file_names(ids: list[str]) -> list[str]:
    """Names that any system takes, and that no other candidate could take for theirs."""
    stems = {text: re.sub(r"[^\w-]", "_", text)[:50] for text in ids}
    spelt = Counter(text.casefold() for text in stems)
    shortened = Counter(stem.casefold() for stem in stems.values())
    taken: set[str] = set()
    names = []
    for row, text in enumerate(ids, start=1):
        stem = stems[text]
        is_clear = (spelt if stem == text else shortened)[stem.casefold()] == 1
        is_clear &= not re.fullmatch(r"|con|prn|aux|nul|(com|lpt)\d", stem, re.IGNORECASE)
        while not is_clear or stem.casefold() in taken:
            stem = f"{stem}_row_{row}"
            is_clear = stem.casefold() not in shortened
        taken.add(stem.casefold())
        names.append(f"{stem}.html")
    return names
