"""Temperature scaling (Guo et al., 2017) divides the logits by one number, so that the probabilities come true."""

import numpy as np

from nnlab.preprocessing.heads.base import Head

_MOST_VALUES = 1_000_000
_LEAST_GAIN = 3.3
"""Chance alone improves the log-likelihood by this much once in a hundred times."""
_STD_OF_LOG_TEMPERATURE = 0.5
"""Without this prior, a small validation set with no mistake would make every answer certain."""


def fit_temperature(head: Head, logits: np.ndarray, y: np.ndarray) -> float:
    """Returns 1 unless the examples clearly call for another temperature."""
    if head.objective.loss != "cross_entropy":
        return 1.0
    step = 1 + logits.size // _MOST_VALUES
    logits, y = logits[::step], y[::step]

    def cost(log_temperature: float) -> float:
        prior = (log_temperature / _STD_OF_LOG_TEMPERATURE) ** 2 / 2
        return len(y) * head.mean_loss(logits / np.exp(log_temperature), y) + prior

    best = 0.0
    for step_size in 0.5 ** np.arange(7):
        best = min((best - step_size, best, best + step_size), key=cost)
    return float(np.exp(best)) if cost(0) - cost(best) > _LEAST_GAIN else 1.0
