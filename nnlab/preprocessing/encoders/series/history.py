"""A history has a place for every step of every series, with the series end to end. A gap is a missing value."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from nnlab.preprocessing.encoders.series.frequency import Frequency

if TYPE_CHECKING:
    from polars import DataFrame


@dataclass(frozen=True)
class History:
    table: "DataFrame"
    """These are the parsed rows, in the file's order."""
    frequency: Frequency
    names: tuple[str, ...]
    """Each series has its name here. A lone one has an empty name."""
    starts: np.ndarray
    """Each series starts at its entry here, and ends before the next."""
    last_times: np.ndarray
    rows: np.ndarray
    """Each place has its row of the table or, in a gap, the last row before it."""
    values: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def series(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.names)), np.diff(self.starts))

    @cached_property
    def _last_known(self) -> np.ndarray:
        return np.maximum.accumulate(np.where(np.isnan(self.values), -1, np.arange(len(self))))

    @cached_property
    def filled(self) -> np.ndarray:
        """A missing value is taken from the last known one, and never from a later one."""
        has_a_past = self._last_known >= self.starts[self.series]
        return np.asarray(np.where(has_a_past, self.values[self._last_known], np.nan))

    def times(self, steps_later: int = 0) -> np.ndarray:
        size, lengths = self.frequency.size, np.diff(self.starts)
        return np.concatenate([
            self.frequency.times_at(last, np.arange(1 - length, 1) + steps_later, size)
            for last, length in zip(self.last_times, lengths, strict=True)
        ])  # fmt: skip

    def labels(self, place: int, steps: np.ndarray) -> list[str]:
        """Returns the times that lie so many steps after a place, as people read them."""
        series = self.series[place]
        from_last = steps + place + 1 - self.starts[series + 1]
        return list(
            map(self.frequency.show, self.frequency.times_at(self.last_times[series], from_last, self.frequency.size))
        )

    def name_of(self, place: int) -> str:
        return f"{self.names[self.series[place]]} {self.labels(place, np.zeros(1, int))[0]}".strip()

    def future(self, steps: int) -> np.ndarray:
        """Returns a view of the values that follow each place. Near a series' end, they are not its own."""
        return np.lib.stride_tricks.sliding_window_view(np.append(self.values[1:], [np.nan] * steps), steps)

    def has_window(self, window: int) -> np.ndarray:
        """Marks the places at which a whole window of their series ends, with a value that is not just filled in."""
        first = np.arange(len(self)) - window + 1
        is_whole = (first >= self.starts[self.series]) & ~np.isnan(self.filled[first.clip(0)])
        return np.asarray(is_whole & (self._last_known >= first))

    def has_future(self, steps: int) -> np.ndarray:
        places = np.arange(len(self))
        is_within = places + steps < self.starts[self.series + 1]
        return np.asarray(is_within & (self._last_known[(places + steps).clip(max=len(self) - 1)] > places))
