"""Numbers taken as scores, and the refusal of whatever is not one."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from ogive.common.arrays import Floats, Integers, Mask
from ogive.common.questions import Question, option
from ogive.data.columns import HIGHEST_SCORE, number_in
from ogive.data.marking.codebook import Codebook
from ogive.data.request import ReadRequest
from ogive.data.responses import ItemInfo
from ogive.data.worth import worth_of
from ogive.errors import OgiveError, listing

# A score from here up is a missing code, unless the one below it occurs too.
_USUAL_CODES = 7
# So is a lower one that lies further than this above the next: 0, 1, 5.
_LONGEST_STEP = 3
# With fewer answers, no one may have got an item's lowest or highest score.
_ENOUGH_ANSWERS = 100
# With so many answers and none above 1, a file may well be recoded already.
_TOO_MANY_TO_BE_WEAK = 300
_GIVE_A_KEY = "If these are chosen options, give a key (key=, --key, or in the item sheet)."


def accept_scores(book: Codebook, request: ReadRequest, raw: bool) -> None:
    """Take every word that is still open as a score, or refuse it. `raw`: keys were applied."""
    coding, cells = request.options.coding, book.open
    values = book.numbers - (coding == "from-1")
    plainly_binary = book.is_binary
    if raw or coding == "from-1" or not plainly_binary:
        _check(book, values, request, raw)
    book.meaning[cells] = values[cells.nonzero()[0]]


def give_full_credit(book: Codebook, request: ReadRequest, from_codes: bool) -> None:
    """1 for an item's full points and 0 for less, where that is asked for or remembered."""
    if request.options.full_credit or (request.scale and request.scale.has_thresholds):
        answered = np.where(book.meaning >= 0, book.counts, 0).sum(axis=0)
        full = full_points(book.items, book.highest_scores(), answered, request, from_codes)
        recoded = (book.meaning >= 0) & (full > 0)
        book.meaning = np.where(recoded, book.meaning >= full, book.meaning).astype(np.int8)
        book.items = with_full_credit(book.items, full)


def full_points(
    items: Sequence[ItemInfo],
    highest: Integers,
    answered: Integers,
    request: ReadRequest,
    from_codes: bool,
) -> Integers:
    """For each item, the score that is to count as 1; or 0, where its scores stay as they are.

    `answered` counts each item's answers.
    """
    asked, names = request.options.full_credit, [item.name for item in items]
    known = request.calibrated_for(items)
    # Scores that are 0/1 throughout were recoded before, whatever points the sheet gives.
    is_recoded = highest.max() <= 1 and not from_codes
    full = np.zeros(len(items), int)
    remembers = request.scale is not None and request.scale.has_thresholds
    for k, (item, on_scale) in enumerate(zip(items, known, strict=True)):
        if on_scale is not None and answered[k]:
            wanted = None if asked and remembers else asked
            full[k] = _as_on_the_scale(item, on_scale, int(highest[k]), wanted)
        elif asked and item.full_credit is None:
            full[k] = 1 if is_recoded else item.points or max(highest[k], 1)
    if asked is None and is_recoded and answered[full > 1].max(initial=0) >= _TOO_MANY_TO_BE_WEAK:
        raise OgiveError(
            f"Only full credit counted on {listing(compress(names, full > 1), 4)} in the"
            " calibration, and no score here is above 1. If the scores are recoded already, say so"
            " (full_credit=False, --no-full-credit); if not, give full_credit=True (--full-credit)."
        )
    return full


def with_full_credit(items: Sequence[ItemInfo], full: Integers) -> list[ItemInfo]:
    pairs = zip(items, full.tolist(), strict=True)
    return [item._replace(points=1, full_credit=top) if top else item for item, top in pairs]


def _as_on_the_scale(item: ItemInfo, on_scale: ItemInfo, highest: int, asked: bool | None) -> int:
    """Never from the scores seen: a person's score must not depend on who else is in the file."""
    full = on_scale.full_credit
    if (on_scale.points or 1) > 1 and (asked or item.full_credit):
        raise OgiveError(
            f"On the scale, item {item.name} gives partial credit, from 0 to {on_scale.points}."
            f" Read the answers without {option('full_credit')}."
        )
    if full and item.full_credit not in (None, full):
        raise OgiveError(
            f"These responses took {item.full_credit} as full credit on item {item.name}, and the"
            f" calibration took {full}. Give the file itself, or read it without full_credit=."
        )
    if item.full_credit or asked is False or not (full or asked):
        return 0
    if full and highest > full:
        raise OgiveError(
            f"Item {item.name} has the score {highest}, but full credit was {full} in the"
            " calibration. Score it as it was there."
        )
    if not (full := full or item.points or int(item.type == "MC" or bool(item.key))):
        raise OgiveError(
            f"The scale does not say what full credit is on item {item.name}. Give its points in"
            f" an item sheet ({option('items')}), or calibrate again with {option('full_credit')}."
        )
    return full


def _check(book: Codebook, values: Floats, request: ReadRequest, raw: bool) -> None:
    trusted = request.options.coding in ("scores", "from-1")
    stated = np.array([item.points or 0 for item in book.items])
    keyed = np.array([raw and bool(item.key) for item in book.items])
    binary = np.array([item.type == "MC" or bool(item.key) for item in book.items]) & (not trusted)
    ceiling = np.where(stated > 0, stated, np.where(binary, 1, HIGHEST_SCORE))
    fine = book.open & ~keyed & (values[:, None] >= 0) & (values[:, None] <= ceiling)
    if not trusted and request.calibrated is None:
        # In a small part of the sample, an item may lack a 0 by chance.
        judged = book.counts.sum(axis=0) >= _ENOUGH_ANSWERS * request.is_part
        _refuse_counting_from_one(book, book.open & ~keyed & judged, stated)
    if not trusted:
        fine &= ~_beyond_a_gap(fine, values) | (stated > 0)
    elif request.options.coding == "from-1" and book.counts[fine].sum() >= _ENOUGH_ANSWERS:
        # Ratings share their scale, so a value after one that no item has is a code.
        seen = set(values[fine.any(axis=1)].tolist())
        gap = next(value for value in range(int(min(seen)), 100) if value not in seen)
        fine &= (values < gap)[:, None] | (stated > 0)
    if (wrong := book.open & ~fine).any():
        raise _not_a_score(book, wrong, keyed, request)


def _beyond_a_gap(cells: Mask, values: Floats) -> Mask:
    """Marks may start anywhere, and among many high ones a gap means nothing."""
    counts, numbers = cells.sum(axis=0), np.where(cells, values[:, None], np.inf)
    beyond, below = np.zeros_like(cells), np.where(counts > 2, numbers.min(axis=0), 0)
    for row in np.flatnonzero(cells.any(axis=1)):
        longest_step = 1 if values[row] >= _USUAL_CODES else _LONGEST_STEP
        beyond[row] = cells[row] & (values[row] - below > longest_step)
        below = np.where(cells[row] & ~beyond[row], values[row], below)
    return np.asarray(beyond & ~_are_many_marks(cells, values))


def _are_many_marks(cells: Mask, values: Floats) -> Mask:
    """An essay's marks, and not a few scores beside codes such as 7, 8, 9 or 10, 11, 20."""
    high = cells[values >= _USUAL_CODES].sum(axis=0)
    return np.asarray(
        (high > 3) | ((high > 1) & cells[values == 6].any(axis=0) & cells[values >= 10].any(axis=0))
    )


def _refuse_counting_from_one(book: Codebook, cells: Mask, stated: Integers) -> None:
    """An item with a 2 but no 0 needs its points, or items like it, to show a scale from 0."""
    numbers = book.numbers[:, None]
    highest = np.where(cells & (numbers <= _USUAL_CODES), numbers, 0).max(axis=0)
    has_zero = np.asarray(((cells & (numbers == 0)) | (book.meaning == 0)).any(axis=0))
    vouched = ((stated >= highest) & (has_zero.any() | (stated > 2))) | np.isin(
        highest, highest[has_zero]
    )
    vouched |= _are_many_marks(cells, book.numbers) | (
        cells[np.isin(book.numbers, (7, 8))].sum(axis=0) > 1
    )
    suspects = np.flatnonzero((highest > 1) & ~has_zero & ~vouched).tolist()
    if not suspects:
        return
    name, words = book.items[suspects[0]].name, listing(book.open_words(suspects[0]))
    doubt = f"Column {name!r} has the values {words} and no 0."
    are_ratings = not has_zero.any() and 2 * cells[book.numbers == 1].sum() >= len(suspects)
    if are_ratings:
        doubt += f" They are likely numbered from 1, as ratings and 1/2 coding are. {_GIVE_A_KEY}"
        raise Question(
            f"{doubt} If they are marks, their coding is 'scores'.", {"coding": "from-1"}
        )
    are_options = highest[suspects].min() <= len(book.labels)
    if are_options or highest[suspects].min() <= 2 or (not has_zero.any() and len(suspects) > 5):
        raise OgiveError(
            f"{doubt} Give its key or its points in an item sheet ({option('items')}), or if it is"
            f" no item, leave it out ({option('exclude', name)})."
        )


def _not_a_score(book: Codebook, wrong: Mask, keyed: Mask, request: ReadRequest) -> OgiveError:
    columns = np.flatnonzero(wrong.any(axis=0))
    # A code of missing answers shows best in a column that has scores too.
    above_zero = (book.open & ~wrong & (book.numbers > 0)[:, None]) | (book.meaning > 0)
    has_scores = np.asarray(above_zero.any(axis=0))
    k = columns[has_scores[columns].argmax()]
    rows = np.flatnonzero(wrong[:, k])
    # Of 70, 79 and 99, or of 5 and 9, the last is the likeliest to be recognised.
    row = rows[-1] if np.isfinite(book.numbers[rows]).all() else rows[0]
    item, word = book.items[k], book.words[row]
    what = "one of its options" if keyed[k] else "a score"
    if not keyed[k] and item.points and book.numbers[row] > item.points:
        what = f"a score from 0 to {item.points}"
    elif not keyed[k] and word.isdecimal() and int(word) > HIGHEST_SCORE:
        what = f"a score from 0 to the limit of {HIGHEST_SCORE}"
    others = [book.items[other].name for other in columns if other != k]
    also = f" Such values are also in {listing(others, 4)}." if others else ""
    could_be_code = bool(has_scores[k] or keyed[k] or request.listed) and wrong[:, k].sum() <= 3
    shown = word.lower() if len(word) > 3 else word
    doubt = f"Column {item.name!r} has the value {shown!r}, which is not {what}.{also}"
    codes = [*compress(book.words, wrong.sum(axis=1))]
    # One code in many columns, each of which has scores too, stands for no answer.
    if (
        len(codes) == 1
        and (len(columns) > 2 or request.options.coding == "from-1")
        and has_scores[columns].all()
        and not number_in(word) % 1 > 0
        and not 0 <= number_in(word) < _USUAL_CODES
    ):
        kinds = "It is likely the code of an omitted answer; else not_reached or not_administered."
        return Question(f"{doubt} {kinds}", {"omitted": word})
    remedies = _remedies(book, wrong, int(row), int(k), bool(keyed[k]), could_be_code, request)
    return OgiveError(" ".join([doubt, *remedies]))


def _remedies(
    book: Codebook,
    wrong: Mask,
    row: int,
    k: int,
    keyed: bool,
    could_be_code: bool,
    request: ReadRequest,
) -> Iterator[str]:
    word, item = book.words[row], book.items[k]
    if (
        request.options.coding is None
        and {"10", "79"} <= set(book.words)
        and "50" not in book.words
    ):
        yield f"If these are the codes of TIMSS or PIRLS, say so ({option('coding', 'iea')})."
        return
    if number_in(word) in worth_of(item):
        yield f"It is one of the item's marks, so leave out {option('coding')}."
        return
    if len(book.items) <= 3 and request.listed is None and wrong[:, k].sum() > 3:
        yield (
            "If each row is one answer, name the columns (--id, --item-column, --response-column)."
        )
    if not keyed and word.isalpha() and (len(word) == 1 or wrong.any(axis=0).all()):
        yield _GIVE_A_KEY
    if not keyed and len(word) == 1 and request.sheet and (behind := request.sheet.left_behind):
        yield f"If the sheet's column {listing(behind, 3)} is the key, head it 'key'."
    if not keyed and len(word) > 2 and not number_in(word) >= 0 and wrong[:, k].sum() > 1:
        yield "For ratings in words, list them from the lowest up in the sheet's column 'labels'."
    if book.counts[row].sum() == 1 and could_be_code:
        yield "It occurs once: correct it if it is mistyped."
    number = number_in(word)
    if could_be_code and not (number > 0 and number % 1):
        yield (
            f"If it marks an omitted answer, declare it ({option('omitted', word)}); likewise"
            " --not-reached and --not-administered."
        )
    has_zero = book.counts[book.numbers == 0, k].any()
    if not keyed and number > 0 and has_zero and request.calibrated is None:
        how = "its points in the item sheet" if item.points else option("coding", "marks")
        if request.is_part:
            how = "a column 'worth' in the item sheet"
        if request.options.coding != "marks" or item.points:
            yield f"If it is a mark, say so ({how})."
    if not (keyed or item.points or request.calibrated) and number > 0 and number % 1:
        yield "For part marks, add a first row with the name Max and each item's full points."
    if request.listed is None:
        yield (
            "If the column is no item, name its role (--id, --weight, --group) or leave it out"
            f" ({option('exclude', item.name)})."
        )
    elif wrong[:, k].sum() > 3:
        yield f"Correct the column, or leave the item out ({option('exclude', item.name)})."
