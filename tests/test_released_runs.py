"""Runs written by each released format version must open, whole, in every later release."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from support import ROOT, nnlab, record_of

from nnlab.runs.record import FORMAT_VERSION
from nnlab.workflows.trained import open_trained

TASKS = ["images", "binary", "multilabel", "regression"]
FIXTURES = {
    1: TASKS,
    2: [*TASKS, "fine_tuned"],
    3: [*TASKS, "fine_tuned", "ensemble", "ngrams", "tokens", "embedded", "forecast", "autoencoder"],
}


@pytest.mark.parametrize(
    ("version", "task"),
    [(version, task) for version in range(1, FORMAT_VERSION + 1) for task in FIXTURES[version]],
)
def test_a_released_run_predicts_evaluates_and_resumes(version, task):
    shutil.copytree(ROOT / f"tests/runs/v{version}", "old")
    run = f"old/{task}"
    lines = nnlab("predict", run, "--test-index", "0-4", "--json").lines
    expected = json.loads(Path(f"{run}.json").read_text())
    assert [line.get("probabilities", line["prediction"]) for line in lines] == [
        pytest.approx(e, 1e-4) for e in expected
    ]
    assert nnlab("evaluate", run, "--json").json["loss"] == pytest.approx(
        record_of(run)["metrics"]["test"]["loss"], 1e-4
    )
    assert nnlab("summary", run, "--json").json["params"] == record_of(run)["params"]
    Path(run, "weights.npz").unlink()
    assert nnlab("resume", run, *["train.epochs=4"] * (task != "fine_tuned"), "--json").json["epochs"] == 4
    assert record_of(run)["format_version"] == FORMAT_VERSION


@pytest.mark.parametrize("task", FIXTURES[2])
def test_a_released_run_exports_a_model_that_gives_its_released_outputs(task):
    shutil.copytree(ROOT / "tests/runs/v2", "old")
    assert nnlab("export", f"old/{task}", "-o", "model.onnx", "--json").json["difference"] < 1e-5
    x = open_trained(f"old/{task}").test_set().x(slice(5)).astype("float32")
    (outputs,) = onnxruntime.InferenceSession("model.onnx").run(["output"], {"input": x})
    names = json.loads(Path("model.onnx.json").read_text())["output"]["names"]
    released = json.loads(Path(f"old/{task}.json").read_text())
    expected = [[one] if task == "regression" else [one[name] for name in names] for one in released]
    np.testing.assert_allclose(outputs, expected, rtol=1e-4)
