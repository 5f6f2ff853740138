"""Assembled forms, against brute force and against checks that share no code with them."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from helpers import run_command

import ogive


def pool(count, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "item": [f"i{k}" for k in range(count)],
            "slope": rng.lognormal(0.2, 0.3, count),
            "difficulty": rng.normal(size=count),
            "content": np.resize(["Number", "Algebra", "Data"], count),
            "time": rng.integers(1, 5, count),
            "passage": [f"P{k // 2}" if k < count // 3 // 2 * 2 else None for k in range(count)],
        },
        index=[f"i{k}" for k in range(count)],
    )


def scale_of(table):
    return ogive.Scale.from_table(table, attributes=["time"])


def curves(table, at):
    slope, difficulty = table[["slope", "difficulty"]].to_numpy().T[:, :, None]
    p = 1 / (1 + np.exp(-slope * (np.array(at) - difficulty)))
    return slope**2 * p * (1 - p), p


def forms_of(result):
    return [set(own) for _, own in result.items.groupby("form")["item"]]


def test_of_enemies_by_attribute_a_form_has_one():
    table = pool(12).assign(slope=[3.0] * 4 + [1.0] * 8, difficulty=0.0)
    result = ogive.assemble(scale_of(table), 4, at=[0], blueprint={"enemies": "passage"})
    (form,) = forms_of(result)
    assert len(form & {"i0", "i1"}) == len(form & {"i2", "i3"}) == 1


@pytest.mark.parametrize(("seed", "forms", "overlap"), [(0, 1, 0), (1, 2, 0), (2, 2, 1), (3, 3, 2)])
def test_small_pools_give_the_optimum_of_brute_force(seed, forms, overlap):
    table, at = pool(12, seed), [-1, 1]
    blueprint = {"content": {"Number": (1, 2)}, "time": (None, 11), "together": "passage"}
    blueprint |= {"enemies": [["i5", "i6"]], "barred": "i11", "overlap": overlap}
    information, values = curves(table, at)[0], {}
    for rows in map(set, combinations(range(11), 4)):
        is_whole = (0 in rows) == (1 in rows) and (2 in rows) == (3 in rows)
        is_short = table["time"].to_numpy()[[*rows]].sum() <= 11
        if is_whole and is_short and len(rows & {0, 3, 6, 9}) in (1, 2) and not {5, 6} <= rows:
            values[frozenset(rows)] = information[[*rows]].sum(axis=0).min()
    best = max(
        min(map(values.get, some))
        for some in combinations(values, forms)
        if all(len(a & b) <= overlap for a, b in combinations(some, 2))
    )
    result = ogive.assemble(scale_of(table), 4, forms=forms, at=at, blueprint=blueprint)
    found = [values[frozenset(int(name[1:]) for name in form)] for form in forms_of(result)]
    assert min(found) == pytest.approx(best) == result.value
    assert result.gap < 1e-5


def test_a_target_and_a_reference_give_the_optimum_of_brute_force():
    table, at = pool(13), [-1, 0, 1]
    (information, p), sets = curves(table, at), [*map(list, combinations(range(13), 3))]
    result = ogive.assemble(scale_of(table), 3, target={-1: 0.6, 0: 1.0, 1: 0.8})
    least = min(np.abs(information[rows].sum(axis=0) - [0.6, 1, 0.8]).max() for rows in sets)
    assert result.value == pytest.approx(1 - least)

    def distance(rows):
        pairs = [(own[rows].sum(axis=0), own[:3].sum(axis=0)) for own in (information, p)]
        return max(np.abs(new - old).max() / old.max() for new, old in pairs)

    for anchors, blueprint in enumerate([None, {"anchors": 1}]):
        result = ogive.assemble(
            scale_of(table), 3, reference=table["item"][:3], at=at, blueprint=blueprint
        )
        best = min((rows for rows in sets if sum(k < 3 for k in rows) == anchors), key=distance)
        assert forms_of(result) == [set(table["item"].iloc[best])]


@pytest.mark.parametrize(("aim", "overlap"), [("information", 0), ("information", 3), ("share", 1)])
def test_every_constraint_holds_in_a_larger_pool(aim, overlap):
    table, last = pool(180), [f"i{k}" for k in range(150, 180)]
    length, forms = (12, 3) if aim == "information" else (8, 2)
    blueprint = {
        "content": {"*": (2, 5)},
        "time": {"content": {"data": (6, 9)}},
        "together": {"passage": (1, 2)},
        "enemies": [["i7?"]],
        "required": ["i99"],
        "barred": ["i10?"],
        "overlap": overlap,
        "anchors": {"form": last, "count": 2},
    }
    result = ogive.assemble(
        scale_of(table), length, forms=forms, aim=aim, blueprint=blueprint, gap=0.05
    )
    for number, names in enumerate(forms_of(result), start=1):
        form = table.loc[[*names]]
        time = form["time"][form["content"] == "Data"].sum()
        assert len(form) == length and 6 <= time <= 9 and "i99" in names
        assert form["content"].value_counts().between(2, 5).sum() == 3
        assert form["passage"].value_counts().tolist() in ([2], [2, 2])
        assert form["item"].str.fullmatch("i7.").sum() <= 1
        assert not form["item"].str.fullmatch("i10.").any() and len(names & set(last)) == 2
        reported = result.constraints.set_index(["form", "constraint"])["value"]
        assert reported[number, "time of content Data"] == time
        assert result.forms["mean"][number - 1] == pytest.approx(
            ogive.predict_form(scale_of(table), names).mean
        )
    assert all(len(a & b) <= overlap + 1 for a, b in combinations(forms_of(result), 2))
    assert aim == "share" or result.gap <= 0.05


@pytest.mark.parametrize(
    ("blueprint", "forms", "conflict"),
    [
        (
            {"content": {"Number": 4, "Data": 3, "Algebra": (0, 2)}},
            1,
            ["length", "content Number", "content Data"],
        ),
        (
            {"content": {"Number": 4, "Data": 3}, "required": "i9", "barred": "i9"},
            1,
            ["barred i9", "required i9"],
        ),
        ({"content": {"Number": 4}}, 3, ["content Number", "overlap"]),
        (
            {"together": "passage", "required": "i0", "enemies": [["i0", "i1"]]},
            1,
            ["passage kept whole", "enemies i0, i1", "required i0"],
        ),
    ],
)
def test_an_impossible_blueprint_names_a_smallest_conflict(blueprint, forms, conflict):
    with pytest.raises(ogive.OgiveError, match="cannot meet") as refusal:
        ogive.assemble(scale_of(pool(30)), 6, forms=forms, blueprint={"time": (0, 99), **blueprint})
    assert [*refusal.value.conflict] == conflict


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"blueprint": {"contnet": {"Number": 2}}}, "contnet"),
        ({"blueprint": {"content": {"Geometry": 2}}}, "Geometry"),
        ({"blueprint": {"content": 2}}, "not a number"),
        ({"blueprint": {"time": (5, 3)}}, "least and the most"),
        ({"blueprint": {"barred": ["i77"]}}, "i77"),
        ({"blueprint": {"enemies": ["i1", "i2"]}}, "list for each set"),
        ({"at": [500]}, "not as a reported score"),
        ({"at": 0, "aim": "share"}, "do not go together"),
    ],
)
def test_what_does_not_match_is_refused(keywords, message):
    with pytest.raises(ogive.OgiveError, match=message):
        ogive.assemble(scale_of(pool(12)), 4, **keywords)


def test_unscored_and_uncertain_items_are_passed_over():
    exact = ogive.Scale.from_table(
        pd.DataFrame({"item": [*"abcd"], "slope": [3, 2.1, 2, 2], "difficulty": 0})
    )
    entries = [*exact.entries]
    entries[1] = entries[1]._replace(covariance=((0.5, 0.0), (0.0, 0.5)))
    assert forms_of(ogive.assemble(exact, 2, at=0)) == [{"a", "b"}]
    for status in ("pretest", "dropped", "credit-all"):
        scale = ogive.Scale(tuple(entries)).with_status({"a": status})
        assert forms_of(ogive.assemble(scale, 2, at=0)) == [{"c", "d"}]


def test_the_command_gives_the_raw_cuts_that_grading_will_use(tmp_path, capsys):
    scale = replace(scale_of(pool(40)), cuts=(("pass", -0.4), ("merit", 0.7)))
    scale.save(tmp_path / "bank.json")
    (tmp_path / "last.csv").write_text("item\ni30\ni31\ni32\n")
    (tmp_path / "plan.toml").write_text('time = [0, inf]\nanchors = {form = "last.csv", count = 2}')
    options = "--length", 10, "--blueprint", tmp_path / "plan.toml", "--out", tmp_path / "next"
    assert run_command(capsys, "assemble", tmp_path / "bank.json", *options)[0] == 0
    items = pd.read_csv(tmp_path / "next" / "forms.csv")["item"]
    assert items.isin(["i30", "i31", "i32"]).sum() == 2
    answers = ogive.simulate(scale, 50, booklets=tmp_path / "next" / "forms.csv", seed=1)
    cuts = pd.read_csv(tmp_path / "next" / "form_cuts.csv")
    assert cuts["sum_score"].tolist() == ogive.grade(scale, answers).cuts["sum_score"].tolist()
