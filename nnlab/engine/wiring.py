"""How values flow through a plan's blocks. The Keras model, the training pass and the ONNX copy share it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from nnlab.layers.base import STEP_ACTIVATIONS
from nnlab.layers.catalogue import Output, Parallel, Pretrained, Residual
from nnlab.layers.core import Input
from nnlab.layers.plan import Step


def split_activation(name: str) -> tuple[str, bool]:
    """Keras has no step activations, so each is one that it has, followed by a sign."""
    return ({"heaviside": "relu", "sign": "linear"}[name], True) if name in STEP_ACTIVATIONS else (name, False)


class Wiring(ABC):
    @abstractmethod
    def layer(self, step: Step, x: Any) -> Any: ...

    @abstractmethod
    def add(self, step: Step, ends: list[Any]) -> Any:
        """With the block's activation."""

    @abstractmethod
    def concatenate(self, step: Step, ends: list[Any]) -> Any: ...

    @abstractmethod
    def select(self, step: Step, features: Sequence[int], x: Any) -> Any: ...

    @abstractmethod
    def sign(self, step: Step, x: Any) -> Any: ...

    @abstractmethod
    def auxiliary(self, step: Step, settings: Output, x: Any) -> None: ...

    def chain(self, steps: Sequence[Step], x: Any) -> Any:
        for step in steps:
            x = self.apply(step, x)
        return x

    def apply(self, step: Step, x: Any) -> Any:
        settings = step.layer
        if isinstance(settings, Output):
            self.auxiliary(step, settings, x)
        elif isinstance(settings, Input):
            x = self.select(step, settings.features, x)
        elif isinstance(settings, Pretrained):
            x = self.chain(step.branches[0], x)
        elif isinstance(settings, Residual | Parallel):
            join = self.add if isinstance(settings, Residual) else self.concatenate
            x = join(step, [self.chain(branch, x) for branch in step.branches])
        else:
            x = self.layer(step, x)
        return self.sign(step, x) if settings.output_activation in STEP_ACTIVATIONS else x
