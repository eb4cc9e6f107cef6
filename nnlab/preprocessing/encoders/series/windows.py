"""Windows are cut from a history only when a batch needs them.

Each is measured from its own level and in its own scale. So a network that has learnt a shape can carry it on to
values that training never saw, and one network serves large series and small ones alike.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnlab.config.sections import Forecast
from nnlab.preprocessing.encoders.series.history import History

_VALUES_AT_ONCE = 2_000_000


def past(values: np.ndarray, places: np.ndarray, length: int) -> np.ndarray:
    return np.asarray(values[places[:, None] + np.arange(1 - length, 1)])


def means_and_stds(history: History, places: np.ndarray, window: int) -> np.ndarray:
    chunks = np.array_split(places, 1 + len(places) * window // _VALUES_AT_ONCE)
    windows = (past(history.filled, chunk, window) for chunk in chunks)
    return np.hstack([[values.mean(axis=1), values.std(axis=1)] for values in windows])


class Channels(NamedTuple):
    """These are some of a window's channels, for every place of a history."""

    values: np.ndarray
    length: int
    """The network sees this many of their latest steps."""
    is_constant: bool = False
    """Every step of a window has the value of its last."""

    def at(self, places: np.ndarray) -> np.ndarray:
        if self.is_constant:
            return np.repeat(self.values[places, None], self.length, axis=1)
        return past(self.values, places, self.length)


@dataclass(frozen=True)
class Windows:
    history: History
    forecast: Forecast
    levels: np.ndarray
    scales: np.ndarray
    channels: list[Channels]
    """These follow the target's own channel."""
    is_flat: bool

    def __len__(self) -> int:
        return len(self.history)

    def past(self, places: np.ndarray) -> np.ndarray:
        assert self.forecast.window
        return past(self.history.filled, places, self.forecast.window)

    def future(self, places: np.ndarray) -> np.ndarray:
        return np.asarray(self.history.future(self.forecast.steps)[places])

    def relative(self, places: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.asarray((values - self.levels[places, None]) / self.scales[places, None])

    def in_own_units(self, places: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.asarray(self.levels[places, None] + self.scales[places, None] * values)

    def __getitem__(self, places: np.ndarray) -> np.ndarray:
        parts = [self.relative(places, self.past(places))[..., None], *(one.at(places) for one in self.channels)]
        if self.is_flat:
            parts = [part.swapaxes(1, 2).reshape(len(places), part.shape[1] * part.shape[2]) for part in parts]
        return np.concatenate(parts, axis=-1, dtype=np.float32)
