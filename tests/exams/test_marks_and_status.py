"""Marks, statuses and freed items together, through an exam's cycle. The data are simulated."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ogive

MARKS = {f"Q{k}": ([0, 2], [0, 0.5, 1], [0, 1], [0, 1])[k % 4] for k in range(12)}
WITHDRAWN = {"Q0": "credit-all", "Q1": "dropped"}


def sitting(seed):
    rng = np.random.default_rng(seed)
    chance = 1 / (1 + np.exp(-1.3 * rng.normal(size=300)))
    marks = {name: np.take(own, rng.binomial(len(own) - 1, chance)) for name, own in MARKS.items()}
    return pd.DataFrame(marks).assign(region=["N", "S"] * 150)


def sheet(statuses):
    table = pd.DataFrame({"item": [*MARKS], "status": [statuses.get(n, "scored") for n in MARKS]})
    return table.assign(points=[2 if statuses.get(n) == "credit-all" else None for n in MARKS])


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    fit = ogive.fit(sitting(0), items=sheet(WITHDRAWN), group="region", freed=["Q3"])
    path = tmp_path_factory.mktemp("bank") / "scale.json"
    ogive.grade(fit, cuts=0).scale.save(path)
    return ogive.load(path)


def test_withdrawn_items_come_back_with_their_marks(bank):
    first, second = sitting(0), sitting(1)
    regraded = ogive.regrade(bank, first, sheet({}))
    assert_allclose(regraded.after.persons["sum_score"], first[[*MARKS]].sum(axis=1))
    updated = ogive.update(bank, second).scale
    assert_allclose(ogive.grade(updated, second).persons["sum_score"], second[[*MARKS]].sum(axis=1))
    for scale in regraded.scale, updated:
        items = scale.items.set_index("item").loc[["Q0", "Q1"]]
        assert items["model"].tolist() == ["2PL", "GPCM"]


def test_a_raw_cut_beside_freed_items_holds_in_the_reference_group(bank):
    with pytest.raises(ogive.OgiveError, match=r"reference_form=.*as in the group N"):
        ogive.grade(bank, sitting(0), 8, on="sum-score")
    graded = ogive.grade(bank, sitting(0), 8, on="sum-score", reference_form=[*MARKS])
    form = graded.persons["form"][0]
    assert graded.cuts.set_index("form").loc[form, "expected_score"] == pytest.approx(7.75)


def test_an_anchor_keeps_its_marks_in_a_sitting_that_lacks_one(bank):
    second = sitting(1).replace({"Q5": {0.5: 1}})
    answers = ogive.update(bank, second).calibration.data.to_frame()
    assert_allclose(answers["Q5"], 2 * second["Q5"])
    with pytest.raises(ogive.OgiveError, match="Q4 has the mark 1, but was"):
        ogive.update(bank, second.assign(Q4=[0, 1, 2] * 100))


def test_a_level_that_follows_from_the_marks_is_no_covariate(bank):
    data = sitting(0)
    data["outcome"] = ogive.grade(bank, data).persons["sum_score"] > 8
    notes = ogive.plausible_values(bank, data, seed=1).notes
    assert any("outcome (computed from the answers)" in note for note in notes)


def test_a_sitting_of_scores_leaves_later_marks_as_they_are(bank):
    scores = ogive.simulate(bank.select(group="N"), 200, seed=1).to_frame().assign(region="N")
    updated = ogive.update(bank, scores, coding="scores").scale
    assert ogive.score(updated, {"Q5": 1}, item_group="N")["sum_score"][0] == 1
