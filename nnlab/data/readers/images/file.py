"""An image file is read as a person sees it, and brought to a model's size."""

import warnings
from typing import IO

import numpy as np
from pi_heif import register_heif_opener
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from nnlab.console import process
from nnlab.preprocessing.encoders.images import ImageEncoder
from nnlab.preprocessing.framing import reframe

MAX_PIXELS = 250_000_000
# The formats are named, so that no file can reach a decoder that starts another program, as EPS does.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF", "HEIF")
SUFFIXES = (
    ".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm", ".pbm", ".avif",
    ".heic", ".heif",
)  # fmt: skip
_DRAWING_SIDE = 512
_Turn = Image.Transpose
_UPRIGHT = {
    2: _Turn.FLIP_LEFT_RIGHT, 3: _Turn.ROTATE_180, 4: _Turn.FLIP_TOP_BOTTOM, 5: _Turn.TRANSPOSE, 6: _Turn.ROTATE_270,
    7: _Turn.TRANSVERSE, 8: _Turn.ROTATE_90,
}  # fmt: skip

register_heif_opener()

if process.is_ours:  # Another program keeps its own settings.
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2  # Pillow warns above this, and refuses above twice as many.
    warnings.filterwarnings("ignore", module="PIL")


class UnreadableImage(Exception):
    """The message says why the image cannot be read, without naming the file."""


def _to_eight_bits(image: Image.Image) -> Image.Image:
    values = np.nan_to_num(np.asarray(image, np.float32))
    brightest = float(values.max())
    white = 1 if brightest <= 1 else 255
    if image.mode.startswith("I;16") or brightest > 255:
        white = 65535
    return Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))


def _on_background(image: Image.Image) -> Image.Image:
    """Puts a transparent image on white, as on a page, or on black if all that is drawn is itself white."""
    image = image.convert("RGBA")
    drawn = np.asarray(image.convert("L"))[np.asarray(image.getchannel("A")) > 127]
    colour = "black" if drawn.size and drawn.min() > 200 else "white"
    return Image.alpha_composite(Image.new("RGBA", image.size, colour), image)


def pixel_count(file: IO[bytes]) -> int:
    """Counts the pixels from the header alone. A bad header gives 0, and reading the image then explains it."""
    try:
        with Image.open(file, formats=_FORMATS) as opened:
            return opened.width * opened.height
    except Image.DecompressionBombError:
        return MAX_PIXELS + 1
    except Exception:
        return 0


def is_deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def _in_floats(image: Image.Image) -> Image.Image:
    return Image.fromarray(np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0))


def _as_seen(image: Image.Image, mode: str) -> Image.Image:
    if is_deep(image):
        image = _to_eight_bits(image)
    elif image.mode == "LAB":  # Pillow converts this only to RGB.
        image = image.convert("RGB")
    return (_on_background(image) if image.has_transparency_data else image).convert(mode)


def open_image(file: str | IO[bytes], mode: str, side: int, keeps_depth: bool = False) -> Image.Image:
    """Returns the image upright, opaque and in 8 bits. A JPEG is decoded no larger than `side` needs.

    With `keeps_depth`, an image of more than 8 bits comes with its own values, in mode F.
    """
    try:
        with Image.open(file, formats=_FORMATS) as opened:
            opened.draft(None, (side, side))
            opened.load()
            # ImageOps.exif_transpose also writes the tags back, which fails if any of them has the wrong type.
            turn = _UPRIGHT.get(opened.getexif().get(ExifTags.Base.Orientation, 1))
            image = opened if turn is None else opened.transpose(turn)
            image = _in_floats(image) if is_deep(image) and keeps_depth else _as_seen(image, mode)
            image.info["has_more_pages"] = opened.format == "TIFF" and getattr(opened, "is_animated", False)
            return image
    except Image.DecompressionBombError:
        raise UnreadableImage(f"it has more than {2 * (Image.MAX_IMAGE_PIXELS or 0):,} pixels, the limit") from None
    except UnidentifiedImageError:
        raise UnreadableImage(f"it is not an image in one of these formats: {', '.join(_FORMATS)}") from None
    except Exception as error:
        raise UnreadableImage(getattr(error, "strerror", None) or f"it is damaged ({error})") from error


def read_image(file: str | IO[bytes], encoder: ImageEncoder) -> tuple[np.ndarray, str]:
    """Returns pixels from 0 to 255 in the encoder's shape, and what was changed about the image, if anything."""
    height, width, channels = encoder.shape
    side = _DRAWING_SIDE if encoder.framing else max(height, width)
    image = open_image(file, "L" if channels == 1 else "RGB", side, keeps_depth=encoder.file_white is not None)
    change = "only the first of its pages is read" if image.info["has_more_pages"] else ""
    if encoder.framing:
        image.thumbnail((_DRAWING_SIDE, _DRAWING_SIDE))
        pixels, reframing = reframe(image, encoder.framing, height, width)
        return pixels.reshape(encoder.shape), f"{reframing}, to match the training images" if reframing else change
    if image.size != (width, height):
        resize = {"crop": ImageOps.fit, "pad": ImageOps.pad, "stretch": Image.Image.resize}[encoder.resize]
        try:
            image = resize(image, (width, height), Image.Resampling.BICUBIC)  # type: ignore[operator]
        except ValueError:
            raise UnreadableImage(f"at {image.width}×{image.height} it is too thin to resize") from None
    pixels = np.asarray(image, encoder.pixel_type).reshape(height, width, -1)
    if encoder.file_white and is_deep(image):
        pixels = np.repeat(pixels * np.float32(255 / encoder.file_white), channels, axis=2)
    return pixels, change
