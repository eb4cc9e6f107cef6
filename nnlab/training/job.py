"""A training job: a config whose data, arithmetic and loss have all been checked, without TensorFlow."""

from dataclasses import dataclass, replace

import numpy as np

from nnlab.backend.runtime import load_framework_meanwhile
from nnlab.config.file import ConfigFile
from nnlab.config.recipe import Recipe
from nnlab.console import byte_size
from nnlab.data.builtin.catalogue import BUILT_IN
from nnlab.data.dataset import Dataset, data_of, load_dataset
from nnlab.errors import Failure, InputError
from nnlab.machine import usable_memory
from nnlab.model.plan import Plan, walk
from nnlab.preprocessing.heads.base import Head
from nnlab.preprocessing.preprocessor import Preprocessor
from nnlab.training.backbone import Backbone, fetch_backbone, with_architecture
from nnlab.training.checks import check_trainable
from nnlab.training.stages import Stage, stages_of
from nnlab.training.transfer import lower_weights, source_run
from nnlab.workflows.summary import Summary, checked_plan, work_out


@dataclass(frozen=True)
class Job:
    file: ConfigFile
    plan: Plan
    dataset: Dataset
    head: Head
    first_weights: dict[str, np.ndarray]
    """Those that come from another run, or from a published network."""
    stages: list[Stage]
    backbone: Backbone | None = None

    @property
    def recipe(self) -> Recipe:
        return self.file.config.train


def _check(summary: Summary) -> None:
    if summary.mismatches:
        raise Failure("\n".join([*summary.mismatches, "Not training until the hand calculations agree."]))
    check_trainable(summary.plan, summary.file.config.train)
    stages_of(summary.plan, summary.file.config.train)


def check_memory(summary: Summary) -> None:
    if summary.training_bytes > (available := usable_memory()):
        largest = max(walk(summary.plan.nodes), key=lambda node: node.stats.params)
        is_batch = summary.plan.training_bytes(1, summary.file.config.train.optimizer.slots) < available
        fix = (
            "Lower train.batch_size"
            if is_batch
            else f"Shrink model.{largest.key} ({largest.stats.params:,} parameters)"
        )
        raise InputError(
            f"{summary.file.origin.path}: training needs about {byte_size(summary.training_bytes)} of memory, and this "
            f"machine has {byte_size(available)}. {fix}."
        )


def _scaled_for(backbone: Backbone, dataset: Dataset, source: str) -> Dataset:
    complaint = f"Pretrained takes images, and {source} holds none."
    images = dataset.preprocessor.inputs.require_images(("model", "layers", 0), complaint)
    preprocessor = dataset.preprocessor.model_copy(update={"scaling": backbone.scaling(images.white)})
    return replace(dataset, preprocessor=preprocessor)


def job_on(file: ConfigFile, dataset: Dataset) -> Job:
    """With fresh weights."""
    preprocessor, recipe, source = dataset.preprocessor, file.config.train, data_of(file.config).source
    summary = checked_plan(file, preprocessor.model_shape, len(dataset.train))
    head = preprocessor.head_for(summary.plan, recipe, source, dataset.stray_class_hint)
    _check(summary)
    check_memory(summary)
    stages = stages_of(summary.plan, recipe)
    for stage, key in zip(stages, (("train", "augment"), ("train", "fine_tune", "augment")), strict=False):
        if not stage.repeats_its_inputs:
            preprocessor.inputs.require_images(key, f"this is for images, and {source} holds none. Remove it.")
    return Job(summary.file, summary.plan, dataset, head, {}, stages)


def prepare(file: ConfigFile, known: Preprocessor | None = None, is_fresh: bool = True) -> Job:
    """`known` is a resumed run's encoding; a run that has a checkpoint is not fresh."""
    with file.locating():
        data = data_of(file.config)
        if not known and (file.config.model.input or data.source in BUILT_IN):
            early = work_out(file)  # A wrong count or shape is told before any data is read.
            _check(early)
            file = early.file
        file = file.with_absolute_paths(BUILT_IN)
        source = source_run(file) if is_fresh else None
        file, backbone = fetch_backbone(file) if is_fresh and not source else (with_architecture(file), None)
        load_framework_meanwhile()
        job = job_on(file, load_dataset(file.config, known, source.record.preprocessing if source else None))
        if backbone:
            dataset = _scaled_for(backbone, job.dataset, data.source)
            return replace(job, dataset=dataset, first_weights=backbone.weights(job.plan.nodes[0]), backbone=backbone)
        if source and (transfer := file.config.model.transfer):
            return replace(job, first_weights=lower_weights(source, job.plan, transfer.layers))
    return job
