"""The verb `regrade`."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from ogive.calibration.fit import fit
from ogive.common.display import InFull, Section
from ogive.common.findings import gravest_first
from ogive.common.results import Result
from ogive.data.keywords import KEYWORDS
from ogive.data.read import read_for
from ogive.data.responses import CREDIT_ALL, SCORED, WITHDRAWN, Responses
from ogive.design.forms import one_form
from ogive.errors import OgiveError, listing, one_of
from ogive.exams.amendments import Amendments
from ogive.exams.cuts import PERCENT, GivenCuts, StatedCuts
from ogive.exams.grading import Grading, GradingKeywords, grade_amended, with_marks
from ogive.exams.rules import SUM_SCORE, GivenForm
from ogive.exams.sitting import refuse_undone_statuses
from ogive.exams.updating import model_of, with_entries
from ogive.scale import Scale, as_scale
from ogive.scale.entries import MarkedForm
from ogive.scoring.inputs import as_stated, with_sheet

MARK, STANDARD = "mark", "standard"


@dataclass(frozen=True, repr=False, eq=False)
class Regrading(Result):
    before: Grading
    after: Grading
    recalibrated: tuple[str, ...]
    """The items with a new key, or without parameters before."""
    kept: str
    """What stayed: the "mark" in points or percent, or the "standard" on θ."""

    @property
    def scale(self) -> Scale:
        return self.after.scale

    @cached_property
    def changes(self) -> pd.DataFrame:
        """The candidates whose level changes, and then those whose sum score alone does."""
        old, new = (g.persons.reset_index(drop=True) for g in (self.before, self.after))
        has_ids = self.after.answers.ids is not None
        table = new.iloc[:, :1] if has_ids else pd.DataFrame({"row": new.index + 1})
        for name in ("sum_score", "scaled" if "scaled" in new else "theta", "level"):
            table = table.assign(**{f"{name}_before": old[name], name: new[name]})
        moved = old["level"].cat.codes != new["level"].cat.codes
        rescored = ~moved & (old["sum_score"] != new["sum_score"])
        return pd.concat([table[moved], table[rescored]])

    def sections(self) -> Iterable[Section]:
        yield from gravest_first(f for f in self.after.findings if f.severity != "note")
        yield from self.overview()
        changes = self.changes
        moved = changes["level"].cat.codes != changes["level_before"].cat.codes
        yield InFull("Levels that change", changes[moved])

    def corrections(self) -> Iterator[str]:
        """What was changed in the test."""
        old, new = (
            {item.name: item.key for item in g.answers.items} for g in (self.before, self.after)
        )
        for name in self.recalibrated:
            if old.get(name) and new.get(name) and set(old[name]) != set(new[name]):
                keys = " or ".join(old[name]), " or ".join(new[name])
                yield f"The key of {name} was corrected from {keys[0]} to {keys[1]}."
        was, now = (
            {item.name: item.status or SCORED for item in g.scale.rules.items}
            for g in (self.before, self.after)
        )
        for status in dict.fromkeys(now.values()):
            if names := [name for name in now if now[name] == status != was.get(name)]:
                state = "credited to all" if status == CREDIT_ALL else status
                yield f"{', '.join(names)} {'are' if names[1:] else 'is'} now {state}."

    def effects(self) -> str:
        changes = self.changes
        moves = changes["level"].cat.codes - changes["level_before"].cat.codes
        gains = changes["sum_score"] - changes["sum_score_before"]
        return (
            f"Of {len(self.after.persons):,} candidates, {(gains > 0).sum():,} gained points and "
            f"{(gains < 0).sum():,} lost some. {(moves > 0).sum():,} have a higher level, and "
            f"{(moves < 0).sum():,} a lower one."
        )

    def overview(self) -> Iterable[Section]:
        """What changes, without anyone's own result."""
        corrections = " ".join(self.corrections()) or "No key and no status has changed."
        yield f"{corrections} {self.effects()}"
        yield (
            "The marks stay as they were set, apart from what items that leave or join the form "
            "are worth. To let them follow its difficulty: keep='standard' (--keep standard)."
            if self.kept == MARK
            else "The standard stays at the same ability, so the marks follow the form's "
            "difficulty. To hold them instead: keep='mark' (--keep mark)."
        )
        if self.recalibrated:
            yield f"Calibrated anew, on the other items' scale: {listing(self.recalibrated)}."
        old, new = (
            g.cuts.filter(["form", "level", "sum_score", "points"])
            for g in (self.before, self.after)
        )
        yield "Raw cuts", old.merge(new, on=["form", "level"], suffixes=("_before", ""))

    def inputs(self) -> Iterable[Path]:
        return (*self.before.read_from, *self.after.read_from)

    def roll(self) -> pd.DataFrame:
        return self.after.roll()

    def files(self) -> Mapping[str, Any]:
        return {"changes.csv": self.changes, **self.after.files()}


def regrade(
    model: Any,
    data: Any,
    corrected: Any = None,
    *,
    cuts: GivenCuts | None = None,
    keep: str | None = None,
    **keywords: Unpack[GradingKeywords],
) -> Regrading:
    """Whose score and level change when keys are corrected, or items dropped or credited to all.

        ogive.regrade(graded.scale, "answers.csv", items="items.csv", rekey={"Q17": "A"}).changes

    The changes are `rekey`, `drop` and `credit`, or a `corrected` item sheet. The rest is as in
    `grade`, as the sitting was first graded. An item with a new key is calibrated anew.

    `keep` says what stays: the "mark", or the "standard" on θ. By default it is the mark where that
    was set on this form.
    """
    amendments = Amendments(*map(keywords.get, Amendments._fields))  # type: ignore[arg-type]
    if corrected is None and not any(amendments):
        raise OgiveError(
            "Say what has changed: rekey={'Q7': 'B'} (--rekey Q7=B), drop= (--drop), credit= "
            "(--credit), or a corrected item sheet (--corrected)."
        )
    unamended: GradingKeywords = {**keywords, "rekey": None, "drop": None, "credit": None}
    # What is to be corrected may not suit the Scale. The second grading is checked.
    before = grade_amended(model, data, cuts, unamended | {"allow_mismatch": True})
    if corrected is not None:
        keywords = _under_sheet(before, data, corrected, keywords)
    responses = amendments.applied_to(read_for(data, before.scale.rules, **_reading(keywords)))
    if any(item.key for item in responses.items) and not responses.choices:
        raise _scored_already()
    if corrected is None and not keywords.get("allow_mismatch"):
        refuse_undone_statuses(as_scale(model), before.scale)
    scale = before.scale
    keys = {item.name: set(item.key) for item in before.answers.items if item.key}
    has_curve = set(scale.item_names)
    anew = tuple(
        item.name
        for item in responses.items
        if item.status not in WITHDRAWN
        and (item.name not in has_curve or keys.get(item.name, set(item.key)) != set(item.key))
    )
    scale = _recalibrated(scale, responses, anew) if anew else scale
    scale, marked = as_stated(scale, responses.items), _marked_form(before)
    kept = one_of(keep or (MARK if marked else STANDARD), (MARK, STANDARD), "thing to keep")
    is_raw = cuts is not None and marked is not None and keywords.get("reference_form") is None
    if kept == STANDARD or not is_raw:
        cuts, keywords["on"], keywords["reference_form"] = None, None, None
        if kept == MARK:
            scale = _holding_marks(scale, before, marked)
    after = grade_amended(scale, data, cuts, keywords)
    return Regrading(before, _remembering(after, marked), anew, kept)


def _under_sheet(
    before: Grading, data: object, corrected: object, keywords: GradingKeywords
) -> GradingKeywords:
    sheet = with_sheet(before.scale, _reading(keywords) | {"items": corrected})["items"]
    graded = {k for form in before.rule.forms for k in form.entries.tolist()}
    names = [before.answers.item_names[k] for k in sorted(graded)]
    if lacking := [name for name in names if not sheet.names.find(name)]:
        raise OgiveError(
            f"The corrected sheet lacks {listing(lacking)}. List every item; one that is to go "
            "gets the status dropped."
        )
    if not any(item.key for item in sheet.items):
        return {**keywords, "items": sheet}
    if isinstance(data, Responses):
        raise _scored_already()
    return {**keywords, "items": sheet, "key": None}


def _scored_already() -> OgiveError:
    return OgiveError(
        "The answers are scored already, so the corrected keys cannot apply. Give the file of "
        "chosen options; or, to change statuses alone, a sheet without keys."
    )


def _marked_form(graded: Grading) -> GivenForm | None:
    """That on which the cuts were set. One that falls on a whole sum exactly was set there too."""
    on_a_sum = (graded.cuts["expected_score"] - graded.cuts["sum_score"]).abs() < 1e-5
    is_raw = len(graded.rule.forms) == 1 and on_a_sum.all()
    return graded.marked_form or (graded.rule.forms[0] if is_raw else None)


def _holding_marks(scale: Scale, before: Grading, form: GivenForm | None) -> Scale:
    """With the marks of `before` set again on its form, as that is now keyed and credited."""
    if form is None and len(before.rule.forms) != 1:
        raise OgiveError(
            "The candidates took different forms, and the marks were set on none of them. Give "
            "them again, with cuts=, on='sum-score' and reference_form=."
        )
    set_as = before.scale.provenance.marked_form if before.marked_form else None
    form = form or before.rule.forms[0]
    names, cuts = form.item_names(before.answers), before.cuts_on(form)
    if set_as and set_as.percentages:
        stated = StatedCuts(tuple(zip(cuts["level"], set_as.percentages, strict=True)), PERCENT)
        counted = scale
    else:
        stated = StatedCuts(tuple(zip(cuts["level"], cuts["sum_score"], strict=True)), SUM_SCORE)
        # A dropped item stays in for now, so that the mark then falls by what it was worth.
        was, now = (s.rules.by_name for s in (before.scale, scale))
        gone = (name for name in names if now[name].status not in (None, SCORED, CREDIT_ALL))
        counted = scale.with_status({name: was[name].status or SCORED for name in gone})
    group = scale.group_names[0] if scale.varying else None
    return with_marks(scale, one_form(counted, names, group), stated, before.rule.rounding)


def _remembering(after: Grading, marked: GivenForm | None) -> Grading:
    """The marks as they now stand on their form, for any further correction."""
    if marked is None:
        return after
    form = after.rule.forms[after.rule.form_of[marked.persons[0]]]
    marks = tuple(after.cuts_on(form)["sum_score"].astype(float))
    record = after.scale.provenance.marked_form or MarkedForm((), ())
    record = record._replace(items=form.item_names(after.answers), marks=marks)
    scale = replace(after.scale, provenance=after.scale.provenance._replace(marked_form=record))
    findings = tuple(finding for finding in after.findings if finding.code != "marks-moved")
    return replace(after, scale=scale, findings=findings)


def _reading(keywords: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in keywords.items() if name in KEYWORDS}


def _recalibrated(scale: Scale, responses: Responses, names: tuple[str, ...]) -> Scale:
    others = tuple(item for item in scale.entries if item.name not in names)
    if not others:
        raise OgiveError("Every key has changed. Calibrate the sitting again, with fit or update.")
    anchors = replace(scale, entries=others)
    found = fit(
        responses, model_of(scale), anchors=anchors, keep_drifting=True, allow_mismatch=True
    ).scale
    uses = {use.item: use for use in found.provenance.history if use.item in names}
    history = tuple(
        use._replace(p=new.p) if (new := uses.get(use.item)) and new.n == use.n else use
        for use in scale.provenance.history
    )
    left = tuple(item for item in scale.provenance.uncalibrated if item.name not in uses)
    made = scale.provenance._replace(history=history, uncalibrated=left)
    return with_entries(scale, [item for item in found.entries if item.name in names], made)
