"""Frames of pandas and polars are handed to the table reader, and predictions come back in the same kind of frame."""

import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from nnlab.data.readers.tables.layout import name_columns
from nnlab.errors import InputError, counted, listing
from nnlab.inference.forecasts import Forecasts
from nnlab.inference.predictions import Predictions

ORIGIN = "the frame"


def is_pandas(data: Any, kind: str = "DataFrame") -> bool:
    """Whoever holds a pandas object has imported pandas, so nnlab never has to."""
    return bool(sys.modules.get("pandas")) and isinstance(data, getattr(sys.modules["pandas"], kind))


def is_table(data: Any) -> bool:
    are_records = isinstance(data, list | tuple) and bool(data) and isinstance(data[0], Mapping)
    return are_records or is_pandas(data) or isinstance(data, pl.DataFrame | pl.LazyFrame | Mapping)


def _from_cells(cells: Sequence[Any]) -> pl.Series:
    if all(cell is None or isinstance(cell, float | np.floating) for cell in cells):
        return pl.Series(cells, dtype=pl.Float64)
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _from_pandas(column: Any) -> pl.Series:
    """polars's own conversion needs pyarrow, and fails on a column of mixed types."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iufbMm":
        values = column.to_numpy()
        return pl.Series(values.astype(f"{values.dtype.kind}8[us]") if values.dtype.kind in "Mm" else values)
    return _from_cells(column.astype(object).where(column.notna(), None).tolist())


def _columns(data: Any) -> tuple[list[Any], list[pl.Series]]:
    if is_pandas(data):
        # An index with a name, or of dates, is data. Any other only numbers the rows.
        names = [name for name in data.index.names if name is not None and name not in data.columns]
        if names or data.index.dtype.kind == "M":
            data = data.reset_index(names or None)
        return list(data.columns), [_from_pandas(column) for _, column in data.items()]
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        frame = data.lazy().collect()
        return frame.columns, frame.get_columns()
    if isinstance(data, Mapping) and all(np.ndim(cells) == 1 for cells in data.values()):
        return list(data), [_from_cells(list(cells)) for cells in data.values()]
    rows = [data] if isinstance(data, Mapping) else data
    names = list(dict.fromkeys(name for row in rows for name in row))
    return names, [_from_cells([row.get(name) for row in rows]) for name in names]


def _as_read_from_a_file(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    if column.dtype == pl.Boolean:
        return column.cast(pl.String).str.to_titlecase()
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
        return _from_cells(column.to_list())
    return column if column.dtype.is_numeric() else column.cast(pl.String)


def to_polars(data: Any) -> pl.DataFrame:
    """Returns a frame of numbers and text. `data` may also be a dict of columns, one row as a dict, or several."""
    names, columns = _columns(data)
    if len(set(map(len, columns))) != 1 or not len(columns[0]):
        raise InputError("The table needs at least one row, and as many rows in every column.")
    names = name_columns(list(map(str, names)), ORIGIN)
    return pl.DataFrame(dict(zip(names, map(_as_read_from_a_file, columns), strict=True)))


def targets_frame(y: Any, names: Sequence[str] = ()) -> pl.DataFrame:
    """Returns the targets as columns, under `names` if there are any."""
    if is_pandas(y, "Series") or isinstance(y, pl.Series):
        y = y.to_frame(str(y.name or "target"))
    if not is_table(y):
        columns = np.asarray(y).reshape(len(y), -1).T
        y = {f"target_{index}" if len(columns) > 1 else "target": column for index, column in enumerate(columns)}
    frame = to_polars(y.reset_index(drop=True) if is_pandas(y) else y)
    if names and len(names) != frame.width:
        raise InputError(f"y has {counted(frame.width, 'column')}, but the model's targets are {listing(names)}.")
    return frame.rename(dict(zip(frame.columns, names, strict=False)))


def with_targets(frame: pl.DataFrame, targets: pl.DataFrame) -> pl.DataFrame:
    if len(frame) != len(targets):
        raise InputError(f"There are {counted(len(frame), 'example')}, but y has {counted(len(targets), 'row')}.")
    return frame.with_columns(targets.get_columns())


def _typed_classes(answers: list[str], names: Sequence[str]) -> list[Any]:
    """Classes that were whole numbers or booleans come back as such, so that they compare equal to the targets."""
    if all(re.fullmatch("0|-?[1-9][0-9]{0,17}", name) for name in names):
        return list(map(int, answers))
    if sorted(map(str.casefold, names)) == ["false", "true"]:
        return [answer.casefold() == "true" for answer in answers]
    return answers


def predictions_like(data: Any, predictions: Predictions) -> Any:
    """Returns a pandas frame, with its index, for a pandas frame, and otherwise a polars frame."""
    columns: dict[str, Any] = predictions.columns()
    if predictions.head.picks_one_class:
        columns["prediction"] = _typed_classes(columns["prediction"], predictions.head.class_names)
    if is_pandas(data) and isinstance(predictions, Forecasts):
        return sys.modules["pandas"].DataFrame(columns)
    if is_pandas(data):
        return sys.modules["pandas"].DataFrame(columns, index=data.index[predictions.batches[0].rows])
    return pl.DataFrame(columns)
