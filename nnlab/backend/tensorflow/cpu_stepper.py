"""On a CPU, TensorFlow runs many steps in one graph call, and the shards of a batch side by side."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from nnlab.backend.step.kernels import Tensor
from nnlab.backend.step.learner import Batch, Learner, update_moving_statistics
from nnlab.backend.step.random_stream import RandomStream
from nnlab.backend.step.stepper import Stepper, equal_runs
from nnlab.backend.tensorflow.cpu_kernels import CpuKernels
from nnlab.backend.tensorflow.fused_optimizers import apply_fused, can_fuse
from nnlab.backend.tensorflow.graphs import any_length, compile_for_batches, repeated, traced
from nnlab.preprocessing.examples import Examples


class _Sharding(NamedTuple):
    shards: int
    is_lone: bool
    """A lone example has a graph of its own, in which `Pass` can see that it is alone."""


class CpuStepper(Stepper):
    def __init__(self, learner: Learner, examples: Examples, shards: int) -> None:
        # A run has one choice of threads, but only some of its stages or trials may need whole batches.
        self._shards = 1 if learner.network.plan.mixes_examples else shards
        kernels = CpuKernels(min(learner.recipe.batch_size, len(examples)) // self._shards)
        super().__init__(learner, examples, kernels, shards)
        self._graphs: dict[_Sharding, Any] = {}

    def _step(self, inputs: Batch, edges: Tensor, rate: Tensor, step: Tensor, is_lone: bool) -> Tensor:
        edges = tf.unstack(edges)
        stream = RandomStream(step, edges[-1] - edges[0])
        size = tf.cast(stream.batch_size, tf.float32)
        outcomes = [
            self._learner.outcome(
                Batch(*(array[start][None] if is_lone else array[start:stop] for array in inputs)),
                stream.shard(start - edges[0], stop - edges[0]) if len(edges) > 2 else stream,
                self._kernels,
            )
            for start, stop in pairwise(edges)
        ]
        loss = tf.add_n([outcome.loss for outcome in outcomes]) / size + self._learner.penalty()
        gradients = tf.gradients(loss, [weight.value for weight in self._trainable])
        update_moving_statistics(outcomes[0])
        settings = self._learner.recipe.update_rule
        if can_fuse(settings):
            apply_fused(settings, self._optimizer, self._trainable, gradients, rate)
        else:
            self._optimizer.learning_rate = rate
            self._optimizer.apply(gradients)
        return tf.stack([loss * size, tf.add_n([outcome.correct for outcome in outcomes])])

    def _training_graph(self, shards: int, is_lone: bool) -> Any:
        def steps(inputs: Batch, edges: Tensor, rates: Tensor, first_step: Tensor) -> Tensor:
            def step(index: Tensor) -> Tensor:
                return self._step(inputs, edges[index], rates[index], first_step + index, is_lone)

            return repeated(step, tf.size(rates), tf.size(rates))

        sample = self._learner.gather(self._examples, np.arange(1))
        edges, rates = tf.TensorSpec((None, shards + 1), tf.int32), tf.TensorSpec((None,), tf.float32)
        return traced(steps, Batch(*map(any_length, sample)), edges, rates, tf.TensorSpec((), tf.int32))

    def _run(
        self, batches: Sequence[np.ndarray], rates: np.ndarray, first_step: int, sharding: _Sharding
    ) -> np.ndarray:
        if sharding not in self._graphs:
            self._graphs[sharding] = self._training_graph(*sharding)
        sizes = np.array([len(batch) for batch in batches])[:, None]
        edges = np.cumsum(sizes)[:, None] - sizes + sizes * np.arange(sharding.shards + 1) // sharding.shards
        inputs = self._learner.gather(self._examples, np.concatenate(batches))
        arguments = (inputs, edges.astype(np.int32), rates.astype(np.float32), np.int32(first_step))
        return np.asarray(self._graphs[sharding](*tf.nest.map_structure(tf.constant, arguments)))

    def _sharding(self, batch_size: int) -> _Sharding:
        # oneDNN fails on an empty shard and crawls on one example, so a very short batch runs whole.
        return _Sharding(self._shards if batch_size >= 2 * self._shards else 1, is_lone=batch_size == 1)

    def train(self, batches: Sequence[np.ndarray], rates: np.ndarray, first_step: int) -> np.ndarray:
        by_size = {size: self._sharding(size) for size in set(map(len, batches))}
        runs = equal_runs([by_size[len(batch)] for batch in batches])
        return np.vstack([self._run(batches[span], rates[span], first_step + span.start, key) for key, span in runs])

    def _compiled(self, function: Callable[[Tensor], Any]) -> Callable[[np.ndarray], Any]:
        return compile_for_batches(function, self._network)
