"""A learner computes the loss of a batch, in the same way on every backend."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from keras import ops

from nnlab.backend.network import Network
from nnlab.backend.step.augment import augment
from nnlab.backend.step.forward import Pass
from nnlab.backend.step.kernels import PlainKernels, Tensor
from nnlab.backend.step.random_stream import RandomStream
from nnlab.config.recipe import Augment, Recipe
from nnlab.model.layers.base import Shape
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.heads.base import Head


class Batch(NamedTuple):
    x: Tensor
    targets: Tensor
    weights: Tensor


class Outcome(NamedTuple):
    """The loss and the count of correct answers are sums over the examples."""

    loss: Tensor
    correct: Tensor
    statistics: list[tuple[Any, Tensor, Tensor]]


@dataclass(frozen=True)
class Learner:
    network: Network
    head: Head
    recipe: Recipe
    image_shape: Shape | None = None

    def gather(self, examples: Examples, picked: np.ndarray) -> Batch:
        """Makes the arrays that `outcome` takes, on the host."""
        y = examples.y[picked]
        targets = self.head.network_targets(y)
        if self.recipe.label_smoothing:
            targets = self.head.smooth(targets, self.recipe.label_smoothing)
        weights = np.take(self.head.class_weights, y) if self.head.class_weights else np.ones(len(y))
        return Batch(examples.x(picked), targets, weights.astype(np.float32))

    def outcome(self, batch: Batch, stream: RandomStream, kernels: PlainKernels) -> Outcome:
        x = batch.x
        if self.image_shape and self.recipe.augment != Augment():
            x = augment(x, self.image_shape, self.recipe.augment, stream, self.recipe.seed, kernels)
        forward = Pass(self.network, kernels, "train", stream)
        logits = self.head.training_logits(forward.logits(x))
        losses = self.head.example_losses(logits, batch.targets, ops)
        for weight, auxiliary in forward.auxiliary_logits:
            losses = losses + weight * self.head.example_losses(
                self.head.training_logits(auxiliary), batch.targets, ops
            )
        loss = ops.sum(losses * batch.weights if self.head.class_weights else losses)
        return Outcome(loss, self.head.count_correct(ops.stop_gradient(logits), batch.targets, ops), forward.statistics)

    def penalty(self) -> Tensor:
        """Returns what the regularizers add to a step's loss."""
        return sum(weight.regularizer(weight) for weight in self.network.model.trainable_weights if weight.regularizer)


def update_moving_statistics(outcome: Outcome) -> None:
    for layer, mean, variance in outcome.statistics:
        for moving, measured in ((layer.moving_mean, mean), (layer.moving_variance, variance)):
            moving.assign(moving * layer.momentum + measured * (1 - layer.momentum))
