"""The geometry of the pages' charts. The templates draw them as SVG, which follows the page's colours and fonts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

LEFT, RIGHT, TOP, BOTTOM = 52, 388, 10, 238
_MOST_POINTS = 600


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
        step = next(
            size for factor in (1, 2, 5, 10) if (size := factor * 10.0 ** math.floor(math.log10(rough))) >= rough
        )
        step = max(step, 1) if self.form == "whole" else step
        values = np.arange(math.ceil(self.low / step), math.floor(self.high / step) + 1, dtype=float) * step
        return [
            (float(self.place(value)), f"{100 * value:.4g}%" if self.form == "percent" else _short(value))
            for value in values
            if self.form != "percent" or 0 <= value <= 1 + 1e-9
        ]


def _short(value: float) -> str:
    for size, letter in ((1e9, "G"), (1e6, "M"), (1e4, "k")):
        if size <= abs(value) < 1e12:
            return f"{value / (1e3 if letter == 'k' else size):.5g}{letter}"
    return f"{value + 0:.5g}"


def extent(values: Sequence[np.ndarray], margin: float = 0.04) -> tuple[float, float]:
    low, high = min(float(part.min()) for part in values), max(float(part.max()) for part in values)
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
    """A picture that fills the plot."""
    x: Axis = field(init=False)
    y: Axis = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "x", Axis(*extent([series.x for series in self.series]), LEFT, RIGHT, self.x_form))
        object.__setattr__(self, "y", Axis(*extent([series.y for series in self.series]), BOTTOM, TOP, self.y_form))

    def points(self, series: Series) -> list[tuple[float, float]]:
        kept = np.unique(np.linspace(0, len(series.x) - 1, min(len(series.x), _MOST_POINTS)).round().astype(int))
        return list(zip(self.x.place(series.x[kept]).tolist(), self.y.place(series.y[kept]).tolist(), strict=True))


def learning_curves(histories: Mapping[str, Sequence[dict[str, float]]], best_epoch: int | None = None) -> list[Chart]:
    """For one run, training and validation differ in colour; for several, the runs do."""
    charts = []
    for measure in ("loss", "accuracy"):
        series = []
        for index, (name, history) in enumerate(histories.items()):
            for part, key in enumerate((measure, f"val_{measure}")):
                if history and key in history[0]:
                    x, y = (np.array([row[column] for row in history]) for column in ("epoch", key))
                    if len(histories) == 1:
                        series.append(Series(("training", "validation")[part], x, y, "line", part))
                    else:
                        series.append(Series("" if part else name, x, y, "dashed" if part else "line", index))
        if series and best_epoch:
            ends = np.array(extent([one.y for one in series], 0))
            series.append(Series("weights kept", np.array([best_epoch] * 2), ends, "guide"))
        if series:
            charts.append(
                Chart(measure.capitalize(), "epoch", series, "whole", "percent" if measure == "accuracy" else "number")
            )
    return charts
