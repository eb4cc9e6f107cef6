"""A run folder has one writer at a time, and each of its files is either whole or absent."""

import csv
import io
import itertools
import os
import re
import shutil
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import filelock
import numpy as np

from nnlab.console import notice, process
from nnlab.errors import Failure, InputError, Interrupted
from nnlab.files import FileInUse, move, remove_partial_files, write_text, writing
from nnlab.runs import folder
from nnlab.runs.checkpoint import Checkpoint, Epoch, Weights, write_arrays, write_checkpoint
from nnlab.runs.record import Record, write_record
from nnlab.shell import quote

_LOCK = ".lock"


def is_free(out: Path) -> bool:
    return not out.exists() or (
        out.is_dir() and all(entry.name == _LOCK and not entry.stat().st_size for entry in out.iterdir())
    )


def check_is_free(out: Path) -> None:
    if not is_free(out):
        advice = f", or go on with it: nnlab resume {quote(out)}" if folder.is_run(out) else "."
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
                move(draft, path, waits=not path.exists())
                return path
            except (OSError, FileInUse):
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
        self._in_use: set[Path] = set()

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
            writer = cls(folder.open_run(path), started)
            writer.replace_finished_run()
            yield writer

    def update(self, **changes: Any) -> None:
        record = self.run.record.model_copy(update=changes)
        write_record(self.run.path / folder.RECORD, record)
        self.run = replace(self.run, record=record)

    def _end(self, status: str, **changes: Any) -> None:
        self.update(status=status, seconds=self._earlier_seconds + time.perf_counter() - self._started, **changes)

    def drop_extension(self) -> None:
        extension = self.run.home / folder.EXTENSION
        if extension.is_symlink():
            extension.unlink()
        (extension / folder.RECORD).unlink(missing_ok=True)  # Without its record, what is left is no run.
        shutil.rmtree(extension, ignore_errors=True)

    def _begin_extension(self, checkpoints: Sequence[Checkpoint | None]) -> None:
        self.drop_extension()
        extension = self.run.path / folder.EXTENSION
        for member, checkpoint in enumerate(checkpoints):
            assert checkpoint
            write_checkpoint(extension / folder.checkpoint_name(member), checkpoint)
        if validation := self.run.validation_outputs():  # A refit has these from its parent.
            write_arrays(extension / folder.VALIDATION, vars(validation))
        unfinished = {"status": "training", "checksums": {}, "metrics": {}, "members": ()}
        _begin(
            extension, (self.run.path / folder.CONFIG).read_text("utf-8"), self.run.record.model_copy(update=unfinished)
        )

    def reopen(self, run: folder.Run, checkpoints: Sequence[Checkpoint | None], config_text: str | None) -> None:
        """Goes on with this run or its extension. A finished run gets a new extension, and is itself left as it is."""
        if run.is_finished:
            self._begin_extension(checkpoints)
            run = folder.read_run(run.path / folder.EXTENSION)
        remove_partial_files(run.path)
        if config_text:
            write_text(run.path / folder.CONFIG, config_text)
        self.run, self._earlier_seconds = folder.read_run(run.path), run.record.seconds
        self.update(status="training")

    def replace_finished_run(self) -> None:
        """Copies a finished extension over its run. It stays whole until the end, so a kill here loses nothing."""
        extension, home = self.run.path, self.run.home
        if extension == home:
            return
        for name in (
            *map(folder.checkpoint_name, range(self.run.file.config.train.folds)),
            *folder.FILES,
            folder.RECORD,
        ):
            with self._unless_in_use(home / name) if name in folder.OPTIONAL_FILES else nullcontext():
                if (extension / name).exists():
                    with writing(home / name) as scratch:
                        shutil.copyfile(extension / name, scratch)
                else:
                    (home / name).unlink(missing_ok=True)
        self.drop_extension()
        self.run = folder.read_run(home)

    @contextmanager
    def _unless_in_use(self, path: Path) -> Iterator[None]:
        """Training goes on without a file that Excel or the like has open, and says so once."""
        try:
            yield
        except (FileInUse, PermissionError):
            if path not in self._in_use:
                notice(f"Another program has {path} open, so it is not brought up to date. Training goes on.")
            self._in_use.add(path)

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
            way = self.run.command("resume") if process.is_ours else f"nnlab.load({str(self.run.home)!r}).resume()"
            kept = "" if self.run.path == self.run.home else " The finished model stays in use until this one is done."
            raise Interrupted(f"Stopped{state}.{kept} To go on:\n  {way}") from None

    def save_arrays(self, name: str, arrays: dict[str, np.ndarray]) -> None:
        write_arrays(self.run.path / name, arrays)

    def _write_checkpoint(self, checkpoint: Checkpoint, member: int, in_final_weights: Collection[str] = ()) -> None:
        path = self.run.path / folder.checkpoint_name(member)
        with self._unless_in_use(path):
            write_checkpoint(path, checkpoint, in_final_weights)

    def save_checkpoint(self, checkpoint: Checkpoint, member: int = 0) -> None:
        self._write_checkpoint(checkpoint, member)
        if checkpoint.state.history and not member:
            with self._unless_in_use(self.run.path / folder.HISTORY):
                write_text(self.run.path / folder.HISTORY, _history_text(checkpoint.state.history), waits=False)

    def shrink_checkpoint(self, frozen: Collection[str], member: int) -> None:
        """Once weights.npz is there, the checkpoint need not repeat the weights that never changed."""
        if checkpoint := self.run.checkpoint(member):
            self._write_checkpoint(checkpoint, member, frozen)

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
        self._end("finished", checksums=checksums, goal=self.run.file.config.train.goal, **results)
