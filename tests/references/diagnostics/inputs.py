"""Write the simulated answers that make.R reads."""

from pathlib import Path

import numpy as np
import pandas as pd

import ogive

HERE = Path(__file__).parent
rng = np.random.default_rng(6)

binary = pd.DataFrame(
    {
        "item": [f"b{k}" for k in range(1, 13)],
        "slope": rng.uniform(0.8, 2.2, 12),
        "difficulty": np.linspace(-1.8, 1.8, 12),
        "guess": [0.0, 0.2] * 6,
    }
)
stepped = pd.DataFrame(
    {
        "item": ["p1", "p2", "p3"],
        "slope": [0.9, 1.3, 0.7],
        "step1": [-0.8, 0.2, -1.0],
        "step2": [0.5, -0.1, 0.1],
        "step3": [np.nan, np.nan, 0.9],
    }
)
mixed = pd.concat([binary[::2], stepped])
groups = pd.DataFrame({"group": ["1", "2"], "mean": [0.0, -0.6], "sd": [1.0, 1.2]})

for name, items in (("binary", binary), ("mixed", mixed)):
    answers = ogive.simulate(ogive.Scale.from_table(items), 700, seed=1).to_frame()
    answers.astype(int).to_csv(HERE / f"{name}.csv", index=False)

names = [*mixed["item"]]
booklets = [names[:7], names[2:], names[:3] + names[5:]]
data = ogive.simulate(ogive.Scale.from_table(mixed, groups=groups), 900, booklets=booklets, seed=2)
answers = data.to_frame().astype("Int64")
answers["group"], answers["weight"] = data.groups + 1, rng.integers(1, 5, data.n_persons)
answers.to_csv(HERE / "booklets.csv", index=False)
