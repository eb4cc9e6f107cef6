"""What a training step computes, whatever the backend: the loss of a batch."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nnlab.backend.framework import keras, ops
from nnlab.backend.network import Network
from nnlab.backend.step.augment import augment
from nnlab.backend.step.forward import Pass
from nnlab.backend.step.kernels import Kernels, Tensor
from nnlab.backend.step.random_stream import RandomStream
from nnlab.config.recipe import Augment, Recipe
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.metrics import network_targets
from nnlab.preprocessing.objective import Objective, class_weights
from nnlab.preprocessing.preprocessor import Preprocessor


class Batch(NamedTuple):
    x: Tensor
    targets: Tensor
    weights: Tensor


class Outcome(NamedTuple):
    """Sums over the examples."""

    loss: Tensor
    correct: Tensor
    statistics: list[tuple[Any, Tensor, Tensor]]


def example_losses(logits: Tensor, targets: Tensor, objective: Objective) -> Tensor:
    if objective.loss == "cross_entropy":
        if objective.activation == "softmax":
            return -ops.sum(targets * ops.log_softmax(logits), axis=1)
        return ops.mean(ops.binary_crossentropy(targets, logits, from_logits=True), axis=1)
    if objective.loss == "perceptron":
        # Its value is the share of wrong units, and its gradient the rule: −error for each unit's sum.
        error = targets - ops.cast(logits > 0, "float32")
        return ops.mean(ops.abs(error), axis=1) - ops.sum(error * (logits - ops.stop_gradient(logits)), axis=1)
    outputs = keras.activations.get(objective.activation)(logits)
    by_name = {"mse": keras.losses.mean_squared_error, "mae": keras.losses.mean_absolute_error}
    return by_name.get(objective.loss, keras.losses.huber)(targets, outputs)


def _correct(logits: Tensor, targets: Tensor, objective: Objective) -> Tensor:
    if objective.task == "regression":
        return ops.zeros(())
    if objective.task == "classification" and objective.units > 1:
        return ops.sum(ops.cast(ops.argmax(logits, axis=1) == ops.argmax(targets, axis=1), "float32"))
    return ops.sum(ops.cast((logits > 0) == (targets > 0.5), "float32")) / objective.units


@dataclass(frozen=True)
class Learner:
    network: Network
    preprocessor: Preprocessor
    objective: Objective
    recipe: Recipe

    def gather(self, examples: Examples, picked: np.ndarray) -> Batch:
        """The arrays that `outcome` takes, made on the host."""
        y, target = examples.y[picked], self.preprocessor.target
        targets = network_targets(y, self.objective, target)
        if smoothing := self.recipe.label_smoothing:
            choices = self.objective.units if self.objective.activation == "softmax" else 2
            targets = targets * np.float32(1 - smoothing) + np.float32(smoothing / choices)
        weights = np.take(class_weights(self.recipe, target), y) if self.recipe.class_weight else np.ones(len(y))
        return Batch(examples.x(picked), targets, weights.astype(np.float32))

    def outcome(self, batch: Batch, stream: RandomStream, kernels: Kernels) -> Outcome:
        x = batch.x
        if self.recipe.augment != Augment():
            x = augment(x, self.preprocessor.inputs.shape, self.recipe.augment, stream, self.recipe.seed, kernels)
        forward = Pass(self.network, kernels, "train", stream)
        logits = forward.logits(x)
        losses = example_losses(logits, batch.targets, self.objective)
        for weight, auxiliary in forward.auxiliary_logits:
            losses = losses + weight * example_losses(auxiliary, batch.targets, self.objective)
        loss = ops.sum(losses * batch.weights if self.recipe.class_weight else losses)
        return Outcome(loss, _correct(ops.stop_gradient(logits), batch.targets, self.objective), forward.statistics)

    def penalty(self) -> Tensor:
        """The regularizers' part of a step's loss."""
        return sum(weight.regularizer(weight) for weight in self.network.model.trainable_weights if weight.regularizer)


def update_moving_statistics(outcome: Outcome) -> None:
    for layer, mean, variance in outcome.statistics:
        for moving, measured in ((layer.moving_mean, mean), (layer.moving_variance, variance)):
            moving.assign(moving * layer.momentum + measured * (1 - layer.momentum))
