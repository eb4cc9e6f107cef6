"""Classes and labels are both answered with probabilities."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from nnlab.charts import Chart
from nnlab.errors import quoted
from nnlab.formatting import format_answer
from nnlab.intervals import Interval, accuracy_interval
from nnlab.model.operations import Operations
from nnlab.preprocessing.heads.base import NUMPY, Column, Head, Metrics
from nnlab.preprocessing.heads.curves import reliability_chart


class ProbabilityHead(Head):
    @property
    def class_names(self) -> tuple[str, ...]:
        return self.target.names

    def from_keras_output(self, output: Any, operations: Operations = NUMPY) -> Any:
        if self.objective.activation == "sign":  # A perceptron's −1 is a probability of 0.
            output = operations.activate(output, "relu")
        return operations.with_complement(output) if self.objective.units < len(self.target.names) else output

    def count_correct(self, logits: Any, targets: Any, ops: Any) -> Any:
        return ops.sum(ops.cast((logits > 0) == (targets > 0.5), "float32")) / self.objective.units

    def training_metrics(self, share_correct: float) -> dict[str, float]:
        return {"accuracy": share_correct}

    def validation_metrics(self, logits: np.ndarray, y: np.ndarray) -> dict[str, float]:
        accuracy = float((self.decide(self.outputs(logits)) == y).mean())
        return super().validation_metrics(logits, y) | {"val_accuracy": accuracy}

    def _per_class(self, hits: np.ndarray, predicted: np.ndarray, actual: np.ndarray) -> Metrics:
        return {
            name: {
                "precision": float(hit / claims) if claims else 0.0,
                "recall": float(hit / count) if count else 0.0,
                "f1": float(2 * hit / (claims + count)) if hit else 0.0,
                "examples": int(count),
            }
            for name, hit, claims, count in zip(self.target.names, hits, predicted, actual, strict=True)
        }

    def example_scores(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.asarray((self.decide(outputs) == y).reshape(len(y), -1).mean(axis=1))

    def interval(self, outputs: np.ndarray, y: np.ndarray, clusters: np.ndarray) -> Interval:
        return accuracy_interval(self.example_scores(outputs, y), clusters)

    @abstractmethod
    def confidences(self, outputs: np.ndarray) -> np.ndarray: ...

    def details(self, outputs: np.ndarray) -> Iterator[dict[str, Any]]:
        for confidence, row in zip(self.confidences(outputs).tolist(), outputs, strict=True):
            yield {"confidence": confidence, "probabilities": dict(zip(self.target.names, row.tolist(), strict=True))}

    def columns(self, outputs: np.ndarray) -> dict[str, Column]:
        answers = [format_answer(answer, nothing="") for answer in self.answers(self.decide(outputs))]
        numbers = {"confidence": self.confidences(outputs)}
        numbers |= {f"prob_{name}": column for name, column in zip(self.target.names, outputs.T, strict=True)}
        return {"prediction": answers, **{header: column.astype(np.float32) for header, column in numbers.items()}}

    def name_output(self, column: int) -> str:
        return f"the probability of {quoted(self.target.names[column])}"

    def format_output(self, value: float) -> str:
        return f"{value:.0%}" if abs(value) >= 0.095 else f"{value:.1%}"

    def format_change(self, size: float) -> str:
        return self.format_output(size).replace("%", " points")

    def validation_charts(self, outputs: np.ndarray, y: np.ndarray) -> list[Chart]:
        return [reliability_chart(outputs.ravel(), self.as_outputs(y).ravel())]
