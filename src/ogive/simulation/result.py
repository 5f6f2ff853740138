"""The result of a simulation study."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ogive.common.arrays import Floats, Mask
from ogive.common.display import Section
from ogive.common.files import FilePath, paths_among, replacing
from ogive.common.findings import Finding, findings_table
from ogive.common.results import Result
from ogive.inference.comparison import best_model
from ogive.simulation import summaries, targets
from ogive.simulation.design import StudyDesign
from ogive.simulation.replication import CRITERIA, CURVE_ERRORS, Experiment

TABLES: tuple[str, ...] = ("errors", "curves", "selection", "convergence", "failures")
TABLES += ("item_errors", "records", "needed")
FILE_NAMES = (*(f"{name}.csv" for name in TABLES), "estimates.parquet", "design.json")

# Two nested models that reach the same maximum differ by less.
_RMSD_TIE = 1e-6
# An item stands out when its RMSE is this many times that of the median item, and matters.
_STANDS_OUT, _NEGLIGIBLE = 3.0, 0.2


@dataclass(frozen=True, repr=False, eq=False)
class Study(Result):
    """Tidy tables by sample size `n` and `model`. A column `x_se` is the Monte Carlo error of `x`.

    A fit that failed has no estimates and is only counted. One that did not converge is counted
    and kept: leaving out the hardest samples would flatter a model.
    """

    experiment: Experiment
    fits: NDArray[Any]
    """Sizes × replications × models, of `Experiment.record_type`."""

    @property
    def design(self) -> StudyDesign:
        return self.experiment.design

    @cached_property
    def errors(self) -> pd.DataFrame:
        """Bias, absolute bias and RMSE, averaged over the items of each type, by parameter."""
        rows = [
            {**cell, "type": kind, "parameter": parameter, **_averages(statistics, members)}
            for cell, parameter, _, statistics in self._recovery()
            for kind, members in self._types.items()
            if statistics["bias"].replications[members].any()
        ]
        return _table(rows, ["type", "parameter"], ["bias", "abs_bias", "rmse"])

    @cached_property
    def item_errors(self) -> pd.DataFrame:
        """Bias and RMSE of each parameter of each item and group."""
        rows = [
            self._rows.assign(**cell, parameter=parameter, true=truth)
            .assign(fits=statistics["bias"].replications.astype(int))
            .assign(**{name: estimate.values for name, estimate in statistics.items()})
            .assign(**{f"{name}_se": estimate.se for name, estimate in statistics.items()})
            .loc[np.isfinite(truth)]
            for cell, parameter, truth, statistics in self._recovery()
        ]
        labels = [*self._rows, "parameter", "true", "fits"]
        return _table(pd.concat(rows, ignore_index=True) if rows else [], labels, ["bias", "rmse"])

    @cached_property
    def curves(self) -> pd.DataFrame:
        """RISE, the distance from the true curve, and RMSD, from the observed one, by item type."""
        rows = []
        for cell, place in self._cells():
            means = {name: summaries.mean(self.values(name)[place]) for name in CURVE_ERRORS}
            kinds = ((kind, members) for kind, members in self._types.items() if kind != "group")
            rows += [{**cell, "type": kind, **_averages(means, members)} for kind, members in kinds]
        return _table(rows, ["type"], CURVE_ERRORS)

    @cached_property
    def needed(self) -> pd.DataFrame:
        """`needed_for` the design's target."""
        return self.needed_for(self.design.target)

    def needed_for(self, target: Mapping[str, float]) -> pd.DataFrame:
        """How many people bring the RMSE of each parameter, or the RISE of the "curve", to a value.

        The columns are model, type, parameter, target, n, lower, upper and basis.
        """
        curves = self.curves.assign(parameter=targets.CURVE)
        curves = curves.rename(columns={"rise": "rmse", "rise_se": "rmse_se"})
        return targets.needed(pd.concat([self.errors, curves]), self.experiment.target(target))

    def answers(self) -> list[str]:
        """How many people each model needs, in words."""
        if not self.design.target:
            return [
                "To learn how many people are needed, give a target for the RMSE, such as "
                'target={"difficulty": 0.15} (--target difficulty=0.15).'
            ]
        models = self.design.model_names
        said = targets.answers(self.needed, models, self.design.sizes[-1])
        return [words + self._missed(model) for words, model in zip(said, models, strict=True)]

    def _missed(self, model: str) -> str:
        """How many items miss the target, at the first size that meets it or else the largest."""
        sizes, target = self.design.sizes, self.experiment.target(self.design.target)
        enough = self.needed.query("model == @model")["n"].fillna(sizes[-1]).tolist()
        n = next((size for size in sizes if size >= max(enough, default=0)), sizes[-1])
        rows = self.item_errors.query("n == @n and model == @model and type != 'group'")
        rows = rows[rows["parameter"].isin([*target])]
        missed = rows["item"][rows["rmse"] > [target[name] for name in rows["parameter"]]].nunique()
        count = f": with {n:,} persons, {missed:,} of {rows['item'].nunique():,} items miss it"
        return f" The target is for the average item{count * bool(len(rows))}." * bool(enough)

    @cached_property
    def selection(self) -> pd.DataFrame:
        """How often each criterion picks each model, of those that could be fitted."""
        rows = [self.rates(name.upper(), self.fits[name]) for name in ("aic", "bic")]
        rows.append(self.rates("RMSD", self._mean("rmsd"), tie=_RMSD_TIE))
        return pd.concat(rows).sort_values("n", kind="stable", ignore_index=True)

    def rates(self, criterion: str, scores: Floats, **tie: float) -> pd.DataFrame:
        """How often each model has the lowest of these scores, which are shaped like `fits`."""
        design, rows = self.design, []
        sizes = np.stack([self.fits["n_parameters"], self.fits["n_free"]], axis=-1)
        entrants = np.array(design.model_names)[np.isfinite(scores).any(axis=(0, 1))].tolist()
        for n, own_scores, own_sizes in zip(design.sizes, scores, sizes, strict=True):
            picks = _picks(design.model_names, own_scores, own_sizes, **tie)
            rows += [(n, criterion, name, *summaries.rate(picks == name)) for name in entrants]
        table = pd.DataFrame(rows, columns=["n", "criterion", "model", "rate", "rate_se"])
        return table.astype({"n": int, "rate": float, "rate_se": float})

    @cached_property
    def convergence(self) -> pd.DataFrame:
        """Counts of fits: `failed`, `incomplete` (an item had no estimate) and `converged`."""
        rows = []
        for cell, place in self._cells():
            fits = self.fits[place]
            failed = fits["failure"] != b""
            lost = np.isnan(self.values("rise")[place][:, : len(self.design.scale.entries)])
            counts = {"failed": failed, "incomplete": lost.any(axis=1) & ~failed}
            rate, rate_se = summaries.rate(fits["converged"])
            totals = {name: hits.sum() for name, hits in counts.items()}
            converged = {"converged": fits["converged"].sum(), "rate": rate, "rate_se": rate_se}
            rows.append({**cell, "fits": len(fits), **totals, **converged})
        return pd.DataFrame(rows)

    @cached_property
    def failures(self) -> pd.DataFrame:
        """Why fits failed, and how often."""
        failed = self.records.dropna(subset="failure")
        counts = failed.groupby(["n", "model", "failure"], sort=False).size()
        return counts.reset_index(name="fits")[["n", "model", "fits", "failure"]]

    @cached_property
    def records(self) -> pd.DataFrame:
        """A row for each fit. `simulate` with its `seed` gives its data again."""
        design, fits = self.design, self.fits.ravel()
        numbers = range(1, design.replications + 1)
        seeds = [design.seed_of(n, number) for n in design.sizes for number in numbers]
        keys = pd.MultiIndex.from_product([design.sizes, numbers, design.model_names])
        table = keys.to_frame(index=False, name=["n", "replication", "model"]).assign(
            seed=np.repeat(seeds, len(design.models)),
            **{name: fits[name] for name in ("converged", *CRITERIA)},
            **{name: self._mean(name).ravel() for name in CURVE_ERRORS},
            failure=[text.decode(errors="ignore") or None for text in fits["failure"]],
        )
        return table.astype({"n_parameters": "Int64", "n_free": "Int64"})

    @property
    def estimates(self) -> pd.DataFrame:
        """A row for each item and group of each fit, on the true scale."""
        values = self.fits["values"].reshape(-1, len(self.experiment.columns))
        filled = np.flatnonzero(np.isfinite(values).any(axis=1))
        fit, row = np.divmod(filled, len(self._rows))
        keys = self.records[["n", "replication", "model"]].iloc[fit], self._rows.iloc[row]
        parts = (*keys, pd.DataFrame(values[filled], columns=self.experiment.columns))
        return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """Trouble with the fits, and each model's `item_findings` at the largest size."""
        design, counts, found = self.design, self.convergence, [*self._commonest_failures()]
        if stopped := (counts["fits"] - counts["failed"] - counts["converged"]).sum():
            found.append(Finding("not-converged", f"{stopped:,} did not converge.", "warning"))
        if lost := counts["incomplete"].sum():
            found.append(Finding("incomplete", f"{lost:,} lack an item's estimate.", "warning"))
        for model in design.model_names:
            found += self.item_findings(model, design.sizes[-1])
        return tuple(found)

    def item_findings(self, model: str, n: int) -> list[Finding]:
        """The items that a model recovers much worse than the others from samples of a size.

        One that stands out in larger samples is no better in these, where others may hide it.
        """
        errors, found = self.item_errors, []
        own = errors[(errors["n"] >= n) & (errors["model"] == model)]
        for name in ("slope", "difficulty"):
            rows = own[own["parameter"] == name].fillna({"group": ""})
            least = self.experiment.target(self.design.target).get(name, _NEGLIGIBLE)
            cutoffs = (_STANDS_OUT * rows.groupby("n")["rmse"].transform("median")).clip(least)
            poor = (rows["rmse"] > cutoffs).groupby([rows["item"], rows["group"]]).transform("any")
            if len(rows := rows[poor & (rows["n"] == n)].sort_values("rmse", ascending=False)):
                advice = (
                    f"With the {model} and {n:,} persons or more, the RMSE is over {least:g} and "
                    f"{_STANDS_OUT:g} times that of the median item. The item needs more people, "
                    "a prior or another model."
                )
                versions, flag = (
                    (tuple(rows["item"]), tuple(rows["group"])),
                    f"{name} poorly recovered",
                )
                details = tuple(map("RMSE {:.2f}".format, rows["rmse"]))
                found.append(Finding(f"poor-{name}", flag, "warning", *versions, advice, details))
        return found

    def record(self) -> dict[str, Any]:
        return {**super().record(), "findings": findings_table(self.findings)}

    def values(self, column: str) -> Floats:
        """A column of `estimates`: sizes × replications × models × (true entries, then groups)."""
        return self.fits["values"][..., self.experiment.columns.index(column)]

    @cached_property
    def _rows(self) -> pd.DataFrame:
        scale = self.design.scale
        items = [(item.name, item.group, item.type or "all") for item in scale.entries]
        groups = [(None, name, "group") for name in scale.group_names]
        return pd.DataFrame([*items, *groups], columns=["item", "group", "type"], dtype="string")

    @cached_property
    def _types(self) -> dict[str, Mask]:
        kinds = self._rows["type"].to_numpy()
        return {kind: kinds == kind for kind in dict.fromkeys(kinds)}

    def _cells(self) -> Iterator[tuple[dict[str, Any], tuple[int, slice, int]]]:
        """Each size and model, and where its replications stand in `fits`."""
        for size, n in enumerate(self.design.sizes):
            for model, name in enumerate(self.design.model_names):
                yield {"n": n, "model": name}, (size, slice(None), model)

    def _recovery(self) -> Iterator[tuple[dict[str, Any], str, Floats, dict[str, Any]]]:
        for cell, place in self._cells():
            truths = self.experiment.truth[place[-1]].T
            for name, truth in zip(self.experiment.columns, truths, strict=True):
                if np.isfinite(truth).any():
                    yield cell, name, truth, summaries.recovery(self.values(name)[place] - truth)

    def _mean(self, column: str) -> Floats:
        return np.ma.masked_invalid(self.values(column)).mean(axis=-1).filled(np.nan)

    def inputs(self) -> Iterable[Path]:
        return paths_among(*self.design.inputs)

    def files(self) -> Mapping[str, Any]:
        tables = (getattr(self, name) for name in TABLES)
        contents = (*tables, _Estimates(self), self.design.fingerprint())
        return dict(zip(FILE_NAMES, contents, strict=True))

    def sections(self) -> Iterable[Section]:
        yield self.headline()
        yield from self.trouble()
        yield from self.results()
        yield from self.answers()

    def results(self) -> Iterator[Section]:
        yield "Monte Carlo standard errors are in brackets."
        # The intercept says nothing that slope and difficulty do not.
        errors = self.errors.query("parameter != 'intercept'")
        labels = ("type", "parameter", "model")
        yield "Bias of the parameters", _by_size(errors, "bias", labels)
        yield "RMSE of the parameters", _by_size(errors, "rmse", labels)
        for name, origin in zip(CURVE_ERRORS, ("true", "observed"), strict=True):
            if len(table := _by_size(self.curves, name, ("type", "model"), digits=4)):
                yield f"{name.upper()}: distance from the {origin} curves", table
        if self.selection["model"].nunique() > 1:
            rates = _by_size(self.selection, "rate", ("criterion", "model"))
            yield "How often each is picked", rates
        if len(self.needed):
            yield "Persons needed for the target", self.needed

    def headline(self) -> str:
        failed, converged = self.convergence[["failed", "converged"]].sum()
        given = "in booklets" if self.design.booklets else "all given to everyone"
        return (
            f"Simulation study of {len(set(self.design.scale.item_names)):,} items, {given}, with "
            f"{self.design.replications:,} replications of each size: {self.fits.size:,} fits, of "
            f"which {converged:,} converged and {failed:,} failed."
        )

    def trouble(self) -> Iterator[Section]:
        if len(rows := self.convergence.query("converged < fits or incomplete > 0")):
            yield "Fits that failed, lost an item or did not converge", rows
        yield from map(str, self._commonest_failures())

    def _commonest_failures(self) -> Iterator[Finding]:
        for cause, count in self.failures.groupby("failure")["fits"].sum().nlargest(5).items():
            yield Finding("failed", f"{count:,} failed: {cause}", "warning")


class _Estimates(NamedTuple):
    """Too many rows for a CSV file, and worked out only if they are saved."""

    study: Study

    def save(self, path: FilePath) -> None:
        with replacing(path) as draft:
            self.study.estimates.to_parquet(draft, index=False)


def _picks(names: Sequence[str], scores: Floats, sizes: Floats, **tie: float) -> NDArray[np.str_]:
    picks = []
    for own_scores, own_sizes in zip(scores.tolist(), sizes.tolist(), strict=True):
        if known := {k: v for k, v in zip(names, own_scores, strict=True) if math.isfinite(v)}:
            picks.append(best_model(known, dict(zip(names, own_sizes, strict=True)), **tie))
    return np.array(picks, dtype=str)


def _averages(
    statistics: Mapping[str, summaries.MonteCarloEstimate], members: Mask
) -> dict[str, float]:
    cells = {}
    for name, estimate in statistics.items():
        cells[name], cells[f"{name}_se"] = estimate.average(members)
    return cells


def _table(rows: Any, labels: list[str], statistics: Iterable[str]) -> pd.DataFrame:
    measured = (f"{name}{ending}" for name in statistics for ending in ("", "_se"))
    return pd.DataFrame(rows, columns=["n", "model", *labels, *measured])


def decimals(number: float, digits: int) -> str:
    """Long decimals lose their leading zero, so that four sizes fit on a line."""
    return re.sub(r"^(-?)0(?=\.\d\d)", r"\1", f"{number:z.{digits}f}")


def _by_size(
    table: pd.DataFrame, statistic: str, labels: tuple[str, ...], digits: int = 3
) -> pd.DataFrame:
    """A column for each sample size, each cell with its standard error."""
    ordered = table.sort_values([*labels], key=lambda cells: cells.factorize()[0])
    rows: dict[str, dict[str, str]] = {}
    for row in ordered.dropna(subset=statistic).to_dict("records"):
        name, error = " ".join(row[label] for label in labels), row[f"{statistic}_se"]
        bracket = "" if np.isnan(error) else f" ({decimals(error, digits)})"
        cell = decimals(row[statistic], digits).rjust(digits + 2) + bracket
        rows.setdefault(name, {"": name})[f" n={row['n']:,}"] = cell
    return pd.DataFrame(rows.values())
