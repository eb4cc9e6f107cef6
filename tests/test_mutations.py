"""Mutated input at the real entry points gives a result or one clear message, never a traceback or a hang.

`make mutate` runs many more cases, under caps on memory and time.
"""

import faulthandler
import gzip
import io
import json
import os
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from support import RED_HEIC, ROOT, nnlab

from nnlab.data.readers.idx import idx_header

CASES = int(os.environ.get("NNLAB_CASES", "25"))
FIXTURES = ROOT / "tests/runs/v1"
IDX_FILES = ["idx/t10k-images-idx3-ubyte", "idx/t10k-labels-idx1-ubyte"]
WORDS = [
    "", " ", "0", "-1", "1", "2", "0.5", "1e9", "1e400", "9" * 30, "nan", "inf", "null", "true", "no", "NA", "[]",
    "{}", "[1, 2]", "[[1]]", "{a: 1}", "{type: Dense}", "*a", "&a", "!x", "'", '"', ",", ";", ":", "#", "\t", "\n",
    "\0", "..", "/", "~x", "é", "한", "²", "1,5", "01/02/2024", "softmax", "sign", "Flatten", "same", "mse",
    "mnist_sample", "x" * 300,
]  # fmt: skip
KEYS = [
    "data", "data.source", "data.test", "data.validation", "data.limit", "data.target", "data.task", "data.group",
    "data.ignore", "data.images", "data.columns.size", "model", "model.input", "model.expect", "model.expect.shape",
    "model.layers", "model.layers.0", "model.layers.0.units", "model.layers.0.type", "model.layers.0.name",
    "model.layers.0.trainable", "model.layers.-1.activation", "model.layers.0.kernel_initializer", "model.layers.9",
    "train", "train.loss", "train.batch_size", "train.seed", "train.optimizer", "train.optimizer.learning_rate",
    "train.schedule.warmup", "train.class_weight", "train.class_weight.apple", "train.early_stopping",
    "train.augment.shift", "train.label_smoothing", "train.epochs.x", "", ".", "train.fine_tune",
    "train.fine_tune.blocks", "train.threshold", "train.threshold.recall", "tune", "tune.x",
    "data.time", "data.seed", "data.encoding", "data.missing", "data.missing.size", "data.all_rows",
    "data.bins", "data.embed", "data.non_negative", "train.folds", "data.forecast", "data.forecast.window",
]  # fmt: skip


@st.composite
def mutated_text(draw, text):
    """Words and marks replaced, dropped or swapped."""
    tokens = re.findall(r"[\w.+-]+|\s+|.", text)
    for _ in range(draw(st.integers(1, 3))):
        tokens[draw(st.integers(0, len(tokens) - 1))] = draw(st.sampled_from(WORDS) | st.sampled_from(list(tokens)))
    return "".join(tokens).encode()


@st.composite
def mutated_bytes(draw, content):
    start = draw(st.integers(0, 150) | st.integers(0, 10**5)) % (len(content) + 1)
    new = draw(st.binary(max_size=4))
    return content[:start] + new + content[start + draw(st.sampled_from([len(new), len(new), 0, len(content)])) :]


def answers(*arguments):
    """An exception that escapes `main` would be a traceback, and fails the test."""
    faulthandler.dump_traceback_later(120, exit=True, file=2)
    try:
        result = nnlab(*arguments, "--json", status=None)
    finally:
        faulthandler.cancel_dump_traceback_later()
    assert result.status in (0, 1, 2)
    assert result.lines if result.status == 0 else result.err or result.lines
    assert not re.search(r"NaN|Infinity", re.sub(r'"(\\.|[^"\\])*"', "", result.out))
    return result


def trains(config, *overrides):
    shutil.rmtree("run", ignore_errors=True)
    return answers("train", config, *overrides, "train.epochs=1", "--out", "run")


@pytest.fixture(autouse=True)
def fixtures_here(own_folder):
    shutil.copytree(FIXTURES, ".", dirs_exist_ok=True)


@settings(max_examples=CASES)
@given(st.data(), st.sampled_from(["images", "binary", "multilabel", "regression"]))
def test_configs(data, task):
    Path(task, "changed.yaml").write_bytes(data.draw(mutated_text((FIXTURES / task / "config.yaml").read_text())))
    if answers("summary", f"{task}/changed.yaml").status == 0:
        trains(f"{task}/changed.yaml")


@settings(max_examples=CASES)
@given(
    st.sampled_from(["softmax_toy", "binary", "regression"]),
    st.lists(st.tuples(*map(st.sampled_from, (KEYS, WORDS))), min_size=1, max_size=2),
)
def test_overrides(config, pairs):
    # No shell can pass a zero byte.
    trains(config, *(f"{key}={word}".replace("\0", "") for key, word in pairs))


def _zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in files.items():
            archive.writestr(zipfile.ZipInfo(name), member)
    return content.getvalue()


def _table_files():
    """Returns the same table in each format, as text or as bytes."""
    text = (FIXTURES / "table.csv").read_text()
    frame, book, parquet, excel = pl.read_csv(FIXTURES / "table.csv"), openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for row in [frame.columns, *frame.rows()]:
        book.active.append(row)
    frame.write_parquet(parquet)
    book.save(excel)
    return {
        "t.csv": text,
        "t.txt": frame.write_csv(separator=" ", null_value="NA"),
        "t.jsonl": frame.write_ndjson(),
        "t.csv.gz": gzip.compress(text.encode(), mtime=0),
        "t.zip": _zipped({"t.csv": text}),
        "t.parquet": parquet.getvalue(),
        "t.xlsx": excel.getvalue(),
    }


@pytest.mark.slow
@settings(max_examples=2 * CASES)
@given(st.data(), st.sampled_from(["t.csv", "t.csv", *_table_files()]))
def test_tables(data, name):
    content = _table_files()[name]
    Path(name).write_bytes(data.draw(mutated_text(content) if isinstance(content, str) else mutated_bytes(content)))
    Path("t.yaml").unlink(missing_ok=True)
    if answers("init", name, "--target", "kind", "-o", "t.yaml").status == 0:
        assert answers("summary", "t.yaml").status == 0
    answers(
        data.draw(st.sampled_from(["evaluate", "predict"])), data.draw(st.sampled_from(["binary", "regression"])), name
    )


@settings(max_examples=CASES)
@given(st.data(), st.booleans())
def test_series_and_texts(data, is_series):
    rows = [f"2024-{1 + day // 28:02}-{1 + day % 28:02},{day % 7},it rained {day} times today" for day in range(56)]
    Path("s.csv").write_bytes(data.draw(mutated_text("\n".join(["day,sales,note", *rows]))))
    Path("s.yaml").unlink(missing_ok=True)
    options = ["--forecast", "2"] if is_series else ["--task", "regression"]
    if answers("init", "s.csv", "--target", "sales", *options).status == 0:
        assert answers("summary", "s.yaml").status == 0


@settings(max_examples=2 * CASES)
@given(
    st.data(),
    st.sampled_from(["a.npz", "a.npy", "a.png", "a.jpg", "a.heic", "a.tif", "a.zip", *IDX_FILES]),
)
def test_array_and_image_files(data, name):
    with np.load("digits.npz") as saved:
        x, y = saved["x"][:4, ..., 0], saved["y"][:4].astype("uint8")
    np.savez("a.npz", x=x, y=y)
    np.save("a.npy", x)
    Path("idx").mkdir(exist_ok=True)
    for suffix, kind, array in (("png", "images-idx3", x), ("jpg", "labels-idx1", y)):
        Image.fromarray(x[0]).save(f"a.{suffix}")
        Path(f"idx/t10k-{kind}-ubyte").write_bytes(idx_header(array) + array.tobytes())
    Image.fromarray(x[0].astype("uint16") * 16).save("a.tif")
    Path("a.zip").write_bytes(_zipped({f"{digit}/a.png": Path("a.png").read_bytes() for digit in "01"}))
    Path("a.heic").write_bytes(RED_HEIC)
    Path(name).write_bytes(data.draw(mutated_bytes(Path(name).read_bytes())))
    answers("evaluate" if name.endswith(("npz", "ubyte")) else "predict", "images", name.partition("/")[0])


@settings(max_examples=CASES)
@given(
    st.lists(st.sampled_from([0, 1, 2, 3, 8, 28]), max_size=4),
    st.lists(st.sampled_from([0, 1, 2, 10]), max_size=2),
    *[st.sampled_from(["u1", "i8", "f2", ">f8", "?", "U2", "c8", "M8[D]"])] * 2,
    st.sampled_from([1, 2, 7, 300]),
)
def test_arrays_of_any_shape_and_type(x_shape, y_shape, x_type, y_type, values):
    def array(shape, kind):
        return (np.arange(np.prod(shape, dtype=int)) % values).reshape(shape).astype(kind)

    np.savez("b.npz", x=array(x_shape, x_type), y=array(x_shape[:1] + y_shape, y_type))
    Path("b.yaml").unlink(missing_ok=True)
    if answers("init", "b.npz").status == 0:
        trains("b.yaml")
    answers("evaluate", "images", "b.npz")


@settings(max_examples=2 * CASES)
@given(
    st.data(),
    st.sampled_from(["images", "binary"]),
    st.sampled_from(["predict", "evaluate", "resume", "summary", "report", "explain", "audit"]),
)
def test_run_folders(data, task, command):
    shutil.rmtree(task)
    shutil.copytree(FIXTURES / task, task)
    file = data.draw(st.sampled_from(sorted(Path(task).iterdir())))
    is_text = file.suffix in (".yaml", ".json", ".csv")
    file.write_bytes(data.draw(mutated_text(file.read_text()) if is_text else mutated_bytes(file.read_bytes())))
    extra = {"predict": ["--test-index", "0"], "resume": ["train.epochs=4"]}.get(command, [])
    result = answers(command, task, *extra)
    if command == "predict" and result.status == 0:
        assert result.json["probabilities"] == pytest.approx(json.loads(Path(f"{task}.json").read_text())[0], 1e-4)
