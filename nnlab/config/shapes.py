"""Matches the shape of the data to the shape that the model takes."""

import math

from nnlab.config.sections import Model
from nnlab.errors import SettingError
from nnlab.model.layers.base import Shape, show_shape
from nnlab.model.plan import make_plan

_SMALLEST_IMAGE_SIDE = 8

_FEWEST_FLAT_PIXELS = 64


def can_reshape(shape: Shape, other: Shape) -> bool:
    """Allows flattening, its reverse, and axes of size 1. Anything else would scramble the values."""
    axes, other_axes = ([size for size in sizes if size > 1] for sizes in (shape, other))
    return math.prod(shape) == math.prod(other) and (axes == other_axes or min(len(axes), len(other_axes)) <= 1)


def image_shape(shape: Shape, model_shape: Shape | None) -> Shape | None:
    """Returns the height, width and channels, if examples of this shape could be images."""
    if len(shape) == 1 and model_shape and len(model_shape) == 3 and can_reshape(shape, model_shape):
        shape = model_shape
    shape = (*shape, 1) if len(shape) == 2 else shape
    return shape if len(shape) == 3 and shape[2] in (1, 3) and min(shape[:2]) >= _SMALLEST_IMAGE_SIDE else None


def model_shape_for(model: Model, data_shape: Shape, source: str) -> Shape:
    if model.input:
        if not can_reshape(data_shape, model.input):
            takes, given = show_shape(model.input), show_shape(data_shape)
            problem = f"the model takes {takes}, but the examples of {source} are {given}."
            raise SettingError(("model", "input"), f"{problem} Set input: {list(data_shape)}, or leave it out.")
        return model.input
    layout = next((layer.input_layout for layer in model.layers if layer.input_layout), None)
    lacks_channels = (layout, len(data_shape)) in (("image", 2), ("sequence", 1))
    if lacks_channels:
        return (*data_shape, 1)
    if layout == "sequence" and data_shape[2:] == (1,):
        return data_shape[:2]
    if layout == "vector" and not any(layer.needs_axes for layer in model.layers):
        return (math.prod(data_shape),)
    return data_shape


def reconstructs(model: Model, data_shape: Shape) -> bool:
    """Says whether the network is plainly an autoencoder: it gives an image or a sequence of its input's size."""
    try:
        plan = make_plan(model.layers, model_shape_for(model, data_shape, ""))
    except SettingError:  # The plan's own error is told later.
        return False
    output = plan.output_shape
    if not plan.params or model.layers[0].looks_up or not can_reshape(output, data_shape):
        return False
    # A short vector could as well be the logits for a tiny picture, such as nine for 3×3 pixels.
    is_picture = image_shape(data_shape, None) is not None and output[0] >= _FEWEST_FLAT_PIXELS
    return len(output) > 1 or (is_picture and model.layers[-1].output_activation != "softmax")
