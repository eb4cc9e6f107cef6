"""These layers standardize their input, then scale and shift it."""

import math
from typing import Annotated, Literal

from nnlab.model.layers.base import LayerStats, Shape, ShapeError, show_shape
from nnlab.model.layers.weights import Regularizer, VectorInitializer, Weighted
from nnlab.settings import Fraction, Positive, as_list


class Normalization(Weighted):
    epsilon: Positive = 1e-3
    center: bool = True
    scale: bool = True
    beta_initializer: VectorInitializer = None
    gamma_initializer: VectorInitializer = None
    beta_regularizer: Regularizer = None
    gamma_regularizer: Regularizer = None

    keeps_mask = True

    def example_axes(self, axes: tuple[int, ...], shape: Shape) -> list[int]:
        """Returns the axes as counted within one example, whereas Keras counts the batch as axis 0."""
        found = [axis - 1 if axis >= 0 else axis + len(shape) for axis in axes]
        if not found or len(set(found)) < len(found) or not all(0 <= axis < len(shape) for axis in found):
            raise ShapeError(f"axis must name different axes of {show_shape(shape)}: 1 to {len(shape)}, or -1.")
        return found


class BatchNormalization(Normalization):
    """Standardizes each channel over the batch. Its mean and variance count as non-trainable."""

    type: Literal["BatchNormalization"]
    axis: int = -1
    momentum: Fraction = 0.99

    @property
    def mixes_examples(self) -> bool:
        return self.trainable

    def work_out(self, shape: Shape) -> LayerStats:
        channels = shape[self.example_axes((self.axis,), shape)[0]]
        learnt = self.center + self.scale
        formula = f"{learnt}·{channels} + 2·{channels}" if learnt else f"2·{channels}"
        return LayerStats(shape, formula, statistics=2 * channels)


class LayerNormalization(Normalization):
    """Standardizes each example over its own features."""

    type: Literal["LayerNormalization"]
    axis: Annotated[tuple[int, ...], as_list(int)] = (-1,)

    def work_out(self, shape: Shape) -> LayerStats:
        features = math.prod(shape[axis] for axis in self.example_axes(self.axis, shape))
        learnt = self.center + self.scale
        return LayerStats(shape, f"{learnt}·{features}" if learnt else "0")
