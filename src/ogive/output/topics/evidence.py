"""What stands behind a finding, for an item's own view: its options, groups and sittings."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from ogive.common.arrays import Integers, Mask
from ogive.diagnostics.item_findings import Screening, direction
from ogive.output.chart import FEWEST_PEOPLE
from ogive.output.page import Concern, Evidence, ItemRows, affordable
from ogive.output.topics.items import option_frame

_RARE = "(rare answers)"


def options(
    screening: Screening, versions: pd.DataFrame, concerns: Sequence[Concern]
) -> Iterator[Evidence]:
    """Who chose each option. A rare answer can be one person's own words, so those are pooled."""
    if (analysis := screening.analysis) is None:
        return
    keyed = analysis.items.dropna(subset="key").set_index("item").query("n >= @FEWEST_PEOPLE")
    lines = ItemRows(versions).with_rows(analysis.options)
    lines = lines[lines["item"].isin(keyed.index) & affordable(lines["row"].to_numpy(), concerns)]
    if lines.empty:
        return
    bands, keys = analysis.bands.query("n >= @FEWEST_PEOPLE"), ["item", "option"]
    count = int(analysis.bands["band"].max())
    by_band = bands.pivot(index=keys, columns="band", values="share")
    lines = lines.join(by_band.reindex(columns=range(1, count + 1)), on=keys)
    lines["n"] = lines["share"] * lines["item"].map(keyed["n"])
    suggested = lines["option"] == lines["item"].map(keyed["suggested"])
    common = (lines["n"].round() >= FEWEST_PEOPLE) | lines["is_key"]
    words = np.select([lines["is_key"], suggested], [" (key)", " (looks right)"], "")
    lines = lines.assign(option=lines["option"] + words, marked=words != "")
    rare = lines[~common].groupby("row", as_index=False)[["n", "share"]].sum()
    lines = pd.concat([lines[common], rare.assign(option=_RARE, marked=False)], ignore_index=True)
    shares = lines[[*range(1, count + 1)]].to_numpy(float)
    percentages = {"all %": lines["share"], "weakest %": shares[:, 0], "ablest %": shares[:, -1]}
    table = lines[["option", "n"]].assign(**{name: 100 * own for name, own in percentages.items()})
    yield Evidence(
        "Who chose each option",
        f"People are in {count} bands by their total score. The right option should gain from the "
        "weakest to the ablest, and have the highest r: its correlation with the other items.",
        table.assign(r=lines["rir"]),
        lines["row"].to_numpy(),
        lines["marked"].to_numpy(bool),
        np.stack(np.broadcast_arrays(np.arange(1.0, count + 1), shares), axis=2),
        option_frame("Who chose each option", count),
        searchable=False,
    )


def groups(screening: Screening, concerns: Sequence[Concern]) -> Iterator[Evidence]:
    """Each group's answers, against the curve of them all."""
    if (seen := screening.in_groups) is None:
        return
    scale, sizes = screening.fit.scale, screening.fit.sizes
    cells = np.argwhere(sizes.T >= FEWEST_PEOPLE)
    rows, among = cells[affordable(cells[:, 0], concerns)].T
    rmsd, md, answers, theta, observed = (figures[among, rows] for figures in seen)
    names, n = np.array(scale.group_names, object)[among], sizes[among, rows]
    marked, weights = _named(concerns, rows, names), answers / answers.sum(axis=1, keepdims=True)
    shares = observed / scale.points[rows, None]
    table = pd.DataFrame({"group": names, "n": n, "p": np.nansum(shares * weights, axis=1)})
    ways = np.where(marked, [*map(direction, rmsd, md)], "")
    enough = weights * n[:, None] >= FEWEST_PEOPLE
    yield Evidence(
        "In each group",
        "The grey band is the item's curve. A group whose line lies below it (a negative MD) finds "
        "the item harder than others of the same ability do.",
        table.assign(rmsd=rmsd, md=md, the_item_is=ways),
        rows,
        marked,
        np.where(enough[..., None], np.stack([theta, shares], axis=2), np.nan),
    )


def by_sitting(
    table: pd.DataFrame,
    columns: list[str],
    note: str,
    items: pd.DataFrame,
    concerns: Sequence[Concern],
) -> Evidence:
    lines = ItemRows(items).with_rows(table)
    lines = lines[affordable(lines["row"].to_numpy(), concerns)]
    rows = lines["row"].to_numpy()
    marked = _named(concerns, rows, lines["sitting"].to_numpy()) | lines.get("renewed", False)
    return Evidence("In each sitting", note, lines[columns], rows, np.asarray(marked))


def _named(concerns: Sequence[Concern], rows: Integers, groups: np.ndarray) -> Mask:
    """The lines whose group a concern names."""
    named = {(row, name) for c in concerns for row, own in c.groups.items() for name in own}
    return np.array([pair in named for pair in zip(rows.tolist(), groups, strict=True)], bool)
