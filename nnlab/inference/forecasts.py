"""Forecasts are predictions with a line for each step ahead."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from nnlab.charts import Chart, Series
from nnlab.inference.predictions import Predictions, truth_cell
from nnlab.preprocessing.encoders.series.windows import Windows
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.heads.base import Column

_SHOWN_HORIZONS = 2
_MOST_CHARTS = 6


def windows_of(examples: Examples) -> Windows:
    assert isinstance(examples.store, Windows)
    return examples.store


def forecast_chart(title: str, example: Examples, forecast: np.ndarray, bounds: np.ndarray | None) -> Chart:
    """Draws one forecast after the end of its history, and beside any later values that are known."""
    windows, steps = windows_of(example), np.arange(1, len(forecast) + 1)
    past = windows.past(example.rows)[0, -_SHOWN_HORIZONS * max(len(steps), 14) :]
    values = np.append(past, windows.future(example.rows))
    is_known, places = ~np.isnan(values), np.arange(len(values)) + 1 - len(past)
    series = [Series("actual", places[is_known], values[is_known], "line", 9), Series("forecast", steps, forecast)]
    if bounds is not None:
        series += [Series("90% interval", steps, bounds[0], "guide"), Series("", steps, bounds[1], "guide")]
    return Chart(title, "steps ahead", series, "whole", shows_examples=True)


@dataclass(frozen=True)
class Forecasts(Predictions):
    def __len__(self) -> int:
        return self.outputs.size

    def origins(self) -> Iterator[tuple[Windows, int]]:
        """Yields the place at which each forecast's window ends."""
        return ((windows_of(examples), place) for examples in self.batches for place in examples.rows.tolist())

    @cached_property
    def _lines(self) -> list[dict[str, Any]]:
        lines, steps = [], np.arange(1, self.outputs.shape[1] + 1)
        are_known = [bool(examples.y.size) for examples in self.batches for _ in examples.rows]
        for index, (windows, place) in enumerate(self.origins()):
            history = windows.history
            series, actual = history.names[history.series[place]], windows.future(np.array([place]))[0]
            for step, time in enumerate(history.labels(place, steps)):
                line = {"id": f"{series} {time}".strip(), "prediction": float(self.outputs[index, step])}
                if self.bounds is not None:
                    line |= dict(zip(("low", "high"), self.bounds[:, index, step].tolist(), strict=True))
                line |= {"notes": self.notes[index], "time": time, "step": step + 1} | (
                    {"series": series} if series else {}
                )
                lines.append(
                    line | ({"actual": float(actual[step])} if are_known[index] and not np.isnan(actual[step]) else {})
                )
        return lines

    def records(self) -> Iterator[dict[str, Any]]:
        return iter(self._lines)

    def example_records(self) -> Iterator[dict[str, Any]]:
        return (line for line in self._lines if line["step"] == 1)

    def charts(self) -> list[Chart]:
        examples = (batch.subset(np.array([index])) for batch in self.batches for index in range(len(batch)))
        charts = []
        for index, example in enumerate(islice(examples, _MOST_CHARTS)):
            bounds = None if self.bounds is None else self.bounds[:, index]
            charts.append(forecast_chart(f"After {example.ids()[0]}", example, self.outputs[index], bounds))
        return charts

    def columns(self) -> dict[str, Column]:
        keys = dict.fromkeys(key for line in self._lines for key in line)
        columns: dict[str, Any] = {key: [line.get(key) for line in self._lines] for key in keys}
        columns |= {key: np.array(columns[key]) for key in ("prediction", "low", "high", "step") if key in keys}
        columns["notes"] = list(map(" ".join, columns["notes"]))
        return columns | ({"actual": list(map(truth_cell, columns["actual"]))} if "actual" in keys else {})
