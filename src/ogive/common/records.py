"""Results about people are records. Only new results of the same people may take their place."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from ogive.errors import OgiveError, listing

ROLL = ".ogive-candidates.csv"
"""Beside pages that have no table of grades: whose they are."""

_TABLES = {ROLL, "grades.csv", "persons.csv", "person_fit.csv", "shares.csv", "adapted.csv"}
_TABLES |= {"plausible_values.csv"}
_SCORES = ("sum_score", "theta", r"(.+_)?pv\d+")
# What a table of persons can begin with, where they have no IDs.
_NO_ID = re.compile("|".join((*_SCORES, "group", "n", "weight", "frequency")))


def refuse_other_people(folder: Path, outgoing: Collection[str], new: Path) -> None:
    """Of the files that would leave `folder`, for those in `new`."""
    tables = {name: _persons(folder / name) for name in _TABLES.intersection(outgoing)}
    tables = {name: persons for name, persons in tables.items() if len(persons)}
    # One table stands in for another that this run does without.
    others = [name for name in sorted(_TABLES) if (new / name).exists()]
    successors = {name: name if name in others else [*others, name][0] for name in tables}
    losses = [_loss(name, tables[name], _persons(new / successors[name])) for name in tables]
    pages = (name for name in outgoing if name.endswith(".html") and "report.html" not in name)
    if not tables and (gone := sorted(page for page in pages if not (new / page).exists())):
        losses.append(f"has pages that this run would not write again: {listing(gone, 3)}")
    if loss := next(filter(None, losses), None):
        raise OgiveError(
            f"{folder} {loss}. Their results would be lost. Choose another folder, or delete the"
            " earlier results if they are no longer needed."
        )


def _loss(name: str, before: pd.DataFrame, now: pd.DataFrame) -> str | None:
    holds = "holds pages" if name == ROLL else f"holds {name}, with results"
    is_named = before.index.dtype.kind != "i"
    if not (is_named and now.index.dtype.kind != "i"):
        before, now = before.reset_index(drop=True), now.reset_index(drop=True)
    if len(absent := before.index[~before.index.isin(now.index)]):
        who = f" ({listing(absent, 3)})" if absent.dtype.kind != "i" else ""
        return f"{holds} of people who are not in this run: {len(absent):,}{who}"
    numbers = pd.to_numeric(before.index.astype(str).str.extract(r"(\d+)$")[0]).astype(float)
    if numbers.max(skipna=False) - numbers.min() + 1 != len(numbers):
        return None
    # Any sitting can be numbered 1, 2, 3. Under another key or model, people keep their ranks.
    for score in before.columns.intersection(now.columns)[:1]:
        pair = pd.concat([before[score], now[score].reindex(before.index)], axis=1).dropna()
        beyond_chance = np.clip(4 / np.sqrt(len(pair) or 1), 0.4, 0.9)
        if np.ptp(pair.to_numpy(), axis=1).any() and not pair.corr().iloc[0, 1] > beyond_chance:
            return f"{holds} of people who have only running numbers, and quite other scores"
    return None


def _persons(path: Path) -> pd.DataFrame:
    """Their scores of each kind, by ID or else by row. Simulated people leave no records."""
    headers = [*pd.read_csv(path, nrows=0)] if path.is_file() else []
    kinds = {kind: [h for h in headers if re.fullmatch(kind, h)] for kind in _SCORES}
    if "true_theta" in headers or not any(kinds.values()):
        return pd.DataFrame()
    wanted = {headers[0]}.union(*kinds.values())
    table = pd.read_csv(path, usecols=[*wanted], dtype={headers[0]: str})
    scores = {k: table[some].apply(pd.to_numeric).mean(axis=1) for k, some in kinds.items() if some}
    persons = pd.DataFrame(scores).replace([np.inf, -np.inf], np.nan)
    if _NO_ID.fullmatch(headers[0]):
        return persons
    ids = pd.Index(table[headers[0]].fillna(""))
    return persons.set_axis(ids)[~ids.duplicated()]
