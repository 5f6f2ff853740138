"""From a table of statistics to Sittings, with refusals of what cannot be right."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ogive.bank.columns import CORRELATIONS, PAIRS, STATISTICS, StatisticsRows
from ogive.bank.correlations import KINDS, rest_covariances, totals
from ogive.bank.sittings import Sittings
from ogive.common.arrays import Floats, Integers, Mask
from ogive.common.names import Names
from ogive.data import headers
from ogive.data.request.attributes import item_status
from ogive.data.request.sheet import item_type
from ogive.data.responses import SCORED, WITHDRAWN
from ogive.errors import OgiveError, listing, one_of, whole_number

FEWEST_ITEMS = 3

_YES, _NO = ("1", "x", "y", "yes", "true"), ("", "0", "n", "no", "false")
# Of a sitting's rows. The SD of the total, and with it every slope, rests on all its correlations.
_MOST_WITHOUT_R = 0.2


def read_statistics(
    source: Any, r: str | None, percent: bool | None, drop_last: int | Mapping[str, int], pairs: Any
) -> Sittings:
    """The keywords are those of `calibrate_bank`."""
    rows = StatisticsRows(source, STATISTICS, ("item", "n", "p"), "table of statistics")
    item, item_names = pd.factorize(rows.labels("item"))
    # A slip in a name would cut a link, or split a form and with it the total.
    Names("item", item_names).refuse_near_spellings()
    Names("sitting", rows.names).refuse_near_spellings()
    _refuse_duplicates(rows, item)
    types = _of_items(rows, "type", item)
    has_options = np.array([kind != "CR" for kind in types])[item]
    p = rows.proportions(percent)
    status = [*map(item_status, rows.words("status"))] if "status" in rows else []
    sittings = Sittings(
        names=tuple(rows.names),
        forms=tuple(rows.forms),
        sitting=rows.sitting,
        item=item,
        n=rows.examinees(),
        p=p,
        rest=np.zeros(len(p)),
        kind="rit",
        omitted=_marks(rows) | np.isin(status or SCORED, WITHDRAWN),
        speeded=_last_items(rows, drop_last),
        lacks_r=np.zeros(len(p), bool),
        item_names=tuple(item_names),
        types=types,
        options=_of_items(rows, "options", item, has_options),
        attributes=rows.attributes(item),
        status=status,
    )
    _refuse_short_forms(sittings)
    _refuse_stray_sizes(sittings)
    if pairs is None:
        sittings = _with_correlations(sittings, rows, r)
    else:
        sittings = _with_covariances(sittings, pairs)
    _refuse_impossible_forms(sittings)
    if "sd" in rows:
        variance = totals(p * (1.0 - p) + sittings.rest, sittings.starts)
        _refuse_other_spread(sittings, rows.numbers("sd"), np.sqrt(variance))
    return sittings


def _refuse_duplicates(rows: StatisticsRows, item: Integers) -> None:
    if len(repeated := np.flatnonzero(pd.Index(rows.sitting * len(item) + item).duplicated())):
        remedy = "add a column `group` if they are different sittings of a form"
        if "form" not in rows:
            remedy = f"give the column of forms the name `form` (there are {rows.all_headers})"
        raise OgiveError(
            f"There are duplicate rows for {listing(map(rows.place, repeated[:4]))} "
            f"({len(repeated):,} in all). Keep one of each, or {remedy}."
        )


def _of_items(
    rows: StatisticsRows, name: str, item: Integers, needed: Mask | None = None
) -> tuple[Any, ...]:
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


def _marks(rows: StatisticsRows) -> Mask:
    if "omit" not in rows:
        return np.zeros(len(rows.sitting), bool)
    words = [headers.plain(word) for word in rows.words("omit")]
    if odd := sorted(set(words).difference(_YES, _NO)):
        raise OgiveError(
            f"The column `omit` holds {listing(odd)}. Write yes to leave a row out, or nothing."
        )
    return np.isin(words, _YES)


def _last_items(rows: StatisticsRows, drop_last: int | Mapping[str, int]) -> Mask:
    counts = np.zeros(len(rows.names), int)
    if not isinstance(drop_last, Mapping):
        counts[:] = min(whole_number(drop_last, "drop_last (--drop-last)", 0), len(rows.sitting))
    for name, count in drop_last.items() if isinstance(drop_last, Mapping) else ():
        if (form := Names("form", [*rows.forms, *rows.names]).find(name)) is None:
            raise OgiveError(
                f"drop_last (--drop-last) names {name!r}, which is no form. "
                f"Use one of: {listing(dict.fromkeys(rows.forms))}."
            )
        named = (rows.forms == form) | (rows.names == form)
        counts[named] = min(whole_number(count, f"drop_last for {name}", 0), len(rows.sitting))
    to_the_end = np.bincount(rows.sitting).cumsum()[rows.sitting] - np.arange(len(rows.sitting))
    return to_the_end <= counts[rows.sitting]


def _with_correlations(sittings: Sittings, rows: StatisticsRows, stated: str | None) -> Sittings:
    column, kind = _correlation_column(rows, stated)
    # An item that everyone passes or fails has no correlation, whatever its cell says (#DIV/0!).
    r, marked = rows.numbers_and_signs(column, sittings.varies)
    r, starts = np.where(sittings.varies, r, 0.0), sittings.starts
    in_percent = marked | (totals(np.abs(r) > 2.0, starts) > sittings.lengths / 2)
    r, given = r / np.where(in_percent, 100.0, 1.0), sittings.varies & ~np.isnan(r)
    lacks_r = np.isnan(r) & (totals(np.isnan(r), starts) <= _MOST_WITHOUT_R * sittings.lengths)
    r = np.where(lacks_r, totals(np.nan_to_num(r), starts) / totals(given, starts).clip(1), r)
    # A sample's biserial correlation can exceed 1.
    most = 2.0 if KINDS[kind].biserial else 1.0
    rows.within(column, r, -most, most, f"the {KINDS[kind].description}")
    sittings = replace(sittings, kind=kind, omitted=sittings.omitted | lacks_r, lacks_r=lacks_r)
    _refuse_reversed_forms(sittings, r)
    return replace(sittings, rest=rest_covariances(sittings.p, r, kind, sittings.starts))


def _correlation_column(rows: StatisticsRows, stated: str | None) -> tuple[str, str]:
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
    pairs = StatisticsRows(source, PAIRS, ("item1", "item2", "covariance"), "table of covariances")
    names = np.array(sittings.names * len(pairs.names))
    if len(sittings.names) > 1:
        names = np.array(Names("sitting", sittings.names).match(list(pairs.names)))
    codes, spellings = pd.factorize(np.append(pairs.labels("item1"), pairs.labels("item2")))
    matched = Names("item", sittings.item_names).match(list(spellings))
    sides = pd.Index(sittings.item_names).get_indexer(pd.Index(matched))[codes].reshape(2, -1)
    values, matrices = pairs.numbers("covariance"), []
    for name, span in zip(sittings.names, sittings.spans, strict=True):
        own, known = (names == name)[pairs.sitting], pd.Index(sittings.item[span])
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


def _sittings_of(sittings: Sittings, rows: Mask) -> str:
    return listing(sittings.names[sitting] for sitting in np.unique(sittings.sitting[rows]))


def _refuse_short_forms(sittings: Sittings) -> None:
    usable = sittings.varies & ~sittings.omitted & ~sittings.speeded
    if (short := totals(usable.astype(float), sittings.starts) < FEWEST_ITEMS).any():
        raise OgiveError(
            f"Fewer than {FEWEST_ITEMS} items of {_sittings_of(sittings, short)} have a p between "
            "0 and 1 and are not left out. Give every item of the form, or remove the form."
        )


def _refuse_stray_sizes(sittings: Sittings) -> None:
    """A sitting's size is its largest n, so one slip would make all its errors too small."""
    next_largest = np.array([np.partition(sittings.n[span], -2)[-2] for span in sittings.spans])
    if (stray := sittings.n > 2.0 * next_largest[sittings.sitting]).any():
        row, own = stray.argmax(), sittings.sitting[stray.argmax()]
        raise OgiveError(
            f"n is {sittings.n[row]:g} for item {sittings.item_names[sittings.item[row]]} in "
            f"{sittings.names[own]}, but at most {next_largest[own]:g} for its other items. "
            "Give the number who sat that form."
        )


def _refuse_reversed_forms(sittings: Sittings, r: Floats) -> None:
    spread = totals(r * np.sqrt(sittings.p * (1.0 - sittings.p)), sittings.starts)
    _refuse(sittings, spread <= 0.0, "add up to a total score with no spread, or less")


def _refuse_impossible_forms(sittings: Sittings) -> None:
    agreement = totals(sittings.rest, sittings.starts)
    _refuse(sittings, agreement <= 0.0, "are so low that the reliability would be 0 or less")
    most = np.concatenate([_largest_covariances(sittings.p[span]) for span in sittings.spans])
    # The slack allows for values that were rounded to two decimals.
    too_high = sittings.rest > 1.05 * most + 0.005 * sittings.lengths
    item = sittings.item_names[sittings.item[too_high.argmax()]]
    _refuse(sittings, too_high, f"are higher than these p values allow, as for item {item}")


def _largest_covariances(p: Floats) -> Floats:
    """With the rest, if whoever passes an item also passes every easier one."""
    ordered = np.sort(p)
    harder = np.searchsorted(ordered, p)
    both_right = np.append(0.0, ordered.cumsum())[harder] + p * (len(p) - harder - 1)
    return both_right - p * (p.sum() - p)


def _refuse(sittings: Sittings, rows: Mask, cause: str) -> None:
    if rows.any():
        raise OgiveError(
            f"No real test of one ability gives the correlations of {_sittings_of(sittings, rows)}"
            f": they {cause}. Check that each is the {KINDS[sittings.kind].description} "
            f"({sittings.kind}), and that every item of the form has its row."
        )


def _refuse_other_spread(sittings: Sittings, stored: Floats, implied: Floats) -> None:
    # A stored SD may divide by n − 1, and p and r may be rounded.
    differs = np.abs(stored - implied) > (0.02 + 1.0 / sittings.n) * implied + 0.05
    if differs.any():
        row = differs.argmax()
        raise OgiveError(
            f"The total score of {sittings.names[sittings.sitting[row]]} has an sd of "
            f"{stored[row]:g}, but its p and {sittings.kind} imply {implied[row]:.2f}. Check the "
            "kind of correlation, that every item of the form has its row, and that the column "
            "`sd` is the SD of the number correct."
        )
