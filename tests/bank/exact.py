"""Population statistics, worked out without ogive from every pair of items."""

import numpy as np
import pandas as pd
from scipy.stats import norm

Z = np.linspace(-8, 8, 201)
WEIGHTS = norm.pdf(Z) / norm.pdf(Z).sum()


def items_table(count, seed=0, guess=0.2, slopes=None):
    rng = np.random.default_rng(seed)
    slope = rng.uniform(0.7, 2.4, count) if slopes is None else slopes
    table = {"slope": slope, "difficulty": rng.uniform(-1.5, 1.5, count), "guess": guess}
    return pd.DataFrame(table, index=[f"i{k:03}" for k in range(count)])


def curves(items, theta):
    slope, difficulty, guess = (items[[c]].to_numpy() for c in ("slope", "difficulty", "guess"))
    return guess + (1 - guess) / (1 + np.exp(-slope * (theta - difficulty)))


def moments(right):
    """Proportions correct and the covariance matrix, from items × Z."""
    p = right @ WEIGHTS
    covariance = (right * WEIGHTS) @ right.T - np.outer(p, p)
    np.fill_diagonal(covariance, p * (1 - p))
    return p, covariance


def sitting(form, names, p, covariance, n=10**8):
    variance, with_total, total = covariance.diagonal(), covariance.sum(axis=1), covariance.sum()
    rit = with_total / np.sqrt(variance * total)
    rir = (with_total - variance) / np.sqrt(variance * (total - 2 * with_total + variance))
    biserial = np.sqrt(variance) / norm.pdf(norm.ppf(p))
    kinds = {"rit": rit, "rir": rir, "rbis": rit * biserial, "rbis_rest": rir * biserial}
    return pd.DataFrame({"form": form, "item": names, "n": n, "p": p, **kinds})


def chain(items, means, sds, length=20, shared=6, n=10**8, r="rit", edit=None):
    """Forms f0, f1, … in which each shares items only with the next.

    `edit(form, items)` may change the items as one form has them.
    """
    parts = []
    for k, (mean, sd) in enumerate(zip(means, sds, strict=True)):
        own = items.iloc[k * (length - shared) :][:length].copy()
        if edit:
            edit(f"f{k}", own)
        parts.append(sitting(f"f{k}", own.index, *moments(curves(own, mean + sd * Z)), n))
    table = pd.concat(parts, ignore_index=True)[["form", "item", "n", "p", r]]
    return table.join(items["type"], on="item") if "type" in items else table


MEANS, SDS = [-0.6, 0.3, -0.2, 0.5], [0.8, 1.2, 1.1, 0.9]
ITEMS = items_table(62)


def standard(items=ITEMS, **keywords):
    return chain(items, MEANS, SDS, **keywords)


def largest_error(bank, items=ITEMS):
    columns = ["slope", "difficulty", "guess"]
    found = bank.items.set_index("item").loc[items.index, columns]
    return np.abs(found.to_numpy() - items[columns].to_numpy()).max()
