"""Encoded examples are ready for a model."""

import hashlib
import math
import mmap
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from nnlab.formatting import format_answer
from nnlab.intervals import time_blocks
from nnlab.model.layers.base import Shape

_RESIDENT_BYTES = 256_000_000


def release_pages(store: np.ndarray) -> None:
    """Hands a large mapped file's pages back, so that reading all of it takes bounded memory."""
    base: object = store
    while isinstance(base, np.ndarray):
        base = base.base
    if isinstance(base, mmap.mmap) and len(base) > _RESIDENT_BYTES and hasattr(mmap, "MADV_DONTNEED"):
        base.madvise(mmap.MADV_DONTNEED)


def row_hashes(x: np.ndarray) -> np.ndarray:
    """Mixes each row's words with fixed odd numbers. A cryptographic hash of a million rows would take seconds."""
    content = x.reshape(len(x), -1).view(np.uint8)
    words = np.pad(content, [(0, 0), (0, -content.shape[1] % 4)]).view("<u4").astype(np.uint64)
    words ^= words >> np.uint64(15)
    factors = np.random.RandomState(0).randint(0, 2**63, words.shape[1], dtype=np.uint64) * np.uint64(2) + np.uint64(1)
    return np.asarray(words @ factors)


class ColumnValues(NamedTuple):
    """These are one column's values in some rows, as the user knows them. A missing one is None."""

    values: list[Any]
    show: Callable[[Any], str] = format_answer
    is_ordered: bool = True

    def text(self, index: int) -> str:
        return "missing" if self.values[index] is None else self.show(self.values[index])


class LazyStore(Protocol):
    """Such a store makes its examples only when a batch needs them, since all at once they would be far larger."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: np.ndarray) -> np.ndarray: ...


Store = np.ndarray | LazyStore


@dataclass(frozen=True)
class Examples:
    """Examples are some rows of a store. Splits share one store, which may be a mapped file larger than memory."""

    store: Store
    rows: np.ndarray
    shape: Shape
    """The model takes one example in this shape."""
    y: np.ndarray
    """Each of `rows` has a target here. Without labels, the array has no columns."""
    name_of: Callable[[int], str]
    digests: np.ndarray | None = None
    """These stand in for the store's content in the fingerprint."""
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    """Like `groups`, this has an entry for each row of the store, if the data has such a column."""
    find_notes: Callable[[], dict[int, list[str]]] = dict
    """This says what is unusual about some rows of the store, which a prediction must mention."""
    find_values: Callable[[np.ndarray], dict[str, ColumnValues]] = lambda rows: {}
    """This gives the original columns of some rows of the store."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def size(self) -> int:
        """One example has this many values."""
        return math.prod(self.shape)

    def x(self, picked: np.ndarray | slice) -> np.ndarray:
        """Pixels stay bytes until the model takes them."""
        if not isinstance(self.store, np.ndarray):
            return self.store[self.rows[picked]].reshape(-1, *self.shape)
        batch: np.ndarray = np.take(np.asarray(self.store), self.rows[picked], axis=0).reshape(-1, *self.shape)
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

    def notes(self) -> list[list[str]]:
        by_row = self.find_notes()
        return [by_row.get(row, []) for row in self.rows.tolist()]

    def column_values(self) -> dict[str, ColumnValues]:
        return self.find_values(self.rows)

    def clusters(self) -> np.ndarray:
        """Numbers the subjects, the blocks of time or else the examples, whichever the split keeps whole."""
        keys = self.rows
        if self.groups is not None:
            keys = self.groups[self.rows]
        elif self.times is not None:
            blocks = time_blocks(np.nan_to_num(self.times[self.rows]))
            keys = blocks if len(np.unique(blocks)) > 2 else keys
        return np.unique(keys, return_inverse=True)[1]

    def subset(self, picked: np.ndarray) -> "Examples":
        return replace(self, rows=self.rows[picked], y=self.y[picked])

    def chunks(self) -> Iterator[np.ndarray]:
        step = max(1, 1_000_000 // self.size)
        return (np.ascontiguousarray(self.x(slice(start, start + step))) for start in range(0, len(self), step))

    def hashes(self) -> np.ndarray:
        """Returns a number for each example that stands for its input. It is the same in every release."""
        if self.digests is not None:
            return np.asarray(self.digests[self.rows])
        return np.concatenate([row_hashes(chunk) for chunk in self.chunks()])

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for targets in np.array_split(self.y, 1 + self.y.size // 1_000_000):
            digest.update(np.ascontiguousarray(targets, "<f8").data)
        if self.digests is not None:
            digest.update(self.digests[self.rows].astype("<u8").data)
        else:
            for chunk in self.chunks():
                digest.update(chunk.data)
        return digest.hexdigest()


def content_hash(content: Any) -> int:
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest())
