"""What a training step computes, whatever the backend: the loss of a batch."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nnlab.config.recipe import Augment, Recipe
from nnlab.data.examples import Examples
from nnlab.encoding import Encoding
from nnlab.engine.augment import augment
from nnlab.engine.draws import Draws
from nnlab.engine.forward import Pass
from nnlab.engine.framework import keras, ops
from nnlab.engine.kernels import Kernels, Tensor
from nnlab.engine.network import Network
from nnlab.metrics import wanted_outputs
from nnlab.objective import Objective, class_weights


class Batch(NamedTuple):
    x: Tensor
    wanted: Tensor
    weights: Tensor


class Outcome(NamedTuple):
    """Sums over the examples."""

    loss: Tensor
    correct: Tensor
    statistics: list[tuple[Any, Tensor, Tensor]]


def example_losses(scores: Tensor, wanted: Tensor, objective: Objective) -> Tensor:
    if objective.loss == "cross_entropy":
        if objective.squash == "softmax":
            return -ops.sum(wanted * ops.log_softmax(scores), axis=1)
        return ops.mean(ops.binary_crossentropy(wanted, scores, from_logits=True), axis=1)
    if objective.loss == "perceptron":
        # Its value is the share of wrong units, and its gradient the rule: −error for each unit's sum.
        error = wanted - ops.cast(scores > 0, "float32")
        return ops.mean(ops.abs(error), axis=1) - ops.sum(error * (scores - ops.stop_gradient(scores)), axis=1)
    outputs = keras.activations.get(objective.squash)(scores)
    by_name = {"mse": keras.losses.mean_squared_error, "mae": keras.losses.mean_absolute_error}
    return by_name.get(objective.loss, keras.losses.huber)(wanted, outputs)


def _correct(scores: Tensor, wanted: Tensor, objective: Objective) -> Tensor:
    if objective.task == "regression":
        return ops.zeros(())
    if objective.task == "classification" and objective.units > 1:
        return ops.sum(ops.cast(ops.argmax(scores, axis=1) == ops.argmax(wanted, axis=1), "float32"))
    return ops.sum(ops.cast((scores > 0) == (wanted > 0.5), "float32")) / objective.units


@dataclass(frozen=True)
class Learner:
    network: Network
    encoding: Encoding
    objective: Objective
    recipe: Recipe

    def gather(self, examples: Examples, picked: np.ndarray) -> Batch:
        """The arrays that `outcome` takes, made on the host."""
        y, target = examples.y[picked], self.encoding.target
        wanted = wanted_outputs(y, self.objective, target)
        if smoothing := self.recipe.label_smoothing:
            choices = self.objective.units if self.objective.squash == "softmax" else 2
            wanted = wanted * np.float32(1 - smoothing) + np.float32(smoothing / choices)
        weights = np.take(class_weights(self.recipe, target), y) if self.recipe.class_weight else np.ones(len(y))
        return Batch(examples.x(picked), wanted, weights.astype(np.float32))

    def outcome(self, batch: Batch, draws: Draws, kernels: Kernels) -> Outcome:
        x = batch.x
        if self.recipe.augment != Augment():
            x = augment(x, self.encoding.inputs.shape, self.recipe.augment, draws, self.recipe.seed, kernels)
        forward = Pass(self.network, kernels, "train", draws)
        scores = forward.scores(x)
        losses = example_losses(scores, batch.wanted, self.objective)
        for weight, auxiliary in forward.auxiliary_scores:
            losses = losses + weight * example_losses(auxiliary, batch.wanted, self.objective)
        loss = ops.sum(losses * batch.weights if self.recipe.class_weight else losses)
        return Outcome(loss, _correct(ops.stop_gradient(scores), batch.wanted, self.objective), forward.statistics)

    def penalty(self) -> Tensor:
        """The regularizers' part of a step's loss."""
        return sum(weight.regularizer(weight) for weight in self.network.model.trainable_weights if weight.regularizer)


def update_moving_statistics(outcome: Outcome) -> None:
    for layer, mean, variance in outcome.statistics:
        for moving, measured in ((layer.moving_mean, mean), (layer.moving_variance, variance)):
            moving.assign(moving * layer.momentum + measured * (1 - layer.momentum))
