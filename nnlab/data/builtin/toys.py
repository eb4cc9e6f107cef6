"""The toy sets are small and generated from a seed, so they need no files."""

from collections.abc import Callable
from itertools import product

import numpy as np

from nnlab.data.builtin.catalogue import BUILT_IN

Pair = tuple[np.ndarray, np.ndarray]


def _onehot(count: int, _: np.random.RandomState) -> Pair:
    return np.eye(count), np.arange(count)


def _blobs(count: int, random: np.random.RandomState) -> Pair:
    classes = np.arange(count) % 3
    centres = np.array([[0.0, 2.0], [-2.0, -1.5], [2.0, -1.5]])
    return centres[classes] + random.normal(0, 0.8, (count, 2)), classes


def _line(count: int, random: np.random.RandomState) -> Pair:
    x = random.uniform(-2, 2, (count, 1))
    return x, 3 * x - 1 + random.normal(0, 0.3, (count, 1))


def _curves(count: int, random: np.random.RandomState) -> Pair:
    """Each target is part linear and part not, which suits a wide path beside a deep one."""
    x = random.normal(size=(count, 8))
    wave = x[:, 0] - 0.5 * x[:, 1] + np.sin(2 * x[:, 5])
    bowl = 0.5 * x[:, 2] + 0.5 * x[:, 6] ** 2 + 0.5 * x[:, 3] * x[:, 7]
    return x, np.column_stack([wave, bowl]) + random.normal(0, 0.1, (count, 2))


def _regions(count: int, random: np.random.RandomState) -> Pair:
    x = random.uniform(-2, 2, (count, 2))
    return x, np.column_stack([x[:, 0] > 0, x[:, 1] > 0, np.hypot(*x.T) < 1.3]).astype(float)


def _tokens(count: int, random: np.random.RandomState) -> Pair:
    """Tokens 1 and 2 each appear once among others. Only their order tells the class."""
    x = random.randint(3, 10, (count, 12))
    places = random.rand(count, 12).argsort(axis=1)[:, :2]
    np.put_along_axis(x, places, np.array([[1, 2]]), axis=1)
    return x, places[:, 0] > places[:, 1]


def _gate(*outputs: int) -> Callable[[int, np.random.RandomState], Pair]:
    return lambda count, _: (np.array(list(product((0, 1), repeat=count // 2))), np.array(outputs))


_MAKERS: dict[str, Callable[[int, np.random.RandomState], Pair]]
_MAKERS = {"onehot": _onehot, "blobs": _blobs, "line": _line, "curves": _curves, "regions": _regions, "tokens": _tokens}
_MAKERS |= {"not": _gate(1, 0), "and": _gate(0, 0, 0, 1), "or": _gate(0, 1, 1, 1)}
_MAKERS |= {"xor": _gate(0, 1, 1, 0), "xnor": _gate(1, 0, 0, 1)}


def make_toy(name: str) -> dict[str, Pair]:
    """A table of every possible input, such as `onehot`, is its own test set."""
    # RandomState, because NumPy promises that its stream never changes.
    random = np.random.RandomState(0)
    sizes = {"train": BUILT_IN[name].train, "test": BUILT_IN[name].test}
    return {split: _MAKERS[name](count, random) for split, count in sizes.items()}
