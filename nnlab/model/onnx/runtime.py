"""Runs a model's ONNX copy, which needs no TensorFlow."""

from collections.abc import Callable

import numpy as np
import onnxruntime

_FATAL_ONLY = 4


def onnx_function(graph: bytes) -> Callable[[np.ndarray], np.ndarray]:
    """Takes the graph's bytes, not its path, so that it cannot refer to other files."""
    options = onnxruntime.SessionOptions()
    # Callers run whole batches side by side, which beats threads inside each operation.
    options.intra_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    return lambda x: session.run(None, {"input": x.astype(np.float32, copy=False)})[0]
