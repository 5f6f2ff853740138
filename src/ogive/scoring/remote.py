"""Scoring a folder of files on a Dask cluster. Only the Scale and the scores travel."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

import pandas as pd
from pandas.api.types import union_categoricals

from ogive.common.cluster import connect
from ogive.common.names import Names
from ogive.common.progress import progress
from ogive.data.remote import read_on_workers, shared, submit
from ogive.data.responses import Responses
from ogive.scale import Scale
from ogive.scoring.checking import check_answers, warn
from ogive.scoring.direction import theta_against_sum
from ogive.scoring.inputs import read_answers

_Found = TypeVar("_Found")


def score_on_cluster(
    scorer: Callable[..., pd.DataFrame],
    scale: Scale,
    source: Any,
    scheduler: str,
    reading: Mapping[str, Any],
) -> pd.DataFrame:
    """`scorer(responses, longest=…)` for each file, as one table in the order of the files."""
    # A file need not hold the reference group.
    keywords = {key: value for key, value in reading.items() if key != "reference"}
    allow_mismatch = bool(keywords.pop("allow_mismatch", False))
    with connect(scheduler) as client:
        parts = read_on_workers(client, source, partial(read_answers, scale, True), keywords)
        check = shared(client, partial(check_answers, scale, allow_mismatch=allow_mismatch))
        checked = client.gather([submit(client, _apply, check, part) for part in parts])
        for finding in theta_against_sum(scale) + next(filter(None, checked), []):
            warn(finding)
        longest = max(client.gather([submit(client, _longest_test, part) for part in parts]))
        task = shared(client, partial(scorer, longest=longest))
        futures, tables = [submit(client, _apply, task, part) for part in parts], []
        with progress("Scoring files", len(futures)) as advance:
            for future in futures:
                tables.append(future.result())
                advance()
    return _joined(tables, reading.get("reference"))


def _longest_test(data: Responses) -> int:
    return int((data.scoring or data).n_answers.max(initial=0))


def _apply(task: Callable[[Responses], _Found], data: Responses) -> _Found:
    return task(data)


def _joined(tables: list[pd.DataFrame], reference: object) -> pd.DataFrame:
    persons = pd.concat(tables, ignore_index=True)
    if "group" in persons:
        groups = union_categoricals([table["group"] for table in tables])
        first = None if reference is None else Names("group", groups.categories).one(reference)
        order = sorted(groups.categories, key=lambda name: name != first)
        persons["group"] = groups.reorder_categories(order)
    return persons
