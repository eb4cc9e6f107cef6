"""The built-in sets are described here without loading them, so that `summary` needs no data files."""

from dataclasses import dataclass

from nnlab.config.sections import Task
from nnlab.model.layers.base import Shape


@dataclass(frozen=True)
class BuiltIn:
    shape: Shape
    task: Task
    names: tuple[str, ...]
    train: int
    test: int
    is_toy: bool = True

    @property
    def is_complete(self) -> bool:
        """A truth table holds every possible example, so a score on it is exact."""
        return self.test <= 10


_DIGITS = tuple("0123456789")
_CLOTHES = ("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot")
_IMAGE = (28, 28, 1)

BUILT_IN = {
    "mnist": BuiltIn(_IMAGE, "classification", _DIGITS, 60_000, 10_000, is_toy=False),
    "fashion_mnist": BuiltIn(_IMAGE, "classification", _CLOTHES, 60_000, 10_000, is_toy=False),
    "mnist_sample": BuiltIn(_IMAGE, "classification", _DIGITS, 4_000, 1_000, is_toy=False),
    "fashion_mnist_sample": BuiltIn(_IMAGE, "classification", _CLOTHES, 4_000, 800, is_toy=False),
    "onehot": BuiltIn((10,), "classification", _DIGITS, 10, 10),
    "blobs": BuiltIn((2,), "classification", ("a", "b", "c"), 300, 300),
    "line": BuiltIn((1,), "regression", ("y",), 200, 200),
    "curves": BuiltIn((8,), "regression", ("wave", "bowl"), 2_000, 500),
    "regions": BuiltIn((2,), "multilabel", ("right", "upper", "inner"), 1_000, 500),
    "tokens": BuiltIn((12,), "classification", ("1 first", "2 first"), 1_000, 500),
    "not": BuiltIn((1,), "classification", ("0", "1"), 2, 2),
} | {gate: BuiltIn((2,), "classification", ("0", "1"), 4, 4) for gate in ("and", "or", "xor", "xnor")}
