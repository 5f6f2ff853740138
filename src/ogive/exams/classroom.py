"""Grading a class from its answers alone: reading, the model, and the questions to look at."""

from collections.abc import Iterator
from itertools import compress

import numpy as np
import pandas as pd

from ogive.calibration.fit import fit
from ogive.common.findings import Finding
from ogive.data.keywords import ReadingKeywords
from ogive.data.origin import Origin
from ogive.data.ratings import by_task
from ogive.data.read import read
from ogive.data.responses import Responses
from ogive.data.worth import worth_of
from ogive.design.booklets import booklets_in
from ogive.diagnostics.item_analysis import ItemAnalysis
from ogive.errors import OgiveError, listing
from ogive.roles.table import LABEL
from ogive.scale import Scale
from ogive.scoring.direction import theta_against_sum

# With fewer, the answers say too little of single slopes.
_FEWEST_FOR_SLOPES = 200
# So many of the class, who lack the same few questions, may not have been given them.
_SHARE_OF_A_FORM, _FEWEST_ON_A_FORM, _FEWEST_LACKING = 0.2, 5, 2
_FEW_RIGHT = 0.15
_DATE_OR_TIME = r"\d:\d\d|\d[-/.]\d+[-/.]\d"


def read_class(source: object, reading: ReadingKeywords) -> Responses:
    """A class sits one test, so that a blank earns nothing, unless the blanks suggest several."""
    if reading.get("blank") or isinstance(source, Responses):
        return read(source, **reading)
    unasked: ReadingKeywords = {**reading, "blank": "not-administered"}
    skipped: ReadingKeywords = {**reading, "blank": "omitted"}
    as_read = read(source, **unasked)
    answered = by_task(as_read) if as_read.has_raters else as_read
    lengths = answered.n_answers[answered.n_answers > 0]
    forms = booklets_in(answered, fewest=max(_FEWEST_ON_A_FORM, _SHARE_OF_A_FORM * len(lengths)))
    asked = len(np.unique(answered.item_index))
    if (lengths == asked).all():
        return as_read
    if np.median(lengths) < asked / 2 or any(
        asked - len(f.items) >= _FEWEST_LACKING for f in forms
    ):
        raise OgiveError(
            "So many left the same questions blank, or most of them, that they may not have been "
            "given those. Say whether a blank earns no points (blank='omitted', --blank omitted), "
            "or is a question that was not asked (--blank not-administered)."
        )
    counts = answered.tally(np.ones(answered.n_persons)).sum(axis=0)
    is_open = counts[:, 2:].any(axis=1) & (counts.sum(axis=1) < len(lengths))
    if not reading.get("blank_mark") and (unmarked := [*compress(answered.item_names, is_open)]):
        raise OgiveError(
            f"Some students have no mark for {listing(unmarked)}. Enter the marks that are still "
            "missing; or if a blank earns no points, say blank_mark='zero' (--blank-mark zero)."
        )
    return read(source, **skipped)


def unknown_maxima(responses: Responses, is_mark_a_share: bool) -> Iterator[Finding]:
    """The best mark that anyone got need not be what the question was out of."""
    counts = responses.tally(np.ones(responses.n_persons)).sum(axis=0)
    items = compress(responses.items, counts[:, 2:].any(axis=1))
    # Reading counts the steps of part marks as their points, stated or not.
    stated = Origin.of(responses).stated_maxima()
    unknown = (
        item.task or item.name
        for item in items
        if item.points is None or (worth_of(item) and (item.task or item.name) not in stated)
    )
    if names := [*dict.fromkeys(unknown)]:
        doubt = f"The file does not say what {listing(names, 4)} can earn at most."
        remedy = (
            "Add a first row with the name Max and each question's full points, or give an item "
            "sheet with points (items=, --items)."
        )
        if is_mark_a_share:
            raise OgiveError(f"{doubt} A pass mark in percent needs that. {remedy}")
        message = f"{doubt} The percentages take the best mark in the class for full points."
        yield Finding("unknown-points", message, "warning", advice=remedy)


def calibrated(responses: Responses) -> Scale:
    """Without guessing, under which a low pass mark would stand for no ability."""
    if responses.head_counts.sum() >= _FEWEST_FOR_SLOPES:
        scale = fit(responses, "2PL").scale
        if not theta_against_sum(scale):
            return scale
    return fit(responses, "Rasch").scale


def names_of(responses: Responses) -> pd.DataFrame:
    """The columns of text that tell most people apart, other than the ID and any times."""
    columns = responses.person_columns
    labels = (header for header in responses.column_table.having(LABEL) if header in columns)
    texts = (header for header in labels if columns[header].dtype.kind == "O")
    return columns[
        [h for h in texts if not columns[h].astype("string").str.contains(_DATE_OR_TIME).any()]
    ]


def questions_table(analysis: ItemAnalysis) -> pd.DataFrame:
    """question, key, percent_right and look: why it needs one, in everyday words."""
    items = analysis.items.query("n > 0").set_index("item")
    look = pd.Series("", items.index, object)
    look[items["p"] < _FEW_RIGHT] = "hardly anyone got it right"
    look[items["flag"]] = "good students did worse than weak ones"
    for finding in (finding for finding in analysis.findings if finding.code == "wrong-key"):
        look[[*finding.items]] = finding.details
    percent = (100 * items["p"]).round().astype(int)
    table = pd.DataFrame({"key": items["key"], "percent_right": percent, "look": look})
    return table.dropna(axis=1, how="all").rename_axis("question").reset_index()
