"""From what the user has to Responses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ogive.data.headers import OPTIONS, TYPE, standardised
from ogive.data.responses import ItemInfo, Responses
from ogive.data.tables import read_table


def read(source: Any, *, items: Any = None, **reading: Any) -> Responses:
    if isinstance(source, Responses):
        return source
    if items is None:
        return _read(source, None, **reading)
    synonyms = {"item": (), "type": TYPE, "options": OPTIONS, "part_of": ()}
    sheet = standardised(read_table(items), synonyms).reindex(columns=list(synonyms))
    sheet["options"] = pd.to_numeric(sheet["options"], errors="coerce").astype("Int64")
    rows = sheet[sheet["part_of"].isna()].astype(object).where(sheet.notna(), None)
    infos = [ItemInfo(str(row.item), row.type, row.options) for row in rows.itertuples()]
    return _read(source, infos, **reading)


def read_for(source: Any, items: Sequence[ItemInfo], **reading: Any) -> Responses:
    """Answers to items that are known already. They come in the order of `items`, all of them."""
    reading.pop("items", None)
    if isinstance(source, Responses):
        position = {item.name: k for k, item in enumerate(items)}
        return source.recoded(np.array([position.get(n, -1) for n in source.item_names]), items)
    return _read(source, items, **reading)


def _read(source: Any, items: Sequence[ItemInfo] | None, **reading: Any) -> Responses:
    if isinstance(source, list | tuple) and len(source) == 1:
        source = source[0]
    if isinstance(source, np.ndarray):
        source = pd.DataFrame(source, columns=[f"item{k + 1}" for k in range(source.shape[1])])
    table = read_table(source).rename(columns=str)
    roles = {
        key: table[reading[key]]
        for key in ("id", "weight", "frequency", "group")
        if reading.get(key)
    }
    if items is None:
        taken = [cells.name for cells in roles.values()]
        items = [ItemInfo(name) for name in table if name not in taken]
    names = [item.name for item in items]
    scores = table.reindex(columns=names).astype(float).fillna(-1).to_numpy().astype(np.int8)
    scores[np.isin(scores, np.array(reading.get("omitted", ()), int))] = 0
    rest: dict[str, Any] = {
        "ids": roles.get("id"),
        "persons": table.drop(columns=names, errors="ignore"),
    }
    if "weight" in roles:
        rest["weights"] = roles["weight"].to_numpy(float)
    if "frequency" in roles:
        rest["frequencies"] = roles["frequency"].to_numpy(float)
    if "group" in roles:
        codes, labels = pd.factorize(roles["group"])
        rest |= {"group_index": codes.astype(np.int32), "group_names": tuple(map(str, labels))}
    return Responses.from_matrix(scores, items, **rest)
