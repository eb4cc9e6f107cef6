"""Puts a job on its device, with any other workers, and runs the loop to the end."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from nnlab.config.file import ConfigFile
from nnlab.config.recipe import Recipe
from nnlab.console import notice, progress
from nnlab.data.dataset import Dataset
from nnlab.engine.cluster import find_cluster
from nnlab.engine.loop import Hooks, Loop
from nnlab.engine.runtime import DeviceChoice, Threads, platform, thread_budget
from nnlab.engine.stepper import Arrays
from nnlab.errors import Failure, InputError, Interrupted, counted
from nnlab.files import reading
from nnlab.runs import folder
from nnlab.runs.checkpoint import Checkpoint, Position, pack_checkpoint, unpack_checkpoint
from nnlab.runs.writer import RunWriter
from nnlab.workflows.epoch_lines import EpochLines
from nnlab.workflows.job import Job, prepare
from nnlab.workflows.signals import stop_requests
from nnlab.workflows.stages import Stage

if TYPE_CHECKING:
    from nnlab.engine.device import Device
    from nnlab.engine.network import Network
    from nnlab.engine.team import Team


@dataclass(frozen=True)
class Fitted:
    network: "Network"
    """In float32 and on this machine alone, so that its saved form suits any other."""
    position: Position
    head: "Network"
    """The part of `network` that takes the examples of `head_inputs`: what follows any frozen first layers."""
    head_inputs: Dataset


def _checksums(job: Job) -> dict[str, str]:
    """Paths may differ from machine to machine; nothing else may."""
    config = job.file.config
    settings = [
        config.model.model_dump(exclude={"transfer": True, "layers": {0: {"backbone"}}}),
        config.train.model_dump(),
    ]
    described = {"config": settings, "data": job.dataset.fingerprint()}
    return {name: hashlib.sha256(repr(value).encode()).hexdigest() for name, value in described.items()}


def _join(job: Job, choice: DeviceChoice) -> "Team | None":
    if (cluster := find_cluster()) is None:
        return None
    if platform.backend != "tensorflow":
        raise InputError("TF_CONFIG names several workers, which run on tf.distribute. Use --backend tensorflow.")
    from nnlab.engine.backends import select_device
    from nnlab.engine.team import Team

    team = Team(cluster, select_device(choice, Threads(shards=2, per_operation=thread_budget())))
    team.check_agreement(_checksums(job))
    return team


@dataclass(frozen=True)
class Site:
    """Where a job is trained, and who hears of it."""

    device: "Device"
    threads: Threads
    team: "Team | None" = None
    writer: RunWriter | None = None

    def is_mixed(self, recipe: Recipe) -> bool:
        return recipe.precision == "mixed" and self.device.has_bfloat16


def begin_stage(job: Job, stage: Stage, start: Checkpoint | None, site: Site) -> tuple[Loop, Fitted]:
    """Without `start`, from the job's first weights."""
    from nnlab.engine.backends import make_stepper
    from nnlab.engine.frozen_pass import past_frozen_layers
    from nnlab.engine.network import build_network, fill_variables

    recipe, team = stage.recipe, site.team
    with site.device.scope():
        network = build_network(stage.plan, recipe.seed, job.dataset.encoding, job.objective, site.is_mixed(recipe))
    origin = f"{site.writer.path}/{folder.CHECKPOINT}" if site.writer and start else "The first weights"
    start = start or Checkpoint(Position(), network.weights() | job.first_weights, {}, {})
    if team:  # Every worker starts from the chief's, so only the chief needs the run folder.
        start = unpack_checkpoint(team.from_chief(pack_checkpoint(start)))
    with reading(origin, "this model's state"):
        for weights in (start.best, start.weights) if start.best else (start.weights,):  # Checks the best's shapes too.
            fill_variables(network.variables(), weights)
    head, inputs = network, job.dataset
    if stage.repeats_its_inputs:
        head, inputs = past_frozen_layers(network, job.dataset, site.device)
    stepper = make_stepper(head, inputs, job.objective, recipe, site.threads, site.device)
    with reading(origin, "this model's state"):
        loop = Loop(team.guarding(stepper) if team else stepper, head.plan, inputs, job.objective, recipe, start)
    return loop, Fitted(network, loop.position, head, inputs)


def _run_stage(loop: Loop, recipe: Recipe, site: Site) -> Arrays:
    table = loop.timetable
    steps = (table.steps - table.first_step, loop.position.step - table.first_step)
    with stop_requests() as wants_stop, progress("Training", *steps) as advance:
        save, agree = site.writer.save_checkpoint if site.writer else None, site.team.least if site.team else int
        return loop.run(Hooks(save, advance, EpochLines(table.epochs, bool(recipe.early_stopping)), wants_stop, agree))


def _run_stages(job: Job, saved: Checkpoint | None, site: Site) -> tuple[Fitted, Arrays]:
    is_fine_tuning = bool(saved and saved.position.fine_tuned_after)
    if site.team:
        is_fine_tuning = bool(site.team.from_chief(b"1" * is_fine_tuning))
    if not is_fine_tuning:
        loop, fitted = begin_stage(job, job.stages[0], saved, site)
        kept = _run_stage(loop, job.recipe, site)
        if not job.recipe.fine_tune:
            return fitted, kept
        saved = Checkpoint(replace(loop.position, fine_tuned_after=len(loop.position.history)), kept, {}, kept)
    stage = job.stages[-1]
    notice(f"Fine-tuning {counted(stage.plan.trainable_params, 'parameter')}.")
    loop, fitted = begin_stage(job, stage, saved, site)
    return fitted, _run_stage(loop, stage.recipe, site)


def _finished(job: Job, fitted: Fitted, kept: Arrays, site: Site) -> Fitted:
    from nnlab.engine.network import build_network, fill_variables

    network = fitted.network
    if site.is_mixed(job.recipe) or site.device.strategy:
        network = build_network(job.plan, 0, job.dataset.encoding, job.objective)
    fill_variables(network.variables(), kept)
    return replace(fitted, network=network, head=network.part(len(network.plan.line) - len(fitted.head.plan.line)))


@contextmanager
def fitting(
    job: Job, threads: Threads, choice: DeviceChoice, saved: Checkpoint | None = None, writer: RunWriter | None = None
) -> Iterator[Fitted]:
    """The other workers stay until the block ends, since TensorFlow takes their leaving for a fault."""
    team = _join(job, choice)
    from nnlab.engine.backends import backend, explaining_out_of_memory, select_device

    recipe, device = job.recipe, team.device if team else select_device(choice, threads)
    site = Site(device, threads, team, writer)
    precision = "bfloat16" if site.is_mixed(recipe) else "float32"
    remark = f" in {precision}{', since it has no fast bfloat16' * (precision == 'float32')}"
    notice(
        f"Training on {device.name}{' with JAX' * (platform.backend == 'jax')}{remark * (recipe.precision == 'mixed')}"
    )
    if writer:
        facts = {"device": device.kind, "backend": platform.backend, "precision": precision}
        versions = writer.record.versions | {platform.backend: backend.VERSION}
        writer.update(status="training", checksums={}, metrics={}, versions=versions, **facts)
    with explaining_out_of_memory(recipe.batch_size):
        fitted = _finished(job, *_run_stages(job, saved, site), site)
    backend.use_full_precision()
    yield fitted
    if team:
        with suppress(Failure):
            team.from_chief(b"")


def is_assistant() -> bool:
    """Whether TF_CONFIG makes this process a worker other than the chief."""
    return bool((cluster := find_cluster()) and not cluster.is_chief)


def assist(file: ConfigFile, device: DeviceChoice = "auto") -> None:
    """Trains this worker's share. Only the chief writes the run."""
    try:
        with fitting(prepare(file), Threads(), device):
            notice("This worker's share is done. The chief holds the run.")
    except Interrupted:
        raise Interrupted("Stopped. The chief holds the run.") from None
