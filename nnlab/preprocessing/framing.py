"""MNIST-like images are one light object centred on black. A drawing is reframed to match."""

from typing import Literal

import numpy as np
from PIL import Image

from nnlab.settings import Settings, Share

_INK = 24
"""A pixel darker than this, out of 255, is background."""


class Framing(Settings):
    """A framing says how large the object is in MNIST-like images, and how it is centred."""

    extent: Share
    """The object's longer side is this share of the image's."""
    centre: Literal["mass", "box"]


def _ink_spans(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each image's first inked row and column, and one past its last."""
    lines = [images.max(axis=axis) > _INK for axis in (2, 1)]
    first = np.stack([line.argmax(axis=1) for line in lines], axis=1)
    return first, np.stack([line.shape[1] - line[:, ::-1].argmax(axis=1) for line in lines], axis=1)


def _centres(images: np.ndarray, centre: str) -> np.ndarray:
    if centre == "box":
        return np.asarray(np.mean(_ink_spans(images), axis=0))
    masses = [images.sum(axis=axis, dtype=np.float64) + 1e-9 for axis in (2, 1)]
    return np.stack([mass @ (np.arange(mass.shape[1]) + 0.5) / mass.sum(axis=1) for mass in masses], axis=1)


def _extents(images: np.ndarray) -> np.ndarray:
    first, last = _ink_spans(images)
    return np.asarray(((last - first) / images.shape[1:]).max(axis=1))


def is_framed(images: np.ndarray, framing: Framing, tolerance: float = 0.08) -> np.ndarray:
    size = np.array(images.shape[1:])
    is_dark = np.median(images[:, [0, 0, -1, -1], [0, -1, 0, -1]], axis=1) <= _INK
    is_centred = (np.abs(_centres(images, framing.centre) - size / 2) <= tolerance * size).all(axis=1)
    return np.asarray(is_dark & is_centred & (_extents(images) >= 0.6 * framing.extent))


def find_framing(images: np.ndarray) -> Framing | None:
    """Returns the framing that nearly all of these grey images share, if they share one."""
    for centre in ("mass", "box"):
        framing = Framing(extent=float(np.median(_extents(images))), centre=centre)
        if min(images.shape[1:]) >= 16 and is_framed(images, framing, tolerance=0.04).mean() >= 0.95:
            return framing
    return None


def reframe(image: Image.Image, framing: Framing, height: int, width: int) -> tuple[np.ndarray, str]:
    """Returns the grey image framed as the training images are, and what was done to it, if anything."""
    pixels = np.asarray(image)
    if pixels.shape == (height, width) and is_framed(pixels[None], framing)[0]:
        return pixels, ""
    edge = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    corners = pixels[[0, 0, -1, -1], [0, -1, 0, -1]]
    is_inverted = np.median(corners) > pixels.mean()
    ink, edge = (255 - pixels, 255 - edge) if is_inverted else (pixels, edge)
    if ink.shape == (height, width) and is_framed(ink[None], framing)[0]:
        return ink, "inverted to light on black"
    # Paper is seldom evenly white; its brighter edge pixels mark the level of the background.
    background = float(np.percentile(edge, 90 if np.median(edge) > _INK else 50))
    ink = ((ink - np.float32(background)).clip(0) * (255 / max(float(ink.max()) - background, 1))).astype(np.uint8)
    if not ink.any():
        return np.zeros((height, width), np.uint8), "left blank, since it is one flat colour"
    (top, left), (bottom, right) = (ends[0] for ends in _ink_spans(ink[None] // 2))
    scale = framing.extent * min(height / (bottom - top), width / (right - left))
    size = (max(1, round((right - left) * scale)), max(1, round((bottom - top) * scale)))
    small = np.asarray(Image.fromarray(ink[top:bottom, left:right]).resize(size, Image.Resampling.BILINEAR))
    # A thin pen stroke fades as it shrinks.
    small = (small * (255 / max(int(small.max()), 1))).astype(np.uint8)
    down, across = np.round(np.array([height, width]) / 2 - _centres(small[None], framing.centre)[0]).astype(int)
    canvas = Image.new("L", (width, height))
    canvas.paste(Image.fromarray(small), (int(across), int(down)))
    return np.asarray(canvas), "inverted to light on black, and centred" if is_inverted else "centred and sized"
