"""The short cuts of a report give what the plain ways do."""

import numpy as np
import pandas as pd
import pytest

import ogive
from ogive.common.threads import thread_limit
from ogive.diagnostics.overall.clusters import posterior_moments
from ogive.diagnostics.overall.pairs import pair_sums
from ogive.diagnostics.rmsd import together
from ogive.scoring.estimates import estimate


def answers(persons, items, booklets=False):
    rng = np.random.default_rng(items)
    table = pd.DataFrame({"item": [f"i{k}" for k in range(items)], "slope": 1.3})
    table["difficulty"] = rng.normal(size=items)
    middle = table["difficulty"].where(table.index % 3 == 0)
    groups = pd.DataFrame({"group": ["a", "b"], "mean": [0.0, 0.7], "sd": [1.0, 0.8]})
    scale = ogive.Scale.from_table(
        table.assign(step1=middle - 0.5, step2=middle + 0.5), groups=groups
    )
    forms = [[*table["item"][k::3], *table["item"][(k + 1) % 3 :: 3]] for k in range(3)]
    data = ogive.simulate(scale, persons, booklets=forms if booklets else None, seed=1)
    frame = data.to_frame().assign(group=np.array(data.group_names)[data.groups])
    return scale, ogive.read(frame, group="group", weight=rng.uniform(1, 3, persons))


@pytest.mark.parametrize("case", ["booklets", "long", "anchors", "passages"])
def test_the_fits_own_posteriors_are_the_scores(case):
    scale, data = answers(500, 300 if case == "long" else 24, booklets=case == "booklets")
    keywords = {
        "anchors": {"anchors": scale.rescaled(2.0, 5.0).select(["i1", "i2", "i4", "i5"])},
        "passages": {"passages": {name: f"P{k // 6}" for k, name in enumerate(data.item_names)}},
    }
    fit = ogive.fit(data, **keywords.get(case, {}))
    scores = estimate(fit.scale, fit.data, "eap", fit.scale.group_values)
    np.testing.assert_allclose(posterior_moments(fit), scores, atol=2e-3)


def test_pairs_are_summed_over_booklets_under_weights_of_either_sign():
    data, rng = answers(1500, 12, booklets=True)[1], np.random.default_rng(0)
    table, weights = rng.normal(size=(12, 3)), rng.normal(size=1500)
    matrix, cells = np.zeros((1500, 12)), table[data.item_index, data.scores]
    matrix[np.arange(1500).repeat(data.n_answers), data.item_index] = cells
    for values in table, cells:
        np.testing.assert_allclose(pair_sums(data, values, weights), matrix.T * weights @ matrix)


def test_a_long_tests_counts_are_the_same_on_any_number_of_threads():
    fit = ogive.fit(answers(900, 600, booklets=True)[1])
    assert len(fit.sample.shards) > 1
    with thread_limit(1):
        alone = together(fit).counts
    with thread_limit(3):
        shared = together(fit).counts
    for one, other in zip(alone, shared, strict=True):
        np.testing.assert_array_equal(one, other)
