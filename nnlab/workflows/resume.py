"""`nnlab resume`: goes on with a run exactly where it stopped."""

import shlex
import time
from collections.abc import Sequence
from pathlib import Path

from nnlab.backend.runtime import DeviceChoice
from nnlab.config import yaml_text
from nnlab.config.file import ConfigFile, load_config
from nnlab.console import notice
from nnlab.errors import InputError, counted
from nnlab.files import write_text
from nnlab.runs import folder
from nnlab.runs.checkpoint import TrainState
from nnlab.runs.folder import Run
from nnlab.runs.writer import writing_run
from nnlab.training.job import prepare
from nnlab.workflows.train import carry_out
from nnlab.workflows.trained import check_unchanged

# Where the data lies may change, since its fingerprint proves it the same.
_MAY_CHANGE = ("train.epochs", "train.threshold", "data.source", "data.images", "data.validation", "data.test")


def _may_change(key: str) -> bool:
    return ".".join(key.split(".")[:2]) in _MAY_CHANGE


def _check_epochs(run: Run, epochs: int, state: TrainState) -> None:
    if state.fine_tuned_after:
        if epochs != run.file.config.train.epochs:
            raise InputError(
                f"{run.path} has gone on to fine-tuning. Train afresh: {run.command('train')} train.epochs={epochs}"
            )
        return
    begun = len(state.history) + bool(state.seconds)
    if epochs < begun:
        raise InputError(f"{run.path} has already reached epoch {begun}; train.epochs={epochs} cannot undo that.")
    if epochs != run.file.config.train.epochs and run.file.config.train.schedule.type != "constant":
        notice(f"The learning rate now follows the schedule of a run of {counted(epochs, 'epoch')}.")


def resume(path: Path, overrides: Sequence[str] = (), device: DeviceChoice = "auto") -> Run:
    started = time.perf_counter()
    if refused := [text for text in overrides if not _may_change(text.partition("=")[0].strip())]:
        raise InputError(
            f"{refused[0]}: resume can change only train.epochs, train.threshold, and the paths of moved data. For "
            f"other settings, start a new run from this one's config: nnlab train {path} {refused[0]}"
        )
    with writing_run(path) as (run, writer):
        file = load_config(path / folder.CONFIG, overrides)
        checkpoint = run.checkpoint()
        state = checkpoint.state if checkpoint else TrainState()
        recipe, before = file.config.train, run.file.config
        epochs, has_stopped = recipe.epochs, state.has_stalled(recipe.early_stopping) and not recipe.fine_tune
        is_complete = run.is_finished and (epochs == before.train.epochs or has_stopped)
        is_same = (file.config.data, recipe.threshold) == (before.data, before.train.threshold)
        if is_complete and is_same and not run.damaged_files():
            advice = (
                "early stopping ended it, and would again"
                if has_stopped
                else f"extend it with train.epochs={2 * epochs}"
            )
            notice(f"{path} is already finished{'' if recipe.fine_tune else f'; {advice}'}.")
            return run
        if recipe.threshold and "validation" not in run.record.examples:
            raise InputError(
                f"A threshold is chosen on validation data, and {path} has none. Train afresh: "
                f"{run.command('train')} {shlex.join(overrides)}"
            )
        if run.is_finished and not checkpoint:
            raise InputError(
                f"{path / folder.CHECKPOINT} is missing, so this run cannot go on. See {run.command('train')}"
            )
        _check_epochs(run, epochs, state)
        job = prepare(file, run.record.preprocessing.with_threshold(None), is_fresh=not checkpoint)
        check_unchanged(run, job.dataset)
        notice(
            f"Resuming at step {state.step:,}." if checkpoint else "Nothing was saved yet; starting from the config."
        )
        # The record goes first: a run that says "finished" must never hold another config's epochs.
        writer.update(status="training", checksums={}, metrics={})
        if overrides:
            write_text(path / folder.CONFIG, _changed_config(path, job.file))
        return carry_out(job, run, writer, device, started)


def _changed_config(path: Path, file: ConfigFile) -> str:
    """The run's own text with the new values, since a later release would write further defaults."""
    document, _ = yaml_text.parse((path / folder.CONFIG).read_bytes(), folder.CONFIG)
    values = file.config.model_dump(mode="json", exclude_none=True)
    for section, key, *_ in file.origin.overrides:
        document[section][key] = values[str(section)].get(key)
    return yaml_text.dump(document)
