from typing import get_args

import numpy as np
import pytest
from support import dense, nnlab, weights_of, write_config

from nnlab.model.layers.base import STEP_ACTIVATIONS, ActivationName
from nnlab.teaching import backprop

SMOOTH = [name for name in get_args(ActivationName) if name not in STEP_ACTIVATIONS]


@pytest.mark.parametrize("activation", SMOOTH)
@pytest.mark.parametrize("loss", ["mse", "cross_entropy"])
def test_agrees_with_tensorflow_on_random_networks(activation, loss):
    for seed, last in enumerate(["softmax", "sigmoid"]):
        random = np.random.default_rng([seed, SMOOTH.index(activation)])
        inputs, *hidden = random.integers(2, 6, random.integers(2, 5)).tolist()
        layers = [
            dense(units, activation, bias_initializer={"type": "RandomNormal", "stddev": 0.5}) for units in hidden
        ]
        config = write_config([*layers, dense(3, last)], None, {"loss": loss, "seed": seed}, input=[inputs])
        typed = ",".join(map(str, random.normal(0, 2, inputs)))
        result = nnlab("trace", config, f"--input={typed}", "--target", "0,1,0", "--json").json
        assert result["loss_name"] == loss.replace("mse", "energy")
        assert result["max_difference"] < 1e-5
        assert np.any(result["layers"][-1]["bias_gradient"])


def test_a_case_worked_by_hand():
    # s = 0.5·2 − 1 = 0, so y = 0.5 and f′ = 0.25; the output is 3·0.5 = 1.5, and e = 2.5 − 1.5 = 1.
    layers = [dense(1, "sigmoid", weights={"kernel": [0.5], "bias": -1}), dense(1, weights={"kernel": [3], "bias": 0})]
    config = write_config(layers, None, {"optimizer": {"type": "SGD", "learning_rate": 0.1}}, input=[1])
    shown = nnlab("trace", config, "--input", 2, "--target", 2.5).out
    for line in ("s1 = 0.5·2 + (−1) = 0", "E = ½ Σ e² = 0.5", "δ1 = f′(s1)·Σ w·δ = 0.25·(3·1) = 0.75"):
        assert line in shown
    assert ["0", "1→1", "0.5", "0.75", "2", "−1.5", "0.15", "0.65"] in [line.split() for line in shown.splitlines()]


def test_the_traced_update_is_the_one_that_training_makes():
    np.savez("one.npz", x=[[1.0, 2.0], [1.0, 2.0]], y=[[0, 1], [0, 1]])
    layers = [
        dense(3, weights={"kernel": [[1, -1, 0.5], [0, 0.2, -0.3]], "bias": [0, 0, 0]}),
        "LeakyReLU",
        dense(2, "sigmoid"),
    ]
    recipe = {"optimizer": {"type": "SGD", "learning_rate": 0.3}, "epochs": 1, "loss": "mse"}
    config = write_config(layers, {"source": "one.npz", "test": 0, "task": "multilabel"}, recipe)
    nnlab("train", config, "--out", "run")
    for layer in nnlab("trace", config, "--json").json["layers"]:
        np.testing.assert_allclose(layer["updated_kernel"], weights_of("run")[f"{layer['path']}.kernel"], atol=1e-6)


def test_the_check_can_fail(monkeypatch):
    monkeypatch.setitem(backprop.ACTIVATIONS, "tanh", (np.tanh, np.ones_like))
    assert "✗" in nnlab("trace", "xor_mlp", "--input", "1,1", "--target", 0, status=1).out


def test_norms_show_a_vanishing_gradient_and_dead_relus(digits_run):
    deep = write_config([dense(20, "sigmoid")] * 10 + [dense(3)], "blobs")
    assert "The gradient vanishes" in nnlab("trace", deep).out
    dead = write_config([dense(50, "relu", bias_initializer={"type": "Constant", "value": -9}), dense(3)], "blobs")
    assert "100% of layer 0's ReLUs are dead" in nnlab("trace", dead).out
    norms = nnlab("trace", digits_run, "--json").json["norms"]
    own = [array for name, array in weights_of(digits_run).items() if name.startswith("layers.0")]
    assert norms[0]["weights"] == pytest.approx(np.linalg.norm(np.concatenate([array.ravel() for array in own])))
