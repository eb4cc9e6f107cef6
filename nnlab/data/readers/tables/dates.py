"""Dates and times are read as people write them, and become days since 1970."""

from collections.abc import Sequence
from itertools import permutations, product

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
    r"^([A-Za-z]{3,9})[ -]((?:19|20)[0-9]{2})$": "1 $1 $2",
    **{rf"^([0-9]{{4}})[ -]?Q{quarter + 1}$": f"${{1}}-{3 * quarter + 1:02}-01" for quarter in range(4)},
    r"^([0-9]{4}-[0-9]{2}-[0-9]{2})[-_]([0-9]{2}:)": "$1 $2",
    r"^((?:19|20)[0-9]{2})([01][0-9])([0-3][0-9])(?:\.0)?$": "$1-$2-$3",
    r"(?:오전|午前|上午) ?([0-9:]+)$": "$1 AM",
    r"(?:오후|午後|下午) ?([0-9:]+)$": "$1 PM",
    r"^([0-9]{1,2}:[0-9]{2})": "1970-01-01 $1",
}
_MICROSECONDS_A_DAY = 86_400e6
_FIRST_YEAR_TOO_LATE = 2040
"""A two-digit year is read as before this one. The limit is fixed, so that a file reads the same in any year."""
_SERIAL_OF_1970 = 25_569
MONTH = r"^(?:19|20)[0-9]{2}-(?:0[1-9]|1[0-2])$"
_YEAR_1000 = -354_285

Readings = dict[str, dict[DateOrder, pl.Series]]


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


def are_serials(numbers: pl.Series) -> pl.Series:
    """Marks the numbers that could be Excel's count of days, from 1927 to 2064."""
    return numbers.is_between(10_000, 60_000).fill_null(False)


def readings(cells: pl.Series, is_known: bool = False) -> dict[DateOrder, pl.Series]:
    """Parses under each order of day and month. A column known to hold dates may have months and serials."""
    cells = cells.cast(pl.String).str.strip_chars()
    for pattern, regular in _RESPELLINGS.items():
        cells = cells.str.replace(pattern, regular)
    certain = _parse(cells, _UNAMBIGUOUS)
    if is_known:
        certain = certain.fill_null(_parse_as(cells.str.extract(f"({MONTH})") + "-01", "%Y-%m-%d"))
        numbers = cells.cast(pl.Float64, strict=False)
        certain = certain.fill_null(numbers.set(~are_serials(numbers), None) - _SERIAL_OF_1970)
    rest = cells.set(certain.is_not_null(), None)
    return {order: certain.fill_null(_parse(rest, formats)) for order, formats in _BY_ORDER.items()}


class DateOrders:
    """A file's order of day and month comes from the user, from training, or from its own dates."""

    def __init__(
        self, origin: str, chosen: DateOrder | None, is_trained: bool = False, usual: DateOrder | None = None
    ) -> None:
        self._origin, self._is_trained, self._usual = origin, is_trained, usual
        self.of_file = chosen

    def _ask_if_doubtful(self, columns: Sequence[pl.Series], read: Readings, evidence: str = "") -> None:
        for column in columns:
            day_first, month_first = read[column.name].values()
            doubtful = column.filter((day_first != month_first).fill_null(False))
            if len(doubtful):
                raise InputError(
                    f"{self._origin}: in column {quoted(column.name)}, {doubtful[0]} could have its day or its month "
                    f"first{evidence}. Say which: --date-order day_first or month_first (in a config, data.date_order)."
                )

    def parse(self, columns: Sequence[pl.Series]) -> dict[str, pl.Series]:
        read = {column.name: readings(column, is_known=True) for column in columns}
        if self._is_trained and not self.of_file:
            return self._as_in_training(columns, read)
        counts = {order: sum(both[order].count() for both in read.values()) for order in _BY_ORDER}
        if not self.of_file and len(set(counts.values())) > 1:
            self.of_file = max(counts, key=lambda order: counts[order])
        if not (self.of_file or self._usual):
            self._ask_if_doubtful(columns, read)
        return {name: both[self.of_file or self._usual or "day_first"] for name, both in read.items()}

    def _as_in_training(self, columns: Sequence[pl.Series], read: Readings) -> dict[str, pl.Series]:
        """A date with one reading gets it. One with two gets training's, unless another date contradicts that."""
        witnesses = {}
        for column, (order, other) in product(columns, permutations(_BY_ORDER)):
            both = read[column.name]
            if len(only := column.filter(both[order].is_not_null() & both[other].is_null())):
                witnesses[order] = only[0]
        first = self._usual or next(iter(witnesses), "day_first")
        (second,) = set(_BY_ORDER) - {first}
        if second in witnesses:
            source = "training" if self._usual else witnesses[first]
            evidence = f": {source} had the {first.replace('_', ' ')}, but this file also has {witnesses[second]}"
            self._ask_if_doubtful(columns, read, evidence)
        elif not self._usual and not witnesses:
            self._ask_if_doubtful(columns, read)
        return {name: both[first].fill_null(both[second]) for name, both in read.items()}
