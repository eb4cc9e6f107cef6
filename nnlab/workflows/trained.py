"""A run, opened for use: what evaluate, predict and the others share."""

import glob
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nnlab.backend import runtime
from nnlab.backend.runtime import DeviceChoice
from nnlab.backend.step.stepper import inference_batch_size, score_in_batches
from nnlab.config.file import BUNDLED, ConfigFile, configs_in, data_from_options, load_config
from nnlab.config.sections import Data, Task
from nnlab.console import notice
from nnlab.data.builtin.catalogue import BUILT_IN
from nnlab.data.dataset import Dataset, data_of, load_dataset
from nnlab.data.readers.request import ReadRequest
from nnlab.errors import Failure, InputError
from nnlab.files import reading
from nnlab.model.layers.base import STEP_ACTIVATIONS
from nnlab.model.plan import Plan, make_plan, walk
from nnlab.preprocessing.encoders.arrays import ArrayEncoder
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.heads.base import Head, Metrics
from nnlab.preprocessing.heads.target import Target
from nnlab.preprocessing.preprocessor import Preprocessor
from nnlab.runs.folder import ONNX_MODEL, Run, latest_runs, open_run
from nnlab.training.job import check_memory
from nnlab.workflows.summary import work_out

if TYPE_CHECKING:
    from nnlab.backend.network import Network


def check_unchanged(run: Run, dataset: Dataset) -> None:
    found, recorded = dataset.fingerprint(), run.record.data_fingerprint
    if changed := [part for part in found | recorded if found.get(part) != recorded.get(part)]:
        raise InputError(
            f"The data has changed since {run.path} was trained: the fingerprint of its {' and '.join(changed)} "
            f"examples from {data_of(run.file.config).source} differs. Restore the data, or train afresh: "
            f"{run.command('train')}"
        )


@dataclass
class Predictor:
    """A model that is ready for use. Its data and its Keras network are loaded only if they are needed."""

    file: ConfigFile
    preprocessor: Preprocessor
    plan: Plan
    head: Head
    device: DeviceChoice
    run: Run | None = None
    """None for a config, whose weights are its own or fresh ones."""
    loaded_network: "Network | None" = None
    loaded_dataset: Dataset | None = None
    onnx_copy: bytes | None = None

    @property
    def name(self) -> str:
        return str(self.run.path) if self.run else self.file.name

    def request(self, labelled: bool, reading: Mapping[str, Any] | None = None) -> ReadRequest:
        """For reading new data in this model's form. `reading` holds `data` settings, such as skip_bad."""
        data = self.file.with_absolute_paths(BUILT_IN).config.data or Data(source=self.name)
        kept = data.model_dump(include={"source", "target", "task", "classes", "ignore", "columns", "images"})
        given = {key: value for key, value in (reading or {}).items() if value}
        return ReadRequest(data_from_options(kept | given), self.preprocessor.inputs, labelled=labelled)

    @property
    def dataset(self) -> Dataset:
        """The model's own data, split as in training."""
        if self.loaded_dataset is None:
            with self.file.locating():
                dataset = load_dataset(self.file.with_absolute_paths(BUILT_IN).config, self.preprocessor)
            if self.run:
                check_unchanged(self.run, dataset)
            self.loaded_dataset = dataset
        return self.loaded_dataset

    def test_set(self) -> Examples:
        if (self.run and "test" not in self.run.record.examples) or self.dataset.test is None:
            raise InputError(f"{self.name} has no test set. Name the data to use instead.")
        return self.dataset.test

    @property
    def network(self) -> "Network":
        if self.loaded_network is None:
            saved = self.run.weights() if self.run else None
            from nnlab.backend.backends import select_device
            from nnlab.backend.network import build_network, fill_variables

            select_device(self.device, runtime.Threads(shards=runtime.thread_budget()))
            network = build_network(self.plan, self.file.config.train.seed, self.preprocessor.scaling, self.head)
            if saved:
                with reading(saved[1], "this run's weights"):
                    fill_variables(network.variables(), saved[0])
            self.loaded_network = network
        return self.loaded_network

    @cached_property
    def _score(self) -> Callable[[np.ndarray], np.ndarray]:
        if self.onnx_copy:
            from nnlab.model.onnx.runtime import onnx_function

            with reading(f"{self.name}/{ONNX_MODEL}", "an ONNX model"):
                return onnx_function(self.onnx_copy)
        network = self.network
        from nnlab.backend.backends import scorer

        return scorer(network)

    def logits(self, examples: Examples) -> np.ndarray:
        logits = score_in_batches(self._score, examples, inference_batch_size(self.plan), runtime.thread_budget())
        if len(overflowed := np.flatnonzero(~np.isfinite(logits).all(axis=1))):
            name = examples.name_of(int(examples.rows[overflowed[0]]))
            raise Failure(f"The model's output for {name} is not a finite number. Its values may be far too large.")
        return logits.astype(np.float64)

    def outputs(self, logits: np.ndarray) -> np.ndarray:
        return np.asarray(self.head.outputs(logits))

    def measure(self, logits: np.ndarray, examples: Examples) -> Metrics:
        return self.head.metrics(logits, examples.y)


def _from_run(path: Path, device: DeviceChoice) -> Predictor:
    run = open_run(path)
    run.check_files()
    config, preprocessor = run.file.config, run.record.preprocessing
    with run.file.locating():
        plan = make_plan(config.model.layers, preprocessor.model_shape)
        head = preprocessor.head_for(plan, config.train, "the run")
    if not run.is_finished:
        notice(f"{run.path} is unfinished; using its best weights so far. To finish it: {run.command('resume')}")
    has_copy = ONNX_MODEL in run.record.checksums and device != "gpu"
    copy = (run.path / ONNX_MODEL).read_bytes() if has_copy else None
    return Predictor(run.file, preprocessor, plan, head, device, run, onnx_copy=copy)


def _encoding_without_data(plan: Plan, loss: str | None) -> Preprocessor:
    """Inputs are taken as they are, and the last layer tells the task."""
    units, last = plan.output_shape[-1], plan.nodes[-1].layer.output_activation
    task: Task = "regression"
    if last in ("softmax", "sigmoid", *STEP_ACTIVATIONS) or "entropy" in (loss or ""):
        task = "classification" if units == 1 or last in ("softmax", "linear") else "multilabel"
    count = max(units, 2) if task == "classification" else units
    names = tuple(f"y{index}" if task == "regression" else str(index) for index in range(count))
    target = Target(task=task, names=names, prior=(1 / count,) * count)
    return Preprocessor(inputs=ArrayEncoder(shape=plan.input_shape), model_shape=plan.input_shape, target=target)


def from_config(file: ConfigFile, device: DeviceChoice = "auto") -> Predictor:
    """The network as it is before any training."""
    summary = work_out(file)
    config = file.with_absolute_paths(BUILT_IN).config
    with file.locating():
        check_memory(summary)
        dataset = load_dataset(config) if config.data else None
        preprocessor = dataset.preprocessor if dataset else _encoding_without_data(summary.plan, config.train.loss)
        head = preprocessor.head_for(summary.plan, config.train, "the data")
    return Predictor(file, preprocessor, summary.plan, head, device, loaded_dataset=dataset)


def names_config(name: str | Path) -> bool:
    return Path(name).is_file() or (
        not Path(name).exists() and str(name) in (path.stem for path in configs_in(BUNDLED))
    )


def open_trained(name: str | Path, device: DeviceChoice = "auto") -> Predictor:
    """A run folder; or a config that sets all of its weights."""
    if not names_config(name):
        return _from_run(Path(name), device)
    if Path(name).suffix.lower() not in ("", ".yaml", ".yml"):
        raise InputError(f"{name} is a file, but the first argument is the run folder, such as runs/fashion_cnn-1.")
    file = load_config(name)
    if any(node.stats.params and not node.layer.has_hand_set_weights for node in walk(work_out(file).plan.nodes)):
        runs = latest_runs(f"{glob.escape(file.name)}-*")
        advice = (
            f"Name a run of it, such as {runs[0]}." if runs else f"Train it first: nnlab train {shlex.quote(str(name))}"
        )
        raise InputError(f"{name} is a config that does not set all of its weights. {advice}")
    return from_config(file, device)
