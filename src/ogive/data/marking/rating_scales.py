"""Ratings: answers from 1 or in words, some of them reversed, and never wrong.

A rating's attribute `lowest` is its first answer as the user numbers it. With `reverse`, the sum of
its first and last answers, an answer x counts as `reverse` − x.
"""

import numpy as np

from ogive.common.questions import Question
from ogive.data.columns import spelling
from ogive.data.layouts.cells import BLANK, NOT_ADMINISTERED, NOT_REACHED, OMITTED
from ogive.data.marking.codebook import Codebook
from ogive.data.request import ReadRequest
from ogive.data.responses import ItemInfo, merged
from ogive.data.worth import LABELS, LOWEST, REVERSE, attribute_of, labels_of, worth_of
from ogive.errors import OgiveError, listing

# With so many answers in one category and none above, the scale may well end there.
_ENOUGH_AT_THE_END = 20


def accept_words(book: Codebook) -> None:
    """Answers in words, in the order of an item's labels."""
    for k, item in enumerate(book.items):
        words = [*map(spelling, labels_of(item))] if item.attributes else ()
        if (
            not book.open_words(k).keys().isdisjoint(w for w in words if not w.isdecimal())
            if words
            else False
        ):
            for score, word in enumerate(words):
                book.declare([word], score, k)
            lowest = attribute_of(item, LOWEST, 1.0)
            book.items[k] = _with(item._replace(points=len(words) - 1), LOWEST, lowest)


def in_the_users_coding(book: Codebook, request: ReadRequest) -> None:
    """Under from-1, a sheet's points are the highest answer, unless an answer lies above them."""
    if request.options.coding != "from-1" or request.sheet is None:
        return
    highest = np.where(book.open, np.nan_to_num(book.numbers)[:, None], 0).max(axis=0)
    rows = [request.sheet.row_for(item.name) for item in book.items]
    stated = {k: row.points for k, row in enumerate(rows) if row and row.points and row.points > 2}
    if all(highest[k] != points + 1 for k, points in stated.items()):
        for k, points in stated.items():
            known = request.calibrated_for([book.items[k]])[0]
            book.items[k] = book.items[k]._replace(
                points=points - (not known or known.points != points)
            )


def ask_if_from_one(book: Codebook, request: ReadRequest) -> None:
    """A table of parameters does not say how its ratings are numbered, and a 0 would show it."""
    scale = request.calibrated
    if scale is None or request.options.coding or book.open[book.numbers == 0].any():
        return
    points = np.array([item.points or 1 for item in book.items])
    highest = np.where(book.open, np.nan_to_num(book.numbers)[:, None], 0).max(axis=0)
    is_shifted = (
        (highest == points + 1).any() and (highest <= points + 1).all() and book.open.sum() > 2
    )
    is_open = not (scale.knows_its_coding or any(LOWEST in dict(i.attributes) for i in book.items))
    is_open = is_open and points.min() > 2 and highest.any()
    if (is_shifted and points.min() > 1) or (is_open and not any(map(worth_of, book.items))):
        raise Question(
            f"No answer is 0, and the Scale's scores run from 0 to {points.max()}. The answers are"
            " likely numbered from 1. If they are numbered from 0, their coding is 'scores'.",
            {"coding": "from-1"},
        )


def settle_ratings(book: Codebook, request: ReadRequest) -> None:
    """Once the scores are known: reverse some, and take what was left out as missing."""
    is_from_one = request.options.coding == "from-1"
    anchors = request.calibrated_for(book.items) if request.scale and request.new_items else ()
    for k, anchor in enumerate(anchors):
        if kept := anchor and tuple(p for p in anchor.attributes if p[0] in (LOWEST, REVERSE)):
            attributes = merged(kept, book.items[k].attributes)
            book.items[k] = book.items[k]._replace(attributes=attributes)
    marked = {
        k
        for k, item in enumerate(book.items)
        if item.attributes and dict(item.attributes).keys() & {LOWEST, REVERSE, LABELS}
    }
    if not (is_from_one or marked):
        return
    highest = np.maximum(book.highest_scores(), [item.points or 0 for item in book.items])
    ratings = [k for k, item in enumerate(book.items) if not item.key and not worth_of(item)]
    # Answers of 1 and 2 throughout are wrong and right.
    ratings = [k for k in ratings if (is_from_one and highest.max() > 1) or k in marked]
    for k in ratings:
        item = book.items[k]
        lowest, total = (
            attribute_of(item, LOWEST, float(is_from_one)),
            attribute_of(item, REVERSE, 0.0),
        )
        if total:
            # Yes is written as 1, and then the scale is the one that the items share.
            top = (
                int(total - 2 * lowest) if total > 1 else item.points or int(highest[ratings].max())
            )
            scores = book.meaning[:, k]
            is_open = total == 1 and not item.points and highest[k] < top
            if is_open and book.counts[scores == highest[k], k].sum() >= _ENOUGH_AT_THE_END:
                raise OgiveError(
                    f"{item.name} is to be reversed, and its answers end at {highest[k] + lowest:g}"
                    f" where others go up to {top + lowest:g}. Give each item's highest answer in"
                    " the item sheet's column 'points'."
                )
            scores[scores >= 0] = (top - scores[scores >= 0]).clip(0)
            item = _with(item._replace(points=top), REVERSE, top + 2 * lowest)
        book.items[k] = _with(item, LOWEST, lowest)
    book.ratings = ratings
    if ratings and "omitted_as" not in request.options.values:
        left_out = np.isin(book.meaning[:, ratings], (OMITTED, NOT_REACHED))
        if count := (book.counts[:, ratings] * left_out).sum():
            book.notes[f"Ratings that were left out are missing, not the lowest: {count:,}."] = None
        book.meaning[:, ratings] = np.where(left_out, NOT_ADMINISTERED, book.meaning[:, ratings])
        book.meaning[BLANK, ratings] = NOT_ADMINISTERED
    totals = {book.items[k].name: attribute_of(book.items[k], REVERSE, 0.0) for k in ratings}
    if turned := [f"{name} ({total:g} − answer)" for name, total in totals.items() if total]:
        book.notes[f"Reversed: {listing(turned)}."] = None


def _with(item: ItemInfo, name: str, value: float) -> ItemInfo:
    return item._replace(attributes=merged(item.attributes, ((name, float(value)),)))
