"""These layers standardize their input, then scale and shift it."""

import math
from typing import Annotated, Any, Literal

from pydantic import field_validator

from nnlab.model.layers.base import Layer, LayerStats, Shape, ShapeError, show_shape
from nnlab.model.layers.weights import Regularizer, VectorInitializer, Weighted
from nnlab.settings import Fraction, NonNegative, Number, Positive, as_list


class Standardizing(Layer):
    keeps_mask = True

    def example_axes(self, axes: tuple[int, ...], shape: Shape) -> list[int]:
        """Returns the axes as counted within one example, whereas Keras counts the batch as axis 0."""
        found = [axis - 1 if axis >= 0 else axis + len(shape) for axis in axes]
        if not found or len(set(found)) < len(found) or not all(0 <= axis < len(shape) for axis in found):
            raise ShapeError(f"axis must name different axes of {show_shape(shape)}: 1 to {len(shape)}, or -1.")
        return found


class Normalization(Standardizing):
    """Standardizes each feature by its mean and variance in the training data. Keras also stores a count."""

    type: Literal["Normalization"]
    axis: Annotated[tuple[int, ...], as_list(int)] | None = (-1,)
    """With [], or Keras's None, all the values share one mean."""
    mean: Annotated[tuple[Number, ...], as_list(float)] | None = None
    variance: Annotated[tuple[NonNegative, ...], as_list(float)] | None = None
    """With a mean and a variance, nothing is measured or stored."""

    takes_unscaled_input = True

    @field_validator("axis", mode="before")
    @classmethod
    def _take_none_as_no_axis(cls, given: Any) -> Any:
        return () if given in (None, "None") else given

    @property
    def adapts(self) -> bool:  # type: ignore[override]
        return self.mean is None

    def kept_axes(self, shape: Shape) -> list[int]:
        return sorted(self.example_axes(self.axis, shape)) if self.axis else []

    def keras_arguments(self) -> dict[str, Any]:
        given = {"mean": self.mean, "variance": self.variance} if self.mean else {}
        moments = {key: list(own) if len(own) > 1 else own[0] for key, own in given.items() if own}
        return {"axis": self.axis or None} | moments

    def work_out(self, shape: Shape) -> LayerStats:
        sizes = [shape[axis] for axis in self.kept_axes(shape)]
        if self.mean is None and self.variance is None:
            return LayerStats(shape, f"2·{math.prod(sizes)} + 1", statistics=2 * math.prod(sizes) + 1)
        if not len(self.mean or ()) == len(self.variance or ()) in (1, *sizes[-1:]):
            raise ShapeError(
                f"give both a mean and a variance, each as one number or as {(sizes or [1])[-1]}; or neither."
            )
        return LayerStats(shape)


class ScaledAndShifted(Weighted, Standardizing):
    epsilon: Positive = 1e-3
    center: bool = True
    scale: bool = True
    beta_initializer: VectorInitializer = None
    gamma_initializer: VectorInitializer = None
    beta_regularizer: Regularizer = None
    gamma_regularizer: Regularizer = None


class BatchNormalization(ScaledAndShifted):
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


class LayerNormalization(ScaledAndShifted):
    """Standardizes each example over its own features."""

    type: Literal["LayerNormalization"]
    axis: Annotated[tuple[int, ...], as_list(int)] = (-1,)

    def work_out(self, shape: Shape) -> LayerStats:
        features = math.prod(shape[axis] for axis in self.example_axes(self.axis, shape))
        learnt = self.center + self.scale
        return LayerStats(shape, f"{learnt}·{features}" if learnt else "0")
