"""`nnlab train` goes from a config to a finished run folder."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from nnlab.backend import load_backend
from nnlab.compute import BackendName, Compute, DeviceChoice, Threads
from nnlab.config.file import ConfigFile, to_yaml
from nnlab.console import gathering_notices, notice
from nnlab.errors import Interrupted, counted, first_line
from nnlab.inference.predictor import Predictor
from nnlab.preprocessing.raw import SplitRule
from nnlab.report.curves import draw_curves
from nnlab.report.run_page import write_report
from nnlab.runs.folder import REPORT, SPLIT, VALIDATION, Run
from nnlab.runs.writer import RunWriter, check_is_free
from nnlab.scoring.linear import LinearModel
from nnlab.teaching.remarks import remarks
from nnlab.training.finish import finish
from nnlab.training.fit import start_context
from nnlab.training.job import Job, prepare
from nnlab.training.members import fit_members
from nnlab.training.transfer import with_source_run


def train(
    file: ConfigFile,
    out: Path | None = None,
    device: DeviceChoice = "auto",
    backend: BackendName | None = None,
    gpus: int = 1,
    parent: Run | None = None,
) -> Run:
    """A refit takes its threshold, its calibration and its estimate from its `parent`."""
    started = time.perf_counter()
    compute = Compute(device, backend, gpus)
    if out:
        check_is_free(out)
    with file.locating():
        job = prepare(with_trained_source(file, compute), compute)
    if job.dataset.rule and len(job.dataset.splits) > 1 and job.dataset.rule != SplitRule():
        notice(job.dataset.rule.explain())
    for remark in remarks(job.plan):
        notice(remark)
    if device == "gpu":
        load_backend(backend).usable_gpus(compute)  # A missing GPU then leaves no folder behind.
    config_text = to_yaml(job.file.config)
    if parent:
        job = job.with_threshold(parent.record.preprocessing.target.threshold)
    record = job.new_record(config_text)
    if parent:
        record = record.model_copy(update={"estimate": parent.estimate(), "temperature": parent.record.temperature})
    with RunWriter.create(out, config_text, record, started) as writer:
        if parent and (validation := parent.validation_in_source()):
            writer.save_arrays(VALIDATION, vars(validation))
        return complete_run(job, writer)


def complete_run(job: Job, writer: RunWriter) -> Run:
    """Trains from the run's checkpoint, or from the start if it has none, and finishes the folder."""
    record, checkpoints = writer.run.record, writer.run.checkpoints()
    sizes = ", ".join(f"{count:,} {split}" for split, count in record.examples.items())
    threads = replace(job.threads, shards=record.shards, per_operation=record.threads_per_operation)
    with writer.recording_failure(), ThreadPoolExecutor(1) as helper:
        members = f"{job.recipe.folds} networks, each with " if job.recipe.folds > 1 else ""
        notice(f"{writer.run.home}: {members}{counted(job.plan.params, 'parameter')}; examples: {sizes}")
        writer.save_arrays(SPLIT, job.dataset.partition.to_arrays())
        # The linear model is fitted while the backend loads.
        linear = helper.submit(LinearModel.fit, job.dataset.preprocessor, job.head, job.dataset.train)
        with start_context(job, threads) as context:
            writer.update(
                device=context.device.kind,
                backend=context.backend.name,
                precision=context.precision(job.recipe),
                versions=record.versions | {context.backend.name: context.backend.version},
            )
            fitted = fit_members(job, context, checkpoints, writer)
            predictor, logits = finish(job, context, fitted, linear.result(), writer)
            _write_pictures(predictor, writer.run, logits)
    writer.replace_finished_run()
    return writer.run


def _write_pictures(predictor: Predictor, run: Run, logits: dict[str, np.ndarray]) -> None:
    try:
        draw_curves(run)
        write_report(predictor, run.path / REPORT, logits)
    except Exception as error:  # The run is whole without its pictures.
        notice(f"The run is saved, but its report could not be written: {first_line(error)}")


def train_as_worker(file: ConfigFile, compute: Compute) -> None:
    """Trains the share of a worker that is not the chief, and writes nothing."""
    with file.locating():
        job = prepare(file, compute)
    try:
        with start_context(job, Threads()) as context:
            fit_members(job, context, [None] * job.recipe.folds)
            notice("This worker's share is done. The chief holds the run.")
    except Interrupted:
        raise Interrupted("Stopped. The chief holds the run.") from None


def with_trained_source(file: ConfigFile, compute: Compute) -> ConfigFile:
    """Trains the config that `model.transfer` names first, unless it has a run already."""

    def train_source(source: ConfigFile) -> Run:
        return train(source, None, compute.device, compute.backend, compute.gpus)

    def fingerprint_of(source: ConfigFile) -> dict[str, str]:
        with source.locating(), gathering_notices():
            return prepare(source, compute).dataset.fingerprint()

    return with_source_run(file, train_source, fingerprint_of)
