"""TensorFlow as a backend: its devices, and the stepper for each."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from nnlab.backend import device
from nnlab.backend.device import Device, Gpu
from nnlab.backend.framework import native_output_hidden, tf
from nnlab.backend.runtime import Threads, platform
from nnlab.backend.step.kernels import Tensor
from nnlab.backend.step.learner import Learner
from nnlab.backend.step.stepper import Stepper
from nnlab.backend.tensorflow.cpu_kernels import CpuKernels
from nnlab.backend.tensorflow.cpu_stepper import CpuStepper
from nnlab.backend.tensorflow.graphs import of_a_batch as of_a_batch
from nnlab.backend.tensorflow.xla_stepper import XlaStepper
from nnlab.errors import InputError, counted
from nnlab.preprocessing.examples import Examples

VERSION = tf.__version__
KERNELS = CpuKernels()


def find_gpus() -> list[Gpu]:
    with native_output_hidden():
        details = map(tf.config.experimental.get_device_details, tf.config.list_physical_devices("GPU"))
        return [Gpu(one.get("device_name", "GPU"), one.get("compute_capability", [0])[0]) for one in details]


def why_no_gpu() -> str:
    if not tf.test.is_built_with_cuda():
        return device.why_no_gpu("this build of TensorFlow has no CUDA support (on Windows, use WSL2)")
    return device.why_no_gpu("TensorFlow cannot load its CUDA libraries; in nnlab's folder, run pip install '.[gpu]'")


def use_cpu(threads: Threads) -> Device:
    """The user's own variables win; so does a TensorFlow that the calling program has already started."""
    with suppress(RuntimeError), native_output_hidden():
        if "TF_NUM_INTRAOP_THREADS" not in os.environ:
            tf.config.threading.set_intra_op_parallelism_threads(threads.per_operation)
        if "TF_NUM_INTEROP_THREADS" not in os.environ:
            tf.config.threading.set_inter_op_parallelism_threads(threads.shards)
        tf.config.set_visible_devices([], "GPU")
    return device.cpu()


def use_gpu(found: list[Gpu]) -> Device:
    if platform.gpus > len(found):
        raise InputError(f"--gpus {platform.gpus}: TensorFlow finds only {counted(len(found), 'GPU')}.")
    chosen = tf.config.list_physical_devices("GPU")[: platform.gpus]
    with suppress(RuntimeError):
        tf.config.set_visible_devices(chosen, "GPU")
        for one in chosen:
            tf.config.experimental.set_memory_growth(one, True)
    if platform.gpus == 1:
        return device.gpu(found[0])
    strategy = None if "TF_CONFIG" in os.environ else tf.distribute.MirroredStrategy()
    return replace(device.gpu(found[0]), name=f"{platform.gpus} × {found[0].name}", strategy=strategy)


def use_full_precision() -> None:
    tf.config.experimental.enable_tensor_float_32_execution(False)


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, tf.errors.ResourceExhaustedError)


def gradient(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    with tf.GradientTape() as tape:
        tape.watch(x)
        value = function(x)
    return tape.gradient(value, x)


def stepper(learner: Learner, examples: Examples, on: Device, threads: Threads) -> Stepper:
    if on.strategy:
        from nnlab.backend.distributed.stepper import DistributedStepper

        return DistributedStepper(learner, examples, on.strategy)
    return XlaStepper(learner, examples) if on.kind == "gpu" else CpuStepper(learner, examples, threads.shards)
