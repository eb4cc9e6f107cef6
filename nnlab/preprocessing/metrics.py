"""From a network's scores to outputs, predictions and measures of them, on plain arrays."""

from typing import Any

import numpy as np

from nnlab.preprocessing.objective import Objective
from nnlab.preprocessing.preprocessor import Target

Metrics = dict[str, Any]


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))


def _activated(logits: np.ndarray, objective: Objective) -> np.ndarray:
    logits = logits.astype(np.float64)
    if objective.loss == "perceptron":
        return (logits > 0).astype(np.float64)
    if objective.activation == "softmax":
        return np.asarray(np.exp(_log_softmax(logits)))
    return np.asarray(np.exp(-np.logaddexp(0, -logits))) if objective.activation else logits


def outputs_of(logits: np.ndarray, objective: Objective, target: Target) -> np.ndarray:
    """A column for each of the target's names: probabilities, or values in the target's own units."""
    outputs = _activated(logits, objective)
    if target.scaling:
        return np.asarray(outputs * target.scaling.std + target.scaling.mean)
    return np.hstack([1 - outputs, outputs]) if objective.units < len(target.names) else outputs


def network_targets(y: np.ndarray, objective: Objective, target: Target) -> np.ndarray:
    """What the network's units should give: one-hot rows, 0 or 1, or scaled values."""
    if objective.task == "classification":
        return np.array(y[:, None] == np.arange(len(target.names))[-objective.units :], np.float32)
    if target.scaling:
        y = (y - target.scaling.mean) * target.scaling.scale
    return y.astype(np.float32)


def mean_loss(logits: np.ndarray, y: np.ndarray, objective: Objective, target: Target) -> float:
    """The plain loss: without class weights, label smoothing or regularizers."""
    logits = logits.astype(np.float64)
    if objective.loss == "cross_entropy" and objective.activation == "softmax":
        return float(-_log_softmax(logits)[np.arange(len(y)), y].mean())
    targets = network_targets(y, objective, target)
    if objective.loss == "cross_entropy":
        return float((np.logaddexp(0, logits) - targets * logits).mean())
    error = np.abs(targets - _activated(logits, objective))
    if objective.loss == "huber":
        return float(np.where(error <= 1, error**2 / 2, error - 0.5).mean())
    return float((error**2 if objective.loss == "mse" else error).mean())


def decide(outputs: np.ndarray, target: Target) -> np.ndarray:
    """Predictions in the form of the targets: a class index, 0 or 1 a label, or values."""
    if rule := target.threshold:
        return np.where(outputs[:, rule.positive] >= rule.probability, rule.positive, 1 - rule.positive)
    if target.task == "classification":
        return np.asarray(outputs.argmax(axis=1))
    return outputs > 0.5 if target.task == "multilabel" else outputs


def roc_curve(positive: np.ndarray, probability: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates, as the threshold falls past each distinct probability."""
    order = np.argsort(-probability, kind="stable")
    ends = np.flatnonzero(np.append(np.diff(probability[order]) != 0, True))
    hits = np.append(0, np.cumsum(positive[order])[ends])
    false_alarms = np.append(0, ends + 1) - hits
    return false_alarms / false_alarms[-1], hits / hits[-1]


def _per_class(names: tuple[str, ...], hits: np.ndarray, claimed: np.ndarray, actual: np.ndarray) -> Metrics:
    return {
        name: {
            "precision": float(hit / claims) if claims else 0.0,
            "recall": float(hit / count) if count else 0.0,
            "f1": float(2 * hit / (claims + count)) if hit else 0.0,
            "examples": int(count),
        }
        for name, hit, claims, count in zip(names, hits, claimed, actual, strict=True)
    }


def _classification(outputs: np.ndarray, y: np.ndarray, target: Target) -> Metrics:
    classes = len(target.names)
    confusion = np.bincount(y * classes + decide(outputs, target), minlength=classes**2).reshape(classes, classes)
    hits, actual = confusion.diagonal(), confusion.sum(axis=1)
    commonest = int(np.argmax(target.prior))
    figures: Metrics = {
        "accuracy": float(hits.sum() / len(y)),
        "balanced_accuracy": float((hits[actual > 0] / actual[actual > 0]).mean()),
    }
    if classes == 2 and actual.all():
        false_rate, true_rate = roc_curve(y == 1, outputs[:, 1])
        figures["roc_auc"] = float(np.trapezoid(true_rate, false_rate))
    if rule := target.threshold:
        figures["threshold"] = {"class": target.names[rule.positive], "probability": rule.probability}
    return figures | {
        "baseline": {"rule": f"always {target.names[commonest]}", "accuracy": float(actual[commonest] / len(y))},
        "per_class": _per_class(target.names, hits, confusion.sum(axis=0), actual),
        "confusion_matrix": confusion.tolist(),
    }


def _multilabel(outputs: np.ndarray, y: np.ndarray, target: Target) -> Metrics:
    claimed, actual = decide(outputs, target), y > 0.5
    per_class = _per_class(target.names, (claimed & actual).sum(axis=0), claimed.sum(axis=0), actual.sum(axis=0))
    commonest = np.array(target.prior) > 0.5
    return {
        "accuracy": float((claimed == actual).mean()),
        "exact_match": float((claimed == actual).all(axis=1).mean()),
        "macro_f1": float(np.mean([figures["f1"] for figures in per_class.values()])),
        "baseline": {"rule": "each label's commoner answer", "accuracy": float((commonest == actual).mean())},
        "per_class": per_class,
    }


def _errors(outputs: np.ndarray, y: np.ndarray) -> Metrics:
    squared, variance = ((outputs - y) ** 2).mean(axis=0), y.var(axis=0)
    # R² is undefined for a target that does not vary.
    r2 = float(np.mean(1 - squared / variance)) if variance.all() else None
    return {"rmse": float(np.sqrt(squared.mean())), "mae": float(np.abs(outputs - y).mean()), "r2": r2}


def _regression(outputs: np.ndarray, y: np.ndarray, target: Target) -> Metrics:
    return _errors(outputs, y) | {
        "baseline": {"rule": "always the training mean"} | _errors(np.array([target.prior]), y),
        "per_target": {name: _errors(outputs[:, [i]], y[:, [i]]) for i, name in enumerate(target.names)},
    }


def measure(logits: np.ndarray, y: np.ndarray, objective: Objective, target: Target) -> Metrics:
    by_task = {"classification": _classification, "multilabel": _multilabel, "regression": _regression}
    figures = by_task[target.task](outputs_of(logits, objective, target), y, target)
    return {"examples": len(y), "loss": mean_loss(logits, y, objective, target)} | figures


def accuracy(logits: np.ndarray, y: np.ndarray, objective: Objective, target: Target) -> float:
    return float((decide(outputs_of(logits, objective, target), target) == y).mean())


def headline(metrics: Metrics) -> Metrics:
    """The single figures, without the tables."""
    return {key: value for key, value in metrics.items() if not key.startswith(("per_", "confusion"))}
