"""What goes with an exported model: a description of its input and output, and the lines that use it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from nnlab.preprocessing.preprocessor import DATE_PERIODS, Column, Pixels, Preprocessor, Table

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
_RESIZES = {
    "crop": "ImageOps.fit(image, {size})",
    "pad": "ImageOps.pad(image, {size})",
    "stretch": "image.resize({size})",
}
_FEATURE_LINES = {
    "category": [
        'if f["kind"] == "category":',
        '    return f["category"] in (" ".join(cell.split()), cell.removesuffix(".0"))',
    ],
    "boolean": ['if f["kind"] == "boolean":', '    cell = cell in ("true", "yes", "t", "y", "1", "1.0")'],
    "date": [
        'if f["kind"] == "date":',
        '    cell = (np.datetime64(cell.upper()) - np.datetime64("1970")) / np.timedelta64(1, "D")',
        '    cell = getattr(np, f["wave"])(2 * np.pi * cell / f["period"]) if "wave" in f else cell',
    ],
}


def _features(column: Column) -> Iterator[dict[str, Any]]:
    own = {"column": column.name, "kind": column.kind}
    if column.kind == "category":
        yield from (own | {"category": category} for category in column.categories)
    else:
        waves = [{"wave": wave, "period": period} for period in DATE_PERIODS for wave in ("sin", "cos")]
        for wave, mean, scale in zip([{}, *waves], column.scaling.mean, column.scaling.scale, strict=False):
            yield own | wave | {"mean": mean, "scale": scale}
    if column.flags_missing:
        yield own | {"kind": "missing"}


def description(preprocessor: Preprocessor) -> dict[str, Any]:
    form, target = preprocessor.inputs, preprocessor.target
    inputs: dict[str, Any] = {"name": "input", "dtype": "float32", "shape": [None, *preprocessor.model_shape]}
    if isinstance(form, Pixels):
        inputs |= {"image": form.shape, "white": form.white, "resize": form.resize}
        inputs |= {"framing": form.framing.model_dump()} if form.framing else {}
    elif isinstance(form, Table):
        inputs["features"] = [feature for column in form.columns for feature in _features(column)]
    output: dict[str, Any] = {"name": "output", "task": target.task, "names": target.names}
    if rule := target.threshold:
        output["threshold"] = {"class": target.names[rule.positive], "probability": rule.probability}
    return {"input": inputs, "output": output}


def _image_lines(form: Pixels) -> Iterator[str]:
    height, width, channels = form.shape
    yield 'image = Image.open("image.jpg")' + "  # one light object, centred on black" * bool(form.framing)
    yield f"image.draft(None, {(max(height, width),) * 2})"
    yield f'image = ImageOps.exif_transpose(image).convert("{"L" if channels == 1 else "RGB"}")'
    scale = "" if form.white == 255 else f" * {form.white / 255!r}"
    yield f"x = np.array({_RESIZES[form.resize].format(size=(width, height))}){scale}"


def _typical(column: Column) -> object:
    mean = column.scaling.mean[0]
    if column.kind == "category":
        return next(iter(column.categories), None)
    by_kind = {"number": float(f"{mean:.3g}"), "boolean": "yes"}
    return str(np.datetime64(round(mean), "D")) if column.kind == "date" else by_kind[column.kind]


def _table_lines(form: Table) -> Iterator[str]:
    yield f"row = { ({column.name: _typical(column) for column in form.columns})!r}"
    yield "def feature(f):"
    yield '    cell = "" if row[f["column"]] is None else str(row[f["column"]]).strip().casefold()'
    yield '    is_empty = cell in ("", "?", "na", "n/a", "<na>", "nan", "nat", "null")'
    yield '    if f["kind"] == "missing" or is_empty:'
    yield '        return f["kind"] == "missing" and is_empty'
    for kind in dict.fromkeys(column.kind for column in form.columns):
        yield from (f"    {line}" for line in _FEATURE_LINES.get(kind, ()))
    yield '    return (float(cell) - f["mean"]) * f["scale"]'
    yield 'x = [feature(f) for f in about["input"]["features"]]'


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
    lines += ["from PIL import Image, ImageOps"] * isinstance(form, Pixels)
    lines += ["", f"about = json.load(open({str(beside)!r}))"]
    if isinstance(form, Pixels):
        lines += _image_lines(form)
    else:
        lines += _table_lines(form) if isinstance(form, Table) else [f"x = np.zeros({form.shape})  # one example"]
    lines += [
        f"x = np.array(x, np.float32).reshape{(1, *preprocessor.model_shape)}",
        f"output = {running.format(path=repr(str(path)))}",
        'names = about["output"]["names"]',
        f"print({_answer(preprocessor)})",
    ]
    return "\n".join(lines)
