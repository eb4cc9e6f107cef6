"""Writing a run folder: one writer at a time, and every file whole or absent."""

import csv
import io
import itertools
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from nnlab.errors import Failure, InputError
from nnlab.files import remove_partial_files, write_text
from nnlab.runs import folder
from nnlab.runs.checkpoint import Checkpoint, Epoch, write_checkpoint
from nnlab.runs.record import Record, write_record

_LOCK = ".lock"


def is_free(out: Path) -> bool:
    return not out.exists() or (out.is_dir() and all(entry.name == _LOCK for entry in out.iterdir()))


def check_is_free(out: Path) -> None:
    if not is_free(out):
        advice = f", or go on with it: nnlab resume {out}" if folder.is_run(out) else "."
        raise InputError(f"{out} already exists, and is never overwritten. Choose another --out{advice}")


def _numbered(name: str) -> Iterator[Path]:
    matches = (re.fullmatch(re.escape(name) + r"-([0-9]+)", path.name) for path in folder.RUNS.glob("*"))
    last = max((int(match[1]) for match in matches if match), default=0)
    return (folder.RUNS / f"{name}-{number}" for number in itertools.count(last + 1))


def _begin(path: Path, config_text: str, record: Record) -> None:
    write_text(path / folder.CONFIG, config_text)
    write_record(path / folder.RECORD, record)


def create_run(out: Path | None, config_text: str, record: Record) -> Path:
    """The folder appears with its config and record already in it, so that it can always be resumed."""
    if out and out.is_dir():
        with locked(out):
            check_is_free(out)
            _begin(out, config_text, record)
        return out
    parent = out.parent if out else folder.RUNS
    draft = parent / f".new-run-{os.urandom(6).hex()}"
    try:
        draft.mkdir(parents=True)
        _begin(draft, config_text, record)
        for path in [out] if out else _numbered(record.name):
            try:
                return draft.rename(path)
            except OSError:
                if not path.exists():
                    raise
        raise InputError(f"{out} was just taken by another training. Choose another --out.")
    except OSError as error:
        raise Failure(f"Cannot make a run folder in {parent}: {error.strerror}. Choose another with --out.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """The system drops this lock when its process dies, however it dies."""
    lock = filelock.FileLock(path / _LOCK, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"{path} is being written by another nnlab process. Wait for it, or stop it.") from None
    except OSError as error:
        raise Failure(f"Cannot write {path / _LOCK}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()


def _history_text(history: Sequence[Epoch]) -> str:
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(history[0])
    table.writerows([f"{value:.7g}" for value in epoch.values()] for epoch in history)
    return text.getvalue()


class RunWriter:
    def __init__(self, run: folder.Run) -> None:
        self.path, self.record = run.path, run.record

    def update(self, **changes: Any) -> None:
        record = self.record.model_copy(update=changes)
        write_record(self.path / folder.RECORD, record)
        self.record = record

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        write_checkpoint(self.path / folder.CHECKPOINT, checkpoint)
        if checkpoint.state.history:
            write_text(self.path / folder.HISTORY, _history_text(checkpoint.state.history))

    def finish(self, model_files: Sequence[str], **changes: Any) -> None:
        checksums = {name: folder.file_checksum(self.path / name) for name in model_files}
        self.update(status="finished", checksums=checksums, **changes)


@contextmanager
def writing_run(path: Path) -> Iterator[tuple[folder.Run, RunWriter]]:
    """The run is read under the lock, since another writer may have changed it until then."""
    folder.open_run(path)
    with locked(path):
        remove_partial_files(path)
        run = folder.open_run(path)
        yield run, RunWriter(run)
