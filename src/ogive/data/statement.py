"""What reading found and did, in sentences."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress

import numpy as np
import pandas as pd

from ogive.common.questions import option
from ogive.data.layouts.cells import MULTIPLE_MARKS, NOT_ADMINISTERED, NOT_REACHED, OMITTED
from ogive.data.marking.codebook import Codebook
from ogive.data.request import ReadRequest
from ogive.data.request.options import Options
from ogive.data.responses import PRETEST, ItemInfo, Responses
from ogive.data.worth import LOWEST, attribute_of
from ogive.errors import listing
from ogive.roles.table import RATER

_TREATMENTS = {
    "wrong": "counted as wrong",
    "ignored": "ignored",
    "wrong-in-scoring": "ignored in calibration, counted as wrong in scoring",
}


def statement(
    data: Responses, book: Codebook, request: ReadRequest, options: Options
) -> Iterator[str]:
    yield _cells(data, book, request.options)
    if book.absentees:
        yield f"Rows without any answer, which count as absent, not as wrong: {book.absentees:,}."
    keyed = sum(bool(item.key) for item in book.items)
    if book.labels:
        yield f"{keyed:,} items were scored by their key."
    elif keyed:
        yield "The answers are scored already, so the key was not applied."
    yield from book.notes
    if 2 < len(ratings := [book.items[k] for k in book.ratings]) <= 500:
        some = data.take(np.arange(0, data.n_persons, data.n_persons // 1000 + 1)).to_frame()
        yield from _look_reversed(some[[item.name for item in ratings]])
        # A stated range, as of reversed ratings or those of a Scale, settles what is a rating.
        if unbounded := [item.name for item in ratings if not item.points]:
            yield from _looks_like_a_code(some[unbounded], attribute_of(ratings[0], LOWEST, 0.0))
    yield from _full_credit(book.items, request.options)
    if request.calibrated is None and book.meaning.max() > 1:
        yield from _unexpected_points(book)
    if request.calibrated and (absent := request.absent([item.name for item in book.items])):
        yield f"{len(absent):,} of the scale's items are not in the data: {listing(absent, 4)}."
    if data.set_aside:
        yield _set_aside(data.set_aside, "Set aside")
    if request.sheet and request.sheet.left_behind:
        yield _set_aside(request.sheet.left_behind, "Columns of the item sheet that stay behind")
    if pretest := [item.name for item in book.items if item.attributes and item.status == PRETEST]:
        yield f"Pretest items, which count in no score: {listing(pretest)}."
    rules = [f"{k}={value!r}" for k, value in options.settings().items() if k in options.remembered]
    if rules:
        yield f"Read as in the calibration, with {', '.join(rules)}. A keyword overrides these."


def _full_credit(items: Sequence[ItemInfo], options: Options) -> Iterator[str]:
    if options.full_credit:
        yield "Scores were recoded to 1 for full credit and 0 for less."
    elif names := [item.name for item in items if (item.full_credit or 0) > 1]:
        yield (
            f"As in the calibration, only full credit counts as 1 in {listing(names, 4)}. If the"
            " scores are recoded already, say so (full_credit=False, --no-full-credit)."
        )


def _looks_like_a_code(ratings: pd.DataFrame, lowest: float) -> Iterator[str]:
    """Those who give a true top rating are higher elsewhere than those who give the next."""
    scores = ratings.to_numpy(float)
    if len(seen := np.unique(scores[scores >= 0])) < 4:
        return
    top, is_known = seen[-1], scores < seen[-1]
    centred = (ratings.where(is_known) - ratings.where(is_known).mean()).fillna(0).to_numpy()
    links = centred.T @ centred * (1 - np.eye(scores.shape[1]))
    expected = pd.DataFrame(centred @ links) / (is_known @ np.abs(links))
    high, below = (expected.where(scores == each).mean(axis=1) for each in (top, seen[-2]))
    error = below.std() * (1 / max(high.count(), 1) + 1 / max(below.count(), 1)) ** 0.5
    is_lower = len(scores) >= 30 and high.mean() < below.mean() - 2.5 * error
    if (is_lower or top - seen[-2] > 2) and (scores == top).sum() < (scores == seen[-2]).sum():
        remedy = f"If it stands for no answer, declare it ({option('omitted', int(top + lowest))})."
        yield f"The highest answer, {top + lowest:g}, does not go with the other ratings. {remedy}"


def _look_reversed(table: pd.DataFrame) -> Iterator[str]:
    """Those that go against most of the others, on the ratings' first principal component."""
    if len(table) < 30:
        return
    sizes, vectors = np.linalg.eigh(table.corr(min_periods=20).fillna(0))
    loadings = (
        vectors[:, -1]
        * np.sqrt(sizes[-1])
        * (np.sign(np.median(vectors[:, -1]) + 1e-9 * vectors[0, -1]) or 1)
    )
    if against := [*compress(table, loadings < -0.1 - 2 / np.sqrt(len(table)))]:
        yield (
            f"These ratings go against the others, and look reversed: {listing(against, 20)}. Mark"
            " them with Y in a column 'reverse' of the item sheet."
        )


def _cells(data: Responses, book: Codebook, options: Options) -> str:
    counts, answered = book.totals, book.totals[0]
    absent = data.n_persons * data.n_items - sum(counts.values()) + counts[NOT_ADMINISTERED]
    kinds = [
        (absent, "not administered", "left out"),
        (counts[OMITTED], "omitted", _TREATMENTS[options.omitted_as]),
        (counts[NOT_REACHED], "not reached", _TREATMENTS[options.not_reached_as]),
    ]
    # With raters, a row has only what one of them marked.
    kinds = kinds[1:] if RATER in {column.role for column in data.roles.values()} else kinds
    if counts[MULTIPLE_MARKS]:
        kinds.append((counts[MULTIPLE_MARKS], "with several marks", _TREATMENTS["wrong"]))
    parts = (f"{count:,} {kind}" + (f" ({fate})" if count else "") for count, kind, fate in kinds)
    return f"Cells: {answered:,} answered, {', '.join(parts)}."


def _set_aside(reasons: Mapping[str, str], what: str) -> str:
    names: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        names.setdefault(re.sub("^part of .*", "part of another item", reason), []).append(name)
    return f"{what}: {'; '.join(f'{listing(some, 5)} ({why})' for why, some in names.items())}."


def _unexpected_points(book: Codebook) -> Iterator[str]:
    """One mistyped 2 makes a partial-credit item of a binary one."""
    several = [book.items[k] for k in np.flatnonzero(book.highest_scores() > 1)]
    unexpected = [item.name for item in several if not (item.points or item.type)]
    if unexpected and 2 * len(several) < len(book.items):
        yield f"Scores above 1 are taken as partial credit in {listing(unexpected)}."
