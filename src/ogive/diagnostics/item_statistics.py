"""The verb `item_statistics`. The command takes its options from it, so it imports little."""

from typing import TYPE_CHECKING, Any, Literal, Unpack

from ogive.data.keywords import ReadingKeywords

if TYPE_CHECKING:
    import pandas as pd


def item_statistics(
    data: Any,
    *,
    r: Literal["rit", "rir", "rbis", "rbis_rest"] = "rit",
    drop_last: int = 0,
    pairs: bool = False,
    **reading: Unpack[ReadingKeywords],
) -> "pd.DataFrame":
    """Each item's n, p and r in each form, as `calibrate_bank` takes them.

        ogive.item_statistics("responses.csv", items="items.csv", form="booklet")

    Args:
        data: Anything that `ogive.read` takes with the keywords `reading`. With `group=`, each
            subgroup of a form has its own rows. Without `form=`, the same items make the same form.
        r: The kind of correlation: item-total, item-rest, or their biserial versions.
        drop_last: Leave out this many items at the end of each form, of the totals too.
        pairs: Give the covariance of each pair of items instead. The command writes both tables.
    """
    from ogive.data.read import read
    from ogive.diagnostics.form_statistics import form_statistics

    table, of_pairs = form_statistics(
        read(data, **reading), reading.get("form"), r, drop_last, pairs
    )
    return table if of_pairs is None else of_pairs
