"""From answers to levels: by each form's raw cuts, or by an estimate of ability."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats, Integers
from ogive.data.responses import Responses
from ogive.design.booklets import (
    FEWEST_PERSONS,
    Booklet,
    booklets_in,
    credited,
    positions_by_code,
)
from ogive.errors import OgiveError
from ogive.exams.cuts import ROUNDINGS, SumCurves
from ogive.scale import Scale
from ogive.scoring.estimates import METHODS, estimate
from ogive.scoring.information import fisher_information
from ogive.scoring.inputs import credit_of
from ogive.scoring.score import sum_scores
from ogive.scoring.sum_scores import possible_sums

SUM_SCORE = "sum-score"
RULES = (SUM_SCORE, *METHODS)

# Among many rarer sets of items, as adaptive tests give them, one can hold another by chance.
_SHARE_OF_A_FORM = 0.03
_SKIPPED = (
    "say blank='omitted' (--blank omitted), or beside booklets give those cells a code (--omitted)"
)


class GivenForm(NamedTuple):
    name: str
    entries: Integers
    persons: Integers
    credit: int

    def item_names(self, answers: Responses) -> tuple[str, ...]:
        """With its credit-all items."""
        return (*(answers.item_names[k] for k in self.entries), *credited(answers, self.persons))


class Decided(NamedTuple):
    """For each person. One without answers has NaN, and the level −1."""

    theta: Floats
    se: Floats
    level: Integers


def forms_in(answers: Responses, fewest: float = 0) -> list[GivenForm]:
    """The sets of scored items that were given, to at least the `fewest` people."""
    persons = np.flatnonzero(answers.n_answers)
    if len(answers.scores) == len(persons) * answers.n_items:
        booklets = [Booklet("1", np.arange(answers.n_items), persons)]
    else:
        booklets = booklets_in(answers, fewest=fewest, persons=persons)
    if not answers.credit:
        return [GivenForm(*booklet, 0) for booklet in booklets]
    credit, forms = credit_of(answers), []
    for name, entries, takers in booklets:
        codes, amounts = pd.factorize(credit[takers], sort=True)
        for points, rows in zip(amounts, positions_by_code(codes, len(amounts)), strict=True):
            label = name if len(amounts) == 1 else f"{name}+{points}"
            forms.append(GivenForm(label, entries, takers[rows], int(points)))
    return forms


def refuse_inferred_forms(answers: Responses, forms: list[GivenForm]) -> None:
    """Whoever skips part of a form would get a lower mark, and could pass with fewer points."""
    has_blanks, n_takers = answers.missing.get("blank"), np.count_nonzero(answers.n_answers)
    fewest = _SHARE_OF_A_FORM * n_takers if len(forms) * _SHARE_OF_A_FORM > 1 else 0
    common = [set(form.entries.tolist()) for form in forms if len(form.persons) >= fewest]
    partial = [
        form.persons
        for form in forms
        if (has_blanks or len(form.persons) < FEWEST_PERSONS)
        and any(map(set(form.entries.tolist()).__lt__, common))
    ]
    if not partial:
        return
    takers = np.hstack([form.persons for form in forms])
    codes = np.arange(len(forms)).repeat([len(form.persons) for form in forms])
    for _, cells in answers.person_columns.items():
        if len(forms) < n_takers and (pd.factorize(cells.iloc[takers])[0] == codes).all():
            return
    skipped = "give each a row with the score 0" if answers.from_long_table else _SKIPPED
    raise OgiveError(
        f"{sum(map(len, partial)):,} of the candidates answered only part of the items that others "
        "did, and on a form of their own they would pass with fewer points. If they skipped the "
        f"rest, {skipped}. If they were not given it, say blank='not-administered'."
    )


@dataclass(frozen=True, eq=False)
class Rule:
    """How the candidates of one sitting are graded. Answers are numbered by the Scale's entries."""

    name: str
    rounding: str
    scale: Scale
    forms: list[GivenForm]
    n_persons: int

    @cached_property
    def cuts(self) -> Floats:
        return np.array([theta for _, theta in self.scale.cuts])

    @cached_property
    def form_of(self) -> Integers:
        """Each person's position in `forms`, or −1."""
        positions = np.full(self.n_persons, -1, np.int32)
        for position, form in enumerate(self.forms):
            positions[form.persons] = position
        return positions

    @cached_property
    def curves(self) -> SumCurves:
        return SumCurves.of(self.scale, self.cuts, [form.entries for form in self.forms])

    @property
    def every_form(self) -> Integers:
        """A column of the rows of `curves`, to stand against the row of `cuts`."""
        return np.arange(len(self.curves.mean))[:, None]

    @cached_property
    def points(self) -> Integers:
        """Of each form, without its credit, in the Scale's `mark_unit`."""
        points = self.scale.mark_steps[:, -1]
        return np.array([points[form.entries].sum() for form in self.forms], np.int64)

    @cached_property
    def raw_cuts(self) -> Integers:
        """Forms × cuts, in the Scale's `mark_unit`."""
        steps = (self.curves.at(self.every_form, self.cuts)[0] / self.scale.mark_unit).round(6)
        # However weak the form, its cut is never passed with no points at all.
        cuts: Integers = ROUNDINGS[self.rounding](steps).astype(np.int64).clip(min=1)
        has_gaps = (np.diff(self.scale.mark_steps) > 1).any()
        for row, form in enumerate(self.forms if has_gaps else ()):
            sums = np.flatnonzero(possible_sums(self.scale.take(form.entries)))
            cuts[row] = sums[np.searchsorted(sums, cuts[row]).clip(max=len(sums) - 1)]
        return cuts

    def errors_at_cuts(self) -> Floats:
        """Forms × cuts: the standard error of the ability that this rule goes by."""
        if self.name == SUM_SCORE:
            return self.curves.error_at(self.every_form, self.cuts)
        if self.scale.has_passage_effects:
            tables = [fisher_information(self.scale.take(f.entries), self.cuts) for f in self.forms]
        else:
            information = fisher_information(self.scale, self.cuts)
            tables = [information[form.entries] for form in self.forms]
        return (np.array([table.sum(axis=0) for table in tables]) + 1e-12) ** -0.5

    def decide(self, answers: Responses, rows: Integers | slice = slice(None)) -> Decided:
        """For answers to the forms that the candidates `rows` took."""
        if self.name != SUM_SCORE:
            theta, se = estimate(self.scale, answers, self.name)
            level = np.searchsorted(self.cuts, theta.round(9), "right")
            return Decided(theta, se, np.where(np.isnan(theta), -1, level))
        return self.by_sums(sum_scores(answers) - credit_of(answers), rows)

    def by_sums(self, earned: Floats, rows: Integers | slice = slice(None)) -> Decided:
        # Each sum that occurs on a form is decided once.
        steps = np.floor(earned / self.scale.mark_unit + 0.5)
        cells, found = pd.factorize(self.form_of[rows] * (size := self.points.max() + 1.0) + steps)
        forms, sums = np.array(np.divmod(found, size), np.int64)
        theta = self.curves.theta_of(forms, sums * self.scale.mark_unit)
        level = (self.raw_cuts[forms] <= sums[:, None]).sum(axis=1)
        columns = (theta, np.nan), (self.curves.error_at(forms, theta), np.nan), (level, -1)
        return Decided(*(np.where(forms < 0, none, known)[cells] for known, none in columns))
