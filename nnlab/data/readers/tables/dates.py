"""Dates and times are read as people write them, and become days since 1970."""

from collections.abc import Sequence
from itertools import product

import polars as pl

from nnlab.config.sections import DateOrder
from nnlab.errors import InputError, quoted

_UNAMBIGUOUS = (
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y. %m. %d.", "%Y년 %m월 %d일", "%Y年%m月%d日", "%d.%m.%Y", "%d.%m.%y",
    "%d %B %Y", "%d-%B-%Y", "%d-%B-%y", "%B %d, %Y", "%B %d %Y", "%A, %B %d, %Y", "%A, %d %B %Y",
)  # fmt: skip
_BY_ORDER: dict[DateOrder, tuple[str, ...]] = {
    "day_first": ("%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y", "%d-%m-%y"),
    "month_first": ("%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y", "%m-%d-%y"),
}
_TIMES = ("", " %H:%M:%S%.f", " %H:%M", " %H:%M:%S%.f%#z", " %H:%M%#z", " %I:%M:%S %p", " %I:%M %p")
_RESPELLINGS = {
    r"^([0-9]{4})([0-9]{2})([0-9]{2})T([0-9]{2})([0-9]{2})([0-9]{2})": "$1-$2-$3 $4:$5:$6",
    r"([0-9])(?:T|, )([0-9]{1,2}:)": "$1 $2",
    r" UTC$": "",
    r"^([0-9]{1,2}:[0-9]{2})": "1970-01-01 $1",
}
_MICROSECONDS_A_DAY = 86_400e6
_FIRST_YEAR_TOO_LATE = 2040
"""A two-digit year is read as before this one. The limit is fixed, so that a file reads the same in any year."""
_YEAR_1000 = -354_285


def _parse_as(cells: pl.Series, date_format: str) -> pl.Series:
    moments = cells.str.to_datetime(date_format, strict=False, time_unit="us", time_zone="UTC")
    if "%y" in date_format:
        is_early_enough = (moments.dt.year() < _FIRST_YEAR_TOO_LATE).fill_null(True)
        moments = moments.zip_with(is_early_enough, moments.dt.offset_by("-100y"))
    days = moments.dt.epoch("us") / _MICROSECONDS_A_DAY
    # %Y would take the 24 of 24/01/02 for the year 24.
    return days.set((days < _YEAR_1000).fill_null(False), None)


def _parse(cells: pl.Series, formats: Sequence[str]) -> pl.Series:
    days = pl.Series(cells.name, [None] * len(cells), pl.Float64)
    rest = cells.str.contains("[0-9].*[0-9]{2}|[0-9]{2}.*[0-9]").fill_null(False).arg_true()
    for time, date in product(_TIMES, formats):
        # A few cells, spread out, tell cheaply whether a format is worth trying on them all.
        if len(rest) and _parse_as(cells.gather(rest.gather_every(1 + len(rest) // 500)), date + time).count():
            parsed = _parse_as(cells.gather(rest), date + time)
            days, rest = days.scatter(rest, parsed), rest.filter(parsed.is_null())
    return days


def readings(cells: pl.Series) -> dict[DateOrder, pl.Series]:
    """Returns the column as parsed under each order of day and month."""
    cells = cells.cast(pl.String).str.strip_chars()
    for pattern, regular in _RESPELLINGS.items():
        cells = cells.str.replace(pattern, regular)
    certain = _parse(cells, _UNAMBIGUOUS)
    rest = cells.set(certain.is_not_null(), None)
    return {order: certain.fill_null(_parse(rest, formats)) for order, formats in _BY_ORDER.items()}


class DateOrders:
    """A file's order of day and month comes from the user, from its own dates, or from the training data."""

    def __init__(self, origin: str, chosen: DateOrder | None, usual: DateOrder | None) -> None:
        self._origin, self._usual = origin, usual
        self.of_file = chosen

    def parse(self, columns: Sequence[pl.Series]) -> dict[str, pl.Series]:
        read = {column.name: readings(column) for column in columns}
        counts = {order: sum(both[order].count() for both in read.values()) for order in _BY_ORDER}
        if not self.of_file and len(set(counts.values())) > 1:
            self.of_file = max(counts, key=lambda order: counts[order])
        if order := self.of_file or self._usual:
            return {name: both[order] for name, both in read.items()}
        for column in columns:
            day_first, month_first = read[column.name].values()
            doubtful = column.filter(day_first.ne_missing(month_first))
            if len(doubtful):
                raise InputError(
                    f"{self._origin}: in column {quoted(column.name)}, {doubtful[0]} could have its day or its month "
                    "first. Say which: --date-order day_first or month_first (in a config, data.date_order)."
                )
        return {name: both["day_first"] for name, both in read.items()}
