"""A table of parameters as it was written: which column is what, and that none is lost."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats
from ogive.common.names import Names
from ogive.data import headers
from ogive.data.columns import EMPTY, as_arrow, as_name, unguarded
from ogive.data.request.attributes import item_attributes
from ogive.data.responses import Attributes
from ogive.data.tables import load_table, numbers
from ogive.data.worth import OF_MARKING
from ogive.errors import OgiveError, listing
from ogive.roles import names
from ogive.roles.names import plain
from ogive.scale.entries import MODELLED_PASSAGE, NAMED_BY_POSITION, PASSAGE_VARIANCE

# R writes its row names under an empty header.
_ROW_NAMES = ("", "Unnamed: 0")
_OF_PASSAGES = (PASSAGE_VARIANCE, MODELLED_PASSAGE)
_SUMMARY_ROWS = ("total", "totals", "mean", "average", "sd", "psd", "ssd")
ITEM_COLUMNS = {
    "item": (*names.ITEM, "items", "item_label", "id", "label", *_ROW_NAMES),
    "model": ("item_model", "irt_model"),
    "type": names.TYPE,
    "options": names.OPTIONS,
    **dict.fromkeys(("group", "n", "full_credit", "left_out"), ()),
}

# The patterns below are for headers without case or punctuation.
_PARAMETER = (
    r"[a-dgu]\d*|(ak|cb|tau|step|thresh(old)?|cat)\d+"
    r"|(logit|log)?(slope|discr|diff|intercept|guess|slip|asym|thresh|location|alpha|beta|gamma"
    r"|delta|lambda|loading|upper|lower|easiness|scaling|chance|origin|measure|xsi)[a-z]*\d*"
)
# What a calibration says about its estimates, which is no part of a curve.
_STATISTIC = re.compile(
    rf"({_PARAMETER}|pi)(se|stderr(or)?|low|high)|(se|stderr(or)?)({_PARAMETER}|pi|\d+)?"
    r"|sittings|(in|out)fit[a-z]*|rmsd"
)
_BRACKETED_ERROR = r"(?<=\d)\s*\([\d.,\s]+\)$"


@dataclass(frozen=True)
class ParameterTable:
    """Columns under their headers. Where a cell is text, it is kept as it was written."""

    words: Mapping[str, list[str]]
    values: Mapping[str, pd.Series]
    """The same columns, as numbers where they are numbers."""
    names: Any
    """One for each row."""
    by_position: bool = False
    """Whether the names are no more than the rows' numbers."""
    consulted: set[str] = field(default_factory=set)
    """The headers whose numbers were asked for."""

    @classmethod
    def load(cls, source: Any) -> "ParameterTable":
        table = load_table(source, None, lambda _: True).tidied()
        headers.refuse_repeated_headers(table.headers, table.name)
        words, values = {}, {}
        for k, header in enumerate(table.headers):
            header = header or ("" if k == 0 else f"Unnamed: {k}")
            cells = as_arrow(table.columns[k]).to_pylist()
            words[header] = [unguarded(as_name(cell)) for cell in cells]
            values[header] = table.series(k)
        return cls(words, values, np.arange(table.n_rows))

    def __contains__(self, header: str) -> bool:
        return header in self.words

    def renamed(self, new: Mapping[str, str]) -> "ParameterTable":
        spellings: dict[str, str] = {}
        for header in self.words:
            name = new.get(header, header)
            if spellings.setdefault(name, header) != header:
                raise OgiveError(
                    f"The columns {spellings[name]!r} and {header!r} both mean {name!r}. Keep one."
                )
        return replace(
            self,
            words={name: self.words[header] for name, header in spellings.items()},
            values={name: self.values[header] for name, header in spellings.items()},
        )

    def rows(self, kept: Any) -> "ParameterTable":
        positions = np.flatnonzero(kept)
        return ParameterTable(
            {header: [cells[k] for k in positions] for header, cells in self.words.items()},
            {header: cells.iloc[positions] for header, cells in self.values.items()},
            self.names[positions],
        )

    def named(self, what: str, columns: headers.Synonyms) -> "ParameterTable":
        """With `columns` under their own headers, and a name for each row."""
        found = headers.match_headers(self.words, columns)
        table = self.renamed({str(header): name for name, header in found.items()})
        count = len(self.names)
        names = table.words.get(what, [f"{what}{row + 1}" for row in range(count)])
        if not names:
            raise OgiveError(f"The table lists no {what}s.")
        if "" in names:
            raise OgiveError(f"A row of the table has no {what} name. Name it or remove it.")
        if what == "item" and plain(names[-1]) in _SUMMARY_ROWS:
            raise OgiveError(f"The table's last row, {names[-1]!r}, is no item. Delete it.")
        counted = [[str(row + first) for row in range(count)] for first in (0, 1)]
        by_position = what not in found or (found[what] in _ROW_NAMES and names in counted)
        return replace(table, names=np.array(names, object), by_position=by_position)

    def text(self, header: str) -> list[str | None]:
        """A column's cells, with None for an empty one."""
        cells = self.words.get(header, [""] * len(self.names))
        return [None if word.upper() in EMPTY else word for word in cells]

    def groups(self, header: str = "group") -> list[str | None]:
        """A column of groups, one of which may be called NA."""
        cells = self.words.get(header, [])
        freed = {name for name, word in zip(self.names, cells, strict=False) if word != "NA"}
        # R writes NA for an empty cell: then none is empty, and some item has no other version.
        is_name = "" in cells or freed >= set(self.names)
        pairs = zip(cells or self.text(header), self.text(header), strict=True)
        return [word if is_name and word == "NA" else other for word, other in pairs]

    def numbers(self, header: str) -> Floats:
        """A column's numbers, with NaN for an empty cell."""
        if header not in self:
            return np.full(len(self.names), np.nan)
        self.consulted.add(header)
        cells = self.values[header]
        if cells.dtype.kind not in "biuf":
            # Papers print a true minus sign, and the standard error in brackets.
            cells = cells.replace({"−": "-", _BRACKETED_ERROR: ""}, regex=True)
        return numbers(cells)

    def numbered(self, stem: str, ending: str = "") -> Floats:
        """The columns stem1, stem2, … as rows × columns."""
        found = (re.fullmatch(rf"{stem}(\d\d?){ending}", header) for header in self.words)
        last = max((int(match[1]) for match in found if match), default=0)
        columns = [self.numbers(f"{stem}{point}{ending}") for point in range(1, last + 1)]
        return np.array(columns).reshape(last, len(self.names)).T

    def without(self, selectors: object) -> tuple["ParameterTable", dict[str, list[str]]]:
        """The table less some columns, and their cells."""
        known = Names("column", self.words)
        taken = {known.names[k]: self.words[known.names[k]] for k in known.select(selectors)}
        words = {header: cells for header, cells in self.words.items() if header not in taken}
        return replace(self, words=words), taken

    def attributes(
        self, used: Collection[str], declared: Mapping[str, list[str]], complete: bool
    ) -> list[Attributes]:
        """Each item's cells in the `declared` columns, and in others that are not `used`.

        A column that could be part of the curves is refused, unless they are known as `complete`.
        """
        others = {
            header: cells
            for header, cells in self.words.items()
            if header not in used and any(self.text(header)) and not self._is_statistic(header)
        }
        unknown = [
            header for header in others if header not in (*_ROW_NAMES, *OF_MARKING, *_OF_PASSAGES)
        ]
        if not complete and (lost := [h for h in unknown if self._could_be_parameter(h)]):
            raise OgiveError(
                f"The table's {_columns(lost)} could hold parameters, which would be lost. Use the"
                " headers of a convention (convention=, --from), such as ogive's slope, difficulty,"
                f" guess, slip and step1. {_keep(lost)}"
            )
        if self.by_position and (lost := [h for h in unknown if self._could_be_names(h)]):
            raise OgiveError(
                f"The table has no column 'item', and its {_columns(lost)} could hold the items'"
                f" names. Head the names 'item'. {_keep(lost)}"
            )
        cells = {
            header: ["" if word.upper() in EMPTY else word for word in words]
            for header, words in (others | dict(declared)).items()
        }
        found = item_attributes(cells, len(self.names))
        return [(*each, NAMED_BY_POSITION) for each in found] if self.by_position else found

    def _mostly_numbers(self, header: str) -> Floats:
        """A column's numbers, or none if it is mostly text."""
        words = pd.Series(self.text(header), dtype="string").dropna()
        words = words.replace({"−": "-", ",": ".", _BRACKETED_ERROR: ""}, regex=True)
        values = pd.to_numeric(words, errors="coerce").dropna().to_numpy(float)
        return values if 2 * len(values) > len(words) else values[:0]

    def _is_statistic(self, header: str) -> bool:
        return bool(_STATISTIC.fullmatch(plain(header)) and self._mostly_numbers(header).size)

    def _could_be_parameter(self, header: str) -> bool:
        values, usual = self._mostly_numbers(header), re.fullmatch(_PARAMETER, plain(header))
        return bool(values.size and (usual or (values != values.round()).any()))

    def _could_be_names(self, header: str) -> bool:
        return len(set(self.words[header]) - {""}) == len(self.names)


def _columns(names: list[str]) -> str:
    return f"column{'s' * (len(names) > 1)} {listing(map(repr, names))}"


def _keep(names: list[str]) -> str:
    how = headers.option("attributes", ",".join(names))
    return f"To keep a column as a description of the items, say so ({how})."
