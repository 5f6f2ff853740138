"""The one reader of tables."""

from collections.abc import Collection
from typing import Any

import pandas as pd

from ogive.data.headers import plain


def read_table(source: Any, *, text: Collection[str] = ()) -> pd.DataFrame:
    """A file or a frame as a DataFrame. Columns headed by a word of `text` stay text."""
    table = source if isinstance(source, pd.DataFrame) else pd.read_csv(source, encoding="cp1252")
    wanted = set(map(plain, text))
    return table.astype({header: "string" for header in table if plain(header) in wanted})
