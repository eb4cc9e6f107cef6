"""Wiring leads values through a plan's blocks. The Keras model, the training pass and the ONNX copy share it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from nnlab.model.ensemble import Average
from nnlab.model.layers.base import STEP_ACTIVATIONS
from nnlab.model.layers.catalogue import Output, Parallel, Pretrained, Residual
from nnlab.model.layers.core import Input
from nnlab.model.plan import Node


def split_activation(name: str) -> tuple[str, bool]:
    """Keras has no step activations, so each is one that it has, followed by a sign."""
    return ({"heaviside": "relu", "sign": "linear"}[name], True) if name in STEP_ACTIVATIONS else (name, False)


class Wiring(ABC):
    @abstractmethod
    def layer(self, node: Node, x: Any) -> Any: ...

    @abstractmethod
    def add(self, node: Node, ends: list[Any]) -> Any:
        """Adds the ends of the branches, and applies the block's activation."""

    @abstractmethod
    def concatenate(self, node: Node, ends: list[Any]) -> Any: ...

    @abstractmethod
    def average(self, node: Node, ends: list[Any]) -> Any: ...

    @abstractmethod
    def select(self, node: Node, features: Sequence[int], x: Any) -> Any: ...

    @abstractmethod
    def sign(self, node: Node, x: Any) -> Any: ...

    @abstractmethod
    def auxiliary(self, node: Node, settings: Output, x: Any) -> None: ...

    def chain(self, nodes: Sequence[Node], x: Any) -> Any:
        for node in nodes:
            x = self.apply(node, x)
        return x

    def apply(self, node: Node, x: Any) -> Any:
        settings = node.layer
        if isinstance(settings, Output):
            self.auxiliary(node, settings, x)
        elif isinstance(settings, Input):
            x = self.select(node, settings.positions(node.input_shape), x)
        elif isinstance(settings, Pretrained):
            x = self.chain(node.branches[0], x)
        elif isinstance(settings, Residual | Parallel):
            join = self.add if isinstance(settings, Residual) else self.concatenate
            x = join(node, [self.chain(branch, x) for branch in node.branches])
        elif isinstance(settings, Average):
            x = self.average(node, [self.chain(branch, x) for branch in node.branches])
        else:
            x = self.layer(node, x)
        return self.sign(node, x) if settings.output_activation in STEP_ACTIVATIONS else x
