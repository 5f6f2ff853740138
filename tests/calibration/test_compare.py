import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import REAL_DATA, ROOT, binary_responses, needs_real_data, plain_fit, run_command
from oracle import fine_loglik

import ogive

EXAMPLE = (
    ROOT / "examples/booklets/responses.csv",
    "--items",
    ROOT / "examples/booklets/items.csv",
)
# The highest log-likelihoods known for the TIMSS 2011 data. No random start of 25 ends higher.
BEST_KNOWN = {
    "2PL": -62470.72,
    "3PL": -62371.14,
    "4PGL": -62432.86,
    "4PL": -62330.76,
    "3PLRH": -62365.13,
}


@needs_real_data
@pytest.mark.parametrize("model", BEST_KNOWN)
def test_real_booklets_end_at_the_best_known_maximum(model):
    folder = REAL_DATA / "timss2011"
    fit = plain_fit(folder / "responses.csv", model, items=folder / "items.csv", options=4)
    assert fit.converged
    assert fit.loglik > BEST_KNOWN[model] - 0.02
    assert fit.loglik == pytest.approx(fine_loglik(fit.scale, fit.data.to_frame()), abs=0.005)


@needs_real_data
def test_four_real_countries_and_real_partial_credit_fit():
    folder = REAL_DATA / "pirls2011"
    reading = {"items": folder / "items.csv", "omitted": 9, "group": "country", "weight": "studwgt"}
    pirls = ogive.fit(folder / "responses.csv", "3PL", senate=True, passages=None, **reading)
    folder = REAL_DATA / "timss2007"
    timss = ogive.fit(folder / "responses.csv", "3PL", items=folder / "items.csv", pick="M*")
    assert len(pirls.groups) == 4
    assert set(timss.items["model"]) == {"2PL", "3PL", "GPCM"}
    for fit in (pirls, timss):
        assert fit.converged
        data = fit.data
        expected = fine_loglik(fit.scale, data.to_frame(), data.groups, data.case_weights)
        assert fit.loglik == pytest.approx(expected, abs=0.005)


def test_the_command_prints_and_writes_the_papers_tables(tmp_path, capsys):
    code, printed, _ = run_command(capsys, "compare", *EXAMPLE, "--out", tmp_path)
    assert code == 0
    assert max(len(line) for line in printed.splitlines() if str(tmp_path) not in line) <= 80
    table = pd.read_csv(tmp_path / "comparison.csv", index_col="model")
    assert table.index.tolist() == ["2PL", "3PL", "4PGL", "R4PL", "3PLRH"]
    assert f"{table['aic'].min():.1f}*" in printed
    assert "AIC" in table["best"][table["aic"].idxmin()]
    np.testing.assert_allclose(table["delta_ghp"], table["ghp"] - table["ghp"].min(), atol=1e-12)
    items = {m: pd.read_csv(tmp_path / m / "items.csv").query("type == 'MC'") for m in table.index}
    summary = json.loads((tmp_path / "3PL/summary.json").read_text())
    assert summary["bic"] == pytest.approx(table["bic"]["3PL"])

    sixth = pd.read_csv(tmp_path / "parameters.csv", index_col=["type", "parameter", "model"])
    row = sixth.loc["MC", "guess", "3PL"]
    assert row["mean"] == pytest.approx(items["3PL"]["guess"].mean())
    assert row["guessers_4PGL"] == pytest.approx(
        items["3PL"]["guess"].corr(items["4PGL"]["guessers"])
    )
    bounds = pd.read_csv(tmp_path / "bounds.csv", index_col=["model", "parameter", "bound"])
    assert bounds["n_items"]["R4PL", "slip", 0] == (items["R4PL"]["slip"] == 0).sum()
    rmsd = pd.read_csv(tmp_path / "rmsd.csv", index_col=["model", "type"])["mean"]
    own = ogive.item_fit(plain_fit(EXAMPLE[0], items=EXAMPLE[2])).set_index("item")["rmsd"]
    assert rmsd["2PL", "MC"] == pytest.approx(own[items["2PL"]["item"]].mean(), abs=1e-5)


def test_ties_go_to_the_smaller_model():
    frame = binary_responses(500, 2.0, np.linspace(-0.5, 0, 5))
    comparison = ogive.compare(frame, ["3PL", "2PL"], fixed={"guess": 0})
    assert dict(comparison.best) == {"aic": "2PL", "bic": "2PL"}


def test_a_comparison_that_cannot_end_is_refused_before_it_starts():
    frame = binary_responses(100, 1.0, np.zeros(8))
    with pytest.raises(ogive.OgiveError, match="4PGL needs the number of options"):
        ogive.compare(frame)
    with pytest.raises(ogive.OgiveError, match="no models"):
        ogive.compare(frame, [])


def test_the_commands_options_are_the_librarys(tmp_path, capsys):
    options = (
        *("--model", "4PL", "--group", "country", "--weight", "weight", "--senate"),
        *("--fix", "slip=0.02", "--fix", "slope[A1, A2]=1.1", "--equal", "guess[B*,C*]"),
        *("--free", "B7[South]", "--prior", "slope[CR]=lognormal(0,0.5)", "--ridge", "2"),
    )
    code, printed, _ = run_command(capsys, "fit", *EXAMPLE, *options, "--json", "--out", tmp_path)
    expected = ogive.fit(
        EXAMPLE[0],
        "4PL",
        items=EXAMPLE[2],
        group="country",
        weight="weight",
        senate=True,
        fixed={"slip": 0.02, "slope": {"A1": 1.1, "A2": 1.1}},
        equal={"guess": ["B*", "C*"]},
        freed={"South": "B7"},
        prior={"slope": {"CR": ("lognormal", 0, 0.5)}},
        ridge=2,
    )
    assert code == 0
    assert json.loads(printed)["summary"]["loglik"] == expected.loglik
    assert ogive.load(tmp_path / "scale.json") == expected.scale


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--fix", "guess"), "Expected a number"),
        (("--equal", "guess=0.2"), "use --fix"),
        (("--prior", "guess=5"), "Cannot read the prior"),
        (("--free", "[x"), "Cannot read"),
        (("--ridge", "much"), "--ridge auto"),
        (("--model", "9PL"), "Unknown model"),
    ],
)
def test_bad_options_end_with_a_message_and_code_2(capsys, options, message):
    code, _, error = run_command(capsys, "fit", *EXAMPLE, *options)
    assert code == 2
    assert message in error


def test_the_output_never_replaces_an_input(tmp_path, capsys):
    sheet = tmp_path / "items.csv"
    sheet.write_bytes(EXAMPLE[2].read_bytes())
    code, _, error = run_command(capsys, "fit", EXAMPLE[0], "--items", sheet, "--out", tmp_path)
    assert (code, list(tmp_path.iterdir())) == (2, [sheet])
    assert "would replace an input" in error
    assert sheet.read_bytes() == EXAMPLE[2].read_bytes()


def test_saving_a_comparison_never_replaces_its_anchors(tmp_path):
    responses = binary_responses(300, 1.0, np.linspace(-1, 1, 6))
    ogive.compare(responses, "2PL").save(tmp_path)
    with pytest.raises(ogive.OgiveError, match="would replace an input"):
        ogive.compare(responses, "2PL", anchors=tmp_path / "2PL" / "scale.json").save(tmp_path)


def test_advice_is_given_once_for_all_models():
    responses = binary_responses(2000, [-1, 1, 1, 1, 1, 1], np.linspace(-1, 1, 6))
    text = " ".join(repr(ogive.compare(responses, "2PL, 3PL")).split())
    assert "2PL, 3PL: Negative slope: i1." in text
    assert text.count("Check the key and the scoring") == 1


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "ogive", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "compare" in done.stdout
    assert not imported & {"numpy", "pandas", "numba", "pyarrow", "scipy", "matplotlib"}


def test_the_call_that_a_comparison_ends_with_runs():
    data = ogive.read(EXAMPLE[0], items=EXAMPLE[2])
    given = {"anchors": ogive.fit(data).scale, "weight": 1 + np.arange(data.n_persons) % 3}
    *_, last = ogive.compare(data, ["2PL"], **given).sections()
    fit = eval(last[last.index("ogive.fit") :], {"ogive": ogive, "data": data, **given})
    assert fit.loglik == ogive.fit(data, **given).loglik
