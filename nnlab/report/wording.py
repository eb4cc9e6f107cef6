"""This module puts a run's metrics into words, for the terminal and the pages alike."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from nnlab.errors import quoted

if TYPE_CHECKING:
    from nnlab.runs.record import Record

LABELS = {
    "accuracy": "accuracy", "balanced_accuracy": "balanced accuracy", "exact_match": "all labels right",
    "recall": "recall", "precision": "precision",
    "macro_f1": "macro F1", "roc_auc": "ROC AUC", "r2": "R²", "rmse": "RMSE", "mae": "MAE", "loss": "loss",
}  # fmt: skip

MEANINGS = {
    "balanced_accuracy": "Balanced accuracy is the accuracy that you would get if all classes were equally common.",
    "macro_f1": "Macro F1 is the mean of the labels' F1 scores.",
    "roc_auc": "ROC AUC is the chance that an example of the class gets a higher probability than one of the other "
    "class. Guessing gives 0.5, and 1 is perfect.",
    "mae": "MAE, the mean absolute error, is the average size of a miss.",
    "rmse": "RMSE, the root mean squared error, is an average miss in which the large ones count for more.",
    "loss": "The loss is the measure of error that training lowers.",
}

_SHARES = ("accuracy", "balanced_accuracy", "exact_match", "recall", "precision")
_MOST_DECIMALS = 4
_MOST_STEP_ROWS = 7
_VERDICTS = {
    "better": "The network beats the linear model, by more than chance would explain.",
    "worse": "The linear model beats the network, by more than chance would explain.",
    "tie": "The difference between the network and the linear model could be chance.",
}


def headline_of(metrics: Mapping[str, Any]) -> str:
    return "accuracy" if "accuracy" in metrics else "r2" if "r2" in metrics else "mae"


def supported_decimals(metrics: Mapping[str, Any]) -> int:
    """The last digit shown is the first that the interval leaves in doubt."""
    if headline_of(metrics) == "mae":  # An error has significant digits, not decimals.
        return 3
    margins = [abs(end - metrics[headline_of(metrics)]) for end in metrics.get("interval") or ()]
    margin = min((margin for margin in margins if margin > 1e-12), default=1e-9)
    return min(max(math.ceil(-math.log10(margin)), 2), _MOST_DECIMALS)


def format_metric(key: str, value: float | None, decimals: int = _MOST_DECIMALS) -> str:
    if value is None:
        return "undefined"
    if key in _SHARES:
        return f"{value:.{decimals - 2}%}"
    if key in ("rmse", "mae"):
        rounded = float(f"{value:.{decimals}g}")
        if 0 < rounded < 10 ** (decimals - 1):
            return f"{rounded:#.{decimals}g}"
        return f"{rounded:,.0f}" if 1e3 <= rounded < 1e15 else f"{rounded:g}"
    return f"{value:z.{decimals}f}" if abs(value) < 1e4 else f"{value:.1e}"


def format_interval(metrics: Mapping[str, Any]) -> str:
    key, decimals = headline_of(metrics), supported_decimals(metrics)
    return " to ".join(format_metric(key, end, decimals) for end in metrics.get("interval") or ())


def format_metrics(metrics: Mapping[str, Any], digits_of: Mapping[str, Any] | None = None) -> str:
    """A baseline has no interval, and takes its digits from the metrics that it stands beside."""
    decimals = supported_decimals(digits_of or metrics)
    texts = {
        key: f"{label} {format_metric(key, metrics[key], decimals)}" for key, label in LABELS.items() if key in metrics
    }
    if metrics.get("balanced_accuracy", -1) >= metrics.get("accuracy", 0) - 0.02:
        del texts["balanced_accuracy"]  # It tells something only where rare classes fare worse.
    if interval := format_interval(metrics):
        texts[headline_of(metrics)] += f" (95% interval {interval})"
    text, rule = ", ".join(texts.values()), metrics.get("threshold")
    return f"{text}; answering {rule['class']} from a probability of {rule['probability']:.3g}" if rule else text


def format_validation(metrics: Mapping[str, Any]) -> str:
    if "folds" not in metrics:
        return f"Validation: {format_metrics(metrics)}"
    key, decimals = headline_of(metrics), supported_decimals(metrics)
    low, high = (format_metric(key, end(metrics["folds"]), decimals) for end in (min, max))
    spread = f"Among the {len(metrics['folds'])} folds, {LABELS[key]} ranges from {low} to {high}."
    return f"Cross-validation: {format_metrics(metrics)}. {spread}"


def format_verdict(linear: Mapping[str, Any]) -> str:
    return _VERDICTS.get(linear["network_is"], "")


def format_estimate(estimate: Mapping[str, Any]) -> str:
    split = "test" if "test" in estimate["metrics"] else "validation"
    return f"Estimate, from the {split} set of {estimate['run']}: {format_metrics(estimate['metrics'][split])}"


def decisive_column_warning(column: str | None) -> str | None:
    return column and (
        f"This near-perfect score rests mostly on the column {quoted(column)}. If that is filled in only once the "
        "answer is known, leave it out with data.ignore."
    )


def _step_rows(metrics: Mapping[str, Any]) -> list[list[str]]:
    models = [own for own in (metrics, metrics["linear"], *metrics["naive"]) if own]
    count = len(metrics["by_step"])
    steps = sorted({0, *range(count - 1, 0, -math.ceil(count / _MOST_STEP_ROWS))})
    names = [own.get("rule", "network").removeprefix("the ").capitalize() for own in models]
    rows = [[str(step + 1), *(format_metric("mae", own["by_step"][step], 3) for own in models)] for step in steps]
    return [["MAE at step", *names], *rows, ["All", *(format_metric("mae", own["mae"], 3) for own in models)]]


def metric_rows(metrics: Mapping[str, Any]) -> list[list[str]]:
    """Returns a header, and a row for each class, each step ahead or, if there are several, each target."""
    if "by_step" in metrics:
        return _step_rows(metrics)
    if per_class := metrics.get("per_class"):
        return [["Class", "Precision", "Recall", "F1", "Examples"]] + [
            [name, *(f"{own[key]:.3f}" for key in ("precision", "recall", "f1")), f"{own['examples']:,}"]
            for name, own in per_class.items()
        ]
    rows = [
        [name, *(format_metric(key, value, supported_decimals(metrics)) for key, value in own.items())]
        for name, own in metrics["per_target"].items()
    ]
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


def warning(held_out: Mapping[str, Any] | None, history: Sequence[Mapping[str, float]], record: "Record") -> str | None:
    """Returns a plain sentence if the run never learnt, or overfitted."""
    history, best_epoch = [] if record.members else history, record.best_epoch
    if record.is_separable is False:
        return (
            "One straight line cannot separate these points, so no perceptron can get them all right, however long "
            "it trains. That takes a hidden layer; see nnlab train xor_mlp."
        )
    if held_out and "naive" in held_out:
        if held_out["baseline"]["mae"] <= held_out["mae"]:
            return (
                f"A naive forecast wins: simply repeating {held_out['baseline']['rule']} has no more error than this "
                "network. Use that instead, or add more history, or columns that foretell the target."
            )
    elif held_out and not _beats_baseline(held_out):
        # A truth table is its own test set, and so has no interval.
        what = "anything that helps with new examples" if held_out.get("interval", True) else "its task"
        return (
            f"This run never learnt {what}: it does no better than the trivial "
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
