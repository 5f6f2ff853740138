"""The commands `plausible`, `estimate` and `item-map`."""

from dataclasses import asdict, dataclass, make_dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from ogive.cli.lists import Signed, words
from ogive.cli.output_options import Output, ReportedOutput
from ogive.cli.reading import Reading
from ogive.design.keywords import DESIGN_DEFAULTS, DESIGN_KEYWORDS
from ogive.errors import OgiveError

_DESIGN: Any = make_dataclass(
    "Design",
    [
        (name, Annotated[kind | None, Parameter(help=text)], DESIGN_DEFAULTS.get(name))
        for name, (kind, text) in DESIGN_KEYWORDS.items()
    ],
    frozen=True,
    kw_only=True,
)


@Parameter(name="*", group="Design of the sample")
@dataclass(frozen=True, kw_only=True)
class DesignOptions(_DESIGN):
    pass


def plausible(
    scale: Path,
    responses: list[Path],
    /,
    *,
    n: int = 5,
    covariates: str | None = None,
    background: Path | None = None,
    random_effect: str | None = None,
    subscales: str | None = None,
    seed: int | None = None,
    reporting: Signed = None,
    target: Signed = None,
    target_groups: str | None = None,
    target_weights: Literal["pooled", "senate"] = "pooled",
    format: Literal["csv", "parquet", "sav"] | None = None,
    scheduler: str | None = None,
    sampling: DesignOptions = DesignOptions(),
    reading: Reading = Reading(),
    output: ReportedOutput = ReportedOutput(),
) -> None:
    """Draw plausible values from a latent regression on all that describes the persons.

    Example: `ogive plausible fit/scale.json responses.csv --target 500,100 --format sav --out pv`

    Parameters
    ----------
    scale
        A saved scale, or an item table such as items.csv.
    responses
        One or more files of responses. Items are matched by name.
    n
        How many values to draw for each person.
    covariates
        Columns or patterns with commas between, or `none`. By default all that describe persons.
    background
        A file of further covariates, matched by ID.
    random_effect
        Column of classes or schools, or `none`. The usual names are found.
    subscales
        The items' attribute that names their subscale, or pairs such as 'maths=M*,science=S*'.
    seed
        The same seed gives the same draws.
    reporting
        500,100 gives 500 + 100·theta. By default the scale's own.
    target
        MEAN,SD: solve the reporting scale so that the values have these.
    target_groups
        The groups that are to have them, with commas between. By default all.
    target_weights
        Count the groups by their weights, or each the same.
    format
        Also write the values with their covariates, as analysis.csv, .parquet or .sav.
    scheduler
        Address of a Dask scheduler, whose workers share out the groups.
    """
    from ogive.populations.plausible import plausible_values

    if format is not None and output.out is None:
        raise OgiveError("--format needs a folder to write to. Add --out FOLDER.")
    drawn = plausible_values(
        scale,
        responses,
        n,
        covariates=covariates if covariates == "none" else words(covariates),
        background=background,
        random_effect=random_effect,
        subscales=_subscales(subscales),
        seed=seed,
        reporting=words(reporting),
        target=words(target),
        target_groups=words(target_groups),
        target_weights=target_weights,
        scheduler=scheduler,
        **asdict(sampling),
        **reading.keywords(),
    )
    output.deliver(replace(drawn, file_format=format), reading.inputs(responses, scale, background))


def estimate(
    table: Path,
    /,
    *,
    values: str | None = None,
    by: str | None = None,
    percentiles: str | None = None,
    cuts: Signed = None,
    correlate: str | None = None,
    regress: str | None = None,
    reference: str | None = None,
    link_error: float | None = None,
    sampling: Literal["all", "first"] = "all",
    fewest: int = 30,
    weight: Annotated[str | None, Parameter(group="Design of the sample")] = None,
    frequency: Annotated[str | None, Parameter(group="Design of the sample")] = None,
    design: DesignOptions = DesignOptions(),
    output: ReportedOutput = ReportedOutput(),
) -> None:
    """Estimate means, shares and more from plausible values, with the errors of the design.

    Example: `ogive estimate asgaut.sav --values 'ASMMAT0*' --by ITSEX --directions 1`

    Parameters
    ----------
    table
        A file with a row for each person.
    values
        The plausible values: columns or patterns, with commas between, as in all lists here.
    by
        Columns whose combinations are the cells. Levels of the last are compared.
    percentiles
        Such as 5,95.
    cuts
        Where the levels start, such as 400,475,550,625.
    correlate
        Columns, or sets of plausible values, to correlate the values with.
    regress
        The same to regress them on. Numbers are lines, and words are categories.
    reference
        The level that the others are compared with. By default the first.
    link_error
        For a trend: the last --by column holds cycles, linked with this error.
    sampling
        Take the sampling variance from all the values, or from the first.
    fewest
        Withhold cells with fewer persons, or under three clusters. 0 shows all.
    weight
        Column of sampling weights, or `none`. IEA's and PISA's are found.
    frequency
        Column of how many people each row stands for.
    """
    from ogive.populations.estimate import estimate

    lists = {"by": by, "percentiles": percentiles, "correlate": correlate, "regress": regress}
    result = estimate(
        table,
        words(values),
        cuts=words(cuts),
        reference=reference,
        link_error=link_error,
        sampling=sampling,
        fewest=fewest,
        weight=weight,
        frequency=frequency,
        **{name: words(text) for name, text in lists.items() if text},
        **asdict(design),
    )
    output.deliver(result, [table])


def item_map(
    scale: Path,
    /,
    *,
    probability: float = 0.65,
    reporting: Signed = None,
    output: Output = Output(),
) -> None:
    """Place each item on the reporting scale, where it is mastered.

    Example: `ogive item-map pv/reporting_scale.json --probability 0.65 --out map`

    Parameters
    ----------
    scale
        A saved scale, or an item table such as items.csv.
    probability
        The chance of a score, or a higher one, that counts as mastery.
    reporting
        500,100 gives 500 + 100·theta. By default the scale's own.
    """
    from ogive.populations.reporting import ItemMap, item_map

    table = item_map(scale, probability, reporting=words(reporting))
    output.deliver(ItemMap(probability, table), [scale])


def _subscales(text: str | None) -> Any:
    if text is None or "=" not in text:
        return text
    found: dict[str, list[str]] = {}
    for name, _, selector in (word.partition("=") for word in words(text)):
        found.setdefault(name, []).append(selector)
    return found
