"""A network's frozen first layers run over the data once, so that training need only run the rest."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from nnlab.console import duration, notice, progress, stopwatch
from nnlab.data.dataset import Dataset
from nnlab.errors import counted
from nnlab.machine import thread_budget
from nnlab.model.frozen import frozen_prefix
from nnlab.model.plan import walk
from nnlab.preprocessing.examples import Examples
from nnlab.runs.checkpoint import Weights
from nnlab.training.feature_cache import as_features, room_for_values

if TYPE_CHECKING:
    from nnlab.backend.context import Context
    from nnlab.backend.network import Network

_GPU_BATCH = 64


def _function_of(frozen: "Network", weights: Weights, context: "Context") -> Callable[[np.ndarray], np.ndarray]:
    if context.device.kind == "cpu":
        from nnlab.model.onnx.builder import NotConvertible
        from nnlab.model.onnx.graph import graph_of
        from nnlab.model.onnx.runtime import onnx_function

        with suppress(NotConvertible):
            return onnx_function(graph_of(frozen.plan, frozen.plan.nodes, frozen.scaling, weights))
        return context.backend.forward(frozen, frozen.plan.nodes)
    forward = context.backend.forward(frozen, frozen.plan.nodes)

    # Later runs share these outputs, whatever their precision. JAX's setting is per thread, so each call makes it.
    def in_full_float32(x: np.ndarray) -> np.ndarray:
        with context.backend.in_full_float32(frozen):
            return np.asarray(forward(x))

    return in_full_float32


def _identity(frozen: "Network", weights: Weights, device_name: str) -> str:
    nodes = list(walk(frozen.plan.nodes))
    layers = [(node.path, node.layer.model_dump(exclude={"expect", "trainable", "layers"})) for node in nodes]
    digest = hashlib.sha256(repr((layers, frozen.plan.input_shape, frozen.scaling, device_name)).encode())
    for array in weights.values():
        digest.update(array.data)
    return digest.hexdigest()


def past_frozen_layers(network: "Network", dataset: Dataset, context: "Context") -> tuple["Network", Dataset]:
    """Returns the rest of the network and its inputs, or the whole where there is nothing to gain or no room."""
    total = sum(map(len, dataset.splits.values()))
    count = frozen_prefix(network.plan) and frozen_prefix(network.plan, room_for_values(total))
    if not count:
        return network, dataset
    frozen = network.part(0, count)
    weights = frozen.weights()

    def compute(examples: Examples) -> Iterator[np.ndarray]:
        notice(f"Running the frozen layers once, on {counted(len(examples), 'example')}.")
        function = _function_of(frozen, weights, context)
        elapsed = stopwatch()
        batch_size, threads = frozen.plan.inference_batch_size, thread_budget()
        if context.device.kind == "gpu":  # Batches that ran at once would each take their share of its memory.
            batch_size, threads = max(batch_size, _GPU_BATCH), 1
        with progress("Frozen layers", len(examples)) as advance:
            for batch in examples.map(function, batch_size, threads):
                yield batch
                advance(len(batch))
        notice(f"That took {duration(elapsed())}. The outputs of the frozen layers are cached for later runs.")

    identity = _identity(frozen, weights, context.device.name)
    splits = as_features(dataset.splits, frozen.plan.output_shape, identity, compute)
    features = replace(dataset, **splits)  # type: ignore[arg-type]
    return network.part(count), features
