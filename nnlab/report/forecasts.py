"""`predict --plot` draws each forecast after the history that it was made from."""

import math
from itertools import islice
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from nnlab.console import notice
from nnlab.inference.forecasts import Forecasts
from nnlab.preprocessing.encoders.series.encoder import WindowEncoder
from nnlab.preprocessing.encoders.series.windows import Windows
from nnlab.report.figures import BLUE, GREY, figure

_MOST_PANELS = 12


def _draw(axes: Axes, windows: Windows, place: int, forecast: np.ndarray, bounds: np.ndarray | None) -> None:
    history, ahead = windows.history, np.arange(1, len(forecast) + 1)
    series = history.series[place]
    first = max(history.starts[series], place + 1 - max(4 * len(forecast), 40))
    shown = np.arange(first, min(place + len(forecast) + 1, history.starts[series + 1]))
    axes.plot(shown - place, history.values[shown], color=GREY, label="actual")
    axes.plot(ahead, forecast, color=BLUE, marker="." if len(forecast) <= 30 else "", label="forecast")
    if bounds is not None:
        span = ahead if len(ahead) > 1 else np.array([0.7, 1.3])
        axes.fill_between(
            span, *np.broadcast_to(bounds, (2, len(span))), color=BLUE, alpha=0.15, linewidth=0, label="90% interval"
        )
    ticks = [
        tick
        for tick in MaxNLocator(5, integer=True).tick_values(first - place, int(ahead[-1]))
        if first - place <= tick <= ahead[-1]
    ]
    axes.set_xticks(ticks, [label.replace(" ", "\n") for label in history.labels(place, np.array(ticks, int))])
    axes.set_title(history.names[series], loc="left")
    axes.grid()


def draw_forecasts(path: Path, forecasts: Forecasts) -> None:
    origins = list(islice(forecasts.origins(), _MOST_PANELS))
    if len(forecasts.outputs) > _MOST_PANELS:
        notice(f"The picture shows the first {_MOST_PANELS} of {len(forecasts.outputs):,} forecasts.")
    assert isinstance(forecasts.encoder, WindowEncoder)
    columns, target = 1 if len(origins) < 4 else 2, forecasts.encoder.target
    rows = math.ceil(len(origins) / columns)
    texts = [target, *(windows.history.names[windows.history.series[place]] for windows, place in origins)]
    with figure(path, 3 + 5.5 * columns, 1 + 2.8 * rows, texts) as drawing:
        for index, (windows, place) in enumerate(origins):
            axes = drawing.add_subplot(rows, columns, index + 1, ylabel=target)
            bounds = None if forecasts.bounds is None else forecasts.bounds[:, index]
            _draw(axes, windows, place, forecasts.outputs[index], bounds)
        drawing.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=3)
