"""Steps a network with TensorFlow: many steps in one graph call, a batch in shards side by side."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from nnlab.data.examples import Examples
from nnlab.engine.cpu_kernels import CpuKernels
from nnlab.engine.draws import Draws
from nnlab.engine.forward import Pass
from nnlab.engine.framework import keras, tf
from nnlab.engine.fused_optimizers import apply_fused, can_fuse
from nnlab.engine.kernels import Tensor
from nnlab.engine.learner import Batch, Learner, update_moving_statistics
from nnlab.engine.network import Network, fill_variables, keras_object, read_variables
from nnlab.engine.stepper import Arrays, inference_batch_size, like_runs, score_in_batches


def _any_length(array: np.ndarray) -> Any:
    return tf.TensorSpec((None, *array.shape[1:]), array.dtype)


def _graph(function: Callable[..., Any], *signature: Any) -> Any:
    return tf.function(function, autograph=False).get_concrete_function(*signature)


def graph_scorer(network: Network) -> Callable[[np.ndarray], np.ndarray]:
    signature = tf.TensorSpec((None, *network.plan.input_shape), tf.float32)
    graph = _graph(lambda x: Pass(network, CpuKernels(), "infer").scores(x), signature)
    return lambda x: graph(tf.constant(x.astype(np.float32, copy=False))).numpy()


class TensorFlowStepper:
    def __init__(self, learner: Learner, examples: Examples, shards: int) -> None:
        self._learner, self._examples, self._shards = learner, examples, shards
        self._network = learner.network
        self._trainable = self._network.model.trainable_weights
        self._optimizer = keras_object(keras.optimizers, learner.recipe.update_rule)
        self._optimizer.build(self._trainable)
        self._graphs: dict[int, Any] = {}
        self._kernels = CpuKernels(min(learner.recipe.batch_size, len(examples)) // shards)

    def _step(self, stretch: Batch, edges: Tensor, rate: Tensor, step: Tensor) -> Tensor:
        edges = tf.unstack(edges)
        draws = Draws(step, edges[-1] - edges[0])
        size = tf.cast(draws.batch_size, tf.float32)
        outcomes = [
            self._learner.outcome(
                Batch(*(array[start:stop] for array in stretch)),
                draws.shard(start - edges[0], stop - edges[0]) if len(edges) > 2 else draws,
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

    def _steps(self, stretch: Batch, edges: Tensor, rates: Tensor, first_step: Tensor) -> Tensor:
        def body(index: Tensor, sums: Any) -> tuple[Tensor, Any]:
            return index + 1, sums.write(index, self._step(stretch, edges[index], rates[index], first_step + index))

        count = tf.size(rates)
        start = (0, tf.TensorArray(tf.float32, count, element_shape=(2,)))
        return tf.while_loop(lambda index, _: index < count, body, start, parallel_iterations=1)[1].stack()

    def _training_graph(self, shards: int) -> Any:
        sample = self._learner.gather(self._examples, np.arange(1))
        edges, rates = tf.TensorSpec((None, shards + 1), tf.int32), tf.TensorSpec((None,), tf.float32)
        return _graph(self._steps, Batch(*map(_any_length, sample)), edges, rates, tf.TensorSpec((), tf.int32))

    def _run(self, batches: Sequence[np.ndarray], rates: np.ndarray, first_step: int, shards: int) -> np.ndarray:
        if shards not in self._graphs:
            self._graphs[shards] = self._training_graph(shards)
        sizes = np.array([len(batch) for batch in batches])[:, None]
        edges = np.cumsum(sizes)[:, None] - sizes + sizes * np.arange(shards + 1) // shards
        stretch = self._learner.gather(self._examples, np.concatenate(batches))
        arguments = (stretch, edges.astype(np.int32), rates.astype(np.float32), np.int32(first_step))
        return np.asarray(self._graphs[shards](*tf.nest.map_structure(tf.constant, arguments)))

    def train(self, batches: Sequence[np.ndarray], rates: np.ndarray, first_step: int) -> np.ndarray:
        # oneDNN cannot take an empty shard, so a very short batch runs whole.
        runs = like_runs([self._shards if len(batch) >= self._shards else 1 for batch in batches])
        return np.vstack(
            [self._run(batches[span], rates[span], first_step + span.start, shards) for shards, span in runs]
        )

    @cached_property
    def _score(self) -> Callable[[np.ndarray], np.ndarray]:
        return graph_scorer(self._network)

    def scores(self, examples: Examples, between_batches: Callable[[], None]) -> np.ndarray:
        batch_size = inference_batch_size(self._network.plan)
        return score_in_batches(self._score, examples, batch_size, self._shards, between_batches)

    @cached_property
    def _measure(self) -> tuple[Any, list[Any]]:
        layers: list[Any] = []

        def measure(x: Tensor) -> list[Tensor]:
            forward = Pass(self._network, self._kernels, "measure")
            forward.scores(x)
            layers[:] = [layer for layer, _, _ in forward.statistics]
            return [tf.stack([mean, variance]) for _, mean, variance in forward.statistics]

        return _graph(measure, _any_length(self._examples.x(slice(1)))), layers

    def calibrate(self, batches: Sequence[np.ndarray]) -> None:
        measure, layers = self._measure
        by_batch = [measure(tf.constant(self._examples.x(batch))) for batch in batches]
        for layer, moments in zip(layers, zip(*by_batch, strict=True), strict=True):
            means, variances = np.array(moments, np.float64).transpose(1, 0, 2)
            layer.moving_mean.assign(means.mean(axis=0))
            layer.moving_variance.assign(variances.mean(axis=0) + means.var(axis=0))

    def _optimizer_variables(self) -> dict[str, Any]:
        return {str(index): variable for index, variable in enumerate(self._optimizer.variables)}

    def weights(self) -> Arrays:
        return self._network.weights()

    def optimizer_state(self) -> Arrays:
        return read_variables(self._optimizer_variables())

    def restore(self, weights: Arrays, optimizer_state: Arrays | None = None) -> None:
        fill_variables(self._network.variables(), weights)
        if optimizer_state is not None:
            fill_variables(self._optimizer_variables(), optimizer_state)
