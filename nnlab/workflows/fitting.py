"""Puts a job on its device, with any other workers, and runs the loop to the end."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nnlab.config.file import ConfigFile
from nnlab.console import notice, progress
from nnlab.engine.cluster import find_cluster
from nnlab.engine.loop import Hooks, Loop
from nnlab.engine.runtime import DeviceChoice, Threads, platform, thread_budget
from nnlab.engine.stepper import Stepper
from nnlab.errors import Failure, InputError, Interrupted
from nnlab.files import reading
from nnlab.runs import folder
from nnlab.runs.checkpoint import Checkpoint, Position, pack_checkpoint, unpack_checkpoint
from nnlab.runs.writer import RunWriter
from nnlab.workflows.epoch_lines import EpochLines
from nnlab.workflows.job import Job, prepare
from nnlab.workflows.signals import stop_requests

if TYPE_CHECKING:
    from nnlab.engine.network import Network
    from nnlab.engine.team import Team


@dataclass(frozen=True)
class Fitted:
    network: "Network"
    """In float32 and on this machine alone, so that its saved form suits any other."""
    loop: Loop


def _checksums(job: Job) -> dict[str, str]:
    """Paths may differ from machine to machine; nothing else may."""
    config = job.file.config
    settings = [config.model.model_dump(exclude={"transfer"}), config.train.model_dump()]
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


def _starting_point(job: Job, stepper: Stepper, saved: Checkpoint | None, team: "Team | None") -> Checkpoint:
    """Every worker starts from the chief's, so only the chief needs the run folder."""
    start = saved or Checkpoint(Position(), stepper.weights() | job.first_weights, stepper.optimizer_state(), {})
    return unpack_checkpoint(team.from_chief(pack_checkpoint(start))) if team else start


@contextmanager
def fitting(
    job: Job, threads: Threads, choice: DeviceChoice, saved: Checkpoint | None = None, writer: RunWriter | None = None
) -> Iterator[Fitted]:
    """The other workers stay until the block ends, since TensorFlow takes their leaving for a fault."""
    team = _join(job, choice)
    from nnlab.engine.backends import backend, explaining_out_of_memory, make_stepper, select_device

    recipe, device = job.recipe, team.device if team else select_device(choice, threads)
    is_mixed = recipe.precision == "mixed" and device.has_bfloat16
    precision = (
        " in bfloat16" if is_mixed else " in float32, since it has no fast bfloat16" * (recipe.precision == "mixed")
    )
    notice(f"Training on {device.name}{' with JAX' * (platform.backend == 'jax')}{precision}")
    if writer:
        facts = {"device": device.kind, "backend": platform.backend, "precision": "bfloat16" if is_mixed else "float32"}
        versions = writer.record.versions | {platform.backend: backend.VERSION}
        writer.update(status="training", checksums={}, metrics={}, versions=versions, **facts)

    with explaining_out_of_memory(recipe.batch_size):
        network, stepper = make_stepper(job.plan, job.dataset, job.objective, recipe, threads, device)
        stepper = team.guarding(stepper) if team else stepper
        start = _starting_point(job, stepper, saved, team)
        total = -(-len(job.dataset.train) // recipe.batch_size) * recipe.epochs
        with stop_requests() as wants_stop, progress("Training", total, start.position.step) as advance:
            lines = EpochLines(recipe.epochs, bool(recipe.early_stopping))
            hooks = Hooks(
                writer.save_checkpoint if writer else None, advance, lines, wants_stop, team.least if team else int
            )
            loop = Loop(stepper, job.plan, job.dataset, job.objective, recipe, hooks)
            with reading(
                f"{writer.path}/{folder.CHECKPOINT}" if writer and saved else "The first weights", "this model's state"
            ):
                loop.restore(start)
            loop.run()
    backend.use_full_precision()
    yield Fitted(
        network.plain_copy(job.dataset.encoding, job.objective) if is_mixed or device.strategy else network, loop
    )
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
