"""Adaptive tests, live and in bulk, and the predicted share of a whole benchmark."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import REAL_DATA, binary_responses, needs_real_data, run_command

import ogive
from ogive.models.catalogue import MODEL_NAMES

RNG = np.random.default_rng(0)
SLOPES, DIFFICULTIES = RNG.lognormal(0.2, 0.3, 200), RNG.normal(size=200)
TABLE = pd.DataFrame({"slope": SLOPES, "difficulty": DIFFICULTIES})
TABLE = TABLE.assign(item=[f"i{k + 1}" for k in range(200)], content=np.resize([*"AABC"], 200))
BANK = ogive.Scale.from_table(TABLE)


def finished(test, answers):
    while (item := test.next_item()) is not None:
        test.answer(answers[item])
    return test


def test_each_item_is_the_most_informative_at_the_estimate():
    test = ogive.AdaptiveTest(BANK, length=15)
    for score in np.resize([1, 1, 0], 15):
        p = 1 / (1 + np.exp(-SLOPES * (test.theta - DIFFICULTIES)))
        left = pd.Series(SLOPES**2 * p * (1 - p), TABLE["item"]).drop([*test.answers])
        # Items are ranked at abilities a tenth apart.
        assert left[test.next_item()] > 0.95 * left.max()
        test.answer(score)
    assert test.stopped == "length" and len(test.answers) == 15


@pytest.mark.parametrize("model", MODEL_NAMES)
def test_live_and_bulk_agree_with_each_other_and_with_score(model):
    answers = binary_responses(150, SLOPES[:12], DIFFICULTIES[:12], 0.1)
    if model in ("GPCM", "PCM", "GRM", "RSM"):
        answers += answers.sample(frac=1, axis=1, random_state=0).to_numpy()
    scale = ogive.fit(answers, model, options=4).scale
    bulk = ogive.adapt(scale, answers[:4], length=6).persons
    for row in range(4):
        test = finished(ogive.AdaptiveTest(scale, length=6), answers.iloc[row])
        live = [test.theta, test.se, test.predicted, *test.interval]
        columns = ["theta", "se", "predicted", "lower", "upper"]
        assert live == pytest.approx(bulk[columns].iloc[row].tolist(), abs=1e-8)
        assert live == pytest.approx(
            ogive.predict_share(scale, test.answers)[columns].iloc[0].tolist(), abs=1e-4
        )
        assert test.theta == pytest.approx(ogive.score(scale, test.answers)["theta"][0], abs=1e-4)


def test_a_saved_test_goes_on_as_it_would_have(tmp_path):
    answers = binary_responses(2, SLOPES, DIFFICULTIES).iloc[0]
    test = ogive.AdaptiveTest(BANK, 10, balance="content", exposure=0.3)
    for _ in range(4):
        test.answer(answers[test.next_item()])
    test.save(tmp_path / "test.json")
    states = [tmp_path / "test.json", json.loads(json.dumps(test.state, sort_keys=True))]
    asked = [*finished(test, answers).answers]
    for state in states:
        assert [*finished(ogive.AdaptiveTest.resume(BANK, state), answers).answers] == asked
    with pytest.raises(ogive.OgiveError, match="has ended"):
        test.answer(1)
    for score in (2, -1, 0.5, "1", None, np.nan):
        with pytest.raises(ogive.OgiveError, match="one of: 0, 1"):
            ogive.AdaptiveTest(BANK, 10).answer(score)


def test_rules_of_stopping_keep_their_promises():
    precise = ogive.adapt(BANK, n=4000, se=0.35, seed=1)
    assert precise.persons.query("stopped == 'precision'")["se"].between(0.3, 0.35).all()
    assert precise.summary["theta_rmse"] == pytest.approx(precise.summary["mean_se"], rel=0.04)
    persons = ogive.adapt(BANK, n=4000, length=40, min_length=3, cut=0.3, seed=2).persons
    decided = persons.query("stopped == 'decision'")
    assert (decided["passed"] == (decided["true_theta"] >= 0.3)).mean() >= 0.95
    assert persons["n"].min() == 3 and (persons.query("stopped == 'length'")["n"] == 40).all()


def test_confidence_is_that_of_one_side():
    persons = ogive.adapt(BANK, n=500, length=40, cut=0.3, confidence=0.95, seed=2).persons
    decided = persons.query("stopped == 'decision'")
    assert 1.6448 < ((decided["theta"] - 0.3).abs() / decided["se"]).min() < 1.7


def test_more_people_than_memory_holds_are_refused():
    with pytest.raises(ogive.OgiveError, match="--n"):
        ogive.adapt(BANK, n=10**10, length=5)


@pytest.mark.parametrize("aim", ["ability", "share"])
def test_balance_gives_way_only_where_a_content_runs_out(aim):
    answers = binary_responses(3, SLOPES, DIFFICULTIES)
    answers = answers.drop(columns=TABLE.query("content == 'C'")["item"][1:])
    asked = ogive.adapt(BANK, answers, 13, balance="content", aim=aim).answers.merge(TABLE)
    counts = pd.crosstab(asked["person"], asked["content"])
    assert (counts["C"] == 1).all() and (counts["B"] >= 4).all() and (counts["A"] >= 7).all()
    assert len(asked.drop_duplicates(["person", "item"])) == 39


def test_balance_and_exposure_hold_together():
    shares = {"content": {"A": 2, "B": 3, "C": 0}}
    result = ogive.adapt(BANK, n=5000, length=10, balance=shares, exposure=0.25, seed=1)
    asked = result.answers.merge(TABLE)
    assert pd.crosstab(asked["person"], asked["content"]).drop_duplicates().to_dict("list") == {
        "A": [4],
        "B": [6],
    }
    assert not asked.duplicated(["person", "item"]).any()
    assert asked["item"].value_counts().max() / 5000 == result.summary["highest_exposure"] < 0.28


def test_only_scored_items_with_a_stored_answer_are_asked():
    answers = binary_responses(3, SLOPES, DIFFICULTIES).iloc[:, :5]
    answers.iloc[1] = np.nan
    result = ogive.adapt(BANK.with_status({"i1": "pretest"}), answers, length=8)
    assert result.persons["n"].tolist() == [4, 0, 4] and "i1" not in set(result.answers["item"])
    assert result.persons["flag"][1] == "no answers" and np.isnan(result.persons["predicted"][1])


def test_the_predicted_share_is_the_posterior_mean_and_its_interval_covers():
    answers = binary_responses(1500, SLOPES, DIFFICULTIES, seed=3)
    persons, share = ogive.predict_share(BANK, answers.iloc[:, :25]), answers.mean(axis=1)
    theta, x = np.linspace(-6, 6, 241), answers.to_numpy()[:, :25]
    p = 1 / (1 + np.exp(-SLOPES[:, None] * (theta - DIFFICULTIES[:, None])))
    posterior = np.exp(x @ np.log(p[:25]) + (1 - x) @ np.log(1 - p[:25]) - theta**2 / 2)
    exact = (x.sum(axis=1) + posterior @ p[25:].sum(axis=0) / posterior.sum(axis=1)) / 200
    assert persons["predicted"].to_numpy() == pytest.approx(exact, abs=0.002)
    assert 0.93 < share.between(persons["lower"], persons["upper"]).mean() < 0.97
    whole = ogive.predict_share(BANK, answers[:9])
    for column in ("predicted", "lower", "upper"):
        assert whole[column].tolist() == pytest.approx(share[:9].tolist())


def test_factors_of_the_residuals_are_found_only_where_there_are_some(tmp_path):
    rng = np.random.default_rng(1)
    theta, others = rng.normal(size=(400, 1)), rng.normal(size=(400, 2))
    logits = SLOPES * (theta - DIFFICULTIES) + others @ rng.normal(0.3, 0.8, (2, 200))
    answers = pd.DataFrame(
        rng.logistic(size=logits.shape) < logits, columns=TABLE["item"], dtype=int
    )
    plain = ogive.fit(binary_responses(200, SLOPES, DIFFICULTIES), "2PL").scale
    assert not any(plain.provenance.long_test.loadings.values())
    scale = ogive.fit(answers[:200], "2PL").scale
    scale.rescaled(100, 500).save(tmp_path / "scale.json")
    with_them, saved, without = (
        ogive.adapt(each, answers[200:], length=30).summary
        for each in (scale, tmp_path / "scale.json", ogive.Scale(scale.entries))
    )
    assert with_them["share_error"] < 0.85 * without["share_error"]
    assert with_them["share_coverage"] > 0.9 > without["share_coverage"]
    assert saved["share_error"] == pytest.approx(with_them["share_error"], rel=0.02)


def test_the_commands_find_wrong_labels_and_models_beyond_the_calibration(tmp_path, capsys):
    answers = binary_responses(80, SLOPES, DIFFICULTIES, seed=4)
    answers.iloc[:, :10] = 1 - answers.iloc[:, :10]
    ogive.fit(answers, "2PL").scale.save(scale := tmp_path / "scale.json")
    listed = json.loads(run_command(capsys, "mislabelled", scale, "--json")[1])["mislabelled"]
    names = {row["item"] for row in listed}
    assert len(names & set(answers.columns[:10])) >= 9 and len(names) <= 12
    new = binary_responses(3, SLOPES, DIFFICULTIES, theta=np.array([-6.0, 0.0, 6.0]))
    new.iloc[:, 10:90].to_csv(tmp_path / "new.csv", index=False)
    for command, table, options in [
        ("predict-share", "shares", []),
        ("adapt", "adapted", ["--length", 50]),
    ]:
        assert (
            run_command(capsys, command, scale, tmp_path / "new.csv", *options, "--out", tmp_path)[
                0
            ]
            == 0
        )
        flags = pd.read_csv(tmp_path / f"{table}.csv")["flag"].fillna("").tolist()
        assert flags == ["below the calibration", "", "above the calibration"]


@needs_real_data
def test_fifty_questions_of_a_real_benchmark_beat_the_mean_of_fifty_at_random():
    answers = pd.read_csv(REAL_DATA / "language-models" / "ifeval.csv", index_col=0)
    answers = answers.reset_index(drop=True)
    new, share = answers[::4], answers[::4].mean(axis=1)
    scale = ogive.fit(answers.drop(new.index), "2PL").scale
    at_random = np.sqrt(2 / np.pi * share * (1 - share) / 50).mean()
    fixed = ogive.assemble(scale, 50, aim="share").items["item"]
    for persons in (
        ogive.adapt(scale, new, length=50).persons,
        ogive.predict_share(scale, new[fixed]),
    ):
        assert (persons["predicted"] - share).abs().mean() < 0.65 * at_random


def test_points_are_what_the_items_are_worth():
    worth = np.resize([1.0, 3.0], 200)
    scale = ogive.Scale(
        tuple(
            item._replace(attributes=(("worth", w),))
            for item, w in zip(BANK.entries, worth, strict=True)
        )
    )
    answers = binary_responses(500, SLOPES, DIFFICULTIES, seed=5)
    result = ogive.adapt(scale, answers * worth, length=20)
    test = finished(ogive.AdaptiveTest(scale, 20), (answers * worth).iloc[0])
    assert test.predicted == pytest.approx(result.persons["predicted"][0])
    assert result.persons["full_share"].tolist() == pytest.approx(answers @ worth / worth.sum())
    assert 0.92 < result.summary["share_coverage"] < 0.98
    form = ogive.assemble(scale, 6, at=0, blueprint={"points": 16}).items["item"]
    assert pd.Series(worth, TABLE["item"])[form].sum() == 16


@needs_real_data
@pytest.mark.filterwarnings("ignore:θ and the sum score disagree")
def test_intervals_hold_where_theta_is_not_the_share_and_for_stronger_models():
    for name, strongest in ("sst2", False), ("gsm", True):
        answers = pd.read_csv(REAL_DATA / "language-models" / f"{name}.csv", index_col=0)
        answers = answers.reset_index(drop=True)
        new = answers.loc[answers.mean(axis=1).nlargest(20).index] if strongest else answers[::4]
        result = ogive.adapt(ogive.fit(answers.drop(new.index), "1PL"), new, length=50)
        assert result.summary["share_coverage"] >= 0.85 and result.summary["share_error"] < 0.035


def test_loadings_of_the_last_release_are_not_taken_for_factors(tmp_path):
    BANK.save(path := tmp_path / "scale.json")
    content = json.loads(path.read_text("utf-8"))
    content["provenance"]["long_test"] = [[0.1, 0.9], dict.fromkeys(BANK.item_names, (0.2, 0.1))]
    path.write_text(json.dumps(content), "utf-8")
    answers = binary_responses(5, SLOPES, DIFFICULTIES).iloc[:, :30]
    old, plain = (ogive.predict_share(scale, answers)["predicted"] for scale in (path, BANK))
    assert old.tolist() == pytest.approx(plain.tolist())
