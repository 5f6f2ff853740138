"""The verb `grade`."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from ogive import __version__
from ogive.common.display import InFull, Section
from ogive.common.files import paths_among
from ogive.common.findings import Finding, findings_table, gravest_first
from ogive.common.results import ResultWithFindings
from ogive.common.signatures import spelt_out
from ogive.data.keywords import ReadingKeywords
from ogive.data.read import read_for
from ogive.data.request import ReadRequest
from ogive.data.request.options import Options
from ogive.data.responses import SCORED, Responses
from ogive.design.booklets import credited, items_answered
from ogive.design.forms import one_form
from ogive.errors import OgiveError, listing, one_of
from ogive.exams.cuts import (
    METRICS,
    ROUNDINGS,
    checked,
    from_reporting,
    from_sums,
    level_names,
)
from ogive.exams.decisions import decision_table
from ogive.exams.equating import link_between
from ogive.exams.rules import RULES, SUM_SCORE, GivenForm, Rule, forms_in
from ogive.exams.subscores import subscores_by
from ogive.scale import Scale, as_scale, is_scale
from ogive.scoring.inputs import (
    Reporting,
    aligned,
    answers_for,
    as_stated,
    indexed_like,
    mean_and_sd,
    of_entries,
    person_table,
    reported,
)
from ogive.scoring.score import sum_scores
from ogive.scoring.sum_scores import in_marks

# Under a rule on θ, the forms of fewer than this share of the candidates are not listed.
_RAREST_FORM = 0.001
_ROUNDED = {"up": "rounded up", "nearest": "rounded to the nearest", "down": "rounded down"}


@dataclass(frozen=True, repr=False, eq=False)
class Grading(ResultWithFindings):
    persons: pd.DataFrame
    """ID, form, n, sum_score, theta, se and level, in the order of the input."""
    cuts: pd.DataFrame
    """form, level, theta, se, expected_score, sum_score, sum_score_se and points."""
    scale: Scale
    """With these cuts, this reporting scale and the items' statuses, for the next sitting."""
    subscores: pd.DataFrame | None
    """subscale, ID, sum_score, points, theta and se."""
    subscales: pd.DataFrame | None
    """subscale, items, reliability, from_total and adds_value."""
    findings: tuple[Finding, ...]
    rule: Rule
    answers: Responses
    read_from: tuple[Path, ...]

    @cached_property
    def shares(self) -> pd.DataFrame:
        """level, n and share, by `group` too where there are several. Shares follow weights."""
        levels, answers = self.persons["level"].cat, self.answers
        shape = len(answers.group_names), len(levels.categories)
        cells = np.ravel_multi_index((answers.groups, levels.codes.to_numpy().clip(min=0)), shape)
        n, weight = (
            np.bincount(cells, own, math.prod(shape)).reshape(shape)
            for own in (answers.head_counts, answers.case_weights)
        )
        names = ["(all)", *answers.group_names] if shape[0] > 1 else [""]
        n, weight = (np.vstack([own.sum(axis=0), own])[: len(names)] for own in (n, weight))
        with np.errstate(invalid="ignore"):
            shares = weight / weight.sum(axis=1, keepdims=True)
        rows = pd.MultiIndex.from_product([names, levels.categories], names=["group", "level"])
        table = rows.to_frame(index=False).assign(n=n.ravel().astype(int), share=shares.ravel())
        return table if shape[0] > 1 else table.drop(columns="group")

    @cached_property
    def decisions(self) -> pd.DataFrame:
        """accuracy, consistency, kappa, too_high and too_low: of all levels, then of each cut."""
        return decision_table(self.rule, self.answers, self.persons["sum_score"].to_numpy())

    @property
    def accuracy(self) -> float:
        """The share of the candidates whose level is that of their true ability."""
        return float(self.decisions["accuracy"].iloc[0])

    @property
    def consistency(self) -> float:
        """The share who would get the same level on two sittings of such a form."""
        return float(self.decisions["consistency"].iloc[0])

    @property
    def kappa(self) -> float:
        return float(self.decisions["kappa"].iloc[0])

    def sections(self) -> Iterable[Section]:
        yield from gravest_first(self.findings)
        yield from self.grounds()
        yield InFull(self.headline(), self.shares)

    def headline(self) -> str:
        by = "sum score" if self.rule.name == SUM_SCORE else self.rule.name.upper()
        return f"{self.answers.head_counts.sum():,.0f} candidates, graded by their {by}"

    def grounds(self) -> Iterable[Section]:
        title = f"Cuts. The sum score is the expected score, {_ROUNDED[self.rule.rounding]}"
        cuts = self.cuts.drop(columns="scaled_se", errors="ignore")
        yield title, cuts if len(self.rule.forms) > 1 else cuts.drop(columns="form")
        yield "How far the decisions can be trusted", self.decisions
        if self.subscales is not None:
            yield (
                "Share of each true subscore explained by itself, and by the total",
                self.subscales,
            )

    def files(self) -> Mapping[str, Any]:
        summary = {"rule": self.rule.name, "rounding": self.rule.rounding, "notes": self.notes}
        summary |= {"findings": findings_table(self.findings), "version": __version__}
        files = {
            "grades.csv": self.persons,
            "cuts.csv": self.cuts,
            "shares.csv": self.shares,
            "decisions.csv": self.decisions,
            "subscores.csv": self.subscores,
            "subscales.csv": self.subscales,
            "scale.json": self.scale,
            "grading.json": summary,
        }
        return {name: content for name, content in files.items() if content is not None}


class GradingKeywords(ReadingKeywords, total=False):
    on: str
    reference_form: Any
    reporting: Reporting
    rule: str
    rounding: str
    subscores: str | None


@spelt_out(on="theta", rule=SUM_SCORE, rounding="up")
def grade(
    model: Any,
    data: Any = None,
    cuts: Mapping[str, float] | float | None = None,
    **keywords: Unpack[GradingKeywords],
) -> Grading:
    """Each candidate's level, each form's raw cuts, and how far the decisions can be trusted.

        graded = ogive.grade(fit, cuts={"pass": 36, "merit": 48}, on="sum-score")
        ogive.grade(ogive.update(graded.scale, "autumn.csv").scale, "autumn.csv").persons

    Args:
        model: A fit, a bank, a Scale, a saved Scale or an item table.
        data: The answers, as in `ogive.score`, with the keywords of `read`. A fit brings its own.
        cuts: Where each level starts, from the lowest. By default the Scale's own.
        on: What the cuts are given on: theta, reporting or sum-score.
        reference_form: For cuts on sum-score, the form's items or its Scale, if not this form.
        reporting: (centre, unit) of the reported scores. By default the Scale's own.
        rule: Grade by the sum-score, or by an estimate of ability: eap, map, ml or wle.
        rounding: How the sum that is expected at a cut becomes a raw cut: up, nearest or down.
        subscores: An attribute of the items, such as content, by which to give subscores.
    """
    reading: Any = dict(keywords)
    on = str(reading.pop("on", "theta")).replace("_", "-")
    on = one_of(on, METRICS, "metric of the cuts (on=, --on)")
    rule = one_of(str(reading.pop("rule", SUM_SCORE)).replace("_", "-"), RULES, "rule")
    rounding = one_of(reading.pop("rounding", "up"), ROUNDINGS, "rounding")
    reference_form, reporting, subscores = (
        reading.pop(name, None) for name in ("reference_form", "reporting", "subscores")
    )
    if reference_form is not None and on != SUM_SCORE:
        raise OgiveError("A reference form is for raw cuts. Add on='sum-score' (--on sum-score).")
    scale, responses = answers_for(model, data, reading, each_person=True)
    _refuse_new_items(scale, responses, reading)
    if scale.provenance.reading.keys() & {"weight", "frequency"} - responses.settings.keys():
        # The shares describe a population, so they take such columns where the file has them.
        responses = read_for(responses, scale.rules)
    scale = as_stated(scale, responses.items)
    if reporting is not None:
        scale = replace(scale, reporting=mean_and_sd(reporting, "reporting"))
    given, answers = _as_given(scale, aligned(scale, responses))
    forms = forms_in(answers, 0 if rule == SUM_SCORE else _RAREST_FORM * answers.n_persons)
    if cuts is not None:
        stated = checked(cuts)
        if on == SUM_SCORE:
            stated = from_sums(stated, _reference(reference_form, scale, given, answers, forms))
        scale = replace(scale, cuts=from_reporting(stated, scale) if on == "reporting" else stated)
    if not scale.cuts:
        raise OgiveError("The Scale has no cuts. Give some: cuts={'pass': 0} (--cuts pass=0).")
    grader = Rule(rule, rounding, replace(given, cuts=scale.cuts), forms, answers.n_persons)
    findings = [
        *(Finding("reading", note) for note in responses.notes),
        *_findings(grader, answers),
    ]
    parts = None if subscores is None else subscores_by(subscores, given, answers, forms)
    return Grading(
        indexed_like(data, _persons(grader, answers)),
        cut_table(grader),
        scale,
        parts.persons if parts else None,
        parts.subscales if parts else None,
        (*findings, *(parts.findings if parts else ())),
        grader,
        answers,
        (*responses.read_from, *paths_among(model, [reference_form])),
    )


def _refuse_new_items(scale: Scale, data: Responses, reading: Mapping[str, Any]) -> None:
    """Grading by the old items alone would pass for grading by the whole form."""
    if reading.get("items") is None:
        return
    unused = {*data.set_aside, *map(str, () if data.persons is None else data.persons.columns)}
    request = ReadRequest(Options.of(reading))
    assert request.sheet is not None
    present = set(map(request.sheet.names.find, unused))
    listed = [i.name for i in request.chosen_items() if i.status in (None, SCORED)]
    if new := [name for name in listed if name in present and not scale.rules.names.find(name)]:
        raise OgiveError(
            f"The Scale lacks the scored items {listing(new, 4)}. Calibrate them first with update "
            "(`ogive update`), or give them the status pretest or dropped."
        )


def _as_given(scale: Scale, answers: Responses) -> tuple[Scale, Responses]:
    """Without most of a large bank, so that the work follows the sitting."""
    if not answers.head_counts.any():
        raise OgiveError("No one has answered a scored item. Check the responses and the statuses.")
    if answers.n_items <= 2 * answers.n_answers.max():
        return scale, answers
    return of_entries(scale, answers, items_answered(answers, np.arange(answers.n_persons)))


def _reference(
    source: Any, scale: Scale, given: Scale, answers: Responses, forms: list[GivenForm]
) -> Scale:
    """The form on which raw cuts were set."""
    if is_scale(source):
        link_between(scale, other := as_scale(source))
        return one_form(other)
    if source is not None:
        return one_form(scale, source, scale.group_names[0] if scale.varying else None)
    main = max(forms, key=lambda form: len(form.persons), default=None)
    if main is None or any(set(form.entries) - set(main.entries) for form in forms):
        raise OgiveError(
            "The candidates took different forms, and a raw cut holds for one. Name its items with "
            "reference_form= (--reference-form)."
            + f" Freed items count as in the group {scale.group_names[0]}."
            * bool(given.varying)
        )
    names = credited(answers, main.persons)
    withdrawn = tuple(item for item in scale.withdrawn if item.name in names)
    return replace(
        given.take(main.entries), provenance=scale.provenance._replace(uncalibrated=withdrawn)
    )


def _persons(rule: Rule, answers: Responses) -> pd.DataFrame:
    theta, se, level = rule.decide(answers)
    columns: dict[str, Any] = {}
    if len(rule.forms) > 1:
        columns["form"] = pd.Categorical.from_codes(rule.form_of, [f.name for f in rule.forms])
    columns |= {"n": answers.n_answers, "sum_score": sum_scores(answers)}
    columns |= reported(theta, se, rule.scale.reporting)
    columns["level"] = pd.Categorical.from_codes(level, level_names(rule.scale.cuts), ordered=True)
    return person_table(answers, columns)


def cut_table(rule: Rule) -> pd.DataFrame:
    count, levels = len(rule.cuts), level_names(rule.scale.cuts)[1:]
    if not rule.forms:
        unknown = np.full(count, np.nan)
        abilities = reported(rule.cuts, unknown, rule.scale.reporting)
        return pd.DataFrame({"form": None, "level": levels, **abilities, "sum_score": unknown})
    mean, sd = map(np.ravel, rule.curves.at(rule.every_form, rule.cuts))
    credit = np.repeat([form.credit for form in rule.forms], count)
    theta, se = np.tile(rule.cuts, len(rule.forms)), rule.errors_at_cuts().ravel()
    return pd.DataFrame(
        {
            "form": np.repeat([form.name for form in rule.forms], count),
            "level": levels * len(rule.forms),
            **reported(theta, se, rule.scale.reporting),
            "expected_score": credit + mean,
            "sum_score": credit + in_marks(rule.scale, rule.raw_cuts.ravel()),
            "sum_score_se": sd,
            "points": credit + in_marks(rule.scale, rule.points.repeat(count)),
        }
    )


def _findings(rule: Rule, answers: Responses) -> Iterator[Finding]:
    if absent := np.count_nonzero(answers.n_answers == 0):
        yield Finding("no-answers", f"Without answers, and so without a level: {absent:,}.")
    yield from _reach(rule)
    usual = np.median(answers.n_answers[answers.n_answers > 0]) if len(rule.forms) != 1 else 0
    if short := np.count_nonzero((answers.n_answers > 0) & (answers.n_answers < usual / 2)):
        yield Finding(
            "short-form",
            f"Graded on under half the usual number of items: {short:,} of the candidates.",
            "warning",
            advice="If they left the others blank, say so: blank='omitted' (--blank omitted).",
        )


def _reach(rule: Rule) -> Iterator[Finding]:
    """A cut that no form can decide is refused. Some forms are meant to be easy, or hard."""
    curves, forms = rule.curves, rule.every_form
    reached = curves.reaches(forms, curves.at(forms, rule.cuts)[0])
    for (level, theta), own in zip(rule.scale.cuts, reached.T, strict=True):
        if not own.any():
            low, high = curves.theta_of(0, curves.ends(0))
            raise OgiveError(
                f"The cut of {level} (θ = {theta:g}) is out of reach: the form measures from θ = "
                f"{low:.2f} to {high:.2f}. If the cuts are not on θ, say what they are on: "
                "on='sum-score' or on='reporting' (--on)."
            )
        if names := [form.name for form, yes in zip(rule.forms, own, strict=False) if not yes]:
            message = f"The cut of {level} is out of reach of the forms {listing(names)}."
            yield Finding("cut-out-of-reach", message, "warning", advice="Check those levels.")
    if rule.name == SUM_SCORE and (np.diff(rule.raw_cuts) == 0).any():
        message = "Two levels start at the same sum score on a form, so no one gets the lower."
        yield Finding("same-raw-cut", message, "warning", advice="Set the cuts further apart.")
