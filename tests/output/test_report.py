"""What a report says, what it withholds, and where it goes."""

import base64
import html
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import (
    REAL_DATA,
    ROOT,
    binary_responses,
    miskeyed_answers,
    needs_real_data,
    run_command,
)

import ogive
from ogive.errors import ConvergenceWarning

BOOKLETS = ROOT / "examples" / "booklets"
FIT = ("fit", BOOKLETS / "responses.csv", "--items", BOOKLETS / "items.csv")


@pytest.fixture
def page_of(tmp_path):
    return lambda result, **how: ogive.report(result, tmp_path, **how).read_text(encoding="utf-8")


def words(page, section):
    markup = re.search(f'<section id="{section}">(.*?)</section>', page, re.S)[1]
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", markup)).split())


def code(page):
    return html.unescape(re.search("<pre>(.*?)</pre>", page, re.S)[1])


def first_view(page):
    data = json.loads(re.search('type="application/json">(.*?)</script>', page)[1])
    return data["views"][data["first"]]


def concerns(page):
    view = first_view(page)
    names = view["columns"][0]["cells"]
    return {c["reason"]: [names[row] for row in c["rows"]] for c in view["concerns"]}


def evidence(page, item, which=0):
    view = first_view(page)
    own, row = view["evidence"][which], view["columns"][0]["cells"].index(item)
    table = pd.DataFrame({column["header"]: column["cells"] for column in own["columns"]})
    table = table.assign(marked=own["marked"])[np.array(own["rows"]) == row]
    return table.set_index(table.columns[0])


def test_a_fit_opens_with_the_items_that_need_a_look(page_of, fit):
    page = page_of(fit, title="Grade <4>")
    share = ogive.reliability(fit)["reliability"][0]
    assert re.match(f"1 of the 36 items needs a look.*is {share:.2f}", words(page, "summary"))
    assert "<h1>Grade &lt;4&gt;</h1>" in page
    assert "P = Ψ(slope·(θ − difficulty))" in words(page, "the-model")
    assert "not administered (left out)" in words(page, "data-and-missing-answers")


def test_a_fit_that_did_not_converge_says_so_first(page_of, responses):
    with pytest.warns(ConvergenceWarning):
        stopped = ogive.fit(responses, max_steps=1)
    assert words(page_of(stopped), "summary").startswith("The 2PL did not converge")


def test_a_comparison_opens_with_its_verdict(page_of, comparison):
    page = page_of(comparison)
    assert words(page, "summary").startswith(comparison.verdict())
    assert all(f"{fit.aic:.1f}" in words(page, "which-model") for fit in comparison.fits.values())


def test_a_banks_reliability_is_that_of_its_forms(page_of, bank):
    forms = bank.residuals.groupby("group")["item"]
    shares = [
        ogive.reliability(bank.scale.select(items, group))["reliability"][0]
        for group, items in forms
    ]
    assert f"from {min(shares):.2f} to {max(shares):.2f}" in words(page_of(bank), "summary")


def test_a_bank_lists_its_flagged_items(page_of, responses):
    statistics = ogive.item_statistics(responses, form="booklet")
    statistics.loc[statistics["item"] == "A1", "rit"] = -0.1
    assert concerns(page_of(ogive.calibrate_bank(statistics)))["negative r"] == ["A1"]


def test_a_study_names_the_closest_model_and_each_items_error(page_of, study):
    page = page_of(study)
    model = study.curves.query("n == 900").sort_values("rise")["model"].iloc[0]
    assert f"With 900 persons, the {model} comes closest" in words(page, "summary")
    shown = next(c for c in first_view(page)["columns"] if c["header"] == "Slope RMSE")
    errors = study.item_errors.query("n == 900 and model == @model and parameter == 'slope'")
    assert shown["cells"] == pytest.approx(list(errors["rmse"]), abs=5e-4)


def test_items_that_fit_their_model_are_left_alone(page_of):
    for persons in (200, 2000):
        sound = ogive.fit(binary_responses(persons, 1.3, np.linspace(-2, 2, 30)))
        assert "No item needs a look." in words(page_of(sound), "summary")


def test_each_planted_fault_is_named_with_its_reason(page_of):
    rng = np.random.default_rng(1)
    theta = rng.normal(size=3000)
    slopes = [-1.0, 0.1, *[1.5] * 18]
    table = binary_responses(3000, slopes, np.linspace(-1, 1, 20), seed=5, theta=theta)
    table["i20"] = rng.random(3000) < np.where(theta > 0.5, 0.95, 0.35 - 0.15 * theta)
    table["i19"] = 1
    faults = {
        "negative slope": ["i1"],
        "hardly tells strong from weak": ["i2"],
        "poor fit": ["i20"],
    }
    page = page_of(ogive.fit(table.astype(float)))
    assert concerns(page) == {**faults, "same score for everyone": ["i19"]}
    page = page_of(ogive.fit(table.astype(float), prior=None))
    assert concerns(page) == faults
    assert re.search("Set aside, as .*: i19", words(page, "summary"))


def test_a_wrong_key_comes_with_the_right_one(page_of, miskeyed):
    assert "Likely wrong key i3 (keyed A, but B looks right)" in words(page_of(miskeyed), "summary")


def test_each_item_has_its_options_with_counts_and_the_rare_ones_pooled(page_of, miskeyed):
    page, counts = page_of(miskeyed), miskeyed_answers().apply(pd.Series.value_counts)
    options = evidence(page, "i3")
    assert list(options.index) == ["A (key)", "B (looks right)", "C", "D", "(rare answers)"]
    assert list(options["n"]) == list(counts["i3"])
    assert options["Ablest %"].idxmax() == "B (looks right)"
    assert list(evidence(page, "i12")["n"]) == list(counts["i12"].dropna())


def test_options_go_by_the_other_items_and_omissions_have_their_name(page_of):
    answers = miskeyed_answers()
    answers["i5"] = np.random.default_rng(1).choice(list("ABCD"), 1000)
    answers.loc[:3, "i5"] = None
    options = evidence(page_of(ogive.fit(answers, key="B" * 12, blank="omitted")), "i5")
    right = answers == "B"
    bands = (right.drop(columns="i5").sum(axis=1).rank() - 0.5) // 200
    weakest, *_, ablest = 100 * right["i5"].groupby(bands).mean()
    shown = options.loc["B (key)", ["Weakest %", "Ablest %"]]
    assert list(shown) == pytest.approx([weakest, ablest], abs=0.51)
    assert options["n"]["(omitted)"] == 4 and "(rare answers)" not in options.index


def test_passages_have_a_chapter(page_of):
    rng, sheet = np.random.default_rng(1), pd.DataFrame({"item": [f"i{k}" for k in range(1, 13)]})
    sheet["passage"] = np.repeat(["Bees", "Rivers", "Trains"], 4)
    logits = rng.normal(size=(600, 1)) + rng.normal(0, 0.8, (600, 3)).repeat(4, axis=1)
    table = pd.DataFrame(1 * (rng.logistic(size=logits.shape) < logits), columns=[*sheet["item"]])
    fit = ogive.fit(table, items=sheet)
    page, bees = page_of(fit), fit.passages.iloc[0]
    assert f"Bees 4 {bees['variance']:.2f} ({bees['se']:.2f})" in words(page, "passages")
    assert page.count("has an effect of its own") == 1


def test_a_ranking_is_given_on_request(page_of, capsys, tmp_path):
    table = binary_responses(40, 1.5, np.linspace(-2, 2, 120)).rename("model-{}".format)
    table.to_csv(path := tmp_path / "results.csv", index_label="model")
    fit = ogive.fit(path, id="model")
    ranks, scores = ogive.ranking(fit), ogive.score(fit).set_index("model")
    assert list(ranks["model"]) == list(scores["theta"].nlargest(40).index)
    last = ranks.iloc[-1]
    ahead = scores["theta"] - last["theta"] > 1.96 * np.hypot(scores["se"], last["se"])
    assert (last["best"], last["worst"]) == (1 + ahead.sum(), 40) and ahead.any()
    assert "model-" not in page_of(fit)
    page = page_of(fit, ranking=True)
    row = f"{last['model']} 40 {last['best']} to 40 −{-last['theta']:.2f} ({last['se']:.2f})"
    assert row in words(page, "ranking") and "holds no person" not in page
    out = tmp_path / "out"
    run_command(capsys, "fit", path, "--id", "model", "--out", out, "--report", "--ranking")
    assert row in words((out / "report.html").read_text("utf-8"), "ranking")


def test_the_forms_page_gives_verdicts_and_one_expected_score(page_of, graded):
    made = ogive.assemble(graded.scale, 8, forms=2)
    at_cuts = made.information.merge(made.cuts, on=["form", "theta"])
    assert len(at_cuts) == 4
    assert list(at_cuts["expected_score_x"]) == pytest.approx(list(at_cuts["expected_score_y"]))
    theta = np.linspace(-2, 2, 41)
    first, second = (
        graded.scale.select([*items]).expected_marks(theta).sum(axis=0)
        for _, items in made.items.groupby("form")["item"]
    )
    summary = words(page_of(made), "summary")
    assert "Every constraint is met. The forms are not parallel" in summary
    assert f"differ by up to {np.abs(first - second).max():.2f} points" in summary
    twins = pd.DataFrame({"item": list("abcd"), "slope": 1.0, "difficulty": [-1, -1, 1, 1]})
    assert "The forms are parallel" in repr(ogive.assemble(twins, 2, forms=2))


def test_a_study_says_how_many_items_miss_its_target(page_of, study):
    model, n = study.design.model_names[0], 900
    errors = study.item_errors.query(f"n == {n} and model == {model!r} and type != 'group'")
    missed = errors[errors["rmse"] > errors["parameter"].map(study.design.target)]["item"]
    count = f"{missed.nunique()} of {errors['item'].nunique()} items miss it"
    assert f"average item: with {n} persons, {count}" in words(page_of(study), "summary")


def test_a_class_of_forty_has_its_options_too(page_of):
    key = evidence(page_of(ogive.fit(miskeyed_answers()[:40], key="B" * 12)), "i1").loc["B (key)"]
    assert key["n"] == (miskeyed_answers()["i1"][:40] == "B").sum()
    assert key["Weakest %"] < key["Ablest %"]


def test_an_item_that_differs_in_one_group_shows_which_way(page_of):
    theta, difficulty = np.random.default_rng(1).normal(size=1500), np.linspace(-1, 1, 12)
    table = binary_responses(1500, 1.3, difficulty, theta=theta)
    table.loc[1000:, "i4"] = binary_responses(1500, 1.3, difficulty + 1.2, theta=theta)["i4"]
    groups = np.repeat(["East", "West", "Isles"], 500)
    page = page_of(ogive.fit(table, group=groups))
    assert "Poor fit in a group i4 (harder in Isles, RMSD 0." in words(page, "summary")
    shown = evidence(page, "i4")
    assert dict(shown["p"]) == pytest.approx(dict(table["i4"].groupby(groups).mean()), abs=0.005)
    assert shown.loc["Isles", "marked"] and shown["MD"].idxmin() == "Isles"


@needs_real_data
@pytest.mark.parametrize(("model", "prior"), [("2PL", "auto"), ("3PL", "auto"), ("3PL", None)])
def test_sat12_has_one_wrong_key_and_one_weak_item_under_any_model(model, prior):
    files = REAL_DATA / "sat12" / "responses.csv", REAL_DATA / "sat12" / "items.csv"
    fit = ogive.fit(files[0], model, items=files[1], omitted=8, prior=prior)
    found = {f.code: f.items for f in ogive.item_findings(fit) if f.code != "misfit"}
    assert found == {"wrong-key": ("Item.32",), "flat": ("Item.12",)}


def test_a_comparison_finds_the_item_on_which_the_models_differ(page_of):
    table = binary_responses(2000, [*[1.0] * 9, 3.0], np.linspace(-1, 1, 10))
    compared = ogive.compare(table, ["1PL", "2PL"])
    theta = np.random.default_rng(0).normal(size=100_000)
    first, second = (
        fit.scale.expected_scores(fit.scale.pooled.sd * theta) for fit in compared.fits.values()
    )
    distances = np.square(first - second).mean(axis=1) ** 0.5
    assert list(compared.differences["distance"]) == pytest.approx(distances, abs=0.001)
    assert "Second i10 " in words(page_of(compared), "which-model")


def test_of_two_sittings_that_disagree_neither_is_blamed(page_of, responses):
    statistics = ogive.item_statistics(responses, form="booklet")
    first, second = statistics.index[statistics["item"] == "A1"][:2]
    statistics = statistics[(statistics["item"] != "A1") | statistics.index.isin([first, second])]
    statistics.loc[first, "p"] = 0.3 if statistics.loc[first, "p"] > 0.6 else 0.95
    page, own = page_of(ogive.calibrate_bank(statistics)), statistics.loc[[first, second]]
    assert concerns(page) == {"two sittings disagree": ["A1"]}
    for form, p in zip(own["form"], own["p"], strict=True):
        assert f"{form}: p {p:.2f}" in words(page, "summary")
    assert list(evidence(page, "A1")["marked"]) == [1, 1]


def test_a_program_gets_the_findings_that_the_page_shows(grouped, miskeyed, capsys):
    assert ("group-misfit", ("B7",), ("South",)) in [
        (f.code, f.items, f.groups) for f in ogive.item_findings(grouped)
    ]
    first = ogive.item_findings(miskeyed)[0]
    assert (first.code, first.items) == ("wrong-key", ("i3",))
    _, out, _ = run_command(capsys, *FIT, "--group", "country", "--json")
    assert ["B7"] in [finding["items"] for finding in json.loads(out)["item_findings"]]


def test_the_call_in_the_report_repeats_the_fit(page_of, monkeypatch):
    source = BOOKLETS / "responses.csv"
    fit = ogive.fit(source, "3PL", items=BOOKLETS / "items.csv", weight="weight", prior="weak")
    page = page_of(fit)
    assert str(ROOT) not in page
    monkeypatch.chdir(BOOKLETS)
    assert eval(code(page), {"ogive": ogive, "responses": source}).loglik == fit.loglik


def test_the_call_in_the_report_repeats_a_bootstrap(page_of):
    responses = binary_responses(300, 1.5, np.linspace(-1, 1, 6), guess=0.1)
    comparison = ogive.compare(responses, ["2PL", "3PL"], bootstrap=19, seed=3)
    again = eval(code(page_of(comparison)), {"ogive": ogive, "responses": responses})
    assert again.tests.equals(comparison.tests)


def test_the_call_in_a_banks_report_has_what_the_estimator_needs(page_of, responses):
    table, pairs = (ogive.item_statistics(responses, pairs=pairs) for pairs in (False, True))
    table["p"] *= 100
    bank = ogive.calibrate_bank(table, covariances=pairs, estimator="covariances", percent=True)
    call = code(page_of(bank)).replace("covariances=...", "covariances=pairs")
    again = eval(call, {"ogive": ogive, "statistics": table, "pairs": pairs})
    assert again.objective == bank.objective and again.settings["percent"]


def test_a_grown_banks_average_person_took_only_the_new_form(page_of):
    old = ogive.calibrate_bank(ROOT / "examples/bank/statistics.csv")
    grown = ogive.calibrate_bank(ROOT / "examples/bank/next-year.csv", anchors=old)
    assert "the average person's 30 items" in html.unescape(page_of(grown))


def test_a_copied_design_has_its_own_few_booklets(page_of, fit):
    study = ogive.study(fit, booklets=fit.data, sizes=[600], models=["2PL"], replications=1)
    assert "simulated, in 6 booklets" in page_of(study)


def test_the_call_asks_for_a_users_curve(page_of):
    curve = ogive.Curve("mine", lambda theta, b: 1 / (1 + np.exp(b - theta)), {"b": (-5, 5, 0)})
    fit = ogive.fit(binary_responses(200, 1.0, np.linspace(-1, 1, 5)), curve)
    assert "model='mine',  # pass your Curve for mine" in code(page_of(fit))


def test_a_tilde_is_the_home_folder(fit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert ogive.report(fit, "~/fit.html").samefile(tmp_path / "home" / "fit.html")


def test_ids_and_small_groups_stay_out(page_of):
    table = binary_responses(305, 1.2, np.linspace(-1, 1, 10))
    table["id"] = [f"pupil-{k}" for k in range(305)]
    table["class"] = ["North"] * 150 + ["South"] * 150 + ["Lone"] + ["Handful"] * 4
    page = page_of(ogive.fit(table, id="id", group="class", freed=["i5"]))
    assert not re.search("pupil-|Lone|Handful", page)
    assert "2 groups of fewer than 10 people" in words(page, "groups")


def test_a_banks_small_sittings_stay_out(page_of, responses):
    statistics = ogive.item_statistics(responses, form="booklet").astype({"form": str})
    first = statistics["form"] == statistics["form"][0]
    statistics.loc[first, ["form", "n"]] = "Handful", 5
    page = page_of(ogive.calibrate_bank(statistics))
    assert "Handful" not in page and "1 group of fewer than 10" in words(page, "sittings")


def test_what_a_few_people_answered_is_withheld(page_of):
    table = binary_responses(400, 1.2, np.linspace(-1, 1, 10))
    table["i10"] = [0, 1, 1, 0, 1] + [np.nan] * 395
    view = first_view(page_of(ogive.fit(table)))
    p = next(column["cells"] for column in view["columns"] if column["header"] == "p")
    dots = np.frombuffer(base64.b64decode(view["dots"]), np.uint8).reshape(10, -1)
    assert p[0] == round(table["i1"].mean(), 2) and (dots[0] < 255).all()
    assert p[9] is None and (dots[9] == 255).all()


def test_groups_named_after_files_show_no_folder_of_the_machine(page_of, tmp_path):
    paths = [tmp_path / year / "answers.csv" for year in ("2025", "2026")]
    for seed, path in enumerate(paths):
        path.parent.mkdir()
        binary_responses(100, 1.2, np.linspace(-1, 1, 8), seed=seed).to_csv(path, index=False)
    page = page_of(ogive.fit(paths, group="file"))
    assert "2026" in words(page, "groups") and tmp_path.name not in page


def test_a_grading_opens_with_its_levels_and_names_no_candidate(page_of, graded):
    page, counts = page_of(graded), graded.persons["level"].value_counts()
    assert f"{counts['pass'] + counts['merit']} of 300 reached it" in words(page, "summary")
    assert not any(str(name) in page for name in graded.answers.ids)


def test_a_handful_of_people_get_a_page_without_their_results(page_of):
    few = ogive.fit(miskeyed_answers()[:8], key="B" * 12)
    assert first_view(page_of(few))["evidence"] == []
    assert "%" not in words(page_of(ogive.grade(few, cuts={"pass": 0})), "summary")


def test_an_update_shows_each_items_history(page_of, updated):
    page, (item,) = page_of(updated), updated.anchors.query("renewed")["item"]
    assert concerns(page)["drifting anchor"] == [item]
    shown, own = evidence(page, item, -1), updated.history.query("item == @item")
    assert list(shown["p"]) == pytest.approx(list(own["p"]), abs=0.005)
    assert list(shown["Renewed"]) == ["no", "yes"] and shown.loc["autumn", "marked"]


def test_populations_open_with_their_lowest_and_highest_means(page_of, drawn, estimated):
    low, *_, high = drawn.means.sort_values("mean").to_dict("records")
    for result in drawn, estimated:
        pattern = f"from {low['mean']:.3f} .* for {low['group']} to {high['mean']:.3f} "
        assert re.search(pattern, words(page_of(result), "summary"))


@pytest.mark.parametrize("reference", ["Handful", "North"])
def test_a_small_cell_stays_out_of_the_estimates_and_their_differences(page_of, reference):
    table = pd.DataFrame(np.random.default_rng(1).normal(size=(84, 2)), columns=["pv1", "pv2"])
    table["region"] = ["North"] * 40 + ["South"] * 40 + ["Handful"] * 4
    page = page_of(ogive.estimate(table, by="region", fewest=0, reference=reference))
    assert "Handful" not in page and ('id="differences"' in page) == (reference == "North")


def test_estimates_come_as_they_are_published(page_of):
    table = pd.DataFrame(np.random.default_rng(1).normal(500, 90, (800, 1)), columns=["pv1"])
    table = table.assign(sex=["boys", "girls"] * 400, land=np.repeat(["East", "West"], 400))
    table["pv1"] += 60 * (table["sex"] == "girls") * (table["land"] == "West")
    page = page_of(ogive.estimate(table, "pv1", by=["land", "sex"], cuts=[450, 550]))
    means = table.groupby(["land", "sex"])["pv1"].mean()
    gaps = means[:, "girls"] - means[:, "boys"]
    assert f"1 of 2. Namely: West, girls − boys ({gaps['West']:.1f})" in words(page, "summary")
    assert f"West − East, girls − boys ({gaps.diff().iloc[1]:.1f})" in words(page, "summary")
    shown = words(page, "estimates")
    assert re.search(rf"girls 200 50.0 \(2.5\) {means.iloc[3]:.1f} \([\d.]+\) ▲", shown)
    assert "% under 450 % 450 to 550 % from 550" in shown and "▲ is above boys" in shown
    districts = ogive.estimate(table.rename(columns={"land": "sd"}), "pv1", by="sd")
    assert "SD n Weighted % Mean SD of values East 400" in words(page_of(districts), "estimates")


def test_forms_and_adaptive_tests_list_their_items(page_of, assembled, adapted):
    def column(result, header):
        columns = {c["header"]: c["cells"] for c in first_view(page_of(result))["columns"]}
        return dict(zip(columns["Item"], columns[header], strict=True))

    forms = assembled.items.set_index("item")["form"].map("Form {}".format)
    assert column(assembled, "Forms") == dict(forms)
    seen = adapted.answers["item"].value_counts() / 300
    assert column(adapted, "Exposure") == pytest.approx(dict(seen), abs=0.0051)


def test_the_other_commands_write_reports(capsys, tmp_path, graded):
    graded.scale.save(scale := tmp_path / "scale.json")
    exam = ROOT / "examples" / "exam"
    spring = (exam / "spring.csv", "--items", exam / "spring-items.csv")
    commands = {
        "Grading": ("grade", scale, *spring, "--pages"),
        "Regrading": ("regrade", scale, *spring, "--corrected", exam / "spring-corrected.csv"),
        "Item bank": ("update", scale, exam / "autumn.csv", "--items", exam / "autumn-items.csv"),
        "Assembled forms": ("assemble", scale, "--length", 10),
        "Adaptive tests": ("adapt", scale, "--n", 50, "--length", 5),
        "Plausible values": ("plausible", scale, *spring),
        "Population estimates": ("estimate", tmp_path / "plausible" / "plausible_values.csv"),
    }
    for title, (name, *rest) in commands.items():
        status, _, error = run_command(capsys, name, *rest, "--out", tmp_path / name, "--report")
        assert status == 0, error
        page = (tmp_path / name / "report.html").read_text("utf-8")
        assert f"<h1>{title}</h1>" in page and str(tmp_path) not in page
    assert len([*(tmp_path / "grade" / "candidates").iterdir()]) == 300


def test_a_fit_whose_responses_stayed_on_a_cluster_has_a_report(page_of, grouped):
    page = page_of(replace(grouped, local_data=None))
    assert "stayed on the cluster" in words(page, "summary") and first_view(page)["dots"]


def test_only_results_with_a_report_get_one(fit, tmp_path):
    with pytest.raises(ogive.OgiveError, match="no report for a Scale"):
        ogive.report(fit.scale, tmp_path / "report.html")


def test_a_report_never_replaces_a_table(fit, tmp_path):
    (table := tmp_path / "responses.csv").write_text("kept")
    with pytest.raises(ogive.OgiveError, match=r"End the name in \.html"):
        ogive.report(fit, table)
    assert table.read_text() == "kept"


def test_a_report_loads_no_matplotlib():
    check = "import sys, ogive; ogive.report; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_the_command_is_in_its_report_without_folders(capsys, tmp_path):
    out = tmp_path / "my fit"
    status, printed, _ = run_command(
        capsys, *FIT, "--cluster", "school", f"--out={out}", "--report"
    )
    page = (out / "report.html").read_text(encoding="utf-8")
    assert status == 0 and printed.endswith(f"The report is {out / 'report.html'}\n")
    assert code(page) == (
        "ogive fit responses.csv --items items.csv --cluster school --out 'my fit' --report"
    )
    shown = next(c["errors"] for c in first_view(page)["columns"] if c["header"] == "Slope")
    assert shown == pytest.approx(list(pd.read_csv(out / "items.csv")["slope_se"]), abs=0.005)


def test_compare_writes_a_report_for_each_model_too(capsys, tmp_path):
    arguments = (
        "compare",
        *FIT[1:],
        "--models",
        "1PL,2PL",
        "--out",
        tmp_path,
        "--report",
        "--json",
    )
    assert "comparison" in json.loads(run_command(capsys, *arguments)[1])
    titles = {
        str(path.parent.relative_to(tmp_path)): re.search("<h1>(.*)</h1>", path.read_text("utf-8"))[
            1
        ]
        for path in tmp_path.rglob("report.html")
    }
    assert titles == {
        ".": "Comparison of 2 models",
        "1PL": "1PL calibration",
        "2PL": "2PL calibration",
    }
    assert '<a href="2PL/report.html">' in (tmp_path / "report.html").read_text("utf-8")
    back = '<a href="../report.html">← Comparison of 2 models</a>'
    assert back in (tmp_path / "2PL" / "report.html").read_text("utf-8")


def test_a_study_reports_into_its_own_folder(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = ("replicate", "bank", "--replications", 2, "--workers", 1, "--report")
    assert run_command(capsys, *arguments)[0] == 0
    (path,) = tmp_path.rglob("report.html")
    assert "published / ours" in words(path.read_text(encoding="utf-8"), "beside-the-paper")


def test_the_report_never_replaces_an_input(capsys, tmp_path):
    sheet = shutil.copy(BOOKLETS / "items.csv", tmp_path / "sheet.csv")
    (tmp_path / "report.html").symlink_to(sheet)
    status, _, error = run_command(capsys, *FIT[:3], sheet, "--out", tmp_path, "--report")
    assert status == 2 and "would replace an input" in error
    assert sorted(path.name for path in tmp_path.iterdir()) == ["report.html", "sheet.csv"]


def test_a_report_needs_a_folder(capsys):
    status, _, error = run_command(capsys, *FIT, "--report")
    assert status == 2 and "Add --out" in error


@needs_real_data
def test_the_timss_comparison_is_under_three_megabytes(tmp_path):
    folder = REAL_DATA / "timss2011"
    result = ogive.compare(folder / "responses.csv", items=folder / "items.csv", options=4)
    assert ogive.report(result, tmp_path).stat().st_size < 3_000_000


def test_years_and_numbered_passages_are_labels(page_of):
    table = pd.DataFrame(np.random.default_rng(1).normal(500, 90, (400, 1)), columns=["pv1"])
    table = table.assign(year=[2021, 2026] * 200, land=np.repeat(["East", "West"], 200))
    page = page_of(ogive.estimate(table, "pv1", by=["land", "year"], link_error=0))
    assert "2021 100" in words(page, "estimates") and "2,021" not in page
    bank = pd.DataFrame({"item": [*"abcd"], "difficulty": 0.0, "year": [2021, 2021, 2026, 2026]})
    made = ogive.assemble(ogive.Scale.from_table(bank, attributes="year"), 4)
    columns = {c["header"]: c["cells"] for c in first_view(page_of(made))["columns"]}
    assert columns["Year"] == ["2021", "2021", "2026", "2026"]


def test_a_regrading_does_not_doubt_the_keys_that_it_has_corrected(page_of):
    scores = binary_responses(600, 1.2, np.linspace(-2, 1, 20))
    answers, keys = scores.replace({0.0: "B", 1.0: "A"}), dict.fromkeys(scores, "A") | {"i1": "B"}
    scale = ogive.fit(answers, key=keys).scale
    result = ogive.regrade(
        scale, answers, key=keys, cuts={"pass": "50%"}, rekey={"i1": "A"}, drop=["i7", "i8"]
    )
    assert not [finding for finding in result.after.findings if finding.severity != "note"]
    assert "from B to A. i7, i8 are now dropped." in words(page_of(result), "summary")
