"""What the scoring verbs are given: answers, a prior and a reporting scale."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats
from ogive.data.read import read_for
from ogive.data.responses import ItemInfo, Responses
from ogive.errors import OgiveError, listing, one_of
from ogive.scale import Group, Scale, as_scale

Prior = str | tuple[float, float]
Reporting = tuple[float, float] | None


def answers_for(source: Any, data: Any, reading: Mapping[str, Any]) -> tuple[Scale, Responses]:
    """The Scale of `source`, and `data` read for its items. A fit brings its own data."""
    scale = as_scale(source)
    if data is None:
        if not isinstance(data := getattr(source, "data", None), Responses):
            raise OgiveError("A Scale holds no answers. Give the responses as the second argument.")
        if reading:
            raise OgiveError(f"{listing(reading)} can only go with responses. Give those too.")
    if isinstance(data, Responses) and not reading:
        return scale, data
    return scale, read_answers(scale, data, **reading)


def read_answers(scale: Scale, source: Any, /, **reading: Any) -> Responses:
    items = {
        item.name: ItemInfo(item.name, item.type, item.options, points=item.family.categories - 1)
        for item in scale.entries
    }
    return read_for(source, tuple(items.values()), **reading)


def aligned(scale: Scale, data: Responses) -> Responses:
    """The answers as scoring counts them, numbered by the Scale's entries."""
    return scale.align(data.scoring or data)


def groups_of(data: Responses) -> Sequence[str] | None:
    return None if data.group_index is None else data.group_names


def priors_for(scale: Scale, groups: Sequence[str] | None, prior: Prior) -> Floats:
    """Rows of `models.ability` values: one for everyone, or one for each of `groups`."""
    if not isinstance(prior, str):
        return np.array([Group("", *mean_and_sd(prior, "prior")).values])
    if one_of(prior, ("pooled", "group"), "prior") == "pooled":
        return np.array([scale.pooled.values])
    if groups is not None:
        return np.array([scale.population(name).values for name in groups])
    if len(scale.populations) > 1:
        raise OgiveError("Group priors need to know the group. Give group= (--group).")
    return scale.group_values


def known_priors(scale: Scale, data: Responses) -> Floats:
    """For each group of the data, the Scale's distribution of that name, or else the pooled one."""
    known = {group.name: group for group in scale.populations}
    return np.array([known.get(name, scale.pooled).values for name in data.group_names])


def mean_and_sd(pair: Any, what: str) -> tuple[float, float]:
    numbers = np.asarray(pd.to_numeric(np.ravel(pair), errors="coerce"), dtype=float)
    if not (len(numbers) == 2 and np.isfinite(numbers).all() and numbers[1] > 0):
        raise OgiveError(f"{what} is {pair!r:.60}. Give two numbers: a mean and a positive SD.")
    return float(numbers[0]), float(numbers[1])


def reported(theta: Floats, se: Floats, reporting: Reporting) -> dict[str, Floats]:
    """The columns of an estimate, and on a reporting scale those of centre + unit·θ."""
    # Equal answers must tie exactly, in whatever order their terms were added up.
    columns = {"theta": theta.round(9), "se": se.round(9)}
    if reporting is not None:
        centre, unit = mean_and_sd(reporting, "reporting")
        columns["scaled"] = (centre + unit * columns["theta"]).round(9)
        columns["scaled_se"] = (unit * columns["se"]).round(9)
    return columns


def person_table(data: Responses, columns: dict[str, Any]) -> pd.DataFrame:
    """The columns, after those that say who each row is."""
    who: dict[str, Any] = {}
    if data.ids is not None:
        name = str(data.ids.name or "id")
        who["id" if name in (*columns, "group") else name] = data.ids.array
    if data.group_index is not None:
        who["group"] = pd.Categorical.from_codes(data.group_index, data.group_names)
    return pd.DataFrame(who | columns, copy=False)


def indexed_like(source: Any, persons: pd.DataFrame) -> pd.DataFrame:
    """The table with the index of the frame that it came from, so that the two line up."""
    if not isinstance(source, pd.DataFrame) or len(source) != len(persons):
        return persons
    # A name that is both the index's and a column's would be ambiguous to pandas.
    names = [None if name in persons else name for name in source.index.names]
    return persons.set_axis(source.index.set_names(names))
