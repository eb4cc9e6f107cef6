"""A probe looks inside a network, at each layer's output and at the backend's own gradients."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import keras
import numpy as np
from keras import ops

from nnlab.backend.network import Network
from nnlab.backend.step.forward import Pass
from nnlab.backend.step.kernels import PlainKernels, Tensor
from nnlab.errors import KeyPath
from nnlab.model.plan import Node, logit_nodes, walk
from nnlab.model.wiring import Wiring
from nnlab.preprocessing.heads.base import Head

_PROBED_BATCH = 12


class _Recorded(Pass):
    """This pass goes layer by layer, with no rewrites, so that each output is what the summary says it is."""

    def __init__(self, network: Network) -> None:
        super().__init__(network, PlainKernels(), "infer")
        self.inputs: dict[KeyPath, Tensor] = {}
        self.outputs: dict[KeyPath, Tensor] = {}

    def chain(self, nodes: Sequence[Node], x: Tensor) -> Tensor:
        return Wiring.chain(self, nodes, x)

    def apply(self, node: Node, x: Tensor) -> Tensor:
        self.inputs[node.path] = x
        self.outputs[node.path] = super().apply(node, x)
        return self.outputs[node.path]


@dataclass(frozen=True)
class Probe:
    network: Network
    gradient: Callable[[Callable[[Tensor], Tensor], Tensor], Tensor]

    def layer_outputs(self, x: np.ndarray, count: int | None = None) -> dict[KeyPath, np.ndarray]:
        """Returns the outputs of the first `count` entries of the layer list, or of all."""
        recorded = _Recorded(self.network)
        recorded.chain(self.network.plan.nodes[:count], recorded.scaled(ops.convert_to_tensor(x)))
        return {path: np.array(ops.cast(output, "float32")) for path, output in recorded.outputs.items()}

    def layer_input(self, x: np.ndarray, node: Node) -> np.ndarray:
        nodes, recorded = self.network.plan.nodes, _Recorded(self.network)
        holder = next(index for index, outer in enumerate(nodes) if node in walk([outer]))
        recorded.chain(nodes[: holder + 1], recorded.scaled(ops.convert_to_tensor(x)))
        return np.array(ops.cast(recorded.inputs[node.path], "float32"))

    def disturbed(self, x: np.ndarray, node: Node) -> np.ndarray:
        """Returns what a random layer makes of its input while training."""
        return np.array(self.network.layers[node.path](self.layer_input(x, node), training=True))

    def features_and_gradients(
        self, x: np.ndarray, count: int, logit_weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns what the first `count` nodes of the line give, and the weighted logits' gradient there."""
        plain, line = Pass(self.network, PlainKernels(), "infer"), self.network.plan.line
        batches = np.array_split(x, math.ceil(len(x) / _PROBED_BATCH))
        features = ops.concatenate([plain.chain(line[:count], plain.scaled(batch)) for batch in batches])
        weights = ops.convert_to_tensor(logit_weights, "float32")
        found = self.gradient(lambda maps: ops.sum(plain.chain(logit_nodes(line[count:]), maps) * weights), features)
        return np.array(features), np.array(found)

    def weight_gradients(self, x: np.ndarray, targets: np.ndarray, head: Head) -> dict[str, np.ndarray]:
        """Differentiates one example's cross-entropy, summed over its labels, or else its error energy."""
        import tensorflow as tf  # The rest of this module serves every backend.

        variables = {name: own.value for name, own in self.network.variables().items() if "float" in own.dtype}
        objective, target = head.objective, tf.constant(targets[None], tf.float32)
        with tf.GradientTape() as tape:
            tape.watch(variables)
            logits = Pass(self.network, PlainKernels(), "infer").logits(tf.constant(x[None]))
            if objective.loss == "cross_entropy":
                labels = 1 if objective.activation == "softmax" else objective.units
                loss = head.example_losses(logits, target, ops) * labels
            else:
                loss = (
                    tf.reduce_sum(
                        (target - keras.activations.get(objective.activation)(tf.reshape(logits, target.shape))) ** 2
                    )
                    / 2
                )
        found = tape.gradient(loss, variables)
        return {name: tf.convert_to_tensor(value).numpy() for name, value in found.items() if value is not None}
