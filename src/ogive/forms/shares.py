"""The verbs for benchmarks: `predict_share` and `mislabelled`."""

from collections.abc import Iterator, Mapping
from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ogive.common.arrays import Floats, Integers
from ogive.common.findings import Finding
from ogive.data.responses import Responses
from ogive.design.keywords import AnswerKeywords
from ogive.errors import OgiveError
from ogive.forms.pool import pool_for
from ogive.forms.totals import FLAGS, TotalScore
from ogive.generate import by_item_name
from ogive.scale import Scale, as_scale
from ogive.scoring.direction import falls, refuse_theta_against_sum, slope_errors
from ogive.scoring.estimates import estimate
from ogive.scoring.inputs import aligned, answers_for, indexed_like, person_table, reported

_ANSWERS_AT_A_TIME = 30_000


def predict_share(model: Any, data: Any = None, **reading: Unpack[AnswerKeywords]) -> pd.DataFrame:
    """The share of all the Scale's points that each person would earn, from any of their answers.

    The columns are `n`, `theta`, `se`, `predicted`, its 95% interval from `lower` to `upper`, and
    a `flag` for those above or below everyone in the calibration, whose intervals are less sure.
    `data` is as in `score`.

        ogive.predict_share(fit, "fifty-answers.csv", id="model")
    """
    pool, _, answers = pool_and_answers(model, data, reading)
    totals, (theta, se) = TotalScore(pool), estimate(pool, answers)
    parts = []
    for rows in in_parts(answers.n_persons, int(answers.n_answers.max())):
        part = answers.take(rows)
        given = np.arange(part.n_answers.max()) < part.n_answers[:, None]
        items, scores = np.full(given.shape, -1), np.zeros(given.shape, np.int8)
        items[given], scores[given] = part.item_index, part.scores
        own = np.nan_to_num(theta[rows]), np.nan_to_num(se[rows], nan=1.0)
        parts.append(totals.predict(*own, items, scores))
    columns = share_columns(totals, answers.n_answers, theta, se, parts)
    return indexed_like(data, person_table(answers, columns))


def mislabelled(model: Any, probability: float = 0.5) -> pd.DataFrame:
    """The items that abler people or models fail more often, as they do under a wrong label.

    The columns are `item`, `slope`, `slope_se`, the share `p` of the points that the population
    earns, and the `probability` that the curve falls. Items from that `probability` up are
    listed, the likeliest first.

        ogive.mislabelled(ogive.fit("answers.csv", "2PL"))
    """
    scale = as_scale(model)
    if not (isinstance(probability, int | float) and 0 <= probability <= 1):
        raise OgiveError(f"probability is {probability!r:.40}. Give a number from 0 to 1.")
    slopes = scale.columns()["slope"]
    if not np.ptp(np.nan_to_num(slopes)):
        raise OgiveError("These items have no slopes of their own. Fit the 2PL (--model 2PL).")
    refuse_theta_against_sum(scale, "a negative slope does not show a wrong label")
    theta, weights = scale.pooled.quadrature(5.0, 61)
    table = scale.items.filter(["item", "group"]).assign(
        slope=slopes,
        slope_se=slope_errors(scale),
        p=scale.expected_scores(theta) @ weights / scale.points,
        probability=ndtr(z := falls(scale)),
    )
    table = table.iloc[np.argsort(-z, kind="stable")]
    return table[table["probability"] >= probability].reset_index(drop=True)


def pool_and_answers(
    model: Any, data: Any, reading: Mapping[str, Any]
) -> tuple[Scale, Responses, Responses]:
    """The pool, the responses as read, and those numbered by its entries."""
    scale = as_scale(model)
    # A Scale is checked by θ alone, which with factors can fail for rightful answers.
    if data is not None and (known := scale.provenance.long_test) and any(known.loadings.values()):
        reading = {**reading, "allow_mismatch": True}
    scale, given = answers_for(model, data, reading, each_person=True)
    names = zip(scale.rules.names.match(given.item_names), given.items, strict=True)
    stated = {name: item.status for name, item in names if name and item.status}
    pool = pool_for(scale.with_status(stated) if stated else scale, reading.get("item_group"))
    return pool, given, aligned(pool, by_item_name(given) if data is None else given)


def in_parts(count: int, length: int) -> Iterator[Integers]:
    """The rows of a few persons at a time, each with up to `length` answers."""
    size = max(_ANSWERS_AT_A_TIME // max(length, 1), 1)
    return (np.arange(first, min(first + size, count)) for first in range(0, count, size))


def share_columns(
    totals: TotalScore, n: Integers, theta: Floats, se: Floats, parts: list[dict[str, Any]]
) -> dict[str, Any]:
    shares = {name: np.concatenate([part[name] for part in parts]).round(9) for name in parts[0]}
    columns = reported(theta, se, totals.pool.reporting) | shares
    columns = {name: np.where(n > 0, cells, np.nan) for name, cells in columns.items()}
    flags = pd.Categorical.from_codes(totals.flags(columns["predicted"]), FLAGS)
    return {"n": n, **columns, "flag": flags}


def beyond_calibration(persons: pd.DataFrame) -> Iterator[Finding]:
    if count := persons["flag"].isin(FLAGS[2:]).sum():
        yield Finding(
            "beyond-calibration",
            f"{count:,} of {len(persons):,} lie above or below everyone in the calibration.",
            "warning",
            advice="Their predicted shares are extrapolated, and may miss by more than their "
            "intervals say. Calibrate again with some like them.",
        )
