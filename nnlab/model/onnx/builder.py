"""A builder collects an ONNX graph's nodes and constants, and joins the branches of blocks."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import ModelProto, helper, numpy_helper

from nnlab.model.layers.catalogue import Output
from nnlab.model.plan import Node
from nnlab.model.wiring import Wiring, split_activation

Weights = Mapping[str, np.ndarray]
OPERATORS = {
    "relu": "Relu", "sigmoid": "Sigmoid", "tanh": "Tanh", "softplus": "Softplus", "softsign": "Softsign",
    "elu": "Elu", "selu": "Selu", "gelu": "Gelu",
}  # fmt: skip


class NotConvertible(Exception):
    """ONNX cannot express a layer, which the message names."""


class Value(NamedTuple):
    name: str
    rank: int
    """The rank counts the axes of one example."""
    channels_first: bool = False
    """ONNX's windows want channels first and Keras's layers last; a value is turned only when it must be."""


class GraphBuilder(Wiring):
    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        # The model is filled in place, since ONNX's helpers would copy all the weights twice more.
        self.model = ModelProto()
        self.nodes = self.model.graph.node

    def _name_of(self, given: Any) -> str:
        if isinstance(given, Value):
            return given.name
        array = np.asarray(given)
        array = array.astype(np.int64 if array.dtype.kind == "i" else np.float32)
        constants = self.model.graph.initializer
        constants.append(numpy_helper.from_array(array, f"constant{len(constants)}"))
        return str(constants[-1].name)

    def op(self, operator: str, *inputs: Any, rank: int | None = None, **attributes: Any) -> Value:
        """The result has the layout of the first input that is a value."""
        name = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, list(map(self._name_of, inputs)), [name], **attributes))
        like = next(given for given in inputs if isinstance(given, Value))
        return like._replace(name=name, rank=like.rank if rank is None else rank)

    def turned(self, x: Value, channels_first: bool = False) -> Value:
        if x.rank > 1 and x.channels_first != channels_first:
            order = [0, x.rank, *range(1, x.rank)] if channels_first else [0, *range(2, x.rank + 1), 1]
            x = self.op("Transpose", x, perm=order)
        return x._replace(channels_first=channels_first)

    def reshaped(self, x: Value, shape: Sequence[int]) -> Value:
        return self.op("Reshape", x, [-1, *shape], rank=len(shape))

    def rescale(self, x: Value, scale: Any, offset: Any) -> Value:
        x = self.op("Mul", x, scale)
        return self.op("Add", x, offset) if np.any(offset) else x

    def activate(self, x: Value, name: str) -> Value:
        return self.op("Sign", x) if name == "sign" else self._keras_activation(x, name)

    def with_complement(self, x: Value) -> Value:
        return self.op("Concat", self.op("Sub", 1.0, x), x, axis=1)

    def _keras_activation(self, x: Value, name: str) -> Value:
        name = split_activation(name)[0]
        if name == "softmax":
            return self.op("Softmax", self.turned(x))
        if name == "silu":
            return self.op("Mul", x, self.op("Sigmoid", x))
        if name == "relu6":
            return self.op("Clip", x, 0.0, 6.0)
        if name == "leaky_relu":
            return self.op("LeakyRelu", x, alpha=0.2)
        return x if name == "linear" else self.op(OPERATORS[name], x)

    def mask_of(self, tokens: Value) -> Value:
        """Here a mask is 1 or 0."""
        return self.op("Sign", self.turned(tokens))

    def either_mask(self, masks: list[Value]) -> Value:
        return self.op("Max", *masks)

    def add(self, node: Node, ends: list[Value]) -> Value:
        total = self.op("Add", ends[0], self.turned(ends[1], ends[0].channels_first))
        return self._keras_activation(total, node.layer.output_activation)

    def concatenate(self, node: Node, ends: list[Value]) -> Value:
        is_first = ends[0].channels_first
        return self.op("Concat", *(self.turned(end, is_first) for end in ends), axis=1 if is_first else -1)

    def average(self, node: Node, ends: list[Value]) -> Value:
        return self.op("Mean", *map(self.turned, ends))

    def select(self, node: Node, features: Sequence[int], x: Value) -> Value:
        return self.op("Gather", x, features, axis=1)

    def sign(self, node: Node, x: Value) -> Value:
        return self.op("Sign", x)

    def auxiliary(self, node: Node, settings: Output, x: Value) -> None:
        """Only training uses it."""

    def _weight(self, node: Node, name: str) -> Any:
        return self._weights.get(f"{node.key}.{name}")
