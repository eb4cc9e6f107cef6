"""Every encoder keeps one contract. A new kind of input needs only a new case here."""

import csv
import json
import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image
from sklearn import datasets
from support import concrete_subclasses, dense

from nnlab.config.sections import Config, Data
from nnlab.data.dataset import load_dataset
from nnlab.data.readers.received import read_json_rows
from nnlab.data.readers.request import ReadRequest
from nnlab.data.readers.sources import read_split
from nnlab.data.readers.tables.reader import read_table
from nnlab.model.scaling import Scaling
from nnlab.preprocessing.encoders.arrays import ArrayEncoder, TokenEncoder
from nnlab.preprocessing.encoders.base import Encoder
from nnlab.preprocessing.encoders.columns.base import ColumnEncoder
from nnlab.preprocessing.encoders.columns.categories import CategoryEncoder
from nnlab.preprocessing.encoders.columns.dates import DateEncoder
from nnlab.preprocessing.encoders.columns.numbers import BooleanEncoder, NumberEncoder
from nnlab.preprocessing.encoders.columns.text import TextColumnEncoder
from nnlab.preprocessing.encoders.images import ImageEncoder
from nnlab.preprocessing.encoders.series.encoder import WindowEncoder
from nnlab.preprocessing.encoders.table import TableEncoder
from nnlab.preprocessing.encoders.text.features import NgramEncoder, NgramPairEncoder
from nnlab.preprocessing.encoders.text.tokens import TextTokenEncoder
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.heads.target import Target
from nnlab.preprocessing.preprocessor import Preprocessor

COUNT, TRAINING = 12, np.arange(8)
LABELS = np.arange(COUNT) % 2

# The last four rows differ from the others, so that an encoder which learnt from them gives other values.
NUMBERS = [1.5, -2, 0.25, 7, 3, 3, -4.5, 10, 100, 250.5, -80, 0]
COLOURS = ["Red", "green", "sky blue", "red", "green", "red", "sky blue", "red", "violet", "GREEN", "violet", "red"]
FLAGS = ["yes", "no", "no", "no", "yes", "no", "no", "no", "yes", "yes", "yes", "yes"]
DATES = [str(datetime(2023, 1, 5) + timedelta(days=11 * row**2, hours=5 * row, minutes=row)) for row in range(COUNT)]


def without(cells, *rows):
    return [None if row in rows else cell for row, cell in enumerate(cells)]


def centred(cells, value_of, standardized):
    values = np.array([np.nan if cell is None else value_of(cell) for cell in cells], float)
    divisor = np.nanstd(values[TRAINING]) if standardized else 1
    return np.nan_to_num((values - np.nanmean(values[TRAINING])) / divisor)


def days(cell):
    return (datetime.fromisoformat(cell) - datetime(1970, 1, 1)) / timedelta(days=1)


def number_features(cells):
    trained = [cells[row] for row in TRAINING if cells[row] is not None]
    middle, width = (min(trained) + max(trained)) / 2, np.ptp(trained)

    def bounded(cell):
        return np.nan if abs(cell - middle) > 10.5 * width else np.clip(cell, middle - width, middle + width)

    return [centred(cells, bounded, True)]


def boolean_features(cells):
    return [centred(cells, lambda cell: cell == "yes", False)]


def category_features(cells):
    cells = [cell and cell.lower() for cell in cells]
    return [[cell == known for cell in cells] for known in sorted({cells[row] for row in TRAINING} - {None})]


def date_features(cells):
    waves = [
        centred(cells, lambda cell, wave=wave, period=period: wave(2 * np.pi * days(cell) / period), False)
        for period in (365.2425, 7, 1)
        for wave in (np.sin, np.cos)
    ]
    last = max(days(cells[row]) for row in TRAINING if cells[row])
    return [centred(cells, lambda cell: min(days(cell), last), True), *waves]


FEATURES = {
    NumberEncoder: number_features,
    BooleanEncoder: boolean_features,
    CategoryEncoder: category_features,
    DateEncoder: date_features,
}


class Case:
    """A case writes its examples, and knows by itself what an encoder must make of them."""

    model_shape = None
    columns = ()

    def fit(self, raw):
        return raw.encoder.fit(raw, TRAINING)

    def expected_scaling(self):
        return None


@dataclass
class Table(Case):
    columns: list = field()
    """Each is an encoder's class and its cells."""
    encoder_class = TableEncoder

    def row(self, index):
        return {f"column {number}": cells[index] for number, (_, cells) in enumerate(self.columns)}

    def write(self):
        with Path("table.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, [*self.row(0), "label"])
            writer.writeheader()
            writer.writerows(self.row(index) | {"label": label} for index, label in enumerate(LABELS))
        return Data(source="table.csv", target=["label"])

    def expected(self):
        features = []
        for kind, cells in self.columns:
            features += FEATURES[kind](cells)
            if any(cells[row] is None for row in TRAINING):
                features.append([cell is None for cell in cells])
        return np.array(features, float).T

    def give_example(self, snippet, index):
        return re.sub(r"^row = .*", f"row = {self.row(index)!r}", snippet)

    def check_sample(self, encoder, scaling, request):
        row = {column.name: column.sample() for column in encoder.columns}
        raw = read_json_rows([row], request)
        assert raw.inputs.null_count().row(0) == (0,) * len(row)
        for column, values in zip(encoder.columns, raw.inputs.get_columns(), strict=True):
            assert list(column.surprises(values, "the sample")) == []
        assert np.abs(encoder.transform(raw)).max() <= 2  # It is a usual row.
        made_up(encoder, scaling)


@dataclass
class Images(Case):
    """Each file is already 6 high, so cropping it to 6×8 takes its middle columns, unchanged."""

    channels: int
    encoder_class = ImageEncoder

    def __post_init__(self):
        self.model_shape = (6, 8, self.channels)
        self.pixels = np.random.default_rng(0).integers(0, 256, (COUNT, 6, 12, self.channels), np.uint8)

    def path(self, index):
        return Path("images", "ab"[index >= COUNT // 2], f"{index:02}.png")

    def write(self):
        for index, pixels in enumerate(self.pixels):
            self.path(index).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels.squeeze()).save(self.path(index))
        return Data(source="images")

    def expected(self):
        return self.pixels[:, :, 2:10]

    def expected_scaling(self):
        return [[0], [255]]

    def give_example(self, snippet, index):
        return snippet.replace("image.jpg", str(self.path(index)))

    def check_sample(self, encoder, scaling, request):
        x = made_up(encoder, scaling)
        assert 0 <= x.min() < 25 < 230 < x.max() <= 255
        np.testing.assert_array_equal(read_back(x, encoder, request), x)


class Arrays(Case):
    encoder_class = ArrayEncoder
    values = np.random.default_rng(0).normal([-5, 0, 300], [1, 2, 40], (COUNT, 4, 3)).astype(np.float32)

    def write(self):
        np.savez("arrays.npz", x=self.values, y=LABELS)
        return Data(source="arrays.npz")

    def expected(self):
        return self.values

    def expected_scaling(self):
        return [self.values[TRAINING].mean(axis=(0, 1)), self.values[TRAINING].std(axis=(0, 1))]

    def give_example(self, snippet, index):
        """The snippet holds zeros, for its user to replace."""
        return snippet.replace(f"np.zeros({self.values.shape[1:]})", repr(self.values[index].tolist()))

    def check_sample(self, encoder, scaling, request):
        x = made_up(encoder, scaling)
        assert (np.abs(x.mean(axis=(0, 1)) - scaling.mean) < scaling.std).all()
        np.testing.assert_array_equal(read_back(x, encoder, request), x)


class Tokens(Arrays):
    encoder_class = TokenEncoder
    values = np.random.default_rng(0).integers(0, 7, (COUNT, 5))

    def fit(self, raw):
        return raw.encoder.for_tokens(7)

    def expected_scaling(self):
        return None

    def check_sample(self, encoder, scaling, request):
        x = made_up(encoder, scaling)
        assert set(x.flat) == set(range(7))
        np.testing.assert_array_equal(read_back(x, encoder, request), x)


def made_up(encoder, scaling):
    x = encoder.sample(np.random.default_rng(0), np.ones((20, *encoder.shape)), scaling or Scaling())
    assert x.shape == (20, *encoder.shape)
    assert np.isfinite(x).all()
    return x.astype(np.float32)


def read_back(x, encoder, request):
    np.save("sample.npy", x)
    return encoder.transform(read_split("sample.npy", request, "test"))


CASES = {
    "number": Table([(NumberEncoder, NUMBERS)]),
    "category": Table([(CategoryEncoder, COLOURS)]),
    "boolean": Table([(BooleanEncoder, FLAGS)]),
    "date": Table([(DateEncoder, DATES)]),
    "mixed table with missing cells": Table(
        [
            (NumberEncoder, without(NUMBERS, 1, 9)),
            (CategoryEncoder, without(COLOURS, 2)),
            (BooleanEncoder, without(FLAGS, 3)),
            (DateEncoder, without(DATES, 1, 4)),
            (NumberEncoder, without(NUMBERS[::-1], 10)),  # Training has no gap here, so there is no flag.
        ]
    ),
    "grey images": Images(channels=1),
    "colour images": Images(channels=3),
    "arrays": Arrays(),
    "tokens": Tokens(),
}


def stored_and_loaded(encoder, scaling):
    target = Target(task="classification", names=("0", "1"), prior=(0.5, 0.5))
    preprocessor = Preprocessor(inputs=encoder, model_shape=encoder.shape, scaling=scaling, target=target)
    loaded = Preprocessor.model_validate(json.loads(json.dumps(preprocessor.model_dump(mode="json"))))
    assert loaded == preprocessor
    return loaded.inputs


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_an_encoder_keeps_the_contract(case):
    data, expected = case.write(), case.expected()
    raw = read_split(data.source, ReadRequest(data, model_shape=case.model_shape), "train")
    encoder = case.fit(raw)
    x = encoder.transform(raw)
    assert x.shape == (COUNT, *encoder.shape) == expected.shape
    np.testing.assert_allclose(x, expected, rtol=1e-6, atol=1e-6)

    scaling = encoder.fit_scaling(Examples(x, TRAINING, encoder.shape, LABELS[TRAINING], str))
    if case.expected_scaling() is None:
        assert scaling is None
    else:
        np.testing.assert_allclose([scaling.mean, scaling.std], case.expected_scaling(), rtol=1e-5)

    loaded = stored_and_loaded(encoder, scaling)
    assert loaded == encoder
    assert type(loaded) is type(encoder) is case.encoder_class
    assert [type(column) for column in getattr(loaded, "columns", ())] == [kind for kind, _ in case.columns]
    np.testing.assert_array_equal(loaded.transform(read_split(data.source, ReadRequest(data, loaded), "train")), x)

    case.check_sample(loaded, scaling, ReadRequest(data, loaded, labelled=False))

    snippet = "\n".join([*loaded.snippet_imports(), *loaded.snippet()])
    about = json.loads(json.dumps({"input": loaded.export_description()}))
    for index in range(COUNT):
        names = {"np": np, "about": about}
        exec(case.give_example(snippet, index), names)
        np.testing.assert_allclose(np.float32(names["x"]).reshape(loaded.shape), x[index], rtol=1e-6, atol=1e-6)


def test_every_encoder_has_a_case():
    """Text and windows keep no array of their examples, and are held to the contract in their own modules."""
    apart = {NgramEncoder, NgramPairEncoder, TextTokenEncoder, WindowEncoder, TextColumnEncoder}
    assert {case.encoder_class for case in CASES.values()} == concrete_subclasses(Encoder) - apart
    assert {kind for case in CASES.values() for kind, _ in case.columns} == concrete_subclasses(ColumnEncoder) - apart


def test_a_few_rows_get_the_features_and_notes_that_they_get_among_many():
    x, y = datasets.load_breast_cancer(return_X_y=True)
    table = pl.DataFrame(x).with_columns(constant=1.5, shop=pl.Series(["a", "b"]).gather(y), target=y)
    table.write_csv("t.csv")
    data = {"source": "t.csv", "columns": {"constant": "number"}}
    config = Config.model_validate({"data": data, "model": {"layers": [dense(2, "softmax")]}})
    preprocessor = load_dataset(config).preprocessor
    table[0, "column_0"], table[1, "column_1"], table[2, "column_2"], table[3, "column_3"] = None, 1e9, 400, 2700
    table.write_csv("many.csv")
    table.head(8).write_csv("few.csv")
    request = ReadRequest(config.data, preprocessor.inputs)
    few, many = (preprocessor.transform(read_table(Path(name), request)) for name in ("few.csv", "many.csv"))
    np.testing.assert_array_equal(few.x(slice(8)), many.x(slice(8)))
    assert few.notes() == many.notes()[:8]
    assert [len(notes) for notes in few.notes()] == [1, 1, 1, 0, 0, 0, 0, 0]
