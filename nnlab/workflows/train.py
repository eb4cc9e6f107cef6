"""`nnlab train`: from a config to a finished run folder."""

import importlib.metadata
import platform
import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nnlab import __version__
from nnlab.backend.distributed.cluster import find_cluster
from nnlab.backend.runtime import DeviceChoice, Threads
from nnlab.config.file import ConfigFile, to_yaml
from nnlab.config.recipe import Recipe
from nnlab.console import notice
from nnlab.errors import Failure, Interrupted, counted
from nnlab.preprocessing.heads.base import headline
from nnlab.report.painter import Painter
from nnlab.runs import folder
from nnlab.runs.checkpoint import TrainState
from nnlab.runs.folder import Run
from nnlab.runs.record import Record
from nnlab.runs.writer import RunWriter, check_is_free, create_run, writing_run
from nnlab.training.fitting import fitting
from nnlab.training.job import Job, prepare
from nnlab.training.saving import save_model
from nnlab.training.stage_runs import Fitted
from nnlab.training.stages import threads_for
from nnlab.training.threshold import choose_threshold
from nnlab.training.transfer import with_source_run
from nnlab.workflows.report import write_report
from nnlab.workflows.trained import Predictor


def _first_record(job: Job, config_text: str, threads: Threads) -> Record:
    preprocessor = job.dataset.preprocessor
    return Record(
        name=job.file.name,
        params=job.plan.params,
        backbone=job.backbone and job.backbone.as_record(),
        examples={part: len(examples) for part, examples in job.dataset.splits.items()},
        class_names=job.head.class_names,
        preprocessing=preprocessor,
        data_fingerprint=job.dataset.fingerprint(),
        shards=threads.shards,
        threads_per_operation=threads.per_operation,
        versions={"nnlab": __version__, "python": platform.python_version()}
        | {name: importlib.metadata.version(name) for name in ("keras", "numpy")},
        settings_checksum=folder.settings_checksum(config_text),
    )


def with_trained_source(file: ConfigFile, device: DeviceChoice) -> ConfigFile:
    with file.locating():
        return with_source_run(file, lambda source: train(source, device=device))


def train(file: ConfigFile, out: Path | None = None, device: DeviceChoice = "auto") -> Run:
    started = time.perf_counter()
    if out:
        check_is_free(out)
    job = prepare(with_trained_source(file, device))
    threads = threads_for(job.stages[-1], len(job.dataset.train))
    if device == "gpu" and not find_cluster():  # So that a missing GPU leaves no folder behind.
        from nnlab.backend.backends import select_device

        select_device(device, threads)
    config_text = to_yaml(job.file.config)
    path = create_run(out, config_text, _first_record(job, config_text, threads))
    with writing_run(path) as (run, writer):
        return carry_out(job, run, writer, device, started)


def carry_out(job: Job, run: Run, writer: RunWriter, device: DeviceChoice, started: float) -> Run:
    """Trains from the run's checkpoint, or from the start if it has none, and finishes the folder."""
    try:
        with closing(Painter()) as painter:
            _train_and_save(job, run, writer, device, started, painter)
    except (Interrupted, KeyboardInterrupt, Failure) as error:
        has_failed = isinstance(error, Failure)
        if writer.record.status != "finished":
            with suppress(Failure):
                seconds = run.record.seconds + time.perf_counter() - started
                writer.update(status="failed" if has_failed else "interrupted", seconds=seconds)
        if has_failed:
            raise
        state = ", and saved" if (run.path / folder.CHECKPOINT).exists() else " before the first step"
        raise Interrupted(f"Stopped{state}. To go on:\n  {run.command('resume')}") from None
    return Run(run.path, job.file, writer.record)


def _train_and_save(
    job: Job, run: Run, writer: RunWriter, device: DeviceChoice, started: float, painter: Painter
) -> None:
    checkpoint, threads = run.checkpoint(), Threads(run.record.shards, run.record.threads_per_operation)
    sizes = ", ".join(f"{count:,} {part}" for part, count in run.record.examples.items())
    notice(f"{run.path}: {counted(job.plan.params, 'parameter')}; examples: {sizes}")
    with fitting(job, threads, device, checkpoint, writer) as fitted:
        predictor = Predictor(
            job.file, job.dataset.preprocessor, job.plan, job.head, device, run, fitted.network, job.dataset
        )
        model_files, outcome = _write_results(predictor, fitted, writer, painter)
        writer.finish(model_files, **outcome, seconds=run.record.seconds + time.perf_counter() - started)


def _say_what_is_kept(state: TrainState, recipe: Recipe) -> None:
    ending = "Keeping"
    if state.fine_tuned_after:
        has_helped = state.best_epoch > state.fine_tuned_after
        ending = f"Fine-tuning {'improved' if has_helped else 'did not improve'} validation; keeping"
    elif state.has_stalled(recipe.early_stopping):
        ending = f"Stopped early after epoch {len(state.history)}; keeping"
    notice(f"{ending} the weights of epoch {state.best_epoch}, the best on validation.")


def _held_out_logits(predictor: Predictor, fitted: Fitted) -> dict[str, np.ndarray]:
    if fitted.head_inputs is not predictor.dataset:  # The frozen layers' outputs are at hand.
        predictor = replace(predictor, plan=fitted.head.plan, loaded_network=fitted.head, onnx_copy=None)
    return {part: predictor.logits(examples) for part, examples in fitted.head_inputs.splits.items() if part != "train"}


def _write_results(
    predictor: Predictor, fitted: Fitted, writer: RunWriter, painter: Painter
) -> tuple[list[str], dict[str, Any]]:
    state, recipe, parts = fitted.state, predictor.file.config.train, predictor.dataset.splits
    history, best_epoch = state.history, state.best_epoch if recipe.keeps_best else None
    if best_epoch:
        _say_what_is_kept(state, recipe)
    painter.begin(writer.path / folder.CURVES, writer.record.name, history, best_epoch)
    model_files, logits = save_model(predictor), _held_out_logits(predictor, fitted)
    if recipe.threshold:
        outputs, preprocessor = predictor.outputs(logits["validation"]), predictor.preprocessor
        threshold = choose_threshold(recipe.threshold, preprocessor.target, outputs, parts["validation"].y)
        predictor.preprocessor = preprocessor.with_threshold(threshold)
        predictor.head = replace(predictor.head, target=predictor.preprocessor.target)
    outcome: dict[str, Any] = {
        "epochs": len(history),
        "best_epoch": best_epoch,
        "fine_tuned_after": state.fine_tuned_after or None,
        "preprocessing": predictor.preprocessor,
        "metrics": {part: headline(predictor.measure(logits[part], parts[part])) for part in logits},
    }
    write_report(predictor, writer.record.model_copy(update=outcome), history, logits, writer.path / folder.REPORT)
    painter.wait()
    return model_files, outcome
