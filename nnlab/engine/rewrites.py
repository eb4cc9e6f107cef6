"""Cheaper ways to the same numbers. Each is a rule about layers, never about a particular config."""

from collections.abc import Sequence
from itertools import takewhile

from nnlab.layers.base import Shape
from nnlab.layers.plan import Step
from nnlab.layers.spatial import Conv2D, ImageConvolution, Pooling2D


def _sees_only_its_window(step: Step) -> bool:
    layer = step.layer
    if isinstance(layer, ImageConvolution | Pooling2D):
        return layer.padding == "valid"
    return layer.type in ("Activation", "ReLU", "LeakyReLU", "Rescaling")


def used_corner(steps: Sequence[Step]) -> Shape | None:
    """The height and width of the input that the output depends on, where that is not all of it.

    A stride or a pool that does not divide its input never looks at the last rows and columns.
    """
    prefix = list(takewhile(_sees_only_its_window, steps))
    if not prefix or len(prefix[0].input_shape) != 3:
        return None
    used = prefix[-1].shape[:2]
    for step in reversed(prefix):
        if isinstance(step.layer, ImageConvolution | Pooling2D):
            axes = zip(used, step.layer.window.strides, step.layer.window.reach, strict=True)
            used = tuple((count - 1) * stride + reach for count, stride, reach in axes)
    return used if used != prefix[0].input_shape[:2] else None


def can_pool_first(step: Step, following: Step | None) -> bool:
    """A bias and a ReLU keep the order of values, so after a max-pool they have less to do."""
    return (
        isinstance(step.layer, Conv2D)
        and step.layer.activation in ("relu", "linear")
        and following is not None
        and following.layer.type == "MaxPooling2D"
    )
