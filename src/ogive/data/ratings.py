"""Responses with raters, in which each pair of a task and a rater is an item, such as essay/Ann."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ogive.common.arrays import Integers, Mask
from ogive.common.questions import Question
from ogive.data.layouts.cells import Scripts
from ogive.data.responses import Choices, ItemInfo, Responses, index_type, merged
from ogive.errors import listing
from ogive.roles.names import NO

RATED = "rated"
"""The attribute that says whether a task's marks depend on who gave them."""

# So many scripts on which raters never differ were marked once and copied.
_SURELY_COPIED = 20


def folded(data: Responses, scripts: Scripts) -> Responses:
    """From a row for each script that a rater marked to one for each person."""
    rows, n_persons, count = data.owners, len(data.person_columns), len(scripts.raters) + 1
    marks = pd.DataFrame({"person": scripts.person[rows], "task": data.item_index.astype(int)})
    marks = marks.assign(rater=scripts.rater[rows], score=data.scores)
    cells = marks["person"] * data.n_items + marks["task"]
    if (blank := data.unanswered) is not None:
        is_blank = np.isin(rows * data.n_items + data.item_index, _cells(blank))
        # A rater leaves blank what another marks; and a task that was left out had no rater.
        marks.loc[is_blank, "rater"] = -1
        marks = marks[~is_blank | ~(cells.isin(cells[~is_blank]) | cells.duplicated())]
    is_rated = _are_rated(marks, data.items, data.from_long_table)
    marks.loc[~is_rated[marks["task"]], "rater"] = -1
    copies = marks.duplicated()
    twice, marks = (copies & (marks["rater"] >= 0)).sum(), marks[~copies]
    again = marks.duplicated(
        ["person", "task", "rater"], "last" if scripts.attempt == "last" else "first"
    )
    if again.any() and scripts.attempt not in ("first", "last"):
        person, task, rater, _ = marks[again].iloc[0]
        raise Question(
            f"Person {np.asarray(data.ids)[person]} has two different marks for"
            f" {data.item_names[task]} from {(*scripts.raters, 'no rater')[rater]}. Correct one, or"
            " let the first or the last count.",
            {"attempt": "last"},
        )
    marks = marks[~again].sort_values(["person", "task", "rater"])
    keys, lacking = marks["task"] * count + marks["rater"] + 1, np.flatnonzero(~is_rated) * count
    pairs = np.union1d(keys, lacking)
    tasks = [_described(*pair) for pair in zip(data.items, is_rated, strict=True)]
    items = [_pair(tasks[k // count], ("", *scripts.raters)[k % count]) for k in pairs.tolist()]
    # A Scale that has been given pairs lists them too.
    position = {item.name: (k, item) for k, item in enumerate(items) if not item.rater}
    position |= {item.name: (k, item) for k, item in enumerate(items) if item.rater}
    kept = np.sort([k for k, _ in position.values()])
    counts = {
        "Marks that were entered twice, and count once": twice,
        f"Marks that give way to the {scripts.attempt} from the same rater": again.sum(),
        "Marks without a rater, which count in scores as an average rater's, and are not"
        " calibrated": (is_rated[marks["task"]] & (marks["rater"] < 0)).sum(),
    }
    rated, unrated = (listing(np.array(data.item_names)[is_rated == yes]) for yes in (True, False))
    remarks = [
        f"{len(scripts.raters):,} raters marked {rated or 'no item'}."
        + f" Without a rater: {unrated}. An item sheet's column {RATED} (yes, no) overrides this."
        * bool(unrated),
        *(f"{what}: {n:,}." for what, n in counts.items() if n),
    ]
    gaps = n_persons * len(np.unique(data.item_index)) - cells.nunique()
    credit = {
        name: pd.Series(points).groupby(scripts.person).max().to_numpy()
        for name, points in data.credit.items()
    }
    return replace(
        data,
        starts=np.searchsorted(marks["person"], np.arange(n_persons + 1)),
        item_index=np.searchsorted(pairs[kept], keys).astype(index_type(len(kept))),
        scores=marks["score"].to_numpy(copy=True),
        items=tuple(items[k] for k in kept),
        choices=data.choices and Choices(data.choices.chosen[marks.index], data.choices.labels),
        missing={**data.missing, "blank": min(data.missing["blank"], gaps)},
        unanswered=None,
        credit=credit,
        remarks=(*data.remarks, *remarks),
    )


def _are_rated(marks: pd.DataFrame, items: tuple[ItemInfo, ...], is_long: bool) -> Mask:
    """A wide table has a rater beside every column, also beside those that a machine marked."""
    task, has_rater = marks["task"].to_numpy(), marks["rater"] >= 0

    def count(which: "pd.Series[bool]") -> Integers:
        return np.bincount(task[which], minlength=len(items))

    found: Mask = count(has_rater) > count(~has_rater & (marks["score"] > 0))
    possible = count(has_rater) > 0
    if not is_long:
        second, copies = (count(marks.duplicated(["person", "task", *s])) for s in ([], ["score"]))
        has_points = count(marks["score"] > 1) > 0
        is_open = has_points | ~has_points.any() | [item.type == "CR" for item in items]
        found &= (second > copies) | (is_open & (copies < _SURELY_COPIED))
    for k, item in enumerate(items):
        said = str(dict(item.attributes).get(RATED, "")).casefold().removesuffix(".0")
        found[k] = said not in NO if said else found[k] and not (item.key or item.type == "MC")
    return found & possible


def _described(task: ItemInfo, is_rated: bool) -> ItemInfo:
    said = ((RATED, "yes" if is_rated else "no"),)
    kind = task.type or ("CR" if is_rated else None)
    return task._replace(type=kind, attributes=merged(said, task.attributes))


def _pair(task: ItemInfo, rater: str) -> ItemInfo:
    return (
        task._replace(name=f"{task.name}/{rater}", task=task.name, rater=rater) if rater else task
    )


def _cells(data: Responses) -> Integers:
    return data.owners * data.n_items + data.item_index


def by_task(data: Responses, every_mark: bool = False) -> Responses:
    """With the tasks as items, and each script's first mark. Only tallies can take `every_mark`."""
    index, names = pd.factorize(np.array([item.task or item.name for item in data.items], object))
    tasks = {item.task or item.name: item for item in data.items}
    items = [tasks[name]._replace(name=name, task=None, rater=None) for name in names]
    data = data.recoded(index, items)
    if every_mark:
        return data
    first = np.sort(np.unique(_cells(data), return_index=True)[1])
    return replace(
        data,
        starts=np.searchsorted(first, data.starts),
        item_index=data.item_index[first],
        scores=data.scores[first],
        choices=data.choices and data.choices._replace(chosen=data.choices.chosen[first]),
        origin=None,
    )
