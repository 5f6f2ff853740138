"""The commands for exams: grade, regrade, update and equate."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from ogive.cli.model_options import Modelling
from ogive.cli.options import Reading, ReadingForScale, names_or_file, with_lists, words
from ogive.cli.output_options import Output, ReportedOutput
from ogive.errors import OgiveError


@Parameter(name="*", group="Grading")
@dataclass(frozen=True, kw_only=True)
class GradingOptions:
    cuts: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """Where each level starts: pass=60%,merit=80%. By default the scale's own."""
    on: Literal["theta", "reporting", "sum-score"] | None = None
    """What cuts without % are on. By default theta, unless they could be points or shares."""
    reference_form: str | None = None
    """The form of raw cuts, if not this one: its scale.json, its item sheet, or its items."""
    reporting: str | None = None
    """Report on this scale: 500,100 gives 500 + 100·theta. By default the scale's own."""
    rule: Literal["sum-score", "eap", "map", "ml", "wle"] = "sum-score"
    """Grade by each form's raw cuts, or by an estimate of ability."""
    rounding: Literal["up", "nearest", "down"] = "up"
    """How the sum that is expected at a cut becomes a raw cut."""
    subscores: str | None = None
    """A column of the item sheet, such as content, by which to give subscores."""
    rekey: list[str] | None = None
    """Corrected keys: Q7=B, or Q7=B/C to accept either. Several have commas between."""
    drop: list[str] | None = None
    """Items that are to count for no one."""
    credit: list[str] | None = None
    """Items whose points everyone is to get."""

    def keywords(self) -> dict[str, Any]:
        """Those of `ogive.grade`."""
        is_named = "=" in (self.cuts or "")
        return with_lists(self, "drop", "credit") | {
            "cuts": _by_name(self.cuts, "--cuts pass=60%,merit=80%") if is_named else self.cuts,
            "rekey": _by_name(self.rekey, "--rekey Q7=B,Q9=A/C"),
            "reference_form": names_or_file(self.reference_form),
            "reporting": self.reporting and self.reporting.replace("/", ",").split(","),
        }


def _by_name(given: str | list[str] | None, example: str) -> dict[str, str]:
    pairs = [word.rpartition("=") for word in words(given) or ()]
    named = {name.strip(): value for name, _, value in pairs}
    if "" in named or len(named) < len(pairs):
        raise OgiveError(f"Give each name once, with its value, as in {example}.")
    return named


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class PagesOutput(ReportedOutput):
    pages: bool = False
    """Also write a printable page for each candidate, in the subfolder candidates."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pages and not self.out:
            raise OgiveError("The candidates' pages need both --pages and --out FOLDER.")

    def _pages(self, result: object, files: list[object]) -> dict[str, Any]:
        if not self.pages:
            return super()._pages(result, files)
        from ogive.output.candidates import pages_of

        pages = {f"candidates/{name}": page for name, page in pages_of(result, self.title).items()}
        return super()._pages(result, files) | pages


def grade(
    files: list[Path],
    /,
    *,
    grading: GradingOptions = GradingOptions(),
    reading: ReadingForScale = ReadingForScale(),
    output: PagesOutput = PagesOutput(),
) -> None:
    """Give each candidate a level, and each form its raw cuts.

    Examples: `ogive grade class.xlsx --cuts pass=60% --out marks`, or by a scale:
    `ogive grade fit/scale.json answers.csv --cuts pass=36 --on sum-score --out results`

    Args:
        files: A class's answers alone. Or a saved scale or an item table with every scored item,
            and then one or more files of responses.
    """
    from ogive.exams.grading import grade

    result = grade(files[0], files[1:] or None, **grading.keywords(), **reading.keywords())
    output.deliver(result, reading.inputs(files))


def regrade(
    scale: Path,
    responses: list[Path],
    /,
    *,
    corrected: Path | None = None,
    keep: Literal["mark", "standard"] | None = None,
    grading: GradingOptions = GradingOptions(),
    reading: ReadingForScale = ReadingForScale(),
    output: PagesOutput = PagesOutput(),
) -> None:
    """Show whose score and level change after a key is corrected or an item dropped.

    Example: `ogive regrade results/scale.json answers.csv --items items.csv --rekey Q17=A`

    Args:
        scale: The scale by which the sitting was graded.
        responses: One or more files of responses.
        corrected: The item sheet with the new keys and statuses. --items is the one that was used.
        keep: What stays: the mark, or the standard on theta. By default the mark, if it was set on
            this form.
    """
    from ogive.exams.regrading import regrade

    keywords = grading.keywords() | reading.keywords()
    result = regrade(scale, responses, corrected, keep=keep, **keywords)
    output.deliver(result, reading.inputs(responses, scale, corrected))


def update(
    bank: Path,
    responses: list[Path],
    /,
    *,
    sitting: str | None = None,
    release: list[str] | None = None,
    model: str | None = None,
    r: Literal["rit", "rir", "rbis", "rbis_rest"] | None = None,
    modelling: Modelling = Modelling(),
    reading: Reading = Reading(),
    output: ReportedOutput = ReportedOutput(),
) -> None:
    """Add a sitting to a bank: its new items join, and the old ones learn from it.

    Example: `ogive update bank/scale.json autumn.csv --items items.csv --out bank-2`

    Args:
        bank: A saved scale or an item table.
        responses: One or more files of responses, or one table of p and r.
        sitting: Its name in the bank's history. By default the next number.
        release: Items that seemed leaked, and that new tests may use all the same.
        model: That of the new items. By default the bank's.
        r: For p and r: the kind of correlation, where the column does not say.
    """
    from ogive.exams.updating import update

    usual = Modelling().keywords()
    asked = {k: v for k, v in modelling.keywords().items() if k not in usual or v != usual[k]}
    keywords: dict[str, Any] = asked | reading.keywords() | ({"r": r} if r else {})
    data = responses[0] if len(responses) == 1 else responses
    result = update(bank, data, model, sitting=sitting, release=words(release), **keywords)
    output.deliver(result, reading.inputs(responses, bank))


def equate(
    form: Path,
    reference: Path,
    /,
    *,
    method: Literal["true-score", "observed-score"] = "true-score",
    pick: str | None = None,
    reference_pick: str | None = None,
    group: str | None = None,
    population: Path | None = None,
    equivalent_groups: bool = False,
    output: Output = Output(),
) -> None:
    """Convert the sum scores of one form into those of another.

    Example: `ogive equate linked/scale.json 2024/scale.json --out equated`

    Args:
        form: A saved scale or an item table, on the metric of the reference.
        reference: The scale or table of the form whose scores are reported.
        method: Match the expected sums at each ability, or the percentile ranks in a population.
        pick: The form's items: names with commas between, or a file with the column `item`.
        reference_pick: The same for the reference form.
        group: The group whose versions of the items, and whose population, to take.
        population: For observed-score: a table with theta and weight, in place of the form's
            population.
        equivalent_groups: Like groups took the two forms, so their separate calibrations need no
            link.
    """
    from ogive.common.display import InFull
    from ogive.common.results import Summary
    from ogive.exams.equating import equate

    items, reference_items = names_or_file(pick), names_or_file(reference_pick)
    table = equate(
        form,
        reference,
        method,
        items=items,
        reference_items=reference_items,
        group=group,
        population=population,
        equivalent_groups=equivalent_groups,
    )
    shown = InFull(f"Equivalents on the reference form ({method})", table.dropna(axis=1, how="all"))
    inputs = [form, reference, items, reference_items, population]
    output.deliver(Summary([shown], {"equating.csv": table}), inputs)
