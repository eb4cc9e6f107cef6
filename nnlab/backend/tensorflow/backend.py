"""This backend finds TensorFlow's devices, and chooses the stepper for each."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

import tensorflow as tf

from nnlab.backend.base import Backend
from nnlab.backend.context import Context
from nnlab.backend.device import Device, Gpu, explain_no_gpu
from nnlab.backend.distributed.cluster import Cluster
from nnlab.backend.distributed.context import ClusterContext
from nnlab.backend.distributed.stepper import DistributedStepper
from nnlab.backend.distributed.workers import Workers
from nnlab.backend.framework import native_output_hidden
from nnlab.backend.step.kernels import Tensor
from nnlab.backend.step.learner import Learner
from nnlab.backend.step.stepper import Stepper
from nnlab.backend.tensorflow.cpu_kernels import CpuKernels
from nnlab.backend.tensorflow.cpu_stepper import CpuStepper
from nnlab.backend.tensorflow.graphs import compile_for_batches
from nnlab.backend.tensorflow.xla_stepper import XlaStepper
from nnlab.compute import Compute, Threads
from nnlab.console import process
from nnlab.errors import InputError, counted
from nnlab.machine import thread_budget
from nnlab.preprocessing.examples import Examples

_changing_precision = threading.Lock()
_allowed_tf32: list[bool] = []


class TensorFlowBackend(Backend):
    name = "tensorflow"
    version = tf.__version__
    kernels = CpuKernels()
    compile = staticmethod(compile_for_batches)

    def find_gpus(self) -> list[Gpu]:
        with native_output_hidden():
            details = map(tf.config.experimental.get_device_details, tf.config.list_physical_devices("GPU"))
            return [Gpu(one.get("device_name", "GPU"), one.get("compute_capability", [0])[0]) for one in details]

    def why_no_gpu(self) -> str:
        if not tf.test.is_built_with_cuda():
            return explain_no_gpu("this build of TensorFlow has no CUDA support (on Windows, use WSL2)")
        return explain_no_gpu("TensorFlow cannot load its CUDA libraries; in nnlab's folder, run pip install '.[gpu]'")

    def use_cpu(self, threads: Threads) -> Device:
        """TensorFlow's threads and devices are set only once, so another program's are left alone."""
        if process.is_ours:
            with suppress(RuntimeError), native_output_hidden():
                if "TF_NUM_INTRAOP_THREADS" not in os.environ:
                    tf.config.threading.set_intra_op_parallelism_threads(threads.per_operation)
                if "TF_NUM_INTEROP_THREADS" not in os.environ:
                    tf.config.threading.set_inter_op_parallelism_threads(threads.operations_at_once)
                tf.config.set_visible_devices([], "GPU")
            return Device.cpu()
        return replace(Device.cpu(), placement=partial(tf.device, "/CPU:0"))

    def check_gpu_count(self, found: list[Gpu], count: int) -> None:
        if count > len(found):
            raise InputError(f"--gpus {count}: TensorFlow finds only {counted(len(found), 'GPU')}.")

    def use_gpus(self, found: list[Gpu], count: int) -> Device:
        chosen = tf.config.list_physical_devices("GPU")[:count]
        if process.is_ours:
            with suppress(RuntimeError):
                tf.config.set_visible_devices(chosen, "GPU")
                for one in chosen:
                    tf.config.experimental.set_memory_growth(one, True)
        if count == 1:
            return Device.gpu(found[0])
        names = [f"GPU:{index}" for index in range(count)]
        strategy = None if "TF_CONFIG" in os.environ else tf.distribute.MirroredStrategy(names)
        return replace(Device.gpu(found[0]), name=f"{count} × {found[0].name}", strategy=strategy)

    @contextmanager
    def full_precision(self) -> Iterator[None]:
        # The setting is the whole process's. Of threads that overlap, the last to leave puts back what the first found.
        experimental = tf.config.experimental
        with _changing_precision:
            _allowed_tf32.append(experimental.tensor_float_32_execution_enabled())
            experimental.enable_tensor_float_32_execution(False)
        try:
            yield
        finally:
            with _changing_precision:
                experimental.enable_tensor_float_32_execution(_allowed_tf32.pop())

    def is_out_of_memory(self, error: Exception) -> bool:
        return isinstance(error, tf.errors.ResourceExhaustedError)

    def gradient(self, function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        with tf.GradientTape() as tape:
            tape.watch(x)
            value = function(x)
        return tape.gradient(value, x)

    def build_stepper(self, learner: Learner, examples: Examples, device: Device, threads: Threads) -> Stepper:
        if device.strategy:
            return DistributedStepper(learner, examples, device.strategy)
        return XlaStepper(learner, examples) if device.kind == "gpu" else CpuStepper(learner, examples, threads.shards)

    def join_cluster(self, cluster: Cluster, compute: Compute, checksums: dict[str, str]) -> Context:
        threads = Threads(shards=2, per_operation=thread_budget())
        workers = Workers(cluster, self.select_device(compute, threads))
        workers.check_agreement(checksums)
        return ClusterContext(self, workers.device, threads, workers)
