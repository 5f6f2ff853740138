"""The table that `estimate` is given, with a row for each person and a role for each column."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats, Mask
from ogive.common.names import Names
from ogive.common.questions import Question
from ogive.data.columns import as_name
from ogive.data.tables import numbers
from ogive.errors import OgiveError, listing
from ogive.populations.trends import COLUMNS as LINK_COLUMNS
from ogive.roles import table as roles
from ogive.roles.names import PLAUSIBLE, is_named
from ogive.roles.persons import are_draws, describe, likeliest_ids
from ogive.roles.table import ColumnRole, ColumnTable, stated_roles
from ogive.roles.values import amounts, tidied

MOST_TERMS = 40

_NUMBERED = re.compile(r"(?i)(.*)pv\d+(.*)|(.*?)\d+")
# Rows under one ID are one person's if that explains this much of a value's variance.
_OF_ONE_PERSON = 0.45


@dataclass(frozen=True, eq=False)
class AnalysisTable:
    cells: pd.DataFrame
    columns: ColumnTable
    stacked: Mapping[str, Floats] = field(default_factory=dict)
    """The columns that had a row for each plausible value, as values × persons."""
    repeated: str | None = None
    """The column of IDs, if persons have several rows for another reason."""

    @classmethod
    def of(
        cls, cells: pd.DataFrame, said: Mapping[str, str], values: Any, keys: Sequence[str]
    ) -> "AnalysisTable":
        """`said` are the stated roles. IDs may start afresh in each level of the `keys`."""
        names = Names("column", cells.columns)
        known = dict.fromkeys(cells.columns, ColumnRole(roles.COVARIATE, ""))
        named = [] if values is None else [names.names[k] for k in names.select(values)]
        known |= dict.fromkeys(named, roles.stated(roles.PLAUSIBLE))
        known |= dict.fromkeys(known.keys() & LINK_COLUMNS, roles.stated(roles.IGNORED))
        table = ColumnTable(known | stated_roles(cells.columns, said, insist=True))
        free = [header for header in table.having(roles.COVARIATE) if header not in keys]
        if not table.having(roles.ID) and (found := likeliest_ids(cells, free)):
            table[found[0]] = ColumnRole(roles.ID, found[1])
        cells = cells.assign(**{key: tidied(cells[key]) for key in keys})
        whole = cls(cells, describe(cells, table))
        ids = table.first(roles.ID)
        if ids is None or cells[ids].is_unique:
            return whole
        return whole._by_person([*dict.fromkeys([ids, *keys, *whole.columns.having(roles.SAMPLE)])])

    def _by_person(self, key: list[str]) -> "AnalysisTable":
        """Plausible values may stand below one another, numbered by a column."""
        persons = self.cells.groupby(key, dropna=False, observed=True, sort=False)
        sizes, count = persons.size(), persons.ngroups
        if count == len(self.cells):
            return self
        distinct = persons.nunique()
        varying = distinct.columns[distinct.max() > 1]
        numeric = [h for h in varying if self.cells[h].dtype.kind in "iuf"]
        within = persons[numeric].var().mean() / self.cells[numeric].var()
        alike = [h for h in numeric if within[h] < 1 - _OF_ONE_PERSON]
        if not alike and len(varying):
            return self
        size = int(sizes.max())
        counters = [
            header
            for header in varying
            if self.cells[header].nunique() == size and (distinct[header] == size).all()
        ]
        if not counters or size < 3 or len(self.columns.having(roles.PLAUSIBLE)) > len(alike):
            return replace(self, repeated=key[0])
        order = np.lexsort((persons.ngroup(), pd.factorize(self.cells[counters[0]])[0]))
        stacked = {h: numbers(self.cells[h])[order].reshape(size, count) for h in alike}
        cells = self.cells.iloc[order[:count]].reset_index(drop=True)
        known = {
            h: c if c.stated or h == key[0] else ColumnRole(roles.COVARIATE, "")
            for h, c in self.columns.items()
        }
        known |= dict.fromkeys(varying, ColumnRole(roles.IGNORED, "it varies within a person"))
        known |= dict.fromkeys(alike, ColumnRole(roles.PLAUSIBLE, f"a row for each {counters[0]}"))
        return AnalysisTable(cells, describe(cells, known), stacked)

    def in_use(self, headers: Collection[str]) -> ColumnTable:
        """The roles, where these columns are variables of the analysis and so not of its design."""
        doubts = roles.POSSIBLE_WEIGHT, roles.POSSIBLE_FREQUENCY, roles.POSSIBLE_HALF
        used = (h for h in headers if self.columns[h].role in doubts)
        return ColumnTable(self.columns | dict.fromkeys(used, roles.stated(roles.COVARIATE)))

    def questions(self, has_frequency: bool, has_method: bool) -> Iterator[Question]:
        if not has_frequency and (found := self.columns.first(roles.POSSIBLE_FREQUENCY)):
            doubt = f"{found!r} may say how many people each row stands for. If not, it is 'none'."
            yield Question(doubt, {"frequency": found})
        if self.repeated and not has_method:
            doubt = (
                f"Some persons in {self.repeated!r} have several rows, which are not independent. "
                "Keep one row for each, or take each person as a cluster."
            )
            yield Question(doubt, {"cluster": self.repeated})

    def usual_values(self) -> list[str]:
        if not (found := self.columns.having(roles.PLAUSIBLE)):
            raise OgiveError(
                f"No column is like a plausible value: {listing(self.columns)}. Name them with "
                "values= (--values)."
            )
        return found

    def variables(self, selectors: Any, use: str) -> dict[str, Floats]:
        """Each as plausible values × persons, with one row for a plain column."""
        names, sets, found = Names("column", self.cells.columns), dict[str, list[str]](), {}
        chosen = [names.names[k] for k in names.select(selectors)]
        for header in chosen:
            column = self.columns[header]
            # Among predictors, q1 and q2 are two variables.
            is_set = column.role == roles.PLAUSIBLE and header not in self.stacked
            is_set &= use == "values" or is_named(PLAUSIBLE, header) or len(chosen) > 2
            if is_set and (parts := _NUMBERED.fullmatch(header)):
                stem = "".join(filter(None, parts.groups())).strip("_. ") or "pv"
            else:
                stem = "pv" if is_set and self._are_unnumbered_draws else header
            sets.setdefault(stem, []).append(header)
        for stem, headers in sets.items():
            cells, role = tidied(self.cells[headers[0]]), self.columns[headers[0]].role
            if headers[0] in self.stacked:
                found[stem] = self.stacked[stem]
            elif use == "regress" and (cells.dtype.kind not in "biuf" or role == roles.CATEGORY):
                codes, levels = pd.factorize(cells.mask(self.unanswered([stem], 1)), sort=True)
                for k, level in enumerate(levels[1 : MOST_TERMS + 2], start=1):
                    found[f"{stem}={as_name(level)}"] = np.where(codes < 0, np.nan, codes == k)[
                        None
                    ]
            else:
                rows = (pd.Series(numbers(tidied(self.cells[header]))) for header in headers)
                found[stem if len(headers) > 1 else headers[0]] = np.array([*map(amounts, rows)])
                if use != "values" and cells.nunique() == 2 and self.unanswered(headers, 1).any():
                    raise OgiveError(f"No one answered in one level of {stem!r}. Leave it out.")
        return found

    @cached_property
    def _are_unnumbered_draws(self) -> bool:
        headers = [h for h in self.columns.having(roles.PLAUSIBLE) if not _NUMBERED.fullmatch(h)]
        return are_draws([numbers(self.cells[header]) for header in headers[:5]])

    def unanswered(self, keys: Sequence[str], fewest: int) -> Mask:
        """The rows of levels that lack answers, so that their values come from the model alone."""
        if (counts := self.columns.first(roles.ANSWER_COUNT)) is None or not keys:
            return np.zeros(len(self.cells), bool)
        levels = (self.cells[counts] > 0).groupby([self.cells[key] for key in keys], observed=True)
        answered, sizes = levels.transform("sum"), levels.transform("size")
        return np.asarray((answered < max(fewest, 1)) & (answered < sizes))
