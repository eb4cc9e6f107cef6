"""These layers make an image larger, as the second half of an autoencoder does."""

import math
from typing import Annotated, ClassVar, Literal

from nnlab.model.layers.base import ActivationField, LayerStats, Layout, Shape
from nnlab.model.layers.spatial import Padding, Pair, Spatial, both_axes
from nnlab.model.layers.weights import WithKernel
from nnlab.settings import Size, named

_Interpolation = Literal["nearest", "bilinear"]


class Conv2DTranspose(WithKernel, Spatial):
    """Each input pixel paints a window of the output, so a stride enlarges the image."""

    type: Literal["Conv2DTranspose"]
    filters: Size
    kernel_size: Pair
    strides: Pair = (1, 1)
    padding: Padding = "valid"
    activation: ActivationField = "linear"

    width_setting = "filters"
    input_layout: ClassVar[Layout] = "image"

    def _size(self, extent: int, kernel: int, stride: int) -> tuple[int, str]:
        if self.padding == "same":
            return extent * stride, f"{extent}·{stride}"
        return (extent - 1) * stride + max(kernel, stride), f"({extent} − 1)·{stride} + {max(kernel, stride)}"

    def work_out(self, shape: Shape) -> LayerStats:
        self.require_rank(shape)
        sizes = list(map(self._size, shape, self.kernel_size, self.strides))
        height, width = self.kernel_size
        return LayerStats(
            (sizes[0][0], sizes[1][0], self.filters),
            f"({height}·{width})·{shape[-1]}·{self.filters}{self.plus_bias(self.filters)}",
            math.prod(shape) * height * width * self.filters,
            size_formula=both_axes(f"{formula} = {size}" for size, formula in sizes),
        )


class UpSampling2D(Spatial):
    """Repeats each row and column, or blends between them."""

    type: Literal["UpSampling2D"]
    size: Pair = (2, 2)
    interpolation: Annotated[_Interpolation, named(_Interpolation, "interpolation")] = "nearest"

    def work_out(self, shape: Shape) -> LayerStats:
        self.require_rank(shape)
        formula = both_axes(
            f"{extent}·{factor} = {extent * factor}" for extent, factor in zip(shape, self.size, strict=False)
        )
        return LayerStats((shape[0] * self.size[0], shape[1] * self.size[1], shape[2]), size_formula=formula)
