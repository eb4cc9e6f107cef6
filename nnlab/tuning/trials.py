"""Trials train variants of one config in one process, on one load of the data, and never use the test set."""

from collections.abc import Callable

import numpy as np

from nnlab.backend import load_backend
from nnlab.compute import Compute
from nnlab.config.file import ConfigFile
from nnlab.config.sections import data_of
from nnlab.console import gathering_notices
from nnlab.data.splits import TooFewExamples
from nnlab.errors import InputError
from nnlab.runs.checkpoint import Epoch, monitored_value
from nnlab.training.backbone import pretrained_layer
from nnlab.training.fit import fit
from nnlab.training.job import Job, prepare
from nnlab.training.loop import Callbacks
from nnlab.training.stages import threads_for


def _what_shapes_the_data(file: ConfigFile) -> object:
    model = file.config.model
    first = model.layers[0]
    ends = (type(first), first.vocabulary_size, first.sparse_features, model.layers[-1].output_activation)
    return file.config.data, model.input, model.transfer, pretrained_layer(file), ends


def _loaded(file: ConfigFile, compute: Compute) -> Job:
    """Prepares a job that has validation data, even where the config holds none out."""
    with file.locating():
        try:
            return prepare(file, compute, must_validate=True)
        except TooFewExamples:
            problem = "has too few examples to hold some out, and trials are judged on those."
            raise InputError(f"{data_of(file.config).source} {problem}") from None


class Trials:
    def __init__(self, file: ConfigFile, compute: Compute) -> None:
        self.job = _loaded(file, compute)
        self._rule = file.config.train.early_stopping
        self.monitor = self._rule.monitor if self._rule else "loss"
        threads = threads_for(self.job.stages[-1], len(self.job.dataset.train))
        self._context = load_backend(compute.backend).start_alone(compute, threads)

    def monitored(self, epoch: Epoch) -> float:
        return monitored_value(epoch, self._rule)

    def _job_for(self, file: ConfigFile) -> Job:
        if _what_shapes_the_data(file) == _what_shapes_the_data(self.job.file):
            return self.job.with_config(file)
        job = _loaded(file, self.job.compute)
        ours, first = (one.dataset.of_member(0).splits["validation"].rows for one in (job, self.job))
        if not np.array_equal(ours, first):
            raise InputError("These settings change the validation set, so their score cannot be compared.")
        return job

    def run(self, file: ConfigFile, watch: Callable[[float, Epoch], None]) -> Epoch:
        """Trains one variant. After each epoch `watch` gets the share done and the result, and may raise to end it."""
        with gathering_notices():
            job = self._job_for(file)
            result = Epoch()
            total = sum(stage.recipe.epochs for stage in job.stages)

            def on_epoch(epoch: Epoch) -> None:
                nonlocal result
                kept = min(result, epoch, key=self.monitored) if result and job.recipe.keeps_best else epoch
                result = kept | {"epoch": epoch["epoch"]}
                watch(epoch["epoch"] / total, result)

            try:
                with self._context.training(job.recipe.batch_size):
                    fit(job, self._context, None, Callbacks(on_epoch=on_epoch))
            finally:
                self._context.backend.forget_networks()
        return result
