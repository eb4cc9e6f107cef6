"""Reads values as Python would: tuples, `None`, and arithmetic such as `1./255` or `28*28`."""

import os
import re
from typing import Any

from nnlab.config.respelling.draft import Draft
from nnlab.config.yaml_text import MAX_DEPTH
from nnlab.model.layers.arithmetic import evaluate, split_outside_brackets, tuple_items

_TEXT = {"type", "name", "backbone", "revision", "run", "positive", "expect"}
_SHAPES = {
    "input", "input_shape", "batch_input_shape", "batch_shape", "shape", "target_shape", "kernel_size", "pool_size",
    "strides", "stride", "dilation_rate", "size",
}  # fmt: skip
# Elsewhere the comma of 1,500 could be a decimal mark.
_COUNTS = {"units", "filters", "input_dim", "output_dim", "input_length", "epochs", "batch_size", "limit"}
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")


def _number(text: str) -> str:
    """Returns the value of arithmetic as text. Anything else is left as it is, for validation to judge."""
    try:
        float(text)
    except ValueError:
        value = evaluate(text)
        if value is not None:
            return str(int(value) if value.denominator == 1 else float(value))
    return text


def _respelt(value: Any, key: str, depth: int = 0) -> Any:
    if key in _TEXT or depth > MAX_DEPTH:
        return value
    if isinstance(value, dict):
        return {name: _respelt(item, name, depth + 1) for name, item in value.items()}
    if isinstance(value, list):
        return [_respelt(item, "", depth + 1) for item in value]
    if not isinstance(value, str):
        return value
    if value == "None":
        return None
    if key in _COUNTS and _THOUSANDS.fullmatch(value):
        return value.replace(",", "")
    if (key in _SHAPES or value.startswith("(")) and (items := tuple_items(value)):
        return _respelt(items, key, depth)
    if key in _SHAPES and len(sizes := split_outside_brackets(value, "x×")) > 1 and all(sizes):
        return _respelt(sizes, key, depth)
    return _number(value)


def respell_values(draft: Draft) -> None:
    for name in ("model", "train"):
        if isinstance(draft.document.get(name), dict):
            draft.document[name] = _respelt(draft.document[name], name)
    searches = draft.section(("tune",))
    searches.update({key: _respelt(search, "") for key, search in searches.items() if isinstance(search, dict)})
    # Most data settings are names, which may look like arithmetic.
    data = draft.section(("data",))
    data.update({key: _respelt(data[key], key) for key in ("limit", "seed", "bins", "forecast") if key in data})
    for split in ("validation", "test"):
        text = data.get(split)
        is_fraction = isinstance(text, str) and "/" in text and 0 < (evaluate(text) or 0) < 1
        if is_fraction and not os.path.exists(draft.folder / data[split]):  # noqa: PTH110 - this never raises
            data[split] = _number(data[split])
