"""The parts that every report is made of."""

import re
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import compress, zip_longest
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ogive.common.arrays import Floats, Integers, Mask
from ogive.common.display import Section
from ogive.common.findings import Finding, gravest_first
from ogive.errors import listing
from ogive.models.catalogue import MODEL_NAMES
from ogive.output.chart import FEWEST_PEOPLE, Chart
from ogive.scale import Scale

REPORT = "report.html"
ABOUT_CURVES = "Each curve runs from 3 SDs below the mean ability to 3 above."
TOO_FEW = "With so few people, any figure could give away someone's own result, so none is shown."

# Of evidence, so that the page stays small.
_MOST_LINES = 20_000

# How results record an argument that was not plain data: "(DataFrame)", "a Scale of 12 items".
_DESCRIBED = re.compile(r"\(\w+\)|a Scale of .*")


class TitledTable(NamedTuple):
    title: str
    rows: pd.DataFrame
    note: str = ""
    decimals: int = 3


class Figure(NamedTuple):
    chart: Chart
    caption: str


class SideBySide(NamedTuple):
    blocks: Sequence[Figure | TitledTable]


class Code(NamedTuple):
    text: str
    note: str


class Equations(NamedTuple):
    rows: Sequence[tuple[str, str]]
    """The items that each is for, and the equation."""


class Links(NamedTuple):
    """To the pages beside this one."""

    words: str
    files: Mapping[str, str]


Block = str | TitledTable | SideBySide | Code | Equations | Links


class Chapter(NamedTuple):
    title: str
    blocks: Sequence[Block]


class Concern(NamedTuple):
    """A reason to look at some items."""

    reason: str
    advice: str
    details: Mapping[int, list[str]]
    """By the row of the item table, the worst first."""
    groups: Mapping[int, list[str]]


class Evidence(NamedTuple):
    """A table of which each item's view shows its own lines, such as its options."""

    title: str
    note: str
    table: pd.DataFrame
    rows: Integers
    """For each line, the row of the item table."""
    marked: Mask
    """The lines that stand out."""
    traces: Floats | None = None
    """Lines × points × (x, y as a share of the axis), to be drawn."""
    frame: Chart | None = None
    """What they are drawn on. By default it is the item's curve."""
    searchable: bool = True
    """The filter finds an item by the first column of its lines."""


class View(NamedTuple):
    """The item table under one model."""

    name: str
    scale: Scale
    table: pd.DataFrame
    """A row for each entry of the Scale, then any items without a curve."""
    concerns: Sequence[Concern] = ()
    dots: Floats | None = None
    """Entries × bands × (ability, observed mean score), with NaN where there is none."""
    evidence: Sequence[Evidence] = ()

    @property
    def n_flagged(self) -> int:
        rows = [row for concern in self.concerns for row in concern.details]
        return self.table["item"].iloc[rows].nunique()


class Page(NamedTuple):
    title: str
    subtitle: str
    summary: Sequence[str]
    before_items: Sequence[Chapter]
    views: Sequence[View] = ()
    about_items: str = ""
    after_items: Sequence[Chapter] = ()
    first_view: int = 0
    """The one that the page opens with, and whose concerns it lists."""
    alarms: Sequence[str] = ()
    """What must be read before anything else."""
    curves_differ: bool = True
    """Each view has curves of its own, to be drawn together."""
    menu: str = "Model"
    """What the views differ in."""
    parts: Mapping[str, "Page"] = {}
    """The pages that it links to, by their files."""
    part_of: tuple[str, str] | None = None
    """The title and the file of the page that links to it."""
    names_people: bool = False

    def telling(self, findings: Sequence[Finding], command: str | None) -> "Page":
        """With the warnings at its head, and the remarks and the command at its end."""
        blocks = [*remarks(findings), *_typed(command)]
        about = [Chapter("About this run", blocks)] if blocks else []
        return self._replace(alarms=warnings(findings), after_items=about)


def concerns(
    findings: Iterable[Finding], table: pd.DataFrame, private: Container[str] = ()
) -> list[Concern]:
    """The findings that ask for a look at items, on the rows of an item table."""
    rows, found = ItemRows(table), []
    for finding in (finding for finding in findings if finding.items and finding.advice):
        details: dict[int, list[str]] = {}
        groups: dict[int, list[str]] = {}
        for item, group, words in zip_longest(finding.items, finding.groups, finding.details):
            for row in rows.of(item, group):
                details.setdefault(row, []).extend(
                    [words] if words and group not in private else []
                )
                groups.setdefault(row, []).extend([group] if group and group not in private else [])
        if details:
            found.append(Concern(finding.message, finding.advice, details, groups))
    return found


class ItemRows:
    """Finds items in an item table, where one can have a version for each group."""

    def __init__(self, table: pd.DataFrame) -> None:
        self._rows: dict[str, dict[str, int]] = {}
        owners = table["group"].fillna("").tolist() if "group" in table else [""] * len(table)
        for row, (item, group) in enumerate(zip(table["item"].tolist(), owners, strict=True)):
            self._rows.setdefault(item, {})[group] = row

    def of(self, item: str, group: str | None = None) -> list[int]:
        """The group's version, or else every version."""
        versions = self._rows.get(item, {})
        own = [versions[name] for name in (group, "") if group is not None and name in versions]
        return own[:1] or [*versions.values()]

    def with_rows(self, lines: pd.DataFrame) -> pd.DataFrame:
        """Each line of a table of `item`s once for each version, whose `row` it gets."""
        pairs = [(item, row) for item, own in self._rows.items() for row in own.values()]
        return lines.merge(pd.DataFrame(pairs, columns=["item", "row"]))


def affordable(rows: Integers, concerns: Iterable[Concern]) -> Mask:
    """Which lines of evidence to give: all, or of too many those of the items that need a look."""
    if len(rows) <= _MOST_LINES:
        return np.ones(len(rows), bool)
    flagged = [*dict.fromkeys(row for concern in concerns for row in concern.details)]
    lines = np.bincount(rows, minlength=max(flagged, default=0) + 1)[flagged].cumsum()
    return np.isin(rows, [*compress(flagged, lines <= _MOST_LINES)])


def warnings(findings: Iterable[Finding]) -> list[str]:
    """Those that must be read first, and that no item table will show."""
    return gravest_first(f for f in findings if f.severity != "note" and not f.items)


def remarks(findings: Iterable[Finding]) -> list[str]:
    return [str(f) for f in findings if f.severity == "note" and not f.items]


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if round(count) == 1 else 's'}"


def extent(values: pd.Series, decimals: int = 2) -> str:
    """From the least to the most, or the one value."""
    return " to ".join(dict.fromkeys(f"{end:.{decimals}f}" for end in (values.min(), values.max())))


def capitalised(words: str) -> str:
    """With a capital, unless they start with a symbol such as p."""
    return words[0].upper() + words[1:] if re.match("[a-z]{2}", words) else words


def to_look_at(view: View) -> str:
    """The sentence that leads to the list of concerns."""
    if not view.n_flagged:
        return "No item needs a look."
    verb = "needs" if view.n_flagged == 1 else "need"
    return f"{view.n_flagged:,} of the {view.table['item'].nunique():,} items {verb} a look."


def withheld(n_groups: int) -> list[str]:
    groups = f"{counted(n_groups, 'group')} of fewer than {FEWEST_PEOPLE} people"
    return [f"Left out, to protect their members: {groups}."] if n_groups else []


def as_blocks(sections: Iterable[Section]) -> list[Block]:
    return [section if isinstance(section, str) else TitledTable(*section) for section in sections]


def informative(items: pd.DataFrame) -> pd.DataFrame:
    """An item table without the columns that say nothing, or nothing new."""
    kept = items.filter(regex="^(?!intercept|options$|origin$|unit$)")
    return kept.loc[:, (kept.notna() & (kept != 0) & (kept != "")).any()]


def equations(scales: Iterable[Scale]) -> list[Block]:
    formulas = {item.family.name: item.family.equation for s in scales for item in s.entries}
    return [
        Equations(list(formulas.items())),
        "P is the probability of a right answer, or of a score k, at the ability θ. Ψ is the "
        "logistic function, 1 / (1 + exp(−z)). Slopes are on the logistic metric: divide them by "
        "1.7 to compare them with parameters that were published with D = 1.7.",
    ]


def repeating(
    function: str,
    first: str,
    keywords: Mapping[str, Any],
    command: str | None,
    built_in: Iterable[str] = (),
) -> Chapter:
    """The command that made a result, if any, and the call that would make it again.

    `built_in` are models beyond those of the catalogue for which no Curve is needed.
    """
    known = {*MODEL_NAMES, *built_in}
    # None is every keyword's default, except that of the prior.
    lines = [_argument(k, v, known) for k, v in keywords.items() if v is not None or k == "prior"]
    call = f"ogive.{function}(\n" + "".join(f"    {line}\n" for line in (first, *lines)) + ")"
    note = "The settings, in Python. Files are named without their folders."
    return Chapter("To repeat this run", [*_typed(command), Code(call, note)])


def shareable(findings: Iterable[Finding], small: Iterable[str]) -> list[Finding]:
    """Without the sentences that name a small group."""
    names = {*small}
    return [finding for finding in findings if finding.items or names.isdisjoint(finding.groups)]


def _typed(command: str | None) -> list[Block]:
    return [] if command is None else [Code(command, "The command, as it was given.")]


def _argument(name: str, value: Any, known: Container[str]) -> str:
    if isinstance(value, str) and _DESCRIBED.fullmatch(value):
        return f"{name}=...,  # {value.strip('()')}"
    if isinstance(value, PurePath) or (name in ("items", "scale") and isinstance(value, str)):
        value = PurePath(value).name
    models = np.ravel(value) if name in ("model", "models") else ()
    own = [model for model in models if isinstance(model, str) and model not in known]
    with np.printoptions(legacy="1.25"):
        return f"{name}={value!r}," + (f"  # pass your Curve for {listing(own)}" if own else "")
