"""Which loss fits the task and the last layer; a combination that cannot be right is refused."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from nnlab.config.recipe import Recipe, ThresholdGoal
from nnlab.config.sections import Task
from nnlab.errors import SettingError, counted, listing, suggest
from nnlab.model.layers.base import STEP_ACTIVATIONS, show_shape
from nnlab.model.layers.core import Dense
from nnlab.model.plan import Node, Plan, walk
from nnlab.preprocessing.preprocessor import Target

OutputActivation = Literal["softmax", "sigmoid"]
Loss = Literal["cross_entropy", "mse", "mae", "huber", "perceptron"]


@dataclass(frozen=True)
class Objective:
    """The network gives *scores*: its output before a final softmax or sigmoid, so losses see logits."""

    task: Task
    loss: Loss
    units: int
    activation: OutputActivation | None
    """What turns scores into outputs."""


def final_activation(nodes: Sequence[Node]) -> OutputActivation | None:
    return {"softmax": "softmax", "sigmoid": "sigmoid"}.get(nodes[-1].layer.logit_activation or "")  # type: ignore[return-value]


def _ends_in_threshold(nodes: Sequence[Node]) -> bool:
    return nodes[-1].layer.logit_activation in STEP_ACTIVATIONS


def _head(plan: Plan) -> list[Node]:
    """The last layer that has weights, and those after it."""
    weighted = [index for index, node in enumerate(plan.nodes) if node.all_params]
    return list(plan.nodes[weighted[-1] if weighted else 0 :])


def check_head(plan: Plan) -> None:
    """Faults of the last layers that no data could put right."""
    *before, last = _head(plan)
    for node in before:
        activation = node.layer.output_activation
        if activation == "softmax" or (activation == "sigmoid" and final_activation(plan.nodes)):
            twice = f", and {last.layer.output_activation} is applied again" if final_activation(plan.nodes) else ""
            raise SettingError(node.path, f"this {activation} is not the last layer{twice}. Keep one, at the very end.")
    if last.layer.output_activation == "softmax" and last.shape[-1] == 1:
        raise SettingError(
            last.path, "a softmax over one unit is always 1. Use activation: sigmoid, or a unit for each class."
        )


def _check_units(plan: Plan, task: Task, names: Sequence[str], source: str, hint: str) -> None:
    last = _head(plan)[0]
    if len(plan.output_shape) > 1:
        raise SettingError(
            plan.nodes[-1].path,
            f"the network gives {show_shape(plan.output_shape)} numbers an example, but the targets are a "
            f"vector of {len(names)}. Put a Flatten layer before the first Dense.",
        )
    units = plan.output_shape[0]
    if units != len(names) and (task, len(names), units) != ("classification", 2, 1):
        noun = {"classification": "class", "multilabel": "label", "regression": "target"}[task]
        fix = f"Set units: {len(names)}" if isinstance(last.layer, Dense) else f"End with a Dense of {len(names)}"
        raise SettingError(
            last.path,
            f"the last layer has {counted(units, 'unit')}, but {source} has {counted(len(names), noun)} "
            f"({listing(names, 12)}). {fix}.{hint}",
        )


def _classifier(plan: Plan, task: Task, loss: str) -> Objective:
    units, last = plan.output_shape[0], plan.nodes[-1]
    fitting: OutputActivation = "softmax" if task == "classification" and units > 1 else "sigmoid"
    activation = final_activation(plan.nodes)
    what = "several labels at once" if task == "multilabel" else counted(units, "output unit")
    if loss == "mse" and activation and (task, activation) != ("multilabel", "softmax"):
        return Objective(task, "mse", units, activation)
    if loss in ("mse", "mae", "huber"):
        raise SettingError(
            ("train", "loss"),
            f"{loss} does not fit classes with this last layer. Leave loss out, end with {fitting} and use "
            "mse, or set data.task: regression.",
        )
    if loss.endswith("_crossentropy") and (loss == "binary_crossentropy") != (fitting == "sigmoid"):
        raise SettingError(("train", "loss"), f"{loss} does not fit {what}. Leave loss out, or use cross_entropy.")
    if activation != fitting and last.layer.output_activation != "linear":
        raise SettingError(
            last.path, f"with {what}, probabilities come from {fitting}, not {last.layer.output_activation}. "
            f"Set activation: {fitting}."
        )  # fmt: skip
    return Objective(task, "cross_entropy", units, fitting)


def _regressor(plan: Plan, recipe: Recipe) -> Objective:
    loss = recipe.loss or "mse"
    if loss not in ("mse", "mae", "huber"):
        raise SettingError(("train", "loss"), f"{loss} needs classes, but this is regression. Use mse, mae or huber.")
    if (last := plan.nodes[-1].layer.output_activation) in ("softmax", *STEP_ACTIVATIONS):
        raise SettingError(plan.nodes[-1].path, f"{last} is for classes, but this is regression. Remove it.")
    if recipe.label_smoothing or recipe.class_weight:
        key = "label_smoothing" if recipe.label_smoothing else "class_weight"
        raise SettingError(("train", key), "this needs classes, but the task is regression. Remove it.")
    if recipe.early_stopping and recipe.early_stopping.monitor == "accuracy":
        raise SettingError(("train", "early_stopping", "monitor"), "regression has no accuracy. Use loss.")
    return Objective("regression", loss, plan.output_shape[0], final_activation(plan.nodes))


def class_weights(recipe: Recipe, target: Target) -> list[float]:
    if isinstance(recipe.class_weight, dict):
        given = {name.casefold(): weight for name, weight in recipe.class_weight.items()} | recipe.class_weight
        return [given.get(name, given.get(name.casefold(), 1.0)) for name in target.names]
    present = sum(share > 0 for share in target.prior)
    return [1 / (present * share) if share else 1.0 for share in target.prior]


def _check_class_weight(recipe: Recipe, task: Task, names: Sequence[str]) -> None:
    if recipe.class_weight and task == "multilabel":
        raise SettingError(("train", "class_weight"), "this needs one class an example, not several labels. Remove it.")
    for name in recipe.class_weight if isinstance(recipe.class_weight, dict) else ():
        if name.casefold() not in map(str.casefold, names):
            raise SettingError(("train", "class_weight", name), f"there is no such class. {suggest(name, names)}")


def positive_class(goal: ThresholdGoal, names: Sequence[str], shares: Sequence[float]) -> int:
    if goal.positive is None:
        return int(shares[1] <= shares[0])
    matches = [index for index, name in enumerate(names) if name.casefold() == goal.positive.casefold()]
    if not matches:
        raise SettingError(
            ("train", "threshold", "positive"), f"there is no such class. {suggest(goal.positive, names)}"
        )
    return names.index(goal.positive) if goal.positive in names else matches[0]


def _check_threshold(goal: ThresholdGoal, task: Task, names: Sequence[str], source: str) -> None:
    if (task, len(names)) != ("classification", 2):
        found = counted(len(names), "class") if task == "classification" else f"a {task} task"
        raise SettingError(("train", "threshold"), f"this is for two classes, but {source} has {found}. Remove it.")
    positive_class(goal, names, (0, 0))


def choose_objective(
    plan: Plan, recipe: Recipe, task: Task, names: Sequence[str], source: str, hint: str = ""
) -> Objective:
    """`source` and `hint` word the error for a wrong number of output units."""
    objective = _main_objective(plan, recipe, task, names, source, hint)
    if recipe.threshold:
        _check_threshold(recipe.threshold, task, names, source)
    for node in [node for node in walk(plan.nodes) if node.layer.is_auxiliary_output]:
        head = Plan(node.input_shape, node.branches[0])
        if _main_objective(head, recipe, task, names, source, hint) != objective:
            raise SettingError(head.nodes[-1].path, "an auxiliary output must end as the main one does.")
    return objective


def check_trainable(plan: Plan, recipe: Recipe) -> None:
    nodes = list(walk(plan.nodes))
    learning = [index for index, node in enumerate(nodes) if node.trainable_params]
    if not learning:
        raise SettingError(("model", "layers"), "no layer has trainable weights, so there is nothing to train.")
    if late := [node for node in nodes[learning[0] + 1 :] if node.layer.vocabulary_size]:
        raise SettingError(
            late[0].path, "an Embedding looks up whole numbers, so nothing below it can learn. Put it first."
        )
    thresholds = [node for node in nodes[learning[0] :] if node.layer.output_activation in STEP_ACTIVATIONS]
    is_one_layer = len(learning) == 1 and isinstance(nodes[learning[0]].layer, Dense) and thresholds == nodes[-1:]
    if recipe.optimizer.type == "Perceptron":
        if not is_one_layer or recipe.loss:
            raise SettingError(
                ("train", "optimizer"),
                "the perceptron rule trains one Dense layer with a heaviside or sign activation, and takes no loss. "
                "It has no error signal for hidden units; use sigmoid units and another optimizer.",
            )
    elif thresholds:
        fix = "Set train.optimizer: perceptron, or use" if is_one_layer else "Use"
        raise SettingError(
            thresholds[0].path,
            f"backpropagation cannot pass through {thresholds[0].layer.output_activation}: a step's slope is 0 "
            f"wherever it has one, so no weight would change. {fix} sigmoid or tanh.",
        )


def _main_objective(plan: Plan, recipe: Recipe, task: Task, names: Sequence[str], source: str, hint: str) -> Objective:
    check_head(plan)
    _check_units(plan, task, names, source, hint)
    if task == "regression":
        return _regressor(plan, recipe)
    _check_class_weight(recipe, task, names)
    if _ends_in_threshold(plan.nodes):
        return Objective(task, "perceptron", plan.output_shape[0], None)
    return _classifier(plan, task, recipe.loss or "cross_entropy")
