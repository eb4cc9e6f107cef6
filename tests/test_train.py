import shutil
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image
from support import (
    ROOT,
    assert_same_weights,
    dense,
    nnlab,
    nnlab_process,
    read_csv,
    record_of,
    refusal,
    sample,
    weights_of,
    write_config,
)  # fmt: skip

from nnlab.config.recipe import Recipe
from nnlab.training.schedule import Sampler, learning_rates


@pytest.mark.parametrize(
    ("name", "params", "least"), [("mlp", 25_450, 0.84), pytest.param("cnn", 13_634, 0.72, marks=pytest.mark.slow)]
)
def test_smoke_run_and_its_repeat_from_the_saved_config(name, params, least):
    result = nnlab_process("train", ROOT / f"configs/smoke/{name}.yaml", "--json")
    run = Path(result.json["run"])
    assert (run, result.json["params"], result.json["device"]) == (Path(f"runs/{name}-1"), params, "cpu")
    assert result.json["test"]["accuracy"] > least
    assert len(read_csv(run / "history.csv")) == result.json["epochs"] == result.err.count("\nepoch ")
    assert "tensorflow" not in result.err.lower()
    assert Image.open(run / "curves.png").width > 500
    nnlab_process("train", run / "config.yaml", "--out", "again")
    assert_same_weights(run, "again")


@pytest.mark.parametrize(("name", "least"), [("onehot_10_3_10", 1.0), ("softmax_toy", 0.95)])
def test_the_toys_reach_their_marks(name, least):
    assert nnlab("train", name, "--json").json["test"]["accuracy"] >= least


@pytest.mark.parametrize(("name", "least"), [("mnist_mlp", 0.973), ("fashion_cnn", 0.90)])
def test_the_main_models_reach_their_marks(name, least, everything):
    result = nnlab_process("train", name, "--json").json
    assert record_of(result["run"])["examples"] == {"train": 60_000, "test": 10_000}
    assert result["test"]["accuracy"] >= least


def test_runs_are_numbered_never_overwritten_and_follow_their_seed():
    runs = [nnlab("train", "softmax_toy", f"train.seed={seed}", "--json").json["run"] for seed in (0, 1)]
    assert runs == ["runs/softmax_toy-1", "runs/softmax_toy-2"]
    assert not np.allclose(*(weights_of(run)["layers.0.kernel"] for run in runs))
    assert "never overwritten" in refusal("train", "softmax_toy", "--out", runs[0])


def test_every_example_once_an_epoch_in_a_new_order():
    sampler = Sampler(Recipe(batch_size=4), examples=10)
    first, second = ([sampler.batch(step) for step in steps] for steps in (range(3), range(3, 6)))
    assert [len(batch) for batch in first] == [4, 4, 2]
    assert sorted(np.concatenate(first)) == sorted(np.concatenate(second)) == list(range(10))
    assert list(np.concatenate(first)) != list(np.concatenate(second))


def test_a_short_last_batch_is_not_over_weighted():
    still = {"epochs": 1, "batch_size": 7, "optimizer": {"type": "SGD", "learning_rate": 1e-12}}
    result = nnlab("train", write_config([dense(10, "softmax")], "onehot", still), "--out", "run", "--json").json
    assert float(read_csv("run/history.csv")[0]["loss"]) == pytest.approx(result["test"]["loss"], rel=1e-5)


def test_schedules():
    def rates(schedule):
        recipe = Recipe.model_validate(
            {"schedule": schedule, "epochs": 8, "optimizer": {"type": "SGD", "learning_rate": 2}}
        )
        return learning_rates(recipe, np.arange(8), 8, 4)

    np.testing.assert_allclose(rates({"type": "constant", "warmup": 0.5}), [0.5, 1, 1.5, 2, 2, 2, 2, 2])
    np.testing.assert_allclose(rates("one-cycle"), [1, 2, 2, 10 / 6, 8 / 6, 1, 4 / 6, 2 / 6])
    cosine = keras.optimizers.schedules.CosineDecay(2.0, 8)
    np.testing.assert_allclose(rates("cosine"), [cosine(step) for step in range(8)], rtol=1e-5)


def test_pixels_are_scaled_once():
    layers, recipe = ["Flatten", dense(10, "softmax")], {"epochs": 1}
    nnlab("train", write_config(layers, "mnist_sample", recipe), "--out", "ours")
    nnlab(
        "train",
        write_config([{"type": "Rescaling", "scale": 1 / 255}, *layers], "mnist_sample", recipe),
        "--out",
        "own",
    )
    np.testing.assert_allclose(weights_of("ours")["layers.1.kernel"], weights_of("own")["layers.2.kernel"], atol=1e-6)


def test_batch_normalization_holds_the_statistics_of_the_final_weights():
    layers = [dense(16), "BatchNormalization", "ReLU", dense(10, "softmax")]
    recipe = {"epochs": 1, "optimizer": {"type": "Adam", "learning_rate": 0.05}}
    config = write_config(layers, {"source": "mnist_sample", "limit": 640}, recipe)
    assert nnlab("train", config, "--out", "run", "--json").json["test"]["accuracy"] > 0.75
    weights = weights_of("run")
    sums = sample(part="train")[0].reshape(-1, 784) / 255 @ weights["layers.0.kernel"] + weights["layers.0.bias"]
    np.testing.assert_allclose(weights["layers.1.moving_variance"], sums.var(axis=0), rtol=0.2)
    assert np.abs((weights["layers.1.moving_mean"] - sums.mean(axis=0)) / sums.std(axis=0)).max() < 0.2


def test_a_loss_that_turns_nan_fails_the_run():
    config = write_config([dense(8), dense(8), dense(3)], "blobs", {"optimizer": {"type": "SGD", "learning_rate": 1e9}})
    assert "learning rate that is too high" in refusal("train", config, "--out", "run", status=1)
    assert record_of("run")["status"] == "failed"
    assert not Path("run/model.keras").exists()


@pytest.mark.parametrize("step", ["draw_curves", "write_report"])
def test_a_failing_report_leaves_a_finished_run_and_a_notice(step, monkeypatch):
    def fail(*arguments):
        raise RuntimeError("out of ink on purpose\nand a second line")

    monkeypatch.setattr(f"nnlab.workflows.train.{step}", fail)
    result = nnlab("train", "softmax_toy", "--out", "run", "--json")
    assert "The run is saved, but its report could not be written: out of ink on purpose\n" in result.err
    assert (record_of("run")["status"], Path("run/report.html").exists()) == ("finished", False)
    assert nnlab("evaluate", "run", "--json").json["accuracy"] == result.json["test"]["accuracy"] >= 0.95


@pytest.mark.skipif(bool(tf.config.list_physical_devices("GPU")), reason="this machine has a GPU")
def test_a_missing_gpu_is_an_error(digits_run):
    assert "no GPU can be used, because" in refusal("train", "softmax_toy", "--device", "gpu")
    assert "no GPU can be used, because" in refusal("evaluate", digits_run, "--device", "gpu")
    assert not Path("runs").exists()


def test_a_moved_run_evaluates_to_the_reported_figures(digits_run):
    shutil.copytree(digits_run, "elsewhere")
    reported = record_of(digits_run)["metrics"]["test"]
    evaluated = nnlab("evaluate", "elsewhere", "--json").json
    assert (evaluated["accuracy"], evaluated["loss"]) == (reported["accuracy"], pytest.approx(reported["loss"], 1e-6))
