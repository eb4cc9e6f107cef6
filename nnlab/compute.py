"""These values say what a command computes with. They need no framework, and are handed down from the command."""

from dataclasses import dataclass
from typing import Literal

DeviceChoice = Literal["auto", "cpu", "gpu"]
BackendName = Literal["tensorflow", "jax"]


@dataclass(frozen=True)
class Compute:
    device: DeviceChoice = "auto"
    backend: BackendName | None = None
    """None takes the backend that is already running, or else TensorFlow if it is installed."""
    gpus: int = 1


@dataclass(frozen=True)
class Threads:
    """Rounding depends on the first two numbers, so a run keeps them for its whole life."""

    shards: int = 1
    """Each batch is split into this many parts, which run side by side."""
    per_operation: int = 1
    for_members: int = 1
    """With more than one, an ensemble's members train side by side, and share this many threads."""

    @property
    def operations_at_once(self) -> int:
        """Even where one operation may use every core, many use only one. A second then runs beside it."""
        return max(self.shards, self.for_members, min(self.per_operation, 2))
