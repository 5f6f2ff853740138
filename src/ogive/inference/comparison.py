"""Several models fitted to the same responses: Tables 4, 5 and 6 of Robitzsch (2022), and more."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from types import MappingProxyType
from typing import Any, Unpack

import numpy as np
import pandas as pd

from ogive.calibration.calibrator import Choice, calibrating, warned
from ogive.calibration.findings import QUIET, bound_hits, data_findings, model_findings
from ogive.calibration.fit import FitKeywords
from ogive.calibration.result import Fit
from ogive.common.display import Section
from ogive.common.findings import Finding
from ogive.common.names import as_list
from ogive.common.results import Result
from ogive.common.signatures import spelt_out
from ogive.data.request.options import were_values
from ogive.design.recognition import DesignColumns
from ogive.diagnostics.overall.model_fit import ModelFit, fit_test_if_quick
from ogive.diagnostics.rmsd import together
from ogive.errors import OgiveError
from ogive.inference import likelihood_ratio
from ogive.models.catalogue import model_name

MODELS = ("2PL", "3PL", "4PGL", "R4PL", "3PLRH")
NOTABLE_GHP = 0.001
_UNTYPED = "all"
_OVERALL = {"m2": "statistic", "m2_df": "df", "m2_p": "p"} | {
    name: name for name in ("rmsea", "srmsr", "cfi")
}


@spelt_out(distribution="normal", keep_drifting=False, allow_mismatch=False, senate=False)
def compare(
    data: Any,
    models: Sequence[Choice] | None = None,
    *,
    bootstrap: int = 0,
    seed: int = 0,
    **keywords: Unpack[FitKeywords],
) -> "Comparison":
    """Fit several models to the same responses and set them side by side.

        ogive.compare("responses.csv", items="items.csv", options=4).table

    `models` are 2PL, 3PL, 4PGL, R4PL and 3PLRH unless given. The keywords are those of
    `ogive.fit`; a constraint holds in the models that have its parameter, and the fits are
    plain maximum likelihood with independent items, unless `prior` or `passages` is given.
    `bootstrap` is the number of samples, drawn with `seed`, for likelihood-ratio tests of a
    parameter on its bound.
    """
    with comparing(data, models, bootstrap, seed, **keywords) as comparison:
        for fit in comparison.fits.values():
            warned(fit)
        return comparison


@contextmanager
def comparing(
    data: Any, models: Sequence[Choice] | None, bootstrap: int, seed: int, **keywords: Any
) -> Iterator["Comparison"]:
    """The comparison, while any cluster still holds its responses."""
    models = models.split(",") if isinstance(models, str) else models
    chosen = {model_name(m): m for m in (MODELS if models is None else as_list(models))}
    if not chosen:
        raise OgiveError('There are no models to compare. Name some, such as ["2PL", "3PL"].')
    likelihood_ratio.check_bootstrap(bootstrap, seed)
    with calibrating(
        data, list(chosen.values()), **{"prior": None, "passages": None, **keywords}
    ) as calibrator:
        fits = dict(zip(chosen, calibrator.fit_all(chosen.values()), strict=True))
        tests = likelihood_ratio.likelihood_ratio_tests(fits, bootstrap, seed)
        settings = {"bootstrap": bootstrap, "seed": seed} if bootstrap else {}
        yield Comparison(MappingProxyType(fits), rmsd_by_item(fits), tests, settings)


def best_model(
    criteria: Mapping[str, float], sizes: Mapping[str, Any], tie: float = likelihood_ratio.TIE
) -> str:
    """The model with the lowest criterion. Ties go to the one whose size is smaller."""
    lowest = min(criteria.values())
    return min(
        (name for name, value in criteria.items() if value <= lowest + tie), key=sizes.__getitem__
    )


def folder_of(model: str) -> str:
    return re.sub(r"[^\w+-]", "_", model)


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    fits: Mapping[str, Fit]
    """By model name."""
    item_rmsd: pd.DataFrame
    """model, item, type, rmsd, md."""
    tests: pd.DataFrame
    """Likelihood-ratio tests of nested models: smaller, larger, statistic, df, p, method."""
    settings: Mapping[str, Any]
    """The keywords of `compare` that are not those of each fit."""
    command: str | None = None
    """The command that calibrates the preferred model, where a command made this."""
    design: DesignColumns | None = None
    """The sample's, where a command named it."""

    @cached_property
    def overall(self) -> Mapping[str, ModelFit | str]:
        """Each model's `model_fit`, or the reason why it has none."""
        return {name: fit_test_if_quick(fit, self.design) for name, fit in self.fits.items()}

    @cached_property
    def best(self) -> Mapping[str, str]:
        """The model that "aic" prefers, and "bic". GHP always agrees with AIC."""
        sizes = {
            name: (fit.n_parameters, fit.n_free, len(fit.parameter_names))
            for name, fit in self.fits.items()
        }
        return {
            criterion: best_model({n: getattr(f, criterion) for n, f in self.fits.items()}, sizes)
            for criterion in ("aic", "bic")
        }

    @property
    def table(self) -> pd.DataFrame:
        """model, n_parameters, loglik, aic, bic, ghp, delta_ghp, converged, best; and m2, m2_df,
        m2_p, rmsea, srmsr and cfi from `model_fit`."""
        best, figures = self.best, ("model", "n_parameters", "loglik", "aic", "bic", "ghp")
        table = pd.DataFrame(
            {name: [getattr(fit, name) for fit in self.fits.values()] for name in figures}
        )
        table["delta_ghp"] = table["ghp"] - table["ghp"].min()
        table["converged"] = [fit.converged for fit in self.fits.values()]
        table["best"] = [
            " ".join(c.upper() for c in best if best[c] == model) for model in self.fits
        ]
        for column, figure in _OVERALL.items():
            table[column] = [getattr(test, figure, np.nan) for test in self.overall.values()]
        return table

    def absolute_fit(self) -> Iterator[Section]:
        """As it is printed and reported."""
        if len(table := self.table[["model", *_OVERALL]].dropna()):
            yield "Absolute fit", table.astype({"m2_df": int})
        said = ([t] if isinstance(t, str) else map(str, t.findings) for t in self.overall.values())
        yield from dict.fromkeys(sentence for sentences in said for sentence in sentences)

    @property
    def rmsd(self) -> pd.DataFrame:
        """The mean and SD of RMSD by model and item type."""
        by_type = self.item_rmsd.groupby(["model", "type"], sort=False)["rmsd"]
        return by_type.agg(n_items="size", mean="mean", sd="std").reset_index()

    @property
    def parameters(self) -> pd.DataFrame:
        """For each item type, each parameter's mean in each model and its correlations."""
        types = np.array(_types(next(iter(self.fits.values()))))
        estimates = pd.DataFrame(
            {
                (parameter, model): cells
                for model, fit in self.fits.items()
                for parameter, cells in fit.scale.columns().items()
            }
        )
        estimates = estimates[list(estimates.columns.unique(level=0))]
        blocks = []
        for kind in sorted(set(types), reverse=True):
            own = estimates[types == kind]
            # A column that is the same for all items, such as the 2PL's guess, says nothing.
            own = own.loc[:, own.max() > own.min()]
            labels = [f"{parameter}_{model}" for parameter, model in own.columns]
            block = own.set_axis(labels, axis=1).corr().reset_index(drop=True)
            described = own.columns.to_frame(index=False, name=["parameter", "model"])
            described.insert(0, "type", kind)
            blocks.append(described.assign(mean=own.mean().to_numpy()).join(block))
        return pd.concat(blocks, ignore_index=True)

    @cached_property
    def differences(self) -> pd.DataFrame:
        """For each item, the `first` and `second` model whose curves differ most, and their
        root mean square `distance` over a normal population, as a share of the points.
        """
        # Each model's curves at the same quantiles of ability, whatever its own unit and origin.
        z = np.linspace(-4.0, 4.0, 33)
        scales, weights = [fit.scale for fit in self.fits.values()], np.exp(-(z**2) / 2)
        curves = [
            s.expected_scores(s.pooled.mean + s.pooled.sd * z) / s.points[:, None] for s in scales
        ]
        pairs = np.array([*combinations(range(len(self.fits)), 2)] or [(0, 0)])
        gaps = np.array([np.average((curves[a] - curves[b]) ** 2, 1, weights) for a, b in pairs])
        first, second = np.array([*self.fits], object)[pairs[gaps.argmax(axis=0)].T]
        table = scales[0].items.filter(["item", "group"])
        return table.assign(distance=gaps.max(axis=0) ** 0.5, first=first, second=second)

    @property
    def bounds(self) -> pd.DataFrame:
        """How many estimates sit on each bound."""
        rows = [
            (model, parameter, float(bound), int(entries.sum()))
            for model, fit in self.fits.items()
            for parameter, bound, entries in bound_hits(fit)
        ]
        return pd.DataFrame(rows, columns=["model", "parameter", "bound", "n_items"])

    def inputs(self) -> Iterable[Path]:
        return next(iter(self.fits.values())).inputs()

    def files(self) -> Mapping[str, Any]:
        files = {
            "comparison.csv": self.table,
            "tests.csv": self.tests,
            "rmsd.csv": self.rmsd,
            "item_rmsd.csv": self.item_rmsd,
            "parameters.csv": self.parameters,
            "differences.csv": self.differences,
            "bounds.csv": self.bounds,
        }
        for model, fit in self.fits.items():
            folder = folder_of(model)
            files |= {f"{folder}/{name}": content for name, content in fit.files().items()}
        return files

    def verdict(self) -> str:
        """Which model each criterion prefers, and whether the difference matters."""
        table = self.table
        worse = table["model"][table["delta_ghp"] > NOTABLE_GHP]
        notable = (
            f"Notably worse than the {self.best['aic']} (ΔGHP above {NOTABLE_GHP}): "
            f"{', '.join(worse)}."
            if len(worse)
            else f"No difference is notable: every ΔGHP is at most {NOTABLE_GHP}."
        )
        return f"AIC prefers the {self.best['aic']} and BIC the {self.best['bic']}. {notable}"

    def sections(self) -> Iterable[Section]:
        first = next(iter(self.fits.values()))
        yield from self._model_notes()
        yield from map(str, data_findings(first))
        if len(bounds := self.bounds):
            yield "Estimates on a bound", bounds
        yield "Item fit: RMSD by item type", shown_rmsd(self.rmsd)
        yield from self.absolute_fit()
        yield from likelihood_ratio.shown(self.tests)
        yield (
            f"{len(self.fits)} models on {first.n_persons:,.0f} persons and "
            f"{len(set(first.scale.item_names)):,} items (* marks the best)",
            shown_criteria(self.table, self.best),
        )
        yield self.verdict()
        yield f"To calibrate the {self.best['aic']} for use: {self.command or self._call()}"

    def _call(self) -> str:
        settings = self.fits[self.best["aic"]].settings
        # Tables and arrays are only described there, so the call names a variable.
        shown = (
            f"{name}={name if name == 'anchors' or were_values(value) else repr(value)}"
            for name, value in settings.items()
            if value is not None
        )
        return f"ogive.fit(data, {', '.join(shown)})"

    def _model_notes(self) -> Iterator[str]:
        """Each note once, with the models that it holds for, and each piece of advice once."""
        models: dict[Finding, list[str]] = {}
        for model, fit in self.fits.items():
            for finding in model_findings(fit):
                models.setdefault(finding, []).append(model)
        said: set[str] = set()
        for finding, names in sorted(models.items(), key=lambda pair: pair[0].gravity):
            if finding.code not in QUIET:
                shown = finding._replace(advice="") if finding.advice in said else finding
                yield f"{', '.join(names)}: {shown}"
                said.add(finding.advice)


def rmsd_by_item(fits: Mapping[str, Fit]) -> pd.DataFrame:
    frames = []
    for model, fit in fits.items():
        rmsd, md = together(fit).deviations()
        described = {"model": model, "item": fit.scale.item_names, "type": _types(fit)}
        frames.append(pd.DataFrame({**described, "rmsd": rmsd, "md": md}))
    return pd.concat(frames, ignore_index=True)


def shown_criteria(table: pd.DataFrame, best: Mapping[str, str]) -> pd.DataFrame:
    def figures(column: str, decimals: int, criterion: str | None = None) -> list[str]:
        marks = ("*" if best.get(criterion or "") == model else " " for model in table["model"])
        cells = [f"{v:.{decimals}f}{mark}" for v, mark in zip(table[column], marks, strict=True)]
        return [cell.rjust(max(map(len, cells))) for cell in cells]

    return pd.DataFrame(
        {
            "model": table["model"],
            "parameters": table["n_parameters"],
            "log-lik.": figures("loglik", 2),
            "AIC": figures("aic", 1, "aic"),
            "BIC": figures("bic", 1, "bic"),
            "GHP": figures("ghp", 4, "aic"),
            "ΔGHP": figures("delta_ghp", 4),
        }
    )


def shown_rmsd(rmsd: pd.DataFrame) -> pd.DataFrame:
    shown = {"model": rmsd["model"].unique()}
    for kind, rows in rmsd.groupby("type"):
        shown |= {f"{kind} mean": rows["mean"].to_numpy(), f"{kind} SD": rows["sd"].to_numpy()}
    return pd.DataFrame(shown)


def _types(fit: Fit) -> list[str]:
    return [item.type or _UNTYPED for item in fit.scale.entries]
