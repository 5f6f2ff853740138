"""From a table of statistics to checked Sittings."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ogive.bank import checks
from ogive.bank.columns import CORRELATIONS, PAIRS, STATISTICS, Rows
from ogive.bank.correlations import KINDS, rest_covariances, totals
from ogive.bank.sittings import Sittings
from ogive.common.arrays import Integers, Mask
from ogive.data import headers
from ogive.data.booklets import whole_number
from ogive.data.sheet import item_type
from ogive.errors import OgiveError, listing, one_of

_YES, _NO = ("1", "x", "y", "yes", "true"), ("", "0", "n", "no", "false")
_ONE_SPELLING = "Spell them alike if they are one, or else give them clearly different names."


def read_statistics(
    source: Any, r: str | None, percent: bool | None, drop_last: int | Mapping[str, int], pairs: Any
) -> Sittings:
    """The keywords are those of `calibrate_bank`."""
    rows = Rows(source, STATISTICS, ("item", "n", "p"), "table of statistics")
    item, item_names = pd.factorize(rows.labels("item"))
    # A slip in a name would cut a link, or split a form and with it the total.
    headers.refuse_twins(item_names, "items", _ONE_SPELLING)
    headers.refuse_twins(rows.names, "sittings", _ONE_SPELLING)
    _refuse_duplicates(rows, item)
    types = _of_items(rows, "type", item)
    has_options = np.array([kind != "CR" for kind in types])[item]
    p = rows.proportions(percent)
    sittings = Sittings(
        names=tuple(rows.names),
        forms=tuple(rows.forms),
        sitting=rows.sitting,
        item=item,
        n=rows.examinees(),
        p=p,
        rest=np.zeros(len(p)),
        kind="rit",
        omitted=_marks(rows),
        speeded=_last_items(rows, drop_last),
        item_names=tuple(item_names),
        types=types,
        options=_of_items(rows, "options", item, has_options),
    )
    checks.refuse_short_forms(sittings)
    checks.refuse_stray_sizes(sittings)
    if pairs is None:
        sittings = _with_correlations(sittings, rows, r)
    else:
        sittings = _with_covariances(sittings, pairs)
    checks.refuse_impossible_forms(sittings)
    if "sd" in rows:
        variance = totals(p * (1.0 - p) + sittings.rest, sittings.starts)
        checks.refuse_other_spread(sittings, rows.numbers("sd"), np.sqrt(variance))
    return sittings


def _refuse_duplicates(rows: Rows, item: Integers) -> None:
    if len(repeated := np.flatnonzero(pd.Index(rows.sitting * len(item) + item).duplicated())):
        remedy = "add a column `group` if they are different sittings of a form"
        if "form" not in rows:
            remedy = f"give the column of forms the name `form` (there are {rows.all_headers})"
        raise OgiveError(
            f"There are duplicate rows for {listing(map(rows.place, repeated[:4]))} "
            f"({len(repeated):,} in all). Keep one of each, or {remedy}."
        )


def _of_items(rows: Rows, name: str, item: Integers, needed: Mask | None = None) -> tuple[Any, ...]:
    """What a column says of each item; None for nothing."""
    said = np.full(item.max() + 1, -1)
    if name not in rows:
        return (None,) * len(said)
    codes, cells = pd.factorize(rows.words(name) if name == "type" else rows.numbers(name, needed))
    meanings = [_type(c) if name == "type" else whole_number(c, name, 2) for c in cells.tolist()]
    merged, values = pd.factorize(np.array([*meanings, None], dtype=object))
    codes = merged[codes]
    np.maximum.at(said, item, codes)
    if len(mixed := np.flatnonzero((codes >= 0) & (codes != said[item]))):
        raise OgiveError(
            f"The {name} of {rows.place(mixed[0])} differs from that in another row. "
            "Make them agree, or give different items different names."
        )
    return tuple(np.array([*values, None], dtype=object)[said])


def _type(word: str) -> str | None:
    """Any word may name a type with its own guess; true-false items must not share that of MC."""
    if headers.plain(word) in ("tf", "truefalse"):
        return "TF"
    try:
        return item_type(word)
    except OgiveError:
        return word.upper()


def _marks(rows: Rows) -> Mask:
    if "omit" not in rows:
        return np.zeros(len(rows.sitting), bool)
    words = [headers.plain(word) for word in rows.words("omit")]
    if odd := sorted(set(words).difference(_YES, _NO)):
        raise OgiveError(
            f"The column `omit` holds {listing(odd)}. Write yes to leave a row out, or nothing."
        )
    return np.isin(words, _YES)


def _last_items(rows: Rows, drop_last: int | Mapping[str, int]) -> Mask:
    counts = np.zeros(len(rows.names), int)
    if not isinstance(drop_last, Mapping):
        counts[:] = min(whole_number(drop_last, "drop_last (--drop-last)", 0), len(rows.sitting))
    for name, count in drop_last.items() if isinstance(drop_last, Mapping) else ():
        if not (named := (rows.forms == str(name)) | (rows.names == str(name))).any():
            raise OgiveError(
                f"drop_last (--drop-last) names {name!r}, which is no form. "
                f"Use one of: {listing(dict.fromkeys(rows.forms))}."
            )
        counts[named] = min(whole_number(count, f"drop_last for {name}", 0), len(rows.sitting))
    to_the_end = np.bincount(rows.sitting).cumsum()[rows.sitting] - np.arange(len(rows.sitting))
    return to_the_end <= counts[rows.sitting]


def _with_correlations(sittings: Sittings, rows: Rows, stated: str | None) -> Sittings:
    column, kind = _correlation_column(rows, stated)
    # An item that everyone passes or fails has no correlation, whatever its cell says (#DIV/0!).
    r = np.where(sittings.varies, rows.numbers(column, sittings.varies), 0.0)
    # A sample's biserial correlation can exceed 1.
    most = 2.0 if KINDS[kind].biserial else 1.0
    rows.within(column, r, -most, most, f"the {KINDS[kind].description}")
    sittings = replace(sittings, kind=kind)
    checks.refuse_reversed_forms(sittings, r)
    return replace(sittings, rest=rest_covariances(sittings.p, r, kind, sittings.starts))


def _correlation_column(rows: Rows, stated: str | None) -> tuple[str, str]:
    named = [kind for kind in KINDS if kind in rows]
    choices = "; ".join(f"{name} for the {kind.description}" for name, kind in KINDS.items())
    if stated is not None:
        known = headers.match_headers([stated], CORRELATIONS)
        kind = one_of(next(iter(known), stated), KINDS, "kind of correlation")
        if kind in named or "r" in rows:
            return (kind if kind in named else "r"), kind
        if named:
            raise OgiveError(
                f"r= (--r) says {kind}, but the column {rows.headers[named[0]]!r} means "
                f"{named[0]}. Drop the option, or rename the column to {kind!r}."
            )
    elif named:
        return named[0], named[0]
    elif "r" in rows:
        raise OgiveError(
            f"The column {rows.headers['r']!r} is ambiguous: does the total include the item "
            "itself? The wrong kind of correlation gives wrong slopes. Rename the column, or say "
            f"which it is with r= (--r): {choices}."
        )
    raise OgiveError(
        f"The table of statistics has no correlations. Its columns are {rows.all_headers}. "
        f"Name one of them {choices}."
    )


def _with_covariances(sittings: Sittings, source: Any) -> Sittings:
    pairs = Rows(source, PAIRS, ("item1", "item2", "covariance"), "table of covariances")
    names = pairs.names if len(sittings.names) > 1 else np.array(sittings.names * len(pairs.names))
    sides, values = (pairs.labels("item1"), pairs.labels("item2")), pairs.numbers("covariance")
    items, matrices = np.array(sittings.item_names, dtype=object)[sittings.item], []
    for name, span in zip(sittings.names, sittings.spans, strict=True):
        own, known = (names == name)[pairs.sitting], pd.Index(items[span])
        first, second = (known.get_indexer(side[own]) for side in sides)
        matrix = np.full((len(known), len(known)), np.nan)
        matrix[first, second] = matrix[second, first] = values[own]
        np.fill_diagonal(matrix, 0.0)
        if (first < 0).any() or (second < 0).any() or not (np.abs(matrix) <= 0.5).all():
            raise OgiveError(
                f"The covariances of {name} do not match its statistics. Give one covariance of "
                "0/1 scores for each pair of its items, as `ogive stats --pairs` does."
            )
        matrices.append(matrix)
    rest = np.concatenate([matrix.sum(axis=1) for matrix in matrices])
    return replace(sittings, rest=rest, covariances=tuple(matrices))
