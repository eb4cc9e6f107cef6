"""Each export format has one record. The command line lists them, so their libraries are imported only in use.

A file has one `input`, as model.keras takes it, and one `output` with a column for each of the target's names.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nnlab.backend.network import Network
    from nnlab.preprocessing.heads.base import Head

Runner = Callable[[Any], Any]


@dataclass(frozen=True)
class ExportFormat:
    title: str
    ending: str
    needs: tuple[str, ...]
    """The export extra installs these modules."""
    write_and_open: Callable[["Network", "Head", Path], Runner]
    """It writes the file, and returns a function that runs it in its own runtime."""
    import_code: str
    run_code: str


def _onnx(network: "Network", head: "Head", path: Path) -> Runner:
    from nnlab.model.onnx.graph import output_graph
    from nnlab.model.onnx.runtime import onnx_function

    shape = head.output_shape(network.plan)
    path.write_bytes(output_graph(network.plan, network.scaling, network.weights(), head.outputs, shape))
    return onnx_function(path.read_bytes())


def _litert(network: "Network", head: "Head", path: Path) -> Runner:
    from ai_edge_litert.interpreter import Interpreter

    from nnlab.backend.tensorflow.saved_model import convert_to_litert

    path.write_bytes(convert_to_litert(network, head))
    runner = Interpreter(str(path)).get_signature_runner()
    return lambda x: runner(input=x)["output"]


def _saved_model(network: "Network", head: "Head", path: Path) -> Runner:
    from nnlab.backend.tensorflow.saved_model import open_saved_model, write_saved_model

    write_saved_model(network, head, path)
    return open_saved_model(path)


FORMATS = {
    "onnx": ExportFormat(
        title="ONNX",
        ending=".onnx",
        needs=(),
        write_and_open=_onnx,
        import_code="import onnxruntime",
        run_code='onnxruntime.InferenceSession({path}).run(None, {{"input": x}})[0][0]',
    ),
    "litert": ExportFormat(
        title="LiteRT",
        ending=".tflite",
        needs=("tensorflow", "ai_edge_litert"),
        write_and_open=_litert,
        import_code="from ai_edge_litert.interpreter import Interpreter",
        run_code='Interpreter({path}).get_signature_runner()(input=x)["output"][0]',
    ),
    "savedmodel": ExportFormat(
        title="SavedModel",
        ending="_savedmodel",
        needs=("tensorflow",),
        write_and_open=_saved_model,
        import_code="import tensorflow as tf",
        run_code='tf.saved_model.load({path}).signatures["serving_default"](input=x)["output"].numpy()[0]',
    ),
}
