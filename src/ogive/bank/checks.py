"""Refusals of statistics that cannot be right."""

import numpy as np

from ogive.bank.correlations import KINDS, totals
from ogive.bank.sittings import Sittings
from ogive.common.arrays import Floats, Mask
from ogive.errors import OgiveError, listing

FEWEST_ITEMS = 3


def _sittings_of(sittings: Sittings, rows: Mask) -> str:
    return listing(sittings.names[sitting] for sitting in np.unique(sittings.sitting[rows]))


def refuse_short_forms(sittings: Sittings) -> None:
    usable = sittings.varies & ~sittings.omitted & ~sittings.speeded
    if (short := totals(usable.astype(float), sittings.starts) < FEWEST_ITEMS).any():
        raise OgiveError(
            f"Fewer than {FEWEST_ITEMS} items of {_sittings_of(sittings, short)} have a p between "
            "0 and 1 and are not left out. Give every item of the form, or remove the form."
        )


def refuse_stray_sizes(sittings: Sittings) -> None:
    """A sitting's size is its largest n, so one slip would make all its errors too small."""
    next_largest = np.array([np.partition(sittings.n[span], -2)[-2] for span in sittings.spans])
    if (stray := sittings.n > 2.0 * next_largest[sittings.sitting]).any():
        row, own = stray.argmax(), sittings.sitting[stray.argmax()]
        raise OgiveError(
            f"n is {sittings.n[row]:g} for item {sittings.item_names[sittings.item[row]]} in "
            f"{sittings.names[own]}, but at most {next_largest[own]:g} for its other items. "
            "Give the number who sat that form."
        )


def refuse_reversed_forms(sittings: Sittings, r: Floats) -> None:
    spread = totals(r * np.sqrt(sittings.p * (1.0 - sittings.p)), sittings.starts)
    _refuse(sittings, spread <= 0.0, "add up to a total score with no spread, or less")


def refuse_impossible_forms(sittings: Sittings) -> None:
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


def refuse_other_spread(sittings: Sittings, stored: Floats, implied: Floats) -> None:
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
