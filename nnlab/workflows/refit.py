"""`nnlab refit` trains a run's settled recipe on all of its rows."""

import statistics
from dataclasses import replace
from pathlib import Path

from nnlab.compute import BackendName, DeviceChoice
from nnlab.config.file import ConfigFile, as_document, without_expectations
from nnlab.config.recipe import Recipe
from nnlab.config.sections import Model, data_of
from nnlab.errors import InputError
from nnlab.preprocessing.raw import SplitRule
from nnlab.runs.folder import Run, open_run
from nnlab.workflows.train import train


def _settled_recipe(run: Run) -> Recipe:
    """Validation chose how long to train. That choice is kept where nothing is left to validate on."""
    recipe, record = run.file.config.train, run.record
    if record.members and not (record.split and record.split.is_by_time):
        return recipe  # The folds now cover all the rows.
    epochs, fine_tune = statistics.median_high(record.members or [record.best_epoch or record.epochs]), None
    if recipe.fine_tune and record.fine_tuned_after and epochs > record.fine_tuned_after:
        fine_tune = recipe.fine_tune.model_copy(update={"epochs": epochs - record.fine_tuned_after})
        epochs = record.fine_tuned_after
    return recipe.model_copy(
        update={"epochs": epochs, "fine_tune": fine_tune, "early_stopping": None, "threshold": None}
    )


def refit_config(run: Run) -> ConfigFile:
    if not run.is_finished:
        raise InputError(
            f"{run.path} is unfinished, so it cannot be refitted yet. To finish it: {run.command('resume')}"
        )
    if not run.record.metrics or run.record.estimate:
        raise InputError(f"{run.path} holds no examples out, so it has trained on all of them already.")
    config, kinds = run.file.config, run.record.preprocessing.inputs.column_kinds
    data, model = data_of(config).model_copy(update={"all_rows": True, "limit": None}), config.model
    if kinds:  # The table is read as its parent read it, and nothing is looked for again.
        rule = SplitRule(time=data.time_columns, group=data.group_column, forecast=data.forecast)
        data = data.model_copy(update={"columns": data.columns | kinds} | rule.as_settings())
        # A category that only the held-out rows have widens the input, and so changes the counts.
        model = Model.model_validate(without_expectations(as_document(config)["model"]) | {"input": None})
    file = run.file.changed(data=data, model=model, train=_settled_recipe(run))
    return replace(file, given_name=f"{run.record.name}-refit")


def refit(
    path: Path,
    out: Path | None = None,
    device: DeviceChoice = "auto",
    backend: BackendName | None = None,
    gpus: int = 1,
) -> Run:
    parent = open_run(path)
    return train(refit_config(parent), out, device, backend, gpus, parent)
