"""These checks find the columns that say when a series' values were taken, and those not worth learning from."""

from collections.abc import Sequence

from nnlab.data.inspection.ids import counter, named_id
from nnlab.data.inspection.sample import Column
from nnlab.data.inspection.time import date_parts
from nnlab.errors import SettingError, quoted
from nnlab.preprocessing.encoders.series.times import Clock, unix_unit

_STEP_WORDS = {"t", "time", "timestamp", "ts", "step", "period", "year", "quarter", "month", "week", "day", "date"}
_HOUR_WORDS = {"hour", "hr", "stunde", "heure", "hora", "시"}
_MOST_CATEGORIES = 50


def find_series_time(columns: Sequence[Column]) -> list[Column]:
    """Returns a date with any time of day, or else a date's parts, or else a number with a name such as year."""
    varied = sorted((one for one in columns if len(one.distinct) > 1), key=lambda one: -len(one.distinct))
    clocks = [one for one in varied if one.is_date and 0 <= one.distinct[0] <= one.distinct[-1] < 1]
    if dates := [one for one in varied if one.is_date and one not in clocks]:
        clocks += [one for one in varied if one.is_whole and one.words <= _HOUR_WORDS and one.words]
        return [dates[0], *(clocks[:1] if not (dates[0].distinct % 1).any() else [])]
    parts = max(date_parts([one for one in columns if len(one.distinct)]), key=len, default=[])
    if len(parts) > 1 and parts[0].distinct[0] > 1000:
        return parts
    return [
        one for one in varied if one.is_amount and one.words & _STEP_WORDS and one.words <= _STEP_WORDS | {"no", "id"}
    ][:1]


def find_clock(columns: Sequence[Column]) -> Clock:
    if not columns:
        return Clock()
    first, *rest = columns
    if wrong := [one.name for one in columns if not one.is_ordered or not len(one.present)]:
        raise SettingError(("data", "time"), f"{quoted(wrong[0])} holds neither dates nor numbers.")
    factors = [24 if one.is_date else 1 for one in rest]
    if unit := 1 if first.is_date else unix_unit(first.present):
        return Clock(first="date", factors=(1 / unit, *factors))
    if not rest:
        return Clock(factors=(1,))
    if not 1000 < first.distinct[0] <= first.distinct[-1] < 3000 or "quarter" in rest[0].words:
        raise SettingError(
            ("data", "time"), "several columns must be a date and an hour, or a year, a month and so on."
        )
    return Clock(first="week" if "week" in rest[0].words else "month", factors=(1, *factors))


def reason_to_leave_out_of_window(column: Column) -> str | None:
    if column.is_date:
        return "a forecast takes its calendar from the time"
    if not column.is_ordered and len(column.distinct) > _MOST_CATEGORIES:
        return "it has too many different values for a forecast"
    return next(filter(None, (rule(column, column) for rule in (named_id, counter))), None)
