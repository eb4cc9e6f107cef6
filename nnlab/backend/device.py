"""A device is where a network computes, described in terms that suit every backend."""

import os
import shutil
import subprocess
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Literal, Self

from nnlab.machine import has_fast_bfloat16

# Earlier GPUs only emulate bfloat16.
_FIRST_BFLOAT16_GPU = 8


@dataclass(frozen=True)
class Gpu:
    name: str
    compute_capability: int


@dataclass(frozen=True)
class Device:
    kind: Literal["cpu", "gpu"]
    name: str
    has_bfloat16: bool = False
    strategy: Any = None
    """This is the `tf.distribute` strategy, if there are several GPUs or machines."""
    placement: Callable[[], AbstractContextManager[object]] = nullcontext
    """Within this, work stays on the device even though the process can see others."""

    @classmethod
    def cpu(cls) -> Self:
        return cls("cpu", "CPU", has_fast_bfloat16())

    @classmethod
    def gpu(cls, found: Gpu) -> Self:
        return cls("gpu", found.name, found.compute_capability >= _FIRST_BFLOAT16_GPU)

    def scope(self) -> AbstractContextManager[object]:
        """Variables that are to be trained must be made within it."""
        return self.strategy.scope() if self.strategy else self.placement()


def installed_gpus() -> list[str] | None:
    """Returns the GPUs that NVIDIA's driver lists, usable or not, or None if there is no driver."""
    if not (program := shutil.which("nvidia-smi")):
        return None
    answer = subprocess.run([program, "--query-gpu=name", "--format=csv,noheader"], capture_output=True, text=True)
    return answer.stdout.splitlines() if answer.returncode == 0 else []


def explain_no_gpu(backend_lacks: str) -> str:
    """`backend_lacks` is the cause that remains when the hardware and its driver are in order."""
    if (names := installed_gpus()) is None:
        return "no NVIDIA driver is installed (there is no nvidia-smi)"
    if not names:
        return "NVIDIA's driver reports no working GPU (run nvidia-smi to see why)"
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) in ("", "-1"):
        return f"CUDA_VISIBLE_DEVICES={visible} hides the {names[0]}"
    return f"the {names[0]} is there, but {backend_lacks}"
