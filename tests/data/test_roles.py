"""Untidy files under unknown headers give the clean result, or a refusal that leads to it."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import binary_responses, run_command
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import ogive
from ogive import OgiveError
from ogive.common.questions import Question

CASES = Path(__file__).with_name("cases")


def word(rng):
    letters = ("zvxqj", "aeiouyäö")
    return "".join(rng.choice(list(letters[k % 2])) for k in range(8))


def settled(verb, *arguments, **keywords):
    """The result, after one refusal at most."""
    try:
        return verb(*arguments, **keywords)
    except Question as question:
        return verb(*arguments, **question.settling(keywords))


def exam(rng):
    """An untidy table, the keywords that a clean one needs, and the clean scores."""
    n, k = rng.choice([40, 120, 600]), rng.choice([12, 20, 45])
    clean = binary_responses(n, rng.uniform(1, 2, k), rng.normal(0, 0.8, k), seed=rng.integers(999))
    stem, total = word(rng), clean.sum(axis=1)
    table, keywords = clean.astype(int).add_prefix(stem), {}
    key = rng.choice(list("ABCD"), k)
    if is_raw := rng.random() < 0.5:
        wrong = (np.searchsorted(list("ABCD"), key) + rng.integers(1, 4, (n, k))) % 4
        table = pd.DataFrame(
            np.where(clean, key, np.array(list("ABCD"))[wrong]), columns=table.columns
        )
    items = [*table.columns]
    after = {
        "total": total,
        "wrong": k - total,
        "percent": (100 * total / k).round(1),
        "subtotal": clean.iloc[:, : k // 2].sum(axis=1),
        "rank": total.rank(ascending=False, method="first"),
        "flag": (total > total.median()).astype(int),
    }
    before = {"sex": rng.integers(0, 2, n), "room": rng.choice([word(rng), word(rng)], n)}
    for spare in range(k + 1, k + 1 + 3 * rng.integers(2)):
        table[f"{stem}i{spare}"] = np.nan
    for cells in (cells for cells in after.values() if rng.random() < 0.4):
        table[word(rng)] = cells
    for cells in (cells for cells in before.values() if rng.random() < 0.5):
        table.insert(0, word(rng), cells)
    ids = np.arange(n) + 7001
    table.insert(0, who := word(rng), ids if rng.random() < 0.5 else [f"K{i}" for i in ids])
    table = table.astype(object)
    if rng.random() < 0.4:
        absent = np.arange(10, n - 10, 9)
        table.iloc[absent, table.columns.get_loc(items[0]) :], clean.iloc[absent] = np.nan, np.nan
        keywords["blank"] = "omitted"
    if rng.random() < 0.3:
        table = pd.concat(
            [
                table,
                table.iloc[[3, 5, 6]].assign(**dict.fromkeys(items[:2], key[0] if is_raw else 1)),
            ]
        )
    if is_raw and rng.random() < 0.5:
        keywords["key"] = "".join(key)
    if is_raw and ("key" not in keywords or rng.random() < 0.5):
        table = pd.concat(
            [pd.DataFrame([{who: word(rng), **dict(zip(items, key, strict=True))}]), table]
        )[table.columns]
    elif not is_raw and rng.random() < 0.3:
        table = pd.concat(
            [table, pd.DataFrame([{who: word(rng), **table[items].mean().astype(float).round(2)}])]
        )
    return table, keywords, clean


@pytest.mark.parametrize("seed", range(60))
def test_an_untidy_exam_gives_its_scores_and_conditions_on_no_result(seed, tmp_path):
    table, keywords, clean = exam(np.random.default_rng(seed))
    table.to_csv(tmp_path / "x.csv", index=False)
    data = settled(ogive.read, tmp_path / "x.csv", **keywords)
    assert_array_equal(data.to_frame(), clean)
    roles = data.columns.set_index("column")["role"]
    assert [*roles.index] == [*table.columns] and roles.iloc[0] == "id"
    last = max(k for k, header in enumerate(table) if header[-1].isdecimal())
    assert set(roles.iloc[last + 1 :]) <= {"result"}
    data.columns.to_csv(tmp_path / "columns.csv", index=False)
    more = {k: v for k, v in data.settings.items() if k in ("attempt", "rows")}
    again = ogive.read(tmp_path / "x.csv", columns=tmp_path / "columns.csv", **keywords, **more)
    assert_array_equal(again.to_frame(), clean)


def survey(rng, scheme):
    """Plausible values and a weight, with its replicates and their factor."""
    n, zones = 1200, 24
    zone, half = np.arange(n) * zones // n, np.arange(n) * 2 * zones // n % 2
    theta = rng.normal(0, 0.5, 2 * zones)[2 * zone + half] + rng.normal(size=n)
    weight = np.exp(rng.normal(3, 0.4, n) + 0.2 * theta).round(3)
    values = (500 + 90 * (theta + rng.normal(0, 0.3, (5, n)))).round(2)
    own = zone == np.arange(zones)[:, None]
    signs = rng.choice([-1, 1], (zones, zones))[:, zone] * (2 * half - 1)
    ratios, factor = {
        "paired": (np.where(own, 2.0 * half, 1), 1),
        "both": (np.vstack([np.where(own, 2.0 * side, 1) for side in (half, 1 - half)]), 0.5),
        "delete-one": (np.where(own, 0, zones / (zones - 1)), (zones - 1) / zones),
        "balanced": (1 + signs, 1 / zones),
        "fay": (1 + 0.7 * signs, 1 / (zones * 0.49)),
    }[scheme]
    return values, weight, ratios * weight, factor, zone, half


def by_hand(values, weight, replicates, factor):
    means = values @ weight / weight.sum()
    varied = values @ replicates.T / replicates.sum(axis=1)
    sampling = factor * np.square(varied - means[:, None]).sum(axis=1).mean()
    return means.mean(), np.sqrt(sampling + 1.2 * means.var(ddof=1))


def headed(rng, rows, is_numbered=True, first=1):
    stem = word(rng)
    return {f"{stem}{k}" if is_numbered else word(rng): row for k, row in enumerate(rows, first)}


@pytest.mark.parametrize("scheme", ["paired", "both", "delete-one", "balanced", "fay"])
@pytest.mark.parametrize("seed", range(4))
def test_replicates_say_what_they_are(scheme, seed):
    rng = np.random.default_rng(seed)
    values, weight, replicates, factor, *_ = survey(rng, scheme)
    weights = headed(rng, [weight, *replicates], is_numbered=seed != 1, first=0)
    others = {word(rng): rng.normal(3.4, 0.5, len(weight)), "senate": weight * 500 / weight.sum()}
    table = pd.DataFrame({**headed(rng, values, seed != 2), **others, **weights})
    for keywords in {}, {"weight": "senate"}:
        found = ogive.estimate(table, **keywords).table.iloc[0]
        assert_allclose(
            [found["estimate"], found["se"]], by_hand(values, weight, replicates, factor)
        )


@pytest.mark.parametrize("seed", range(4))
def test_stacked_values_with_a_weight_and_zones_under_unknown_headers(seed):
    rng = np.random.default_rng(seed)
    values, weight, replicates, factor, zone, half = survey(rng, "both")
    persons = pd.DataFrame(headed(rng, [np.arange(len(zone)) + 100, weight, zone, half], False))
    counter, score = word(rng), word(rng)
    table = pd.concat(persons.assign(**{counter: k, score: row}) for k, row in enumerate(values))
    found = settled(ogive.estimate, table, weight=persons.columns[1]).table.iloc[0]
    assert_allclose([found["estimate"], found["se"]], by_hand(values, weight, replicates, factor))
    assert found["n"] == len(zone)


def test_a_weighted_fit_follows_the_design_in_its_file():
    rng = np.random.default_rng(0)
    values, weight, replicates, _, zone, half = survey(rng, "paired")
    answers = binary_responses(0, np.ones(8), np.linspace(-1, 1, 8), theta=values[0] / 90 - 5.5)
    for design, how in (
        ({"JKZONE": zone, "JKREP": half}, {"jackknife": ("JKZONE", "JKREP")}),
        ({f"r{k}": row for k, row in enumerate(replicates)}, {"replicates": "r"}),
    ):
        fit = ogive.fit(answers.assign(gewicht=weight, **design), weight="gewicht")
        found, refitted, plain = (
            ogive.standard_errors(fit, **each)["difficulty_se"]
            for each in ({}, how, {"cluster": "none"})
        )
        assert_allclose(found, refitted, rtol=0.06)
        assert found.mean() > 1.1 * plain.mean()


def test_a_social_class_is_no_cluster_and_a_birthweight_no_weight():
    rng = np.random.default_rng(0)
    clean = pd.DataFrame(survey(rng, "fay")[0].T).add_prefix("pv")
    table = clean.assign(
        birthweight=rng.normal(3.4, 0.5, 1200), **{"class": rng.integers(1, 9, 1200)}
    )
    assert_frame_equal(ogive.estimate(table).table, ogive.estimate(clean).table)


@pytest.mark.parametrize("seed", range(3))
def test_untidy_covariates_give_the_clean_values(seed):
    rng, n = np.random.default_rng(seed), 900
    income, province, sex = (
        rng.normal(50, 10, n).round(1),
        rng.integers(1, 13, n),
        rng.integers(2, size=n),
    )
    theta = (
        0.04 * (income - 50) + rng.permutation(12)[province - 1] / 8 - 0.7 + rng.normal(0, 0.7, n)
    )
    answers = binary_responses(0, np.full(15, 1.3), np.linspace(-1, 1, 15), theta=theta, seed=seed)
    scale, lost = ogive.fit(answers).scale, rng.random(n) < 0.05
    clean = {
        "income": np.where(lost, np.nan, income),
        "province": [f"{k:02}." for k in province],
        "sex": np.array(["jongen", "meisje"])[sex],
        "age": np.append(np.nan, rng.normal(15, 1, n - 1).round(2)),
    }
    untidy = [
        np.where(lost, 9999, income),
        province,
        [clean["sex"][0].upper(), *clean["sex"][1:]],
        ["-", *map(str, clean["age"][1:])],
        answers.sum(axis=1).rank(method="first"),
    ]
    tables = answers.assign(**clean), answers.assign(**headed(rng, untidy, False))
    expected, found = (ogive.plausible_values(scale, table, seed=1).values for table in tables)
    assert_allclose(found.filter(like="pv"), expected.filter(like="pv"), atol=1e-4)


def test_a_level_in_which_nobody_answered_is_withheld(tmp_path):
    answers = binary_responses(300, np.ones(10), np.linspace(-1, 1, 10))
    scale, regions = ogive.fit(answers).scale, np.array(list("xyz")).repeat(100)
    answers.iloc[200:] = np.nan
    drawn = ogive.plausible_values(scale, answers.assign(streek=regions), seed=1)
    drawn.export(tmp_path / "x.csv")
    for source in drawn, tmp_path / "x.csv":
        gaps = ogive.estimate(source, by="streek").differences.query("statistic == 'mean'")
        assert gaps["estimate"].isna().tolist() == [False, True]
        assert (
            "slope of streek=z"
            not in ogive.estimate(source, regress="streek").table["statistic"].tolist()
        )


def test_the_words_of_a_vocabulary_test_are_items():
    words = ["cat", "teacher", "dog", "sun", "sea", "school", "tree", "moon", "fish", "road"]
    table = binary_responses(400, np.full(10, 1.5), np.linspace(-1, 1, 10)).set_axis(words, axis=1)
    table.insert(0, "female", np.arange(400) % 2)
    assert ogive.read(table).item_names == tuple(words)


@pytest.mark.parametrize("kind", ["flags", "covariates", "bonus", "row numbers", "median"])
def test_what_stands_beside_a_class(kind):
    rng, clean = (
        np.random.default_rng(1),
        binary_responses(45, np.full(20, 1.5), np.linspace(-1, 1, 20)),
    )
    table, noise = clean.assign(kod=[f"S{k:04}" for k in range(45)]), rng.integers(2, size=(45, 20))
    if kind == "flags":
        table = table.join(pd.DataFrame(noise, columns=clean.columns + "_gemerkt"))
    elif kind == "covariates":
        table = table.join(pd.DataFrame(noise[:, :4]).add_prefix("BG"))
    elif kind == "bonus":
        clean = clean.assign(Extra=noise[:, 0])
        table = clean.assign(Total=clean.sum(axis=1))
    elif kind == "row numbers":
        table = pd.concat([table, table[5:11]]).assign(Nr=range(1, 52)).iloc[:, ::-1]
        clean = clean.iloc[:, ::-1]
    else:
        rows = [
            {**clean.mean().round(2), "kod": "Gemiddelde"},
            {**clean.median(), "kod": "Mediaan"},
        ]
        table = pd.concat([table, pd.DataFrame(rows)])
    assert_array_equal(settled(ogive.read, table).to_frame(), clean)


def test_bootstrap_replicates_and_a_weight_with_a_blank():
    rng = np.random.default_rng(0)
    values, weight, _, _, zone, half = survey(rng, "fay")
    replicates = rng.multinomial(48, np.full(48, 1 / 48), 100)[:, 2 * zone + half] * weight
    table = pd.DataFrame(headed(rng, values)).assign(poids=weight)
    found = ogive.estimate(table.assign(**headed(rng, replicates[:90]))).table.iloc[0]
    assert_allclose(found["se"], by_hand(values, weight, replicates[:90], 1 / 90)[1])
    with pytest.raises(Question, match="--weight poids"):
        ogive.estimate(table.assign(poids=[np.nan, *weight[1:]]))


@pytest.mark.parametrize("sizes", [(2, 2, 3, 3, 10, 20), (2, 2, 2, 2, 2, 2, 2, 2, 9), (5, 6, 7, 8)])
def test_a_jackknife_within_unequal_strata_has_a_factor_for_each_replicate(sizes):
    rng, strata = np.random.default_rng(0), np.repeat(range(len(sizes)), sizes)
    school, n = np.arange(len(strata)).repeat(20), np.repeat(sizes, sizes)
    weight = rng.lognormal(3, 0.4, len(strata))[school].round(4)
    ability = rng.normal(500, 40, len(strata))[school] + rng.normal(0, 80, len(school))
    values = ability + rng.normal(0, 30, (5, len(school)))
    ratios = np.where(strata[:, None] == strata, n / (n - 1), 1.0) * (1 - np.eye(len(n)))
    replicates = (ratios[:, school] * weight).round(4)
    table = pd.DataFrame(headed(rng, values) | headed(rng, replicates)).assign(poids=weight)
    means = values @ weight / weight.sum()
    changes = values @ replicates.T / replicates.sum(axis=1) - means[:, None]
    variance = (changes**2 @ (1 - 1 / n)).mean() + 1.2 * means.var(ddof=1)
    # A mean is a ratio, so the two agree to first order.
    assert_allclose(ogive.estimate(table).table["se"].iloc[0], variance**0.5, rtol=0.001)


def test_a_candidate_called_key_is_a_candidate():
    scores = binary_responses(40, np.ones(12), 0)
    names = ["Key", *(word(np.random.default_rng(k)).title() for k in range(39))]
    for table, keywords in (scores, {}), (scores.map({0: "B", 1: "A"}.get), {"key": "A" * 12}):
        assert_array_equal(ogive.read(table.assign(name=names), **keywords).to_frame(), scores)


@pytest.mark.parametrize("seed", range(3))
def test_a_sheets_columns_are_judged_by_the_key(seed):
    rng, answers = np.random.default_rng(seed), binary_responses(50, np.ones(24), 0)
    key, (strand, copy, digits, status) = (
        rng.choice(list("ABCD"), 24),
        (word(rng) for _ in range(4)),
    )
    columns = {strand: rng.choice(list("ABCD"), 24), "factor": "F1", "resolution": "high"}
    columns |= {copy: key, digits: np.searchsorted(list("ABCD"), key)}
    columns |= {
        ("pretest", status)[seed % 2]: np.array(
            [["Y", "N"], ["pretest", "scored"]][seed % 2]
        ).repeat([2, 22])
    }
    data = ogive.read(answers, items=pd.DataFrame({"item": answers.columns, "key": key, **columns}))
    assert dict(data.items[0].attributes).keys() == {strand, "factor", "resolution", "status"}
    assert [item.status for item in data.items[1:3]] == ["pretest", "scored"]
    assert any(copy in note and digits in note for note in data.notes)


def test_the_refusal_is_one_and_its_command_works(capsys, tmp_path):
    clean = binary_responses(60, np.ones(10), np.linspace(-1, 1, 10)).astype(int)
    table = clean.mask((clean == 0) & (np.arange(60) % 5 == 0)[:, None], 9)
    table = table.assign(
        geslacht=clean["i1"] ^ clean["i9"] | clean["i2"], nr=[f"K{k}" for k in range(60)]
    )
    pd.concat([table, table[:2]]).to_csv(path := tmp_path / "x.csv", index=False)
    code, _, error = run_command(capsys, "fit", path, "--out", out := tmp_path / "out")
    assert code == 2 and "3 things are in doubt" in error
    assert run_command(capsys, *shlex.split(error.splitlines()[-1])[1:])[0] == 0
    assert_allclose(
        pd.read_csv(out / "items.csv")["slope"], ogive.fit(clean).items["slope"], rtol=1e-4
    )
    roles = pd.read_csv(out / "columns.csv", index_col=0)
    assert roles.loc["geslacht"].tolist()[::2] == ["covariate", True]
    assert ogive.load(out / "scale.json").provenance.reading["columns"] == ["geslacht=covariate"]
    assert ogive.fit(table, anchors=out / "scale.json").data.n_items == 10
    with pytest.raises(OgiveError, match="no column 'geslagt'"):
        ogive.read(clean, columns={"geslagt": "covariate"})


@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        ("totals_right_wrong.csv", {}),
        ("key_row_dutch.tsv", {}),
        ("attempts.csv", {}),
        ("absent_rows.txt", {"positions": "id=1-4,answers=6-25", "key": "DCCDBBCCCBDCDBDABCBC"}),
    ],
)
def test_cases_of_answers(name, keywords):
    expected = pd.read_csv(CASES / f"{name.split('.')[0]}.expected.csv", index_col=0)
    assert_array_equal(settled(ogive.read, CASES / name, **keywords).to_frame(), expected)


@pytest.mark.parametrize(
    ("name", "keywords"), [("piaac_weights", {}), ("stacked_values", {"directions": 1})]
)
def test_cases_of_values(name, keywords):
    found = settled(ogive.estimate, CASES / f"{name}.csv", **keywords).table
    expected = pd.read_csv(CASES / f"{name}.expected.csv")
    assert_frame_equal(found[expected.columns][:1], expected, atol=0.001, check_dtype=False)


def test_cells_may_hold_lists():
    def form(name, length):
        pool = ogive.Scale.from_table(CASES / f"{name}.csv")
        return set(ogive.assemble(pool, length, blueprint=CASES / f"{name}.toml").items["item"])

    chosen = form("enemy_lists", 14)
    assert not any(
        {*pair} <= chosen for pair in pd.read_csv(CASES / "enemy_lists.expected.csv").values
    )
    assert {"T04", "T05"} <= chosen
    skills = pd.read_csv(CASES / "several_skills.csv", index_col=0)["skills"]
    assert skills[[*form("several_skills", 12)]].str.contains("frac").sum() == 2


def test_no_one_is_advised_to_weight_by_hours(tmp_path, capsys):
    rng = np.random.default_rng(0)
    values, name = survey(rng, "paired")[0], word(rng)
    hours = rng.gamma(2, 4, values.shape[1]).round(2)
    table = pd.DataFrame(headed(rng, values) | {name: hours})
    table.to_csv(tmp_path / "values.csv", index=False)
    code, _, said = run_command(capsys, "estimate", tmp_path / "values.csv")
    assert code == 2 and f"weight={name!r}" in said and "--weight none" in said
    assert "likeliest" not in said and "ogive estimate" not in said
    assert_allclose(ogive.estimate(table, weight="none").table["estimate"][0], values.mean())
    found = settled(ogive.estimate, table.assign(**{name: hours / hours.mean()})).table
    assert_allclose(found["estimate"][0], np.average(values.mean(axis=0), weights=hours))
