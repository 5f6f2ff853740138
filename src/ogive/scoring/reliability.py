"""The share of the variance in ability that a test measures."""

from collections.abc import Iterable
from typing import Any, Unpack

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats
from ogive.data.responses import ONE_GROUP, Responses
from ogive.design.keywords import AnswerKeywords
from ogive.design.survey import SurveyDesign
from ogive.scale import Scale, as_scale
from ogive.scoring.grids import population_nodes
from ogive.scoring.information import fisher_information
from ogive.scoring.inputs import aligned, answers_for, known_priors
from ogive.scoring.likelihoods import Likelihoods
from ogive.scoring.populations import Population

_COLUMNS = ("group", "n", "reliability", "se")


def reliability(model: Any, data: Any = None, **reading: Unpack[AnswerKeywords]) -> pd.DataFrame:
    """The `reliability` and the typical `se`: for everyone in the first row, then by `group`.

    With responses, which a fit brings, its `kind` is empirical: the variance of the EAP scores,
    over that plus their mean squared error. This follows booklets and weights. For a Scale alone
    it is marginal, for people who take every item: the mean of I(θ) / (I(θ) + 1/SD²). Both allow
    for slopes that were estimated from too few answers to be taken at their word.

        ogive.reliability(fit, group="sex")
        ogive.reliability(fit.scale.select(["A1", "A2", "A3"]))
    """
    if data is None and not reading and not hasattr(model, "data"):
        scale = as_scale(model).scored()
        return _table(scale, _marginal(scale), "marginal")
    scale, answers = answers_for(model, data, reading)
    answers = aligned(scale, answers)
    return reliability_of(scale, answers, *_eap_in_groups(scale, answers))


def _eap_in_groups(scale: Scale, data: Responses) -> tuple[Floats, Floats]:
    likelihoods = Likelihoods(scale, data)
    population = Population(known_priors(scale, data), data.groups)
    new = ~np.isin(data.group_names, scale.group_names)
    if data.group_index is not None and new.any():
        # Under everyone's prior, a group's scores would spread too little or too much.
        groups = SurveyDesign.of(data).by(data.groups, len(new))
        population = population.estimated(likelihoods, groups, new & (groups.people > 0))
        population.warn(data.group_names)
    return population.moments(likelihoods)


def reliability_of(scale: Scale, data: Responses, theta: Floats, se: Floats) -> pd.DataFrame:
    """From the posteriors of `aligned` answers under their groups' priors."""
    return _table(scale, _of_scores(data, theta, se), "empirical")


def model_reliability(scale: Scale, data: Responses) -> float:
    """Everyone's, with the items taken as known."""
    return float(next(iter(_of_scores(data, *_eap_in_groups(scale, data))))[2])


def _table(scale: Scale, rows: Iterable[tuple[Any, ...]], kind: str) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=_COLUMNS).assign(kind=kind)
    if (fidelity := scale.provenance.fidelity) < 1:
        # The root mean square of `total_errors`.
        share = table["reliability"]
        table["se"] *= np.sqrt((1 + share - 2 * fidelity**0.5 * share) / (1 - share))
        table["reliability"] = share * fidelity
    return table


def _of_scores(data: Responses, theta: Floats, se: Floats) -> Iterable[tuple[Any, ...]]:
    counted = np.flatnonzero(data.case_weights > 0)
    by_group = pd.Series(counted).groupby(data.groups[counted]) if len(data.group_names) > 1 else ()
    members = [(ONE_GROUP, counted), *((data.group_names[k], rows) for k, rows in by_group)]
    for name, rows in members if len(counted) else ():
        weights = data.case_weights[rows] / data.case_weights[rows].sum()
        spread = weights @ np.square(theta[rows] - weights @ theta[rows])
        error = weights @ np.square(se[rows])
        n = round(data.head_counts[rows].sum())
        yield name, n, spread / (spread + error), error**0.5


def _marginal(scale: Scale) -> Iterable[tuple[Any, ...]]:
    """Everyone together takes the first group's version of an item that differs between groups."""
    several = scale.populations if len(scale.populations) > 1 else ()
    for group in (scale.pooled._replace(name=ONE_GROUP), *several):
        version = group.name if group.name in scale.group_names else scale.group_names[0]
        theta, weights = population_nodes(group)
        information = fisher_information(scale.take(scale.versions(version).values()), theta)
        error = weights @ (1.0 / (information.sum(axis=0) + group.sd**-2))
        yield group.name, group.n, 1.0 - error / group.sd**2, error**0.5
