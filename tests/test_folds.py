"""An ensemble is its members' average, each member is validated on rows that it never saw, and it resumes exactly."""

import json
from pathlib import Path

import keras
import numpy as np
import polars as pl
import pytest
from sklearn import datasets, metrics
from support import (
    assert_same_weights,
    dense,
    nnlab,
    probabilities,
    record_of,
    refusal,
    use_export,
    weights_of,
    write_config,
)

from nnlab.config.recipe import EarlyStopping
from nnlab.config.sections import Config
from nnlab.data.dataset import load_dataset
from nnlab.errors import Interrupted
from nnlab.preprocessing.encoders.columns.numbers import NumberEncoder
from nnlab.preprocessing.heads.classes import ClassHead
from nnlab.preprocessing.heads.target import Target
from nnlab.preprocessing.tasks import Objective
from nnlab.runs.checkpoint import TrainState
from nnlab.runs.writer import RunWriter
from nnlab.scoring.calibration import fit_temperature
from nnlab.workflows.trained import open_trained

RECIPE = {"epochs": 4, "folds": 3, "optimizer": {"type": "Adam", "learning_rate": 0.02}, "early_stopping": True}


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)


@pytest.fixture
def wine():
    x, y = datasets.load_wine(return_X_y=True)
    pl.DataFrame(x[:, :4], list("abcd")).with_columns(label=y).write_csv("wine.csv")
    return write_config([dense(8, "relu"), {"type": "Dropout", "rate": 0.1}, dense(3, "softmax")], "wine.csv", RECIPE)


def test_every_copy_of_the_model_is_the_average_and_validation_is_out_of_fold(wine):
    result = nnlab("train", wine, "--out", "run", "--json").json
    weights, dataset = weights_of("run"), open_trained("run").dataset

    def logits(member, x):
        own = {name.removeprefix(f"members.{member}.layers."): array for name, array in weights.items()}
        return np.maximum(x @ own["0.kernel"] + own["0.bias"], 0) @ own["2.kernel"] + own["2.bias"]

    x = dataset.test.x(slice(None))
    expected = softmax(np.mean([logits(member, x) for member in range(3)], axis=0))
    tested = nnlab("predict", "run", "--test-index", f"0-{len(x) - 1}", "--json")
    np.testing.assert_allclose(probabilities(tested), expected, atol=1e-5)
    np.testing.assert_allclose(keras.saving.load_model("run/model.keras")(x), expected, atol=1e-5)
    assert nnlab("export", "run", "--json").json["difference"] < 1e-5

    folds, train = dataset.partition.folds.numbers, dataset.train
    assert np.ptp([np.bincount(train.y[folds == member]) for member in range(3)], axis=0).max() <= 1
    own = softmax(np.choose(folds[:, None], [logits(member, train.x(slice(None))) for member in range(3)]))
    assert result["validation"]["loss"] == pytest.approx(metrics.log_loss(train.y, own), 1e-4)
    by_fold = [(own.argmax(axis=1) == train.y)[folds == member].mean() for member in range(3)]
    assert result["validation"]["folds"] == pytest.approx(by_fold)
    assert len({weights[f"members.{member}.layers.0.kernel"].tobytes() for member in range(3)}) == 3


@pytest.mark.slow
def test_an_ensemble_resumes_and_extends_exactly(wine, monkeypatch):
    nnlab("train", wine, "--out", "whole")
    save = RunWriter.save_checkpoint

    def stop_in_the_second_member(writer, checkpoint, member):
        save(writer, checkpoint, member)
        if member:
            raise Interrupted

    with monkeypatch.context() as patch:
        patch.setattr(RunWriter, "save_checkpoint", stop_in_the_second_member)
        nnlab("train", wine, "train.epochs=3", "--out", "cut", status=130)
    assert "unfinished" in nnlab("predict", "cut", "--test-index", "0").err
    nnlab("resume", "cut")
    nnlab("resume", "cut", "train.epochs=4")
    assert_same_weights("cut", "whole")
    assert record_of("cut")["metrics"] == record_of("whole")["metrics"]


@pytest.mark.slow
def test_members_learn_the_same_side_by_side_as_in_turn(wine, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    nnlab("train", wine, "--out", "in-turn")
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    nnlab("train", wine, "--out", "together")
    assert_same_weights("together", "in-turn")


def test_a_member_that_diverges_stops_the_others_and_is_reported(wine, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    diverging = ["train.optimizer={type: SGD, learning_rate: 1.0e+30}", "--out", "run"]
    assert "NaN or infinite" in nnlab("train", wine, *diverging, status=1).err
    assert record_of("run")["status"] == "failed"


def members_of(columns, **data):
    pl.DataFrame(columns).write_csv("t.csv")
    sections = {"data": {"source": "t.csv"} | data, "model": {"layers": [dense(1)]}, "train": {"folds": 4}}
    dataset = load_dataset(Config.model_validate(sections))
    return [dataset.of_member(member) for member in range(4)]


def test_folds_keep_subjects_whole_and_go_forward_in_time():
    random = np.random.default_rng(0)
    table = {"key": np.arange(400) // 5, "x": random.normal(size=400), "target": random.normal(size=400)}
    by_subject = members_of(table, group="key")
    assert not any(set(one.train.rows // 5) & set(one.validation.rows // 5) for one in by_subject)
    assert sorted(np.concatenate([one.validation.rows for one in by_subject])) == sorted(
        [*by_subject[0].train.rows, *by_subject[0].validation.rows]
    )
    in_time = members_of(table, time="key")
    assert all(one.train.rows.max() + 1 == one.validation.rows.min() for one in in_time)
    assert in_time[-1].validation.rows.max() + 1 == in_time[-1].test.rows.min()


def test_too_many_folds_are_refused():
    assert "cannot fill so many folds" in refusal("train", "xor_mlp", "train.folds=5")


def test_members_share_frozen_layers_which_run_once():
    frozen = {"type": "Conv2D", "filters": 16, "kernel_size": 7, "activation": "relu", "trainable": False}
    layers = [frozen, {"type": "MaxPooling2D", "pool_size": 11}, "Flatten", "BatchNormalization", dense(10)]
    result = nnlab("train", write_config(layers, {"source": "mnist_sample", "limit": 300}, RECIPE), "--out", "run")
    assert result.err.count("Running the frozen layers once") == 2  # For the training and the test images.
    assert [name for name in weights_of("run") if not name.startswith("members.")] == [
        "layers.0.kernel",
        "layers.0.bias",
    ]
    assert nnlab("evaluate", "run", "--json").json["loss"] == pytest.approx(
        record_of("run")["metrics"]["test"]["loss"], 1e-4
    )
    assert record_of("run")["metrics"]["test"]["accuracy"] > 0.4


@pytest.mark.parametrize("config", ["wide_deep_aux", "lstm_tokens"])
def test_folds_work_with_named_inputs_and_tokens(config):
    result = nnlab("train", config, "train.folds=2", "train.epochs=1", "data.limit=200", "--out", "run", "--json").json
    assert nnlab("evaluate", "run", "--json").json["loss"] == pytest.approx(result["test"]["loss"], 1e-4)
    assert nnlab("export", "run", "--json").json["difference"] < 1e-5


def test_a_tolerance_keeps_the_latest_epoch_near_the_best():
    state = TrainState()
    for loss in (1.0, 0.5, 0.56, 0.54, 0.58):
        state.close_epoch({"val_loss": loss}, EarlyStopping(tolerance=0.1))
    assert (state.improved_epoch, state.best_epoch) == (2, 4)


@pytest.mark.slow
def test_overconfident_probabilities_are_calibrated_also_under_class_weights():
    random = np.random.default_rng(0)
    x = random.normal(size=(4000, 30))
    truth = 1 / (1 + np.exp(1.5 - 1.5 * x[:, 0]))
    np.savez("d.npz", x=x, y=random.random(4000) < truth)
    recipe = RECIPE | {"epochs": 25, "early_stopping": False, "class_weight": "balanced"}
    config = write_config([dense(64, "relu"), dense(2)], {"source": "d.npz", "test": 0.75}, recipe)
    plain = nnlab("train", config, "train.calibrate=false", "--json").json
    calibrated = nnlab("train", config, "--out", "run", "--json").json
    assert (plain["temperature"], calibrated["temperature"] > 2) == (1, True)
    assert calibrated["test"]["loss"] < 0.6 * plain["test"]["loss"]
    assert nnlab("evaluate", "run", "--json").json["loss"] == pytest.approx(calibrated["test"]["loss"], 1e-4)
    assert all(
        words in Path("run/report.html").read_text("utf-8") for words in ("Reliability", "Precision:", "Predicted as")
    )


def test_the_temperature_is_the_one_that_made_the_labels():
    random = np.random.default_rng(0)
    logits = random.normal(0, 3, (20_000, 3))
    head = ClassHead(
        Target(task="classification", names=("a", "b", "c"), prior=(1, 1, 1)), Objective("cross_entropy", 3, "softmax")
    )
    for temperature in (0.6, 1, 2.5):
        y = (logits / temperature + random.gumbel(size=logits.shape)).argmax(axis=1)
        assert fit_temperature(head, logits, y) == pytest.approx(temperature, 0.04)


@pytest.mark.parametrize("settings", [["train.folds=3"], ["train.folds=1", "data.validation=0.3"]])
def test_intervals_hold_nine_in_ten_and_widen_with_the_noise(settings):
    random = np.random.default_rng(0)
    x, is_noisy = random.normal(size=6000), random.random(6000) < 0.5
    table = pl.DataFrame(
        {"x": x, "is_noisy": is_noisy, "target": 5 * x + random.normal(size=6000) * (1 + 3 * is_noisy)}
    )
    table[:3000].write_csv("t.csv")
    table[3000:].write_csv("new.csv")
    nnlab("train", write_config([dense(1)], "t.csv", RECIPE), *settings, "--out", "run")
    nnlab("refit", "run", "--out", "refit")
    for run in ("run", "refit"):
        nnlab("predict", run, "new.csv", "-o", "p.csv")
        predicted = pl.read_csv("p.csv")
        assert predicted.columns == ["id", "prediction", "notes", "low", "high"]
        is_within = table[3000:]["target"].is_between(predicted["low"], predicted["high"]).to_numpy()
        widths = (predicted["high"] - predicted["low"]).to_numpy()
        for rows, noise in ((is_noisy[3000:], 4), (~is_noisy[3000:], 1)):
            assert is_within[rows].mean() == pytest.approx(0.9, abs=0.04)
            assert widths[rows].mean() == pytest.approx(2 * 1.645 * noise, 0.15)
    assert nnlab("evaluate", "refit", "new.csv", "--json").json["coverage"] == pytest.approx(is_within.mean())


@pytest.mark.slow
def test_init_embeds_thousands_of_categories_and_keeps_amounts_from_going_negative():
    random = np.random.default_rng(0)
    shop, size = random.integers(0, 2500, 25_000), random.normal(size=25_000)
    sales = np.maximum(random.normal(size=2500)[shop] + size + random.normal(0, 0.2, 25_000), 0)
    pl.DataFrame({"size": size, "shop": np.char.add("s", shop.astype(str)), "sales": sales}).write_csv("t.csv")
    nnlab("init", "t.csv", "--target", "sales")
    result = nnlab("train", "t.yaml", "train.folds=2", "train.epochs=5", "--out", "run", "--json").json
    assert result["test"]["r2"] > 0.8  # Without the shop, 0.45 is the most.
    lines = nnlab("export", "run", "--json").json["usage"]
    for row in ({"size": 0.7, "shop": "S17"}, {"size": 9, "shop": "new"}, {"size": None, "shop": "s2"}):
        Path("row.json").write_text(json.dumps([row]))
        expected = nnlab("predict", "run", "row.json", "--json").json["prediction"]
        assert use_export(lines, row)[1] == pytest.approx([expected], abs=1e-4)
    assert min(line["low"] for line in nnlab("predict", "run", "--test-index", "0-999", "--json").lines) == 0
    assert "needs a branch" in refusal(
        "train", write_config([dense(1)], {"source": "t.csv", "target": "sales", "embed": "shop"})
    )


def test_ramps_rise_between_the_quantiles():
    encoder = NumberEncoder(name="a", bins=4).fit(pl.Series(np.arange(101.0) ** 2))
    features = np.zeros((encoder.width, 3), np.float32)
    encoder.transform(pl.Series([0.0, 1562.5, 10_000]), features)
    assert encoder.edges == (0, 625, 2500, 5625, 10_000)
    np.testing.assert_allclose((features[1:] - features[1:, :1]).T / 0.6, [[0] * 4, [1, 0.5, 0, 0], [1] * 4], atol=1e-6)
    np.testing.assert_allclose(features[0], (np.array([0, 1562.5, 10_000]) - 2500) / 5000)


def test_rows_that_are_equal_by_chance_do_not_chain_the_subjects_together():
    random = np.random.default_rng(0)
    table = {"key": np.arange(2000) // 40, "x": random.integers(0, 600, 2000), "target": random.normal(size=2000)}
    assert [len(one.validation) for one in members_of(table, group="key")] == [400] * 4


def test_the_refit_of_an_ensemble_in_time_has_a_report():
    day = np.arange(120)
    pl.DataFrame(
        {"day": np.datetime64("2024-01-01") + day, "x": day * 7 % 11, "target": day * 7 % 11 + day / 9}
    ).write_csv("t.csv")
    config = write_config([dense(1)], {"source": "t.csv", "time": "day"}, {"epochs": 2, "folds": 2})
    nnlab("train", config, "--out", "run")
    nnlab("refit", "run", "--out", "refit")
    assert "This run trained on all the rows" in Path("refit/report.html").read_text("utf-8")
