"""Fitted weights become a predictor, which is measured and saved as the run's model."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from nnlab.config.recipe import Recipe
from nnlab.console import notice
from nnlab.errors import first_line
from nnlab.inference.models import KerasModel, Model, OnnxModel, logits_of
from nnlab.inference.predictor import Predictor
from nnlab.inference.reliance import decisive_column
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.heads.base import without_tables
from nnlab.runs.checkpoint import TrainState, Weights
from nnlab.runs.folder import LINEAR_MODEL, SCORES
from nnlab.runs.writer import RunWriter
from nnlab.scoring.linear import LinearModel
from nnlab.scoring.scores import Scores
from nnlab.training.fit import Fitted
from nnlab.training.job import Job
from nnlab.training.threshold import choose_threshold

if TYPE_CHECKING:
    from nnlab.backend.context import Context

_TOLERANCE = 1e-5
_WORTH_SHARING_BYTES = 10_000_000
"""Below this, the checkpoint keeps its own copy of frozen weights, from which a damaged run can be rebuilt."""
# Plain Keras keeps every layer's output until it is done.
_COMPARED_BYTES = 32_000_000


def _say_what_is_kept(state: TrainState, recipe: Recipe) -> None:
    opening = "Keeping"
    if state.fine_tuned_after:
        has_helped = state.best_epoch > state.fine_tuned_after
        opening = f"Fine-tuning {'improved' if has_helped else 'did not improve'} validation; keeping"
    elif state.has_stalled(recipe.early_stopping):
        opening = f"Stopped early after epoch {len(state.history)}; keeping"
    notice(f"{opening} the weights of epoch {state.best_epoch}, the best on validation.")


def _keras_model(job: Job, context: "Context", fitted: Fitted) -> KerasModel:
    network = fitted.built.network
    if not context.is_portable(job.recipe):
        network = context.backend.build_network(job.plan, 0, job.dataset.preprocessor.scaling, job.head)
    network.set_weights(fitted.weights)
    return KerasModel(job.plan, job.head, context.backend.name, lambda: network)


def _onnx_copy(keras: KerasModel, weights: Weights, train: Examples) -> OnnxModel | None:
    """Returns a copy that agrees with Keras on some training examples, if there can be one."""
    from nnlab.model.onnx.graph import logits_graph

    count = np.clip(_COMPARED_BYTES // keras.plan.activation_bytes, 2, 64)
    x = train.x(slice(0, None, math.ceil(len(train) / count)))
    try:
        onnx = OnnxModel(keras.plan, logits_graph(keras.plan, keras.network.scaling, weights), "The copy")
        keras.check_agreement(keras.head.outputs(onnx.logits(x)), x, _TOLERANCE)
    except Exception as error:  # Whatever is wrong with the copy, the run itself is sound.
        notice(f"No ONNX copy is kept ({first_line(error)}); predictions will go through Keras.")
        return None
    return onnx


def finish(
    job: Job, context: "Context", fitted: Fitted, linear: LinearModel, writer: RunWriter
) -> tuple[Predictor, dict[str, np.ndarray]]:
    """Saves the model, and returns its predictor with the logits of the held-out splits."""
    state, recipe, splits = fitted.state, job.recipe, job.dataset.splits
    has_chosen = recipe.keeps_best and "validation" in splits
    if has_chosen:
        _say_what_is_kept(state, recipe)
    keras = _keras_model(job, context, fitted)
    onnx = _onnx_copy(keras, fitted.weights, job.dataset.train)
    model: Model = onnx or keras

    # Where the frozen layers' outputs are at hand, only the layers after them need to run.
    frozen_count = len(job.plan.line) - len(fitted.built.stepped.plan.line)
    stepped = keras.part(frozen_count) if frozen_count else model
    held_out = {name: examples for name, examples in fitted.built.inputs.splits.items() if name != "train"}
    logits = {name: logits_of(stepped, examples) for name, examples in held_out.items()}

    if recipe.threshold:
        outputs = job.head.outputs(logits["validation"])
        job = job.with_threshold(choose_threshold(recipe.threshold, job.head.target, outputs, splits["validation"].y))
    preprocessor, head = job.dataset.preprocessor, job.head

    predictor = Predictor(preprocessor, model, head, keras, job.file, None, lambda: job.dataset, lambda: linear)
    metrics = {name: without_tables(predictor.evaluate(splits[name], logits[name])) for name in logits}
    writer.save_arrays(LINEAR_MODEL, vars(linear))
    if "test" in logits:
        writer.save_arrays(SCORES, vars(Scores.of(head, logits["test"], splits["test"])))
    writer.finish(
        fitted.weights,
        keras.network.model,
        onnx.graph if onnx else None,
        epochs=len(state.history),
        best_epoch=state.best_epoch if has_chosen else None,
        fine_tuned_after=state.fine_tuned_after or None,
        preprocessing=preprocessor,
        metrics=metrics,
        decisive_column=decisive_column(predictor, splits["test"], metrics["test"]) if "test" in logits else None,
    )
    frozen = fitted.built.network.frozen_names()
    if sum(fitted.weights[name].nbytes for name in frozen) > _WORTH_SHARING_BYTES:
        writer.shrink_checkpoint(frozen)
    return replace(predictor, run=writer.run), logits
