"""An exported model comes with a description of its input and output, and with the lines that use it."""

from pathlib import Path
from typing import Any

from nnlab.export.formats import ExportFormat
from nnlab.inference.predictor import Predictor


def description(predictor: Predictor) -> dict[str, Any]:
    inputs = {"name": "input", "dtype": "float32", "shape": [None, *predictor.plan.input_shape]}
    return {
        "input": inputs | predictor.preprocessor.inputs.export_description(),
        "output": {"name": "output"} | predictor.head.export_description(),
    }


def snippet(predictor: Predictor, export_format: ExportFormat, path: Path, description_path: Path) -> str:
    """Names and paths enter the code only as Python's own literals."""
    encoder = predictor.preprocessor.inputs
    lines = [
        *["import json", "import numpy as np", export_format.import_code, *encoder.snippet_imports(), ""],
        f"about = json.load(open({str(description_path)!r}))",
        *encoder.snippet(),
        f"x = np.array(x, np.float32).reshape{(1, *predictor.plan.input_shape)}",
        f"output = {export_format.run_code.format(path=repr(str(path)))}",
        'names = about["output"]["names"]',
        f"print({predictor.head.snippet()})",
    ]
    # Escapes survive any console's encoding.
    return "\n".join(lines).encode("ascii", "backslashreplace").decode()
