"""curves.png: loss and accuracy by epoch."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.ticker import MaxNLocator, PercentFormatter

from nnlab.report.figures import BLUE, GREY, ORANGE, figure


def draw_curves(path: Path, name: str, history: Sequence[dict[str, float]], best_epoch: int | None) -> None:
    measures = [measure for measure in ("loss", "accuracy") if measure in history[0]]
    epochs = [row["epoch"] for row in history]
    with figure(path, 4.8 * len(measures), 3.6, [name]) as drawing:
        margin = 0.15 / len(measures)
        drawing.subplots_adjust(left=margin, right=0.97, bottom=0.15, top=0.83, wspace=0.25)
        drawing.suptitle(name, x=margin, ha="left")
        for axes, measure in zip(drawing.subplots(1, len(measures), squeeze=False)[0], measures, strict=True):
            for key, label, colour in ((measure, "training", BLUE), (f"val_{measure}", "validation", ORANGE)):
                if key in history[0]:
                    values = [row[key] for row in history]
                    axes.plot(epochs, values, color=colour, label=label, marker="o" if len(epochs) <= 30 else "", ms=4)
            if best_epoch:
                axes.axvline(best_epoch, color=GREY, linestyle=":", label="weights kept")
            if measure == "accuracy":
                axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
            axes.set_title(measure, loc="left", color=GREY, fontsize=10, y=1)
            axes.set_xlabel("epoch")
            axes.grid()
            axes.legend(loc="upper right" if measure == "loss" else "lower right")
