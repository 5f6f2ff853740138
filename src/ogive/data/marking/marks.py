"""Marks that are not scores as they stand: halves, 0 or 2, "1.00 / 1", C and I.

An item's different marks, in rising order, are its scores, and become its worth.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress

import numpy as np

from ogive.common.arrays import Floats, Integers, Mask
from ogive.common.questions import Question, option
from ogive.data.columns import HIGHEST_SCORE, Variable, mark_in
from ogive.data.marking.codebook import Codebook
from ogive.data.request import ReadRequest
from ogive.data.request.attributes import is_a_grouping
from ogive.data.responses import SCORED, ItemInfo
from ogive.data.worth import OF_MARKING, ROUNDING, common_unit, with_worth, worth_of
from ogive.errors import OgiveError, listing

# With fewer answers, a partial score may be missing by chance.
_ENOUGH_ANSWERS = 20
_USUAL_CODES = (7, 8, 9, 77, 88, 96, 97, 98, 99, 999)
_MOST_PARTS = 10
_MANY_STEPS, _MOST_SHARES, CONTINUOUS_STEPS = 8, 32, 20


def weigh_by_points(
    book: Codebook, described: Sequence[ItemInfo], request: ReadRequest, raw: bool
) -> None:
    """An item that is right or wrong is worth the sheet's points."""
    if (sheet := request.sheet) is None or request.options.full_credit:
        rows: list[tuple[int, ItemInfo | None]] = []
    else:
        rows = [(k, sheet.row_for(i.name)) for k, i in enumerate(described) if (i.points or 0) > 1]
    found, known = {}, None
    # Beside an essay, a hard question or one late script shows little. The other questions do.
    seen = [words for k, _ in rows if (words := book.open_words(k))]
    n_binary = sum(words.keys() <= {"0", "1"} for words in seen)
    is_binary = book.is_binary or n_binary > max(2, 0.75 * len(seen))
    for k, row in rows:
        item, words = book.items[k], book.open_words(k)
        if (
            row is None
            or (row.points or 0) < 2
            or worth_of(row)
            or row.full_credit
            or row.type == "CR"
        ):
            continue
        known = known or request.calibrated_for(book.items)
        if (on_scale := known[k]) and (on_scale.full_credit or (on_scale.points or 1) > 1):
            continue
        is_right_or_wrong = item.key or item.type == "MC" or is_binary or words.get("1", 0) >= 10
        if words.keys() <= {"0", "1"} and (words or (raw and item.key)) and is_right_or_wrong:
            book.declare(["0"], 0, k)
            book.declare(["1"], 1, k)
            found[k] = item._replace(
                points=1, attributes=with_worth(item.attributes, [row.points or 1])
            )
    for k, item in found.items():
        book.items[k] = item
    if found:
        names = listing((item.name for item in found.values()), 4)
        book.notes[f"A right answer earns the sheet's points in {names}."] = None


def ask_about_points(book: Codebook, request: ReadRequest) -> None:
    """Once the scores are known: is an attribute, under whatever header, the items' points?"""
    sheet, is_settled = request.given, request.options.points or request.calibrated or book.ratings
    if not sheet or is_settled or any(item.points or worth_of(item) for item in sheet.items):
        return
    known = {
        h for item in (request.scale.items if request.scale else ()) for h, _ in item.attributes
    }
    columns: dict[str, list[tuple[float, float]]] = {}
    for item, top in zip(book.items, book.highest_scores().clip(1).tolist(), strict=True):
        for header, cell in item.attributes if item.status in (None, SCORED) else ():
            if isinstance(cell, float) and header not in known and header not in OF_MARKING:
                highest = max(worth_of(item), default=item.points or top)
                columns.setdefault(header, []).append((cell, highest))
    found = {h: np.array(c).T for h, c in columns.items() if _could_be_points(*np.array(c).T)}
    n_scored = sum(item.status in (None, SCORED) for item in book.items)
    if likely := [h for h, (a, b) in found.items() if _look_like_points(h, a, b, n_scored)]:
        raise Question(
            f"The item sheet's column {listing(map(repr, likely))} may hold the items' points,"
            " which would change the totals. If it does not, the points are 'none'.",
            {"points": likely[0]},
        )
    if found:
        remedy = f"If {listing(map(repr, found))} holds them, name it ({option('points')})."
        book.notes[f"The sheet has no column 'points'. {remedy}"] = None


def _could_be_points(values: Floats, highest: Floats) -> bool:
    """A few round numbers that no partial mark exceeds, and not just the highest marks."""
    are_round = (values > 0) & (values <= HIGHEST_SCORE) & (4 * values % 1 == 0)
    is_few = len(set(values[highest == 1])) <= max(2, len(values) / 3)
    fits = ((values >= highest) | (highest == 1)).all() and (values != highest).any()
    return bool(are_round.all() and is_few and fits)


def _look_like_points(header: str, values: Floats, highest: Floats, n_items: int) -> bool:
    """Pages, blocks and content codes are numbered 1, 2, 3, and know nothing of the marks."""
    # On a long scale the best mark may fall short of the points.
    is_near = (values == highest) | ((values > 4) & (highest >= 0.6 * values))
    weights, is_marked = values[highest == 1], highest != 1
    # One more than every highest score is the number of categories.
    if (values == highest + 1).all() or (len(weights) and len(values) < n_items):
        return False
    stands_out = (is_near & (values > weights.max(initial=0) + 1)).any()
    if is_marked.any() and is_near[is_marked].mean() < 0.75:
        return bool(is_near.mean() >= 0.75 and values[is_marked].min() > weights.max(initial=0))
    if stands_out or is_marked.sum() > 4 or is_near.mean() >= 0.8:
        return True
    # Of right and wrong answers, only the numbers speak: mostly the lowest, or with gaps.
    levels, counts = np.unique(values, return_counts=True)
    has_gaps = (np.diff(levels) != 1).any()
    even = len(values) / len(levels)
    most = max(len(values) / 2, even + 1.5 * (even - even / len(levels)) ** 0.5)
    is_usual = counts[0] > most and not is_a_grouping(header, [*map(str, values)])
    is_short = 1 < len(levels) <= 4 and levels[0] <= 2 and levels[-1] <= 10
    return bool(is_short and (is_usual or (has_gaps and levels[0] <= 1)))


def accept_marks(
    book: Codebook, variables: Mapping[str, Variable], request: ReadRequest, raw: bool
) -> None:
    """Score the items that hold marks. Whatever stays open is left to be a score, or refused."""
    coding, is_binary = request.options.coding, book.is_binary
    known = request.calibrated_for(book.items)
    described = (*enumerate(known), *enumerate(book.items))
    worths = {k: w for k, item in described if item and item.attributes and (w := worth_of(item))}
    if coding in ("scores", "from-1", "iea") or (is_binary and not (worths or variables)):
        return
    cells = book.open
    marks, out_of = mark_in(book.words, compress(book.words, cells.sum(axis=1)))
    # Without a 1, or with anything but whole numbers, an item is worth a look.
    has_one = cells[book.numbers == 1].any(axis=0)
    unusual = cells[np.isnan(book.numbers)].any(axis=0) | ~has_one | (coding == "marks")
    stated = {
        k: most
        for k, item in enumerate(book.items if variables else ())
        if (most := variables.get(item.name, Variable()).out_of) is not None
    }
    found: dict[int, Floats] = {}
    if not (
        stated or worths or raw or any(known) or request.is_part or out_of.any()
    ) and _accept_shares(book, cells, marks):
        return
    for k in sorted({*np.flatnonzero(unusual).tolist(), *worths, *stated}):
        item, rows = book.items[k], np.flatnonzero(cells[:, k] & ~np.isnan(marks))
        on_scale = known[k]
        if raw and item.key:
            if stated.get(k, 0) not in (0, 1) and k not in worths and not on_scale:
                found[k] = np.array([stated[k]])
            continue
        own, most = marks[rows], stated.get(k)
        if len(set(out_of[rows])) == 1 and out_of[rows][0] > 0:
            most = out_of[rows][0]
        else:
            own = np.where(out_of[rows] > 0, own / np.maximum(out_of[rows], 1), own)
        if most is not None and (own < 0).any():
            own = own.clip(min=0)
            book.notes["Negative marks count as 0."] = None
        if worth := worths.get(k, ()):
            # Beside a sheet's worth, nothing but 0s and 1s are scores.
            is_choice = item.type == "MC" or bool(item.key)
            if (on_scale and not is_choice) or not is_binary:
                others = request.scale.items if request.scale else book.items
                book.meaning[rows, k] = known_scores(item, own, worth, others)
        elif on_scale or request.is_part:
            whole = (
                (own % 1 == 0) & (own >= 0) & (own <= HIGHEST_SCORE) & np.isnan(book.numbers[rows])
            )
            book.meaning[rows[whole], k] = own[whole]
        elif (levels := _levels(book, k, rows, own, most, request)) is not None:
            book.meaning[rows, k] = np.abs(own[:, None] - np.append(0, levels)).argmin(axis=1)
            book.items[k] = item._replace(points=len(levels))
            if (levels != np.arange(1, len(levels) + 1)).any():
                found[k] = levels
    _keep_worth(book, found)


def _accept_shares(book: Codebook, cells: Mask, marks: Floats) -> bool:
    """Pass rates, or any scores from 0 to 1: every item gets the same steps."""
    used = cells.sum(axis=1) > 0
    if not ((marks[used] >= 0) & (marks[used] <= 1)).all():
        return False
    between = used & (marks > 0) & (marks < 1)
    varies = cells.sum(axis=0) > 1
    if between.sum() < 4 or 2 * cells[between].any(axis=0).sum() < varies.sum():
        return False
    unit = common_unit(np.append(marks[between], 1), ROUNDING, _MOST_SHARES)
    steps = round(1 / unit) if unit else CONTINUOUS_STEPS
    book.meaning[cells] = np.round(marks * steps)[cells.nonzero()[0]]
    worth = np.arange(1, steps + 1) / steps
    book.items = [
        i._replace(points=steps, attributes=with_worth(i.attributes, worth)) for i in book.items
    ]
    how = "are" if unit else "were rounded to"
    book.notes[f"The scores from 0 to 1 {how} multiples of 1/{steps}, on every item."] = None
    return True


def _levels(
    book: Codebook,
    k: int,
    rows: Integers,
    marks: Floats,
    out_of: float | None,
    request: ReadRequest,
) -> Floats | None:
    """An item's marks above 0, in rising order; None unless its numbers are plainly marks."""
    item, is_stated = book.items[k], out_of is not None or request.options.coding == "marks"
    most = item.points or out_of or 0
    if out_of and (above := marks[marks > most + ROUNDING]).size:
        word = f"{above.max():g}"
        raise OgiveError(
            f"Item {item.name} is out of {most:g}, but has the mark {word}. If that is a bonus,"
            f" give its points in an item sheet ({option('items')}); if it stands for no answer,"
            f" declare it ({option('omitted', word)})."
        )
    if not len(marks) or marks.min() < 0 or marks.max() > (most or np.inf) + ROUNDING:
        return None
    levels = np.unique([0, most, *marks])
    levels = levels[1:][np.diff(levels) > 2 * ROUNDING]
    if len(levels) > HIGHEST_SCORE:
        return None
    # On a long scale every mark has its place, whether or not anyone got it.
    unit = common_unit(levels, ROUNDING, HIGHEST_SCORE) if most and len(levels) > 2 else None
    if (
        unit
        and most / (unit := min(unit, 1.0) if len(levels) < 5 and most % 1 == 0 else unit)
        >= _MANY_STEPS
    ):
        return unit * np.arange(1.0, round(most / unit) + 1)
    if is_stated or not len(levels):
        return levels if len(levels) else np.ones(1)
    if (item.type == "MC" or item.key) and levels[-1] > (most or 1):
        return None
    if np.isin(marks, (0, 1)).all() and not most > 1:
        return levels
    if (levels % 1 == 0).all():
        is_enough = book.counts[rows, k].sum() >= _ENOUGH_ANSWERS
        in_steps = is_enough and marks.min() == 0 and np.gcd.reduce(levels.astype(int)) > 1
        # Full credit needs no worth, and a later partial score must still count as 0.
        in_steps &= not request.options.full_credit or levels[-1] > 3
        steps = np.diff([0, *levels])
        is_code = levels[-1] in _USUAL_CODES and (len(levels) == 1 or steps[-1] > steps.min())
        return levels if in_steps and (most or not (is_code or np.ptp(steps) > levels[0])) else None
    # Measurements seldom start at 0 and go up in halves, thirds or quarters.
    in_parts = common_unit(levels, 2 * ROUNDING, _MOST_PARTS) or not (levels * 4 % 1).any()
    is_code = levels[-1] >= _USUAL_CODES[0] and np.diff([0, *levels])[-1] > 2
    from_zero = marks.min() == 0 or (levels[-1] <= 1 and len(set(marks)) > 1)
    return levels if most or (in_parts and from_zero and not is_code) else None


def known_scores(
    item: ItemInfo, marks: Floats, worth: tuple[float, ...], others: Iterable[ItemInfo]
) -> Integers:
    """The score for each mark, of an item whose marks are settled. `others` share its test."""
    gaps = np.abs(marks[:, None] - np.array([0, *worth]))
    is_rounded = len(worth) == CONTINUOUS_STEPS and worth[-1] == 1
    if not (
        unknown := marks[gaps.min(axis=1) > (worth[0] / 2 if is_rounded else 0) + 2 * ROUNDING]
    ).size:
        return np.asarray(gaps.argmin(axis=1))
    mark, remedy = unknown[-1], ""
    # Where items of the same worth have this mark, it is partial credit that no one got before.
    their_marks = (worth_of(own) or range(1, (own.points or 1) + 1) for own in others)
    is_partial = any(own[-1] == worth[-1] and mark in own for own in their_marks)
    if np.isin(marks, range(len(worth) + 1)).all() and not is_partial:
        remedy = (
            f"If {mark:g} stands for the mark {worth[int(mark) - 1]:.4g}, the cells are scores: say"
            f" so ({option('coding', 'scores')}); or if other items hold marks, give the sheet with"
            f" its points ({option('items')}). "
        )
    elif not 0 < mark < worth[-1]:
        remedy = f"If it stands for no answer, declare it ({option('omitted', f'{mark:g}')}). "
    raise OgiveError(
        f"Item {item.name} has the mark {mark:g}, but was described or calibrated with the marks"
        f" {listing(f'{own:.4g}' for own in (0, *worth))}. {remedy}A new mark has no curve:"
        " calibrate the item again with answers that have it, or change it to one of those marks."
    )


def _keep_worth(book: Codebook, found: Mapping[int, Floats]) -> None:
    """Marks that were scaled and rounded get back their unit, so that equal totals are equal."""
    if not found:
        return
    every = np.concatenate([*found.values(), [1.0] * (len(found) < len(book.items))])
    unit = common_unit(every, ROUNDING, min(int(every.max() / 0.05) + 1, 2000))
    for k, levels in found.items():
        marks = np.round(levels / unit) * unit if unit else levels
        book.items[k] = book.items[k]._replace(
            attributes=with_worth(book.items[k].attributes, marks)
        )
    names = listing((book.items[k].name for k in found), 4)
    book.notes[
        f"The marks of {names} became scores 0, 1, … in their order. Totals count the marks, which"
        " the items keep as their worth."
    ] = None
