"""A table's subjects and times are read here, and its columns are handed to the checks that find them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from nnlab.config.sections import ColumnKind, Data
from nnlab.data.inspection.findings import Findings, inspect_table
from nnlab.data.inspection.sample import Column, sample_rows
from nnlab.data.inspection.time import moments
from nnlab.data.readers.tables.cells import Cells
from nnlab.data.readers.tables.columns import as_text
from nnlab.errors import InputError, SettingError, quoted
from nnlab.preprocessing.raw import Labels

_MONTH_NAMES = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
]
_MONTHS = {name[:length]: number for number, name in enumerate(_MONTH_NAMES, 1) for length in (3, None)}


def as_column(values: pl.Series, kind: ColumnKind) -> Column:
    if kind == "category" and values.drop_nulls().head(50).is_in(list(_MONTHS)).all():
        values, kind = values.replace_strict(_MONTHS, default=None, return_dtype=pl.Float64), "number"
    is_ordered = kind not in ("category", "text")
    numbers = values if is_ordered else values.rank("dense")
    return Column(values.name, np.asarray(numbers.to_numpy(), float), is_ordered, kind == "date")


def _target_columns(labels: Labels, rows: np.ndarray) -> list[Column]:
    values = labels.values[rows].reshape(len(rows), -1).astype(float)
    return [Column("", target, is_ordered=not labels.classes) for target in values.T]


@dataclass(frozen=True)
class ParsedTable:
    cells: Cells
    data: Data
    inputs: Mapping[str, pl.Series]
    """These columns are parsed already. Any other is parsed here, as far as it is needed."""

    def column(self, name: str, rows: np.ndarray | None = None) -> Column:
        cells = self.inputs.get(name, self.cells.grid.columns[name])
        cells = cells if rows is None or len(rows) == len(cells) else cells.gather(rows)
        return as_column(cells if name in self.inputs else self.cells.parse_aside(cells), self.cells.kind(name))

    def inspect(self, names: Sequence[str], labels: Labels, usable_rows: np.ndarray) -> Findings:
        rows = sample_rows(usable_rows, len(names) + 1)
        columns = []
        for name in names:
            with suppress(InputError):  # An unused column need not be readable.
                columns += [] if self.cells.kind(name) == "text" else [self.column(name, rows)]
        filled = [column for column in columns if column.is_present.any()]
        return inspect_table(filled, self.inputs, _target_columns(labels, rows), self.data)

    def times(self, names: Sequence[str]) -> np.ndarray:
        columns = [self.column(name) for name in names]
        for column in columns:
            if not column.is_ordered:
                raise SettingError(("data", "time"), f"{quoted(column.name)} holds neither dates nor numbers.")
        return moments(columns)

    def groups(self, name: str) -> np.ndarray:
        keys = as_text(self.cells.grid.columns[name], as_keys=True)
        # A row with no group is a group of its own.
        alone = pl.Series([f"\0{self.cells.grid.origin}{row}" for row in keys.is_null().arg_true()], dtype=pl.String)
        return np.asarray(keys.scatter(keys.is_null().arg_true(), alone).hash().to_numpy())
