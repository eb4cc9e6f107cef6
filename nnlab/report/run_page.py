"""This module writes a run's report.html."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nnlab.charts import learning_curves
from nnlab.config.file import to_short_yaml
from nnlab.data.builtin.catalogue import BUILT_IN
from nnlab.inference.grad_cam import explained, last_feature_map
from nnlab.inference.importance import find_effects, find_importance
from nnlab.inference.predictions import Predictions
from nnlab.inference.predictor import Predictor
from nnlab.inference.words import find_telling_words
from nnlab.model.layers.base import Shape
from nnlab.model.plan import Node, Plan, walk
from nnlab.preprocessing.examples import Examples
from nnlab.report import insights, pages, wording
from nnlab.report.autoencoders import autoencoder_facts
from nnlab.report.explanations import effect_card, overview
from nnlab.report.verdict import verdict

_MOST_MISTAKES, _MOST_SHOWN_COLUMNS = 12, 8
_SECTIONS = (
    "reconstructions",
    "columns",
    "words",
    "mistakes",
    "looked",
    "classes",
    "predictions",
    "probabilities",
    "inside",
    "curves",
    "network",
)
_MOST_RANKED_COLUMNS = 300
_MULTIPLY_ADDS_FOR_IMPORTANCE = 1e10
_FEWEST_FOR_CURVES = 20
_MOST_EXPLAINED = 6
_SMALLEST_EXPLAINED_SIDE = 48
_MOST_TRAINING_EXAMPLES = 5000


def _cases(
    predictor: Predictor, examples: Examples, outputs: np.ndarray, images: list[np.ndarray], first: Sequence[str] = ()
) -> list[pages.Case]:
    """Of many columns, those named `first` are shown."""
    if not examples:
        return []
    records = Predictions(predictor.preprocessor.inputs, predictor.head, [examples], outputs).records()
    columns = examples.column_values()
    names = [name for name in dict.fromkeys([*first, *columns]) if name in columns][:_MOST_SHOWN_COLUMNS]
    return [
        pages.case_of(record, images[index] if images else None, {name: columns[name].text(index) for name in names})
        for index, record in enumerate(records)
    ]


def _mistakes(predictor: Predictor, examples: Examples, outputs: np.ndarray, first: Sequence[str]) -> list[pages.Case]:
    badness = predictor.head.badness(outputs, examples.y)
    worst = np.argsort(-badness, kind="stable")[: min(_MOST_MISTAKES, np.count_nonzero(badness))]
    images = predictor.preprocessor.inputs.as_images(examples.x(worst))
    return _cases(predictor, examples.subset(worst), outputs[worst], images, first)


def _explained(predictor: Predictor, examples: Examples, outputs: np.ndarray) -> list[pages.Case]:
    """Returns Grad-CAM pictures of a few right photos, of as many classes as may be, and then a few wrong ones."""
    if not last_feature_map(predictor) or min(predictor.plan.input_shape[:2]) < _SMALLEST_EXPLAINED_SIDE:
        return []
    is_right = (predictor.head.decide(outputs) == examples.y).reshape(len(examples), -1).all(axis=1)
    picked = []
    for rows in (np.flatnonzero(is_right), np.flatnonzero(~is_right)):
        firsts = rows[np.unique(examples.y[rows], axis=0, return_index=True)[1]]
        picked += [*firsts, *np.setdiff1d(rows, firsts)[:_MOST_EXPLAINED]][:_MOST_EXPLAINED]
    rows = np.array(picked)
    images = explained(predictor, examples.x(rows), outputs[rows])
    return _cases(predictor, examples.subset(rows), outputs[rows], images)


def _listed_nodes(plan: Plan) -> list[Node]:
    """Returns the nodes to list. A backbone's blocks stay closed, or the list would run to hundreds of layers."""
    return [plan.nodes[0], *plan.backbone, *walk(plan.nodes[1:])] if plan.backbone else list(walk(plan.nodes))


def _widths(plan: Plan) -> dict[Shape, int]:
    """Returns each shape's width in the diagram, which grows with the logarithm of its size."""
    shapes = [plan.input_shape, *(node.shape for node in walk(plan.nodes))]
    sizes = {shape: math.log(1 + math.prod(shape)) for shape in shapes}
    return {shape: round(100 * size / max(sizes.values())) for shape, size in sizes.items()}


def _column_facts(predictor: Predictor, examples: Examples, is_held_out: bool) -> dict[str, Any]:
    kinds = predictor.preprocessor.inputs.column_kinds
    if (
        not is_held_out
        or not predictor.head.has_targets
        or not kinds
        or not 1 < len(predictor.preprocessor.inputs.feature_spans()) <= _MOST_RANKED_COLUMNS
    ):
        return {"importance": []}
    importance = find_importance(predictor, examples, _MULTIPLY_ADDS_FOR_IMPORTANCE)
    effects = find_effects(predictor, examples, importance)
    cards = [effect_card(effect, predictor.head, kinds[effect.column] == "date") for effect in effects]
    return {"importance": importance, "overview": overview(importance), "effects": cards}


def _probability_facts(predictor: Predictor) -> dict[str, Any]:
    """A threshold is chosen from its table, so that is never the test set's."""
    assert predictor.run
    validation, head = predictor.run.validation_outputs(), predictor.head
    if validation is None or len(validation.y) < _FEWEST_FOR_CURVES:
        return {"validation_charts": []}
    return {
        "validation_charts": head.validation_charts(validation.outputs, validation.y),
        "thresholds": head.threshold_rows(validation.outputs, validation.y),
        "validated": len(validation.y),
    }


def _section_order(predictor: Predictor, split_metrics: Mapping[str, Any]) -> list[str]:
    """What the reader came for comes first. A network with hand calculations is there to teach them."""
    config = predictor.file.config
    is_toy = bool(config.data and config.data.source in BUILT_IN and BUILT_IN[config.data.source].is_toy)
    first = ["predictions", "classes"] if "by_step" in split_metrics else []
    if is_toy or config.model.expect.params is not None:
        first = ["network", "predictions", "inside"] if is_toy else ["network"]
    return list(dict.fromkeys([*first, *_SECTIONS]))


def _example_facts(predictor: Predictor, examples: Examples, outputs: np.ndarray, leading: list[str]) -> dict[str, Any]:
    """Returns the sections that show the data itself."""
    if not predictor.head.has_targets:
        return {"autoencoder": autoencoder_facts(predictor, examples, outputs)}
    if predictor.head.target.task == "forecast":
        return {}
    return {
        "mistakes": _mistakes(predictor, examples, outputs, leading),
        "explained": _explained(predictor, examples, outputs),
        "words": find_telling_words(predictor, examples),
    }


def write_report(
    predictor: Predictor, path: Path, known_logits: Mapping[str, np.ndarray] | None = None, with_examples: bool = True
) -> None:
    """Writes the page. `known_logits` are those of any held-out splits that are already at hand."""
    assert predictor.run
    record, history = predictor.run.record, predictor.run.history()
    splits = predictor.dataset.splits
    split = next((name for name in ("test", "validation") if name in splits), "training")
    train = splits["train"]
    examples = splits.get(split) or train.subset(np.arange(0, len(train), 1 + len(train) // _MOST_TRAINING_EXAMPLES))
    logits = known_logits[split] if known_logits and split in known_logits else predictor.logits(examples)
    metrics, outputs = predictor.evaluate(examples, logits), predictor.head.outputs(logits)
    estimate = record.estimate["metrics"] if record.estimate else {}
    shown, plan = estimate.get("test") or estimate.get("validation") or metrics, predictor.member_plan
    charts = insights.prediction_charts(predictor, examples, outputs, metrics)
    facts: dict[str, Any] = {"autoencoder": None, "mistakes": None, "explained": [], "words": []}
    facts |= _column_facts(predictor, examples, split in splits) | _probability_facts(predictor)
    if with_examples:
        facts |= _example_facts(predictor, examples, outputs, [one.column for one in facts["importance"]])
    else:
        facts["effects"], charts = [], [chart for chart in charts if not chart.shows_examples]
    pages.write_page(
        path,
        "report.html",
        record=record,
        history=history,
        split=split,
        metrics=metrics,
        shown=shown,
        verdict=verdict(shown, record, history, split),
        warning=wording.warning(metrics if split in splits else None, history, record),
        with_examples=with_examples,
        sections=_section_order(predictor, metrics),
        plan=plan,
        nodes=_listed_nodes(plan),
        widths=_widths(plan),
        curves=learning_curves({record.name: history}, record.best_epoch),
        metric_rows=wording.metric_rows(metrics),
        charts=charts,
        inside=insights.inside(predictor, examples, with_examples),
        settings=to_short_yaml(predictor.file.config),
        **facts,
    )
