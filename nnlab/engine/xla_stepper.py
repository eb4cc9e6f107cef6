"""Steps a network with TensorFlow on a GPU: each stretch of steps is one XLA program."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nnlab.data.examples import Examples
from nnlab.engine.draws import Draws
from nnlab.engine.feed import MOST_STEPS, Feed, Stretch
from nnlab.engine.framework import tf
from nnlab.engine.keras_stepper import KerasStepper
from nnlab.engine.kernels import PlainKernels, Tensor
from nnlab.engine.learner import Batch, Learner, update_moving_statistics
from nnlab.engine.tf_graphs import repeated


class XlaStepper(KerasStepper):
    def __init__(self, learner: Learner, examples: Examples) -> None:
        super().__init__(learner, examples, PlainKernels())
        self._feed = Feed(learner, examples, tf.identity)
        self._program = tf.function(self._steps, jit_compile=True, autograph=False)
        self._scoring_batch_size = max(self._scoring_batch_size, self._batch_size)
        self.longest_stretch = MOST_STEPS

    def _step(self, stretch: Stretch, index: Tensor) -> Tensor:
        rows, size = stretch.rows[index], stretch.rows.shape[1]
        batch = Batch(*(tf.gather(array, rows) for array in stretch.data))
        outcome = self._learner.outcome(batch, Draws(stretch.first_step + index, size), self._kernels)
        loss = outcome.loss / size + self._learner.penalty()
        gradients = tf.gradients(loss, [weight.value for weight in self._trainable])
        update_moving_statistics(outcome)
        self._optimizer.learning_rate = stretch.rates[index]
        self._optimizer.apply(list(map(tf.convert_to_tensor, gradients)))
        return tf.stack([loss * size, outcome.correct])

    def _steps(self, stretch: Stretch) -> Tensor:
        return repeated(lambda index: self._step(stretch, index), stretch.count, stretch.rows.shape[0])

    def train(self, batches: Sequence[np.ndarray], rates: np.ndarray, first_step: int) -> np.ndarray:
        return self._feed.run(self._program, batches, rates, first_step)

    def _compiled(self, function: Callable[[Tensor], Any]) -> Callable[[np.ndarray], Any]:
        program: Callable[[np.ndarray], Any] = tf.function(function, jit_compile=True, autograph=False)
        return program
