"""A run, opened for use: what evaluate, predict and the others share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from nnlab.config.file import ConfigFile, data_from_options
from nnlab.console import notice
from nnlab.data.catalogue import BUILT_IN
from nnlab.data.dataset import Dataset, data_of, load_dataset
from nnlab.data.examples import Examples
from nnlab.data.raw import Request
from nnlab.encoding import Encoding
from nnlab.engine import runtime
from nnlab.engine.runtime import DeviceChoice
from nnlab.engine.stepper import inference_batch_size, score_in_batches
from nnlab.errors import Failure, InputError
from nnlab.files import reading
from nnlab.layers.plan import Plan, make_plan
from nnlab.objective import Objective, choose_objective
from nnlab.runs.folder import Run, open_run


def check_unchanged(run: Run, dataset: Dataset) -> None:
    found, recorded = dataset.fingerprint(), run.record.data_fingerprint
    if changed := [part for part in found | recorded if found.get(part) != recorded.get(part)]:
        raise InputError(
            f"The data has changed since {run.path} was trained: the fingerprint of its {' and '.join(changed)} "
            f"examples from {data_of(run.file.config).source} differs. Restore the data, or train afresh: "
            f"{run.command('train')}"
        )


@dataclass(frozen=True)
class Trained:
    run: Run
    plan: Plan
    objective: Objective
    device: DeviceChoice

    @property
    def file(self) -> ConfigFile:
        return self.run.file

    @property
    def encoding(self) -> Encoding:
        return self.run.record.preprocessing

    def request(self, labelled: bool, reading: Mapping[str, Any] | None = None) -> Request:
        """For reading new data in this run's form. `reading` holds `data` settings, such as skip_bad."""
        kept = data_of(self.file.with_absolute_paths(BUILT_IN).config).model_dump(
            include={"source", "target", "task", "ignore", "columns", "images"}
        )
        given = {key: value for key, value in (reading or {}).items() if value}
        return Request(data_from_options(kept | given), self.encoding.inputs, labelled=labelled)

    @cached_property
    def dataset(self) -> Dataset:
        """The run's own data, split as in training."""
        with self.file.locating():
            dataset = load_dataset(self.file.with_absolute_paths(BUILT_IN).config, self.encoding)
        check_unchanged(self.run, dataset)
        return dataset

    def test_set(self) -> Examples:
        if "test" not in self.run.record.examples or self.dataset.test is None:
            raise InputError(f"{self.run.path} was trained with no test set. Name the data to use instead.")
        return self.dataset.test

    @cached_property
    def _score(self) -> Callable[[np.ndarray], np.ndarray]:
        weights, source = self.run.weights()
        from nnlab.engine.devices import select_device
        from nnlab.engine.network import build_network, fill_variables
        from nnlab.engine.tf_stepper import graph_scorer

        select_device(self.device, runtime.Threads(shards=runtime.thread_budget()))
        network = build_network(self.plan, 0, self.encoding, self.objective)
        with reading(source, "this run's weights"):
            fill_variables(network.variables(), weights)
        return graph_scorer(network)

    def scores(self, examples: Examples) -> np.ndarray:
        scores = score_in_batches(self._score, examples, inference_batch_size(self.plan), runtime.thread_budget())
        if len(overflowed := np.flatnonzero(~np.isfinite(scores).all(axis=1))):
            name = examples.name_of(int(examples.rows[overflowed[0]]))
            raise Failure(f"The model's output for {name} is not a finite number. Its values may be far too large.")
        return scores


def open_trained(name: str | Path, device: DeviceChoice = "auto") -> Trained:
    run = open_run(name)
    run.check_files()
    config, encoding = run.file.config, run.record.preprocessing
    with run.file.locating():
        plan = make_plan(config.model.layers, encoding.model_shape)
        objective = choose_objective(plan, config.train, encoding.target.task, encoding.target.names, "the run")
    if not run.is_finished:
        notice(f"{run.path} is unfinished; using its best weights so far. To finish it: {run.command('resume')}")
    return Trained(run, plan, objective, device)
