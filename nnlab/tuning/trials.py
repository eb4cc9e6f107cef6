"""Trains variants of one config in one process, on one load of the data, and never scores the test set."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nnlab.backend.runtime import DeviceChoice
from nnlab.config.file import ConfigFile
from nnlab.config.recipe import EarlyStopping
from nnlab.console import gathering_notices
from nnlab.data.dataset import data_of
from nnlab.data.splits import TooFewExamples
from nnlab.errors import InputError
from nnlab.runs.checkpoint import Epoch, monitored_value
from nnlab.training.backbone import pretrained_layer
from nnlab.training.job import Job, job_on, prepare
from nnlab.training.stage_runs import Site, run_stages
from nnlab.training.stages import threads_for


def _what_shapes_the_data(file: ConfigFile) -> object:
    model = file.config.model
    ends = (type(model.layers[0]), model.layers[-1].output_activation)
    return file.config.data, model.input, model.transfer, pretrained_layer(file), ends


def _loaded(file: ConfigFile) -> Job:
    """With validation data, even where the config holds none out."""
    with file.locating():
        data, recipe = data_of(file.config), file.config.train
    validated = recipe.model_copy(update={"early_stopping": recipe.early_stopping or EarlyStopping()})
    try:
        job = prepare(
            file.changed(data=data.model_copy(update={"validation": data.validation or None}), train=validated)
        )
    except InputError as error:
        if not isinstance(error.__context__, TooFewExamples):
            raise
        raise InputError(
            f"{data.source} has too few examples to hold some out, and trials are judged on those."
        ) from None
    return replace(job, file=file.changed(model=job.file.config.model))


class Trials:
    def __init__(self, file: ConfigFile, device: DeviceChoice) -> None:
        self.job, self._rule = _loaded(file), file.config.train.early_stopping
        self.monitor = self._rule.monitor if self._rule else "loss"
        from nnlab.backend.backends import select_device

        threads = threads_for(self.job.stages[-1], len(self.job.dataset.train))
        self._site = Site(select_device(device, threads), threads)

    def monitored(self, epoch: Epoch) -> float:
        return monitored_value(epoch, self._rule)

    def _job_for(self, file: ConfigFile) -> Job:
        loaded = self.job
        if _what_shapes_the_data(file) != _what_shapes_the_data(loaded.file):
            file = (loaded := _loaded(file)).file
            if not np.array_equal(loaded.dataset.splits["validation"].rows, self.job.dataset.splits["validation"].rows):
                raise InputError("These settings change which examples validate.")
        return replace(job_on(file, loaded.dataset), first_weights=loaded.first_weights)

    def run(self, file: ConfigFile, watch: Callable[[float, Epoch], None]) -> Epoch:
        """`watch` gets each share of the trial done, with its result so far, and may raise to end it."""
        from nnlab.backend.backends import explaining_out_of_memory
        from nnlab.backend.network import forget_networks

        with gathering_notices():
            job, result = self._job_for(file), Epoch()
            total = sum(stage.recipe.epochs for stage in job.stages)

            def on_epoch(epoch: Epoch) -> None:
                nonlocal result
                kept = min(result, epoch, key=self.monitored) if result and job.recipe.keeps_best else epoch
                result = kept | {"epoch": epoch["epoch"]}
                watch(epoch["epoch"] / total, result)

            try:
                with explaining_out_of_memory(job.recipe.batch_size):
                    run_stages(job, None, replace(self._site, on_epoch=on_epoch))
            finally:
                forget_networks()
        return result
