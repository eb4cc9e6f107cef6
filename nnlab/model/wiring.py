"""Wiring leads values through a plan's blocks. The Keras model, the training pass and the ONNX copy share it."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import reduce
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
    mask: Any = None
    """This marks the steps of the value at hand that are not padding, once an Embedding has masked some."""

    @abstractmethod
    def mask_of(self, tokens: Any) -> Any: ...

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

    def either_mask(self, masks: list[Any]) -> Any:
        return reduce(operator.or_, masks)

    def _ends(self, node: Node, x: Any) -> list[Any]:
        """As in Keras, a step of the joined value is masked only if every branch masks it."""
        before, ends, masks = self.mask, [], []
        for branch in node.branches:
            self.mask = before
            ends.append(self.chain(branch, x))
            masks.append(self.mask)
        self.mask = None if any(mask is None for mask in masks) else self.either_mask(masks)
        return ends

    def apply(self, node: Node, x: Any) -> Any:
        settings = node.layer
        if isinstance(settings, Output):
            mask = self.mask
            self.auxiliary(node, settings, x)
            self.mask = mask
        elif isinstance(settings, Input):
            x = self.select(node, settings.positions(node.input_shape), x)
        elif isinstance(settings, Pretrained):
            x = self.chain(node.branches[0], x)
        elif isinstance(settings, Residual | Parallel):
            join = self.add if isinstance(settings, Residual) else self.concatenate
            x = join(node, self._ends(node, x))
        elif isinstance(settings, Average):
            x = self.average(node, self._ends(node, x))
        else:
            mask = self.mask_of(x) if settings.makes_mask else self.mask if settings.keeps_mask else None
            x, self.mask = self.layer(node, x), mask
        return self.sign(node, x) if settings.output_activation in STEP_ACTIVATIONS else x
