"""The heavy operations are written here in `keras.ops`. A backend may override them with faster ones."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from nnlab.model.layers.spatial import Window

Tensor = Any


class Normalized(NamedTuple):
    output: Tensor
    mean: Tensor
    variance: Tensor


def _other_axes(x: Tensor, layer: Any) -> list[int]:
    return [axis for axis in range(len(x.shape)) if axis != layer.axis % len(x.shape)]


def _normalized(x: Tensor, layer: Any, mean: Tensor, variance: Tensor) -> Normalized:
    beta, gamma = (layer.beta if layer.center else None), (layer.gamma if layer.scale else None)
    axis = layer.axis % len(x.shape)
    output = ops.batch_normalization(ops.cast(x, "float32"), mean, variance, axis, beta, gamma, layer.epsilon)
    return Normalized(ops.cast(output, x.dtype), mean, variance)


class PlainKernels:
    def __init__(self, synchronized: bool = False) -> None:
        self._synchronized = synchronized

    def convolve(self, x: Tensor, kernel: Tensor, window: Window) -> Tensor:
        return ops.conv(x, kernel, window.strides, window.padding, "channels_last", window.dilation)

    def multiply(self, x: Tensor, kernel: Tensor) -> Tensor:
        return ops.matmul(x, kernel)

    def sum_rows(self, table: Tensor, pairs: Tensor) -> Tensor:
        """Each pair names a row of the table, and gives its weight."""
        rows = ops.take(table, ops.cast(pairs[..., 0], "int32"), axis=0)
        return ops.matmul(pairs[:, None, :, 1], rows)[:, 0]

    def add_bias(self, x: Tensor, bias: Tensor) -> Tensor:
        return x + bias

    def normalize_batch(self, x: Tensor, layer: Any) -> Normalized:
        others = _other_axes(x, layer)
        return _normalized(x, layer, *ops.moments(ops.cast(x, "float32"), others, synchronized=self._synchronized))

    def normalize_unmasked(self, x: Tensor, layer: Any, mask: Tensor) -> Normalized:
        """Padding has no part in the batch's statistics. Keras's own masked moments are not synchronized."""
        others = _other_axes(x, layer)
        values = ops.cast(x, "float32")
        weights = ops.ones_like(values) * ops.cast(mask, "float32")[..., None]

        def averaged(terms: Tensor) -> Tensor:
            return ops.moments(terms, others, keepdims=True, synchronized=self._synchronized)[0]

        share = ops.maximum(averaged(weights), keras.config.epsilon())
        mean = averaged(weights * values) / share
        variance = averaged(weights * ops.square(values - mean)) / share
        return _normalized(x, layer, ops.ravel(mean), ops.ravel(variance))

    def lstm(self, x: Tensor, layer: Any, mask: Tensor | None) -> Tensor:
        """Runs an LSTM with tanh and without dropout."""
        return layer(x, mask=mask)

    def dropout_mask(self, shape: tuple[Any, ...], rate: float, key: Any) -> Tensor:
        return keras.random.dropout(ops.ones(shape), rate, seed=key)

    def pick_pixels(self, images: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        """Each image keeps its own choice of rows and of columns, which mirrors it or moves it by whole pixels."""
        images = ops.take_along_axis(images, rows[:, :, None, None], axis=1)
        return ops.take_along_axis(images, columns[:, None, :, None], axis=2)

    def warp(self, images: Tensor, maps: list[Tensor]) -> Tensor:
        """Pixel (x, y) shows the input at (a·x + b·y + c, d·x + e·y + f), for each image's a to f. Edges extend."""
        # This gathers pixels, since XLA cannot compile TensorFlow's own affine transform.
        height, width, channels = images.shape[1:]
        y, x = np.indices((height, width), np.float32).reshape(2, 1, -1)
        a, b, c, d, e, f = (value[:, None] for value in maps)
        across, down = ops.clip(a * x + b * y + c, 0, width - 1), ops.clip(d * x + e * y + f, 0, height - 1)
        flat = ops.reshape(images, (-1, height * width, channels))

        def pixels(row: Tensor, column: Tensor) -> Tensor:
            places = ops.cast(row, "int32") * width + ops.cast(column, "int32")
            return ops.take_along_axis(flat, places[..., None], axis=1)

        def between(place: Tensor, at: Callable[[Tensor], Tensor]) -> Tensor:
            share = (place - ops.floor(place))[..., None]
            return at(ops.floor(place)) * (1 - share) + at(ops.ceil(place)) * share

        warped = between(down, lambda row: between(across, lambda column: pixels(row, column)))
        return ops.reshape(warped, (-1, height, width, channels))
