"""The Python interface gives what the commands give, and leaves its host as it found it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import polars as pl
import pytest
import support
from nbclient import NotebookClient
from PIL import Image
from sklearn import datasets
from support import ROOT, assert_same_weights, read_csv, sample

import nnlab
from nnlab.errors import InputError

QUICK = ["train.epochs=5"]


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    size = random.normal(size=200)
    return pd.DataFrame(
        {
            "size": size.astype("float32").round(2),
            "count": pd.array([None, *random.integers(0, 9, 199)], "Int64"),
            "colour": pd.Categorical(random.choice(["red", "blue", None], 200)),
            "born": pd.Timestamp("1960-01-01") + pd.to_timedelta(random.integers(0, 15_000, 200), "D"),
            "is_member": random.random(200) < 0.5,
            "sold": size + random.normal(0, 0.3, 200) > 0,
        },
        index=random.permutation(200) + 1000,
    )


def test_a_frame_trains_and_predicts_exactly_as_its_csv_does(frame):
    frame.to_csv("t.csv", index=False)
    support.nnlab("init", "t.csv", "--target", "sold")
    support.nnlab("train", "t.yaml", *QUICK, "--out", "by_command")
    support.nnlab("predict", "by_command", "t.csv", "-o", "p.csv")
    run = nnlab.fit(frame, target="sold", overrides=QUICK)
    assert_same_weights(run.path, "by_command")

    expected, predicted = pd.read_csv("p.csv"), run.predict(frame.drop(columns="sold"))
    assert list(predicted.columns) == list(expected.columns)
    assert predicted.index.equals(frame.index)
    assert predicted["prediction"].tolist() == expected["prediction"].tolist()
    assert (predicted["prediction"] == frame["sold"]).mean() > 0.6
    for data in (pl.read_csv("t.csv", try_parse_dates=True), Path("t.csv"), frame.to_dict("records")):
        own = nnlab.load(run.path).predict(data)
        assert isinstance(own, pl.DataFrame)
        np.testing.assert_allclose(own["confidence"], expected["confidence"], atol=1e-5)
    assert run.predict(frame.iloc[7])["confidence"][0] == pytest.approx(expected["confidence"][7], abs=1e-5)
    outputs = run.keras_model()(run.features(frame))
    np.testing.assert_allclose(np.max(outputs, axis=1), expected["confidence"], atol=1e-5)

    by_command = support.nnlab("evaluate", "by_command", "t.csv", "--json").json
    assert run.evaluate(frame) == run.evaluate(frame.drop(columns="sold"), frame["sold"]) == by_command
    assert run.evaluate()["loss"] == pytest.approx(run.metrics["test"]["loss"])


@pytest.mark.slow
def test_a_row_of_missing_values_keeps_its_place_and_a_skipped_row_its_index(frame):
    run = nnlab.fit(frame[["size"]], frame["sold"], overrides=QUICK, test=0.5)
    new = pd.DataFrame({"size": [1.0, None, "oops", -1.0]}, index=list("abcd"))
    assert run.metrics["test"]["examples"] == 100
    assert list(run.predict(new, skip_bad=True).index) == ["a", "b", "d"]
    with pytest.raises(InputError, match='row 3: "size" is "oops"'):
        run.predict(new)


@pytest.mark.slow
def test_arrays_train_predict_and_can_be_extended():
    x, y = datasets.load_diabetes(return_X_y=True)
    run = nnlab.fit(x, y, task="regression", overrides={"train.epochs": 3, "train.early_stopping": False})
    np.save("x.npy", x)
    support.nnlab("predict", run.path, "x.npy", "-o", "p.csv")
    assert run.predict(x)["prediction"].to_list() == [float(row["prediction"]) for row in read_csv("p.csv")]
    assert "4 epochs" in repr(run.resume("train.epochs=4"))
    assert run.evaluate(x, y, include_training=True)["examples"] == len(y)
    with pytest.raises(InputError, match="need their targets"):
        run.evaluate(x)


def test_images_in_memory_are_read_as_their_files_are(digits_run):
    x, y = sample()
    images = [Image.fromarray(255 - pixels).resize((90, 90)).convert("RGB") for pixels in x[::20]]
    for index, image in enumerate(images):
        image.save(f"{index}.png")
    run = nnlab.load(digits_run)
    predicted = run.predict(images)
    assert predicted.drop("id").equals(run.predict([f"{index}.png" for index in range(50)]).drop("id"))
    assert run.evaluate(images, y[::20])["accuracy"] == (predicted["prediction"].to_numpy() == y[::20]).mean() > 0.8
    own = nnlab.fit(images, y[::20], backbone="none", overrides=["train.epochs=1"])
    assert own.predict(images[0]).columns[-2:] == ["prob_9", "notes"]


def test_a_summary_shows_itself():
    summary = nnlab.summary("mnist_mlp", {"model.layers.0.units": 10})
    assert (summary.params, summary.ok) == (7960, True)
    assert "784·10 + 10 = 7,850" in repr(summary)
    assert "784·10 + 10 = 7,850</td>" in summary._repr_html_()


def in_a_new_process(script, **variables):
    unset = ("KERAS_BACKEND", "TF_CPP_MIN_LOG_LEVEL", "TF_ENABLE_ONEDNN_OPTS")
    environment = {name: value for name, value in os.environ.items() if name not in unset} | variables
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.slow
def test_importing_nnlab_loads_nothing_and_fitting_needs_no_pandas():
    script = """
import sys, nnlab
assert not {"numpy", "pydantic", "click"} & set(sys.modules)
sys.modules["pandas"] = None
run = nnlab.fit({"a": list(range(9)) * 9, "y": list(range(0, 18, 2)) * 9}, target="y", task="regression")
print(run.predict({"a": 4})["prediction"][0])
"""
    assert in_a_new_process(script) == pytest.approx(8, abs=0.5)


@pytest.mark.slow
def test_the_host_is_left_as_it_was_and_its_settings_do_not_change_the_run():
    script = """
import json, logging, os, random, signal, sys
import keras, matplotlib, numpy as np, tensorflow as tf, nnlab
from PIL import Image
keras.mixed_precision.set_global_policy("mixed_float16")
keras.config.set_image_data_format("channels_first")
def state():
    threads = tf.config.threading
    return list(map(repr, [
        threads.get_intra_op_parallelism_threads(), threads.get_inter_op_parallelism_threads(), random.getstate(),
        tf.config.get_visible_devices(), tf.config.experimental.tensor_float_32_execution_enabled(),
        [item for item in os.environ.items() if item[0].startswith(("TF_", "KERAS", "XLA", "CUDA", "MPL"))],
        np.random.get_state(), dict.copy(matplotlib.rcParams), sys.meta_path, signal.getsignal(signal.SIGINT),
        keras.mixed_precision.global_policy(), keras.config.image_data_format(), Image.MAX_IMAGE_PIXELS,
        logging.getLogger("tensorflow").level,
    ]))
before = state()
run = nnlab.train("fashion_cnn", ["data.source=fashion_mnist_sample", "data.limit=300", "train.epochs=1"], device="cpu")
run.keras_model(), run.export(), nnlab.summary("xor_mlp")
assert state() == before, [(old, new) for old, new in zip(before, state()) if old != new]
print(run.metrics["test"]["loss"])
"""
    settings = ["data.source=fashion_mnist_sample", "data.limit=300", "train.epochs=1"]
    assert in_a_new_process(script) == pytest.approx(nnlab.train("fashion_cnn", settings).metrics["test"]["loss"], 1e-3)


@pytest.mark.slow
def test_a_host_whose_keras_runs_on_jax_trains_with_it():
    script = "import keras, nnlab; print(nnlab.train('softmax_toy').metrics['test']['accuracy'])"
    assert in_a_new_process(script, KERAS_BACKEND="jax") > 0.9


@pytest.mark.slow
def test_the_example_notebook_runs_in_a_real_kernel_and_an_interrupt_saves():
    notebook = nbformat.read(ROOT / "examples/quickstart.ipynb", 4)
    interrupted = """
import _thread, pathlib, threading, time
def press_stop():
    while not pathlib.Path("stopped/checkpoint.npz").exists():
        time.sleep(0.05)
    _thread.interrupt_main()
threading.Thread(target=press_stop).start()
nnlab.train("softmax_toy", ["train.epochs=1000000"], out="stopped")
"""
    notebook.cells.append(nbformat.v4.new_code_cell(interrupted, metadata={"tags": ["raises-exception"]}))
    NotebookClient(notebook, timeout=300).execute()
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    fitted = next(cell for cell in cells if "nnlab.fit" in cell.source)
    progress, result = (output.data["text/html"] for output in fitted.outputs if "data" in output)
    assert "examples: " in progress
    assert [output.output_type for output in fitted.outputs] == ["display_data", "execute_result"]
    assert all(part in result for part in ("<table>", "data:image/png", "95% interval"))
    assert cells[-1].outputs[-1].traceback[0].endswith("nnlab.load('stopped').resume()")
    assert "unfinished" in repr(nnlab.load("stopped"))
    assert nnlab.load("stopped").evaluate()["accuracy"] > 0.3
