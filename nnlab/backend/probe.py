"""Looks inside a network: every layer's output, and TensorFlow's own gradients."""

from collections.abc import Sequence

import numpy as np

from nnlab.backend.backends import backend
from nnlab.backend.framework import keras, ops
from nnlab.backend.network import Network
from nnlab.backend.step.forward import Pass
from nnlab.backend.step.kernels import PlainKernels, Tensor
from nnlab.errors import KeyPath
from nnlab.model.plan import Node, logit_nodes
from nnlab.model.wiring import Wiring
from nnlab.preprocessing.heads.base import Head

_PROBED_BATCH = 12


class _Recorded(Pass):
    """A plain pass, layer by layer, so that each output is what the summary says it is."""

    def __init__(self, network: Network) -> None:
        super().__init__(network, PlainKernels(), "infer")
        self.outputs: dict[KeyPath, Tensor] = {}

    def chain(self, nodes: Sequence[Node], x: Tensor) -> Tensor:
        return Wiring.chain(self, nodes, x)

    def apply(self, node: Node, x: Tensor) -> Tensor:
        self.outputs[node.path] = super().apply(node, x)
        return self.outputs[node.path]


def layer_outputs(network: Network, x: np.ndarray, count: int | None = None) -> dict[KeyPath, np.ndarray]:
    """Of the first `count` entries of the layer list, or of all."""
    recorded = _Recorded(network)
    recorded.chain(network.plan.nodes[:count], recorded.scaled(ops.convert_to_tensor(x)))
    return {path: np.array(ops.cast(output, "float32")) for path, output in recorded.outputs.items()}


def features_and_gradients(
    network: Network, x: np.ndarray, count: int, towards: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What the first `count` steps of the line give, and the gradient there of the scores weighed by `towards`."""
    plain, line = Pass(network, PlainKernels(), "infer"), network.plan.line
    batches = np.array_split(x, -(-len(x) // _PROBED_BATCH))
    features = ops.concatenate([plain.chain(line[:count], plain.scaled(batch)) for batch in batches])
    weights = ops.convert_to_tensor(towards, "float32")
    found = backend.gradient(lambda maps: ops.sum(plain.chain(logit_nodes(line[count:]), maps) * weights), features)
    return np.array(features), np.array(found)


def gradients(network: Network, x: np.ndarray, targets: np.ndarray, head: Head) -> dict[str, np.ndarray]:
    """Of one example's cross-entropy, summed over its labels, or of its error energy."""
    from nnlab.backend.framework import tf  # The rest of this module serves every backend.

    variables = {name: variable.value for name, variable in network.variables().items() if "float" in variable.dtype}
    objective, target = head.objective, tf.constant(targets[None], tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(variables)
        logits = Pass(network, PlainKernels(), "infer").logits(tf.constant(x[None]))
        if objective.loss == "cross_entropy":
            loss = head.example_losses(logits, target, ops) * (
                1 if objective.activation == "softmax" else objective.units
            )
        else:
            loss = tf.reduce_sum((target - keras.activations.get(objective.activation)(logits)) ** 2) / 2
    found = tape.gradient(loss, variables)
    return {name: tf.convert_to_tensor(value).numpy() for name, value in found.items() if value is not None}
