"""A 95% interval says how far a score could move on another sample of the same size.

Examples of one cluster, which is a subject or a block of time, go wrong together. So clusters are resampled whole.
"""

import math
from typing import Literal

import numpy as np

Interval = tuple[float, float]
Verdict = Literal["better", "worse", "tie"]

_Z = 1.959964
_T_FOR_FEW = {1: 12.706, 2: 4.303}
_TIME_BLOCKS = 10
_MOST_CLASSES = 10


def time_blocks(times: np.ndarray) -> np.ndarray:
    """Returns a cluster for each example. The blocks have about equal sizes, and no moment is cut in two."""
    earlier = np.searchsorted(np.sort(times), times)
    return np.asarray(earlier * _TIME_BLOCKS // len(times))


def student_t(freedom: int) -> float:
    """Returns the t distribution's 97.5% quantile, by Fisher's series (Abramowitz and Stegun, 26.7.5)."""
    return (
        _T_FOR_FEW.get(freedom)
        or _Z + 2.37227 / freedom + 2.8225 / freedom**2 + 2.5558 / freedom**3 + 1.59 / freedom**4
    )


def _sums_without_each(values: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    sums = np.bincount(clusters, values)
    return np.asarray(sums.sum() - sums)


def _jackknife_margin(estimates: np.ndarray) -> float:
    """Each estimate was made without one cluster."""
    freedom = len(estimates) - 1
    return student_t(freedom) * math.sqrt(freedom * estimates.var())


def margin_of_mean(values: np.ndarray, clusters: np.ndarray) -> float:
    return _jackknife_margin(_sums_without_each(values, clusters) / _sums_without_each(np.ones(len(values)), clusters))


def accuracy_interval(shares_right: np.ndarray, clusters: np.ndarray) -> Interval:
    """Returns Wilson's interval, for as many independent examples as would vary this much."""
    accuracy, margin = float(shares_right.mean()), margin_of_mean(shares_right, clusters)
    count = int(clusters.max()) + 1
    spread = _Z**2 / count
    if 0 < accuracy < 1 and not (count == len(clusters) and np.isin(shares_right, (0, 1)).all()):
        # A few clusters with mistakes say little of how mistakes bunch, so the count of clusters weighs in too.
        with_mistakes = np.count_nonzero(np.bincount(clusters, 1 - shares_right))
        doubt = (1 - with_mistakes / count) / (1 + with_mistakes)
        spread = doubt * spread + (1 - doubt) * margin**2 / (accuracy * (1 - accuracy))
    centre = (accuracy + spread / 2) / (1 + spread)
    half = math.sqrt(spread * accuracy * (1 - accuracy) + spread**2 / 4) / (1 + spread)
    return max(0.0, min(centre - half, accuracy)), min(1.0, max(centre + half, accuracy))


def r2_interval(predicted: np.ndarray, y: np.ndarray, clusters: np.ndarray) -> Interval | None:
    """The jackknife works on log(1 − R²), which is far closer to a normal distribution than R² is."""
    counts = _sums_without_each(np.ones(len(y)), clusters)
    unexplained = []
    for errors, offsets in zip((predicted - y).T, (y - y.mean(axis=0)).T, strict=True):
        variation = _sums_without_each(offsets**2, clusters) - _sums_without_each(offsets, clusters) ** 2 / counts
        if variation.min() <= 1e-12 * offsets @ offsets:
            return None
        unexplained.append(_sums_without_each(errors**2, clusters) / variation)
    margin = _jackknife_margin(np.log(np.mean(unexplained, axis=0).clip(1e-300)))
    whole = float(np.mean(((predicted - y) ** 2).mean(axis=0) / y.var(axis=0)))
    factor = math.exp(min(margin, 50))
    return 1 - whole * factor, 1 - whole / factor


def paired_verdict(scores: np.ndarray, others: np.ndarray, clusters: np.ndarray) -> Verdict:
    """Says whether one model's scores on the same examples are above another's by more than chance."""
    differences = scores - others
    # Counts of right answers move in whole steps. Without this continuity correction, four wins to none would pass.
    correction = 1 / len(differences) if np.isin(differences, (-1, 0, 1)).all() else 1e-6
    if not clusters.max() or abs(differences.mean()) - correction <= margin_of_mean(differences, clusters):
        return "tie"
    return "better" if differences.mean() > 0 else "worse"


def design_effect(y: np.ndarray, groups: np.ndarray) -> float:
    """Returns how many examples count as one, given how alike the targets of a group are (Kish's formula)."""
    _, member_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    columns = y.T if y.ndim > 1 else np.unique(y)[:_MOST_CLASSES, None] == y
    total = sum(column.var() for column in columns)
    if len(sizes) == len(y) or not total:
        return 1.0
    within = sum(((column - (np.bincount(member_of, column) / sizes)[member_of]) ** 2).sum() for column in columns)
    correlation = 1 - within / (len(y) - len(sizes)) / total
    return float(1 + (sizes.mean() - 1) * max(correlation, 0))
