import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from helpers import binary_responses
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import fine_loglik, posterior_logs
from scipy.special import logsumexp, softmax

import ogive
from ogive.common.threads import thread_limit
from ogive.data.responses import ItemInfo, Responses
from ogive.engine.grid import Grid
from ogive.engine.likelihood import Likelihood
from ogive.engine.sample import Sample
from ogive.engine.shard import Shard, Tables
from ogive.models.catalogue import family_named
from ogive.scale import Group, Item, Scale


def random_scale(rng, n_items, most_categories=2):
    entries = []
    for k in range(n_items):
        categories = int(rng.integers(2, most_categories + 1))
        values = (rng.uniform(0.5, 2.5), *rng.normal(size=categories - 1))
        entries.append(Item(f"i{k}", family_named("GPCM", categories), values))
    return Scale(tuple(entries), (Group("a"), Group("b", 0.5, 0.8)))


def tables_of(scale, grid):
    return Tables.of(grid, scale.probabilities(grid.nodes), scale.node_weights(grid.nodes))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    persons=st.integers(1, 700),
    items=st.integers(1, 40),
    categories=st.integers(2, 5),
    absent=st.sampled_from([0, 0.1, 0.9]),
    booklets=st.integers(1, 4),
    in_bands=st.booleans(),
)
def test_pattern_tables_give_the_plain_e_step(
    persons, items, categories, absent, booklets, in_bands
):
    rng = np.random.default_rng(persons * items)
    scale = random_scale(rng, items, categories)
    scores = np.column_stack(
        [rng.integers(e.family.categories, size=persons) for e in scale.entries]
    )
    given_to_booklet = rng.random((booklets, items)) < (1 if booklets == 1 else 0.5)
    scores[~given_to_booklet[rng.integers(booklets, size=persons)]] = -1
    scores[rng.random(scores.shape) < absent] = -1
    groups, weights = rng.integers(2, size=persons).astype(np.int32), rng.uniform(0, 2, persons)
    seen = scores >= 0
    data = Responses(
        np.append(0, seen.sum(axis=1).cumsum()),
        seen.nonzero()[1].astype(np.uint16),
        scores[seen].astype(np.int8),
        tuple(map(ItemInfo, scale.item_names)),
        group_index=groups,
        group_names=("a", "b"),
    )
    grid = Grid(-4, 4, 32)
    with patch.object(Shard, "_is_wide", lambda *_: in_bands):
        counts = Sample.of(data, scale.most_categories, weights).expect(tables_of(scale, grid))
    means = np.where(seen, scores, 0).sum(axis=1) / seen.sum(axis=1).clip(min=1)
    np.testing.assert_array_equal(data.mean_scores(), means)

    logs = posterior_logs(scale, pd.DataFrame(scores, columns=scale.item_names), grid.nodes, groups)
    posterior = softmax(logs, axis=1) * weights[:, None]
    assert counts.loglik == pytest.approx(weights @ logsumexp(logs, axis=1), abs=1e-8)
    for score in range(scale.most_categories):
        np.testing.assert_allclose(
            counts.items[:, score], (scores == score).T @ posterior, atol=1e-9
        )
    np.testing.assert_allclose(counts.groups[1], posterior[groups == 1].sum(axis=0), atol=1e-9)


@pytest.mark.parametrize("n_items", [5, 300, 5000])
def test_an_interpolated_grid_is_right_however_narrow_the_posterior(n_items):
    scale = random_scale(np.random.default_rng(0), n_items).select(group="a")
    data = ogive.simulate(scale, 30, seed=0)
    grid, theta = Grid(-7, 7, 72, interpolated=True), np.linspace(-7, 7, 2801)
    sample, logs = Sample.of(data, 2), posterior_logs(scale, data.to_frame(), theta)
    assert sample.expect(tables_of(scale, grid)).loglik == pytest.approx(
        logsumexp(logs, axis=1).sum(), abs=1e-3
    )
    chunks = (
        chunk for shard in sample.shards for chunk in shard.posteriors(tables_of(scale, grid))
    )
    means = np.concatenate([weights @ grid.nodes for _, weights, _ in chunks])
    np.testing.assert_allclose(means, softmax(logs, axis=1) @ theta, atol=1e-5)


@pytest.mark.parametrize("n_items", [12, 200])
def test_the_gradient_is_that_of_the_objective(n_items):
    data = ogive.simulate(random_scale(np.random.default_rng(1), n_items, 3), 150, seed=1)
    priors = {
        "difficulty": ("normal", 0, 2),
        "slope": ("lognormal", 0, 0.5),
        "guess": ("beta", 2, 9),
    }
    fit = ogive.fit(data, "3PL", prior=priors, ridge=3.0, distribution="smooth")
    likelihood = Likelihood(fit.solution.problem, fit.solution.grid)
    rng = np.random.default_rng(2)
    free = fit.solution.free + rng.uniform(0.01, 0.05, fit.n_free)
    direction = rng.normal(size=fit.n_free) * 1e-6
    change = (
        likelihood.at(free + direction).objective - likelihood.at(free - direction).objective
    ) / 2
    assert likelihood.at(free).gradient @ direction == pytest.approx(change, rel=1e-4)


def test_a_long_test_keeps_its_slopes():
    rng = np.random.default_rng(3)
    slopes = rng.lognormal(0.2, 0.3, 500)
    frame = binary_responses(2000, slopes, rng.normal(size=500))
    fit = ogive.fit(frame)
    assert np.median(fit.items["slope"] / slopes) == pytest.approx(1, abs=0.02)
    assert fit.loglik == pytest.approx(fine_loglik(fit.scale, frame, reach=8), abs=0.01)


def test_a_wide_test_is_one_fit_even_with_a_perfect_and_an_empty_row():
    rng = np.random.default_rng(4)
    slopes = rng.lognormal(0.2, 0.3, 3000)
    frame = binary_responses(300, slopes, rng.normal(size=3000) * 0.8)
    assert np.median(ogive.fit(frame).items["slope"] / slopes) == pytest.approx(1, abs=0.03)
    frame.iloc[0], frame.iloc[1] = 1.0, 0.0
    fit = ogive.fit(frame)
    assert fit.converged
    assert fit.loglik == pytest.approx(
        fine_loglik(fit.scale, frame, nodes=2401, reach=12), abs=0.05
    )


def test_steep_items_get_a_finer_grid():
    frame = binary_responses(3000, np.linspace(4, 8, 25), np.linspace(-1.5, 1.5, 25))
    fit = ogive.fit(frame)
    assert fit.stop.nodes > ogive.fit(binary_responses(3000, 1.0, np.zeros(25))).stop.nodes
    assert fit.loglik == pytest.approx(fine_loglik(fit.scale, frame), abs=0.01)


def large_fit(seed=0):
    frame = binary_responses(20_000, np.linspace(1, 2, 30), np.linspace(-1, 1, 30), 0.15, seed=seed)
    return ogive.fit(frame, "3PL").solution.free


def test_the_thread_count_changes_nothing():
    with thread_limit(1):
        alone = large_fit()
    with thread_limit(3):
        np.testing.assert_array_equal(large_fit(), alone)


def test_callers_in_several_threads_get_their_own_results():
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(large_fit, range(4)))
    np.testing.assert_array_equal(together, [large_fit(seed) for seed in range(4)])


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize(
    "method", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()})
)
def test_a_child_process_can_fit_after_its_parent_has(method):
    frame = binary_responses(20_000, np.linspace(1, 2, 30), np.linspace(-1, 1, 30))
    with thread_limit(2):
        expected = ogive.fit(frame)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(ogive.fit, (frame,)).get(timeout=300).scale == expected.scale


@pytest.mark.parametrize("interpolated", [False, True])
def test_counts_may_take_the_place_of_a_large_table(monkeypatch, interpolated):
    scale = random_scale(np.random.default_rng(0), 120, 3)
    data = ogive.simulate(scale, 40, seed=0)
    shard = Sample.of(data, scale.most_categories).shards[0]
    tables, edges = tables_of(scale, Grid(-4, 4, 48, interpolated)), np.array([-9.0, 0.0])
    apart = shard.expect(tables)
    monkeypatch.setattr("ogive.engine.shard._CACHED_NUMBERS", 0)
    np.testing.assert_allclose(shard.expect(tables).items, apart.items, atol=1e-12)
    assert not shard.expect(tables, np.arange(0)).items.any()
    np.testing.assert_allclose(
        shard.expect_by_stratum(tables, edges).sum(0), apart.items, atol=1e-9
    )
