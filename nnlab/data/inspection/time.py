"""Rows form a record in time if a date says when each one happened. A birthday only describes its row."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from nnlab.data.inspection.sample import Column

_ATTRIBUTE_WORDS = {
    "bday", "dob", "born", "built", "founded", "established", "hire", "hired", "expiry",
    "expires", "expiration", "manufactured", "geburtsdatum", "geburtstag", "naissance", "nacimiento", "생년월일",
}  # fmt: skip
_TIME_WORDS = {"date", "time", "datetime", "timestamp", "ts"}
_EVENT_WORDS = {
    "sale", "sold", "order", "purchase", "transaction", "invoice", "event", "visit", "admission", "created", "recorded",
    "observed", "measured", "unix", "epoch",
}  # fmt: skip
# Each part of a date has its names, and the range of its values.
_PARTS = (
    ({"year", "yr", "jahr", "année", "año", "년", "연도"}, 0, 2200),
    ({"month", "mo", "mon", "mnth", "week", "monat", "mois", "mes", "월"}, 0, 53),
    ({"day", "dy", "tag", "jour", "día", "일"}, 1, 31),
    ({"hour", "hr", "stunde", "heure", "hora", "시"}, 0, 24),
    ({"minute", "min"}, 0, 59),
)
_TIME_OR_PART_WORDS = _TIME_WORDS.union(*(names for names, _, _ in _PARTS))
# These are dates written as 20240315, and the seconds and milliseconds since 1970.
_NUMBERED_TIMES = ((1900_01_01, 2200_01_01), (5e8, 4e9), (5e11, 4e12))
# Days of the month, being many, explain more by accident.
_LEAST_SHARES = ((_PARTS[0][0], 0.02), (_PARTS[2][0], 0.1))
_MOST_CLASSES = 10
_FEWEST_MOMENTS = 5
_LARGEST_MOMENT = 0.35
_DAYS_OF_A_GENERATION = 15 * 365


def moments(columns: Sequence[Column]) -> np.ndarray:
    """Returns a number for each row that rises with time. The largest unit, such as the year, comes first."""
    times = columns[0].values
    for column in columns[1:]:
        low, high = column.present.min(initial=0), column.present.max(initial=0)
        times = times * (high - low + 1) + np.nan_to_num(column.values - low)
    return times


def _is_evenly_spaced(column: Column) -> bool:
    gaps = np.diff(column.distinct)
    return bool(
        np.mean(abs(gaps / np.median(gaps) - 1) < 0.15) > 0.7 and column.counts.std() < 0.2 * column.counts.mean()
    )


def _is_record(column: Column) -> bool:
    days = column.distinct
    if column.is_in_order or column.words & _EVENT_WORDS:
        return True
    if days[-1] - days[0] <= 1:  # These are times of day, with no date.
        return False
    has_time_of_day = bool((days % 1).any())
    spans_lifetimes = days[-1] - days[0] > _DAYS_OF_A_GENERATION
    return has_time_of_day or not spans_lifetimes or column.words <= _TIME_WORDS or _is_evenly_spaced(column)


def _is_numbered_time(column: Column) -> bool:
    is_named = column.is_amount and bool(column.words & _TIME_WORDS)
    is_named = is_named and (column.is_in_order or column.words <= _TIME_WORDS or bool(column.words & _EVENT_WORDS))
    return is_named and any(low <= column.distinct[0] and column.distinct[-1] <= high for low, high in _NUMBERED_TIMES)


def date_parts(columns: Sequence[Column]) -> Iterator[list[Column]]:
    """Yields each year or month column with the smaller parts that go with it, as Mo_Sold goes with Year_Sold."""

    def is_part(column: Column, names: set[str], low: int, high: int) -> bool:
        return (
            bool(column.words & names) and column.is_whole and low <= column.distinct[0] <= column.distinct[-1] <= high
        )

    for level, first in product((0, 1), columns):
        if not is_part(first, *_PARTS[level]):
            continue
        parts, rest_of_name = [first], first.words - _PARTS[level][0]
        for names, low, high in _PARTS[level + 1 :]:
            found = [one for one in columns if is_part(one, names, low, high) and one.words - names == rest_of_name]
            if not found:
                break
            parts.append(found[0])
        is_in_order = Column("", moments(parts)).is_in_order
        if level:  # Without a year, only the order of the rows can show that these are dates of one record.
            is_record = len(parts) > 1 and is_in_order and not (np.diff(first.present) < 0).any()
        else:  # A year alone is usually an attribute, such as a car's, unless the rows follow it.
            is_record = len(parts) > 1 or (not rest_of_name and is_in_order)
        if is_record:
            yield parts


def find_time(columns: Sequence[Column], targets: Sequence[Column]) -> list[Column]:
    """Returns the column or columns that say when each row happened, if there are any."""
    named = [one for one in columns if one.is_date or one.words & _TIME_OR_PART_WORDS]
    usable = [one for one in named if one.is_present.mean() >= 0.6 and not one.words & _ATTRIBUTE_WORDS]
    usable = [one for one in usable if "birth" not in one.name.casefold()]
    varied = [one for one in usable if len(one.distinct) >= _FEWEST_MOMENTS]
    found = [[one] for one in varied if (one.is_date and _is_record(one)) or _is_numbered_time(one)]
    times = [(parts, Column("", moments(parts))) for parts in [*found, *date_parts(usable)]]

    def has_many_moments(time: Column) -> bool:
        """The rows of one moment stay together, so a crowded one would leave no way to split."""
        return len(time.distinct) >= _FEWEST_MOMENTS and time.counts.max() <= _LARGEST_MOMENT * len(time.present)

    def rank(time: Column) -> float:
        """Of several dates, the one that the target follows makes the harder test."""
        effect = effect_of_time(time.values, Column("", np.arange(len(time.values), dtype=float)), targets)
        return round(effect, 1) + 0.15 * time.is_in_order

    return max(
        (pair for pair in times if has_many_moments(pair[1])), key=lambda pair: rank(pair[1]), default=([], None)
    )[0]


def effect_of_time(times: np.ndarray, subjects: Column, targets: Sequence[Column]) -> float:
    """Returns the share of the target's variation that different subjects have in common at about the same time."""
    shuffled = np.random.RandomState(0).permutation(len(times))
    rows = shuffled[np.argsort(times[shuffled], kind="stable")]
    differ = subjects.codes[rows[1:]] != subjects.codes[rows[:-1]]
    return max(1 - target.difference(rows[1:][differ], rows[:-1][differ]) for target in targets)


def _share_explained(column: Column, target: Column) -> float:
    """Returns the share of the target's variation that lies between the column's values, less that due to chance."""
    values = (
        target.values[:, None]
        if target.is_ordered
        else target.codes[:, None] == np.argsort(-target.counts)[:_MOST_CLASSES]
    )
    offsets, sizes = values - values.mean(axis=0), np.bincount(column.codes)
    between = sum((np.bincount(column.codes, offset) ** 2 / sizes).sum() for offset in offsets.T)
    return float(between / max((offsets**2).sum(), 1e-300) - (len(sizes) - 1) / len(values))


def passing_parts(parts: Sequence[Column], targets: Sequence[Column]) -> dict[str, str]:
    """Finds a year or a day of the month that the target hardly follows. A network would use it to memorize days."""
    found: dict[str, str] = {}
    if not any(part.words & _PARTS[2][0] for part in parts):
        return found
    for part, (names, least) in product(parts, _LEAST_SHARES):
        if part.words & names and max(_share_explained(part, target) for target in targets) < least:
            found[part.name] = "the target hardly follows it, and what it tells of past dates will not carry forward"
    return found
