"""The table of columns: each one's role, the reason for it, and whether the user stated it."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import pandas as pd

from ogive.common.names import Names
from ogive.errors import OgiveError, listing, one_of

# Roles that a keyword of the same name states too.
ID, WEIGHT, FREQUENCY, GROUP, ITEM_GROUP = "id", "weight", "frequency", "group", "item_group"
ITEM, ITEM_COLUMN, RESPONSE_COLUMN, RATER = "item", "item_column", "response_column", "rater"
COVARIATE, CATEGORY, SAMPLE, FORM = "covariate", "category", "sample", "form"
RESULT, PLAUSIBLE, LABEL, IGNORED = "result", "plausible_value", "label", "ignored"
SURVEY_WEIGHT, REPLICATE, DESIGN = "survey_weight", "replicate", "design"
CLUSTER, CLASS, STRATUM, ZONE, HALF = "cluster", "class", "stratum", "zone", "half"
# What a verb asks about, if the answer would change its result.
POSSIBLE_WEIGHT, POSSIBLE_FREQUENCY = "possible_weight", "possible_frequency"
POSSIBLE_CLUSTER, POSSIBLE_HALF = "possible_cluster", "possible_half"
POSSIBLE_RESULT, ANSWER_COUNT = "possible_result", "answer_count"

AS_KEYWORDS = (ID, WEIGHT, FREQUENCY, GROUP, ITEM_GROUP, ITEM_COLUMN, RESPONSE_COLUMN, RATER)
COVARIATES = (
    COVARIATE,
    CATEGORY,
    SAMPLE,
    CLUSTER,
    CLASS,
    STRATUM,
    POSSIBLE_WEIGHT,
    POSSIBLE_CLUSTER,
    POSSIBLE_HALF,
)
"""Those that describe a person, and so can be conditioned on where they have no other use."""
ROLES = (
    *(ITEM, *AS_KEYWORDS, *COVARIATES, FORM, RESULT, PLAUSIBLE, LABEL, IGNORED),
    *(SURVEY_WEIGHT, REPLICATE, DESIGN, ZONE, HALF, POSSIBLE_FREQUENCY, POSSIBLE_RESULT),
    ANSWER_COUNT,
)


class ColumnRole(NamedTuple):
    role: str
    reason: str
    stated: bool = False


def stated(role: str) -> ColumnRole:
    return ColumnRole(role, "stated", True)


def role_named(word: object) -> str:
    return one_of("_".join(str(word).replace("-", " ").split()), ROLES, "role of a column")


def stated_roles(
    headers: Iterable[str], roles: Mapping[str, str], insist: bool = False
) -> dict[str, ColumnRole]:
    """From names or patterns, of which the last decides. With `insist`, each must match."""
    names, found = Names("column", headers if roles else ()), dict[str, ColumnRole]()
    for selector, role in roles.items():
        if not (positions := names.matching(selector)) and insist:
            raise OgiveError(
                f"There is no column {selector!r} to give the role {role} (columns=, --columns)."
                f" The columns are {listing(names.names, 12)}."
            )
        found |= {names.names[k]: stated(role) for k in positions}
    return found


class ColumnTable(dict[str, ColumnRole]):
    """By header, in the order of the source."""

    def having(self, *roles: str) -> list[str]:
        return [header for header, column in self.items() if column.role in roles]

    def first(self, *roles: str) -> str | None:
        """The first column of the first of these roles that has any; a stated one before others."""
        found = (sorted(self.having(role), key=lambda h: not self[h].stated) for role in roles)
        return next((headers[0] for headers in found if headers), None)

    def to_frame(self) -> pd.DataFrame:
        table = pd.DataFrame([*self.values()], columns=ColumnRole._fields)
        table.insert(0, "column", [*self])
        return table

    def files(self) -> dict[str, pd.DataFrame]:
        return {"columns.csv": self.to_frame()} if self else {}

    def __str__(self) -> str:
        headers: dict[str, list[str]] = {}
        for header, column in self.items():
            headers.setdefault(column.role, []).append(header)
        parts = (
            f"{role.replace('_', ' ')}: "
            + (f"{some[0]} … {some[-1]} ({len(some):,})" if len(some) > 8 else listing(some))
            for role, some in headers.items()
        )
        return f"Columns by role. {'; '.join(parts)}."
