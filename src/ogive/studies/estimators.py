"""The ways in which a study calibrates a sample."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ogive.calibration.calibrator import Calibrator, Model
from ogive.calibration.fit import calibrating
from ogive.common.arrays import Floats
from ogive.data.responses import Responses
from ogive.diagnostics.rmsd import pooled_deviations
from ogive.errors import OgiveError, one_of
from ogive.models.catalogue import MODEL_NAMES, family_for
from ogive.models.family import Family
from ogive.scale import Scale

# The keywords of `fit` that a design may hold. The others would fix the scale, or are for reading.
FITTING = ("options", "chance", "prior", "ridge", "equal", "freed", "distribution", "max_steps")
BANKS: dict[str, Any] = {}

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


def estimator_named(name: object) -> str:
    return one_of(name, (*MODEL_NAMES, *BANKS), "model")


def is_bank(model: Model) -> bool:
    return model in BANKS


def families_under(model: Model, scale: Scale) -> list[Family]:
    """The family that each true entry is fitted with."""
    curve = "3PL" if is_bank(model) else model
    return [family_for(curve, item.type, item.family.categories) for item in scale.entries]


def check_estimable(data: Responses, models: Sequence[Model], fitting: Mapping[str, Any]) -> None:
    with calibrating(data, models, **fitting):
        pass


def estimate_all(
    data: Responses, models: Sequence[Model], fitting: Mapping[str, Any]
) -> list[Outcome | str]:
    """For each model its outcome, or why there is none."""
    try:
        with calibrating(data, models, **fitting) as calibrator:
            # Smaller models first, as in `compare`. A model that fails does so again below.
            with suppress(*_FAILURES):
                calibrator.fit_all(models)
            return [_fitted(calibrator, model) for model in models]
    except _FAILURES as error:
        return [_cause(error)] * len(models)


def _fitted(calibrator: Calibrator, model: Model) -> Outcome | str:
    try:
        fit = calibrator.fit(model)
        criteria = (fit.loglik, fit.n_parameters, fit.n_free, fit.aic, fit.bic)
        return Outcome(fit.scale, fit.converged, pooled_deviations(fit)[0], *criteria)
    except _FAILURES as error:
        return _cause(error)


def _cause(error: Exception) -> str:
    return str(error) or type(error).__name__
