"""The members of an ensemble each go through the one loop, side by side if they are small, and else in turn."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from nnlab.config.recipe import Recipe
from nnlab.console import progress, status
from nnlab.errors import Interrupted
from nnlab.model.ensemble import shared_weights
from nnlab.runs.checkpoint import Checkpoint, Epoch, TrainState
from nnlab.runs.writer import RunWriter
from nnlab.training.epoch_lines import EpochLines
from nnlab.training.fit import Built, Fitted, Fitting, build, fit
from nnlab.training.job import Job
from nnlab.training.loop import Callbacks, noting_signals

if TYPE_CHECKING:
    from nnlab.backend.context import Context

# A shorter epoch is not worth a line in an ensemble's training.
_SECONDS_WORTH_A_LINE = 1.0


def _job_of_member(job: Job, first: Built, member: int) -> Job:
    """Each member has a seed of its own. Where the frozen layers' outputs are at hand, it builds only the rest."""
    seed = int(np.random.SeedSequence([job.recipe.seed, member]).generate_state(1)[0] >> 1)
    stages = [replace(stage, recipe=stage.recipe.model_copy(update={"seed": seed})) for stage in job.stages]
    job = replace(
        job, stages=stages, first_weights=job.first_weights | shared_weights(first.start.weights, job.shared_layers)
    )
    if len(stages) > 1 or first.stepped is first.network:
        return job
    features = replace(first.inputs, preprocessor=first.inputs.preprocessor.model_copy(update={"scaling": None}))
    return replace(job, stages=[replace(stages[0], plan=first.stepped.plan)], dataset=features)


def _quiet_lines(recipe: Recipe) -> Callable[[Epoch], None]:
    lines = EpochLines(recipe.epochs + (recipe.fine_tune.epochs if recipe.fine_tune else 0), recipe.keeps_best)
    return lambda epoch: lines(epoch) if epoch["seconds"] > _SECONDS_WORTH_A_LINE and epoch["epoch"] > 1 else None


def _announce(label: str, job: Job, state: TrainState) -> None:
    kept = state.history[state.best_epoch - 1 if job.recipe.keeps_best else -1]
    scores = [f"loss {kept['val_loss']:.4f}"] if "val_loss" in kept else []
    scores += [f"accuracy {kept['val_accuracy']:.2%}"] if "val_accuracy" in kept else []
    on_fold = f", with validation {' and '.join(scores)}" if scores else ""
    status(f"{label}: keeping epoch {kept['epoch']:.0f} of {len(state.history)}{on_fold}")


def _fit_in_turn(
    job: Job, context: "Context", saved: Sequence[Checkpoint | None], callbacks: list[Callbacks]
) -> list[Fitted]:
    members: list[Fitted] = []
    for member, (start, own) in enumerate(zip(saved, callbacks, strict=True)):
        own_job = _job_of_member(job, members[0].built, member) if member else job
        members.append(fit(own_job, context, start, own, member))
        _announce(own.label, job, members[-1].state)
    return members


def _run_in_threads(fittings: list[Fitting], context: "Context", stop: threading.Event) -> list[Fitted]:
    def run(fitting: Fitting, advance: Callable[[int], None]) -> Fitted:
        try:
            with context.device.placement():
                return fitting.run(advance)
        except BaseException:
            stop.set()
            raise

    total, done = np.sum([fitting.loop.steps for fitting in fittings], axis=0).tolist()
    with (
        noting_signals(stop),
        progress(f"Training {len(fittings)} networks", total, done) as advance,
        ThreadPoolExecutor(len(fittings)) as pool,
    ):
        futures = [pool.submit(copy_context().run, run, fitting, advance) for fitting in fittings]
        while wait(futures, timeout=0.2).not_done:  # On Windows, Ctrl-C does not end a wait without a timeout.
            pass
    for future in futures:  # A member that fails stops the others, and its error is the one to tell.
        if (error := future.exception()) and not isinstance(error, Interrupted):
            raise error
    return [future.result() for future in futures]


def _fit_together(
    job: Job, context: "Context", saved: Sequence[Checkpoint | None], callbacks: list[Callbacks]
) -> list[Fitted]:
    first = build(job, job.stages[0], context, saved[0])
    fittings = [Fitting(job, job.stages[0], context, first, callbacks[0], 0)]
    for member in range(1, len(saved)):
        own_job = _job_of_member(job, first, member)
        built = build(own_job, own_job.stages[0], context, saved[member])
        # The members keep pace with each other, so the first one's epochs stand for all.
        silent = replace(callbacks[member], on_epoch=lambda epoch: None)
        fittings.append(Fitting(own_job, own_job.stages[0], context, built, silent, member))
    members = _run_in_threads(fittings, context, callbacks[0].stop)
    for own, fitted in zip(callbacks, members, strict=True):
        _announce(own.label, job, fitted.state)
    return members


def fit_members(
    job: Job,
    context: "Context",
    saved: Sequence[Checkpoint | None],
    writer: RunWriter | None = None,
) -> list[Fitted]:
    """Each member goes on from its own checkpoint, if it has one, so that a finished member takes no further step."""
    saves = [partial(writer.save_checkpoint, member=member) if writer else None for member in range(len(saved))]
    if len(saved) == 1:
        return [fit(job, context, saved[0], Callbacks(saves[0]))]
    stop = threading.Event()
    callbacks = [
        Callbacks(save, _quiet_lines(job.recipe), f"Network {number} of {len(saved)}", stop)
        for number, save in enumerate(saves, 1)
    ]
    return (_fit_together if context.trains_members_together else _fit_in_turn)(job, context, saved, callbacks)
