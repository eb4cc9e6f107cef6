"""Training images are changed at random here, inside the compiled step."""

import math

from keras import ops

from nnlab.backend.step.kernels import PlainKernels, Tensor
from nnlab.backend.step.random_stream import RandomStream
from nnlab.config.recipe import Augment


def _move(images: Tensor, settings: Augment, draws: list[Tensor], kernels: PlainKernels) -> Tensor:
    """Warps each image by its own affine map, which leads from an output pixel to the input pixel it shows."""
    height, width = images.shape[1:3]
    mirror = ops.where(draws[0] < 0.5, -1.0, 1.0) if settings.flip else 1.0
    across, down = (ops.floor(value * (2 * settings.shift + 1)) - settings.shift for value in draws[1:3])
    if not (settings.rotation or settings.zoom):
        rows = ops.arange(height, dtype="float32") + down[:, None]
        columns = (ops.arange(width, dtype="float32") - (width - 1) / 2) * ops.reshape(mirror, (-1, 1))
        columns = columns + (width - 1) / 2 + across[:, None]
        picks = (ops.cast(ops.clip(own, 0, own.shape[1] - 1), "int32") for own in (rows, columns))
        return kernels.pick_pixels(images, *picks)
    angle = (2 * draws[3] - 1) * math.radians(settings.rotation)
    scale = 1 + (2 * draws[4] - 1) * settings.zoom
    cosine, sine = ops.cos(angle) / scale, ops.sin(angle) / scale
    centre_x, centre_y = (width - 1) / 2, (height - 1) / 2
    x_row = [mirror * cosine, -sine, centre_x - mirror * cosine * centre_x + sine * centre_y + across]
    y_row = [mirror * sine, cosine, centre_y - mirror * sine * centre_x - cosine * centre_y + down]
    return kernels.warp(images, [*x_row, *y_row])


def _erase(images: Tensor, probability: float, draws: list[Tensor]) -> Tensor:
    def band(size: int, length: Tensor, position: Tensor) -> Tensor:
        length = ops.ceil((0.2 + 0.3 * length) * size)[:, None]
        start = ops.floor(position[:, None] * (size - length + 1))
        pixel = ops.arange(size, dtype="float32")[None]
        return ops.cast((pixel >= start) & (pixel < start + length), "float32")

    rows = band(images.shape[1], *draws[1:3]) * ops.cast(draws[0] < probability, "float32")[:, None]
    columns = band(images.shape[2], *draws[3:5])
    return images * (1 - rows[:, :, None, None] * columns[:, None, :, None])


def augment(
    x: Tensor, image_shape: tuple[int, ...], settings: Augment, stream: RandomStream, seed: int, kernels: PlainKernels
) -> Tensor:
    images = ops.reshape(ops.cast(x, "float32"), (-1, *image_shape))
    draws = ops.unstack(stream.uniform(seed, 10), 10, axis=1)
    if settings.flip or settings.shift or settings.rotation or settings.zoom:
        images = _move(images, settings, draws[:5], kernels)
    if settings.erasing:
        images = _erase(images, settings.erasing, draws[5:])
    return ops.reshape(images, (-1, *x.shape[1:]))
