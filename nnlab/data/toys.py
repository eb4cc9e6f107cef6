"""Small seeded sets that need no files."""

from collections.abc import Callable

import numpy as np

from nnlab.data.catalogue import BUILT_IN

Pair = tuple[np.ndarray, np.ndarray]


def _onehot(count: int, _: np.random.RandomState) -> Pair:
    return np.eye(count), np.arange(count)


def _blobs(count: int, random: np.random.RandomState) -> Pair:
    classes = np.arange(count) % 3
    centres = np.array([[0.0, 2.0], [-2.0, -1.5], [2.0, -1.5]])
    return centres[classes] + random.normal(0, 0.8, (count, 2)), classes


_MAKERS: dict[str, Callable[[int, np.random.RandomState], Pair]] = {"onehot": _onehot, "blobs": _blobs}


def make_toy(name: str) -> dict[str, Pair]:
    """A table of every possible input, such as `onehot`, is its own test set."""
    # RandomState, because NumPy promises that its stream never changes.
    random = np.random.RandomState(0)
    sizes = {"train": BUILT_IN[name].train, "test": BUILT_IN[name].test}
    return {part: _MAKERS[name](count, random) for part, count in sizes.items()}
