"""JAX as a backend: its devices and its stepper. Nothing here imports TensorFlow."""

from collections.abc import Callable

from nnlab.backend import device
from nnlab.backend.device import Device, Gpu
from nnlab.backend.framework import jax, native_output_hidden
from nnlab.backend.jax.stepper import JaxStepper
from nnlab.backend.jax.stepper import of_a_batch as of_a_batch
from nnlab.backend.runtime import Threads, platform
from nnlab.backend.step.kernels import PlainKernels, Tensor
from nnlab.backend.step.learner import Learner
from nnlab.backend.step.stepper import Stepper
from nnlab.errors import InputError
from nnlab.machine import cache_folder
from nnlab.preprocessing.examples import Examples

VERSION = jax.__version__
KERNELS = PlainKernels()

jax.config.update("jax_compilation_cache_dir", jax.config.jax_compilation_cache_dir or str(cache_folder() / "jax"))
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def find_gpus() -> list[Gpu]:
    with native_output_hidden():
        found = [one for one in jax.devices() if one.platform == "gpu"]
    capabilities = [str(getattr(one, "compute_capability", "")).partition(".")[0] for one in found]
    return [
        Gpu(one.device_kind, int(major) if major.isdigit() else 0)
        for one, major in zip(found, capabilities, strict=True)
    ]


def why_no_gpu() -> str:
    return device.why_no_gpu("JAX has no CUDA plug-in; run pip install 'jax[cuda12]'")


def use_cpu(threads: Threads) -> Device:
    jax.config.update("jax_platforms", "cpu")
    return device.cpu()


def use_gpu(found: list[Gpu]) -> Device:
    if platform.gpus > 1:
        raise InputError("--gpus: several GPUs run on tf.distribute. Use --backend tensorflow.")
    return device.gpu(found[0])


def use_full_precision() -> None:
    jax.config.update("jax_default_matmul_precision", "highest")


def is_out_of_memory(error: Exception) -> bool:
    return "RESOURCE_EXHAUSTED" in str(error)


def gradient(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    return jax.grad(function)(x)


def stepper(learner: Learner, examples: Examples, on: Device, threads: Threads) -> Stepper:
    return JaxStepper(learner, examples)
