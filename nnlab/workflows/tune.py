"""`nnlab tune` runs an Optuna search that can be interrupted, and goes on where it stopped."""

import hashlib
import itertools
import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nnlab.compute import BackendName, Compute, DeviceChoice
from nnlab.config import yaml_text
from nnlab.config.file import ConfigFile, as_document
from nnlab.console import duration, notice, stopwatch
from nnlab.data.builtin.catalogue import BUILT_IN
from nnlab.errors import Failure, InputError, Interrupted, counted
from nnlab.files import write_text
from nnlab.report.wording import format_metric
from nnlab.runs.folder import RUNS
from nnlab.runs.writer import is_free, locked
from nnlab.tuning.default_space import usual_space
from nnlab.tuning.space import Space, stated_space
from nnlab.tuning.study import OutOfTime, Result, open_study, results_of, run_trial
from nnlab.tuning.trials import Trials
from nnlab.workflows.train import with_trained_source

STUDY, IDENTITY, PLOT = "study.db", "search.txt", "trials.png"
_HOPELESS_TRIALS = 5


@dataclass(frozen=True)
class Search:
    best: Path
    plot: Path
    monitor: str
    results: list[Result]
    """The finished trials come first, from the best."""


def _folder_for(file: ConfigFile, identity: str, out: Path | None) -> Path:
    """Returns the folder of this same search if it was begun, or else a new one."""
    for path in [out] if out else (RUNS / f"{file.name}-tune-{number}" for number in itertools.count(1)):
        if is_free(path) or ((path / IDENTITY).is_file() and (path / IDENTITY).read_bytes() == identity.encode()):
            return path
    raise InputError(f"{out} holds something other than a search of this config and data. Choose another --out.")


def _announce(result: Result, total: int | None, monitor: str) -> None:
    outcome = f"failed: {result.state}"
    if result.metrics:
        reached = format_metric(monitor, result.metrics[f"val_{monitor}"])
        pruned = f", pruned at epoch {result.metrics['epoch']:.0f}" if result.state == "pruned" else ""
        outcome = f"validation {monitor} {reached}{pruned}"
    chosen = ", ".join(f"{name} {value}" for name, value in result.settings.items())
    settings = "the config as written" if result.number == 1 else chosen
    number = f"{result.number}/{total}" if total else result.number
    notice(f"trial {number}  {settings}: {outcome}  {duration(result.seconds)}")


def _conclude(path: Path, space: Space, results: list[Result], monitor: str) -> Search:
    from nnlab.report.searches import draw_trials

    ranked = sorted(results, key=lambda result: (result.state != "finished", result.monitored))
    best = ranked[0]
    if best.state != "finished":
        raise Failure(f"No trial finished. The first: {results[0].state.rstrip('.')}.")
    search = Search(path / f"{space.file.name}_tuned.yaml", path / PLOT, monitor, ranked)
    config = space.config(best.settings if best.number > 1 else {}).config
    heading = yaml_text.comment(f"The best of {counted(len(results), 'trial')} on validation: trial {best.number}.")
    write_text(search.best, f"{heading}\n{yaml_text.dump(as_document(config))}")
    measured = [result for result in results if result.metrics]
    metrics = [result.metrics[f"val_{monitor}"] for result in measured]
    settings = [{"trial": result.number} | result.settings for result in measured]
    states = ["best" if result is best else result.state for result in measured]
    draw_trials(search.plot, f"validation {monitor}", metrics, settings, states)
    return search


def tune(
    file: ConfigFile,
    total: int | None = 20,
    seconds: float | None = None,
    out: Path | None = None,
    device: DeviceChoice = "auto",
    backend: BackendName | None = None,
) -> Search:
    """Searches until there are `total` trials, counting those of earlier calls, or until `seconds` have passed."""
    elapsed = stopwatch()
    compute = Compute(device, backend)
    with file.locating():
        file = with_trained_source(file, compute).with_absolute_paths(BUILT_IN)
    trials = Trials(file, compute)
    job = trials.job
    with file.locating():
        space = stated_space(job.file) or usual_space(job.file, job.plan, len(job.dataset.train))
    identity = hashlib.sha256(repr((as_document(space.file.config), job.dataset.fingerprint())).encode()).hexdigest()
    path = _folder_for(file, identity, out)
    path.mkdir(parents=True, exist_ok=True)
    with locked(path):
        write_text(path / IDENTITY, identity)
        study = open_study(path / STUDY)
        results = results_of(study)
        done = f"; going on after {counted(len(results), 'trial')}" if results else ""
        notice(f"{path}: searching {', '.join(dimension.name for dimension in space.dimensions)}{done}")

        def is_late() -> bool:
            has_result = any(result.state == "finished" for result in results)
            return seconds is not None and elapsed() > seconds and (has_result or len(results) >= _HOPELESS_TRIALS)

        try:
            with suppress(OutOfTime):
                while len(results) < (total or math.inf) and not is_late():
                    run_trial(study, len(results), trials, space, is_late)
                    results = results_of(study)
                    _announce(results[-1], total, trials.monitor)
        except (Interrupted, KeyboardInterrupt):
            raise Interrupted(f"Stopped. The same command goes on from the trials in {path}.") from None
        return _conclude(path, space, results, trials.monitor)
