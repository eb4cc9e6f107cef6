"""The chosen backend, behind one interface."""

import importlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Protocol, cast

import numpy as np

from nnlab.config.recipe import Recipe
from nnlab.data.dataset import Dataset
from nnlab.data.examples import Examples
from nnlab.engine.device import Device, Gpu
from nnlab.engine.framework import keras
from nnlab.engine.learner import Learner
from nnlab.engine.network import Network, build_network
from nnlab.engine.runtime import DeviceChoice, Threads, platform
from nnlab.engine.stepper import Stepper
from nnlab.errors import Failure, InputError
from nnlab.layers.plan import Plan
from nnlab.objective import Objective


class Backend(Protocol):
    VERSION: str

    def find_gpus(self) -> list[Gpu]: ...

    def why_no_gpu(self) -> str: ...

    def use_cpu(self, threads: Threads) -> Device: ...

    def use_gpu(self, found: list[Gpu]) -> Device: ...

    def use_full_precision(self) -> None:
        """A GPU's float32 products keep only 10 bits by default, too few to compare with a CPU's."""

    def is_out_of_memory(self, error: Exception) -> bool: ...

    def scorer(self, network: Network) -> Callable[[np.ndarray], np.ndarray]: ...

    def stepper(self, learner: Learner, examples: Examples, on: Device, threads: Threads) -> Stepper: ...


backend = cast(
    Backend, importlib.import_module(f"nnlab.engine.{'jax' if keras.backend.backend() == 'jax' else 'tf'}_backend")
)


def select_device(choice: DeviceChoice, threads: Threads) -> Device:
    if choice != "cpu" and (gpus := backend.find_gpus()):
        return backend.use_gpu(gpus)
    if choice == "gpu" or platform.gpus > 1:
        reason = "--device cpu was given too" if choice == "cpu" else backend.why_no_gpu()
        raise InputError(f"A GPU was asked for, but no GPU can be used, because {reason}.")
    return backend.use_cpu(threads)


def make_stepper(
    plan: Plan, dataset: Dataset, objective: Objective, recipe: Recipe, threads: Threads, device: Device
) -> tuple[Network, Stepper]:
    with device.strategy.scope() if device.strategy else nullcontext():
        mixed = recipe.precision == "mixed" and device.has_bfloat16
        network = build_network(plan, recipe.seed, dataset.encoding, objective, mixed)
        learner = Learner(network, dataset.encoding, objective, recipe)
        return network, backend.stepper(learner, dataset.train, device, threads)


@contextmanager
def explaining_out_of_memory(batch_size: int) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not backend.is_out_of_memory(error):
            raise
        fix = (
            f"Try train.batch_size={batch_size // 2}, or a smaller network"
            if batch_size > 1
            else "Use a smaller network"
        )
        raise Failure(f"The device ran out of memory at a batch size of {batch_size:,}. {fix}.") from error
