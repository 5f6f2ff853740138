"""Tables as an Excel workbook, in which text stays text."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ogive.common.files import replacing

_WIDEST = 50


class Workbook(NamedTuple):
    sheets: Mapping[str, pd.DataFrame]

    def save(self, path: Path) -> None:
        import openpyxl
        from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, table in self.sheets.items():
            sheet = book.create_sheet(title)
            sheet.freeze_panes = "A2"
            for column, (header, cells) in enumerate(table.items(), start=1):
                values = [str(header), *cells.astype(object).where(cells.notna(), None)]
                for row, value in enumerate(values, start=1):
                    cell = sheet.cell(row, column)
                    if isinstance(value, str):
                        # Or a name that starts with = would be stored as a formula.
                        cell.value, cell.data_type = ILLEGAL_CHARACTERS_RE.sub(" ", value), "s"
                    else:
                        cell.value = value
                width = min(max(len(str(value)) for value in values) + 2, _WIDEST)
                sheet.column_dimensions[cell.column_letter].width = width
        with replacing(path) as draft:
            book.save(draft)
