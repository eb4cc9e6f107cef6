"""Numbers are read as people write them, with either decimal mark, grouped thousands, currency signs or per cent."""

import re
from typing import get_args

import polars as pl

from nnlab.config.sections import DecimalMark
from nnlab.data.readers.tables.grid import Grid
from nnlab.errors import InputError, quoted

_OTHER_MARK = {".": ",", ",": "."}
_SURVEYED_CELLS = 1000


def _decorated(cells: pl.Series, mark: DecimalMark) -> pl.Series:
    point, group = f"[{mark}]", f"[{_OTHER_MARK[mark]} '’\u00a0\u202f]"  # noqa: RUF001
    grouped = rf"[1-9][0-9]{{0,2}}({group}[0-9]{{2,3}})*{group}[0-9]{{3}}({point}[0-9]*)?"
    plain = rf"[0-9]*({point}[0-9]*)?([eE][+-]?[0-9]+)?"
    bare = (
        pl.first()
        .str.replace_all(r"\s*[\p{Sc}%]\s*", "")
        .str.replace("[−–]", "-")
        .str.replace("[.,]-$", "")
        .str.replace(r"^\((.*)\)$", "-$1")
        .str.strip_chars()
    )
    value = bare.str.replace_all(group, "").str.replace(point, ".").cast(pl.Float64, strict=False)
    value = pl.when(pl.first().str.contains("%")).then(value / 100).otherwise(value)
    return cells.to_frame().select(pl.when(bare.str.contains(f"^[+-]?({grouped}|{plain})$")).then(value)).to_series()


def parse_numbers(cells: pl.Series, mark: DecimalMark) -> pl.Series:
    """Returns the cells as numbers, with null where a cell is not one."""
    if cells.dtype.is_numeric():
        # A float32 goes through text, so that its 5.1 equals a CSV's.
        return (cells.cast(pl.String) if cells.dtype == pl.Float32 else cells).cast(pl.Float64).fill_nan(None)
    plain = cells if mark == "." else cells.str.replace_many([".", ","], ["?", "."])
    values = plain.cast(pl.Float64, strict=False)
    if values.null_count() > cells.null_count():
        values = plain.str.strip_chars().cast(pl.Float64, strict=False)
        rest = (values.is_null() & cells.is_not_null()).arg_true()
        if len(rest):
            values = values.scatter(rest, _decorated(cells.gather(rest).str.strip_chars(), mark))
    return values.fill_nan(None)


def _survey(cells: pl.Series) -> tuple[DecimalMark | None, str | None]:
    """Returns the mark that a column's cells show, if any, and a cell that reads differently under each mark."""
    if cells.dtype.is_numeric():
        return None, None
    for sample in (cells.head(_SURVEYED_CELLS), cells):
        marked = sample.filter(sample.str.contains("[0-9][.,]|[.,][0-9]")).head(_SURVEYED_CELLS).str.strip_chars()
        if marked.is_empty():
            continue
        dot, comma = (_decorated(marked, mark) for mark in get_args(DecimalMark))
        if dot.null_count() != comma.null_count():
            return ("." if dot.null_count() < comma.null_count() else ","), None
        doubtful = marked.filter((dot != comma).fill_null(False))
        return None, doubtful[0] if len(doubtful) else None
    return None, None


class DecimalMarks:
    """Each column of a file has its decimal mark. A column that does not show one follows the others."""

    def __init__(self, grid: Grid, chosen: DecimalMark | None, usual: DecimalMark | None) -> None:
        self._grid, self._usual = grid, usual
        self._surveys = {} if chosen else {column.name: _survey(column) for column in grid.columns.values()}
        shown = {mark for mark, _ in self._surveys.values() if mark}
        self.of_file = chosen or (shown.pop() if len(shown) == 1 else None)

    def of(self, name: str) -> DecimalMark:
        own, doubtful = self._surveys.get(name, (None, None))
        if mark := own or self.of_file:
            return mark
        # A lone point is a decimal point, unless the file is European or the amount is a price such as 767.000 €.
        if doubtful is None or (re.fullmatch(r"[^,€]*", doubtful) and self._grid.separator != ";"):
            return "."
        if self._usual:
            return self._usual
        raise InputError(
            f"{self._grid.origin}: in column {quoted(name)}, {doubtful} could have a decimal mark or a thousands mark. "
            'Say which is the decimal mark: --decimal "," or --decimal "." (in a config, data.decimal).'
        )
