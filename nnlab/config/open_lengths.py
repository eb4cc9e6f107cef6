"""A model may leave a length open, as `input: [None, 14]` does. The data then decides it, or else a stand-in."""

import re
from typing import Any

from nnlab.config.sections import Model
from nnlab.errors import KeyPath, SettingError
from nnlab.model.layers.base import Shape
from nnlab.model.layers.expect import OpenShape
from nnlab.model.plan import Plan, make_plan, walk

INPUT = ("model", "input")
STAND_IN = 256


def show_open(shape: OpenShape) -> str:
    return "×".join(map(str, shape))


def open_shape(given: Any) -> OpenShape | None:
    """Returns a written input shape if it has an open length and is otherwise valid."""
    if not isinstance(given, list) or None not in given or len(given) > 4:
        return None
    if not all(size is None or re.fullmatch(r"[1-9][0-9]{0,8}", str(size)) for size in given):
        return None
    return tuple(None if size is None else int(size) for size in given)


def check_fits(stated: OpenShape, shape: Shape) -> None:
    if len(stated) != len(shape) or any(size not in (None, real) for size, real in zip(stated, shape, strict=True)):
        problem = f"the model takes {show_open(stated)}, but the examples are {show_open(shape)}."
        raise SettingError(INPUT, f"{problem} Set input: {list(shape)}, or leave it out.")


def _longer(model: Model, stated: OpenShape, shape: Shape) -> Plan:
    return make_plan(model.layers, tuple(size or 2 * real for size, real in zip(stated, shape, strict=True)))


def stand_in_shape(model: Model, stated: OpenShape) -> Shape:
    """Returns the shape with a stand-in for each open length, provided that no count depends on it."""
    shape = tuple(size or STAND_IN for size in stated)
    fix = "Write a number in place of None in model.input, which has no batch axis."
    try:
        plan, longer = make_plan(model.layers, shape), _longer(model, stated, shape)
    except SettingError as error:
        tried = f"This was tried with {STAND_IN} and {2 * STAND_IN} for the open length."
        raise SettingError(error.path, f"{error.problem} {tried} {fix}") from None
    for node, other in zip(walk(plan.nodes), walk(longer.nodes), strict=True):
        if node.stats.params != other.stats.params:
            problem = f"this {node.layer.type}'s number of parameters depends on the length that the input leaves open."
            raise SettingError(node.path, f"{problem} {fix}")
    return shape


def open_shapes(plan: Plan, model: Model, stated: OpenShape | None) -> dict[KeyPath, OpenShape]:
    """Returns each layer's output shape, with None for the sizes that change with an open length."""
    try:
        longer = _longer(model, stated, plan.input_shape) if stated else plan
    except SettingError:  # The layers take only the data's own length.
        longer = plan
    return {
        node.path: tuple(
            size if size == changed else None for size, changed in zip(node.shape, other.shape, strict=True)
        )
        for node, other in zip(walk(plan.nodes), walk(longer.nodes), strict=True)
    }
