"""This is the only package that imports Keras, TensorFlow and JAX. The rest of nnlab enters it by `load_backend`."""

import threading
from contextlib import suppress
from typing import TYPE_CHECKING, get_args

from nnlab.backend.framework import import_keras
from nnlab.compute import BackendName
from nnlab.console import process
from nnlab.errors import InputError

if TYPE_CHECKING:
    from nnlab.backend.base import Backend


def load_backend(name: BackendName | None = None) -> "Backend":
    """Keras takes its backend when it is first imported, so a process can load only one."""
    running = import_keras(name)
    if name not in (None, running):
        raise InputError(f"Keras is already running on {running} in this process, so it cannot use {name}.")
    if running not in get_args(BackendName):
        raise InputError(f"Keras is already running on {running} in this process, but nnlab needs TensorFlow or JAX.")
    if running == "jax":
        from nnlab.backend.jax.backend import JaxBackend

        return JaxBackend()
    from nnlab.backend.tensorflow.backend import TensorFlowBackend

    return TensorFlowBackend()


def preload_backend(name: BackendName | None) -> None:
    """Starts the seconds-long import of Keras, so that reading the data overlaps it."""

    def load() -> None:
        with suppress(Exception):  # `load_backend` will meet the same error, and show it.
            import_keras(name)

    if process.is_ours:
        threading.Thread(target=load, daemon=True).start()
