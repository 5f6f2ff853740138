"""Reading a table of statistics."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ogive.bank import checks
from ogive.bank.correlations import KINDS, rest_covariances, totals
from ogive.bank.sittings import Sittings
from ogive.common.arrays import Floats, Integers, Mask
from ogive.data import headers
from ogive.data.booklets import whole_number
from ogive.data.sheet import item_type
from ogive.data.tables import numbers, read_table
from ogive.errors import OgiveError, listing, one_of

ONE_FORM = "form"
FORM_HEADERS = ("test_form", "form_id", "booklet", "idbook", "test", "exam", "paper", "version")


def _spellings(*stems: str) -> tuple[str, ...]:
    endings = ("", " correlation", " corr", " cor", " r")
    return (*(stem + ending for stem in stems for ending in endings), *(f"r {s}" for s in stems))


_PERCENT = ("percent_correct", "percentage_correct", "pct_correct", "percent", "percentage", "pct")
_LABELS = {
    "form": FORM_HEADERS,
    "group": ("subgroup", "sitting", "cohort", "administration"),
    "item": headers.ITEM,
    "type": headers.TYPE,
}
_CORRELATIONS = {
    "rit": _spellings("item total", "uncorrected item total", "item test", "total", "raw"),
    "rir": (
        *_spellings("item rest", "corrected item total", "item total corrected", "item remainder"),
        *_spellings("corrected point biserial", "rest", "drop", "corrected"),
        *("rit_corrected", "corrected_rit", "citc", "itemrest_rpb"),
    ),
    "rbis": (*_spellings("biserial", "bis", "item total biserial"), "rb"),
    "rbis_rest": (*_spellings("corrected biserial", "item rest biserial"), "rbis_corrected"),
}
# These do not say whether the total includes the item.
_UNCLEAR = (
    *_spellings("point biserial", "pbis", "pb", "ptbis", "pt biserial"),
    *("correlation", "corr", "discrimination"),
)
_COLUMNS = {
    **_LABELS,
    **_CORRELATIONS,
    "r": _UNCLEAR,
    "n": ("examinees", "n_examinees", "students", "candidates", "persons", "sample_size", "count"),
    "p": ("p_value", "p_val", "proportion_correct", "prop_correct", "p_correct", "facility")
    + ("facility_index", *_PERCENT, "correct"),
    "sd": ("total_sd", "sd_total", "test_sd", "form_sd"),
    "options": headers.OPTIONS,
    "position": ("item_position", "order"),
    "omit": ("leave_out",),
}
_PAIR_COLUMNS = {
    "form": _LABELS["form"],
    "group": _LABELS["group"],
    "item1": ("item_a",),
    "item2": ("item_b",),
    "covariance": ("cov",),
}


def read_statistics(
    source: Any,
    r: str | None = None,
    percent: bool | None = None,
    drop_last: int | Mapping[str, int] = 0,
    covariances: Any = None,
) -> Sittings:
    """The checked statistics of a file or a DataFrame. The keywords are `calibrate_bank`'s."""
    table = _labelled(source, _COLUMNS, list(_LABELS), ("item", "n", "p"), "table of statistics")
    table, sitting = _by_sitting(table)
    checks.refuse_duplicates(table)
    item, item_names = pd.factorize(table["item"])
    first = table.iloc[np.unique(sitting, return_index=True)[1]]
    p = _proportions(table, percent)
    sittings = Sittings(
        names=tuple(first["group"]),
        forms=tuple(first["form"]),
        sitting=sitting,
        item=item,
        n=checks.within(table, "n", _numbers(table, "n"), 2, 1e15, "the number of examinees"),
        p=p,
        rest=np.zeros(len(p)),
        kind="rit",
        omitted=_marks(table),
        speeded=_last_items(table, sitting, drop_last),
        item_names=tuple(item_names),
        types=tuple(_of_items(table, "type")),
        options=tuple(k and whole_number(k, "options", 2) for k in _of_items(table, "options")),
    )
    checks.refuse_short_forms(sittings)
    if covariances is None:
        sittings = _with_correlations(sittings, table, r)
    else:
        sittings = _with_covariances(sittings, covariances)
    checks.refuse_impossible_forms(sittings)
    if "sd" in table:
        variance = totals(p * (1.0 - p) + sittings.rest, sittings.starts)
        checks.refuse_other_spread(sittings, _numbers(table, "sd"), np.sqrt(variance))
    return sittings


def _labelled(
    source: Any, columns: headers.Synonyms, labels: list[str], required: tuple[str, ...], what: str
) -> pd.DataFrame:
    """The table under our own headers, with `group` naming each row's sitting."""
    text = [word for name in labels for word in (name, *columns[name])]
    table = headers.standardised(read_table(source, text=text), columns, required, what)
    if table.empty:
        raise OgiveError(f"The {what} has no rows. Give a row for each item in each form.")
    # A sitting is told from another by its form, its group, or both.
    form = table.get("form", table.get("group", ONE_FORM))
    table = table.assign(form=form, group=table.get("group", form))
    for name in labels:
        if name != "type":
            checks.refuse_blanks(table, name)
            table[name] = table[name].astype(str)
    if table.drop_duplicates(["form", "group"])["group"].duplicated().any():
        table["group"] = table["form"] + "/" + table["group"]
    return table


def _by_sitting(table: pd.DataFrame) -> tuple[pd.DataFrame, Integers]:
    sitting = pd.factorize(table["group"])[0]
    position = _numbers(table, "position") if "position" in table else np.zeros(len(table))
    order = np.lexsort((position, sitting))
    return table.iloc[order].reset_index(drop=True), sitting[order]


def _numbers(table: pd.DataFrame, name: str) -> Floats:
    return numbers(table[name], "table of statistics")


def _of_items(table: pd.DataFrame, name: str) -> list[Any]:
    """What a column says of each item, in the order of their first rows; None for nothing."""
    if name not in table:
        return [None] * table["item"].nunique()
    if name == "type":
        cells = table[name].map({word: _type(word) for word in table[name].dropna().unique()})
    else:
        cells = pd.Series(_numbers(table, name))
    known = cells.groupby(table["item"], sort=False)
    if len(mixed := known.nunique().loc[lambda counts: counts > 1]):
        raise OgiveError(
            f"The column {name!r} differs between the rows of {listing(mixed.index)}. "
            "Make them agree, or give different items different names."
        )
    return [None if pd.isna(cell) else cell for cell in known.first().tolist()]


def _type(word: str) -> str | None:
    """Any word may name a type with its own guess; true-false items must not share that of MC."""
    if headers.plain(word) in ("tf", "truefalse"):
        return "TF"
    try:
        return item_type(word)
    except OgiveError:
        return word.upper()


def _proportions(table: pd.DataFrame, percent: bool | None) -> Floats:
    marked = np.zeros(len(table), bool)
    if not pd.api.types.is_numeric_dtype(table["p"]):
        cells = table["p"].astype("string")
        marked = cells.str.endswith("%", na=False).to_numpy(bool)
        table = table.assign(p=cells.str.rstrip("% "))
    p = _numbers(table, "p")
    if percent is None:
        percent = checks.are_percentages(table, p, marked)
    top = np.where(marked | percent, 100.0, 1.0)
    meaning = "the percentage correct" if percent else "the proportion correct"
    return checks.within(table, "p", p, 0.0, top, meaning) / top


def _marks(table: pd.DataFrame) -> Mask:
    if "omit" not in table:
        return np.zeros(len(table), bool)
    words = table["omit"].astype("string").fillna("").str.casefold().str.removesuffix(".0")
    marked = words.isin(["1", "x", "y", "yes", "true"]).to_numpy()
    if len(odd := words[~marked & ~words.isin(["", "-", "0", "n", "no", "false"])]):
        raise OgiveError(
            f"The column 'omit' holds {odd.iloc[0]!r}. Write yes to leave a row out, or nothing."
        )
    return marked


def _last_items(table: pd.DataFrame, sitting: Integers, drop_last: int | Mapping[str, int]) -> Mask:
    lengths = np.bincount(sitting)
    to_the_end = lengths.cumsum()[sitting] - np.arange(len(table))
    if not isinstance(drop_last, Mapping):
        return to_the_end <= whole_number(drop_last, "drop_last (--drop-last)", 0)
    dropped = np.zeros(len(table), bool)
    for name, count in drop_last.items():
        rows = ((table["form"] == str(name)) | (table["group"] == str(name))).to_numpy(bool)
        if not rows.any():
            raise OgiveError(
                f"drop_last (--drop-last) names {name!r}, which is no form. "
                f"Use one of: {listing(table['form'].unique())}."
            )
        dropped |= rows & (to_the_end <= whole_number(count, f"drop_last for {name}", 0))
    return dropped


def _with_correlations(sittings: Sittings, table: pd.DataFrame, stated: str | None) -> Sittings:
    column, kind = _correlation_column(table, stated)
    # An item that everyone passes or fails has no correlation, whatever its cell says.
    r = np.where(sittings.varies, _numbers(table, column), 0.0)
    # A sample's biserial correlation can exceed 1.
    most = 2.0 if KINDS[kind].biserial else 1.0
    checks.within(table, column, r, -most, most, f"the {KINDS[kind].description}")
    checks.refuse_reversed_forms(sittings, r)
    return replace(sittings, kind=kind, rest=rest_covariances(sittings.p, r, kind, sittings.starts))


def _correlation_column(table: pd.DataFrame, stated: str | None) -> tuple[str, str]:
    named = [kind for kind in KINDS if kind in table]
    choices = "; ".join(f"{name} for the {kind.description}" for name, kind in KINDS.items())
    if stated is not None:
        known = headers.match_headers([stated], _CORRELATIONS)
        kind = one_of(next(iter(known), stated), KINDS, "kind of correlation")
        if kind in named or "r" in table:
            return (kind if kind in named else "r"), kind
        if named:
            raise OgiveError(
                f"r= (--r) says {kind}, but the table's column is {named[0]}. Drop the option, "
                f"or rename the column to {kind!r}."
            )
    elif named:
        return named[0], named[0]
    elif "r" in table:
        raise OgiveError(
            "The column of correlations does not say which kind it holds, and the wrong kind gives "
            "wrong slopes. Does the total include the item itself? Rename the column, or say so "
            f"with r= (--r): {choices}."
        )
    raise OgiveError(
        f"The table of statistics has no correlations. Its columns are {listing(table, 12)}. "
        f"Name one of them {choices}."
    )


def _with_covariances(sittings: Sittings, source: Any) -> Sittings:
    labels, required = ["form", "group", "item1", "item2"], ("item1", "item2", "covariance")
    pairs = _labelled(source, _PAIR_COLUMNS, labels, required, "table of covariances")
    values = numbers(pairs["covariance"], "table of covariances")
    rows = pd.MultiIndex.from_frame(pd.DataFrame(sittings.labels())[["group", "item"]])
    group = pairs["group"] if len(sittings.names) > 1 else [sittings.names[0]] * len(pairs)
    first, second = (
        rows.get_indexer(pd.MultiIndex.from_arrays([group, pairs[side]])) for side in labels[2:]
    )
    if len(strays := pairs[(first < 0) | (second < 0)]):
        sitting, one, other = strays[labels[1:]].iloc[0]
        raise OgiveError(
            f"The covariances pair {one} with {other} in {sitting}, but the statistics lack one "
            "of those rows. Make both tables with item_statistics (ogive stats --pairs)."
        )
    matrices = []
    for sitting, own in sorted(pairs.groupby(sittings.sitting[first]).indices.items()):
        span = sittings.spans[sitting]
        matrix = np.full((span.stop - span.start,) * 2, np.nan)
        one, other = first[own] - span.start, second[own] - span.start
        matrix[one, other] = matrix[other, one] = values[own]
        np.fill_diagonal(matrix, 0.0)
        matrices.append(matrix)
    if len(matrices) < len(sittings.names) or not all((abs(m) < 0.5).all() for m in matrices):
        raise OgiveError(
            "The table of covariances lacks some pairs, or holds values that are no covariances "
            "of 0/1 scores. Give one for each pair of items in each sitting."
        )
    rest = np.concatenate([matrix.sum(axis=1) for matrix in matrices])
    return replace(sittings, rest=rest, covariances=tuple(matrices))
