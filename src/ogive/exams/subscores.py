"""Scores on the parts of a test, and whether they say more than the total does.

A subscore adds value if it predicts its own true score better than the total predicts that
(Haberman, 2008). Each is judged by the share of the true subscore's variance that it explains.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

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
    sets, total = _subscales(attribute, answers), sum_scores(answers)
    common = [form for form in forms if answers.head_counts[form.persons].sum() >= FEWEST_PERSONS]
    variances = [_item_variances(answers, form.persons) for form in common]
    tables, rows = {}, []
    for name, positions in sets.items():
        members = np.isin(np.arange(answers.n_items), positions)
        part = answers.recoded(np.where(members, np.arange(answers.n_items), -1), answers.items)
        full = replace(part, scores=scale.points.astype(np.int8)[part.item_index])
        # WLE is not drawn towards the mean, so its error holds for a candidate at any level.
        is_a_passage = len(set(scale.passage_index[members].tolist())) == 1
        theta, se = estimate(scale.conditional if is_a_passage else scale, part, "wle")
        abilities = reported(theta, total_errors(scale, theta, se), scale.reporting)
        columns = {"sum_score": (sums := sum_scores(part)), "points": sum_scores(full)}
        tables[name] = person_table(part, columns | abilities)
        explained = _explained(sums, total, members, common, variances, answers.case_weights)
        rows.append((name, members.sum(), *explained))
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


def _item_variances(answers: Responses, persons: Integers) -> Floats:
    counts = answers.take(persons).tally(answers.case_weights[persons]).sum(axis=0)
    shares, table = counts / answers.case_weights[persons].sum(), marks_table(answers.items)
    marks = np.arange(counts.shape[1]) if table is None else table[:, : counts.shape[1]]
    return (shares * marks**2).sum(axis=1) - (shares * marks).sum(axis=1) ** 2


def _explained(
    sums: Integers,
    total: Integers,
    members: Mask,
    forms: list[GivenForm],
    item_variances: list[Floats],
    weights: Floats,
) -> tuple[float, float]:
    """By the subscore, which is its alpha, and by the total: means over the forms."""
    found, sizes = [], []
    for form, variances in zip(forms, item_variances, strict=True):
        count, rows = members[form.entries].sum(), form.persons
        (own, both), (_, whole) = np.cov(sums[rows], total[rows], aweights=weights[rows], ddof=0)
        if count > 1 and own > 0 and whole > 0:
            true = max(count / (count - 1) * (own - variances[members].sum()), 1e-12)
            # The subscore's error is part of the total too.
            found.append((true / own, min((both - (own - true)) ** 2 / (true * whole), 1.0)))
            sizes.append(weights[rows].sum())
    return tuple(np.average(found, axis=0, weights=sizes)) if found else (np.nan, np.nan)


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
