"""Keras is imported here first, set up as nnlab needs it and without its start-up chatter."""

import gc
import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from nnlab.compute import BackendName
from nnlab.console import has_display, process
from nnlab.errors import InputError
from nnlab.machine import is_installed

# Keras and TensorFlow import these wherever they are installed, for features that nnlab does not use.
_UNUSED = {"matplotlib", "pandas", "sklearn", "IPython", "huggingface_hub", "torch"}
_UNUSED_BY_TENSORFLOW = {"jax", "scipy"}
_importing = threading.Lock()


@contextmanager
def native_output_hidden() -> Iterator[None]:
    """TensorFlow's first messages go straight to file descriptor 2, whatever the log level."""
    if process.verbose or not (process.is_ours or has_display()):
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


class _Hider:
    """This import hook hides modules from one thread alone, since another may be reading the data meanwhile."""

    def __init__(self, modules: set[str]) -> None:
        self._modules, self._thread = modules, threading.current_thread()

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in self._modules and threading.current_thread() is self._thread:
            raise ModuleNotFoundError(name, name=name)


@contextmanager
def _importing_quickly(backend: BackendName) -> Iterator[None]:
    if not process.is_ours:
        yield
        return
    if backend == "jax":
        sys.modules["tensorflow"] = None  # type: ignore[assignment]  # Keras would import it wherever it is installed.
    hider = _Hider(_UNUSED if backend == "jax" else _UNUSED | _UNUSED_BY_TENSORFLOW)
    sys.meta_path.insert(0, hider)
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        sys.meta_path.remove(hider)


def _first_import(backend: BackendName) -> None:
    before = dict(os.environ)
    os.environ["KERAS_BACKEND"] = backend
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "0" if process.verbose else "3")
    # TensorFlow leaves oneDNN off on some processors, where it is still much faster.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    with native_output_hidden(), _importing_quickly(backend):
        import keras  # noqa: F401
    if not process.is_ours:
        for name in set(os.environ) - set(before):
            del os.environ[name]
        os.environ.update(before)
    elif not process.verbose:
        logging.getLogger(backend).setLevel(logging.ERROR)


def _usual_backend() -> BackendName:
    """A program that has chosen JAX for its own use of Keras keeps it."""
    has_chosen_jax = not process.is_ours and os.environ.get("KERAS_BACKEND") == "jax"
    return "jax" if has_chosen_jax or not is_installed("tensorflow") else "tensorflow"


def import_keras(backend: BackendName | None) -> str:
    """Returns the name of the backend that Keras runs on."""
    with _importing:
        if "keras" not in sys.modules:
            _first_import(backend or _usual_backend())
    import keras

    if process.is_ours:  # ~/.keras/keras.json must not change what a config means.
        keras.config.set_floatx("float32")
    elif keras.config.floatx() != "float32":
        raise InputError('nnlab computes in float32. Call keras.config.set_floatx("float32") first.')
    return str(keras.backend.backend())
