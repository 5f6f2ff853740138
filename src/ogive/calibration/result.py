"""The result of a fit."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ogive import __version__
from ogive.calibration.findings import Finding, data_notes, item_findings, model_notes
from ogive.calibration.layout import Layout
from ogive.calibration.roster import Roster
from ogive.calibration.settings import Settings
from ogive.calibration.source import Census
from ogive.common.arrays import Floats, Mask
from ogive.common.display import Section
from ogive.common.results import Result
from ogive.data.responses import Responses
from ogive.engine.sample import Sample
from ogive.engine.solve import Solution, Stop, solve
from ogive.errors import OgiveError
from ogive.scale import Group, Item, Scale


class Plan(NamedTuple):
    """Everything about a fit that is settled before it is estimated."""

    model: str
    settings: Settings
    census: Census
    roster: Roster
    layout: Layout
    vanishes: Mask
    """The free parameters that drop out of the model when they are 0."""
    ridge: float | None


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Result):
    """A fitted model: its `scale`, the tables `items` and `groups`, and its criteria."""

    plan: Plan
    solution: Solution
    local_data: Responses | None

    @property
    def model(self) -> str:
        return self.plan.model

    @property
    def data(self) -> Responses:
        """The responses as they were fitted, numbered by the Scale's entries."""
        if self.local_data is None:
            raise OgiveError(
                "The responses of this fit stayed on the cluster, and this needs them here. "
                "Fit them, or a sample of them, without a scheduler."
            )
        return self.local_data

    @cached_property
    def scale(self) -> Scale:
        plan, values = self.plan, self.solution.values.tolist()
        families = {row: family for family, rows in plan.layout.families for row in rows.tolist()}
        counts = plan.roster.answers.sum(axis=1).tolist()
        entries = []
        for row, (info, group, anchor) in enumerate(plan.layout.seats):
            family, kind = families[row], info.type or (anchor.type if anchor else None)
            options = info.options or (anchor.options if anchor else None)
            options = options or (plan.settings.options if kind != "CR" else None)
            own = tuple(values[row][: len(family.value_names)])
            entries.append(Item(info.name, family, own, kind, options, group, counts[row]))
        groups = zip(
            plan.census.group_names,
            values[len(entries) :],
            plan.census.people.tolist(),
            strict=True,
        )
        populations = (Group.of(*row) for row in groups)
        return Scale(tuple(entries), tuple(populations))

    @property
    def items(self) -> pd.DataFrame:
        flags: list[list[str]] = [[] for _ in self.scale.entries]
        for finding in self.findings:
            for entry in np.flatnonzero(finding.entries):
                flags[entry].append(finding.flag)
        return self.scale.items.assign(flags=["; ".join(words) for words in flags])

    @property
    def groups(self) -> pd.DataFrame:
        return self.scale.groups

    @property
    def loglik(self) -> float:
        """The marginal log-likelihood, without any penalty."""
        return self.solution.loglik

    @property
    def penalty(self) -> float:
        """Minus the priors' log-densities, plus the ridge."""
        return self.solution.penalty

    @property
    def n_free(self) -> int:
        """The estimated parameters, with those that ended at 0."""
        return len(self.solution.free)

    @property
    def n_parameters(self) -> int:
        """The estimated parameters, without any guess, slip or guessers of exactly 0."""
        return self.n_free - int((self.plan.vanishes & (self.solution.free == 0)).sum())

    @property
    def n_persons(self) -> float:
        return float(
            (self.plan.census.people if self.local_data is None else self.data.head_counts).sum()
        )

    @property
    def aic(self) -> float:
        return -2 * self.loglik + 2 * self.n_parameters

    @property
    def bic(self) -> float:
        return -2 * self.loglik + math.log(self.n_persons) * self.n_parameters

    @property
    def ghp(self) -> float:
        """The Gilula-Haberman penalty: AIC over twice the number of answers."""
        return self.aic / (2 * float(self.solution.counts.items.sum()))

    @property
    def converged(self) -> bool:
        return self.stop.converged

    @property
    def stop(self) -> Stop:
        return self.solution.stop

    @property
    def set_aside(self) -> dict[str, str]:
        """The items that were not fitted, each with the reason."""
        return {**self.plan.census.set_aside, **self.plan.roster.set_aside}

    @cached_property
    def findings(self) -> list[Finding]:
        return item_findings(self)

    @property
    def notes(self) -> tuple[str, ...]:
        return (*data_notes(self), *model_notes(self))

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments that would repeat this fit."""
        return {"model": self.model, **self.plan.settings.record(), **self.plan.census.settings}

    def refit(
        self, data: Responses | None = None, *, weights: Floats | None = None, search: bool = False
    ) -> "Fit":
        """The same model from these estimates, for bootstraps and replicate weights.

        `data` are other answers to the Scale's entries, and `weights` other sampling weights.
        """
        problem, sample = self.solution.problem, self.solution.problem.sample
        fresh = self.data if data is None else data
        if weights is not None:
            fresh = replace(fresh, weights=weights)
        if data is None and isinstance(sample, Sample):
            sample = sample.reweighted(fresh.case_weights)
        else:
            sample = Sample.of(fresh, problem.proportions.shape[1])
        solution = solve(
            replace(problem, sample=sample),
            self.solution.values,
            resolution=self.solution.resolution,
            search=search,
        )
        return Fit(self.plan, solution, fresh)

    def summary(self) -> dict[str, Any]:
        figures = ("model", "loglik", "penalty", "n_parameters", "aic", "bic", "ghp", "converged")
        return {
            **{name: getattr(self, name) for name in figures},
            "n_persons": round(self.n_persons),
            "n_items": len(set(self.scale.item_names)),
            "ridge": self.plan.ridge,
            "stop": self.stop._asdict(),
            "set_aside": self.set_aside,
            "notes": self.notes,
            "settings": self.settings,
            "version": __version__,
        }

    def inputs(self) -> Iterable[Path]:
        read = () if self.local_data is None else self.local_data.read_from
        return read + self.plan.settings.anchor_files

    def files(self) -> Mapping[str, Any]:
        return {
            "items.csv": self.items,
            "groups.csv": self.groups,
            "scale.json": self.scale,
            "summary.json": self.summary(),
        }

    def sections(self) -> Iterable[Section]:
        ending = "converged" if self.converged else "NOT converged"
        yield (
            f"{self.model} on {self.n_persons:,.0f} persons and "
            f"{len(set(self.scale.item_names)):,} items: {ending} after {self.stop.steps:,} steps."
        )
        yield (
            f"Log-likelihood {self.loglik:.2f}, {self.n_parameters:,} parameters, "
            f"AIC {self.aic:.1f}, BIC {self.bic:.1f}, GHP {self.ghp:.4f}."
        )
        table = self.scale.items.drop(
            columns=["intercept", "options", "origin", "unit"], errors="ignore"
        )
        yield "Items", table.loc[:, (table.notna() & (table != 0)).any()]
        if len(self.solution.problem.free_group_columns):
            yield "Groups", self.groups
        yield from self.notes
