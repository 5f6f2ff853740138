"""What a user should know about a fit."""

from collections import Counter
from collections.abc import Iterator
from statistics import NormalDist

import numpy as np

from ogive.calibration.drift import drift_finding
from ogive.calibration.estimates import Estimates
from ogive.calibration.passages import ignored_by_anchors, named_passages
from ogive.calibration.settings import AUTO
from ogive.common.arrays import Mask
from ogive.common.findings import Finding, Severity
from ogive.engine.parameters import HELD
from ogive.engine.shrinkage import STEEP
from ogive.errors import listing
from ogive.scale import Scale
from ogive.scale.entries import PASSAGE_COLUMNS, attribute_values
from ogive.scoring.direction import CLEAR_FALL, falls

# These flag items in the table, and are no cause for a note.
QUIET = ("anchor", "at-zero")


def bound_hits(fit: Estimates) -> Iterator[tuple[str, str, Mask]]:
    """(parameter, bound, the entries whose estimate sits on it), for each bound that is reached."""
    model, parameters = fit.specification, fit.solution.problem.parameters
    values, entries = fit.solution.values[: model.n_items], slice(model.n_items)
    for name in model.parameter_names():
        columns = model.columns_of(name)[entries]
        index = np.where(columns >= 0, parameters.index[np.arange(len(columns)), columns], HELD)
        for limits in (parameters.lower, parameters.upper) if (index != HELD).any() else ():
            on_it = (index != HELD) & (fit.solution.free == limits)[index]
            if on_it.any():
                yield name, f"{limits[index[on_it][0]]:.3g}", on_it
    sums = (parameters.summed[entries] * values).sum(axis=1)
    if (full := ~fit.anchored & (sums > parameters.sum_limit[entries] - 1e-9)).any():
        yield "guess + slip", f"{parameters.sum_limit[entries][full][0]:g}", full


def data_findings(fit: Estimates) -> Iterator[Finding]:
    """What holds for every model that is fitted to these responses."""
    model = fit.specification
    yield from (Finding("reading", note) for note in (fit.local_data or fit.totals.described).notes)
    for reason in dict.fromkeys(reason for _, reason in model.entries.set_aside):
        entries = [entry for entry, own in model.entries.set_aside if own == reason]
        names, groups = zip(*((e.info.name, e.group or "") for e in entries), strict=True)
        yield Finding("set-aside", f"set aside, as {reason}", "note", names, groups)
    if (anchors := model.settings.anchors) is not None:
        yield Finding(
            "anchored",
            f"{fit.anchored.sum():,} of the {len(anchors.entries):,} anchors are in use here. They "
            "keep their parameters and set the scale."
            + f" The linking error is {fit.link_error:.3g} in θ."
            * bool(fit.linking),
        )
    if model.settings.senate:
        yield Finding("senate", "Senate weights: every group counts the same.")


def model_findings(fit: Estimates) -> Iterator[Finding]:
    model, is_shrunk = fit.specification, fit.specification.settings.prior == AUTO
    remedy = "a smaller model" if is_shrunk else 'prior="auto" (--prior auto), a smaller model'
    if not fit.converged:
        yield Finding(
            "not-converged",
            f"The {fit.scale.model_used(fit.model)} did not converge: {fit.stop.reason}. "
            "Its estimates are not the maximum.",
            "error",
            advice=f"Raise max_steps= (--max-steps), or use {remedy} or more people.",
        )
    untyped = [
        item.name
        for item, entry in zip(fit.scale.entries, model.entries.listed, strict=True)
        if item.family.has_several_peaks and not (item.type or entry.anchor or entry.info.model)
    ]
    if untyped:
        which = "every item" if len(untyped) == model.n_items else listing(dict.fromkeys(untyped))
        yield Finding(
            "untyped",
            f"No item types were given, so the {fit.model} is used for {which}.",
            advice="To keep constructed-response items 2PL, mark them CR in an item sheet: "
            "items= (--items).",
        )
    yield from (finding for finding in _item_findings(fit, remedy) if finding.items)
    yield from _group_findings(fit)
    yield from _passage_findings(fit)
    if not model.expects_guessing:
        yield Finding(
            "no-guessing",
            "The answers show less guessing than usual, so its prior is centred at 0.",
            advice="The 2PL will do about as well.",
        )
    penalty = fit.solution.problem.penalty
    if model.settings.prior is not None and penalty is not None and penalty.floating is None:
        yield Finding(
            "prior-holds-scale",
            "The answers say little about the scale, so it rests on "
            f"{'the usual values of the parameters' if is_shrunk else 'the prior'}.",
            "warning",
            advice="Use more people or items, and check that the items measure one thing.",
        )
    elif is_shrunk:
        yield Finding(
            "shrunk",
            "The estimates lean on a prior that was estimated from the items, so the "
            "log-likelihood is under its maximum, and AIC and BIC overcharge the fit.",
            advice="Choose between models with compare.",
        )
    if fit.is_penalised and (model.settings.ridge or not is_shrunk):
        strength = (
            f" The ridge's strength is {model.settings.ridge:.4g}." if model.settings.ridge else ""
        )
        yield Finding(
            "penalised",
            f"This fit is penalised.{strength} The log-likelihood leaves out the penalty of "
            f"{fit.penalty:.2f}. AIC and BIC use that log-likelihood and count each estimated "
            "parameter in full, as if there were no penalty.",
        )


def _item_findings(fit: Estimates, remedy: str) -> Iterator[Finding]:
    model, estimated = fit.specification, ~fit.anchored
    listed, used = model.entries.listed, (model.entries.answers > 0).sum(axis=1)

    def about(
        code: str, flag: str, rows: Mask, advice: str = "", severity: Severity = "warning"
    ) -> Finding:
        entries = [listed[row] for row in np.flatnonzero(rows).tolist()]
        names, groups = tuple(e.info.name for e in entries), tuple(e.group or "" for e in entries)
        return Finding(code, flag, severity if advice else "note", names, groups, advice)

    yield about("anchor", "anchor", fit.anchored)
    anchors = {row: e.anchor for row, e in enumerate(listed) if e.anchor and estimated[row]}
    if anchors and fit.given is None:
        yield drift_finding(fit.scale, anchors)
    yield from _falling(fit.scale, estimated)
    yield about(
        "constant",
        "same score for everyone",
        estimated & (used == 1),
        "The item stays in the test and its sum score, and the prior alone limits its difficulty.",
        "note",
    )
    lacks_lower, lacks_top = _unused_scores(fit) & estimated & (used > 1)
    yield about(
        "unused-score",
        "unused score",
        lacks_lower,
        "No one got one of its scores, so the answers do not determine its steps. Unless that is "
        "chance, give it the model SGPCM or SPCM, whose steps lie on a curve.",
    )
    yield about(
        "unused-top",
        "no one got full marks",
        lacks_top & ~lacks_lower,
        "It keeps its points, but the answers do not determine its last step.",
        "note",
    )
    if (shrinkage := fit.solution.problem.shrinkage) is not None:
        is_steep = np.abs(fit.solution.values[:, 0]) * shrinkage.has_slope > STEEP
        yield about(
            "steep",
            "slope held by the prior",
            (is_steep & (shrinkage.strengths > 0.5))[: model.n_items],
            "The item splits the people almost perfectly, so read the curve and not the number. "
            "Many such items spread the abilities beyond an SD of 1: check that they measure one "
            "thing.",
        )
    for name, bound, rows in bound_hits(fit):
        if bound == "0":
            yield about("at-zero", f"{name} at 0", rows)
        else:
            yield about(
                "at-limit",
                f"{name} at its limit of {bound}",
                rows,
                "The data do not determine this value, so read the curve and not the number. "
                f"Use {remedy} or more people.",
            )


def _falling(scale: Scale, estimated: Mask) -> Iterator[Finding]:
    """The likeliest first."""
    z = np.where(estimated, falls(scale), np.nan)
    order = np.argsort(-z, kind="stable")
    clear = "Abler people do worse there. Check the key and the scoring, or leave the item out."
    unclear = (
        "The curve falls by under two standard errors. The item tells little, but may be sound."
    )
    for flag, among, advice in (
        ("negative slope", z > CLEAR_FALL, clear),
        ("negative slope, perhaps by chance", (z > 0) & (z <= CLEAR_FALL), unclear),
    ):
        rows = order[among[order]]
        entries = [scale.entries[row] for row in rows.tolist()]
        versions = tuple(e.name for e in entries), tuple(e.group or "" for e in entries)
        details = (
            "estimated probability " + (f"{p:.2f}" if p < 0.995 else "over 0.99")
            for p in map(NormalDist().cdf, z[rows])
        )
        yield Finding("negative-slope", flag, "warning", *versions, advice, tuple(details))


def _unused_scores(fit: Estimates) -> Mask:
    """Whether each entry has a step that no answer determines: among its scores, and above them."""
    model = fit.specification
    unused = np.zeros((2, model.n_items), bool)
    for family, rows in model.families:
        if family.has_free_steps:
            seen = model.entries.answers[rows, : family.categories] > 0
            # Shared thresholds are determined by any item that has the score.
            seen |= seen.any(axis=0) & family.parameters[-1].common
            unused[:, rows] = (seen[:, 1:] & ~seen[:, :-1]).any(axis=1), ~seen[:, -1]
    return unused


def _group_findings(fit: Estimates) -> Iterator[Finding]:
    problem, free = fit.solution.problem, fit.solution.free
    limited = (free == problem.parameters.lower) | (free == problem.parameters.upper)
    stuck = np.append(limited, False)[problem.group_values(problem.parameters.index)].any(axis=1)
    if groups := tuple(np.array(fit.scale.group_names)[stuck].tolist()):
        yield Finding(
            "group-at-limit",
            f"The ability distribution of {listing(groups)} is at a limit: the answers there do "
            "not determine it.",
            "warning",
            groups=groups,
            advice="Merge small groups, and check that the items measure one thing.",
        )


def _passage_findings(fit: Estimates) -> Iterator[Finding]:
    if modelled := fit.scale.effects:
        yield Finding(
            "passage-effects",
            f"Each of {len(modelled):,} passages has an effect of its own. The general ability "
            f"holds {fit.scale.general_share:.0%} of the items' common variance.",
            advice="To take every item as independent, give passages=None (--passages none).",
        )
    if len(modelled) == 2 and not fit.anchored.any() and all(fit.entries.passages):
        yield Finding(
            "two-passages",
            "Two passages show the sum of their variances, but hardly how it is split.",
        )
    names = named_passages(fit.entries, fit.specification.settings) if fit.given is None else []
    sizes = Counter(filter(None, names))
    left = [n for n, size in sizes.items() if size > 1 and n not in fit.entries.passages]
    if left and ignored_by_anchors(fit.entries, names):
        yield Finding(
            "anchors-without-passages",
            f"The items of {listing(left)} are taken as independent, as the anchors were, so that "
            "the scale stays the same. If passages matter, scores are less precise than they say.",
            "warning",
            advice="To allow for passages, calibrate the anchors' own responses again with them.",
        )
    elif left:
        yield Finding(
            "passages-not-seen",
            f"The effect of {listing(left)} cannot be told from ability, since no one answered "
            "several of its items and others besides. Ability here includes it.",
        )
    elif names and not modelled and fit.specification.settings.passages:
        yield from _unused_passages(fit, names)


def _unused_passages(fit: Estimates, names: list[str]) -> Iterator[Finding]:
    """Where the sheet seems to have passages, and yet no two items share one."""
    columns = {column for item in fit.scale.entries for column, _ in item.attributes}
    alike = sorted(c for c in columns if any(word in c.casefold() for word in PASSAGE_COLUMNS))
    if any(names) and not all(names):
        advice = "If the sheet has merged cells, name the passage in every item's row."
    elif alike and not any(names) and attribute_values(fit.scale.entries, alike[0]).any():
        advice = f"If its column {alike[0]!r} names them, give that as passages= (--passages)."
    else:
        return
    message = "By the sheet, no two items share a passage, so all are taken as independent."
    yield Finding("no-passages", message, "warning", advice=advice)
