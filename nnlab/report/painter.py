"""Draws a run's curves in a process of its own, whose start-up overlaps TensorFlow's."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from nnlab.errors import Failure, NnlabError


class Painter:
    def __init__(self) -> None:
        # -P keeps the working folder, which may be someone else's, off the import path.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE, start_new_session=True,
        )  # fmt: skip

    def begin(self, path: Path, name: str, history: Sequence[dict[str, float]], best_epoch: int | None) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # `wait` reports it.
            self._process.stdin.write(json.dumps([str(path), name, history, best_epoch]).encode() + b"\n")
            self._process.stdin.flush()

    def wait(self) -> None:
        _, complaint = self._process.communicate()
        if self._process.returncode:
            raise Failure(complaint.decode(errors="replace").strip().rpartition("\n")[2] or "Cannot draw the curves.")

    def close(self) -> None:
        self._process.kill()
        self._process.wait()


def _serve() -> None:
    from nnlab.report.curves import draw_curves

    if job := sys.stdin.readline():
        path, *arguments = json.loads(job)
        try:
            draw_curves(Path(path), *arguments)
        except NnlabError as error:
            sys.exit(str(error))
    os._exit(0)


if __name__ == "__main__":
    _serve()
