"""A predictor is a fitted pipeline. Evaluating, predicting, serving, exporting and the report use only this."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from nnlab.charts import Chart
from nnlab.config.file import ConfigFile, data_from_options
from nnlab.config.sections import Data
from nnlab.data.builtin.catalogue import BUILT_IN
from nnlab.data.dataset import Dataset
from nnlab.data.readers.request import ReadRequest
from nnlab.errors import InputError
from nnlab.files import reading
from nnlab.inference.models import KerasModel, Model, logits_of
from nnlab.inference.predictions import Predictions
from nnlab.model.plan import Plan, make_plan
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.heads.base import Head, Metrics
from nnlab.preprocessing.preprocessor import Preprocessor
from nnlab.runs.folder import Run
from nnlab.scoring.linear import LinearModel
from nnlab.scoring.scores import Scores
from nnlab.scoring.step_intervals import Intervals


@dataclass(frozen=True)
class Predictor:
    preprocessor: Preprocessor
    model: Model
    head: Head
    keras: KerasModel
    """This is the same network, for the work that needs more than its logits."""
    file: ConfigFile
    run: Run | None
    """A config that has not been trained has no run."""
    load_dataset: Callable[[], Dataset]
    load_linear_model: Callable[[], LinearModel | None] = lambda: None
    intervals: Intervals | None = None

    @property
    def name(self) -> str:
        return str(self.run.home) if self.run else self.file.name

    @property
    def plan(self) -> Plan:
        return self.model.plan

    @property
    def member_plan(self) -> Plan:
        """This is the network of the config, of which an ensemble has several."""
        return make_plan(self.file.config.model.layers, self.plan.input_shape)

    @property
    def data_files(self) -> list[str]:
        data = self.file.with_absolute_paths(BUILT_IN).config.data
        return [path for path in (data.source, data.validation, data.test) if isinstance(path, str)] if data else []

    @cached_property
    def dataset(self) -> Dataset:
        """The model's own data is split as it was in training."""
        return self.load_dataset()

    def test_set(self) -> Examples:
        if (self.run and "test" not in self.run.record.examples) or self.dataset.test is None:
            raise InputError(f"{self.name} has no test set. Name the data to use instead.")
        return self.dataset.test

    def request(self, labelled: bool, reading: Mapping[str, Any] | None = None) -> ReadRequest:
        """Returns a request for new data as this model takes it. `reading` holds `data` settings like skip_bad."""
        data = self.file.with_absolute_paths(BUILT_IN).config.data or Data(source=self.name)
        kept = data.model_dump(
            include={"source", "target", "task", "classes", "ignore", "columns", "images", "time", "group", "encoding"}
        )
        kept |= {"forecast": data.forecast}
        kept |= {} if labelled else {"time": ()}
        given = {
            key: str(value) if isinstance(value, Path) else value for key, value in (reading or {}).items() if value
        }
        needs_labels = self.head.has_targets or bool(data.classes)
        return ReadRequest(
            data_from_options(kept | given), self.preprocessor.inputs, labelled=labelled and needs_labels
        )

    def logits(self, examples: Examples) -> np.ndarray:
        return logits_of(self.model, examples)

    def _bounds(self, examples: Examples, outputs: np.ndarray) -> np.ndarray:
        assert self.intervals
        with reading(self.name, "a run whose intervals fit its model"):
            return self.intervals.bounds(self.preprocessor, examples, outputs)

    def predict(self, batches: Sequence[Examples]) -> Predictions:
        outputs = [self.head.outputs(self.logits(examples)) for examples in batches]
        bounds = np.concatenate(list(map(self._bounds, batches, outputs)), axis=1) if self.intervals else None
        return Predictions(self.preprocessor.inputs, self.head, batches, np.concatenate(outputs), bounds)

    def scores(self, examples: Examples, logits: np.ndarray) -> Scores:
        return Scores.of(self.head, logits, examples)

    def charts(self, examples: Examples, outputs: np.ndarray, metrics: Metrics) -> list[Chart]:
        return self.head.charts(outputs, examples.y)

    def in_own_units(self, examples: Examples, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def sharing_targets(self, examples: Examples, is_marked: np.ndarray) -> np.ndarray:
        """Also marks the examples that have a target in common with a marked one."""
        return is_marked

    def evaluate_validation(self, examples: Examples, logits: np.ndarray) -> Metrics:
        """The intervals were fitted to these examples. So was the linear model, if they are an ensemble's folds."""
        are_folds = self.dataset.partition.folds is not None
        linear = (lambda: None) if are_folds else self.load_linear_model
        return replace(self, load_linear_model=linear, intervals=None).evaluate(examples, logits)

    def evaluate(self, examples: Examples, logits: np.ndarray | None = None) -> Metrics:
        """Returns the metrics, with the headline's interval and the linear model's. The `logits` may be at hand."""
        logits = self.logits(examples) if logits is None else logits
        scores, data = self.scores(examples, logits), self.file.config.data
        is_sample = scores.clusters.max() and not (
            data and data.source in BUILT_IN and BUILT_IN[data.source].is_complete
        )
        interval = self.head.interval(self.head.outputs(logits), examples.y, scores.clusters) if is_sample else None
        metrics: Metrics = self.head.metrics(logits, examples.y) | {
            "interval": interval and list(interval),
            "linear": None,
        }
        if self.intervals:
            low, high = self._bounds(examples, self.head.outputs(logits))
            metrics["coverage"] = float(((low <= examples.y) & (examples.y <= high)).mean())
        if linear := self.load_linear_model():
            head, own = self.head.for_linear_model(), linear.logits(self.preprocessor, examples)
            theirs = Scores.of(head, own, examples)
            verdict = scores.against(theirs) if is_sample else None
            found = {key: value for key, value in head.metrics(own, examples.y).items() if key in metrics["baseline"]}
            rule = head.linear.name + (" on the pixels" if self.preprocessor.inputs.image_shape else "")
            metrics["linear"] = {"rule": rule} | found | {"network_is": verdict}
        return metrics
