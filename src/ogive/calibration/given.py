"""A Scale on some responses, as a `Fit`: what the diagnostics examine."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np

from ogive.calibration.entries import ItemVersions
from ogive.calibration.model import Metric, specify
from ogive.calibration.priors import pose
from ogive.calibration.raters import RatedFit
from ogive.calibration.result import Fit
from ogive.calibration.settings import AUTO, Settings
from ogive.calibration.source import AnswerCounts
from ogive.common.arrays import Integers, Mask
from ogive.data.responses import Responses
from ogive.engine.likelihood import Part, Problem, in_parts
from ogive.engine.sample import Sample
from ogive.engine.solve import evaluate, solve
from ogive.errors import OgiveError
from ogive.models import ability
from ogive.scale import Scale
from ogive.scoring.inputs import answers_for
from ogive.scoring.populations import group_distributions

# A small group's own parameters can wander for long, and no test needs them to arrive.
_MOST_STEPS = 300


def examine(
    source: Any, data: Any, reading: Mapping[str, Any], calibrated: bool | None = None
) -> Fit:
    """A fit as it is; or else the items of `source`, with the groups that fit the responses."""
    if isinstance(source, Fit) and data is None and not reading and calibrated is not False:
        source.data  # noqa: B018 (refuses responses that stayed on a cluster)
        return source.for_diagnostics if isinstance(source, RatedFit) else source
    # Diagnostics are how one finds out what is wrong, so a mismatch only warns.
    scale, responses = answers_for(source, data, {"allow_mismatch": True, **reading})
    is_own = isinstance(source, Fit) and data is None
    return on_data(
        scale, scale.align(responses), is_own or None if calibrated is None else calibrated
    )


def on_data(scale: Scale, data: Responses, calibrated: bool | None = None) -> Fit:
    """For responses that are numbered by the Scale's entries.

    Where they `calibrated` it, which its fingerprint tells, the fit's model estimates the items.
    """
    if not data.head_counts.any():
        raise OgiveError("There are no answers to examine. Check the responses and their weights.")
    totals, recorded = AnswerCounts.of(data), scale.provenance.estimation
    entries = ItemVersions.of_scale(scale, totals)
    if calibrated is None:
        calibrated = (entries.fingerprint,) == scale.provenance.samples[-1:]
    as_fitted = bool(calibrated and recorded) and data.group_names == scale.group_names
    asked = _recorded_settings(recorded, calibrated, as_fitted)
    asked = asked if scale.effects else replace(asked, passages=None)
    sample = Sample.of(totals.weighted(data, asked.senate), entries.recoding.categories)
    if not as_fitted:
        scale = replace(scale, populations=group_distributions(scale, data))
    exact = replace(scale, provenance=scale.provenance._replace(samples=(entries.fingerprint,)))
    model = specify("2PL", entries, totals, replace(asked, anchors=exact), scale.populations)
    if calibrated:
        anchors = set(recorded.get("anchors", ()))
        estimated = [name not in anchors for name in scale.item_names]
        model = model.releasing(np.append(estimated, np.ones(len(model.groups), bool)))
    return Fit(model, evaluate(pose(model, sample), model.start), totals, data, scale)


def estimated_again(fit: Fit, *, anchors_too: bool = False) -> Fit:
    """The nearest maximum of a fit whose Scale was given, or of one without its anchors."""
    model = fit.specification
    if fit.given is None and not (anchors_too and model.anchored.any()):
        return fit
    model = replace(model, start=fit.solution.values)
    model = model.releasing(model.anchored) if anchors_too else model
    solution = solve(pose(model, fit.sample), model.start, search=False)
    return replace(fit, specification=model, solution=solution, given=None)


def without_anchors(fit: Fit) -> tuple[Fit, Metric]:
    """The nearest maximum with its anchors free, on the engine's metric; and the fit's own."""
    base = estimated_again(fit, anchors_too=True)
    model = replace(base.specification, metric=Metric())
    return replace(base, specification=model, independent=None), fit.specification.metric


def with_versions(fit: Fit, data: Responses, scale: Scale, sources: Integers, own: Mask) -> Fit:
    """The fit of other versions of its items, as `scale` lists them and `data` answer them.

    Each starts from the entry `sources`, and shares its parameters but for the cells `own`.
    """
    model, problem, totals = fit.specification, fit.solution.problem, AnswerCounts.of(data)
    rows = np.append(sources, np.arange(model.n_items, len(model.start)))
    families = tuple(Part(batch.family, batch.positions) for batch in scale.batches)
    entries, start = ItemVersions.of_scale(scale, totals), fit.solution.values[rows]
    model = replace(
        model, entries=entries, families=families, start=start, anchored=model.anchored[rows]
    )
    problem = Problem(
        Sample.of(totals.weighted(data, model.settings.senate), entries.recoding.categories),
        tuple(part for family in families for part in in_parts(*family)),
        problem.parameters.for_rows(
            rows, np.pad(own, ((0, len(model.groups)), (0, start.shape[1] - own.shape[1])))
        ),
        entries.proportions,
        problem.penalty and problem.penalty.for_rows(rows),
        passages=model.passages,
    )
    solution = solve(
        problem,
        start,
        resolution=fit.solution.resolution,
        search=False,
        adapt=False,
        most_steps=_MOST_STEPS,
    )
    return Fit(model, solution, totals, data)


def _recorded_settings(
    recorded: Mapping[str, Any], same_items: bool, same_groups: bool
) -> Settings:
    """Those of the calibration that still apply."""
    known = {f.name: recorded[f.name] for f in fields(Settings) if f.name in recorded}
    prior = known.get("prior", AUTO)
    if not same_items:
        return Settings(prior=AUTO if isinstance(prior, Mapping) else prior)
    for name in ("anchors", "freed", *(() if same_groups else ("senate", "distribution"))):
        known.pop(name, None)
    for name in () if same_groups else ("fixed", "equal", "prior"):
        if isinstance(asked := known.get(name), Mapping):
            known[name] = {k: own for k, own in asked.items() if k not in ability.VALUE_NAMES}
    return Settings(**known)
