"""A Normalization layer measures its input on the training examples, as Keras's `adapt` does."""

from collections.abc import Container
from typing import TYPE_CHECKING

import numpy as np

from nnlab.model.layers.normalization import Normalization
from nnlab.model.plan import Node, walk
from nnlab.preprocessing.examples import Examples
from nnlab.runs.checkpoint import Weights

if TYPE_CHECKING:
    from nnlab.backend.probe import Probe


def _statistics(probe: "Probe", node: Node, train: Examples) -> Weights:
    assert isinstance(node.layer, Normalization)
    kept = node.layer.kept_axes(node.input_shape)
    axes = (0, *(axis + 1 for axis in range(len(node.input_shape)) if axis not in kept))
    chunks = (probe.layer_input(x, node).astype(np.float64) for x in train.chunks())
    sizes, means, variances = zip(*((len(x), x.mean(axis=axes), x.var(axis=axes)) for x in chunks), strict=True)
    mean = np.average(means, axis=0, weights=sizes)
    variance = np.average(variances + (np.array(means) - mean) ** 2, axis=0, weights=sizes)
    # Keras would divide a constant feature's later changes by almost nothing.
    moments = {"mean": mean, "variance": np.where(variance > 0, variance, 1)}
    return {f"{node.key}.{name}": np.asarray(values, np.float32) for name, values in moments.items()}


def adapted(probe: "Probe", weights: Weights, train: Examples, given: Container[str]) -> Weights:
    """Returns the weights with each such layer's statistics, except those that another run has `given`."""
    for node in walk(probe.network.plan.nodes):
        if node.layer.adapts and f"{node.key}.mean" not in given:
            probe.network.set_weights(weights)
            weights = weights | _statistics(probe, node, train)
    return weights
