"""The result of a fit."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from ogive.calibration.error_keywords import ErrorKeywords
from ogive.calibration.errors import (
    METHODS,
    SUFFIXES,
    Errors,
    ErrorSettings,
    covariance_of,
    errors_of,
)
from ogive.calibration.estimates import Estimates
from ogive.calibration.findings import QUIET, data_findings, model_findings
from ogive.common.display import InFull, Section
from ogive.common.findings import Finding, gravest_first
from ogive.common.results import Result
from ogive.common.version import __version__
from ogive.engine.covariance.estimates import MOST_DENSE_PARAMETERS
from ogive.errors import OgiveError
from ogive.models import ability
from ogive.scoring.direction import theta_against_sum

_NEAR_BOUNDS = (
    "An estimate that is fixed, on a bound or not identified has no error. Near a bound, two "
    "errors either side cover the truth too seldom: --intervals bootstrap does better."
)


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Estimates, Result):
    """A fitted model: its `scale`, the tables `items` and `groups`, its criteria and `findings`."""

    errors: Errors | None = None
    """What `with_errors` found."""
    saves_errors: bool = True
    reviewed: tuple[Finding, ...] = ()
    """What diagnostics have found, to be shown with the fit's own findings."""

    def with_errors(self, method: str | None = None, **settings: Unpack[ErrorKeywords]) -> "Fit":
        """The fit with standard errors in its tables. The keywords are those of `standard_errors`.

        `method="none"` gives a fit that is saved without any.
        """
        if method == "none":
            return self.annotated(errors=None, saves_errors=False)
        errors = errors_of(self, ErrorSettings(method, **settings))
        return self.annotated(errors=errors)

    def annotated(self, **fields: Any) -> "Fit":
        """With other errors or findings. The Scale and the counts are not worked out again."""
        fit = replace(self, **fields)
        for name, known in vars(self).items():
            if isinstance(vars(Estimates).get(name), cached_property):
                vars(fit)[name] = known
        return fit

    def covariance(self, cluster: Any = None) -> pd.DataFrame:
        """Of the estimated values, by `item`, `group` and `parameter`: slopes, intercepts, means, …

        It is the sandwich under sampling weights or with `cluster`. A value on a bound is left out.
        """
        model = self.specification
        if self.n_free > 2 * MOST_DENSE_PARAMETERS:
            raise OgiveError(
                f"A covariance of {self.n_free:,} parameters is past the limit of "
                f"{2 * MOST_DENSE_PARAMETERS:,}. Use standard_errors, which has none."
            )
        found = covariance_of(self, cluster)
        index, factors = found.information.index, found.information.coefficient
        estimated = factors * ~model.anchored[:, None]
        if (passages := model.passages) is not None:
            estimated[passages.items, passages.column :] = 0.0
        rows, columns = np.nonzero(estimated)
        first, second = np.meshgrid(index[rows, columns], index[rows, columns])
        matrix = found.between(first.ravel(), second.ravel()).reshape(first.shape)
        # From the engine's metric to the user's.
        change, labels = np.zeros(matrix.shape), []
        for row in dict.fromkeys(rows.tolist()):
            own = np.flatnonzero(rows == row)
            if row < model.n_items:
                item = self.scale.entries[row]
                jacobian, names = item.family.jacobian(*model.metric), item.family.value_names
                owner = item.name, item.group or ""
            else:
                jacobian, names = np.diag([model.metric.unit] * 2 + [1.0] * 2), ability.VALUE_NAMES
                owner = "", model.groups[row - model.n_items].name
            cells = columns[own]
            change[np.ix_(own, own)] = jacobian[np.ix_(cells, cells)] * factors[row, cells]
            labels += [(*owner, names[cell]) for cell in cells]
        axis = pd.MultiIndex.from_frame(
            pd.DataFrame(labels, columns=["item", "group", "parameter"])
        )
        return pd.DataFrame(change @ matrix @ change.T, axis, axis)

    @property
    def items(self) -> pd.DataFrame:
        flags: dict[tuple[str, str], list[str]] = {}
        for finding in self.findings:
            for version in zip(finding.items, finding.groups, strict=False):
                flags.setdefault(version, []).append(finding.message)
        words = ["; ".join(flags.get((i.name, i.group or ""), ())) for i in self.scale.entries]
        table = self.scale.items.assign(flags=words)
        return table if self.errors is None else _interleaved(table, self.errors.items)

    @property
    def groups(self) -> pd.DataFrame:
        table = self.scale.groups
        return table if self.errors is None else _interleaved(table, self.errors.groups)

    @cached_property
    def passages(self) -> pd.DataFrame:
        """Each `passage` whose effect is modelled: its number of `items`, `variance` and `se`."""
        table, errors = self.scale.passages, self.errors
        if errors is None and len(table) and self.local_data is not None:
            errors = errors_of(self, ErrorSettings())
        return table if errors is None else table.assign(**dict(errors.passages.items()))

    @property
    def set_aside(self) -> dict[str, str]:
        """The items that were not fitted, each with the reason."""
        own = {entry.label: reason for entry, reason in self.specification.entries.set_aside}
        return {**self.totals.described.set_aside, **own}

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        first = (*theta_against_sum(self.scale), *self.doubts)
        return (*first, *data_findings(self), *model_findings(self), *self.reviewed)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(str(finding) for finding in self.findings if finding.code not in QUIET)

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments that would repeat this fit."""
        own = self.specification.settings.record()
        return {"model": self.model, **own, **self.totals.described.settings}

    def summary(self) -> dict[str, Any]:
        figures = ("model", "loglik", "penalty", "n_parameters", "aic", "bic", "ghp", "converged")
        errors = self.errors and {**self.errors.settings.record(), "method": self.errors.method}
        return {
            **{name: getattr(self, name) for name in figures},
            "n_persons": round(self.n_persons),
            "n_items": len(set(self.scale.item_names)),
            "ridge": self.specification.settings.ridge or None,
            **({"link_error": self.link_error} if self.linking else {}),
            "stop": self.stop._asdict(),
            "set_aside": self.set_aside,
            "notes": self.notes,
            "findings": [finding._asdict() for finding in self.findings],
            "settings": self.settings,
            "version": __version__,
            **({"standard_errors": errors} if errors else {}),
        }

    def inputs(self) -> Iterable[Path]:
        read = () if self.local_data is None else self.local_data.read_from
        return read + self.specification.settings.anchor_files

    def files(self) -> Mapping[str, Any]:
        lacks_errors = self.errors is None and self.saves_errors and self.local_data is not None
        fit = self.with_errors() if lacks_errors else self
        return {
            "items.csv": fit.items,
            "groups.csv": fit.groups,
            **({"passages.csv": fit.passages} if self.scale.effects else {}),
            "scale.json": self.scale,
            "summary.json": fit.summary(),
            **(self.local_data.column_table.files() if self.local_data else {}),
        }

    def sections(self) -> Iterable[Section]:
        ending = "converged" if self.converged else "NOT converged"
        yield (
            f"{self.scale.model_used(self.model)} on {self.n_persons:,.0f} persons and "
            f"{len(set(self.scale.item_names)):,} items: {ending} after {self.stop.steps:,} steps."
        )
        yield from gravest_first(f for f in self.findings if f.code not in QUIET)
        yield (
            f"Log-likelihood {self.loglik:.2f}, {self.n_parameters:,} parameters, "
            f"AIC {self.aic:.1f}, BIC {self.bic:.1f}, GHP {self.ghp:.4f}."
        )
        shown = ["item", "group", "type", "model", "n", *self.scale.columns()]
        table = self.scale.items.filter(
            [n for n in shown if n not in ("intercept", "origin", "unit")]
        )
        table, title = table.loc[:, (table.notna() & (table != 0)).any()], "Items"
        if (errors := self.errors) is not None:
            table = _interleaved(table, errors.items)
            title = f"Items, with standard errors ({METHODS[errors.method]})"
            if self.n_parameters < self.n_free and errors.settings.interval_kind != "bootstrap":
                yield _NEAR_BOUNDS
        yield title, self._without_implied_steps(table).dropna(axis=1, how="all")
        if self.scale.effects:
            passages = self.scale.passages if errors is None else self.passages
            yield "Passages", passages.dropna(axis=1, how="all")
        if self.estimates_groups:
            yield InFull("Groups", self.groups)

    def _without_implied_steps(self, table: pd.DataFrame) -> pd.DataFrame:
        """Twenty steps that follow from three parameters would fill the screen."""
        is_free = np.array([item.family.has_free_steps for item in self.scale.entries])
        steps = table.filter(regex=r"^step\d")
        return table.assign(**{str(name): cells.where(is_free) for name, cells in steps.items()})


def _interleaved(estimates: pd.DataFrame, errors: pd.DataFrame) -> pd.DataFrame:
    """Each estimate, followed by its error and the ends of its interval."""
    columns: dict[object, pd.Series] = {}
    for name, cells in estimates.items():
        beside = (f"{name}_{suffix}" for suffix in SUFFIXES)
        columns |= {name: cells, **{other: errors[other] for other in beside if other in errors}}
    return pd.DataFrame(columns)
