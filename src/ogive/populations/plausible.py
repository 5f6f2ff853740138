"""The verb `plausible_values`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import compress
from typing import Any, Unpack

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats, Integers
from ogive.common.findings import Finding
from ogive.common.results import stacked
from ogive.common.signatures import spelt_out
from ogive.common.threads import thread_count, thread_limit
from ogive.data.request.options import NONE
from ogive.data.responses import Responses
from ogive.design.keywords import DesignAndReadingKeywords, take_design
from ogive.design.recognition import DesignColumns, with_usual_weight
from ogive.design.survey import Domains, SurveyDesign
from ogive.errors import OgiveError, listing, one_of, seed_or_any, whole_number
from ogive.populations.covariates import Covariate, choose_covariates
from ogive.populations.groups import FEWEST_PERSONS, GroupSample, joined, model_groups
from ogive.populations.inputs import WHOLE_SCALE, random_units, subscale_entries, with_background
from ogive.populations.reporting import solved_reporting
from ogive.populations.result import PlausibleValues
from ogive.populations.rubin import rubin
from ogive.populations.trends import link_columns
from ogive.roles import table as roles
from ogive.roles.values import tidied
from ogive.scale import Scale
from ogive.scoring.inputs import (
    Prior,
    Reporting,
    aligned,
    answers_for,
    groups_of,
    indexed_like,
    known_priors,
    person_table,
    priors_for,
    reporting_of,
)
from ogive.scoring.likelihoods import Likelihoods
from ogive.scoring.populations import Population, posterior_draws

MOST_DRAWS = 10_000
MOST_VALUES = 200_000_000

# Persons × variables in a group. The model of a smaller one is all Python, which threads slow down.
_WORTH_THREADS = 5000
_TABLES = {
    "coefficients": ["term", "estimate", "se"],
    "variances": ["residual", "schools", "r2", "free_terms", "shrunk_terms"],
    "correlations": ["other", "correlation", "residual"],
}
Modelled = tuple[Floats, dict[str, pd.DataFrame], list[Finding]]
"""Subscales × draws × persons, the model's tables, and what it has to say."""


@spelt_out()
def plausible_values(
    model: Any,
    data: Any = None,
    n: int = 5,
    *,
    covariates: Any = None,
    background: Any = None,
    random_effect: str | None = None,
    subscales: str | Mapping[str, Any] | None = None,
    seed: int | None = None,
    prior: Prior = "sample",
    reporting: Reporting = None,
    target: tuple[float, float] | None = None,
    target_groups: Any = None,
    target_weights: str = "pooled",
    new_scale: bool = False,
    scheduler: str | None = None,
    **reading: Unpack[DesignAndReadingKeywords],
) -> PlausibleValues:
    """Draw `n` abilities for each person, given their answers and all that describes them.

        drawn = ogive.plausible_values(fit, group="country", target=(500, 100), seed=1)
        drawn.values, drawn.means, drawn.coefficients

    Args:
        model: A fit, or a Scale with `data`, as in `score`. Each group gets its own model.
        covariates: Columns or patterns, or "none". By default all that describe persons.
        background: Another table of such columns, matched by ID.
        random_effect: The column of classes or schools, or "none". By default the clusters.
        subscales: An attribute of the items, such as "content"; or {"maths": "M*", …}.
        seed: The same seed gives the same draws.
        prior: By default the population is estimated from this "sample". The priors of `score`
            take it as known, and allow no covariates.
        reporting: (centre, unit) gives centre + unit·θ. By default the Scale's own.
        target: Solve the reporting scale, so that the values have this (mean, SD).
        target_groups: The groups that are to have it. By default all.
        target_weights: "pooled", or "senate" to count each group the same.
        new_scale: Let `target` replace the scale of an earlier cycle, and so end its trend.
        allow_mismatch: Go on although the Scale does not describe these answers.
        cluster: With `strata`, `jackknife`, `directions` and `replicates`, the design
            for the errors, as in `estimate`. A jackknife has both directions unless told.
        scheduler: The address of a Dask scheduler, whose workers share out the groups.
    """
    rng = np.random.default_rng(seed := seed_or_any(seed))
    sampling = take_design(reading)
    findings: list[Finding] = []
    scale, given = answers_for(model, data, reading, report=findings.append)
    line, parts = reporting_of(scale, reporting), subscale_entries(scale, subscales)
    _check_target(target, reporting, target_groups, target_weights)
    if target is not None and not new_scale:
        _refuse_to_replace_the_scale(scale)
    count = _count(n, given.n_persons * len(parts))
    given, said = (given, []) if background is None else with_background(given, background)
    findings += said
    given, weight = with_usual_weight(given)
    answers, persons = aligned(scale, given), given.person_columns
    table = given.column_table
    columns = DesignColumns.of(weight, **sampling).completed(persons, table, [answers.groups], 2)
    design = columns.design(persons, weight=answers.weights, frequency=answers.frequencies)
    domains, carried = design.by(answers.groups, len(answers.group_names)), columns.headers(persons)

    chosen: list[Covariate] = []
    if isinstance(prior, str) and one_of(prior, ("sample", "group", "pooled"), "prior") == "sample":
        units, nested = random_units(answers, table, random_effect, columns)
        carried = [*dict.fromkeys([*nested, *carried])]
        if not (isinstance(covariates, str) and covariates == NONE):
            in_use = carried + table.having(roles.ID, roles.WEIGHT, roles.FREQUENCY, roles.GROUP)
            chosen, said = choose_covariates(persons, table, covariates, in_use)
            findings += said
        if chosen or nested or subscales is not None:
            drawn = _by_regression(
                scale, answers, design, parts, chosen, units, count, rng, scheduler
            )
        else:
            drawn = _by_group(scale, answers, design, None, count, rng)
        findings += _about_the_model(answers, design, nested, drawn[1])
    elif any(each is not None for each in (covariates, random_effect, subscales)):
        raise OgiveError(
            "A known prior allows no covariates, random effect or subscales. Leave out prior=."
        )
    else:
        drawn = _by_group(scale, answers, design, prior, count, rng)
    draws, tables, said = drawn
    findings += [*said, *columns.findings(design)]
    if answers.group_index is None and len(scale.populations) > 1 and not chosen:
        message = "These values do not support comparisons of groups."
        findings.append(Finding("no-groups", message, "warning", advice="Give group= (--group)."))

    if target is not None:
        how = target, target_groups, target_weights
        line = solved_reporting(draws, answers, design.case_weights, *how)
    centre, unit = line or (0.0, 1.0)
    if line is not None:
        findings.append(Finding("reporting", f"The scale is {centre:.6g} + {unit:.6g}·θ."))
    draws = centre + unit * draws
    means = {name: _means(answers, domains, own) for name, own in zip(parts, draws, strict=True)}
    stems = [""] if subscales is None else [f"{name}_" for name in parts]
    coefficients, variances, correlations = _reported(tables, centre, unit)
    conditions = [*table.having(roles.GROUP), *(own.name for own in chosen)]
    values = _values(answers, carried, dict(zip(stems, draws, strict=True)))
    links = link_columns(
        scale, unit, pd.Categorical.from_codes(answers.groups, answers.group_names)
    )
    return PlausibleValues(
        indexed_like(data, values.assign(**links) if links else values),
        means[WHOLE_SCALE] if subscales is None else stacked(means, "subscale"),
        coefficients,
        variances,
        correlations,
        replace(scale, reporting=line),
        pd.DataFrame({name: tidied(persons[name]) for name in conditions}, copy=False),
        columns,
        seed,
        tuple(findings),
        given.read_from,
        column_table=table,
    )


def _count(n: Any, cells: int) -> int:
    count = whole_number(n, "The number of plausible values")
    if count > (most := min(MOST_DRAWS, MOST_VALUES // max(cells, 1))):
        raise OgiveError(
            f"{count:,} plausible values each are too many for so many persons. "
            f"Ask for at most {most:,}; 5 to 20 are usual."
        )
    return count


def _check_target(target: Any, reporting: Reporting, groups: Any, weights: str) -> None:
    if target is not None and reporting is not None:
        raise OgiveError("target= solves the reporting scale that reporting= gives. Choose one.")
    if target is None and (groups is not None or weights != "pooled"):
        raise OgiveError("Give the mean and SD to aim at, such as target=(500, 100) (--target).")


def _refuse_to_replace_the_scale(scale: Scale) -> None:
    made = scale.provenance
    is_linked = made.estimation.get("anchors") or (made.linking and made.linking.error is not None)
    if not (scale.reporting or is_linked):
        return
    remedy = "Leave out target= to stay on it."
    if scale.reporting is None:
        remedy = "Give the earlier cycle's centre and unit as reporting= (--reporting)."
    raise OgiveError(
        "target= (--target) would replace the scale that was set before, and make any trend "
        f"vanish or jump. {remedy} To start a new scale, add new_scale=True (--new-scale)."
    )


def _by_group(
    scale: Scale,
    data: Responses,
    design: SurveyDesign,
    known: Prior | None,
    count: int,
    rng: np.random.Generator,
) -> Modelled:
    """Each group has one distribution, of the Scale's shape."""
    likelihoods, tables = Likelihoods(scale, data), {}
    if known is not None:
        population = Population(priors_for(scale, groups_of(data), known), data.groups)
    else:
        groups = _answering(data, design)
        start = Population(known_priors(scale, data), data.groups)
        population = start.estimated(likelihoods, groups, free := groups.people >= FEWEST_PERSONS)
        assert population.errors is not None
        mean, sd = population.values[:, :2].T
        rows = pd.DataFrame({"group": data.group_names, "subscale": WHOLE_SCALE})
        se = sd * np.linalg.norm(population.errors[:, 0], axis=1)
        tables["coefficients"] = rows.assign(term="intercept", estimate=mean, se=se)[free]
        nothing = {"schools": np.nan, "r2": 0.0, "free_terms": 0, "shrunk_terms": 0}
        tables["variances"] = rows.assign(residual=sd**2, **nothing)[free]
    draws = posterior_draws(likelihoods, [population.perturbed(rng) for _ in range(count)], rng)
    return draws[None], tables, population.findings(data.group_names)


def _by_regression(
    scale: Scale,
    data: Responses,
    design: SurveyDesign,
    subscales: dict[str, Integers],
    covariates: list[Covariate],
    units: Integers,
    count: int,
    rng: np.random.Generator,
    scheduler: str | None,
) -> Modelled:
    names, starts = data.group_names, known_priors(scale, data)[:, :2].tolist()
    # Each group's model cuts this Scale into subscales, and has no use for the other groups.
    scale = replace(scale, populations=(scale.pooled,))
    ends = np.bincount(data.groups, minlength=len(names)).cumsum()
    members = np.split(np.lexsort((units, data.groups)), ends[:-1])

    def samples() -> Iterator[GroupSample]:
        for name, rows, start, own in zip(
            names, members, starts, rng.spawn(len(names)), strict=True
        ):
            sample = data.take(rows), design.take(rows), [each.take(rows) for each in covariates]
            yield GroupSample(name, scale, subscales, *sample, units[rows], start, count, own)

    are_small = data.n_persons * (len(covariates) + len(subscales)) < _WORTH_THREADS * len(names)
    with thread_limit(1 if are_small else thread_count()):
        results = model_groups(samples(), len(names), scheduler)
    draws, tables = np.empty((len(subscales), count, data.n_persons)), {}
    for rows, result in zip(members, results, strict=True):
        draws[..., rows] = result.draws
    if modelled := {
        name: own.tables for name, own in zip(names, results, strict=True) if own.tables
    }:
        tables = {k: joined({g: own[k] for g, own in modelled.items()}) for k in _TABLES}
    return draws, tables, [finding for result in results for finding in result.findings]


def _answering(data: Responses, design: SurveyDesign) -> Domains:
    people = design.frequencies * (data.n_answers > 0)
    return replace(design, frequencies=people).by(data.groups, len(data.group_names))


def _about_the_model(
    data: Responses, design: SurveyDesign, nested: list[str], tables: Mapping[str, pd.DataFrame]
) -> Iterator[Finding]:
    if nested and tables and tables["variances"]["schools"].notna().any():
        yield Finding("random-effect", f"Each {' within '.join(nested[::-1])} has a random effect.")
    if small := tuple(compress(data.group_names, _answering(data, design).people < FEWEST_PERSONS)):
        message = (
            f"With fewer than {FEWEST_PERSONS} persons, these groups take their distribution "
            f"from the Scale: {listing(small)}."
        )
        yield Finding("small-groups", message, groups=small)
    if silent := int((data.n_answers == 0).sum()):
        message = f"Persons without answers, whose values come from the model alone: {silent:,}."
        yield Finding("no-answers", message)


def _values(data: Responses, carried: list[str], draws: Mapping[str, Floats]) -> pd.DataFrame:
    columns: dict[str, Any] = {} if data.weights is None else {"weight": data.weights}
    columns |= {} if data.frequencies is None else {"frequency": data.frequencies}
    columns |= {name: data.person_columns[name].array for name in carried if name not in columns}
    # The values of a level in which nobody answered say nothing of it.
    if not data.n_answers.all() and (data.persons is not None or data.group_index is not None):
        columns["n_answers"] = data.n_answers
    for stem, rows in draws.items():
        columns |= {f"{stem}pv{number}": row for number, row in enumerate(rows, start=1)}
    return person_table(data, columns)


def _reported(tables: Mapping[str, pd.DataFrame], centre: float, unit: float) -> list[pd.DataFrame]:
    coefficients, variances, correlations = (
        tables.get(name, pd.DataFrame(columns=["group", "subscale", *more])).reset_index(drop=True)
        for name, more in _TABLES.items()
    )
    coefficients[["estimate", "se"]] *= unit
    coefficients["estimate"] += centre * (coefficients["term"] == "intercept")
    variances[["residual", "schools"]] *= unit**2
    return [coefficients, variances, correlations]


def _means(data: Responses, design: Domains, draws: Floats) -> pd.DataFrame:
    means = np.array([design.mean(row) for row in draws])
    deviations = (row - own[design.groups] for row, own in zip(draws, means, strict=True))
    sds = np.sqrt([design.mean(np.square(row)) for row in deviations]).mean(axis=0)
    people = design.people.round().astype(np.int64)
    table = pd.DataFrame({"group": data.group_names, "n": people, "mean": means.mean(axis=0)})
    if len(draws) > 1:
        variances = np.array([design.variance_of_mean(row) for row in draws])
        table = table.join(rubin(means, variances, design.df).drop(columns="estimate"))
    table = table.assign(sd=sds)
    is_silent = np.bincount(data.groups, data.n_answers, len(table)) == 0
    table.loc[is_silent, table.columns[2:]] = np.nan
    return table
