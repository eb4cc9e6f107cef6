"""These layers slide a window over their input, or pad it: convolutions, pooling and padding."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from nnlab.model.layers.base import (
    ActivationField,
    Layer,
    LayerStats,
    Layout,
    ReceptiveField,
    Shape,
    ShapeError,
    show_shape,
)
from nnlab.model.layers.weights import Biased, Initializer, Regularizer, WithKernel
from nnlab.settings import Size, Whole, as_list, named, problem_at

Single = Annotated[tuple[Size], as_list(int)]
Pair = Annotated[tuple[Size, Size], as_list(int, repeat=2)]
_Padding = Literal["valid", "same"]
_SequencePadding = Literal["valid", "same", "causal"]
Padding = Annotated[_Padding, named(_Padding, "padding")]


class Spatial(Layer):
    """The layer works along the height and width of an image, or along the steps of a sequence."""

    @property
    def input_layout(self) -> Layout:
        return "image" if self.type.endswith("2D") else "sequence"

    def require_rank(self, shape: Shape) -> None:
        axes = ("height", "width") if self.input_layout == "image" else ("steps",)
        advice = "Give model.input that form, or put the layer before Flatten, or after a Reshape."
        self.require_axes(shape, *axes, "channels", advice=advice)


def both_axes(formulas: Iterable[str]) -> str:
    """The height and the width are usually worked out alike, and are then given once."""
    return "; ".join(dict.fromkeys(formulas))


class Reduction(Spatial):
    """The layer takes the largest or the mean of some values."""

    @property
    def takes_maximum(self) -> bool:
        return "Max" in self.type


@dataclass(frozen=True)
class Window:
    size: Shape
    strides: Shape
    padding: str
    dilation: Shape

    @property
    def reach(self) -> Shape:
        return tuple((size - 1) * gap + 1 for size, gap in zip(self.size, self.dilation, strict=True))

    @property
    def area(self) -> str:
        return f"({'·'.join(map(str, self.size))})" if len(self.size) > 1 else str(self.size[0])

    def pads(self, shape: Shape) -> list[tuple[int, int]]:
        """Returns the zeros before and after each axis. Where `same` needs an odd number, the extra one goes after."""
        if self.padding != "same":
            return [(reach - 1 if self.padding == "causal" else 0, 0) for reach in self.reach]
        axes = zip(shape[:-1], self.reach, self.strides, strict=True)
        totals = [max(0, (extent - 1) // stride * stride + reach - extent) for extent, reach, stride in axes]
        return [(total // 2, total - total // 2) for total in totals]

    def size_formula(self, layer: Spatial, shape: Shape) -> str:
        axes = zip(shape, self.reach, self.strides, self.positions(layer, shape), strict=False)
        return both_axes(
            f"⌊({extent} − {reach})/{stride}⌋ + 1 = {size}"
            if self.padding == "valid"
            else f"⌈{extent}/{stride}⌉ = {size}"
            for extent, reach, stride, size in axes
        )

    def widen(self, field: ReceptiveField) -> ReceptiveField | None:
        if len(field.size) != len(self.size):
            return None
        sizes = tuple(
            size + (reach - 1) * jump for size, reach, jump in zip(field.size, self.reach, field.jump, strict=True)
        )
        return ReceptiveField(
            sizes, tuple(jump * stride for jump, stride in zip(field.jump, self.strides, strict=True))
        )

    def positions(self, layer: Spatial, shape: Shape) -> Shape:
        """Returns how many times the window fits along each axis."""
        layer.require_rank(shape)
        axes = list(zip(shape[:-1], self.reach, self.strides, strict=True))
        if self.padding != "valid":
            return tuple((extent + stride - 1) // stride for extent, _, stride in axes)
        if any(reach > extent for extent, reach, _ in axes):
            if len(shape) == 3 and shape[0] in (1, 3) and shape[1] == shape[2] > 3:
                raise ShapeError(
                    f"Keras takes the channels last, so {show_shape(shape)} is an image only {shape[0]} high. Set "
                    f"input: {[*shape[1:], shape[0]]}."
                )
            raise ShapeError(
                f"the {'image' if len(axes) == 2 else 'sequence'} is too small for this {layer.type}: its "
                f"{show_shape(self.reach)} window does not fit in {show_shape(shape[:-1])}. Use padding: same, "
                "a smaller window, or fewer layers that shrink it."
            )
        return tuple((extent - reach) // stride + 1 for extent, reach, stride in axes)


class Convolution(Biased, Spatial):
    kernel_size: Shape
    strides: Shape
    padding: str
    dilation_rate: Shape
    activation: ActivationField = "linear"

    @property
    def window(self) -> Window:
        return Window(self.kernel_size, self.strides, self.padding, self.dilation_rate)

    def widen(self, field: ReceptiveField) -> ReceptiveField | None:
        return self.window.widen(field)


class ImageConvolution(Convolution):
    kernel_size: Pair
    strides: Pair = (1, 1)
    padding: Padding = "valid"
    dilation_rate: Pair = (1, 1)


class FullConvolution(Convolution, WithKernel):
    filters: Size
    groups: Size = 1
    """Splits the channels and the filters into groups that do not see each other."""

    width_setting = "filters"

    @model_validator(mode="after")
    def _refuse_stride_with_dilation(self) -> Self:
        if max(self.strides) > 1 and max(self.dilation_rate) > 1:
            raise problem_at("strides", "Keras cannot combine strides with a dilation_rate. Set one of them to 1.")
        return self

    def work_out(self, shape: Shape) -> LayerStats:
        positions = self.window.positions(self, shape)
        if shape[-1] % self.groups or self.filters % self.groups:
            both = f"the {shape[-1]} input channels and the {self.filters} filters"
            raise ShapeError(f"groups ({self.groups}) must divide both {both}.")
        channels = f"({shape[-1]}/{self.groups})" if self.groups > 1 else shape[-1]
        formula = f"{self.window.area}·{channels}·{self.filters}{self.plus_bias(self.filters)}"
        kernel = math.prod(self.kernel_size) * shape[-1] // self.groups * self.filters
        return LayerStats(
            (*positions, self.filters),
            formula,
            math.prod(positions) * kernel,
            size_formula=self.window.size_formula(self, shape),
        )


class Conv1D(FullConvolution):
    """Filters that slide along a sequence."""

    type: Literal["Conv1D"]
    kernel_size: Single
    strides: Single = (1,)
    padding: Annotated[_SequencePadding, named(_SequencePadding, "padding")] = "valid"
    dilation_rate: Single = (1,)


class Conv2D(ImageConvolution, FullConvolution):
    """Filters that slide over an image."""

    type: Literal["Conv2D"]


class ChannelwiseConvolution(ImageConvolution):
    depth_multiplier: Size = 1
    depthwise_initializer: Initializer = None
    depthwise_regularizer: Regularizer = None

    @model_validator(mode="after")
    def _refuse_unequal_strides(self) -> Self:
        if self.strides[0] != self.strides[1]:
            raise problem_at("strides", f"TensorFlow runs {self.type} only with equal strides on both axes.")
        return self


class DepthwiseConv2D(ChannelwiseConvolution):
    """Filters each channel alone."""

    type: Literal["DepthwiseConv2D"]

    def work_out(self, shape: Shape) -> LayerStats:
        output = (*self.window.positions(self, shape), shape[-1] * self.depth_multiplier)
        formula = f"{self.window.area}·{shape[-1]}·{self.depth_multiplier}{self.plus_bias(output[-1])}"
        return LayerStats(
            output,
            formula,
            math.prod(output) * math.prod(self.kernel_size),
            size_formula=self.window.size_formula(self, shape),
        )


class SeparableConv2D(ChannelwiseConvolution):
    """Filters each channel alone, then mixes the channels with a 1×1 convolution."""

    type: Literal["SeparableConv2D"]
    filters: Size
    pointwise_initializer: Initializer = None
    pointwise_regularizer: Regularizer = None

    width_setting = "filters"

    def work_out(self, shape: Shape) -> LayerStats:
        positions = self.window.positions(self, shape)
        depth = shape[-1] * self.depth_multiplier
        formula = f"{self.window.area}·{shape[-1]}·{self.depth_multiplier} + {depth}·{self.filters}"
        multiply_adds = math.prod(positions) * depth * (math.prod(self.kernel_size) + self.filters)
        return LayerStats(
            (*positions, self.filters),
            formula + self.plus_bias(self.filters),
            multiply_adds,
            size_formula=self.window.size_formula(self, shape),
        )


class Pooling(Reduction):
    pool_size: Shape
    strides: Shape | None
    padding: Padding = "valid"

    @property
    def window(self) -> Window:
        return Window(self.pool_size, self.strides or self.pool_size, self.padding, (1,) * len(self.pool_size))

    def work_out(self, shape: Shape) -> LayerStats:
        return LayerStats(
            (*self.window.positions(self, shape), shape[-1]), size_formula=self.window.size_formula(self, shape)
        )

    def widen(self, field: ReceptiveField) -> ReceptiveField | None:
        return self.window.widen(field)


class Pooling1D(Pooling):
    """The largest or the mean value of each window of a sequence."""

    type: Literal["MaxPooling1D", "AveragePooling1D"]
    pool_size: Single = (2,)
    strides: Single | None = None


class Pooling2D(Pooling):
    """The largest or the mean value of each window of an image."""

    type: Literal["MaxPooling2D", "AveragePooling2D"]
    pool_size: Pair = (2, 2)
    strides: Pair | None = None


class GlobalPooling(Reduction):
    """The largest or the mean value of each channel."""

    type: Literal["GlobalMaxPooling1D", "GlobalAveragePooling1D", "GlobalMaxPooling2D", "GlobalAveragePooling2D"]
    keepdims: bool = False

    @property
    def takes_mask(self) -> bool:  # type: ignore[override]
        return self.type == "GlobalAveragePooling1D"

    def work_out(self, shape: Shape) -> LayerStats:
        self.require_rank(shape)
        kept_axes = (1,) * (len(shape) - 1) if self.keepdims else ()
        return LayerStats((*kept_axes, shape[-1]))


def _both_ends(given: Any) -> Any:
    axes = given if isinstance(given, list | tuple) else [given, given]
    return [axis if isinstance(axis, list | tuple) else [axis, axis] for axis in axes]


class ZeroPadding2D(Spatial):
    """Adds a border of zeros: one width, [rows, columns], or [[top, bottom], [left, right]]."""

    type: Literal["ZeroPadding2D"]
    padding: Annotated[
        tuple[tuple[Whole, Whole], tuple[Whole, Whole]],
        BeforeValidator(_both_ends, json_schema_input_type=int | list[int | list[int]]),
    ] = ((1, 1), (1, 1))

    def work_out(self, shape: Shape) -> LayerStats:
        self.require_rank(shape)
        axes = [
            (extent, before, after, extent + before + after)
            for extent, (before, after) in zip(shape, self.padding, strict=False)
        ]
        formula = both_axes("{} + {} + {} = {}".format(*axis) for axis in axes)
        return LayerStats((axes[0][-1], axes[1][-1], shape[2]), size_formula=formula)

    def widen(self, field: ReceptiveField) -> ReceptiveField:
        return field
