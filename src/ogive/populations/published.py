"""Estimates as they are published: a row for each group, and shares in percent."""

import numpy as np
import pandas as pd

from ogive.populations.statistics import SHARE, WEIGHTED_SHARE

SIGNIFICANT = 0.05


def labels_of(table: pd.DataFrame) -> list[str]:
    return table.columns[: table.columns.tolist().index("statistic")].tolist()


def header(statistic: str) -> str:
    if statistic == WEIGHTED_SHARE:
        return "weighted %"
    return "%" + statistic.removeprefix(SHARE) if statistic.startswith(SHARE) else statistic


def side_by_side(table: pd.DataFrame, tests: pd.DataFrame) -> pd.DataFrame:
    """A column for each statistic, with its `_se`, and a `_mark` for a significant test."""
    labels = labels_of(table)
    if len(tests):
        marks = np.where(tests["estimate"] > 0, "▲", "▼")
        marked = tests[[*labels, "statistic"]].assign(mark=marks)[tests["p"] < SIGNIFICANT]
        table = table.merge(marked, how="left")
    groups = table.groupby(labels or np.zeros(len(table)), sort=False)
    table = table.set_index(groups.ngroup())
    wide = table.loc[~table.index.duplicated(), [*labels, "n"]]
    for statistic, rows in table.groupby("statistic", sort=False):
        name = header(str(statistic))
        unit = 1 if name == statistic else 100
        name += "_of_values" * (name in labels)
        columns = {name: unit * rows["estimate"], f"{name}_se": unit * rows["se"]}
        wide = wide.assign(**columns, **{f"{name}_mark": rows["mark"]} if "mark" in rows else {})
    return wide.reset_index(drop=True)
