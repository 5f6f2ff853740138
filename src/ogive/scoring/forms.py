"""Tests that one person can take: some of a Scale's items, in one version each."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from ogive.common.results import stacked
from ogive.data.booklets import as_booklets
from ogive.data.responses import Responses
from ogive.errors import OgiveError, listing
from ogive.scale import Scale, as_scale


def one_form(scale: Any, items: Iterable[str] | None, group: str | None) -> Scale:
    form = as_scale(scale)
    if items is not None or group is not None:
        form = form.select(items, group)
    if freed := sorted({item.name for item in form.entries if item.group is not None}):
        raise OgiveError(
            f"The parameters of {listing(freed)} differ between groups. "
            f"Choose one with group= (--group): {listing(form.group_names)}."
        )
    return form


def for_each_form(
    table_of: Callable[[Scale], pd.DataFrame],
    scale: Scale,
    items: Iterable[str] | None,
    booklets: Any,
    group: str | None,
) -> pd.DataFrame:
    """The table of one test, or those of several booklets under each other."""
    if booklets is None:
        return table_of(one_form(scale, items, group))
    if items is not None:
        raise OgiveError("Both items and booklets say which items to take. Give one of them.")
    distinct = dict.fromkeys(as_booklets(booklets))
    own = [booklet for booklet in distinct if booklet.group in (None, group)]
    if not own:
        raise OgiveError(
            f"No booklet is for {'every group' if group is None else group}. "
            "List the items of one, or choose a group with group=."
        )
    return stacked(
        {name: table_of(one_form(scale, names, group)) for name, names, _ in own}, "booklet"
    )


def items_given(data: Responses, column: str | None) -> dict[str, list[str]]:
    """The items that anyone answered, for each value of a column of booklets."""
    data = data.scoring or data
    labels = pd.Series("", range(data.n_persons)) if column is None else data.column(column)
    codes, names = pd.factorize(labels, sort=True)
    given = np.zeros((len(names) + 1, data.n_items), bool)
    given[codes.astype(np.int32).repeat(data.n_answers), data.item_index] = True
    lists = (np.array(data.item_names)[row].tolist() for row in given)
    return {str(name): items for name, items in zip(names, lists, strict=False) if items}
