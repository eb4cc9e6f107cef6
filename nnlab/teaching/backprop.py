"""This module backpropagates one example through dense layers by hand, in NumPy and in a textbook's terms.

s is a unit's weighted sum, y = f(s) its output, e = target − y the error signal, and δ = −∂loss/∂s the delta error.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

Function = Callable[[np.ndarray], np.ndarray]

_SELU_SCALE, _SELU_ALPHA = 1.05070098, 1.67326324


def _sigmoid(s: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(-np.logaddexp(0, -s)))


def _normal_cdf(s: np.ndarray) -> np.ndarray:
    return np.array([(1 + math.erf(value / math.sqrt(2))) / 2 for value in s])


def _elu(scale: float, alpha: float) -> tuple[Function, Function]:
    return (
        lambda s: scale * np.where(s > 0, s, alpha * np.expm1(s.clip(max=0))),
        lambda s: scale * np.where(s > 0, 1, alpha * np.exp(s.clip(max=0))),
    )


def leaky(slope: float) -> tuple[Function, Function]:
    return lambda s: np.where(s > 0, s, slope * s), lambda s: np.where(s > 0, 1, slope)


ACTIVATIONS: dict[str, tuple[Function, Function | None]] = {
    "linear": (lambda s: s, np.ones_like),
    "relu": (lambda s: s.clip(0), lambda s: 1.0 * (s > 0)),
    "relu6": (lambda s: s.clip(0, 6), lambda s: 1.0 * ((s > 0) & (s < 6))),
    "leaky_relu": leaky(0.2),
    "sigmoid": (_sigmoid, lambda s: _sigmoid(s) * _sigmoid(-s)),
    "tanh": (np.tanh, lambda s: 1 - np.tanh(s) ** 2),
    "softplus": (lambda s: np.logaddexp(0, s), _sigmoid),
    "softsign": (lambda s: s / (1 + abs(s)), lambda s: 1 / (1 + abs(s)) ** 2),
    "elu": _elu(1, 1),
    "selu": _elu(_SELU_SCALE, _SELU_ALPHA),
    "gelu": (lambda s: s * _normal_cdf(s), lambda s: _normal_cdf(s) + s * np.exp(-(s**2) / 2) / math.sqrt(2 * math.pi)),
    "silu": (lambda s: s * _sigmoid(s), lambda s: _sigmoid(s) * (1 + s * _sigmoid(-s))),
    # Softmax has no slope of its own for each unit, and a step has none at all.
    "softmax": (lambda s: np.exp(s - np.logaddexp.reduce(s)), None),
    "heaviside": (lambda s: 1.0 * (s > 0), None),
    "sign": (np.sign, None),
}


@dataclass
class DenseLayer:
    """A dense layer starts with its weights and activation; `forward` and `backward` fill in the rest."""

    key: str
    kernel: np.ndarray
    bias: np.ndarray | None
    activation: str
    functions: tuple[Function, Function | None]
    inputs: np.ndarray = field(init=False)
    sums: np.ndarray = field(init=False)
    outputs: np.ndarray = field(init=False)
    errors: np.ndarray = field(init=False)
    """These are e in the output layer, and Σ w δ over the layer above in a hidden one."""
    slopes: np.ndarray | None = None
    deltas: np.ndarray | None = None

    def gradients(self) -> dict[str, np.ndarray]:
        assert self.deltas is not None
        kernel = {f"{self.key}.kernel": -np.outer(self.inputs, self.deltas)}
        return kernel if self.bias is None else kernel | {f"{self.key}.bias": -self.deltas}


def forward(layers: Sequence[DenseLayer], x: np.ndarray) -> None:
    for layer in layers:
        layer.inputs = x
        layer.sums = x @ layer.kernel + (0 if layer.bias is None else layer.bias)
        layer.outputs = x = layer.functions[0](layer.sums)


def _through_activation(layer: DenseLayer) -> np.ndarray:
    if layer.activation == "softmax":
        return np.asarray(layer.outputs * (layer.errors - layer.errors @ layer.outputs))
    assert layer.functions[1] is not None
    layer.slopes = layer.functions[1](layer.sums)
    return np.asarray(layer.errors * layer.slopes)


def backward(layers: Sequence[DenseLayer], target: np.ndarray, loss: str) -> float:
    """Returns the loss: the cross-entropy, or otherwise the error energy ½ Σ e²."""
    last = layers[-1]
    last.errors = target - (last.sums > 0 if loss == "perceptron" else last.outputs)
    value = float(last.errors @ last.errors / 2)
    if loss == "cross_entropy":
        is_softmax = last.activation == "softmax"
        normalizer = target * np.logaddexp.reduce(last.sums) if is_softmax else np.logaddexp(0, last.sums)
        value = float((normalizer - target * last.sums).sum())
    # Under cross-entropy the output activation's slope cancels; the perceptron rule ignores the slope.
    last.deltas = last.errors if loss in ("cross_entropy", "perceptron") else _through_activation(last)
    if loss != "perceptron":
        for layer, above in zip(layers[-2::-1], layers[::-1], strict=False):
            assert above.deltas is not None
            layer.errors = above.kernel @ above.deltas
            layer.deltas = _through_activation(layer)
    return value
