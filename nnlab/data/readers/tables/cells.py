"""A grid's cells become values here. Training finds how they are spelt, and a trained run reads them the same way."""

import copy
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from nnlab.config.sections import ColumnKind
from nnlab.console import notice
from nnlab.data.readers.problems import Problems
from nnlab.data.readers.request import ReadRequest
from nnlab.data.readers.tables import columns, spellings
from nnlab.data.readers.tables.dates import DateOrders
from nnlab.data.readers.tables.grid import Grid
from nnlab.data.readers.tables.numbers import DecimalMarks, TrainedMarks
from nnlab.data.readers.tables.plain import find_plain_columns
from nnlab.errors import InputError, SettingError, listing, quoted
from nnlab.preprocessing.encoders.table import TableEncoder
from nnlab.preprocessing.encoders.text.features import NgramEncoder
from nnlab.preprocessing.raw import Labels

_MOST_SEARCHED_COLUMNS = 700
"""A wider table holds pixels or the like, which have no units and no markers."""


class Cells:
    def __init__(self, grid: Grid, request: ReadRequest) -> None:
        self._data, self._request = request.data, request
        self._trained = request.encoder if isinstance(request.encoder, TableEncoder) else None
        self.grid = replace(grid, columns=dict(grid.columns))
        stated = self.own(self._data.columns, "in data.columns")
        self.stated = dict(zip(stated, self._data.columns.values(), strict=False))
        self.kinds = dict(self.stated)
        self.cased: set[str] = set()
        self.marked_rows: dict[str, np.ndarray] = {}
        """These rows of each column held a marker for "missing"."""
        ignored = set(self.own(self._data.ignore, "in data.ignore"))
        self._used = [name for name in grid.columns if name not in ignored]
        self._units, self._markers = dict[str, str](), dict[str, tuple[str, ...]]()
        self._plain = {} if request.is_legacy else find_plain_columns([grid.columns[name] for name in self._used])
        if not request.is_legacy:
            self._clean()

    def own(self, names: Collection[str], role: str) -> list[str]:
        """Returns the grid's spelling of each name. Later files need not have columns that training set aside."""
        return self.grid.spellings(names) if self._request.encoder else self.grid.find(names, role)

    def _by_own_name[T](self, values: Mapping[str, T], role: str = "") -> dict[str, T]:
        pairs = zip(self.own(values, role), values.values(), strict=True)
        return {name: value for name, value in pairs if name in self.grid.columns}

    def _find_markers(self, searched: Sequence[str]) -> dict[str, tuple[str, ...]]:
        if self._trained:
            return self._by_own_name(self._trained.markers)
        if isinstance(self._data.missing, dict):
            return self._by_own_name(self._data.missing, "in data.missing")
        if self._data.missing is not None:
            return dict.fromkeys(self._used, self._data.missing) if self._data.missing else {}
        found = {name: markers for name in searched if (markers := spellings.find_markers(self.grid.columns[name]))}
        for name, markers in found.items():
            notice(
                f"In {quoted(name)}, taking {listing(markers)} to mean missing. "
                "To keep it as a number, set data.missing to []."
            )
        return found

    def _clean(self) -> None:
        cells = self.grid.columns
        texts = self.own(self._trained.text_columns, "") if self._trained else ()
        cells |= {
            name: spellings.without_single_quotes(cells[name])
            for name in self._used
            if name not in texts and name not in self._plain
        }
        is_new = not self._request.encoder and len(cells) <= _MOST_SEARCHED_COLUMNS
        searched = [name for name in self._used if is_new and self.stated.get(name, "number") == "number"]
        self._units = {
            name: unit for name in searched if name not in self._plain and (unit := spellings.find_unit(cells[name]))
        }
        if self._trained:
            self._units = self._by_own_name(self._trained.units)
        cells |= {name: spellings.without_unit(cells[name], unit) for name, unit in self._units.items()}
        self._markers = self._find_markers(searched)
        for name, markers in self._markers.items():
            self.marked_rows[name] = spellings.are_markers(cells[name], markers).arg_true().to_numpy()
            if len(self.marked_rows[name]):
                cells[name] = cells[name].clone().scatter(self.marked_rows[name], None)
                self._plain.pop(name, None)

    def kind(self, name: str) -> ColumnKind:
        if name not in self.kinds:
            self.kinds[name] = "number" if name in self._plain else columns.find_kind(self.grid.columns[name])
        return self.kinds[name]

    @cached_property
    def _marks(self) -> DecimalMarks | TrainedMarks:
        trained, chosen = self._trained, self._data.decimal
        if not self._request.checks_rows:
            return DecimalMarks(self.grid, {}, self.grid.columns, chosen, trained.decimal if trained else None)
        if trained and not chosen:
            return TrainedMarks(self.grid, self._plain, trained, trusts_file=self._request.rereads)
        return DecimalMarks(
            self.grid, self._plain, (name for name in self._used if self.kind(name) == "number"), chosen
        )

    @cached_property
    def _orders(self) -> DateOrders:
        is_trained = bool(self._trained) and not self._request.rereads
        return DateOrders(
            self.grid.origin, self._data.date_order, is_trained, self._trained.date_order if self._trained else None
        )

    def parse(self, kinds: Mapping[str, ColumnKind]) -> dict[str, pl.Series]:
        return columns.parse_columns(self.grid.columns, kinds, self._marks, self._orders, self.cased)

    def add_bad_cells(self, parsed: Mapping[str, pl.Series], problems: Problems) -> None:
        for name, values in parsed.items():
            if name not in self._plain or values is not self._plain[name].values:
                columns.add_bad_cells(self.grid.columns[name], values, self.kind(name), problems)

    def parse_aside(self, cells: pl.Series) -> pl.Series:
        """A column that is no input must not decide how the others are read."""
        marks, orders = self._marks.aside(), copy.copy(self._orders)
        return columns.parse_columns({cells.name: cells}, {cells.name: self.kind(cells.name)}, marks, orders)[
            cells.name
        ]

    def known_inputs(self, encoder: TableEncoder) -> dict[str, pl.Series]:
        names = self.grid.find(encoder.column_names, "the model needs every column that it was trained on")
        by_name = dict(zip(names, encoder.columns, strict=True))
        if len(by_name) < len(encoder.columns):
            raise InputError(
                f"{self.grid.origin} needs each of the columns {listing(encoder.column_names)}, spelt exactly so."
            )
        self.kinds |= {name: column.kind for name, column in by_name.items()}
        self.cased = {name for name, column in by_name.items() if column.keeps_case}
        return self.parse({name: self.kinds[name] for name in by_name})

    def new_inputs(self, names: Sequence[str], labels: Labels | None) -> dict[str, pl.Series]:
        categories = (name for name in names if self.kind(name) == "category")
        self.cased = {name for name in categories if spellings.keeps_case(self.grid.columns[name], labels)}
        return self.parse({name: self.kind(name) for name in names})

    def _column_settings(self, name: str, is_embedded: bool) -> dict[str, Any]:
        settings = {"name": name, "kind": self.kind(name), "keeps_case": name in self.cased, "is_embedded": is_embedded}
        if self.kind(name) == "category" and name not in self.cased:
            return settings | {"spellings": spellings.usual_spellings(self.grid.columns[name])}
        return settings | ({"bins": self._data.bins} if self.kind(name) == "number" else {})

    def new_encoder(self, names: Collection[str]) -> TableEncoder:
        """Returns an encoder for these inputs that knows all that was found here."""
        for name in (name for name in names if self.kind(name) == "category" and name not in self.cased):
            if merged := spellings.merged_spellings(self.grid.columns[name]):
                notice(f"In {quoted(name)}, reading {listing(merged, 5)}.")
        assert isinstance(self._marks, DecimalMarks)
        settled = self._marks.settled
        usual = self._marks.of_file or next(iter(settled.values()), None)
        embedded = self.grid.find(self._data.embed, "in data.embed")
        if wrong := [name for name in embedded if name not in names or self.kind(name) != "category"]:
            raise SettingError(("data", "embed"), f"{quoted(wrong[0])} is not an input column of categories.")
        has_text = any(self.kind(name) == "text" for name in names)
        return (NgramEncoder if has_text else TableEncoder)(
            columns=[self._column_settings(name, name in embedded) for name in names],
            decimal=usual,
            decimals={name: mark for name, mark in settled.items() if mark != usual},
            date_order=self._orders.of_file,
            markers=self._markers,
            units=self._units,
        )
