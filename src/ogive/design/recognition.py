"""The columns of a sample's design: those that were named, or else have those roles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from ogive.common.findings import Finding
from ogive.common.names import Names, as_list
from ogive.common.questions import Question, option
from ogive.data.read import read
from ogive.data.request.options import NONE
from ogive.data.responses import Responses
from ogive.design.survey import SurveyDesign, replicate_columns
from ogive.errors import OgiveError, listing
from ogive.roles import table as roles
from ogive.roles.names import ENDS_IN_WEIGHT, WEIGHTS, is_named
from ogive.roles.persons import FEWEST_UNITS
from ogive.roles.table import ColumnTable

# IEA had at most 75 zones until 2015, by when it had turned to both directions.
_MOST_ZONES_OF_ONE_DIRECTION = 75


def about_other_weights(table: pd.DataFrame, columns: ColumnTable) -> Question | None:
    if not (others := columns.having(roles.POSSIBLE_WEIGHT)):
        return None
    doubt = (
        f"{listing(map(repr, others))} may hold sampling weights. If so, name them "
        f"({option('weight', others[0])}); if not, every row counts the same "
        f"({option('weight', NONE)})."
    )
    # Hours and incomes look just like weights, unless those were scaled to a mean of 1.
    likely = [h for h in others if is_named(WEIGHTS, h) or is_named(ENDS_IN_WEIGHT, h)]
    likely += [h for h in others if abs(pd.to_numeric(table[h], "coerce").mean() - 1) < 1e-3]
    return Question(doubt, {"weight": likely[0]} if likely else {})


def is_weight_open(data: Responses) -> bool:
    """Whether weights were neither named nor declined."""
    return data.weights is None and "weight" not in data.settings


def with_usual_weight(data: Responses) -> tuple[Responses, Any]:
    """The responses under the survey's weight, unless one was named or declined; and the weight."""
    if is_weight_open(data) and (weight := data.column_table.first(roles.SURVEY_WEIGHT)):
        data = read(data, weight=weight)
    named = data.settings.get("weight")
    columns = Names("column", map(str, data.person_columns))
    is_column = isinstance(named, str) and columns.find(named)
    if data.weights is None and not is_weight_open(data):
        return data, NONE
    return data, named if is_column and data.weights is not None else data.weights


@dataclass(frozen=True)
class DesignColumns:
    """Each is a column's name, a value for each row, or None."""

    weight: Any = None
    cluster: Any = None
    strata: Any = None
    jackknife: Any = None
    directions: int | None = None
    replicates: Any = None
    fay_coefficient: float | None = None

    @classmethod
    def of(cls, weight: Any, *, fay: Any = None, **keywords: Any) -> "DesignColumns":
        if fay is not None and keywords.get("replicates") is not None:
            raise OgiveError("fay= is another name for replicates=. Give one of them.")
        return cls(weight, **keywords | ({} if fay is None else {"replicates": fay}))

    @property
    def names_a_method(self) -> bool:
        methods = self.cluster, self.strata, self.jackknife, self.replicates
        return any(method is not None for method in methods)

    def completed(
        self,
        table: pd.DataFrame,
        columns: ColumnTable,
        groups: Sequence[Any] = (),
        directions: int | None = None,
        asks: bool = True,
    ) -> "DesignColumns":
        """With the table's weight, replicates or schools, unless named or declined as "none".

        `groups` are the columns or codes by which results are given. If it `asks`, it refuses what
        is in doubt, and without `directions` to assume, a jackknife that could have one or two.
        """
        found, questions = self, []
        if self.weight is None:
            found = replace(found, weight=columns.first(roles.WEIGHT, roles.SURVEY_WEIGHT))
            questions += [about_other_weights(table, columns)] * (found.weight is None)
        if not self.names_a_method:
            found = replace(found, **_usual_method(table, columns, groups))
            questions += [_about_clusters(table, columns, groups)] * (not found.names_a_method)
        declined = (k for k, v in vars(found).items() if isinstance(v, str) and v.lower() == NONE)
        nothing: dict[str, Any] = dict.fromkeys(declined)
        found = replace(found, **nothing)
        if found.jackknife is not None and found.directions is None:
            found = replace(found, directions=2 if found._has_many_zones(table) else directions)
            doubt = (
                "The jackknife's columns do not say how many replicates a zone has: directions=1 "
                "(--directions 1) is right for TIMSS and PIRLS until 2011, and 2 from 2015."
            )
            questions += [Question(doubt, {"directions": 2})] * (found.directions is None)
        if asks and (asked := [question for question in questions if question]):
            raise sum(asked[1:], asked[0])
        return found

    def _has_many_zones(self, table: pd.DataFrame) -> bool:
        zones = as_list(self.jackknife)[0]
        if isinstance(zones, str):
            zones = table[Names("column", map(str, table.columns)).one(zones)]
        return bool(pd.Series(zones).nunique() > _MOST_ZONES_OF_ONE_DIRECTION)

    def design(self, source: Any, **more: Any) -> SurveyDesign:
        keywords: dict[str, Any] = {"directions": 2} if self.directions is None else {}
        if self.replicates is not None and self.weight is None:
            raise OgiveError(
                "Replicate weights vary a sampling weight, and there is none. Name it with weight= "
                "(--weight), or do without them: cluster='none' (--cluster none)."
            )
        return SurveyDesign.of(source, **vars(self) | keywords | more)

    def headers(self, table: pd.DataFrame) -> list[str]:
        """Those of the table's columns that are in use."""
        varied = () if self.replicates is None else replicate_columns(table, self.replicates)
        words = (self.weight, self.strata, self.cluster, *(self.jackknife or ()), *varied)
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
        elif design.replicates is not None:
            method = f"{count} replicate weights, with the factor {design.replicates.factor:.3g}"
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


def _usual_method(
    table: pd.DataFrame, columns: ColumnTable, groups: Sequence[Any]
) -> dict[str, Any]:
    """One that was stated comes first."""
    zone, half, units = map(columns.first, (roles.ZONE, roles.HALF, roles.CLUSTER))
    units, varied = units or columns.first(roles.CLASS), columns.having(roles.REPLICATE)
    ways: list[tuple[str, dict[str, Any]]] = []
    if zone and half:
        ways.append((zone, {"jackknife": (zone, half)}))
    if varied:
        ways.append((varied[0], {"replicates": varied}))
    is_sampled = units and (columns[units].stated or table[units].nunique() >= FEWEST_UNITS)
    cluster = units if units and is_sampled and not _are_the_groups(table[units], groups) else None
    if first := cluster or columns.first(roles.STRATUM):
        ways.append((first, {"cluster": cluster, "strata": columns.first(roles.STRATUM)}))
    return min(ways, key=lambda way: not columns[way[0]].stated)[1] if ways else {}


def _are_the_groups(units: pd.Series, groups: Sequence[Any]) -> bool:
    """Where the groups are themselves schools or classes, it is their students who vary."""
    return len(groups) > 0 and bool(units.groupby([*groups], observed=True).nunique().max() <= 1)


def _about_clusters(
    table: pd.DataFrame, columns: ColumnTable, groups: Sequence[Any]
) -> Question | None:
    units, half = columns.first(roles.POSSIBLE_CLUSTER), columns.first(roles.POSSIBLE_HALF)
    if units is None or _are_the_groups(table[units], groups):
        return None
    what = f"the zones of a jackknife, whose halves are in {half!r}" if half else "sampled schools"
    doubt = (
        f"Ability differs between the {table[units].nunique():,} levels of {units!r}. They may be "
        f"{what}, which widens every error. If they are a fixed list, such as provinces, the "
        "cluster is 'none'."
    )
    answer = {"jackknife": (units, half), "directions": 2} if half else {"cluster": units}
    return Question(doubt, answer)


def _name(column: Any) -> str:
    return column if isinstance(column, str) else "the values given"
