"""A grid holds a table file's cells under their column names, with each row's number in the file."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from nnlab.console import notice
from nnlab.data.readers.tables import layout
from nnlab.data.readers.tables.layout import column_key
from nnlab.errors import InputError, counted, listing, quoted, suggest


@dataclass(frozen=True)
class Grid:
    origin: str
    columns: dict[str, pl.Series]
    """The cells are text as it stands in the file, or have the file's own types."""
    row_numbers: np.ndarray
    separator: str = ","
    flaws: dict[str, np.ndarray] = field(default_factory=dict)
    """Each of these reasons has the rows that it makes unusable."""
    has_header: bool = True
    first_row: int = 1
    """This is the number of the file's first row below the title and the header, even if that row is blank."""
    renamed: Sequence[str] = ()
    """If the header does not spell each name as the grid does, these name all of the file's columns in order."""
    sheet: str | None = None

    def __len__(self) -> int:
        return len(self.row_numbers)

    @cached_property
    def place_of(self) -> Callable[[int], str]:
        """The function outlives the grid, and must not keep its cells in memory."""
        name, numbers = Path(self.origin).name, self.row_numbers
        return lambda row: f"{name} row {numbers[row]}"

    def find(self, names: Collection[str], role: str) -> list[str]:
        """Returns the grid's own spelling of each name."""
        own = self.spellings(names)
        if missing := [name for name in own if name not in self.columns]:
            advice = suggest(missing[0], [name for name in self.columns if name not in names] or self.columns)
            advice = (
                advice.replace("Choose from:", "Its other columns are") if self.has_header else "It has no header row."
            )
            raise InputError(f"{self.origin} has no column {listing(list(map(quoted, missing)))} ({role}). {advice}")
        return own

    def spellings(self, names: Collection[str]) -> list[str]:
        """An absent name stays as it is. Of two columns such as t and T, only the exact one matches."""
        if all(name in self.columns for name in names):
            return list(names)
        keys = Counter(map(column_key, self.columns))
        own = {column_key(name): name for name in self.columns if keys[column_key(name)] == 1}
        return [name if name in self.columns else own.get(column_key(name), name) for name in names]


def _is_blank(column: pl.Series) -> pl.Series:
    return (column.str.strip_chars() == "").fill_null(True) if column.dtype == pl.String else column.is_null()


def assemble(
    origin: str,
    header: list[str] | None,
    columns: list[pl.Series],
    first: int,
    separator: str = ",",
    flaws: Mapping[str, Sequence[int]] | None = None,
) -> Grid:
    """Leaves out blank rows and blank, unnamed columns. `first` is the number of the first row of cells."""
    is_blank = np.ones(len(columns[0]), bool)
    for column in columns:
        if is_blank.any():
            is_blank[is_blank] = _is_blank(column.filter(is_blank)).to_numpy()
    rows = np.flatnonzero(~is_blank)
    if not len(rows):
        raise InputError(f"{origin} has no rows of data.")
    if between := int(rows[-1] - rows[0]) + 1 - len(rows):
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
    flawed = {reason: np.flatnonzero(np.isin(rows, own)) for reason, own in (flaws or {}).items()}
    if not header:
        notice(f"{origin} has no header row, so its columns are called column_1 to column_{width}.")
    return Grid(
        origin,
        kept,
        rows + first,
        separator,
        {"it has more cells than the header": overlong} | flawed,
        has_header=bool(header),
        first_row=first,
        renamed=() if names == header else names,
    )
