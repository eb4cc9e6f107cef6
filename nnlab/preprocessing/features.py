"""Parsed columns as the numbers that a network takes."""

from pathlib import Path

import numpy as np
import polars as pl

from nnlab.console import notice
from nnlab.errors import InputError, counted, listing, quoted
from nnlab.files import check_unpacked_size
from nnlab.preprocessing.preprocessor import DATE_PERIODS, Column, Scaling, Table
from nnlab.preprocessing.raw import MAX_CATEGORIES, Raw


def _measures(values: pl.Series, column: Column) -> np.ndarray:
    """A row for each feature before scaling; NaN where the cell is missing."""
    numbers = values.to_numpy()
    if column.kind != "date":
        return numbers[None]
    angles = [2 * np.pi * (numbers % period) / period for period in DATE_PERIODS]
    return np.stack([numbers, *(wave(angle) for angle in angles for wave in (np.sin, np.cos))])


def _fit_column(column: Column, values: pl.Series, standardize: bool) -> Column:
    present, fitted = values.drop_nulls(), column.model_dump() | {"flags_missing": values.has_nulls()}
    if column.kind == "category":
        if (count := present.n_unique()) > MAX_CATEGORIES:
            raise InputError(
                f"Column {quoted(column.name)} has {count:,} categories; the limit is {MAX_CATEGORIES:,}. Leave "
                "it out: --ignore, or data.ignore."
            )
        return Column.model_validate(fitted | {"categories": present.unique().sort().to_list()})
    if not standardize and column.kind != "date":
        return Column.model_validate(fitted)
    measures = _measures(present if len(present) else pl.Series([0.0]), column)
    spread = np.where(np.ptp(measures, axis=1) > 0, measures.std(axis=1), 0)
    if column.kind != "number":
        # These lie within ±1 already; dividing by a rare flag's small spread would only blow it up.
        bounded = slice(1 if column.kind == "date" else 0, None)
        spread[bounded] = spread[bounded] > 1e-6
    return Column.model_validate(fitted | {"scaling": Scaling(mean=tuple(measures.mean(axis=1)), spread=tuple(spread))})


def fit_table(form: Table, frame: pl.DataFrame, rows: np.ndarray, standardize: bool = True) -> Table:
    pairs = zip(form.columns, frame[rows].get_columns(), strict=True)
    return form.model_copy(
        update={"columns": tuple(_fit_column(column, values, standardize) for column, values in pairs)}
    )


def _report_surprises(column: Column, values: pl.Series, raw: Raw) -> None:
    values = values.gather(raw.rows) if len(raw.skipped) else values
    if values.has_nulls() and not column.flags_missing:
        notice(
            f"{quoted(column.name)} is missing in {counted(values.null_count(), 'row')} of {raw.origin}, and never was "
            f"in training; taking {'no category' if column.kind == 'category' else 'its training mean'} there."
        )
    if column.kind == "category" and len(unseen := values.filter(~values.is_in(column.categories))):
        notice(
            f"{quoted(column.name)} has a category not seen in training "
            f"({listing(unseen.unique().sort().to_list(), 5)}) "
            f"in {counted(len(unseen), 'row')} of {raw.origin}; taking it as none of the known ones."
        )


def encode_table(form: Table, raw: Raw) -> np.ndarray:
    count = len(raw.inputs)
    check_unpacked_size(Path(raw.origin), 8 * count * form.shape[0])
    by_feature, start = np.zeros((form.shape[0], count), np.float32), 0
    for column, values in zip(form.columns, raw.inputs.get_columns(), strict=True):
        _report_surprises(column, values, raw)
        block = by_feature[start : start + len(column.features)]
        if column.kind == "category":
            indices = range(len(column.categories))
            codes = values.replace_strict(column.categories, indices, default=-1, return_dtype=pl.Int64).to_numpy()
            block[codes[codes >= 0], np.flatnonzero(codes >= 0)] = 1
        else:
            scaling = column.scaling
            for feature, measure, mean, scale in zip(
                block, _measures(values, column), scaling.mean, scaling.scale, strict=False
            ):
                feature[:] = ((measure - mean) * scale).clip(-1e30, 1e30)
            np.nan_to_num(block, copy=False)
        if column.flags_missing:
            block[-1] = values.is_null().to_numpy()
        start += len(block)
    return np.ascontiguousarray(by_feature.T)
