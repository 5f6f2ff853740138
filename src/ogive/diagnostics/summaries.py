"""What the commands print and write around the tables of item fit, person fit and Q3."""

from collections.abc import Iterator

import pandas as pd

from ogive.common.display import MOST_ROWS, Section
from ogive.diagnostics.local_dependence import FEWEST_PERSONS
from ogive.diagnostics.significance import q_values
from ogive.errors import listing

_SHOWN = 10


def about_item_fit(table: pd.DataFrame, alpha: float) -> Iterator[Section]:
    hidden = ["s_x2", "s_x2_df", "flag", *(["group"] if table["group"].nunique() == 1 else [])]
    shown = table.drop(columns=hidden, errors="ignore").dropna(axis=1, how="all")
    if len(table) <= MOST_ROWS:
        yield "Item fit", shown
    else:
        excess = table["rmsd"] / table.get("rmsd_cutoff", table["n"].clip(lower=1) ** -0.5)
        yield "Item fit, the worst first", shown.loc[excess.sort_values(ascending=False).index]
    if "flag" in table:
        flagged = table["flag"]
        yield (
            f"RMSD is over its cutoff in {flagged.sum():,} of {len(table):,} rows, where chance "
            f"alone would give {alpha * len(table):,.1f}{_names(table, flagged)}."
        )
    else:
        yield "RMSD grows as samples shrink. --bootstrap 199 gives each item a cutoff of its own."
    if table["s_x2_p"].notna().any():
        flagged = q_values(table["s_x2_p"].to_numpy()) <= alpha
        yield (
            f"S-X² shows misfit in {flagged.sum():,} of {table['s_x2_p'].count():,} rows, at a "
            f"false discovery rate of {alpha:g}{_names(table, flagged)}."
        )


def about_person_fit(table: pd.DataFrame, alpha: float) -> Iterator[Section]:
    judged = table["p"].count()
    yield (
        f"{table['flag'].sum():,} of {judged:,} persons have answers that are unlikely for their "
        f"ability (p < {alpha:g}), where chance alone would give about {alpha * judged:,.0f}."
    )
    worst = table.nsmallest(_SHOWN, "lz_star").drop(columns="flag")
    worst.insert(0, "row", worst.index + 1, allow_duplicates=True)
    yield "The least likely first", worst


def about_dependence(table: pd.DataFrame) -> Iterator[Section]:
    if table.empty:
        yield f"No two items were answered by the same {FEWEST_PERSONS} people."
        return
    flagged = int(table["flag"].sum())
    yield f"Pairs of items whose Q3 is significantly above what the model gives: {flagged:,}."
    listed = table[table["flag"] | (table.index < _SHOWN)]
    yield "The highest first", listed


def _names(table: pd.DataFrame, flagged: object) -> str:
    rows = table[flagged]
    names = rows["item"] if table["group"].nunique() == 1 else rows["item"] + " in " + rows["group"]
    return f": {listing(names)}" if len(rows) else ""
