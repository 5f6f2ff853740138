"""What tells one sitting from another, and whether it is marked as its Scale remembers."""

import numpy as np
import pandas as pd

from ogive.common.arrays import Integers
from ogive.data.responses import WITHDRAWN, Responses
from ogive.errors import OgiveError, listing
from ogive.scale import Scale

# A few mistyped answers may have been put right since the calibration.
_MOST_RETYPED = 3


def answers_of(answers: Responses, rows: Integers) -> pd.DataFrame:
    """person, item and answer: the option chosen, which no key changes, or else the score."""
    sizes = answers.n_answers[rows]
    cells = np.arange(sizes.sum()) + (answers.starts[rows] - sizes.cumsum() + sizes).repeat(sizes)
    words = answers.scores[cells].astype(str).astype(object)
    if (choices := answers.choices) is not None:
        chosen = choices.chosen[cells]
        words = np.where(chosen >= 0, np.array(choices.labels, object)[chosen], words)
    items = np.array(answers.item_names, object)[answers.item_index[cells]]
    return pd.DataFrame({"person": rows.repeat(sizes), "item": items, "answer": words})


def refuse_other_keys(scale: Scale, answers: Responses) -> None:
    """A Scale holds no keys, but its history has how many got each item right in this sitting."""
    if answers.choices is None or not scale.provenance.history:
        return
    counts = answers.tally(answers.head_counts).sum(axis=0)
    now = pd.DataFrame({"given": counts.sum(axis=1), "right": counts[:, 1:].sum(axis=1)})
    now = now.set_axis(list(answers.item_names))[[bool(item.key) for item in answers.items]]
    both = scale.history.join(now.groupby(level=0).sum(), on="item", how="inner")
    both = both[(both["n"] == both["given"]) & (both["n"] > 0)]
    for _, sitting in both.groupby("sitting"):
        gaps = np.abs(sitting["p"] * sitting["n"] - sitting["right"]).round()
        is_this_sitting = (gaps == 0).sum() > 0.75 * np.count_nonzero(now["given"])
        if is_this_sitting and len(others := sitting["item"][gaps > _MOST_RETYPED]):
            raise OgiveError(
                "The Scale was calibrated on these answers, but with another key for "
                f"{listing(others)}. If regrade corrected it, correct your item sheet too. To "
                "correct it now, fit again, or give regrade the old sheet and rekey= (--rekey). To "
                "go on as it is: allow_mismatch=True (--allow-mismatch)."
            )


def refuse_undone_statuses(given: Scale, graded: Scale) -> None:
    """An old item sheet would bring back what an earlier correction dropped or credited."""
    now = graded.rules.by_name
    undone = [
        f"{item.name} ({item.status})"
        for item in given.rules.items
        if item.status in WITHDRAWN and now[item.name].status not in WITHDRAWN
    ]
    if undone:
        raise OgiveError(
            f"The item sheet would undo what the Scale has for {listing(undone)}. Give the sheet "
            "that status too; or regrade from the first Scale, with all corrections at once."
        )
