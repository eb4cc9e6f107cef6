"""This backend finds JAX's devices and builds its stepper. Nothing here imports TensorFlow."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial

import jax

from nnlab.backend.base import Backend
from nnlab.backend.context import Context
from nnlab.backend.device import Device, Gpu, explain_no_gpu
from nnlab.backend.distributed.cluster import Cluster
from nnlab.backend.framework import native_output_hidden
from nnlab.backend.jax.stepper import JaxStepper, compile_for_batches
from nnlab.backend.step.kernels import PlainKernels, Tensor
from nnlab.backend.step.learner import Learner
from nnlab.backend.step.stepper import Stepper
from nnlab.cache import MOST_BYTES, writable_cache
from nnlab.compute import Compute, Threads
from nnlab.console import process
from nnlab.errors import Failure, InputError
from nnlab.model.layers.sequence import MultiHeadAttention
from nnlab.model.plan import walk
from nnlab.preprocessing.examples import Examples

if process.is_ours and not jax.config.jax_compilation_cache_dir:
    jax.config.update("jax_compilation_cache_dir", str(writable_cache() / "jax"))
    jax.config.update("jax_compilation_cache_max_size", MOST_BYTES // 8)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


class JaxBackend(Backend):
    name = "jax"
    version = jax.__version__
    kernels = PlainKernels()
    compile = staticmethod(compile_for_batches)

    def find_gpus(self) -> list[Gpu]:
        with native_output_hidden():
            found = [one for one in jax.devices() if one.platform == "gpu"]
        majors = [str(getattr(one, "compute_capability", "")).partition(".")[0] for one in found]
        capabilities = [int(major) if major.isdigit() else 0 for major in majors]
        return [Gpu(one.device_kind, capability) for one, capability in zip(found, capabilities, strict=True)]

    def why_no_gpu(self) -> str:
        return explain_no_gpu("JAX has no CUDA plug-in; run pip install 'jax[cuda12]'")

    def use_cpu(self, threads: Threads) -> Device:
        if process.is_ours:
            jax.config.update("jax_platforms", "cpu")
        return replace(Device.cpu(), placement=partial(jax.default_device, jax.devices("cpu")[0]))

    def check_gpu_count(self, found: list[Gpu], count: int) -> None:
        if count > 1:
            raise InputError("--gpus: several GPUs run on tf.distribute. Use --backend tensorflow.")

    def use_gpus(self, found: list[Gpu], count: int) -> Device:
        return Device.gpu(found[0])

    def full_precision(self) -> AbstractContextManager[object]:
        context: AbstractContextManager[object] = jax.default_matmul_precision("highest")
        return context

    def is_out_of_memory(self, error: Exception) -> bool:
        return "RESOURCE_EXHAUSTED" in str(error)

    def gradient(self, function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        return jax.grad(function)(x)

    def build_stepper(self, learner: Learner, examples: Examples, device: Device, threads: Threads) -> Stepper:
        for node in walk(learner.network.plan.nodes):
            if isinstance(node.layer, MultiHeadAttention) and not node.layer.runs_on_jax:
                raise Failure(
                    f"model.{node.key}: on JAX, Keras cannot run attention whose value_dim differs from its key_dim. "
                    "Make them equal, or use --backend tensorflow."
                )
        return JaxStepper(learner, examples)

    def join_cluster(self, cluster: Cluster, compute: Compute, checksums: dict[str, str]) -> Context:
        raise InputError("TF_CONFIG names several workers, which run on tf.distribute. Use --backend tensorflow.")
