"""Which device to compute on."""

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from nnlab.engine.framework import native_output_hidden, tf
from nnlab.engine.runtime import DeviceChoice, Threads
from nnlab.errors import InputError
from nnlab.machine import has_fast_bfloat16


@dataclass(frozen=True)
class Device:
    kind: Literal["cpu", "gpu"]
    name: str
    precision: Literal["float32", "bfloat16"] = "float32"


def _why_no_gpu() -> str:
    if not tf.test.is_built_with_cuda():
        return "this build of TensorFlow has no CUDA support"
    if not shutil.which("nvidia-smi"):
        return "no NVIDIA driver is installed (there is no nvidia-smi)"
    return "TensorFlow cannot load its CUDA libraries; install them with pip install 'tensorflow[and-cuda]'"


def _apply_threads(threads: Threads) -> None:
    """The user's own variables win; so does a TensorFlow that the calling program has already started."""
    with suppress(RuntimeError):
        if "TF_NUM_INTRAOP_THREADS" not in os.environ:
            tf.config.threading.set_intra_op_parallelism_threads(threads.per_operation)
        if "TF_NUM_INTEROP_THREADS" not in os.environ:
            tf.config.threading.set_inter_op_parallelism_threads(threads.shards)


def select_device(choice: DeviceChoice, threads: Threads, mixed: bool = False) -> Device:
    with native_output_hidden():
        gpus = tf.config.list_physical_devices("GPU")
    if choice == "gpu" and not gpus:
        raise InputError(f"--device gpu: no GPU can be used, because {_why_no_gpu()}. Use --device cpu.")
    if choice == "cpu" or not gpus:
        _apply_threads(threads)
        tf.config.set_visible_devices([], "GPU")
        return Device("cpu", "CPU", "bfloat16" if mixed and has_fast_bfloat16() else "float32")
    return Device("gpu", tf.config.experimental.get_device_details(gpus[0]).get("device_name", "GPU"))
