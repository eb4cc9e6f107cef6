"""This part of a graph's builder writes the layers that look tokens up, or go through sequences."""

import re
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from nnlab.model.layers import sequence
from nnlab.model.onnx.builder import OPERATORS, GraphBuilder, NotConvertible, Value
from nnlab.model.plan import Node

# Each recurrent layer has its operator, the place of each of ONNX's gates among Keras's, and its activations.
_RECURRENT: dict[type, tuple[str, list[int], list[str | None]]] = {
    sequence.SimpleRNN: ("RNN", [0], [None]),
    sequence.GRU: ("GRU", [0, 1, 2], ["Sigmoid", None]),
    sequence.LSTM: ("LSTM", [0, 3, 1, 2], ["Sigmoid", None, None]),
}


class SequenceGraph(GraphBuilder):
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

    def _recurrent(self, node: Node, layer: sequence.Recurrent, x: Value, direction: str = "") -> Value:
        operator, gates, activations = _RECURRENT[type(layer)]
        units = layer.units
        if layer.activation == "linear":
            raise NotConvertible(f"model.{node.key} ({layer.type}) has no activation, which ONNX cannot express")

        def reordered(array: np.ndarray) -> np.ndarray:
            return array.reshape(-1, len(gates), units)[:, gates].reshape(-1, len(gates) * units)

        def weight(name: str) -> np.ndarray:
            keys = (
                key
                for key in self._weights
                if key.startswith(f"{node.key}.{direction}") and re.split("[./]", key)[-1] == name
            )
            return self._weights[next(keys)]

        kernels = [reordered(weight(name)).T[None] for name in ("kernel", "recurrent_kernel")]
        biases = np.zeros((2, len(gates) * units))
        if layer.use_bias:
            own = reordered(weight("bias"))
            biases[: len(own)] = own
        functions = [fixed or OPERATORS[layer.activation] for fixed in activations]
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

    def _reversed(self, x: Value) -> Value:
        return self.op("Slice", x, [-1], [-(2**62)], [1], [-1])

    def _bidirectional(self, node: Node, layer: sequence.Bidirectional, x: Value) -> Value:
        x, mask = self.turned(x), self.mask
        forward = self._recurrent(node, layer.layer, x, "forward")
        self.mask = mask and self._reversed(mask)
        backward = self._recurrent(node, layer.layer, self._reversed(x), "backward")
        ends = [forward, self._reversed(backward) if layer.layer.return_sequences else backward]
        if mask and layer.layer.return_sequences:
            ends = [self.op("Mul", end, self.op("Unsqueeze", mask, [2])) for end in ends]
        if layer.merge_mode == "concat":
            return self.op("Concat", *ends, axis=-1)
        return self.op({"sum": "Add", "mul": "Mul", "ave": "Mean"}[layer.merge_mode], *ends)

    def _attention(self, node: Node, layer: sequence.MultiHeadAttention, x: Value) -> Value:
        def projected(x: Value, name: str, inputs: int) -> Value:
            x = self.op("MatMul", x, self._weight(node, f"{name}/kernel").reshape(inputs, -1))
            return self.op("Add", x, self._weight(node, f"{name}/bias").ravel()) if layer.use_bias else x

        def by_head(name: str, order: list[int]) -> Value:
            heads = self.op("Reshape", projected(self.turned(x), name, width), [0, steps, layer.num_heads, -1])
            return self.op("Transpose", heads, perm=order)

        steps, width = node.input_shape
        queries = self.op("Mul", by_head("query", [0, 2, 1, 3]), layer.key_dim**-0.5)
        scores = self.op("MatMul", queries, by_head("key", [0, 2, 3, 1]))
        allowed: Any = np.tri(steps) if layer.use_causal_mask else None
        if self.mask:
            pairs = self.op("Mul", *(self.op("Unsqueeze", self.mask, axes) for axes in ([1, 3], [1, 2])))
            allowed = pairs if allowed is None else self.op("Mul", pairs, allowed)
        if allowed is not None:
            penalty = self.op("Mul", self.op("Sub", allowed, 1.0), 1e9) if self.mask else (allowed - 1) * 1e9
            scores = self.op("Add", self.op("Mul", scores, allowed), penalty)
        shares = self.op("Softmax", scores)
        if self.mask and layer.dropout:  # Only with dropout does Keras let a masked step attend to nothing.
            shares = self.op("Mul", shares, allowed)
        mixed = self.op("Transpose", self.op("MatMul", shares, by_head("value", [0, 2, 1, 3])), perm=[0, 2, 1, 3])
        size = layer.num_heads * (layer.value_dim or layer.key_dim)
        return projected(self.reshaped(mixed, (steps, size)), "attention_output", size)
