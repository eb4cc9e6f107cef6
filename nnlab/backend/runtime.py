"""What must be chosen before the backend starts: which one it is, and how to use the cores."""

import importlib
import importlib.util
import os
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from nnlab.console import process
from nnlab.machine import usable_cores
from nnlab.model.plan import Plan

DeviceChoice = Literal["auto", "cpu", "gpu"]
BackendName = Literal["tensorflow", "jax"]

# Below this much work in a forward pass, a thread costs more to wake than it saves.
_MULTIPLY_ADDS_A_THREAD = 1_000_000
_SMALLEST_SHARD = 8
_MOST_SHARDS = 16


def is_installed(backend: str) -> bool:
    return backend in sys.modules or importlib.util.find_spec(backend) is not None


@dataclass
class Platform:
    """One for the process, since Keras takes its backend when it is imported."""

    backend: BackendName = "tensorflow" if is_installed("tensorflow") else "jax"
    gpus: int = 1


platform = Platform()


@dataclass(frozen=True)
class Threads:
    """Rounding depends on both numbers, so a run keeps them for its whole life."""

    shards: int = 1
    """Each batch is split into this many parts, which run side by side."""
    per_operation: int = 1


def thread_budget() -> int:
    chosen = os.environ.get("OMP_NUM_THREADS", "")
    return int(chosen) if chosen.isdecimal() and int(chosen) else usable_cores()


def choose_threads(plan: Plan, batch_size: int, cores: int) -> Threads:
    """Whole shards side by side beat threads inside each small operation, where the model allows them."""
    useful = max(1, min(cores, plan.multiply_adds * batch_size // _MULTIPLY_ADDS_A_THREAD))
    shards = 1 if plan.mixes_examples else max(1, min(useful, batch_size // _SMALLEST_SHARD, _MOST_SHARDS))
    return Threads(shards, per_operation=useful if useful >= 2 * shards else 1)


def load_framework_meanwhile() -> None:
    """Starts the seconds-long import of Keras and its backend, so that reading the data overlaps it."""

    def load() -> None:
        with suppress(Exception):  # The import that needs it will meet the same error, and show it.
            importlib.import_module("nnlab.backend.framework")

    if process.is_ours:
        threading.Thread(target=load, daemon=True).start()
