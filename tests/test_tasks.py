"""init, then train, with nothing edited; and each task's metrics against scikit-learn's."""

from pathlib import Path

import keras
import numpy as np
import polars as pl
import pytest
import yaml
from sklearn import datasets, metrics
from support import dense, nnlab, probabilities, read_csv, record_of, refusal, write_config


def save(name, bunch):
    pl.DataFrame(bunch.data, list(bunch.feature_names)).with_columns(target=bunch.target).write_csv(name)


def init_and_train(*arguments, overrides=()):
    config = nnlab("init", *arguments, "--json").json["config"]
    return nnlab("train", config, *overrides, "--out", "run", "--json").json["test"]


def test_iris_in_two_commands():
    iris = datasets.load_iris()
    columns = {"Id": np.arange(150) + 1, "site": ["Gaspé"] * 150, "species": iris.target_names[iris.target]}
    pl.DataFrame(iris.data, ["a: b", "# c", "null", "d\ne"]).with_columns(
        **{k: pl.Series(v) for k, v in columns.items()}
    ).write_csv("flowers.csv")
    assert init_and_train("flowers.csv", "--target", "Species", "-o", "configs/flowers.yaml")["accuracy"] >= 0.9
    text = Path("configs/flowers.yaml").read_text()
    assert "- Id  # it is an id" in text
    assert "- site  # it is the same in every row" in text
    assert list(yaml.safe_load(text)["data"]["columns"]) == ["a: b", "# c", "null", "d e"]
    assert "never overwritten" in refusal("init", "flowers.csv", "--target", "species", "-o", "configs/flowers.yaml")
    assert "Name it with --target" in refusal("init", "flowers.csv")


@pytest.mark.slow
def test_two_classes_beside_their_baseline():
    cancer = datasets.load_breast_cancer()
    save("cancer.csv", cancer)
    assert init_and_train("cancer.csv")["accuracy"] > 0.94
    ours = nnlab("evaluate", "run", "cancer.csv", "--include-training", "--json").json
    chances = probabilities(nnlab("predict", "run", "cancer.csv", "--json"))
    assert ours["roc_auc"] == pytest.approx(metrics.roc_auc_score(cancer.target, chances[:, 1]))
    assert ours["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(cancer.target, chances.argmax(1)))
    assert ours["baseline"] == {"rule": "always 1", "accuracy": pytest.approx(357 / 569)}


def test_regression_in_the_targets_own_units():
    diabetes = datasets.load_diabetes()
    save("diabetes.csv", diabetes)
    test = init_and_train("diabetes.csv")
    assert test["r2"] > test["linear"]["r2"] - 0.02 > 0.25
    nnlab("predict", "run", "diabetes.csv", "-o", "out.csv")
    guesses = [float(row["prediction"]) for row in read_csv("out.csv")]
    ours = nnlab("evaluate", "run", "diabetes.csv", "--include-training", "--json").json
    assert ours["rmse"] == pytest.approx(metrics.root_mean_squared_error(diabetes.target, guesses))
    assert ours["mae"] == pytest.approx(metrics.mean_absolute_error(diabetes.target, guesses))
    assert ours["r2"] == pytest.approx(metrics.r2_score(diabetes.target, guesses))


@pytest.mark.slow
def test_several_targets_from_raw_arrays_and_in_stock_keras():
    x = np.random.default_rng(0).normal([1000, 0], [50, 0.01], (400, 2))
    y = np.column_stack([x[:, 0] * 3 + 7, x[:, 1] - 5])
    np.savez("two.npz", x=x, y=y)
    assert init_and_train("two.npz", overrides=["train.epochs=40"])["r2"] > 0.99
    ours = [list(line["prediction"].values()) for line in nnlab("predict", "run", "two.npz", "--json").lines]
    np.testing.assert_allclose(ours, y, rtol=0.02)
    np.testing.assert_allclose(keras.saving.load_model("run/model.keras")(x), ours, rtol=1e-5)


@pytest.mark.parametrize("targets", [["--target", "tags"], ["--target", "big", "--target", "hot"]])
@pytest.mark.slow
def test_several_labels_at_once(targets):
    x = np.random.default_rng(0).normal(size=(300, 2))
    truth = x > [0, -0.5]
    tags = ["; ".join(np.array(["big", "hot"])[row]) or "big" for row in truth]
    truth[:, 0] |= ~truth[:, 1]
    columns = {"tags": tags} if "tags" in targets else {"big": truth[:, 0], "hot": truth[:, 1] * 1}
    pl.DataFrame({"a": x[:, 0], "b": x[:, 1]} | columns).write_csv("t.csv")
    assert init_and_train("t.csv", *targets, overrides=["train.epochs=40"])["accuracy"] > 0.93
    ours, result = (
        nnlab("evaluate", "run", "t.csv", "--include-training", "--json").json,
        nnlab("predict", "run", "t.csv", "--json"),
    )
    assert ours["macro_f1"] == pytest.approx(metrics.f1_score(truth, probabilities(result) > 0.5, average="macro"))
    assert ours["exact_match"] == pytest.approx(metrics.accuracy_score(truth, probabilities(result) > 0.5))
    assert result.lines[int(x.sum(axis=1).argmax())]["prediction"] == ["big", "hot"]


def test_whole_numbers_that_could_be_either_are_asked_about():
    pl.DataFrame({"a": np.arange(60) / 7, "quality": np.arange(60) % 6 + 3}).write_csv("t.csv")
    assert "--task classification or --task regression" in refusal("init", "t.csv", "--target", "quality")
    assert nnlab("init", "t.csv", "--target", "quality", "--task", "regression", "--json").json["task"] == "regression"


def test_early_stopping_keeps_the_best_weights():
    data = {"source": "mnist_sample", "limit": 50, "validation": 0.1}
    recipe = {"epochs": 200, "optimizer": {"type": "Adam", "learning_rate": 0.02}, "early_stopping": {"patience": 8}}
    result = nnlab("train", write_config([dense(64, "relu"), dense(10, "softmax")], data, recipe), "--json").json
    losses = [float(row["val_loss"]) for row in read_csv(Path(result["run"], "history.csv"))]
    assert (
        result["best_epoch"] == np.argmin(losses) + 1 == result["epochs"] - 8 == record_of(result["run"])["best_epoch"]
    )
    assert result["validation"]["loss"] == pytest.approx(min(losses), rel=1e-5)
    assert losses[-1] > 1.01 * min(losses)
