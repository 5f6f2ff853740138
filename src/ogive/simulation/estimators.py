"""The ways in which a study calibrates a sample."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ogive.calibration.calibrator import Calibrator, Choice, calibrating
from ogive.calibration.result import Fit
from ogive.common.arrays import Floats
from ogive.data.responses import Responses
from ogive.diagnostics.rmsd import together
from ogive.errors import OgiveError, listing
from ogive.models.catalogue import family_for
from ogive.models.family import Family
from ogive.scale import Group, Scale

# Calibrations from the sample's p and r alone, with their keywords of `calibrate_bank`.
BANKS: dict[str, dict[str, Any]] = {
    "bank": {},
    "bank-paper": {"estimator": "paper", "nodes": 7},
    "bank-urry": {"estimator": "urry"},
}

# What an unlucky sample can cause. Any other error is a fault, and stops the study.
_FAILURES = (OgiveError, ArithmeticError, np.linalg.LinAlgError)


class Outcome(NamedTuple):
    scale: Scale
    converged: bool
    rmsd: Floats
    loglik: float = np.nan
    n_parameters: float = np.nan
    n_free: float = np.nan
    aic: float = np.nan
    bic: float = np.nan


def is_bank(model: Choice) -> bool:
    return model in BANKS


def families_under(model: Choice, scale: Scale) -> list[Family]:
    """The family that each true entry is fitted with."""
    curve = "3PL" if is_bank(model) else model
    return [family_for(curve, item.type, item.family.categories) for item in scale.entries]


def check_estimable(data: Responses, models: Sequence[Choice], fitting: Mapping[str, Any]) -> None:
    """Refuse settings that do not suit the models, and a design in which nothing can be fitted."""
    if fitted := [model for model in models if not is_bank(model)]:
        with calibrating(data, fitted, **fitting):
            pass
    elif fitting:
        raise OgiveError(f"A bank takes no {listing(fitting)}. Take that out of the design.")
    if any(map(is_bank, models)):
        if data.scores.max() > 1:
            raise OgiveError(
                "A bank is for items that are right or wrong, and some here have several points. "
                "Take the bank out of the models, or those items out of the scale."
            )
        _statistics(data)
    trials = estimate_all(data, models, {**fitting, "max_steps": 1})
    if all(isinstance(trial, str) for trial in trials):
        raise OgiveError(trials[0])


def estimate_all(
    data: Responses, models: Sequence[Choice], fitting: Mapping[str, Any]
) -> list[Outcome | str]:
    """For each model its outcome, or why there is none."""
    fitted, statistics = [m for m in models if not is_bank(m)], cache(lambda: _statistics(data))
    with ExitStack() as stack:

        @cache
        def calibrator() -> Calibrator:
            prepared = stack.enter_context(calibrating(data, fitted, **fitting))
            # Smaller models go first, as in `compare`. One that fails does so again when asked for.
            with suppress(*_FAILURES):
                prepared.fit_all(fitted)
            return prepared

        def estimate(model: Choice) -> Outcome | str:
            try:
                if is_bank(model):
                    return _of_bank(statistics(), data.group_names[0], **BANKS[str(model)])
                return _of_fit(calibrator().fit(model))
            except _FAILURES as error:
                return str(error) or type(error).__name__

        return [estimate(model) for model in models]


def _of_fit(fit: Fit) -> Outcome:
    criteria = (fit.loglik, fit.n_parameters, fit.n_free, fit.aic, fit.bic)
    return Outcome(fit.scale, fit.converged, together(fit).deviations()[0], *criteria)


def _statistics(data: Responses) -> pd.DataFrame:
    from ogive.diagnostics.item_statistics import item_statistics

    in_booklets = data.persons is not None and "booklet" in data.persons
    return item_statistics(data, form="booklet" if in_booklets else None)


def _of_bank(statistics: pd.DataFrame, only_group: str, **keywords: Any) -> Outcome:
    """A bank has a distribution for each sitting. A group's is the average of its sittings'."""
    from ogive.bank.calibrate import calibrate_bank

    bank = calibrate_bank(statistics, **keywords)
    sittings = statistics.assign(group=statistics.get("group", only_group))
    owners = sittings.drop_duplicates(["form", "group"])["group"].to_numpy()
    values = bank.scale.group_values[:, :2]
    groups = (Group(name, *values[owners == name].mean(axis=0)) for name in dict.fromkeys(owners))
    scale = Scale(bank.scale.entries, tuple(groups))
    return Outcome(scale, bank.converged, np.full(len(scale.entries), np.nan))
