"""A run's report.html."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nnlab.config.file import to_yaml
from nnlab.data.examples import Examples
from nnlab.encoding import Pixels
from nnlab.layers.base import Shape
from nnlab.layers.plan import Plan, walk
from nnlab.metrics import decide
from nnlab.report import pages, wording
from nnlab.report.charts import learning_curves
from nnlab.runs.checkpoint import Epoch
from nnlab.runs.record import Record
from nnlab.workflows import insights
from nnlab.workflows.predictions import Predictions, describe
from nnlab.workflows.trained import Trained

_MOST_MISTAKES = 12
_MOST_TRAINING_EXAMPLES = 5000


def _mistakes(trained: Trained, examples: Examples, outputs: np.ndarray) -> list[pages.Mistake]:
    form, target = trained.encoding.inputs, trained.encoding.target
    if target.task == "classification":
        badness = outputs.max(axis=1) * (decide(outputs, target) != examples.y)
    else:
        errors = abs(outputs - examples.y)
        badness = (
            errors * (errors > 0.5) if target.task == "multilabel" else errors / (examples.y.std(axis=0) + 1e-30)
        ).max(axis=1)
    worst = np.argsort(-badness, kind="stable")[: min(_MOST_MISTAKES, np.count_nonzero(badness))]
    chosen = examples.subset(worst)
    records = Predictions(trained.encoding, [chosen], outputs[worst]).records() if len(worst) else ()
    return [
        pages.Mistake(
            record["id"], describe(record["actual"]), describe(record["prediction"]), record.get("confidence"),
            pages.picture(x.reshape(form.shape) / form.white) if isinstance(form, Pixels) else None,
        )
        for record, x in zip(records, chosen.x(slice(None)), strict=True)
    ]  # fmt: skip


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
        steps=list(walk(trained.plan.steps)),
        widths=_widths(trained.plan),
        curves=learning_curves({record.name: history}, record.best_epoch),
        figure_rows=wording.figure_rows(metrics),
        charts=insights.prediction_charts(trained, examples, outputs),
        mistakes=_mistakes(trained, examples, outputs),
        inside=insights.inside(trained, examples),
        settings=to_yaml(trained.file.config),
    )


def rewrite_report(trained: Trained, path: Path) -> None:
    assert trained.run is not None
    write_report(trained, trained.run.record, trained.run.history(), {}, path)
