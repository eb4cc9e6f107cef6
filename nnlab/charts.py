"""Works out the geometry of charts. Templates draw them as SVG, which follows the page's colours and fonts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

LEFT, RIGHT, TOP, BOTTOM = 52, 388, 10, 238
MOST_POINTS = 600


@dataclass(frozen=True)
class Series:
    label: str
    x: np.ndarray
    y: np.ndarray
    style: Literal["line", "dashed", "dots", "guide"] = "line"
    colour: int = 0


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    start: int
    end: int
    form: Literal["number", "whole", "percent"] = "number"

    def place(self, values: np.ndarray | float) -> np.ndarray:
        share = (np.asarray(values) - self.low) / (self.high - self.low)
        return np.asarray(self.start + share * (self.end - self.start)).round(1)

    def ticks(self) -> list[tuple[float, str]]:
        rough = (self.high - self.low) / 6
        magnitude = 10.0 ** math.floor(math.log10(rough))
        step = next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude >= rough)
        step = max(step, 1) if self.form == "whole" else step
        values = np.arange(math.ceil(self.low / step), math.floor(self.high / step) + 1, dtype=float) * step
        if self.form == "percent":
            return [(float(self.place(value)), f"{100 * value:.4g}%") for value in values if 0 <= value <= 1 + 1e-9]
        return [(float(self.place(value)), _short(value)) for value in values]


def _short(value: float) -> str:
    for least, unit, letter in ((1e9, 1e9, "G"), (1e6, 1e6, "M"), (1e4, 1e3, "k")):
        if least <= abs(value) < 1e12:
            return f"{value / unit:.5g}{letter}"
    return f"{value + 0:.5g}"


def extent(values: Sequence[np.ndarray], margin: float = 0.04) -> tuple[float, float]:
    low, high = min(float(array.min()) for array in values), max(float(array.max()) for array in values)
    pad = margin * (high - low) if high - low > 1e-9 * abs(high) else max(abs(high) * 0.05, 0.05)
    return low - pad, high + pad


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    series: Sequence[Series]
    x_form: Literal["number", "whole", "percent"] = "number"
    y_form: Literal["number", "percent"] = "number"
    background: str | None = None
    """This picture fills the plot, behind the series."""
    shows_examples: bool = False
    """Its points are values from the data itself."""
    x: Axis = field(init=False)
    y: Axis = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "x", Axis(*extent([series.x for series in self.series]), LEFT, RIGHT, self.x_form))
        object.__setattr__(self, "y", Axis(*extent([series.y for series in self.series]), BOTTOM, TOP, self.y_form))

    def points(self, series: Series) -> list[tuple[float, float]]:
        kept = np.unique(np.linspace(0, len(series.x) - 1, min(len(series.x), MOST_POINTS)).round().astype(int))
        return list(zip(self.x.place(series.x[kept]).tolist(), self.y.place(series.y[kept]).tolist(), strict=True))


def learning_curves(histories: Mapping[str, Sequence[dict[str, float]]], best_epoch: int | None = None) -> list[Chart]:
    """For one run, training and validation differ in colour; for several, the runs do."""
    charts = []
    for metric in ("loss", "accuracy"):
        series = []
        for index, (name, history) in enumerate(histories.items()):
            for split, key in enumerate((metric, f"val_{metric}")):
                if history and key in history[0]:
                    x, y = (np.array([row[column] for row in history]) for column in ("epoch", key))
                    if len(histories) == 1:
                        series.append(Series(("training", "validation")[split], x, y, "line", split))
                    else:
                        series.append(Series("" if split else name, x, y, "dashed" if split else "line", index))
        if not series:
            continue
        if best_epoch:
            ends = np.array(extent([one.y for one in series], 0))
            series.append(Series("weights kept", np.array([best_epoch] * 2), ends, "guide"))
        charts.append(Chart(metric.capitalize(), "epoch", series, "whole", "number" if metric == "loss" else "percent"))
    return charts
