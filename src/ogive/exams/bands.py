"""Where a candidate's true score lies, nine times in ten.

Each ability accepts the scores that make up about 90% of its distribution, the most extreme going
first. A score's band is the abilities that accept it. No prior and no normal approximation
enters, so it also holds near chance and near a perfect score.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats, Integers
from ogive.data.responses import Responses
from ogive.exams.cuts import SumCurves
from ogive.exams.equating import STANDARD_NODES
from ogive.exams.rules import SUM_SCORE, GivenForm, Rule, forms_in
from ogive.generate import redraw
from ogive.scale import Scale
from ogive.scoring.estimates import estimate
from ogive.scoring.sum_scores import mark_likelihoods

# Sums are few, so an ability rejects as near a tenth of them as it can, and never over the most.
_MISSED, _MOST_MISSED = 0.10, 0.12
_FINER = 4
_ESTIMATE_NODES, _DRAWS, _MOST_SIMULATED_FORMS = 81, 1500, 20


class SumBands(NamedTuple):
    curve: SumCurves
    ends: Floats
    """Sums given × (low, high): the true scores, in points."""


def sum_bands(form: Scale, sums: Floats) -> SumBands:
    """Without credit. A band holds its own sum, even one that is below chance."""
    places = np.arange(len(STANDARD_NODES) * _FINER) / _FINER
    nodes = np.interp(places, np.arange(len(STANDARD_NODES)), STANDARD_NODES)
    curve = SumCurves.of(form, form.pooled.mean + form.pooled.sd * nodes)
    chances = mark_likelihoods(form, curve.nodes)
    tails = np.minimum(chances.cumsum(axis=0), chances[::-1].cumsum(axis=0)[::-1])
    order = tails.argsort(axis=0)
    ranked = np.take_along_axis(chances, order, axis=0)
    missed, accepted = ranked.cumsum(axis=0), np.empty(chances.shape, bool)
    stays = (missed > _MOST_MISSED) | (missed - ranked / 2 > _MISSED)
    np.put_along_axis(accepted, order, stays & (ranked > 0), axis=0)
    least = np.minimum.accumulate(accepted.argmax(axis=0)[::-1])[::-1]
    most = np.maximum.accumulate(len(chances) - 1 - accepted[::-1].argmax(axis=0))
    true, steps = curve.mean[0], (sums / form.mark_unit).round()
    edges = np.r_[true[0], (true[1:] + true[:-1]) / 2, true[-1]]
    low, high = edges[most.searchsorted(steps)], edges[least.searchsorted(steps, "right")]
    return SumBands(curve, np.column_stack([np.minimum(low, sums), np.maximum(high, sums)]))


def band_table(rule: Rule, answers: Responses, persons: pd.DataFrame) -> pd.DataFrame:
    """For each person, `low` and `high` of theta and of sum_score; and the form's range of θ."""
    names = ["theta_low", "theta_high", "sum_score_low", "sum_score_high", "floor", "ceiling"]
    table, forms = np.full((len(persons), len(names)), np.nan), forms_in(answers)
    sums, estimates = persons[["sum_score", "theta"]].to_numpy(float).T
    for given in forms:
        rows = given.persons
        curve, points = sum_bands(rule.scale.take(given.entries), sums[rows] - given.credit)
        theta, reach = curve.theta_of(0, points), curve.theta_of(0, curve.ends(0))
        if rule.name != SUM_SCORE:
            if len(forms) <= _MOST_SIMULATED_FORMS:
                theta = _estimate_bands(rule, answers, given, reach, estimates[rows])
            shown = np.nan_to_num(estimates[rows], posinf=reach[1], neginf=reach[0])
            theta = np.column_stack(
                [np.minimum(theta[:, 0], shown), np.maximum(theta[:, 1], shown)]
            )
        table[rows] = np.hstack([theta, given.credit + points, np.tile(reach, (len(rows), 1))])
    return pd.DataFrame(table, persons.index, names)


def _estimate_bands(
    rule: Rule, answers: Responses, form: GivenForm, reach: Floats, estimates: Floats
) -> Floats:
    """An estimate's distribution has no closed form, so it is simulated, with a fixed seed."""
    nodes = np.linspace(reach[0], reach[1], _ESTIMATE_NODES)
    sample = answers.take(form.persons[:1].repeat(_ESTIMATE_NODES * _DRAWS))
    sample = replace(sample, weights=None, frequencies=None)
    simulated = redraw(rule.scale, sample, np.random.default_rng(0), nodes.repeat(_DRAWS))
    drawn, found = (
        theta.clip(2 * nodes[0] - nodes[-1], 2 * nodes[-1] - nodes[0])
        for theta in (estimate(rule.scale, simulated, rule.name)[0], estimates)
    )
    tails = np.quantile(drawn.reshape(-1, _DRAWS), [_MISSED / 2, 1 - _MISSED / 2], axis=1)
    least, most = np.maximum.accumulate(tails, axis=1)
    # Each end is taken on the outer side of any tie.
    ends = np.interp(found - 1e-6, most, nodes), np.interp(found + 1e-6, least, nodes)
    return np.column_stack(ends)


class PartBand(NamedTuple):
    """A candidate's part, in shares of its points."""

    score: float
    low: float
    high: float
    at_cuts: tuple[float, ...]
    """What someone at each cut is expected to earn on it."""
    standing: int
    """1 for a strong part, −1 for a weak one, and 0 where that cannot be told."""


def part_bands(
    rule: Rule, answers: Responses, members: Integers, sums: Floats, total: Floats
) -> dict[int, PartBand]:
    """By person, for the part that holds the entries `members`, from their sums and the `total`.

    A part is strong where its band lies above both the candidate's share of all points, and what
    their total leads one to expect of these items. So an easy part is no strength, and no part is
    called strong against its points.
    """
    found = {}
    for _, entries, rows, credit in forms_in(answers):
        if not len(shared := np.intersect1d(entries, members)):
            continue
        form, part = rule.scale.take(entries), rule.scale.take(shared)
        (curve, ends), points = sum_bands(part, sums[rows]), part.marks[:, -1].sum()
        earned = total[rows] - credit
        expected = curve.at(0, SumCurves.of(form, rule.cuts).theta_of(0, earned))[0] / points
        usual = np.array([expected, earned / form.marks[:, -1].sum()])
        low, high = ends.T / points
        standing = (low > usual.max(axis=0)).astype(int) - (high < usual.min(axis=0))
        at_cuts = tuple(curve.at(0, rule.cuts)[0] / points)
        for k, row in enumerate(rows.tolist()):
            found[row] = PartBand(sums[row] / points, low[k], high[k], at_cuts, standing[k])
    return found
