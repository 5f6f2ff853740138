"""Parameter tables in and out."""

import io

import numpy as np
import pandas as pd
import pytest
from helpers import REAL_DATA, ROOT, needs_real_data

from ogive import Curve, OgiveError, Scale
from ogive.common.files import write_table
from ogive.scale import Item, as_scale

THETA = np.linspace(-4, 4, 17)
EVERY_FAMILY = ROOT / "tests" / "references" / "scoring" / "every_family.csv"
EXPRESSIBLE = [
    ("ogive", "Rasch 1PL 2PL 3PL 4PL R4PL 4PGL 3PLRH PCM GPCM GRM"),
    ("mirt", "Rasch 1PL 2PL 3PL 4PL R4PL 4PGL PCM GPCM GRM"),
    ("catR", "Rasch 1PL 2PL 3PL 4PL R4PL 4PGL"),
    ("catR", "Rasch 2PL PCM GPCM"),
    ("catR", "2PL GRM"),
    ("catsim", "Rasch 1PL 2PL 3PL 4PL R4PL 4PGL"),
    ("robitzsch", "Rasch 1PL 2PL 3PL 4PL R4PL 4PGL 3PLRH"),
    ("iea", "Rasch 1PL 2PL 3PL PCM GPCM"),
]


def table(text):
    return pd.read_csv(io.StringIO(text))


def with_models(models):
    scale = Scale.from_table(EVERY_FAMILY)
    return scale.select(e.name for e in scale.entries if e.family.name in models.split())


def psi(z):
    return 1 / (1 + np.exp(-z))


@pytest.mark.parametrize(("convention", "models"), EXPRESSIBLE)
def test_a_written_table_reads_back_as_the_same_curves(convention, models, tmp_path):
    scale = with_models(models)
    write_table(tmp_path / "items.csv", scale.to_table(convention))
    back = Scale.from_table(tmp_path / "items.csv", convention)
    assert back.item_names == scale.item_names
    np.testing.assert_allclose(back.probabilities(THETA), scale.probabilities(THETA), atol=1e-12)


@pytest.mark.parametrize(
    ("convention", "text", "curve"),
    [
        ("ogive", "Item,Slope,Difficulty,Guess\nx,1.5,.4,.2", 0.2 + 0.8 * psi(1.5 * (THETA - 0.4))),
        ("ogive", "item,difficulty\nx,.4", psi(THETA - 0.4)),
        ("mirt", ",a1,d,g,u\nx,1.5,.4,.2,.9", 0.2 + 0.7 * psi(1.5 * THETA + 0.4)),
        ("mirt", ",a,b,g,u\nx,1.5,.4,.2,.9", 0.2 + 0.7 * psi(1.5 * (THETA - 0.4))),
        ("catR", "item,a,b,c,d\nx,1.5,.4,.2,.9", 0.2 + 0.7 * psi(1.5 * (THETA - 0.4))),
        ("robitzsch", "item,a,b,c,d\nx,1.5,.4,.2,.1", 0.2 + 0.7 * psi(1.5 * THETA - 0.4)),
        ("robitzsch", "item,a,b,g,options\nx,1.5,−0.4,.2,4", 0.05 + 0.8 * psi(1.5 * THETA + 0.4)),
        (
            "robitzsch",
            "item,a,b,δ\nx,1.5,.4,.7",
            psi(np.sqrt(1 + np.exp(-0.7 * THETA)) * (1.5 * THETA - 0.4)),
        ),
        ("iea", "item,a,b,c\nx,1.5,.4,.2", 0.2 + 0.8 * psi(1.7 * 1.5 * (THETA - 0.4))),
    ],
)
def test_each_convention_means_its_own_formula(convention, text, curve):
    scale = Scale.from_table(table(text), convention)
    assert scale.item_names == ("x",)
    np.testing.assert_allclose(scale.expected_scores(THETA)[0], curve, atol=1e-12)


def test_iea_steps_are_subtracted_from_the_location():
    scale = Scale.from_table(table("item,a,b,d1,d2\nx,.8,.3,.5,-.5"), "iea")
    odds = np.exp(np.cumsum([0 * THETA, *(1.36 * (THETA - 0.3 + d) for d in (0.5, -0.5))], axis=0))
    np.testing.assert_allclose(scale.probabilities(THETA)[0], odds / odds.sum(axis=0))


@needs_real_data
def test_the_published_pirls_parameters_load():
    path = REAL_DATA / "pirls2016" / "parameters.csv"
    published, items = pd.read_csv(path), Scale.from_table(path, "iea").items
    assert items["type"].value_counts().to_dict() == {"CR": 71, "MC": 70}
    expected = np.select([published.type == "MC", published.points > 1], ["3PL", "GPCM"], "2PL")
    assert items["model"].tolist() == expected.tolist()
    np.testing.assert_allclose(items["slope"], 1.7 * published["a"])
    np.testing.assert_allclose(items["difficulty"], published["b"], atol=1e-4)


def test_names_come_from_the_index_or_from_the_order():
    frame = pd.DataFrame({"a": [1.0, 2.0], "b": [0.0, 1.0]}, index=["x", "y"])
    assert Scale.from_table(frame, "catsim").item_names == ("x", "y")
    matrix = np.array([[1.0, 0.0, 0.2, 1.0, 0.0], [2.0, 1.0, 0.0, 1.0, 0.0]])
    assert Scale.from_table(matrix, "catsim").item_names == ("item1", "item2")


def test_the_own_tables_give_the_whole_scale_back(tmp_path):
    scale = Scale.from_table(EVERY_FAMILY).rescaled(1.3, 0.4)
    write_table(tmp_path / "items.csv", scale.items)
    back = Scale.from_table(tmp_path / "items.csv", groups=scale.groups)
    pd.testing.assert_frame_equal(back.items, scale.items)
    assert back.populations == scale.populations
    assert as_scale(tmp_path / "items.csv").entries == back.entries
    pd.testing.assert_frame_equal(as_scale(scale.items).items, scale.items)


def test_a_table_rounded_to_two_decimals_is_accepted():
    scale = Scale.from_table(EVERY_FAMILY).rescaled(1.3, 0.4)
    back = Scale.from_table(scale.items.round(2))
    np.testing.assert_allclose(back.probabilities(THETA), scale.probabilities(THETA), atol=0.02)


@pytest.mark.parametrize(
    ("convention", "models"),
    [
        ("mirt", "2PL 3PLRH"),
        ("catsim", "2PL GPCM"),
        ("catR", "3PL GPCM"),
        ("catR", "GRM GPCM"),
        ("robitzsch", "GRM"),
        ("iea", "4PGL"),
        ("iea", "GRM"),
    ],
)
def test_a_curve_that_a_convention_cannot_express_is_refused(convention, models):
    with pytest.raises(OgiveError, match=f"The {convention} convention .* cannot express"):
        with_models(models).to_table(convention)


def test_a_moved_3plrh_and_a_users_curve_are_refused():
    with pytest.raises(OgiveError, match="origin is 0"):
        with_models("3PLRH").rescaled(1.0, 0.5).to_table("robitzsch")
    curve = Curve("mine", lambda theta, b: psi(theta - b), {"b": (-5, 5, 0)})
    with pytest.raises(OgiveError, match=r"scale\.json"):
        Scale((Item("x", curve, (0.0, 0.0, 1.0)),)).to_table()


@pytest.mark.parametrize(
    ("convention", "text", "message"),
    [
        ("ogive", "item,a,b,c,d\nx,1,0,.2,1", "mean different things.*convention"),
        ("ogive", "item,p\nx,1", "no item parameters"),
        ("bilog", "item,a,b\nx,1,0", "Unknown convention"),
        ("catR", "item,a,b,d1,d2\nx,1,0,.2,-.2", "has no column d1, d2"),
        ("robitzsch", "item,a,b,c,d\nx,1,0,.2,1", "would run from 0.2 to 0"),
        ("robitzsch", "item,a,b,g\nx,1,0,.2", "x .4PGL. lacks a finite chance or options"),
        ("ogive", "item,slope,difficulty\nx,1,", "x .2PL. lacks a finite difficulty"),
        ("ogive", "item,slope,step1,step2\nx,1,,1", "lacks a finite step"),
        ("ogive", "item,slope,difficulty\nx,1,hard", "'hard'"),
        ("ogive", "item,slope,difficulty\nx,1,0\n,1,0", "no item name"),
        ("ogive", "item,slope,difficulty,intercept\nx,2,.7,-1", "has difficulty 0.7.* 0.5"),
        ("ogive", "item,model,slope,difficulty,guess\nx,2PL,2,0,.2", "has guess 0.2"),
        ("ogive", "item,model,slope,difficulty\nx,mine,2,0", "has the model 'mine'"),
        ("ogive", "item,model,slope,step1,step2\nx,GRM,2,1,0", "give no probabilities"),
        ("mirt", "item,a1,a2,d\nx,1,.5,0", "multidimensional"),
        ("mirt", "item,a,b1,b2\nx,1,0,1", "look alike"),
        ("catR", "item,lambdaj,deltaj1,deltaj2\nx,1,0,1", "rating scale"),
    ],
)
def test_a_doubtful_table_is_refused(convention, text, message):
    with pytest.raises(OgiveError, match=message):
        Scale.from_table(table(text), convention)
