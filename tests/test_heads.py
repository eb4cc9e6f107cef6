"""Every head keeps one contract: its outputs and losses are the same, whatever computes them."""

from collections.abc import Callable
from dataclasses import dataclass

import keras
import numpy as np
import onnxruntime
import pytest
from stacks import parse_layer
from support import concrete_subclasses, dense

from nnlab.backend.network import build_network
from nnlab.config.recipe import Recipe
from nnlab.model.onnx.graph import output_graph
from nnlab.model.operations import ArrayOperations
from nnlab.model.plan import make_plan
from nnlab.preprocessing.encoders.arrays import ArrayEncoder
from nnlab.preprocessing.heads.base import Head
from nnlab.preprocessing.heads.reconstruction import ReconstructionHead
from nnlab.preprocessing.preprocessor import HEADS, Preprocessor

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(20, 4)).astype(np.float32)
X[0] = 0  # Its first logit is exactly 0, where a step must not fire.
KERNEL, BIAS = RANDOM.normal(size=(4, 3)).astype(np.float32), np.float32([0, 0.5, -1])
THREE, TWO, LABELS = np.arange(20) % 3, np.arange(20) % 2, RANDOM.integers(0, 2, (20, 3)) * 1.0
AMOUNTS = RANDOM.normal([100, -3], [20, 0.5], (20, 2))
MEAN, STD = AMOUNTS.mean(axis=0), AMOUNTS.std(axis=0)
SIZES = np.abs(AMOUNTS)
ROOT_MEAN_SQUARE = np.sqrt((SIZES**2).mean(axis=0))


def softmax(z):
    return np.exp(z) / np.exp(z).sum(axis=1, keepdims=True)


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def both_classes(second):
    return np.hstack([1 - second, second])


def log_loss(outputs, y):
    return -np.log(outputs[np.arange(len(y)), y])


def label_log_loss(outputs, y):
    return -np.log(np.where(y, outputs, 1 - outputs)).mean(axis=1)


def is_wrong(outputs, y):
    return outputs[:, 1] != y


def huber(outputs, y):
    size = np.abs(outputs - y) / STD
    return (np.minimum(size, 1) * (size - np.minimum(size, 1) / 2)).mean(axis=1)


@dataclass(frozen=True)
class Case:
    task: str
    last: dict
    y: np.ndarray
    outputs: Callable
    """This takes the last Dense layer's sums."""
    losses: Callable
    """This takes the outputs and `y`."""
    loss: str | None = None
    standardize: bool = True

    def plan_and_head(self):
        plan = make_plan([parse_layer(self.last)], (4,))
        names = tuple("abc"[: self.y.shape[1] if self.y.ndim == 2 else self.y.max() + 1])
        target = HEADS[self.task].fit_target(names, self.y, self.last["activation"], self.standardize)
        preprocessor = Preprocessor(inputs=ArrayEncoder(shape=(4,)), model_shape=(4,), target=target)
        return plan, preprocessor.head_for(plan, Recipe.model_validate({"loss": self.loss}), "the test")


CASES = {
    "softmax": Case("classification", dense(3, "softmax"), THREE, softmax, log_loss),
    "softmax left out": Case("classification", dense(3), THREE, softmax, log_loss),
    "one sigmoid unit": Case("classification", dense(1, "sigmoid"), TWO, lambda z: both_classes(sigmoid(z)), log_loss),
    "sigmoids and mse": Case(
        "classification", dense(3, "sigmoid"), THREE, sigmoid, lambda p, y: ((p - np.eye(3)[y]) ** 2).mean(1), "mse"
    ),
    "several labels": Case("multilabel", dense(3, "sigmoid"), LABELS, sigmoid, label_log_loss),
    "amounts as they are": Case(
        "regression", dense(2), AMOUNTS, lambda z: z, lambda p, y: ((p - y) ** 2).mean(1), standardize=False
    ),
    "scaled amounts": Case(
        "regression", dense(2), AMOUNTS, lambda z: z * STD + MEAN, lambda p, y: (((p - y) / STD) ** 2).mean(1)
    ),
    "scaled amounts and huber": Case("regression", dense(2), AMOUNTS, lambda z: z * STD + MEAN, huber, "huber"),
    "positive amounts and mae": Case(
        "regression",
        dense(2, "relu"),
        SIZES,
        lambda z: z.clip(0) * ROOT_MEAN_SQUARE,
        lambda p, y: (np.abs(p - y) / ROOT_MEAN_SQUARE).mean(1),
        "mae",
    ),
    "a forecast with gaps": Case(
        "forecast",
        dense(2),
        np.where(AMOUNTS > 110, np.nan, AMOUNTS),
        lambda z: z,
        lambda p, y: np.nansum(abs(p - y), 1) / 2,
    ),
    "heaviside": Case("classification", dense(1, "heaviside"), TWO, lambda z: both_classes(1.0 * (z > 0)), is_wrong),
    "sign": Case("classification", dense(1, "sign"), TWO, lambda z: both_classes(1.0 * (z > 0)), is_wrong),
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_head_keeps_the_contract(case):
    plan, head = case.plan_and_head()
    kernel, bias = KERNEL[:, : case.last["units"]], BIAS[: case.last["units"]]
    network = build_network(plan, head=head)
    network.set_weights({"layers.0.kernel": kernel, "layers.0.bias": bias})
    sums = X.astype(np.float64) @ kernel + bias
    logits = sums.clip(0) if case.last["activation"] == "relu" else sums  # A ReLU is the network's, not the head's.
    tensor = keras.ops.array(logits, "float32")

    expected = case.outputs(sums)
    graph = output_graph(plan, None, network.weights(), head.outputs, head.output_shape(plan))
    outputs = {
        "NumPy": head.outputs(logits),
        "plain Keras": head.from_keras_output(np.asarray(network.model(X))),
        "keras.ops": head.outputs(tensor, ArrayOperations(keras.ops)),
        "ONNX": onnxruntime.InferenceSession(graph).run(["output"], {"input": X})[0],
    }
    for name, values in outputs.items():
        assert tuple(values.shape) == (len(X), len(head.target.names)), name
        np.testing.assert_allclose(values, expected, rtol=1e-5, atol=1e-6, err_msg=name)

    targets = head.network_targets(case.y)
    losses = {
        "NumPy": head.example_losses(logits, targets),
        "keras.ops": head.example_losses(tensor, keras.ops.array(targets), keras.ops),
    }
    for name, values in losses.items():
        assert tuple(values.shape) == (len(X),), name
        np.testing.assert_allclose(values, case.losses(expected, case.y), rtol=1e-5, atol=1e-6, err_msg=name)


def test_every_head_has_a_case():
    apart = {ReconstructionHead}  # Its outputs have the shape of its input; see test_autoencoders.py.
    assert {type(case.plan_and_head()[1]) for case in CASES.values()} == concrete_subclasses(Head) - apart
