"""Results about people are records. Only new results of the same people may take their place."""

import json
import math
import re
from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np
import pandas as pd

from ogive.common.arrays import Integers
from ogive.errors import OgiveError, listing

ROLL = ".ogive-{}.csv"
"""Beside a kind of result of one sitting: who sat it, and a digest of their answers."""

_SAMPLED, _SUMS = 200, 64
# Of the agreement that is possible beyond chance. One class on two tests has about a fifth.
_SAME_ANSWERS = 2 / 3
_TABLES = {"persons.csv", "person_fit.csv", "shares.csv", "adapted.csv", "plausible_values.csv"}
_TABLES |= {"grades.csv"}
_SCORES = ("sum_score", "theta", r"(.+_)?pv\d+")
# What a table of persons can begin with, where they have no IDs.
_NO_ID = re.compile("|".join((*_SCORES, "group", "n", "weight", "frequency")))


def roll_of(names: pd.Series, answers_of: Callable[[Integers], pd.DataFrame]) -> pd.DataFrame:
    """The IDs, and in the first row the digest. `answers_of` gives some rows' person, item, answer.

    Each answer adds 1 or −1 to one of a few sums, as its hash says. The squared distance between
    two digests then estimates how many answers differ, and no answer can be read from either.
    """
    ids = names.astype(str).to_numpy(object)
    step = 16 ** int(math.log(max(len(ids) / _SAMPLED, 1), 16))
    answers = answers_of(np.flatnonzero(pd.util.hash_array(ids) % step == 0))
    hashes = pd.util.hash_pandas_object(answers.assign(person=ids[answers["person"]]), index=False)
    signs = 1.0 - 2.0 * (hashes // _SUMS % 2)
    counts = answers.groupby(["item", "answer"]).size()
    agreeing = (counts**2 / counts.groupby(level=0).transform("sum")).sum()
    digest = {
        "answers": len(answers),
        "by_chance": 2 * (len(answers) - float(agreeing)),
        "sums": np.bincount((hashes % _SUMS).astype(int), signs, _SUMS).tolist(),
    }
    return pd.DataFrame({"id": ids, "digest": [json.dumps(digest), *[""] * (len(ids) - 1)]})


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


def _read_roll(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def _other_sitting(before: pd.DataFrame, now: pd.DataFrame) -> str | None:
    if absent := _absent(pd.Index(before["id"]).unique(), pd.Index(now["id"])):
        return absent
    old, new = (json.loads(roll["digest"].iloc[0]) for roll in (before, now))
    # Late scripts and dropped items add or remove answers, and change none.
    added = abs(new["answers"] - old["answers"])
    changed = math.dist(old["sums"], new["sums"]) ** 2 - 1.4 * added
    is_same = changed <= (1 - _SAME_ANSWERS) * min(old["by_chance"], new["by_chance"])
    return None if is_same else "of another test or sitting, with other questions or answers"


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
