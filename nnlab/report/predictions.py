"""A picture of examples, each with what the model made of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nnlab.report.figures import BLUE, GREY, RED, figure

MOST_PANELS = 60


@dataclass(frozen=True)
class Panel:
    image: np.ndarray | None
    """From 0 to 1, height × width × channels. Without one, the bars are drawn."""
    bars: dict[str, float]
    title: str
    caption: str
    is_wrong: bool


def _shortened(text: str, length: int = 24) -> str:
    return text if len(text) <= length else f"…{text[1 - length :]}"


def draw_predictions(path: Path, panels: Sequence[Panel]) -> None:
    has_images = panels[0].image is not None
    columns = min(len(panels), 6 if has_images else 3)
    rows = -(-len(panels) // columns)
    texts = [text for panel in panels for text in (panel.title, panel.caption, *panel.bars)]
    with figure(path, max(3, columns * (1.9 if has_images else 3.6)), rows * 2.3, texts) as drawing:
        drawing.set_layout_engine("constrained")
        for index, panel in enumerate(panels, 1):
            axes = drawing.add_subplot(rows, columns, index)
            if panel.image is None:
                bars = axes.barh(range(len(panel.bars)), list(panel.bars.values()), color=BLUE)
                axes.set_yticks(range(len(panel.bars)), [_shortened(name, 16) for name in panel.bars])
                axes.bar_label(bars, fmt="%.3g", padding=2, fontsize=8)
                axes.margins(x=0.25)
                axes.invert_yaxis()
            else:
                axes.imshow(panel.image.clip(0, 1), cmap="gray", vmin=0, vmax=1)
                axes.set_yticks([])
            axes.set_xticks([])
            axes.set_title(_shortened(panel.title, 30), color=RED if panel.is_wrong else "black", fontsize=10)
            axes.set_xlabel(_shortened(panel.caption), color=RED if panel.is_wrong else GREY, fontsize=8)
