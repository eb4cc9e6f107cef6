"""The training pass computes these layers itself, from their Keras weights."""

from typing import Any

from keras import ops

from nnlab.backend.step.kernels import PlainKernels, Tensor
from nnlab.backend.step.random_stream import RandomStream
from nnlab.model.layers.base import Layer
from nnlab.model.layers.noise import AlphaDropout, Dropout, GaussianNoise
from nnlab.model.layers.sequence import LSTM, MultiHeadAttention
from nnlab.model.plan import Node

_LOWEST_SELU = -1.7580993408473766


def disturbed(x: Tensor, node: Node, seed: int, stream: RandomStream, kernels: PlainKernels) -> Tensor:
    """Does what Keras's layer would, with the numbers that it would draw at this step."""
    settings = node.layer
    if isinstance(settings, Dropout):
        return x * ops.cast(stream.dropout_mask(seed, settings.mask_shape(node.shape), settings.rate, kernels), x.dtype)
    if isinstance(settings, GaussianNoise):
        return x + ops.cast(settings.stddev * stream.normal(seed, node.shape), x.dtype)
    assert isinstance(settings, AlphaDropout)
    scale = ((1 - settings.rate) * (1 + settings.rate * _LOWEST_SELU**2)) ** -0.5
    dropped = ops.where(stream.uniform(seed, *node.shape) >= settings.rate, x, ops.cast(_LOWEST_SELU, x.dtype))
    return scale * (dropped - _LOWEST_SELU * settings.rate)


def is_plain_lstm(settings: Layer) -> bool:
    return isinstance(settings, LSTM) and settings.activation == "tanh" and not settings.is_random


def attention(
    x: Tensor, layer: Any, settings: MultiHeadAttention, mask: Tensor | None, kernels: PlainKernels
) -> Tensor:
    """Does what Keras's layer would, in matrix products, which are quicker than its einsums."""
    steps, heads = x.shape[1], settings.num_heads

    def projected(x: Tensor, dense: Any) -> Tensor:
        kernel = ops.reshape(ops.cast(dense.kernel, layer.compute_dtype), (x.shape[-1], -1))
        x = kernels.multiply(ops.cast(x, layer.compute_dtype), kernel)
        return kernels.add_bias(x, ops.cast(ops.reshape(dense.bias, (-1,)), x.dtype)) if settings.use_bias else x

    def by_head(dense: Any) -> Tensor:
        return ops.transpose(ops.reshape(projected(x, dense), (-1, steps, heads, dense.kernel.shape[-1])), (0, 2, 1, 3))

    scores = ops.matmul(
        by_head(layer.query_dense) * settings.key_dim**-0.5, ops.swapaxes(by_head(layer.key_dense), 2, 3)
    )
    allowed = ops.tri(steps, dtype="bool") if settings.use_causal_mask else None
    if mask is not None:
        pairs = mask[:, None, :, None] & mask[:, None, None, :]
        allowed = pairs if allowed is None else pairs & allowed
    scores = scores if allowed is None else ops.where(allowed, scores, ops.cast(-1e9, scores.dtype))
    mixed = ops.transpose(ops.matmul(ops.softmax(scores), by_head(layer.value_dense)), (0, 2, 1, 3))
    return projected(ops.reshape(mixed, (-1, steps, heads * mixed.shape[-1])), layer.output_dense)
