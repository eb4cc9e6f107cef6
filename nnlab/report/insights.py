"""The parts of a report that only some models have."""

import math
from dataclasses import dataclass, field

import numpy as np

from nnlab.model.layers.core import Dense
from nnlab.model.layers.spatial import Conv2D
from nnlab.model.plan import Node
from nnlab.preprocessing import metrics
from nnlab.preprocessing.encoders.base import Encoder
from nnlab.preprocessing.examples import Examples
from nnlab.report import pages
from nnlab.report.charts import Chart, Series, extent
from nnlab.workflows.trained import Predictor

_MOST_TILES = 32
_MOST_DOTS = 600
_GRID = 160


@dataclass(frozen=True)
class Inside:
    tiles: dict[str, list[str]] = field(default_factory=dict)
    code: list[tuple[str, list[float]]] = field(default_factory=list)


def _outputs_of(predictor: Predictor, node: Node, x: np.ndarray) -> np.ndarray:
    network = predictor.network
    from nnlab.backend.probe import layer_outputs

    return layer_outputs(network, x, predictor.plan.nodes.index(node) + 1)[node.path]


def _first_layer_tiles(predictor: Predictor, form: Encoder, examples: Examples) -> dict[str, list[str]]:
    node = next(node for node in predictor.plan.nodes if node.all_params)
    if isinstance(node.layer, Conv2D):
        kernel = predictor.network.layers[node.path].kernel.numpy()[..., :_MOST_TILES]
        kernel = kernel if kernel.shape[2] == 3 else kernel.mean(axis=2, keepdims=True)
        x = examples.x(slice(1))
        maps = _outputs_of(predictor, node, x)[0, ..., : _MOST_TILES - 1]
        example = pages.picture(form.as_images(x)[0])
        return {
            "The first layer's filters: light is a high weight": pages.stretched(list(np.moveaxis(kernel, -1, 0))),
            "One example, then its feature map from each filter": [
                example,
                *pages.stretched(list(np.moveaxis(maps, -1, 0))),
            ],
        }
    if isinstance(node.layer, Dense) and node.input_shape == (math.prod(form.shape),):
        kernel = predictor.network.layers[node.path].kernel.numpy()[:, :_MOST_TILES]
        return {
            "The first layer's weights, a picture for each unit": pages.stretched(
                list(kernel.T.reshape(-1, *form.shape))
            )
        }
    return {}


def inside(predictor: Predictor, examples: Examples) -> Inside:
    """Pictures of what the first layer looks for; or, for a handful of inputs, their code in a narrow hidden layer."""
    if (form := predictor.preprocessor.inputs).image_shape:
        return Inside(tiles=_first_layer_tiles(predictor, form, examples))
    hidden = [node for node in predictor.plan.nodes if isinstance(node.layer, Dense) and len(node.shape) == 1][:-1]
    narrowest = min(hidden, key=lambda node: node.shape, default=None)
    if narrowest is None or narrowest.shape[0] > 8 or len(examples) > 16:
        return Inside()
    code = _outputs_of(predictor, narrowest, examples.x(slice(None)))
    return Inside(code=list(zip(examples.ids(), code.tolist(), strict=True)))


def _decision_regions(predictor: Predictor, examples: Examples) -> Chart:
    form, target = predictor.preprocessor.inputs, predictor.preprocessor.target
    points, y = examples.x(slice(None)), examples.y
    across, up = (np.linspace(*extent([column]), _GRID) for column in points.T)
    grid = np.stack(np.meshgrid(across, up[::-1]), axis=-1).reshape(-1, 2)
    logits = predictor.logits(Examples(grid, np.arange(len(grid)), (2,), grid[:, :0], str))
    background = pages.regions(metrics.decide(predictor.outputs(logits), target).reshape(_GRID, _GRID))
    axes = form.as_axes(points)
    labels, points = list(axes), np.column_stack(list(axes.values()))
    series = [Series(target.names[k], points[y == k, 0], points[y == k, 1], "dots", k) for k in np.unique(y)]
    return Chart(f"Decision regions: {labels[1]} against {labels[0]}", labels[0], series, background=background)


def _regression_charts(name: str, actual: np.ndarray, predicted: np.ndarray) -> list[Chart]:
    both, own = np.array(extent([actual, predicted], 0)), np.array(extent([predicted], 0))
    fit = [Series("", actual, predicted, "dots"), Series("perfect", both, both, "guide")]
    residuals = [Series("", predicted, actual - predicted, "dots"), Series("", own, np.zeros(2), "guide")]
    return [
        Chart(f"Predicted {name} against actual", "actual", fit),
        Chart(f"Residuals of {name}: actual − predicted", "predicted", residuals),
    ]


def prediction_charts(predictor: Predictor, examples: Examples, outputs: np.ndarray) -> list[Chart]:
    form, target, y = predictor.preprocessor.inputs, predictor.preprocessor.target, examples.y
    if target.task == "regression":
        return [
            chart
            for index, name in enumerate(target.names[:3])
            for chart in _regression_charts(name, y[:, index], outputs[:, index])
        ]
    charts = []
    if target.task == "classification" and predictor.plan.input_shape == (2,) and form.as_axes(examples.x(slice(1))):
        charts.append(_decision_regions(predictor, examples.subset(np.arange(0, len(y), -(-len(y) // _MOST_DOTS)))))
    if target.task == "classification" and len(target.names) == len(np.unique(y)) == 2:
        curve, chance = Series(target.names[1], *metrics.roc_curve(y == 1, outputs[:, 1])), np.arange(2)
        series = [curve, Series("chance", chance, chance, "guide")]
        charts.append(
            Chart("ROC: the share found, as the threshold falls", "false positive rate", series, "percent", "percent")
        )
    return charts
