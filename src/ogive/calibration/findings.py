"""What a user should know about a fit, in plain sentences."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ogive.common.arrays import Mask
from ogive.engine.parameters import HELD
from ogive.errors import listing

if TYPE_CHECKING:
    from ogive.calibration.result import Fit

_WEAK_PRIOR = 'prior="weak" (--prior weak)'


class Finding(NamedTuple):
    flag: str
    entries: Mask
    advice: str = ""
    """What it means and what to do. A flag without advice is no cause for concern."""


def bound_hits(fit: "Fit") -> Iterator[tuple[str, str, Mask]]:
    """(parameter, bound, the entries whose estimate sits on it), for each bound that is reached."""
    layout, parameters = fit.plan.layout, fit.solution.problem.parameters
    values, entries = fit.solution.values[: layout.n_items], slice(layout.n_items)
    for name in layout.parameter_names():
        columns = layout.columns_of(name)[entries]
        index = np.where(columns >= 0, parameters.index[np.arange(len(columns)), columns], HELD)
        for limits in (parameters.lower, parameters.upper) if (index != HELD).any() else ():
            on_it = (index != HELD) & (fit.solution.free == limits)[index]
            if on_it.any():
                yield name, f"{limits[index[on_it][0]]:.3g}", on_it
    sums = (parameters.summed[entries] * values).sum(axis=1)
    if (full := sums > parameters.sum_limit[entries] - 1e-9).any():
        yield "guess + slip", f"{parameters.sum_limit[entries][full][0]:g}", full


def item_findings(fit: "Fit") -> list[Finding]:
    layout, roster = fit.plan.layout, fit.plan.roster
    estimated = ~layout.anchored[: layout.n_items]
    gaps = (roster.answers > 0).sum(axis=1) < roster.categories
    findings = [
        Finding("anchor", ~estimated),
        Finding(
            "negative slope",
            estimated & (fit.scale.columns()["slope"] < 0),
            "Abler people do worse there. Check the key and the scoring, or leave the item out.",
        ),
        Finding(
            "unused score",
            estimated & gaps,
            "No one got one of the scores below the highest, so its steps are not determined. "
            "Merge the scores so that they run 0, 1, 2, … without a gap.",
        ),
    ]
    for name, bound, entries in bound_hits(fit):
        advice = (
            "The data do not determine this value, so read the curve and not the number. "
            f"Use {_WEAK_PRIOR}, a smaller model or more people."
        )
        flag = f"{name} at 0" if bound == "0" else f"{name} at its limit of {bound}"
        findings.append(Finding(flag, entries, "" if bound == "0" else advice))
    return [finding for finding in findings if finding.entries.any()]


def data_notes(fit: "Fit") -> Iterator[str]:
    """What holds for every model that is fitted to these responses."""
    plan = fit.plan
    yield from plan.census.notes
    reasons: dict[str, list[str]] = {}
    for name, reason in plan.roster.set_aside.items():
        reasons.setdefault(reason, []).append(name)
    for reason, names in reasons.items():
        yield f"Set aside, as {reason}: {listing(names, 20)}."
    if plan.settings.anchors is not None:
        yield (
            f"{plan.layout.anchored.sum():,} of the {len(plan.settings.anchors.entries):,} anchors "
            "occur here. They keep their parameters and set the scale."
        )
    if plan.settings.senate:
        yield "Senate weights: every group counts the same."


def model_notes(fit: "Fit") -> Iterator[str]:
    plan, names = fit.plan, np.array(fit.scale.item_names)
    if not fit.converged:
        yield convergence_warning(fit)
    untyped = [
        entry.name
        for entry, seat in zip(fit.scale.entries, plan.layout.seats, strict=True)
        if entry.family.has_several_peaks and not (entry.type or seat.anchor or seat.info.model)
    ]
    if untyped:
        which = "every item" if len(untyped) == len(names) else listing(dict.fromkeys(untyped))
        yield (
            f"No item types were given, so the {plan.model} is used for {which}. To keep "
            "constructed-response items 2PL, mark them CR in an item sheet: items= (--items)."
        )
    for finding in fit.findings:
        if finding.advice:
            flagged = listing(dict.fromkeys(names[finding.entries]), 12)
            yield f"{finding.flag.capitalize()}: {flagged}. {finding.advice}"
    yield from group_notes(fit)
    if fit.solution.problem.terms:
        strength = f" The ridge's strength is {plan.ridge:.4g}." if plan.ridge else ""
        yield (
            f"This fit is penalised.{strength} The log-likelihood leaves out the penalty of "
            f"{fit.penalty:.2f}. AIC and BIC use that log-likelihood and count each estimated "
            "parameter in full, as if there were no penalty."
        )


def group_notes(fit: "Fit") -> Iterator[str]:
    problem, free = fit.solution.problem, fit.solution.free
    limited = (free == problem.parameters.lower) | (free == problem.parameters.upper)
    index = problem.group_values(problem.parameters.index)
    stuck = np.append(limited, False)[index].any(axis=1)
    if stuck.any():
        yield (
            f"The ability distribution of {listing(np.array(fit.scale.group_names)[stuck])} is at "
            "a limit: the answers there do not determine it. Merge small groups, and check that "
            "the items measure one thing."
        )


def convergence_warning(fit: "Fit") -> str:
    return (
        f"The {fit.model} did not converge: {fit.stop.reason}. Its estimates are not the maximum. "
        f"Raise max_steps= (--max-steps), or use {_WEAK_PRIOR} or a smaller model."
    )
