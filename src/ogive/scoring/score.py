"""The verb `score`."""

from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd

from ogive.common.arrays import Integers
from ogive.common.jit import kernel
from ogive.data.responses import Responses
from ogive.data.worth import DECIMALS, marks_table
from ogive.design.keywords import AnswerKeywords
from ogive.errors import one_of
from ogive.scale import Scale, as_scale
from ogive.scoring.estimates import METHODS, estimate, total_errors
from ogive.scoring.inputs import (
    Prior,
    Reporting,
    aligned,
    answered_part,
    answers_for,
    credit_of,
    groups_of,
    indexed_like,
    person_table,
    priors_for,
    reported,
    reporting_of,
)

FLAGS = ("", "no answers", "infinite")


def score(
    model: Any,
    data: Any = None,
    method: str = "eap",
    *,
    prior: Prior = "pooled",
    reporting: Reporting = None,
    scheduler: str | None = None,
    **reading: Unpack[AnswerKeywords],
) -> pd.DataFrame:
    """Each person's ability `theta` and its `se`, in the order of the input.

    `model` is a fit, a Scale, a saved Scale or an item table. `data` is anything that `read`
    takes, with `read`'s keywords, or one person's answers as a dict; a fit brings its own. Items
    are matched by name.

    `method` is eap (the posterior mean), map (its mode), ml, or wle (the weighted likelihood).
    The first two use one `prior` for everyone, so that equal answers get equal scores: the Scale's
    groups "pooled", or a (mean, SD). With "group", each person gets their own group's.
    `reporting=(500, 100)` adds `scaled` = 500 + 100·theta and `scaled_se`. By default they are on
    the Scale's reporting scale, if it has one.

    A Scale that does not describe the answers is refused, unless `allow_mismatch`.
    `flag` marks a person with no answers, whose score is missing, and an infinite ML estimate.
    With the address of a Dask `scheduler`, its workers score a folder of Parquet files.

        ogive.score(fit, "responses.csv", method="wle", id="student")
        ogive.score("scale.json", {"A1": 1, "A2": 0, "A3": 1})
    """
    method = one_of(method, METHODS, "method")
    if scheduler is not None:
        from ogive.scoring.remote import score_on_cluster

        scale = as_scale(model)
        scorer = partial(score_responses, scale, method=method, prior=prior, reporting=reporting)
        return score_on_cluster(scorer, scale, data, scheduler, reading)
    model = answered_part(model, data, reading)
    persons = score_responses(
        *answers_for(model, data, reading, each_person=True), method, prior, reporting
    )
    return indexed_like(data, persons)


def score_responses(
    scale: Scale,
    data: Responses,
    method: str = "eap",
    prior: Prior = "pooled",
    reporting: Reporting = None,
    longest: int = 0,
) -> pd.DataFrame:
    """The table of `score`. No person's row depends on the others, so data may come in parts."""
    answers = aligned(scale, data)
    numbered, priors = answers, priors_for(scale, groups_of(answers), prior)
    if isinstance(prior, str) and prior.casefold() == "group":
        numbered, priors = _by_the_scales_groups(scale, answers), scale.group_values
    theta, se = estimate(scale, numbered, method, priors, longest)
    codes = np.isnan(theta).astype(np.int8) + 2 * np.isinf(theta).astype(np.int8)
    columns = {
        "n": answers.n_answers,
        "sum_score": sum_scores(answers),
        **reported(theta, total_errors(scale, theta, se), reporting_of(scale, reporting)),
        "flag": pd.Categorical.from_codes(codes, FLAGS),
    }
    return person_table(answers, columns)


def sum_scores(answers: Responses) -> Any:
    """Of `aligned` answers, with each item's worth and the points for credit-all items."""
    sums = credit_of(answers)
    if (marks := marks_table(answers.items)) is not None:
        persons = answers.owners
        sums = sums + np.bincount(persons, marks[answers.item_index, answers.scores], len(sums))
        return sums.round(DECIMALS) if (marks % 1).any() else sums.astype(np.int64)
    _add_scores(answers.starts, answers.scores, sums)
    return sums


def _by_the_scales_groups(scale: Scale, data: Responses) -> Responses:
    """So that the grid follows the Scale's groups, whichever of them the data hold."""
    if data.group_index is None:
        return data
    positions = np.array([*map(scale.group_names.index, data.group_names)], np.int32)
    return replace(data, group_index=positions[data.groups], group_names=scale.group_names)


@kernel
def _add_scores(starts: Integers, scores: Integers, sums: Integers) -> None:
    for person in range(len(sums)):
        total = 0
        for answer in range(np.uint64(starts[person]), np.uint64(starts[person + 1])):
            total += scores[answer]
        sums[person] += total
