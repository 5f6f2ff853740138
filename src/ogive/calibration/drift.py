"""Which anchors of a fit have drifted, by a score test that needs no fit without them.

With h the score of an anchor at its published values, J its information here and V its published
covariance, h has the variance J + J·V·J. Along a direction e, the displacement is e'h / e'Je.
"""

from collections.abc import Mapping

import numpy as np

from ogive.calibration.estimates import Estimates
from ogive.common.arrays import Floats, Mask
from ogive.common.findings import Finding
from ogive.errors import listing
from ogive.linking.drift import drifting
from ogive.scale import Item, Scale

_TO_DO = {
    "easier": "It may have leaked or been taught to: keep it out of new tests until you know.",
    "harder": "Check its key, wording, printing and position, and that it is still taught.",
    "steeper": "Check its wording and its scoring.",
    "flatter": "Check its key and its scoring, and read it for a second defensible answer.",
}


def drifting_anchors(fit: Estimates) -> Mask:
    """For each row of values."""
    anchored = fit.specification.anchored
    found = np.zeros(len(anchored), bool)
    found[anchored] = drifting(*displacements(fit, anchored))
    return found


def drift_finding(scale: Scale, before: Mapping[int, Item]) -> Finding:
    """Which way each renewed entry has moved from what it was `before`, and what to do."""
    theta, weights = scale.pooled.quadrature(4.0, 17)
    names, ways, details = [scale.entries[row].name for row in before], [], []
    for row, old in before.items():
        chances = (
            i.family.probabilities(np.array([i.values]), theta)[0]
            for i in (scale.entries[row], old)
        )
        now, then = (np.linspace(0, 1, len(each)) @ each for each in chances)
        shift, tilt = (now - then) @ weights, (now - then) @ (weights * (theta - scale.pooled.mean))
        if abs(shift) < np.sqrt((now - then) ** 2 @ weights) / 2:
            ways.append("steeper" if tilt > 0 else "flatter")
        else:
            ways.append("easier" if shift > 0 else "harder")
        shares = f"expected score {now @ weights:.0%}, and {then @ weights:.0%} by its old curve"
        details.append(f"{ways[-1]}: {shares}")
    advice = [
        f"Now {way}: {listing(n for n, w in zip(names, ways, strict=True) if w == way)}. {to_do}"
        for way, to_do in _TO_DO.items()
        if way in ways
    ]
    advice.append(
        "Each was taken out of the link and estimated anew; keep_drifting=True (--keep-drifting) "
        "keeps it."
    )
    versions = tuple(names), tuple(scale.entries[row].group or "" for row in before)
    return Finding(
        "drifting-anchor", "drifting anchor", "warning", *versions, " ".join(advice), tuple(details)
    )


def displacements(fit: Estimates, anchors: Mask) -> tuple[Floats, Floats, Floats]:
    """The arguments of `drifting`, for some rows of values that have an anchor or had one."""
    model, (point, information) = fit.specification, fit.solution.by_row()
    rows = np.flatnonzero(anchors)
    level, tilt = np.zeros((2, *model.start.shape))
    for family, items in model.families:
        stretching, level[items, : len(family.parameters)] = family.scale_dependence
        tilt[items, 0] = stretching[0] and not (
            family.parameters[0].fixed or family.parameters[0].common
        )
    level, tilt, information = level[rows], tilt[rows], information[rows]
    scores = point.slopes[rows] + np.einsum(
        "rab,rb->ra", information, (point.values - model.start)[rows]
    )
    published = model.covariances_of(anchors)[rows]
    variance = information * fit.totals.design_effect(model.settings.senate)
    variance += information @ published @ information

    # The slope turns about the ability at which the item is known best.
    of_level = np.einsum("rab,rb->ra", information, level)
    pivots = (of_level * tilt).sum(axis=1) / ((of_level * level).sum(axis=1) + 1e-12)
    directions = np.stack([level, tilt - pivots[:, None] * level], axis=1)
    known = np.einsum("rka,rab,rkb->rk", directions, information, directions)
    usable = known > 1e-6
    known = np.where(usable, known, 1.0)
    units = np.array([1.0, fit.solution.problem.group_values(point.values)[:, 1].mean()])
    displacement = np.einsum("rka,ra->rk", directions, scores) / known * usable * units
    error = np.sqrt(np.einsum("rka,rab,rkb->rk", directions, variance, directions).clip(0)) / known
    loading = model.start[rows, :1] * units
    return displacement, np.where(usable, error * units, np.inf), loading
