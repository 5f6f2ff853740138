"""The check of a Scale against simulated answers: python -m benchmarks.validation.agreement [RUNS].

Each Scale is fitted to as many people as then meet it. A fit serves for ten samples.
"""

import sys
import warnings
from collections import Counter

import numpy as np
import pandas as pd

import ogive
from benchmarks.harness import print_table

VERDICTS = ("refused", "two-camps", "poor-agreement", "passed")


def draw_items(rng, count, guess):
    return rng.lognormal(0.1, 0.3, count), rng.normal(0, 1, count), guess


def answers(rng, items, n, mean=0.0, easier=0.0):
    slope, difficulty, guess = items
    logits = slope * (rng.normal(mean, 1, (n, 1)) - difficulty) + easier
    right = rng.random(logits.shape) < guess + (1 - guess) / (1 + np.exp(-logits))
    return pd.DataFrame(right.astype(int)).add_prefix("Q")


def shifted_key(rng, items, n):
    """Of four options. Where two neighbours have one key, the item is still marked rightly."""
    right, key = answers(rng, items, n), rng.integers(4, size=len(items[0]))
    chosen = np.where(right, key, (key + rng.integers(1, 4, right.shape)) % 4)
    return pd.DataFrame(chosen == np.roll(key, 1), columns=right.columns).astype(int)


CASES = {
    "unrelated test": lambda rng, i, n: answers(rng, draw_items(rng, len(i[0]), i[2]), n),
    "shifted key": shifted_key,
    "same test": answers,
    "2 SD weaker": lambda rng, i, n: answers(rng, i, n, -2.0),
    "2 SD abler": lambda rng, i, n: answers(rng, i, n, 2.0),
    "items vary by 0.3": lambda rng, i, n: answers(rng, i, n, -0.5, rng.normal(0, 0.3, len(i[0]))),
    "half leaked by 1.2": lambda rng, i, n: answers(rng, i, n, 0, np.arange(len(i[0])) % 2 * 1.2),
}


def verdict(scale, sample):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            ogive.score(scale, sample)
        except ogive.OgiveError:
            return "refused"
    said = [getattr(warning.message, "code", "") for warning in caught]
    return next((code for code in VERDICTS if code in said), "passed")


def rows(runs):
    rng = np.random.default_rng(1)
    for count, n in (20, 100), (20, 1000), (60, 300):
        counts = {case: Counter() for case in CASES}
        for run in range(runs // 10):
            # Two of the four are wrong models.
            guess, model = ((0, "2PL"), (0.2, "3PL"), (0.2, "2PL"), (0.2, "Rasch"))[run % 4]
            items = draw_items(rng, count, guess)
            scale = ogive.fit(answers(rng, items, n), model).scale
            for case, draw in CASES.items():
                counts[case].update(verdict(scale, draw(rng, items, n)) for _ in range(10))
        for case, found in counts.items():
            yield {"items": count, "people": n, "answers": case, **{v: found[v] for v in VERDICTS}}


if __name__ == "__main__":
    print_table("Verdicts", [*rows(int(sys.argv[1]) if sys.argv[1:] else 1000)])
