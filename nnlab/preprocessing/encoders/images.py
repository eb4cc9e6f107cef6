"""Images go into the model as raw pixels, which its first layer scales."""

import math
from typing import Any, Literal, Self

import numpy as np

from nnlab.config.sections import Resize
from nnlab.errors import KeyPath, counted
from nnlab.model.layers.base import Shape, show_shape
from nnlab.model.scaling import Scaling
from nnlab.preprocessing.encoders.arrays import TokenEncoder
from nnlab.preprocessing.encoders.base import Encoder
from nnlab.preprocessing.examples import Examples
from nnlab.preprocessing.framing import Framing, find_framing
from nnlab.preprocessing.raw import Raw
from nnlab.settings import Positive, Size

_MOST_LINEAR_PIXELS = 1024
_RESIZING_CODE = {
    "crop": "ImageOps.fit(image, {size})",
    "pad": "ImageOps.pad(image, {size})",
    "stretch": "image.resize({size})",
}


class ImageEncoder(Encoder):
    kind: Literal["pixels"] = "pixels"
    shape: tuple[Size, Size, Literal[1, 3]]
    white: Positive = 255.0
    file_white: Positive | None = None
    """In the image files of more than 8 bits that the model learnt from, this value is white."""
    resize: Resize = "crop"
    framing: Framing | None = None
    columns: tuple[str, ...] = ()
    """Pixels that came from a table have these names."""

    takes = "images"

    @property
    def pixel_type(self) -> type[np.generic]:
        return np.float32 if self.file_white else np.uint8

    def fit(self, raw: Raw, rows: np.ndarray, standardize: bool = True) -> Encoder:
        if self.shape[2] > 1 or self.file_white:
            return self
        sample = raw.inputs[rows[:: max(1, len(rows) // 200)], :, :, 0] * np.float32(255 / self.white)
        return self.model_copy(update={"framing": find_framing(sample)})

    def for_tokens(self, vocabulary_size: int) -> Encoder:
        return TokenEncoder(shape=self.shape, tokens=vocabulary_size)

    def fit_scaling(self, train: Examples) -> Scaling:
        return Scaling(std=(self.white,))

    def linear_features(self, x: np.ndarray, scaling: Scaling) -> np.ndarray:
        step = math.ceil(math.sqrt(math.prod(self.shape) / _MOST_LINEAR_PIXELS))
        thinned = x.reshape(-1, *self.shape)[:, ::step, ::step]
        return np.asarray(thinned / np.float32(self.white))

    def for_training_data(self) -> Encoder:
        return self.model_copy(update={"framing": None})

    def sample(self, random: np.random.Generator, strength: np.ndarray, scaling: Scaling) -> np.ndarray:
        return np.asarray(random.uniform(0, self.white, strength.shape) * strength)

    @property
    def column_names(self) -> tuple[str, ...]:
        return self.columns

    @property
    def image_shape(self) -> Shape:
        return self.shape

    def require_images(self, key: KeyPath, complaint: str) -> Self:
        return self

    def as_images(self, x: np.ndarray) -> list[np.ndarray]:
        return list(x.reshape(-1, *self.shape) / self.white)

    def describe(self, raw: Raw) -> str:
        return f"{counted(len(raw.rows), 'image')} of {show_shape(self.shape)}"

    def data_lines(self, raw: Raw) -> list[str]:
        are_files = raw.hashes is not None
        return [f"resize: {self.resize}  # to model.input: crop, pad or stretch"] if are_files else []

    def request_bodies(self) -> dict[str, Any]:
        file = {"type": "string", "format": "binary"}
        files = {"type": "object", "properties": {"file": {"type": "array", "items": file}}}
        return super().request_bodies() | {"multipart/form-data": {"schema": files}, "image/*": {"schema": file}}

    def form(self) -> dict[str, Any]:
        return {"type": "images", "has_pad": self.framing is not None}

    def export_description(self) -> dict[str, Any]:
        description: dict[str, Any] = {"image": self.shape, "white": self.white, "resize": self.resize}
        if self.file_white:
            description["file_white"] = self.file_white
        if self.framing:
            description["framing"] = self.framing.model_dump()
        return description

    def snippet_imports(self) -> list[str]:
        return ["from PIL import Image, ImageOps"]

    def snippet(self) -> list[str]:
        height, width, channels = self.shape
        remark = "  # Name your own picture here" + (": one light object, centred on black." if self.framing else ".")
        side = max(height, width)
        resized = _RESIZING_CODE[self.resize].format(size=(width, height))
        scaled = "" if self.white == 255 else f" * {self.white / 255!r}"
        if self.file_white:
            return [
                'image = Image.fromarray(np.array(Image.open("image.tif"), np.float32))  # Name your own picture.',
                f"x = np.stack([np.array({resized})] * {channels}, axis=-1) * {255 / self.file_white!r}",
            ]
        return [
            f'image = Image.open("image.jpg"){remark}',
            f"image.draft(None, {(side, side)})",
            f'image = ImageOps.exif_transpose(image).convert("{"L" if channels == 1 else "RGB"}")',
            f"x = np.array({resized}){scaled}",
        ]
