"""A grid holds a table file's cells under their column names, with each row's number in the file."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import webencodings

from nnlab.console import notice
from nnlab.data.readers.tables import layout
from nnlab.data.readers.tables.layout import column_key
from nnlab.errors import InputError, counted, listing, quoted, suggest
from nnlab.files import check_unpacked_size, check_zip_size, reading

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_HEAD_CHARACTERS = 2_000_000


@dataclass(frozen=True)
class Grid:
    origin: str
    columns: dict[str, pl.Series]
    """The cells are text as it stands in the file, or have the file's own types."""
    row_numbers: np.ndarray
    separator: str = ","
    overlong: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    """These rows have more cells than the header has."""
    has_header: bool = True

    def __len__(self) -> int:
        return len(self.row_numbers)

    def place_of(self, row: int) -> str:
        return f"{Path(self.origin).name} row {self.row_numbers[row]}"

    def find(self, names: Collection[str], role: str) -> list[str]:
        """Returns the grid's own spelling of each name."""
        own = {column_key(name): name for name in self.columns}
        if missing := [name for name in names if column_key(name) not in own]:
            advice = suggest(missing[0], [name for name in self.columns if name not in names] or self.columns)
            advice = advice.replace("Choose from", "Its other columns") if self.has_header else "It has no header row."
            raise InputError(f"{self.origin} has no column {listing(list(map(quoted, missing)))} ({role}). {advice}")
        return [own[column_key(name)] for name in names]


def _is_blank(column: pl.Series) -> pl.Series:
    return (column.str.strip_chars() == "").fill_null(True) if column.dtype == pl.String else column.is_null()


def _assemble(origin: str, header: list[str] | None, columns: list[pl.Series], first: int, separator: str) -> Grid:
    """Leaves out blank rows and blank, unnamed columns. `first` is the number of the first row of cells."""
    is_blank = np.ones(len(columns[0]), bool)
    for column in columns:
        if is_blank.any():
            is_blank[is_blank] = _is_blank(column.filter(is_blank)).to_numpy()
    rows = np.flatnonzero(~is_blank)
    if not len(rows):
        raise InputError(f"{origin} has no rows of data.")
    if between := rows[-1] - rows[0] + 1 - len(rows):
        notice(f"Passing over {counted(between, 'empty row')} in {origin}.")
    columns = [column.gather(rows) for column in columns] if is_blank.any() else columns
    width = len(header) if header else len(columns) - 1
    names = layout.name_columns(header or [""] * width, origin)
    kept = {
        name: column.alias(name)
        for name, cell, column in zip(names, header or [""] * width, columns, strict=False)
        if cell.strip() or not _is_blank(column).all()
    }
    overlong = np.flatnonzero(~_is_blank(columns[width]).to_numpy()) if len(columns) > width else np.empty(0, int)
    if not header:
        notice(f"{origin} has no header row, so its columns are called column_1 to column_{width}.")
    return Grid(origin, kept, rows + first, separator, overlong, has_header=bool(header))


def _read_text(path: Path, known_names: Collection[str]) -> Grid:
    check_unpacked_size(path, 2 * path.stat().st_size)
    try:
        text, _ = webencodings.decode(path.read_bytes(), "utf-8", errors="strict")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}: line {line} is not text in UTF-8, and its encoding cannot be known. Save it as UTF-8 (in Excel: "
            '"CSV UTF-8"), or as .xlsx.'
        ) from None
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    head = text[:_HEAD_CHARACTERS]
    if "\0" in head or not head.strip(' \n\t,;|"'):
        raise InputError(f"{path} {'is not a table: it holds binary data' if chr(0) in head else 'is empty'}.")
    separator = layout.find_separator(head)
    text = layout.with_regular_quotes(text, separator)
    head = text[:_HEAD_CHARACTERS]
    rows = layout.first_rows(head, separator)
    start, has_header = layout.find_start(rows, known_names)
    header = rows[start] if has_header else None
    width = len(layout.name_columns(header or [""] * len(rows[start]), str(path)))
    check_unpacked_size(path, 16 * width * text.count("\n"))
    # One column more than the header has catches rows with too many cells.
    names = [str(index) for index in range(width + 1)]
    above = head[: layout.offset_of_row(head, separator, start + has_header)]
    body = text.replace(above, f"{separator.join(names)}\n", 1).encode()
    del text
    frame = pl.read_csv(body, separator=separator, infer_schema=False, truncate_ragged_lines=True)
    return _assemble(str(path), header, frame.get_columns(), start + has_header + 1, separator)


def _cell_text(cell: Any) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _read_workbook(path: Path, known_names: Collection[str], sheet: str | None) -> Grid:
    from python_calamine import CalamineWorkbook

    if path.suffix.lower() != ".xls":
        check_zip_size(path)
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        names = [name for name in book.sheet_names if not sheet or column_key(name) == column_key(sheet)]
        if sheet and not names:
            raise InputError(f"{path} has no sheet {quoted(sheet)}. {suggest(sheet, book.sheet_names)}")
        sheets = [found for found in map(book.get_sheet_by_name, names) if found.height > 1]
    # A sheet of notes, one column wide, is not a rival to the table.
    sheets = [found for found in sheets if found.width > 1] or sheets
    if len(sheets) != 1:
        tables = listing([found.name for found in sheets])
        problem = f"tables on several sheets ({tables}). Choose one: --sheet, or data.sheet" if sheets else "no table"
        raise InputError(f"{path} has {problem}.")
    rows = sheets[0].to_python(skip_empty_area=True)
    head = [list(map(_cell_text, row)) for row in rows[: layout.SAMPLE_ROWS]]
    start, has_header = layout.find_start(head, known_names)
    columns = [
        pl.Series([None if cell == "" else float(cell) for cell in cells], dtype=pl.Float64)
        if all(type(cell) in (int, float) or cell == "" for cell in cells)
        else pl.Series(list(map(_cell_text, cells)))
        for cells in zip(*([*row, ""] for row in rows[start + has_header :] or [[]]), strict=True)
    ]
    first = (sheets[0].start or (0, 0))[0] + start + has_header + 1
    return _assemble(str(path), head[start] if has_header else None, columns, first, ",")


def _read_parquet(path: Path) -> Grid:
    scan = pl.scan_parquet(path, glob=False)
    schema = scan.collect_schema()
    names = layout.name_columns(schema.names(), str(path))
    check_unpacked_size(path, 16 * len(names) * scan.select(pl.len()).collect().item())
    if nested := [name for name, kind in schema.items() if kind.is_nested() or kind in (pl.Binary, pl.Object)]:
        notice(f"Not numbers, text or dates, so not read, in {path}: {listing(nested)}.")
    frame = scan.select(pl.nth([index for index, name in enumerate(schema) if name not in nested])).collect()
    columns = [
        column if column.dtype.is_numeric() else column.cast(pl.Int64 if column.dtype == pl.Duration else pl.String)
        for column in frame.get_columns()
    ]
    return _assemble(str(path), frame.columns, columns, 1, ",")


def read_grid(path: Path, known_names: Collection[str], sheet: str | None) -> Grid:
    """`known_names` are columns that the caller will ask for; they mark the header row."""
    with reading(path, "a table"):
        try:
            if path.suffix.lower() in _WORKBOOKS:
                return _read_workbook(path, known_names, sheet)
            return _read_parquet(path) if path.suffix.lower() in (".parquet", ".pq") else _read_text(path, known_names)
        except pl.exceptions.PanicException as panic:  # It is no Exception, so `reading` would let it through.
            raise ValueError(str(panic)) from None
