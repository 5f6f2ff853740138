"""One fit as a report sees it: its item table, what needs a look, and what must stay private."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ogive.calibration.findings import convergence_warning, group_notes, model_notes
from ogive.calibration.result import Fit
from ogive.common.arrays import Floats
from ogive.diagnostics.item_analysis import ItemAnalysis, item_analysis
from ogive.diagnostics.rmsd import Observed, pooled_curves
from ogive.diagnostics.uncertainty.request import Request
from ogive.diagnostics.uncertainty.result import FitWithErrors, with_errors
from ogive.output.charts.misfit import CHANCE_FACTOR, USUAL_CUTOFFS, rough_cutoffs
from ogive.output.pages.page import FEWEST_PEOPLE, Concern, View, informative
from ogive.scoring.reliability import reliability

# On the logistic metric, for one SD of ability.
_FLATTEST_SLOPE = 0.3
_MOST_BANDS, _PEOPLE_TO_A_BAND = 10, 40
# Beyond these, standard errors would take much longer than the rest of the report.
_MOST_PARAMETERS, _MOST_ANSWERS = 3000, 5_000_000


def with_cheap_errors(fit: Fit) -> Fit:
    cheap = fit.local_data is not None and fit.n_free <= _MOST_PARAMETERS
    if isinstance(fit, FitWithErrors) or not cheap or len(fit.data.scores) > _MOST_ANSWERS:
        return fit
    return with_errors(fit, Request())


def key_analysis(fit: Fit) -> ItemAnalysis | None:
    """The classical item analysis, where raw answers allow the keys to be checked."""
    keyed = fit.local_data is not None and fit.data.choices is not None
    return item_analysis(fit) if keyed else None


@dataclass(frozen=True, eq=False)
class Review:
    fit: Fit
    analysis: ItemAnalysis | None

    @cached_property
    def view(self) -> View:
        concerns = [concern for concern in self._concerns() if len(concern.rows)]
        return View(self.fit.model, self.fit.scale, self.table, concerns, self._dots())

    @cached_property
    def table(self) -> pd.DataFrame:
        table, (rmsd, md) = self.fit.items.drop(columns="flags"), self._observed.deviations()
        totals = self.fit.solution.counts.items.sum(axis=2)
        points = np.array([item.family.categories - 1 for item in self.fit.scale.entries])
        p = totals @ np.arange(totals.shape[1]) / (totals.sum(axis=1) * points + 1e-300)
        table.insert(table.columns.get_loc("n") + 1, "p", p)
        table = table.assign(rmsd=rmsd, md=md)
        table.loc[self._answers < FEWEST_PEOPLE, ["p", "rmsd", "md"]] = np.nan
        if "group" in table:
            table["group"] = table["group"].mask(table["group"].isin(self.small_groups), "(small)")
        if (anchored := self.fit.plan.layout.anchored[: len(table)]).any():
            table["model"] += np.where(anchored, ", anchor", "")
        return informative(table)

    @cached_property
    def small_groups(self) -> set[str]:
        return {g.name for g in self.fit.scale.populations if (g.n or 0) < FEWEST_PEOPLE}

    @cached_property
    def reliability(self) -> pd.DataFrame | None:
        return reliability(self.fit) if self.fit.local_data is not None else None

    @cached_property
    def wrong_keys(self) -> dict[str, str]:
        """For each item whose key is in doubt, the key and the option that looks right."""
        if self.analysis is None:
            return {}
        rows = self.analysis.items.dropna(subset="suggested")
        pairs = zip(rows["item"], rows["key"], rows["suggested"], strict=True)
        return {item: f"keyed {key}, but {other} looks right" for item, key, other in pairs}

    @property
    def alarms(self) -> list[str]:
        return [] if self.fit.converged else [convergence_warning(self.fit)]

    @property
    def notes(self) -> list[str]:
        """Those about the model that the page does not give elsewhere."""
        advice = tuple(finding.advice for finding in self.fit.findings if finding.advice)
        withheld = {*self.alarms, *(group_notes(self.fit) if self.small_groups else ())}
        return [n for n in model_notes(self.fit) if n not in withheld and not n.endswith(advice)]

    @cached_property
    def _observed(self) -> Observed:
        return pooled_curves(self.fit)

    @cached_property
    def _answers(self) -> Floats:
        return np.array([item.n for item in self.fit.scale.entries], float)

    def _concerns(self) -> Iterator[Concern]:
        scale = self.fit.scale
        keys = {
            k: self.wrong_keys[n] for k, n in enumerate(scale.item_names) if n in self.wrong_keys
        }
        advice = "Abler people choose another option than the key. Check the key against the item."
        yield Concern("likely wrong key", np.array(list(keys), int), advice, keys)
        for finding in self.fit.findings:
            if finding.advice:
                yield Concern(finding.flag, np.flatnonzero(finding.entries), finding.advice)
        slopes = scale.columns()["slope"] * scale.pooled.sd
        yield Concern(
            "nearly flat",
            np.flatnonzero((slopes >= 0) & (slopes < _FLATTEST_SLOPE)),
            f"The slope is under {_FLATTEST_SLOPE} for one SD of ability, so the item hardly tells "
            "abler people from others. Check its wording and its scoring.",
        )
        rmsd = np.asarray(self.table.get("rmsd", np.zeros(len(slopes))))
        misfits = np.flatnonzero(rmsd > rough_cutoffs(self._answers))
        yield Concern(
            "poor fit",
            misfits[np.argsort(-rmsd[misfits])],
            f"The answers stray from the curve: RMSD is above {USUAL_CUTOFFS[0]}, and above the "
            f"{CHANCE_FACTOR}/√n that chance seldom reaches. See where the dots leave the curve.",
            {row: f"RMSD {rmsd[row]:.3f}" for row in misfits.tolist()},
        )

    def _dots(self) -> Floats:
        count = int(np.clip(np.median(self._answers) // _PEOPLE_TO_A_BAND, 3, _MOST_BANDS))
        bands = self._observed.in_bands(count)
        shares = bands.answers / (bands.answers.sum(axis=1, keepdims=True) + 1e-300)
        enough = shares * self._answers[:, None] >= FEWEST_PEOPLE
        return np.where(enough[..., None], np.stack([bands.theta, bands.observed], axis=2), np.nan)
