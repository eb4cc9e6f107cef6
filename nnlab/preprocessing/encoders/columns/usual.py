"""Columns of numbers that stay within their training range need no checks, and are scaled many at a time.

For a few rows of thousands of columns, a call for each column would take most of a prediction's time.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nnlab.preprocessing.encoders.columns.base import ColumnEncoder
from nnlab.preprocessing.encoders.columns.numbers import NumberEncoder

if TYPE_CHECKING:
    from polars import DataFrame, Series

_MOST_ROWS = 100


class UsualNumbers(NamedTuple):
    indices: np.ndarray
    """These are the columns' places in the table."""
    features: np.ndarray
    """Each of these columns has one feature, which is a row here."""

    def others(self, frame: "DataFrame") -> list[tuple[int, "Series"]]:
        """Returns the place and the values of each remaining column."""
        indices = np.setdiff1d(np.arange(frame.width), self.indices).tolist()
        return [(index, frame.to_series(index)) for index in indices]


def find_usual_numbers(columns: Sequence[ColumnEncoder], frame: "DataFrame") -> UsualNumbers:
    settings = {
        index: (*column.trained_range, *column.scaling.mean, *column.scaling.scale)
        for index, column in enumerate(columns)
        if isinstance(column, NumberEncoder) and column.trained_range and not column.edges
    }
    if not settings or len(frame) > _MOST_ROWS:
        return UsualNumbers(np.empty(0, int), np.empty((0, len(frame))))
    low, high, mean, scale = np.array(list(settings.values())).T
    numbers = frame[:, list(settings)].to_numpy()
    is_usual = ((low <= numbers) & (numbers <= high)).all(axis=0)
    return UsualNumbers(np.array(list(settings))[is_usual], ((numbers - mean) * scale).T[is_usual])
