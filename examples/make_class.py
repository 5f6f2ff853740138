"""Write examples/class.xlsx: a simulated class test, as a teacher would type it."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

OPTIONS, STUDENTS, QUESTIONS, WRONG_KEY = np.array([*"ABCD"]), 28, 20, 6
FIRST, LAST = ("Ada", "Ben", "Cem", "Dara", "Eli", "Fay", "Gus"), ("Ash", "Birch", "Elm", "Oak")

rng = np.random.default_rng(1)
difficulty, keys = rng.normal(-0.4, 0.7, QUESTIONS), rng.integers(4, size=QUESTIONS)
solved = 1 / (1 + np.exp(-1.3 * (rng.normal(size=(STUDENTS, 1)) - difficulty)))
wrong = rng.random(solved.shape) > 0.2 + 0.8 * solved
chosen = OPTIONS[(keys + wrong * rng.integers(1, 4, wrong.shape)) % 4]
chosen[wrong & (rng.random(wrong.shape) < 0.05)] = ""
keys[WRONG_KEY] = (keys[WRONG_KEY] + 1) % 4

table = pd.DataFrame([OPTIONS[keys], *chosen], columns=[f"Q{k + 1}" for k in range(QUESTIONS)])
table.insert(0, "Name", ["KEY", *map(" ".join, product(FIRST, LAST))])
table.to_excel(Path(__file__).parent / "class.xlsx", index=False)
