"""The verb `ranking`: who is ahead of whom, and how surely."""

from typing import Unpack

import numpy as np
import pandas as pd

from ogive.design.keywords import AnswerKeywords
from ogive.errors import OgiveError
from ogive.scale import as_scale
from ogive.scoring.direction import refuse_theta_against_sum
from ogive.scoring.score import score

_MOST_RANKED = 2000
_Z = 1.96


def ranking(model: object, data: object = None, **reading: Unpack[AnswerKeywords]) -> pd.DataFrame:
    """The table of `score` from the highest θ down, with each `rank`, and how far that may be off.

    `best` is the rank behind only those who are clearly ahead (p < 0.05 for each pair), and
    `worst` the one ahead only of those who are clearly behind.

        ogive.ranking(ogive.fit("answers.csv", id="model"))
    """
    refuse_theta_against_sum(as_scale(model), "θ gives no ranking")
    if len(scores := score(model, data, **reading)) > _MOST_RANKED:
        raise OgiveError(
            f"A ranking holds up to {_MOST_RANKED:,} rows, and these are {len(scores):,}. Leave it "
            "out, and sort the table of ogive.score (ogive score)."
        )
    table = scores.dropna(subset="theta").sort_values("theta", ascending=False, kind="stable")
    theta, se = table[["theta", "se"]].to_numpy().T
    is_ahead = theta[:, None] - theta > _Z * np.hypot(se[:, None], se)
    return table.assign(
        rank=table["theta"].round(9).rank(method="min", ascending=False).astype(int),
        best=1 + is_ahead.sum(axis=0),
        worst=len(table) - is_ahead.sum(axis=1),
    )
