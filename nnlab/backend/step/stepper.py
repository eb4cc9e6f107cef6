"""A stepper is the thin layer between the training loop and a backend."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from keras import ops

from nnlab.backend.network import fill_variables, read_variables
from nnlab.backend.step.forward import Pass
from nnlab.backend.step.kernels import PlainKernels, Tensor
from nnlab.backend.step.learner import Learner
from nnlab.backend.step.optimizers import keras_optimizer
from nnlab.preprocessing.examples import Examples
from nnlab.runs.checkpoint import Weights

_BYTES_PER_CALL = 4_000_000


class Stepper(ABC):
    """A Keras network and a Keras optimizer hold all of its state."""

    def __init__(self, learner: Learner, examples: Examples, kernels: PlainKernels, threads: int = 1) -> None:
        self._learner, self._examples, self._kernels = learner, examples, kernels
        self._network, self._inference_threads = learner.network, threads
        self._trainable = self._network.model.trainable_weights
        self._optimizer = keras_optimizer(learner.recipe.update_rule)
        self._optimizer.build(self._trainable)
        self._batch_size = min(learner.recipe.batch_size, len(examples))
        self._inference_batch_size = self._network.plan.inference_batch_size
        self.max_steps_per_call = max(1, _BYTES_PER_CALL // (self._batch_size * examples.x(slice(1)).nbytes))

    @abstractmethod
    def train(self, batches: Sequence[np.ndarray], rates: np.ndarray, first_step: int) -> np.ndarray:
        """Makes one update for each batch of training rows, and returns each one's summed loss and right answers."""

    @abstractmethod
    def _compiled(self, function: Callable[[Tensor], Any]) -> Callable[[np.ndarray], Any]:
        """Compiles a function of one batch of inputs, which reads the weights as they are at each call."""

    @cached_property
    def _logits(self) -> Callable[[np.ndarray], Any]:
        return self._compiled(lambda x: Pass(self._network, self._kernels, "infer").logits(x))

    def logits(self, examples: Examples, between_batches: Callable[[], None]) -> np.ndarray:
        def run(x: np.ndarray) -> Any:
            between_batches()
            return self._logits(x)

        return np.concatenate(list(examples.map(run, self._inference_batch_size, self._inference_threads)))

    @cached_property
    def _measure(self) -> tuple[Callable[[np.ndarray], Any], list[Any]]:
        layers: list[Any] = []

        def measure(x: Tensor) -> list[Tensor]:
            forward = Pass(self._network, self._kernels, "measure")
            forward.logits(x)
            layers[:] = [layer for layer, _, _ in forward.statistics]
            return [ops.stack([mean, variance]) for _, mean, variance in forward.statistics]

        return self._compiled(measure), layers

    def calibrate(self, batches: Sequence[np.ndarray]) -> None:
        """Sets BatchNormalization's statistics to those of these training rows under the present weights."""
        measure, layers = self._measure
        by_batch = [measure(self._examples.x(batch)) for batch in batches]
        for layer, moments in zip(layers, zip(*by_batch, strict=True), strict=True):
            means, variances = np.array(moments, np.float64).transpose(1, 0, 2)
            layer.moving_mean.assign(means.mean(axis=0))
            layer.moving_variance.assign(variances.mean(axis=0) + means.var(axis=0))

    def _optimizer_variables(self) -> dict[str, Any]:
        return {str(index): variable for index, variable in enumerate(self._optimizer.variables)}

    def weights(self) -> Weights:
        return self._network.weights()

    def optimizer_state(self) -> Weights:
        return read_variables(self._optimizer_variables())

    def restore_optimizer(self, state: Weights) -> None:
        fill_variables(self._optimizer_variables(), state)


def equal_runs[Key](keys: Sequence[Key]) -> Iterator[tuple[Key, slice]]:
    """Yields each run of equal keys, with its place."""
    start = 0
    for key, run in groupby(keys):
        stop = start + len(list(run))
        yield key, slice(start, stop)
        start = stop
