"""`nnlab resume`: goes on with a run exactly where it stopped."""

import time
from collections.abc import Sequence
from pathlib import Path

from nnlab.config import yaml_text
from nnlab.config.file import ConfigFile, load_config
from nnlab.console import notice
from nnlab.engine.runtime import DeviceChoice
from nnlab.errors import InputError, counted
from nnlab.files import write_text
from nnlab.runs import folder
from nnlab.runs.checkpoint import Position
from nnlab.runs.folder import Run
from nnlab.runs.writer import writing_run
from nnlab.workflows.job import prepare
from nnlab.workflows.train import carry_out
from nnlab.workflows.trained import check_unchanged

# Where the data lies may change, since its fingerprint proves it the same.
_MAY_CHANGE = ("train.epochs", "data.source", "data.images", "data.validation", "data.test")


def _check_epochs(run: Run, epochs: int, position: Position) -> None:
    begun = len(position.history) + bool(position.seconds)
    if epochs < begun:
        raise InputError(f"{run.path} has already reached epoch {begun}; train.epochs={epochs} cannot undo that.")
    if epochs != run.file.config.train.epochs and run.file.config.train.schedule.type != "constant":
        notice(f"The learning rate now follows the schedule of a run of {counted(epochs, 'epoch')}.")


def resume(path: Path, overrides: Sequence[str] = (), device: DeviceChoice = "auto") -> Run:
    started = time.perf_counter()
    if refused := [text for text in overrides if text.partition("=")[0].strip() not in _MAY_CHANGE]:
        raise InputError(
            f"{refused[0]}: resume can change only train.epochs, and the paths of moved data. For other "
            "settings, start "
            f"a new run from this one's config: nnlab train {path} {refused[0]}"
        )
    with writing_run(path) as (run, writer):
        file = load_config(path / folder.CONFIG, overrides)
        checkpoint = run.checkpoint()
        position = checkpoint.position if checkpoint else Position()
        epochs, rule = file.config.train.epochs, file.config.train.early_stopping
        has_stopped = rule and len(position.history) - position.improved_epoch >= rule.patience
        is_complete = run.is_finished and (epochs == run.record.epochs or has_stopped or file.config == run.file.config)
        if is_complete and not run.damaged_files() and file.config.data == run.file.config.data:
            reason = (
                "early stopping ended it, and would again"
                if has_stopped
                else f"extend it with train.epochs={2 * epochs}"
            )
            notice(f"{path} is already finished; {reason}.")
            return run
        if run.is_finished and not checkpoint:
            raise InputError(
                f"{path / folder.CHECKPOINT} is missing, so this run cannot go on. See {run.command('train')}"
            )
        _check_epochs(run, epochs, position)
        job = prepare(file, run.record.preprocessing, is_fresh=not checkpoint)
        check_unchanged(run, job.dataset)
        notice(
            f"Resuming at step {position.step:,}." if checkpoint else "Nothing was saved yet; starting from the config."
        )
        # The record goes first: a run that says "finished" must never hold another config's epochs.
        writer.update(status="training", checksums={}, metrics={})
        if overrides:
            write_text(path / folder.CONFIG, _changed_config(path, job.file))
        return carry_out(job, run, writer, device, started)


def _changed_config(path: Path, file: ConfigFile) -> str:
    """The run's own text with the new values, since a later release would write further defaults."""
    document, _ = yaml_text.parse((path / folder.CONFIG).read_bytes(), folder.CONFIG)
    for section, key in file.origin.overrides:
        document[section][key] = getattr(getattr(file.config, str(section)), str(key))
    return yaml_text.dump(document)
