from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import binary_responses, run_command
from scipy import stats

import ogive


@cache
def answers(guess=0.0, persons=600):
    return binary_responses(persons, 2.0, np.linspace(-0.5, 1.2, 8), guess)


def pairs(tests):
    return {(row.smaller, row.larger): row.method for row in tests.itertuples()}


def test_only_nested_models_are_paired_and_bounds_get_no_chi_square():
    comparison = ogive.compare(answers(), options=4)
    bound = "none: on a bound"
    assert pairs(comparison.tests) == {
        **{("2PL", larger): bound for larger in ("3PL", "4PGL", "R4PL")},
        ("2PL", "3PLRH"): "chi-square",
        ("3PL", "R4PL"): bound,
        ("4PGL", "R4PL"): bound,
    }
    assert list(comparison.tests["p"].isna()) == list(comparison.tests["method"] == bound)
    assert "--bootstrap" in repr(comparison)


def test_the_chi_square_test_of_equal_slopes():
    comparison = ogive.compare(answers(), ["Rasch", "1PL", "2PL"])
    statistic = 2 * (comparison.fits["2PL"].loglik - comparison.fits["Rasch"].loglik)
    assert list(pairs(comparison.tests)) == [("Rasch", "2PL"), ("1PL", "2PL")]
    assert list(comparison.tests["df"]) == [7, 7]
    assert list(comparison.tests["p"]) == pytest.approx([stats.chi2.sf(statistic, 7)] * 2, rel=0.01)


def test_the_pcm_is_nested_in_the_gpcm_and_neither_in_the_graded_model():
    table = answers().iloc[:, :4] + answers().iloc[:, 4:].to_numpy()
    tests = ogive.compare(table, ["PCM", "GPCM", "GRM"]).tests
    assert pairs(tests) == {("PCM", "GPCM"): "chi-square"}


@pytest.mark.parametrize(
    ("keywords", "count"), [({"fixed": {"guess": 0.2}}, 0), ({"equal": "guess"}, 1)]
)
def test_constraints_can_undo_the_nesting(keywords, count):
    tests = ogive.compare(answers(), ["2PL", "4PL"], **keywords).tests
    assert len(tests) == count


@pytest.mark.filterwarnings("ignore:The .* did not converge")
@pytest.mark.parametrize(
    ("keywords", "reason"),
    [
        ({"weight": np.arange(600) % 3 + 1.0}, "none: sampling weights"),
        ({"prior": "weak"}, "none: penalised"),
        ({"max_steps": 1}, "none: not converged"),
    ],
)
def test_there_is_no_p_value_where_no_test_holds(keywords, reason):
    tests = ogive.compare(answers(), ["1PL", "2PL", "3PL"], bootstrap=19, **keywords).tests
    assert set(tests["method"]) == {reason}
    assert tests["p"].isna().all()


def test_the_bootstrap_finds_guessing_only_where_there_is_some():
    def p(guess):
        tests = ogive.compare(answers(guess, 3000), ["2PL", "3PL"], bootstrap=39).tests
        assert list(tests["method"]) == ["bootstrap"]
        return tests["p"][0]

    assert p(0.25) == 1 / 40
    assert p(0.0) > 0.05


def test_too_few_samples_are_refused():
    with pytest.raises(ogive.OgiveError, match="bootstrap is 5"):
        ogive.compare(answers(), ["2PL", "3PL"], bootstrap=5)


def test_the_command_writes_tests_and_errors_and_withholds_p_values_from_clusters(capsys, tmp_path):
    answers().assign(school=np.arange(600) // 20).to_csv(tmp_path / "r.csv", index=False)
    arguments = "compare", tmp_path / "r.csv", "--models", "2PL,3PL", "--out", tmp_path
    assert run_command(capsys, *arguments, "--exclude", "school", "--bootstrap", 19)[0] == 0
    assert pd.read_csv(tmp_path / "tests.csv")["p"].between(0.05, 1).all()
    assert pd.read_csv(tmp_path / "2PL" / "items.csv")["slope_se"].notna().all()
    assert "no likelihood-ratio tests" in run_command(capsys, *arguments, "--cluster", "school")[1]
    assert list(pd.read_csv(tmp_path / "tests.csv")["method"]) == ["none: clustered sample"]
