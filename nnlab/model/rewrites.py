"""These rules find cheaper ways to the same numbers. Each is about layers, never about a particular config."""

from collections.abc import Sequence
from itertools import takewhile

from nnlab.model.layers.base import Shape
from nnlab.model.layers.spatial import Conv2D, ImageConvolution, Pooling2D
from nnlab.model.plan import Node


def _sees_only_its_window(node: Node) -> bool:
    if isinstance(node.layer, ImageConvolution | Pooling2D):
        return node.layer.padding == "valid"
    return node.layer.is_pointwise


def used_corner(nodes: Sequence[Node]) -> Shape | None:
    """Returns the height and width of the input that the output depends on, where that is not all of it.

    A stride or a pool that does not divide its input never looks at the last rows and columns.
    """
    prefix = list(takewhile(_sees_only_its_window, nodes))
    if not prefix or len(prefix[0].input_shape) != 3:
        return None
    used = prefix[-1].shape[:2]
    for node in reversed(prefix):
        if isinstance(node.layer, ImageConvolution | Pooling2D):
            axes = zip(used, node.layer.window.strides, node.layer.window.reach, strict=True)
            used = tuple((count - 1) * stride + reach for count, stride, reach in axes)
    return used if used != prefix[0].input_shape[:2] else None


def can_pool_first(node: Node, following: Node | None) -> bool:
    """A bias and a ReLU keep the order of values, so after a max-pool they have less to do."""
    if not (following and isinstance(node.layer, Conv2D) and isinstance(following.layer, Pooling2D)):
        return False
    return node.layer.activation in ("relu", "linear") and following.layer.takes_maximum
