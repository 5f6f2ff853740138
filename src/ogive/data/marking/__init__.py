"""From cells to scores: the rules in their order, and the Responses that result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ogive.common.arrays import Integers
from ogive.common.questions import Question, option
from ogive.data.columns import Variable, number_in
from ogive.data.layouts.cells import (
    ABSENT,
    BLANK,
    MULTIPLE_MARKS,
    NOT_ADMINISTERED,
    NOT_REACHED,
    OMITTED,
    TRAILING,
    Cells,
    after_last_answers,
)
from ogive.data.layouts.labels import (
    IEA_POINTS,
    NO_CREDIT,
    is_declared_missing,
    labelled_item,
    labels_of,
    missing_codes,
)
from ogive.data.marking.codebook import KINDS, Codebook
from ogive.data.marking.keys import apply_keys
from ogive.data.marking.marks import accept_marks, ask_about_points, weigh_by_points
from ogive.data.marking.rating_scales import (
    accept_words,
    ask_if_from_one,
    in_the_users_coding,
    settle_ratings,
)
from ogive.data.marking.scores import accept_scores, give_full_credit
from ogive.data.request import ReadRequest
from ogive.data.request.options import Options
from ogive.data.responses import (
    CREDIT_ALL,
    WITHDRAWN,
    Choices,
    ItemInfo,
    Responses,
    translated,
    withdrawn_among,
)
from ogive.data.worth import credit_for, worth_of
from ogive.errors import OgiveError, listing

# Someone with the code of an omission on fewer items than this may just have skipped them.
_FEW_ITEMS = 5
# An item with more points than this is marked by a person, who may not have come to it.
_PARTIAL_CREDIT = 3
_ONE_DIGIT_MISSING = {"6": NOT_REACHED, "8": NOT_ADMINISTERED, "9": OMITTED}
_TWO_DIGIT_MISSING = {"96": NOT_REACHED, "98": NOT_ADMINISTERED, "99": OMITTED}


def interpret(
    cells: Cells, items: Sequence[ItemInfo], request: ReadRequest
) -> tuple[Cells, Codebook]:
    """The cells that count, and the meaning of each. `items` describes `cells.names`."""
    options, book = request.options, Codebook(cells, items)
    book.meaning[BLANK] = OMITTED if request.keeps_blanks else NOT_ADMINISTERED
    for keyword, kind in KINDS.items():
        book.declare(getattr(options, keyword), kind)
    coded, omissions_labelled = _declare_labelled(book, cells, options)
    withdrawn = withdrawn_among(items)
    for k in withdrawn:
        _take_any_answer(book, k)
    raw = apply_keys(book, options)
    for k in coded:
        if not (raw and book.items[k].key):
            _score_constructed(book, k, cells.names[k] in cells.variables)
    accept_words(book)
    in_the_users_coding(book, request)
    weigh_by_points(book, items, request, raw)
    accept_marks(book, cells.variables, request, raw)
    ask_if_from_one(book, request)
    accept_scores(book, request, raw)
    settle_ratings(book, request)
    ask_about_points(book, request)
    # A code that a Scale remembers says nothing of a file that does not use it.
    has_code = options.omitted and (
        "omitted" in options.given or book.counts[book.meaning == OMITTED].any()
    )
    if not (options.blank or has_code or coded or omissions_labelled):
        blanks = np.maximum(cells.n_cells - book.counts.sum(axis=0), 0) + book.counts[BLANK]
        blanks[book.ratings] = 0
        book.unexplained_blanks = int(blanks.sum())
        if raw and book.unexplained_blanks:
            raise _unexplained(book, blanks)
    give_full_credit(book, request, from_codes=bool(coded))
    if book.counts[(book.meaning == OMITTED) | (book.meaning == NOT_REACHED)].any():
        cells = _after_the_last_answers(cells, book, options.derive_not_reached, bool(coded))
    if request.keeps_blanks:
        _settle_blank_marks(book, options.blank_mark)
    # Those who skipped a credit-all item, or did not reach it, get its points too.
    for k in withdrawn:
        book.meaning[np.isin(book.meaning[:, k], (OMITTED, NOT_REACHED)), k] = 0
    return cells, book


def _settle_blank_marks(book: Codebook, meaning: str | None) -> None:
    """An empty cell of an essay or a station may be a mark that no one has entered yet."""
    tops = np.maximum(
        book.highest_scores(), [max(worth_of(i), default=i.points or 0) for i in book.items]
    )
    is_open = (book.meaning[BLANK] == OMITTED) & (book.counts[BLANK] > 0) & (tops > _PARTIAL_CREDIT)
    found = [
        k
        for k in np.flatnonzero(is_open)
        if not book.items[k].key and book.items[k].type != "MC" and book.items[k].points != 1
    ]
    if found and meaning is None:
        raise Question(
            f"{book.counts[BLANK, found].sum():,} marks are blank, in"
            f" {listing(book.items[k].name for k in found)}. Enter any that are still to come. A"
            " blank mark is 'missing', and left out; or 'zero', if it earns nothing.",
            {"blank_mark": "missing"},
        )
    if meaning == "missing":
        book.meaning[BLANK, found] = NOT_ADMINISTERED


def _after_the_last_answers(
    cells: Cells, book: Codebook, derive_not_reached: bool, is_iea: bool
) -> Cells:
    """Someone without any answer was absent. Anyone else's last omissions may be not reached.

    IEA gives the codes of omissions only to those who were there.
    """
    meaning, ends = book.by_token(book.meaning), np.empty(cells.n_persons, np.int64)
    after_last_answers(*cells.arrays, meaning, ends)
    sizes = np.diff(cells.starts)
    is_blank = cells.tokens.take(cells.starts[:-1], mode="clip") == BLANK
    is_absent = (ends == cells.starts[:-1]) & (sizes >= np.where(is_blank, 2, _FEW_ITEMS))
    is_absent &= not is_iea
    book.absentees, counts = int(is_absent.sum()), book.by_token(book.counts)
    lengths = (cells.starts[1:] - ends) * (is_absent | derive_not_reached)
    if not lengths.any():
        return cells
    last = np.arange(lengths.sum()) + (ends - lengths.cumsum() + lengths).repeat(lengths)
    before, items, tokens = cells.tokens[last], cells.item_index[last], cells.tokens.copy()
    tokens[last] = np.where(meaning[before, items] == OMITTED, TRAILING, before)
    tokens[last[is_absent.repeat(lengths)]] = ABSENT
    np.subtract.at(counts, (before, items), 1)
    np.add.at(counts, (tokens[last], items), 1)
    book.counts = counts[book.tokens]
    return replace(cells, tokens=tokens)


def _take_any_answer(book: Codebook, item: int) -> None:
    """A dropped or credit-all item needs no key: all that matters is who was given it."""
    info, words = book.items[item], book.open_words(item)
    has_steps = any(number_in(word) > 0 and word != "1" for word in words)
    if (
        info.status == CREDIT_ALL
        and has_steps
        and not (info.points or worth_of(info) or info.key or info.type == "MC")
    ):
        raise OgiveError(
            f"Item {info.name} is credit-all and has answers besides 0 and 1. Say how many points"
            " everyone gets, in a column 'points' of the item sheet."
        )
    book.declare(words, 0, item)
    book.items[item] = info._replace(key=())


def scored(
    cells: Cells, book: Codebook, items: tuple[ItemInfo, ...], options: Options
) -> tuple[dict[str, Any], dict[str, Any] | None]:
    """The fields of Responses that hold the answers under `items`, which include those of the
    cells; and those that differ as scoring sees them, if any. This uses up the cells."""
    position = {item.name: k for k, item in enumerate(items)}
    new_index, totals = [position[name] for name in cells.names], book.totals
    wrong = [MULTIPLE_MARKS, *[OMITTED] * (options.omitted_as == "wrong")]
    wrong += [NOT_REACHED] * (options.not_reached_as == "wrong")

    def where(values: Integers) -> tuple[Any, Any, Any]:
        """The cells in which a table of words × items is not negative."""
        size = int(book.counts[values >= 0].sum())
        return translated(cells.arrays, book.by_token(values), new_index, len(items), size)

    def version(wrong: Sequence[int]) -> dict[str, Any]:
        scores, choices = book.meaning, None
        for kind in filter(totals.get, wrong):
            scores = np.where(scores == kind, 0, scores)
        as_written = not book.counts[scores != book.numbers[:, None]].any() and not book.labels
        if as_written and new_index == [*range(len(items))] and cells.tokens.dtype == np.uint8:
            cells.tokens -= 1
            starts, item_index, kept = cells.starts, cells.item_index, cells.tokens.view(np.int8)
        else:
            starts, item_index, kept = where(scores)
        if book.labels:
            # Shifted by one, since a negative value drops the cell.
            shifted = np.where(scores >= 0, book.chosen + 1, -1)
            chosen = where(shifted.astype(np.min_scalar_type(-len(book.labels) - 1)))[2]
            choices = Choices(chosen - 1, tuple(book.labels))
        return {"starts": starts, "item_index": item_index, "scores": kept, "choices": choices}

    unanswered = scoring = None
    if totals[OMITTED] or totals[NOT_REACHED]:
        codes = np.full(book.meaning.shape, -1, np.int8)
        for code, kind in enumerate((OMITTED, NOT_REACHED)):
            codes[book.meaning == kind] = code + 2 * (kind in wrong)
        unanswered = Responses(*where(codes), items)
    if options.not_reached_as == "wrong-in-scoring" and totals[NOT_REACHED]:
        scoring = version([*wrong, NOT_REACHED])
    present = sum(totals.values()) - totals[NOT_ADMINISTERED] + book.unexplained_blanks
    missing = {
        "omitted": totals[OMITTED],
        "not_reached": totals[NOT_REACHED],
        "not_administered": cells.n_persons * len(book.items) - present,
        "blank": book.unexplained_blanks,
    }
    return {**version(wrong), "unanswered": unanswered, "missing": missing}, scoring


def _declare_labelled(book: Codebook, cells: Cells, options: Options) -> tuple[list[int], bool]:
    """Give the items in IEA's codes, and whether a label names omissions."""
    coded: list[int] = []
    omissions = False
    if not cells.variables and options.coding != "iea":
        return coded, omissions
    for k, name in enumerate(cells.names):
        variable = cells.variables.get(name)
        for code, kind in (missing_codes(variable) if variable else {}).items():
            book.declare([code], kind, k)
            omissions |= kind == OMITTED
        if variable and labelled_item(name, variable):
            coded.append(k)
        elif options.coding == "iea":
            _declare_iea_missing(book, k)
            coded.append(k)
        if variable:
            _honour_labels(book, k, variable)
    return coded, omissions


def _unexplained(book: Codebook, blanks: Integers) -> Question:
    name = book.items[int(np.argmax(blanks > 0))].name
    return Question(
        f"The raw answers have {blanks.sum():,} blank cells (empty, NA or '.'), the first in"
        f" column {name!r}. A few are likely omitted, and so wrong (--blank omitted), and many"
        " were not given (--blank not-administered).",
        {"blank": "omitted" if blanks.sum() < book.counts.sum() / 5 else "not-administered"},
    )


def _honour_labels(book: Codebook, item: int, variable: Variable) -> None:
    """What the file says of a code comes before what the code would mean in IEA's scheme."""
    name, labels = book.items[item].name, labels_of(variable)
    about = labelled_item(name, variable)
    constructed = about is not None and about.type == "CR"
    for word in book.open_words(item):
        label, missing = labels.get(word, ""), is_declared_missing(word, variable)
        if constructed and NO_CREDIT.match(label) and not missing:
            book.declare([word], 0, item)
        elif missing or (constructed and word == "7" and label):
            said = f"is labelled {label!r}" if label else "has no label"
            raise OgiveError(
                f"In column {name!r}, the code {word} {'is declared missing and ' * missing}{said}."
                f" Say whether it is an omitted answer ({option('omitted', word)}), not reached"
                f" (--not-reached {word}) or not administered (--not-administered {word})."
            )


def _declare_iea_missing(book: Codebook, item: int) -> None:
    """IEA's missing codes where no label gives them: 6 is an answer where codes have two digits."""
    two_digits = (book.items[item].options or 0) > 5 or any(
        len(w) == 2 for w in book.open_words(item)
    )
    for code, kind in (_TWO_DIGIT_MISSING if two_digits else _ONE_DIGIT_MISSING).items():
        book.declare([code], kind, item)


def _score_constructed(book: Codebook, item: int, labelled: bool) -> None:
    """Codes that could be the options of an item whose key is missing stay open."""
    info, words = book.items[item], book.open_words(item).keys()
    if not labelled and info.type != "CR" and "2" in words and "0" not in words:
        return
    for word in words & IEA_POINTS.keys():
        if IEA_POINTS[word] <= (info.points or (1 if info.type == "MC" else 3)):
            book.declare([word], IEA_POINTS[word], item)


def without_withdrawn(data: Responses) -> Responses:
    """With `credit` in place of the answers to credit-all items. The list of items stays."""
    withdrawn = withdrawn_among(data.items)
    if all(data.set_aside.get(item.name) in WITHDRAWN for item in withdrawn.values()):
        return data
    is_withdrawn = np.isin(np.arange(data.n_items), [*withdrawn])
    answers = np.flatnonzero(is_withdrawn[data.item_index])
    persons, items = np.searchsorted(data.starts, answers, "right") - 1, data.item_index[answers]
    credit, set_aside = dict(data.credit), dict(data.set_aside)
    for k in np.unique(items).tolist():
        item = withdrawn[k]
        set_aside[item.name] = str(item.status)
        if item.status == CREDIT_ALL:
            credit[item.name] = np.zeros(data.n_persons, np.int8)
            credit[item.name][persons[items == k]] = credit_for(item, item.points or 1)
    kept = np.where(is_withdrawn, -1, np.arange(data.n_items))

    def without(version: Responses) -> Responses:
        return replace(version.recoded(kept, data.items), credit=credit, set_aside=set_aside)

    return replace(without(data), scoring=data.scoring and without(data.scoring))
