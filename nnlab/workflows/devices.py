"""`nnlab devices`: what there is to compute on."""

from dataclasses import dataclass

from nnlab.backend.runtime import platform, thread_budget
from nnlab.machine import has_fast_bfloat16, usable_memory


@dataclass(frozen=True)
class Devices:
    backend: str
    version: str
    cores: int
    memory: int
    cpu_has_bfloat16: bool
    gpus: list[str]
    why_no_gpu: str | None


def find_devices() -> Devices:
    from nnlab.backend.backends import backend

    gpus = [gpu.name for gpu in backend.find_gpus()]
    reason = None if gpus else backend.why_no_gpu()
    return Devices(
        platform.backend, backend.VERSION, thread_budget(), usable_memory(), has_fast_bfloat16(), gpus, reason
    )
