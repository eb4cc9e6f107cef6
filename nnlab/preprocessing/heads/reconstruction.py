"""An autoencoder's target is its own input, as the network's first layer has scaled it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nnlab.charts import Chart, Series
from nnlab.errors import SettingError
from nnlab.intervals import Interval, margin_of_mean
from nnlab.model.layers.base import Shape
from nnlab.model.plan import Plan
from nnlab.model.scaling import Scaling
from nnlab.preprocessing.encoders.base import Encoder
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.heads import numpy_ops
from nnlab.preprocessing.heads.amounts import OUTPUT_RANGES, AmountHead
from nnlab.preprocessing.heads.base import Metrics
from nnlab.preprocessing.heads.target import Target
from nnlab.preprocessing.raw import Raw


class ReconstructionHead(AmountHead):
    """Its outputs are the reconstructions. A `Reconstructor` answers with their errors."""

    has_targets = False

    @classmethod
    def find_names(cls, raw: Raw, units: int | None = None) -> tuple[str, ...]:
        if raw.encoder.text_columns:
            raise SettingError(("data", "task"), "an autoencoder takes images or numbers, not text.")
        return ("reconstruction error",)

    @classmethod
    def encode(cls, raw: Raw, names: Sequence[str]) -> np.ndarray:
        return np.empty((len(raw.inputs), 0))

    @classmethod
    def with_targets(cls, examples: Examples) -> Examples:
        return replace(examples, y=examples.x(slice(None)).reshape(len(examples), examples.size))

    @classmethod
    def fit_target(cls, names: tuple[str, ...], y: np.ndarray, activation: str, standardize: bool) -> Target:
        return Target(task="reconstruction", names=names, prior=(0.0,))

    @classmethod
    def with_input_scaling(cls, target: Target, train: Examples, encoder: Encoder, activation: str) -> Target:
        """Standardized numbers go below 0, so a bounded output gets them as they are. Pixels run from 0 to 1."""
        is_bounded = activation in OUTPUT_RANGES
        scaling = encoder.fit_scaling(train) if encoder.image_shape or not is_bounded else None
        low, high = OUTPUT_RANGES.get(activation, (-np.inf, np.inf))
        if not scaling and (train.y.min() < low or train.y.max() > high):
            raise SettingError(
                ("model", "layers"),
                f"the inputs run from {train.y.min():.3g} to {train.y.max():.3g} as the network gets them, which a "
                f"last activation of {activation} cannot give back. Remove that activation.",
            )
        return target.model_copy(update={"input_scaling": scaling})

    @classmethod
    def wild_targets(cls, y: np.ndarray) -> np.ndarray:
        return np.zeros(len(y), bool)

    @classmethod
    def can_be_non_negative(cls, y: np.ndarray) -> bool:
        return False

    def output_shape(self, plan: Plan) -> Shape:
        return plan.output_shape

    def network_targets(self, y: np.ndarray) -> np.ndarray:
        scaling = self.target.input_scaling or Scaling()
        by_channel = y.reshape(-1, len(scaling.scale)) * np.array(scaling.scale, np.float32)
        return np.asarray(by_channel + np.array(scaling.offset, np.float32), np.float32).reshape(y.shape)

    def example_losses(self, logits: Any, targets: Any, ops: Any = numpy_ops) -> Any:
        return super().example_losses(ops.reshape(logits, (-1, self.objective.units)), targets, ops)

    def errors(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Returns each example's mean squared error."""
        return np.asarray(((outputs.reshape(y.shape) - self.network_targets(y)) ** 2).mean(axis=1))

    def _variance(self, y: np.ndarray) -> float:
        return float(self.network_targets(y).var(axis=0, dtype=np.float64).mean())

    def _task_metrics(self, outputs: np.ndarray, y: np.ndarray) -> Metrics:
        error, variance = float(self.errors(outputs, y).mean()), self._variance(y)
        baseline = {"rule": "always the mean of these inputs", "rmse": math.sqrt(variance), "r2": 0.0}
        r2 = 1 - error / variance if variance else None
        return {"rmse": math.sqrt(error), "r2": r2, "baseline": baseline, "per_target": {}}

    def example_scores(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.asarray(1 - self.errors(outputs, y) / (self._variance(y) or 1))

    def interval(self, outputs: np.ndarray, y: np.ndarray, clusters: np.ndarray) -> Interval | None:
        scores = self.example_scores(outputs, y)
        margin = margin_of_mean(scores, clusters)
        return (float(scores.mean()) - margin, min(float(scores.mean()) + margin, 1)) if self._variance(y) else None

    def charts(self, outputs: np.ndarray, y: np.ndarray) -> list[Chart]:
        errors = np.sort(self.errors(outputs, y))
        curve = Series("", errors, np.arange(1, len(errors) + 1) / len(errors))
        return [
            Chart("The share of examples with at most this error", "reconstruction error", [curve], y_form="percent")
        ]

    def export_description(self) -> dict[str, Any]:
        scaling = self.target.input_scaling or Scaling()
        return super().export_description() | {"scale": scaling.scale, "offset": scaling.offset}

    def snippet(self) -> str:
        scaled = 'x.reshape(-1, len(about["output"]["scale"])) * about["output"]["scale"] + about["output"]["offset"]'
        return f"{{names[0]: float(np.mean((output.ravel() - ({scaled}).ravel()) ** 2))}}"
