"""What other programs export: learning platforms, scanners and lm-evaluation-harness."""

import json
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ogive.common.names import Names
from ogive.data.columns import (
    Column,
    RawTable,
    Variable,
    as_arrow,
    as_name,
    as_text,
    number_in,
)
from ogive.data.layouts.rows import without
from ogive.data.request import ReadRequest
from ogive.data.request.options import Options
from ogive.errors import OgiveError, listing
from ogive.roles.table import IGNORED, ColumnRole

# The harness logs its samples as MODEL/samples_TASK_DATE.jsonl.
SAMPLES = "samples_*.jsonl"
_SAMPLES_NAME = re.compile(r"samples_(.+?)(_\d{4}-\d\d-\d\dT[\d.-]+)?\.json.*")


class Platform(NamedTuple):
    """Patterns for whole headers and cells. A column that fits none describes persons."""

    name: str
    marks: str
    """The header of an item's marks. Its groups give the `name`, and what it is `out_of`."""
    sign: str = ""
    """Another header that the export must have."""
    after: str = ""
    """The header before that of the marks, where it names the item."""
    cells: str = ""
    """What the marks look like, where the header alone is too common."""
    beside: str = ""
    """The headers of a question's other columns."""
    omitted: str = "-"
    unmarked: str = ""
    """A cell that waits for a teacher."""
    total: str = ""
    """The header of a total that has the code of `omitted` while an attempt is unfinished."""
    version: str = ""
    """The header of the form."""
    key: str = r".*Pri(mary)? ?(Key|Answer).*"
    """The headers of the right answers, by which forms differ."""


_OUT_OF = r"(?P<out_of>\d+([.,]\d+)?)"
_GRADE = r"[^\d/]+/ ?\d+([.,]\d+)?"
PLATFORMS = (
    Platform(
        "Moodle",
        marks=rf"[^\d/]{{1,10}}\d[\w.-]* / ?{_OUT_OF}",
        sign=_GRADE,
        unmarked=r"\pL{3}.*",
        total=_GRADE,
    ),
    # pandas tells repeated headers apart as 1.0.1.
    Platform("Canvas", marks=rf"{_OUT_OF}(\.\d+)?|(?!\d+:).*", after=r"\d+:.*", sign=r"\d[\d.,]*"),
    Platform(
        "Google Forms",
        marks=r"(?P<name>.+) \[[^\]]+\](\.\d+)?",
        cells=rf"\S+ ?/ ?{_OUT_OF}",
        beside=r".+ \[[^\]]+\](\.\d+)?",
        unmarked="--.*",
    ),
    Platform(
        "ZipGrade",
        marks=r"Points ?\d+",
        sign=r"Pri ?Key ?\d+",
        beside=r"(Stu|Pri ?Key|Mark) ?\d+",
        version="Key ?Version",
    ),
    Platform("ZipGrade", marks=r"#\d+ Points Earned", beside=r"#\d+ .*", version="Key ?Version"),
)
# Each has a question among its first columns, so a wide table need not be searched.
_FIRST_COLUMNS = 60


def as_exported(table: RawTable, request: ReadRequest) -> RawTable:
    """A platform's export as the persons' columns and one of marks for each item."""
    if request.has_keys:
        return table
    if request.sheet and request.sheet.placements:
        request = ReadRequest(request.options.changed(items=None, pick=None))
    possible = set[str]().union(*map(_platforms_with, table.headers[:_FIRST_COLUMNS]))
    for platform in PLATFORMS:
        if platform.name in possible and (found := _items(table, platform)):
            # The user may know the items by the headers of their marks, or want other columns.
            for names in [name for name, _ in found.values()], [table.headers[k] for k in found]:
                if _are_asked_for(names, request):
                    return _exported(table, platform, found, names)
    return table


def with_repeats_named(table: RawTable) -> RawTable:
    """A header that comes again for every question, as in Q1, Points, Q2, Points: Q1 [Points]."""
    if len(set(table.headers)) == len(table.headers):
        return table
    headers, counts = [*table.headers], Counter(table.headers)
    for header in (header for header, count in counts.items() if header and count > 2):
        places = [k for k, own in enumerate(table.headers) if own == header]
        step = places[1] - places[0]
        for number, k in enumerate(places if set(np.diff(places)) == {step} != {1} else (), 1):
            block = table.headers[max(k - step + 1, 0) : k]
            has_names = any(counts[own] == 1 for own in table.headers[places[0] : places[1]])
            question = next((own for own in block[::-1] if has_names and counts[own] == 1), number)
            headers[k] = f"{question} [{header}]"
    return replace(table, headers=headers)


@cache
def _pattern(text: str) -> re.Pattern[str]:
    """An empty text fits nothing."""
    return re.compile(text or "(?!)", re.IGNORECASE | re.DOTALL)


@lru_cache(2**12)
def _platforms_with(header: str) -> tuple[str, ...]:
    """The names of those that could head a question so."""
    return tuple(
        own.name for own in PLATFORMS if _pattern(own.after or own.marks).fullmatch(header)
    )


def _items(table: RawTable, platform: Platform) -> dict[int, tuple[str, float | None]]:
    """For each column of marks: the item's name, and what it is out of."""
    if platform.sign and not any(map(_pattern(platform.sign).fullmatch, table.headers)):
        return {}
    items = {}
    for k, header in enumerate(table.headers):
        if not (found := _pattern(platform.marks).fullmatch(header)):
            continue
        said = {"name": header} | found.groupdict()
        if platform.after:
            said["name"] = table.headers[k - 1]
            if not k or not _pattern(platform.after).fullmatch(said["name"]):
                continue
        if platform.cells:
            first = as_name(next(iter(as_text(table.columns[k]).drop_null()[:1].to_pylist()), ""))
            if not (cell := _pattern(platform.cells).fullmatch(first)):
                continue
            said |= cell.groupdict()
        items[k] = said["name"], number_in(said["out_of"]) if said.get("out_of") else None
    return items


def _are_asked_for(names: list[str], request: ReadRequest) -> bool:
    if request.listed is not None:
        listed = request.listed.names
        return any(map(listed.find, names)) or any(listed.matching(f"{n} (*)") for n in names[:1])
    return not request.options.pick or any(map(Names("item", names).matching, request.options.pick))


def _exported(
    table: RawTable,
    platform: Platform,
    found: dict[int, tuple[str, float | None]],
    names: list[str],
) -> RawTable:
    unfinished, summaries = _other_rows(table, platform, found)
    columns, variables, seen, waiting = {}, {}, Counter[str](), 0
    for name, (k, (_, out_of)) in zip(names, found.items(), strict=True):
        # A question without points, such as one that asks for a name, is no item.
        if out_of == 0:
            continue
        seen[name] += 1
        name += f" ({seen[name]})" if seen[name] > 1 else ""
        cells = as_text(table.columns[k])
        unmarked = pc.match_substring_regex(cells, f"^({platform.unmarked})$").fill_null(False)
        waiting += pc.sum(unmarked).as_py() or 0
        not_yet = pc.and_(unfinished, pc.equal(cells, platform.omitted))
        columns[name] = pc.if_else(pc.or_(unmarked, not_yet), None, cells)
        variables[name] = Variable("", {platform.omitted: "omitted"}, out_of=out_of or 0.0)
    questions, is_beside = {name for name, out_of in found.values() if out_of != 0}, platform.beside
    rest = table.only(
        [
            k
            for k, header in enumerate(table.headers)
            if not (k in found or header in questions or _pattern(is_beside).fullmatch(header))
        ]
    )
    unused = (h for k, h in enumerate(table.headers) if k not in found and h not in rest.headers)
    if odd := [
        h for h in rest.headers if platform.total and re.fullmatch(rf".*\d.* / ?{_OUT_OF}", h)
    ]:
        raise OgiveError(
            f"{listing(odd)} may be questions of {platform.name}. Head each as Q. 1 /1.00."
        )
    note = f"Read as an export of {platform.name}."
    if count := pc.sum(unfinished).as_py():
        note += f" In {count:,} unfinished attempts, questions without a mark are left out."
    if waiting:
        note += f" {waiting:,} answers are not marked yet, and are left out."
    table = replace(
        rest,
        headers=[*rest.headers, *columns],
        columns=[*rest.columns, *columns.values()],
        variables=variables,
        items=[*columns],
        versions=_versions(table, platform),
        roles=dict.fromkeys(unused, ColumnRole(IGNORED, f"beside a mark of {platform.name}")),
    )
    return without(table.noting(note), summaries)


def _versions(table: RawTable, platform: Platform) -> str:
    """The header of the forms, unless there are several and all have one key."""
    columns = dict(zip(table.headers, table.columns, strict=True))
    header = next(filter(_pattern(platform.version).fullmatch, columns), "")
    keys = [h for h in columns if header and _pattern(platform.key).fullmatch(h)]
    counts = [len(as_text(columns[h]).drop_null().unique()) for h in (header, *keys) if h]
    return "" if keys and counts[0] > 1 and max(counts[1:]) <= 1 else header


def _other_rows(
    table: RawTable, platform: Platform, marks: Collection[int]
) -> tuple[Column, dict[int, str]]:
    """Which attempts are unfinished, and the last rows that hold averages, in any language."""
    is_total = _pattern(platform.total).fullmatch
    others = [k for k in range(len(table.headers)) if k not in marks]
    total = next((k for k in others if is_total(table.headers[k])), None)
    if total is None:
        return pa.repeat(False, table.n_rows), {}
    summaries, before = {}, [as_text(table.columns[k]) for k in others if k != total]
    # An attempt has a name, a state and dates, and an average only its label and any feedback.
    words = [
        [cells[row].as_py() for cells in before if cells[row].is_valid]
        for row in range(table.n_rows)[:-4:-1]
    ]
    for back, own in enumerate(words, 1):
        if len(own) <= 2 and len(words[-1]) >= 4:
            summaries[table.n_rows - back] = f"{' '.join(own)} (a summary)"
    return pc.equal(as_text(table.columns[total]), platform.omitted).fill_null(False), summaries


def as_one_model(table: RawTable, options: Options) -> RawTable:
    """The harness's samples as model, item and first score; any other table as it is."""
    if "filtered_resps" not in table.headers or "doc_id" not in table.headers:
        return table
    cells = dict(zip(table.headers, map(as_arrow, table.columns), strict=True))
    path, notes = Path(table.name).absolute(), []
    named = _SAMPLES_NAME.fullmatch(path.name)
    items = cells["doc_id"].cast(pa.string())
    columns = {
        "model": pa.repeat(path.parent.name if named else path.stem, table.n_rows),
        "item": pc.binary_join_element_wise(named[1], items, "/") if named else items,
    }
    contents = cells["doc_hash"].to_pylist() if "doc_hash" in cells else [""] * table.n_rows
    hashes = dict(zip(columns["item"].to_pylist(), contents, strict=True))
    metric = options.response_column
    if metric is None and "metrics" in cells and pa.types.is_string(cells["metrics"].type):
        metrics = json.loads(cells["metrics"][0].as_py())
        if (metric := next((m for m in metrics if _are_scores(cells.get(m))), None)) is None:
            task = named[1] if named else path.name
            note = f"Left out, as {listing(metrics)} is no score: {task}."
            return RawTable(table.name, [], [], notes=(note,))
    if metric in cells and options.response_column is None:
        columns["resp"] = cells[metric]
        notes.append(f"The scores are the metric {metric!r}; --response-column takes another.")
    else:
        columns |= {header: own for header, own in cells.items() if header not in columns}
    if "filter" in cells and len(filters := pc.unique(cells["filter"])) > 1:
        # Each way of extracting the answer has a row of its own.
        first = pc.equal(cells["filter"], filters[0])
        columns = {header: own.filter(first) for header, own in columns.items()}
        notes.append(f"Of several filters, the first was taken: {filters[0]}.")
    return RawTable(table.name, [*columns], [*columns.values()], notes=(*notes,), hashes=hashes)


def _are_scores(cells: Column | None) -> bool:
    """From 0 to 1, which a perplexity or a log-likelihood is not."""
    values = pd.to_numeric(
        pd.Series([] if cells is None else cells.to_pylist(), dtype=object), errors="coerce"
    )
    return bool(values.notna().any() and values.dropna().astype(float).between(0, 1).all())
