"""Runs a network's frozen first layers over a data set once, so that training need only run the rest."""

import hashlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import numpy as np

from nnlab.console import duration, notice, progress, stopwatch
from nnlab.data.dataset import Dataset
from nnlab.data.examples import Examples
from nnlab.data.feature_store import as_features, room_for_values
from nnlab.engine.backends import backend
from nnlab.engine.device import Device
from nnlab.engine.forward import Pass
from nnlab.engine.network import Network
from nnlab.engine.runtime import thread_budget
from nnlab.engine.stepper import inference_batch_size
from nnlab.errors import counted
from nnlab.layers.frozen import frozen_prefix
from nnlab.layers.plan import walk

_GPU_BATCH = 64


def _runner(prefix: Network, device: Device) -> Callable[[np.ndarray], np.ndarray]:
    if device.kind == "cpu":
        from nnlab.engine.onnx_graph import NotConvertible, graph_of
        from nnlab.engine.onnx_runtime import onnx_scorer

        with suppress(NotConvertible):
            return onnx_scorer(graph_of(prefix.plan, prefix.plan.steps, prefix.scaling, prefix.weights()))
    return backend.of_a_batch(lambda x: Pass(prefix, backend.KERNELS, "infer").through(prefix.plan.steps, x), prefix)


def _identity(prefix: Network, device: Device) -> str:
    layers = [step.layer.model_dump(exclude={"expect", "trainable", "layers"}) for step in walk(prefix.plan.steps)]
    paths = [step.path for step in walk(prefix.plan.steps)]
    digest = hashlib.sha256(repr((layers, paths, prefix.plan.input_shape, prefix.scaling, device.name)).encode())
    for array in prefix.weights().values():
        digest.update(array.data)
    return digest.hexdigest()


def past_frozen_layers(network: Network, dataset: Dataset, device: Device) -> tuple[Network, Dataset]:
    """The rest of the network, and its inputs; or the whole, where there is nothing to gain or no room."""
    total = sum(map(len, dataset.parts.values()))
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

    parts = as_features(dataset.parts, prefix.plan.output_shape, _identity(prefix, device), compute)
    held_out = {part: parts.get(part) for part in ("validation", "test")}
    return network.part(count), replace(dataset, train=parts["train"], **held_out)  # type: ignore[arg-type]
