"""A recipe's optimizer is Keras's own. Muon may also be extended to convolutions."""

from types import SimpleNamespace
from typing import Any

import keras
from keras import ops

from nnlab.backend.network import keras_object
from nnlab.backend.step.kernels import Tensor
from nnlab.config.recipe import GradientOptimizers, Muon


class _MuonForConvolutions(keras.optimizers.Muon):  # type: ignore[misc]
    def _should_use_adamw(self, variable: Any) -> bool:
        as_matrix = SimpleNamespace(shape=variable.shape[-2:], path=variable.path)
        return bool(super()._should_use_adamw(as_matrix if variable.name == "kernel" else variable))

    def zeropower_via_newtonschulz5(self, x: Tensor, steps: int) -> Tensor:
        return ops.reshape(super().zeropower_via_newtonschulz5(ops.reshape(x, (-1, x.shape[-1])), steps), x.shape)

    def lr_adjust(self, x: Tensor) -> Tensor:
        return ops.reshape(super().lr_adjust(ops.reshape(x, (-1, x.shape[-1]))), x.shape)


def keras_optimizer(settings: GradientOptimizers) -> Any:
    if not isinstance(settings, Muon):
        return keras_object(keras.optimizers, settings)
    arguments = settings.model_dump(exclude={"type", "convolutions"})
    # Keras searches each weight's path for these, so a name alone would also match longer ones.
    arguments["exclude_layers"] = [f"(^|/){name}/" for name in settings.exclude_layers]
    return (_MuonForConvolutions if settings.convolutions else keras.optimizers.Muon)(**arguments)
