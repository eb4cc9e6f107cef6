"""A run folder has one writer at a time, and each of its files is either whole or absent."""

import csv
import io
import itertools
import os
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import filelock
import numpy as np

from nnlab.errors import Failure, InputError, Interrupted
from nnlab.files import remove_partial_files, write_text, writing
from nnlab.runs import folder
from nnlab.runs.checkpoint import Checkpoint, Epoch, Weights, write_arrays, write_checkpoint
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


def _create_folder(out: Path | None, config_text: str, record: Record) -> Path:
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
    def __init__(self, run: folder.Run, started: float) -> None:
        self.run = run
        self._earlier_seconds, self._started = run.record.seconds, started

    @classmethod
    def create(cls, out: Path | None, config_text: str, record: Record, started: float) -> AbstractContextManager[Self]:
        """`started` is when the command began, by `time.perf_counter`."""
        return cls.open(_create_folder(out, config_text, record), started)

    @classmethod
    @contextmanager
    def open(cls, path: Path, started: float) -> Iterator[Self]:
        folder.open_run(path)
        with locked(path):
            remove_partial_files(path)
            # It is read again under the lock, since another writer may have changed it until then.
            yield cls(folder.open_run(path), started)

    def update(self, **changes: Any) -> None:
        record = self.run.record.model_copy(update=changes)
        write_record(self.run.path / folder.RECORD, record)
        self.run = replace(self.run, record=record)

    def _end(self, status: str, **changes: Any) -> None:
        self.update(status=status, seconds=self._earlier_seconds + time.perf_counter() - self._started, **changes)

    def reopen(self, config_text: str | None) -> None:
        """Marks the run as unfinished, and gives it any new config."""
        # The record goes first: a run that says "finished" must never hold another config's epochs.
        self.update(status="training", checksums={}, metrics={})
        if config_text:
            write_text(self.run.path / folder.CONFIG, config_text)
            self.run = folder.open_run(self.run.path)

    @contextmanager
    def recording_failure(self) -> Iterator[None]:
        """Notes in the record that training failed or was interrupted, and tells the user how to go on."""
        try:
            yield
        except (Interrupted, KeyboardInterrupt, Failure) as error:
            has_failed = isinstance(error, Failure)
            if not self.run.is_finished:
                with suppress(Failure):
                    self._end("failed" if has_failed else "interrupted")
            if has_failed:
                raise
            state = ", and saved" if (self.run.path / folder.CHECKPOINT).exists() else " before the first step"
            raise Interrupted(f"Stopped{state}. To go on:\n  {self.run.command('resume')}") from None

    def save_arrays(self, name: str, arrays: dict[str, np.ndarray]) -> None:
        write_arrays(self.run.path / name, arrays)

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        write_checkpoint(self.run.path / folder.CHECKPOINT, checkpoint)
        if checkpoint.state.history:
            write_text(self.run.path / folder.HISTORY, _history_text(checkpoint.state.history))

    def finish(self, weights: Weights, keras_model: Any, onnx_copy: bytes | None, **results: Any) -> None:
        """Writes the model's files, and then the record that declares them whole."""
        path = self.run.path
        write_arrays(path / folder.WEIGHTS, weights)
        with writing(path / folder.KERAS_MODEL) as scratch:
            keras_model.save(scratch)
        if onnx_copy:
            with writing(path / folder.ONNX_MODEL) as scratch:
                scratch.write_bytes(onnx_copy)
        else:
            (path / folder.ONNX_MODEL).unlink(missing_ok=True)
        checksums = {name: folder.file_checksum(path / name) for name in folder.MODEL_FILES if (path / name).exists()}
        self._end("finished", checksums=checksums, **results)
