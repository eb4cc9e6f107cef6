"""The guard checks a request's host, token and size before its body is read."""

import hmac
import ipaddress
import re
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nnlab.console import byte_size

MOST_BYTES = 50_000_000
_TOO_LARGE = f"The body is larger than {byte_size(MOST_BYTES)}, the limit."


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.casefold() == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, token: str | None, on_loopback: bool, open_paths: Collection[str]) -> None:
        self._app, self._token, self._on_loopback, self._open_paths = app, token, on_loopback, open_paths

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        # A web page elsewhere can point its own name at 127.0.0.1, but cannot change the name in this header.
        host = re.fullmatch(r"(?:\[(.*)\]|([^:]*))(?::[0-9]*)?", headers.get("host", ""))
        if self._on_loopback and not (host and is_loopback(host[1] or host[2] or "")):
            return JSONResponse({"detail": "The Host header must name this machine, as localhost or 127.0.0.1."}, 400)
        if self._token and scope["path"] not in self._open_paths:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.casefold() != "bearer" or not hmac.compare_digest(given.encode("latin-1"), self._token.encode()):
                detail = "The token is missing or wrong. Send the header Authorization: Bearer TOKEN."
                return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        if int(headers.get("content-length", 0)) > MOST_BYTES:
            return JSONResponse({"detail": _TOO_LARGE}, 413)
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def counting() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MOST_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            return message

        await (self._refusal(scope) or self._app)(scope, counting, send)
