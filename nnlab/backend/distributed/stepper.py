"""`tf.distribute` runs the steps on several GPUs or machines, which share each batch of `batch_size`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from nnlab.backend.step.kernels import PlainKernels, Tensor
from nnlab.backend.step.learner import Batch, Learner, update_moving_statistics
from nnlab.backend.step.random_stream import RandomStream
from nnlab.backend.step.stepper import Stepper
from nnlab.backend.tensorflow.graphs import any_length, compile_for_batches, repeated, traced
from nnlab.preprocessing.examples import Examples


class DistributedStepper(Stepper):
    def __init__(self, learner: Learner, examples: Examples, strategy: Any) -> None:
        # Validation and calibration run on each machine alone, so they are free to happen at different steps.
        super().__init__(learner, examples, PlainKernels())
        self._strategy, self._replicas = strategy, strategy.num_replicas_in_sync
        self._graph: Any = None

    def _replica_step(self, inputs: Batch, start: Tensor, size: Tensor, step: Tensor) -> Tensor:
        context = tf.distribute.get_replica_context()
        number = tf.cast(context.replica_id_in_sync_group, tf.int32)
        # A batch too short to share out is taken whole by every replica, which gives the same means.
        is_shared = size >= self._replicas
        first, last = (tf.where(is_shared, size * (number + end) // self._replicas, size * end) for end in (0, 1))
        copies = tf.where(is_shared, 1.0, float(self._replicas))
        batch = Batch(*(array[start + first : start + last] for array in inputs))
        examples = tf.cast(size, tf.float32)
        stream = RandomStream(step, size, (first, last))
        with tf.GradientTape() as tape:
            outcome = self._learner.outcome(batch, stream, PlainKernels(synchronized=True))
            loss = outcome.loss / (examples * copies) + self._learner.penalty() / self._replicas
        gradients = list(map(tf.convert_to_tensor, tape.gradient(loss, self._trainable)))
        if limit := self._learner.recipe.update_rule.clipnorm:
            # Keras would clip each replica's part; the limit is on their sum.
            totals = context.all_reduce("SUM", gradients)
            gradients = [tf.clip_by_norm(total, limit) / self._replicas for total in totals]
        update_moving_statistics(outcome)
        self._optimizer.apply(gradients)  # This sums them over the replicas.
        return tf.stack([loss * examples, outcome.correct / copies])

    def _steps(self, inputs: Batch, edges: Tensor, rates: Tensor, first_step: Tensor) -> Tensor:
        def step(index: Tensor) -> Tensor:
            self._optimizer.learning_rate = rates[index]
            arguments = (inputs, edges[index], edges[index + 1] - edges[index], first_step + index)
            return self._strategy.reduce("SUM", self._strategy.run(self._replica_step, arguments), axis=None)

        return repeated(step, tf.size(rates), tf.size(rates))

    def train(self, batches: Sequence[np.ndarray], rates: np.ndarray, first_step: int) -> np.ndarray:
        inputs = self._learner.gather(self._examples, np.concatenate(batches))
        rest = (np.cumsum([0, *map(len, batches)], dtype=np.int32), rates.astype(np.float32))
        if self._graph is None:
            signature = (Batch(*map(any_length, inputs)), *map(any_length, rest), tf.TensorSpec((), tf.int32))
            self._graph = traced(self._steps, *signature)
        return np.asarray(self._graph(*tf.nest.map_structure(tf.constant, (inputs, *rest, np.int32(first_step)))))

    def _compiled(self, function: Callable[[Tensor], Any]) -> Callable[[np.ndarray], Any]:
        return compile_for_batches(function, self._network)
