"""An Optuna study chooses which trial to run next and which to cut short, and records them all."""

import math
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import optuna
from optuna.trial import TrialState

from nnlab.config.search import Range
from nnlab.console import stopwatch
from nnlab.errors import Interrupted, NnlabError
from nnlab.files import reading
from nnlab.runs.checkpoint import Epoch
from nnlab.tuning.space import Dimension, Space, Value
from nnlab.tuning.trials import Trials

# A trial goes on past one tenth of its epochs, and again past three, only if it is in the best third there.
_KEPT_ONE_IN, _LAST_CUT = 3, 3
_RANDOM_TRIALS = 5
_STORED_KEYS = ("settings", "state", "figures", "fault", "seconds")
"""A study stores the fields of a `Result`, after its number, under these keys."""


@dataclass(frozen=True)
class Result:
    number: int
    settings: dict[str, Value]
    state: str
    """The state is "finished", "pruned", or the reason why the trial failed."""
    metrics: Epoch
    """These are the validation metrics where the trial ended."""
    monitored: float
    seconds: float


class OutOfTime(Exception):
    """The search's time ran out during a trial."""


def open_study(path: Path) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    pruner = optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=_KEPT_ONE_IN)
    with reading(str(path), "a search"):
        # It is opened by its path, since in a URL a folder's ? or % would mean something else.
        storage = optuna.storages.RDBStorage("sqlite://", {"creator": lambda: sqlite3.connect(path)})
        study = optuna.create_study(storage=storage, study_name="nnlab", pruner=pruner, load_if_exists=True)
        for trial in study.get_trials(states=(TrialState.RUNNING,)):
            study.tell(trial.number, state=TrialState.FAIL)
    return study


def _suggest(trial: optuna.Trial, dimension: Dimension) -> Value:
    name, values = dimension.name, dimension.values
    if not isinstance(values, Range):
        return trial.suggest_categorical(name, values)  # type: ignore[return-value]
    if dimension.is_whole:
        return trial.suggest_int(name, int(values.low), int(values.high), log=values.is_logarithmic)
    rounded = float(f"{trial.suggest_float(name, values.low, values.high, log=values.is_logarithmic):.3g}")
    return min(max(rounded, values.low), values.high)


def results_of(study: optuna.Study) -> list[Result]:
    ended = study.get_trials(deepcopy=False, states=(TrialState.COMPLETE, TrialState.PRUNED))
    return [Result(number, *map(trial.user_attrs["result"].get, _STORED_KEYS)) for number, trial in enumerate(ended, 1)]


def run_trial(study: optuna.Study, ended: int, trials: Trials, space: Space, is_late: Callable[[], bool]) -> None:
    elapsed = stopwatch()
    is_first = not ended
    # The seed follows the count of ended trials, so that an interruption changes nothing that follows.
    seed = (trials.job.recipe.seed + ended) % 2**32
    study.sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS)
    trial = study.ask()
    metrics: Epoch = {}
    reported = 0
    chosen = {} if is_first else {dimension.name: _suggest(trial, dimension) for dimension in space.dimensions}

    def watch(share: float, so_far: Epoch) -> None:
        nonlocal metrics, reported
        metrics = so_far
        if share < 1 and is_late():
            raise OutOfTime
        tenths = min(int(10 * share + 1e-9), _LAST_CUT)
        if share < 1 and tenths > reported:
            reported = tenths
            trial.report(trials.monitored(so_far), tenths)
            if trial.should_prune() and not is_first:
                raise optuna.TrialPruned

    try:
        metrics, state = trials.run(space.config(chosen), watch), "finished"
    except optuna.TrialPruned:
        state = "pruned"
    except Interrupted:
        raise
    except NnlabError as error:
        metrics, state = {}, str(error).partition(". ")[0]
    own = {dimension.name: dimension.as_written for dimension in space.dimensions if dimension.as_written is not None}
    monitored = trials.monitored(metrics) if metrics else math.inf
    stored = (own if is_first else chosen, state, metrics, monitored, elapsed())
    trial.set_user_attr("result", dict(zip(_STORED_KEYS, stored, strict=True)))
    if state == "finished":
        study.tell(trial, monitored)
    else:
        study.tell(trial, state=TrialState.PRUNED)
