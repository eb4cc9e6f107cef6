"""The heavy operations, in `keras.ops`. A backend may put faster ones of its own in their place."""

from typing import Any, NamedTuple, Protocol

from nnlab.engine.framework import ops
from nnlab.layers.spatial import Window

Tensor = Any


class Normalized(NamedTuple):
    output: Tensor
    mean: Tensor
    variance: Tensor


class Kernels(Protocol):
    def convolve(self, x: Tensor, kernel: Tensor, window: Window) -> Tensor: ...

    def multiply(self, x: Tensor, kernel: Tensor) -> Tensor: ...

    def add_bias(self, x: Tensor, bias: Tensor) -> Tensor: ...

    def normalize_batch(self, x: Tensor, layer: Any) -> Normalized: ...


class PlainKernels:
    def __init__(self, synchronized: bool = False) -> None:
        self._synchronized = synchronized

    def convolve(self, x: Tensor, kernel: Tensor, window: Window) -> Tensor:
        return ops.conv(x, kernel, window.strides, window.padding, dilation_rate=window.dilation)

    def multiply(self, x: Tensor, kernel: Tensor) -> Tensor:
        return ops.matmul(x, kernel)

    def add_bias(self, x: Tensor, bias: Tensor) -> Tensor:
        return x + bias

    def normalize_batch(self, x: Tensor, layer: Any) -> Normalized:
        axis = layer.axis % len(x.shape)
        others = [other for other in range(len(x.shape)) if other != axis]
        exact = ops.cast(x, "float32")
        mean, variance = ops.moments(exact, others, synchronized=self._synchronized)
        beta, gamma = (layer.beta if layer.center else None), (layer.gamma if layer.scale else None)
        output = ops.batch_normalization(exact, mean, variance, axis, beta, gamma, layer.epsilon)
        return Normalized(ops.cast(output, x.dtype), mean, variance)
