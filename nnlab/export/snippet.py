"""What goes with an exported model: a description of its input and output, and the lines that use it."""

from pathlib import Path
from typing import Any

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


def description(preprocessor: Preprocessor) -> dict[str, Any]:
    form, target = preprocessor.inputs, preprocessor.target
    inputs: dict[str, Any] = {"name": "input", "dtype": "float32", "shape": [None, *preprocessor.model_shape]}
    inputs |= form.export_description()
    output: dict[str, Any] = {"name": "output", "task": target.task, "names": target.names}
    if rule := target.threshold:
        output["threshold"] = {"class": target.names[rule.positive], "probability": rule.probability}
    return {"input": inputs, "output": output}


def _answer(preprocessor: Preprocessor) -> str:
    target = preprocessor.target
    if rule := target.threshold:
        is_positive = f'output[{rule.positive}] >= about["output"]["threshold"]["probability"]'
        return f"names[{rule.positive}] if {is_positive} else names[{1 - rule.positive}]"
    return {
        "classification": "names[output.argmax()]",
        "multilabel": "[name for name, chance in zip(names, output) if chance > 0.5]",
        "regression": "dict(zip(names, output.tolist()))",
    }[target.task]


def usage(preprocessor: Preprocessor, runtime: str, path: Path, beside: Path) -> str:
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
        f"print({_answer(preprocessor)})",
    ]
    return "\n".join(lines)
