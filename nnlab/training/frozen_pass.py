"""Runs a network's frozen first layers over a data set once, so that training need only run the rest."""

import hashlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import numpy as np

from nnlab.backend.backends import backend
from nnlab.backend.device import Device
from nnlab.backend.network import Network
from nnlab.backend.runtime import thread_budget
from nnlab.backend.step.forward import Pass
from nnlab.backend.step.stepper import inference_batch_size
from nnlab.console import duration, notice, progress, stopwatch
from nnlab.data.dataset import Dataset
from nnlab.errors import counted
from nnlab.model.frozen import frozen_prefix
from nnlab.model.plan import walk
from nnlab.preprocessing.examples import Examples
from nnlab.training.feature_cache import as_features, room_for_values

_GPU_BATCH = 64


def _runner(prefix: Network, device: Device) -> Callable[[np.ndarray], np.ndarray]:
    if device.kind == "cpu":
        from nnlab.model.onnx.graph import NotConvertible, graph_of
        from nnlab.model.onnx.runtime import onnx_function

        with suppress(NotConvertible):
            return onnx_function(graph_of(prefix.plan, prefix.plan.nodes, prefix.scaling, prefix.weights()))
    return backend.of_a_batch(lambda x: Pass(prefix, backend.KERNELS, "infer").through(prefix.plan.nodes, x), prefix)


def _identity(prefix: Network, device: Device) -> str:
    layers = [node.layer.model_dump(exclude={"expect", "trainable", "layers"}) for node in walk(prefix.plan.nodes)]
    paths = [node.path for node in walk(prefix.plan.nodes)]
    digest = hashlib.sha256(repr((layers, paths, prefix.plan.input_shape, prefix.scaling, device.name)).encode())
    for array in prefix.weights().values():
        digest.update(array.data)
    return digest.hexdigest()


def past_frozen_layers(network: Network, dataset: Dataset, device: Device) -> tuple[Network, Dataset]:
    """The rest of the network, and its inputs; or the whole, where there is nothing to gain or no room."""
    total = sum(map(len, dataset.splits.values()))
    if not frozen_prefix(network.plan) or not (count := frozen_prefix(network.plan, room_for_values(total))):
        return network, dataset
    prefix = network.part(0, count)

    def compute(examples: Examples) -> Iterator[np.ndarray]:
        notice(f"Running the frozen layers once, on {counted(len(examples), 'example')}.")
        run, elapsed = _runner(prefix, device), stopwatch()
        size = max(inference_batch_size(prefix.plan), _GPU_BATCH * (device.kind == "gpu"))
        with ThreadPoolExecutor(thread_budget()) as pool, progress("Frozen layers", len(examples)) as advance:
            spans = (slice(start, start + size) for start in range(0, len(examples), size))
            for batch in pool.map(lambda span: np.asarray(run(examples.x(span))), spans):
                yield batch
                advance(len(batch))
        notice(f"That took {duration(elapsed())}; their outputs are cached for later runs.")

    parts = as_features(dataset.splits, prefix.plan.output_shape, _identity(prefix, device), compute)
    held_out = {part: parts.get(part) for part in ("validation", "test")}
    return network.part(count), replace(dataset, train=parts["train"], **held_out)  # type: ignore[arg-type]
