"""The commands `fit` and `compare`."""

import warnings
from pathlib import Path

from ogive.cli.model_options import Modelling
from ogive.cli.output_options import ReportedOutput
from ogive.cli.reading import Reading
from ogive.errors import ConvergenceWarning


def fit(
    responses: list[Path],
    /,
    *,
    model: str = "2PL",
    modelling: Modelling = Modelling(),
    reading: Reading = Reading(),
    output: ReportedOutput = ReportedOutput(),
) -> None:
    """Calibrate items from responses.

    Example: `ogive fit responses.csv --items items.csv --model 4PGL --options 4 --out results`

    Parameters
    ----------
    responses
        The file of responses, or several to join by item name.
    model
        Rasch, 1PL, 2PL, 3PL, 4PL, R4PL, 4PGL, 3PLRH, PCM, GPCM or GRM.
    """
    import ogive

    with _without_repeating_notes():
        result = ogive.fit(responses, model, **modelling.keywords(), **reading.keywords())
    output.deliver(result, reading.inputs(responses, modelling.anchors))


def compare(
    responses: list[Path],
    /,
    *,
    models: list[str] | None = None,
    modelling: Modelling = Modelling(),
    reading: Reading = Reading(),
    output: ReportedOutput = ReportedOutput(),
) -> None:
    """Fit several models and compare them by AIC, BIC, GHP and item fit.

    Example: `ogive compare responses.csv --items items.csv --options 4 --out results`

    Parameters
    ----------
    responses
        The file of responses, or several to join by item name.
    models
        The models, with commas between. By default 2PL,3PL,4PGL,R4PL,3PLRH.
    """
    import ogive

    names = models and [name for words in models for name in words.split(",")]
    with _without_repeating_notes():
        result = ogive.compare(responses, names, **modelling.keywords(), **reading.keywords())
    output.deliver(result, reading.inputs(responses, modelling.anchors))


def _without_repeating_notes() -> warnings.catch_warnings:
    """The printed result says that a fit did not converge, so Python need not."""
    return warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
