"""JAX runs all the steps of a call as one compiled loop over the variables' values."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import keras
import numpy as np
from keras import ops

from nnlab.backend.network import Network
from nnlab.backend.step.feed import MOST_STEPS, Feed, StepsInput
from nnlab.backend.step.kernels import PlainKernels, Tensor
from nnlab.backend.step.learner import Batch, Learner, update_moving_statistics
from nnlab.backend.step.random_stream import RandomStream
from nnlab.backend.step.stepper import Stepper
from nnlab.preprocessing.examples import Examples

State = tuple[list[Tensor], list[Tensor], list[Tensor]]
"""A state holds the values of the trainable variables, the other variables, and the optimizer's."""


def _values(variables: Sequence[Any]) -> list[Tensor]:
    return [variable.value for variable in variables]


def compile_for_batches(function: Callable[[Tensor], Any], network: Network) -> Callable[[np.ndarray], Any]:
    variables = network.model.variables

    def pure(values: list[Tensor], x: Tensor) -> Any:
        with keras.StatelessScope(list(zip(variables, values, strict=True))):
            return function(x)

    program = jax.jit(pure)
    return lambda x: program(_values(variables), x)


class JaxStepper(Stepper):
    def __init__(self, learner: Learner, examples: Examples) -> None:
        super().__init__(learner, examples, PlainKernels())
        self._feed = Feed(learner, examples, jax.device_put)
        self._fixed = self._network.model.non_trainable_variables
        self._program = jax.jit(self._steps)
        self._inference_batch_size = max(self._inference_batch_size, self._batch_size)
        self.max_steps_per_call = MOST_STEPS

    def _loss(
        self, trainable: list[Tensor], fixed: list[Tensor], batch: Batch, stream: RandomStream
    ) -> tuple[Tensor, Any]:
        mapping = zip([*self._trainable, *self._fixed], [*trainable, *fixed], strict=True)
        with keras.StatelessScope(list(mapping)) as scope:
            outcome = self._learner.outcome(batch, stream, self._kernels)
            loss = outcome.loss / stream.batch_size + self._learner.penalty()
            update_moving_statistics(outcome)
        return loss, (outcome.correct, list(map(scope.get_current_value, self._fixed)))

    def _steps(self, state: State, inputs: StepsInput) -> tuple[State, Tensor]:
        capacity, size = inputs.rows.shape
        rate_slot = [variable.name for variable in self._optimizer.variables].index("learning_rate")
        loss_and_gradients = jax.value_and_grad(self._loss, has_aux=True)

        def body(index: Tensor, carried: tuple[State, Tensor]) -> tuple[State, Tensor]:
            (trainable, fixed, optimizer), sums = carried
            batch = Batch(*(array[inputs.rows[index]] for array in inputs.data))
            stream = RandomStream(inputs.first_step + index, size)
            (loss, (correct, fixed)), gradients = loss_and_gradients(trainable, fixed, batch, stream)
            optimizer = [*optimizer[:rate_slot], inputs.rates[index], *optimizer[rate_slot + 1 :]]
            trainable, optimizer = self._optimizer.stateless_apply(optimizer, gradients, trainable)
            return (trainable, fixed, optimizer), sums.at[index].set(ops.stack([loss * size, correct]))

        result: tuple[State, Tensor] = jax.lax.fori_loop(0, inputs.count, body, (state, ops.zeros((capacity, 2))))
        return result

    def train(self, batches: Sequence[np.ndarray], rates: np.ndarray, first_step: int) -> np.ndarray:
        groups = (self._trainable, self._fixed, self._optimizer.variables)
        state = tuple(map(_values, groups))

        def advance(inputs: StepsInput) -> Tensor:
            nonlocal state
            state, sums = self._program(state, inputs)
            return sums

        sums = self._feed.run(advance, batches, rates, first_step)
        for variables, values in zip(groups, state, strict=True):
            for variable, value in zip(variables, values, strict=True):
                variable.assign(value)
        return sums

    def _compiled(self, function: Callable[[Tensor], Any]) -> Callable[[np.ndarray], Any]:
        return compile_for_batches(function, self._network)
