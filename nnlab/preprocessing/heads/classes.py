"""Each example is of one class."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nnlab.charts import Chart, Series
from nnlab.errors import InputError, counted, listing, quoted, suggest
from nnlab.preprocessing.heads.base import LinearForm, Metrics
from nnlab.preprocessing.heads.curves import precision_recall_chart, reliability_chart, roc_curve, threshold_table
from nnlab.preprocessing.heads.probabilities import ProbabilityHead
from nnlab.preprocessing.heads.target import Target
from nnlab.preprocessing.labels import as_classes, check_class_count, labels_of, positions_in
from nnlab.preprocessing.raw import MAX_CATEGORIES, Raw, name_key

_SMALLEST_WEIGHT = 1e-6


class ClassHead(ProbabilityHead):
    picks_one_class = True
    linear = LinearForm("logistic regression", "cross_entropy", "softmax", 0.5)

    @classmethod
    def find_names(cls, raw: Raw, units: int | None = None) -> tuple[str, ...]:
        labels = as_classes(raw)
        check_class_count(labels.classes, raw.origin)
        names = tuple(labels.classes[code] for code in np.unique(labels.values[raw.rows]))
        if len(names) < 2:
            raise InputError(f"{raw.origin} has only one class ({names[0]}); there is nothing to tell apart.")
        # As in Keras, integer labels up to units − 1 are the units' numbers, even if one is absent.
        are_integers = not labels_of(raw).classes and all(map(str.isdecimal, names))
        if are_integers and units and names[-1] == str(units - 1) and units <= MAX_CATEGORIES:
            return tuple(map(str, range(units)))
        return names

    @classmethod
    def encode(cls, raw: Raw, names: Sequence[str]) -> np.ndarray:
        labels = as_classes(raw)
        check_class_count(labels.classes, raw.origin)
        is_unnamed_one_hot = labels_of(raw).values.shape[1:] == (len(names),) and not labels_of(raw).columns
        if is_unnamed_one_hot:
            return labels.values
        y = positions_in(names, labels.classes)[labels.values]
        unknown = raw.rows[y[raw.rows] < 0]
        if len(unknown):
            place, name = raw.where(unknown[0]), labels.classes[labels.values[unknown[0]]]
            raise InputError(f"{place}: {quoted(name)} is not a class of the training data. {suggest(name, names)}")
        return np.asarray(y)

    @classmethod
    def fit_target(cls, names: tuple[str, ...], y: np.ndarray, activation: str, standardize: bool) -> Target:
        prior = tuple(np.bincount(y, minlength=len(names)) / len(y))
        return Target(task="classification", names=names, prior=prior, has_true_probabilities=True)

    @classmethod
    def describe(cls, names: Sequence[str], y: np.ndarray) -> str:
        counts = np.bincount(y, minlength=len(names))
        sizes = [f"{name} ({count:,})" for name, count in zip(names, counts, strict=True)]
        return f", in {counted(len(names), 'class')}: {listing(sizes, 12)}."

    @classmethod
    def strata(cls, y: np.ndarray) -> np.ndarray:
        return y

    @classmethod
    def hint_for_units(cls, raw: Raw, y: np.ndarray, names: Sequence[str], units: int) -> str:
        """More classes than units is often one wrong label, so this names its row."""
        if len(names) <= max(units, 2):
            return ""
        counts = np.bincount(y[raw.rows], minlength=len(names))
        outside = [index for index, name in enumerate(names) if name not in map(str, range(units))]
        stray = min(outside or range(len(names)), key=lambda index: counts[index])
        row = raw.rows[y[raw.rows] == stray][0]
        return f" Or mend the label {quoted(names[stray])}, which {counts[stray]:,} have, first at {raw.where(row)}."

    def network_targets(self, y: np.ndarray) -> np.ndarray:
        # A single unit stands for the second of two classes.
        classes = np.arange(len(self.target.names))[-self.objective.units :]
        return np.array(y[:, None] == classes, np.float32)

    @property
    def _decision_weights(self) -> np.ndarray | None:
        """Class weights would skew the probabilities. So they are kept out of the model, and sway only its answer."""
        if not (self.class_weights and self.target.has_true_probabilities and self.objective.loss == "cross_entropy"):
            return None
        return np.maximum(self.class_weights, _SMALLEST_WEIGHT)

    def training_logits(self, logits: Any) -> Any:
        if self._decision_weights is None:
            return logits
        offsets = np.log(self._decision_weights, dtype=np.float32)
        return logits + (np.diff(offsets) if self.objective.units == 1 else offsets)

    def count_correct(self, logits: Any, targets: Any, ops: Any) -> Any:
        if self.objective.units == 1:
            return super().count_correct(logits, targets, ops)
        return ops.sum(ops.cast(ops.argmax(logits, axis=1) == ops.argmax(targets, axis=1), "float32"))

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        if rule := self.target.threshold:
            return np.where(outputs[:, rule.positive] >= rule.probability, rule.positive, 1 - rule.positive)
        weights = self._decision_weights
        return np.asarray((outputs if weights is None else outputs * weights).argmax(axis=1))

    def _threshold_entry(self) -> dict[str, Any]:
        if rule := self.target.threshold:
            return {"threshold": {"class": self.target.names[rule.positive], "probability": rule.probability}}
        return {}

    def _task_metrics(self, outputs: np.ndarray, y: np.ndarray) -> Metrics:
        names, classes = self.target.names, len(self.target.names)
        confusion = np.bincount(y * classes + self.decide(outputs), minlength=classes**2).reshape(classes, classes)
        hits, actual = confusion.diagonal(), confusion.sum(axis=1)
        commonest = int(np.argmax(self.target.prior))
        metrics: Metrics = {
            "accuracy": float(hits.sum() / len(y)),
            "balanced_accuracy": float((hits[actual > 0] / actual[actual > 0]).mean()),
        }
        if classes == 2 and actual.all():
            false_rate, true_rate = roc_curve(y == 1, outputs[:, 1])
            metrics["roc_auc"] = float(np.trapezoid(true_rate, false_rate))
        per_class = self._per_class(hits, confusion.sum(axis=0), actual)
        if rule := self.target.threshold:
            metrics |= {key: per_class[names[rule.positive]][key] for key in ("recall", "precision")}
        return {
            **metrics,
            **self._threshold_entry(),
            "baseline": {"rule": f"always {names[commonest]}", "accuracy": float(actual[commonest] / len(y))},
            "per_class": per_class,
            "confusion_matrix": confusion.tolist(),
        }

    def answers(self, decided: np.ndarray) -> list[Any]:
        return [self.target.names[index] for index in decided.tolist()]

    def confidences(self, outputs: np.ndarray) -> np.ndarray:
        return np.take_along_axis(outputs, self.decide(outputs)[:, None], axis=1)[:, 0]

    def badness(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.asarray(np.where(self.decide(outputs) == y, 0, outputs.max(axis=1)))

    def charts(self, outputs: np.ndarray, y: np.ndarray) -> list[Chart]:
        if not len(self.target.names) == len(np.unique(y)) == 2:
            return []
        name = self.target.names[self._positive]
        curve = Series(name, *roc_curve(y == self._positive, outputs[:, self._positive]))
        chance = Series("chance", np.arange(2), np.arange(2), "guide")
        title = f"ROC: the share of {quoted(name)} that is found, as the threshold falls"
        return [Chart(title, "false alarms, as a share of the other class", [curve, chance], "percent", "percent")]

    @property
    def _positive(self) -> int:
        """Of two classes, the one of interest is the threshold's, or else the rarer one."""
        return (
            self.target.threshold.positive
            if self.target.threshold
            else int(self.target.prior[1] <= self.target.prior[0])
        )

    def as_outputs(self, y: np.ndarray) -> np.ndarray:
        return np.asarray(y[:, None] == np.arange(len(self.target.names)), float)

    def explained_outputs(self, outputs: np.ndarray) -> np.ndarray:
        return np.full(len(outputs), self._positive) if len(self.target.names) == 2 else outputs.argmax(axis=1)

    def validation_charts(self, outputs: np.ndarray, y: np.ndarray) -> list[Chart]:
        if not len(self.target.names) == len(np.unique(y)) == 2:
            return [reliability_chart(outputs.max(axis=1), outputs.argmax(axis=1) == y)]
        name, positive, probability = self.target.names[self._positive], y == self._positive, outputs[:, self._positive]
        return [reliability_chart(probability, positive), precision_recall_chart(name, positive, probability)]

    def threshold_rows(self, outputs: np.ndarray, y: np.ndarray) -> list[list[str]]:
        if not len(self.target.names) == len(np.unique(y)) == 2:
            return []
        return threshold_table(self.target.names[self._positive], y == self._positive, outputs[:, self._positive])

    def named_target(self, text: str) -> np.ndarray | None:
        keys = [name_key(name) for name in self.target.names]
        if name_key(text) in keys:
            return np.asarray(self.network_targets(np.array([keys.index(name_key(text))]))[0], float)
        if self.objective.units > 1 and "," not in text:
            raise InputError(f"--target: there is no class {quoted(text)}. {suggest(text, self.target.names)}")
        return None

    def logit_weights(self, outputs: np.ndarray) -> np.ndarray:
        targets = self.network_targets(self.decide(outputs))
        # A single unit speaks for the second class, and against the first.
        return 2 * targets - 1 if self.objective.units == 1 else targets

    def export_description(self) -> dict[str, Any]:
        weights = {} if self._decision_weights is None else {"class_weights": self._decision_weights.tolist()}
        return super().export_description() | weights | self._threshold_entry()

    def snippet(self) -> str:
        if rule := self.target.threshold:
            is_positive = f'output[{rule.positive}] >= about["output"]["threshold"]["probability"]'
            return f"names[{rule.positive}] if {is_positive} else names[{1 - rule.positive}]"
        if self._decision_weights is not None:
            return 'names[(output * about["output"]["class_weights"]).argmax()]'
        return "names[output.argmax()]"
