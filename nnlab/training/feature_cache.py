"""The outputs of a network's frozen layers are computed once, cached on disk and mapped into memory."""

import hashlib
import math
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from nnlab.files import writing
from nnlab.machine import cache_folder
from nnlab.model.layers.base import Shape
from nnlab.preprocessing.examples import Examples

_KEPT_BYTES = 4_000_000_000
_VALUE_BYTES = 4

FeatureFunction = Callable[[Examples], Iterator[np.ndarray]]
"""Such a function yields the features of some examples, a batch at a time."""


def _folder() -> Path:
    return cache_folder() / "features"


def room_for_values(examples: int) -> float:
    """Returns how many numbers each example may keep, if all may fill half of the free and cached space."""
    existing = next(path for path in (_folder(), *_folder().absolute().parents) if path.exists())
    room = shutil.disk_usage(existing).free + sum(path.stat().st_size for path in _folder().glob("*.bin"))
    return room / 2 / (_VALUE_BYTES * examples) if os.access(existing, os.W_OK) else 0


def _make_room(size: int) -> None:
    """Drops the entries that were used longest ago. A process that has one mapped keeps its copy."""
    with suppress(OSError):
        for path in sorted(_folder().glob("*.bin"), key=lambda path: -path.stat().st_mtime):
            size += path.stat().st_size
            if size > _KEPT_BYTES:
                path.unlink()


def _cached(examples: Examples, shape: Shape, maker: str, compute: FeatureFunction) -> np.ndarray:
    key = hashlib.sha256(f"{maker} {examples.fingerprint()}".encode()).hexdigest()
    path = _folder() / f"{key[:32]}.bin"
    size = _VALUE_BYTES * len(examples) * math.prod(shape)
    if path.is_file() and path.stat().st_size == size:
        path.touch()
    else:
        _make_room(size)
        with writing(path) as scratch:
            scratch.touch(mode=0o600)  # These tell much about the user's examples.
            with scratch.open("wb") as file:
                file.writelines(np.ascontiguousarray(batch, np.float32).data for batch in compute(examples))
    return np.memmap(path, np.float32, "r", shape=(len(examples), *shape))


def as_features(
    splits: Mapping[str, Examples], shape: Shape, maker: str, compute: FeatureFunction
) -> dict[str, Examples]:
    """`maker` stands for all that decides the features. Splits of one store share an entry, however it is cut."""
    features = {}
    for store in dict.fromkeys(id(examples.store) for examples in splits.values()):
        sharing = {split: examples for split, examples in splits.items() if id(examples.store) == store}
        first = next(iter(sharing.values()))
        rows = np.unique(np.concatenate([own.rows for own in sharing.values()]))
        values = _cached(replace(first, rows=rows, y=np.empty((len(rows), 0))), shape, maker, compute)

        def name_of(row: int, first: Examples = first, rows: np.ndarray = rows) -> str:
            return first.name_of(int(rows[row]))

        for split, own in sharing.items():
            features[split] = Examples(values, np.searchsorted(rows, own.rows), shape, own.y, name_of)
    return features
