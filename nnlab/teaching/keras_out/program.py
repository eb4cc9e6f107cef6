"""A program has five parts, which are data, model, compile, fit and evaluate, below a list of what nnlab adds."""

import ast
from collections.abc import Iterator

from nnlab.config.recipe import Augment, Recipe
from nnlab.config.sections import Config, data_of
from nnlab.model.layers.expect import OpenShape
from nnlab.model.plan import Plan, walk
from nnlab.teaching.keras_out.code import Examples, comment
from nnlab.teaching.keras_out.model import model_lines, named_inputs
from nnlab.teaching.keras_out.training import Goal, TrainingCode

_STANDARD_IMPORTS = {"math": "import math", "Path": "from pathlib import Path"}
_OTHER_IMPORTS = {
    "keras": "import keras", "np": "import numpy as np", "pd": "import pandas as pd",
    "layers": "from keras import layers",
}  # fmt: skip


def _differences_in_the_loop(recipe: Recipe, plan: Plan, goal: Goal) -> Iterator[str]:
    yield "It draws other random numbers, so its scores are close to these but not the same."
    if goal.objective.loss == "cross_entropy":
        yield "It computes cross-entropy from logits, and always saves a model that gives probabilities."
    if goal.objective.loss != "perceptron":
        yield "It stops with an error if the loss becomes NaN, while fit goes on."
    if any(node.stats.statistics and node.layer.mixes_examples for node in walk(plan.nodes)):
        yield (
            "It measures BatchNormalization's statistics afresh before it evaluates. Keras's moving averages lag "
            "behind the weights, so a short run scores worse here."
        )
    if recipe.schedule.type == "one_cycle" and dict(recipe.schedule)["warmup"] != 0:
        yield "Its learning rate falls along a line, and not along a cosine."
    if recipe.augment != Augment():
        is_flat = len(plan.input_shape) != 3
        yield "It augments the images, which are flat here." if is_flat else "Its augmentation differs in detail."
    if recipe.early_stopping and recipe.early_stopping.tolerance:
        yield "It keeps the latest epoch that is nearly the best."
    if recipe.class_weight and any(node.layer.is_auxiliary_output for node in walk(plan.nodes)):
        yield "It weighs the classes, which Keras cannot do for several outputs."
    if recipe.precision == "mixed":
        yield "It computes in bfloat16 where the processor has that."


def _differences(config: Config, plan: Plan, goal: Goal, examples: Examples) -> Iterator[str]:
    recipe, data = config.train, data_of(config)
    yield from _differences_in_the_loop(recipe, plan, goal)
    if recipe.fine_tune:
        yield "It goes on to fine-tune the upper frozen layers."
    if recipe.folds > 1:
        yield f"It trains {recipe.folds} such networks, each with its own validation fold, and averages them."
    if recipe.threshold:
        yield "It chooses the decision's threshold on the validation set."
    if recipe.calibrate and goal.has_accuracy and (examples.validation_share or examples.has_own_validation):
        yield "It corrects probabilities that are too sure or too unsure."
    if data.all_rows:
        yield "It trains on the validation and test examples too."
    if data.non_negative:
        yield "It turns a prediction below 0 into 0."
    yield from examples.differences


def _adapting_lines(plan: Plan, examples: str) -> Iterator[str]:
    if any(node.layer.adapts for node in walk(plan.nodes)):
        yield from comment("Each Normalization layer measures what reaches it from the training examples.")
        yield "for layer in model.layers:"
        yield "    if isinstance(layer, layers.Normalization) and layer.weights:"
        inputs = "model.inputs" if len(named_inputs(plan)) > 1 else "model.inputs[0]"
        yield f"        layer.adapt(keras.Model({inputs}, layer.input).predict({examples}, verbose=0))"


def _imports(body: str) -> list[str]:
    used = {node.id for node in ast.walk(ast.parse(body)) if isinstance(node, ast.Name)}
    standard = [line for name, line in _STANDARD_IMPORTS.items() if name in used]
    return [*standard, *([""] if standard else []), *(line for name, line in _OTHER_IMPORTS.items() if name in used)]


def program(
    config: Config, plan: Plan, goal: Goal, examples: Examples | None, open_input: OpenShape | None = None
) -> str:
    """Without `examples`, the program ends once the model is compiled."""
    known, recipe = examples or Examples(open_shape=open_input), config.train
    training = TrainingCode(plan, recipe, goal, known)
    parts = {
        "Data": known.lines,
        "Model": [*model_lines(plan, recipe.augment, known), "model.summary()"],
        "Compile: choose the optimizer, the loss that it lowers, and what else to report": training.compile_lines(
            bool(examples)
        ),
    }
    if examples:
        adapting = list(_adapting_lines(plan, training.training_inputs))
        if recipe.optimizer.type == "Perceptron":
            parts["Fit, by the perceptron rule, which Keras lacks"] = [*adapting, *training.perceptron_lines()]
        elif config.model.has_hand_set_weights:
            known.differences.append("`nnlab train` would go on to train the weights that are set here by hand.")
        else:
            parts["Fit"] = [*adapting, *training.fit_lines()]
        parts["Evaluate, on the test set"] = training.evaluate_lines() if examples.has_test else []
    lines = [f"keras.utils.set_random_seed({recipe.seed})"]
    for number, title in enumerate([title for title in parts if parts[title]], 1):
        lines += ["", f"# {number}. {title}", *parts[title]]
    if not examples:
        lines += ["", *comment("The config names no data. With yours, go on to model.fit and then model.evaluate.")]
    body = "\n".join(lines)
    top = comment("This Keras program needs nothing of nnlab.")
    if examples:
        top += comment("`nnlab train` differs from it in these ways:")
        top += [line for one in _differences(config, plan, goal, known) for line in comment(f"- {one}", "  ")]
    return "\n".join([*top, "", *_imports(body), "", body, ""])
