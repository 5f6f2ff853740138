"""The commands `link` and `convert`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from ogive.cli.options import words
from ogive.cli.output_options import Output

Method = Literal["weighted", "stocking-lord", "haebara", "mean-mean", "mean-sigma", "haberman"]


def link(
    scales: list[Path],
    /,
    *,
    method: Method = "weighted",
    anchors: list[str] | None = None,
    exclude: list[str] | None = None,
    keep_drifting: bool = False,
    drop_drifting: bool = False,
    symmetric: bool = False,
    passage: str | None = None,
    allow_mismatch: bool = False,
    output: Output = Output(),
) -> None:
    """Put scales on the metric of the first, through the items that they share.

    Example: `ogive link 2024/scale.json 2025/scale.json --out linked`

    Parameters
    ----------
    scales
        Saved scales or item tables. The first is the reference.
    method
        weighted matches all curves at once, each by its precision. The others are as published.
    anchors
        Link through these items only, with commas between.
    exclude
        Shared items that are not to be anchors, with commas between.
    keep_drifting
        Keep the anchors that drift in the weighted link, which otherwise leaves them out.
    drop_drifting
        Leave the anchors that drift out of a textbook method's link too.
    symmetric
        For stocking-lord and haebara: match the curves over both populations, not only the new.
    passage
        The items' column over which the errors are taken; by default passage, testlet or item.
    allow_mismatch
        Go on although the scales do not describe the same items.
    """
    from ogive.linking.link import link

    result = link(
        scales,
        method=method,
        items=anchors and words(anchors),
        exclude=words(exclude or []),
        keep_drifting=keep_drifting,
        drop_drifting=drop_drifting,
        symmetric=symmetric,
        passage=passage,
        allow_mismatch=allow_mismatch,
    )
    output.deliver(result, scales)


def convert(
    source: Path,
    /,
    *,
    source_convention: Annotated[str | None, Parameter(name="--from")] = None,
    to: str = "ogive",
    groups: Path | None = None,
    attributes: str = "",
    output: Output = Output(),
) -> None:
    """Turn a table of item parameters into a scale, or a scale into another program's table.

    Example: `ogive convert parameters.csv --from iea --to mirt --out converted`

    Parameters
    ----------
    source
        A table of item parameters, or a saved scale.
    source_convention
        What the table's columns mean: ogive, mirt, catR, catsim, robitzsch, iea, promis, TAM,
        winsteps, flexMIRT, bilog-normal or bilog-logistic.
    to
        The convention of the table to write, parameters.csv. scale.json is written too.
    groups
        A table with group, mean and sd. Without it, N(0, 1), or on a scale such as 500/100
        a distribution around the items.
    attributes
        Columns that describe the items but look like parameters or names, with commas between.
    """
    from ogive.common.display import Section
    from ogive.common.results import Summary
    from ogive.scale import Scale, as_scale
    from ogive.scale.item_table import read_groups

    if source_convention is None and not attributes:
        scale = as_scale(source)
    else:
        scale = Scale.from_table(source, source_convention or "ogive", attributes=attributes or ())
    scale = scale if groups is None else replace(scale, populations=read_groups(groups))
    table = scale.to_table(to)
    shown: list[Section] = [
        (f"{len(table):,} items in the {to} convention", table.dropna(axis=1, how="all")),
        ("Groups, which scale.json holds and the table does not", scale.groups),
    ]
    if scale.effects and to.casefold() != "ogive":
        shown.append("The table takes every item as independent. scale.json keeps the passages.")
    files = {"parameters.csv": table, "scale.json": scale}
    output.deliver(Summary(shown, files, "conversion"), [source, groups])
