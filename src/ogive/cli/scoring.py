"""The command `score`."""

import warnings
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from ogive.cli.options import ReadingForScale
from ogive.cli.output_options import Output
from ogive.errors import MismatchWarning, OgiveError

if TYPE_CHECKING:
    from ogive.data.responses import Responses
    from ogive.scale import Scale
    from ogive.scoring.result import Scores


@Parameter(name="*", group="Scoring")
@dataclass(frozen=True, kw_only=True)
class Scoring:
    method: Literal["eap", "map", "ml", "wle"] = "eap"
    """Posterior mean, posterior mode, maximum likelihood or weighted likelihood."""
    prior: Annotated[str, Parameter(allow_leading_hyphen=True)] = "pooled"
    """For eap and map: pooled (equal answers get equal scores), group, or MEAN,SD."""
    reporting: str | None = None
    """Also report on this scale: 500,100 gives 500 + 100·theta."""
    plausible_values: int | None = None
    """Draw this many plausible values, as `ogive plausible` does, and give the groups' means."""
    seed: int | None = None
    """Seed of the plausible values."""
    cluster: str | None = None
    """Column of sampling units, such as schools, for the errors of those means."""
    sum_scores: bool = False
    """Give the table from sum score to ability. It needs no responses."""
    information: bool = False
    """Give the information of the test and its items. It needs no responses."""
    booklet: str | None = None
    """Column of booklets, to give those tables for each."""
    scheduler: str | None = None
    """Address of a Dask scheduler; the responses are then a folder of Parquet files."""

    def keywords(self) -> dict[str, Any]:
        """Those of `ogive.score`."""
        prior, reporting = (_pair(text) for text in (self.prior, self.reporting))
        return {"method": self.method, "prior": prior, "reporting": reporting}


def score(
    scale: Path,
    responses: list[Path] | None = None,
    /,
    *,
    scoring: Scoring = Scoring(),
    reading: ReadingForScale = ReadingForScale(),
    output: Output = Output(),
) -> None:
    """Estimate each person's ability from a scale, and write persons.csv.

    Example: `ogive score fit/scale.json responses.csv --reporting 500,100 --out scores`

    Args:
        scale: A saved scale, or an item table such as items.csv.
        responses: One or more files of responses. Items are matched by name.
    """
    from ogive.data.ratings import by_task
    from ogive.scale import as_scale
    from ogive.scoring.checking import check_answers
    from ogive.scoring.direction import theta_against_sum
    from ogive.scoring.inputs import read_against, with_sheet
    from ogive.scoring.raters import with_pairs
    from ogive.scoring.result import Scores
    from ogive.scoring.score import score

    _check(scoring, bool(responses))
    known, data = as_scale(scale), None
    asked = with_sheet(known, replace(reading, allow_mismatch=None).keywords())
    result = Scores({**asdict(scoring), "reading": reading.keywords()})
    if scoring.prior == "pooled" and scoring.method in ("eap", "map"):
        mean, sd = known.pooled.mean, known.pooled.sd
        result.notes.append(f"The prior has mean {mean:z.3f} and SD {sd:.3f}.")
    if scoring.scheduler is not None:
        keywords = {**scoring.keywords(), **reading.keywords(), "scheduler": scoring.scheduler}
        result.tables["persons"] = score(known, responses, **keywords)
    elif responses:
        data = read_against(known, responses, **asked)
        marked = with_pairs(known, data)
        doubts = theta_against_sum(known) + check_answers(
            marked, data, bool(reading.allow_mismatch)
        )
        result.notes[:0] = map(str, doubts)
        with warnings.catch_warnings(action="ignore", category=MismatchWarning):
            _add_persons(result, marked, data, scoring)
        data = by_task(data) if data.has_raters else data
    if scoring.sum_scores or scoring.information:
        known = _as_read(known, asked)
        forms = _items_given(data, scoring.booklet) if data else {"": _picked(known, asked)}
        _add_tests(result, known, forms, scoring)
    output.deliver(result, reading.inputs(responses, scale))


def _pair(text: str | None) -> Any:
    words = (text or "").replace("/", ",").split(",")
    return tuple(words) if len(words) > 1 else text


def _check(scoring: Scoring, has_responses: bool) -> None:
    needs_persons = scoring.plausible_values is not None or scoring.booklet
    if not has_responses and (needs_persons or not (scoring.sum_scores or scoring.information)):
        raise OgiveError("Name the file of responses after the scale: ogive score SCALE RESPONSES.")
    if needs_persons and scoring.scheduler is not None:
        raise OgiveError(
            "--plausible-values and --booklet need all the responses here. Leave out --scheduler."
        )
    if scoring.plausible_values is None and (scoring.cluster or scoring.seed is not None):
        raise OgiveError("--seed and --cluster are for plausible values. Add --plausible-values 5.")
    if scoring.booklet and not (scoring.sum_scores or scoring.information):
        raise OgiveError(
            "--booklet is for the tables of a test. Add --sum-scores or --information."
        )


def _add_persons(result: "Scores", scale: "Scale", data: "Responses", scoring: Scoring) -> None:
    from ogive.scoring.inputs import aligned, missing_weights, read_answers
    from ogive.scoring.reliability import reliability, reliability_of
    from ogive.scoring.score import score_responses

    keywords, is_plain = scoring.keywords(), (scoring.method, scoring.prior) == ("eap", "pooled")
    is_plain &= scale.provenance.fidelity == 1
    result.notes.extend(data.notes)
    # The Scale was checked against these answers already.
    answers = read_answers(scale, True, data)
    result.tables["persons"] = persons = score_responses(scale, answers, **keywords)
    if role := missing_weights(scale, data):
        result.notes.append(
            f"No reliability is given, since the calibration had a {role} for each person. Give "
            f"--{role}, or --{role} none."
        )
    elif is_plain and data.group_index is None and len(scale.populations) == 1:
        theta, se = persons[["theta", "se"]].to_numpy().T
        result.tables["reliability"] = reliability_of(scale, aligned(scale, data), theta, se)
    else:
        result.tables["reliability"] = reliability(scale, data, allow_mismatch=True)
    if scoring.plausible_values is not None:
        from ogive.populations.plausible import plausible_values

        options: dict[str, Any] = {"seed": scoring.seed, "cluster": scoring.cluster}
        options |= {"reporting": keywords["reporting"], "allow_mismatch": True}
        options["prior"] = "group" if scoring.prior == "group" else "sample"
        drawn = plausible_values(scale, data, scoring.plausible_values, **options)
        result.tables.update(plausible_values=drawn.values, group_means=drawn.means)
        result.settings["seed"] = drawn.seed
        result.notes.extend([note for note in drawn.notes if note not in result.notes])


def _items_given(data: "Responses", column: str | None) -> dict[str, list[str]]:
    from ogive.design.booklets import booklets_in, credited, items_answered

    data = data.scoring or data
    persons = data.n_answers.nonzero()[0]
    if column is None:
        answered = (data.item_names[item] for item in items_answered(data, persons))
        return {"": [*answered, *credited(data, persons)]}
    booklets = booklets_in(data, column, persons=persons)
    return {b.name: [*b.item_names(data), *credited(data, b.persons)] for b in booklets}


def _as_read(scale: "Scale", asked: dict[str, Any]) -> "Scale":
    from ogive.data.worth import LOWEST
    from ogive.scoring.inputs import as_stated

    if asked.get("coding") == "from-1" and not scale.rules.knows_its_coding:
        # A table of parameters does not say that its ratings, and so its sums, start at 1.
        ratings = (item for item in scale.rules.items if (item.points or 1) > 1)
        scale = as_stated(scale, [item._replace(attributes=((LOWEST, 1.0),)) for item in ratings])
    return as_stated(scale, asked["items"].items) if "items" in asked else scale


def _picked(scale: "Scale", asked: dict[str, Any]) -> list[str]:
    from ogive.data.request import ReadRequest

    request, names = ReadRequest.of(asked, scale.rules), scale.rules.names.names
    request.options.refuse_idle_patterns(names, request.types_of(names))
    return list(compress(names, request.chooses(names)))


def _add_tests(
    result: "Scores", scale: "Scale", forms: dict[str, list[str]], scoring: Scoring
) -> None:
    from ogive.common.results import stacked
    from ogive.scoring.information import information, item_information
    from ogive.scoring.sum_scores import sum_score_table

    given = {name for items in forms.values() for name in items}
    test = scale.select(name for name in scale.rules.names.names if name in given)
    verbs: dict[str, Any] = {}
    if scoring.sum_scores:
        verbs["sum_scores"] = partial(sum_score_table, **scoring.keywords())
    if scoring.information:
        verbs |= {"information": information, "item_information": item_information}
    booklets = forms if scoring.booklet else None
    if booklets is None:
        result.notes.append(
            f"The test's tables are for someone who takes all {len(given):,} items."
        )
    for name, verb in verbs.items():
        if scoring.prior == "group" or test.varying:
            tables = {
                group: verb(test, booklets=booklets, group=group) for group in test.group_names
            }
            result.tables[name] = stacked(tables, "group")
        else:
            result.tables[name] = verb(test, booklets=booklets)
