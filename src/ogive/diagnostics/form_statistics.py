"""From responses, the tables that a bank is calibrated on. A blank counts as 0, as in any total."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ogive.bank.columns import ONE_FORM
from ogive.bank.correlations import KINDS, correlations
from ogive.common.arrays import Floats, Integers
from ogive.data.responses import Responses
from ogive.design.booklets import booklets_in, split_by_code
from ogive.diagnostics.classical import answer_sums
from ogive.errors import OgiveError, listing, one_of, whole_number

_FEWEST_EXAMINEES = 10
_MOST_PAIRS = 20_000_000
_CELLS_AT_ONCE = 2**20


class _Sitting(NamedTuple):
    form: str
    group: str
    persons: Integers
    items: Integers


def form_statistics(
    data: Responses, form: str | None, r: str, drop_last: int, pairs: bool
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The tables of items and of pairs. The keywords are those of `item_statistics`."""
    kind, dropped = one_of(r, KINDS, "kind of correlation"), whole_number(drop_last, "drop_last", 0)
    if not len(data.scores):
        raise OgiveError(
            "There are no answers: every cell is blank. If blanks are omitted answers, say so with "
            "blank='omitted' (--blank omitted)."
        )
    if len(stepped := np.unique(data.item_index[data.scores > 1])):
        raise OgiveError(
            f"{listing(data.item_names[item] for item in stepped)} have several points, and p and "
            "r describe items that are right or wrong. Count only full credit with "
            "full_credit=True (--full-credit), or leave them out with exclude= (--exclude)."
        )
    sittings = list(_sittings(data, form, dropped))
    return _of_items(data, sittings, kind), _of_pairs(data, sittings) if pairs else None


def _sittings(data: Responses, form: str | None, dropped: int) -> Iterator[_Sitting]:
    booklets = booklets_in(data, form, fewest=_FEWEST_EXAMINEES, stem=ONE_FORM)
    if sum(len(booklet.persons) for booklet in booklets) < np.count_nonzero(data.head_counts):
        raise OgiveError(
            "Some sets of items were answered by only a few people, so the forms are unclear. "
            "Name the column of forms with form= (--form); or, if there is one form and a blank "
            "is an omitted answer, say blank='omitted' (--blank omitted)."
        )
    persons = np.concatenate([booklet.persons for booklet in booklets])
    forms = np.arange(len(booklets)).repeat([len(booklet.persons) for booklet in booklets])
    codes, pairs = pd.factorize(forms * len(data.group_names) + data.groups[persons], sort=True)
    parts = [b[1:] for b in booklets] if len(pairs) == len(booklets) else None
    for pair, (items, takers) in zip(
        pairs, parts or split_by_code(data, persons, codes), strict=True
    ):
        booklet, group = divmod(pair, len(data.group_names))
        if dropped >= len(items):
            raise OgiveError(
                f"drop_last (--drop-last) is {dropped}, but form {booklets[booklet].name} has "
                f"{len(items)} items. Drop fewer."
            )
        kept = items[: len(items) - dropped]
        yield _Sitting(booklets[booklet].name, data.group_names[group], takers, kept)


def _labels(data: Responses, sittings: list[_Sitting], counts: list[int]) -> dict[str, Any]:
    names = ("form",) if data.group_index is None else ("form", "group")
    return {n: np.array([getattr(s, n) for s in sittings], object).repeat(counts) for n in names}


def _of_items(data: Responses, sittings: list[_Sitting], kind: str) -> pd.DataFrame:
    counts, names = [len(own.items) for own in sittings], np.array(data.item_names, object)
    p, with_total = np.hstack([_moments(data, own, names) for own in sittings])
    p = np.where(p > 1.0 - 1e-12, 1.0, p)
    variance = p * (1.0 - p)
    r = correlations(p, variance, with_total - variance, kind, np.cumsum([0, *counts]))
    n = np.repeat([round(data.head_counts[own.persons].sum()) for own in sittings], counts)
    items = names[np.concatenate([own.items for own in sittings])]
    table = pd.DataFrame(_labels(data, sittings, counts) | {"item": items, "n": n, "p": p, kind: r})
    for name in ("type", "options", "status"):
        if known := {item.name: value for item in data.items if (value := getattr(item, name))}:
            table[name] = table["item"].map(known).convert_dtypes()
    return table


def _moments(data: Responses, sitting: _Sitting, names: Any) -> Floats:
    """Each item's p, and its covariance with the total."""
    form, _, persons, items = sitting
    sums, totals = answer_sums(data, persons, items, np.array([0.0, 1.0]))
    weights = data.case_weights[persons]
    shares, mean = sums.weight[0] / weights.sum(), weights @ totals / weights.sum()
    if (seldom := shares.sum(axis=1) < 0.5 - 1e-9).any():
        raise OgiveError(
            f"Fewer than half of those who took form {form} have an answer to "
            f"{listing(names[items[seldom]])}. Check the column of forms; if they were "
            "given those items, write 0 for the blanks."
        )
    return np.array([shares[:, 1], sums.total[0, :, 1] / weights.sum() - shares[:, 1] * mean])


def _of_pairs(data: Responses, sittings: list[_Sitting]) -> pd.DataFrame:
    from scipy.sparse import csr_array

    if (count := sum(len(sitting.items) ** 2 // 2 for sitting in sittings)) > _MOST_PAIRS:
        raise OgiveError(
            f"These forms have {count:,} pairs of items, and the limit is {_MOST_PAIRS:,}. "
            "Do without pairs= (--pairs): p and r are enough for the default estimator."
        )
    scores = csr_array((data.scores, data.item_index, data.starts), (data.n_persons, data.n_items))
    names, parts = np.array(data.item_names, object), []
    for *_, takers, items in sittings:
        both, size = np.zeros((len(items), len(items))), _CELLS_AT_ONCE // len(items) + 1
        whole = data.case_weights[takers].sum()
        for persons in np.split(takers, range(size, len(takers), size)):
            rows = scores[persons] if len(items) == data.n_items else scores[persons][:, items]
            block = rows.toarray() * np.sqrt(data.case_weights[persons, None] / whole)
            both += block.T @ block
        (one, other), p = np.triu_indices(len(items), k=1), both.diagonal()
        parts.append((names[items[one]], names[items[other]], both[one, other] - p[one] * p[other]))
    cells = map(np.concatenate, zip(*parts, strict=True))
    columns = dict(zip(("item1", "item2", "covariance"), cells, strict=True))
    return pd.DataFrame(_labels(data, sittings, [len(part[0]) for part in parts]) | columns)
