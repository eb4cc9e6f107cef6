"""A row's time is in one column, or is spread over several: a date and an hour, or a year, a month and so on."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from nnlab.settings import Settings

_UNIX_UNITS = {86_400: (5e8, 4e9), 86_400_000: (5e11, 4e12)}


def unix_unit(numbers: np.ndarray) -> int | None:
    """Returns how many of these numbers make a day, if they are the seconds or milliseconds since 1970."""
    return next((unit for unit, (low, high) in _UNIX_UNITS.items() if low <= np.nanmin(numbers) <= high), None)


def days_of_parts(parts: list[np.ndarray], first: str) -> np.ndarray:
    """`first` is "date", "month" or "week", for a year with such a second part. An export's snippet holds this."""
    if first == "date":
        days, clock = parts[0], parts[1:]
    elif first == "month":
        months = np.nan_to_num((parts[0] - 1970) * 12 + parts[1] - 1).astype(int).astype("M8[M]")
        days, clock = months.astype("M8[D]").astype(float) + (parts[2] - 1 if parts[2:] else 0), parts[3:]
    else:  # An ISO year's first week holds the 4th of January.
        fourth = np.nan_to_num(parts[0] - 1970).astype(int).astype("M8[Y]").astype("M8[D]").astype(float) + 3
        days, clock = fourth - (fourth + 3) % 7 + 7 * (parts[1] - 1), []
    fractions = [part / size for part, size in zip(clock, (24, 1440, 86_400), strict=False)]
    return np.asarray(days + sum(fractions) + 0 * sum(parts))  # The last term keeps a missing part missing.


class Clock(Settings):
    """A clock says how a row's time columns make one number."""

    first: Literal["date", "month", "week", "number"] = "number"
    factors: tuple[float, ...] = ()
    """Each column is multiplied by its factor first, which turns seconds into days or a time of day into hours."""

    def times(self, parts: Sequence[np.ndarray]) -> np.ndarray:
        scaled = [part * factor for part, factor in zip(parts, self.factors, strict=True)]
        return scaled[0] if self.first == "number" else days_of_parts(scaled, self.first)
