"""A frequency says how far apart a series' steps are. A time is in days since 1970, unless it is a plain number."""

from abc import abstractmethod
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from nnlab.errors import counted
from nnlab.settings import Positive, Settings

_YEAR = 365.2425
_UNITS = {"week": 604_800, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}


class Frequency(Settings):
    """An export's snippet holds the source of `steps_from` and `times_at`, so these use nothing but NumPy."""

    size: Positive = 1
    periods: ClassVar[tuple[float, ...]] = (1, 7, _YEAR)
    """The calendar repeats after these times."""
    time_code: ClassVar[str] = 'str(np.datetime64(round(time * 86400), "s")).removesuffix("T00:00:00")'

    @staticmethod
    def steps_from(last: float, times: np.ndarray, size: float) -> np.ndarray:
        return np.asarray(np.round((times - last) / size), int)

    @staticmethod
    def times_at(last: float, steps: np.ndarray, size: float) -> np.ndarray:
        return np.asarray(last + steps * size)

    @property
    def length(self) -> float:
        """A step lasts this long on average."""
        return self.size

    @property
    def seasons(self) -> list[int]:
        """These are the calendar's periods, in steps."""
        return [steps for period in self.periods if (steps := round(period / self.length)) > 1]

    @property
    @abstractmethod
    def name(self) -> str: ...

    def show(self, time: float) -> str:
        return str(np.datetime64(round(time * 86_400), "s")).replace("T", " ").removesuffix(" 00:00:00")


class Days(Frequency):
    kind: Literal["days"] = "days"

    @property
    def name(self) -> str:
        seconds = round(self.size * 86_400)
        unit = next(unit for unit, length in _UNITS.items() if seconds % length == 0)
        return counted(seconds // _UNITS[unit], unit)

    def show(self, time: float) -> str:
        moment = super().show(time)
        return f"{moment} 00:00:00" if self.size < 1 and " " not in moment else moment


class BusinessDays(Frequency):
    kind: Literal["business_days"] = "business_days"

    @staticmethod
    def steps_from(last: float, times: np.ndarray, size: float) -> np.ndarray:
        days = np.floor(times).astype(int).astype("M8[D]")
        return np.asarray(-np.busday_count(days, np.datetime64(int(last // 1), "D")))

    @staticmethod
    def times_at(last: float, steps: np.ndarray, size: float) -> np.ndarray:
        return np.asarray(
            np.busday_offset(np.datetime64(int(last // 1), "D"), steps, "backward").astype(float) + last % 1
        )

    @property
    def length(self) -> float:
        return 7 / 5

    @property
    def name(self) -> str:
        return "1 weekday"


class Months(Frequency):
    kind: Literal["months"] = "months"

    @staticmethod
    def steps_from(last: float, times: np.ndarray, size: float) -> np.ndarray:
        months = np.floor(np.append(times, last)).astype(int).astype("M8[D]").astype("M8[M]").astype(int)
        return np.asarray(np.round((months[:-1] - months[-1]) / size), int)

    @staticmethod
    def times_at(last: float, steps: np.ndarray, size: float) -> np.ndarray:
        months = np.datetime64(int(last // 1), "D").astype("M8[M]") + np.append(steps, 0) * int(size)
        starts, ends = months.astype("M8[D]").astype(float), (months + 1).astype("M8[D]").astype(float) - 1
        # A series of months' ends stays at the ends.
        return np.asarray(ends if last >= ends[-1] else np.minimum(starts + last - starts[-1], ends))[:-1]

    @property
    def length(self) -> float:
        return self.size * _YEAR / 12

    @property
    def name(self) -> str:
        return counted(int(self.size // 12), "year") if self.size % 12 == 0 else counted(int(self.size), "month")


class Numbers(Frequency):
    """The times are years, or a count of steps, and so have no calendar."""

    kind: Literal["numbers"] = "numbers"
    periods = ()
    time_code = 'f"{time:.12g}"'

    @property
    def name(self) -> str:
        return f"{self.size:g}"

    def show(self, time: float) -> str:
        return f"{time:.12g}"


AnyFrequency = Annotated[Days | BusinessDays | Months | Numbers, Field(discriminator="kind")]


def usual_gap(gaps: np.ndarray) -> float:
    """Missing rows lengthen some gaps, and a clock's jitter shortens others."""
    return float(np.median(gaps[gaps < 1.5 * np.quantile(gaps, 0.1)]))


def find_frequency(times: np.ndarray, gaps: np.ndarray, are_dates: bool) -> Days | BusinessDays | Months | Numbers:
    gap = usual_gap(gaps)
    if not are_dates:
        return Numbers(size=float(f"{gap:.9g}"))
    is_even = np.ptp(gaps[gaps < 1.5 * gap]) < 0.5
    if gap > 27.5 and not (is_even and gap < 360 and len(gaps) > 3):
        return Months(size=round(12 * gap / _YEAR))
    if round(gap, 1) == 1 and np.ptp(times) > 14 and np.is_busday(np.floor(times).astype(int).astype("M8[D]")).all():
        return BusinessDays()
    return Days(size=max(round(gap * 86_400), 1) / 86_400)
