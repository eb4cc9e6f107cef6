"""These sections of a report exist only for some models."""

import math
from dataclasses import dataclass, field

import numpy as np

from nnlab.charts import Chart, Series, extent
from nnlab.inference.predictor import Predictor
from nnlab.model.layers.core import Dense
from nnlab.model.layers.spatial import Conv2D
from nnlab.model.plan import Node
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.heads.base import Metrics
from nnlab.report import pages

_MOST_TILES = 32
_MOST_DOTS = 600
_GRID = 160


@dataclass(frozen=True)
class Inside:
    tiles: dict[str, list[str]] = field(default_factory=dict)
    code: list[tuple[str, list[float]]] = field(default_factory=list)


def _outputs_of(predictor: Predictor, node: Node, x: np.ndarray) -> np.ndarray:
    return predictor.keras.probe.layer_outputs(x, predictor.plan.nodes.index(node) + 1)[node.path]


def _first_layer_tiles(predictor: Predictor, examples: Examples, with_examples: bool) -> dict[str, list[str]]:
    encoder = predictor.preprocessor.inputs
    node = next(node for node in predictor.plan.nodes if node.all_params)
    if isinstance(node.layer, Conv2D):
        kernel = predictor.keras.network.layers[node.path].kernel.numpy()[..., :_MOST_TILES]
        kernel = kernel if kernel.shape[2] == 3 else kernel.mean(axis=2, keepdims=True)
        filters = {"The first layer's filters: light is a high weight": pages.stretched(np.moveaxis(kernel, -1, 0))}
        if not with_examples:
            return filters
        x = examples.x(slice(1))
        maps = _outputs_of(predictor, node, x)[0, ..., : _MOST_TILES - 1]
        example = pages.picture(encoder.as_images(x)[0])
        return filters | {
            "One example, then its feature map from each filter": [example, *pages.stretched(np.moveaxis(maps, -1, 0))],
        }
    if isinstance(node.layer, Dense) and node.input_shape == (math.prod(encoder.shape),):
        kernel = predictor.keras.network.layers[node.path].kernel.numpy()[:, :_MOST_TILES]
        tiles = pages.stretched(kernel.T.reshape(-1, *encoder.shape))
        return {"The first layer's weights, a picture for each unit": tiles}
    return {}


def inside(predictor: Predictor, examples: Examples, with_examples: bool) -> Inside:
    """Returns pictures of what the first layer looks for or, for a few inputs, their code in a narrow layer."""
    if predictor.preprocessor.inputs.image_shape:
        return Inside(tiles=_first_layer_tiles(predictor, examples, with_examples))
    if not predictor.head.has_targets or not with_examples:
        return Inside()
    hidden = [node for node in predictor.plan.nodes if isinstance(node.layer, Dense) and len(node.shape) == 1][:-1]
    narrowest = min(hidden, key=lambda node: node.shape, default=None)
    if narrowest is None or narrowest.shape[0] > 8 or len(examples) > 16:
        return Inside()
    code = _outputs_of(predictor, narrowest, examples.x(slice(None)))
    return Inside(code=list(zip(examples.ids(), code.tolist(), strict=True)))


def _decision_regions(predictor: Predictor, examples: Examples) -> Chart:
    encoder, target = predictor.preprocessor.inputs, predictor.preprocessor.target
    points, y = examples.x(slice(None)), examples.y
    across, up = (np.linspace(*extent([column]), _GRID) for column in points.T)
    grid = np.stack(np.meshgrid(across, up[::-1]), axis=-1).reshape(-1, 2)
    logits = predictor.logits(Examples(grid, np.arange(len(grid)), (2,), grid[:, :0], str))
    background = pages.regions(predictor.head.decide(predictor.head.outputs(logits)).reshape(_GRID, _GRID))
    axes = encoder.as_axes(points)
    labels = list(axes)
    points = np.column_stack(list(axes.values()))
    series = [Series(target.names[k], points[y == k, 0], points[y == k, 1], "dots", k) for k in np.unique(y)]
    return Chart(
        f"Decision regions: {labels[1]} against {labels[0]}",
        labels[0],
        series,
        background=background,
        shows_examples=True,
    )


def prediction_charts(predictor: Predictor, examples: Examples, outputs: np.ndarray, metrics: Metrics) -> list[Chart]:
    charts = predictor.charts(examples, outputs, metrics)
    is_plane = predictor.plan.input_shape == (2,) and predictor.preprocessor.inputs.as_axes(examples.x(slice(1)))
    if predictor.head.picks_one_class and is_plane:
        dots = examples.subset(np.arange(0, len(examples), math.ceil(len(examples) / _MOST_DOTS)))
        charts.insert(0, _decision_regions(predictor, dots))
    return charts
