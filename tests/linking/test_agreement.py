"""The check of a Scale against answers, sheets and other Scales, and θ against the sum."""

import itertools
import json
import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import REAL_DATA, binary_responses, run_command

import ogive
from ogive.errors import MismatchWarning

NAMES = [f"Q{k}" for k in range(1, 31)]
SLOPE, DIFFICULTY = np.tile([0.9, 1.2, 1.5], 10), np.linspace(-1.8, 1.8, 30)
pytestmark = pytest.mark.filterwarnings("error::ogive.errors.MismatchWarning")


def answers(seed, difficulty=DIFFICULTY, n=400, mean=0.0, slope=SLOPE, guess=0.0):
    theta = np.random.default_rng([seed, 1]).normal(mean, 1, n)
    right = binary_responses(n, slope, difficulty, guess, seed=seed, theta=theta)
    return pd.DataFrame(np.asarray(right, int), columns=NAMES)


OTHER = answers(2, np.random.default_rng(0).permutation(DIFFICULTY))
LEAKED = answers(3, DIFFICULTY - np.arange(30) % 2 * 1.2 / SLOPE)


def p_and_r(frame):
    rit = frame.corrwith(frame.sum(axis=1)).to_numpy()
    return pd.DataFrame({"item": NAMES, "n": len(frame), "p": frame.mean().to_numpy(), "rit": rit})


VERBS = {
    "score": ogive.score,
    "reliability": ogive.reliability,
    "person_fit": ogive.person_fit,
    "predict_share": ogive.predict_share,
    "plausible_values": ogive.plausible_values,
    "grade": lambda scale, data, **more: ogive.grade(scale, data, {"pass": "50%"}, **more),
    "update": ogive.update,
    "update by p": lambda scale, data, **more: ogive.update(scale, p_and_r(data), **more),
    "fit": lambda scale, data, **more: ogive.fit(data, anchors=scale, **more),
    "link": lambda scale, data, **more: ogive.link(scale, ogive.fit(data), **more),
}


@pytest.fixture(scope="module")
def scale():
    return ogive.fit(answers(1)).scale


def said_first(verb, *arguments, **keywords):
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = verb(*arguments, **keywords)
    found = [warning.message for warning in caught if warning.category is MismatchWarning]
    return next(iter(found or getattr(result, "findings", ())), None)


@pytest.mark.parametrize("verb", VERBS)
def test_every_verb_refuses_other_items_and_reports_two_camps(scale, verb):
    with pytest.raises(ogive.OgiveError, match=r"other items under the same names.*allow_mismatch"):
        VERBS[verb](scale, OTHER)
    assert said_first(VERBS[verb], scale, OTHER, allow_mismatch=True).code == "mismatch"
    assert said_first(VERBS[verb], scale, LEAKED).code == "two-camps"
    sound = said_first(VERBS[verb], scale, answers(4, mean=-1.5))
    assert getattr(sound, "code", "") not in ("mismatch", "two-camps", "poor-agreement")


def test_two_camps_are_named_and_get_no_all_clear(scale):
    linked, updated = ogive.link(scale, ogive.fit(LEAKED)), ogive.update(scale, LEAKED)
    assert linked.findings[0].items == tuple(NAMES[1::2])
    assert "no-drift" not in [finding.code for finding in linked.findings]
    assert "do not agree" in updated.headline()


def test_diagnostics_examine_a_mismatch(scale):
    with pytest.warns(MismatchWarning, match="does not describe"):
        assert len(ogive.item_fit(scale, OTHER)) == 30


def test_a_score_does_not_depend_on_the_check(scale):
    with pytest.warns(MismatchWarning):
        among = ogive.score(scale, LEAKED)[:5]
    pd.testing.assert_frame_equal(among, ogive.score(scale, LEAKED[:5]))


def test_adaptive_answers_pass(scale):
    rng, rows = np.random.default_rng(5), []
    for theta in rng.normal(0, 1, 150):
        test = ogive.AdaptiveTest(scale, 8)
        while item := test.next_item():
            k = NAMES.index(item)
            test.answer(int(rng.logistic() < SLOPE[k] * (theta - DIFFICULTY[k])))
        rows.append(test.answers)
    assert ogive.score(scale, pd.DataFrame(rows), blank="not-administered")["n"].eq(8).all()


def test_rows_count_by_their_frequency(scale):
    few = OTHER[:40].assign(people=5)
    with pytest.raises(ogive.OgiveError, match="does not describe"):
        ogive.plausible_values(scale, few, frequency="people")


@pytest.mark.skipif(not REAL_DATA.exists(), reason="needs the real data")
def test_real_countries_pass():
    warnings.simplefilter("ignore", MismatchWarning)
    folder = REAL_DATA / "pirls2011"
    reading = {"items": folder / "items.csv", "omitted": 9}
    countries = [rows for _, rows in pd.read_csv(folder / "responses.csv").groupby("country")]
    fits = [ogive.fit(rows, **reading) for rows in countries]
    for (first, _), (second, rows) in itertools.permutations(zip(fits, countries, strict=True), 2):
        assert ogive.score(first, rows, **reading)["theta"].notna().all()
        assert 0 < ogive.link(first, second).link_error < 0.5


def test_an_anchored_fit_passes_its_doubt_on_to_its_results(scale):
    fit = ogive.fit(LEAKED, anchors=scale)
    for result in ogive.grade(fit, cuts={"pass": "50%"}), ogive.plausible_values(fit):
        assert result.findings[0].code == "two-camps"
    with pytest.warns(MismatchWarning, match="two camps"):
        ogive.score(fit)


def test_one_group_does_not_renew_an_item_for_the_others():
    three = pd.concat([answers(k).assign(country=name) for k, name in enumerate("ABC", 5)])
    bank = ogive.fit(three, group="country", freed={"A": ["Q1"]}).scale
    new = answers(9, DIFFICULTY + 1.5 * (np.arange(30) == 14)).assign(country="D")
    with pytest.raises(ogive.OgiveError, match=r"change it for A, B, C too.*'D': \['Q15'\]"):
        ogive.update(bank, new, item_group="shared")
    grown = ogive.update(bank, new, item_group="shared", freed={"D": ["Q15"]}).scale
    before, kept, apart = (
        each.select(["Q15"], group).items["difficulty"][0]
        for each, group in [(bank, "B"), (grown, "B"), (grown, "D")]
    )
    assert kept == before and apart > before + 1


def test_a_sheet_with_other_ids_or_points_is_refused():
    sheet = pd.DataFrame({"item": NAMES, "bank_id": [f"B{k}" for k in range(30)], "points": 1})
    old, new = answers(1), answers(4)
    old["Q1"] += old["Q2"]
    sheet.loc[0, "points"] = 2
    bank = ogive.fit(old, items=sheet).scale
    moved = sheet.assign(bank_id=sheet["bank_id"].replace("B4", "B99"))
    for verb in "score", "update", "fit", "grade":
        with pytest.raises(ogive.OgiveError, match="Q5 has the ID B99, and on the Scale B4"):
            VERBS[verb](bank, new, items=moved)
        with pytest.raises(ogive.OgiveError, match="Q1 has 1, and on the Scale 2"):
            VERBS[verb](bank, new, items=sheet.assign(points=1))
    with pytest.raises(ogive.OgiveError, match="B99"):
        ogive.link(bank, ogive.fit(old, items=moved))
    assert len(ogive.score(bank, old, items=sheet.assign(position=range(30, 0, -1)))) == 400


def test_an_adaptive_test_resumes_on_its_own_scale_alone(scale, tmp_path):
    test = ogive.AdaptiveTest(scale, 10)
    test.answer(1)
    scale.save(tmp_path / "scale.json")
    state = json.loads(json.dumps(test.state))
    assert ogive.AdaptiveTest.resume(tmp_path / "scale.json", state).theta == test.theta
    with pytest.raises(ogive.OgiveError, match="begun on another Scale"):
        ogive.AdaptiveTest.resume(scale.rescaled(1.0, 0.3), state)
    del state["scale"]
    assert ogive.AdaptiveTest.resume(scale, state).theta == test.theta


@pytest.mark.parametrize(
    "command", ["score", "plausible", "update", "predict-share", "fit", "persons"]
)
def test_the_commands_refuse_and_can_be_overruled(scale, command, tmp_path, capsys):
    scale.save(saved := tmp_path / "scale.json")
    OTHER.to_csv(file := tmp_path / "other.csv", index=False)
    option = {"fit": "--anchors", "persons": "--scale"}.get(command)
    arguments = (command, file, option, saved) if option else (command, saved, file)
    code, _, error = run_command(capsys, *arguments)
    assert code == 2 and "--allow-mismatch" in error
    with warnings.catch_warnings(record=True, action="always") as caught:
        code, output, _ = run_command(capsys, *arguments, "--allow-mismatch")
    assert code == 0 and "does not describe" in output + str([w.message for w in caught])


def test_where_theta_runs_against_the_sum_it_is_said_and_sums_are_refused():
    signs = np.where(np.arange(30) % 3, 1, -1)
    data = answers(6, slope=SLOPE * signs)
    fit = ogive.fit(data)
    assert fit.findings[0].code == said_first(ogive.score, fit).code == "theta-against-sum"
    for verb in (
        ogive.sum_score_table,
        ogive.mislabelled,
        lambda fit: ogive.grade(fit, cuts={"pass": "50%"}),
        lambda fit: ogive.equate(fit, fit, "observed-score"),
        lambda fit: ogive.AdaptiveTest(fit, cut=0.0),
    ):
        with pytest.raises(ogive.OgiveError, match="θ and the sum score disagree"):
            verb(fit)
    for remedy in ogive.fit(data, "Rasch"), ogive.fit(abs(data - (signs < 0))):
        assert ogive.sum_score_table(remedy)["theta"].is_monotonic_increasing


def test_one_wrong_label_is_still_listed():
    data = answers(7).assign(Q9=lambda frame: 1 - frame["Q9"])
    assert ogive.mislabelled(ogive.fit(data))["item"].tolist() == ["Q9"]


@pytest.mark.parametrize(
    ("before", "now", "is_refused"),
    [
        ("WIS-{}4", "WIS-{}7", True),
        ("4711{:02}", "5822{:02}", True),
        ("Wat is {} + 1000?", "Hoeveel is {} + 1000?", False),
        ("{}", "{}", False),
        ("2023-A{:02}", "2024-B{:02}", False),
        ("0.{}1", "0.{}3", False),
        ("15{:02}", "29{:02}", False),
        ("2023-01-{:02}", "2024-03-{:02}", False),
    ],
)
def test_ids_show_by_their_contents(before, now, is_refused):
    table, places = answers(1), range(1, 31)
    old = pd.DataFrame({"item": NAMES, "kenmerk": map(before.format, places)})
    new = old.assign(kenmerk=[*map(now.format, places[::-1])])
    bank = ogive.fit(table, items=old).scale
    if is_refused:
        with pytest.raises(ogive.OgiveError, match=f"Q1 has the ID {now.format(30)}"):
            ogive.score(bank, table, items=new)
        new = new.rename(columns={"kenmerk": "ander"})
    assert ogive.score(bank, table, items=new).equals(ogive.score(bank, table, items=old))
