"""This module has Dense, and the layers that reshape, drop or activate."""

import math
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from nnlab.model.layers.base import ActivationField, Layer, LayerStats, Layout, Name, Shape, ShapeError, show_shape
from nnlab.model.layers.weights import PlainInitializer, Regularizer, VectorInitializer, Weighted, WithKernel
from nnlab.settings import NonNegative, Number, Settings, Size, Whole, as_list

_SizeOrRest = Annotated[int, Field(ge=-1, le=10**9)]


class DenseWeights(Settings):
    kernel: tuple[Annotated[tuple[Number, ...], as_list(float)], ...]
    """A row for each input and a column for each unit, as in Keras."""
    bias: Annotated[tuple[Number, ...], as_list(float)] = ()


class Dense(WithKernel):
    """Every unit has a weight for every input, and a bias."""

    type: Literal["Dense"]
    units: Size
    activation: ActivationField = "linear"
    weights: DenseWeights | None = None
    """Set by hand, in place of random ones."""

    width_setting = "units"
    input_layout: ClassVar[Layout] = "vector"
    can_activate_logits = keeps_mask = True

    @property
    def has_hand_set_weights(self) -> bool:
        return self.weights is not None

    def without_activation(self) -> Layer:
        return self.model_copy(update={"activation": "linear"})

    def _check_weights(self, inputs: int, weights: DenseWeights) -> None:
        if len(weights.kernel) != inputs or any(len(row) != self.units for row in weights.kernel):
            raise ShapeError(f"weights.kernel needs {inputs} rows, one for each input, of {self.units} numbers each.")
        biases = self.units if self.use_bias else 0
        if len(weights.bias) != biases:
            raise ShapeError(f"weights.bias needs {biases} numbers, but has {len(weights.bias)}.")

    def work_out(self, shape: Shape) -> LayerStats:
        if self.weights:
            self._check_weights(shape[-1], self.weights)
        formula = f"{shape[-1]}·{self.units}{self.plus_bias(self.units)}"
        return LayerStats((*shape[:-1], self.units), formula, math.prod(shape) * self.units)


class Flatten(Layer):
    """Lays an image or a sequence out as one vector."""

    type: Literal["Flatten"]

    input_layout: ClassVar[Layout] = "any"
    only_reshapes = True
    needs_axes: ClassVar[bool] = True

    def work_out(self, shape: Shape) -> LayerStats:
        return LayerStats((math.prod(shape),))


class Reshape(Layer):
    """Gives the same numbers another shape. One size may be -1: whatever is left."""

    type: Literal["Reshape"]
    target_shape: Annotated[tuple[_SizeOrRest, ...], Field(min_length=1, max_length=4), as_list(int)]

    input_layout: ClassVar[Layout] = "any"
    only_reshapes = True

    def work_out(self, shape: Shape) -> LayerStats:
        total = math.prod(shape)
        known = math.prod(size for size in self.target_shape if size != -1)
        target = tuple(total // max(known, 1) if size == -1 else size for size in self.target_shape)
        if self.target_shape.count(-1) > 1 or math.prod(target) != total:
            given = f"{show_shape(shape)} ({total:,} numbers)"
            raise ShapeError(f"Reshape cannot turn {given} into {list(self.target_shape)}.")
        return LayerStats(target)


class Input(Layer):
    """One of a model's several named inputs: some of the example's features."""

    type: Literal["Input"]
    name: Name
    features: tuple[Whole, ...] = ()
    """Their positions, from 0. Inputs may overlap."""
    from_feature: Whole | None = None
    """Takes this feature and all that follow it."""

    is_named_input = True

    def positions(self, shape: Shape) -> tuple[int, ...]:
        return (*self.features, *(() if self.from_feature is None else range(self.from_feature, shape[0])))

    def work_out(self, shape: Shape) -> LayerStats:
        self.require_axes(shape, "features")
        last = max([*self.features, self.from_feature or 0])
        if last >= shape[0]:
            raise ShapeError(f"there is no feature {last}; they are numbered 0 to {shape[0] - 1}.")
        if not self.positions(shape):
            raise ShapeError("an Input needs its features, such as features: [0, 1].")
        return LayerStats((len(self.positions(shape)),))


class Rescaling(Layer):
    """input · scale + offset. As the first layer it replaces nnlab's own scaling."""

    type: Literal["Rescaling"]
    scale: Number
    offset: Number = 0.0

    is_pointwise = takes_unscaled_input = keeps_mask = True


class Scale(Weighted):
    """Multiplies each feature by a weight of its own. In Keras it is EinsumDense("ab,b->ab")."""

    type: Literal["Scale"]
    kernel_initializer: VectorInitializer = PlainInitializer.model_construct(type="Ones")
    kernel_regularizer: Regularizer = None

    input_layout: ClassVar[Layout] = "vector"

    def work_out(self, shape: Shape) -> LayerStats:
        self.require_axes(shape, "features", advice="Put a Flatten before it.")
        return LayerStats(shape, str(shape[0]), shape[0])


class Activation(Layer):
    """An activation as a layer of its own."""

    type: Literal["Activation"]
    activation: ActivationField

    is_pointwise = is_activation = can_activate_logits = keeps_mask = True


class ReLU(Layer):
    """max(input, 0), with an optional ceiling, slope and threshold."""

    type: Literal["ReLU"]
    max_value: NonNegative | None = None
    negative_slope: NonNegative = 0.0
    threshold: NonNegative = 0.0

    is_pointwise = is_activation = keeps_mask = True

    @property
    def output_activation(self) -> str:
        return "leaky_relu" if self.negative_slope else "relu"


class LeakyReLU(Layer):
    """A ReLU that lets a share of negative input through."""

    type: Literal["LeakyReLU"]
    negative_slope: NonNegative = 0.3

    is_pointwise = is_activation = keeps_mask = True
    output_activation: ClassVar[str] = "leaky_relu"


class PReLU(Weighted):
    """A leaky ReLU that learns its slopes: one for each input, unless some axes share theirs."""

    type: Literal["PReLU"]
    shared_axes: Annotated[tuple[Size, ...], as_list(int)] | None = None
    """Counted from 1. With [1, 2], an image has one slope for each channel."""
    alpha_initializer: VectorInitializer = None
    alpha_regularizer: Regularizer = None

    is_activation = keeps_mask = True

    def work_out(self, shape: Shape) -> LayerStats:
        if max(self.shared_axes or [0]) > len(shape):
            raise ShapeError(f"shared_axes must name axes of {show_shape(shape)}, from 1 to {len(shape)}.")
        sizes = [str(size) for axis, size in enumerate(shape, 1) if axis not in (self.shared_axes or ())]
        return LayerStats(shape, "·".join(sizes) or "1")


class Softmax(Layer):
    """Turns logits into probabilities."""

    type: Literal["Softmax"]
    axis: Annotated[int, Field(ge=-1, le=-1)] = -1

    is_activation = can_activate_logits = keeps_mask = True
    output_activation: ClassVar[str] = "softmax"
