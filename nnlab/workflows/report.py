"""A run's report.html."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nnlab.config.file import to_yaml
from nnlab.data.examples import Examples
from nnlab.encoding import Pixels
from nnlab.layers.base import Shape
from nnlab.layers.plan import Plan, Step, walk
from nnlab.metrics import decide
from nnlab.report import pages, wording
from nnlab.report.charts import learning_curves
from nnlab.runs.checkpoint import Epoch
from nnlab.runs.record import Record
from nnlab.workflows import insights
from nnlab.workflows.grad_cam import explained, last_feature_map
from nnlab.workflows.predictions import Predictions, describe
from nnlab.workflows.trained import Trained

_MOST_MISTAKES = 12
_MOST_EXPLAINED = 6
_SMALLEST_EXPLAINED_SIDE = 48
_MOST_TRAINING_EXAMPLES = 5000


def _cases(
    trained: Trained, examples: Examples, outputs: np.ndarray, images: np.ndarray | list[np.ndarray] | None
) -> list[pages.Case]:
    return [
        pages.Case(
            record["id"], describe(record["actual"]), describe(record["prediction"]), record.get("confidence"),
            None if images is None else pages.picture(images[index]),
        )
        for index, record in enumerate(Predictions(trained.encoding, [examples], outputs).records() if examples else ())
    ]  # fmt: skip


def _mistakes(trained: Trained, examples: Examples, outputs: np.ndarray) -> list[pages.Case]:
    form, target = trained.encoding.inputs, trained.encoding.target
    if target.task == "classification":
        badness = outputs.max(axis=1) * (decide(outputs, target) != examples.y)
    else:
        errors = abs(outputs - examples.y)
        badness = (
            errors * (errors > 0.5) if target.task == "multilabel" else errors / (examples.y.std(axis=0) + 1e-30)
        ).max(axis=1)
    worst = np.argsort(-badness, kind="stable")[: min(_MOST_MISTAKES, np.count_nonzero(badness))]
    images = examples.x(worst).reshape(-1, *form.shape) / form.white if isinstance(form, Pixels) else None
    return _cases(trained, examples.subset(worst), outputs[worst], images)


def _explained(trained: Trained, examples: Examples, outputs: np.ndarray) -> list[pages.Case]:
    """Grad-CAM for a few right photos, of as many classes as may be, and then a few wrong ones."""
    target = trained.encoding.target
    if not last_feature_map(trained) or min(trained.plan.input_shape[:2]) < _SMALLEST_EXPLAINED_SIDE:
        return []
    is_right = (decide(outputs, target) == examples.y).reshape(len(examples), -1).all(axis=1)
    picked = []
    for rows in (np.flatnonzero(is_right), np.flatnonzero(~is_right)):
        firsts = rows[np.unique(examples.y[rows], axis=0, return_index=True)[1]]
        picked += [*firsts, *np.setdiff1d(rows, firsts)[:_MOST_EXPLAINED]][:_MOST_EXPLAINED]
    rows = np.array(picked)
    return _cases(trained, examples.subset(rows), outputs[rows], explained(trained, examples.x(rows), outputs[rows]))


def _listed_steps(plan: Plan) -> list[Step]:
    """A backbone's blocks are not opened, or the list would run to hundreds of layers."""
    return [plan.steps[0], *plan.backbone, *walk(plan.steps[1:])] if plan.backbone else list(walk(plan.steps))


def _widths(plan: Plan) -> dict[Shape, int]:
    """For the diagram: wider for more numbers, on a logarithmic scale."""
    sizes = {
        shape: math.log(1 + math.prod(shape))
        for shape in [plan.input_shape, *(step.shape for step in walk(plan.steps))]
    }
    return {shape: round(100 * size / max(sizes.values())) for shape, size in sizes.items()}


def write_report(
    trained: Trained, record: Record, history: Sequence[Epoch], scores: dict[str, np.ndarray], path: Path
) -> None:
    """`scores` are those of any held-out parts that are already at hand."""
    parts = trained.dataset.parts
    part = next((part for part in ("test", "validation") if part in parts), "training")
    examples = parts.get(part) or parts["train"].subset(
        np.arange(0, len(parts["train"]), 1 + len(parts["train"]) // _MOST_TRAINING_EXAMPLES)
    )
    found = scores[part] if part in scores else trained.scores(examples)
    metrics, outputs = trained.measure(found, examples), trained.outputs(found)
    pages.write_page(
        path,
        "report.html",
        record=record,
        history=history,
        part=part,
        metrics=metrics,
        warning=wording.warning(metrics if part in parts else None, history, record.best_epoch),
        plan=trained.plan,
        steps=_listed_steps(trained.plan),
        widths=_widths(trained.plan),
        curves=learning_curves({record.name: history}, record.best_epoch),
        figure_rows=wording.figure_rows(metrics),
        charts=insights.prediction_charts(trained, examples, outputs),
        mistakes=_mistakes(trained, examples, outputs),
        explained=_explained(trained, examples, outputs),
        inside=insights.inside(trained, examples),
        settings=to_yaml(trained.file.config),
    )


def rewrite_report(trained: Trained, path: Path) -> None:
    assert trained.run is not None
    write_report(trained, trained.run.record, trained.run.history(), {}, path)
