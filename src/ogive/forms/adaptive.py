"""The verb `adapt`: an adaptive test over stored or simulated answers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats, Integers
from ogive.common.display import Section
from ogive.common.findings import Finding, gravest_first
from ogive.common.progress import progress
from ogive.common.results import Result
from ogive.common.signatures import spelt_out
from ogive.data.responses import Responses
from ogive.design.forms import check_simulation_size
from ogive.design.keywords import AnswerKeywords
from ogive.errors import OgiveError, seed_or_any, whole_number
from ogive.forms.pool import pool_for
from ogive.forms.sessions import (
    CLOSED,
    DEFAULT_RULES,
    STOPS,
    AdaptiveDesign,
    AdaptiveKeywords,
    AdaptiveRules,
    Answers,
    Sessions,
    simulated_answers,
)
from ogive.forms.shares import beyond_calibration, in_parts, pool_and_answers, share_columns
from ogive.generate import Simulated, abilities_in
from ogive.scale import Scale, as_scale
from ogive.scale.leaks import leak_findings
from ogive.scoring.estimates import estimate
from ogive.scoring.information import abilities_for
from ogive.scoring.inputs import indexed_like, person_table

# Exposure is controlled by chance, so it strays a little.
_EXPOSURE_MARGIN = 0.03
# Without a limit, an item is overused above this share and twice the average.
_USUAL_EXPOSURE = 0.3


@dataclass(frozen=True, repr=False, eq=False)
class Adapted(Result):
    persons: pd.DataFrame
    """n, theta, se, predicted, lower, upper, flag, stopped; with a cut, passed. Beside them is
    what they aim at: `true_theta`, or `full_theta` and `full_share` from all of the answers."""
    items: pd.DataFrame
    """item, and its exposure: the share of people who saw it."""
    rules: AdaptiveRules
    seed: int
    steps: tuple[Integers, Integers]
    """Persons × positions: the row of `items` that was asked, or −1; and the score."""
    scale: Scale
    """The pool, with an entry for each row of `items`."""
    read_from: tuple[Path, ...] = ()

    @cached_property
    def answers(self) -> pd.DataFrame:
        """For each answer: the `person` (a row of `persons`, from 0), position, item, score."""
        (items, scores), (persons, places) = self.steps, np.nonzero(self.steps[0] >= 0)
        names = pd.Categorical.from_codes(items[persons, places], self.items["item"])
        columns = {"person": persons, "position": places + 1, "item": names}
        return pd.DataFrame({**columns, "score": scores[persons, places]})

    @property
    def exposures(self) -> pd.Series:
        """Of the items that could be chosen, which leaked ones could not."""
        return self.items.set_index("item")["exposure"].drop([*self.scale.leaked])

    @cached_property
    def summary(self) -> dict[str, float]:
        """Length, error and exposure. `overlap` is the share of a test that two people share."""
        persons, exposure = self.persons[self.persons["n"] > 0], self.exposures
        truth = persons["true_theta" if "true_theta" in persons else "full_theta"]
        errors = persons["theta"] - truth
        figures = {
            "mean_length": persons["n"].mean(),
            "mean_se": persons["se"].mean(),
            "theta_bias": errors.mean(),
            "theta_rmse": (errors**2).mean() ** 0.5,
        }
        if "full_share" in persons and len(whole := persons.dropna(subset="full_share")):
            share = whole["full_share"]
            figures["share_error"] = (whole["predicted"] - share).abs().mean()
            figures["share_coverage"] = share.between(whole["lower"], whole["upper"]).mean()
        if self.rules.cut is not None:
            figures["same_decision"] = (persons["passed"] == (truth >= self.rules.cut)).mean()
        figures["highest_exposure"], figures["unused"] = exposure.max(), (exposure == 0).mean()
        figures["overlap"] = (exposure**2).sum() / exposure.sum()
        return {name: float(figure) for name, figure in figures.items()}

    @property
    def findings(self) -> tuple[Finding, ...]:
        # Among many simulated people, some are bound to lie beyond.
        found = [] if "true_theta" in self.persons else [*beyond_calibration(self.persons)]
        exposure = self.exposures.sort_values(ascending=False)
        if (limit := self.rules.exposure) is not None:
            allowed = limit + _EXPOSURE_MARGIN + 4 * (limit / len(self.persons)) ** 0.5
            advice = "The pool has too few other items for these people, or of their content."
            finding = Finding("overexposed", "seen too often", "warning", advice=advice)
        else:
            allowed = max(_USUAL_EXPOSURE, 2 * exposure.mean())
            advice = (
                f"Over {allowed:.0%} of people see each of these. If items must stay secret, set "
                "a limit: exposure= (--exposure)."
            )
            finding = Finding("overused", "overused", advice=advice)
        if len(over := exposure[exposure > allowed]):
            details = tuple(map("seen by {:.0%}".format, over))
            found.append(finding._replace(items=tuple(over.index), details=details))
        return (*found, *leak_findings(self.scale.provenance, self.scale.leaked))

    def sections(self) -> Iterable[Section]:
        yield from gravest_first(self.findings)
        truth = "true abilities" if "true_theta" in self.persons else "results from all answers"
        yield (
            f"Adaptive tests of {len(self.persons):,} persons from {len(self.exposures):,} items, "
            f"chosen for the {self.rules.aim}. Errors are against the {truth}.",
            pd.DataFrame(self.summary.items(), columns=["figure", "value"]),
        )
        if "true_theta" not in self.persons:
            yield "Persons", self.persons

    def inputs(self) -> Iterable[Path]:
        return self.read_from

    def files(self) -> Mapping[str, Any]:
        return {
            "adapted.csv": self.persons,
            "exposure.csv": self.items,
            "asked.csv": self.answers,
            "adapted.json": {**self.summary, "rules": self.rules._asdict(), "seed": self.seed},
        }


class AdaptKeywords(AdaptiveKeywords, AnswerKeywords, total=False):
    pass


@spelt_out(**DEFAULT_RULES)
def adapt(
    model: Any,
    data: Any = None,
    length: int | None = None,
    *,
    n: int | None = None,
    theta: Any = None,
    seed: int | None = None,
    **keywords: Unpack[AdaptKeywords],
) -> Adapted:
    """Give everyone the test that `AdaptiveTest` would, and report its error, length and exposure.

    The answers come from `data`, as in `score`, where a person is asked only what they answered.
    Or they are simulated: for `n` people of the Scale's population, or at the abilities `theta`.
    The other keywords are those of `AdaptiveTest`.

        ogive.adapt(fit, "new-models.csv", length=50).persons
        ogive.adapt(bank, n=5000, se=0.3, balance="content", exposure=0.25).summary
    """
    reading: Any = dict(keywords)
    asked: Any = {k: reading.pop(k, DEFAULT_RULES.get(k)) for k in AdaptiveKeywords.__annotations__}
    sources = sum(source is not None for source in (data, n, theta))
    if sources > 1 or not (sources or hasattr(model, "data")):
        raise OgiveError("Give one of: responses, n= (--n) people to simulate, or their theta=.")
    rng, answers = np.random.default_rng(seed := seed_or_any(seed)), None
    if n is None and theta is None:
        pool, given, answers = pool_and_answers(model, data, reading)
        truth = _from_all_answers(pool, given, answers)
    else:
        if others := reading.keys() - {"item_group"}:
            raise OgiveError(f"{min(others)} is for reading responses, and these are simulated.")
        pool = pool_for(as_scale(model), reading.get("item_group"))
        if theta is None:
            n = whole_number(n, "n (--n)")
            check_simulation_size(n, n * AdaptiveRules.of(pool, length, asked).length)
        drawn = theta if n is None else abilities_in(pool.pooled, n, rng)
        truth = {"true_theta": abilities_for(pool, drawn)}
    count = len(next(iter(truth.values())))
    if not count:
        raise OgiveError("theta is empty. Give an ability for each person.")
    rules = AdaptiveRules.of(pool, length, asked)
    design, parts, predictions = AdaptiveDesign(pool, rules), [], []
    with progress("Testing", count) as advance:
        for rows in in_parts(count, max(rules.length, len(pool.entries) // 500)):
            sessions = Sessions(design, len(rows), rng)
            if answers is None:
                sessions.run(simulated_answers(pool, truth["true_theta"][rows], rng))
            else:
                sessions.run(_stored_answers(sessions, answers.take(rows)))
            predictions.append(sessions.predictions())
            ends = sessions.n, sessions.theta, sessions.se, sessions.stops
            parts.append((*ends, sessions.items, sessions.scores))
            advance(len(rows))
    lengths, estimates, errors, stops, items, scores = map(np.concatenate, zip(*parts, strict=True))
    columns = share_columns(design.totals, lengths, estimates, errors, predictions)
    columns["stopped"] = pd.Categorical.from_codes(stops - 1, STOPS[1:])
    if rules.cut is not None:
        columns["passed"] = pd.arrays.BooleanArray(estimates >= rules.cut, lengths == 0)
    columns |= truth
    persons = pd.DataFrame(columns) if answers is None else person_table(answers, columns)
    seen = np.bincount(items[items >= 0], minlength=len(pool.entries)) / np.count_nonzero(lengths)
    exposures = pd.DataFrame({"item": pool.item_names, "exposure": seen})
    read_from = () if answers is None else answers.read_from
    persons = indexed_like(data, persons)
    return Adapted(persons, exposures, rules, seed, (items, scores), pool, read_from)


def _from_all_answers(pool: Scale, given: Responses, answers: Responses) -> dict[str, Floats]:
    owners = answers.owners
    marks = pool.marks[answers.item_index, answers.scores]
    shares = np.bincount(owners, marks, answers.n_persons) / pool.marks[:, -1].sum()
    return {
        **({"true_theta": given.theta} if isinstance(given, Simulated) else {}),
        "full_theta": estimate(pool, answers)[0],
        "full_share": np.where(answers.n_answers == len(pool.entries), shares.round(9), np.nan),
    }


def _stored_answers(sessions: Sessions, answers: Responses) -> Answers:
    """Also closes the items that a person did not answer."""
    matrix = answers.to_frame().to_numpy()
    sessions.states[np.isnan(matrix)] = CLOSED
    return lambda persons, items: matrix[persons, items].astype(np.int8)
