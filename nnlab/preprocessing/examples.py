"""Encoded examples are ready for a model."""

import hashlib
import mmap
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnlab.model.layers.base import Shape

_RESIDENT_BYTES = 256_000_000


def release_pages(store: np.ndarray) -> None:
    """Hands a large mapped file's pages back, so that reading all of it takes bounded memory."""
    base: object = store
    while isinstance(base, np.ndarray):
        base = base.base
    if isinstance(base, mmap.mmap) and len(base) > _RESIDENT_BYTES and hasattr(mmap, "MADV_DONTNEED"):
        base.madvise(mmap.MADV_DONTNEED)


@dataclass(frozen=True)
class Examples:
    """Examples are some rows of a store. Splits share one store, which may be a mapped file larger than memory."""

    store: np.ndarray
    rows: np.ndarray
    shape: Shape
    """The model takes one example in this shape."""
    y: np.ndarray
    """Each of `rows` has a target here. Without labels, the array has no columns."""
    name_of: Callable[[int], str]
    digests: np.ndarray | None = None
    """These stand in for the store's content in the fingerprint."""

    def __len__(self) -> int:
        return len(self.rows)

    def x(self, picked: np.ndarray | slice) -> np.ndarray:
        """Pixels stay bytes until the model takes them."""
        batch = np.take(np.asarray(self.store), self.rows[picked], axis=0).reshape(-1, *self.shape)
        release_pages(self.store)
        return batch if batch.dtype == np.uint8 else batch.astype(np.float32, copy=False)

    def map(self, function: Callable[[np.ndarray], Any], batch_size: int, threads: int) -> Iterator[np.ndarray]:
        """Yields the function's result for each batch of inputs, in order."""

        def run(start: int) -> np.ndarray:
            return np.asarray(function(self.x(slice(start, start + batch_size))))

        yield run(0)  # This batch runs alone, since the function may be compiled at its first call.
        if len(self) > batch_size:
            with ThreadPoolExecutor(threads) as pool:
                yield from pool.map(run, range(batch_size, len(self), batch_size))

    def ids(self) -> list[str]:
        return [self.name_of(row) for row in self.rows.tolist()]

    def subset(self, picked: np.ndarray) -> "Examples":
        return replace(self, rows=self.rows[picked], y=self.y[picked])

    def fingerprint(self) -> str:
        digest = hashlib.sha256(np.ascontiguousarray(self.y, "<f8").data)
        if self.digests is not None:
            digest.update(self.digests[self.rows].astype("<u8").data)
        else:
            step = max(1, 1_000_000 // self.store[0].size)
            for start in range(0, len(self), step):
                digest.update(np.ascontiguousarray(self.x(slice(start, start + step))).data)
        return digest.hexdigest()


def content_hash(content: Any) -> int:
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest())
