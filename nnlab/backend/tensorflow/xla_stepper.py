"""On a GPU, TensorFlow runs all the steps of a call as one XLA program."""

import platform
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from nnlab.backend.step.feed import MOST_STEPS, Feed, StepsInput
from nnlab.backend.step.kernels import PlainKernels, Tensor
from nnlab.backend.step.learner import Batch, Learner, update_moving_statistics
from nnlab.backend.step.random_stream import RandomStream
from nnlab.backend.step.stepper import Stepper
from nnlab.backend.tensorflow.graphs import repeated
from nnlab.preprocessing.examples import Examples


class XlaStepper(Stepper):
    def __init__(self, learner: Learner, examples: Examples) -> None:
        super().__init__(learner, examples, PlainKernels())
        self._feed = Feed(learner, examples, tf.identity)
        # XLA cannot compile for Apple's GPUs, so there, as in Keras, the same steps run as a plain graph.
        self._uses_xla = not (platform.system() == "Darwin" and tf.config.list_physical_devices("GPU"))
        self._program = tf.function(self._steps, jit_compile=self._uses_xla, autograph=False)
        self._inference_batch_size = max(self._inference_batch_size, self._batch_size)
        self.max_steps_per_call = MOST_STEPS

    def _step(self, inputs: StepsInput, index: Tensor) -> Tensor:
        rows, size = inputs.rows[index], inputs.rows.shape[1]
        batch = Batch(*(tf.gather(array, rows) for array in inputs.data))
        outcome = self._learner.outcome(batch, RandomStream(inputs.first_step + index, size), self._kernels)
        loss = outcome.loss / size + self._learner.penalty()
        gradients = tf.gradients(loss, [weight.value for weight in self._trainable])
        update_moving_statistics(outcome)
        self._optimizer.learning_rate = inputs.rates[index]
        self._optimizer.apply(list(map(tf.convert_to_tensor, gradients)))
        return tf.stack([loss * size, outcome.correct])

    def _steps(self, inputs: StepsInput) -> Tensor:
        return repeated(lambda index: self._step(inputs, index), inputs.count, inputs.rows.shape[0])

    def train(self, batches: Sequence[np.ndarray], rates: np.ndarray, first_step: int) -> np.ndarray:
        return self._feed.run(self._program, batches, rates, first_step)

    def _compiled(self, function: Callable[[Tensor], Any]) -> Callable[[np.ndarray], Any]:
        program: Callable[[np.ndarray], Any] = tf.function(function, jit_compile=self._uses_xla, autograph=False)
        return program
