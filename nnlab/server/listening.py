"""This module opens the port and runs the app on it."""

import secrets
import socket
from collections.abc import Callable

import numpy as np
import uvicorn

from nnlab.errors import InputError
from nnlab.inference.predictor import Predictor
from nnlab.preprocessing.examples import Examples
from nnlab.server.app import make_app
from nnlab.server.guard import is_loopback
from nnlab.shell import setting_variable

_SHORTEST_TOKEN = 8
_WINSOCK_ADDRESS_IN_USE = 10048


def _check_token(host: str, token: str | None) -> None:
    advice = f"Here is a new one: {setting_variable('NNLAB_TOKEN', secrets.token_urlsafe())}"
    if not token and not is_loopback(host):
        raise InputError(
            f"--host {host} lets other machines in, so it needs a token (--token or NNLAB_TOKEN). {advice}"
        )
    if token and (len(token) < _SHORTEST_TOKEN or not all("!" <= character <= "~" for character in token)):
        raise InputError(f"The token needs at least {_SHORTEST_TOKEN} ASCII characters, and no spaces. {advice}")


def _cause(error: OSError) -> str:
    # Winsock's errors are unknown to os.strerror, so the error's own words are used, less the address that Python adds.
    if error.errno == _WINSOCK_ADDRESS_IN_USE:
        return "Address already in use"
    if (error.errno or 0) <= 0:
        return "there is no such address"
    return str(error.strerror).partition(" (while attempting")[0].rstrip(".")


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = _cause(error)
        raise InputError(f"Cannot listen on {host}, port {port}: {cause}. Choose another --port or --host.") from error
    # Connections inherit this. Without it, an answer's second packet waits 40 ms for the first to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(predictor: Predictor, host: str, port: int, token: str | None, on_ready: Callable[[str], None]) -> None:
    """Serves until it is interrupted. `on_ready` is called with the address once the model is loaded."""
    _check_token(host, token)
    with _listen(host, port) as listener:
        shape = predictor.preprocessor.model_shape
        zeros = Examples(np.zeros((1, *shape)), np.arange(1), shape, np.empty((1, 0)), str)
        predictor.logits(zeros)  # This loads the model, so that the first request need not wait for it.
        if predictor.preprocessor.inputs.column_names:
            # Importing Polars makes Ctrl-C abort its work. Uvicorn must take the signal later, so that requests finish.
            import polars  # noqa: F401
        app = make_app(predictor, token, is_loopback(host))
        settings = uvicorn.Config(app, log_level="error", lifespan="off", ws="none", timeout_graceful_shutdown=3)
        address = f"[{host}]" if ":" in host else host
        on_ready(f"http://{address}:{listener.getsockname()[1]}")
        uvicorn.Server(settings).run([listener])
