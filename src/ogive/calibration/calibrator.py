"""Fitting one model after another to the same responses."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from ogive.calibration import ridge
from ogive.calibration.constraints import Constraints, equal_sets
from ogive.calibration.layout import Layout, lay_out
from ogive.calibration.priors import prior_terms
from ogive.calibration.result import Fit, Plan
from ogive.calibration.roster import draw_up
from ogive.calibration.settings import Settings
from ogive.calibration.source import Source
from ogive.common.arrays import Floats
from ogive.common.progress import progress
from ogive.engine.likelihood import Problem
from ogive.engine.solve import Solution, solve
from ogive.errors import OgiveError, listing
from ogive.models.catalogue import family_named, model_name
from ogive.models.family import Family

Model = str | Family


class Calibrator:
    """Prepares the responses once, and remembers each fit."""

    def __init__(self, source: Source, settings: Settings) -> None:
        self.census, self.settings = source.census, settings
        self.roster = draw_up(self.census, settings)
        self.sample, self.data = source.prepare(self.roster.recoding, settings.senate)
        self._layouts: dict[Model, Layout] = {}
        self._fits: dict[Model, Fit] = {}

    def check(self, models: Sequence[Model]) -> None:
        """Refuse now what would fail later, and wishes that none of these models can meet."""
        layouts, settings = [self._layout(model) for model in models], self.settings
        wished = [*(settings.fixed or ()), *(name for name, _ in equal_sets(settings.equal))]
        wished += [] if isinstance(settings.prior, str) else settings.prior or []
        for parameter in wished:
            if parameter in ("skew", "peak") and settings.distribution == "normal":
                raise OgiveError(
                    f'A normal distribution has no {parameter}. Add distribution="smooth" '
                    "(--distribution smooth)."
                )
            if not any(layout.has(str(parameter)) for layout in layouts):
                layouts[-1].cells(str(parameter), ["*"])
        if settings.ridge and not any(
            layout.has(p) for layout in layouts for p in ridge.PARAMETERS
        ):
            raise OgiveError(
                "The ridge acts on guess, slip and guessers, and no item here has one to estimate. "
                "Choose a guessing model, or leave the ridge out."
            )

    def fit(self, model: Model) -> Fit:
        key = _key(model)
        if key not in self._fits:
            with progress(f"Fitting the {model_name(model)}") as advance:
                self._fits[key] = self._no_worse_than_nested(key, self._fit(key, advance), advance)
        return self._fits[key]

    def fit_all(self, models: Iterable[Model]) -> list[Fit]:
        """The fits in the order asked. Smaller models go first, so that larger ones see them."""
        keys = [_key(model) for model in models]
        for key in sorted(keys, key=_depth):
            self.fit(key)
        return [self._fits[key] for key in keys]

    def _layout(self, model: Model) -> Layout:
        key = _key(model)
        if key not in self._layouts:
            self._layouts[key] = lay_out(self.roster, self.census.group_names, key, self.settings)
        return self._layouts[key]

    def _fit(self, model: Model, advance: Callable[[], None]) -> Fit:
        layout, settings = self._layout(model), self.settings
        constraints = Constraints(layout, settings)
        terms = prior_terms(settings.prior, constraints)
        parameters, vanishes = constraints.parameter_map()
        self._refuse_too_few_items(model, layout, parameters.n_free)
        problem = layout.problem(self.sample, parameters, terms)
        start, strength = layout.start, None
        if settings.ridge and (ridged := ridge.ridge_terms(constraints)):
            if isinstance(settings.ridge, str):
                strength, start = ridge.choose_strength(problem, ridged, start, advance)
            else:
                strength = float(settings.ridge)
            problem = ridge.with_ridge(problem, ridged, strength)
        plan = Plan(
            model_name(model), settings, self.census, self.roster, layout, vanishes, strength
        )
        return Fit(plan, self._solve(problem, start, advance), self.data)

    def _solve(self, problem: Problem, start: Floats, advance: Callable[[], None]) -> Solution:
        return solve(problem, start, most_steps=self.settings.max_steps, on_step=advance)

    def _no_worse_than_nested(self, model: Model, fit: Fit, advance: Callable[[], None]) -> Fit:
        """On a likelihood with many peaks, a smaller model may have found a higher one."""
        if isinstance(model, Family) or self.settings.constrained:
            return fit
        for name in family_named(model).nested:
            if name not in self._fits and not (fit.solution.rugged and self._can_fit(name)):
                continue
            smaller = self.fit(name)
            if smaller.loglik > fit.loglik + 1e-4:
                start = embedded(smaller, fit.plan.layout)
                solution = self._solve(fit.solution.problem, start, advance)
                if solution.loglik > fit.loglik:
                    fit = replace(fit, solution=replace(solution, rugged=True))
        return fit

    def _can_fit(self, model: str) -> bool:
        try:
            self._layout(model)
        except OgiveError:
            return False
        return True

    def _refuse_too_few_items(self, model: Model, layout: Layout, n_free: int) -> None:
        categories = {
            s.info.name: k
            for s, k in zip(layout.seats[:64], self.roster.categories.tolist(), strict=False)
        }
        patterns = (math.prod(max(k, 2) for k in categories.values()) - 1) * len(layout.group_names)
        if layout.n_items <= 64 and n_free > patterns:
            raise OgiveError(
                f"Too few items for the {model_name(model)}: the answers to {listing(categories)} "
                f"can determine {patterns} of its {n_free} parameters at most. Add items, or "
                "choose a smaller model."
                + (
                    f" Set aside: {listing(self.roster.set_aside)}."
                    if self.roster.set_aside
                    else ""
                )
            )
        if self.sample.longest_test < 2 and n_free > layout.n_items:
            raise OgiveError(
                "No person has more than one answer, so nothing shows how the items hang together. "
                "Check that each person has one row, or one ID."
            )


def _key(model: Model) -> Model:
    return model if isinstance(model, Family) else model_name(model)


def _depth(model: Model) -> int:
    nested = () if isinstance(model, Family) else family_named(model).nested
    return 1 + max(map(_depth, nested), default=0)


def embedded(smaller: Fit, layout: Layout) -> Floats:
    """The values of a larger model that give the curves of a smaller one."""
    values, columns = layout.start.copy(), smaller.scale.columns()
    fitted = smaller.solution.values
    width = min(values.shape[1], fitted.shape[1])
    values[layout.n_items :, :width] = fitted[layout.n_items :, :width]
    for family, items in layout.families:
        size = len(family.parameters)
        if family is smaller.scale.entries[items[0]].family:
            values[items, :size] = fitted[items, :size]
        else:
            own = {name: cells[items] for name, cells in columns.items()}
            values[items, :size] = family.embed(own)[:, :size]
    return values
