"""TensorFlow writes a network as a SavedModel, and converts that for LiteRT."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from nnlab.backend.network import Network
from nnlab.backend.step.kernels import Tensor
from nnlab.model.operations import ArrayOperations
from nnlab.preprocessing.heads.base import Head


def write_saved_model(network: Network, head: Head, path: Path) -> None:
    def serve(x: Tensor) -> dict[str, Tensor]:
        return {"output": head.from_keras_output(network.main_output(x), ArrayOperations(ops))}

    example = tf.TensorSpec((None, *network.plan.input_shape), tf.float32, name="input")
    module = tf.Module()
    module.weights = [variable.value for variable in network.model.variables]
    tf.saved_model.save(module, str(path), tf.function(serve, autograph=False).get_concrete_function(example))


def open_saved_model(path: Path) -> Callable[[np.ndarray], np.ndarray]:
    loaded = tf.saved_model.load(str(path))
    return lambda x: np.asarray(loaded.signatures["serving_default"](input=tf.constant(x))["output"])


@contextmanager
def _unrolled(network: Network) -> Iterator[None]:
    """LiteRT cannot run the loop that Keras makes of a recurrent layer."""
    recurrent = [layer for layer in network.model._flatten_layers() if isinstance(layer, keras.layers.RNN)]
    for layer in recurrent:
        layer.unroll = True
    try:
        yield
    finally:
        for layer in recurrent:
            layer.unroll = False


def convert_to_litert(network: Network, head: Head) -> bytes:
    with tempfile.TemporaryDirectory() as scratch, _unrolled(network), redirect_stdout(StringIO()):
        write_saved_model(network, head, Path(scratch))
        return bytes(tf.lite.TFLiteConverter.from_saved_model(scratch).convert())
