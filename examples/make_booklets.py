"""Write examples/booklets: simulated students in three countries, and the true Scale."""

from pathlib import Path

import numpy as np
import pandas as pd

import ogive
from ogive.models.catalogue import family_named
from ogive.scale import Group, Item, Scale

FOLDER = Path(__file__).parent / "booklets"
COUNTRIES = (Group("North", 0.0, 1.0), Group("South", -0.4, 1.1), Group("West", 0.3, 0.9))
SCHOOLS_PER_COUNTRY, STUDENTS_PER_SCHOOL, SHARE_BETWEEN_SCHOOLS = 28, 24, 0.15
BOOKLETS = ("AB", "AC", "AD", "BC", "BD", "CD")

rng = np.random.default_rng(2)
items = []
for block in "ABCD":
    for number, difficulty in enumerate(rng.permutation(np.linspace(-1.4, 1.2, 9)), start=1):
        slope = round(rng.uniform(1.1, 2.1), 2)
        line = (slope, round(-slope * (difficulty + rng.normal(0, 0.15)), 2))
        if number <= 5:
            values = (*line, round(rng.uniform(0.12, 0.28), 2))
            items.append(Item(f"{block}{number}", family_named("3PL"), values, "MC", 4))
        else:
            items.append(Item(f"{block}{number}", family_named("2PL"), line, "CR"))
# One item is harder in the South, so that there is differential item functioning to find.
plain = next(item for item in items if item.name == "B7")
items.append(plain._replace(group="South", values=(plain.values[0], plain.values[1] - 1.5)))
scale = Scale(tuple(items), COUNTRIES)

theta = {}
for country in COUNTRIES:
    schools = rng.normal(0, SHARE_BETWEEN_SCHOOLS**0.5, (SCHOOLS_PER_COUNTRY, 1))
    within = rng.normal(size=(SCHOOLS_PER_COUNTRY, STUDENTS_PER_SCHOOL))
    standard = (schools + (1 - SHARE_BETWEEN_SCHOOLS) ** 0.5 * within).ravel()
    theta[country.name] = country.mean + country.sd * (standard - standard.mean()) / standard.std()

booklets = {name: [f"{block}{k}" for block in name for k in range(1, 10)] for name in BOOKLETS}
data = ogive.simulate(scale, theta=theta, booklets=booklets, seed=1)
answers = data.to_frame().astype("Int8")
school = np.arange(len(answers)) // STUDENTS_PER_SCHOOL
students = {
    "id": [f"S{number:04}" for number in range(1, len(answers) + 1)],
    "booklet": data.column("booklet"),
    "school": school + 101,
    "country": data.column("group"),
    "weight": rng.lognormal(3.0, 0.3, school.max() + 1).round(2)[school],
}
pd.DataFrame(students).join(answers).to_csv(FOLDER / "responses.csv", index=False)
data.files()["items.csv"].to_csv(FOLDER / "items.csv", index=False)
scale.save(FOLDER / "truth.json")
