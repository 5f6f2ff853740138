"""From a sum score to an ability.

The likelihood of each sum s follows by adding one item at a time (Lord and Wingersky, 1984; for
polytomous items, Thissen and others, 1995): L(s | θ) ← Σₖ L(s − k | θ) P(k | θ). A passage's sum is
worked out given its effect, averaged over that, and then added as one item (Cai, 2015).
"""

import math
from collections.abc import Iterable
from functools import partial, reduce
from operator import or_
from typing import Any

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats, Integers, Mask
from ogive.common.jit import kernel
from ogive.data.worth import DECIMALS
from ogive.design.forms import for_each_form
from ogive.engine.interpolation import Interpolant
from ogive.errors import OgiveError, one_of
from ogive.models import ability
from ogive.scale import Scale, as_scale
from ogive.scoring.direction import refuse_theta_against_sum
from ogive.scoring.estimates import METHODS, WarmsWeight, total_errors
from ogive.scoring.grids import likelihood_nodes, posterior_grid
from ogive.scoring.inputs import Prior, Reporting, priors_for, reported, reporting_of
from ogive.scoring.passages import blurs

MOST_POINTS = 5_000

# Arithmetic on numbers much smaller than this is slow.
_TINY = 1e-250
_RARE = 1e-4
_NO_TABLE = "a higher sum does not stand for a higher θ"


def sum_score_likelihoods(probabilities: Floats, start: Floats | None = None) -> Floats:
    """P(sum score | θ) as sums × nodes, from items × categories × nodes (Lord and Wingersky).

    `start` is the same table for other items, to which these are added.
    """
    used = probabilities.any(axis=2)
    points = (used * np.arange(used.shape[1])).max(axis=1, initial=0)
    known = 1 if start is None else len(start)
    likelihoods = np.zeros((points.sum() + known, probabilities.shape[2]))
    likelihoods[:known] = 1.0 if start is None else start
    _add_items(np.ascontiguousarray(probabilities), points, likelihoods)
    return likelihoods


def mark_likelihoods(form: Scale, theta: Floats) -> Floats:
    """P(sum score | θ) for every multiple of the form's `mark_unit`."""
    steps, alone = form.mark_steps, form.effect_variances == 0
    likelihoods = _of_steps(form.conditional.probabilities(theta)[alone], steps[alone])
    for passage in blurs(form, theta):
        within = _of_steps(passage.probabilities, steps[passage.entries]) @ passage.kernel
        likelihoods = sum_score_likelihoods(within[None], likelihoods)
    return likelihoods


def _of_steps(chances: Floats, steps: Integers) -> Floats:
    spread = np.zeros((len(steps), steps.max(initial=0) + 1, chances.shape[2]))
    for score in range(chances.shape[1]):
        spread[np.arange(len(steps)), steps[:, score]] += chances[:, score]
    return sum_score_likelihoods(spread)


def in_marks(form: Scale, steps: Any) -> Any:
    """Sum scores from multiples of a form's `mark_unit`."""
    unit = form.mark_unit
    return steps if unit == 1 else np.round(steps * unit, DECIMALS)


def sum_score_table(
    model: Any,
    method: str = "eap",
    *,
    items: Iterable[str] | None = None,
    booklets: Any = None,
    group: str | None = None,
    prior: Prior = "pooled",
    reporting: Reporting = None,
) -> pd.DataFrame:
    """The ability `theta`, and its `se`, of someone of whom only the `sum_score` is known.

    `share` is the part of the population that is expected at each sum. `items` and `booklets` name
    the test as in `information`; `method`, `prior` and `reporting` are as in `score`. `group` says
    whose table it is, where items or priors differ between groups.

        ogive.sum_score_table(fit, items=["A1", "A2", "A3"], reporting=(500, 100))
    """
    method, scale = one_of(method, METHODS, "method"), as_scale(model)
    priors = priors_for(scale, None if group is None else [group], prior)
    reporting = reporting_of(scale, reporting)
    return for_each_form(partial(_table, method, priors, reporting), scale, items, booklets, group)


def _table(method: str, priors: Floats, reporting: Reporting, form: Scale) -> pd.DataFrame:
    if (points := form.mark_steps[:, -1].sum()) > MOST_POINTS:
        raise OgiveError(
            f"These items have {points:,} points, and a table of sum scores holds at most "
            f"{MOST_POINTS:,}. Name the items of one test with items= (--pick)."
        )
    refuse_theta_against_sum(form, _NO_TABLE)
    nodes = posterior_grid(form, priors, len(form.entries), interpolate=False).nodes
    likelihoods = mark_likelihoods(form, nodes)
    joint = likelihoods * ability.node_weights(priors, nodes)
    shares = joint.sum(axis=1)
    if method == "eap":
        posteriors = joint / (shares[:, None] + _TINY)
        means = posteriors @ nodes
        estimates = means, np.sqrt((posteriors * (nodes - means[:, None]) ** 2).sum(axis=1))
    else:
        estimates = _modes(form, method, priors)
    # A sum so unlikely that its probability underflows gets no estimate.
    theta, se = np.where(shares > _TINY * 1e20, estimates, np.nan)
    if ((usual := theta[shares > _RARE])[1:] < usual[:-1]).any():
        refuse_theta_against_sum(form, _NO_TABLE, most=0.0)
    sums = form.credit + in_marks(form, np.arange(len(shares)))
    se = total_errors(form, theta, se)
    table = pd.DataFrame({"sum_score": sums, **reported(theta, se, reporting), "share": shares})
    return table[possible_sums(form)].reset_index(drop=True)


def possible_sums(form: Scale) -> Mask:
    """Which multiples of the form's `mark_unit` its marks can add up to."""
    sums = 1
    # Bit s stands for the sum s.
    for steps in form.mark_steps.tolist():
        sums = reduce(or_, (sums << step for step in steps))
    return np.array([digit == "1" for digit in f"{sums:b}"[::-1]])


def _modes(form: Scale, method: str, priors: Floats) -> tuple[Floats, Floats]:
    nodes = likelihood_nodes(form, priors).nodes
    # On a long test, the nodes around a peak must be near enough not to underflow.
    finer = math.ceil(math.sqrt(len(form.entries) / 300))
    nodes = np.interp(np.arange((len(nodes) - 1) * finer + 1) / finer, np.arange(len(nodes)), nodes)
    rows = np.log(mark_likelihoods(form, nodes) + _TINY)
    curve, possible = Interpolant.on(nodes), rows > math.log(2 * _TINY)
    if method == "map":
        rows += ability.log_density(priors, nodes) * possible
    elif method == "wle":
        rows += WarmsWeight(form, curve).of_test() * possible
    return curve.peaks(rows, unbounded=method == "ml")


@kernel
def _add_items(probabilities: Floats, points: Integers, likelihoods: Floats) -> None:
    highest = len(likelihoods) - 1
    for item in range(len(points)):
        highest -= points[item]
    for item in range(len(points)):
        highest += points[item]
        for total in range(highest, -1, -1):
            row = likelihoods[total]
            for node in range(len(row)):
                row[node] *= probabilities[item, 0, node]
            for point in range(1, min(points[item], total) + 1):
                source, chance = likelihoods[total - point], probabilities[item, point]
                for node in range(len(row)):
                    value = row[node] + source[node] * chance[node]
                    row[node] = value if value > _TINY else 0.0
