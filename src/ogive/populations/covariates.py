"""The covariates of the population model, and how each is coded."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ogive.common.arrays import Integers
from ogive.common.findings import Finding
from ogive.common.names import Names, as_list
from ogive.data.columns import as_name
from ogive.errors import OgiveError, listing
from ogive.roles import table as roles
from ogive.roles.persons import MOST_CATEGORIES, MOST_CODES
from ogive.roles.table import ColumnTable
from ogive.roles.values import amounts, tidied

_OF_LABELS = (
    roles.CATEGORY,
    roles.SAMPLE,
    roles.CLUSTER,
    roles.CLASS,
    roles.STRATUM,
    roles.FORM,
    roles.POSSIBLE_CLUSTER,
)


class Covariate(NamedTuple):
    name: str
    cells: Any
    """Numbers, with NaN for missing; or positions in `labels`, and one past them for missing."""
    labels: pd.Index | None = None
    is_ordered: bool = False
    """Whether the labels are amounts."""

    @classmethod
    def of(cls, cells: pd.Series, role: str = roles.COVARIATE) -> "Covariate":
        name, cells = str(cells.name), tidied(cells)
        if is_number := cells.dtype.kind in "iuf" and role not in _OF_LABELS:
            numbers = amounts(cells)
            if len(np.unique(numbers[:: len(cells) // 100 + 1])) > MOST_CODES + 1:
                return cls(name, numbers)
            cells = cells.mask(np.isnan(numbers))
        codes, labels = pd.factorize(cells, sort=True)
        if is_number and (len(labels) > MOST_CODES or (labels.to_numpy(float) % 1).any()):
            return cls(name, numbers)
        codes[codes < 0] = len(labels)
        return cls(name, codes.astype(np.min_scalar_type(len(labels))), labels, is_number)

    def take(self, rows: Integers) -> "Covariate":
        return self._replace(cells=self.cells[rows])

    def term(self, level: int) -> str:
        assert self.labels is not None
        if level == len(self.labels):
            return f"{self.name} missing"
        is_dummy = len(self.labels) == 2 and list(self.labels) == [0, 1]
        return self.name if is_dummy else f"{self.name}={as_name(self.labels[level])}"

    def as_number(self) -> "Covariate":
        """Itself, unless its categories are amounts."""
        if self.labels is None or not self.is_ordered:
            return self
        return Covariate(self.name, np.append(self.labels.to_numpy(float), np.nan)[self.cells])


def choose_covariates(
    table: pd.DataFrame, columns: ColumnTable, asked: Any, in_use: Collection[str]
) -> tuple[list[Covariate], list[Finding]]:
    """Those `asked` for, or with None, all that describe persons and are not `in_use`."""
    names = Names("column", map(str, table.columns))
    words = [] if asked is None else as_list(asked)
    named = {names.find(word) for word in words}
    chosen, left_out = [], dict[str, str]()
    for position in range(table.shape[1]) if asked is None else names.select(words):
        name, cells = names.names[position], table[table.columns[position]]
        role, reason, _ = columns[name]
        if role == roles.RESULT:
            left_out[name] = reason
        elif name not in named and role not in roles.COVARIATES and name not in in_use:
            left_out[name] = role.replace("_", " ")
        if name in left_out or (name in in_use and name not in named):
            continue
        covariate = Covariate.of(cells, role)
        levels = 0 if covariate.labels is None else len(covariate.labels)
        if levels > min(MOST_CATEGORIES, max(len(cells) / 3, MOST_CODES)):
            left_out[name] = "too many categories"
        elif covariate.labels is not None and np.ptp(covariate.cells) == 0:
            left_out[name] = "constant"
        else:
            chosen.append(covariate)
    if refused := [name for name, why in left_out.items() if name in named and why != "constant"]:
        raise OgiveError(
            f"{refused[0]!r} cannot be a covariate: {left_out[refused[0]]}. Leave it out of "
            "covariates= (--covariates). Schools or classes go in random_effect= (--random-effect)."
        )
    return chosen, [*_findings(chosen, left_out)]


def _findings(chosen: list[Covariate], left_out: Mapping[str, str]) -> Iterator[Finding]:
    if chosen:
        names = listing((covariate.name for covariate in chosen), 20)
        yield Finding("covariates", f"The values are conditional on {names}.")
    if left_out:
        parts = (
            f"{listing(name for name in left_out if left_out[name] == why)} ({why})"
            for why in dict.fromkeys(left_out.values())
        )
        yield Finding("not-covariates", f"Not covariates: {'; '.join(parts)}.")
