"""Write the simulated files of assessment/: python examples/make_assessment.py."""

from pathlib import Path

import numpy as np
import pandas as pd

FOLDER = Path(__file__).parent / "assessment"
COUNTRIES = {"North": 0.4, "East": 0.0, "South": -0.5}
SCHOOLS, SIZE, ITEMS = 40, 16, 36

rng = np.random.default_rng(2027)
school = np.arange(len(COUNTRIES) * SCHOOLS).repeat(SIZE)
n, country = len(school), school // SCHOOLS
girl, books = rng.integers(0, 2, n), rng.integers(1, 6, n)
level = np.array([*COUNTRIES.values()])[country] + rng.normal(0, 0.35, school.max() + 1)[school]
level += 0.2 * (books - 3) + np.array([0.25, 0.0, -0.15])[country] * (girl - 0.5)
theta = (level + rng.normal(0, 0.7, n))[:, None] + rng.normal(0, 0.35, (n, 2))

item = np.arange(ITEMS)
keys, names = rng.integers(1, 5, ITEMS), [f"M{k + 1:02}" for k in item]
logits = rng.uniform(1.0, 2.2, ITEMS) * (theta[:, item % 2] - rng.normal(0, 0.9, ITEMS))
guessed = rng.integers(1, 5, logits.shape)
cells = np.where(rng.logistic(size=logits.shape) < logits, keys, guessed).astype(float)
cells[(cells != keys) & (rng.random(cells.shape) < 0.05)] = 9
# Each booklet has two of three blocks, and some students run out of time.
booklet = np.arange(n) % 3
position = (item - 12 * booklet[:, None]) % ITEMS
cells[position >= 24 - rng.integers(1, 4, (n, 1)) * (rng.random((n, 1)) < 0.08)] = 6
cells[position >= 24] = np.nan

ids = pd.DataFrame({"IDSTUD": 10_001 + np.arange(n)})
students = ids.assign(
    country=np.array([*COUNTRIES])[country],
    IDSCHOOL=school + 1,
    IDBOOK=booklet + 1,
    TOTWGT=rng.integers(10, 40, school.max() + 1)[school],
    JKZONE=school % SCHOOLS // 2 + 1,
    JKREP=school % 2,
)
files = {
    "responses": students.join(pd.DataFrame(cells, columns=names).astype("Int64")),
    "background": ids.assign(
        sex=np.where(girl, "girl", "boy"),
        books=pd.Series(books, dtype="Int64").mask(rng.random(n) < 0.04),
    ),
    "items": pd.DataFrame({"item": names, "type": "MC", "options": 4, "key": keys}).assign(
        content=np.where(item % 2, "Geometry", "Number")
    ),
}
# The same students read four texts, each of which suits some of them better than others.
text = np.arange(24) // 6
suits = rng.normal(size=(n, 4)) * np.sqrt([0.2, 0.4, 0.6, 0.9])
reading = (level + rng.normal(0, 0.7, n))[:, None] + suits[:, text]
right = rng.logistic(size=reading.shape) < rng.uniform(1, 2, 24) * (
    reading - rng.normal(0, 0.8, 24)
)
questions = [f"R{k + 1:02}" for k in range(24)]
texts = np.array(["Bees", "Moon", "River", "Storm"])[text]
files["reading"] = students.join(pd.DataFrame(right.astype(int), columns=questions))
files["reading-items"] = pd.DataFrame({"item": questions, "passage": texts})
FOLDER.mkdir(exist_ok=True)
for name, table in files.items():
    table.to_csv(FOLDER / f"{name}.csv", index=False)
