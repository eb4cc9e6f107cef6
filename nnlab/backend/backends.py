"""The chosen backend, behind one interface."""

import importlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol, cast

import numpy as np

from nnlab.backend.device import Device, Gpu
from nnlab.backend.framework import keras
from nnlab.backend.network import Network
from nnlab.backend.runtime import DeviceChoice, Threads, platform
from nnlab.backend.step.forward import Pass
from nnlab.backend.step.kernels import Kernels, Tensor
from nnlab.backend.step.learner import Learner
from nnlab.backend.step.stepper import Stepper
from nnlab.config.recipe import Recipe
from nnlab.data.dataset import Dataset
from nnlab.errors import Failure, InputError
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.heads.base import Head


class Backend(Protocol):
    VERSION: str
    KERNELS: Kernels

    def find_gpus(self) -> list[Gpu]: ...

    def why_no_gpu(self) -> str: ...

    def use_cpu(self, threads: Threads) -> Device: ...

    def use_gpu(self, found: list[Gpu]) -> Device: ...

    def use_full_precision(self) -> None:
        """A GPU's float32 products keep only 10 bits by default, too few to compare with a CPU's."""

    def is_out_of_memory(self, error: Exception) -> bool: ...

    def of_a_batch(self, function: Callable[[Tensor], Tensor], network: Network) -> Callable[[np.ndarray], Tensor]:
        """Compiles a function of the network's input, for batches of any size."""

    def gradient(self, function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor: ...

    def stepper(self, learner: Learner, examples: Examples, on: Device, threads: Threads) -> Stepper: ...


backend = cast(Backend, importlib.import_module(f"nnlab.backend.{keras.backend.backend()}.backend"))


def select_device(choice: DeviceChoice, threads: Threads) -> Device:
    if choice != "cpu" and (gpus := backend.find_gpus()):
        return backend.use_gpu(gpus)
    if choice == "gpu" or platform.gpus > 1:
        reason = "--device cpu was given too" if choice == "cpu" else backend.why_no_gpu()
        raise InputError(f"A GPU was asked for, but no GPU can be used, because {reason}.")
    return backend.use_cpu(threads)


def scorer(network: Network) -> Callable[[np.ndarray], np.ndarray]:
    backend.use_full_precision()
    return backend.of_a_batch(Pass(network, backend.KERNELS, "infer").logits, network)


def make_stepper(
    network: Network, dataset: Dataset, head: Head, recipe: Recipe, threads: Threads, device: Device
) -> Stepper:
    with device.scope():
        return backend.stepper(
            Learner(network, head, recipe, dataset.preprocessor.inputs.image_shape), dataset.train, device, threads
        )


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
