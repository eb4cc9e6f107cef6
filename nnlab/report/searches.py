"""The pictures of `tune` and `lr-find`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FormatStrFormatter, LogLocator, MaxNLocator, NullFormatter, PercentFormatter

from nnlab.report.figures import BLUE, GREY, ORANGE, figure

_MARKS = {"pruned": (GREY, "x", 22), "finished": (BLUE, "o", 30), "best": (ORANGE, "*", 170)}
_COLUMNS = 3


def _label_plainly(axis: Axis) -> None:
    """A logarithmic axis's own labels are mathematics, which is off so that users' names stay text."""
    axis.set_major_formatter(FormatStrFormatter("%g"))
    axis.set_minor_formatter(NullFormatter())


def _places(axes: Axes, values: Sequence[object]) -> np.ndarray:
    """Numbers where they lie, on a logarithmic axis if they span much; anything else side by side."""
    choices = sorted(set(map(str, values)))
    with suppress(ValueError):
        numbers = np.array(list(map(str, values)), float)
        if len(choices) > 6:
            if 0 < 25 * numbers.min() < numbers.max():
                axes.set_xscale("log")
                _label_plainly(axes.xaxis)
            return numbers
        choices.sort(key=float)
    axes.set_xticks(range(len(choices)), [choice[:16] for choice in choices])
    axes.set_xlim(-0.5, len(choices) - 0.5)
    return np.array([choices.index(str(value)) for value in values])


def draw_trials(
    path: Path, measure: str, metrics: Sequence[float], settings: Sequence[Mapping[str, object]], states: Sequence[str]
) -> None:
    """A panel for each setting, and in it a mark for each trial."""
    names = list(dict.fromkeys(name for trial in settings for name in trial))
    rows, columns = -(-len(names) // _COLUMNS), min(len(names), _COLUMNS)
    with figure(
        path, 3.7 * columns, 3 * rows + 0.4, [str(value) for trial in settings for value in trial.values()]
    ) as drawing:
        drawing.set_layout_engine("constrained")
        for index, name in enumerate(names):
            axes = drawing.add_subplot(rows, columns, index + 1)
            shown = [number for number, trial in enumerate(settings) if name in trial]
            values = [settings[number][name] for number in shown]
            x, y = np.array(values) if name == "trial" else _places(axes, values), np.take(metrics, shown)
            for state, (colour, marker, size) in _MARKS.items():
                chosen = np.take(states, shown) == state
                axes.scatter(x[chosen], y[chosen], size, colour, marker=marker, label=None if index else state)
            if name == "trial":
                axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            if "accuracy" in measure:
                axes.yaxis.set_major_formatter(PercentFormatter(1))
            elif 0 < 5 * min(metrics) < max(metrics):
                axes.set_yscale("log")
                axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if max(metrics) < 1e3 * min(metrics) else (1,)))
                _label_plainly(axes.yaxis)
            axes.set(xlabel=name, ylabel="" if index % columns else measure)
            axes.grid()
        drawing.legend(loc="outside upper right", ncols=len(_MARKS))


def draw_sweep(path: Path, name: str, rates: np.ndarray, losses: np.ndarray, suggestion: float) -> None:
    with figure(path, 6.4, 3.8, [name]) as drawing:
        drawing.set_layout_engine("constrained")
        axes = drawing.subplots()
        axes.semilogx(rates, losses, color=BLUE)
        _label_plainly(axes.xaxis)
        axes.axvline(suggestion, color=ORANGE, linestyle="--", label=f"suggested: {suggestion:g}")
        axes.set(xlabel="learning rate", ylabel="training loss", ylim=(0, 1.5 * np.median(losses[: len(losses) // 4])))
        axes.set_title(name, loc="left")
        axes.legend(loc="lower left")
        axes.grid()
