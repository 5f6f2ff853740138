"""Fitting one model after another to the same responses."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ogive.calibration.alike import AlikeItems
from ogive.calibration.constraints import Constraints, equal_sets
from ogive.calibration.drift import drifting_anchors
from ogive.calibration.entries import entries_to_fit
from ogive.calibration.linking import anchor_means, linking_of
from ogive.calibration.marks import MarksByPair, RatedSource
from ogive.calibration.model import Metric, Model, specify
from ogive.calibration.newcomers import with_newcomers
from ogive.calibration.passages import passages_to_model
from ogive.calibration.priors import RIDGED, pose, with_best_ridge
from ogive.calibration.raters import fit_with_raters
from ogive.calibration.result import Fit
from ogive.calibration.settings import AUTO, Settings
from ogive.calibration.source import LocalSource, Source
from ogive.common.arrays import Floats, Mask
from ogive.common.findings import Finding
from ogive.common.names import EVERY
from ogive.common.progress import progress
from ogive.common.threads import serial_blas
from ogive.data.read import read_to_calibrate
from ogive.engine.grid import LONG_TEST
from ogive.engine.likelihood import Likelihood
from ogive.engine.solve import evaluate, solve
from ogive.errors import ConvergenceWarning, OgiveError, listing
from ogive.linking.agreement import check_agreement
from ogive.linking.identity import refuse_other_items
from ogive.models.catalogue import family_named, is_built_in, model_name
from ogive.models.family import Family
from ogive.scale.entries import PASSAGE_VARIANCE

# A built-in model's name, or a user's curve.
Choice = str | Family

_MOST_PURIFICATIONS = 3
_GRID_ERROR = 0.05
# No one guesses if the 2PL leads by so much for each item, and gives so many answers no chance.
_CLEARLY_BETTER, _MANY_ANSWERS, _UNDER_CHANCE = 0.025, 0.05, 0.1


class Calibrator:
    """Prepares the responses once, and remembers each fit."""

    def __init__(self, source: Source, settings: Settings) -> None:
        if isinstance(source, LocalSource):
            data, settings = with_newcomers(source.data, settings)
            source = RatedSource(data) if data.has_raters else LocalSource(data)
        settings = settings.with_usable_anchors()
        self.totals, self.settings = source.totals, settings
        if settings.anchors is not None:
            refuse_other_items(settings.anchors, self.totals.items)
        self.entries = entries_to_fit(self.totals, settings)
        self.sample, self.data = source.prepare(self.entries.recoding, settings.senate)
        self.entries = self.entries.in_passages(
            passages_to_model(self.entries, settings, self.sample)
        )
        self.marks = None
        if isinstance(source, RatedSource):
            self.marks = MarksByPair.of(
                source.data, self.totals, self.entries.recoding, settings.senate
            )
            self.entries = (
                self.marks.with_scripts(self.entries) if settings.passages else self.entries
            )
        self._forget()

    def _forget(self) -> None:
        self._models: dict[Choice, Model] = {}
        self._fits: dict[Choice, Fit] = {}
        # The first fit decides, so that all models of a comparison have the same anchors.
        self._drifting: Mask | None = None
        self._doubts: tuple[Finding, ...] = ()

    @cached_property
    def _without_passages(self) -> "Calibrator":
        """What `passages=None` would make of the same responses."""
        other = copy(self)
        other.settings = replace(self.settings, passages=None).with_usable_anchors()
        other.entries = entries_to_fit(self.totals, other.settings)
        other._forget()
        return other

    def check(self, choices: Sequence[Choice]) -> None:
        """Refuse now what would fail later, and constraints that none of these models can meet."""
        models, settings = [self._model(choice) for choice in choices], self.settings
        asked = [*(settings.fixed or ()), *(name for name, _ in equal_sets(settings.equal))]
        asked += [] if isinstance(settings.prior, str) else settings.prior or []
        for parameter in asked:
            if parameter in ("skew", "peak") and settings.distribution == "normal":
                raise OgiveError(
                    f'A normal distribution has no {parameter}. Add distribution="smooth" '
                    "(--distribution smooth)."
                )
            if not any(model.has(str(parameter)) for model in models):
                models[-1].cells(str(parameter), [EVERY])
        if settings.ridge and not any(model.has(p) for model in models for p in RIDGED):
            raise OgiveError(
                "The ridge acts on guess, slip and guessers, and no item here has one to estimate. "
                "Choose a guessing model, or leave the ridge out."
            )

    def fit(self, choice: Choice) -> Fit:
        key = _key(choice)
        if key not in self._fits:
            with progress(f"Fitting the {model_name(choice)}") as advance:
                fit = self._no_worse_than_nested(key, self._fit(key, advance), advance)
            if self.entries.passages:
                fit = replace(fit, independent=self._without_passages.fit(key).scale)
            fit = _with_linking(fit, self._doubts)
            fit.counts  # noqa: B018 (while any cluster still holds the responses)
            self._fits[key] = fit
        return self._fits[key]

    def fit_all(self, choices: Iterable[Choice]) -> list[Fit]:
        """The fits in the order asked. Smaller models go first, so that larger ones see them."""
        keys = [_key(choice) for choice in choices]
        for key in sorted(keys, key=_depth):
            self.fit(key)
        return [self._fits[key] for key in keys]

    def _model(self, choice: Choice) -> Model:
        key = _key(choice)
        if key not in self._models:
            model = specify(key, self.entries, self.totals, self.settings)
            if self.marks is not None:
                # The raters' severities take a last column.
                model = replace(model, start=np.pad(model.start, ((0, 0), (0, 1))))
            self._models[key] = model
        return self._models[key]

    def _fit(self, choice: Choice, advance: Callable[[], None]) -> Fit:
        model = self._model(choice)
        if self._drifting is not None:
            model = model.releasing(self._drifting)
        start = model.start
        if self.entries.passages:
            plain = self._without_passages.fit(choice)
            ridge = plain.specification.settings.ridge
            model = replace(model, settings=replace(model.settings, ridge=ridge))
            start = np.where(model.anchored[:, None], start, _embedded(plain, model))
        elif self.settings.ridge == AUTO:
            model = with_best_ridge(model, self.sample, advance)
        fit = self._solved(model, start, advance)
        if (rival := self._better_without_guessing(choice, fit)) is not None:
            model = replace(model, expects_guessing=False)
            fit = self._solved(model, _embedded(rival, model), advance)
        if self._drifting is None and model.anchored.any():
            anchors, means = model.anchored, anchor_means(fit)
            check = partial(check_agreement, means, "these answers", self.settings.allow_mismatch)
            # A refusal need not wait for the search for drift.
            check()
            for _ in range(0 if self.settings.keep_drifting else _MOST_PURIFICATIONS):
                fewer = model.releasing(drifting_anchors(fit))
                left = fewer.anchored.sum()
                if left == model.anchored.sum() or 2 * left <= anchors.sum():
                    break
                model, fit = fewer, self._solved(fewer, fit.solution.values, advance)
            self._drifting = anchors & ~model.anchored
            self._doubts = tuple(check(means.names[self._drifting[anchors]].tolist()))
        return fit

    def _solved(self, model: Model, start: Floats, advance: Callable[[], None]) -> Fit:
        if self.marks is not None:
            first_marks = self.sample, self.data
            with serial_blas():
                return fit_with_raters(model, self.marks, first_marks, self.totals, start, advance)
        problem = pose(model, self.sample)
        self._refuse_too_few_items(model, problem.parameters.n_free - _of_anchors(model))
        # Under the learnt prior, the peaks that the fit without passages has found will do.
        search = model.passages is None or self.settings.prior != AUTO
        solved = partial(solve, search=search, most_steps=self.settings.max_steps, on_step=advance)
        data = self.data and self.totals.weighted(self.data, self.settings.senate)
        if alike := data and AlikeItems.of(problem, start, data):
            solution = alike.spread(solved(alike.merged(), start[alike.firsts]))
        else:
            solution = solved(problem, start)
        fit = Fit(model, solution, self.totals, self.data)
        # A prior cannot float with a curve of unknown form, so the scale is put back afterwards.
        is_adrift = self.settings.prior and not all(is_built_in(f) for f, _ in model.families)
        is_tied = model.anchored.any() or self.settings.fixed
        return _standardised(fit) if is_adrift and not is_tied else fit

    def _better_without_guessing(self, choice: Choice, fit: Fit) -> Fit | None:
        """The 2PL, where a long test contradicts the guessing at which the default prior is held.

        That prior would bend the scale, until the weakest people seemed to guess.
        """
        known, model = fit.solution.problem.shrinkage, fit.specification
        is_guessing = isinstance(choice, str) and family_named(choice).has_several_peaks
        if not (known and is_guessing and fit.n_asymptotes) or self.settings.anchors or self.marks:
            return None
        is_doubtful = known.is_of_a_handful or any(pool.is_drawn_down for pool in known.pools)
        if self.sample.longest_test <= LONG_TEST or not is_doubtful:
            return None
        if (rival := self.fit("2PL")).n_asymptotes:  # The item sheet names the models.
            return None
        rows = np.hstack([items for family, items in model.families if family.has_several_peaks])
        solution = rival.solution
        if not solution.objective - fit.solution.objective > _CLEARLY_BETTER * len(rows):
            return None
        logs = Likelihood(solution.problem, solution.grid.finer()).tables(solution.values).items
        # Guessing would keep the 2PL's curves off the floor, however hard the items.
        answers = solution.counts.items[rows].sum(axis=1)
        hopeless = answers[logs[rows, 1] < math.log(_UNDER_CHANCE)].sum() / answers.sum()
        return rival if hopeless > _MANY_ANSWERS else None

    def _no_worse_than_nested(self, choice: Choice, fit: Fit, advance: Callable[[], None]) -> Fit:
        """On a likelihood with many peaks, a smaller model may have found a higher one."""
        if isinstance(choice, Family) or self.settings.constrained:
            return fit
        for name in family_named(choice).nested:
            if name not in self._fits and not (fit.solution.multimodal and self._can_fit(name)):
                continue
            smaller = self.fit(name)
            if smaller.loglik > fit.loglik + 1e-4:
                model = fit.specification
                found = self._solved(model, _embedded(smaller, model), advance)
                if found.loglik > fit.loglik:
                    fit = replace(found, solution=replace(found.solution, multimodal=True))
        return fit

    def _can_fit(self, name: str) -> bool:
        try:
            self._model(name)
        except OgiveError:
            return False
        return True

    def _refuse_too_few_items(self, model: Model, n_free: int) -> None:
        entries = self.entries
        pairs = zip(entries.listed[:64], entries.categories.tolist(), strict=False)
        categories = {entry.info.name: count for entry, count in pairs}
        patterns = (math.prod(categories.values()) - 1) * len(model.groups)
        if model.n_items <= 64 and n_free > patterns:
            set_aside = listing(entry.label for entry, _ in entries.set_aside)
            raise OgiveError(
                f"Too few items for the {model.name}: the answers to {listing(categories)} "
                f"can determine {patterns} of its {n_free} parameters at most. Add items, or "
                f"choose a smaller model.{set_aside and f' Set aside: {set_aside}.'}"
            )
        if self.sample.longest_test < 2 and n_free > model.n_items:
            raise OgiveError(
                "No person has more than one answer, so nothing shows how the items hang together. "
                "Check that each person has one row, or one ID."
            )


@contextmanager
def calibrating(
    data: Any, models: Sequence[Choice], scheduler: str | None = None, **keywords: Any
) -> Iterator[Calibrator]:
    """A Calibrator that is ready for these models, from the keywords of `fit`."""
    for model in models:
        model_name(model)
    settings = Settings.taken_from(keywords)
    with _opened(data, scheduler, settings, keywords) as source:
        calibrator = Calibrator(source, settings)
        calibrator.check(models)
        yield calibrator


@contextmanager
def _opened(
    data: Any, scheduler: str | None, settings: Settings, reading: Mapping[str, Any]
) -> Iterator[Source]:
    rules = None if settings.anchors is None else settings.anchors.rules
    if scheduler is None:
        yield LocalSource(read_to_calibrate(data, rules, **reading))
        return
    from ogive.calibration.remote import RemoteSource
    from ogive.common.cluster import connect

    with connect(scheduler) as client:
        yield RemoteSource(client, data, partial(_read_part, rules), reading)


def _read_part(rules: Any, source: Any, **reading: Any) -> Any:
    return read_to_calibrate(source, rules, True, **reading)


def warned(result: Fit) -> Fit:
    for finding in () if result.converged else result.findings:
        if finding.code == "not-converged":
            warnings.warn(str(finding), ConvergenceWarning, stacklevel=3)
    return result


def _with_linking(fit: Fit, doubts: tuple[Finding, ...]) -> Fit:
    if (linking := linking_of(fit)) is None and not doubts:
        return fit
    linked, made = replace(fit, doubts=doubts, linking=linking), fit.refined
    # Only this changes in the Scale, which for a long test takes longer to make than the fit.
    vars(linked)["refined"] = replace(made, provenance=made.provenance._replace(linking=linking))
    return linked


def _standardised(fit: Fit) -> Fit:
    """On the metric on which the first group, with the items held, has mean 0 and SD 1."""
    model, solution = fit.specification, fit.solution
    settings = replace(model.settings, prior=None, ridge=None, equal=None, fixed=None)
    held = replace(model, start=solution.values, settings=settings)
    held = replace(held, anchored=np.arange(len(model.start)) < model.n_items)
    values = solve(pose(held, fit.sample), held.start, search=False).values
    mean, sd = values[model.n_items, :2]
    model = replace(model, start=values, metric=Metric(sd, mean).inverse)
    problem = replace(solution.problem, parameters=Constraints(model).parameter_map())
    found = replace(evaluate(problem, values), stop=solution.stop, penalty=solution.penalty)
    return replace(fit, specification=model, solution=found)


def _of_anchors(model: Model) -> int:
    """How many parameters of anchors are free, within their published uncertainty."""
    return int((model.anchor_covariances.diagonal(axis1=1, axis2=2) > 0).sum())


def _key(choice: Choice) -> Choice:
    return choice if isinstance(choice, Family) else model_name(choice)


def _depth(choice: Choice) -> int:
    nested = () if isinstance(choice, Family) else family_named(choice).nested
    return 1 + max(map(_depth, nested), default=0)


def can_reach(larger: Fit, smaller: Fit) -> bool:
    """Whether its constraints let a model be one that is nested in it. A fixed guess does not."""
    model, problem = larger.specification, larger.solution.problem
    if not (model.settings.fixed or model.settings.equal):
        return True
    free = problem.parameters.free(_embedded(smaller, model))
    reached = Likelihood(problem, smaller.solution.grid).at(free).counts.loglik
    return abs(reached - smaller.loglik) < _GRID_ERROR


def _embedded(smaller: Fit, larger: Model) -> Floats:
    """The values of a larger model that give the curves of a smaller one."""
    values, fitted, model = larger.start.copy(), smaller.solution.values, smaller.specification
    columns, width = (
        replace(model, metric=Metric()).columns_at(fitted),
        min(values.shape[1], fitted.shape[1]),
    )
    values[larger.n_items :, :width] = fitted[larger.n_items :, :width]
    for family, items in larger.families:
        size = len(family.parameters)
        if any(family is part.family and items[0] in part.items for part in model.families):
            values[items, :size] = fitted[items, :size]
        else:
            own = {name: cells[items] for name, cells in columns.items()}
            values[items, :size] = family.embed(own)[:, :size]
    if (passages := larger.passages) and model.passages:
        values[passages.items, passages.column] = np.nan_to_num(
            columns[PASSAGE_VARIANCE][passages.items]
        )
    return values
