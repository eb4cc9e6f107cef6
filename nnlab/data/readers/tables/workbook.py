"""This reader takes the one table of an Excel or OpenDocument workbook."""

import zipfile
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import polars as pl
from python_calamine import CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from nnlab.data.readers.tables import layout
from nnlab.data.readers.tables.grid import Grid, assemble
from nnlab.data.readers.tables.layout import column_key
from nnlab.errors import InputError, listing, quoted, suggest
from nnlab.files import check_zip_size


def _plain(cell: Any) -> Any:
    return cell.total_seconds() if isinstance(cell, timedelta) else cell


def _cell_text(cell: Any) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _chosen_sheet(path: Path, name: str | None) -> CalamineSheet:
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        names = [one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible]
        if name:
            names = [one for one in book.sheet_names if column_key(one) == column_key(name)]
        if name and not names:
            raise InputError(f"{path} has no sheet {quoted(name)}. {suggest(name, book.sheet_names)}")
        sheets = [found for found in map(book.get_sheet_by_name, names) if found.height > 1]
    # A sheet of notes, one column wide, is not a rival to the table.
    sheets = [found for found in sheets if found.width > 1] or sheets
    if len(sheets) != 1:
        tables = listing([found.name for found in sheets])
        problem = f"tables on several sheets ({tables}). Choose one: --sheet, or data.sheet" if sheets else "no table"
        raise InputError(f"{path} has {problem}.")
    return sheets[0]


def _errors(path: Path, sheet: str) -> Iterator[tuple[int, int, str]]:
    """Yields the cells such as #DIV/0!, which calamine gives as empty. openpyxl is slower, so it runs only for them."""
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        return
    with zipfile.ZipFile(path) as archive:
        if not any(b' t="e"' in archive.read(name) for name in archive.namelist() if "worksheets/" in name):
            return
    import openpyxl

    with path.open("rb") as file:
        for row in openpyxl.load_workbook(file, read_only=True, data_only=True)[sheet].iter_rows():
            yield from ((cell.row - 1, cell.column - 1, cell.value) for cell in row if cell.data_type == "e")


def _restore_cells(rows: list[list[Any]], sheet: CalamineSheet, path: Path, first: int) -> None:
    """From the row `first` on, puts back the errors, and gives a merged cell's value to each row that it spans."""
    top, left = sheet.start or (0, 0)

    def is_data(row: int, column: int) -> bool:
        return first <= row - top < len(rows) and 0 <= column - left < len(rows[0])

    for row, column, text in _errors(path, sheet.name):
        if is_data(row, column):
            rows[row - top][column - left] = text
    for (row, column), (last, _) in sheet.merged_cell_ranges or []:
        if is_data(row, column):
            for cells in rows[row - top + 1 : last - top + 1]:
                cells[column - left] = rows[row - top][column - left]


def read_workbook(path: Path, known_names: Collection[str], sheet_name: str | None, checks_rows: bool) -> Grid:
    if path.suffix.lower() != ".xls":
        check_zip_size(path)
    sheet = _chosen_sheet(path, sheet_name)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=True)
    head = [list(map(_cell_text, row)) for row in rows[: layout.SAMPLE_ROWS]]
    start, has_header = layout.find_start(head, known_names)
    if checks_rows:
        _restore_cells(rows, sheet, path, start + has_header)
        rows = [list(map(_plain, row)) for row in rows]
    columns = [
        pl.Series([None if cell == "" else float(cell) for cell in cells], dtype=pl.Float64)
        if all(type(cell) in (int, float) or cell == "" for cell in cells)
        else pl.Series(list(map(_cell_text, cells)))
        for cells in zip(*([*row, ""] for row in rows[start + has_header :] or [[]]), strict=True)
    ]
    first = (sheet.start or (0, 0))[0] + start + has_header + 1
    return replace(assemble(str(path), head[start] if has_header else None, columns, first), sheet=sheet.name)
