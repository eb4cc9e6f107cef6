"""Trains variants of one config in one process, on one load of the data, and never looks at the test set."""

import math
from collections.abc import Callable
from dataclasses import replace

from nnlab.config.file import ConfigFile
from nnlab.config.recipe import EarlyStopping
from nnlab.console import gathering_notices
from nnlab.data.dataset import data_of
from nnlab.engine.runtime import DeviceChoice
from nnlab.runs.checkpoint import Epoch
from nnlab.workflows.backbone import pretrained_layer
from nnlab.workflows.job import Job, job_on, prepare
from nnlab.workflows.stage_runs import Site, run_stages
from nnlab.workflows.stages import threads_for


def _what_shapes_the_data(file: ConfigFile) -> object:
    model = file.config.model
    ends = (model.layers[0].type, model.layers[-1].output_activation)
    return file.config.data, model.input, model.transfer, pretrained_layer(file), ends


def _loaded(file: ConfigFile) -> Job:
    """With validation data, even where the config holds none out, and without the test set."""
    with file.locating():
        data, recipe = data_of(file.config), file.config.train
    validated = recipe.model_copy(update={"early_stopping": recipe.early_stopping or EarlyStopping()})
    job = prepare(file.changed(data=data.model_copy(update={"validation": data.validation or None}), train=validated))
    return replace(job, file=file.changed(model=job.file.config.model), dataset=replace(job.dataset, test=None))


class Trials:
    def __init__(self, file: ConfigFile, device: DeviceChoice) -> None:
        self.job = _loaded(file)
        stopping = file.config.train.early_stopping
        self.monitor = stopping.monitor if stopping else "loss"
        from nnlab.engine.backends import select_device

        threads = threads_for(self.job.stages[-1], len(self.job.dataset.train))
        self._site = Site(select_device(device, threads), threads)

    def fault(self, epoch: Epoch) -> float:
        """Lower is better."""
        return epoch["val_loss"] if self.monitor == "loss" else 1 - epoch["val_accuracy"]

    def run(self, file: ConfigFile, watch: Callable[[float, Epoch], None]) -> Epoch:
        """`watch` gets each share of the trial done, with its result so far, and may raise to end it."""
        from nnlab.engine.backends import explaining_out_of_memory, forget_networks

        with gathering_notices():
            is_at_hand = _what_shapes_the_data(file) == _what_shapes_the_data(self.job.file)
            loaded = self.job if is_at_hand else _loaded(file)
            job = replace(
                job_on(file if is_at_hand else loaded.file, loaded.dataset), first_weights=loaded.first_weights
            )
            total, result = sum(stage.recipe.epochs for stage in job.stages), {"val_loss": math.inf}

            def on_epoch(epoch: Epoch) -> None:
                nonlocal result
                is_first = "epoch" not in result
                result = epoch if is_first or not job.recipe.keeps_best else min(result, epoch, key=self.fault)
                watch(epoch["epoch"] / total, result)

            try:
                with explaining_out_of_memory(job.recipe.batch_size):
                    run_stages(job, None, replace(self._site, on_epoch=on_epoch))
            finally:
                forget_networks()
        return result
