"""A backend builds networks and runs them. TensorFlow and JAX each supply what is particular to them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager

import numpy as np

from nnlab.backend.context import Context
from nnlab.backend.device import Device, Gpu
from nnlab.backend.distributed.cluster import Cluster, find_cluster
from nnlab.backend.network import Network, build_network, forget_networks, keras_counts
from nnlab.backend.probe import Probe
from nnlab.backend.step.forward import Pass
from nnlab.backend.step.kernels import PlainKernels, Tensor
from nnlab.backend.step.learner import Learner
from nnlab.backend.step.stepper import Stepper
from nnlab.compute import BackendName, Compute, Threads
from nnlab.errors import InputError
from nnlab.model.plan import Node
from nnlab.preprocessing.examples import Examples


class Backend(ABC):
    name: BackendName
    version: str
    kernels: PlainKernels

    build_network = staticmethod(build_network)
    count = staticmethod(keras_counts)
    forget_networks = staticmethod(forget_networks)

    @abstractmethod
    def find_gpus(self) -> list[Gpu]: ...

    @abstractmethod
    def why_no_gpu(self) -> str: ...

    @abstractmethod
    def use_cpu(self, threads: Threads) -> Device: ...

    @abstractmethod
    def check_gpu_count(self, found: list[Gpu], count: int) -> None: ...

    @abstractmethod
    def use_gpus(self, found: list[Gpu], count: int) -> Device: ...

    @abstractmethod
    def full_precision(self) -> AbstractContextManager[object]:
        """A GPU's float32 products keep only 10 bits by default (TF32). Within this, they keep all."""

    @abstractmethod
    def is_out_of_memory(self, error: Exception) -> bool: ...

    @abstractmethod
    def compile(self, function: Callable[[Tensor], Tensor], network: Network) -> Callable[[np.ndarray], Tensor]:
        """Compiles a function of the network's input, for batches of any size."""

    @abstractmethod
    def gradient(self, function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor: ...

    @abstractmethod
    def build_stepper(self, learner: Learner, examples: Examples, device: Device, threads: Threads) -> Stepper: ...

    @abstractmethod
    def join_cluster(self, cluster: Cluster, compute: Compute, checksums: dict[str, str]) -> Context: ...

    def usable_gpus(self, compute: Compute) -> list[Gpu]:
        """Refuses to go on without the GPUs that were asked for."""
        found = [] if compute.device == "cpu" else self.find_gpus()
        if found:
            self.check_gpu_count(found, compute.gpus)
        elif compute.device == "gpu" or compute.gpus > 1:
            reason = "--device cpu was given too" if compute.device == "cpu" else self.why_no_gpu()
            raise InputError(f"A GPU was asked for, but no GPU can be used, because {reason}.")
        return found

    def select_device(self, compute: Compute, threads: Threads) -> Device:
        found = self.usable_gpus(compute)
        return self.use_gpus(found, compute.gpus) if found else self.use_cpu(threads)

    def start_alone(self, compute: Compute, threads: Threads) -> Context:
        return Context(self, self.select_device(compute, threads), threads)

    def start(self, compute: Compute, threads: Threads, checksums: Callable[[], dict[str, str]]) -> Context:
        """Joins the other workers if TF_CONFIG names any. Their `checksums` must all be the same."""
        cluster = find_cluster()
        return self.join_cluster(cluster, compute, checksums()) if cluster else self.start_alone(compute, threads)

    def forward(self, network: Network, nodes: Sequence[Node]) -> Callable[[np.ndarray], Tensor]:
        """Compiles a function that takes the network's raw input through these nodes."""
        return self.compile(lambda x: Pass(network, self.kernels, "infer").through(nodes, x), network)

    @contextmanager
    def in_full_float32(self, network: Network) -> Iterator[None]:
        """Makes the network compute with neither TF32 nor bfloat16, and puts both back afterwards."""
        with self.full_precision(), ExitStack() as restore:
            for layer in network.model._flatten_layers():
                restore.callback(setattr, layer, "dtype_policy", layer.dtype_policy)
                layer.dtype_policy = "float32"
            yield

    def probe(self, network: Network) -> Probe:
        return Probe(network, self.gradient)
