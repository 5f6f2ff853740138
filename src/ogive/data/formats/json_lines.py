"""JSON Lines: a record for each row, or for each person as py-irt keeps them."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ogive.common.files import SCALE_START
from ogive.data.columns import RawTable, as_arrow, as_name
from ogive.data.formats.frames import from_frame
from ogive.data.formats.text import as_utf8
from ogive.errors import OgiveError
from ogive.roles.names import plain


class _Members(list[tuple[str, Any]]):
    """A JSON object. A dict would silently keep the last of two answers to one item."""


def load(path: Path, encoding: str | None) -> RawTable:
    persons, counts, items, answers = [], [], [], []
    for number, record in _records(path, encoding):
        field = next((name for name in record if plain(name) == "responses"), None)
        if field is not None and isinstance(record[field], _Members):
            # A row without an item keeps a person who gave no answer.
            names, values = zip(*record.pop(field) or [(None, None)], strict=True)
            if any(isinstance(value, list) for value in values):
                raise _nested(number, path)
            counts.append(len(names))
            items.append(pa.array(names, pa.string()).dictionary_encode())
            answers.append(as_arrow(np.array([*values, None], object)[:-1]))
        elif field is not None and isinstance(record[field], list):
            raise _nested(number, path)
        # As text, a list or an object is refused or set aside like any other word.
        persons.append({k: json.dumps(v) if isinstance(v, list) else v for k, v in record.items()})
        if counts and len(counts) != len(persons):
            raise OgiveError(
                f"At line {number:,} of {path}, not every line has 'responses', an object of"
                " items and their answers."
            )
    table = from_frame(pd.DataFrame(persons, dtype=object), str(path))
    if not counts:
        return table
    if len({part.type for part in answers}) > 1:
        answers = [pa.array(map(as_name, part.to_pylist()), pa.string()) for part in answers]
    table = table.rows(np.repeat(np.arange(len(counts)), counts))
    columns = [*table.columns, pa.chunked_array(items), pa.chunked_array(answers)]
    return RawTable(str(path), [*table.headers, "item", "resp"], columns)


def _nested(line: int, path: Path) -> OgiveError:
    return OgiveError(
        f"Line {line:,} of {path} has a list or a nested object in 'responses'. Give each item one"
        ' answer, as in "responses": {"q1": 1, "q2": "B+D"}.'
    )


def _records(path: Path, encoding: str | None) -> Iterator[tuple[int, dict[str, Any]]]:
    content = as_utf8(path, encoding)[0]
    if re.match(SCALE_START.encode(), content):
        raise OgiveError(
            f"{path} is a saved Scale, where a table is wanted. Give it in the Scale's own place:"
            " as the model, or in a command that starts with responses, after --scale or --anchors."
        )
    if content.lstrip().startswith(b"["):
        records = json.loads(content, object_pairs_hook=_Members)
        if all(isinstance(record, _Members) for record in records):
            yield from enumerate(map(dict, records), 1)
            return
    for number, line in enumerate(content.splitlines(), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line, object_pairs_hook=_Members)
        except ValueError:
            record = None
        if not isinstance(record, _Members):
            raise OgiveError(
                f"Line {number:,} of {path} is not a whole JSON object: {line.decode()[:40]!r}."
                " Give a record on each line, or one list of records."
            )
        yield number, dict(record)
