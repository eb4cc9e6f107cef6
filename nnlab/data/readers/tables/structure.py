"""A table's subjects and times are read here, and its columns are handed to the checks that find them."""

import copy
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from nnlab.config.sections import ColumnKind, Data
from nnlab.data.inspection.findings import Findings, inspect_table
from nnlab.data.inspection.sample import Column, sample_rows
from nnlab.data.inspection.time import moments
from nnlab.data.readers.tables.columns import as_text, parse_columns
from nnlab.data.readers.tables.dates import DateOrders
from nnlab.data.readers.tables.grid import Grid
from nnlab.data.readers.tables.numbers import DecimalMarks
from nnlab.errors import InputError, SettingError, quoted
from nnlab.preprocessing.raw import Labels


def _as_column(values: pl.Series, kind: ColumnKind) -> Column:
    numbers = values.rank("dense") if kind == "category" else values
    return Column(values.name, numbers.cast(pl.Float64).to_numpy(), kind != "category", kind == "date")


def _target_columns(labels: Labels, rows: np.ndarray) -> list[Column]:
    values = labels.values[rows].reshape(len(rows), -1).astype(float)
    return [Column("", target, is_ordered=not labels.classes) for target in values.T]


@dataclass(frozen=True)
class ParsedTable:
    grid: Grid
    data: Data
    marks: DecimalMarks
    orders: DateOrders
    kind_of: Callable[[str], ColumnKind]
    inputs: Mapping[str, pl.Series]
    """These columns are parsed already. Any other is parsed here, as far as it is needed."""

    def _column(self, name: str, rows: np.ndarray | None = None) -> Column:
        kind = self.kind_of(name)
        cells = self.inputs.get(name, self.grid.columns[name])
        cells = cells if rows is None else cells.gather(rows)
        if name not in self.inputs:
            # A column that is no input must not decide how the others are read.
            cells = parse_columns({name: cells}, {name: kind}, self.marks, copy.copy(self.orders))[name]
        return _as_column(cells, kind)

    def inspect(self, names: Sequence[str], labels: Labels, usable_rows: np.ndarray) -> Findings:
        rows = sample_rows(usable_rows, len(names) + 1)
        columns = []
        for name in names:
            with suppress(InputError):  # An unused column need not be readable.
                columns.append(self._column(name, rows))
        filled = [column for column in columns if len(column.present)]
        return inspect_table(filled, self.inputs, _target_columns(labels, rows), self.data)

    def times(self, names: Sequence[str]) -> np.ndarray:
        columns = [self._column(name) for name in names]
        for column in columns:
            if not column.is_ordered:
                raise SettingError(("data", "time"), f"{quoted(column.name)} holds neither dates nor numbers.")
        return moments(columns)

    def groups(self, name: str) -> np.ndarray:
        keys = as_text(self.grid.columns[name], as_keys=True)
        # A row with no group is a group of its own.
        alone = pl.Series([f"\0{self.grid.origin}{row}" for row in keys.is_null().arg_true()], dtype=pl.String)
        return np.asarray(keys.scatter(keys.is_null().arg_true(), alone).hash().to_numpy())
