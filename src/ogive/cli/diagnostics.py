"""The commands `items`, `persons`, `dependence` and `dif`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from cyclopts import Parameter

from ogive.calibration.fit import fit
from ogive.cli.model_options import Modelling
from ogive.cli.options import Reading, words
from ogive.cli.output_options import Output
from ogive.cli.populations import DesignOptions
from ogive.errors import OgiveError

if TYPE_CHECKING:
    from ogive.common.display import Section
    from ogive.data.responses import Responses

_PLAIN = Modelling()


@Parameter(name="*", group="Model")
@dataclass(frozen=True, kw_only=True)
class Examined:
    model: str | None = None
    """The model to fit, as in `ogive fit`. By default the 2PL."""
    scale: Path | None = None
    """A scale.json or item table to use instead of fitting."""
    modelling: Modelling = _PLAIN

    def read(self, responses: list[Path], reading: Reading) -> "Responses":
        from ogive.data.read import read_to_calibrate
        from ogive.scale import as_scale
        from ogive.scoring.inputs import read_against

        if self.modelling.scheduler is not None:
            raise OgiveError("This command needs the responses here. Leave --scheduler out.")
        if self.scale is None:
            anchors = self.modelling.anchors
            rules = None if anchors is None else as_scale(anchors).rules
            return read_to_calibrate(responses, rules, **reading.keywords())
        asked = self.modelling.keywords() | {"allow_mismatch": False}
        if self.model is not None or asked != _PLAIN.keywords():
            raise OgiveError(
                "With --scale nothing is fitted, so --model and the options of a fit cannot apply. "
                "Leave out one or the other."
            )
        return read_against(as_scale(self.scale), responses, **reading.keywords())

    def source(self, data: "Responses") -> tuple[Any, ...]:
        """The first arguments of a verb: a fit, or the Scale and the responses."""
        if self.scale is not None:
            return self.scale, data
        return (fit(data, self.model or "2PL", **self.modelling.keywords()),)

    def origin(self, source: tuple[Any, ...]) -> str:
        if self.scale is not None:
            return f"The item parameters are those of {self.scale}."
        return f"The {source[0].scale.model_used(source[0].model)} was fitted to these responses."

    def inputs(self, responses: list[Path], reading: Reading) -> list[Path]:
        return reading.inputs(responses, self.scale, self.modelling.anchors)


def items(
    responses: list[Path],
    /,
    *,
    bootstrap: int = 0,
    alpha: float = 0.05,
    seed: int = 0,
    bands: int = 5,
    classical: bool = False,
    calibrated: Literal["yes", "no"] | None = None,
    examined: Examined = Examined(),
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Judge items: classical statistics, options by ability, wrong keys and item fit.

    Example: `ogive items responses.csv --items items.csv --model 3PL --bootstrap 199 --out review`

    Parameters
    ----------
    responses
        One or more files of responses.
    bootstrap
        Simulate and refit this many samples, such as 199, for a cutoff for each item's RMSD.
    alpha
        The share of fitting items that are to exceed their cutoff.
    seed
        Seed of the bootstrap.
    bands
        The number of ability bands in which options are counted.
    classical
        Give the classical analysis alone, and use no model.
    calibrated
        Whether these responses calibrated --scale, where it does not know.
    """
    from ogive.common.results import Summary
    from ogive.diagnostics.item_analysis import item_analysis
    from ogive.diagnostics.item_fit import item_fit
    from ogive.diagnostics.sum_score_fit import sum_score_fit
    from ogive.diagnostics.summaries import about_item_fit

    if classical and bootstrap:
        raise OgiveError("--bootstrap needs a model. Leave out --classical or --bootstrap.")
    data = examined.read(responses, reading)
    analysis = item_analysis(data, bands=bands)
    shown, files = [*data.notes, *analysis.sections()], dict(analysis.files())
    if not classical:
        source = examined.source(data)
        table = item_fit(
            *source,
            calibrated={"yes": True, "no": False}.get(calibrated or ""),
            bootstrap=bootstrap,
            alpha=alpha,
            seed=seed,
        )
        shown += [examined.origin(source), *about_item_fit(table, alpha)]
        files["item_fit.csv"] = table
        if len(analysis.booklets) > 1 and table["s_x2"].notna().any():
            files["item_fit_by_booklet.csv"] = sum_score_fit(*source)
    findings = [finding._asdict() for finding in analysis.findings]
    output.deliver(
        Summary(shown, files), examined.inputs(responses, reading), findings=lambda: findings
    )


def persons(
    responses: list[Path],
    /,
    *,
    method: Literal["wle", "map", "ml"] = "wle",
    alpha: float = 0.05,
    examined: Examined = Examined(),
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Find people whose answers are unlikely for their ability (lz*), and write person_fit.csv.

    Example: `ogive persons responses.csv --scale fit/scale.json --id id --out review`

    Parameters
    ----------
    responses
        One or more files of responses.
    method
        How abilities are estimated.
    alpha
        Flag a person whose p-value is under this.
    """
    from ogive.common.results import Summary
    from ogive.diagnostics.person_fit import person_fit
    from ogive.diagnostics.summaries import about_person_fit

    data = examined.read(responses, reading)
    source = examined.source(data)
    lenient = examined.modelling.allow_mismatch
    table = person_fit(source[0], data, method=method, alpha=alpha, allow_mismatch=lenient)
    shown = [*data.notes, examined.origin(source), *about_person_fit(table, alpha)]
    summary = Summary(shown, {"person_fit.csv": table})
    output.deliver(summary, examined.inputs(responses, reading))


def dependence(
    responses: list[Path],
    /,
    *,
    by: str | None = None,
    most: int = 100_000,
    alpha: float = 0.05,
    sampling: DesignOptions = DesignOptions(),
    examined: Examined = Examined(),
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Say whether one dimension is enough: overall fit (M2), clusters of items, and pairs (Q3).

    Example: `ogive dependence responses.csv --items items.csv --out review`

    Parameters
    ----------
    responses
        One or more files of responses.
    by
        A grouping of the items to judge: a column of the item sheet, or a file of item and cluster.
    most
        List only this many pairs, the highest.
    alpha
        The chance of any false flag.
    """
    from ogive.common.results import Summary
    from ogive.diagnostics.local_dependence import local_dependence
    from ogive.diagnostics.overall.dimensions import dimensions
    from ogive.diagnostics.overall.model_fit import model_fit
    from ogive.diagnostics.overall.pairs import OutOfReachError
    from ogive.diagnostics.summaries import about_dependence

    data = examined.read(responses, reading)
    source = examined.source(data)
    table = local_dependence(*source, most=most, alpha=alpha)
    shown: list[Section] = [*data.notes, examined.origin(source)]
    files = {"local_dependence.csv": table}
    verbs = (model_fit, asdict(sampling)), (dimensions, {"by": by})
    for verb, keywords in verbs:
        try:
            result = verb(*source, **keywords)
        except OutOfReachError as reason:
            shown.append(str(reason))
        else:
            shown, files = [*shown, *result.sections()], {**files, **result.files()}
    summary = Summary([*shown, *about_dependence(table)], files)
    output.deliver(summary, [*examined.inputs(responses, reading), by])


def dif(
    responses: list[Path],
    /,
    *,
    parameters: list[str] | None = None,
    invariant: list[str] | None = None,
    alpha: float = 0.05,
    sampling: DesignOptions = DesignOptions(),
    examined: Examined = Examined(),
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Find items that work differently in some groups, and write dif.csv.

    Example: `ogive dif responses.csv --items items.csv --group country --out review`

    Parameters
    ----------
    responses
        One or more files of responses. --group names the groups, and --reference one to hold
        the others against. Without it, each of three or more is held against their consensus.
    parameters
        Test only these, with commas between: difficulty, slope, guess and so on.
    invariant
        Items known to have no DIF, with commas between. By default they are searched for.
    alpha
        The share of false discoveries to allow among the flags.
    """
    from ogive.common.results import Summary
    from ogive.diagnostics.dif.dif import dif

    if reading.group is None:
        raise OgiveError("DIF compares groups. Name their column with --group.")
    data = examined.read(responses, reading)
    asked: dict[str, Any] = {"parameters": words(parameters), "invariant": words(invariant)}
    asked |= asdict(sampling) | {"reference": reading.reference}
    if examined.scale is not None:
        asked["allow_mismatch"] = examined.modelling.allow_mismatch
    source = examined.source(data)
    result = dif(*source, **asked, alpha=alpha)
    summary = Summary([*data.notes, examined.origin(source), *result.sections()], result.files())
    output.deliver(summary, examined.inputs(responses, reading))
