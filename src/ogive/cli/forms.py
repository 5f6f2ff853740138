"""The commands `assemble`, `adapt`, `predict-share` and `mislabelled`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from cyclopts import Parameter

from ogive.cli.options import ReadingForScale, Signed, names_or_file, numbers_by_name, with_lists
from ogive.cli.output_options import Output, ReportedOutput
from ogive.errors import OgiveError


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class AssemblyOptions:
    forms: int = 1
    """How many parallel forms."""
    blueprint: Path | None = None
    """A TOML file of constraints."""
    at: Signed = None
    """Abilities or levels at which the least information is maximised. By default, the cuts."""
    over: Signed = None
    """A range of abilities instead: LOW,HIGH."""
    target: str | None = None
    """The information to come close to, at each of --at."""
    reference: str | None = None
    """A form to resemble: names with commas between, a file with the column `item`, or a scale."""
    aim: Literal["information", "share"] | None = None
    """With share, the form best predicts the share of all the pool's points."""
    pick: str | None = None
    """The pool, as names or a file. By default, every scored item."""
    group: str | None = None
    """The group whose versions of the items, and whose population, to take."""
    gap: float = 0.01
    """Stop this close to the optimum."""
    seconds: float = 60.0
    """Stop after this long."""


def assemble(
    scale: Path,
    /,
    *,
    length: str,
    options: AssemblyOptions = AssemblyOptions(),
    output: ReportedOutput = ReportedOutput(),
) -> None:
    """Choose the items of one or several forms that meet a blueprint.

    Example: `ogive assemble bank/scale.json --length 24 --at -1,1 --blueprint plan.toml --out next`

    Args:
        scale: A saved scale or an item table.
        length: Items in each form, or LEAST,MOST.
    """
    from ogive.forms.assembly import assemble

    keywords = with_lists(options, "at", "over", "target")
    keywords["items"] = names_or_file(keywords.pop("pick"))
    keywords["reference"] = names_or_file(options.reference)
    output.deliver(assemble(scale, _lengths(length), **keywords), [])


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class AdaptiveOptions:
    length: int | None = None
    """The most items in a test."""
    n: int | None = None
    """Simulate this many people instead."""
    min_length: int = 1
    """The fewest items before --se or --cut ends a test."""
    se: float | None = None
    """Stop at this standard error."""
    cut: Signed = None
    """Stop once the side of this ability, or level, is known."""
    confidence: float = 0.95
    """How probable that side must be."""
    aim: Literal["ability", "share"] | None = None
    """What items are chosen to measure: ability, or the share of all points."""
    balance: str | None = None
    """An attribute whose values keep their shares of the pool, or content:Number=3,Algebra=2."""
    exposure: float | None = None
    """The largest share of people who should see any one item."""
    seed: int | None = None
    """Seed of the simulation and of exposure control."""


def adapt(
    scale: Path,
    responses: list[Path] | None = None,
    /,
    *,
    options: AdaptiveOptions = AdaptiveOptions(),
    reading: ReadingForScale = ReadingForScale(),
    output: ReportedOutput = ReportedOutput(),
) -> None:
    """Run an adaptive test over stored or simulated answers: its error, length and exposure.

    Example: `ogive adapt bank/scale.json --n 5000 --se 0.3 --balance content --exposure 0.25`

    Args:
        scale: A saved scale or an item table.
        responses: Files of stored answers. A person is asked only what they answered.
    """
    from ogive.forms.adaptive import adapt

    keywords = vars(options) | reading.keywords()
    if options.balance and "=" in options.balance:
        attribute, _, values = options.balance.partition(":")
        shares = numbers_by_name(values, "--balance", "content:Number=3,Algebra=2")
        keywords["balance"] = {attribute: shares}
    output.deliver(adapt(scale, responses or None, **keywords), reading.inputs(responses, scale))


def predict_share(
    scale: Path,
    responses: list[Path],
    /,
    *,
    reading: ReadingForScale = ReadingForScale(),
    output: Output = Output(),
) -> None:
    """Predict each model's or person's share of a whole benchmark from some of their answers.

    Example: `ogive predict-share fit/scale.json fifty-answers.csv --out shares`

    Args:
        scale: The saved scale of the whole benchmark.
        responses: One or more files of answers to any of its questions.
    """
    from ogive.common.results import Summary
    from ogive.forms.shares import beyond_calibration, predict_share

    persons = predict_share(scale, responses, **reading.keywords())
    title = "Predicted share of all points, with an interval of 95%"
    shown: list[Any] = [(title, persons), *map(str, beyond_calibration(persons))]
    output.deliver(Summary(shown, {"shares.csv": persons}), reading.inputs(responses, scale))


def mislabelled(scale: Path, /, *, probability: float = 0.5, output: Output = Output()) -> None:
    """List the questions that abler models fail more often, as they do under a wrong label.

    Example: `ogive mislabelled fit/scale.json --probability 0.9`

    Args:
        scale: A saved scale of the 2PL, or of another model with a slope for each item.
        probability: List the items whose slope is at least this likely to be negative.
    """
    from ogive.common.results import Summary
    from ogive.forms.shares import mislabelled

    items = mislabelled(scale, probability)
    title = f"{len(items):,} items that abler people probably fail more often"
    output.deliver(Summary([(title, items)], {"mislabelled.csv": items}), [scale])


def _lengths(text: str) -> Any:
    try:
        least, *most = map(int, text.split(","))
    except ValueError:
        raise OgiveError(f"--length is {text!r}. Write it as 24, or as 20,30.") from None
    return (least, *most) if most else least
