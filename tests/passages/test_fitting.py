from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import REAL_DATA, needs_real_data, plain_fit, run_command
from passages.testlets import answers_to, person_logliks, sheet_of, true_scale

import ogive
from ogive.engine.covariance.information import Information

MIXED = true_scale([0.3, 1.2, 0.6], 5, alone=3, mixed=True)
TRUTH = true_scale([0.4, 0.8, 1.2, 0.6], 6)
ANSWERS, _ = answers_to(TRUTH, 3000)
SHEET = sheet_of(TRUTH).drop(columns="model")


def codes(result):
    return {finding.code for finding in result.findings}


@pytest.fixture(scope="module")
def fitted():
    return ogive.fit(ANSWERS, items=SHEET)


@pytest.fixture(scope="module")
def mixed():
    """Mixed families in two groups, with weights and gaps."""
    rng = np.random.default_rng(1)
    parts = [answers_to(MIXED, 500, seed, mean)[0] for seed, mean in enumerate((0, 0.5))]
    frame = pd.concat(parts, ignore_index=True)
    frame = frame.mask(rng.random(frame.shape) < 0.05)
    frame = frame.assign(land=np.repeat(["A", "B"], 500), w=np.tile([0.5, 1.5], 500))
    keywords = {"group": "land", "weight": "w", "blank": "not_administered"}
    return frame, plain_fit(frame, items=sheet_of(MIXED), **keywords)


def test_the_likelihood_is_that_of_brute_force_and_at_its_maximum(mixed):
    frame, fit = mixed

    def loglik(scale):
        return frame["w"] @ person_logliks(scale, frame, (frame["land"] == "B").to_numpy(int))

    assert fit.converged
    assert fit.loglik == pytest.approx(best := loglik(fit.scale), abs=0.01)
    for factor in (0.97, 1.03):
        entries = (
            i._replace(passage=i.passage.rescaled(factor)) if i.passage else i
            for i in fit.scale.entries
        )
        assert loglik(replace(fit.scale, entries=tuple(entries))) < best


def test_the_information_is_the_change_of_the_gradient(mixed):
    information = Information(mixed[1].solution)
    free, live = information.solution.free, np.flatnonzero(information.inside)
    steps = 1e-6 * np.eye(len(free))[live]
    gradients = np.array([information.likelihood.at(free + step).gradient for step in steps])
    exact = (information.point.gradient - gradients)[:, live] / 1e-6
    errors = [
        np.linalg.inv(m).diagonal() ** 0.5 for m in (exact, information.matrix()[live][:, live])
    ]
    assert errors[1] == pytest.approx(errors[0], rel=2e-3)


def test_the_persons_scores_are_those_of_brute_force(mixed):
    frame, fit = mixed
    found = Information(fit.solution).cluster_scores(np.arange(len(frame)))
    passages, index = fit.specification.passages, fit.solution.problem.parameters.index
    groups, model = (frame["land"] == "B").to_numpy(int)[::20], fit.specification
    for parameter in (index[0, 0], index[6, 2], index[16, 1], index[5, passages.column]):
        sides = []
        for step in (1e-4, -1e-4):
            values = fit.solution.values + step * (index == parameter)
            entries = model.items_at(values, np.zeros((*index.shape, index.shape[1])))
            sides.append(person_logliks(replace(fit.scale, entries=entries), frame[::20], groups))
        exact = frame["w"].to_numpy()[::20] * (sides[0] - sides[1]) / 2e-4
        assert found[::20, parameter] == pytest.approx(exact, abs=1e-3)


def test_the_variances_are_recovered_within_their_errors(fitted):
    table = fitted.passages
    assert table.columns.tolist() == ["passage", "items", "variance", "se"]
    assert table["items"].tolist() == [6] * 4
    assert ((table["variance"] - TRUTH.passages["variance"]).abs() < 2.5 * table["se"]).all()
    assert table["se"].between(0.03, 0.2).all()
    assert fitted.scale.general_share == pytest.approx(TRUTH.general_share, abs=0.03)
    assert fitted.n_parameters == 48 + 4


def test_a_long_test_has_the_likelihood_of_brute_force():
    truth = true_scale([0.3, 0.1, 0.0, 0.2], 45)
    frame, _ = answers_to(truth, 60)
    fit = ogive.fit(frame, items=sheet_of(truth))
    assert fit.converged
    assert fit.grid.interpolated
    assert fit.loglik == pytest.approx(person_logliks(fit.scale, frame).sum(), abs=0.02)


def test_the_scale_keeps_what_a_fit_without_passages_gives(fitted, tmp_path):
    plain = ogive.fit(ANSWERS, items=SHEET, passages=None)
    assert plain.passages.empty
    fitted.save(tmp_path)
    scale = ogive.load(tmp_path / "scale.json")
    assert scale == fitted.scale
    pd.testing.assert_frame_equal(scale.to_table("mirt"), plain.scale.to_table("mirt"))
    from_table = ogive.Scale.from_table(tmp_path / "items.csv")
    assert from_table.effect_variances == pytest.approx(scale.effect_variances, abs=1e-5)
    assert pd.read_csv(tmp_path / "passages.csv")["se"].notna().all()


def test_a_table_without_those_values_exports_its_marginal_curves():
    theta = np.linspace(-3, 3, 13)
    exported = ogive.Scale.from_table(TRUTH.to_table("mirt"), "mirt")
    assert exported.probabilities(theta) == pytest.approx(TRUTH.probabilities(theta), abs=0.015)


def test_another_attribute_can_be_named(fitted, tmp_path):
    sheet = SHEET.rename(columns={"passage": "facet"})
    assert ogive.fit(ANSWERS, items=sheet).passages.empty
    named = ogive.fit(ANSWERS, items=sheet, passages="facet")
    assert named.loglik == fitted.loglik
    assert ogive.Scale.from_table(named.scale.items).effects == named.scale.effects
    with pytest.raises(ogive.OgiveError, match="topic"):
        ogive.fit(ANSWERS, items=sheet, passages="topic")


def test_an_effect_that_cannot_be_seen_is_not_estimated():
    fit = ogive.fit(ANSWERS, items=SHEET.assign(passage="only"))
    assert fit.passages.empty
    assert "passages-not-seen" in codes(fit)
    assert fit.loglik == ogive.fit(ANSWERS).loglik


def test_anchors_bring_their_variances_and_new_passages_get_theirs(fitted):
    later, theta = answers_to(TRUTH, 3000, seed=5, mean=0.4)
    anchors = fitted.scale.select(TRUTH.item_names[:15]).rescaled(100, 500)
    fit = ogive.fit(later, items=SHEET, anchors=anchors)
    assert fit.passages["variance"][:3].tolist() == pytest.approx(anchors.passages["variance"])
    assert fit.passages["variance"][3] == pytest.approx(6000, abs=2.5 * fit.passages["se"][3])
    assert fit.groups["mean"][0] == pytest.approx(500 + 100 * theta.mean(), abs=6)
    assert fit.groups["sd"][0] == pytest.approx(100, abs=6)


def test_a_trend_without_passages_does_not_jump(fitted):
    later, _ = answers_to(TRUTH, 1000, seed=6, mean=0.4)
    old = ogive.fit(ANSWERS, items=SHEET, passages=None).scale.select(TRUTH.item_names[:12])
    before = ogive.fit(later, items=SHEET, anchors=old, passages=None)
    now = ogive.fit(later, items=SHEET, anchors=old)
    assert now.scale.populations == before.scale.populations
    assert "anchors-without-passages" in codes(now)
    one_of_each = fitted.scale.without_passages().take(range(0, 24, 6))
    assert ogive.fit(later, items=SHEET, anchors=one_of_each).passages.empty
    anchors = fitted.scale.select(TRUTH.item_names[:12])
    off = ogive.fit(later, items=SHEET, anchors=anchors, passages=None)
    assert off.scale.group_values == pytest.approx(before.scale.group_values, abs=0.005)


def test_the_command_takes_and_drops_passages(capsys, tmp_path):
    ANSWERS[:400].to_csv(tmp_path / "answers.csv", index=False)
    SHEET.to_csv(tmp_path / "items.csv", index=False)
    command = "fit", tmp_path / "answers.csv", "--items", tmp_path / "items.csv"
    assert "common variance" in run_command(capsys, *command)[1]
    assert "common variance" not in run_command(capsys, *command, "--passages", "none")[1]


@needs_real_data
def test_pirls_has_the_known_gain_and_reliability():
    folder = REAL_DATA / "pirls2011"
    sheet, frame = pd.read_csv(folder / "items.csv"), pd.read_csv(folder / "responses.csv")
    sheet = sheet[sheet["part_of"].isna()]
    scores = frame[sheet["item"]].replace(9, 0)
    full = (scores == scores.max()).astype(int)
    with_them, without = (plain_fit(full, items=sheet, passages=p) for p in ("auto", None))
    assert with_them.loglik - without.loglik == pytest.approx(175, abs=0.5)
    # Two passages leave the split of their variances open, and with it the reliability.
    one_sided = plain_fit(full, items=sheet.replace({"passage": {"G": None}}))
    assert one_sided.loglik == pytest.approx(with_them.loglik, abs=0.01)
    plain, even, uneven = (
        ogive.reliability(fit)["reliability"][0] for fit in (without, with_them, one_sided)
    )
    assert plain == pytest.approx(0.864, abs=0.001)
    assert 0.80 < even < 0.820 < uneven < 0.83


def test_compare_takes_items_as_independent_unless_asked():
    frame, models = ANSWERS[:500], ["1PL", "2PL"]
    assert ogive.compare(frame, models, items=SHEET).fits["2PL"].passages.empty
    asked = ogive.compare(frame, models, items=SHEET, passages="auto")
    assert asked.table["n_parameters"].tolist() == [25 + 4, 48 + 4]
    assert asked.tests["df"].tolist() == [23]


def test_new_items_join_their_anchors_passage_whatever_the_sheet_calls_it():
    facets = SHEET.rename(columns={"passage": "facet"})
    anchors = ogive.fit(ANSWERS, items=facets, passages="facet").scale.take(range(9))
    relabelled = facets.replace({"facet": {"P1": "P2", "P2": "P1"}})
    table = ogive.fit(answers_to(TRUTH, 500, seed=8)[0], items=relabelled, anchors=anchors).passages
    assert table["passage"].tolist() == ["P0", "P1", "P1 (new)", "P3"]
    assert table["items"].tolist() == [6] * 4


def test_a_users_curve_gives_what_the_same_built_in_one_does():
    def logistic(theta, a, b):
        return 1 / (1 + np.exp(-a * (theta - b)))

    curve = ogive.Curve("mine", logistic, {"a": (0.05, 5, 1), "b": (-5, 5, 0)})
    mine, built_in = (plain_fit(ANSWERS[:600], model, items=SHEET) for model in (curve, "2PL"))
    assert mine.loglik == pytest.approx(built_in.loglik, abs=0.01)
    assert ogive.score(mine)["se"].tolist() == pytest.approx(ogive.score(built_in)["se"], abs=2e-3)
    assert ogive.fit(ANSWERS[:600], curve, items=SHEET).converged


@pytest.mark.parametrize(
    ("sheet", "remedy"),
    [
        (SHEET.assign(passage=SHEET["passage"].mask(SHEET["passage"].duplicated())), "merged"),
        (SHEET.rename(columns={"passage": "Passage ID"}), "'Passage ID'"),
    ],
)
def test_passages_that_a_sheet_fails_to_give_are_not_passed_over(sheet, remedy):
    findings = ogive.fit(ANSWERS[:300], items=sheet).findings
    assert remedy in next(f.advice for f in findings if f.code == "no-passages")
    assert "no-passages" not in codes(ogive.fit(ANSWERS[:300], items=sheet, passages=None))


def test_two_spellings_of_a_passage_are_refused():
    with pytest.raises(ogive.OgiveError, match="'p0' and 'P0' are nearly the same"):
        ogive.fit(ANSWERS[:300], items=SHEET.assign(passage=["p0", *SHEET["passage"][1:]]))
