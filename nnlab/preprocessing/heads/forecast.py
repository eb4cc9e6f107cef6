"""A forecast has an amount for each step ahead, measured from its window's level. A missing one is NaN."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nnlab.errors import counted
from nnlab.preprocessing.heads import numpy_ops
from nnlab.preprocessing.heads.amounts import AmountHead
from nnlab.preprocessing.heads.base import Activate, LinearForm, Rescale
from nnlab.preprocessing.heads.target import Target


class ForecastHead(AmountHead):
    """A `Forecaster` knows the windows, and so gives the outputs and the metrics in the series' own units."""

    headline, headline_is_error = "mae", True
    linear = LinearForm("ridge regression", "mse", "linear", 1.0)

    @classmethod
    def fit_target(cls, names: tuple[str, ...], y: np.ndarray, activation: str, standardize: bool) -> Target:
        return Target(task="forecast", names=names, prior=(0.0,) * len(names))

    @classmethod
    def describe(cls, names: Sequence[str], y: np.ndarray) -> str:
        return f"; forecasting {counted(len(names), 'step')} ahead."

    @classmethod
    def wild_targets(cls, y: np.ndarray) -> np.ndarray:
        return np.zeros(len(y), bool)

    @classmethod
    def can_be_non_negative(cls, y: np.ndarray) -> bool:
        return True

    @classmethod
    def looks_non_negative(cls, y: np.ndarray) -> bool:
        """Counts cannot go below 0, and neither can an amount that is often exactly 0."""
        known = y[~np.isnan(y[:, 0]), 0]
        return bool(known.min() >= 0 and ((known % 1 == 0).all() or np.mean(known == 0) > 0.01))

    def in_own_units(self, activated: Any, rescale: Rescale, activate: Activate) -> Any:
        return activated

    def example_losses(self, logits: Any, targets: Any, ops: Any = numpy_ops) -> Any:
        is_missing = ops.isnan(targets)
        return super().example_losses(ops.where(is_missing, 0.0, logits), ops.where(is_missing, 0.0, targets), ops)

    def squared_errors(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.asarray(np.nansum((outputs - y) ** 2, axis=1))

    def name_output(self, column: int) -> str:
        return f"the forecast for {self.target.names[column]}"

    def snippet(self) -> str:
        amounts = "(level + scale * output).clip(0)" if self.target.non_negative else "(level + scale * output)"
        return f"dict(zip(ahead, {amounts}.tolist()))"
