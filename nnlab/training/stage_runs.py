"""Builds each stage's network and stepper, and takes them through the loop."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from nnlab.backend.device import Device
from nnlab.backend.runtime import Threads
from nnlab.backend.step.stepper import Arrays, Stepper
from nnlab.config.recipe import Recipe
from nnlab.console import notice, progress
from nnlab.data.dataset import Dataset
from nnlab.errors import counted
from nnlab.files import reading
from nnlab.runs import folder
from nnlab.runs.checkpoint import Checkpoint, Epoch, TrainState, pack_checkpoint, unpack_checkpoint
from nnlab.runs.writer import RunWriter
from nnlab.training.epoch_lines import EpochLines
from nnlab.training.job import Job
from nnlab.training.loop import Hooks, Loop
from nnlab.training.signals import stop_requests
from nnlab.training.stages import Stage

if TYPE_CHECKING:
    from nnlab.backend.distributed.workers import Team
    from nnlab.backend.network import Network


@dataclass(frozen=True)
class Site:
    """Where a job is trained, and who hears of it."""

    device: Device
    threads: Threads
    team: "Team | None" = None
    writer: RunWriter | None = None
    on_epoch: Callable[[Epoch], None] | None = None
    """In place of the line for each epoch."""

    def is_mixed(self, recipe: Recipe) -> bool:
        return recipe.precision == "mixed" and self.device.has_bfloat16

    def reading_state(self) -> AbstractContextManager[None]:
        origin = f"{self.writer.path}/{folder.CHECKPOINT}" if self.writer else "The first weights"
        return reading(origin, "this model's state")


@dataclass(frozen=True)
class Fitted:
    network: "Network"
    state: TrainState
    head: "Network"
    """The part of `network` that takes the examples of `head_inputs`: what follows any frozen first layers."""
    head_inputs: Dataset


def place(job: Job, stage: Stage, start: Checkpoint | None, site: Site) -> tuple[Stepper, Fitted, Checkpoint]:
    """A stepper whose network holds the weights of `start` or, without one, the job's first."""
    from nnlab.backend.backends import make_stepper
    from nnlab.backend.network import build_network, fill_variables
    from nnlab.training.frozen_pass import past_frozen_layers

    recipe, team = stage.recipe, site.team
    with site.device.scope():
        network = build_network(
            stage.plan, recipe.seed, job.dataset.preprocessor.scaling, job.head, site.is_mixed(recipe)
        )
    start = start or Checkpoint(TrainState(), network.weights() | job.first_weights, {}, {})
    if team:  # Every worker starts from the chief's, so only the chief needs the run folder.
        start = unpack_checkpoint(team.from_chief(pack_checkpoint(start)))
    with site.reading_state():
        for weights in [start.best] * bool(start.best) + [start.weights]:  # The best only to check its shapes now.
            fill_variables(network.variables(), weights)
    head, inputs = network, job.dataset
    if stage.repeats_its_inputs:
        head, inputs = past_frozen_layers(network, job.dataset, site.device)
    stepper = make_stepper(head, inputs, job.head, recipe, site.threads, site.device)
    return team.guarding(stepper) if team else stepper, Fitted(network, start.state, head, inputs), start


def _run_stage(job: Job, stage: Stage, start: Checkpoint | None, site: Site) -> tuple[Fitted, Arrays]:
    stepper, fitted, start = place(job, stage, start, site)
    with site.reading_state():
        loop = Loop(stepper, fitted.head.plan, fitted.head_inputs, job.head, stage.recipe, start)
    table = loop.timetable
    steps = (table.steps - table.first_step, loop.state.step - table.first_step)
    on_epoch = site.on_epoch or EpochLines(table.epochs, bool(stage.recipe.early_stopping))
    with stop_requests() as wants_stop, progress("Training", *steps) as advance:
        save, agree = site.writer.save_checkpoint if site.writer else None, site.team.least if site.team else int
        return fitted, loop.run(Hooks(save, advance, on_epoch, wants_stop, agree))


def run_stages(job: Job, saved: Checkpoint | None, site: Site) -> tuple[Fitted, Arrays]:
    """Also returns the weights to keep."""
    is_fine_tuning = bool(saved and saved.state.fine_tuned_after)
    if site.team:
        is_fine_tuning = bool(site.team.from_chief(b"1" * is_fine_tuning))
    if not is_fine_tuning:
        fitted, kept = _run_stage(job, job.stages[0], saved, site)
        if not job.recipe.fine_tune:
            return fitted, kept
        saved = Checkpoint(replace(fitted.state, fine_tuned_after=len(fitted.state.history)), kept, {}, kept)
    notice(f"Fine-tuning {counted(job.stages[-1].plan.trainable_params, 'parameter')}.")
    return _run_stage(job, job.stages[-1], saved, site)
