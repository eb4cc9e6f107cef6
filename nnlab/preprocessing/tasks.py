"""Each task says which last layers and losses fit it. Nothing here needs NumPy, so `summary` answers at once."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

from nnlab.config.recipe import Augment, LossName, Recipe, ThresholdGoal
from nnlab.config.sections import Task
from nnlab.config.shapes import can_reshape
from nnlab.errors import SettingError, counted, listing, suggest
from nnlab.model.layers.base import STEP_ACTIVATIONS, final_activation, show_shape
from nnlab.model.layers.core import Dense
from nnlab.model.plan import Node, Plan, walk

Loss = Literal["cross_entropy", "mse", "mae", "huber", "perceptron", "cross_entropy_of_probabilities"]
AMOUNT_LOSSES = ("mse", "mae", "huber")
_PROBABILITY_ACTIVATIONS = ("softmax", "sigmoid")


@dataclass(frozen=True)
class Objective:
    loss: Loss
    units: int
    activation: str
    """This turns logits into outputs. It is softmax, sigmoid, linear, or a perceptron's sign."""


def _probability_activation(plan: Plan) -> str | None:
    activation = plan.nodes[-1].layer.logit_activation
    return activation if activation in _PROBABILITY_ACTIVATIONS else None


def _last_layers(plan: Plan) -> tuple[Node, ...]:
    """Returns the last layer that has weights, and those after it."""
    weighted = [index for index, node in enumerate(plan.nodes) if node.all_params]
    return plan.nodes[weighted[-1] if weighted else 0 :]


def check_last_layers(plan: Plan) -> None:
    """Refuses last layers that no data could put right."""
    *before, last = _last_layers(plan)
    final = _probability_activation(plan)
    for node in before:
        activation = node.layer.output_activation
        if activation == "softmax" or (activation == "sigmoid" and final):
            twice = f", and {final} is applied again" if final else ""
            raise SettingError(node.path, f"this {activation} is not the last layer{twice}. Keep one, at the very end.")
    if last.layer.output_activation == "softmax" and last.shape[-1] == 1:
        problem = "a softmax over one unit is always 1. Use activation: sigmoid, or a unit for each class."
        raise SettingError(last.path, problem)


def positive_class(goal: ThresholdGoal, names: Sequence[str], shares: Sequence[float]) -> int:
    if goal.positive is None:
        return int(shares[1] <= shares[0])
    matches = [index for index, name in enumerate(names) if name.casefold() == goal.positive.casefold()]
    if not matches:
        problem = f"there is no such class. {suggest(goal.positive, names)}"
        raise SettingError(("train", "threshold", "positive"), problem)
    return names.index(goal.positive) if goal.positive in names else matches[0]


class TaskRules(ABC):
    name: ClassVar[Task]
    noun: ClassVar[str]
    """Each output stands for one of these."""
    usual_activation: ClassVar[str | None]
    has_labels: ClassVar[bool] = True
    """Unlike an amount, a label stays the same when its image is moved, and it can be smoothed."""

    def objective(self, plan: Plan, recipe: Recipe, names: Sequence[str], source: str, hint: str = "") -> Objective:
        objective = self._checked_objective(plan, recipe, names, source, hint)
        if recipe.threshold:
            self._check_threshold(recipe.threshold, names, source)
        for node in walk(plan.nodes):
            if node.layer.is_auxiliary_output:
                branch = Plan(node.input_shape, node.branches[0])
                if self._checked_objective(branch, recipe, names, source, hint) != objective:
                    raise SettingError(branch.nodes[-1].path, "an auxiliary output must end as the main one does.")
        return objective

    def _checked_objective(self, plan: Plan, recipe: Recipe, names: Sequence[str], source: str, hint: str) -> Objective:
        check_last_layers(plan)
        if len(plan.output_shape) > 1:
            raise SettingError(
                plan.nodes[-1].path,
                f"the network gives {show_shape(plan.output_shape)} numbers for each example, but it should give "
                f"{len(names)}. Put a Flatten layer before the first Dense.",
            )
        last, units = _last_layers(plan)[0], plan.output_shape[0]
        if not self._has_enough_units(units, names):
            fix = f"Set units: {len(names)}" if isinstance(last.layer, Dense) else f"End with a Dense of {len(names)}"
            raise SettingError(
                last.path,
                f"the last layer has {counted(units, 'unit')}, but {source} has {counted(len(names), self.noun)} "
                f"({listing(names, 12)}). {fix}.{hint}",
            )
        return self._choose(plan, recipe, names)

    def _has_enough_units(self, units: int, names: Sequence[str]) -> bool:
        return units == len(names)

    def _check_threshold(self, goal: ThresholdGoal, names: Sequence[str], source: str) -> None:
        problem = f"this is for two classes, but {source} has a {self.name} task. Remove it."
        raise SettingError(("train", "threshold"), problem)

    @abstractmethod
    def _choose(self, plan: Plan, recipe: Recipe, names: Sequence[str]) -> Objective: ...


def _probability_objective(plan: Plan, recipe: Recipe, fitting: str, what: str, for_mse: Sequence[str]) -> Objective:
    """`fitting` is the activation that gives the right probabilities for `what`. mse may follow those in `for_mse`."""
    units, last = plan.output_shape[0], plan.nodes[-1]
    final = _probability_activation(plan)
    loss = recipe.loss or "cross_entropy"
    if last.layer.logit_activation in STEP_ACTIVATIONS:
        return Objective("perceptron", units, "sign")
    if loss == "mse" and final and final in for_mse:
        return Objective("mse", units, final)
    if loss in AMOUNT_LOSSES:
        raise SettingError(
            ("train", "loss"),
            f"{loss} does not fit classes with this last layer. Leave loss out, end with {fitting} and use "
            "mse, or set data.task: regression.",
        )
    if loss.endswith("_crossentropy") and (loss == "binary_crossentropy") != (fitting == "sigmoid"):
        raise SettingError(("train", "loss"), f"{loss} does not fit {what}. Leave loss out, or use cross_entropy.")
    activation = last.layer.output_activation
    if final != fitting and activation != "linear":
        problem = f"with {what}, probabilities come from {fitting}, not {activation}. Set activation: {fitting}."
        raise SettingError(last.path, problem)
    return Objective("cross_entropy", units, fitting)


class _Classification(TaskRules):
    name, noun, usual_activation = "classification", "class", "softmax"

    def _has_enough_units(self, units: int, names: Sequence[str]) -> bool:
        return units == len(names) or (units, len(names)) == (1, 2)

    def _check_threshold(self, goal: ThresholdGoal, names: Sequence[str], source: str) -> None:
        if len(names) != 2:
            found = counted(len(names), "class")
            raise SettingError(("train", "threshold"), f"this is for two classes, but {source} has {found}. Remove it.")
        positive_class(goal, names, (0, 0))

    def _choose(self, plan: Plan, recipe: Recipe, names: Sequence[str]) -> Objective:
        if isinstance(recipe.class_weight, dict):
            for name in recipe.class_weight:
                if name.casefold() not in map(str.casefold, names):
                    problem = f"there is no such class. {suggest(name, names)}"
                    raise SettingError(("train", "class_weight", name), problem)
        units = plan.output_shape[0]
        fitting = "softmax" if units > 1 else "sigmoid"
        return _probability_objective(plan, recipe, fitting, counted(units, "output unit"), _PROBABILITY_ACTIVATIONS)


class _Multilabel(TaskRules):
    name, noun, usual_activation = "multilabel", "label", "sigmoid"

    def _choose(self, plan: Plan, recipe: Recipe, names: Sequence[str]) -> Objective:
        if recipe.class_weight:
            problem = "this needs one class for each example, not several labels. Remove it."
            raise SettingError(("train", "class_weight"), problem)
        return _probability_objective(plan, recipe, "sigmoid", "several labels at once", ["sigmoid"])


class _Regression(TaskRules):
    name: ClassVar[Task] = "regression"
    noun, usual_activation = "target", None
    has_labels = False
    usual_loss: ClassVar[LossName] = "mse"

    def _choose(self, plan: Plan, recipe: Recipe, names: Sequence[str]) -> Objective:
        loss, last = recipe.loss or self.usual_loss, plan.nodes[-1]
        if loss not in ("mse", "mae", "huber"):
            problem = f"{loss} needs classes, but this is regression. Use mse, mae or huber."
            raise SettingError(("train", "loss"), problem)
        activation = last.layer.output_activation
        if activation in ("softmax", *STEP_ACTIVATIONS):
            raise SettingError(last.path, f"{activation} is for classes, but this is regression. Remove it.")
        if recipe.label_smoothing or recipe.class_weight:
            key = "label_smoothing" if recipe.label_smoothing else "class_weight"
            raise SettingError(("train", key), "this needs classes, but the task is regression. Remove it.")
        if recipe.early_stopping and recipe.early_stopping.monitor == "accuracy":
            raise SettingError(("train", "early_stopping", "monitor"), "regression has no accuracy. Use loss.")
        return Objective(loss, plan.output_shape[0], _probability_activation(plan) or "linear")


class _Forecast(_Regression):
    name, noun = "forecast", "forecast step"
    usual_loss = "mae"

    def _choose(self, plan: Plan, recipe: Recipe, names: Sequence[str]) -> Objective:
        if plan.nodes[-1].layer.output_activation != "linear":
            problem = "a forecast may lie above or below the latest values, so the last layer takes no activation."
            raise SettingError(plan.nodes[-1].path, f"{problem} Remove it.")
        return super()._choose(plan, recipe, names)


class _Reconstruction(_Regression):
    name, noun = "reconstruction", "input"

    def _checked_objective(self, plan: Plan, recipe: Recipe, names: Sequence[str], source: str, hint: str) -> Objective:
        last, units = plan.nodes[-1], math.prod(plan.input_shape)
        if not can_reshape(plan.output_shape, plan.input_shape):
            given, wanted = show_shape(plan.output_shape), show_shape(plan.input_shape)
            raise SettingError(
                last.path, f"an autoencoder must give its input's {wanted} again, but this gives {given}."
            )
        if (recipe.fine_tune and recipe.fine_tune.augment) or recipe.augment != Augment(erasing=recipe.augment.erasing):
            raise SettingError(
                ("train", "augment"), "a moved image would no longer match its target. Use only erasing."
            )
        if recipe.loss not in ("cross_entropy", "binary_crossentropy"):
            return replace(self._choose(plan, recipe, names), units=units)
        if final_activation([node.layer for node in plan.nodes]) != "sigmoid":
            raise SettingError(("train", "loss"), "this takes outputs from 0 to 1. End with a sigmoid, or use mse.")
        checked = self._choose(plan, recipe.model_copy(update={"loss": None}), names)
        has_logits = checked.activation == "sigmoid"
        return Objective("cross_entropy" if has_logits else "cross_entropy_of_probabilities", units, checked.activation)


TASKS: dict[Task, TaskRules] = {
    rules.name: rules for rules in (_Classification(), _Multilabel(), _Regression(), _Forecast(), _Reconstruction())
}
