"""What tells one sitting from another, and whether it is marked as its Scale remembers."""

import numpy as np
import pandas as pd

from ogive.data.responses import WITHDRAWN, Responses
from ogive.errors import OgiveError, listing
from ogive.scale import Scale

_MOST_ANSWERS_KEPT = 200
# A few mistyped answers may have been put right since the calibration.
_MOST_RETYPED = 3


def answers_of(answers: Responses, person: int) -> dict[str, str]:
    """By item: the option chosen, which no key changes, or else the score."""
    cells, choices = range(*answers.starts[person : person + 2]), answers.choices
    return {
        answers.item_names[answers.item_index[k]]: (
            choices.labels[choices.chosen[k]]
            if choices and choices.chosen[k] >= 0
            else str(answers.scores[k])
        )
        for k in cells[:_MOST_ANSWERS_KEPT]
    }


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
