"""TensorFlow's steppers share these ways to trace a function and to loop over steps inside one graph."""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import tensorflow as tf

from nnlab.backend.network import Network
from nnlab.backend.step.kernels import Tensor

_tracing = threading.RLock()


def any_length(array: np.ndarray) -> Any:
    return tf.TensorSpec((None, *array.shape[1:]), array.dtype)


def traced(function: Callable[..., Any], *signature: Any) -> Any:
    with _tracing:  # Tracing changes the warning filters, which all threads share.
        return tf.function(function, autograph=False).get_concrete_function(*signature)


def compile_for_batches(function: Callable[[Tensor], Any], network: Network) -> Callable[[np.ndarray], Any]:
    def beside_the_weights(x: Tensor) -> Any:
        with tf.device(next((variable.value.device for variable in network.model.variables), None)):
            return function(x)

    @cache
    def graph(size: int | None) -> Any:
        return traced(beside_the_weights, tf.TensorSpec((size, *network.plan.input_shape), tf.float32))

    # A lone example has a graph of its own, in which `Pass` can see that it is alone.
    return lambda x: graph(1 if len(x) == 1 else None)(tf.constant(x.astype(np.float32, copy=False)))


def repeated(step: Callable[[Tensor], Tensor], count: Tensor, capacity: Tensor) -> Tensor:
    """Runs `count` steps, and returns each one's summed loss and correct answers in `capacity` rows."""

    def body(index: Tensor, sums: Any) -> tuple[Tensor, Any]:
        return index + 1, sums.write(index, step(index))

    start = (0, tf.TensorArray(tf.float32, capacity, element_shape=(2,)))
    return tf.while_loop(lambda index, _: index < count, body, start, parallel_iterations=1)[1].stack()
