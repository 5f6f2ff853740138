"""What stands behind a finding, for an item's own view: its options, groups and sittings."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats, Integers, Mask
from ogive.data.responses import Responses
from ogive.diagnostics.classical import ratio, rest_bands
from ogive.diagnostics.item_analysis import NOT_REACHED, OMITTED
from ogive.diagnostics.item_findings import Screening, direction
from ogive.generate import by_item_name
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
    count = int(analysis.bands["band"].max())
    lines["n"] = lines["share"] * lines["item"].map(keyed["n"])
    suggested = lines["option"] == lines["item"].map(keyed["suggested"])
    words = np.select([lines["is_key"], suggested], [" (key)", " (looks right)"], "")
    is_blank = lines["option"].isin([OMITTED, NOT_REACHED])
    is_common = (lines["n"].round() >= FEWEST_PEOPLE) | lines["is_key"]
    blanks = lines[is_blank].groupby(["row", "item"], as_index=False)
    blanks = blanks.agg({"n": "sum", "share": "sum", "option": " or ".join})
    rare = lines[~is_common & ~is_blank].groupby("row", as_index=False)[["n", "share"]].sum()
    lines = pd.concat(
        [
            lines.assign(words=words)[is_common & ~is_blank],
            rare.assign(option=_RARE, words=""),
            blanks.assign(option="(" + blanks["option"] + ")", words=""),
        ],
        ignore_index=True,
    )
    shares = _in_bands(by_item_name(screening.fit.data), lines, count)
    ablest = pd.DataFrame(shares).ffill(axis=1)[count - 1]
    percentages = {"all %": lines["share"], "weakest %": shares[:, 0], "ablest %": ablest}
    lines["option"] += lines["words"]
    table = lines[["option", "n"]].assign(**{name: 100 * own for name, own in percentages.items()})
    yield Evidence(
        "Who chose each option",
        f"People are in {count} bands by their score on the other items. The right option should "
        "gain from the weakest to the ablest, and have the highest r: its correlation with that "
        "score.",
        table.assign(r=lines["rir"]),
        lines["row"].to_numpy(),
        (lines["words"] != "").to_numpy(bool),
        np.stack(np.broadcast_arrays(np.arange(1.0, count + 1), shares), axis=2),
        option_frame("Who chose each option", count),
        searchable=False,
    )


def _in_bands(data: Responses, lines: pd.DataFrame, count: int) -> Floats:
    """Lines × bands: the share who chose that option, where enough people stand behind it."""
    assert data.choices is not None
    shares = np.full((len(lines), count), np.nan)
    shown = lines[(lines["n"].round() >= FEWEST_PEOPLE) | lines["is_key"].eq(True)]
    by_item = shown.dropna(subset="item").groupby("item")["option"]
    # Code 0 is for no answer.
    codes = {label: code for code, label in enumerate(data.choices.labels, start=1)}
    items = pd.Index(data.item_names).get_indexer([name for name, _ in by_item])
    banded = rest_bands(data, items, data.choices.chosen + np.int16(1), count)
    for (_, options), (weights, people) in zip(by_item, banded, strict=True):
        sizes = np.where(people >= FEWEST_PEOPLE, weights.sum(axis=1), 0)
        chosen = np.pad(weights, ((0, 0), (0, len(codes))))[
            :, options.map(codes).fillna(0).astype(int)
        ]
        shares[options.index, : len(people)] = ratio(chosen.T, sizes)
    return shares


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
