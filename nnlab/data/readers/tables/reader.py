"""From a grid to examples: which columns are targets, which are inputs, and which rows cannot be used."""

import csv
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from nnlab.config.sections import ColumnKind
from nnlab.console import notice
from nnlab.data.readers.arrays import conform, find_encoder
from nnlab.data.readers.images.folders import image_examples
from nnlab.data.readers.problems import Problems
from nnlab.data.readers.request import ReadRequest
from nnlab.data.readers.tables import columns
from nnlab.data.readers.tables.dates import DateOrders
from nnlab.data.readers.tables.grid import Grid, read_grid
from nnlab.data.readers.tables.layout import column_key
from nnlab.data.readers.tables.numbers import DecimalMarks
from nnlab.data.readers.tables.pictures import ImageNames, check_names_no_images, pixel_columns
from nnlab.errors import InputError, counted, listing, quoted
from nnlab.model.layers.base import Shape
from nnlab.preprocessing.encoders.images import ImageEncoder
from nnlab.preprocessing.encoders.table import TableEncoder
from nnlab.preprocessing.labels import labels_from_text
from nnlab.preprocessing.raw import Labels, Raw

_USUAL_TARGETS = ("target", "label", "labels", "class", "y")


class _Reader:
    def __init__(self, grid: Grid, request: ReadRequest) -> None:
        self.grid, self.request, self.data = grid, request, request.data
        self.problems = Problems(grid.origin, "row", grid.place_of)
        self.problems.add(grid.overlong, "it has more cells than the header")
        encoder = request.encoder
        decimal, date_order = (
            (encoder.decimal, encoder.date_order) if isinstance(encoder, TableEncoder) else (None, None)
        )
        self.marks = DecimalMarks(grid.origin, grid.columns.values(), grid.separator, self.data.decimal, decimal)
        self.orders = DateOrders(grid.origin, self.data.date_order, date_order)
        self.stated = dict(
            zip(self.own(self.data.columns, "in data.columns"), self.data.columns.values(), strict=False)
        )

    @cached_property
    def image_names(self) -> ImageNames:
        assert self.data.images
        return ImageNames(self.data.images)

    @cached_property
    def file_column(self) -> str | None:
        others = set(map(column_key, [*self.data.target, *self.data.ignore, self.data.group or ""]))
        candidates = [name for name in self.grid.columns if column_key(name) not in others]
        return self.image_names.column(self.grid, candidates) if self.data.images else None

    def own(self, names: Sequence[str] | dict[str, ColumnKind], role: str) -> list[str]:
        """Later files need not have the columns that training only set aside."""
        if not self.request.encoder:
            return self.grid.find(names, role)
        spelt = {column_key(name): name for name in self.grid.columns}
        return [spelt.get(column_key(name), name) for name in names]

    def kind(self, name: str) -> ColumnKind:
        return self.stated.get(name) or columns.find_kind(self.grid.columns[name])

    def parse(self, kinds: dict[str, ColumnKind], required: str = "") -> dict[str, pl.Series]:
        """Notes the cells that do not parse and, if they are `required` as something, the empty ones."""
        parsed = columns.parse_columns(self.grid, kinds, self.marks, self.orders)
        for name, values in parsed.items() if required else ():
            columns.add_bad_cells(self.grid.columns[name], values, kinds[name], self.problems)
            if values.has_nulls():
                empty = columns.is_missing(self.grid.columns[name], kinds[name]).arg_true().to_numpy()
                self.problems.add(empty, f"the {required} {quoted(name)} is missing")
        return parsed

    def targets(self) -> list[str]:
        if self.data.target:
            return (
                self.grid.find(self.data.target, "the target")
                if self.request.labelled
                else self.own(self.data.target, "")
            )
        names = [name for name in self.grid.columns if name != self.file_column]
        keys = list(map(column_key, names))
        usual = [
            name
            for name, key in zip(names, keys, strict=True)
            if key in _USUAL_TARGETS and (key != "y" or "x" not in keys)
        ]
        if not usual and self.file_column:
            usual = [name for name in names if not columns.looks_like_id(name)]
        if len(usual) == 1 and not self.request.encoder:
            notice(f"Taking {quoted(usual[0])} as the target; --target, or data.target, chooses another.")
        if len(usual) != 1 and self.request.labelled:
            raise InputError(
                f"Which column of {self.grid.origin} is to be predicted? Name it with --target (in a config, "
                f"data.target). The columns: {listing(names, 30)}."
            )
        return usual

    def labels(self, names: list[str]) -> Labels:
        kinds = {name: self.kind(name) for name in names}
        if self.data.task == "regression":
            kinds = dict.fromkeys(names, "number")
        if self.data.task == "classification" and len(names) == 1 and columns.are_codes(self.grid.columns[names[0]]):
            kinds = {names[0]: "category"}
        if len(names) == 1 and kinds[names[0]] != "number":
            text = columns.as_text(self.grid.columns[names[0]])
            if self.data.task == "multilabel":
                text = text.fill_null(";")  # No label applies.
            self.problems.add(text.is_null().arg_true().to_numpy(), f"the target {quoted(names[0])} is missing")
            spellings = text.drop_nulls().unique().sort().to_list() or [""]
            codes = text.replace_strict(spellings, range(len(spellings)), default=0, return_dtype=pl.Int64)
            return labels_from_text(spellings, codes.to_numpy(), names[0])
        if wordy := [name for name in names if kinds[name] not in ("number", "boolean")]:
            raise InputError(
                f"Several targets must each be numbers, or yes and no, but {quoted(wordy[0])} holds other text."
            )
        values = np.column_stack([column.to_numpy() for column in self.parse(kinds, "target").values()])
        return Labels(np.nan_to_num(values), columns=tuple(names))

    def name_of(self, unused: Sequence[str]) -> Callable[[int], str]:
        """A row's id is in the table's id column or, without one, is its number among the rows."""
        name = next(filter(columns.looks_like_id, unused), None)
        ids = columns.as_text(self.grid.columns[name]).fill_null("") if name else None
        return lambda row: str(row + 1) if ids is None else str(ids[row])

    def features(self, candidates: list[str]) -> tuple[TableEncoder, dict[str, pl.Series], dict[str, str]]:
        encoder, left_out = self.request.encoder, {}
        if isinstance(encoder, TableEncoder):
            names = self.grid.find([column.name for column in encoder.columns], "an input of this model")
            kinds = {name: column.kind for name, column in zip(names, encoder.columns, strict=True)}
        else:
            kinds = {name: self.kind(name) for name in candidates}
        parsed = self.parse(kinds)
        if not isinstance(encoder, TableEncoder):
            for name in [name for name in kinds if name not in self.stated]:
                if reason := columns.reason_to_leave_out(parsed[name], kinds[name], is_alone=len(kinds) == 1):
                    left_out[name] = reason
                    del parsed[name]
            if not parsed:
                raise InputError(f"{self.grid.origin} has no column to learn from, besides the target.")
            found = [{"name": name, "kind": kinds[name]} for name in parsed]
            encoder = TableEncoder(columns=found, decimal=self.marks.of_file, date_order=self.orders.of_file)
        for name, values in parsed.items():
            columns.add_bad_cells(self.grid.columns[name], values, kinds[name], self.problems)
        return encoder, parsed, left_out

    def pixel_examples(self, names: list[str], shape: Shape, labels: Labels | None) -> Raw:
        grid, frame = self.grid, pl.DataFrame(self.parse(dict.fromkeys(names, "number"), "input"))
        skipped = self.problems.settle(len(grid), self.data.skip_bad)
        x = np.nan_to_num(frame.cast(pl.Float32).to_numpy(order="c")).reshape(-1, *shape)
        encoder = self.request.encoder or find_encoder(x, self.request)
        assert not isinstance(encoder, TableEncoder)
        if isinstance(encoder, ImageEncoder) and not self.request.encoder:
            encoder = encoder.model_copy(update={"columns": tuple(names)})
        x = conform(x, encoder, grid.origin)
        if isinstance(encoder, ImageEncoder) and (x == (as_bytes := x.astype(np.uint8))).all():
            x = as_bytes
        name_of = self.name_of([name for name in grid.columns if name not in set(names)])
        return Raw(grid.origin, encoder, x, labels, name_of, grid.place_of, skipped)

    def examples(self, candidates: list[str], labels: Labels | None) -> Raw:
        grid = self.grid
        if self.file_column:
            files = self.image_names.files(grid.columns[self.file_column], self.problems)
            return replace(
                image_examples(files, labels, grid.origin, self.request, self.problems), place_of=grid.place_of
            )
        check_names_no_images(grid, candidates)
        if found := pixel_columns(grid, candidates, self.request):
            return self.pixel_examples(*found, labels)
        encoder, parsed, left_out = self.features(candidates)
        for name, reason in left_out.items():
            notice(f"Leaving out the column {quoted(name)}: {reason}.")
        skipped = self.problems.settle(len(grid), self.data.skip_bad)
        name_of = self.name_of([name for name in grid.columns if name not in parsed])
        return Raw(
            grid.origin, encoder, pl.DataFrame(parsed), labels, name_of, grid.place_of, skipped, left_out=left_out
        )

    def read(self) -> Raw:
        targets = self.targets()
        labels = self.labels(targets) if self.request.labelled else None
        group = self.own([self.data.group] if self.data.group else [], "data.group")
        unused = {*targets, *group, *self.own(self.data.ignore, "in data.ignore")}
        raw = self.examples([name for name in self.grid.columns if name not in unused], labels)
        if group and group[0] in self.grid.columns:
            keys = self.parse({group[0]: "category"})[group[0]]
            # A row with no group is a group of its own.
            alone = pl.Series([f"\0{self.grid.origin}{row}" for row in keys.is_null().arg_true()], dtype=pl.String)
            raw = replace(raw, groups=keys.scatter(keys.is_null().arg_true(), alone).hash().to_numpy())
        return replace(raw, target_columns=tuple(targets))


def _expected_names(request: ReadRequest) -> list[str]:
    encoder = request.encoder
    inputs = (
        [column.name for column in encoder.columns]
        if isinstance(encoder, TableEncoder)
        else getattr(encoder, "columns", ())
    )
    return [*request.data.target, *inputs]


def read_table(path: Path, request: ReadRequest) -> Raw:
    return _Reader(read_grid(path, _expected_names(request), request.data.sheet), request).read()


def read_rows(rows: Sequence[dict[str, str | None]], origin: str, request: ReadRequest) -> Raw:
    """Rows given by column name, read exactly as a file's would be."""
    names = dict.fromkeys(name for row in rows for name in row)
    cells = {name: pl.Series(name, [row.get(name) for row in rows], pl.String) for name in names}
    return _Reader(Grid(origin, cells, np.arange(len(rows)) + 1), request).read()


def read_typed_row(text: str, request: ReadRequest) -> Raw:
    """`5.1,red` in the order of the model's columns, or `width=5.1,colour=red` in any."""
    assert isinstance(request.encoder, TableEncoder)
    cells = next(
        csv.reader([" ".join(text.splitlines())], delimiter=";" if ";" in text else ",", skipinitialspace=True)
    )
    names = [column.name for column in request.encoder.columns]
    if cells and all("=" in cell for cell in cells):
        names, cells = ([cell.partition("=")[side].strip() for cell in cells] for side in (0, 2))
    if len(cells) != len(names):
        raise InputError(
            f"--input: this model takes {counted(len(names), 'value')} ({listing(names, 30)}), but found {len(cells)}."
        )
    return read_rows([dict(zip(names, cells, strict=True))], "--input", request)
