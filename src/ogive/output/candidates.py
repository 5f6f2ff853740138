"""The verb `candidate_pages`: for each candidate, a page that holds nothing of anyone else."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ogive.common.files import FilePath, write_text
from ogive.common.folders import OutputFolder
from ogive.errors import OgiveError
from ogive.exams.bands import PartBand, part_bands
from ogive.exams.classroom import names_of
from ogive.exams.grading import Grading
from ogive.exams.rules import SUM_SCORE
from ogive.output.report import template
from ogive.scale.entries import attribute_values

MOST_PAGES = 50_000

_TITLE = "Examination result"


class Band(NamedTuple):
    """A score on the metric that the page shows."""

    score: float
    low: float
    high: float
    is_at_floor: bool
    is_at_ceiling: bool


class PartResult(NamedTuple):
    name: str
    sum_score: float
    points: float
    band: PartBand


class CandidatePage(NamedTuple):
    title: str
    candidate: str
    name: str
    level: str | None
    sum_score: float
    points: float
    metric: str
    """scaled, sum_score or theta."""
    decimals: int
    band_decimals: int
    band: Band
    cuts: list[tuple[str, float]]
    raw_cuts: list[tuple[str, float]]
    """Where these decided."""
    parts: list[PartResult]
    parts_add_value: bool
    raw_sum: float | None

    @property
    def axis(self) -> tuple[float, float]:
        """All the points; or else this candidate's own figures and the cuts."""
        if self.metric == "sum_score":
            return 0.0, self.points
        marks = [self.band.low, self.band.high, *(cut for _, cut in self.cuts)]
        margin = 0.12 * (max(marks) - min(marks)) or 1.0
        return min(marks) - margin, max(marks) + margin

    @property
    def crossed(self) -> list[str]:
        """The levels whose lines lie in the band."""
        return [level for level, cut in self.cuts if self.band.low <= cut <= self.band.high]

    def save(self, path: Path) -> None:
        write_text(path, template("candidate.html").render(page=self))


def candidate_pages(graded: Any, folder: FilePath, *, title: str | None = None) -> list[Path]:
    """Write a printable page for each candidate, and return the paths in the order of the input.

        ogive.candidate_pages(graded, "letters", title="Pharmacology, June")

    A page has the level, the score with its band, and any subscores. It is named by the ID.
    """
    pages = pages_of(graded, title)
    output = OutputFolder(folder, "candidate_pages", graded.inputs())
    output.write({name: page.save for name, page in pages.items()}, roll=graded.roll())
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
    names = graded.candidates.tolist()
    reporting, by_sum = graded.scale.reporting, rule.name == SUM_SCORE
    metric = "scaled" if reporting else "sum_score" if by_sum else "theta"
    is_whole = reporting[1] >= 10 if reporting else by_sum and rule.scale.mark_unit % 1 == 0
    decimals = 0 if is_whole else 2
    # Rounding a band's ends to a coarse unit would change how often it holds.
    band_decimals = decimals if reporting and reporting[1] >= 50 else max(decimals, 1)
    cuts, count = graded.cuts.to_dict("records"), len(rule.cuts)
    bands, parts = _bands(graded, metric).to_numpy().tolist(), [*_parts(graded)]
    adds = graded.subscales is not None and bool(graded.subscales["adds_value"].fillna(False).all())
    full_names = names_of(graded.answers).filter(persons.columns).astype("string").fillna("")
    rows = zip(_file_names(names), persons.to_dict("records"), full_names.to_numpy(), strict=True)
    pages = {}
    for k, (file, row, full_name) in enumerate(rows):
        form, level = rule.form_of[k], None if pd.isna(row["level"]) else row["level"]
        on_form = cuts[max(form, 0) * count : (max(form, 0) + 1) * count]
        lines, band = [(cut["level"], cut[metric]) for cut in on_form], Band(*bands[k])
        pages[file] = CandidatePage(
            title or _TITLE,
            names[k],
            "" if ids is None else ", ".join(filter(None, full_name)),
            level,
            row["sum_score"],
            on_form[0]["points"] if form >= 0 else 0,
            metric,
            decimals,
            band_decimals,
            band._replace(score=_within_level(band.score, level, lines, decimals)),
            lines,
            [(cut["level"], cut["sum_score"]) for cut in on_form if by_sum],
            [part[k] for part in parts if k in part],
            adds,
            row.get("raw_sum"),
        )
    return pages


def _within_level(
    score: float, level: str | None, cuts: list[tuple[str, float]], decimals: int
) -> float:
    """The score as shown: rounding must not put it on the other side of a cut."""
    starts = [-np.inf, *(round(cut, decimals) for _, cut in cuts), np.inf]
    rank = next((k for k, (name, _) in enumerate(cuts, start=1) if name == level), 0)
    return float(np.clip(score, starts[rank], starts[rank + 1] - 10.0**-decimals))


def _bands(graded: Grading, metric: str) -> pd.DataFrame:
    """The fields of `Band`. On points the ends are those of the test, and never open."""
    table = graded.bands.assign(**graded.persons[["sum_score", "theta"]])
    if metric == "sum_score":
        return table[["sum_score", "sum_score_low", "sum_score_high"]].assign(low=False, high=False)
    centre, unit = graded.scale.reporting or (0.0, 1.0)
    # An infinite estimate is shown at the end of its band.
    table["theta"] = table["theta"].clip(table["theta_low"], table["theta_high"])
    return (centre + unit * table[["theta", "theta_low", "theta_high"]]).assign(
        low=table["theta_low"] <= table["floor"], high=table["theta_high"] >= table["ceiling"]
    )


def _parts(graded: Grading) -> Iterator[dict[int, PartResult]]:
    """For each subscale, by the candidates who took any of it."""
    if graded.subscores is None:
        return
    labels = attribute_values(graded.answers.items, graded.subscores_by)
    total = graded.persons["sum_score"].to_numpy(float)
    for name, table in graded.subscores.groupby("subscale", sort=False):
        sums, points = table[["sum_score", "points"]].to_numpy(float).T
        bands = part_bands(graded.rule, graded.answers, np.flatnonzero(labels == name), sums, total)
        yield {k: PartResult(str(name), sums[k], points[k], band) for k, band in bands.items()}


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
