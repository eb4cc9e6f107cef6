"""This reader decides which of a grid's columns are targets, which are inputs, and which rows cannot be used."""

import csv
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from nnlab.config.sections import ColumnKind
from nnlab.console import notice
from nnlab.data.inspection.findings import Findings
from nnlab.data.inspection.ids import looks_like_id
from nnlab.data.inspection.sample import Column
from nnlab.data.inspection.subjects import has_telling_name
from nnlab.data.readers.arrays import conform, find_encoder
from nnlab.data.readers.images.folders import image_examples
from nnlab.data.readers.problems import Problems
from nnlab.data.readers.request import ReadRequest
from nnlab.data.readers.tables import columns
from nnlab.data.readers.tables.cells import Cells
from nnlab.data.readers.tables.formats import read_grid
from nnlab.data.readers.tables.grid import Grid
from nnlab.data.readers.tables.layout import column_key
from nnlab.data.readers.tables.pictures import ImageNames, check_names_no_images, pixel_columns
from nnlab.data.readers.tables.series import SeriesReader
from nnlab.data.readers.tables.spellings import without_stray_periods
from nnlab.data.readers.tables.structure import ParsedTable
from nnlab.data.readers.tables.text import read_text
from nnlab.data.readers.tables.totals import find_totals
from nnlab.errors import InputError, SettingError, counted, listing, quoted
from nnlab.files import reading
from nnlab.model.layers.base import Shape
from nnlab.preprocessing.encoders.images import ImageEncoder
from nnlab.preprocessing.encoders.series.encoder import WindowEncoder
from nnlab.preprocessing.encoders.table import TableEncoder
from nnlab.preprocessing.labels import labels_from_text
from nnlab.preprocessing.raw import Labels, Raw, SplitRule

_USUAL_TARGETS = ("target", "label", "labels", "class")


class _Reader:
    def __init__(self, grid: Grid, request: ReadRequest) -> None:
        self.cells = Cells(grid, request)
        self.grid, self.request, self.data = self.cells.grid, request, request.data
        self.problems = Problems(grid.origin, "row", grid.place_of)
        for reason, rows in grid.flaws.items():
            self.problems.add(rows, reason)

    @cached_property
    def image_names(self) -> ImageNames:
        assert self.data.images
        return ImageNames(self.data.images)

    @cached_property
    def file_column(self) -> str | None:
        others = set(map(column_key, [*self.data.target, *self.data.ignore, self.data.group_column or ""]))
        candidates = [name for name in self.grid.columns if column_key(name) not in others]
        return self.image_names.column(self.grid, candidates) if self.data.images else None

    def parse_required(self, kinds: dict[str, ColumnKind], role: str) -> dict[str, pl.Series]:
        """Parses targets or pixels, whose bad and empty cells are problems."""
        parsed = self.cells.parse(kinds)
        self.cells.kinds |= kinds
        self.cells.add_bad_cells(parsed, self.problems)
        for name, values in parsed.items():
            if values.has_nulls():
                empty = columns.is_missing(self.grid.columns[name], kinds[name]).arg_true().to_numpy()
                marked = self.cells.marked_rows.get(name, empty[:0])
                self.problems.add(np.setdiff1d(empty, marked), f"the {role} {quoted(name)} is missing")
                self.problems.add(marked, f"the {role} {quoted(name)} is marked as missing", is_minor=True)
        return parsed

    def targets(self) -> list[str]:
        if self.data.target and self.request.labelled:
            return self.grid.find(self.data.target, "the target")
        if self.data.target:
            return self.cells.own(self.data.target, "")
        names = [name for name in self.grid.columns if name != self.file_column]
        wordy = [name for name in names if len(names) == 2 and self.cells.kind(name) == "text"]
        # Beside an x, a y is a coordinate.
        keys = _USUAL_TARGETS if "x" in map(column_key, names) else (*_USUAL_TARGETS, "y")
        usual = [name for name in names if column_key(name) in keys]
        if not usual and self.data.forecast:
            usual = [name for name in names if self.cells.kind(name) == "number" and not looks_like_id(name)]
        if not usual and (self.file_column or len(wordy) == 1):
            usual = [name for name in names if not looks_like_id(name) and name not in wordy]
        if len(usual) == 1 and not self.request.encoder and not self.request.labelled:
            notice(f"Leaving out the column {quoted(usual[0])}: it looks like a label.")
        elif len(usual) == 1 and not self.request.encoder:
            notice(f"Taking {quoted(usual[0])} as the target. To choose another, use --target or data.target.")
        if len(usual) != 1 and self.request.labelled:
            raise InputError(
                f"Which column of {self.grid.origin} is to be predicted? Name it with --target (in a config, "
                f"data.target). The columns: {listing(names, 30)}."
            )
        return usual

    def has_written_classes(self, name: str) -> bool:
        """Classes such as 01 and 001 stay as they are written."""
        is_open = self.data.task != "regression" and not self.request.is_legacy
        return is_open and columns.has_leading_zeros(self.grid.columns[name].unique()).any()

    def labels(self, names: list[str]) -> Labels:
        kinds = {name: self.cells.kind(name) for name in names}
        if self.request.is_legacy:
            kinds = {
                name: self.cells.stated.get(name) or columns.find_kind(self.grid.columns[name], plain=True)
                for name in names
            }
        if self.data.task == "regression":
            kinds = dict.fromkeys(names, "number")
        if self.data.task == "classification" and len(names) == 1 and columns.are_codes(self.grid.columns[names[0]]):
            kinds = {names[0]: "category"}
        if len(names) == 1 and self.has_written_classes(names[0]):
            kinds = {names[0]: "category"}
        if len(names) == 1 and kinds[names[0]] != "number":
            cells = self.grid.columns[names[0]]
            text = columns.as_text(cells)
            if self.cells.stated.get(names[0]) == "category" and not self.request.is_legacy:  # NA may be a class.
                text = text.fill_null(cells.cast(pl.String).str.strip_chars().replace("", None))
            if self.data.task == "multilabel":
                text = text.fill_null(";")  # No label applies.
            self.problems.add(text.is_null().arg_true().to_numpy(), f"the target {quoted(names[0])} is missing")
            if self.request.checks_rows:
                text = without_stray_periods(text)
            spellings = text.drop_nulls().unique().sort().to_list() or [""]
            codes = text.replace_strict(spellings, range(len(spellings)), default=0, return_dtype=pl.Int64)
            return labels_from_text(spellings, codes.to_numpy(), names[0])
        if wordy := [name for name in names if kinds[name] not in ("number", "boolean")]:
            name = quoted(wordy[0])
            raise InputError(f"Several targets must each be numbers, or yes and no, but {name} holds other text.")
        values = np.column_stack([column.to_numpy() for column in self.parse_required(kinds, "target").values()])
        return Labels(np.nan_to_num(values), columns=tuple(names))

    def name_of(self, unused: Sequence[str]) -> Callable[[int], str]:
        """A row's id is in a column of ids that tells all rows apart, or else is its number among the rows."""
        named = (columns.as_text(self.grid.columns[name]) for name in filter(looks_like_id, unused))
        ids = next((cells for cells in named if not cells.has_nulls() and cells.n_unique() == len(cells)), None)
        return lambda row: str(row + 1) if ids is None else str(ids[row])

    def pixel_examples(self, names: list[str], shape: Shape, labels: Labels | None) -> Raw:
        grid = self.grid
        frame = pl.DataFrame(self.parse_required(dict.fromkeys(names, "number"), "input"))
        skipped = self.problems.settle(len(grid), self.data.skip_bad)
        x = np.nan_to_num(frame.cast(pl.Float32).to_numpy(order="c")).reshape(-1, *shape)
        encoder = self.request.encoder or find_encoder(x, self.request)
        if isinstance(encoder, ImageEncoder) and not self.request.encoder:
            encoder = encoder.model_copy(update={"columns": tuple(names)})
        x = conform(x, encoder, grid.origin)
        if isinstance(encoder, ImageEncoder):
            as_bytes = x.astype(np.uint8)
            x = as_bytes if (x == as_bytes).all() else x
        name_of = self.name_of(sorted(set(grid.columns) - set(names), key=list(grid.columns).index))
        return Raw(grid.origin, encoder, x, labels, name_of, grid.place_of, skipped)

    def structure(self, inputs: Mapping[str, pl.Series]) -> ParsedTable:
        return ParsedTable(self.cells, self.data, inputs)

    def inspect(self, names: Sequence[str], inputs: Mapping[str, pl.Series], labels: Labels | None) -> Findings:
        usable_rows = np.delete(np.arange(len(self.grid)), self.problems.rows)
        if self.request.inspects and len(usable_rows):
            # An autoencoder has no targets. Nothing restates noise, so only ids, times and named subjects are found.
            labels = labels or Labels(np.random.RandomState(0).rand(len(self.grid), 1))
            return self.structure(inputs).inspect(names, labels, usable_rows)
        return Findings(SplitRule(time=self.data.time_columns, group=self.data.group_column), {})

    def take_lone_column_as_text(self, candidates: list[str]) -> None:
        """Names or keywords are too many to be categories, but their letters can be learnt from."""
        names = [name for name in candidates if not looks_like_id(name)]
        if len(names) == 1 and names[0] not in self.cells.stated and self.cells.kind(names[0]) == "category":
            cells = self.grid.columns[names[0]]
            if cells.n_unique() > max(20, len(cells) // 2):
                self.cells.kinds[names[0]] = "text"

    def row_examples(self, candidates: list[str], others: list[str], labels: Labels | None) -> Raw:
        """Reads an ordinary table. The `others` are no inputs, but may say how to split the rows."""
        grid, encoder = self.grid, self.request.encoder
        left_out: dict[str, str] = {}
        if isinstance(encoder, TableEncoder):
            parsed = self.cells.known_inputs(encoder)
            findings = self.inspect([*candidates, *others], parsed, labels)
        else:
            self.take_lone_column_as_text(candidates)
            parsed = self.cells.new_inputs(candidates, labels)
            for name, values in parsed.items():
                if name not in self.cells.stated and (reason := columns.reason_to_leave_out(values)):
                    left_out[name] = reason
            varying = {name: values for name, values in parsed.items() if name not in left_out}
            findings = self.inspect([*candidates, *others], varying, labels)
            left_out |= findings.left_out
            parsed = {name: values for name, values in parsed.items() if name not in left_out}
            if not parsed:
                raise InputError(f"{grid.origin} has no column to learn from, besides the target.")
            encoder = self.cells.new_encoder(parsed)
        self.cells.add_bad_cells(parsed, self.problems)
        for name, reason in left_out.items():
            notice(f"Leaving out the column {quoted(name)}: {reason}.")
        skipped = self.problems.settle(len(grid), self.data.skip_bad)
        name_of = self.name_of([name for name in grid.columns if name not in parsed])
        raw = Raw(
            grid.origin, encoder, pl.DataFrame(parsed), labels, name_of, grid.place_of, skipped, left_out=left_out
        )
        return self.with_rule(raw, findings.rule, parsed)

    def with_rule(self, raw: Raw, rule: SplitRule, inputs: Mapping[str, pl.Series]) -> Raw:
        """Adds each row's subject and time, where this file has their columns."""
        table = self.structure(inputs)
        time, group = (
            self.cells.own(rule.time, "data.time"),
            self.cells.own([rule.group] if rule.group else [], "data.group"),
        )
        times = table.times(time) if time and set(time) <= set(self.grid.columns) else None
        groups = table.groups(group[0]) if group and group[0] in self.grid.columns else None
        return replace(raw, rule=rule, times=times, groups=groups)

    def is_measurement(self, name: str) -> bool:
        if (
            name not in self.grid.columns
            or self.cells.kind(name) != "number"
            or has_telling_name(Column(name, np.empty(0)))
        ):
            return False
        return bool((self.cells.parse_aside(self.grid.columns[name]) % 1 > 0).any())

    def examples(self, targets: list[str], labels: Labels | None) -> Raw:
        grid, group = self.grid, self.data.group_column
        ids = [name for name in self.cells.own([group] if group else [], "data.group") if not self.is_measurement(name)]
        if not self.request.encoder and set(self.cells.own([group] if group else [], "data.group")) & set(targets):
            raise SettingError(("data", "group"), f"{quoted(group)} is the target. Name the column of the subjects.")
        unused = {*ids, *self.cells.own(self.data.ignore, "in data.ignore")}
        candidates = [name for name in grid.columns if name not in unused and name not in targets]
        others = [name for name in grid.columns if name in unused and name not in targets]
        if self.file_column:
            files = self.image_names.files(grid.columns[self.file_column], self.problems)
            raw = replace(
                image_examples(files, labels, grid.origin, self.request, self.problems), place_of=grid.place_of
            )
            inputs = {self.file_column}
        else:
            check_names_no_images(grid, candidates)
            pixels = pixel_columns(grid, candidates, self.request)
            if not pixels:
                return self.row_examples(candidates, others, labels)
            raw, inputs = self.pixel_examples(*pixels, labels), set(pixels[0])
        findings = self.inspect([name for name in [*candidates, *others] if name not in inputs], {}, labels)
        return self.with_rule(raw, findings.rule, {})

    def leave_out_totals(self) -> None:
        def parse(cells: pl.Series) -> pl.Series | None:
            with suppress(InputError):  # An unused column need not be readable.
                return self.cells.parse_aside(cells) if self.cells.kind(cells.name) == "number" else None
            return None

        self.problems.set_aside(find_totals(list(self.grid.columns.values()), parse), "it sums up the rows above it")

    def read(self) -> Raw:
        if isinstance(self.request.encoder, WindowEncoder) or self.data.forecast:
            self.leave_out_totals()
            return SeriesReader(self.cells, self.problems, self.request).read(
                () if self.request.encoder else self.targets()
            )
        targets = self.targets()
        is_for_training = self.request.labelled or self.request.inspects or self.request.rereads
        if is_for_training and self.request.checks_rows and not self.data.images:
            self.leave_out_totals()
        labels = self.labels(targets) if self.request.labelled else None
        return replace(self.examples(targets, labels), target_columns=tuple(targets))


def _known_names(request: ReadRequest) -> list[str]:
    return [*request.data.target, *(request.encoder.column_names if request.encoder else ())]


def read_table(path: Path, request: ReadRequest) -> Raw:
    return _Reader(read_grid(path, _known_names(request), request), request).read()


def read_table_text(text: str, origin: str, request: ReadRequest) -> Raw:
    with reading(origin, "a table"):
        grid = read_text(text, Path(origin), _known_names(request), checks_rows=True)
    return _Reader(grid, request).read()


def read_columns(cells: dict[str, pl.Series], origin: str, request: ReadRequest) -> Raw:
    """Reads columns of numbers or text, exactly as a file's would be read."""
    count = max(map(len, cells.values()), default=1)
    return _Reader(Grid(origin, cells, np.arange(count) + 1), request).read()


def read_rows(rows: Sequence[dict[str, str | None]], origin: str, request: ReadRequest) -> Raw:
    names = dict.fromkeys(name for row in rows for name in row)
    return read_columns(
        {name: pl.Series(name, [row.get(name) for row in rows], pl.String) for name in names}, origin, request
    )


def read_typed_row(text: str, names: Sequence[str], request: ReadRequest) -> Raw:
    """Reads `5.1,red` in the order of the model's column `names`, or `width=5.1,colour=red` in any order."""
    if request.encoder and request.encoder.takes_one_text:
        return read_rows([{names[0]: text.removeprefix(f"{names[0]}=")}], "--input", request)
    separator = ";" if ";" in text else ","
    cells = next(csv.reader([" ".join(text.splitlines())], delimiter=separator, skipinitialspace=True))
    if cells and all("=" in cell for cell in cells):
        names = [cell.partition("=")[0].strip() for cell in cells]
        cells = [cell.partition("=")[2].strip() for cell in cells]
    if len(cells) != len(names):
        expected = f"{counted(len(names), 'value')} ({listing(names, 30)})"
        raise InputError(f"--input: this model takes {expected}, but found {len(cells)}.")
    return read_rows([dict(zip(names, cells, strict=True))], "--input", request)
