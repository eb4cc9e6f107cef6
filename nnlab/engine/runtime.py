"""How to use the cores, which must be chosen before TensorFlow starts."""

import importlib
import os
import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from nnlab.console import process
from nnlab.layers.plan import Plan, walk
from nnlab.machine import usable_cores

DeviceChoice = Literal["auto", "cpu", "gpu"]

# Below this much work in a forward pass, a thread costs more to wake than it saves.
_MULTIPLY_ADDS_A_THREAD = 1_000_000
_SMALLEST_SHARD = 8
_MOST_SHARDS = 16


@dataclass(frozen=True)
class Threads:
    """Rounding depends on both numbers, so a run keeps them for its whole life."""

    shards: int = 1
    """Each batch is split into this many parts, which run side by side."""
    per_operation: int = 1


def thread_budget() -> int:
    chosen = os.environ.get("OMP_NUM_THREADS", "")
    return int(chosen) if chosen.isdecimal() and int(chosen) else usable_cores()


def mixes_examples(plan: Plan) -> bool:
    return any(step.layer.mixes_examples for step in walk(plan.steps))


def choose_threads(plan: Plan, batch_size: int, cores: int) -> Threads:
    """Whole shards side by side beat threads inside each small operation, where the model allows them."""
    useful = max(1, min(cores, plan.multiply_adds * batch_size // _MULTIPLY_ADDS_A_THREAD))
    shards = 1 if mixes_examples(plan) else max(1, min(useful, batch_size // _SMALLEST_SHARD, _MOST_SHARDS))
    return Threads(shards, per_operation=useful if useful >= 2 * shards else 1)


def load_framework_meanwhile() -> None:
    """Starts the seconds-long import of TensorFlow, so that reading the data overlaps it."""

    def load() -> None:
        with suppress(Exception):  # The import that needs it will meet the same error, and show it.
            importlib.import_module("nnlab.engine.framework")

    if process.is_ours:
        threading.Thread(target=load, daemon=True).start()
