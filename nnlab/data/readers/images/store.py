"""Many image files become one array, which is cached on disk and mapped into memory."""

import hashlib
import json
import math
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nnlab.cache import find_entry, make_entry
from nnlab.console import progress
from nnlab.data.readers.images.file import UnreadableImage, read_image
from nnlab.machine import usable_cores
from nnlab.preprocessing.encoders.images import ImageEncoder
from nnlab.preprocessing.examples import content_hash

_CACHE_VERSION = 2
_WORTH_CACHING = 200
_MOST_BYTES_IN_MEMORY = 500_000_000
_CHUNK_BYTES = 16_000_000
# Threads only help where decoding, which releases the interpreter, outweighs the work around it.
_THREADED_FILE_BYTES = 8_000


@dataclass(frozen=True)
class Decoded:
    pixels: np.ndarray
    digests: np.ndarray
    errors: dict[int, str]
    changes: dict[int, str]


def _stamp(file: str) -> tuple[int, int, int]:
    try:
        status = os.stat(file)  # noqa: PTH116 - a Path for each of 60,000 files would double the time
    except (OSError, ValueError):
        return (0, 0, 0)
    # ctime too, since copying tools restore mtime.
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _decode(files: Sequence[str], encoder: ImageEncoder, threads: int, into: Decoded) -> Iterator[np.ndarray]:
    """Yields the pixels a chunk at a time, and notes the rest in `into`."""

    def read(index: int) -> np.ndarray:
        try:
            pixels, change = read_image(files[index], encoder)
        except UnreadableImage as error:
            into.errors[index] = str(error)
            return np.zeros(encoder.shape, encoder.pixel_type)
        if change:
            into.changes[index] = change
        return pixels

    chunk_size = max(1, min(_CHUNK_BYTES // math.prod(encoder.shape), 32 * threads if threads > 1 else 2000))
    with ThreadPoolExecutor(threads) as pool, progress("Reading images", len(files)) as advance:
        for start in range(0, len(files), chunk_size):
            indices = range(len(files))[start : start + chunk_size]
            chunk = np.stack(list(pool.map(read, indices) if threads > 1 else map(read, indices)))
            into.digests[indices] = [content_hash(pixels) for pixels in chunk]
            yield chunk
            advance(len(chunk))
    into.digests[list(into.errors)] = 0


def _read_cache(path: Path, signature: str, shape: tuple[int, ...], dtype: type[np.generic]) -> Decoded | None:
    """The file holds the pixels, then the digests, then notes in JSON."""
    with suppress(OSError, ValueError, KeyError), path.open("rb") as file:
        file.seek(math.prod(shape) * np.dtype(dtype).itemsize)
        digests = np.frombuffer(file.read(8 * shape[0]), np.uint64)
        notes = json.loads(file.read(100 * _CHUNK_BYTES) if file.peek(1)[:1] == b"{" else "")
        if notes["signature"] == signature:
            errors = {int(index): text for index, text in notes["faults"].items()}
            changes = {int(index): text for index, text in notes["changes"].items()}
            return Decoded(np.memmap(file, dtype, "r", shape=shape), digests, errors, changes)
    return None


def load_images(files: Sequence[str], encoder: ImageEncoder, source: str, will_recur: bool) -> Decoded:
    """`source` names the cache entry, so that a changed folder replaces its entry instead of adding one.

    Images that are read only once, to be predicted, are cached only if they are too many for memory.
    """
    stamps = np.array([_stamp(file) for file in files], np.int64)
    threads = usable_cores() if stamps[:, 0].mean() > _THREADED_FILE_BYTES else 1
    fresh = Decoded(np.empty(0), np.zeros(len(files), np.uint64), {}, {})
    shape = (len(files), *encoder.shape)
    if len(files) < _WORTH_CACHING or (not will_recur and math.prod(shape) < _MOST_BYTES_IN_MEMORY):
        return replace(fresh, pixels=np.concatenate(list(_decode(files, encoder, threads, fresh))))
    entry = hashlib.sha256(repr((_CACHE_VERSION, os.path.realpath(source), encoder.model_dump())).encode()).hexdigest()
    signature = hashlib.sha256(os.fsencode("\0".join(files)) + stamps.tobytes()).hexdigest()
    name = f"{entry[:32]}-{signature[:16]}.bin"
    if (path := find_entry("images", name)) and (cached := _read_cache(path, signature, shape, encoder.pixel_type)):
        return cached

    def fill(scratch: Path) -> None:
        with scratch.open("wb") as file:
            for chunk in _decode(files, encoder, threads, fresh):
                file.write(chunk.data)
            file.write(fresh.digests.data)
            file.write(json.dumps({"signature": signature, "faults": fresh.errors, "changes": fresh.changes}).encode())

    return replace(fresh, pixels=np.memmap(make_entry("images", name, fill), encoder.pixel_type, "r", shape=shape))
