"""The members of an ensemble go through the one loop in turn. A single network is an ensemble of one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from nnlab.config.recipe import Recipe
from nnlab.console import status
from nnlab.model.ensemble import shared_weights
from nnlab.runs.checkpoint import Checkpoint, Epoch, TrainState
from nnlab.runs.writer import RunWriter
from nnlab.training.epoch_lines import EpochLines
from nnlab.training.fit import Fitted, fit
from nnlab.training.job import Job
from nnlab.training.loop import Callbacks

if TYPE_CHECKING:
    from nnlab.backend.context import Context

# A shorter epoch is not worth a line in an ensemble's training.
_SECONDS_WORTH_A_LINE = 1.0


def _job_of_member(job: Job, first: Fitted, member: int) -> Job:
    """Each member has a seed of its own. Where the frozen layers' outputs are at hand, it builds only the rest."""
    seed = int(np.random.SeedSequence([job.recipe.seed, member]).generate_state(1)[0] >> 1)
    stages = [replace(stage, recipe=stage.recipe.model_copy(update={"seed": seed})) for stage in job.stages]
    job = replace(
        job, stages=stages, first_weights=job.first_weights | shared_weights(first.weights, job.shared_layers)
    )
    built = first.built
    if len(stages) > 1 or built.stepped is built.network:
        return job
    features = replace(built.inputs, preprocessor=built.inputs.preprocessor.model_copy(update={"scaling": None}))
    return replace(job, stages=[replace(stages[0], plan=built.stepped.plan)], dataset=features)


def _quiet_lines(recipe: Recipe) -> Callable[[Epoch], None]:
    lines = EpochLines(recipe.epochs + (recipe.fine_tune.epochs if recipe.fine_tune else 0), recipe.keeps_best)
    return lambda epoch: lines(epoch) if epoch["seconds"] > _SECONDS_WORTH_A_LINE and epoch["epoch"] > 1 else None


def _announce(label: str, job: Job, state: TrainState) -> None:
    kept = state.history[state.best_epoch - 1 if job.recipe.keeps_best else -1]
    scores = [f"loss {kept['val_loss']:.4f}"] if "val_loss" in kept else []
    scores += [f"accuracy {kept['val_accuracy']:.2%}"] if "val_accuracy" in kept else []
    on_fold = f"; on its fold, {', '.join(scores)}" if scores else ""
    status(f"{label}: keeping epoch {kept['epoch']:.0f} of {len(state.history)}{on_fold}")


def fit_members(
    job: Job,
    context: "Context",
    saved: Sequence[Checkpoint | None],
    writer: RunWriter | None = None,
) -> list[Fitted]:
    """Each member goes on from its own checkpoint, if it has one, so that a finished member takes no further step."""
    members: list[Fitted] = []
    for member, start in enumerate(saved):
        callbacks = Callbacks(partial(writer.save_checkpoint, member=member) if writer else None)
        if len(saved) == 1:
            return [fit(job, context, start, callbacks)]
        callbacks = replace(callbacks, on_epoch=_quiet_lines(job.recipe), label=f"Member {member + 1} of {len(saved)}")
        own_job = _job_of_member(job, members[0], member) if member else job
        members.append(fit(own_job, context, start, callbacks, member))
        _announce(callbacks.label, job, members[-1].state)
    return members
