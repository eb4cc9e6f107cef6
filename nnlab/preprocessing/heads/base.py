"""A head is the end of a run's pipeline. Its class methods serve before there is a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from nnlab.charts import Chart
from nnlab.errors import InputError, listing
from nnlab.intervals import Interval
from nnlab.model.layers.base import Shape
from nnlab.model.operations import ArrayOperations, Operations
from nnlab.model.plan import Plan
from nnlab.preprocessing.encoders.base import Encoder
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.heads import numpy_ops
from nnlab.preprocessing.heads.losses import LOSSES
from nnlab.preprocessing.heads.target import Target
from nnlab.preprocessing.raw import Raw
from nnlab.preprocessing.tasks import Loss, Objective

Metrics = dict[str, Any]
Column = list[str] | np.ndarray
Rescale = Callable[[Any, Sequence[float], Sequence[float]], Any]
Activate = Callable[[Any, str], Any]
NUMPY = ArrayOperations(numpy_ops)


class LinearForm(NamedTuple):
    """This is the usual linear model for a task."""

    name: str
    loss: Loss
    activation: str
    curvature: float
    """The loss's second derivative by a logit is never larger than this."""


@dataclass(frozen=True)
class Head(ABC):
    target: Target
    objective: Objective
    class_weights: tuple[float, ...] = ()

    headline: ClassVar[str] = "accuracy"
    headline_is_error: ClassVar[bool] = False
    """A lower headline metric is then the better one."""
    linear: ClassVar[LinearForm]
    picks_one_class: ClassVar[bool] = False
    has_targets: ClassVar[bool] = True
    """An autoencoder has none of its own, and so has no intervals, no linear model, and no labels to audit."""

    @classmethod
    @abstractmethod
    def find_names(cls, raw: Raw, units: int | None = None) -> tuple[str, ...]:
        """Returns the classes, labels or amounts that the examples have. `units` are those of the last layer."""

    @classmethod
    @abstractmethod
    def encode(cls, raw: Raw, names: Sequence[str]) -> np.ndarray:
        """Returns each example's target. Classes and labels are matched by name, never by position."""

    @classmethod
    @abstractmethod
    def fit_target(cls, names: tuple[str, ...], y: np.ndarray, activation: str, standardize: bool) -> Target:
        """`y` holds the training rows only, and `activation` is the last layer's."""

    @classmethod
    def with_targets(cls, examples: Examples) -> Examples:
        return examples

    @classmethod
    def with_input_scaling(cls, target: Target, train: Examples, encoder: Encoder, activation: str) -> Target:
        return target

    @classmethod
    @abstractmethod
    def describe(cls, names: Sequence[str], y: np.ndarray) -> str:
        """Ends the sentence in which `init` describes the data."""

    @classmethod
    def strata(cls, y: np.ndarray) -> np.ndarray:
        """Returns a number for each example. Every split gets the same share of each number."""
        return np.zeros(len(y), int)

    @classmethod
    def wild_targets(cls, y: np.ndarray) -> np.ndarray:
        return np.zeros(len(y), bool)

    @classmethod
    def can_be_non_negative(cls, y: np.ndarray) -> bool:
        return False

    @classmethod
    def looks_non_negative(cls, y: np.ndarray) -> bool:
        """Says whether `init` should keep the predictions from going below 0."""
        return False

    @classmethod
    def hint_for_units(cls, raw: Raw, y: np.ndarray, names: Sequence[str], units: int) -> str:
        """Says what in the data may be wrong if the last layer's units do not match the names."""
        return ""

    @property
    def class_names(self) -> tuple[str, ...]:
        return ()

    def outputs(self, logits: Any, operations: Operations = NUMPY) -> Any:
        """Returns a column for each of the target's names: probabilities, or amounts in their own units."""
        activated = operations.activate(logits, self.objective.activation)
        return self.from_keras_output(self.in_own_units(activated, operations.rescale, operations.activate), operations)

    def in_own_units(self, activated: Any, rescale: Rescale, activate: Activate) -> Any:
        """Returns what model.keras gives."""
        return activated

    def output_shape(self, plan: Plan) -> Shape:
        """An export gives this for each example."""
        return (len(self.target.names),)

    def from_keras_output(self, output: Any, operations: Operations = NUMPY) -> Any:
        return output

    def network_targets(self, y: np.ndarray) -> np.ndarray:
        """Returns what the network's units should give."""
        return y.astype(np.float32)

    def smooth(self, targets: np.ndarray, share: float) -> np.ndarray:
        choices = self.objective.units if self.objective.activation == "softmax" else 2
        return np.asarray(targets * np.float32(1 - share) + np.float32(share / choices))

    def example_losses(self, logits: Any, targets: Any, ops: Any = numpy_ops) -> Any:
        return LOSSES[self.objective.loss](ops, logits, targets, self.objective.activation)

    def mean_loss(self, logits: np.ndarray, y: np.ndarray) -> float:
        """Returns the plain loss, without class weights, label smoothing or regularizers."""
        return float(self.example_losses(logits, self.network_targets(y)).mean())

    def training_logits(self, logits: Any) -> Any:
        """Returns the logits that the training loss is taken of."""
        return logits

    def count_correct(self, logits: Any, targets: Any, ops: Any) -> Any:
        """Counts a training batch's right answers, with `keras.ops`."""
        return ops.zeros(())

    def training_metrics(self, share_correct: float) -> dict[str, float]:
        return {}

    def validation_metrics(self, logits: np.ndarray, y: np.ndarray) -> dict[str, float]:
        return {"val_loss": self.mean_loss(logits, y)}

    @abstractmethod
    def decide(self, outputs: np.ndarray) -> np.ndarray:
        """Returns predictions in the form of the encoded targets."""

    @abstractmethod
    def _task_metrics(self, outputs: np.ndarray, y: np.ndarray) -> Metrics: ...

    @abstractmethod
    def example_scores(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Returns a number for each example, whose mean is the headline metric."""

    @abstractmethod
    def interval(self, outputs: np.ndarray, y: np.ndarray, clusters: np.ndarray) -> Interval | None:
        """Returns the headline metric's 95% interval. There must be several clusters."""

    def for_linear_model(self) -> Self:
        return replace(self, objective=Objective(self.linear.loss, len(self.target.names), self.linear.activation))

    def metrics(self, logits: np.ndarray, y: np.ndarray) -> Metrics:
        return {"examples": len(y), "loss": self.mean_loss(logits, y)} | self._task_metrics(self.outputs(logits), y)

    @abstractmethod
    def answers(self, decided: np.ndarray) -> list[Any]:
        """Returns a class's name, a list of labels, a number, or a number for each target."""

    def details(self, outputs: np.ndarray) -> Iterable[dict[str, Any]]:
        """Returns what a prediction's record holds besides its answer."""
        return [{}] * len(outputs)

    @abstractmethod
    def columns(self, outputs: np.ndarray) -> dict[str, Column]:
        """Returns the answers as a table, for a CSV file or a frame."""

    @abstractmethod
    def badness(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Ranks the mistakes. A right answer gets 0."""

    def squared_errors(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Returns each example's squared error, which for probabilities is its Brier score."""
        return np.asarray(((outputs - self.as_outputs(y)) ** 2).sum(axis=1))

    def as_outputs(self, y: np.ndarray) -> np.ndarray:
        """Returns the outputs of a perfect model."""
        return y

    def explained_outputs(self, outputs: np.ndarray) -> np.ndarray:
        """Returns the column of each example's outputs that an explanation is about."""
        return np.asarray(outputs.argmax(axis=1))

    @abstractmethod
    def name_output(self, column: int) -> str: ...

    @abstractmethod
    def format_output(self, value: float) -> str: ...

    def format_change(self, size: float) -> str:
        return self.format_output(size)

    def validation_charts(self, outputs: np.ndarray, y: np.ndarray) -> list[Chart]:
        return []

    def threshold_rows(self, outputs: np.ndarray, y: np.ndarray) -> list[list[str]]:
        """Returns a header and a row for each of some thresholds, if the task has a threshold."""
        return []

    def charts(self, outputs: np.ndarray, y: np.ndarray) -> list[Chart]:
        return []

    def named_target(self, text: str) -> np.ndarray | None:
        """Returns the network's targets for a typed class. Typed numbers give None."""
        return None

    def logit_weights(self, outputs: np.ndarray) -> np.ndarray:
        """Says how much each logit speaks for each example's answer."""
        return np.asarray(np.eye(len(self.target.names))[outputs.argmax(axis=1)])

    def export_description(self) -> dict[str, Any]:
        return {"task": self.target.task, "names": self.target.names}

    @abstractmethod
    def snippet(self) -> str:
        """Returns a Python expression for the answer, given one example's `output` and the `names`."""


def without_tables(metrics: Metrics) -> Metrics:
    return {key: value for key, value in metrics.items() if not key.startswith(("per_", "confusion"))}


def check_same_targets(raw: Raw, found: Sequence[str], names: Sequence[str], are_same: bool) -> None:
    if not are_same:
        raise InputError(f"{raw.origin} has the targets {listing(found)}, but the model's are {listing(names)}.")
