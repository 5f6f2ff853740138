"""The standard errors and intervals of a fit's reported parameters."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ogive.calibration.estimates import Estimates
from ogive.common.arrays import Floats
from ogive.common.resampling import replicate
from ogive.data.request.options import NONE
from ogive.design.recognition import DesignColumns
from ogive.design.survey import MOST_REPLICATES, SurveyDesign
from ogive.engine.covariance.estimates import Covariance, covariance, from_subsamples
from ogive.engine.covariance.information import Information
from ogive.engine.covariance.scores import Sampling
from ogive.engine.grid import LONG_TEST
from ogive.engine.sample import Sample
from ogive.errors import OgiveError, one_of
from ogive.scale.entries import PASSAGE_VARIANCE

METHODS = {
    "information": "observed information",
    "sandwich": "sandwich",
    "cluster": "clustered sandwich",
    "jackknife": "jackknife",
    "replicates": "replicate weights",
    "fay": "replicate weights",
}
SUFFIXES = ("se", "low", "high")
MOST_CLUSTER_CELLS = 100_000_000

_DESIGNS = ("cluster", "jackknife", "replicates", "fay")
_FEWEST_REPLICATIONS = 39
_DIFFERENCE = 1e-6
_ROUNDING = 1e-6
_SUBSAMPLES, _PERSONS_A_SUBSAMPLE = 8, 8_000
# With fewer items or answers to one, as with guessing or groups, the samples would not agree.
_SHORT_TEST, _SAMPLED_ANSWERS, _MOST_SAMPLED_PARAMETERS = 20, 10_000, 1000

Columns = dict[str, Floats]


@dataclass(frozen=True)
class ErrorSettings:
    """The keywords of `standard_errors`, which are described there."""

    method: str | None = None
    cluster: Any = None
    jackknife: Sequence[Any] | None = None
    directions: int = 2
    replicates: str | Sequence[str] | None = None
    fay: str | Sequence[str] | None = None
    fay_coefficient: float | None = None
    intervals: str | None = None
    level: float = 0.95
    replications: int = 400
    seed: int = 0

    def __post_init__(self) -> None:
        checked_count("replications", self.replications, _FEWEST_REPLICATIONS)
        checked_count("seed", self.seed, 0, 2**63)
        checked_count("directions", self.directions, 1, 2)
        for name, least in (("level", 0.01), ("fay_coefficient", 0.0)):
            if (value := getattr(self, name)) is None and name != "level":
                continue
            if not (isinstance(value, Real) and least <= float(value) < 1):
                raise OgiveError(f"{name} is {value!r}. Give a number from {least:g} to under 1.")
        if self.named_method in _DESIGNS[1:] and self.interval_kind == "bootstrap":
            raise OgiveError(
                "The bootstrap resamples persons or clusters, not replicate weights. Name the "
                'schools with cluster= (--cluster), or use intervals="wald" (--intervals wald).'
            )

    @property
    def interval_kind(self) -> str | None:
        return self.intervals and one_of(self.intervals, ("wald", "bootstrap"), "intervals")

    def record(self) -> dict[str, Any]:
        """Those that differ from the defaults."""
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return {
            f.name: value for f, value in values if not (np.ndim(value) == 0 and value == f.default)
        }

    @property
    def named_method(self) -> str | None:
        designs = {name for name in _DESIGNS if getattr(self, name) is not None}
        named = designs | ({one_of(self.method, METHODS, "method")} if self.method else set())
        if isinstance(self.cluster, str) and self.cluster == NONE:
            named = named - {"cluster"} or {"sandwich"}
        if "cluster" in named:
            named.discard("sandwich")
        if len(named) > 1:
            raise OgiveError(f"{' and '.join(sorted(named))} are different methods. Choose one.")
        method = next(iter(named), None)
        if method in _DESIGNS and not designs:
            raise OgiveError(f"That method needs its columns. Give {method}= (--{method}).")
        return method


class Errors(NamedTuple):
    items: pd.DataFrame
    groups: pd.DataFrame
    settings: ErrorSettings
    method: str
    passages: pd.DataFrame


def checked_count(name: str, count: Any, least: int, most: int = MOST_REPLICATES) -> int:
    if not (isinstance(count, Integral) and least <= int(count) <= most):
        raise OgiveError(f"{name} is {count!r}. Give a whole number from {least} to {most:,}.")
    return int(count)


def design_of(fit: Estimates) -> DesignColumns:
    """That of a weighted fit's sample, as the verbs about populations would take it."""
    if (data := fit.local_data) is None or data.weights is None or data.persons is None:
        return DesignColumns()
    found = DesignColumns(data.weights)
    return found.completed(data.persons, data.column_table, [data.groups], 2, asks=False)


def covariance_of(fit: Estimates, cluster: Any = None, sandwich: bool | None = None) -> Covariance:
    """From the observed information; by the sandwich under sampling weights or with `cluster`.

    Unless either is named, the sandwich follows the sample's design. It linearises replicates,
    which then cost no refits.
    """
    information = fit.information
    columns = (
        design_of(fit) if cluster is None and sandwich is None else DesignColumns(cluster=cluster)
    )
    if fit.n_free and columns.names_a_method and not (isinstance(cluster, str) and cluster == NONE):
        units, deviations = columns.design(fit.data, weight=None).sampled_units()
        if (count := units.max() + 1) * fit.n_free > MOST_CLUSTER_CELLS:
            raise OgiveError(
                f"{count:,} clusters × {fit.n_free:,} parameters is past the limit of "
                f"{MOST_CLUSTER_CELLS:,}. Use larger clusters, such as schools instead of classes, "
                "or none (--cluster none)."
            )
        return covariance(information, Sampling(1.0, units, deviations))
    if not (fit.is_weighted if sandwich is None else sandwich):
        sampled = _from_some_persons(fit, information) if sandwich is None else None
        return sampled or covariance(information)
    if (fit.local_data or fit.totals.described).frequencies is None:
        return covariance(information, Sampling())
    return covariance(
        information, Sampling(np.where(fit.data.head_counts > 0, fit.data.head_counts, 1.0))
    )


def _from_some_persons(fit: Estimates, information: Information) -> Covariance | None:
    """Where the persons are so many, and so alike in what they stand for, that some may do."""
    data, problem, count = fit.local_data, fit.solution.problem, _SUBSAMPLES * _PERSONS_A_SUBSAMPLE
    if data is None or data.n_persons < 3 * count or data.frequencies is not None:
        return None
    share, answers = count / data.n_persons, fit.entries.answers
    if (
        problem.passages is not None
        or problem.has_several_peaks
        or type(information) is not Information
        or not _SHORT_TEST < problem.sample.longest_test <= LONG_TEST
        or problem.parameters.n_free > _MOST_SAMPLED_PARAMETERS
        or share * answers.sum(axis=1).min() < _SAMPLED_ANSWERS
        or len(fit.specification.groups) > 1
    ):
        return None
    # One person from each of many narrow strata of score, since the information follows ability.
    shares = (data.mean_scores() * 255 / answers.shape[1]).astype(np.uint8)
    order, strata = np.argsort(shares, kind="stable"), np.arange(_PERSONS_A_SUBSAMPLE)
    places = strata + np.random.default_rng(0).random((_SUBSAMPLES, len(strata)))
    drawn = np.sort(order[(places * len(order) / len(strata)).astype(int)])
    samples = [Sample.of(data.take(rows), answers.shape[1]) for rows in drawn]
    return from_subsamples(information, samples, share / _SUBSAMPLES)


def errors_of(fit: Estimates, settings: ErrorSettings) -> Errors:
    """The errors, and any intervals, of both the items and the groups."""
    method, found = settings.named_method, design_of(fit)
    estimates = fit.specification.columns_at(fit.solution.values)
    if method in _DESIGNS[1:]:
        errors = _from_replicates(fit, settings, estimates)
    else:
        sandwich = None if method is None else method != "information"
        errors = _delta_method(fit, covariance_of(fit, settings.cluster, sandwich))
    if method is None:
        ways = (name for name in _DESIGNS[:3] if getattr(found, name) is not None)
        method = next(ways, "sandwich" if fit.is_weighted else "information")
        settings = replace(settings, cluster=found.cluster)
    ends = _intervals(fit, settings, estimates, errors) if settings.interval_kind else ()
    columns, count = dict(zip(SUFFIXES, (errors, *ends), strict=False)), len(fit.scale.entries)
    for table in columns.values():
        for cells in table.values():
            cells[fit.specification.anchored] = np.nan
    items = _table(fit.scale.items.filter(["item", "group", *estimates]), columns, slice(count))
    groups = _table(fit.scale.groups.drop(columns="n"), columns, slice(count, None))
    items.attrs["method"] = groups.attrs["method"] = method
    index, firsts = np.unique(fit.scale.passage_index, return_index=True)
    passages = pd.DataFrame(
        {
            suffix: table.get(PASSAGE_VARIANCE, np.empty(0))[firsts[index >= 0]]
            for suffix, table in columns.items()
        }
    )
    return Errors(items, groups, settings, method, passages)


def _delta_method(fit: Estimates, found: Covariance) -> Columns:
    """The standard errors; NaN for what is held, on a bound or not identified."""
    blocks, values, reported = found.blocks(), fit.solution.values, fit.specification.columns_at
    changes = _DIFFERENCE * np.eye(values.shape[1])[: blocks.shape[1]]
    sides = [(reported(values + change), reported(values - change)) for change in changes]
    sds, errors = np.sqrt(np.abs(np.diagonal(blocks, axis1=1, axis2=2))), {}
    for name in sides[0][0]:
        slopes = np.column_stack([above[name] - below[name] for above, below in sides])
        slopes = np.where(found.information.coefficient != 0, slopes / (2 * _DIFFERENCE), 0.0)
        variance = np.einsum("ra,rab,rb->r", slopes, blocks, slopes)
        # The terms cancel in what a constraint holds, such as a fixed difficulty.
        varies = variance > np.square(_ROUNDING * (np.abs(slopes) * sds).sum(axis=1))
        known = varies & ~(found.unknown & (slopes != 0)).any(axis=1)
        errors[name] = np.sqrt(np.where(known, variance, np.nan))
    return errors


def _of_priors(information: Information) -> Covariance:
    """The share of the uncertainty that lies in the priors and anchors, which no refit shows."""
    return covariance(information, Sampling(np.inf))


def _from_replicates(fit: Estimates, settings: ErrorSettings, estimates: Columns) -> Columns:
    if settings.jackknife is None and fit.data.weights is None:
        raise OgiveError(
            "Replicate weights vary a sampling weight, and this fit has none. "
            "Fit with weight= (--weight), such as W_FSTUWT."
        )
    names = ("jackknife", "directions", "replicates", "fay", "fay_coefficient")
    columns = DesignColumns.of(
        fit.data.weights, **{name: getattr(settings, name) for name in names}
    )
    design = columns.design(fit.data, weight=None)
    assert design.replicates is not None
    # Refits stand still on a bound or in a flat direction, which only the information shows.
    information = fit.information
    errors = _delta_method(fit, covariance(information))
    rest = _delta_method(fit, _of_priors(information)) if fit.is_penalised else {}
    values = _refitted(fit, design.replicate_weights(), design.replicates.size)
    for name, cells in _reported(fit, values).items():
        variance = design.replicate_variance(cells, estimates[name])
        variance += np.nan_to_num(rest.get(name, 0.0)) ** 2
        errors[name] = np.where(np.isnan(errors[name]), np.nan, np.sqrt(variance))
    return errors


def _refitted(fit: Estimates, weights: Iterable[Floats], count: int) -> list[Floats]:
    return replicate(
        lambda own: fit.refit(weights=own).solution.values, weights, count, "Refitting"
    )


def _reported(fit: Estimates, values: Iterable[Floats]) -> Columns:
    """Each reported column at each of the values: replicates × rows."""
    tables = [*map(fit.specification.columns_at, values)]
    return {name: np.array([table[name] for table in tables]) for name in tables[0]}


def _intervals(
    fit: Estimates, settings: ErrorSettings, estimates: Columns, errors: Columns
) -> tuple[Columns, Columns]:
    low, high, tail = {}, {}, (1 - settings.level) / 2
    if settings.interval_kind == "wald":
        for name, error in errors.items():
            margin = -NormalDist().inv_cdf(tail) * error
            low[name], high[name] = estimates[name] - margin, estimates[name] + margin
        return low, high
    cluster = settings.cluster if settings.named_method == "cluster" else None
    design, count = SurveyDesign.of(fit.data, cluster=cluster), settings.replications
    values = _refitted(fit, design.bootstrap_weights(count, settings.seed), count)
    if fit.is_penalised:
        values = _with_noise(fit, values, np.random.default_rng([settings.seed, 1]))
    for name, cells in _reported(fit, values).items():
        ends = np.quantile(cells, [tail, 1 - tail], axis=0, method="weibull")
        low[name], high[name] = np.where(ends[1] - ends[0] > 1e-9, ends, np.nan)
    return low, high


def _with_noise(fit: Estimates, replicates: list[Floats], rng: np.random.Generator) -> list[Floats]:
    """Each replicate as if the priors' centres had been drawn anew too."""
    sizes, turns = np.linalg.eigh(_of_priors(fit.information).blocks())
    roots, parameters = (
        turns * np.sqrt(sizes.clip(min=0.0))[:, None],
        fit.solution.problem.parameters,
    )
    for values in replicates:
        values[:, : sizes.shape[1]] += np.einsum("rab,rb->ra", roots, rng.normal(size=sizes.shape))
    return [parameters.values(parameters.free(values)) for values in replicates]


def _table(estimates: pd.DataFrame, columns: dict[str, Columns], rows: slice) -> pd.DataFrame:
    cells = {
        f"{name}_{suffix}": table[name][rows]
        for name in estimates.columns.difference(["item", "group", "origin", "unit"], sort=False)
        for suffix, table in columns.items()
    }
    return pd.DataFrame({**estimates.filter(["item", "group"]), **cells})
