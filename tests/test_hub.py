"""Downloads of a backbone, from a stand-in for the hub on loopback."""

import http.server
import socket
import threading
import time
from hashlib import sha256
from types import SimpleNamespace

import pytest
from huggingface_hub import constants
from huggingface_hub.utils import _http
from stacks import parse_layer

from nnlab.errors import InputError
from nnlab.model.backbones.hub import hub_folder

LAYER = parse_layer({"type": "Pretrained", "backbone": "timm/resnet18.a1_in1k"})
COMMIT = "a" * 40


@pytest.fixture
def waits(tmp_path, monkeypatch):
    """The client has an empty cache, and its waits between tries are listed instead of spent."""
    waits = []
    monkeypatch.setattr(_http, "time", SimpleNamespace(**vars(time) | {"sleep": waits.append}))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", constants.DEFAULT_ETAG_TIMEOUT)
    return waits


def move_hub(port, monkeypatch):
    monkeypatch.setattr(constants, "ENDPOINT", address := f"http://127.0.0.1:{port}")
    template = address + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)


@pytest.fixture
def mishaps(waits, monkeypatch):
    """The hub meets its next requests with these, in order: a status and its headers, or None to hang up."""
    mishaps = []

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            file = {"X-Repo-Commit": COMMIT, "ETag": sha256(self.path.encode()).hexdigest(), "Content-Length": 2}
            if answer := mishaps.pop(0) if mishaps and "/resolve/" in self.path else (200, file):
                self.send_response(answer[0])
                for name, value in answer[1].items():
                    self.send_header(name, value)
                self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(b"{}")

    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        move_hub(server.server_port, monkeypatch)
        yield mishaps
        server.shutdown()


@pytest.mark.parametrize("mishap", [(429, {}), (503, {}), None], ids=["429", "503", "hung up"])
def test_passing_failures_are_tried_again(mishaps, mishap):
    mishaps += [mishap] * 3
    folder = hub_folder(LAYER)
    assert (folder.name, (folder / "model.safetensors").read_text(), mishaps) == (COMMIT, "{}", [])


@pytest.mark.parametrize(
    ("status", "headers", "advice"),
    [
        (401, {"X-Error-Message": "Invalid credentials in Authorization header"}, "Renew or remove HF_TOKEN"),
        (401, {"X-Error-Code": "RepoNotFound"}, "Check the spelling; a private model needs HF_TOKEN"),
        (403, {}, "Check that HF_TOKEN may read this model"),
        (429, {}, "Wait a few minutes, or set HF_TOKEN"),
        (503, {}, "out of service. Run this again later"),
    ],
)
def test_each_refusal_gets_its_own_advice(mishaps, status, headers, advice):
    mishaps += [(status, headers)] * 20
    with pytest.raises(InputError, match=advice):
        hub_folder(LAYER)


def test_no_connection_fails_at_once(waits, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as closed:
        move_hub(closed.getsockname()[1], monkeypatch)
    with pytest.raises(InputError, match="Connect to the internet"):
        hub_folder(LAYER)
    assert waits == []
