"""How often shuffled forms are refused when nothing explains them, and how often one form is.

python -m benchmarks.validation.orders
"""

import numpy as np
import pandas as pd

import ogive

LETTERS, RUNS = np.array(list("ABCD")), 50


def is_refused(table, **keywords):
    try:
        ogive.read(table, **keywords)
    except ogive.OgiveError:
        return True
    return False


def run(rng, n, k):
    """Two groups 2 SDs apart on one form; then equal groups on two or three shuffled forms."""
    key, slopes, difficulties = (
        rng.integers(4, size=k),
        rng.uniform(0.6, 2, k),
        rng.normal(-0.5, 1, k),
    )
    liking, change = rng.normal(0, 1, (k, 3)), rng.normal(0, 0.4, (k, 3))

    def answers(theta):
        right = rng.random((n, k)) < 1 / (1 + np.exp(-slopes * (theta[:, None] - difficulties)))
        pull = liking + theta[:, None, None] * change + rng.gumbel(size=(n, k, 3))
        return np.where(right, key, (key + 1 + pull.argmax(axis=2)) % 4)

    def refusals(chosen, keys, groups):
        raw, group = pd.DataFrame(LETTERS[chosen]).add_prefix("Q"), [f"g{g}" for g in groups]
        scored = pd.DataFrame(1 * (chosen == keys)).add_prefix("Q").assign(set=group)
        how = {"key": "".join(LETTERS[key])}
        return is_refused(raw.assign(set=group), **how), is_refused(raw, **how), is_refused(scored)

    groups, forms = rng.integers(2, size=n), rng.integers(rng.choice([2, 3]), size=n)
    orders = np.array([np.arange(k), rng.permutation(k), rng.permutation(k)])[forms]
    shuffled = np.take_along_axis(answers(rng.normal(size=n)), orders, axis=1)
    return [
        *refusals(shuffled, key[orders], forms),
        any(refusals(answers(rng.normal(size=n) + 2 * groups - 1), key, groups)),
    ]


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    print("persons, items: raw with a column, raw without, scored with a column, one form")
    for n, k in (40, 30), (120, 12), (120, 30), (400, 30), (400, 60):
        print(n, k, np.mean([run(rng, n, k) for _ in range(RUNS)], axis=0))
