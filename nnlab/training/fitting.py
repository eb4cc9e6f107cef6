"""Puts a job on its device, with any other workers, and runs the loop to the end."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from nnlab.backend.distributed.cluster import find_cluster
from nnlab.backend.runtime import DeviceChoice, Threads, platform, thread_budget
from nnlab.backend.step.stepper import Arrays
from nnlab.config.file import ConfigFile
from nnlab.console import notice
from nnlab.errors import Failure, InputError, Interrupted
from nnlab.runs.checkpoint import Checkpoint
from nnlab.runs.writer import RunWriter
from nnlab.training.job import Job, prepare
from nnlab.training.stage_runs import Fitted, Site, run_stages

if TYPE_CHECKING:
    from nnlab.backend.distributed.workers import Team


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
    from nnlab.backend.backends import select_device
    from nnlab.backend.distributed.workers import Team

    team = Team(cluster, select_device(choice, Threads(shards=2, per_operation=thread_budget())))
    team.check_agreement(_checksums(job))
    return team


def _finished(job: Job, fitted: Fitted, kept: Arrays, site: Site) -> Fitted:
    """In float32 and on this machine alone, so that its saved form suits any other."""
    from nnlab.backend.network import build_network, fill_variables

    network = fitted.network
    if site.is_mixed(job.recipe) or site.device.strategy:
        network = build_network(job.plan, 0, job.dataset.preprocessor.scaling, job.head)
    fill_variables(network.variables(), kept)
    return replace(fitted, network=network, head=network.part(len(network.plan.line) - len(fitted.head.plan.line)))


@contextmanager
def fitting(
    job: Job, threads: Threads, choice: DeviceChoice, saved: Checkpoint | None = None, writer: RunWriter | None = None
) -> Iterator[Fitted]:
    """The other workers stay until the block ends, since TensorFlow takes their leaving for a fault."""
    team = _join(job, choice)
    from nnlab.backend.backends import backend, explaining_out_of_memory, select_device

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
        fitted = _finished(job, *run_stages(job, saved, site), site)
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
