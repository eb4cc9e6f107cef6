"""`predict --plot` draws examples, each with what the model made of it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from nnlab.console import notice
from nnlab.formatting import format_answer
from nnlab.inference.forecasts import Forecasts
from nnlab.inference.predictions import Predictions, is_wrong
from nnlab.report.figures import BLUE, GREY, ORANGE, RED, figure
from nnlab.report.forecasts import draw_forecasts

MOST_PANELS = 60
_MOST_TARGETS = 4
Explainer = Callable[[np.ndarray, np.ndarray], list[np.ndarray]]
"""An explainer turns inputs and outputs into the images to show."""


@dataclass(frozen=True)
class Panel:
    image: np.ndarray | None
    """The image is height × width × channels, from 0 to 1. Without one, the bars are drawn."""
    bars: dict[str, float]
    title: str
    caption: str
    is_wrong: bool


def _shortened(text: str, length: int = 24) -> str:
    return text if len(text) <= length else f"…{text[1 - length :]}"


def _panels(predictions: Predictions, explain: Explainer | None) -> Iterator[Panel]:
    batches = predictions.batches[:MOST_PANELS]
    x = np.concatenate([examples.x(slice(MOST_PANELS)) for examples in batches])[:MOST_PANELS]
    images = explain(x, predictions.outputs[: len(x)]) if explain else predictions.pictures(x)
    names = predictions.head.target.names
    for index, record, outputs in zip(range(len(x)), predictions.records(), predictions.outputs, strict=False):
        bars = {names[column]: float(outputs[column]) for column in sorted(np.argsort(-outputs)[:6])}
        confidence = f" ({record['confidence']:.0%})" if "confidence" in record else ""
        title = format_answer(record["prediction"]) + confidence
        caption = f"actual: {format_answer(record['actual'])}" if "actual" in record else record["id"]
        if "actual" in record and not images:
            caption = f"example {_shortened(record['id'], 12)}; {caption}"
        yield Panel(images[index] if images else None, bars, title, caption, is_wrong(record))


def _draw_amounts(path: Path, predictions: Predictions) -> None:
    """Each target has one axis for all the examples, so that they can be compared."""
    records = list(islice(predictions.records(), MOST_PANELS))
    names, places = predictions.head.target.names[:_MOST_TARGETS], np.arange(len(records))
    labels = [_shortened(record["id"]) for record in records]
    if len(predictions.head.target.names) > _MOST_TARGETS:
        notice(f"The picture shows the first {_MOST_TARGETS} targets.")

    def values(key: str, name: str) -> list[float]:
        found = (record.get(key, np.nan) for record in records)
        return [value[name] if isinstance(value, dict) else value for value in found]

    with figure(path, 2.5 + 4 * len(names), 1.4 + 0.3 * len(records), [*labels, *names]) as drawing:
        for axes, name in zip(drawing.subplots(1, len(names), sharey=True, squeeze=False)[0], names, strict=True):
            axes.plot(values("prediction", name), places, "o", color=BLUE, label="prediction")
            if "low" in records[0]:
                ends = values("low", name), values("high", name)
                axes.hlines(places, *ends, color=BLUE, alpha=0.3, linewidth=5, label="90% interval")
            if any("actual" in record for record in records):
                axes.plot(values("actual", name), places, "x", color=ORANGE, label="actual")
            axes.set(xlabel=name, ylim=(len(records) - 0.5, -0.5))
            axes.set_yticks(places, labels)
            axes.grid(axis="x")
        drawing.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)


def draw_predictions(path: Path, predictions: Predictions, explain: Explainer | None = None) -> None:
    if isinstance(predictions, Forecasts):
        draw_forecasts(path, predictions)
        return
    if len(predictions) > MOST_PANELS:
        notice(f"The picture shows the first {MOST_PANELS} of {len(predictions):,} predictions.")
    panels = list(_panels(predictions, explain))
    has_images = panels[0].image is not None
    if not has_images and not predictions.head.class_names:
        _draw_amounts(path, predictions)
        return
    columns = min(len(panels), 6 if has_images else 3)
    rows = math.ceil(len(panels) / columns)
    texts = [text for panel in panels for text in (panel.title, panel.caption, *panel.bars)]
    with figure(path, max(3, columns * (1.9 if has_images else 3.6)), rows * 2.3, texts) as drawing:
        for index, panel in enumerate(panels, 1):
            axes = drawing.add_subplot(rows, columns, index)
            if panel.image is None:
                bars = axes.barh(range(len(panel.bars)), list(panel.bars.values()), color=BLUE)
                axes.set_yticks(range(len(panel.bars)), [_shortened(name, 16) for name in panel.bars])
                axes.bar_label(bars, fmt="{:.0%}", padding=2, fontsize=8)
                axes.set_xlim(0, 1.15)
                axes.invert_yaxis()
            else:
                axes.imshow(panel.image.clip(0, 1), cmap="gray", vmin=0, vmax=1)
                axes.set_yticks([])
            axes.set_xticks([])
            axes.set_title(_shortened(panel.title, 30), color=RED if panel.is_wrong else "black", fontsize=10)
            axes.set_xlabel(
                _shortened(panel.caption, 24 if has_images else 44), color=RED if panel.is_wrong else GREY, fontsize=8
            )
