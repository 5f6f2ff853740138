"""Write examples/bank: the simulated item statistics of five yearly exams."""

from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).parent / "bank"
# Each year's students, and the mean of their ability.
YEARS = {2021: (240, -0.5), 2022: (265, 0.3), 2023: (230, -0.3), 2024: (280, 0.5), 2025: (250, 0.0)}
LENGTH, REUSED = 30, 12
LEAKED_IN, LEAKED_TO = 2024, 0.7

rng = np.random.default_rng(4)
count = LENGTH + (len(YEARS) - 1) * (LENGTH - REUSED)
names = np.array([f"Q{number:03}" for number in range(1, count + 1)])
slope, difficulty = 1.4 * rng.lognormal(0, 0.25, count), rng.normal(-0.1, 0.8, count)
is_open = np.arange(count) % 5 == 4

exams, known = [], 0
for year, (students, mean) in YEARS.items():
    reused = np.sort(rng.choice(known, REUSED, replace=False)) if known else np.zeros(0, int)
    items = np.append(reused, np.arange(known, known + LENGTH - len(reused)))
    known = items[-1] + 1
    guess = np.where(is_open[items], 0.0, 0.22)
    if year == LEAKED_IN:
        guess[difficulty[reused].argmax()] = LEAKED_TO
    theta = rng.normal(mean, 1.0, (students, 1))
    right = guess + (1 - guess) / (1 + np.exp(-slope[items] * (theta - difficulty[items])))
    scores = pd.DataFrame(rng.random(right.shape) < right).astype(int)
    exam = {
        "form": year,
        "item": names[items],
        "type": np.where(is_open[items], "CR", "MC"),
        "n": students,
        "p": scores.mean(),
        "rir": [scores[k].corr(scores.sum(axis=1) - scores[k]) for k in scores],
    }
    exams.append(pd.DataFrame(exam).round(2))

FOLDER.mkdir(exist_ok=True)
pd.concat(exams[:-1]).to_csv(FOLDER / "statistics.csv", index=False)
exams[-1].to_csv(FOLDER / "next-year.csv", index=False)
pd.DataFrame({"item": names[:84:4]}).to_csv(FOLDER / "draft.csv", index=False)
