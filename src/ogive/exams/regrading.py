"""The verb `regrade`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from ogive.calibration.fit import fit
from ogive.common.display import InFull, Section
from ogive.common.results import Result
from ogive.data.keywords import KEYWORDS
from ogive.data.read import read_for
from ogive.data.request.sheet import read_sheet
from ogive.data.responses import WITHDRAWN, Responses
from ogive.errors import OgiveError, listing
from ogive.exams.grading import Grading, GradingKeywords, grade
from ogive.exams.updating import model_of, with_entries
from ogive.scale import Scale


@dataclass(frozen=True, repr=False, eq=False)
class Regrading(Result):
    before: Grading
    after: Grading
    recalibrated: tuple[str, ...]
    """The items with a new key, or without parameters before."""

    @property
    def scale(self) -> Scale:
        return self.after.scale

    @property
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
        yield from self.overview()
        changes = self.changes
        moved = changes["level"].cat.codes != changes["level_before"].cat.codes
        yield InFull("Levels that change", changes[moved])

    def overview(self) -> Iterable[Section]:
        """What changes, without anyone's own result."""
        changes = self.changes
        moves = changes["level"].cat.codes - changes["level_before"].cat.codes
        rescored = (changes["sum_score"] != changes["sum_score_before"]).sum()
        yield (
            f"Of {len(self.after.persons):,} candidates, {rescored:,} have another sum score, "
            f"{(moves > 0).sum():,} a higher level and {(moves < 0).sum():,} a lower one."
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

    def files(self) -> Mapping[str, Any]:
        return {"changes.csv": self.changes, **self.after.files()}


def regrade(
    model: Any,
    data: Any,
    corrected: Any,
    *,
    cuts: Mapping[str, float] | float | None = None,
    **keywords: Unpack[GradingKeywords],
) -> Regrading:
    """Whose score and level change under a `corrected` item sheet, with other keys or statuses.

        ogive.regrade(graded.scale, "answers.csv", "corrected.csv", items="items.csv").changes

    The rest is as in `grade`, as the sitting was first graded. An item with a new key is calibrated
    anew. The cuts stay where they are on θ, unless they are given as sums on this very form.
    """
    before = grade(model, data, cuts, **keywords)
    sheet, scale = read_sheet(corrected, keywords.get("encoding")), before.scale
    graded = {k for form in before.rule.forms for k in form.entries.tolist()}
    names = [before.answers.item_names[k] for k in sorted(graded)]
    if lacking := [name for name in names if not sheet.names.find(name)]:
        raise OgiveError(
            f"The corrected sheet lacks {listing(lacking)}. List every item; one that is to go "
            "gets the status dropped."
        )
    keywords["items"] = corrected
    if any(item.key for item in sheet.items):
        keywords.pop("key", None)
    is_raw = keywords.get("reference_form") is None and "sum" in str(keywords.get("on")).lower()
    if not is_raw:
        cuts, keywords["on"], keywords["reference_form"] = None, "theta", None
    responses = read_for(data, scale.rules, **_reading(keywords))
    if any(item.key for item in sheet.items) and (
        isinstance(data, Responses) or not responses.choices
    ):
        raise OgiveError(
            "The answers are scored already, so the corrected keys cannot apply. Give the file of "
            "chosen options; or, to change statuses alone, a sheet without keys."
        )
    keys = {item.name: set(item.key) for item in before.answers.items if item.key}
    has_curve = set(scale.item_names)
    anew = tuple(
        item.name
        for item in responses.items
        if item.status not in WITHDRAWN
        and (item.name not in has_curve or keys.get(item.name, set(item.key)) != set(item.key))
    )
    scale = _recalibrated(scale, responses, anew) if anew else scale
    return Regrading(before, grade(scale, data, cuts, **keywords), anew)


def _reading(keywords: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in keywords.items() if name in KEYWORDS}


def _recalibrated(scale: Scale, responses: Responses, names: tuple[str, ...]) -> Scale:
    others = tuple(item for item in scale.entries if item.name not in names)
    if not others:
        raise OgiveError("Every key has changed. Calibrate the sitting again, with fit or update.")
    anchors = replace(scale, entries=others)
    found = fit(responses, model_of(scale), anchors=anchors, keep_drifting=True).scale
    uses = {use.item: use for use in found.provenance.history if use.item in names}
    history = tuple(
        use._replace(p=own.p) if (own := uses.get(use.item)) and own.n == use.n else use
        for use in scale.provenance.history
    )
    left = tuple(item for item in scale.provenance.uncalibrated if item.name not in uses)
    made = scale.provenance._replace(history=history, uncalibrated=left)
    return with_entries(scale, [item for item in found.entries if item.name in names], made)
