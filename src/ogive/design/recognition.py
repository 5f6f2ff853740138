"""The columns of a sample's design: those that were named, and else those that IEA and PISA use."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from ogive.common.findings import Finding
from ogive.common.names import Names, as_list
from ogive.data.headers import WEIGHTS, plain
from ogive.data.read import read
from ogive.data.request.options import NONE
from ogive.data.responses import Responses
from ogive.design.survey import SurveyDesign, replicate_columns
from ogive.errors import OgiveError, listing

_WEIGHTS = ("totwgt", "wfstuwt")
_JACKKNIVES = (("jkzone", "jkrep"), ("jkczone", "jkcrep"))
_FAY = ("W_FSTURWT", "W_FSTR")
SCHOOLS = ("idschool", "cntschid", "schoolid", "school", "schid", "psu", "cluster", "clusterid")
CLASSES = ("idclass", "classid", "classroomid", "classroom", "class")
FEWEST_UNITS = 8
"""Fewer schools or classes than this are the categories of a covariate, not a sample."""

# IEA had at most 75 zones until 2015, by when it had turned to both directions.
_MOST_ZONES_OF_ONE_DIRECTION = 75
_OF_THE_SAMPLE = re.compile(
    r"[a-z]*(wgt|weight)(s|fac|adj)?\d*|w(t|fstu?r?(wt)?|schgrnrabwt)?\d*|(sen|rep|sr|orig)wt\d*"
    r"|jkc?(zone|rep|indic)|wvarstrr|(var)?unit|randunit"
)


def describes_the_sample(header: str) -> bool:
    word = plain(header)
    # W1 may be anything, such as a first wave.
    return bool(_OF_THE_SAMPLE.fullmatch(word)) and not re.fullmatch(r"w\d+", word)


def first_of(table: pd.DataFrame, words: Iterable[str]) -> str | None:
    """The header that spells the first of these plain words."""
    headers = {plain(header): header for header in table.columns}
    return next((headers[word] for word in words if word in headers), None)


def usual_weight(table: pd.DataFrame, insist: bool = True) -> str | None:
    """IEA's or PISA's. With `insist`, any other that looks like a weight is asked about."""
    known = first_of(table, _WEIGHTS)
    if insist and known is None and (question := about_other_weights(table)):
        raise OgiveError(question)
    return known


def about_other_weights(table: pd.DataFrame) -> str:
    """What to say of the columns that look like weights; nothing, if there are none."""
    if not (others := [header for header in table.columns if WEIGHTS.fullmatch(plain(header))]):
        return ""
    return (
        f"{listing(map(repr, others))} may hold sampling weights. Name them with "
        f"weight={others[0]!r} (--weight), or count every row the same with weight='none'."
    )


def is_weight_open(data: Responses) -> bool:
    """Whether weights were neither named nor declined."""
    return data.weights is None and "weight" not in data.settings


def with_usual_weight(data: Responses, insist: bool = True) -> tuple[Responses, Any]:
    """The responses under `usual_weight`, unless weights were named or declined; and the weight."""
    if is_weight_open(data):
        weight = usual_weight(data.person_columns, insist)
        data = data if weight is None else read(data, weight=weight)
    named = data.settings.get("weight")
    columns = Names("column", map(str, data.person_columns))
    is_column = isinstance(named, str) and columns.find(named)
    return data, named if is_column and data.weights is not None else data.weights


@dataclass(frozen=True)
class DesignColumns:
    """Each is a column's name, a value for each row, or None."""

    weight: Any = None
    cluster: Any = None
    strata: Any = None
    jackknife: Any = None
    directions: int | None = None
    fay: Any = None
    fay_coefficient: float = 0.5

    @property
    def names_a_method(self) -> bool:
        return any(own is not None for own in (self.cluster, self.strata, self.jackknife, self.fay))

    def completed(
        self, table: pd.DataFrame, groups: Sequence[Any] = (), directions: int | None = None
    ) -> "DesignColumns":
        """With the table's replicates or schools, unless a method is named or declined as "none".

        `groups` are the columns or codes by which results are given.
        Without `directions` to assume, a jackknife that could have one or two is asked about.
        """
        found = self if self.names_a_method else replace(self, **_usual_method(table, groups))
        declined = (k for k, v in vars(found).items() if isinstance(v, str) and v.lower() == NONE)
        nothing: dict[str, Any] = dict.fromkeys(declined)
        found = replace(found, **nothing)
        if found.jackknife is None or found.directions is not None:
            return found
        zones = as_list(found.jackknife)[0]
        if isinstance(zones, str):
            zones = table[Names("column", map(str, table.columns)).one(zones)]
        if pd.Series(zones).nunique() > _MOST_ZONES_OF_ONE_DIRECTION:
            directions = 2
        if directions is None:
            raise OgiveError(
                "The jackknife's columns do not say how many replicates a zone has. Give "
                "directions=1 (--directions 1) for TIMSS and PIRLS until 2011, or 2 from 2015."
            )
        return replace(found, directions=directions)

    def design(self, source: Any, **more: Any) -> SurveyDesign:
        keywords: dict[str, Any] = {"directions": 2} if self.directions is None else {}
        design = SurveyDesign.of(source, **vars(self) | keywords | more)
        if self.fay is not None and self.weight is None:
            raise OgiveError(
                "Replicate weights vary a sampling weight, and there is none. Name it with weight= "
                "(--weight), or do without them: cluster='none' (--cluster none)."
            )
        return design

    def headers(self, table: pd.DataFrame) -> list[str]:
        """Those of the table's columns that are in use."""
        fay = () if self.fay is None else replicate_columns(table, self.fay)
        words = (self.weight, self.strata, self.cluster, *(self.jackknife or ()), *fay)
        names = Names("column", map(str, table.columns))
        found = (names.find(word) for word in words if isinstance(word, str))
        return [name for name in dict.fromkeys(found) if name is not None]

    def findings(self, design: SurveyDesign) -> Iterator[Finding]:
        count = design.replicates.size if design.replicates else 0
        if self.jackknife is not None:
            ways = "one direction" if self.directions == 1 else "both directions"
            method = (
                f"{count} jackknife replicates of {listing(map(_name, self.jackknife))} ({ways})"
            )
        elif self.fay is not None:
            method = f"{count} Fay replicates" + f" {self.fay}…" * isinstance(self.fay, str)
        else:
            method = "independent persons"
            method = method if self.cluster is None else f"the clusters of {_name(self.cluster)}"
            method += "" if self.strata is None else f" within the strata of {_name(self.strata)}"
        weight = "No weights" if self.weight is None else f"Weights from {_name(self.weight)}"
        yield Finding("design", f"{weight}; errors from {method}.")
        if design.replicates and (lone := design.replicates.lone_halves):
            message = (
                f"Jackknife zones with one half only: {lone:,}. That half is doubled or dropped "
                "as any other, which errs on the wide side."
            )
            yield Finding("zone-with-one-half", message)


def _usual_method(table: pd.DataFrame, groups: Sequence[Any]) -> dict[str, Any]:
    for words in _JACKKNIVES:
        if all(pair := tuple(first_of(table, [word]) for word in words)):
            return {"jackknife": pair}
    for stem in _FAY:
        if replicate_columns(table, stem):
            return {"fay": stem}
    units = first_of(table, SCHOOLS + CLASSES)
    if units is None or table[units].nunique() < FEWEST_UNITS:
        return {}
    # Where the groups are themselves schools or classes, it is their students who vary.
    if len(groups) and table[units].groupby([*groups], observed=True).nunique().max() <= 1:
        return {}
    return {"cluster": units}


def _name(column: Any) -> str:
    return column if isinstance(column, str) else "the values given"
