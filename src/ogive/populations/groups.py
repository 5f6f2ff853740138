"""The population model of each group, on threads or on a cluster."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats, Integers
from ogive.common.findings import Finding
from ogive.common.progress import progress
from ogive.common.resampling import replicate
from ogive.common.threads import serial_blas
from ogive.data.responses import Responses
from ogive.design.survey import SurveyDesign
from ogive.errors import OgiveError, listing
from ogive.populations.covariates import Covariate
from ogive.populations.regression import Regression, fit_regression
from ogive.populations.sites import LikelihoodTables
from ogive.populations.terms import Schools, Terms
from ogive.scale import Scale
from ogive.scoring.inputs import of_entries
from ogive.scoring.likelihoods import Likelihoods

FEWEST_PERSONS = 10
_FEWEST_SCHOOLS = 3

Columns = dict[str, Any]


class GroupSample(NamedTuple):
    """All that one group's model needs, with the persons in the order of their schools."""

    name: str
    scale: Scale
    subscales: Mapping[str, Integers]
    """The entries of each."""
    answers: Responses
    design: SurveyDesign
    covariates: list[Covariate]
    units: Integers
    start: tuple[float, float]
    """The mean and SD that the Scale expects."""
    n_draws: int
    rng: np.random.Generator


class GroupResult(NamedTuple):
    draws: Floats
    """Subscales × draws × persons; NaN for a subscale that the group did not take."""
    tables: dict[str, Columns]
    findings: list[Finding]


def model_groups(
    samples: Iterable[GroupSample], count: int, scheduler: str | None
) -> list[GroupResult]:
    """Only a few groups' covariates are held at a time."""
    if scheduler is None:
        # Threads share out the groups. The results must not depend on their number.
        with serial_blas():
            return replicate(model_group, samples, count, "Modelling groups")
    from ogive.common.cluster import connect
    from ogive.data.remote import shared, submit

    results: list[GroupResult] = []
    with connect(scheduler) as client, progress("Modelling groups", count) as advance:
        waiting, most = [], 2 * sum(client.nthreads().values())
        for sent, sample in enumerate(samples, start=1):
            waiting.append(submit(client, _on_a_worker, shared(client, sample)))
            while waiting and (len(waiting) > most or sent == count):
                results.append(waiting.pop(0).result())
                advance()
    return results


def _on_a_worker(sample: GroupSample) -> GroupResult:
    with serial_blas():
        return model_group(sample)


def _subscale_likelihoods(sample: GroupSample) -> Iterator[tuple[str, Likelihoods]]:
    scale, seen = sample.scale, set[str]()
    for name, entries in sample.subscales.items():
        part, answers = scale, sample.answers
        if len(entries) < len(scale.entries):
            part, answers = of_entries(scale, answers, entries)
        passages = {passage.name for passage in part.effects if passage.variance}
        if split := passages & seen:
            raise OgiveError(
                f"The subscales share the passages {listing(sorted(split))}, whose effects would "
                "pass for their correlation. Use subscales of whole passages, or a Scale without "
                "passages: scale.without_passages(), or fit with --passages none."
            )
        seen |= passages
        # The ability on a subscale that is one passage includes that passage's effect.
        is_a_passage = len(sample.subscales) > 1 and len(set(part.passage_index.tolist())) == 1
        yield name, Likelihoods(part.conditional if is_a_passage else part, answers)


def model_group(sample: GroupSample) -> GroupResult:
    design, (mean, sd), group = sample.design, sample.start, (sample.name,)
    every = dict(_subscale_likelihoods(sample))
    taken = {name: own for name, own in every.items() if len(own.data.scores)}
    draws = np.full((len(every), sample.n_draws, len(sample.units)), np.nan)
    findings = []
    if lacking := [name for name in every if name not in taken]:
        message = f"{sample.name} answered no item of {listing(lacking)}, and has no values there."
        findings.append(Finding("subscale-not-taken", message, "warning", groups=group))
    if not taken:
        return GroupResult(draws, {}, findings)
    tables = LikelihoodTables.of([*taken.values()], mean, sd)
    shape, rows = tables.logs[:, 0].shape, [name in taken for name in every]
    sites = tables.sites(np.full(shape, mean), np.full(shape, sd**2))
    counted = sum(own.data.n_answers for own in taken.values()) * design.frequencies > 0
    if design.frequencies @ counted < FEWEST_PERSONS:
        prior = sd**2 * (0.3 * np.eye(len(taken)) + 0.7)
        for k in range(sample.n_draws):
            draws[rows, k] = tables.draw(sites, np.full(shape, mean), prior, sample.rng)
        return GroupResult(draws, {}, findings)

    n_schools = len(np.unique(sample.units[counted]))
    is_random = _FEWEST_SCHOOLS <= n_schools <= float(design.frequencies @ counted) / 1.5
    schools = Schools.of(sample.units * is_random, design, counted)
    rough = (sites.shift + mean / sd**2) / (sites.precision + sd**-2)
    fitted = fit_regression(tables, Terms.of(sample.covariates, schools, rough), mean, sd)
    for k in range(sample.n_draws):
        draws[rows, k] = fitted.draw(sample.rng)
    findings += _findings(fitted, sample.name, [*taken.values()])
    found = _tables(fitted, design, [*taken])
    return GroupResult(draws, found, findings)


def _tables(fitted: Regression, design: SurveyDesign, names: list[str]) -> dict[str, Columns]:
    terms, (explained, between, residual) = fitted.terms, fitted.covariances
    errors = np.full(fitted.coefficients.shape, np.nan)
    errors[: terms.n_free] = fitted.errors(design)
    coefficients = {
        "subscale": np.repeat(names, len(terms.names)),
        "term": terms.names * len(names),
        "estimate": (terms.to_user @ fitted.coefficients).T.ravel(),
        "se": errors.T.ravel(),
    }
    total = explained + between + residual
    variances = {
        "subscale": names,
        "residual": residual.diagonal(),
        "schools": between.diagonal() if terms.schools.are_random else np.nan,
        "r2": (explained.diagonal() / total.diagonal()).clip(0.0),
        "free_terms": terms.n_free - 1,
        "shrunk_terms": len(terms.names) - terms.n_free,
    }
    pairs = np.triu_indices(len(names), 1)
    correlations = dict(zip(("subscale", "other"), np.array(names)[np.array(pairs)], strict=True))
    for name, matrix in {"correlation": total, "residual": residual}.items():
        correlations[name] = (matrix / np.sqrt(np.outer(*[matrix.diagonal()] * 2)))[pairs]
    return {"coefficients": coefficients, "variances": variances, "correlations": correlations}


def joined(tables: Mapping[str, Columns]) -> pd.DataFrame:
    """The groups' tables as one. A DataFrame for each would cost more than its figures."""
    parts = [np.broadcast_arrays(name, *own.values()) for name, own in tables.items()]
    headers = ["group", *next(iter(tables.values()))]
    columns = map(np.concatenate, zip(*parts, strict=True))
    return pd.DataFrame(dict(zip(headers, columns, strict=True)))


def _findings(fitted: Regression, name: str, subscales: list[Likelihoods]) -> Iterator[Finding]:
    if not fitted.converged:
        message = f"The population model of {name} did not converge. Do not report it."
        advice = "Check whether nearly everyone in it has the lowest or the highest score."
        yield Finding("population-not-converged", message, "error", (), (name,), advice)
    if aliased := fitted.terms.aliased:
        message = f"In {name}, these terms repeat others and were left out: {listing(aliased)}."
        yield Finding("collinear-terms", message, groups=(name,))
    took = np.array([own.data.n_answers > 0 for own in subscales], float)
    if (took @ took.T < FEWEST_PERSONS).any():
        message = (
            f"In {name}, fewer than {FEWEST_PERSONS} persons took some subscale or pair of "
            "subscales. The answers say little about its mean or correlation."
        )
        yield Finding("subscales-barely-taken", message, "warning", groups=(name,))
