"""Writes a plan and its weights as an ONNX graph.

tf2onnx would add seconds to every run and needs TensorFlow; this takes milliseconds under any backend.
Nothing trusts it: each copy is run, and compared with Keras, before it is kept.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from nnlab.model.layers import core, normalization, sequence, spatial
from nnlab.model.layers.base import Shape
from nnlab.model.layers.catalogue import Output
from nnlab.model.operations import Operations
from nnlab.model.plan import Node, Plan, logit_nodes
from nnlab.model.rewrites import used_corner
from nnlab.model.scaling import Scaling
from nnlab.model.wiring import Wiring, split_activation

Weights = Mapping[str, np.ndarray]

_OPSET = 20
_IR_VERSION = 9
_OPERATORS = {
    "relu": "Relu", "sigmoid": "Sigmoid", "tanh": "Tanh", "softplus": "Softplus", "softsign": "Softsign",
    "elu": "Elu", "selu": "Selu", "gelu": "Gelu",
}  # fmt: skip
# Each recurrent layer has its operator, the place of each of ONNX's gates among Keras's, and its activations.
_RECURRENT: dict[type, tuple[str, list[int], list[str | None]]] = {
    sequence.SimpleRNN: ("RNN", [0], [None]),
    sequence.GRU: ("GRU", [0, 1, 2], ["Sigmoid", None]),
    sequence.LSTM: ("LSTM", [0, 3, 1, 2], ["Sigmoid", None, None]),
}


class NotConvertible(Exception):
    """ONNX cannot express a layer, which the message names."""


class Value(NamedTuple):
    name: str
    rank: int
    """The rank counts the axes of one example."""
    channels_first: bool = False
    """ONNX's windows want channels first and Keras's layers last; a value is turned only when it must be."""


def _window_attributes(node: Node, window: spatial.Window) -> dict[str, Any]:
    before, after = zip(*window.pads(node.input_shape), strict=True)
    return {"kernel_shape": window.size, "strides": window.strides, "pads": [*before, *after]}


class _Graph(Wiring):
    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def _name_of(self, given: Any) -> str:
        if isinstance(given, Value):
            return given.name
        array = np.asarray(given)
        array = array.astype(np.int64 if array.dtype.kind == "i" else np.float32)
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return str(self.constants[-1].name)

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
        return x if name == "linear" else self.op(_OPERATORS[name], x)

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

    def _convolution(self, node: Node, layer: spatial.Convolution, x: Value) -> Value:
        bias = [self._weight(node, "bias")] if layer.use_bias else []
        pointwise = self._weight(node, "pointwise_kernel")
        kernel = self._weight(node, "kernel" if pointwise is None else "depthwise_kernel")
        groups = layer.groups if isinstance(layer, spatial.FullConvolution) else node.input_shape[-1]
        kernel = kernel.reshape(*layer.kernel_size, node.input_shape[-1] // groups, -1)
        kernel = np.moveaxis(kernel, (-1, -2), (0, 1))
        attributes = _window_attributes(node, layer.window)
        attributes.update(group=groups, dilations=layer.dilation_rate)
        if pointwise is None:
            return self.op("Conv", self.turned(x, True), kernel, *bias, **attributes)
        x = self.op("Conv", self.turned(x, True), kernel, **attributes)
        return self.op("Conv", x, pointwise.transpose(3, 2, 0, 1), *bias)

    def _normalization(self, node: Node, layer: normalization.Normalization, x: Value) -> Value:
        gamma = self._weight(node, "gamma") if layer.scale else np.float32(1)
        beta = self._weight(node, "beta") if layer.center else np.float32(0)
        axes = layer.example_axes(tuple(np.atleast_1d(layer.axis).tolist()), node.shape)  # type: ignore[attr-defined]
        sizes = [size if axis in axes else 1 for axis, size in enumerate(node.shape)]
        if isinstance(layer, normalization.BatchNormalization):
            mean, variance = (self._weight(node, f"moving_{name}") for name in ("mean", "variance"))
            if axes == [x.rank - 1] and (x.channels_first or x.rank == 1):
                arrays = np.broadcast_arrays(gamma, beta, mean, variance)
                return self.op("BatchNormalization", x, *arrays, epsilon=layer.epsilon)
            gamma = gamma / np.sqrt(variance + layer.epsilon)
            beta = beta - mean * gamma
            x = self.turned(x)
        else:
            reduced = [axis + 1 for axis in axes]
            x = self.turned(x)
            x = self.op("Sub", x, self.op("ReduceMean", x, reduced))
            variance = self.op("ReduceMean", self.op("Mul", x, x), reduced)
            x = self.op("Div", x, self.op("Sqrt", self.op("Add", variance, layer.epsilon)))
        return self.rescale(x, *(array.reshape(sizes) if array.ndim else array for array in (gamma, beta)))

    def _at_steps(self, x: Value, steps: Value) -> Value:
        return self.op("GatherND", x, self.op("Unsqueeze", steps, [2]), batch_dims=1)

    def _unmasked_first(self, x: Value, mask: Value, steps: int) -> Value:
        """ONNX's recurrent operators know no mask, so the padding is moved to the end, where it does no harm."""
        order = Value(f"order{len(self.nodes)}", 1)
        # Of equal values, TopK takes the earlier first.
        inputs = [mask.name, self._name_of([steps])]
        self.nodes.append(helper.make_node("TopK", inputs, [f"{order.name}-values", order.name]))
        return self._at_steps(x, order)

    def _weighted_sum(self, x: Value, weights: Value) -> Value:
        """Adds up the steps of each example."""
        return self.op("Squeeze", self.op("MatMul", self.op("Unsqueeze", weights, [1]), x), [1], rank=1)

    def _looked_up(self, node: Node, tokens: Value) -> Value:
        tokens = self.op("Cast", self.turned(tokens), to=TensorProto.INT64)
        return self.op("Gather", self._weight(node, "embeddings"), tokens, rank=tokens.rank + 1)

    def _recurrent(self, node: Node, layer: sequence.Recurrent, x: Value) -> Value:
        operator, gates, activations = _RECURRENT[type(layer)]
        units = layer.units
        if layer.activation == "linear":
            raise NotConvertible(f"model.{node.key} ({layer.type}) has no activation, which ONNX cannot express")

        def reordered(array: np.ndarray) -> np.ndarray:
            return array.reshape(-1, len(gates), units)[:, gates].reshape(-1, len(gates) * units)

        kernels = [reordered(self._weight(node, name)).T[None] for name in ("kernel", "recurrent_kernel")]
        biases = np.zeros((2, len(gates) * units))
        if layer.use_bias:
            own = reordered(self._weight(node, "bias"))
            biases[: len(own)] = own
        functions = [fixed or _OPERATORS[layer.activation] for fixed in activations]
        attributes: dict[str, Any] = {"hidden_size": units, "activations": functions}
        if isinstance(layer, sequence.GRU):
            attributes["linear_before_reset"] = int(layer.reset_after)
        steps = node.input_shape[0]
        x = self.turned(x) if self.mask is None else self._unmasked_first(self.turned(x), self.mask, steps)
        states = self.op(
            operator, self.op("Transpose", x, perm=[1, 0, 2]), *kernels, biases.reshape(1, -1), **attributes
        )
        states = self.reshaped(self.op("Transpose", states, perm=[2, 0, 1, 3]), (steps, units))
        if self.mask is not None:  # A masked step repeats the state before it, which at first is zeros.
            seen = self.op("Cast", self.op("CumSum", self.mask, 1), to=TensorProto.INT64)
            states = self._at_steps(self.op("Pad", states, [0, 1, 0, 0, 0, 0]), seen)
        return states if layer.return_sequences else self.op("Gather", states, -1, axis=1, rank=1)

    def _rectified(self, layer: core.ReLU | core.LeakyReLU, x: Value) -> Value:
        threshold, ceiling = (layer.threshold, layer.max_value) if isinstance(layer, core.ReLU) else (0, None)
        if threshold:
            below = self.op("Mul", self.op("Sub", x, threshold), layer.negative_slope)
            x = self.op("Where", self.op("Greater", x, threshold), x, below)
        else:
            x = self.op("LeakyRelu", x, alpha=layer.negative_slope) if layer.negative_slope else self.op("Relu", x)
        return x if ceiling is None else self.op("Min", x, ceiling)

    def layer(self, node: Node, x: Value) -> Value:
        match layer := node.layer:
            case core.Dense():
                x = self.op("MatMul", self.turned(x), self._weight(node, "kernel"))
                x = self.op("Add", x, self._weight(node, "bias")) if layer.use_bias else x
            case spatial.Convolution():
                x = self._convolution(node, layer, x)
            case spatial.Pooling():
                operator = "MaxPool" if layer.takes_maximum else "AveragePool"
                x = self.op(operator, self.turned(x, True), **_window_attributes(node, layer.window))
            case spatial.GlobalPooling() if layer.takes_mask and self.mask is not None:
                shares = self.op("Div", self.mask, self.op("ReduceSum", self.mask, [1]))
                x = self.reshaped(self._weighted_sum(self.turned(x), shares), node.shape)
            case spatial.GlobalPooling():
                x = self.op("GlobalMaxPool" if layer.takes_maximum else "GlobalAveragePool", self.turned(x, True))
                x = self.reshaped(x, node.shape)._replace(channels_first=False)
            case spatial.ZeroPadding2D():
                (top, bottom), (left, right) = layer.padding
                x = self.op("Pad", self.turned(x, True), [0, 0, top, left, 0, 0, bottom, right])
            case core.Flatten() | core.Reshape():
                x = self.reshaped(self.turned(x), node.shape)
            case core.Scale():
                x = self.op("Mul", x, self._weight(node, "kernel"))
            case core.Rescaling():
                x = self.rescale(x, layer.scale, layer.offset)
            case normalization.Normalization():
                x = self._normalization(node, layer, x)
            case sequence.Embedding():
                x = self._looked_up(node, x)
            case sequence.EmbeddingBag():
                numbers, weights = (self.op("Gather", self.turned(x), side, axis=2, rank=1) for side in (0, 1))
                x = self._weighted_sum(self._looked_up(node, numbers), weights)
            case sequence.Recurrent():
                return self._recurrent(node, layer, x)
            case core.ReLU() | core.LeakyReLU():
                return self._rectified(layer, x)
            case core.Dropout() | core.Activation() | core.Softmax():
                pass
            case _:
                raise NotConvertible(f"model.{node.key} ({layer.type}) has no ONNX form")
        return self._keras_activation(x, layer.output_activation)

    def run(self, plan: Plan, nodes: Sequence[Node], scaling: Scaling | None) -> Value:
        """Takes the graph's input through the scaling and the nodes."""
        x = Value("input", len(plan.input_shape))
        if corner := used_corner(nodes):
            x = self.op("Slice", x, [0, 0], corner, [1, 2])
        if scaling:
            x = self.rescale(x, scaling.scale, scaling.offset)
        return self.turned(self.chain(nodes, x))

    def serialize(self, x: Value, input_shape: Shape, output: str, output_shape: Shape) -> bytes:
        self.nodes.append(helper.make_node("Identity", [x.name], [output]))
        inputs = [helper.make_tensor_value_info("input", TensorProto.FLOAT, ["examples", *input_shape])]
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, ["examples", *output_shape])]
        body = helper.make_graph(self.nodes, "nnlab", inputs, outputs, self.constants)
        model = helper.make_model(body, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=_IR_VERSION)
        return bytes(model.SerializeToString())


def graph_of(plan: Plan, nodes: Sequence[Node], scaling: Scaling | None, weights: Weights) -> bytes:
    graph = _Graph(weights)
    return graph.serialize(graph.run(plan, nodes, scaling), plan.input_shape, "scores", plan.output_shape)


def logits_graph(plan: Plan, scaling: Scaling | None, weights: Weights) -> bytes:
    """Returns a graph from `input`, raw as model.keras takes it, to the logits, whose stored name is `scores`."""
    return graph_of(plan, logit_nodes(plan.nodes), scaling, weights)


def output_graph(
    plan: Plan, scaling: Scaling | None, weights: Weights, to_outputs: Callable[[Value, Operations], Value], width: int
) -> bytes:
    """Returns a graph that goes on from the logits to an `output` of `width` columns."""
    graph = _Graph(weights)
    logits = graph.run(plan, logit_nodes(plan.nodes), scaling)
    return graph.serialize(to_outputs(logits, graph), plan.input_shape, "output", (width,))
