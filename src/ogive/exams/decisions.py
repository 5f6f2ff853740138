"""How often a rule gives the true level, and the same level twice.

The model sits the exam for the cohort: abilities are drawn from the candidates' posteriors, each
answers that candidate's form, and the very rule that graded them grades those answers. Neighbours
in ability, a thousandth of an SD apart, stand for one person at two sittings.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats, Integers
from ogive.data.responses import Responses
from ogive.design.survey import SurveyDesign
from ogive.exams.rules import SUM_SCORE, Rule
from ogive.generate import redraw
from ogive.scale import Group, Scale
from ogive.scoring.likelihoods import Likelihoods
from ogive.scoring.populations import Population, posterior_draws
from ogive.scoring.reliability import model_reliability
from ogive.scoring.score import sum_scores

ALL_LEVELS = "(all)"

_BINS, _STEPS, _NEIGHBOURS = 21, 4, 8
_CANDIDATES = 2_400
# For each of those. The Monte Carlo error is about 0.001; or 0.002 with the fewer, which keep this
# a small part of the time that a large sitting takes to score.
_DRAWS, _FEWER_DRAWS, _LARGE_SITTING = 32, 8, 250_000


def decision_table(rule: Rule, answers: Responses, sums: Integers) -> pd.DataFrame:
    """accuracy, consistency, kappa, too_high and too_low: over all levels, then at each cut."""
    # A fixed seed, so that the same answers give the same figures.
    rng = np.random.default_rng(0)
    by_sum = np.argsort(sums.astype(np.min_scalar_type(int(sums.max()))), kind="stable")
    rows = by_sum[_even_steps(answers.case_weights[by_sum], _CANDIDATES)]
    sample = replace(answers.take(rows), weights=None, frequencies=None)
    draws = _FEWER_DRAWS if rule.name != SUM_SCORE and len(sums) > _LARGE_SITTING else _DRAWS
    owners, theta = _abilities(rule.scale, sample, answers.head_counts.sum(), draws, rng)
    simulated = redraw(rule.scale, sample.take(owners), rng, theta)
    if (fidelity := rule.scale.provenance.fidelity) < 1:
        if rule.name == SUM_SCORE:
            # A sum owes nothing to the slopes. It is just no more reliable than the best score.
            of_sums = np.corrcoef(theta, sum_scores(simulated))[0, 1] ** 2
            fidelity = np.fmin(fidelity * model_reliability(rule.scale, sample) / of_sums, 1.0)
        unseen = rng.normal(0.0, theta.std() * (1 - fidelity) ** 0.5, len(theta))
        theta = theta.mean() + fidelity**0.5 * (theta - theta.mean()) + unseen
    order = theta.argsort()
    true = np.searchsorted(rule.cuts, theta[order], "right")
    given = rule.decide(simulated, rows[owners]).level[order]
    table = {ALL_LEVELS: _agreement(true, given)}
    for k, (level, _) in enumerate(rule.scale.cuts if len(rule.cuts) > 1 else (), start=1):
        table[level] = _agreement((true >= k).astype(int), (given >= k).astype(int))
    return pd.DataFrame(table).T.rename_axis("level").reset_index()


def _even_steps(weights: Floats, count: int) -> Integers:
    """A systematic sample of positions, each as often as its weight demands."""
    totals = weights.cumsum()
    return np.searchsorted(totals, (np.arange(count) + 0.5) * totals[-1] / count)


def _abilities(
    scale: Scale, sample: Responses, people: float, draws: int, rng: np.random.Generator
) -> tuple[Integers, Floats]:
    """Rows of a sample that stands for so many `people`, each with a draw of its ability.

    The draws are made under the normal distribution that fits. A few steps of EM on a histogram
    then reweight them, since the cohorts of exams are often skewed.
    """
    likelihoods, everyone = Likelihoods(scale, sample), np.zeros(sample.n_persons, np.int32)
    heads = np.full(sample.n_persons, min(people / sample.n_persons, 1.0))
    cohort = SurveyDesign.of(replace(sample, frequencies=heads)).by(everyone, 1)
    start = Population(np.array([scale.pooled.values]), everyone)
    prior = start.estimated(likelihoods, cohort, np.ones(1, bool))
    theta = posterior_draws(likelihoods, [prior] * draws, rng).T
    nodes, expected = Group.of("", prior.values[0].tolist(), people).quadrature(4.0, _BINS)
    bins = np.searchsorted((nodes[1:] + nodes[:-1]) / 2, theta)
    weights = np.ones(theta.shape)
    for _ in range(_STEPS):
        weights = (np.bincount(bins.ravel(), weights.ravel(), _BINS) / expected)[bins]
        weights /= weights.sum(axis=1, keepdims=True)
    chosen = _even_steps(weights.ravel(), theta.size)
    return chosen // draws, theta.ravel()[chosen]


def _agreement(true: Integers, given: Integers) -> dict[str, float]:
    consistency = float(
        np.mean([(given[k:] == given[:-k]).mean() for k in range(1, _NEIGHBOURS + 1)])
    )
    by_chance = float(np.square(np.bincount(given) / given.size).sum())
    return {
        "accuracy": float((given == true).mean()),
        "consistency": consistency,
        "kappa": (consistency - by_chance) / (1 - by_chance) if by_chance < 1 else np.nan,
        "too_high": float((given > true).mean()),
        "too_low": float((given < true).mean()),
    }
