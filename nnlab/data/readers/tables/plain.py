"""Most columns hold nothing but plain numbers, such as -12.5. These are found and parsed many at a time.

Any other column goes through the checks one by one, which take about a hundred times as long for each.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from nnlab.data.readers.tables.columns import LARGEST, is_missing

_CELLS_AT_ONCE = 1_000_000
_SURVEYED_ROWS = 2000
_ODD = r"^\+|^-?0[0-9]|^-?\.|\.$"
_DOUBTFUL = r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$"


class PlainColumn(NamedTuple):
    values: pl.Series
    shows_point: bool
    """A cell such as 0.5 can only have a decimal point."""
    doubtful: str | None
    """A cell such as 1.234 could also be a thousand and more."""


def _by_column(marks: pl.Series, count: int) -> np.ndarray:
    return np.asarray(marks.fill_null(False).to_numpy().reshape(count, -1))


def _plain_among(columns: Sequence[pl.Series]) -> Iterator[PlainColumn]:
    count, length = len(columns), len(columns[0])
    cells = pl.concat(columns, rechunk=count > 100)
    values = cells.cast(pl.Float64, strict=False).fill_nan(None).rechunk()
    numbers, is_odd = values.to_numpy(), np.zeros(len(cells), bool)
    unparsed = np.flatnonzero(np.isnan(numbers))
    is_odd[unparsed] = ~is_missing(cells.gather(unparsed), "number").to_numpy()
    is_odd |= abs(numbers) > LARGEST
    step = 1 + length // _SURVEYED_ROWS
    sample = cells if step == 1 else pl.concat([column.gather_every(step) for column in columns])
    if cells.dtype != pl.String:
        sample = sample.clear(len(sample)).cast(pl.String)
    are_odd = is_odd.reshape(count, -1).any(axis=1) | _by_column(sample.str.contains(_ODD), count).any(axis=1)
    is_doubtful = _by_column(sample.str.contains(_DOUBTFUL), count)
    has_point = _by_column(sample.str.contains(".", literal=True), count)
    # Days are also written as numbers: 20240315, or 45366 in Excel.
    could_be_dates = ~(numbers.reshape(count, -1) < 10_000).any(axis=1)
    shows_point, has_doubt = np.any([has_point & ~is_doubtful, is_doubtful], axis=2).tolist()
    first_doubt = (step * is_doubtful.argmax(axis=1)).tolist()
    for index in np.flatnonzero(~are_odd & ~could_be_dates).tolist():
        column = columns[index]
        doubtful = column[first_doubt[index]] if has_doubt[index] and not shows_point[index] else None
        yield PlainColumn(values.slice(index * length, length).alias(column.name), shows_point[index], doubtful)


def find_plain_columns(columns: Sequence[pl.Series]) -> dict[str, PlainColumn]:
    by_type = defaultdict(list)
    for column in columns:
        by_type[column.dtype].append(column)
    found: dict[str, PlainColumn] = {}
    for alike in (by_type[dtype] for dtype in (pl.String(), pl.Float64(), pl.Int64())):
        step = max(1, _CELLS_AT_ONCE // len(columns[0])) if alike else 1
        for start in range(0, len(alike), step):
            found |= {plain.values.name: plain for plain in _plain_among(alike[start : start + step])}
    return found
