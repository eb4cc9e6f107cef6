"""`nnlab resume` goes on with a run exactly where it stopped."""

import time
from collections.abc import Sequence
from pathlib import Path

from nnlab.compute import BackendName, Compute, DeviceChoice
from nnlab.config import yaml_text
from nnlab.config.file import ConfigFile, load_config
from nnlab.config.sections import Config
from nnlab.console import notice
from nnlab.data.dataset import Earlier
from nnlab.errors import InputError, counted
from nnlab.machine import is_installed
from nnlab.runs import folder
from nnlab.runs.checkpoint import Checkpoint, TrainState
from nnlab.runs.folder import Run
from nnlab.runs.writer import RunWriter
from nnlab.shell import command_line
from nnlab.training.job import prepare
from nnlab.workflows.train import complete_run

# Where the data lies may change, since its fingerprint proves it the same.
_MAY_CHANGE = ("train.epochs", "train.threshold", "data.source", "data.images", "data.validation", "data.test")


def _check_epochs(run: Run, epochs: int, state: TrainState) -> None:
    if state.fine_tuned_after:
        if epochs != (run.record.goal or run.file.config.train.goal).get("epochs"):
            raise InputError(
                f"{run.home} has gone on to fine-tuning. Train afresh: {run.command('train')} train.epochs={epochs}"
            )
        return
    begun = _epochs_begun(state)
    if epochs < begun:
        raise InputError(f"{run.home} has already reached epoch {begun}; train.epochs={epochs} cannot undo that.")
    if epochs != run.file.config.train.epochs and run.file.config.train.schedule.type in ("cosine", "one_cycle"):
        notice(f"The learning rate now follows the schedule of a run of {counted(epochs, 'epoch')}.")


def _check_shares(run: Run, config: Config) -> None:
    for split in ("validation", "test"):
        before, now = getattr(run.file.config.data, split), getattr(config.data, split)
        if before != now and not (isinstance(before, str) and isinstance(now, str)):
            raise InputError(
                f"The split of {run.path} cannot change. Train afresh: {run.command('train', f'data.{split}={now}')}"
            )


def _has_nothing_to_do(run: Run, config: Config, states: Sequence[TrainState]) -> bool:
    """Returns whether resuming would change nothing, and if so tells the user."""
    recipe, before = config.train, run.file.config
    # The config may have been edited by hand. Older runs do not record what they were trained with.
    goal = run.record.goal or before.train.goal | ({} if states[0].fine_tuned_after else {"epochs": run.record.epochs})
    has_stopped = all(state.has_stalled(recipe.early_stopping) for state in states) and not recipe.fine_tune
    is_complete = run.is_finished and (recipe.epochs == goal.get("epochs") or has_stopped)
    is_same = (config.data, recipe.goal["threshold"]) == (before.data, goal.get("threshold"))
    if not is_complete or not is_same or run.damaged_files():
        return False
    advice = "" if recipe.fine_tune else f"; extend it with train.epochs={2 * recipe.epochs}"
    ending = "; early stopping ended it, and would again" if has_stopped else advice
    notice(f"{run.path} is already finished{ending}.")
    return True


def _epochs_begun(state: TrainState) -> int:
    return len(state.history) + (1 if state.seconds else 0)


def _run_to_continue(writer: RunWriter, overrides: Sequence[str]) -> Run:
    """An unfinished extension goes on, unless the user takes it back by asking for fewer epochs."""
    run, extension = writer.run, writer.run.extension()
    if extension is None:
        return run
    epochs, saved = load_config(extension.path, overrides).config.train.epochs, extension.checkpoint()
    is_taken_back = epochs == run.file.config.train.epochs != extension.file.config.train.epochs
    has_passed = saved and not saved.state.fine_tuned_after and epochs < _epochs_begun(saved.state)
    if not is_taken_back and not has_passed:
        return extension
    _check_epochs(run, epochs, _state_of(run.checkpoint()))
    notice(f"Dropping the unfinished extension of {run.path}.")
    writer.drop_extension()
    return run


def _state_of(checkpoint: Checkpoint | None) -> TrainState:
    return checkpoint.state if checkpoint else TrainState()


def _changed_config(path: Path, file: ConfigFile) -> str:
    """Returns the run's own config text with the new values, since a later release would write further defaults."""
    document, _ = yaml_text.parse((path / folder.CONFIG).read_bytes(), folder.CONFIG)
    values = file.config.model_dump(mode="json", exclude_none=True)
    for section, key, *_ in file.origin.overrides:
        document[section][key] = values[str(section)].get(key)
    return yaml_text.dump(document)


def own_backend(path: Path) -> BackendName | None:
    """Returns the backend that trained the run, if it is installed here."""
    backend = folder.open_run(path).record.backend
    return backend if is_installed(backend) else None


def resume(
    path: Path,
    overrides: Sequence[str] = (),
    device: DeviceChoice = "auto",
    backend: BackendName | None = None,
    gpus: int = 1,
) -> Run:
    started = time.perf_counter()
    for text in overrides:
        key = text.partition("=")[0].strip()
        if ".".join(key.split(".")[:2]) not in _MAY_CHANGE:
            raise InputError(
                f"{text}: resume can change only train.epochs, train.threshold, and the paths of moved data. For "
                f"other settings, start a new run from this one's config: {command_line('nnlab', 'train', path, text)}"
            )
    with RunWriter.open(path, started) as writer:
        run = _run_to_continue(writer, overrides)
        file, checkpoints = load_config(run.path / folder.CONFIG, overrides), run.checkpoints()
        states = list(map(_state_of, checkpoints))
        if _has_nothing_to_do(run, file.config, states):
            return run
        has_validation = "validation" in run.record.examples
        if file.config.train.threshold and not has_validation and len(checkpoints) == 1:
            raise InputError(
                f"A threshold is chosen on validation data, and {path} has none. Train afresh: "
                f"{run.command('train', *overrides)}"
            )
        if run.is_finished and None in checkpoints:
            missing = path / folder.checkpoint_name(checkpoints.index(None))
            raise InputError(f"{missing} is missing, so this run cannot go on. See {run.command('train')}")
        _check_epochs(run, file.config.train.epochs, max(states, key=lambda state: state.step))
        _check_shares(run, file.config)
        preprocessor = run.record.preprocessing
        # A threshold is chosen anew, unless it is a refit's, which came from its parent.
        is_inherited = run.record.estimate and not run.file.config.train.threshold
        known = Earlier(preprocessor if is_inherited else preprocessor.with_threshold(None), run.partition())
        with file.locating():
            job = prepare(file, Compute(device, backend, gpus), known, not all(checkpoints), has_validation)
        run.check_data(job.dataset.fingerprint())
        steps = sum(state.step for state in states)
        notice(f"Resuming at step {steps:,}." if steps else "Nothing was saved yet; starting from the config.")
        writer.reopen(run, checkpoints, _changed_config(run.path, job.file) if overrides else None)
        return complete_run(job, writer)
