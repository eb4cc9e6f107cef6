"""JAX, the GPU's code path, and several workers: real processes on the CPU."""

import json
import os
import platform
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras.src.backend.tensorflow import rnn
from PIL import Image
from support import (
    COMMAND,
    ROOT,
    assert_same_weights,
    dense,
    nnlab,
    nnlab_process,
    probabilities,
    read_csv,
    record_of,
    refusal,
    weights_of,
    write_config,
)  # fmt: skip

from nnlab.backend import load_backend
from nnlab.backend.base import Backend
from nnlab.backend.device import Device
from nnlab.backend.tensorflow import xla_stepper
from nnlab.compute import Compute, Threads
from nnlab.errors import Failure
from nnlab.model.plan import Plan
from nnlab.runs.writer import RunWriter
from nnlab.training import frozen_pass

SMOKE = ROOT / "configs/smoke/cnn.yaml"


@pytest.mark.slow
def test_jax_refuses_the_attention_that_keras_cannot_run_there():
    attention = {"type": "MultiHeadAttention", "num_heads": 1, "key_dim": 4, "value_dim": 2}
    layers = [{"type": "Embedding", "input_dim": 50, "output_dim": 4}, attention, "Flatten", dense(2)]
    done = nnlab_process("train", write_config(layers, "tokens"), "--backend", "jax", status=1)
    assert "model.layers.1: on JAX" in done.err and "epoch 1" not in done.err


@pytest.mark.slow
def test_jax_trains_without_tensorflow_and_runs_cross_backends(digits_run):
    Path("blocked/tensorflow").mkdir(parents=True)
    Path("blocked/tensorflow/__init__.py").write_text("raise SystemExit('TensorFlow was imported')")
    blocked = {"env": os.environ | {"PYTHONPATH": f"blocked{os.pathsep}{ROOT}"}}
    result = nnlab_process("train", SMOKE, "--backend", "jax", "--out", "run", "--json", **blocked).json
    assert (result["backend"], result["test"]["accuracy"] > 0.72) == ("jax", True)
    assert list(Path(os.environ["NNLAB_CACHE"], "jax").glob("*steps*"))
    np.save("x.npy", x := np.random.default_rng(0).integers(0, 256, (4, 28, 28, 1), "uint8"))
    ours = probabilities(nnlab("predict", "run", "x.npy", "--json"))
    np.testing.assert_allclose(keras.saving.load_model("run/model.keras")(x), ours, atol=1e-5)

    # Unfinished, it has no ONNX copy, so each backend must run the other's weights itself.
    shutil.copytree(digits_run, "other")
    expected = record_of("other")["metrics"]["test"]["loss"]
    with RunWriter.open(Path("other"), 0) as writer:
        writer.update(status="interrupted", checksums={})
    assert nnlab_process("evaluate", "other", "--backend", "jax", "--json", **blocked).json["loss"] == pytest.approx(
        expected, 1e-4
    )
    assert nnlab("resume", "run", "train.epochs=5", "--backend", "tensorflow", "--json").json["test"]["accuracy"] > 0.72


@pytest.fixture
def stand_in_gpu(monkeypatch):
    monkeypatch.setattr(Backend, "select_device", lambda *_: Device("gpu", "a stand-in", has_bfloat16=True))


@pytest.mark.slow
def test_the_gpus_code_path_trains_a_whole_run(stand_in_gpu):
    result = nnlab("train", SMOKE, "train.precision=mixed", "--json")
    assert "Training on a stand-in in bfloat16" in result.err
    assert result.json["test"]["accuracy"] > 0.72


FEW_DIGITS = {"source": "mnist_sample", "limit": 300, "validation": 0.05}


@pytest.mark.parametrize("kind", ["LSTM", "GRU"])
@pytest.mark.slow
def test_recurrent_layers_train_under_xla_where_keras_would_choose_cudnn(kind, stand_in_gpu, monkeypatch):
    monkeypatch.setattr(rnn, "_is_gpu_available", lambda: True)
    layers = [
        {"type": "Reshape", "target_shape": [28, 28]},
        {"type": kind, "units": 16, "name": "rnn"},
        dense(10),
    ]
    recipe = {"epochs": 3, "optimizer": {"type": "Adam", "learning_rate": 0.02}}
    nnlab("train", write_config(layers, FEW_DIGITS, recipe), "--out", "run")
    assert float(read_csv("run/history.csv")[-1]["loss"]) < 2
    # The saved model is free to use cuDNN.
    assert keras.saving.load_model("run/model.keras").get_layer("rnn").use_cudnn == "auto"


@pytest.mark.slow
def test_apples_gpus_take_the_same_steps_without_xla(stand_in_gpu, monkeypatch):
    config = write_config([dense(16, "relu"), dense(10)], FEW_DIGITS, {"epochs": 2, "optimizer": "SGD"})
    compiled, function = [], tf.function

    def spy(python_function, **options):
        compiled.append(options.get("jit_compile"))
        return function(python_function, **options)

    monkeypatch.setattr(xla_stepper, "tf", SimpleNamespace(**vars(tf) | {"function": spy}))
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind=None: ["a GPU"])
    for system, uses_xla in (("Linux", True), ("Darwin", False)):
        monkeypatch.setattr(platform, "system", lambda system=system: system)
        compiled.clear()
        nnlab("train", config, "--out", system)
        assert set(compiled) == {uses_xla}
    for name, weight in weights_of("Linux").items():
        np.testing.assert_allclose(weights_of("Darwin")[name], weight, atol=1e-5, err_msg=name)


@pytest.mark.slow
def test_a_gpus_frozen_pass_runs_one_batch_at_a_time_in_full_float32(stand_in_gpu, tmp_path, monkeypatch):
    uses_tf32 = tf.config.experimental.tensor_float_32_execution_enabled
    forward, train = Backend.forward, xla_stepper.XlaStepper.train
    running, seen, errors, in_training, layers = [], [], [], set(), []

    def watched_forward(backend, network, nodes):
        function = forward(backend, network, nodes)
        if nodes[-1].shape != (30,):  # This is the finished model.
            return function
        kernel, bias = network.weights().values()
        layers.append(network.layers[nodes[-1].path])

        def watched(x):
            running.append(x)
            time.sleep(0.02)
            seen.append((len(running), uses_tf32()))
            errors.append(np.abs((y := function(x)) - (x.reshape(len(x), -1) / 255 @ kernel + bias)).max())
            running.pop()
            return y

        return watched

    def watched_train(*arguments):
        in_training.add((uses_tf32(), layers[0].compute_dtype))
        return train(*arguments)

    monkeypatch.setattr(xla_stepper.XlaStepper, "train", watched_train)
    monkeypatch.setenv("NNLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(Backend, "forward", watched_forward)
    monkeypatch.setattr(frozen_pass, "thread_budget", lambda: 4)
    monkeypatch.setattr(Plan, "inference_batch_size", 64)
    tf.config.experimental.enable_tensor_float_32_execution(True)
    recipe = {"epochs": 1, "precision": "mixed"}
    nnlab("train", write_config(["Flatten", dense(30, trainable=False), dense(10)], FEW_DIGITS, recipe))
    assert (len(seen) > 4, set(seen), max(errors) < 1e-4) == (True, {(1, False)}, True)
    assert in_training == {(True, "bfloat16")}


def test_running_out_of_memory_suggests_a_batch_size():
    with (
        pytest.raises(Failure, match=r"train\.batch_size=256"),
        load_backend().start_alone(Compute(), Threads()).training(512),
    ):
        tf.ones((2**24, 2**24))


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in for nvidia-smi is a shell script")
@pytest.mark.skipif(bool(tf.config.list_physical_devices("GPU")), reason="this machine has a GPU")
@pytest.mark.parametrize(
    ("script", "hidden", "reason"),
    [
        (None, None, "no NVIDIA driver"),
        ("exit 9", None, "reports no working GPU"),
        ("echo NVIDIA T4", "", "CUDA_VISIBLE_DEVICES= hides the NVIDIA T4"),
        ("echo NVIDIA T4", None, "the NVIDIA T4 is there, but"),
    ],
)
def test_devices_says_why_a_gpu_is_unusable(script, hidden, reason, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if hidden is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", hidden)
    if script:
        Path("nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
        Path("nvidia-smi").chmod(0o755)
    assert reason in nnlab("devices", "--json").json["why_no_gpu"]


def start_workers(*commands, timeout=60):
    """One process for each command that is not None, the chief's first."""
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in commands]
    cluster = {"worker": [f"127.0.0.1:{one.getsockname()[1]}" for one in sockets]}
    for one in sockets:
        one.close()
    return [
        subprocess.Popen(
            [*COMMAND, *map(str, command)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
            env=os.environ | {
                "TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}),
                "NNLAB_WORKER_TIMEOUT": str(timeout),
            },
        )
        for index, command in enumerate(commands)
        if command
    ]  # fmt: skip


def ended(workers, status):
    said = [worker.communicate(timeout=60)[1] for worker in workers]
    assert [worker.returncode for worker in workers] == [status] * len(workers), said
    assert not any("Traceback" in text for text in said)
    return said


@pytest.fixture
def config():
    layers = [dense(16, use_bias=False), "BatchNormalization", "ReLU", {"type": "Dropout", "rate": 0.2}, dense(10)]
    recipe = {"epochs": 2, "batch_size": 16, "optimizer": {"type": "SGD", "momentum": 0.9}, "augment": {"shift": 1}}
    return write_config(layers, {"source": "mnist_sample", "limit": 39, "validation": 0.05}, recipe)


@pytest.mark.slow
def test_two_workers_reach_the_single_processs_weights(config):
    ended(start_workers(["train", config, "--out", "pair"], ["train", config]), 0)
    assert not Path("runs").exists()
    nnlab("train", config, "--out", "alone")
    for name, weight in weights_of("alone").items():
        np.testing.assert_allclose(weights_of("pair")[name], weight, rtol=1e-4, atol=1e-6, err_msg=name)
    for ours, theirs in zip(read_csv("pair/history.csv"), read_csv("alone/history.csv"), strict=True):
        assert [float(ours[key]) for key in ("loss", "val_loss")] == pytest.approx(
            [float(theirs[key]) for key in ("loss", "val_loss")], 1e-4
        )


def test_both_stages_run_on_jax_and_on_two_workers(everything):
    frozen = {"type": "Conv2D", "filters": 8, "kernel_size": 5, "activation": "relu", "trainable": False}
    layers = [frozen, "MaxPooling2D", frozen, "MaxPooling2D", "Flatten", "BatchNormalization", dense(10)]
    recipe = {"epochs": 1, "optimizer": "SGD", "fine_tune": {"blocks": 1, "epochs": 1, "learning_rate": 0.01}}
    config = write_config(layers, {"source": "mnist_sample", "limit": 100, "validation": 0.05}, recipe)
    assert nnlab("train", config, "--out", "alone", "--json").json["best_epoch"] == 2
    ended(start_workers(["train", config, "--out", "pair"], ["train", config]), 0)
    for name, weight in weights_of("alone").items():
        np.testing.assert_allclose(weights_of("pair")[name], weight, rtol=1e-3, atol=1e-5, err_msg=name)

    assert nnlab_process("train", config, "--backend", "jax", "--json").json["best_epoch"] == 2
    for backend in ("jax", "tensorflow"):
        nnlab_process(
            "predict", "alone", "--test-index", "0", "--grad-cam", "--plot", f"{backend}.png", "--backend", backend
        )
    np.testing.assert_allclose(*(np.array(Image.open(f"{name}.png"), int) for name in ("jax", "tensorflow")), atol=1)


def test_a_lost_worker_ends_the_job_and_resume_continues_it(config, everything):
    train = ["train", config, "data.limit=400", "train.epochs=8"]
    chief, other = start_workers([*train, "--out", "run"], train, timeout=10)
    assert any("epoch 3/" in line for line in chief.stderr)
    other.kill()
    other.communicate()
    assert "A worker was lost" in ended([chief], 1)[0]
    assert "Resuming at step" in ended(start_workers(["resume", "run"], train), 0)[0]
    ended(start_workers([*train, "--out", "undisturbed"], train), 0)
    assert_same_weights("run", "undisturbed")


def test_workers_that_differ_are_refused(config, everything):
    workers = start_workers(["train", config], ["train", config, "train.batch_size=8", "data.limit=30"])
    assert all("The config and data on 127.0.0.1" in said for said in ended(workers, 2))


def test_a_worker_that_never_comes(config, everything):
    assert "did not all join" in ended(start_workers(["train", config], None, timeout=3), 1)[0]


def test_a_malformed_cluster(monkeypatch):
    monkeypatch.setenv("TF_CONFIG", '{"cluster": {"worker": ["a:1"]}, "task": {"type": "worker", "index": 1}}')
    assert "TF_CONFIG must list" in refusal("train", "softmax_toy")
