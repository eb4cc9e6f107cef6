"""Each loss gives a value for every example, over `keras.ops` in training and over NumPy in evaluation."""

from collections.abc import Callable
from typing import Any

from nnlab.model.operations import ArrayOperations
from nnlab.preprocessing.tasks import Loss


def _cross_entropy(ops: Any, logits: Any, targets: Any, activation: str) -> Any:
    if activation == "softmax":
        return -ops.sum(targets * ops.log_softmax(logits), axis=1)
    return ops.mean(ops.binary_crossentropy(targets, logits, from_logits=True), axis=1)


def _cross_entropy_of_probabilities(ops: Any, outputs: Any, targets: Any, activation: str) -> Any:
    """Where the sigmoid is not that of a last Dense layer, it cannot be taken off to leave the logits."""
    chances = ops.clip(outputs, 1e-7, 1 - 1e-7)
    return -ops.mean(targets * ops.log(chances) + (1 - targets) * ops.log(1 - chances), axis=1)


def _perceptron(ops: Any, logits: Any, targets: Any, activation: str) -> Any:
    # Its value is the share of wrong units, and its gradient is the perceptron rule: −error for each unit's sum.
    error = targets - ops.where(logits > 0, 1.0, 0.0)
    return ops.mean(ops.abs(error), axis=1) - ops.sum(error * (logits - ops.stop_gradient(logits)), axis=1)


def _mse(ops: Any, logits: Any, targets: Any, activation: str) -> Any:
    return ops.mean(ops.square(targets - ArrayOperations(ops).activate(logits, activation)), axis=1)


def _mae(ops: Any, logits: Any, targets: Any, activation: str) -> Any:
    return ops.mean(ops.abs(targets - ArrayOperations(ops).activate(logits, activation)), axis=1)


def _huber(ops: Any, logits: Any, targets: Any, activation: str) -> Any:
    error = ArrayOperations(ops).activate(logits, activation) - targets
    size = ops.abs(error)
    return ops.mean(ops.where(size <= 1, 0.5 * ops.square(error), size - 0.5), axis=1)


LOSSES: dict[Loss, Callable[[Any, Any, Any, str], Any]] = {
    "cross_entropy": _cross_entropy,
    "cross_entropy_of_probabilities": _cross_entropy_of_probabilities,
    "perceptron": _perceptron,
    "mse": _mse,
    "mae": _mae,
    "huber": _huber,
}
