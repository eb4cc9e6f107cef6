"""The standard TF_CONFIG variable gives this process its place in a cluster of workers."""

import json
import os
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from nnlab.console import notice
from nnlab.errors import Failure, InputError, listing

_GO = b"go"
_EXAMPLE = '{"cluster": {"worker": ["10.0.0.1:2222", "10.0.0.2:2222"]}, "task": {"type": "worker", "index": 0}}'


@dataclass(frozen=True)
class Cluster:
    addresses: tuple[str, ...]
    """The chief's comes first."""
    rank: int

    @property
    def is_chief(self) -> bool:
        return self.rank == 0

    @property
    def others(self) -> str:
        return listing([address for rank, address in enumerate(self.addresses) if rank != self.rank])


def find_cluster() -> Cluster | None:
    """Returns None for a process that trains alone."""
    if not (text := os.environ.get("TF_CONFIG", "").strip()) or text == "{}":
        return None
    try:
        settings = json.loads(text)
        jobs, task = settings["cluster"], settings["task"]
        addresses = (*jobs.get("chief", ()), *jobs.get("worker", ()))
        if set(jobs) - {"chief", "worker"} or not all(address.rpartition(":")[2].isdecimal() for address in addresses):
            raise ValueError
        if len(set(addresses)) < len(addresses) or task["index"] < 0:
            raise ValueError
        rank = addresses.index(jobs[task["type"]][task["index"]])
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(
            f"TF_CONFIG must list each worker's own host:port, and say which one this is. For example:\n  {_EXAMPLE}"
        ) from None
    return Cluster(addresses, rank) if len(addresses) > 1 else None


def patience() -> float:
    """Returns how many seconds to wait for another worker."""
    chosen = os.environ.get("NNLAB_WORKER_TIMEOUT", "")
    return float(chosen) if chosen.isdecimal() and int(chosen) else 120


def _receive_others(port: int, count: int, left: Callable[[], float]) -> None:
    with socket.create_server(("", port)) as server, ExitStack() as stack:
        connections = []
        for _ in range(count):
            server.settimeout(left())
            connections.append(stack.enter_context(server.accept()[0]))
        server.close()  # TensorFlow needs the port next.
        for connection in connections:
            connection.sendall(_GO)


def _call_chief(host: str, port: int, left: Callable[[], float]) -> None:
    while True:
        timeout = left()
        with suppress(OSError), socket.create_connection((host, port), timeout) as connection:
            if connection.recv(len(_GO)) == _GO:
                return
        time.sleep(0.2)


def meet(cluster: Cluster) -> None:
    """Returns once every worker is there. TensorFlow's own wait has no end, and not even Ctrl-C breaks it."""
    deadline = time.monotonic() + patience()

    def left() -> float:
        if (seconds := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return seconds

    host, _, port = cluster.addresses[0].rpartition(":")
    notice(f"Waiting for the other workers: {cluster.others}")
    try:
        if cluster.is_chief:
            _receive_others(int(port), len(cluster.addresses) - 1, left)
        else:
            _call_chief(host, int(port), left)
    except TimeoutError:
        raise Failure(
            f"The workers did not all join within {patience():g} s. Start nnlab on each of {cluster.others}, with the "
            "same cluster in TF_CONFIG."
        ) from None
    except (OSError, OverflowError) as error:
        raise Failure(f"Cannot listen on port {port} of TF_CONFIG: {error}.") from error


def is_chief() -> bool:
    """A process that trains alone is its own chief."""
    cluster = find_cluster()
    return cluster is None or cluster.is_chief
