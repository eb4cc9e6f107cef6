import subprocess
import sys
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from hypothesis import assume, given, settings
from stacks import EXAMPLES, MASKED_STACKS, parse_layer, stacks, tokens
from support import dense, nnlab, probabilities, record_of, write_config

from nnlab.backend.network import build_network
from nnlab.model.layers.base import ActivationName
from nnlab.model.onnx import graph as onnx_graph
from nnlab.model.onnx.builder import OPERATORS
from nnlab.model.onnx.runtime import onnx_function
from nnlab.model.plan import make_plan


def compare(shape, layers):
    plan = make_plan([*layers, parse_layer("Flatten")], shape)
    network, random = build_network(plan), np.random.default_rng(0)
    weights = {
        name: random.uniform(0.5, 1.5, array.shape) if "variance" in name else random.normal(0, 0.4, array.shape)
        for name, array in network.weights().items()
    }
    network.set_weights(weights)
    x = tokens(random, (3, *shape)) if layers[0].looks_up else random.normal(size=(3, *shape))
    ours, theirs = onnx_function(onnx_graph.logits_graph(plan, None, network.weights()))(x), network.predict(x)
    assert ours.shape == theirs.shape
    assert abs(ours - theirs).max() <= 1e-5 * max(abs(theirs).max(), 1)


@pytest.mark.parametrize(("shape", "layer"), EXAMPLES, ids=[layer["type"] for _, layer in EXAMPLES])
def test_every_layer(shape, layer):
    compare(shape, [parse_layer(layer)])


@pytest.mark.parametrize("layers", MASKED_STACKS.values(), ids=MASKED_STACKS)
def test_masked_padding(layers):
    compare((9,), list(map(parse_layer, layers)))


@pytest.mark.parametrize("name", get_args(ActivationName))
def test_every_activation(name):
    compare((5, 5, 2), [parse_layer({"type": "Conv2D", "filters": 3, "kernel_size": 2, "activation": name})])


@settings(max_examples=40)
@given(stacks())
def test_random_stacks(stack):
    assume(not any(layer.looks_up for layer in stack[1][1:]))
    compare(*stack)


def test_predicting_never_imports_tensorflow(digits_run):
    script = f"import sys; from nnlab.cli.main import main; print(main(['evaluate', '{digits_run}']), *sys.modules)"
    status, *loaded = (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.splitlines()[-1].split()
    )
    assert (status, "onnxruntime" in loaded) == ("0", True)
    assert not {"tensorflow", "keras", "matplotlib", "polars", "onnx"} & set(loaded)


def test_a_model_that_does_not_convert_predicts_through_keras():
    layers = [
        {"type": "Reshape", "target_shape": [2, 1]},
        {"type": "GRU", "units": 2, "activation": "linear"},
        dense(3),
    ]
    result = nnlab("train", write_config(layers, "blobs", {"epochs": 1}), "--out", "run", "--json")
    assert "No ONNX copy is kept (model.layers.1 (GRU)" in result.err
    assert nnlab("evaluate", "run", "--json").json["loss"] == pytest.approx(result.json["test"]["loss"])


def test_a_copy_that_disagrees_is_not_kept(monkeypatch):
    right = probabilities(
        nnlab("predict", nnlab("train", "xor_mlp", "--json").json["run"], "--test-index", "0-3", "--json")
    )
    monkeypatch.setitem(OPERATORS, "tanh", "Softsign")
    assert "its outputs differ from Keras's" in nnlab("train", "xor_mlp", "--out", "run").err
    assert not Path("run/model.onnx").exists()
    assert list(record_of("run")["checksums"]) == ["weights.npz", "model.keras"]
    np.testing.assert_allclose(
        probabilities(nnlab("predict", "run", "--test-index", "0-3", "--json")), right, atol=1e-6
    )
