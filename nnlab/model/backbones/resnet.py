"""Writes the ResNets of He et al. (2015), without their head, as lists of nnlab's own layers.

They follow timm, whose weights fill them: a bottleneck strides in its 3×3 convolution, and padding is
the same on every side, which Keras's `same` is not where there is a stride.
"""

from collections.abc import Iterator
from typing import Any, Literal

Architecture = Literal["resnet18", "resnet34", "resnet50", "resnet101", "resnet152"]
Section = dict[str, Any]

# Each architecture has a number of blocks in each of its four stages, which may be bottlenecks.
_STAGES: dict[Architecture, tuple[tuple[int, ...], bool]] = {
    "resnet18": ((2, 2, 2, 2), False),
    "resnet34": ((3, 4, 6, 3), False),
    "resnet50": ((3, 4, 6, 3), True),
    "resnet101": ((3, 4, 23, 3), True),
    "resnet152": ((3, 8, 36, 3), True),
}
_RELU = {"type": "ReLU"}


def _normalized_convolution(filters: int, size: int, stride: int, trainable: bool) -> list[Section]:
    convolution = {"type": "Conv2D", "filters": filters, "kernel_size": size, "strides": stride, "use_bias": False}
    convolution |= {"padding": "valid" if stride > 1 else "same", "trainable": trainable}
    layers = [convolution, {"type": "BatchNormalization", "epsilon": 1e-5, "momentum": 0.9, "trainable": trainable}]
    return [{"type": "ZeroPadding2D", "padding": size // 2}, *layers] if stride > 1 and size > 1 else layers


def _blocks(architecture: Architecture) -> Iterator[tuple[str, list[tuple[int, int, int]], int | None]]:
    """Yields each block's name in timm, its convolutions' filters, size and stride, and the stride of any shortcut."""
    depths, has_bottlenecks = _STAGES[architecture]
    for stage, depth in enumerate(depths):
        for index in range(depth):
            width = 64 * 2**stage
            stride = 2 if stage > 0 and index == 0 else 1
            plain = [(width, 3, stride), (width, 3, 1)]
            bottleneck = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
            shortcut_stride = stride if index == 0 and (stage > 0 or has_bottlenecks) else None
            yield f"layer{stage + 1}.{index}", bottleneck if has_bottlenecks else plain, shortcut_stride


def resnet_layers(architecture: Architecture, trainable: bool, mid_features: bool) -> list[Section]:
    # After a ReLU no value is below the zeros that pad the pool.
    pool: list[Section] = [{"type": "ZeroPadding2D"}, {"type": "MaxPooling2D", "pool_size": 3, "strides": 2}]
    layers = [*_normalized_convolution(64, 7, 2, trainable), _RELU, *pool]
    for _, convolutions, stride in _blocks(architecture):
        path = [layer for sizes in convolutions for layer in (*_normalized_convolution(*sizes, trainable), _RELU)]
        shortcut = _normalized_convolution(convolutions[-1][0], 1, stride, trainable) if stride else []
        layers.append({"type": "Residual", "layers": path[:-1], "shortcut": shortcut, "activation": "relu"})
    if not mid_features:
        return layers
    last_stage = _STAGES[architecture][0][-1]
    halved = {"type": "AveragePooling2D", "padding": "same"}
    return [*layers[:-last_stage], {"type": "Parallel", "branches": [[halved], layers[-last_stage:]]}]


def published_names(architecture: Architecture) -> list[str]:
    """Returns timm's name for each layer that has weights, in the order of `resnet_layers`."""
    names = ["conv1", "bn1"]
    for block, convolutions, stride in _blocks(architecture):
        names += [f"{block}.{kind}{number + 1}" for number in range(len(convolutions)) for kind in ("conv", "bn")]
        if stride:
            names += [f"{block}.downsample.0", f"{block}.downsample.1"]
    return names
