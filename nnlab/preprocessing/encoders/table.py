"""A table's features are those of its columns, side by side."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from nnlab.config.sections import ColumnKind, DateOrder, DecimalMark
from nnlab.config.yaml_text import comment, inline
from nnlab.console import notice
from nnlab.errors import SettingError, counted, quoted
from nnlab.files import check_unpacked_size
from nnlab.model.layers.base import Shape
from nnlab.model.scaling import Scaling
from nnlab.preprocessing.encoders.base import Encoder, Span, json_rows
from nnlab.preprocessing.encoders.columns.base import ColumnEncoder
from nnlab.preprocessing.encoders.columns.categories import CategoryEncoder
from nnlab.preprocessing.encoders.columns.dates import DateEncoder
from nnlab.preprocessing.encoders.columns.numbers import BooleanEncoder, NumberEncoder
from nnlab.preprocessing.encoders.columns.text import TextColumnEncoder
from nnlab.preprocessing.encoders.columns.usual import UsualNumbers, find_usual_numbers
from nnlab.preprocessing.examples import ColumnValues, Store
from nnlab.preprocessing.raw import Raw

_CELLS_AT_ONCE = 2_000_000
_MOST_ONE_HOT = 300
_MOST_LINEAR_CATEGORIES = 2000
MISSING = ("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "?")
MISSING_AMONG_VALUES = ("none", "missing", "-", "--", "–", "—", ".")
"""Among names these may be names: a class "none", or the blood type "-"."""


AnyColumn = Annotated[
    NumberEncoder | BooleanEncoder | DateEncoder | CategoryEncoder | TextColumnEncoder, Field(discriminator="kind")
]


def _columns_at(frame: Any, rows: np.ndarray) -> Iterator[Any]:
    """Copies a few columns at a time, since all of a long table at once would double its memory."""
    step = max(1, _CELLS_AT_ONCE // len(frame))
    for start in range(0, frame.width, step):
        yield from frame[:, start : start + step][rows].get_columns()


class TableEncoder(Encoder):
    kind: Literal["table"] = "table"
    columns: Annotated[tuple[AnyColumn, ...], Field(min_length=1)]
    decimal: DecimalMark | None = None
    decimals: dict[str, DecimalMark] = Field(default_factory=dict)
    """These columns had another decimal mark than the rest."""
    date_order: DateOrder | None = None
    markers: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """In each of these columns, such values as -999 mean that the cell is missing."""
    units: dict[str, str] = Field(default_factory=dict)
    """The numbers of these columns may be followed by their unit."""

    takes = "a table's rows"

    @property
    def shape(self) -> Shape:
        return (sum(column.width for column in self.columns),)

    @property
    def column_names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @property
    def column_kinds(self) -> dict[str, ColumnKind]:
        return {column.name: column.kind for column in self.columns}

    @property
    def _in_feature_order(self) -> list[AnyColumn]:
        """Embedded columns come first, so that a config knows their positions whatever the others' widths."""
        return sorted(self.columns, key=lambda column: not column.is_embedded)

    @property
    def vocabulary_sizes(self) -> dict[str, int]:
        return {column.name: len(column.categories) + 1 for column in self.columns if column.is_embedded}

    def feature_spans(self) -> Mapping[str, Span]:
        return self._slices()

    def _slices(self) -> dict[str, slice]:
        columns = self._in_feature_order
        edges = pairwise(accumulate((column.width for column in columns), initial=0))
        spans = {column.name: slice(*own) for column, own in zip(columns, edges, strict=True)}
        return {name: spans[name] for name in self.column_names}

    def linear_features(self, x: np.ndarray, scaling: Scaling) -> np.ndarray:
        """A category's number is no amount, so it becomes one-hot. Among very many, several share a feature."""
        sizes = [min(size, _MOST_LINEAR_CATEGORIES) for size in self.vocabulary_sizes.values()]
        one_hot = [x[:, [index]] % size == np.arange(size) for index, size in enumerate(sizes)]
        return np.hstack([*one_hot, x[:, len(sizes) :]], dtype=np.float32)

    def sample(self, random: np.random.Generator, strength: np.ndarray, scaling: Scaling) -> np.ndarray:
        x = super().sample(random, strength, scaling)
        for index, size in enumerate(self.vocabulary_sizes.values()):
            x[:, index] = random.integers(0, size, len(x))
        return x

    def column_values(self, raw: Raw, rows: np.ndarray) -> dict[str, ColumnValues]:
        pairs = zip(self.columns, raw.inputs[rows].get_columns(), strict=True)
        return {column.name: ColumnValues(values.to_list(), column.show, column.is_ordered) for column, values in pairs}

    def fit(self, raw: Raw, rows: np.ndarray, standardize: bool = True) -> Encoder:
        pairs = zip(self.columns, _columns_at(raw.inputs, rows), strict=True)
        times = None if raw.times is None else raw.times[rows]
        columns = tuple(column.fit(values, standardize, times) for column, values in pairs)
        return self.model_copy(update={"columns": columns})

    def with_embeddings(self, raw: Raw) -> Encoder:
        columns = tuple(
            column.model_copy(update={"is_embedded": values.n_unique() > _MOST_ONE_HOT})
            if column.kind == "category"
            else column
            for column, values in zip(self.columns, raw.inputs.get_columns(), strict=True)
        )
        return self.model_copy(update={"columns": columns})

    def for_tokens(self, vocabulary_size: int) -> Encoder:
        raise SettingError(
            ("model", "layers", 0), "an Embedding takes text or token numbers (.npz), and this table has no text."
        )

    def _tell_surprises(self, raw: Raw) -> UsualNumbers:
        """Returns the columns that were seen at a glance to hold no surprise."""
        if not isinstance(raw.encoder, TableEncoder):
            self.check_accepts(raw)
        usual = find_usual_numbers(self.columns, raw.inputs)
        for index, values in usual.others:
            column = self.columns[index]
            usable = values.gather(raw.rows) if len(raw.skipped) else values
            for surprise in column.surprises(usable, raw.origin):
                notice(surprise)
            if len(wild := column.wild_rows(usable)):
                first = int(raw.rows[wild[0]])
                notice(
                    f"{quoted(column.name)} has an extreme outlier in {counted(len(wild), 'row')}, first "
                    f"{values[first]:g} at {raw.where(first)}. It is treated as {column.stand_in} there."
                )
        return usual

    def transform(self, raw: Raw) -> Store:
        usual = self._tell_surprises(raw)
        count, spans = len(raw.inputs), list(self._slices().values())
        width = max(span.stop for span in spans)
        check_unpacked_size(Path(raw.origin), 8 * count * width)
        by_feature = np.zeros((width, count), np.float32)
        by_feature[[spans[index].start for index in usual.indices]] = usual.features
        for index, values in usual.others:
            self.columns[index].transform(values, out=by_feature[spans[index]])
        return np.ascontiguousarray(by_feature.T)

    def notes(self, raw: Raw) -> dict[int, list[str]]:
        notes = defaultdict(list)
        for index, values in find_usual_numbers(self.columns, raw.inputs).others:
            for row, note in self.columns[index].notes(values):
                notes[row].append(note)
        return notes

    def concatenate(self, inputs: Sequence[Any]) -> Any:
        import polars as pl

        # Files may spell the same column in different ways.
        return pl.concat(frame.rename(dict(zip(frame.columns, self.column_names, strict=True))) for frame in inputs)

    def hash_examples(self, raw: Raw) -> np.ndarray:
        return np.asarray(raw.inputs.hash_rows().to_numpy())

    def count_distinct(self, raw: Raw) -> np.ndarray:
        return np.array([values.n_unique() for values in raw.inputs.head(10_000).iter_columns()])

    def as_axes(self, x: np.ndarray) -> dict[str, np.ndarray]:
        axes = {column.name: column.as_axis(feature) for column, feature in zip(self.columns, x.T, strict=False)}
        usable = {name: axis for name, axis in axes.items() if axis is not None}
        return usable if len(usable) == x.shape[1] else {}

    def describe(self, raw: Raw) -> str:
        return f"{counted(len(raw.rows), 'row')} with {counted(len(self.columns), 'input column')}"

    def _marker_lines(self) -> list[str]:
        markers = inline({name: list(own) for name, own in self.markers.items()}, bare=True)
        return [f"missing: {markers}  # these values are markers, not measurements"] if self.markers else []

    def data_lines(self, raw: Raw) -> list[str]:
        lines = self._marker_lines()
        if embedded := list(self.vocabulary_sizes):
            lines.append(f"embed: {inline(embedded)}  {comment('too many categories for a feature each')}")
        remark = comment("numbers are scaled; a missing one gets a typical value, and is marked as missing")
        lines.append(f"columns:  {remark}" if "number" in self.column_kinds.values() else "columns:")
        for column, values in zip(self.columns, raw.inputs.get_columns(), strict=True):
            missing = f"; {values.null_count():,} missing" if values.has_nulls() else ""
            # A name with a digit in it is no word of YAML's, and a wide table has thousands of them.
            name = column.name if re.fullmatch(r"[A-Za-z]\w*[0-9]\w*", column.name, re.ASCII) else inline(column.name)
            lines.append(f"  {name}: {column.kind}  {comment(column.describe(values) + missing)}")
        return lines

    def model_lines(self) -> list[str]:
        return []

    def request_bodies(self) -> dict[str, Any]:
        cells = {column.name: {"type": [column.json_type, "null"]} for column in self.columns}
        rows = json_rows({"type": "object", "properties": cells, "required": list(cells)})
        return rows | {"text/csv": {"schema": {"type": "string"}}}

    def form(self) -> dict[str, Any]:
        fields = [{"name": column.name} | column.form_field() for column in self.columns]
        for field in fields:  # A field is read as a cell of the training file would be, so it is written like one.
            if field.get("type") == "number" and self.decimals.get(field["name"], self.decimal) == ",":
                field["value"] = field["value"].replace(".", ",")
        return {"type": "table", "fields": fields}

    def _described(self, column: ColumnEncoder) -> list[dict[str, Any]]:
        markers = {"markers": self.markers[column.name]} if column.name in self.markers else {}
        return [feature | markers for feature in column.export_description()]

    def export_description(self) -> dict[str, Any]:
        return {"features": [feature for column in self._in_feature_order for feature in self._described(column)]}

    def feature_function(self) -> list[str]:
        """Returns the lines of a function that gives one described feature of a row."""
        wordy = [column.name for column in self.columns if column.kind == "category"]
        snippets = dict.fromkeys(column.snippet for column in self.columns)
        return [
            "def feature(f, row):",
            '    text = "" if row[f["column"]] is None else str(row[f["column"]]).strip()',
            "    cell = text.casefold()",
            f"    is_empty = cell in {MISSING!r} or cell.removesuffix('.0') in f.get('markers', ())",
            f"    is_empty |= f['column'] not in {wordy!r} and cell in {MISSING_AMONG_VALUES!r}",
            '    if f["kind"] == "missing" or is_empty:',
            '        return f["kind"] == "missing" and is_empty',
            *(f"    {line}" for snippet in snippets for line in snippet),
            '    low, high = f.get("ignored_outside", (-np.inf, np.inf))',
            '    cell = float(cell) if low <= float(cell) <= high else f["mean"]',
            '    return (np.clip(cell, *f.get("held_within", (cell, cell))) - f["mean"]) * f["scale"]',
        ]

    def _sample_line(self) -> str:
        return f"row = { {column.name: column.sample() for column in self.columns}!r}"

    def snippet(self) -> list[str]:
        return [
            self._sample_line(),
            *self.feature_function(),
            'x = [feature(f, row) for f in about["input"]["features"]]',
        ]
