"""These curves and tables show how far probabilities can be trusted, and what each threshold would give."""

import numpy as np

from nnlab.charts import Chart, Series

_FEWEST_IN_A_BIN = 10
_THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def _counts(positive: np.ndarray, probability: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the hits and the false alarms, as the threshold falls past each distinct probability."""
    order = np.argsort(-probability, kind="stable")
    ends = np.flatnonzero(np.append(np.diff(probability[order]) != 0, True))
    hits = np.cumsum(positive[order])[ends]
    return hits, ends + 1 - hits


def roc_curve(positive: np.ndarray, probability: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the false and the true positive rates."""
    hits, false_alarms = (np.append(0, counts) for counts in _counts(positive, probability))
    return false_alarms / false_alarms[-1], hits / hits[-1]


def precision_recall_chart(name: str, positive: np.ndarray, probability: np.ndarray) -> Chart:
    hits, false_alarms = _counts(positive, probability)
    curve = Series(name, hits / hits[-1], hits / (hits + false_alarms))
    chance = Series("chance", np.arange(2), np.full(2, positive.mean()), "guide")
    return Chart(
        f"Precision: of the examples predicted as {name}, the share that are right",
        "recall: the share found",
        [curve, chance],
        "percent",
        "percent",
    )


def reliability_chart(probability: np.ndarray, came_true: np.ndarray) -> Chart:
    bins = (probability * 10).astype(int).clip(0, 9)
    sizes = np.bincount(bins)
    is_shown = sizes >= min(_FEWEST_IN_A_BIN, int(sizes.max()))
    said, found = (np.bincount(bins, values)[is_shown] / sizes[is_shown] for values in (probability, came_true))
    series = [
        Series("", said, found),
        Series("", said, found, "dots"),
        Series("perfect", np.arange(2), np.arange(2), "guide"),
    ]
    title = "Reliability: when the model says 80%, is it right 80% of the time?"
    return Chart(title, "predicted probability", series, "percent", "percent")


def threshold_table(name: str, positive: np.ndarray, probability: np.ndarray) -> list[list[str]]:
    rows = [["Threshold", f"Predicted as {name}", "Precision", "Recall", "Accuracy"]]
    for threshold in _THRESHOLDS:
        said = probability >= threshold
        precision = f"{positive[said].mean():.0%}" if said.any() else "–"
        shares = [f"{said.mean():.0%}", precision, f"{said[positive].mean():.0%}", f"{(said == positive).mean():.1%}"]
        rows.append([f"{threshold:.0%}", *shares])
    return rows
