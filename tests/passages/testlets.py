"""Simulated passages, and their likelihood by brute force. Neither shares code with the engine."""

from itertools import product

import numpy as np
import pandas as pd
from scipy.special import logsumexp

import ogive

THETA = np.linspace(-8, 8, 161)
_PLACES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(81)


def true_scale(variances, size, alone=0, seed=0, mixed=False):
    """Passages of 2PL items; if `mixed`, every third is a 3PL and every fourth has 2 points."""
    rng, count = np.random.default_rng(seed), len(variances) * size
    places = np.arange(count + alone)
    table = pd.DataFrame(
        {
            "item": [f"i{k:03}" for k in places],
            "slope": rng.uniform(0.9, 1.8, len(places)),
            "difficulty": rng.normal(0, 0.8, len(places)),
            "passage": [f"P{k // size}" if k < count else None for k in places],
            "passage_variance": [variances[k // size] if k < count else None for k in places],
        }
    )
    if mixed:
        stepped = places % 4 == 1
        table["guess"] = np.where((places % 3 == 0) & ~stepped, 0.2, np.nan)
        table["step1"] = table["difficulty"].where(stepped) - 0.5
        table["step2"] = table["difficulty"].where(stepped) + 0.5
    return ogive.Scale.from_table(table)


def sheet_of(scale):
    return scale.items[["item", "model", "passage"]]


def answers_to(scale, persons, seed=0, mean=0.0):
    """A table of answers, and the abilities behind it."""
    rng, columns = np.random.default_rng([seed, 1]), {}
    theta = rng.normal(mean, 1, persons)
    effects = {p.name: rng.normal(0, p.variance**0.5, persons) for p in scale.effects}
    for item in scale.entries:
        eta = theta + (effects[item.passage.name] if item.passage else 0)
        below = item.family.probabilities(np.array([item.values]), eta)[0].cumsum(axis=0)
        columns[item.name] = (rng.random(persons) > below[:-1]).sum(axis=0).astype(float)
    return pd.DataFrame(columns), theta


def log_likelihoods(scale, frame, theta=THETA):
    """Persons × abilities, by Gauss-Hermite quadrature over each passage's effect."""
    blocks, total = {}, 0.0
    for item in scale.entries:
        blocks.setdefault(item.passage or item.name, []).append(item)
    for items in blocks.values():
        sd = items[0].passage.variance ** 0.5 if items[0].passage else 0.0
        places, weights = (_PLACES, _WEIGHTS / _WEIGHTS.sum()) if sd else (np.zeros(1), np.ones(1))
        eta, logs = (theta[:, None] + sd * places).ravel(), 0.0
        scores = frame[[item.name for item in items]].fillna(-1).to_numpy(int)
        patterns, which = np.unique(scores, axis=0, return_inverse=True)
        for item, column in zip(items, patterns.T, strict=True):
            curves = item.family.probabilities(np.array([item.values]), eta)[0]
            logs = logs + np.log(np.vstack([curves + 1e-300, np.ones(len(eta))]))[column]
        total += logsumexp(logs.reshape(len(patterns), len(theta), -1), 2, weights)[which.ravel()]
    return total


def person_logliks(scale, frame, groups=0):
    priors = np.log(scale.node_weights(THETA) + 1e-300)[groups]
    return logsumexp(log_likelihoods(scale, frame) + priors, axis=1)


def every_pattern(scale):
    scores = product(*(range(points + 1) for points in scale.points))
    return pd.DataFrame(scores, columns=scale.item_names, dtype=float)
