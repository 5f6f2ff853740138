"""The columns of a table of statistics, under the names that people give them."""

from collections.abc import Collection
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ogive.common.arrays import Floats, Integers, Mask
from ogive.data import headers
from ogive.data.columns import EMPTY
from ogive.data.request.attributes import item_attributes
from ogive.data.responses import Attributes
from ogive.data.tables import numbers, read_table, worksheets
from ogive.errors import OgiveError, listing
from ogive.roles import names

ONE_FORM = "form"


def _spellings(*stems: str) -> tuple[str, ...]:
    endings = ("", " correlation", " corr", " cor", " r")
    return (*(stem + ending for stem in stems for ending in endings), *(f"r {s}" for s in stems))


SITTING = {
    "form": names.FORM,
    "group": ("subgroup", "sitting", "cohort", "administration"),
}
CORRELATIONS = {
    "rit": (
        *_spellings("item total", "uncorrected item total", "item test"),
        "raw_r",
        "point_biserial_of_correct",
    ),
    "rir": (
        *_spellings("item rest", "corrected item total", "item total corrected", "item remainder"),
        *_spellings("corrected point biserial", "rest", "drop", "corrected"),
        *("rit_corrected", "corrected_rit", "citc"),
    ),
    "rbis": (*_spellings("biserial", "bis", "item total biserial"), "rb"),
    "rbis_rest": (*_spellings("corrected biserial", "item rest biserial"), "rbis_corrected"),
}
_PERCENT = ("percent_correct", "percentage_correct", "pct_correct", "percent", "percentage", "pct")
STATISTICS = {
    **SITTING,
    "item": names.ITEM,
    "type": names.TYPE,
    "year": (),
    "n": (
        *("examinees", "n_examinees", "students", "candidates", "persons", "sample_size", "count"),
        "answered_student_count",
    ),
    "p": (
        *("p_value", "p_val", "proportion_correct", "prop_correct", "p_correct", *_PERCENT),
        *("facility", "facility_index", "correct_student_ratio", "correct"),
        *("item_difficulty", "difficulty", "difficulty_index"),
    ),
    **CORRELATIONS,
    # These do not say whether the total includes the item.
    "r": (*_spellings("point biserial", "pbis", "pb", "ptbis"), "correlation", "discrimination"),
    "sd": ("total_sd", "sd_total", "test_sd", "form_sd"),
    "options": names.OPTIONS,
    "position": ("item_position", "order"),
    "omit": ("leave_out",),
    "status": ("item_status",),
}
PAIRS = {**SITTING, "item1": ("item_a",), "item2": ("item_b",), "covariance": ("cov",)}
_TEXT = ("form", "group", "year", "item", "type", "item1", "item2", "omit", "status")


def _one_table(
    source: Any, synonyms: headers.Synonyms, required: Collection[str], text: list[str]
) -> pd.DataFrame:
    """A workbook may have a worksheet for each form or year. One that lists no items is neither."""
    tables, spelling = [], dict[str, Any]()
    for sheet in worksheets(source):
        table = read_table(f"{source}#{sheet}", text=text)
        found = headers.match_headers(table.columns, synonyms)
        if found.keys() & {"item", "item1"}:
            headers.standardised(table, synonyms, required, f"worksheet {sheet!r}")
            table = table.rename(columns={h: spelling.setdefault(n, h) for n, h in found.items()})
            label = "year" if found.keys() & SITTING else "form"
            added = {} if label in found else {spelling.setdefault(label, label): sheet}
            tables.append(table.assign(**added))
    return pd.concat(tables, ignore_index=True) if tables else read_table(source, text=text)


def _distinct(*columns: NDArray[Any]) -> int:
    return len(set(zip(*columns, strict=True)))


class StatisticsRows:
    """A table's known columns, with the rows of each sitting together and in the form's order."""

    def __init__(
        self, source: Any, synonyms: headers.Synonyms, required: Collection[str], what: str
    ) -> None:
        text = [word for name in _TEXT if name in synonyms for word in (name, *synonyms[name])]
        self._table, self._what = _one_table(source, synonyms, required, text), what
        self.headers = headers.match_headers(self._table.columns, synonyms)
        if not self.headers.keys() >= set(required):
            headers.standardised(self._table, synonyms, required, what)
        if self._table.empty:
            raise OgiveError(f"The {what} has no rows under its header. Add them.")
        self._order = np.arange(len(self._table))
        forms, groups = self._sitting_labels()
        sitting, self.names = pd.factorize(groups)
        position = self.numbers("position") if "position" in self else np.zeros(len(sitting))
        self.forms = forms[np.unique(sitting, return_index=True)[1]]
        self._order = np.lexsort((position, sitting))
        self.sitting = sitting[self._order]

    def _sitting_labels(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each row's form, and a name that its sitting alone has."""
        given = [self.labels(name) for name in SITTING if name in self]
        if "year" in self and self._years_are_sittings(given):
            given.append(self.labels("year"))
        given = given or [np.full(len(self._order), ONE_FORM, dtype=object)]
        is_enough = _distinct(given[-1]) == _distinct(*given)
        return given[0], given[-1] if is_enough else reduce(lambda a, b: a + "/" + b, given)

    def _years_are_sittings(self, given: list[NDArray[Any]]) -> bool:
        """A year may also be that in which an item was written. Then it changes nothing."""
        item, n, year = self.labels("item"), np.nan_to_num(self.numbers("n")), self.words("year")
        n_follows = _distinct(*given, year) == _distinct(*given, year, n)
        n_varies = _distinct(*given, n) > _distinct(*given, np.zeros(len(n)))
        return _distinct(*given, item) < _distinct(*given, item, year) or (n_follows and n_varies)

    def __contains__(self, name: str) -> bool:
        return name in self.headers

    @property
    def all_headers(self) -> str:
        return listing(self._table.columns, 12)

    def words(self, name: str) -> NDArray[Any]:
        """With "" for a blank."""
        return self._table[self.headers[name]].to_numpy(object, na_value="")[self._order]

    def labels(self, name: str) -> NDArray[Any]:
        words = self.words(name)
        if len(blank := self._order[words == ""]):
            raise OgiveError(
                f"The column {self.headers[name]!r} is empty in row {listing(blank + 1)} under the "
                "header. Fill it in on every row, and delete rows that hold no item."
            )
        return words

    def numbers(self, name: str, needed: Mask | None = None) -> Floats:
        """Rows that are not `needed` may hold anything, and come as NaN."""
        return self._numbers(self._table[self.headers[name]], needed)

    def _numbers(self, cells: pd.Series, needed: Mask | None) -> Floats:
        if needed is not None and not needed.all():
            cells = cells.where(needed[np.argsort(self._order)])
        return numbers(cells, self._what)[self._order]

    def numbers_and_signs(self, name: str, needed: Mask | None = None) -> tuple[Floats, Mask]:
        """As `numbers`, for cells that may end in a percent sign; and which of them do."""
        cells = self._table[self.headers[name]]
        marked = np.zeros(len(cells), bool)
        if not pd.api.types.is_numeric_dtype(cells):
            marked = cells.astype("string").str.endswith("%", na=False).to_numpy(bool)
            cells = cells.astype("string").str.rstrip("% ")
        return self._numbers(cells, needed), marked[self._order]

    def attributes(self, item: Integers) -> list[Attributes]:
        """From the other columns of text, but for those in which an item's rows disagree."""
        columns, count = {}, item.max() + 1
        for header in (h for h in self._table.columns.tolist() if h not in self.headers.values()):
            if not pd.api.types.is_numeric_dtype(cells := self._table[header]):
                words = cells.astype("string").to_numpy(object, na_value="")[self._order]
                said, filled = np.full(count, "", object), ~np.isin(words, [*EMPTY, ""])
                said[item[filled]] = words[filled]
                if (said[item] == words)[filled].all():
                    columns[str(header)] = said.tolist()
        return item_attributes(columns, count) if columns else [()] * count

    def examinees(self) -> Floats:
        n = self.within("n", self.numbers("n"), 5, 1e15, "the number of examinees")
        # 2.500 may be a way to write 2500.
        if len(odd := np.flatnonzero((n % 1 > 0) & (n < 1000))):
            raise OgiveError(
                f"n is {n[odd[0]]:g} for {self.place(odd[0])}. Give the number of examinees as a "
                "whole number, without a thousands separator."
            )
        return n

    def within(
        self, name: str, values: Floats, low: float, high: float | Floats, meaning: str
    ) -> Floats:
        """The values of a column, all of which are present and in range."""
        if len(wrong := np.flatnonzero(~((values >= low) & (values <= high)))):
            value, top = values[wrong[0]], np.max(high)
            more = f" (and {len(wrong) - 1:,} more rows are at fault)" if len(wrong) > 1 else ""
            span = f"{low:g} or more" if top > 100 else f"from {low:g} to {top:g}"
            raise OgiveError(
                f"{self.headers[name]} is {'empty' if np.isnan(value) else f'{value:g}'} for "
                f"{self.place(wrong[0])}{more}. Give {meaning}, {span}."
            )
        return values

    def place(self, row: int | np.integer[Any]) -> str:
        return f"item {self.words('item')[row]} in {self.names[self.sitting[row]]}"

    def proportions(self, percent: bool | None) -> Floats:
        """p from 0 to 1. Cells such as 45% say what they are; of the rest, all or none are."""
        p, marked = self.numbers_and_signs("p")
        if percent is None:
            percent = self._are_percentages(np.where(marked, np.nan, p))
        if percent and len(small := self.names[np.bincount(self.sitting, p > 1.0) == 0]):
            raise OgiveError(
                f"p is taken as a percentage, but none in {listing(small)} is over 1. "
                "Write every form from 0 to 1, or every form from 0 to 100."
            )
        top = np.where(marked | percent, 100.0, 1.0)
        meaning = "the percentage correct" if percent else "the proportion correct"
        return self.within("p", p, 0.0, top, meaning) / top

    def _are_percentages(self, p: Floats) -> bool:
        header, over, under = str(self.headers["p"]), p > 1.0, (p > 0.0) & (p <= 1.0)
        if not over.any() or "%" in header or headers.plain(header) in map(headers.plain, _PERCENT):
            return bool(over.any())
        if headers.plain(header) == "correct":
            raise OgiveError(
                f"The column {header!r} may hold numbers of people or percentages. Divide numbers "
                "by n; for percentages, say percent=True (--percent)."
            )
        if under.any():
            odd, usual = sorted((over, under), key=np.count_nonzero)
            raise OgiveError(
                f"p is {p[odd][0]:g} for {self.place(odd.argmax())}, but other rows hold "
                f"{'percentages' if usual is over else 'proportions'}, such as {p[usual][0]:g}. "
                "Write them all from 0 to 1, or all from 0 to 100 and say so with percent=True "
                "(--percent)."
            )
        return True
