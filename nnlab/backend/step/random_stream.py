"""A step's random numbers are drawn for the whole batch, from a seed and the step's number alone.

So they need no saved state, and are the same however the batch is split over cores or machines.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import keras
from keras import ops

from nnlab.backend.step.kernels import PlainKernels, Tensor
from nnlab.model.layers.base import Shape


class _FixedSeed(keras.random.SeedGenerator):  # type: ignore[misc]
    """Keras takes a seed that is computed in the graph only in the guise of a generator."""

    def __init__(self, key: Tensor) -> None:
        self._key = key

    def next(self, ordered: bool = True) -> Tensor:
        return ops.cast(self._key, "uint32") if keras.backend.backend() == "jax" else self._key


@dataclass(frozen=True)
class RandomStream:
    step: Tensor
    batch_size: Tensor
    span: tuple[Tensor, Tensor] | None = None
    """These are the bounds of the shard at hand, or None for the whole batch."""
    drawn: dict[int, Tensor] = field(default_factory=dict)

    def shard(self, start: Tensor, stop: Tensor) -> "RandomStream":
        return replace(self, span=(start, stop))

    def _draw(self, seed: int, make: Callable[[Tensor], Tensor]) -> Tensor:
        if seed not in self.drawn:
            self.drawn[seed] = make(_FixedSeed(ops.stack([ops.convert_to_tensor(seed, "int32"), self.step])))
        return self.drawn[seed] if self.span is None else self.drawn[seed][self.span[0] : self.span[1]]

    def uniform(self, seed: int, *shape: int) -> Tensor:
        return self._draw(seed, lambda key: keras.random.uniform((self.batch_size, *shape), seed=key))

    def normal(self, seed: int, shape: Shape) -> Tensor:
        return self._draw(seed, lambda key: keras.random.normal((self.batch_size, *shape), seed=key))

    def dropout_mask(self, seed: int, shape: Shape, rate: float, kernels: PlainKernels) -> Tensor:
        """With plain kernels, this is the mask that a Keras layer with this seed draws on its call number `step`."""
        return self._draw(seed, lambda key: kernels.dropout_mask((self.batch_size, *shape), rate, key))
