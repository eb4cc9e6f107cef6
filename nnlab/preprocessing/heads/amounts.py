"""Each example has one or several amounts, which makes the task regression."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from nnlab.charts import MOST_POINTS, Chart, Series, extent
from nnlab.errors import InputError, SettingError, listing
from nnlab.formatting import format_answer
from nnlab.intervals import Interval, r2_interval
from nnlab.model.scaling import Scaling
from nnlab.preprocessing.heads.base import Activate, Column, Head, LinearForm, Metrics, Rescale, check_same_targets
from nnlab.preprocessing.heads.target import Target
from nnlab.preprocessing.labels import labels_of
from nnlab.preprocessing.outliers import are_wild
from nnlab.preprocessing.raw import Raw

OUTPUT_RANGES = {"sigmoid": (0.0, 1.0), "tanh": (-1.0, 1.0), "softsign": (-1.0, 1.0), "relu6": (0.0, 6.0)}
OUTPUT_RANGES |= {"relu": (0, np.inf), "softplus": (0, np.inf)}
_MOST_CHARTED = 3
_WORST_DRAWN = 50


def _regression_metrics(outputs: np.ndarray, y: np.ndarray) -> Metrics:
    squared, variance = ((outputs - y) ** 2).mean(axis=0), y.var(axis=0)
    # R² is undefined for a target that does not vary.
    r2 = float(np.mean(1 - squared / variance)) if variance.all() else None
    return {"rmse": float(np.sqrt(squared.mean())), "mae": float(np.abs(outputs - y).mean()), "r2": r2}


def _drawn_rows(errors: np.ndarray) -> np.ndarray:
    """Of many rows, the worst are all drawn, with an even sample of the rest."""
    ranked = np.argsort(-errors, kind="stable")
    rest = np.sort(ranked[_WORST_DRAWN:])
    return np.concatenate([ranked[:_WORST_DRAWN], rest[:: math.ceil(len(rest) / (MOST_POINTS - _WORST_DRAWN)) or 1]])


def _regression_charts(name: str, actual: np.ndarray, predicted: np.ndarray) -> list[Chart]:
    count, label = len(actual), ""
    if count > MOST_POINTS:
        rows = _drawn_rows(abs(actual - predicted))
        actual, predicted = actual[rows], predicted[rows]
        label = f"the {_WORST_DRAWN} worst of {count:,} examples, and a sample of {len(rows) - _WORST_DRAWN} others"
    both, own = np.array(extent([actual, predicted], 0)), np.array(extent([predicted], 0))
    fit = [Series(label, actual, predicted, "dots"), Series("perfect", both, both, "guide")]
    residuals = [Series(label, predicted, actual - predicted, "dots"), Series("", own, np.zeros(2), "guide")]
    return [
        Chart(f"Predicted {name} against actual", "actual", fit, shows_examples=True),
        Chart(f"Residuals of {name}: actual − predicted", "predicted", residuals, shows_examples=True),
    ]


class AmountHead(Head):
    headline = "r2"
    linear = LinearForm("linear regression", "mse", "linear", 1.0)

    @classmethod
    def find_names(cls, raw: Raw, units: int | None = None) -> tuple[str, ...]:
        labels = labels_of(raw)
        if labels.classes:
            raise InputError(f"{raw.origin}: regression needs numbers, but the targets are {listing(labels.classes)}.")
        return labels.column_names

    @classmethod
    def encode(cls, raw: Raw, names: Sequence[str]) -> np.ndarray:
        found = cls.find_names(raw)
        check_same_targets(raw, found, names, len(found) == len(names))
        return labels_of(raw).values

    @classmethod
    def fit_target(cls, names: tuple[str, ...], y: np.ndarray, activation: str, standardize: bool) -> Target:
        low, high = OUTPUT_RANGES.get(activation, (-np.inf, np.inf))
        if y.min() < low or y.max() > high:
            raise SettingError(
                ("model", "layers"),
                f"the targets run from {y.min():g} to {y.max():g}, which a last activation of {activation} cannot "
                "give. Remove that activation.",
            )
        mean = tuple(y.mean(axis=0))
        scaling = None
        if standardize and activation == "linear":
            scaling = Scaling(mean=mean, std=tuple(y.std(axis=0)))
        elif standardize and high == np.inf:
            # Centring would ask a ReLU for negative values.
            scaling = Scaling(mean=(0.0,) * len(names), std=tuple(np.sqrt((y**2).mean(axis=0))))
        return Target(task="regression", names=names, prior=mean, scaling=scaling)

    @classmethod
    def describe(cls, names: Sequence[str], y: np.ndarray) -> str:
        return f"; regression on {listing(names)}."

    @classmethod
    def wild_targets(cls, y: np.ndarray) -> np.ndarray:
        return np.asarray(np.any([are_wild(column) for column in y.T], axis=0))

    @classmethod
    def can_be_non_negative(cls, y: np.ndarray) -> bool:
        return bool(y.min() >= 0)

    @classmethod
    def looks_non_negative(cls, y: np.ndarray) -> bool:
        # Only amounts that crowd against 0 would be predicted below it.
        return bool((y >= 0).all() and (y.min(axis=0) < y.std(axis=0)).all())

    def in_own_units(self, activated: Any, rescale: Rescale, activate: Activate) -> Any:
        scaling = self.target.scaling
        amounts = rescale(activated, scaling.std, scaling.mean) if scaling else activated
        return activate(amounts, "relu") if self.target.non_negative else amounts

    def network_targets(self, y: np.ndarray) -> np.ndarray:
        if scaling := self.target.scaling:
            y = (y - scaling.mean) * scaling.scale
        return y.astype(np.float32)

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def _task_metrics(self, outputs: np.ndarray, y: np.ndarray) -> Metrics:
        return _regression_metrics(outputs, y) | {
            "baseline": {"rule": "always the training mean"} | _regression_metrics(np.array([self.target.prior]), y),
            "per_target": {
                name: _regression_metrics(outputs[:, [i]], y[:, [i]]) for i, name in enumerate(self.target.names)
            },
        }

    def example_scores(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        variance = y.var(axis=0)
        return np.asarray(1 - ((outputs - y) ** 2 / np.where(variance > 0, variance, 1)).mean(axis=1))

    def interval(self, outputs: np.ndarray, y: np.ndarray, clusters: np.ndarray) -> Interval | None:
        return r2_interval(outputs, y, clusters)

    def answers(self, decided: np.ndarray) -> list[Any]:
        if len(self.target.names) == 1:
            return list(decided[:, 0].tolist())
        return [dict(zip(self.target.names, row, strict=True)) for row in decided.tolist()]

    def columns(self, outputs: np.ndarray) -> dict[str, Column]:
        names = self.target.names
        headers = ["prediction"] if len(names) == 1 else [f"prediction_{name}" for name in names]
        return dict(zip(headers, outputs.T, strict=True))

    def badness(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.asarray((abs(outputs - y) / (y.std(axis=0) + 1e-30)).max(axis=1))

    def squared_errors(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.asarray((((outputs - y) * (self.target.scaling or Scaling()).scale) ** 2).sum(axis=1))

    def explained_outputs(self, outputs: np.ndarray) -> np.ndarray:
        return np.zeros(len(outputs), int)

    def name_output(self, column: int) -> str:
        return f"the predicted {self.target.names[column]}"

    def format_output(self, value: float) -> str:
        return format_answer(float(f"{value:.3g}"))

    def charts(self, outputs: np.ndarray, y: np.ndarray) -> list[Chart]:
        names = enumerate(self.target.names[:_MOST_CHARTED])
        return [chart for index, name in names for chart in _regression_charts(name, y[:, index], outputs[:, index])]

    def snippet(self) -> str:
        return "dict(zip(names, output.tolist()))"
