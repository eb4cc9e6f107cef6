"""What goes with an exported model: a description of its input and output, and the lines that use it."""

from pathlib import Path
from typing import Any

from nnlab.preprocessing.heads.base import Head
from nnlab.preprocessing.preprocessor import Preprocessor

_RUNTIMES = {
    "onnx": ("import onnxruntime", 'onnxruntime.InferenceSession({path}).run(None, {{"input": x}})[0][0]'),
    "litert": (
        "from ai_edge_litert.interpreter import Interpreter",
        'Interpreter({path}).get_signature_runner()(input=x)["output"][0]',
    ),
    "savedmodel": (
        "import tensorflow as tf",
        'tf.saved_model.load({path}).signatures["serving_default"](input=x)["output"].numpy()[0]',
    ),
}


def description(preprocessor: Preprocessor, head: Head) -> dict[str, Any]:
    inputs = {"name": "input", "dtype": "float32", "shape": [None, *preprocessor.model_shape]}
    return {
        "input": inputs | preprocessor.inputs.export_description(),
        "output": {"name": "output"} | head.export_description(),
    }


def usage(preprocessor: Preprocessor, head: Head, runtime: str, path: Path, beside: Path) -> str:
    """Names and paths enter only as Python's own literals."""
    form, (importing, running) = preprocessor.inputs, _RUNTIMES[runtime]
    lines = ["import json", "import numpy as np", importing]
    lines += form.snippet_imports()
    lines += ["", f"about = json.load(open({str(beside)!r}))"]
    lines += form.snippet()
    lines += [
        f"x = np.array(x, np.float32).reshape{(1, *preprocessor.model_shape)}",
        f"output = {running.format(path=repr(str(path)))}",
        'names = about["output"]["names"]',
        f"print({head.snippet()})",
    ]
    return "\n".join(lines)
