"""Excel and OpenDocument workbooks."""

from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from ogive.data.columns import Table, as_name
from ogive.data.formats.heading import find_header, has_decimal_commas
from ogive.errors import OgiveError, listing, one_of


def load(path: Path, worksheet: str | None) -> Table:
    with CalamineWorkbook.from_path(path) as book:
        if worksheet is None:
            worksheet = _only_worksheet(book, path)
        cells = _sheet(book, one_of(worksheet, book.sheet_names, "worksheet")).to_python()
    rows = [
        [cell if isinstance(cell, str) and cell.isascii() else as_name(cell) for cell in row]
        for row in cells
    ]
    headers, first = find_header(rows[:40], str(path))
    body = rows[first:]
    columns = [pa.array([row[k] for row in body], pa.string()) for k in range(len(headers))]
    comma = has_decimal_commas(body[:40], semicolons=False)
    return Table(str(path), headers, columns, typed=False, decimal_comma=comma)


def _sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _only_worksheet(book: CalamineWorkbook, path: Path) -> str:
    """The one worksheet that holds a table, and not just a few lines of notes."""
    shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if len(shown) == 1:
        return shown[0]
    sheets = [_sheet(book, name) for name in shown]
    tables = [sheet.name for sheet in sheets if sheet.width > 1 and sheet.height > 2]
    if len(tables) > 1:
        raise OgiveError(
            f"{path} has tables on several worksheets: {listing(tables)}. Name the one to read,"
            f" as in '{path}#{tables[0]}'."
        )
    return tables[0] if tables else max(sheets, key=lambda sheet: sheet.height).name
