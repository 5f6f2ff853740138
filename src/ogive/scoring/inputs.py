"""What the scoring verbs are given: answers, a prior and a reporting scale."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats, Integers
from ogive.common.findings import Finding
from ogive.common.questions import option
from ogive.data.blanks import refuse_scattered_blanks
from ogive.data.columns import as_name
from ogive.data.ratings import by_task
from ogive.data.read import read_for
from ogive.data.request import ReadRequest
from ogive.data.request.options import NONE, were_values
from ogive.data.responses import SCORED, WITHDRAWN, ItemInfo, Responses, merged
from ogive.errors import OgiveError, one_of
from ogive.linking.identity import refuse_other_items
from ogive.scale import Group, Scale, as_scale
from ogive.scale.entries import Uncalibrated
from ogive.scale.scale import refuse_uncalibrated
from ogive.scale.versions import SHARED
from ogive.scoring.checking import check_answers, warn
from ogive.scoring.direction import theta_against_sum
from ogive.scoring.raters import with_pairs, without_raters

Prior = str | tuple[float, float]
Reporting = tuple[float, float] | None

# What these keywords do depends on the whole list of items.
_OF_ALL_ITEMS = {"items", "pick", "exclude", "key", "full_credit", "item_column", "response_column"}


def answers_for(
    source: Any,
    data: Any,
    reading: Mapping[str, Any],
    *,
    each_person: bool = False,
    report: Callable[[Finding], None] = warn,
    amend: Callable[[Responses], Responses] = lambda answers: answers,
) -> tuple[Scale, Responses]:
    """The Scale of `source`, and `data` read for its items. A fit brings its own data.

    A verb that scores or grades `each_person` needs to know what blanks mean. Any other describes
    a population, and needs the weights that the calibration had.

    A Scale that does not describe the answers is refused. Lesser doubts go to `report`. It is
    judged by what `amend` makes of them, such as the answers under a corrected key.
    """
    reading = dict(reading)
    allow_mismatch = bool(reading.pop("allow_mismatch", False))
    answers = amend(_answers(scale := as_scale(source), source, data, reading, each_person))
    scale = with_pairs(scale, answers)
    if data is None:
        doubts = [*getattr(source, "doubts", ())]
    else:
        doubts = check_answers(scale, answers, allow_mismatch)
    for finding in (*theta_against_sum(scale), *doubts, *without_raters(scale, answers)):
        report(finding)
    return scale, answers


def _answers(
    scale: Scale, source: Any, data: Any, reading: Mapping[str, Any], each_person: bool
) -> Responses:
    if data is None:
        if not isinstance(data := getattr(source, "marks", None), Responses) and not isinstance(
            data := getattr(source, "data", None), Responses
        ):
            raise OgiveError("A Scale holds no answers. Give the responses as the second argument.")
        if not reading and not (each_person and data.missing.get("blank")):
            return data
        if "group" in reading and "item_group" not in reading and scale.varying:
            rows, names = scale.by_group.of_persons(data, scale.rules.names.match(data.item_names))
            reading = {**reading, "item_group": np.array([n or SHARED for n in names])[rows]}
    return read_answers(scale, each_person, data, **reading)


def answered_part(source: Any, data: Any, reading: Mapping[str, Any]) -> Any:
    """Of a large bank, only the items that a small table names: in its headers, or in its cells."""
    if not isinstance(data, Mapping | pd.Series | pd.DataFrame) or reading.keys() & _OF_ALL_ITEMS:
        return source
    scale, cells = as_scale(source), data.values() if isinstance(data, Mapping) else [data]
    if sum(map(np.size, cells)) > len(scale.entries) / 4:
        return scale
    words = [*data.keys(), *(cell for some in cells for cell in np.asarray(some, object).flat)]
    return scale.named_in({as_name(word) for word in words})


def read_against(scale: Scale, source: Any, /, **reading: Any) -> Responses:
    """As `read_for`, under the Scale's rules, if what is said of the items agrees with it."""
    return read_for(source, scale.rules, **_checked(scale, source, reading))


def with_sheet(scale: Scale, reading: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords with any `items` as a Sheet, which no one then reads again."""
    if reading.get("items") is None:
        return dict(reading)
    return {**reading, "items": ReadRequest.of(reading, scale.rules).given}


def _checked(scale: Scale, source: Any, reading: Mapping[str, Any]) -> dict[str, Any]:
    reading = with_sheet(scale, reading)
    if (sheet := reading.get("items")) or isinstance(source, Responses):
        refuse_other_items(scale, (sheet or source).items)
    return reading


def read_answers(scale: Scale, each_person: bool, source: Any, /, **reading: Any) -> Responses:
    reading, rules = _checked(scale, source, reading), scale.rules
    if each_person:
        keywords = {k: v for k, v in rules.keywords.items() if k not in ("weight", "frequency")}
        data = read_for(source, replace(rules, keywords=keywords), **reading)
        refuse_scattered_blanks(by_task(data) if data.has_raters else data)
        return data
    data = read_for(source, rules, **reading)
    if role := missing_weights(scale, data):
        was = rules.keywords[role]
        cause = "given as values" if were_values(was) else f"from a column {was!r} that these lack"
        raise OgiveError(
            f"The calibration had a {role} for each person, {cause}. Give {option(role)}; or to "
            f"count every row the same, {option(role, NONE)}."
        )
    return data


def missing_weights(scale: Scale, data: Responses) -> str | None:
    """The keyword that the calibration had, and without which a population would be misjudged."""
    rules = scale.provenance.reading
    if "weight" in rules and data.weights is None and "weight" not in data.settings:
        return "weight"
    # Without a column of frequencies, each row is a person.
    is_lost = data.frequencies is None and "frequency" not in data.settings
    return "frequency" if is_lost and were_values(rules.get("frequency")) else None


def aligned(scale: Scale, data: Responses) -> Responses:
    """The answers as scoring counts them, numbered by the Scale's entries.

    Only scored items have any. A status in the responses comes before the Scale's.
    """
    lacking = {item.name for item in scale.provenance.uncalibrated}
    revived = (i.name for i in data.items if i.name in lacking and i.status not in WITHDRAWN)
    refuse_uncalibrated([*revived])
    answers = scale.align(data.scoring or data)
    pairs = zip(answers.items, scale.entries, strict=True)
    counts = np.array([(own.status or entry.status) == SCORED for own, entry in pairs])
    if counts.all():
        return answers
    return answers.recoded(np.where(counts, np.arange(len(counts)), -1), answers.items)


def of_entries(scale: Scale, answers: Responses, entries: Integers) -> tuple[Scale, Responses]:
    """Some of a Scale's entries, and the `aligned` answers to those."""
    positions = np.full(answers.n_items, -1)
    positions[entries] = np.arange(len(entries))
    return scale.take(entries), answers.recoded(positions, [answers.items[k] for k in entries])


def as_stated(scale: Scale, items: Sequence[ItemInfo]) -> Scale:
    """The Scale with the attributes, such as the status, of a sheet's `items`."""
    own = scale.rules.items_for([item.name for item in items])
    pairs = [(item, known) for item, known in zip(items, own, strict=True) if item.attributes]
    told = {k.name: i for i, k in pairs if k and i.attributes != k.attributes}
    if told:
        entries = (
            item._replace(attributes=merged(item.attributes, told[item.name].attributes))
            if item.name in told
            else item
            for item in scale.entries
        )
        others = (item.name for item in scale.provenance.uncalibrated if item.name in told)
        statuses = {name: status for name in others if (status := told[name].status)}
        scale = replace(scale, entries=tuple(entries)).with_status(statuses)
    more = tuple(
        Uncalibrated.of(item) for item, known in pairs if known is None and item.status in WITHDRAWN
    )
    provenance = scale.provenance._replace(uncalibrated=scale.provenance.uncalibrated + more)
    return replace(scale, provenance=provenance) if more else scale


def credit_of(data: Responses) -> Integers:
    """Each person's points for credit-all items."""
    return sum(data.credit.values(), np.zeros(data.n_persons, np.int64))


def groups_of(data: Responses) -> Sequence[str] | None:
    return None if data.group_index is None else data.group_names


def priors_for(scale: Scale, groups: Sequence[str] | None, prior: Prior) -> Floats:
    """Rows of `models.ability` values: one for everyone, or one for each of `groups`."""
    if not isinstance(prior, str):
        return np.array([Group("", *mean_and_sd(prior, "prior")).values])
    if one_of(prior, ("pooled", "group"), "prior") == "pooled":
        return np.array([scale.pooled.values])
    if groups is not None:
        return np.array([scale.population(name).values for name in groups])
    if len(scale.populations) > 1:
        raise OgiveError("Group priors need to know the group. Give group= (--group).")
    return scale.group_values


def known_priors(scale: Scale, data: Responses) -> Floats:
    """For each group of the data, the Scale's distribution of that name, or else the pooled one."""
    known = {group.name: group for group in scale.populations}
    return np.array([known.get(name, scale.pooled).values for name in data.group_names])


def mean_and_sd(pair: Any, what: str) -> tuple[float, float]:
    numbers = np.asarray(pd.to_numeric(np.ravel(pair), errors="coerce"), dtype=float)
    if not (len(numbers) == 2 and np.isfinite(numbers).all() and numbers[1] > 0):
        raise OgiveError(f"{what} is {pair!r:.60}. Give two numbers: a mean and a positive SD.")
    return float(numbers[0]), float(numbers[1])


def reporting_of(scale: Scale, reporting: Reporting) -> Reporting:
    """The reporting scale that is asked for, or else the Scale's own."""
    return scale.reporting if reporting is None else mean_and_sd(reporting, "reporting")


def reported(theta: Floats, se: Floats, reporting: Reporting) -> dict[str, Floats]:
    """The columns of an estimate, and on a reporting scale those of centre + unit·θ."""
    # Equal answers must tie exactly, in whatever order their terms were added up.
    columns = {"theta": theta.round(9), "se": se.round(9)}
    if reporting is not None:
        centre, unit = mean_and_sd(reporting, "reporting")
        columns["scaled"] = (centre + unit * columns["theta"]).round(9)
        columns["scaled_se"] = (unit * columns["se"]).round(9)
    return columns


def person_table(data: Responses, columns: dict[str, Any]) -> pd.DataFrame:
    """The columns, after those that say who each row is."""
    who: dict[str, Any] = {}
    if data.ids is not None:
        name = str(data.ids.name or "id")
        who["id" if name in (*columns, "group") else name] = data.ids.array
    if data.group_index is not None:
        who["group"] = pd.Categorical.from_codes(data.group_index, data.group_names)
    return pd.DataFrame(who | columns, copy=False)


def indexed_like(source: Any, persons: pd.DataFrame) -> pd.DataFrame:
    """The table with the index of the frame that it came from, so that the two line up."""
    if not isinstance(source, pd.DataFrame) or len(source) != len(persons):
        return persons
    # A name that is both the index's and a column's would be ambiguous to pandas.
    names = [None if name in persons else name for name in source.index.names]
    return persons.set_axis(source.index.set_names(names))
