"""Frozen layers computed once, fine-tuning, and thresholds."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import datasets, metrics
from stacks import parse_layer
from support import assert_same_weights, dense, nnlab, read_csv, record_of, refusal, weights_of, write_config

from nnlab import cache
from nnlab.errors import Interrupted
from nnlab.model.frozen import frozen_prefix
from nnlab.model.plan import make_plan
from nnlab.preprocessing.examples import Examples
from nnlab.runs.writer import RunWriter
from nnlab.training import feature_cache, frozen_pass

FROZEN = {"trainable": False}
CONVOLUTION = {"type": "Conv2D", "filters": 12, "kernel_size": 5, "activation": "relu"} | FROZEN
DROPOUT = {"type": "Dropout", "rate": 0.2}
DATA = {"source": "mnist_sample", "limit": 300, "validation": 0.05}
ONCE = "Running the frozen layers once"


@pytest.mark.parametrize(
    ("layers", "count"),
    [
        ([dense(50), dense(3)], 0),
        ([dense(50, **FROZEN), "ReLU", dense(40, **FROZEN), dense(3)], 3),
        ([dense(50, **FROZEN), DROPOUT, dense(40, **FROZEN), dense(3)], 1),
        ([dense(50, **FROZEN), {"type": "BatchNormalization", "center": False, "scale": False}, dense(3)], 1),
        ([dense(50, **FROZEN), {"type": "Output", "name": "a", "layers": [dense(3, **FROZEN)]}, dense(3)], 1),
        ([{"type": "Residual", "layers": [dense(100, **FROZEN), DROPOUT]}, dense(3)], 0),
        ([dense(2, **FROZEN), dense(9000, **FROZEN), dense(3)], 1),  # Fetching the wide one would cost more.
    ],
)
def test_the_prefix_ends_where_anything_changes(layers, count):
    assert frozen_prefix(make_plan(list(map(parse_layer, layers)), (100,))) == count


@pytest.mark.parametrize(
    "lower",
    [
        [CONVOLUTION, {"type": "BatchNormalization"} | FROZEN, "MaxPooling2D", "Flatten"],
        ["Flatten", dense(30, "sigmoid", **FROZEN)],
        [{"type": "Reshape", "target_shape": [28, 28]}, {"type": "GRU", "units": 8, "activation": "linear"} | FROZEN],
    ],
    ids=["convolution", "a last sigmoid is kept", "without an ONNX form"],
)
def test_cached_features_train_as_the_whole_network_does(lower, monkeypatch):
    config = write_config([*lower, DROPOUT, dense(10)], DATA, {"epochs": 2, "optimizer": "SGD"})
    cached = nnlab("train", config, "--out", "cached", "--json")
    monkeypatch.setattr(frozen_pass, "room_for_values", lambda examples: 0)
    whole = nnlab("train", config, "--out", "whole")
    assert (ONCE in cached.err, ONCE in whole.err) == (True, False)
    for name, values in weights_of("whole").items():
        np.testing.assert_allclose(weights_of("cached")[name], values, atol=2e-6, err_msg=name)
    assert nnlab("evaluate", "cached", "--json").json["loss"] == pytest.approx(cached.json["test"]["loss"], 1e-5)


@pytest.mark.slow
def test_features_are_reused_only_for_the_same_weights_and_examples(digits_run):
    x, y = datasets.load_digits(return_X_y=True)
    images = np.kron(x.reshape(-1, 8, 8), np.ones((4, 4)))[:200, 2:30, 2:30] * 15
    np.savez("d.npz", x=images, y=y[:200])
    layers = [CONVOLUTION, {"type": "MaxPooling2D", "pool_size": 3}, "Flatten", dense(10)]
    config = write_config(layers, "d.npz", {"epochs": 1}, transfer={"run": str(digits_run), "layers": 3})

    def computes(*overrides):
        return ONCE in nnlab("train", config, *overrides).err

    assert [computes(), computes("train.seed=1"), computes("model.transfer=null")] == [True, False, True]
    images[7, 3, 3] += 1
    np.savez("d.npz", x=images, y=y[:200])
    assert [computes("train.augment.shift=1"), computes()] == [False, True]
    if sys.platform != "win32":  # Windows has no permission bits.
        assert {path.stat().st_mode & 0o077 for path in Path(os.environ["NNLAB_CACHE"], "features").iterdir()} == {0}


def test_the_feature_cache_drops_what_was_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setenv("NNLAB_CACHE", str(tmp_path))
    x = np.arange(20, dtype=np.float32).reshape(10, 2)
    examples, folder = Examples(x, np.arange(10), (2,), np.zeros(10), str), tmp_path / "features"
    monkeypatch.setattr(cache, "MOST_BYTES", 3 * x.nbytes)

    def use(factor):
        """Returns whether it had to compute, and the factors that are cached afterwards."""
        for path in folder.glob("*"):  # A minute passes.
            os.utime(path, (path.stat().st_mtime - 60,) * 2)
        cache._in_use.clear()  # Each use is another process's.
        computed = []

        def compute(examples):
            computed.append(factor)
            yield factor * examples.x(slice(None))

        features = feature_cache.as_features({"train": examples}, (2,), f"times {factor}", compute)["train"]
        np.testing.assert_array_equal(features.x(slice(None)), factor * x)
        return bool(computed), sorted(np.fromfile(path, np.float32)[1] for path in folder.iterdir())

    assert [use(factor) for factor in (1, 2, 3)] == [(True, [1]), (True, [1, 2]), (True, [1, 2, 3])]
    assert use(1) == (False, [1, 2, 3])
    assert use(4) == (True, [1, 3, 4])
    assert use(2) == (True, [1, 2, 4])
    monkeypatch.setattr(cache, "MOST_BYTES", 1)
    assert use(5) == (True, [5])


@pytest.fixture
def two_stages():
    normalized = [CONVOLUTION, {"type": "BatchNormalization"} | FROZEN, "MaxPooling2D"]
    recipe = {"epochs": 3, "fine_tune": {"blocks": 1, "epochs": 3, "learning_rate": 0.003}}
    return write_config([*normalized, *normalized, "Flatten", DROPOUT, dense(10)], DATA, recipe)


@pytest.mark.slow
def test_fine_tuning_frees_only_the_upper_blocks_and_must_improve_validation(two_stages):
    nnlab(
        "train",
        two_stages,
        "train.fine_tune=false",
        "train.early_stopping=true",
        "train.calibrate=false",
        "--out",
        "head",
    )
    tuned = nnlab("train", two_stages, "train.calibrate=false", "--out", "tuned", "--json").json
    assert (tuned["epochs"], tuned["fine_tuned_after"], tuned["best_epoch"]) == (6, 3, 6)
    assert tuned["validation"]["loss"] == pytest.approx(float(read_csv("tuned/history.csv")[-1]["val_loss"]), 1e-5)
    changed = [name for name, values in weights_of("tuned").items() if (values != weights_of("head")[name]).any()]
    assert changed == ["layers.3.kernel", "layers.3.bias", "layers.8.kernel", "layers.8.bias"]

    ruined = nnlab("train", two_stages, "train.fine_tune.learning_rate=5", "train.calibrate=false", "--out", "ruined")
    assert "Fine-tuning did not improve validation; keeping the weights of epoch 3" in ruined.err
    for name, values in weights_of("head").items():
        np.testing.assert_allclose(weights_of("ruined")[name], values, atol=1e-6)  # Their thread counts differ.
    assert "has gone on to fine-tuning" in refusal("resume", "tuned", "train.epochs=9")
    assert "frees 5 frozen blocks, but the model has 2" in refusal("train", two_stages, "train.fine_tune.blocks=5")


def test_fine_tunings_own_augmentation_changes_only_the_second_stage():
    recipe = {"epochs": 2, "fine_tune": {"blocks": 1, "epochs": 1, "learning_rate": 1e-12}}
    config = write_config(
        [dense(32, **FROZEN), dense(10)], DATA, recipe | {"optimizer": {"type": "Adam", "learning_rate": 0.03}}
    )
    nnlab("train", config, "--out", "plain")
    nnlab("train", config, "train.fine_tune.augment.shift=4", "--out", "shifted")
    plain, shifted = (
        np.array([[row["loss"], row["val_loss"]] for row in read_csv(f"{run}/history.csv")], float)
        for run in ("plain", "shifted")
    )
    np.testing.assert_array_equal(shifted[:2], plain[:2])
    # At this rate the weights stand still, so only other images can give another loss. Validation's are never moved.
    assert shifted[2, 0] > plain[2, 0] + 0.5
    assert shifted[2, 1] == pytest.approx(plain[1, 1], 1e-5)


def test_fine_tunings_augmentation_is_for_images():
    config = write_config(
        [dense(4, **FROZEN), dense(3)], "blobs", {"fine_tune": {"blocks": 1, "augment": {"shift": 1}}}
    )
    assert "train.fine_tune.augment: this is for images, and blobs holds none" in refusal(
        "train", config, "data.validation=0.2"
    )
    assert not Path("runs").exists()


@pytest.mark.slow
def test_a_run_resumes_exactly_from_either_stage(two_stages, monkeypatch):
    nnlab("train", two_stages, "--out", "whole")
    save = RunWriter.save_checkpoint
    monkeypatch.setattr("nnlab.training.loop._CHECKPOINT_SHARE", 1e9)
    for epochs in (3, 4):

        def save_then_stop(writer, checkpoint, member, epochs=epochs):
            save(writer, checkpoint)
            if len(checkpoint.state.history) == epochs:
                raise Interrupted

        with monkeypatch.context() as patch:
            patch.setattr(RunWriter, "save_checkpoint", save_then_stop)
            nnlab("train", two_stages, "--out", f"cut{epochs}", status=130)
        shutil.rmtree(Path(os.environ["NNLAB_CACHE"], "features"))
        nnlab("resume", f"cut{epochs}")
        assert_same_weights(f"cut{epochs}", "whole")


@pytest.mark.parametrize("units", [1, 2])
def test_a_threshold_reaches_its_goal_on_validation_and_stays_with_the_run(units):
    x, y = datasets.load_breast_cancer(return_X_y=True)
    table = pl.DataFrame(x[:, :2], ["radius", "texture"]).with_columns(label=np.take(["malignant", "benign"], y))
    table[::2].write_csv("train.csv")
    table[1::2].write_csv("val.csv")
    recipe = {"epochs": 20, "optimizer": {"type": "Adam", "learning_rate": 0.03}, "threshold": {"recall": 0.97}}
    nnlab(
        "train", write_config([dense(units)], {"source": "train.csv", "validation": "val.csv"}, recipe), "--out", "run"
    )

    def reached():
        lines = nnlab("predict", "run", "val.csv", "--json").lines
        said, actual = [line["prediction"] == "malignant" for line in lines], y[1::2] == 0
        curve = metrics.precision_recall_curve(actual, [line["probabilities"]["malignant"] for line in lines])
        assert record_of("run")["metrics"]["validation"]["accuracy"] == metrics.accuracy_score(actual, said)
        return metrics.precision_score(actual, said), metrics.recall_score(actual, said), *curve[:2]

    precision, recall, precisions, recalls = reached()
    assert recall >= 0.97
    assert precision == precisions[recalls >= 0.97].max()
    assert "answering malignant from a probability of 0." in nnlab("evaluate", "run").out

    shutil.copytree("run", "before")
    nnlab("resume", "run", "train.threshold.precision=0.95", "train.threshold.positive=Malignant")
    precision, recall, precisions, recalls = reached()
    assert precision >= 0.95
    assert recall == recalls[precisions >= 0.95].max()
    assert_same_weights("run", "before")
    nnlab("resume", "run", "train.threshold=null")
    assert "threshold" not in nnlab("evaluate", "run", "--json").json


def test_a_threshold_needs_two_classes_and_validation():
    assert "for two classes, but mnist has 10 classes" in refusal("train", "mnist_mlp", "train.threshold.recall=0.9")
    assert "needs validation data" in refusal("train", "xor_mlp", "train.threshold.recall=0.9", "data.validation=0")
