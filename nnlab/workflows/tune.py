"""`nnlab tune`: an Optuna search that can be interrupted, and goes on where it stopped."""

import hashlib
import itertools
import math
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import optuna
from optuna.trial import TrialState

from nnlab.config import yaml_text
from nnlab.config.file import ConfigFile, as_document
from nnlab.config.search import Range
from nnlab.console import duration, notice, stopwatch
from nnlab.data.catalogue import BUILT_IN
from nnlab.engine.runtime import DeviceChoice
from nnlab.errors import Failure, InputError, Interrupted, NnlabError, counted
from nnlab.files import reading, write_text
from nnlab.runs.checkpoint import Epoch
from nnlab.runs.folder import RUNS
from nnlab.runs.writer import is_free, locked
from nnlab.workflows.search_space import Dimension, Space, Value, search_space
from nnlab.workflows.train import with_trained_source
from nnlab.workflows.trials import Trials

STUDY, IDENTITY, PLOT = "study.db", "search.txt", "trials.png"
# A trial goes on past one tenth of its epochs, and again past three, only if it is in the best third there.
_KEPT_ONE_IN, _LAST_CUT = 3, 3
_RANDOM_TRIALS = 5


@dataclass(frozen=True)
class Result:
    number: int
    settings: dict[str, Value]
    state: str
    """finished, pruned, or why it failed."""
    figures: Epoch
    """The validation figures where it ended."""
    fault: float
    seconds: float


@dataclass(frozen=True)
class Search:
    best: Path
    plot: Path
    monitor: str
    results: list[Result]
    """The finished ones first, from the best."""


class _OutOfTime(Exception):
    pass


def _folder_for(file: ConfigFile, identity: str, out: Path | None) -> Path:
    """The folder of this same search, if it was begun; else a new one."""
    for path in [out] if out else (RUNS / f"{file.name}-tune-{number}" for number in itertools.count(1)):
        if is_free(path) or ((path / IDENTITY).is_file() and (path / IDENTITY).read_bytes() == identity.encode()):
            return path
    raise InputError(f"{out} holds something other than a search of this config and data. Choose another --out.")


def _suggest(trial: optuna.Trial, dimension: Dimension) -> Value:
    name, values = dimension.name, dimension.values
    if not isinstance(values, Range):
        return trial.suggest_categorical(name, values)  # type: ignore[return-value]
    if dimension.is_whole:
        return trial.suggest_int(name, int(values.low), int(values.high), log=values.is_logarithmic)
    rounded = float(f"{trial.suggest_float(name, values.low, values.high, log=values.is_logarithmic):.3g}")
    return min(max(rounded, values.low), values.high)


def _results(study: optuna.Study) -> list[Result]:
    ended = study.get_trials(deepcopy=False, states=(TrialState.COMPLETE, TrialState.PRUNED))
    return [Result(number, **trial.user_attrs["result"]) for number, trial in enumerate(ended, 1)]


def _run_trial(study: optuna.Study, trials: Trials, space: Space, is_late: Callable[[], bool]) -> None:
    is_first, elapsed = not _results(study), stopwatch()
    # Seeded by the count of ended trials, so that an interruption changes nothing that follows.
    seed = (trials.job.recipe.seed + len(_results(study))) % 2**32
    study.sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS)
    trial, figures, reported = study.ask(), {}, 0
    chosen = {} if is_first else {dimension.name: _suggest(trial, dimension) for dimension in space.dimensions}

    def watch(share: float, so_far: Epoch) -> None:
        nonlocal figures, reported
        figures = so_far
        if share < 1 and is_late():
            raise _OutOfTime
        if share < 1 and (tenths := min(int(10 * share + 1e-9), _LAST_CUT)) > reported:
            trial.report(trials.fault(so_far), reported := tenths)
            if trial.should_prune() and not is_first:
                raise optuna.TrialPruned

    try:
        figures, state = trials.run(space.config(chosen), watch), "finished"
    except optuna.TrialPruned:
        state = "pruned"
    except Interrupted:
        raise
    except NnlabError as error:
        figures, state = {}, str(error).partition(". ")[0]
    own = {dimension.name: dimension.as_written for dimension in space.dimensions if dimension.as_written is not None}
    fault = trials.fault(figures) if figures else math.inf
    facts = {"settings": own if is_first else chosen, "state": state, "figures": figures, "fault": fault}
    trial.set_user_attr("result", facts | {"seconds": elapsed()})
    study.tell(trial, fault) if state == "finished" else study.tell(trial, state=TrialState.PRUNED)


def describe_settings(settings: dict[str, Value]) -> str:
    return ", ".join(f"{name} {value}" for name, value in settings.items())


def _announce(result: Result, total: int | None, monitor: str) -> None:
    outcome = f"failed: {result.state}"
    if result.figures:
        figure = result.figures[f"val_{monitor}"]
        pruned = f", pruned at epoch {result.figures['epoch']:.0f}" * (result.state == "pruned")
        outcome = f"validation {monitor} {figure:{'.4f' if monitor == 'loss' else '.2%'}}{pruned}"
    settings = "the config as written" if result.number == 1 else describe_settings(result.settings)
    notice(f"trial {result.number}{f'/{total}' * bool(total)}  {settings}: {outcome}  {duration(result.seconds)}")


def _open_study(path: Path) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    pruner = optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=_KEPT_ONE_IN)
    with reading(str(path / STUDY), "a search"):
        # By its path, since in an address a folder's ? or % would mean something else.
        storage = optuna.storages.RDBStorage("sqlite://", {"creator": lambda: sqlite3.connect(path / STUDY)})
        study = optuna.create_study(storage=storage, study_name="nnlab", pruner=pruner, load_if_exists=True)
        for trial in study.get_trials(states=(TrialState.RUNNING,)):
            study.tell(trial.number, state=TrialState.FAIL)
    return study


def _conclude(path: Path, space: Space, results: list[Result], monitor: str) -> Search:
    from nnlab.report.searches import draw_trials

    ranked = sorted(results, key=lambda result: (result.state != "finished", result.fault))
    if (best := ranked[0]).state != "finished":
        raise Failure(f"No trial finished. The first: {results[0].state.rstrip('.')}.")
    search = Search(path / f"{space.file.name}_tuned.yaml", path / PLOT, monitor, ranked)
    config = space.config(best.settings if best.number > 1 else {}).config
    heading = yaml_text.comment(f"The best of {counted(len(results), 'trial')} on validation: trial {best.number}.")
    write_text(search.best, f"{heading}\n{yaml_text.dump(as_document(config))}")
    measured = [result for result in results if result.figures]
    draw_trials(
        search.plot,
        f"validation {monitor}",
        [result.figures[f"val_{monitor}"] for result in measured],
        [{"trial": result.number} | result.settings for result in measured],
        ["best" if result is best else result.state for result in measured],
    )
    return search


def tune(
    file: ConfigFile,
    total: int | None = 20,
    seconds: float | None = None,
    out: Path | None = None,
    device: DeviceChoice = "auto",
) -> Search:
    """Until there are `total` trials, counting those of earlier calls, or for `seconds`."""
    elapsed = stopwatch()
    file = with_trained_source(file, device).with_absolute_paths(BUILT_IN)
    trials = Trials(file, device)
    job = trials.job
    with file.locating():
        space = search_space(job.file, job.plan, len(job.dataset.train))
    identity = hashlib.sha256(repr((as_document(space.file.config), job.dataset.fingerprint())).encode()).hexdigest()
    path = _folder_for(file, identity, out)
    path.mkdir(parents=True, exist_ok=True)
    with locked(path):
        write_text(path / IDENTITY, identity)
        study = _open_study(path)
        done = f"; going on after {counted(len(_results(study)), 'trial')}" * bool(_results(study))
        notice(f"{path}: searching {', '.join(dimension.name for dimension in space.dimensions)}{done}")

        def is_late() -> bool:
            has_result = any(result.state == "finished" for result in results)
            return seconds is not None and elapsed() > seconds and (has_result or len(results) > _RANDOM_TRIALS)

        try:
            with suppress(_OutOfTime):
                while len(results := _results(study)) < (total or math.inf) and not is_late():
                    _run_trial(study, trials, space, is_late)
                    _announce(_results(study)[-1], total, trials.monitor)
        except (Interrupted, KeyboardInterrupt):
            raise Interrupted(f"Stopped. The same command goes on from the trials in {path}.") from None
        return _conclude(path, space, _results(study), trials.monitor)
