"""Follows what a script does to the arrays of `keras.datasets`, to learn their shape and the scale of their pixels."""

import ast
import math
from dataclasses import dataclass, replace
from typing import Any

from nnlab.data.builtin.catalogue import BUILT_IN
from nnlab.teaching.keras_in.values import as_list, is_number

DATASETS = ("mnist", "fashion_mnist")


@dataclass(frozen=True)
class Array:
    source: str
    is_images: bool
    shape: tuple[int, ...] | None
    """The first size is the number of examples. It is None after a change that cannot be followed."""
    scale: float | None = 1.0
    """The values are this multiple of the published ones, or None if they were changed in another way."""

    @property
    def changed(self) -> "Array":
        return replace(self, shape=None, scale=None)

    def reshaped(self, sizes: list[Any]) -> "Array":
        sizes = as_list(sizes[0]) if len(sizes) == 1 else sizes
        if not self.shape or not all(isinstance(size, int) and size for size in sizes):
            return replace(self, shape=None)
        rest = math.prod(self.shape) // abs(math.prod(sizes))
        return replace(self, shape=tuple(rest if size == -1 else size for size in sizes))

    def call(self, function: str, arguments: list[Any]) -> "Array | None":
        """Returns the result of a method, or of a function of NumPy's or Keras's that takes the array first."""
        if function in ("astype", "copy", "array", "asarray", "cast"):
            return self
        if function == "reshape":
            return self.reshaped(arguments)
        if function == "expand_dims" and self.shape and arguments in ([-1], [len(self.shape)]):
            return replace(self, shape=(*self.shape, 1))
        if function == "to_categorical" and self.shape:
            return replace(self, shape=(self.shape[0], len(BUILT_IN[self.source].names)))
        return self.changed if function in ("normalize", "clip", "pad") else None

    def indexed(self, key: Any) -> "Array":
        if self.shape and isinstance(key, slice):
            return replace(self, shape=(len(range(self.shape[0])[key]), *self.shape[1:]))
        if self.shape and isinstance(key, int):
            return replace(self, shape=self.shape[1:])
        return self.call("expand_dims", [-1]) or self.changed if key == (..., None) else self.changed

    def combined(self, operator: ast.operator, other: Any) -> "Array":
        if self.scale and is_number(other) and other and isinstance(operator, ast.Div | ast.Mult):
            return replace(self, scale=self.scale / other if isinstance(operator, ast.Div) else self.scale * other)
        return replace(self, scale=None)


def load_data(source: str) -> tuple[tuple[Array, Array], ...]:
    facts = BUILT_IN[source]
    return tuple(
        (Array(source, True, (count, *facts.shape[:2])), Array(source, False, (count,)))
        for count in (facts.train, facts.test)
    )
