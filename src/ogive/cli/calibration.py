"""The commands `fit` and `compare`."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ogive.cli.model_options import Modelling, Uncertainty
from ogive.cli.options import Reading
from ogive.cli.output_options import ReportedOutput, command_line
from ogive.errors import OgiveError

if TYPE_CHECKING:
    from ogive.design.recognition import DesignColumns


def fit(
    responses: list[Path],
    /,
    *,
    model: str = "2PL",
    ranking: bool = False,
    modelling: Modelling = Modelling(),
    uncertainty: Uncertainty = Uncertainty(),
    reading: Reading = Reading(),
    output: ReportedOutput = ReportedOutput(),
) -> None:
    """Calibrate items from responses.

    Example: `ogive fit responses.csv --items items.csv --model 4PGL --options 4 --out results`

    Args:
        responses: The file of responses, or several to join by item name.
        model: Rasch, 1PL, 2PL, 3PL, 4PL, R4PL, 4PGL, 3PLRH, PCM, GPCM, GRM, RSM, SPCM or SGPCM.
        ranking: Rank those who were tested, such as language models, by name in the report.
    """
    from ogive.calibration.calibrator import calibrating
    from ogive.diagnostics.item_findings import key_analysis, wrong_keys
    from ogive.diagnostics.overall.clusters import posterior_moments, several_dimensions
    from ogive.output.topics.review import Review
    from ogive.scoring.ranking import ranking as ranking_of

    if ranking and not output.report:
        raise OgiveError("--ranking is a part of the report. Add --report.")
    errors = uncertainty.keywords(modelling.scheduler)
    keywords = {**modelling.keywords(), **uncertainty.sparing(reading).keywords()}
    with calibrating(responses, [model], **keywords) as calibrator:
        result = calibrator.fit(model).with_errors(**errors)
        eap = None if result.local_data is None else posterior_moments(result)
        checks = (*wrong_keys(analysis := key_analysis(result)), *several_dimensions(result, eap))
        result = result.annotated(reviewed=checks)
        design = _design(uncertainty) if output.report else None
        review = Review(result, analysis, design, ranking_of(result) if ranking else None, eap)
        # A long test's observed curves take another pass over its answers, which a report makes.
        found = review.pooled_findings if output.report or not result.grid.interpolated else ()
        odd = [finding for finding in found if finding.code in ("flat", "misfit")]
    output.deliver(
        result,
        reading.inputs(responses, modelling.anchors),
        printed=result.annotated(reviewed=(*checks, *odd)),
        reported=review,
        item_findings=lambda: [finding._asdict() for finding in review.findings],
    )


def compare(
    responses: list[Path],
    /,
    *,
    models: list[str] | None = None,
    bootstrap: int = 0,
    modelling: Modelling = Modelling(),
    uncertainty: Uncertainty = Uncertainty(),
    reading: Reading = Reading(),
    output: ReportedOutput = ReportedOutput(),
) -> None:
    """Fit several models and compare them by AIC, BIC, GHP and item fit.

    Example: `ogive compare responses.csv --items items.csv --options 4 --out results`

    Args:
        responses: The file of responses, or several to join by item name.
        models: The models, with commas between. By default 2PL,3PL,4PGL,R4PL,3PLRH.
        bootstrap: Samples for the likelihood-ratio tests of a parameter on its bound, such as 199.
    """
    from ogive.inference.comparison import comparing
    from ogive.inference.likelihood_ratio import for_clustered_sample

    names = models and [name for words in models for name in words.split(",")]
    errors = uncertainty.keywords(modelling.scheduler)
    keywords = {**modelling.keywords(), **uncertainty.sparing(reading).keywords()}
    with comparing(responses, names, bootstrap, uncertainty.seed, **keywords) as result:
        # The errors are not printed here, so they are only worked out for files and JSON.
        if output.out or output.as_json:
            fits = {name: fit.with_errors(**errors) for name, fit in result.fits.items()}
            result = replace(result, fits=fits)
    if uncertainty.design_columns:
        result = replace(result, tests=for_clustered_sample(result.tests))
    result = replace(result, command=_fit_command(result.best["aic"]), design=_design(uncertainty))
    output.deliver(
        result,
        reading.inputs(responses, modelling.anchors),
        item_findings=lambda: {name: _to_look_at(fit) for name, fit in result.fits.items()},
    )


def _design(uncertainty: Uncertainty) -> "DesignColumns":
    from ogive.design.recognition import DesignColumns

    names = ("cluster", "jackknife", "directions", "replicates", "fay", "fay_coefficient")
    return DesignColumns.of(None, **{name: getattr(uncertainty, name) for name in names})


def _to_look_at(fit: Any) -> list[dict[str, Any]]:
    from ogive.diagnostics.item_findings import item_findings

    return [finding._asdict() for finding in item_findings(fit)]


def _fit_command(model: str) -> str:
    """This run's command, without what is about the comparison or its output."""
    words, arguments = ["ogive", "fit"], iter(command_line.get()[1:])
    for word in arguments:
        if (option := word.partition("=")[0]) not in ("--models", "--bootstrap", "--out"):
            words += [] if word in ("--report", "--json") else [word]
        elif option == word:
            next(arguments, None)
    return shlex.join([*words, "--model", model, "--out", "calibration"])
