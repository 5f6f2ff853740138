"""Times scoring by theta-irt or Python's mirt: python score.py FOLDER METHOD PERSONS PEER.

FOLDER holds catsim.csv and scores.bin, as benchmarks/scoring.py writes them.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

CHECKED = 500


def scorer_of_theta(items, method):
    from theta.score import score

    parameters = [items[letter].to_numpy() for letter in "abcd"]
    return lambda scores: score(scores, *parameters, method=method)[0]


def scorer_of_mirt(items, method):
    import mirt

    columns = {"discrimination": "a", "difficulty": "b"}
    model = mirt.TwoParameterLogistic(len(items))
    if items["c"].any():
        model, columns["guessing"] = mirt.ThreeParameterLogistic(len(items)), "c"
    model.set_parameters(**{name: items[letter].to_numpy() for name, letter in columns.items()})
    model._is_fitted = True
    return lambda scores: mirt.fscores(model, scores, method=method, n_jobs=-1).theta


def main(folder, method, persons, peer):
    items = pd.read_csv(Path(folder, "catsim.csv"))
    scores = np.fromfile(Path(folder, "scores.bin"), np.int8).reshape(-1, len(items))[
        : int(persons)
    ]
    scores = np.where(scores < 0, np.nan, scores) if peer == "theta" else scores.astype(int)
    score = {"theta": scorer_of_theta, "mirt": scorer_of_mirt}[peer](items, method.upper())
    # JAX compiles for each shape of data; mirt has only its imports to get over.
    score(scores if peer == "theta" else scores[:100])
    times = []
    while sum(times) < 1.0:
        began = time.perf_counter()
        theta = np.ravel(score(scores))
        times.append(time.perf_counter() - began)
    print(json.dumps({"seconds": np.median(times), "theta": theta[:CHECKED].tolist()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
