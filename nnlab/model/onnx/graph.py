"""Writes a plan and its weights as an ONNX graph.

tf2onnx would add seconds to every run and needs TensorFlow; this takes milliseconds under any backend.
Nothing trusts it: each copy is run, and compared with Keras, before it is kept.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from nnlab.model.layers import core, noise, normalization, sequence, spatial, upsampling
from nnlab.model.layers.base import Shape
from nnlab.model.layers.catalogue import TimeDistributed
from nnlab.model.onnx.builder import NotConvertible, Value, Weights
from nnlab.model.onnx.sequences import SequenceGraph
from nnlab.model.operations import Operations
from nnlab.model.plan import Node, Plan, logit_nodes
from nnlab.model.rewrites import used_corner
from nnlab.model.scaling import Scaling

_OPSET = 20
_IR_VERSION = 9


def _window_attributes(node: Node, window: spatial.Window) -> dict[str, Any]:
    before, after = zip(*window.pads(node.input_shape), strict=True)
    return {"kernel_shape": window.size, "strides": window.strides, "pads": [*before, *after]}


class _Graph(SequenceGraph):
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

    def _normalization(self, node: Node, layer: normalization.ScaledAndShifted, x: Value) -> Value:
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

    def _standardized(self, node: Node, layer: normalization.Normalization, x: Value) -> Value:
        given = {"mean": layer.mean, "variance": layer.variance}
        mean, variance = (np.array(own or self._weight(node, name)) for name, own in given.items())
        kept = layer.kept_axes(node.shape)[0 if layer.adapts else -1 :]
        sizes = [size if axis in kept and mean.size > 1 else 1 for axis, size in enumerate(node.shape)]
        centred = self.op("Sub", self.turned(x), mean.reshape(sizes))
        return self.op("Div", centred, np.sqrt(variance).clip(1e-7).reshape(sizes))

    def _transposed_convolution(self, node: Node, layer: upsampling.Conv2DTranspose, x: Value) -> Value:
        overlaps = np.subtract(layer.kernel_size, layer.strides)
        cut = overlaps.clip(0) * (layer.padding == "same")
        attributes = {
            "pads": [*(cut // 2).tolist(), *(cut - cut // 2).tolist()],
            "output_padding": (-overlaps).clip(0).tolist(),
        }
        weights = [self._weight(node, "kernel").transpose(3, 2, 0, 1), *[self._weight(node, "bias")] * layer.use_bias]
        return self.op("ConvTranspose", self.turned(x, True), *weights, strides=layer.strides, **attributes)

    def _enlarged(self, layer: upsampling.UpSampling2D, x: Value) -> Value:
        nearest = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        attributes: dict[str, Any] = nearest if layer.interpolation == "nearest" else {"mode": "linear"}
        return self.op("Resize", self.turned(x, True), np.empty(0), np.array([1.0, 1.0, *layer.size]), **attributes)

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
                x = self._standardized(node, layer, x)
            case normalization.ScaledAndShifted():
                x = self._normalization(node, layer, x)
            case sequence.Embedding():
                x = self._looked_up(node, x)
            case sequence.EmbeddingBag():
                numbers, weights = (self.op("Gather", self.turned(x), side, axis=2, rank=1) for side in (0, 1))
                x = self._weighted_sum(self._looked_up(node, numbers), weights)
            case sequence.Recurrent():
                return self._recurrent(node, layer, x)
            case sequence.Bidirectional():
                return self._bidirectional(node, layer, x)
            case sequence.MultiHeadAttention():
                x = self._attention(node, layer, x)
            case sequence.RepeatVector():
                x = self.op("Tile", self.op("Unsqueeze", x, [1]), [1, layer.n, 1], rank=2)
            case TimeDistributed():
                inner = node.wrapped(layer.layer, node.input_shape[1:])
                self.mask = self.reshaped(self.mask, inner.input_shape[:1]) if self.mask and layer.takes_mask else None
                steps = self.layer(inner, self.reshaped(self.turned(x), inner.input_shape))
                return self.reshaped(self.turned(steps), node.shape)
            case upsampling.Conv2DTranspose():
                x = self._transposed_convolution(node, layer, x)
            case upsampling.UpSampling2D():
                x = self._enlarged(layer, x)
            case core.PReLU():
                x = self.op("PRelu", self.turned(x), self._weight(node, "alpha"))
            case core.ReLU() | core.LeakyReLU():
                return self._rectified(layer, x)
            case noise.Noise() | core.Activation() | core.Softmax():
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
        body = self.model.graph
        body.name = "nnlab"
        body.input.append(helper.make_tensor_value_info("input", TensorProto.FLOAT, ["examples", *input_shape]))
        body.output.append(helper.make_tensor_value_info(output, TensorProto.FLOAT, ["examples", *output_shape]))
        self.model.opset_import.append(helper.make_opsetid("", _OPSET))
        self.model.ir_version = _IR_VERSION
        return bytes(self.model.SerializeToString())


def graph_of(plan: Plan, nodes: Sequence[Node], scaling: Scaling | None, weights: Weights) -> bytes:
    graph = _Graph(weights)
    return graph.serialize(graph.run(plan, nodes, scaling), plan.input_shape, "scores", plan.output_shape)


def logits_graph(plan: Plan, scaling: Scaling | None, weights: Weights) -> bytes:
    """Returns a graph from `input`, raw as model.keras takes it, to the logits, whose stored name is `scores`."""
    return graph_of(plan, logit_nodes(plan.nodes), scaling, weights)


def output_graph(
    plan: Plan,
    scaling: Scaling | None,
    weights: Weights,
    to_outputs: Callable[[Value, Operations], Value],
    shape: Shape,
) -> bytes:
    """Returns a graph that goes on from the logits to an `output` of this shape for each example."""
    graph = _Graph(weights)
    logits = graph.run(plan, logit_nodes(plan.nodes), scaling)
    return graph.serialize(to_outputs(logits, graph), plan.input_shape, "output", shape)
