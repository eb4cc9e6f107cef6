"""A sample of a set's image files tells the size, the colours and the scale that suit them all."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnlab.data.readers.images.file import UnreadableImage, is_deep, open_image
from nnlab.data.readers.request import ReadRequest
from nnlab.machine import usable_cores

_SAMPLED_FILES = 64
_LARGEST_DEFAULT_SIDE = 64
_SMALLEST_PHOTO, _PHOTO_SIDE = 96, 224
_NEARLY_SQUARE = 1.4
"""A square crop of a 4:3 photo loses only its margins. Longer images keep their proportions."""


@dataclass(frozen=True)
class Survey:
    sizes: list[tuple[int, int]]
    has_colour: bool
    white: float | None
    """Only a set of more than 8 bits has a white of its own."""

    def _in_proportion(self, side: int, least: int) -> tuple[int, int]:
        """Returns a height and a width with about as many pixels as a square of this side."""
        ratio = float(np.median([height / width for height, width in self.sizes] or [1]))
        if 1 / _NEARLY_SQUARE < ratio < _NEARLY_SQUARE:
            return side, side
        return max(least, round(side * math.sqrt(ratio))), max(least, round(side / math.sqrt(ratio)))

    def usual_shape(self, request: ReadRequest) -> tuple[tuple[int, int, int], bool]:
        """Returns a shape that suits the images, and whether it is meant for a backbone."""
        chosen, channels = request.image_side, 3 if self.has_colour else 1
        are_large = 2 * sum(min(size) >= _SMALLEST_PHOTO for size in self.sizes) > len(self.sizes)
        is_large = are_large and (chosen or _PHOTO_SIDE) >= _SMALLEST_PHOTO
        longest = max(map(max, self.sizes), default=1)
        if request.for_backbone or (request.for_backbone is None and is_large):
            # A backbone halves the size five times, so small images are enlarged.
            side = chosen or (_PHOTO_SIDE if longest > _LARGEST_DEFAULT_SIDE else 2 * _LARGEST_DEFAULT_SIDE)
            return (*self._in_proportion(side, min(side, 32)), 3), True
        if len(set(self.sizes)) == 1 and math.prod(self.sizes[0]) <= _LARGEST_DEFAULT_SIDE**2 and not chosen:
            return (*self.sizes[0], channels), False
        side = chosen or min(longest, _LARGEST_DEFAULT_SIDE)
        return (*self._in_proportion(side, min(side, 8)), channels), False


class _Look(NamedTuple):
    size: tuple[int, int]
    has_colour: bool
    brightest: float | None
    """Only an image of more than 8 bits has this."""


def _look_at(file: str) -> _Look | None:
    try:
        image = open_image(file, "RGB", 2 * _LARGEST_DEFAULT_SIDE, keeps_depth=True)
    except UnreadableImage:
        return None
    size = (image.height, image.width)
    if is_deep(image):
        return _Look(size, False, float(np.abs(np.asarray(image)).max()))
    return _Look(size, bool(np.ptp(np.asarray(image.resize((32, 32))), axis=2).max() > 8), None)


def survey_images(files: Sequence[str]) -> Survey:
    with ThreadPoolExecutor(usable_cores()) as pool:
        looks = list(filter(None, pool.map(_look_at, files[:: max(1, len(files) // _SAMPLED_FILES)])))
    brightest = [look.brightest for look in looks if look.brightest is not None]
    # The next power of two is the sensor's range, as 4096 is for 12 bits. Brighter pixels are kept all the same.
    white = 2.0 ** math.ceil(math.log2(max(brightest) or 1)) if 2 * len(brightest) > len(looks) else None
    return Survey([look.size for look in looks], any(look.has_colour for look in looks), white)
