"""This module puts a run's metrics into words, for the terminal and the pages alike."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

LABELS = {
    "accuracy": "accuracy", "balanced_accuracy": "balanced accuracy", "exact_match": "all labels right",
    "macro_f1": "macro F1", "roc_auc": "ROC AUC", "rmse": "RMSE", "mae": "MAE", "r2": "R²", "loss": "loss",
}  # fmt: skip


def format_metric(key: str, value: float | None) -> str:
    if value is None:
        return "undefined"
    if key in ("accuracy", "balanced_accuracy", "exact_match"):
        return f"{value:.2%}"
    if key in ("rmse", "mae"):
        return f"{value:,.0f}" if 1e4 <= value < 1e15 else f"{value:.4g}"
    return f"{value:.4f}"


def format_metrics(metrics: Mapping[str, Any]) -> str:
    shown = [key for key in LABELS if key in metrics]
    if metrics.get("balanced_accuracy", -1) >= metrics.get("accuracy", 0) - 0.02:
        shown.remove("balanced_accuracy")  # It tells something only where rare classes fare worse.
    text = ", ".join(f"{LABELS[key]} {format_metric(key, metrics[key])}" for key in shown)
    rule = metrics.get("threshold")
    return f"{text}; answering {rule['class']} from a probability of {rule['probability']:.3g}" if rule else text


def metric_rows(metrics: Mapping[str, Any]) -> list[list[str]]:
    """Returns a header, and a row for each class or, if there are several, each target."""
    if per_class := metrics.get("per_class"):
        return [["Class", "Precision", "Recall", "F1", "Examples"]] + [
            [name, *(f"{own[key]:.3f}" for key in ("precision", "recall", "f1")), f"{own['examples']:,}"]
            for name, own in per_class.items()
        ]
    rows = [[name, *(format_metric(*item) for item in own.items())] for name, own in metrics["per_target"].items()]
    return [["Target", "RMSE", "MAE", "R²"], *rows] if len(rows) > 1 else []


def _beats_baseline(metrics: Mapping[str, Any]) -> bool:
    """Returns whether the model beats the baseline by more than luck would on this many examples, roughly."""
    baseline = metrics["baseline"]
    if "rmse" in metrics:
        return bool(metrics["rmse"] < 0.98 * baseline["rmse"])
    luck = math.sqrt(baseline["accuracy"] * (1 - baseline["accuracy"]) / metrics["examples"])
    # With a rare class, ranking well is learning even while accuracy stays at the baseline.
    ranks_well = metrics.get("roc_auc", 0) > 0.7 and metrics["examples"] >= 50
    return bool(metrics["accuracy"] > baseline["accuracy"] + luck) or ranks_well


def warning(
    held_out: Mapping[str, Any] | None, history: Sequence[Mapping[str, float]], best_epoch: int | None
) -> str | None:
    """Returns a plain sentence if the run never learnt, or overfitted."""
    if held_out and not _beats_baseline(held_out):
        return (
            "This run never learnt anything that carries over to held-out data: it does no better than the trivial "
            f"baseline ({held_out['baseline']['rule']}). Check the target and the inputs, then try another "
            "learning rate or a larger network."
        )
    if not history or "val_loss" not in history[0]:
        gap = history[-1].get("accuracy", 0) - held_out.get("accuracy", 1) if history and held_out else 0
        if gap > 0.1:
            return (
                f"This run may have overfitted: it is right {gap:.0%} more often on its training examples than on the "
                "test set. Set train.early_stopping=true to see, and to keep the best epoch."
            )
        return None
    best = min(history, key=lambda row: row["val_loss"])
    ending = history[-max(1, len(history) // 10) :]
    has_risen = min(row["val_loss"] for row in ending) > max(1.1 * best["val_loss"], best["val_loss"] + 0.01)
    if has_risen and history[-1]["loss"] < best["loss"]:
        remedy = "Set train.early_stopping=true to keep the best epoch."
        if best_epoch:
            remedy = f"The weights of epoch {best_epoch} were kept."
        return (
            f"This run overfitted after epoch {best['epoch']:.0f}: validation loss rose from {best['val_loss']:.3g} to "
            f"{history[-1]['val_loss']:.3g} while training loss fell. {remedy}"
        )
    return None
