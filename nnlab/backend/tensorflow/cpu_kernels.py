"""These kernels are TensorFlow's quickest ways to do the heavy operations on a CPU."""

import math
from typing import Any

import numpy as np
import tensorflow as tf
from keras import ops

from nnlab.backend.step.kernels import Normalized, PlainKernels, Tensor
from nnlab.backend.tensorflow.fused_lstm import fused_lstm
from nnlab.model.layers.spatial import Window

# Measured: with this many filters a matrix product repays copying the patches, while they stay in the cache.
_MANY_FILTERS = 64
_CACHED_VALUES = 3_000_000
_LARGE_MASK = 1024


def _patches(x: Tensor, window: Window) -> Tensor:
    """Returns a row for each place of the window, holding the pixels under it."""
    pads = window.pads(tuple(x.shape[1:]))
    x = tf.pad(x, [(0, 0), *pads, (0, 0)]) if np.any(pads) else x
    height, width, channels = x.shape[1:]
    pixels = np.lib.stride_tricks.sliding_window_view(np.arange(height * width).reshape(height, width), window.size)
    under = pixels[:: window.strides[0], :: window.strides[1]].ravel().astype(np.int32)
    gathered = tf.gather(tf.reshape(x, (-1, height * width, channels)), under, axis=1)
    return tf.reshape(gathered, (-1, math.prod(window.size) * channels))


def _convolve_with_product_gradient(x: Tensor, kernel: Tensor, window: Window) -> Tensor:
    """oneDNN's kernel gradient is its slowest part; as one matrix product it takes a third less."""
    layout = {"strides": (1, *window.strides, 1), "padding": window.padding.upper()}

    def convolve(x: Tensor, kernel: Tensor) -> tuple[Tensor, Any]:
        def gradients(upstream: Tensor) -> tuple[Tensor, Tensor]:
            by_place = tf.reshape(upstream, (-1, kernel.shape[-1]))
            return (
                tf.raw_ops.Conv2DBackpropInput(input_sizes=tf.shape(x), filter=kernel, out_backprop=upstream, **layout),
                tf.reshape(tf.matmul(_patches(x, window), by_place, transpose_a=True), kernel.shape),
            )

        return tf.raw_ops.Conv2D(input=x, filter=kernel, **layout), gradients

    return tf.custom_gradient(convolve)(x, kernel)


@tf.RegisterGradient("Snapshot")  # type: ignore[untyped-decorator]
def _pass_gradient_on(_operation: Any, upstream: Tensor) -> Tensor:
    return upstream


class CpuKernels(PlainKernels):
    def __init__(self, examples: int | None = None) -> None:
        """`examples` is how many a training pass takes at once."""
        super().__init__()
        self._examples = examples

    def convolve(self, x: Tensor, kernel: Tensor, window: Window) -> Tensor:
        is_ordinary = max(window.dilation) == 1 and kernel.shape[2] == x.shape[3]
        if self._examples and is_ordinary and kernel.shape[3] >= _MANY_FILTERS and kernel.shape[2] >= 16:
            copied = self._examples * math.prod(x.shape[1:]) * math.prod(window.size) / math.prod(window.strides)
            if copied <= _CACHED_VALUES:
                return _convolve_with_product_gradient(x, tf.convert_to_tensor(kernel), window)
        return super().convolve(x, kernel, window)

    def multiply(self, x: Tensor, kernel: Tensor) -> Tensor:
        # Snapshot keeps TensorFlow from fusing the bias in: that kernel rearranges the weights at every call.
        return tf.raw_ops.Snapshot(input=super().multiply(x, kernel))

    def add_bias(self, x: Tensor, bias: Tensor) -> Tensor:
        return tf.nn.bias_add(x, bias)

    def normalize_batch(self, x: Tensor, layer: Any) -> Normalized:
        if len(x.shape) != 4 or layer.axis % 4 != 3:
            return super().normalize_batch(x, layer)
        channels = x.shape[-1]
        gamma = layer.gamma.value if layer.scale else tf.ones(channels)
        beta = layer.beta.value if layer.center else tf.zeros(channels)
        output, mean, variance, *_ = tf.raw_ops.FusedBatchNormV3(
            x=x, scale=gamma, offset=beta, mean=[], variance=[], epsilon=layer.epsilon
        )
        # The fused operation reports the sample variance; Keras keeps the population's.
        count = tf.cast(tf.size(x) // channels, tf.float32)
        return Normalized(output, mean, variance * (count - 1) / count)

    def lstm(self, x: Tensor, layer: Any, mask: Tensor | None) -> Tensor:
        return fused_lstm(x, layer, mask) if layer.compute_dtype == "float32" else super().lstm(x, layer, mask)

    def dropout_mask(self, shape: tuple[Any, ...], rate: float, key: Any) -> Tensor:
        """Drawing the numbers is most of a large mask's cost, and each 32 random bits serve two values here."""
        size = math.prod(shape[1:])
        if size < _LARGE_MASK or size % 2:
            return super().dropout_mask(shape, rate, key)
        words = tf.random.stateless_uniform((shape[0], size // 2), key.next(), None, None, tf.int32)
        kept = tf.reshape(tf.bitcast(words, tf.int16), shape) >= tf.constant(int(rate * 2**16) - 2**15, tf.int16)
        return tf.cast(kept, tf.float32) * (1 / (1 - rate))

    def pick_pixels(self, images: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        return tf.gather(tf.gather(images, rows, axis=1, batch_dims=1), columns, axis=2, batch_dims=1)

    def warp(self, images: Tensor, maps: list[Tensor]) -> Tensor:
        transforms = tf.stack([*maps, *[tf.zeros_like(maps[0])] * 2], axis=1)
        return ops.image.affine_transform(images, transforms, "bilinear", "nearest", data_format="channels_last")
