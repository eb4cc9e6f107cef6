"""Times one whole process, as its user waits for it."""

import contextlib
import json
import os
import platform
import re
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from nnlab.machine import usable_cores


@dataclass
class Result:
    seconds: float
    peak_bytes: int
    """Of the process and its children together."""
    facts: dict
    """The last line of its output, if that is JSON."""


def measure(command: list[object], folder: Path, environment: dict[str, str] | None = None) -> Result:
    peak, ended = 0, threading.Event()

    def watch(process: psutil.Process) -> None:
        nonlocal peak
        while not ended.wait(0.2):
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(member.memory_info().rss for member in [process, *process.children()]))

    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        child = subprocess.Popen(
            list(map(str, command)), cwd=folder, stdout=output, stderr=errors, env=os.environ | (environment or {})
        )
        threading.Thread(target=watch, args=[psutil.Process(child.pid)]).start()
        child.wait()
        seconds = time.perf_counter() - started
        ended.set()
        output.seek(0)
        errors.seek(0)
        if child.returncode:
            raise SystemExit(f"{command} failed:\n{errors.read()[-3000:]}")
        last = output.read().strip().rpartition("\n")[2]
    return Result(seconds, peak, json.loads(last) if last.startswith("{") else {})


def processor() -> str:
    info = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    name = re.search(r"model name\s*: (.*)", info)
    width = "AVX-512" if "avx512f" in info else "AVX2" if "avx2" in info else platform.machine()
    return f"{name[1] if name else platform.processor()}, {usable_cores()} cores, {width}"


def matrix_product_rate() -> float:
    """FLOPs a second at best, on all cores: the limit for a network made of matrix products."""
    import numpy as np

    matrix, times = np.ones((2048, 2048), np.float32), []
    for _ in range(8):
        started = time.perf_counter()
        matrix @ matrix
        times.append(time.perf_counter() - started)
    return 2 * 2048**3 / min(times)
