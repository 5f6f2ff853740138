"""Write the inputs of make.R: every_family.csv as ogive exports it, and simulated answers."""

from pathlib import Path

import numpy as np

import ogive

HERE = Path(__file__).parent

scale = ogive.Scale.from_table(HERE / "every_family.csv")
scale = scale.select(name for name in scale.item_names if name != "heterogeneous")
scale.to_table("mirt").to_csv(HERE / "exported.csv", index=False)
answers = ogive.simulate(scale, 80, seed=1).to_frame()
answers[40:] = answers[40:].mask(np.random.default_rng(2).random(answers[40:].shape) < 0.3)
answers.astype("Int64").to_csv(HERE / "responses.csv", index=False)
