"""The verb `grade`."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from ogive.common.display import InFull, Section
from ogive.common.files import paths_among
from ogive.common.findings import Finding, findings_table, gravest_first
from ogive.common.records import roll_of
from ogive.common.results import ResultWithFindings
from ogive.common.signatures import spelt_out
from ogive.common.version import __version__
from ogive.common.workbook import Workbook
from ogive.data.columns import as_name
from ogive.data.ratings import by_task
from ogive.data.read import read_for
from ogive.data.request import ReadRequest
from ogive.data.responses import CREDIT_ALL, SCORED, Responses
from ogive.design.booklets import credited, items_answered
from ogive.design.forms import one_form
from ogive.design.keywords import AnswerKeywords
from ogive.diagnostics.item_analysis import ItemAnalysis, item_analysis
from ogive.diagnostics.item_findings import wrong_keys
from ogive.errors import OgiveError, listing, one_of
from ogive.exams.amendments import Amendments, ItemNames, Keys
from ogive.exams.bands import band_table
from ogive.exams.classroom import calibrated, names_of, questions_table, read_class, unknown_maxima
from ogive.exams.cuts import (
    METRICS,
    PERCENT,
    ROUNDINGS,
    GivenCuts,
    StatedCuts,
    checked,
    from_marks,
    from_reporting,
    level_names,
    marks_on,
    metric_meant,
)
from ogive.exams.decisions import decision_table
from ogive.exams.equating import link_between
from ogive.exams.raters import RatedRule
from ogive.exams.rules import RULES, SUM_SCORE, GivenForm, Rule, forms_in, refuse_inferred_forms
from ogive.exams.sitting import answers_of, refuse_other_keys
from ogive.exams.subscores import subscores_by
from ogive.generate import by_item_name
from ogive.linking.identity import refuse_higher_maxima
from ogive.scale import Scale, as_scale, is_scale
from ogive.scale.entries import MarkedForm
from ogive.scale.leaks import leak_findings
from ogive.scoring.direction import refuse_theta_against_sum
from ogive.scoring.estimates import total_errors
from ogive.scoring.inputs import (
    Reporting,
    aligned,
    answers_for,
    as_stated,
    credit_of,
    indexed_like,
    mean_and_sd,
    of_entries,
    person_table,
    read_answers,
    reported,
    with_sheet,
)
from ogive.scoring.score import sum_scores
from ogive.scoring.sum_scores import in_marks

# Under a rule on θ, the forms of fewer than this share of the candidates are not listed.
_RAREST_FORM = 0.001
_LEAK_COUNTS = "They count here, with their newest curves. To leave one out: drop= (--drop)."
_ROUNDED = {"up": "rounded up", "nearest": "rounded to the nearest", "down": "rounded down"}


@dataclass(frozen=True, repr=False, eq=False)
class Grading(ResultWithFindings):
    persons: pd.DataFrame
    """In the input's order: ID, names, form, n, sum_score, theta, se, level, a class's percent."""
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
    questions: pd.DataFrame | None = None
    """Of a class that was graded without a Scale: question, key, percent_right and look."""
    subscores_by: str | None = None
    rated: RatedRule | None = None

    @property
    def moved(self) -> pd.DataFrame | None:
        """With raters: the persons whose `raw_level`, by their raw sum, is not their `level`."""
        if not self.rated:
            return None
        persons = self.persons.dropna(subset="level")
        return persons[persons["raw_level"] != persons["level"]]

    @cached_property
    def shares(self) -> pd.DataFrame:
        """level, n and share, by `group` too where there are several. Shares follow weights."""
        levels, answers = self.persons["level"].cat, self.answers
        shape = len(answers.group_names), len(levels.categories)
        cells = np.ravel_multi_index((answers.groups, levels.codes.to_numpy().clip(min=0)), shape)
        n, weight = (
            np.bincount(cells, counts, math.prod(shape)).reshape(shape)
            for counts in (answers.head_counts, answers.case_weights)
        )
        names = ["(all)", *answers.group_names] if shape[0] > 1 else [""]
        n, weight = (np.vstack([table.sum(axis=0), table])[: len(names)] for table in (n, weight))
        with np.errstate(invalid="ignore"):
            shares = weight / weight.sum(axis=1, keepdims=True)
        rows = pd.MultiIndex.from_product([names, levels.categories], names=["group", "level"])
        table = rows.to_frame(index=False).assign(n=n.ravel().astype(int), share=shares.ravel())
        return table if shape[0] > 1 else table.drop(columns="group")

    @cached_property
    def decisions(self) -> pd.DataFrame:
        """accuracy, consistency, kappa, too_high and too_low: of all levels, then of each cut."""
        rule, answers = (self.rated, self.rated.marks) if self.rated else (self.rule, self.answers)
        return decision_table(rule, answers, self.persons["sum_score"].to_numpy())

    @cached_property
    def bands(self) -> pd.DataFrame:
        """For each person, the 90% band: theta_low, theta_high, sum_score_low and sum_score_high.

        A band that ends at its form's `floor` or `ceiling` of θ is open on that side.
        """
        return band_table(self.rule, self.answers, self.persons)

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

    @property
    def marked_form(self) -> GivenForm | None:
        """The form on which the cuts were set as marks, if it is among those taken."""
        marked = self.scale.provenance.marked_form
        for form in self.rule.forms if marked else ():
            if marked and set(marked.items) == set(form.item_names(self.answers)):
                return form
        return None

    @property
    def candidates(self) -> pd.Series:
        """What each is called: by the ID, or else by the columns of names, or else by the row."""
        if self.answers.ids is not None:
            return self.answers.ids.map(as_name).astype(object)
        names = names_of(self.answers).filter(self.persons.columns).to_numpy(object)
        spelt = (" ".join(filter(None, map(as_name, parts))) for parts in names)
        return pd.Series([name or f"row {k}" for k, name in enumerate(spelt, start=1)])

    def roll(self) -> pd.DataFrame:
        return roll_of(self.candidates, partial(answers_of, self.answers))

    def cuts_on(self, form: GivenForm) -> pd.DataFrame:
        return self.cuts[self.cuts["form"] == form.name]

    def sections(self) -> Iterable[Section]:
        yield from gravest_first(self.findings)
        if self.questions is None:
            yield from self.grounds()
            yield InFull(self.headline(), self.shares)
        else:
            yield InFull("Marks", self._marks().astype({"percent": "string"}))
            if len(doubtful := self.questions.query("look != ''")):
                yield "Questions that need a look", doubtful
                yield (
                    "To correct a key, run this again with --rekey QUESTION=KEY. To leave a "
                    "question out, add --drop QUESTION."
                )
        if self.moved is not None and len(self.moved):
            yield (
                "Whose level the raw sum would change",
                self.moved.drop(columns=["n", "theta", "se"]),
            )
        yield self.outcome()

    def outcome(self) -> str:
        """What each level takes, and how many reached it."""
        n, share = (self.shares[c].to_numpy()[: len(self.rule.cuts) + 1] for c in ("n", "share"))
        sentences = []
        for k, cut in enumerate(self.cuts[: len(self.rule.cuts)].to_dict("records"), start=1):
            if self.rule.name == SUM_SCORE and len(self.rule.forms) == 1:
                mark = f"{cut['sum_score']:g} of {cut['points']:g} points"
            else:
                mark = (
                    f"a score of {cut['scaled']:g}"
                    if "scaled" in cut
                    else f"θ = {cut['theta']:.2f}"
                )
            sentences.append(
                f"The mark for {cut['level']} is {mark}: {n[k:].sum():,} of {n.sum():,} reached it "
                f"({share[k:].sum():.0%}{', weighted' * (self.answers.weights is not None)})."
            )
        return " ".join(sentences)

    def _marks(self) -> pd.DataFrame:
        """A class's results, without any statistics."""
        who = self.persons.iloc[:, : self.persons.columns.tolist().index("n")]
        if who.empty:
            who = who.assign(row=np.arange(len(who)) + 1)
        results = self.persons[["sum_score", "percent", "level"]]
        results = results.set_axis(["points", "percent", "result"], axis=1).convert_dtypes()
        return pd.concat([who, results.where(self.persons["level"].notna())], axis=1)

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
            "moved.csv": self.moved,
            "cuts.csv": self.cuts,
            "shares.csv": self.shares,
            "decisions.csv": self.decisions,
            "subscores.csv": self.subscores,
            "subscales.csv": self.subscales,
            "scale.json": self.scale,
            "grading.json": summary,
        }
        if self.questions is not None:
            files["questions.csv"] = self.questions
            files["marks.xlsx"] = Workbook({"Marks": self._marks(), "Questions": self.questions})
        return {name: content for name, content in files.items() if content is not None}


class GradingKeywords(AnswerKeywords, total=False):
    on: str | None
    reference_form: Any
    reporting: Reporting
    rule: str
    rounding: str
    subscores: str | None
    rekey: Keys | None
    drop: ItemNames | None
    credit: ItemNames | None


@spelt_out(rule=SUM_SCORE, rounding="up")
def grade(
    model: Any,
    data: Any = None,
    cuts: GivenCuts | None = None,
    **keywords: Unpack[GradingKeywords],
) -> Grading:
    """Each candidate's level, each form's raw cuts, and how far the decisions can be trusted.

        ogive.grade("class.xlsx", cuts={"pass": "60%"}).persons
        graded = ogive.grade(fit, cuts={"pass": 36, "merit": 48}, on="sum-score")
        ogive.grade(ogive.update(graded.scale, "autumn.csv").scale, "autumn.csv").persons

    Args:
        model: A fit, a bank, a Scale, a saved Scale or an item table; or a class's answers alone.
        data: The answers, as in `ogive.score`, with the keywords of `read`. A fit brings its own.
        cuts: Where each level starts: numbers, or shares of the points such as "60%". By default
            the Scale's own.
        on: What the numbers are on: theta, reporting or sum-score. Without it they are on theta,
            and those that could as well be points or shares are refused.
        reference_form: For cuts on sum-score, the form's items or its Scale, if not this form.
        reporting: (centre, unit) of the reported scores. By default the Scale's own.
        rule: Grade by the sum-score, or by an estimate of ability: eap, map, ml or wle.
        rounding: How the sum that is expected at a cut becomes a raw cut: up, nearest or down.
        subscores: An attribute of the items, such as content, by which to give subscores.
        rekey: For a class's answers alone, corrected keys: {"Q7": "B"}, or "B/C" to accept either.
        drop: Items that are to count for no one.
        credit: Items whose points everyone is to get.
        allow_mismatch: Go on although the Scale does not describe the answers, or its θ does not
            follow their sum.
    """
    if keywords.get("rekey") and (data is not None or is_scale(model)):
        raise OgiveError(
            "The Scale has the item under its old key. Give rekey= (--rekey) to regrade, which "
            "calibrates it anew."
        )
    return grade_amended(model, data, cuts, keywords)


def grade_amended(
    model: Any, data: Any, cuts: GivenCuts | None, keywords: GradingKeywords
) -> Grading:
    """As `grade`, where any Scale is known to suit the new keys."""
    reading: Any = dict(keywords)
    on, reference_form, reporting, subscores = (
        reading.pop(name, None) for name in ("on", "reference_form", "reporting", "subscores")
    )
    on = on and one_of(str(on).replace("_", "-"), METRICS, "metric of the cuts (on=, --on)")
    stated = None if cuts is None else checked(cuts, on)
    rule = one_of(str(reading.pop("rule", SUM_SCORE)).replace("_", "-"), RULES, "rule")
    rounding = one_of(reading.pop("rounding", "up"), ROUNDINGS, "rounding")
    amendments = Amendments(*(reading.pop(name, None) for name in Amendments._fields))
    if reference_form is not None and (stated.on if stated else on) not in (SUM_SCORE, PERCENT):
        raise OgiveError("A reference form is for raw cuts. Add on='sum-score' (--on sum-score).")
    is_file = not isinstance(data, Responses | None)
    allow_mismatch, doubts = reading.pop("allow_mismatch", False), list[Finding]()
    if is_class := data is None and not is_scale(model):
        if stated is None:
            raise OgiveError("Give the pass mark, such as cuts={'pass': '60%'} (--cuts pass=60%).")
        data, responses = model, amendments.applied_to(read_class(model, reading))
        doubts += unknown_maxima(responses, stated.on == PERCENT)
        scale = calibrated(responses)
        responses = replace(read_answers(scale, True, responses), remarks=responses.remarks)
    else:
        reading = with_sheet(known := as_scale(model), reading)
        asked, used = reading | {"allow_mismatch": allow_mismatch}, model if data is None else known
        scale, responses = answers_for(
            used, data, asked, each_person=True, report=doubts.append, amend=amendments.applied_to
        )
        if stated and stated.on == PERCENT and reading.get("items"):
            refuse_higher_maxima(scale, reading["items"].items)
    _refuse_new_items(scale, responses, reading)
    scale = as_scale(model) if responses.has_raters and not is_class else scale
    if scale.provenance.reading.keys() & {"weight", "frequency"} - responses.settings.keys():
        # The shares describe a population, so they take such columns where the file has them.
        responses = read_for(responses, scale.rules)
    marks, responses = responses, by_task(responses) if responses.has_raters else responses
    scale = as_stated(scale, responses.items)
    if reporting is not None:
        scale = replace(scale, reporting=mean_and_sd(reporting, "reporting"))
    given, answers = _as_given(scale, aligned(scale, responses))
    if not (allow_mismatch or is_class):
        refuse_other_keys(scale, responses)
    # θ is right for ratings that were not reversed, though their sum is not.
    if not (allow_mismatch or is_class) and (rule == SUM_SCORE or given.most_categories == 2):
        refuse_theta_against_sum(given, "no one can be graded")
    forms = forms_in(
        answers, _RAREST_FORM * answers.n_persons * (rule != SUM_SCORE and marks is responses)
    )
    if not _explains_gaps(responses, bool(reading.get("blank")) or not is_file):
        refuse_inferred_forms(answers, forms)
    if stated is not None:
        if stated.on is None:
            points = max((given.marks[f.entries, -1].sum() + f.credit for f in forms), default=0)
            stated = stated._replace(on=metric_meant(stated.cuts, points, not is_class))
        if stated.on in (SUM_SCORE, PERCENT):
            form = _reference(reference_form, scale, given, answers, forms)
            scale = with_marks(scale, form, stated, rounding)
        else:
            theta = from_reporting(stated.cuts, scale) if stated.on == "reporting" else stated.cuts
            scale = replace(
                scale, cuts=theta, provenance=scale.provenance._replace(marked_form=None)
            )
    if not scale.cuts:
        raise OgiveError(
            "The Scale has no cuts. Give some: cuts={'pass': '60%'} (--cuts pass=60%)."
        )
    grader = Rule(rule, rounding, replace(given, cuts=scale.cuts), forms, answers.n_persons)
    if rated := RatedRule.of(grader, marks) if marks.has_raters else None:
        answers = rated.as_fair(answers)
    analysis = item_analysis(by_item_name(answers)) if is_class or answers.choices else None
    findings = [
        *doubts,
        *(Finding("reading", note) for note in responses.notes),
        *_findings(grader, answers),
        *_doubtful_keys(grader, analysis, is_class),
    ]
    persons = _persons(grader, answers, rated)
    parts = None if subscores is None else subscores_by(subscores, given, answers, forms)
    graded = Grading(
        indexed_like(data, _with_percent(persons, grader) if is_class else persons),
        cut_table(grader),
        scale,
        parts.persons if parts else None,
        parts.subscales if parts else None,
        (*findings, *(parts.findings if parts else ())),
        grader,
        answers,
        (*responses.read_from, *paths_among(model, [reference_form])),
        questions_table(analysis) if is_class and analysis else None,
        subscores,
        rated,
    )
    return replace(graded, findings=(*graded.findings, *_moved_marks(graded), *_of_raters(graded)))


def with_marks(scale: Scale, form: Scale, stated: StatedCuts, rounding: str) -> Scale:
    """With cuts that are set as points or percentages on a form, which it remembers."""
    marks = marks_on(form, stated)
    marked = MarkedForm(
        (*form.item_names, *(item.name for item in form.withdrawn if item.status == CREDIT_ALL)),
        tuple(mark for _, mark in marks),
        tuple(percent for _, percent in stated.cuts if stated.on == PERCENT),
    )
    provenance = scale.provenance._replace(marked_form=marked)
    return replace(scale, cuts=from_marks(marks, form, rounding), provenance=provenance)


def _explains_gaps(responses: Responses, is_blank_stated: bool) -> bool:
    """What an earlier sitting's blanks were says nothing of a few people's in a new file."""
    settings = responses.settings
    return bool(
        (is_blank_stated and settings.get("blank") == "not-administered")
        or (settings.get("blank") == "omitted" and not responses.from_long_table)
        or settings.get("not_administered")
        or "ignored" in (settings.get("omitted_as"), settings.get("not_reached_as"))
    )


def _refuse_new_items(scale: Scale, data: Responses, reading: Mapping[str, Any]) -> None:
    """Grading by the old items alone would pass for grading by the whole form."""
    if reading.get("items") is None:
        return
    unused = {*data.set_aside, *map(str, () if data.persons is None else data.persons.columns)}
    request = ReadRequest.of(reading, None)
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


def _persons(rule: Rule, answers: Responses, rated: RatedRule | None) -> pd.DataFrame:
    theta, se, level = rated.decide(rated.marks) if rated else rule.decide(answers)
    se = se * rated.gain(answers) if rated and rule.name == SUM_SCORE else se
    columns: dict[str, Any] = {}
    if len(rule.forms) > 1:
        columns["form"] = pd.Categorical.from_codes(rule.form_of, [f.name for f in rule.forms])
    columns |= {
        "n": answers.n_answers,
        **(rated.columns() if rated else {"sum_score": sum_scores(answers)}),
    }
    columns |= reported(theta, total_errors(rule.scale, theta, se), rule.scale.reporting)
    columns["level"] = pd.Categorical.from_codes(level, level_names(rule.scale.cuts), ordered=True)
    if rated:
        raw = rule.by_sums(columns["raw_sum"] - credit_of(answers)).level
        columns["raw_level"] = pd.Categorical.from_codes(raw, dtype=columns["level"].dtype)
    persons = person_table(answers, columns)
    names = names_of(answers).drop(columns=[*persons, "percent"], errors="ignore")
    for position, (header, cells) in enumerate(names.items(), start=answers.ids is not None):
        persons.insert(position, header, cells.array)
    return persons


def _of_raters(graded: Grading) -> Iterator[Finding]:
    if graded.moved is not None:
        by = "fair_sum, rounded" if graded.rule.name == SUM_SCORE else graded.rule.name.upper()
        yield Finding(
            "fair-sums",
            f"Levels allow for the raters' severity: they go by the {by}, and not by the raw_sum. "
            "The fair_sum is what an average rater would have given. By the raw_sum, "
            f"{len(graded.moved):,} of the candidates would have another level.",
        )


def _with_percent(persons: pd.DataFrame, rule: Rule) -> pd.DataFrame:
    points = [form.credit for form in rule.forms] + in_marks(rule.scale, rule.points)
    shares = persons["sum_score"] / np.append(points, np.nan)[rule.form_of]
    # Rounded down, so that no one reads 60.0 beside a fail at 60%.
    return persons.assign(percent=np.floor(1000 * shares + 1e-6) / 10)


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
    scored = {answers.item_names[k] for form in rule.forms for k in form.entries}
    yield from leak_findings(rule.scale.provenance, scored, _LEAK_COUNTS)
    usual = np.median(answers.n_answers[answers.n_answers > 0]) if len(rule.forms) != 1 else 0
    if short := np.count_nonzero((answers.n_answers > 0) & (answers.n_answers < usual / 2)):
        yield Finding(
            "short-form",
            f"Graded on under half the usual number of items: {short:,} of the candidates.",
            "warning",
            advice="If they left the others blank, say so: blank='omitted' (--blank omitted).",
        )


def _doubtful_keys(rule: Rule, analysis: ItemAnalysis | None, is_class: bool) -> Iterator[Finding]:
    """By the options chosen; or, where there are only scores, by the Scale's curves."""
    remedy = "" if is_class else " If it is wrong, regrade with rekey= (--rekey)."
    if analysis is not None:
        yield from (f._replace(advice=f.advice + remedy) for f in wrong_keys(analysis))
        yield Finding("keys-checked", analysis.keys_checked)
        return
    scale = rule.scale
    weak, able = scale.expected_marks(scale.pooled.quadrature(1.0, 2)[0]).T
    given = {k for form in rule.forms for k in form.entries.tolist()}
    if names := tuple(scale.item_names[k] for k in np.flatnonzero(able < weak) if k in given):
        advice = "Abler people do worse there. Check the key before the results stand."
        yield Finding(
            "negative-slope", "scored, but may have a wrong key", "warning", names, (), advice
        )


def _moved_marks(graded: Grading) -> Iterator[Finding]:
    marked, form = graded.scale.provenance.marked_form, graded.marked_form
    if marked and form and (now := tuple(graded.cuts_on(form)["sum_score"])) != marked.marks:
        before, after = (listing(f"{mark:g}" for mark in marks) for marks in (marked.marks, now))
        yield Finding(
            "marks-moved",
            f"The marks that were set on this form ({before}) now come to {after}, since its "
            "items or the rounding have changed.",
            "warning",
            advice="For the sitting for which they were set, use the Scale that it saved.",
        )


def _reach(rule: Rule) -> Iterator[Finding]:
    """A cut that no form can decide is refused. Some forms are meant to be easy, or hard."""
    curves, forms = rule.curves, rule.every_form
    reached = curves.reaches(forms, curves.at(forms, rule.cuts)[0])
    for (level, theta), by_form in zip(rule.scale.cuts, reached.T, strict=True):
        if not by_form.any():
            low, high = curves.theta_of(0, curves.ends(0))
            raise OgiveError(
                f"The cut of {level} (θ = {theta:g}) is out of reach: the form measures from θ = "
                f"{low:.2f} to {high:.2f}. If the cuts are not on θ, say what they are on: "
                "a percentage such as 60%, on='sum-score' or on='reporting' (--on)."
            )
        if names := [form.name for form, yes in zip(rule.forms, by_form, strict=False) if not yes]:
            message = f"The cut of {level} is out of reach of the forms {listing(names)}."
            yield Finding("cut-out-of-reach", message, "warning", advice="Check those levels.")
    if rule.name == SUM_SCORE and (np.diff(rule.raw_cuts) == 0).any():
        message = "Two levels start at the same sum score on a form, so no one gets the lower."
        yield Finding("same-raw-cut", message, "warning", advice="Set the cuts further apart.")
