"""Whether blanks are items that people were not given, or items that they may have skipped."""

import numpy as np

from ogive.common.questions import option
from ogive.data.responses import Responses, item_sets
from ogive.errors import OgiveError

# A set of items is taken for a booklet if this share of the persons answered exactly it.
_SHARE_OF_A_BOOKLET = 0.03
# So many persons keep to their booklet even where skipping is common.
_SHARE_WITHOUT_SKIPS = 0.2
_ENOUGH_TO_SHOW_A_DESIGN = 30


def refuse_scattered_blanks(data: Responses) -> None:
    """Leaving out what a person skipped would reward skipping."""
    if not data.missing.get("blank") or _are_as_long(data):
        return
    share, n_given = _share_answered(data)
    if share <= 0.5 or _follow_booklets(data, n_given):
        return
    raise OgiveError(
        f"The responses have {data.missing['blank']:,} blank cells that follow no booklet design,"
        " and leaving them out would raise the scores of those who skip. Say whether they were"
        f" omitted, and so wrong ({option('blank', 'omitted')}), or not administered"
        f" ({option('blank', 'not-administered')})."
    )


def refuse_design_as_omitted(answered: Responses) -> None:
    """The calibration's blanks were omissions, but those of a booklet design are not."""
    if np.count_nonzero(answered.n_answers) < _ENOUGH_TO_SHOW_A_DESIGN:
        return
    share, n_given = _share_answered(answered)
    if share < 1 / 3 or (
        share < 0.9 and (_are_as_long(answered) or _follow_booklets(answered, n_given))
    ):
        raise OgiveError(
            "The calibration took blanks as omitted, but these look like items that were not given."
            f" Say which they are: {option('blank', 'not-administered')}, or"
            f" {option('blank', 'omitted')}."
        )


def _are_as_long(data: Responses) -> bool:
    lengths = data.n_answers[data.n_answers > 0]
    return bool((lengths == lengths[:1]).all())


def _share_answered(data: Responses) -> tuple[float, int]:
    """By the median person with answers, of the items that anyone answered; and their number."""
    lengths, n_given = data.n_answers[data.n_answers > 0], data.n_items
    if lengths.max() < n_given:
        n_given = int(np.count_nonzero(data.tally(np.ones(data.n_persons)).any(axis=(0, 2))))
    return float(np.median(lengths)) / n_given, n_given


def _follow_booklets(data: Responses, n_given: int) -> bool:
    persons = np.flatnonzero(data.n_answers)
    lengths = data.n_answers[persons]
    sets = item_sets(data, persons)
    in_booklet = np.bincount(sets)[sets] >= max(2, _SHARE_OF_A_BOOKLET * len(persons))
    if lengths.max() < n_given:
        return bool(in_booklet.mean() >= _SHARE_WITHOUT_SKIPS)
    # Beside a complete form, forms that each lack another single item are skips in a short test.
    return bool(in_booklet.all()) and len(np.unique(sets[lengths == n_given - 1])) < 2
