"""What the pages say in words about their examples, held against the files and the truth.

Each check runs in the folder of the page's examples, and gets their variables and their output.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from pytest import approx

import ogive


def readme(page):
    assert Path("results/report.html").stat().st_size > 10_000
    assert len(page.graded.persons) == 300
    assert list(page.graded.cuts["sum_score"]) == [26]


def class_test(page):
    marks, questions = pd.read_excel("marks/marks.xlsx", None, engine="openpyxl").values()
    typed = pd.read_excel("examples/class.xlsx", index_col="Name", engine="openpyxl")
    points = (typed[1:] == typed.loc["KEY"].mask(typed.columns == "Q7", "A")).sum(axis=1)
    assert marks.set_index("Name")["points"].to_dict() == points.to_dict()
    assert list(marks["result"] == "pass") == list(points >= 12)
    assert "keyed B, but A looks right" in page.printed and questions["look"].isna().all()


def raters(page):
    table = pd.read_csv("calibration/raters.csv").set_index("rater").dropna(subset="flags")
    assert table["effect"].to_dict() == approx({"Ben": -0.75, "Dara": 0.5}, abs=0.06)
    assert len(pd.read_csv("results/moved.csv")) == 13


def exam(page):
    assert "prefer A to B in Q17" in page.printed
    decisions = pd.read_csv("provisional/decisions.csv").set_index("level")
    assert decisions.loc["pass", "accuracy"] == approx(0.9, abs=0.03)
    assert len(ogive.load("provisional/scale.json").cuts) == 2

    spring, final, bank = (
        ogive.load(f"{folder}/scale.json").items.set_index("item")
        for folder in ("spring", "final", "bank")
    )
    assert spring.loc["Q17", "slope"] < 0 < final.loc["Q17", "slope"]
    assert len([*Path("final/candidates").glob("*.html")]) == 300
    changes = pd.read_csv("final/changes.csv")
    assert (changes["level"] != changes["level_before"]).sum() == 13

    assert len(bank) == 86
    assert list(pd.read_csv("bank/anchors.csv").query("renewed")["item"]) == ["Q10"]
    assert bank.loc["Q10", "difficulty"] < final.loc["Q10", "difficulty"] - 1
    # The autumn's true mean is 0.35 under the spring's.
    assert pd.read_csv("bank/groups.csv")["mean"].item() == approx(-0.35, abs=0.15)
    cuts = pd.read_csv("autumn/cuts.csv")
    assert list(cuts["theta"]) == approx(list(pd.read_csv("final/cuts.csv")["theta"]))
    assert list(cuts["sum_score"]) == list(page.second.cuts["sum_score"]) == [25, 40]
    equated = pd.read_csv("equated/equating.csv").set_index("sum_score")["equated"]
    assert equated[24] < 25.5 < equated[25]


def assessment(page):
    means = page.drawn.means
    assert means["mean"].mean() == approx(500)
    assert np.sqrt((means["sd"] ** 2).mean() + means["mean"].var(ddof=0)) == approx(100, abs=0.2)
    # Girls truly lead by 0.25, 0 and -0.15, where 100 points are about 1.
    gaps = page.gaps.query("statistic == 'mean'").set_index("country")
    truth = pd.Series({"North": 25, "East": 0, "South": -15})
    assert ((gaps["estimate"] - truth).abs() < 2 * gaps["se"]).all()
    assert page.parts.means["mean"].mean() == approx(500, abs=5)
    # The true variances, over that of ability in the first country.
    passages, true = page.reading.passages, np.array([0.2, 0.4, 0.6, 0.9]) / 0.71
    assert ((passages["variance"] - true).abs() < 2.5 * passages["se"]).all()
    by_command = pd.read_csv("tables/estimates.csv").set_index(["country", "statistic"])
    in_python = page.countries.table.set_index(["country", "statistic"])
    for column in "estimate", "se":
        assert by_command[column].to_dict() == approx(in_python[column].to_dict(), rel=1e-4)


def bank(page):
    means = page.bank.groups.set_index("group")["mean"]
    assert (means.idxmin(), means.idxmax()) == ("2021", "2024")
    assert (means.mean(), page.bank.groups["sd"].mean()) == approx((0, 1), abs=1e-6)
    apart = pd.read_csv("bank/residuals.csv").query("not used")
    assert apart[["item", "group"]].to_numpy().tolist() == [["Q001", 2024]]
    old, grown = (
        ogive.load(f"{folder}/scale.json").items.set_index("item")[["slope", "difficulty"]]
        for folder in ("bank", "bank-2025")
    )
    assert len(grown) > len(old)
    pd.testing.assert_frame_equal(grown.loc[old.index], old)


def benchmark(page):
    assert {*ogive.mislabelled(page.scale)["item"]} == {f"q{k}" for k in range(20)}
    full = page.results[80:].drop(columns="model").mean(axis=1)
    summary = ogive.adapt(page.scale, "new.csv", id="model", length=50).persons
    adaptive = np.abs(summary["predicted"].to_numpy() - full).mean()
    assert adaptive == approx(0.035, abs=0.01)
    assert page.test.interval[0] < full[99] < page.test.interval[1]
    assert len(page.questions) == 50
    assert adaptive < (page.shares["predicted"] - full).abs().mean() < 0.05


def compare(page):
    table = page.comparison.table.set_index("model")
    assert (table["aic"].idxmin(), table["bic"].idxmin()) == ("3PL", "2PL")
    assert table["delta_ghp"].max() <= 0.001
    for fit in page.comparison.fits.values():
        assert {*fit.items.query("type == 'CR'")["model"]} == {"2PL"}
    assert Path("results/report.html").exists()
    assert ogive.load("results/3PL/scale.json").item_names == page.fit.scale.item_names


def next_year(page):
    assert list(page.scores["scaled"]) == approx(list(500 + 100 * page.scores["theta"]))
    truth = ogive.load("examples/booklets/truth.json")
    north, south = (
        truth.select(["B7"], group).items["difficulty"].item() for group in ("North", "South")
    )
    drifting = page.linked.anchors.query("drifting")
    assert list(drifting["item"]) == ["B7"]
    assert drifting["shift"].item() == approx(south - north, abs=0.2)

    old, new = (fit.items.set_index("item")["difficulty"] for fit in (page.fit, page.anchored))
    assert list(new[old.index].drop("B7")) == approx(list(old.drop("B7")))
    assert new["B7"] - old["B7"] == approx(south - north, abs=0.2)
    for groups in page.anchored.groups, pd.read_csv("year-2/groups.csv"):
        assert list(groups.iloc[0][["mean", "sd"]]) == approx([-0.4, 1.1], abs=0.1)


def populations(page):
    table = ogive.estimate(page.drawn, by="country", cuts=[1]).table
    row = table.query("country == 'North' and statistic == 'share from 1'")
    figures = ["estimate", "se"]
    assert page.combined[figures].to_numpy() == approx(row[figures].to_numpy())


CLAIMS = {
    "README.md": readme,
    "docs/populations.md": populations,
    "docs/tutorials/assessment.md": assessment,
    "docs/tutorials/bank.md": bank,
    "docs/tutorials/benchmark.md": benchmark,
    "docs/tutorials/compare.md": compare,
    "docs/tutorials/class.md": class_test,
    "docs/tutorials/exam.md": exam,
    "docs/tutorials/raters.md": raters,
    "docs/tutorials/next-year.md": next_year,
}
