"""The commands `plausible`, `estimate` and `item-map`."""

from dataclasses import dataclass, make_dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from ogive.cli.options import ReadingForScale, Signed, with_lists, words
from ogive.cli.output_options import Output, ReportedOutput
from ogive.design.keywords import DESIGN_KEYWORDS
from ogive.errors import OgiveError

_DESIGN: Any = make_dataclass(
    "Design",
    [
        (name, Annotated[kind | None, Parameter(help=text)], None)
        for name, (kind, text) in DESIGN_KEYWORDS.items()
    ],
    frozen=True,
    kw_only=True,
)


@Parameter(name="*", group="Design of the sample")
@dataclass(frozen=True, kw_only=True)
class DesignOptions(_DESIGN):
    pass


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class PlausibleOptions:
    n: int = 5
    """How many values to draw for each person."""
    covariates: str | None = None
    """Columns or patterns with commas between, or `none`. By default all that describe persons."""
    background: Path | None = None
    """A file of further covariates, matched by ID."""
    random_effect: str | None = None
    """Column of classes or schools, or `none`. By default the classes or clusters."""
    subscales: str | None = None
    """The items' attribute that names their subscale, or pairs such as 'maths=M*,science=S*'."""
    seed: int | None = None
    """The same seed gives the same draws."""
    reporting: Signed = None
    """500,100 gives 500 + 100·theta. By default the scale's own."""
    target: Signed = None
    """MEAN,SD: solve the reporting scale so that the values have these."""
    target_groups: str | None = None
    """The groups that are to have them, with commas between. By default all."""
    target_weights: Literal["pooled", "senate"] = "pooled"
    """Count the groups by their weights, or each the same."""
    new_scale: bool = False
    """Let --target replace the scale of an earlier cycle, and so end its trend."""
    scheduler: str | None = None
    """Address of a Dask scheduler, whose workers share out the groups."""


def plausible(
    scale: Path,
    responses: list[Path],
    /,
    *,
    options: PlausibleOptions = PlausibleOptions(),
    format: Literal["csv", "parquet", "sav"] | None = None,
    sampling: DesignOptions = DesignOptions(),
    reading: ReadingForScale = ReadingForScale(),
    output: ReportedOutput = ReportedOutput(),
) -> None:
    """Draw plausible values from a latent regression on all that describes the persons.

    Example: `ogive plausible fit/scale.json responses.csv --target 500,100 --format sav --out pv`

    Args:
        scale: A saved scale, or an item table such as items.csv.
        responses: One or more files of responses. Items are matched by name.
        format: Also write the values with their covariates, as analysis.csv, .parquet or .sav.
    """
    from ogive.populations.plausible import plausible_values

    if format is not None and output.out is None:
        raise OgiveError("--format needs a folder to write to. Add --out FOLDER.")
    keywords = with_lists(options, "covariates", "reporting", "target", "target_groups")
    keywords["subscales"] = _subscales(options.subscales)
    if options.covariates == "none":
        keywords["covariates"] = "none"
    drawn = plausible_values(scale, responses, **keywords, **vars(sampling), **reading.keywords())
    inputs = reading.inputs(responses, scale, options.background)
    output.deliver(replace(drawn, file_format=format), inputs)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class EstimateOptions:
    values: str | None = None
    """The plausible values: columns or patterns, with commas between, as in all lists here."""
    by: str | None = None
    """Columns whose combinations are the cells. Levels of the last are compared."""
    percentiles: str | None = None
    """Such as 5,95."""
    cuts: Signed = None
    """Where the levels start, such as 400,475,550,625."""
    correlate: str | None = None
    """Columns, or sets of plausible values, to correlate the values with."""
    regress: str | None = None
    """The same to regress them on. Numbers are lines, and words are categories."""
    reference: str | None = None
    """The level that the others are compared with. By default the first."""
    pairs: bool = False
    """Compare every level of the last --by column with every other."""
    average: str | None = None
    """A --by column, such as the country, over whose levels to add the plain average."""
    link_error: float | Path | None = None
    """For a trend by the last --by column: the scale.json of the link or the fit, or a number in
    the values' unit. By default, the error that the values carry."""
    sampling: Literal["all", "first"] = "all"
    """Take the sampling variance from all the values, or from the first."""
    fewest: int = 30
    """Withhold cells with fewer persons, or under three clusters. 0 shows all."""
    weight: Annotated[str | None, Parameter(group="Design of the sample")] = None
    """Column of sampling weights, or `none`. A survey's is found."""
    frequency: Annotated[str | None, Parameter(group="Design of the sample")] = None
    """Column of how many people each row stands for."""
    columns: list[str] | None = None
    """Roles of columns: an edited columns.csv, or pairs such as gewicht=weight."""


def estimate(
    table: Path,
    /,
    *,
    options: EstimateOptions = EstimateOptions(),
    design: DesignOptions = DesignOptions(),
    output: ReportedOutput = ReportedOutput(),
) -> None:
    """Estimate means, shares and more from plausible values, with the errors of the design.

    Example: `ogive estimate asgaut.sav --values 'ASMMAT0*' --by ITSEX --directions 1`

    Args:
        table: A file with a row for each person.
    """
    from ogive.populations.estimate import estimate

    keywords = with_lists(options, "values", "by", "percentiles", "cuts", "correlate", "regress")
    given = {name: value for name, value in keywords.items() if value is not None}
    output.deliver(estimate(table, **given, **vars(design)), [table])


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

    Args:
        scale: A saved scale, or an item table such as items.csv.
        probability: The chance of a score, or a higher one, that counts as mastery.
        reporting: 500,100 gives 500 + 100·theta. By default the scale's own.
    """
    from ogive.common.results import Summary
    from ogive.populations.reporting import item_map

    table = item_map(scale, probability, reporting=words(reporting))
    title = f"Where a score or more has the probability {probability:g}"
    output.deliver(Summary([(title, table)], {"item_map.csv": table}), [scale])


def _subscales(text: str | None) -> Any:
    if text is None or "=" not in text:
        return text
    found: dict[str, list[str]] = {}
    for name, _, selector in (word.partition("=") for word in words(text)):
        found.setdefault(name, []).append(selector)
    return found
