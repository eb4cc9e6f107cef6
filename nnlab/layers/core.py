"""Dense, and the layers that reshape, drop or squash."""

import math
from typing import Annotated, Literal

from pydantic import Field

from nnlab.layers.base import ActivationField, Layer, Shape, ShapeError, Working, show_shape
from nnlab.layers.weights import WithKernel
from nnlab.settings import Fraction, NonNegative, Number, Size, as_list


class Dense(WithKernel):
    """Every unit has a weight for every input, and a bias."""

    type: Literal["Dense"]
    units: Size
    activation: ActivationField = "linear"

    def work_out(self, shape: Shape) -> Working:
        formula = f"{shape[-1]}·{self.units}{self.plus_bias(self.units)}"
        return Working((*shape[:-1], self.units), formula, math.prod(shape) * self.units)


class Flatten(Layer):
    """Lays an image or a sequence out as one vector."""

    type: Literal["Flatten"]

    def work_out(self, shape: Shape) -> Working:
        return Working((math.prod(shape),))


class Reshape(Layer):
    """Gives the same numbers another shape. One size may be -1: whatever is left."""

    type: Literal["Reshape"]
    target_shape: Annotated[
        tuple[Annotated[int, Field(ge=-1, le=10**9)], ...], Field(min_length=1, max_length=4), as_list(int)
    ]

    def work_out(self, shape: Shape) -> Working:
        total = math.prod(shape)
        known = math.prod(size for size in self.target_shape if size != -1)
        target = tuple(total // max(known, 1) if size == -1 else size for size in self.target_shape)
        if self.target_shape.count(-1) > 1 or math.prod(target) != total:
            raise ShapeError(
                f"Reshape cannot turn {show_shape(shape)} ({total:,} numbers) into {list(self.target_shape)}."
            )
        return Working(target)


class Elementwise(Layer):
    def work_out(self, shape: Shape) -> Working:
        return Working(shape)


class Dropout(Elementwise):
    """Zeroes a share of its inputs while training; SpatialDropout2D zeroes whole channels."""

    type: Literal["Dropout", "SpatialDropout2D"]
    rate: Fraction

    def work_out(self, shape: Shape) -> Working:
        if self.type == "SpatialDropout2D":
            self.require_axes(shape, "height", "width", "channels", advice="Use Dropout here.")
        return Working(shape)


class Rescaling(Elementwise):
    """input · scale + offset. As the first layer it replaces nnlab's own scaling."""

    type: Literal["Rescaling"]
    scale: Number
    offset: Number = 0.0


class Activation(Elementwise):
    """An activation as a layer of its own."""

    type: Literal["Activation"]
    activation: ActivationField


class ReLU(Elementwise):
    """max(input, 0), with an optional ceiling, slope and threshold."""

    type: Literal["ReLU"]
    max_value: NonNegative | None = None
    negative_slope: NonNegative = 0.0
    threshold: NonNegative = 0.0

    @property
    def output_activation(self) -> str:
        return "leaky_relu" if self.negative_slope else "relu"


class LeakyReLU(Elementwise):
    """A ReLU that lets a share of negative input through."""

    type: Literal["LeakyReLU"]
    negative_slope: NonNegative = 0.3

    @property
    def output_activation(self) -> str:
        return "leaky_relu"


class Softmax(Elementwise):
    """Turns scores into probabilities."""

    type: Literal["Softmax"]
    axis: Annotated[int, Field(ge=-1, le=-1)] = -1

    @property
    def output_activation(self) -> str:
        return "softmax"
