"""Keras's own spellings load to the same config as nnlab's, or get the edit to make."""

from pathlib import Path

import numpy as np
import pytest
from support import nnlab, refusal

from nnlab.config.file import load_config, to_yaml
from nnlab.workflows.summary import work_out


def saved(layers="Flatten", model="input: [8, 8, 1]", rest=""):
    entries = "".join(f"    - {layer}\n" for layer in layers.split("; "))
    Path("c.yaml").write_text(f"model:\n  {model}\n  layers:\n{entries}{rest}\n", encoding="utf-8")
    return "c.yaml"


def config(*parts, overrides=(), **named):
    return load_config(saved(*parts, **named), overrides).config


@pytest.mark.parametrize(
    ("keras", "ours"),
    [
        ("{type: Convolution2D, filters: 2**3, kernel_size: (3, 3), strides: (3,3)}",
         "{type: Conv2D, filters: 8, kernel_size: 3, strides: 3}"),
        ("{type: Conv2D, filters: 2, kernel_size: 3x5, stride: 2, padding: 0, activation: null}",
         "{type: Conv2D, filters: 2, kernel_size: [3, 5], strides: 2}"),
        ("{type: Conv2D, filters: 2, kernel_size: 5, padding: 2, data_format: channels_last}",
         "{type: Conv2D, filters: 2, kernel_size: 5, padding: same}"),
        ("{type: ZeroPadding2D, padding: ((1, 2), (1, 2))}", "{type: ZeroPadding2D, padding: [[1, 2], [1, 2]]}"),
        ("{type: layers.MaxPool2D, pool_size: (2, 2), strides: None}", "MaxPooling2D"),
        ("tf.keras.layers.Flatten()", "Flatten"),
        ("{type: Reshape, target_shape: (-1, 4*4)}", "{type: Reshape, target_shape: [-1, 16]}"),
        ("{type: Reshape, target_shape: (64,)}", "{type: Reshape, target_shape: [64]}"),
        ("{type: Rescaling, scale: 1./250, offset: -1/2}", "{type: Rescaling, scale: 0.004, offset: -0.5}"),
        ("{type: LeakyReLU, alpha: 0.2}", "{type: LeakyReLU, negative_slope: 0.2}"),
        ("{type: Residual, layers: [{type: Dense, units: 1,024}]}",
         "{type: Residual, layers: [{type: Dense, units: 1024}]}"),
    ],
)  # fmt: skip
def test_layers(keras, ours):
    assert config(keras) == config(ours)


@pytest.mark.parametrize(
    ("layers", "shape"),
    [
        ("{type: Flatten, input_shape: (6, 6, 6, 1)}", (6, 6, 6, 1)),
        ("{type: Dense, units: 2, input_dim: 5*5}", (25,)),
        ("{type: Embedding, input_dim: 9, output_dim: 2, input_length: 7}", (7,)),
        ("{type: LSTM, units: 2, input_dim: 3, input_length: 7}", (7, 3)),
        ("{type: Input, shape: (4,)}; Flatten", (4,)),
        ("{type: InputLayer, batch_shape: [None, 4, 2]}; Flatten", (4, 2)),
    ],
)
def test_the_first_layer_gives_the_input(layers, shape):
    model = config(layers, "").model
    assert (model.input, len(model.layers)) == (shape, 1)


@pytest.mark.parametrize(
    ("keras", "ours"),
    [
        ("train: {optimizer: sgd, learning_rate: 10**-2/4}", "train: {optimizer: {type: SGD, learning_rate: 0.0025}}"),
        ("train: {optimizer: {type: keras.optimizers.Adam, lr: 0.1}}", "train: {lr: 0.1}"),
        ("train: {loss: {type: BinaryCrossentropy, from_logits: True, label_smoothing: 0.1}, metrics: [accuracy]}",
         "train: {loss: binary_crossentropy, label_smoothing: 0.1}"),
        ("train: {early_stopping: {monitor: val_loss, restore_best_weights: True}}", "train: {early_stopping: true}"),
        ("data: blobs\ntrain: {validation_split: 1/4}", "data: {source: blobs, validation: 0.25}"),
        ("data: {source: blobs, test: 1/5, limit: 2*50}", "data: {source: blobs, test: 0.2, limit: 100}"),
    ],
)  # fmt: skip
def test_compile_and_fit(keras, ours):
    assert to_yaml(config(rest=keras)) == to_yaml(config(rest=ours))


def test_names_that_look_like_arithmetic_stay_names():
    rest = "data: {source: 2*3, ignore: [a (1, 2), None, 1/2], test: 2024/01}\ntrain: {threshold: {recall: 1/2, positive: 1-2}}"  # noqa: E501
    loaded = config(rest=rest)
    assert (loaded.data.source, loaded.data.test) == ("2*3", "2024/01")
    assert loaded.data.ignore == ("a (1", "2)", "None", "1/2")
    assert (loaded.train.threshold.recall, loaded.train.threshold.positive) == (0.5, "1-2")


def test_overrides_take_the_spellings_and_win():
    layers = "{type: Input, shape: (8, 8, 1)}; {type: Conv2D, filters: 2, kernel_size: 3, strides: 2}"
    overrides = ["model.layers.0.kernel_size=(1, 2)", "model.layers.0.stride=3", "train.optimizer=sgd"]
    loaded = config(layers, "", "train: {learning_rate: 0.5}", overrides=overrides)
    assert (loaded.model.layers[0].kernel_size, loaded.model.layers[0].strides) == ((1, 2), (3, 3))
    assert (loaded.train.optimizer.type, loaded.train.optimizer.learning_rate) == ("SGD", 0.5)
    for key in ("train.lr", "train.optimizer.learning_rate"):
        assert load_config("c.yaml", [f"{key}=1/8"]).config.train.optimizer.learning_rate == 0.125
    assert refusal("summary", "c.yaml", "train.lr=-1").startswith("train.lr=-1: train.optimizer.learning_rate: ")


@pytest.mark.parametrize(
    ("layers", "rest", "message"),
    [
        ("{type: Input, shape: (8, 8, 1)}; Flatten; {type: Dense, units: 0}", "", "c.yaml:6: model.layers.1.units: "),
        ("Flatten", "train:\n  epochs: 1\n  lr: 0", "c.yaml:7: train.optimizer.learning_rate: expected greater"),
        ("{type: Flatten, input_shape: [9]}", "", "also set as model.input, to another value"),
        ("Flatten; {type: Dense, units: 2, input_dim: 3}", "", "c.yaml:5: model.layers.1.input_dim: only the first"),
        ("{type: Conv2D, filters: 2, kernel_size: 3, padding: 2}", "", "put {type: ZeroPadding2D, padding: 2} before"),
        ("{type: Conv2D, filters: 2, kernel_size: 3, padding: 1, strides: 2}", "", "Write padding: valid, and put"),
        ("{type: Dropout, rate: 0,500}", "", 'expected a number, but found "0,500"'),
        ("{type: Dense, units: 7/2}", "", 'expected a whole number, but found "3.5"'),
        ("{type:Dense, units:2}", "", 'Write "type: Dense", not "type:Dense".'),
        ("{type: Dense, units:2}", "", 'Write "units: 2", not "units:2".'),
        ("Dense(2)", "", "is Python. Write a layer as {type: Dense, units: 64}"),
        ("Conv3D", "", '"Conv3D". It is a Keras layer that nnlab does not have.'),
        ("RandomFlip", "", "does not have. Set train.augment: {flip: true}."),
        ("Flatten", "train: {optimizer: adamax}", "It is a Keras optimizer that nnlab does not have."),
        ("Flatten", "train: {momentum: 0.9}", 'Move it to train.optimizer.momentum, indented under "optimizer:".'),
        ("Flatten", "epochs: 3", "c.yaml:5: epochs: this setting belongs elsewhere. Move it to train.epochs,"),
        ("Flatten", "train: {callbacks: []}", "Use train.early_stopping"),
        ("Flatten", "train: {metrics: [hinge]}", '"hinge" is not one. Remove it.'),
        ("Flatten", "train: {loss: {type: Huber, delta: 2}}", 'Remove "delta".'),
        ("{type: Pretrained, backbone: MobileNetV2}", "", "Write backbone: timm/resnet18.a1_in1k"),
    ],
)
def test_what_cannot_be_taken_gets_its_line_and_its_edit(layers, rest, message):
    said = refusal("summary", saved(layers, rest=rest))
    assert message in said
    assert len(said.splitlines()) == 1
    assert "Did you mean" not in said


def test_an_open_length_is_shown_as_none():
    layers = "{type: Conv1D, filters: 4, kernel_size: 3, expect: {shape: (None, None, 4)}}; {type: GRU, units: 2}"
    summary = nnlab("summary", saved(layers, "input: (None, 3)"), "--json").json
    assert (summary["input"], summary["params"], summary["stand_in_length"]) == ([None, 3], 40 + 48, 256)
    assert [layer["shape"] for layer in summary["layers"]] == [[None, 4], [2]]
    assert "for a stand-in of 256" in nnlab("summary", "c.yaml").out
    said = refusal("summary", saved("Flatten; {type: Dense, units: 2}", "input: [null, 3]"))
    assert "c.yaml:5: model.layers.1: this Dense's number of parameters depends on the length" in said


def test_data_decides_an_open_length():
    layers = "{type: Embedding, input_dim: 10, output_dim: 2}; Flatten; {type: Dense, units: 2}"
    summary = work_out(load_config(saved(layers, "input: [None]", "data: tokens")))
    assert (summary.input_shape, summary.plan.params) == ((12,), 20 + 50)
    said = refusal("summary", saved("{type: LSTM, units: 10}", "input: [None, 5]", "data: mnist"))
    assert "the model takes None×5, but the examples are 28×28" in said


def test_a_keras_data_set_is_needed_only_to_train():
    layers = "{type: Embedding, input_dim: 50, output_dim: 2, input_length: 6}; Flatten; {type: Dense, units: 2}"
    assert work_out(load_config(saved(layers, "", "data: reuters"))).plan.params == 100 + 26
    said = refusal("train", "c.yaml")
    assert "c.yaml:7: data.source: reuters is a Keras data set that nnlab does not have. Write source: reuters" in said
    assert "load_data(num_words=50)" in said
    assert "pad_sequences(s, 6)" in said
    x, y = np.random.default_rng(0).integers(0, 50, (40, 6)), np.arange(40) % 2
    np.savez("reuters.npz", x_train=x, y_train=y, x_test=x[:, ::-1], y_test=y)
    assert nnlab("summary", "c.yaml", "data=reuters.npz", "model.input=[None]", "--json").json["input"] == [6]
