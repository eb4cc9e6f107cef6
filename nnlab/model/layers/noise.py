"""These layers disturb their input while training, and pass it on unchanged afterwards."""

from typing import Annotated, Literal

from pydantic import Field

from nnlab.model.layers.base import Layer, LayerStats, Layout, Shape
from nnlab.settings import Fraction


class Noise(Layer):
    keeps_mask = True


class Dropout(Noise):
    """Zeroes a share of its inputs while training; SpatialDropout2D zeroes whole channels."""

    type: Literal["Dropout", "SpatialDropout2D"]
    rate: Fraction

    @property
    def input_layout(self) -> Layout | None:
        return "image" if self.type == "SpatialDropout2D" else None

    @property
    def is_random(self) -> bool:
        return self.rate > 0

    def mask_shape(self, shape: Shape) -> Shape:
        return (1, 1, shape[-1]) if self.type == "SpatialDropout2D" else shape

    def work_out(self, shape: Shape) -> LayerStats:
        if self.type == "SpatialDropout2D":
            self.require_axes(shape, "height", "width", "channels", advice="Use Dropout here.")
        return LayerStats(shape)


class AlphaDropout(Noise):
    """The dropout for selu, which keeps the mean and the variance of its inputs."""

    type: Literal["AlphaDropout"]
    rate: Fraction

    @property
    def is_random(self) -> bool:
        return self.rate > 0


class GaussianNoise(Noise):
    """Adds normal noise. As an autoencoder's first layer, it makes a denoising autoencoder."""

    type: Literal["GaussianNoise"]
    stddev: Annotated[float, Field(ge=0, le=1)]

    @property
    def is_random(self) -> bool:
        return self.stddev > 0
