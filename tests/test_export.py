"""Exports, in their own runtimes, through the lines that the command prints."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images
from stacks import EXAMPLES, parse_layer
from support import ROOT, dense, nnlab, read_csv, refusal, use_export, write_config

from nnlab.config.file import load_config
from nnlab.export import formats
from nnlab.export.checking import fails_alone
from nnlab.model.onnx.builder import OPERATORS
from nnlab.model.plan import make_plan
from nnlab.workflows.export import export
from nnlab.workflows.trained import from_config

FORMATS = ["onnx", "litert", "savedmodel"]
SHIPPED = sorted(path.stem for path in (ROOT / "configs").glob("*.yaml"))


@pytest.mark.parametrize(("form", "resize"), zip(FORMATS, ["crop", "pad", "stretch"], strict=True))
@pytest.mark.slow
def test_the_printed_lines_take_an_original_photo(form, resize):
    for name, photo in zip(("temple", "flower"), load_sample_images().images, strict=True):
        Path("photos", name).mkdir(parents=True)
        for shift in range(5):
            Image.fromarray(photo[shift * 40 :, shift * 50 :]).save(f"photos/{name}/{shift}.jpg")
    layers = [{"type": "Conv2D", "filters": 4, "kernel_size": 3}, "Flatten", dense(1, "sigmoid")]
    config = write_config(layers, {"source": "photos", "resize": resize}, {"epochs": 1}, input=[20, 24, 3])
    nnlab("train", config, "--out", "run")
    sideways = Image.Exif()
    sideways[0x0112] = 6
    Image.fromarray(load_sample_images().images[1]).save("image.jpg", exif=sideways)

    answer, output = use_export(nnlab("export", "run", "--format", form, "-o", "it's here/m").out)
    own = nnlab("predict", "run", "image.jpg", "--json").json
    assert (answer, output) == (own["prediction"], pytest.approx(list(own["probabilities"].values()), abs=1e-5))


@pytest.mark.parametrize(
    ("form", "target", "last", "recipe"),
    [
        ("onnx", "kind", dense(2), {"threshold": {"recall": 1}}),
        ("onnx", ["big", "old"], dense(2, "sigmoid"), {}),
        ("onnx", "price", dense(1), {}),
        ("litert", "price", dense(1), {}),
    ],
)
def test_the_printed_lines_take_an_original_row(form, target, last, recipe):
    table = pl.read_csv(ROOT / "tests/runs/v1/table.csv").rename({"colour": 'the "colour"\'\\'})
    table.with_columns(pl.nth(1).str.to_titlecase(), pl.col("picked") + " 13:45").write_csv("t.csv")
    nnlab(
        "train", write_config([dense(5, "tanh"), last], {"source": "t.csv", "target": target}, recipe), "--out", "run"
    )
    lines, predicted = nnlab("export", "run", "--format", form).out, nnlab("predict", "run", "t.csv", "--json").lines
    assert np.isfinite(use_export(lines)[1]).all()
    for number in (3, 4):  # The first has an empty cell.
        row = {name: cell or float("nan") for name, cell in read_csv("t.csv")[number].items()}  # As pandas gives it.
        (answer, output), own = use_export(lines, row), predicted[number]
        if target == "price":
            assert output == [pytest.approx(own["prediction"], 1e-5)]
        else:
            assert answer == str(own["prediction"])
            assert output == pytest.approx(list(own["probabilities"].values()), abs=1e-5)


@pytest.mark.parametrize("form", FORMATS)
def test_every_shipped_model_exports(everything, form):
    for name in SHIPPED:
        file = load_config(name)
        if name == "conv_shapes":  # It has no head, and is for `summary` only.
            continue
        if (data := file.config.data) and data.source.endswith("mnist"):
            file = load_config(name, [f"data.source={data.source}_sample"])
        assert export(from_config(file), form).difference <= 1e-4, name


@pytest.mark.parametrize("form", ["litert", "savedmodel"])
def test_every_layer_exports(everything, form):
    nodes = [make_plan([parse_layer(layer)], shape).nodes[0] for shape, layer in EXAMPLES]
    Path("all").mkdir()
    failing = [
        node.layer
        for index, node in enumerate(nodes)
        if fails_alone(node, formats.FORMATS[form], Path("all", str(index)))
    ]
    assert failing == []


@pytest.mark.slow
def test_a_layer_that_the_format_lacks_is_named():
    layers = [
        {"type": "Reshape", "target_shape": [2, 1]},
        {"type": "GRU", "units": 2, "activation": "linear", "name": "odd"},
        dense(3),
    ]
    nnlab("train", write_config(layers, "blobs", {"epochs": 1}), "--out", "run")
    assert "ONNX cannot run model.layers.1 (GRU odd)" in refusal("export", "run", status=1)
    assert sorted(path.name for path in Path().iterdir()) == ["net.yaml", "run"]
    assert nnlab("export", "run", "--format", "litert", "--json").json["difference"] < 1e-5


def test_a_file_that_disagrees_is_not_kept(monkeypatch):
    nnlab("train", "xor_mlp", "--out", "run")
    monkeypatch.setitem(OPERATORS, "tanh", "Softsign")
    assert "model.layers.0 (Dense tanh): its outputs differ from Keras's" in refusal("export", "run", status=1)
    assert not Path("run.onnx").exists()


def test_nothing_is_overwritten(digits_run):
    for taken in (digits_run / "model.onnx", digits_run / "run", "."):
        assert "never overwritten" in refusal("export", digits_run, "-o", taken)
