"""The parts of a report that only some models have."""

import math
from dataclasses import dataclass, field

import numpy as np

from nnlab import metrics
from nnlab.data.examples import Examples
from nnlab.encoding import Pixels, Table
from nnlab.layers.core import Dense
from nnlab.layers.plan import Step
from nnlab.layers.spatial import Conv2D
from nnlab.report import pages
from nnlab.report.charts import Chart, Series, extent
from nnlab.workflows.trained import Trained

_MOST_TILES = 32
_MOST_DOTS = 600
_GRID = 160


@dataclass(frozen=True)
class Inside:
    tiles: dict[str, list[str]] = field(default_factory=dict)
    code: list[tuple[str, list[float]]] = field(default_factory=list)


def _outputs_of(trained: Trained, step: Step, x: np.ndarray) -> np.ndarray:
    network = trained.network
    from nnlab.engine.probe import layer_outputs

    return layer_outputs(network, x, trained.plan.steps.index(step) + 1)[step.path]


def _first_layer_tiles(trained: Trained, form: Pixels, examples: Examples) -> dict[str, list[str]]:
    step = next(step for step in trained.plan.steps if step.all_params)
    if isinstance(step.layer, Conv2D):
        kernel = trained.network.layers[step.path].kernel.numpy()[..., :_MOST_TILES]
        kernel = kernel if kernel.shape[2] == 3 else kernel.mean(axis=2, keepdims=True)
        x = examples.x(slice(1))
        maps = _outputs_of(trained, step, x)[0, ..., : _MOST_TILES - 1]
        example = pages.picture(x.reshape(form.shape) / form.white)
        return {
            "The first layer's filters: light is a high weight": pages.stretched(list(np.moveaxis(kernel, -1, 0))),
            "One example, then its feature map from each filter": [
                example,
                *pages.stretched(list(np.moveaxis(maps, -1, 0))),
            ],
        }
    if isinstance(step.layer, Dense) and step.input_shape == (math.prod(form.shape),):
        kernel = trained.network.layers[step.path].kernel.numpy()[:, :_MOST_TILES]
        return {
            "The first layer's weights, a picture for each unit": pages.stretched(
                list(kernel.T.reshape(-1, *form.shape))
            )
        }
    return {}


def inside(trained: Trained, examples: Examples) -> Inside:
    """Pictures of what the first layer looks for; or, for a handful of inputs, their code in a narrow hidden layer."""
    if isinstance(form := trained.encoding.inputs, Pixels):
        return Inside(tiles=_first_layer_tiles(trained, form, examples))
    hidden = [step for step in trained.plan.steps if isinstance(step.layer, Dense) and len(step.shape) == 1][:-1]
    narrowest = min(hidden, key=lambda step: step.shape, default=None)
    if narrowest is None or narrowest.shape[0] > 8 or len(examples) > 16:
        return Inside()
    code = _outputs_of(trained, narrowest, examples.x(slice(None)))
    return Inside(code=list(zip(examples.ids(), code.tolist(), strict=True)))


def _decision_regions(trained: Trained, examples: Examples) -> Chart:
    form, target = trained.encoding.inputs, trained.encoding.target
    points, y = examples.x(slice(None)), examples.y
    across, up = (np.linspace(*extent([column]), _GRID) for column in points.T)
    grid = np.stack(np.meshgrid(across, up[::-1]), axis=-1).reshape(-1, 2)
    scores = trained.scores(Examples(grid, np.arange(len(grid)), (2,), grid[:, :0], str))
    background = pages.regions(metrics.decide(trained.outputs(scores), target).reshape(_GRID, _GRID))
    labels = ["input 0", "input 1"]
    if isinstance(form, Table):
        labels = [column.name for column in form.columns]
        points = points * [column.scaling.spread[0] for column in form.columns] + [
            column.scaling.mean[0] for column in form.columns
        ]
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


def prediction_charts(trained: Trained, examples: Examples, outputs: np.ndarray) -> list[Chart]:
    form, target, y = trained.encoding.inputs, trained.encoding.target, examples.y
    if target.task == "regression":
        return [
            chart
            for index, name in enumerate(target.names[:3])
            for chart in _regression_charts(name, y[:, index], outputs[:, index])
        ]
    charts = []
    is_numeric = not isinstance(form, Table) or [column.kind for column in form.columns] == ["number"] * 2
    if target.task == "classification" and trained.plan.input_shape == (2,) and is_numeric:
        charts.append(_decision_regions(trained, examples.subset(np.arange(0, len(y), -(-len(y) // _MOST_DOTS)))))
    if target.task == "classification" and len(target.names) == len(np.unique(y)) == 2:
        curve, chance = Series(target.names[1], *metrics.roc_curve(y == 1, outputs[:, 1])), np.arange(2)
        series = [curve, Series("chance", chance, chance, "guide")]
        charts.append(
            Chart("ROC: the share found, as the threshold falls", "false positive rate", series, "percent", "percent")
        )
    return charts
