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
    others: list[tuple[int, "Series"]]
    """This has the place and the values of each remaining column."""


def _usual_columns(columns: Sequence[ColumnEncoder], frame: "DataFrame") -> tuple[np.ndarray, np.ndarray]:
    none = np.empty(0, int), np.empty((0, len(frame)))
    if len(frame) > _MOST_ROWS:
        return none
    settings = {
        index: (*column.trained_range, *column.scaling.mean, *column.scaling.scale)
        for index, column in enumerate(columns)
        if isinstance(column, NumberEncoder) and column.trained_range and not column.edges
    }
    if not settings:
        return none
    low, high, mean, scale = np.array(list(settings.values())).T
    numbers = frame[:, list(settings)].to_numpy()
    is_usual = ((low <= numbers) & (numbers <= high)).all(axis=0)
    return np.array(list(settings))[is_usual], ((numbers - mean) * scale).T[is_usual]


def find_usual_numbers(columns: Sequence[ColumnEncoder], frame: "DataFrame") -> UsualNumbers:
    indices, features = _usual_columns(columns, frame)
    others = np.setdiff1d(np.arange(frame.width), indices).tolist()
    return UsualNumbers(indices, features, [(index, frame.to_series(index)) for index in others])
