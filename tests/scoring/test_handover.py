"""A Scale that is used again: what it remembers, and names that do not match."""

import numpy as np
import pandas as pd
import pytest
from helpers import run_command
from pandas.testing import assert_frame_equal

import ogive
from ogive import OgiveError, Scale
from ogive.scale import Group
from ogive.scale.entries import Provenance

NAMES = [f"B{k}" for k in range(1, 13)]
PLAIN = Scale.from_table(
    pd.DataFrame({"item": NAMES, "slope": 1.2, "difficulty": np.linspace(-1.5, 1.5, 12)})
)
COUNTRIES = (Group("USA", n=100), Group("KOR", 0.5, n=100))
FREED = Scale(
    (*PLAIN.entries, PLAIN.rescaled(1, -2).entries[0]._replace(group="KOR")),
    COUNTRIES,
    Provenance(left_out=(("B2", "KOR"),)),
)
FULL_CREDIT = Scale((PLAIN.entries[0]._replace(full_credit=2), *PLAIN.entries[1:]))


def answers(n=200, seed=1):
    return ogive.simulate(PLAIN, n, seed=seed).to_frame()


def remembering(scale=PLAIN, **rules):
    return Scale(scale.entries, scale.populations, Provenance(rules))


def theta(*arguments, **keywords):
    return ogive.score(*arguments, method="wle", **keywords)["theta"].tolist()


def close(expected):
    """Scales with other items have other grids."""
    return pytest.approx(expected, abs=1e-5)


def in_korea(frame):
    entries = (FREED.entries[-1]._replace(group=None), *PLAIN.entries[2:])
    return theta(Scale(entries), frame[NAMES])


def test_a_version_that_was_set_aside_is_not_replaced_by_the_shared_one():
    frame = answers().assign(country="kor")
    assert theta(FREED, frame, group="country") == close(in_korea(frame))
    assert "B2" not in FREED.select(group="Kor").item_names
    assert "B2" in FREED.versions("USA")
    with pytest.raises(OgiveError, match="B2 differ between groups"):
        ogive.information(FREED.select("B2"))


@pytest.mark.parametrize("convention", ["ogive", "mirt"])
@pytest.mark.parametrize("names", [["KOR"], ["NA"], ["KOR", "NA"]])
def test_an_item_table_keeps_where_an_item_was_set_aside(tmp_path, convention, names):
    frame = answers(300).assign(country=["USA", "KOR", "NA"] * 100)
    frame.loc[frame["country"].isin(names), "B2"] = 0
    fit = ogive.fit(frame, group="country", freed=dict.fromkeys(names, "B2"), prior=None)
    assert any(f"B2 in {names[0]}" in note for note in fit.notes)
    fit.scale.to_table(convention).to_csv(tmp_path / "items.csv", index=False)
    table = Scale.from_table(tmp_path / "items.csv", convention)
    assert theta(table, frame, group="country") == close(theta(fit))


def test_a_table_on_a_reporting_scale_has_its_people_near_its_items():
    table, frame = PLAIN.rescaled(100, 500).items, answers()
    expected = 500 + 100 * ogive.score(PLAIN, frame)["theta"]
    np.testing.assert_allclose(ogive.score(table, frame)["theta"], expected, atol=0.01)


@pytest.mark.parametrize(
    "how",
    [
        {"item_group": "KOR"},
        {"item_group": "country"},
        {"item_group": ["KOR"] * 200},
        {"item_group": {"KOR*": "KOR"}},
        {"item_group": "KOR_2009=KOR, KOR_2012=kor"},
    ],
)
def test_item_groups_apart_from_groups(how):
    frame = answers().assign(country="KOR", cycle=["KOR_2009", "KOR_2012"] * 100)
    with pytest.raises(OgiveError, match="'KOR_2009' is none of them"):
        ogive.score(FREED, frame, group="cycle")
    assert theta(FREED, frame, group="cycle", **how) == close(in_korea(frame))
    assert theta(FREED, ogive.read(frame, items=NAMES), group="cycle", **how) == close(
        in_korea(frame)
    )


def test_the_calibrations_column_of_groups_decides_the_versions():
    scale = Scale(FREED.entries, COUNTRIES, FREED.provenance._replace(reading={"group": "country"}))
    frame = answers().assign(Country="KOR", sex=["f", "m"] * 100)
    for source in frame, ogive.read(frame):
        for group in None, False, "sex", ["country", "sex"], "country,sex":
            assert theta(scale, source, group=group) == close(in_korea(frame))
    assert [*ogive.score(scale, frame, group="country,sex")["group"][:2]] == ["KOR/f", "KOR/m"]
    with pytest.raises(OgiveError, match="Name the column of groups"):
        ogive.score(scale, answers())
    assert theta(scale, answers(), item_group="shared") == close(theta(PLAIN, answers()))


def test_a_table_knows_only_the_groups_with_versions_of_their_own():
    table, frame = FREED.items, answers().assign(country=["KOR", "USA"] * 100)
    assert theta(table, frame, group="country")[1::2] == close(theta(PLAIN, frame)[1::2])
    for names in ["Korea", "USA"], ["KOR", "KOR_girls"]:
        with pytest.raises(OgiveError, match="none of them"):
            ogive.score(table, frame.assign(country=names * 100), group="country")


def test_full_credit_does_not_depend_on_who_else_is_there():
    frame = answers(450).assign(B1=[0, 1, 2] * 150)
    expected = theta(PLAIN, frame.assign(B1=frame["B1"] // 2))
    weak = frame[1::3]
    for asked in {}, {"full_credit": True}:
        for scale in FULL_CREDIT, FULL_CREDIT.items:
            assert theta(scale, frame, **asked) == close(expected)
            assert theta(scale, weak, **asked) == close(expected[1::3])
            assert theta(scale, ogive.read(weak), **asked) == close(expected[1::3])
            assert theta(scale, frame.iloc[1].to_dict(), **asked) == close(expected[1:2])
    assert theta(FULL_CREDIT, ogive.read(frame, full_credit=True)) == close(expected)
    assert theta(FULL_CREDIT, frame.assign(B1=frame["B1"] // 2), full_credit=False) == close(
        expected
    )
    assert theta(FULL_CREDIT, ogive.read(weak, full_credit=True)) == close(expected[1::3])
    with pytest.raises(OgiveError, match="full_credit=False"):
        ogive.score(FULL_CREDIT, answers(2000))
    simulated = ogive.simulate(FULL_CREDIT, 2000, seed=1)
    assert theta(FULL_CREDIT, simulated) == close(theta(PLAIN, simulated))


def test_without_a_remembered_threshold_full_credit_needs_the_points():
    weak = answers(150).assign(B1=1)
    with pytest.raises(OgiveError, match="does not say what full credit is"):
        ogive.score(PLAIN, weak, full_credit=True)
    sheet = pd.DataFrame({"item": NAMES, "points": [2] + [1] * 11})
    for source in weak, ogive.read(weak):
        found = theta(PLAIN, source, full_credit=True, items=sheet)
        assert found == close(theta(PLAIN, weak.assign(B1=0)))


def test_rules_for_missing_answers_are_remembered_and_can_be_overridden():
    scale = remembering(omitted=["9"], not_reached=["6"], not_reached_as="ignored")
    frame = answers().assign(B1=9, B12=6)
    assert theta(scale, frame) == close(theta(PLAIN, frame.assign(B1=0).drop(columns="B12")))
    assert theta(scale, frame, not_reached_as="wrong") == close(
        theta(PLAIN, frame.assign(B1=0, B12=0))
    )
    assert theta(scale, frame, not_administered=9) == close(theta(PLAIN, frame[NAMES[1:-1]]))
    assert theta(scale, ogive.read(frame, omitted=9, not_reached=6)) == close(theta(scale, frame))


def test_a_code_of_raw_answers_is_not_applied_to_scores():
    scale = remembering(not_administered=["0"], coding="options")
    assert theta(scale, answers()) == close(theta(PLAIN, answers()))


def test_scores_from_one_are_remembered():
    scale = remembering(coding="from-1")
    assert theta(scale, dict.fromkeys(NAMES, 1)) == close(theta(PLAIN, dict.fromkeys(NAMES, 0)))
    with pytest.raises(OgiveError, match="coding='scores'"):
        ogive.score(scale, answers())
    assert theta(scale, answers(), coding="scores") == close(theta(PLAIN, answers()))


def test_anchors_bring_their_rules_and_leave_new_items_in():
    scale = remembering(FULL_CREDIT, omitted=["9"], group="country", weight="w")
    frame = pd.DataFrame({"b01": [1, 1, 9], "new": [0, 1, 2], "country": "X", "w": [1, 2, 3]})
    data = ogive.fit(frame, anchors=scale).data
    assert data.to_frame().to_numpy().tolist() == [[0, 0], [0, 1], [0, 2]]
    assert data.weights.tolist() == [1, 2, 3] and data.group_index is None


def test_a_population_is_never_unweighted_by_oversight():
    frame = answers(400)
    frame["w"] = 1 + frame.sum(axis=1) ** 2
    expected = ogive.plausible_values(PLAIN, frame, weight="w", seed=1).means
    scale = remembering(weight="W")
    for source in frame, ogive.read(frame, items=NAMES):
        assert_frame_equal(ogive.plausible_values(scale, source, seed=1).means, expected)
    for weighted, source in (scale, frame[NAMES]), (remembering(weight="(ndarray)"), frame):
        with pytest.raises(OgiveError, match="had a weight for each person"):
            ogive.reliability(weighted, source)
        unweighted = ogive.reliability(weighted, source, weight="none")
        assert_frame_equal(unweighted, ogive.reliability(PLAIN, frame))
        assert theta(weighted, source) == close(theta(PLAIN, frame))


def test_weights_that_come_later_correct_the_notes():
    data = ogive.read(answers().assign(weight=2.0))
    assert any("No weights" in note for note in data.notes)
    assert not any("No weights" in note for note in ogive.read(data, weight="weight").notes)


@pytest.mark.parametrize("role", ["weight", "frequency"])
@pytest.mark.parametrize("size", [1e-320, 1e308])
def test_weights_out_of_range_are_refused(role, size):
    with pytest.raises(OgiveError, match="rescale the column"):
        ogive.fit(answers().assign(w=size), **{role: "w"})


def test_near_spellings_are_matched_or_refused():
    frame = answers()
    padded = frame.rename(columns=lambda name: f"b{int(name[1:]):02}")
    for source in (
        padded,
        ogive.read(padded),
        padded.reset_index(names="id").melt("id", var_name="item"),
    ):
        assert theta(PLAIN, source) == close(theta(PLAIN, frame))
    suffixed = frame.rename(columns={"B3": "B3_score"})
    for source in suffixed, ogive.read(suffixed):
        with pytest.raises(OgiveError, match="lack the scale's item B3, but have 'B3_score'"):
            ogive.score(PLAIN, source)
        assert theta(PLAIN, source, exclude="B3_score") == close(
            theta(PLAIN, frame.drop(columns="B3"))
        )


def test_only_the_items_asked_for_are_scored():
    frame = answers()
    for source in frame, ogive.read(frame):
        assert theta(PLAIN, source, items=["b1", "B02"]) == close(theta(PLAIN, frame[["B1", "B2"]]))
        assert theta(PLAIN, source, pick="b1*") == close(theta(PLAIN.select("b1*"), frame))
        with pytest.raises(OgiveError, match="No item matches 'B13'"):
            ogive.score(PLAIN, source, items=["B1", "B13"])


def skipping(frame, share):
    return frame.mask(np.random.default_rng(2).random(frame.shape) < share)


@pytest.mark.parametrize(("n_items", "share"), [(12, 0.002), (12, 0.1), (12, 0.35), (3, 0.2)])
def test_scattered_blanks_must_be_explained(n_items, share):
    frame = skipping(answers(400).iloc[:, :n_items], share).dropna(how="all")
    for source in frame, ogive.read(frame):
        for verb in ogive.score, ogive.person_fit:
            with pytest.raises(OgiveError, match="no booklet design"):
                verb(PLAIN, source)
        assert theta(PLAIN, source, blank="omitted") == close(theta(PLAIN, frame.fillna(0)))
        assert theta(remembering(blank="omitted"), source) == close(theta(PLAIN, frame.fillna(0)))
        counts = ogive.score(PLAIN, source, blank="not-administered")["n"]
        assert counts.tolist() == frame.count(axis=1).tolist()
    # The calibration's code for omissions says nothing of a file that does not use it.
    with pytest.raises(OgiveError, match="no booklet design"):
        ogive.score(remembering(omitted=["9"]), frame)


def test_a_fit_asks_about_blanks_only_when_it_scores():
    frame = skipping(answers(400), 0.1)
    fit = ogive.fit(frame)
    assert len(ogive.reliability(fit)) == 1
    with pytest.raises(OgiveError, match="no booklet design"):
        ogive.score(fit)
    assert theta(fit, blank="omitted") == close(theta(fit.scale, frame.fillna(0)))


def test_designs_need_no_word_about_blanks():
    forms = [NAMES[:9], NAMES[4:], NAMES[:4] + NAMES[8:]]
    booklets = ogive.simulate(PLAIN, 300, booklets=forms, seed=1).to_frame()
    short_form = ogive.simulate(PLAIN, 300, booklets=[NAMES, NAMES[:8]], seed=1).to_frame()
    for frame in booklets, skipping(booklets, 0.03), short_form, skipping(answers(), 0.7):
        assert ogive.score(PLAIN, frame)["n"].tolist() == frame.count(axis=1).tolist()
    assert ogive.score(PLAIN, {"B1": 1, "B2": None, "B3": 0})["n"].tolist() == [2]
    for source in booklets, ogive.read(booklets):
        with pytest.raises(OgiveError, match="look like items that were not given"):
            ogive.score(remembering(blank="omitted"), source)


def test_a_simulation_past_the_memory_is_refused(monkeypatch):
    import psutil

    memory = psutil.virtual_memory()._replace(available=10**9)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    with pytest.raises(OgiveError, match="GB of memory"):
        ogive.simulate(PLAIN, 50_000_000)


def test_the_command_and_a_group_named_na(tmp_path, capsys):
    entries = (*PLAIN.entries, FREED.entries[-1]._replace(group="NA"))
    rules = Provenance({"group": "group", "omitted": ["9"], "weight": "w"})
    scale = Scale(entries, (Group("ZA"), Group("NA")), rules)
    scale.save(tmp_path / "scale.json")
    scale.items.to_csv(tmp_path / "table.csv", index=False)
    data = ogive.simulate(scale, 100, seed=1)
    data.save(tmp_path)
    file, out = tmp_path / "responses.csv", tmp_path / "out"
    for source, more in ("table.csv", ["--group", "group"]), ("scale.json", []):
        _, said, _ = run_command(
            capsys, "score", tmp_path / source, file, *more, "--method", "wle", "--out", out
        )
        persons = pd.read_csv(out / "persons.csv", keep_default_na=False)
        assert persons["theta"].tolist() == close(theta(scale, data))
        assert set(persons["group"]) == {"ZA", "NA"}
    said = " ".join(said.split())
    assert "Read as in the calibration, with group='group'" in said
    assert "No reliability is given" in said
    run_command(
        capsys,
        "score",
        tmp_path / "scale.json",
        file,
        "--item-group",
        "ZA",
        "--weight",
        "none",
        "--out",
        out,
    )
    expected = ogive.score(scale.select(group="ZA"), data.to_frame())["theta"]
    np.testing.assert_allclose(pd.read_csv(out / "persons.csv")["theta"], expected, atol=1e-6)
    assert (out / "reliability.csv").exists()
