"""A short cut for folders of small PNGs, where opening each in Pillow costs far more than decoding it."""

import os
import struct
import zlib
from collections.abc import Sequence

import numpy as np
from PIL import Image

from nnlab.model.layers.base import Shape

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
# Any other chunk may bring transparency, a palette or a rotation.
_HARMLESS = frozenset([b"IDAT", b"pHYs", b"gAMA", b"cHRM", b"sRGB", b"bKGD", b"tIME"])
_LARGEST_FILE = 1 << 16
_LAST_FILTER = 4


def _scanlines(path: str, header: bytes, size: int) -> bytes | None:
    try:
        descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        try:
            content = os.read(descriptor, _LARGEST_FILE)
        finally:
            os.close(descriptor)
        if not content.startswith(header):
            return None
        start, packed = len(header) + 4, b""
        while (kind := content[start + 4 : start + 8]) in _HARMLESS:
            end = start + 8 + int.from_bytes(content[start : start + 4])
            packed += content[start + 8 : end] if kind == b"IDAT" else b""
            start = end + 4
        stream = zlib.decompressobj()
        lines = stream.decompress(packed, size + 1)
    except (OSError, ValueError, zlib.error):
        return None
    return lines if kind == b"IEND" and stream.eof and len(lines) == size else None


def read_plain_pngs(paths: Sequence[str], shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    """The pixels of those files that are sound 8-bit PNGs of this very shape, and which files those are."""
    height, width, channels = shape
    mode, colour_type = ("L", 0) if channels == 1 else ("RGB", 2)
    header = _SIGNATURE + struct.pack(">I4sII5B", 13, b"IHDR", width, height, 8, colour_type, 0, 0, 0)
    line = 1 + width * channels
    found = [_scanlines(path, header, height * line) for path in paths]
    # Pillow decodes them as one tall image. A black line above each is what PNG's filters assume there.
    tall = bytearray(line) + bytes(line).join(lines or bytes(height * line) for lines in found)
    filters = np.frombuffer(tall, np.uint8)[::line].reshape(len(paths), height + 1)
    is_read = np.array([lines is not None for lines in found]) & (filters.max(axis=1) <= _LAST_FILTER)
    filters[~is_read] = 0
    image = Image.frombytes(mode, (width, filters.size), zlib.compress(tall, 0), "zip", mode)
    return np.array(np.asarray(image).reshape(len(paths), height + 1, width, channels)[:, 1:]), is_read
