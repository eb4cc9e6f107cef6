"""Numbers are read as people write them, with either decimal mark, grouped thousands, currency signs or per cent."""

import copy
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Self, get_args

import numpy as np
import polars as pl

from nnlab.config.sections import DecimalMark
from nnlab.data.readers.tables.grid import Grid
from nnlab.data.readers.tables.layout import column_key
from nnlab.errors import InputError, quoted
from nnlab.preprocessing.encoders.table import TableEncoder

if TYPE_CHECKING:
    from nnlab.data.readers.tables.plain import PlainColumn

Plain = Mapping[str, "PlainColumn"]
_OTHER_MARK: dict[DecimalMark, DecimalMark] = {".": ",", ",": "."}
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
        .str.replace(r"^\((.*)\)$|^(.*[0-9])-$", "-$1$2")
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


def _own(plain: Plain, cells: pl.Series) -> "PlainColumn | None":
    """A sample of a plain column is parsed afresh."""
    found = plain.get(cells.name)
    return found if found and len(found.values) == len(cells) else None


def _survey(cells: pl.Series, plain: Plain) -> tuple[DecimalMark | None, str | None]:
    """Returns the mark that a column's cells show, if any, and a cell that reads differently under each mark."""
    if cells.dtype.is_numeric():
        return None, None
    own = _own(plain, cells)
    if own and (own.shows_point or own.doubtful or len(cells) <= _SURVEYED_CELLS):
        return "." if own.shows_point else None, own.doubtful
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


def _is_plainly_decimal(doubtful: str, separator: str) -> bool:
    """A lone point is a decimal point, unless the file is European or the amount is a price such as 767.000 €."""
    return bool(re.fullmatch(r"[^,€]*", doubtful)) and separator != ";"


def _mixes_hundreds_with_thousands(cells: pl.Series) -> bool:
    """Beside 595, a 2.190 is more likely two thousand than two."""
    if all("." in cell for cell in cells.head(_SURVEYED_CELLS).to_list() if cell):
        return False
    cells = cells.head(_SURVEYED_CELLS).drop_nulls()
    values, has_point = parse_numbers(cells, ".").abs(), cells.str.contains(".", literal=True)
    whole, marked = values.filter(~has_point).drop_nulls().to_numpy(), values.filter(has_point).drop_nulls().to_numpy()
    return bool(len(whole) and len(marked) and 5 * np.median(marked) < np.median(whole) and whole.max() < 1000)


def _ask(origin: str, name: str, cell: str, evidence: str = "") -> InputError:
    return InputError(
        f"{origin}: in column {quoted(name)}, {cell} could have a decimal mark or a thousands mark{evidence}. "
        'Say which is the decimal mark: --decimal "," or --decimal "." (in a config, data.decimal).'
    )


class DecimalMarks:
    """In training, each column shows its decimal mark, or else follows the other columns that are used."""

    def __init__(
        self,
        grid: Grid,
        plain: Plain,
        used: Iterable[str],
        chosen: DecimalMark | None,
        usual: DecimalMark | None = None,
    ) -> None:
        self._grid, self._plain, self._chosen, self._usual = grid, plain, chosen, usual
        self._surveys = {} if chosen else {name: _survey(grid.columns[name], plain) for name in used}
        shown = {mark for mark, _ in self._surveys.values() if mark}
        self.of_file = chosen or (shown.pop() if len(shown) == 1 else None)
        self.settled: dict[str, DecimalMark] = {}

    def _of(self, cells: pl.Series) -> DecimalMark | None:
        own, doubtful = self._surveys.get(cells.name) or ((None, None) if self._chosen else _survey(cells, self._plain))
        if own or self.of_file or doubtful is None:
            return own or self.of_file
        is_plain = _is_plainly_decimal(doubtful, self._grid.separator)
        if is_plain and (self._usual or not _mixes_hundreds_with_thousands(cells)):
            return "."
        if self._usual:
            return self._usual
        raise _ask(self._grid.origin, cells.name, doubtful)

    def parse(self, cells: pl.Series) -> pl.Series:
        if mark := self._of(cells):
            self.settled[cells.name] = mark
        own = _own(self._plain, cells)
        return own.values if own and mark != "," else parse_numbers(cells, mark or ".")

    def aside(self) -> Self:
        """Returns a copy whose findings are its own."""
        other = copy.copy(self)
        other.settled = {}
        return other


class TrainedMarks:
    """In use, a cell with one reading gets it. One with two gets training's, unless another cell contradicts that."""

    def __init__(self, grid: Grid, plain: Plain, encoder: TableEncoder, trusts_file: bool) -> None:
        self._grid, self._plain, self._usual, self._trusts_file = grid, plain, encoder.decimal, trusts_file
        self._own = {column_key(name): mark for name, mark in encoder.decimals.items()}
        self._parsed: list[pl.Series] = []
        self._contradiction = ""

    def _of(self, cells: pl.Series) -> DecimalMark:
        if mark := self._own.get(column_key(cells.name), self._usual) if self._own else self._usual:
            return mark
        # Training had only whole numbers, and so settled nothing.
        own, doubtful = _survey(cells, self._plain)
        if doubtful and not _is_plainly_decimal(doubtful, self._grid.separator):
            raise _ask(self._grid.origin, cells.name, doubtful)
        return own if own and self._grid.separator == ";" else "."

    def _refuse_doubtful(self) -> None:
        for column in self._parsed:
            doubtful = column.filter((parse_numbers(column, ".") != parse_numbers(column, ",")).fill_null(False))
            if len(doubtful):
                raise _ask(self._grid.origin, column.name, doubtful[0], self._contradiction)
        self._parsed = []

    def _with_other_mark(self, cells: pl.Series, values: pl.Series, mark: DecimalMark) -> pl.Series:
        rest = (values.is_null() & cells.is_not_null()).arg_true()
        other = parse_numbers(cells.gather(rest), _OTHER_MARK[mark])
        if other.count():
            cell = cells.gather(rest).filter(other.is_not_null())[0]
            self._contradiction = f': training had "{mark}" as the decimal mark, but this file also has {cell}'
        return values.scatter(rest, other) if len(rest) else values

    def parse(self, cells: pl.Series) -> pl.Series:
        mark, own = self._of(cells), _own(self._plain, cells)
        if cells.dtype.is_numeric():
            return own.values if own else parse_numbers(cells, mark)
        values = own.values if own and mark == "." else self._with_other_mark(cells, parse_numbers(cells, mark), mark)
        self._parsed.append(cells)
        if self._contradiction and not self._trusts_file:
            self._refuse_doubtful()
        return values

    def aside(self) -> Self:
        other = copy.copy(self)
        other._parsed = []
        return other
