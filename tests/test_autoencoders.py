"""An autoencoder's target is its input, and its answer is the error of the reconstruction."""

import ast
from pathlib import Path

import keras
import numpy as np
import polars as pl
import pytest
from PIL import Image
from support import dense, nnlab, record_of, refusal, sample, use_export, write_config

RESHAPE = {"type": "Reshape", "target_shape": [28, 28]}
QUICK = {"epochs": 2, "optimizer": {"type": "Adam", "learning_rate": 0.005}}


@pytest.mark.parametrize(
    ("ending", "loss"),
    [
        ([dense(784), RESHAPE], "mse"),
        ([dense(784, "sigmoid"), RESHAPE], "binary_crossentropy"),
        ([dense(784, "sigmoid")], "binary_crossentropy"),
    ],
    ids=["linear", "sigmoid before a Reshape", "sigmoid last"],
)
def test_the_input_is_the_target_as_in_keras(ending, loss):
    config = write_config(["Flatten", dense(32, "relu"), *ending], "mnist_sample", QUICK | {"loss": loss})
    test = nnlab("train", config, "--out", "run", "--json").json["test"]
    x = sample()[0]
    rebuilt = np.array(keras.saving.load_model("run/model.keras")(x[..., None])).reshape(x.shape)
    errors = ((rebuilt - x / 255) ** 2).mean(axis=(1, 2))
    assert test["loss"] == pytest.approx(np.mean(keras.losses.get(loss)(x / 255, rebuilt)), 1e-3)
    assert test["r2"] == pytest.approx(1 - errors.mean() / (x / 255).var(axis=0).mean(), 1e-3)
    assert test["r2"] > 0.3
    lines = nnlab("predict", "run", "--test-index", "0-9", "--json").lines
    assert [line["reconstruction_error"] for line in lines] == pytest.approx(errors[:10], 1e-4)


@pytest.mark.slow
def test_the_shipped_denoiser_shows_its_work_and_exports():
    nnlab("train", "autoencoder", "data.source=mnist_sample", "train.epochs=2", "--out", "run")
    page = Path("run/report.html").read_text()
    assert [page.count(f'alt="{label}"') for label in ("input", "in training", "code", "output")] == [12] * 4
    Image.fromarray(sample()[0][0]).save("image.jpg", "PNG")
    predicted = nnlab("predict", "run", "image.jpg", "--plot", "p.png", "--json").json["prediction"]
    assert ast.literal_eval(use_export(nnlab("export", "run").out)[0]) == pytest.approx(
        {"reconstruction error": predicted}, 1e-4
    )


def test_a_table_needs_no_target_and_an_odd_row_has_the_largest_error():
    random = np.random.default_rng(0)
    hidden = random.normal(size=(500, 2))
    table = pl.DataFrame(hidden @ random.normal(size=(2, 6)) * 50 + 100).with_row_index("id")
    table.write_csv("rows.csv")
    table.head(20).with_columns(
        column_0=pl.when(pl.col("id") == 7).then(200 - pl.col("column_0") + 80).otherwise("column_0")
    ).write_csv("new.csv")
    config = write_config(
        [dense(2), dense(6)], {"source": "rows.csv", "task": "reconstruction"}, QUICK | {"epochs": 40, "folds": 2}
    )
    assert nnlab("train", config, "--out", "run", "--json").json["test"]["r2"] > 0.99
    lines = nnlab("predict", "run", "new.csv", "--json").lines
    assert max(lines, key=lambda line: line["prediction"])["id"] == "7"
    assert nnlab("evaluate", "run", "--json").json["examples"] == 100
    assert "cannot give back" in refusal("train", config, "model.layers.1.activation=sigmoid")
    assert "must give its input's 6 again, but this gives 5" in refusal("train", config, "model.layers.1.units=5")
    assert "is an autoencoder" in refusal("explain", "run")


@pytest.mark.slow
def test_a_sequence_autoencoder():
    phases = np.random.default_rng(0).uniform(0, 6, (300, 1, 1))
    np.save("waves.npy", np.sin(np.arange(6)[:, None] + phases))
    layers = [
        {"type": "GRU", "units": 8},
        {"type": "RepeatVector", "n": 6},
        {"type": "GRU", "units": 8, "return_sequences": True},
        {"type": "TimeDistributed", "layer": dense(1)},
    ]
    config = write_config(layers, "waves.npy", QUICK | {"epochs": 40}, input=[6, 1])
    assert nnlab("train", config, "--json").json["test"]["r2"] > 0.8


def test_the_shipped_transformer_learns_the_order():
    assert nnlab("train", "transformer", "--json").json["test"]["accuracy"] > 0.95


def test_two_sigmoids_under_mse_are_two_amounts():
    layer = dense(2, "sigmoid", weights={"kernel": [[1, 2]], "bias": [0, -1]})
    line = nnlab("predict", write_config([layer], train={"loss": "mse"}, input=[1]), "--input", "0", "--json").json
    assert line["prediction"] == pytest.approx({"y0": 0.5, "y1": 1 / (1 + np.e)})


def test_a_perceptron_is_told_why_it_cannot_learn_xor():
    assert "One straight line cannot separate" in nnlab("train", "perceptron_and", "data.source=xor").out
    assert "straight line" not in nnlab("train", "perceptron_and", "train.epochs=1").out


def test_nine_logits_for_a_picture_of_nine_pixels_are_still_classes():
    y = np.arange(90) % 9
    np.savez("dots.npz", x=(255 * np.eye(9)[y]).astype("uint8").reshape(-1, 3, 3, 1), y=y)
    nnlab("train", write_config(["Flatten", dense(9)], "dots.npz", {"epochs": 1}, input=[3, 3, 1]), "--out", "run")
    assert record_of("run")["preprocessing"]["target"]["task"] == "classification"
