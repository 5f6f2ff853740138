"""Draws the README's picture from the simulated example: python docs/images/item_curves.py."""

from pathlib import Path

from matplotlib.figure import Figure

import ogive

HERE = Path(__file__).parent
EXAMPLE = HERE.parents[1] / "examples" / "booklets"

comparison = ogive.compare(
    EXAMPLE / "responses.csv", ["2PL", "3PL"], items=EXAMPLE / "items.csv", options=4
)
by_country = ogive.fit(
    EXAMPLE / "responses.csv", items=EXAMPLE / "items.csv", group="country", freed={"South": ["B7"]}
)
rmsd = comparison.item_rmsd.pivot(index="item", columns="model", values="rmsd")
guessed = (rmsd["2PL"] - rmsd["3PL"]).idxmax()

figure = Figure(figsize=(11, 3.5), layout="constrained")
models, groups, test = figure.subplots(1, 3)
ogive.plot.model_curves(comparison, guessed, ax=models).set_title(
    f"Item {guessed} under two models"
)
ogive.plot.item_curve(by_country, "B7", ax=groups).set_title("Item B7 differs in one country")
ogive.plot.test_information(comparison.fits["3PL"], typical=True, ax=test)
test.set_title("Information of the average booklet")
figure.get_layout_engine().set(wspace=0.06)
figure.savefig(HERE / "item-curves.png", dpi=150)
