"""A few operations take a network's logits on to its outputs. Arrays and ONNX graphs each supply them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol


class Operations(Protocol):
    def activate(self, x: Any, name: str) -> Any: ...

    def rescale(self, x: Any, scale: Sequence[float], offset: Sequence[float]) -> Any: ...

    def with_complement(self, x: Any) -> Any:
        """Puts the column 1 − x before the column x."""


@dataclass(frozen=True)
class ArrayOperations:
    ops: Any
    """This is the module `keras.ops`, or its counterpart in NumPy."""

    def activate(self, x: Any, name: str) -> Any:
        return x if name == "linear" else getattr(self.ops, name)(x)

    def rescale(self, x: Any, scale: Sequence[float], offset: Sequence[float]) -> Any:
        return x * scale + offset

    def with_complement(self, x: Any) -> Any:
        return self.ops.concatenate([1 - x, x], axis=1)
