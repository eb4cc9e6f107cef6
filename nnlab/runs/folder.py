"""A run folder is opened, checked and read here."""

import csv
import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from nnlab.config import yaml_text
from nnlab.config.file import RUN_CONFIG, RUN_EXTENSION, ConfigFile, load_config
from nnlab.config.sections import data_of
from nnlab.data.partition import Partition
from nnlab.data.readers.npz import read_npz
from nnlab.errors import InputError, listing
from nnlab.files import reading
from nnlab.runs.checkpoint import Checkpoint, Epoch, Weights, read_checkpoint
from nnlab.runs.record import Record, read_record
from nnlab.scoring.linear import LinearModel
from nnlab.scoring.scores import Scores, ValidationOutputs
from nnlab.scoring.step_intervals import Intervals, intervals_for
from nnlab.shell import command_line, quote

CONFIG, RECORD, CHECKPOINT, HISTORY = RUN_CONFIG, "run.json", "checkpoint.npz", "history.csv"
WEIGHTS, KERAS_MODEL, ONNX_MODEL = "weights.npz", "model.keras", "model.onnx"
SPLIT, LINEAR_MODEL, SCORES = "split.npz", "linear.npz", "scores.npz"
VALIDATION, INTERVALS = "validation.npz", "intervals.npz"
CURVES, REPORT, AUDIT = "curves.png", "report.html", "audit.html"
MODEL_FILES = (WEIGHTS, KERAS_MODEL, ONNX_MODEL)
OPTIONAL_FILES = (HISTORY, CURVES, REPORT, AUDIT)
FILES = (CONFIG, SPLIT, LINEAR_MODEL, SCORES, VALIDATION, INTERVALS, *MODEL_FILES, *OPTIONAL_FILES)
EXTENSION = RUN_EXTENSION
"""A finished run goes on in this folder, which is a run of its own, so that its model stays whole meanwhile."""
RUNS = Path("runs")


def checkpoint_name(member: int) -> str:
    return f"checkpoint-{member}.npz" if member else CHECKPOINT


def file_checksum(path: Path) -> str:
    with reading(path, "a file of this run"), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def settings_checksum(config_text: str | bytes) -> str:
    """Hashes the values in the `model` and `train` sections, except `epochs` and `threshold`."""
    document, _ = yaml_text.parse(config_text, CONFIG)
    recipe = {key: value for key, value in (document.get("train") or {}).items() if key not in ("epochs", "threshold")}
    return hashlib.sha256(json.dumps([document.get("model"), recipe], sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Run:
    path: Path
    file: ConfigFile
    record: Record

    @property
    def is_finished(self) -> bool:
        return self.record.status == "finished"

    @property
    def home(self) -> Path:
        """This is the folder that the user knows, even if the files are those of its extension."""
        return self.path.parent if self.path.name == EXTENSION else self.path

    def extension(self) -> "Run | None":
        path = self.path / EXTENSION
        return read_run(path) if is_run(path) and not path.is_symlink() else None

    def command(self, name: str, *arguments: str) -> str:
        return command_line("nnlab", name, self.home, *arguments)

    def checkpoint(self, member: int = 0) -> Checkpoint | None:
        def final_weights() -> Weights:
            if self.path / WEIGHTS in self.damaged_files():
                raise InputError(
                    f"{self.path / WEIGHTS} is missing or damaged, and the checkpoint needs its frozen weights. Copy "
                    f"the run again, or train afresh: {self.command('train')}"
                )
            return read_npz(self.path / WEIGHTS)

        path = self.path / checkpoint_name(member)
        return read_checkpoint(path, final_weights) if path.exists() else None

    def checkpoints(self) -> list[Checkpoint | None]:
        return [self.checkpoint(member) for member in range(self.file.config.train.folds)]

    def _optional[T](self, name: str, make: Callable[..., T]) -> T | None:
        """Runs of format versions 1 and 2 lack some files."""
        if not (self.path / name).exists():
            return None
        with reading(self.path / name, "a file of this run"):
            return make(**read_npz(self.path / name))

    def partition(self) -> Partition | None:
        return self._optional(SPLIT, Partition.from_arrays)

    def linear_model(self) -> LinearModel | None:
        return self._optional(LINEAR_MODEL, LinearModel)

    def validation_outputs(self) -> ValidationOutputs | None:
        return self._optional(VALIDATION, ValidationOutputs)

    def validation_in_source(self) -> ValidationOutputs | None:
        """Returns the outputs with their rows as a refit counts them, a validation file's after the source's."""
        validation, partition = self.validation_outputs(), self.partition()
        if validation and partition and partition.rows.get("validation", ("train",))[0] != "train":
            return replace(validation, rows=validation.rows + partition.total)
        return validation

    def prediction_intervals(self) -> Intervals | None:
        make: Callable[..., Intervals] = intervals_for(self.record.preprocessing)
        return self._optional(INTERVALS, make) if self.is_finished else None

    def test_scores(self) -> Scores | None:
        return self._optional(SCORES, Scores) if self.is_finished else None

    def estimate(self) -> dict[str, Any]:
        return {"run": str(self.home), "metrics": self.record.metrics}

    def check_data(self, fingerprint: dict[str, str]) -> None:
        recorded = self.record.data_fingerprint
        changed = [split for split in fingerprint | recorded if fingerprint.get(split) != recorded.get(split)]
        if changed:
            raise InputError(
                f"The data has changed since {self.path} was trained: the fingerprint of its {' and '.join(changed)} "
                f"examples from {data_of(self.file.config).source} differs. Restore the data, or train afresh: "
                f"{self.command('train')}"
            )

    def _written_history(self) -> list[Epoch]:
        with reading(self.path / HISTORY, "a run's history"), (self.path / HISTORY).open(newline="") as file:
            rows = [{key: float(value) for key, value in row.items()} for row in csv.DictReader(file)]
            has_columns = bool(rows) and {"epoch", "loss"} <= set(rows[0])
            if not has_columns or not np.isfinite([list(row.values()) for row in rows]).all():
                raise ValueError("it needs a finite loss for each epoch")
        return rows

    def history(self) -> list[Epoch]:
        rows = self._written_history() if (self.path / HISTORY).exists() else []
        if not self.is_finished or len(rows) == self.record.epochs:
            return rows
        # Another program may have held the file open while the run went on.
        if (saved := self.checkpoint()) and len(saved.state.history) == self.record.epochs:
            return saved.state.history
        raise InputError(f"{self.path / HISTORY} has {len(rows)} epochs, but the run trained {self.record.epochs}.")

    def damaged_files(self) -> list[Path]:
        checksums = self.record.checksums
        listed = {self.path / name: checksums[name] for name in MODEL_FILES if name in checksums}
        return [path for path, checksum in listed.items() if not path.is_file() or file_checksum(path) != checksum]

    def check_files(self) -> None:
        if damaged := self.damaged_files():
            raise InputError(
                f"{listing(damaged)}: missing, damaged or from another run (the checksum in {RECORD} differs). "
                f"Copy the run again, or rebuild it from its checkpoint: {self.command('resume')}"
            )

    def weights(self) -> tuple[dict[str, np.ndarray], Path]:
        """Returns the final weights, or the best so far if unfinished, and the file that they came from."""
        if self.is_finished:
            return read_npz(self.path / WEIGHTS), self.path / WEIGHTS
        if (checkpoint := self.checkpoint()) is None:
            resume = self.command("resume")
            raise InputError(f"{self.path} has no weights: its training ended before it saved any. See {resume}")
        return checkpoint.best or checkpoint.weights, self.path / CHECKPOINT


def is_run(path: Path) -> bool:
    return (path / RECORD).exists()


def latest_runs(pattern: str = "[!.]*") -> list[Path]:
    return sorted(filter(is_run, RUNS.glob(pattern)), key=lambda run: -(run / RECORD).stat().st_mtime)


def open_run(name: str | Path) -> Run:
    """A finished extension is there only while its files are being taken over, and is then the one that is whole."""
    extension = Path(name) / EXTENSION
    is_replacing = is_run(extension) and read_record(extension / RECORD).status == "finished"
    return read_run(extension if is_replacing else Path(name))


def read_run(path: Path) -> Run:
    if not is_run(path):
        if path.is_dir() and (path / CONFIG).exists():
            config = quote(path / CONFIG)
            raise InputError(f"{path / RECORD} is missing. To train afresh: nnlab train {config}")
        known = latest_runs()
        advice = f"The latest runs here: {listing(known, 3)}." if known else "`nnlab train CONFIG` makes one."
        raise InputError(f"{path} is not a run folder: it has no {RECORD}. {advice}")
    record = read_record(path / RECORD)
    with reading(path / CONFIG, "the run's config"):
        file = load_config(path / CONFIG)
        if settings_checksum((path / CONFIG).read_bytes()) != record.settings_checksum:
            raise InputError(
                f"{path / CONFIG} does not match {RECORD}: its model or train section is not the one that was trained. "
                "Undo the change; to vary a run, use nnlab train RUN KEY=VALUE."
            )
    return Run(path, file, record)
