"""`nnlab devices` finds what there is to compute on."""

from dataclasses import dataclass

from nnlab.backend import load_backend
from nnlab.compute import BackendName
from nnlab.machine import has_fast_bfloat16, thread_budget, usable_memory


@dataclass(frozen=True)
class Devices:
    backend: str
    version: str
    cores: int
    memory: int
    cpu_has_bfloat16: bool
    gpus: list[str]
    why_no_gpu: str | None


def find_devices(backend: BackendName | None = None) -> Devices:
    loaded = load_backend(backend)
    gpus = [gpu.name for gpu in loaded.find_gpus()]
    reason = None if gpus else loaded.why_no_gpu()
    return Devices(loaded.name, loaded.version, thread_budget(), usable_memory(), has_fast_bfloat16(), gpus, reason)
