"""Looks inside a network: every layer's output, and TensorFlow's own gradients."""

from collections.abc import Sequence

import numpy as np

from nnlab.engine.backends import backend
from nnlab.engine.forward import Pass
from nnlab.engine.framework import keras, ops
from nnlab.engine.kernels import PlainKernels, Tensor
from nnlab.engine.learner import example_losses
from nnlab.engine.network import Network
from nnlab.engine.wiring import Wiring
from nnlab.errors import KeyPath
from nnlab.layers.plan import Step
from nnlab.objective import Objective, scoring_steps

_PROBED_BATCH = 12


class _Recorded(Pass):
    """A plain pass, layer by layer, so that each output is what the summary says it is."""

    def __init__(self, network: Network) -> None:
        super().__init__(network, PlainKernels(), "infer")
        self.outputs: dict[KeyPath, Tensor] = {}

    def chain(self, steps: Sequence[Step], x: Tensor) -> Tensor:
        return Wiring.chain(self, steps, x)

    def apply(self, step: Step, x: Tensor) -> Tensor:
        self.outputs[step.path] = super().apply(step, x)
        return self.outputs[step.path]


def layer_outputs(network: Network, x: np.ndarray, count: int | None = None) -> dict[KeyPath, np.ndarray]:
    """Of the first `count` entries of the layer list, or of all."""
    recorded = _Recorded(network)
    recorded.chain(network.plan.steps[:count], recorded.scaled(ops.convert_to_tensor(x)))
    return {path: np.array(ops.cast(output, "float32")) for path, output in recorded.outputs.items()}


def features_and_gradients(
    network: Network, x: np.ndarray, count: int, towards: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What the first `count` steps of the line give, and the gradient there of the scores weighed by `towards`."""
    plain, line = Pass(network, PlainKernels(), "infer"), network.plan.line
    batches = np.array_split(x, -(-len(x) // _PROBED_BATCH))
    features = ops.concatenate([plain.chain(line[:count], plain.scaled(batch)) for batch in batches])
    weights = ops.convert_to_tensor(towards, "float32")
    found = backend.gradient(lambda maps: ops.sum(plain.chain(scoring_steps(line[count:]), maps) * weights), features)
    return np.array(features), np.array(found)


def gradients(network: Network, x: np.ndarray, wanted: np.ndarray, objective: Objective) -> dict[str, np.ndarray]:
    """Of one example's cross-entropy, summed over its labels, or of its error energy."""
    from nnlab.engine.framework import tf  # The rest of this module serves every backend.

    variables = {name: variable.value for name, variable in network.variables().items() if "float" in variable.dtype}
    target = tf.constant(wanted[None], tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(variables)
        scores = Pass(network, PlainKernels(), "infer").scores(tf.constant(x[None]))
        if objective.loss == "cross_entropy":
            loss = example_losses(scores, target, objective) * (1 if objective.squash == "softmax" else objective.units)
        else:
            loss = tf.reduce_sum((target - keras.activations.get(objective.squash)(scores)) ** 2) / 2
    found = tape.gradient(loss, variables)
    return {name: tf.convert_to_tensor(value).numpy() for name, value in found.items() if value is not None}
