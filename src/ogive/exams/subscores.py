"""Scores on the parts of a test, and whether they say more than the total does.

A subscore adds value if it predicts its own true score better than the total predicts that
(Haberman, 2008). Each is judged by the share of the true subscore's variance that it explains.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ogive.common.arrays import Floats, Integers, Mask
from ogive.common.findings import Finding
from ogive.common.names import Names
from ogive.common.results import stacked
from ogive.data.request.attributes import members_by_value
from ogive.data.responses import Responses
from ogive.data.worth import marks_table
from ogive.design.booklets import FEWEST_PERSONS, items_answered
from ogive.errors import OgiveError, listing
from ogive.exams.rules import GivenForm
from ogive.scale import Scale
from ogive.scale.entries import attribute_values
from ogive.scoring.estimates import estimate, total_errors
from ogive.scoring.inputs import person_table, reported
from ogive.scoring.score import sum_scores

_MOST_SUBSCALES = 50


class Subscores(NamedTuple):
    persons: pd.DataFrame
    """One subscale after the other, each with a row for every person."""
    subscales: pd.DataFrame
    findings: tuple[Finding, ...]


def subscores_by(
    attribute: str, scale: Scale, answers: Responses, forms: list[GivenForm]
) -> Subscores:
    answers = replace(answers, credit={})
    sets = _subscales(attribute, answers)
    common = [form for form in forms if answers.head_counts[form.persons].sum() >= FEWEST_PERSONS]
    tables, rows = {}, []
    for name, positions in sets.items():
        members = np.isin(np.arange(answers.n_items), positions)
        part = answers.recoded(np.where(members, np.arange(answers.n_items), -1), answers.items)
        full = replace(part, scores=scale.points.astype(np.int8)[part.item_index])
        # WLE is not drawn towards the mean, so its error holds for a candidate at any level.
        is_a_passage = len(set(scale.passage_index[members].tolist())) == 1
        theta, se = estimate(scale.conditional if is_a_passage else scale, part, "wle")
        abilities = reported(theta, total_errors(scale, theta, se), scale.reporting)
        columns = {"sum_score": sum_scores(part), "points": sum_scores(full)}
        tables[name] = person_table(part, columns | abilities)
        rows.append((name, members.sum(), *_mean_explained(scale, answers, members, common)))
    table = pd.DataFrame(rows, columns=["subscale", "items", "reliability", "from_total"])
    adds = table["reliability"] > table["from_total"]
    table["adds_value"] = adds.astype("boolean").mask(table["reliability"].isna())
    return Subscores(stacked(tables, "subscale"), table, tuple(_findings(table)))


def _subscales(attribute: str, answers: Responses) -> dict[str, list[int]]:
    """The entries of each, among those that are scored here. One may be in several."""
    labels, given = (
        np.full(answers.n_items, "", object),
        items_answered(answers, np.arange(answers.n_persons)),
    )
    labels[given] = attribute_values(answers.items, attribute)[given]
    Names("subscale", names := members_by_value(labels.tolist())).refuse_near_spellings()
    if not 2 <= len(names) <= _MOST_SUBSCALES:
        raise OgiveError(
            f"The scored items have {len(names):,} values of {attribute!r}. Subscores need from 2 "
            f"to {_MOST_SUBSCALES}: name another column of the item sheet."
        )
    return names


def _marks(answers: Responses) -> sparse.csr_array:
    """Persons × entries."""
    table = marks_table(answers.items)
    cells = answers.scores if table is None else table[answers.item_index, answers.scores]
    shape = answers.n_persons, answers.n_items
    return sparse.csr_array((cells.astype(float), answers.item_index, answers.starts), shape)


def _explained(
    marks: sparse.csr_array, weights: Floats, members: Mask, passages: Integers
) -> tuple[float, float]:
    """On one form: by the subscore, which without passages is its alpha, and by the total.

    What the items of a passage share beyond ability would not come back on another form. So true
    scores are judged by the covariances between passages alone, as in Raju's (1977) beta.
    """
    lone, weights = -1 - np.arange(len(passages)), weights / weights.sum()
    # A subscore that is one passage is about that passage.
    is_split = len(np.unique(passages[members])) > 1
    blocks = np.unique_inverse(np.where((passages >= 0) & is_split, passages, lone))[1]
    inside, outside = (
        sparse.csr_array((among.astype(float), (np.arange(len(blocks)), blocks)))
        for among in (members, ~members)
    )
    part, rest = marks @ inside, marks @ outside

    def within_blocks(first: sparse.csr_array, second: sparse.csr_array) -> float:
        return float((weights @ (first * second) - (weights @ first) * (weights @ second)).sum())

    sums = part.sum(axis=1), marks.sum(axis=1)
    (own, both), (_, whole) = np.cov(*sums, aweights=weights, ddof=0)
    if members.sum() < 2 or min(own, whole) < 1e-12:
        return np.nan, np.nan
    shares, others = (each.sum(axis=0) / max(each.sum(), 1) for each in (inside, outside))
    true = max((own - within_blocks(part, part)) / (1 - shares @ shares), 1e-12)
    with_rest = (both - own - within_blocks(part, rest)) / (1 - shares @ others)
    return true / own, min((true + with_rest) ** 2 / (true * whole), 1.0)


def _mean_explained(
    scale: Scale, answers: Responses, members: Mask, forms: list[GivenForm]
) -> Floats:
    found, sizes = [], []
    for form in forms:
        marks = _marks(answers.take(form.persons))[:, form.entries]
        weights, passages = answers.case_weights[form.persons], scale.passage_index[form.entries]
        if np.isfinite(shares := _explained(marks, weights, members[form.entries], passages)).all():
            found.append(shares)
            sizes.append(weights.sum())
    return np.average(found, axis=0, weights=sizes) if found else np.full(2, np.nan)


def _findings(table: pd.DataFrame) -> list[Finding]:
    verdicts = {
        "subscores-add-value": (True, "These subscores say more than the total does: {}."),
        "subscores-add-nothing": (
            False,
            "These subscores add nothing to the total, which predicts them better than they do "
            "themselves: {}. Most differences between them are chance.",
        ),
        "subscores-not-judged": (
            None,
            "Too few items, or too few candidates on one form, show whether these subscores add "
            "anything to the total: {}.",
        ),
    }
    adds = table["adds_value"].to_numpy(object, na_value=None)
    return [
        Finding(code, words.format(listing(names)))
        for code, (verdict, words) in verdicts.items()
        if len(names := table["subscale"][adds == verdict])
    ]
