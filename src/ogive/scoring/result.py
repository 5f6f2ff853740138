"""Everything that one run of `ogive score` delivers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ogive.common.display import InFull, Section
from ogive.common.results import Result
from ogive.common.version import __version__
from ogive.scoring.information import STANDARD_ABILITIES

_SHOWN_PERSONS = 10
_TITLES = {
    "reliability": "Reliability of EAP scores",
    "group_means": "Group means from the plausible values",
    "sum_scores": "From sum score to ability",
    "information": "Test information",
}


@dataclass(frozen=True, repr=False, eq=False)
class Scores(Result):
    settings: dict[str, Any]
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """By the name of the file, without its ending."""
    notes: list[str] = field(default_factory=list)

    def sections(self) -> Iterable[Section]:
        yield from self.notes
        if (persons := self.tables.get("persons")) is not None:
            yield from _unscored(persons)
        for name, title in _TITLES.items():
            if (table := self.tables.get(name)) is not None:
                shown = table.index % len(STANDARD_ABILITIES) % 5 == 0
                yield InFull(title, table[shown] if name == "information" else table)
        # A glimpse of the persons would push aside any table that was asked for.
        if persons is not None and {*self.tables} & {*_TITLES} <= {"reliability"}:
            first, method = persons.head(_SHOWN_PERSONS), self.settings["method"].upper()
            rest = f", the first {len(first)}" if len(first) < len(persons) else ""
            yield f"{method} scores of {len(persons):,} persons{rest}", first

    def files(self) -> Mapping[str, Any]:
        # Not summary.json: scores are often written beside the fit that they come from.
        summary = {"settings": self.settings, "notes": self.notes, "version": __version__}
        return {f"{name}.csv": table for name, table in self.tables.items()} | {
            "scoring.json": summary
        }


def _unscored(persons: pd.DataFrame) -> Iterable[Section]:
    counts = persons["flag"].value_counts()
    if counts["no answers"]:
        yield f"Without answers, and so without a score: {counts['no answers']:,}."
    if counts["infinite"]:
        yield (
            f"Infinite estimates: {counts['infinite']:,}. Their likelihood has no finite peak, as "
            "with a perfect score. --method wle gives everyone a finite score."
        )
