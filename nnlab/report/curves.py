"""curves.png holds the report's own learning curves, drawn by Pillow because matplotlib is slow to load."""

from PIL import Image, ImageDraw, ImageFont

from nnlab import charts
from nnlab.charts import Chart, learning_curves
from nnlab.files import writing
from nnlab.report.pages import PALETTE
from nnlab.runs.folder import CURVES, Run

_WIDTH, _HEIGHT, _HEADER = 400, 305, 28
_SCALE = 3
"""Lines are drawn this much larger, and then smoothed by halving the picture."""
_GREY, _GRID = "#6b7280", "#e5e7eb"


def _draw(chart: Chart, pen: ImageDraw.ImageDraw, left: int) -> None:
    font = ImageFont.load_default(11 * _SCALE)

    def at(x: float, y: float) -> tuple[float, float]:
        return (left + x) * _SCALE, (_HEADER + y) * _SCALE

    pen.text(at(charts.LEFT, -10), chart.title, "black", font, "lm")
    pen.text(at((charts.LEFT + charts.RIGHT) / 2, charts.BOTTOM + 28), chart.x_label, _GREY, font, "mm")
    for place, label in chart.y.ticks():
        pen.line([at(charts.LEFT, place), at(charts.RIGHT, place)], _GRID, _SCALE)
        pen.text(at(charts.LEFT - 6, place), label, _GREY, font, "rm")
    for place, label in chart.x.ticks():
        pen.text(at(place, charts.BOTTOM + 12), label, _GREY, font, "mm")
    legend_end: float = charts.RIGHT
    for series in reversed(chart.series):
        is_guide = series.style == "guide"
        colour = _GREY if is_guide else PALETTE[series.colour]
        points = [at(x, y) for x, y in chart.points(series)]
        pen.line(points, colour, _SCALE if is_guide else 2 * _SCALE, "curve")
        if not is_guide and len(points) <= 30:
            for point in points:
                pen.circle(point, 3 * _SCALE, colour)
        pen.text(at(legend_end, -10), series.label, colour, font, "rm")
        legend_end -= font.getlength(series.label) / _SCALE + 14


def draw_curves(run: Run) -> None:
    curves = learning_curves({run.record.name: run.history()}, run.record.best_epoch)
    picture = Image.new("RGB", (_WIDTH * len(curves) * _SCALE, _HEIGHT * _SCALE), "white")
    for index, chart in enumerate(curves):
        _draw(chart, ImageDraw.Draw(picture), index * _WIDTH)
    with writing(run.path / CURVES) as scratch:
        picture.reduce(2).save(scratch, compress_level=1)
