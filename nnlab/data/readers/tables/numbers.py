"""Numbers as people write them: either decimal mark, grouped thousands, currency signs and per cent."""

import re
from collections.abc import Iterable
from typing import get_args

import polars as pl

from nnlab.config.sections import DecimalMark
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
    """Null where a cell is not a number."""
    if cells.dtype.is_numeric():
        # Through text, so that a float32's 5.1 equals a CSV's.
        return (cells.cast(pl.String) if cells.dtype == pl.Float32 else cells).cast(pl.Float64).fill_nan(None)
    plain = cells if mark == "." else cells.str.replace_many([".", ","], ["?", "."])
    values = plain.cast(pl.Float64, strict=False)
    if values.null_count() > cells.null_count():
        values = plain.str.strip_chars().cast(pl.Float64, strict=False)
        if len(rest := (values.is_null() & cells.is_not_null()).arg_true()):
            values = values.scatter(rest, _decorated(cells.gather(rest).str.strip_chars(), mark))
    return values.fill_nan(None)


def _survey(cells: pl.Series) -> tuple[DecimalMark | None, str | None]:
    """The mark that a column's cells show, if any; and a cell that reads differently under each."""
    if cells.dtype.is_numeric():
        return None, None
    for part in (cells.head(_SURVEYED_CELLS), cells):
        marked = part.filter(part.str.contains("[0-9][.,]|[.,][0-9]")).head(_SURVEYED_CELLS).str.strip_chars()
        if marked.is_empty():
            continue
        dot, comma = (_decorated(marked, mark) for mark in get_args(DecimalMark))
        if dot.null_count() != comma.null_count():
            return ("." if dot.null_count() < comma.null_count() else ","), None
        if len(doubtful := marked.filter((dot != comma).fill_null(False))):
            return None, doubtful[0]
        break
    return None, None


class DecimalMarks:
    """Which mark each column of one file uses. A column that does not tell follows the others."""

    def __init__(
        self,
        origin: str,
        columns: Iterable[pl.Series],
        separator: str,
        chosen: DecimalMark | None,
        usual: DecimalMark | None,
    ) -> None:
        self._origin, self._separator, self._chosen, self._usual = origin, separator, chosen, usual
        self._surveys = {} if chosen else {column.name: _survey(column) for column in columns}
        shown = {mark for mark, _ in self._surveys.values() if mark}
        self.of_file = chosen or (shown.pop() if len(shown) == 1 else None)

    def of(self, name: str) -> DecimalMark:
        own, doubtful = self._surveys.get(name, (None, None))
        if mark := own or self.of_file:
            return mark
        # A lone point is a decimal point, unless the file is European or the amount is a price such as 767.000 €.
        if doubtful is None or (re.fullmatch(r"[^,€]*", doubtful) and self._separator != ";"):
            return "."
        if self._usual:
            return self._usual
        raise InputError(
            f"{self._origin}: in column {quoted(name)}, {doubtful} could have a decimal mark or a thousands mark. "
            'Say which is the decimal mark: --decimal "," or --decimal "." (in a config, data.decimal).'
        )
