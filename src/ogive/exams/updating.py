"""The verb `update`."""

import math
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from ogive.bank.calibrate import BankKeywords
from ogive.bank.columns import ONE_FORM, STATISTICS
from ogive.bank.result import Bank
from ogive.calibration.calibrator import Calibrator, warned
from ogive.calibration.drift import drift_finding
from ogive.calibration.fit import FitKeywords
from ogive.calibration.result import Fit
from ogive.calibration.settings import Settings
from ogive.calibration.source import LocalSource
from ogive.common.display import Section
from ogive.common.files import FilePath, paths_among
from ogive.common.findings import Finding, findings_table, gravest_first
from ogive.common.results import ResultWithFindings
from ogive.common.version import __version__
from ogive.data.columns import as_name
from ogive.data.headers import match_headers
from ogive.data.read import read_to_calibrate
from ogive.data.responses import ONE_GROUP, SCORED, WITHDRAWN, in_both_versions
from ogive.data.tables import read_table
from ogive.diagnostics.item_findings import key_analysis, wrong_keys
from ogive.errors import OgiveError, listing
from ogive.exams.refining import Learnt, from_responses, from_statistics
from ogive.linking.agreement import DOUBTS
from ogive.linking.drift import FEWEST_ANCHORS
from ogive.models.catalogue import model_giving
from ogive.models.family import Family
from ogive.scale import Item, Provenance, Scale, as_anchors, load
from ogive.scale.entries import ItemInSitting, beside
from ogive.scale.leaks import leak_findings

# Two sittings are one where this share of the items has p within so many standard errors.
_SHARE_ALIKE, _ALIKE = 0.75, 0.15
_FEWEST_TO_COMPARE = 5
# No table of p and r is larger, and a file of responses that is should not be read twice.
_MOST_BYTES = 10**7
_OF_STATISTICS = {*BankKeywords.__annotations__, "keep_drifting"}


class UpdateKeywords(FitKeywords, BankKeywords, total=False):
    pass


@dataclass(frozen=True, repr=False, eq=False)
class Update(ResultWithFindings):
    scale: Scale
    """The whole bank: every item, old and new."""
    anchors: pd.DataFrame
    """item, displacement (in logits; positive where it was harder), displacement_se, renewed."""
    added: tuple[str, ...]
    calibration: Fit | Bank
    """Of the sitting, on the bank's scale."""
    findings: tuple[Finding, ...]
    read_from: tuple[Path, ...]

    @property
    def groups(self) -> pd.DataFrame:
        """The abilities of those who took this sitting."""
        return self.calibration.scale.groups

    @property
    def link_error(self) -> float:
        """In θ: how far other anchors would move this sitting's mean."""
        linking = self.scale.provenance.linking
        return math.nan if linking is None else linking.of_trend

    @property
    def history(self) -> pd.DataFrame:
        return self.scale.history

    def sections(self) -> Iterable[Section]:
        yield from gravest_first(self.findings)
        if (renewed := self.anchors["renewed"]).any():
            yield "Renewed (a positive displacement: it has become harder)", self.anchors[renewed]
        yield "This sitting, on the bank's scale", self.groups
        yield self.headline()

    def headline(self) -> str:
        renewed, verdict = self.anchors["renewed"], ""
        if any(finding.code in DOUBTS for finding in self.findings):
            verdict = " But the anchors do not agree with each other, so the link is in doubt."
        elif self.link_error > 0:
            verdict = f" The linking error is {self.link_error:.3g} in θ."
        return (
            f"The bank has {len(set(self.scale.item_names)):,} items: {len(self.added):,} are new, "
            f"{(~renewed).sum():,} served as anchors, and {renewed.sum():,} had drifted." + verdict
        )

    def files(self) -> Mapping[str, Any]:
        summary = {"added": self.added, "link_error": self.link_error, "notes": self.notes}
        return {
            "scale.json": self.scale,
            "items.csv": self.scale.items,
            "anchors.csv": self.anchors,
            "history.csv": self.history,
            "groups.csv": self.groups,
            **({"raters.csv": self.scale.rater_history} if self.scale.provenance.raters else {}),
            "update.json": summary
            | {"findings": findings_table(self.findings), "version": __version__},
        }

    def save(self, folder: FilePath, **options: Any) -> None:
        """As for any result, but never in place of another bank."""
        path = Path(folder, "scale.json").expanduser()
        if path.is_file() and load(path).provenance.history != self.scale.provenance.history:
            raise OgiveError(
                f"{path} is another bank, which would be lost. Give each update a new folder."
            )
        super().save(folder, **options)


def update(
    bank: Any,
    data: Any,
    model: str | Family | None = None,
    *,
    sitting: str | None = None,
    release: str | Sequence[str] | None = None,
    **keywords: Unpack[UpdateKeywords],
) -> Update:
    """Add a sitting to a bank: its new items join, and the old ones learn from it.

        bank = ogive.update(bank, "autumn.csv", items="autumn-items.csv", sitting="autumn").scale

    `bank` is a Scale, a fit, a saved Scale or an item table. `data` are responses, with the
    `keywords` of `ogive.fit`; or a table of p and r, with those of `ogive.calibrate_bank`. `model`
    is that of the new items, by default the bank's. `sitting` is its name in the history.

    Anchors that have drifted are estimated anew. The bank keeps its metric, groups and cuts.
    Those that became easier may have leaked: new tests leave them out, unless you `release` them.
    """
    old = as_anchors(bank)
    if "anchors" in keywords:
        raise OgiveError("The bank's items are the anchors. Leave out anchors= (--anchors).")
    if (names := _items_of_statistics(data)) is None:
        learnt = _learn_from_responses(old, data, model, dict(keywords))
    elif odd := [k for k in (*keywords, *["model"] * bool(model)) if k not in _OF_STATISTICS]:
        raise OgiveError(
            f"These are p and r, to which {listing(odd)} cannot apply. Leave that out."
        )
    else:
        learnt = from_statistics(data, _anchors_among(old, names), keywords)
    own, made = learnt.calibration.scale, old.provenance
    _refuse_repeats(made.history, own.provenance.history)
    _refuse_renewing_for_others(old, learnt)
    item_groups = (name for scale in (old, own) for name in scale.by_group.item_groups.names)
    provenance = made._replace(
        reading=own.provenance.reading or made.reading,
        estimation={},
        linking=own.provenance.linking,
        samples=(*made.samples, *own.provenance.samples[-1:]),
        left_out=tuple(dict.fromkeys([*made.left_out, *own.provenance.left_out])),
        item_groups=tuple(dict.fromkeys(item_groups)) if own.varying else made.item_groups,
        uncalibrated=(*made.uncalibrated, *own.provenance.uncalibrated),
    )
    uses = _uses(learnt, old, sitting)
    raters = (rater._replace(sitting=uses[0].sitting) for rater in own.provenance.raters)
    provenance = provenance._replace(raters=(*made.raters, *raters))
    before = _part(old, {use.item for use in uses})
    after, known = (
        with_entries(before, beside(old.entries, learnt.entries), provenance).after(uses),
        {*before.item_names},
    )
    grown = with_entries(old, after.entries, after.provenance)
    grown = grown.released(release) if release else grown
    return Update(
        grown,
        learnt.anchors,
        tuple(name for name in dict.fromkeys(own.item_names) if name not in known),
        learnt.calibration,
        (*_findings(learnt, before, uses), *leak_findings(grown.provenance, grown.leaked)),
        (*learnt.calibration.inputs(), *paths_among(bank)),
    )


def model_of(scale: Scale) -> str | Family:
    """The model under which new items would get the families that these have."""
    sizes: Counter[Family] = Counter()
    for batch in scale.batches:
        sizes[batch.family] += len(batch.positions)
    return model_giving(sizes)


def with_entries(scale: Scale, entries: Sequence[Item], provenance: Provenance) -> Scale:
    """Each in the place of its namesake, or else at the end."""
    every = {(item.name, item.group): item for item in (*scale.entries, *entries)}
    return replace(scale, entries=tuple(every.values()), provenance=provenance)


def _items_of_statistics(data: Any) -> list[str] | None:
    """The items, if `data` is a table with the columns item, n and p."""
    is_small = isinstance(data, str | PathLike) and all(
        path.stat().st_size < _MOST_BYTES for path in paths_among(data) if path.is_file()
    )
    with suppress(OgiveError):
        table = read_table(data, text=("item", *STATISTICS["item"])) if is_small else data
        found = match_headers([*getattr(table, "columns", ())], STATISTICS)
        if {"item", "n", "p"} <= found.keys():
            return [*dict.fromkeys(map(as_name, table[found["item"]]))]
    return None


def _anchors_among(bank: Scale, names: Sequence[str]) -> Scale:
    """The part of the bank that the sitting has, so that the work follows the sitting."""
    common = set(filter(None, bank.rules.names.match(names)))
    if common.isdisjoint(bank.item_names):
        raise OgiveError(
            f"The form has no anchors: none of its items ({listing(names, 3)}) is in the bank "
            f"({listing(bank.item_names, 3)}), so nothing ties it to the bank's scale. Items are "
            "matched by name."
        )
    made = bank.provenance._replace(history=(), uncalibrated=())
    return replace(_part(bank, common), provenance=made)


def _part(bank: Scale, names: Container[str]) -> Scale:
    return replace(bank, entries=tuple(item for item in bank.entries if item.name in names))


def _learn_from_responses(
    bank: Scale, data: Any, model: str | Family | None, keywords: dict[str, Any]
) -> Learnt:
    settings = Settings.taken_from(keywords)
    if settings.passages is None and bank.effects:
        raise OgiveError(
            "The bank allows for passages, so its sittings must too. Leave out passages= "
            "(--passages), or update bank.without_passages()."
        )
    responses = read_to_calibrate(data, bank.rules, **keywords)
    # Each item gets the bank's spelling, whether or not it serves as an anchor.
    spelt = zip(responses.items, bank.rules.names.match(responses.item_names), strict=True)
    items = [item._replace(name=name or item.name) for item, name in spelt]
    responses = in_both_versions(responses, lambda own: replace(own, items=tuple(items)))
    anchors = _anchors_among(
        bank, [*{i.task or i.name: 0 for i in items if i.status not in WITHDRAWN}]
    )
    options = Counter(item.options for item in anchors.entries if item.options)
    if len(options) == 1 and settings.options is None:
        settings = replace(settings, options=options.most_common()[0][0])
    calibrator = Calibrator(LocalSource(responses), replace(settings, anchors=anchors))
    if calibrator.entries.fingerprint in bank.provenance.samples:
        raise _added_already("")
    calibrator.check([model := model or model_of(bank)])
    return from_responses(warned(calibrator.fit(model)))


def _refuse_renewing_for_others(bank: Scale, learnt: Learnt) -> None:
    """Where items are known to differ between groups, a few groups cannot speak for the rest."""
    if not (bank.varying and isinstance(fit := learnt.calibration, Fit)):
        return
    groups, rows = fit.scale.group_names, zip(fit.entries.listed, fit.anchored, strict=True)
    shared = [e.info.name for e, kept in rows if e.anchor and not (kept or e.anchor.group)]
    absent = [name for name in bank.group_names if name not in groups]
    if shared and len(absent) > len(groups) and groups != (ONE_GROUP,):
        freed = dict.fromkeys(groups, shared)
        options = " ".join(f"--free '{','.join(shared)}[{name}]'" for name in groups)
        raise OgiveError(
            f"{listing(shared)} drifted in {listing(groups)}. Renewing the shared version would "
            f"change it for {listing(absent)} too. Give this sitting versions of its own: "
            f"freed={freed!r} ({options})."
        )


def _refuse_repeats(history: Sequence[ItemInSitting], uses: Sequence[ItemInSitting]) -> None:
    """A corrected key or a late script changes a fingerprint, but hardly any item's p."""
    now: dict[str, dict[str, ItemInSitting]] = {}
    for use in uses:
        if use.p and use.p < 1:
            now.setdefault(use.sitting, {})[use.item] = use
    for own in now.values():
        alike = Counter(
            use.sitting
            for use in history
            if (new := own.get(use.item))
            and new.p
            and abs(new.n - use.n) <= 0.1 * use.n
            and abs(new.p - (use.p or 0)) <= _ALIKE * (2 * new.p * (1 - new.p) / new.n) ** 0.5
        )
        for name, items in alike.most_common(1):
            if items >= max(_SHARE_ALIKE * len(own), _FEWEST_TO_COMPARE):
                raise _added_already(f", as sitting {name}")


def _added_already(where: str) -> OgiveError:
    return OgiveError(
        f"This sitting is in the bank already{where}, and would count twice. To correct it, update "
        "the bank as it was before that sitting."
    )


def _uses(learnt: Learnt, bank: Scale, sitting: str | None) -> list[ItemInSitting]:
    """The sitting's rows of the history, under a name that the bank does not have yet."""
    own, taken = (
        learnt.calibration.scale.provenance,
        {use.sitting for use in bank.provenance.history},
    )
    names = {use.sitting: use.sitting for use in own.history}
    if sitting is not None and len(names) > 1:
        raise OgiveError(f"The table names its sittings ({listing(names)}). Leave out sitting=.")
    if sitting is not None:
        names = dict.fromkeys(names, str(sitting))
    elif isinstance(learnt.calibration, Fit) or [*names] in ([ONE_FORM], [f"{ONE_FORM}1"]):
        free = (str(number) for number in count(len(taken) + 1) if str(number) not in taken)
        names = dict.fromkeys(names, next(free))
    if repeated := taken.intersection(names.values()):
        raise OgiveError(
            f"The bank has a sitting {listing(sorted(repeated))} already. If this is another, give "
            "it another name (sitting=, --sitting)."
        )
    anchors = {
        row["item"]: {"displacement": round(row["displacement"], 4), "renewed": row["renewed"]}
        for row in learnt.anchors.to_dict("records")
    }
    return [u._replace(sitting=names[u.sitting], **anchors.get(u.item, {})) for u in own.history]


def _findings(learnt: Learnt, bank: Scale, uses: Sequence[ItemInSitting]) -> Iterator[Finding]:
    own = learnt.calibration
    shown = [f for f in own.findings if f.severity != "note" or f.code in ("reading", "set-aside")]
    keys = wrong_keys(key_analysis(own)) if isinstance(own, Fit) else ()
    yield from sorted([*keys, *shown], key=lambda finding: finding.code not in DOUBTS)
    if isinstance(own, Bank) and (renewed := {*learnt.anchors.query("renewed")["item"]}):
        before = {item.name: item for item in bank.entries if item.name in renewed}
        rows = enumerate(own.scale.item_names)
        yield drift_finding(own.scale, {row: before[name] for row, name in rows if name in before})
    if (kept := (~learnt.anchors["renewed"]).sum()) < FEWEST_ANCHORS:
        message = f"The sitting hangs on {kept} of the bank's items, too few to show any drift."
        yield Finding(
            "few-anchors", message, "warning", advice="Reuse a fifth of the form or more."
        )
    withdrawn = {item.name for item in bank.withdrawn}
    if again := [use.item for use in uses if use.item in withdrawn and use.status == SCORED]:
        advice = (
            "They were dropped or credit-all when they were last given. Check that they are mended."
        )
        yield Finding("scored-again", "scored again", "warning", tuple(again), (), advice)
