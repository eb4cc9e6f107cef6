"""This module draws the pictures of `tune` and `lr-find`."""

import math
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
    """Labels a logarithmic axis in plain text, since math text is off to keep users' names as they are."""
    axis.set_major_formatter(FormatStrFormatter("%g"))
    axis.set_minor_formatter(NullFormatter())


def _places(axes: Axes, values: Sequence[object]) -> np.ndarray:
    """Returns each value's x. Numbers go on a scale, logarithmic if they span much; others go side by side."""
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
    path: Path, label: str, metrics: Sequence[float], settings: Sequence[Mapping[str, object]], states: Sequence[str]
) -> None:
    """Draws a panel for each setting, and in it a mark for each trial."""
    names = list(dict.fromkeys(name for trial in settings for name in trial))
    rows, columns = math.ceil(len(names) / _COLUMNS), min(len(names), _COLUMNS)
    texts = [str(value) for trial in settings for value in trial.values()]
    with figure(path, 3.7 * columns, 3 * rows + 0.4, texts) as drawing:
        for index, name in enumerate(names):
            axes = drawing.add_subplot(rows, columns, index + 1)
            shown = [number for number, trial in enumerate(settings) if name in trial]
            values = [settings[number][name] for number in shown]
            x = np.array(values) if name == "trial" else _places(axes, values)
            y = np.take(metrics, shown)
            for state, (colour, marker, size) in _MARKS.items():
                chosen = np.take(states, shown) == state
                axes.scatter(x[chosen], y[chosen], size, colour, marker=marker, label=None if index else state)
            if name == "trial":
                axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            if "accuracy" in label:
                axes.yaxis.set_major_formatter(PercentFormatter(1))
            elif 0 < 5 * min(metrics) < max(metrics):
                axes.set_yscale("log")
                axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if max(metrics) < 1e3 * min(metrics) else (1,)))
                _label_plainly(axes.yaxis)
            axes.set(xlabel=name, ylabel="" if index % columns else label)
            axes.grid()
        drawing.legend(loc="outside upper right", ncols=len(_MARKS))


def draw_sweep(path: Path, name: str, rates: np.ndarray, losses: np.ndarray, suggestion: float) -> None:
    with figure(path, 6.4, 3.8, [name]) as drawing:
        axes = drawing.subplots()
        axes.semilogx(rates, losses, color=BLUE)
        _label_plainly(axes.xaxis)
        axes.axvline(suggestion, color=ORANGE, linestyle="--", label=f"suggested: {suggestion:g}")
        axes.set(xlabel="learning rate", ylabel="training loss", ylim=(0, 1.5 * np.median(losses[: len(losses) // 4])))
        axes.set_title(name, loc="left")
        axes.legend(loc="lower left")
        axes.grid()
