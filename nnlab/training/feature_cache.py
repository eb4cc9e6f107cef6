"""The outputs of a network's frozen layers are computed once, cached on disk and mapped into memory."""

import hashlib
import math
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from nnlab.cache import find_entry, free_bytes, make_entry
from nnlab.model.layers.base import Shape
from nnlab.preprocessing.examples import Examples

_VALUE_BYTES = 4

FeatureFunction = Callable[[Examples], Iterator[np.ndarray]]
"""Such a function yields the features of some examples, a batch at a time."""


def room_for_values(examples: int) -> float:
    """Returns how many numbers each example may keep, if all may fill half of the free and cached space."""
    return free_bytes() / 2 / (_VALUE_BYTES * examples)


def _cached(examples: Examples, shape: Shape, maker: str, compute: FeatureFunction) -> np.ndarray:
    def fill(scratch: Path) -> None:
        with scratch.open("wb") as file:
            file.writelines(np.ascontiguousarray(batch, np.float32).data for batch in compute(examples))
            file.flush()
            os.fsync(file.fileno())

    name = hashlib.sha256(f"{maker} {examples.fingerprint()}".encode()).hexdigest()[:32] + ".bin"
    path = find_entry("features", name)
    if path is None or path.stat().st_size != _VALUE_BYTES * len(examples) * math.prod(shape):
        path = make_entry("features", name, fill)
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
