"""Results about people are records. Only new results of the same people may take their place."""

import json
import re
from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np
import pandas as pd

from ogive.errors import OgiveError, listing

ROLL = ".ogive-{}.csv"
"""Beside a kind of result of one sitting: who sat it, and what some of them answered."""

_SAMPLED = 100
# Of the agreement that is possible beyond chance. One class on two tests has about a fifth.
_SAME_ANSWERS = 2 / 3
_TABLES = {"persons.csv", "person_fit.csv", "shares.csv", "adapted.csv", "plausible_values.csv"}
_TABLES |= {"grades.csv"}
_SCORES = ("sum_score", "theta", r"(.+_)?pv\d+")
# What a table of persons can begin with, where they have no IDs.
_NO_ID = re.compile("|".join((*_SCORES, "group", "n", "weight", "frequency")))


def roll_of(names: pd.Series, answers_of: Callable[[int], dict[str, str]]) -> pd.DataFrame:
    """Answers are those of the first rows, and of some who are chosen again in any order."""
    roll = pd.DataFrame({"id": names.to_numpy(object), "answers": ""})
    by_name = np.argsort(pd.util.hash_array(roll["id"].to_numpy(object), categorize=False))
    rows = np.union1d(by_name[:_SAMPLED], roll.index[:_SAMPLED])
    roll.loc[rows, "answers"] = [json.dumps(answers_of(row)) for row in rows]
    return roll


def refuse_other_people(folder: Path, outgoing: Collection[str], new: Path, roll: str) -> None:
    """Of the files that would leave `folder`, for those in `new`."""
    if roll in outgoing:
        # A roll that was left behind by whoever deleted its result protects nothing.
        files = sorted(set(outgoing) - {roll}, key=lambda name: ("/" in name, name))
        loss = files and _other_sitting(_read_roll(folder / roll), _read_roll(new / roll))
        losses = [f"holds results ({listing(files, 3)}) {loss}" if loss else None]
    else:
        tables = {name: _persons(folder / name) for name in _TABLES.intersection(outgoing)}
        tables = {name: persons for name, persons in tables.items() if len(persons)}
        # One table stands in for another that this run does without.
        others = [name for name in sorted(_TABLES) if (new / name).exists()]
        successors = {name: name if name in others else [*others, name][0] for name in tables}
        losses = [_loss(name, tables[name], _persons(new / successors[name])) for name in tables]
    if loss := next(filter(None, losses), None):
        raise OgiveError(
            f"{folder} {loss}. Their results would be lost. Choose another folder, or delete the"
            " earlier results if they are no longer needed."
        )


def _read_roll(path: Path) -> pd.Series:
    roll = pd.read_csv(path, dtype=str, keep_default_na=False)
    # Namesakes cannot be told apart, so their answers show nothing.
    answers = roll["answers"].mask(roll["id"].duplicated(keep=False), "").set_axis(roll["id"])
    return answers[~answers.index.duplicated()]


def _other_sitting(before: pd.Series, now: pd.Series) -> str | None:
    if absent := _absent(before.index, now.index):
        return absent
    both = pd.concat([before, now.reindex(before.index)], axis=1)
    both = both[(both != "").all(axis=1)]
    old, new = (pd.DataFrame([*map(json.loads, texts)]) for _, texts in both.items())
    old, new = old.align(new, join="inner")
    if not (is_common := old.notna() & new.notna()).any(axis=None):
        return "of other questions" if old.columns.empty and len(both) else None
    # By chance, two answers to an item agree as often as those of any two people do.
    shares = (old[i].value_counts(True).mul(new[i].value_counts(True)).sum() for i in old)
    chance = np.average([*shares], weights=is_common.sum())
    same = (old == new).to_numpy(bool)[is_common].mean()
    is_same = same == 1 or same - chance > _SAME_ANSWERS * (1 - chance)
    return None if is_same else "of another test or sitting: the answers differ"


def _absent(before: pd.Index, now: pd.Index) -> str | None:
    absent = before[~before.isin(now)]
    who = f" ({listing(absent, 3)})" if absent.dtype.kind != "i" else ""
    return f"of people who are not in this run: {len(absent):,}{who}" if len(absent) else None


def _loss(name: str, before: pd.DataFrame, now: pd.DataFrame) -> str | None:
    holds = f"holds {name}, with results"
    is_named = before.index.dtype.kind != "i"
    if not (is_named and now.index.dtype.kind != "i"):
        before, now = before.reset_index(drop=True), now.reset_index(drop=True)
    if absent := _absent(before.index, now.index):
        return f"{holds} {absent}"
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
