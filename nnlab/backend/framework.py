"""Imports Keras and the chosen backend, set up as nnlab needs them and without their start-up chatter."""

import gc
import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from nnlab.backend.runtime import platform
from nnlab.console import process

__all__ = ["jax", "keras", "native_output_hidden", "ops", "tf"]

# Keras and TensorFlow import these wherever they are installed, for features that nnlab does not use.
_UNUSED = {"matplotlib", "pandas", "sklearn", "IPython", "huggingface_hub", "torch"}
_UNUSED |= {"jax", "scipy"} if platform.backend == "tensorflow" else set()


@contextmanager
def native_output_hidden() -> Iterator[None]:
    """TensorFlow's first messages go straight to file descriptor 2, whatever the log level."""
    if process.verbose or not process.is_ours:
        yield
        return
    original = os.dup(2)
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)


class _HideUnused:
    """An import hook for this thread alone; the main thread may be reading the data meanwhile."""

    def __init__(self) -> None:
        self._thread = threading.current_thread()

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in _UNUSED and threading.current_thread() is self._thread:
            raise ModuleNotFoundError(name, name=name)


@contextmanager
def _importing_quickly() -> Iterator[None]:
    if not process.is_ours:
        yield
        return
    sys.meta_path.insert(0, hook := _HideUnused())
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        sys.meta_path.remove(hook)


os.environ["KERAS_BACKEND"] = platform.backend
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "0" if process.verbose else "3")
# TensorFlow leaves oneDNN off on some processors, where it is still much faster.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
if process.is_ours and platform.backend == "jax":
    sys.modules["tensorflow"] = None  # type: ignore[assignment]  # Keras would import it wherever it is installed.

with native_output_hidden(), _importing_quickly():
    import keras
    from keras import ops

    if platform.backend == "jax":
        import jax
    else:
        import tensorflow as tf

# ~/.keras/keras.json must not change what a config means.
keras.config.set_image_data_format("channels_last")
keras.config.set_floatx("float32")
if not process.verbose:
    logging.getLogger(platform.backend).setLevel(logging.ERROR)
