"""From a sum score to an ability."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats
from ogive.common.jit import kernel
from ogive.data.booklets import as_booklets
from ogive.errors import OgiveError, one_of
from ogive.models import ability
from ogive.scale import Group, Scale, as_scale
from ogive.scoring.estimates import METHODS, moments_of, warm_weight
from ogive.scoring.grids import likelihood_nodes, posterior_grid
from ogive.scoring.information import fisher_information, one_form
from ogive.scoring.inputs import Reporting, mean_and_sd, reported
from ogive.scoring.interpolation import Interpolant

MOST_POINTS = 5_000

# Arithmetic on numbers much smaller than this is slow.
_TINY = 1e-250


def sum_score_likelihoods(probabilities: Floats) -> Floats:
    """P(sum score | θ) as sums × nodes, from items × categories × nodes (Lord and Wingersky)."""
    used = probabilities.any(axis=2)
    points = (used * np.arange(used.shape[1])).max(axis=1, initial=0)
    likelihoods = np.zeros((points.sum() + 1, probabilities.shape[2]))
    likelihoods[0] = 1.0
    _add_items(np.ascontiguousarray(probabilities), points, likelihoods)
    return likelihoods


def sum_score_table(
    scale: Any,
    method: str = "eap",
    *,
    items: Iterable[str] | None = None,
    booklets: Any = None,
    group: str | None = None,
    prior: tuple[float, float] | None = None,
    reporting: Reporting = None,
) -> pd.DataFrame:
    """The ability `theta`, and its `se`, of someone of whom only the `sum_score` is known.

    The test is the whole Scale or its `items`. `booklets` gives a table for each of several tests:
    lists of items by name, or a table with the columns `booklet` and `item`. `share` is the part
    of the population that is expected at each sum. The population is the Scale's groups pooled,
    one `group`, or a `prior` (mean, SD). `method` and `reporting` are as in `score`.

        ogive.sum_score_table(fit, items=["A1", "A2", "A3"], reporting=(500, 100))
    """
    method, scale = one_of(method, METHODS, "method"), as_scale(scale)
    if booklets is not None and items is not None:
        raise OgiveError("Both items and booklets say which items to take. Give one of them.")
    if prior is not None:
        population = Group("", *mean_and_sd(prior, "prior"))
    else:
        population = scale.pooled if group is None else scale.population(group)
    if booklets is None:
        return _table(one_form(scale, items, group), method, population, reporting)
    tables = {
        (name, own): _table(one_form(scale, names, own or group), method, population, reporting)
        for name, names, own in as_booklets(booklets)
    }
    table = pd.concat(tables, names=["booklet", "group", None]).reset_index([0, 1])
    return table.dropna(axis=1, how="all").reset_index(drop=True)


def _table(form: Scale, method: str, population: Group, reporting: Reporting) -> pd.DataFrame:
    points = sum(item.family.categories - 1 for item in form.entries)
    if points > MOST_POINTS:
        raise OgiveError(
            f"These items have {points:,} points, and a table of sum scores holds at most "
            f"{MOST_POINTS:,}. Name the items of one test with items= (--pick)."
        )
    priors = np.array([population.values])
    nodes = posterior_grid(form, priors, len(form.entries), interpolate=False).nodes
    joint = sum_score_likelihoods(form.probabilities(nodes)) * ability.node_weights(priors, nodes)
    shares = joint.sum(axis=1)
    # A sum so unlikely that its probability underflows gets no estimate.
    possible = shares > _TINY * 1e20
    theta, se = np.full((2, len(shares)), np.nan)
    if method == "eap":
        theta[possible], se[possible] = moments_of(joint[possible] / shares[possible, None], nodes)
    else:
        theta[possible], se[possible] = (
            column[possible] for column in _modes(form, method, priors)
        )
    sums = np.arange(len(shares))
    return pd.DataFrame({"sum_score": sums, **reported(theta, se, reporting), "share": shares})


def _modes(form: Scale, method: str, priors: Floats) -> tuple[Floats, Floats]:
    nodes = likelihood_nodes(form, priors).nodes
    # On a long test, the nodes around a peak must be near enough not to underflow.
    finer = math.ceil(math.sqrt(len(form.entries) / 300))
    nodes = np.interp(np.arange((len(nodes) - 1) * finer + 1) / finer, np.arange(len(nodes)), nodes)
    rows = np.log(sum_score_likelihoods(form.probabilities(nodes)) + _TINY)
    possible = rows > math.log(2 * _TINY)
    if method == "map":
        rows += ability.log_density(priors, nodes) * possible
    elif method == "wle":
        rows += warm_weight(fisher_information(form, nodes).sum(axis=0)) * possible
    return Interpolant.on(nodes).peaks(rows, unbounded=method == "ml")


@kernel
def _add_items(probabilities: Floats, points: Any, likelihoods: Floats) -> None:
    highest = 0
    for item in range(len(points)):
        highest += points[item]
        for total in range(highest, -1, -1):
            row = likelihoods[total]
            for node in range(len(row)):
                row[node] *= probabilities[item, 0, node]
            for point in range(1, min(points[item], total) + 1):
                source, chance = likelihoods[total - point], probabilities[item, point]
                for node in range(len(row)):
                    value = row[node] + source[node] * chance[node]
                    row[node] = value if value > _TINY else 0.0
