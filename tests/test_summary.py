import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import click
import pytest
from support import COMMAND, ROOT, dense, nnlab, nnlab_process, refusal, write_config

from nnlab.config.file import load_config
from nnlab.workflows.summary import confirm, work_out

COUNTS = {"mnist_mlp": 238_510, "fashion_cnn": 93_322, "onehot_10_3_10": 73, "softmax_toy": 9, "mnist_linear": 203_530}


def test_shipped_configs_have_their_known_counts_with_the_main_models_first():
    lines = nnlab("summary", "--json").lines
    assert [line["name"] for line in lines[:4]] == list(COUNTS)[:4]
    assert {line["name"]: line["params"] for line in lines}.items() >= COUNTS.items()
    assert all(line["ok"] and line["keras_params"] == line["params"] == line["expected_params"] for line in lines)


def test_fashion_cnn_layer_by_layer():
    summary = nnlab("summary", "fashion_cnn", "--json").json
    assert [(layer["shape"], layer["params"]) for layer in summary["layers"]] == [
        ([26, 26, 32], 320), ([13, 13, 32], 0), ([11, 11, 64], 18_496), ([5, 5, 64], 0), ([3, 3, 64], 36_928),
        ([576], 0), ([64], 36_928), ([10], 650),
    ]  # fmt: skip
    assert summary["multiply_adds"] == 676 * 288 + 121 * 18_432 + 9 * 36_864 + 36_864 + 640
    assert summary["iterations_per_epoch"] == 1875


def test_twelve_thousand_examples_in_batches_of_six_thousand():
    assert (
        "Iterations     2 per epoch" in nnlab("summary", "mnist_mlp", "data.limit=12000", "train.batch_size=6000").out
    )


def test_a_pipe_gets_plain_text_and_no_chatter():
    result = nnlab_process("summary", "fashion_cnn")
    assert "(3·3)·32·64 + 64 = 18,496" in result.out
    assert "320 + 0 + 18,496 + 0 + 36,928 + 0 + 36,928 + 650 = 93,322 ✓" in result.out
    assert "\x1b" not in result.out
    assert result.err == ""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a pseudo-terminal that holds all the output unread")
def test_a_terminal_gets_the_table_first_and_keras_column_after():
    screen, terminal = os.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100", "LINES": "40"}
    with subprocess.Popen([*COMMAND, "summary", "softmax_toy"], stdout=terminal, env=environment) as process:
        process.wait()
    shown = click.unstyle(os.read(screen, 100_000).decode())
    rows = [line for line in shown.splitlines() if "2·3 + 3 = 9" in line]
    assert "…" in rows[0]
    assert rows[-1].split()[-3:] == ["9", "9", "✓"]


def test_a_wrong_expectation_shows_every_number_and_stops_training():
    Path("mine.yaml").write_text(
        (ROOT / "configs/fashion_cnn.yaml").read_text().replace("[11, 11, 64]", "[26, 26, 64]")
    )
    complaint = "mine.yaml:16: model.layers.2.expect.shape: expected 26×26×64, but it is 11×11×64."
    assert complaint in nnlab("summary", "mine.yaml", status=1).out
    assert complaint in refusal("train", "mine.yaml", status=1)
    wrong = nnlab("summary", "mnist_mlp", "model.layers.0.expect=784*300", status=1).out
    assert "expected 784*300 = 235,200, but it is 784·300 + 300 = 235,500." in wrong


def test_a_formula_that_differs_from_keras_is_caught():
    right = confirm(work_out(load_config("softmax_toy")))
    wrong = replace(right, plan=work_out(load_config("softmax_toy", ["model.layers.0.use_bias=false"])).plan)
    assert "the formula gives 3 and 6, but Keras 3 and 9" in " ".join(wrong.mismatches)


def test_an_override_sets_aside_only_what_it_outdates():
    result = nnlab("summary", "fashion_cnn", "model.layers.0.filters=16", "--json")
    assert result.json["params"] == 93_322 - 160 - 9 * 16 * 64
    assert [layer["expected_params"] for layer in result.json["layers"]][::2] == [None, None, 36_928, 36_928]
    assert "does not check 5 hand calculations" in result.err
    write_config([dense(4, expect=13), dense(3)], input=[2])
    assert "expected 13" in nnlab("summary", "net.yaml", "model.layers.1.units=5", status=1).out


def test_many_configs_go_on_past_a_broken_one():
    Path("configs").mkdir()
    Path("configs/a.yaml").write_text("model: [")
    write_config([dense(3)], path="configs/b.yaml", input=[2])
    result = nnlab("summary", "--json", status=2)
    assert [(line["name"], line["params"], line["ok"]) for line in result.lines] == [("a", None, False), ("b", 9, True)]
    assert "configs/a.yaml:2: not valid YAML" in result.err


def test_the_layer_at_which_the_image_ran_out():
    said = refusal("summary", "fashion_cnn", "model.layers.4.kernel_size=7")
    assert "model.layers.4: the image is too small for this Conv2D: its 7×7 window does not fit in 5×5" in said


def test_a_model_too_large_for_any_memory_is_counted_but_not_trained():
    write_config([dense(10**6), dense(10**6), dense(3)], "blobs")
    assert nnlab("summary", "net.yaml", "--json").json["keras_params"] == 1_000_007_000_003
    assert "Shrink model.layers.1" in refusal("train", "net.yaml")


def test_sizes_and_receptive_fields():
    shown = nnlab("summary", "fashion_cnn", "--sizes").out
    assert [line.split()[-1] for line in shown.splitlines() if "⌊(28 − 3)/1⌋ + 1 = 26" in line] == ["3×3"]
    layers = nnlab("summary", "fashion_cnn", "--json").json["layers"]
    assert [layer["receptive_field"] for layer in layers[:6]] == [[3, 3], [4, 4], [8, 8], [10, 10], [18, 18], None]
    assert layers[1]["size_formula"] == "⌊(26 − 2)/2⌋ + 1 = 13"


def test_an_expected_receptive_field_is_checked():
    assert "field 8×8" in nnlab("summary", "fashion_cnn", "model.layers.2.expect.receptive_field=8").out
    wrong = nnlab("summary", "fashion_cnn", "model.layers.2.expect.receptive_field=5", status=1).out
    assert "model.layers.2.expect.receptive_field: expected 5×5, but it is 8×8." in wrong
    assert "State it on a convolution" in refusal("summary", "fashion_cnn", "model.layers.6.expect.receptive_field=5")


def test_the_count_of_an_older_gru_gets_the_setting_that_gives_it():
    write_config([{"type": "GRU", "units": 2}, dense(1)], input=[5, 3], expect=39)
    assert "but it is 45. That count has one bias" in work_out(load_config("net.yaml")).mismatches[0]
    assert not work_out(load_config("net.yaml", ["model.layers.0.reset_after=false", "model.expect=39"])).mismatches
    assert "GRU" not in work_out(load_config("net.yaml", ["model.expect=40"])).mismatches[0]


@pytest.mark.parametrize(
    ("layers", "places"),
    [
        ([dense(4, "softmax"), dense(3, "softmax")], ["model.layers.0: a softmax in a hidden layer"]),
        ([dense(4), {"type": "Dropout", "rate": 0.1}, dense(3)], ["model.layers.0: this hidden Dense layer has no"]),
        ([{"type": "Residual", "layers": [dense(4), dense(2)]}], ["model.layers.0.layers.0: this hidden Dense"]),
        ([dense(4), "BatchNormalization", "ReLU", dense(3), "Softmax"], []),
    ],
)
def test_remarks(layers, places):
    result = nnlab("summary", write_config(layers, input=[2]))
    remarks = [line.removeprefix("Remark").strip() for line in result.out.splitlines() if line.startswith("Remark")]
    assert len(remarks) == len(places)
    assert all(map(str.startswith, remarks, places))
