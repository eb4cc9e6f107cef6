"""A GPU's float32 products keep only 10 bits by default (TF32). This module lifts that for a while."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import keras

from nnlab.backend.network import Network


@contextmanager
def full_float32(network: Network) -> Iterator[None]:
    """Makes the network compute with neither TF32 nor bfloat16, and puts both back afterwards."""
    with ExitStack() as restore:
        for layer in network.model._flatten_layers():
            restore.callback(setattr, layer, "dtype_policy", layer.dtype_policy)
            layer.dtype_policy = "float32"
        if keras.backend.backend() == "jax":
            import jax

            restore.enter_context(jax.default_matmul_precision("highest"))
        else:
            import tensorflow as tf

            allow_tf32 = tf.config.experimental.enable_tensor_float_32_execution
            restore.callback(allow_tf32, tf.config.experimental.tensor_float_32_execution_enabled())
            allow_tf32(False)
        yield
