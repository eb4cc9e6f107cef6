"""Fitted weights become a predictor, which is measured and saved as the run's model."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from nnlab.config.recipe import Recipe
from nnlab.console import notice
from nnlab.errors import first_line
from nnlab.inference.kinds import predictor_type
from nnlab.inference.models import KerasModel, Model, OnnxModel, logits_of
from nnlab.inference.predictor import Predictor
from nnlab.inference.reliance import decisive_column
from nnlab.model.ensemble import ensemble_plan, ensemble_weights
from nnlab.model.layers.core import Dense
from nnlab.model.plan import logit_nodes
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.heads.base import Metrics, without_tables
from nnlab.runs.checkpoint import TrainState, Weights
from nnlab.runs.folder import INTERVALS, LINEAR_MODEL, SCORES, VALIDATION
from nnlab.runs.writer import RunWriter
from nnlab.scoring.calibration import fit_temperature
from nnlab.scoring.linear import LinearModel, is_separable
from nnlab.scoring.scores import ValidationOutputs
from nnlab.scoring.step_intervals import Intervals, intervals_for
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


def _calibrated(job: Job, members: list[Weights], temperature: float) -> list[Weights]:
    """The temperature goes into the last layer's weights, so that every copy of the model has it."""
    prefix = f"{logit_nodes(job.plan.nodes)[-1].key}."
    return [
        {name: array / np.float32(temperature) if name.startswith(prefix) else array for name, array in weights.items()}
        for weights in members
    ]


def _can_calibrate(job: Job) -> bool:
    last = logit_nodes(job.plan.nodes)[-1]
    is_plain = isinstance(last.layer, Dense) and last.trainable_params > 0 and last.layer.activation == "linear"
    is_plain = is_plain and job.head.has_targets
    return job.recipe.calibrate and is_plain


def _keras_model(job: Job, context: "Context", first: Fitted, members: list[Weights]) -> tuple[KerasModel, Weights]:
    plan, weights, network = job.plan, members[0], first.built.network
    if len(members) > 1:
        plan = ensemble_plan(plan, len(members), job.shared_layers)
        weights = ensemble_weights(members, job.shared_layers)
    if len(members) > 1 or not context.is_portable(job.recipe):
        network = context.backend.build_network(plan, 0, job.dataset.preprocessor.scaling, job.head)
    network.set_weights(weights)
    return KerasModel(plan, job.head, context.backend.name, lambda: network), weights


def _test_logits(job: Job, first: Fitted, keras: KerasModel, model: Model) -> np.ndarray:
    # Where the frozen layers' outputs are at hand, only the layers after them need to run.
    frozen_count = len(job.plan.line) - len(first.built.stepped.plan.line)
    if frozen_count and keras.plan.line[:frozen_count] == job.plan.line[:frozen_count]:
        return logits_of(keras.part(frozen_count), first.built.inputs.splits["test"])
    return logits_of(model, job.dataset.splits["test"])


def _validation_logits(job: Job, members: list[Fitted]) -> np.ndarray | None:
    """Each row's logits come from the member that it validated."""
    if not (folds := job.dataset.partition.folds):
        return members[0].validation_logits
    logits = np.empty((len(folds.numbers), *job.plan.output_shape))
    for number, member in enumerate(members):
        logits[folds.validation(number)] = member.validation_logits
    return logits[folds.numbers >= 0]


def _fold_scores(predictor: Predictor, logits: np.ndarray, validated: Examples) -> Metrics:
    if not (folds := predictor.dataset.partition.folds):
        return {}
    scores = predictor.scores(validated, logits).scores * (-1 if predictor.head.headline_is_error else 1)
    numbers = folds.numbers[folds.numbers >= 0]
    by_fold = np.bincount(numbers, scores) / np.bincount(numbers)
    return {"folds": by_fold.tolist(), "spread": float(by_fold.std(ddof=1))}


def _prediction_intervals(job: Job, validation: ValidationOutputs | None) -> Intervals | None:
    if not validation or job.head.class_names or not job.head.has_targets:
        return None
    examples = job.dataset.validated() or replace(job.dataset.train, rows=validation.rows, y=validation.y)
    return intervals_for(job.dataset.preprocessor).fit(job.dataset.preprocessor, examples, validation.outputs)


def _shrink_checkpoints(members: list[Fitted], weights: Weights, writer: RunWriter) -> None:
    for number, member in enumerate(members):
        frozen = [name for name in member.built.network.frozen_names() if name in weights]
        if sum(weights[name].nbytes for name in frozen) > _WORTH_SHARING_BYTES:
            writer.shrink_checkpoint(frozen, number)


def finish(
    job: Job, context: "Context", members: list[Fitted], linear: LinearModel | None, writer: RunWriter
) -> tuple[Predictor, dict[str, np.ndarray]]:
    """Saves the model, and returns its predictor with the logits of the held-out examples."""
    recipe, validated, test = job.recipe, job.dataset.validated(), job.dataset.test
    has_chosen = recipe.keeps_best and validated is not None
    if has_chosen and len(members) == 1:
        _say_what_is_kept(members[0].state, recipe)

    # A refit has no validation of its own, and goes by its parent's.
    temperature, validation = writer.run.record.temperature, writer.run.validation_outputs()
    logits = {}
    if validated and (own := _validation_logits(job, members)) is not None:
        temperature = fit_temperature(job.head, own, validated.y) if _can_calibrate(job) else 1.0
        logits["validation"] = own / temperature
        validation = ValidationOutputs(validated.rows, job.head.outputs(logits["validation"]), validated.y)
        if job.head.has_targets:
            writer.save_arrays(VALIDATION, vars(validation))
        if temperature != 1:
            fault = "too confident" if temperature > 1 else "not confident enough"
            notice(f"On validation the model was {fault}, so nnlab has corrected its probabilities.")
        if recipe.threshold:
            job = job.with_threshold(
                choose_threshold(recipe.threshold, job.head.target, validation.outputs, validated.y)
            )

    keras, weights = _keras_model(
        job, context, members[0], _calibrated(job, [one.weights for one in members], temperature)
    )
    onnx = _onnx_copy(keras, weights, job.dataset.train)
    intervals = _prediction_intervals(job, validation)
    predictor = predictor_type(job.dataset.preprocessor)(
        job.dataset.preprocessor,
        onnx or keras,
        job.head,
        keras,
        job.file,
        None,
        lambda: job.dataset,
        lambda: linear,
        intervals,
    )
    metrics = {}
    if validated:
        metrics["validation"] = predictor.evaluate_validation(validated, logits["validation"])
        metrics["validation"] |= _fold_scores(predictor, logits["validation"], validated)
    if test:
        logits["test"] = _test_logits(job, members[0], keras, predictor.model)
        metrics["test"] = predictor.evaluate(test, logits["test"])
        writer.save_arrays(SCORES, vars(predictor.scores(test, logits["test"])))
    for name, fitted in ((LINEAR_MODEL, linear), (INTERVALS, intervals)):
        if fitted:
            writer.save_arrays(name, vars(fitted))
    state = members[0].state
    writer.finish(
        weights,
        keras.network.model,
        onnx.graph if onnx else None,
        epochs=len(state.history),
        best_epoch=state.best_epoch if has_chosen else None,
        fine_tuned_after=state.fine_tuned_after or None,
        members=tuple(one.state.best_epoch if has_chosen else len(one.state.history) for one in members)
        if len(members) > 1
        else (),
        temperature=temperature,
        preprocessing=job.dataset.preprocessor,
        metrics={split: without_tables(own) for split, own in metrics.items()},
        is_separable=is_separable(job.head, job.dataset.train) if job.head.objective.loss == "perceptron" else None,
        decisive_column=decisive_column(predictor, test, metrics["test"]) if test else None,
    )
    _shrink_checkpoints(members, weights, writer)
    return replace(predictor, run=writer.run), logits
