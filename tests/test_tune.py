import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image
from sklearn.datasets import load_digits
from support import COMMAND, dense, nnlab, record_of, refusal, write_config

from nnlab.training import job

POOR = {"optimizer": {"type": "SGD", "learning_rate": 1e-4}, "epochs": 9}


@pytest.fixture
def digits():
    x, y = load_digits(return_X_y=True)
    np.savez("digits.npz", x_train=x[:900], y_train=y[:900], x_test=x[900:], y_test=y[900:])
    return write_config([dense(16, "relu", expect=64 * 16 + 16), dense(10)], "digits.npz", POOR)


def with_section(config, section):
    Path(config).write_text(Path(config).read_text() + f"tune:\n{section}\n")
    return config


def outcomes(search):
    return sorted((r["trial"], r["settings"], r["state"], r.get("val_loss")) for r in search["results"])


@pytest.mark.slow
def test_it_mends_a_poor_rate_on_one_load_of_the_data(digits, monkeypatch):
    loads, load = [], job.load_dataset
    monkeypatch.setattr(job, "load_dataset", lambda *given: loads.append(1) or load(*given))
    search = nnlab("tune", digits, "--trials", 10, "--json").json
    best, written = search["results"][0], next(result for result in search["results"] if result["trial"] == 1)
    assert (len(loads), search["trials"]) == (1, 10)
    assert written["settings"] == {"learning_rate": 1e-4, "batch_size": 32, "width": 1, "dropout": 0}
    assert best["val_accuracy"] > 0.9 > 0.3 > written["val_accuracy"]
    assert "pruned" in {result["state"] for result in search["results"]}
    assert Image.open(search["plot"]).width > 600

    # The config that it writes is the trial: on the same split, it reaches the same figure.
    again = nnlab("train", search["best"], "data.validation=0.15", "train.calibrate=false", "--json").json
    assert again["validation"]["loss"] == pytest.approx(best["val_loss"], 1e-3)
    assert record_of(nnlab("train", search["best"], "--json").json["run"])["examples"] == {"train": 900, "test": 897}


@pytest.mark.slow
def test_the_test_set_has_no_say(digits):
    first = nnlab("tune", digits, "--trials", 3, "--json").json
    with np.load("digits.npz") as saved:
        np.savez("digits.npz", **dict(saved) | {"y_test": saved["y_test"][::-1]})
    assert outcomes(nnlab("tune", digits, "--trials", 3, "--out", "other", "--json").json) == outcomes(first)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows allows no ? in a folder's name")
def test_a_killed_search_goes_on_to_the_same_trials(digits, everything):
    command = [*COMMAND, "tune", digits, "--trials", "7", "--json"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("trial 3/7"))
        process.kill()
    resumed = nnlab("tune", digits, "--trials", 7, "--json")
    assert "runs/net-tune-1: " in resumed.err
    assert "trial 3/7" not in resumed.err
    whole = nnlab("tune", digits, "--trials", 7, "--out", "a?b%20", "--json").json
    assert [row[:3] for row in outcomes(resumed.json)] == [row[:3] for row in outcomes(whole)]

    assert "runs/net-tune-2: " in nnlab("tune", digits, "train.epochs=2", "--trials", 1).err
    assert "Choose another --out" in refusal("tune", digits, "train.epochs=2", "--out", "runs/net-tune-1")


@pytest.mark.slow
def test_a_section_searches_any_key(digits):
    section = """
      model.layers.0.units: {low: 4, high: 40}
      model.layers.0.activation: [tanh, relu]
      train.optimizer.learning_rate: [0.02]
      train.optimizer: [adam, {type: SGD, momentum: 0.9}]
      train.label_smoothing: {low: 0, high: 0.2}
      data.limit: [400, 700]"""
    search = nnlab("tune", with_section(digits, section), "--trials", 5, "--json").json
    tried = [result["settings"] for result in search["results"] if result["trial"] > 1]
    assert all(type(own["model.layers.0.units"]) is int and 0 < own["train.label_smoothing"] < 0.2 for own in tried)
    best = yaml.safe_load(Path(search["best"]).read_text())
    assert best["model"]["layers"][0]["units"] == tried[0]["model.layers.0.units"]
    assert best["data"]["limit"] == int(tried[0]["data.limit"])
    assert best["train"]["optimizer"]["learning_rate"] == 0.02
    assert "tune" not in best
    run = nnlab("train", digits, "--json").json["run"]
    assert nnlab("summary", run, "--json").json["ok"]


def test_a_trial_that_fails_does_not_end_the_search(digits):
    search = nnlab(
        "tune", with_section(digits, "  train.optimizer.learning_rate: [1e30]"), "--trials", 2, "--json"
    ).json
    assert [result["state"] for result in search["results"]] == [
        "finished",
        "The loss became NaN or infinite in epoch 1",
    ]


def test_a_toy_is_too_small():
    assert "trials are judged on those" in refusal("tune", "onehot_10_3_10")


def test_a_time_limit_ends_it_once_there_is_a_result(digits):
    assert nnlab("tune", digits, "--minutes", 1e-6, "--json").json["trials"] == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train.epoch: [1, 2]", 'Did you mean "epochs"?'),
        ("train.epochs: 3", "expected a range such as"),
        ("train.epochs: {low: 3}", 'the setting "high" is missing'),
        ("train.epochs: {low: 3, high: 2}", "must be below high"),
        ("train.epochs: {low: 0, high: 2}", "greater than or equal to 1"),
        ("model.layers.7.units: [2]", "has 2 entries"),
        ("train.seed: [1, 2]", "judged on the same examples"),
        ("train.loss: [mse, mae]", "by the same measure"),
    ],
)
def test_a_mistake_in_the_section_names_its_line(digits, line, message):
    error = refusal("tune", with_section(digits, f"  {line}"))
    assert message in error
    assert f"net.yaml:{len(Path(digits).read_text().splitlines())}: " in error


def test_the_suggested_rate_trains_well(digits):
    for optimizer in ("SGD", "Adam"):
        sweep = nnlab("lr-find", digits, f"train.optimizer={optimizer}", "--json").json
        assert min(sweep["losses"]) < sweep["losses"][0] / 2
        rate = f"train.optimizer.learning_rate={sweep['learning_rate']}"
        assert nnlab("train", digits, f"train.optimizer={optimizer}", rate, "--json").json["test"]["accuracy"] > 0.88
    assert Image.open("net-lr.png").width > 600
    dead = ["model.layers.0.kernel_initializer=zeros", "model.layers.1.kernel_initializer=zeros"]
    assert "fell at no learning rate" in refusal("lr-find", digits, *dead, status=1)


@pytest.mark.parametrize(
    ("module", "arguments"),
    [
        ("optuna", ["tune", "xor_mlp"]),
        ("fastapi", ["serve", "run"]),
        ("ai_edge_litert", ["export", "run", "--format", "litert"]),
    ],
)
def test_a_missing_extra_gives_the_line_that_installs_it(module, arguments):
    script = f"import sys; sys.modules[{module!r}] = None; from nnlab.cli.main import run; run()"
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert done.stderr.endswith(f" -m pip install 'nnlab[{arguments[0]}]'\n")


def test_twenty_trials_beat_the_shipped_recipe(everything):
    search = nnlab("tune", "mnist_mlp", "train.optimizer.learning_rate=1e-4", "--json").json
    tuned, usual = (nnlab("train", config, "--json").json["test"] for config in (search["best"], "mnist_mlp"))
    assert tuned["accuracy"] > usual["accuracy"], json.dumps(search)
