"""A job is a config whose data, arithmetic and loss have all been checked, before Keras has loaded."""

import hashlib
import importlib.metadata
import platform
from dataclasses import dataclass, field, replace
from pathlib import Path

from nnlab import __version__
from nnlab.backend import preload_backend
from nnlab.compute import Compute, Threads
from nnlab.config.expectations import plan_for, wrong_expectations
from nnlab.config.file import ConfigFile
from nnlab.config.recipe import Recipe
from nnlab.config.sections import data_of
from nnlab.data.builtin.catalogue import BUILT_IN
from nnlab.data.dataset import Dataset, Earlier, load_dataset
from nnlab.errors import Failure
from nnlab.model.ensemble import shared_count
from nnlab.model.layers.base import Shape
from nnlab.model.plan import Plan
from nnlab.preprocessing.heads.base import Head
from nnlab.preprocessing.heads.target import Threshold
from nnlab.runs.checkpoint import Weights
from nnlab.runs.folder import settings_checksum
from nnlab.runs.record import Record
from nnlab.training.backbone import Backbone, fetch_backbone, with_architecture
from nnlab.training.checks import check_embeddings, check_memory, check_output, check_trainable, stated_shape
from nnlab.training.stages import Stage, stages_of, threads_for
from nnlab.training.transfer import as_lender, lower_weights, source_run

_LARGE_FILE_BYTES = 100_000_000


@dataclass(frozen=True)
class Job:
    file: ConfigFile
    compute: Compute
    stages: list[Stage]
    dataset: Dataset
    head: Head
    first_weights: Weights = field(default_factory=dict)
    """These come from another run, or from a published network."""
    backbone: Backbone | None = None

    @property
    def plan(self) -> Plan:
        return self.stages[0].plan

    @property
    def recipe(self) -> Recipe:
        return self.file.config.train

    @property
    def shared_layers(self) -> int:
        return shared_count(self.plan, self.recipe.fine_tuned_blocks)

    @property
    def threads(self) -> Threads:
        members = 1 if self.recipe.fine_tune else self.recipe.folds
        return threads_for(self.stages[-1], len(self.dataset.train), members)

    def with_config(self, file: ConfigFile) -> "Job":
        """Returns the job of another network or recipe, on the same data and first weights."""
        file = file.changed(model=self.dataset.preprocessor.inputs.settled(file.config.model))
        file, stages = _plan_stages(file, self.dataset.preprocessor.model_shape)
        return replace(self, file=file, stages=stages, head=_checked_head(file, stages, self.dataset))

    def with_threshold(self, threshold: Threshold | None) -> "Job":
        preprocessor = self.dataset.preprocessor.with_threshold(threshold)
        dataset = replace(self.dataset, preprocessor=preprocessor)
        return replace(self, dataset=dataset, head=replace(self.head, target=preprocessor.target))

    def new_record(self, config_text: str) -> Record:
        threads = self.threads
        versions = {name: importlib.metadata.version(name) for name in ("keras", "numpy")}
        return Record(
            name=self.file.name,
            params=self.plan.params,
            backbone=self.backbone and self.backbone.as_record(),
            examples={split: len(examples) for split, examples in self.dataset.splits.items()},
            split=self.dataset.rule,
            class_names=self.head.class_names,
            preprocessing=self.dataset.preprocessor,
            data_fingerprint=self.dataset.fingerprint(),
            shards=threads.shards,
            threads_per_operation=threads.per_operation,
            versions={"nnlab": __version__, "python": platform.python_version()} | versions,
            settings_checksum=settings_checksum(config_text),
        )

    def checksums(self) -> dict[str, str]:
        """Workers compare these. Their paths may differ, but nothing else may."""
        model = self.file.config.model.model_dump(exclude={"transfer": True, "layers": {0: {"backbone"}}})
        described = {"config": [model, self.recipe.model_dump()], "data": self.dataset.fingerprint()}
        return {name: hashlib.sha256(repr(value).encode()).hexdigest() for name, value in described.items()}


def _plan_stages(file: ConfigFile, input_shape: Shape) -> tuple[ConfigFile, list[Stage]]:
    file, plan = plan_for(file, input_shape)
    if wrong := wrong_expectations(file, plan):
        raise Failure("\n".join([*wrong, "Not training until the hand calculations agree."]))
    check_output(plan, file.config)
    check_trainable(plan, file.config.train)
    return file, stages_of(plan, file.config.train)


def _checked_head(file: ConfigFile, stages: list[Stage], dataset: Dataset) -> Head:
    """Returns the head, after making the checks that need the data."""
    plan, source = stages[0].plan, data_of(file.config).source
    head = dataset.preprocessor.head_for(plan, file.config.train, source, dataset.hint_for_units)
    check_memory(file, plan, len(dataset.train))
    check_embeddings(plan, dataset.preprocessor.inputs.vocabulary_sizes)
    for stage in stages:
        if not stage.repeats_its_inputs:
            complaint = f"this is for images, and {source} holds none. Remove it."
            dataset.preprocessor.inputs.require_images((*stage.key, "augment"), complaint)
    return head


def _is_large_file(source: str) -> bool:
    try:
        return Path(source).stat().st_size > _LARGE_FILE_BYTES
    except (OSError, ValueError):  # Reading the data will say what is wrong.
        return False


def prepare(
    file: ConfigFile,
    compute: Compute,
    known: Earlier | None = None,
    is_fresh: bool = True,
    must_validate: bool = False,
) -> Job:
    """Works out the plan, the stages and the splits, each once. Call it within `file.locating()`.

    A resumed run passes what is `known` of it. If it has a checkpoint it is not fresh, and needs no first weights.
    """
    data_of(file.config)
    file, stages = with_architecture(file), list[Stage]()
    if shape := stated_shape(file.config):
        # A wrong count or shape is told before anything is downloaded or read.
        file, stages = _plan_stages(file, shape)
    source = source_run(file) if is_fresh else None
    file, backbone = fetch_backbone(file) if is_fresh and not source else (file, None)
    located = file.with_absolute_paths(BUILT_IN).config
    # Reading a large file takes several times its size, so Keras loads only once that is free again.
    if not _is_large_file(data_of(located).source):
        preload_backend(compute.backend)

    lender = as_lender(source) if source and not known else None
    dataset = load_dataset(located, known, lender, must_validate)
    if dataset.rule and not known:  # The run's config then says what was found, and nothing is looked for again.
        file = file.changed(data=data_of(file.config).model_copy(update=dataset.rule.as_settings()))
    model = dataset.preprocessor.inputs.settled(file.config.model)
    if backbone or not stages or model != file.config.model:  # Fetching a backbone pins its layer, so the plan changes.
        file = file.changed(model=model)
        file, stages = _plan_stages(file, dataset.preprocessor.model_shape)
    file = file.with_absolute_paths(BUILT_IN)
    head = _checked_head(file, stages, dataset)

    plan = stages[0].plan
    if backbone:
        dataset = backbone.scaled(dataset, data_of(file.config).source)
        return Job(file, compute, stages, dataset, head, backbone.weights(plan.nodes[0]), backbone)
    return Job(file, compute, stages, dataset, head, lower_weights(source, file, plan) if source else {})
