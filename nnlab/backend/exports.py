"""Writes a model in other programs' formats, and runs the file there.

Each has one `input`, as model.keras takes it, and one `output` with a column for each of the target's names.
"""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

import keras
import numpy as np
from keras import ops

from nnlab.backend.framework import native_output_hidden
from nnlab.backend.network import Network
from nnlab.backend.step.kernels import Tensor
from nnlab.model.onnx.graph import output_graph
from nnlab.model.onnx.runtime import onnx_function
from nnlab.model.operations import ArrayOperations
from nnlab.preprocessing.heads.base import Head

Runner = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Exported:
    network: Network
    head: Head

    def by_keras(self, x: Tensor) -> Tensor:
        return self.head.from_keras_output(self.network.main_output(x), ArrayOperations(ops))


def _write_onnx(model: Exported, path: Path) -> None:
    path.write_bytes(
        output_graph(
            model.network.plan,
            model.network.scaling,
            model.network.weights(),
            model.head.outputs,
            len(model.head.target.names),
        )
    )


def _open_onnx(path: Path) -> Runner:
    return onnx_function(path.read_bytes())


def _write_savedmodel(model: Exported, path: Path) -> None:
    import tensorflow as tf

    def serve(x: Tensor) -> dict[str, Tensor]:
        return {"output": model.by_keras(x)}

    example = tf.TensorSpec((None, *model.network.plan.input_shape), tf.float32, name="input")
    module = tf.Module()
    module.weights = [variable.value for variable in model.network.model.variables]
    tf.saved_model.save(module, str(path), tf.function(serve, autograph=False).get_concrete_function(example))


def _open_savedmodel(path: Path) -> Runner:
    import tensorflow as tf

    loaded = tf.saved_model.load(str(path))
    return lambda x: np.asarray(loaded.signatures["serving_default"](input=tf.constant(x))["output"])


@contextmanager
def _unrolled(network: Network) -> Iterator[None]:
    """LiteRT cannot run the loop that Keras makes of a recurrent layer."""
    recurrent = [layer for layer in network.layers.values() if isinstance(layer, keras.layers.RNN)]
    for layer in recurrent:
        layer.unroll = True
    try:
        yield
    finally:
        for layer in recurrent:
            layer.unroll = False


def _write_litert(model: Exported, path: Path) -> None:
    import tensorflow as tf

    with tempfile.TemporaryDirectory() as scratch, _unrolled(model.network), redirect_stdout(StringIO()):
        _write_savedmodel(model, Path(scratch))
        path.write_bytes(tf.lite.TFLiteConverter.from_saved_model(scratch).convert())


def _open_litert(path: Path) -> Runner:
    from ai_edge_litert.interpreter import Interpreter

    runner = Interpreter(str(path)).get_signature_runner()
    return lambda x: np.asarray(runner(input=x)["output"])


_FORMATS: dict[str, tuple[Callable[[Exported, Path], None], Callable[[Path], Runner]]] = {
    "onnx": (_write_onnx, _open_onnx),
    "litert": (_write_litert, _open_litert),
    "savedmodel": (_write_savedmodel, _open_savedmodel),
}


def write_and_compare(model: Exported, form: str, path: Path, x: np.ndarray) -> float:
    """The largest difference between the file's outputs and Keras's, as a share of the largest output."""
    write, open_file = _FORMATS[form]
    targets = np.array(model.by_keras(x))
    with native_output_hidden():
        write(model, path)
        run = open_file(path)
        # Batches of two sizes, since a converter may fix the size.
        found = np.concatenate([run(x[:2]), run(x[2:])])
    if found.shape != targets.shape:
        raise ValueError(f"its output has shape {found.shape}, not {targets.shape}")
    return float(abs(found - targets).max() / max(abs(targets).max(), 1e-30))
