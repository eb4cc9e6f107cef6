"""`nnlab serve` on loopback: one image's latency, against `Model.predict` behind the same server; and 32 clients."""

import contextlib
import http.client
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from inputs import made
from measure import measure, processor
from training import NNLAB

CLIENTS, REQUESTS = 32, 10_016
WITH_MODEL_PREDICT = """
import dataclasses, json, sys, types
import keras, numpy as np
from nnlab.server.listening import serve
from nnlab.workflows.trained import open_trained
trained, model = open_trained(sys.argv[1]), keras.saving.load_model(sys.argv[1] + "/model.keras")
logits = lambda x: np.log(model.predict(x.astype("float32"), verbose=0) + 1e-30)
slow = dataclasses.replace(trained, model=types.SimpleNamespace(plan=trained.plan, logits=logits))
serve(slow, "127.0.0.1", 0, None, lambda url: print(json.dumps({"url": url}), flush=True))
"""


@contextlib.contextmanager
def server(command: list[str]) -> Iterator[tuple[str, psutil.Process]]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield json.loads(process.stdout.readline())["url"].removeprefix("http://"), psutil.Process(process.pid)
        finally:
            process.terminate()


def latencies(address: str, image: bytes, count: int) -> list[float]:
    """Of uploads on one connection, as a browser or `curl -F` makes them."""
    body = (
        b'--edge\r\nContent-Disposition: form-data; name="file"; filename="a.png"\r\n\r\n' + image + b"\r\n--edge--\r\n"
    )
    connection, times = http.client.HTTPConnection(address), []
    for _ in range(count):
        started = time.perf_counter()
        connection.request("POST", "/predict", body, {"Content-Type": "multipart/form-data; boundary=edge"})
        if b'"predictions"' not in (answer := connection.getresponse().read()):
            raise SystemExit(f"The server answered {answer!r}")
        times.append(time.perf_counter() - started)
    return times


with tempfile.TemporaryDirectory() as scratch:
    folder, run = Path(scratch), f"{scratch}/run"
    measure([*NNLAB, "train", "fashion_cnn", "data.limit=2000", "train.epochs=1", "--out", run], folder)
    image = Path(made("one.png", folder)).read_bytes()
    print(processor())
    with server([sys.executable, "-c", WITH_MODEL_PREDICT, run]) as (address, _):
        theirs = statistics.median(latencies(address, image, 100))
    with (
        server([*NNLAB, "serve", run, "--port", "0", "--json"]) as (address, process),
        ThreadPoolExecutor(CLIENTS) as pool,
    ):
        ours = statistics.median(latencies(address, image, 1000))
        print(
            f"One image, median: {1e3 * ours:.2f} ms; with Model.predict {1e3 * theirs:.1f} ms ({theirs / ours:.0f}×)"
        )
        before, started = process.memory_info().rss, time.perf_counter()
        list(pool.map(lambda _: latencies(address, image, REQUESTS // CLIENTS), range(CLIENTS)))
        print(
            f"{REQUESTS:,} requests from {CLIENTS} clients: no error, "
            f"{REQUESTS / (time.perf_counter() - started):.0f} a second; "
            f"memory {before / 1e6:.0f} MB before and {process.memory_info().rss / 1e6:.0f} MB after"
        )
