"""The forward pass over a network's own Keras weights, up to the scores."""

from collections.abc import Sequence
from typing import Any, Literal

from nnlab.engine import rewrites
from nnlab.engine.draws import Draws
from nnlab.engine.framework import keras, ops
from nnlab.engine.kernels import Kernels, Tensor
from nnlab.engine.network import Network
from nnlab.engine.wiring import Wiring, split_activation
from nnlab.layers.catalogue import Output
from nnlab.layers.core import Dense, Dropout
from nnlab.layers.normalization import BatchNormalization
from nnlab.layers.plan import Step
from nnlab.layers.spatial import Conv2D, Convolution
from nnlab.objective import scoring_steps


def _activate(step: Step, x: Tensor) -> Tensor:
    return keras.activations.get(split_activation(step.layer.output_activation)[0])(x)


class Pass(Wiring):
    """One pass of one batch, or of one shard of it.

    `measure` uses the batch's statistics as `train` does, but drops nothing.
    """

    def __init__(
        self, network: Network, kernels: Kernels, mode: Literal["train", "measure", "infer"], draws: Draws | None = None
    ) -> None:
        self._network, self._kernels, self._mode, self._draws = network, kernels, mode, draws
        self.statistics: list[tuple[Any, Tensor, Tensor]] = []
        """Each BatchNormalization layer that was met, with its batch's mean and variance."""
        self.auxiliary_scores: list[tuple[float, Tensor]] = []
        """Each auxiliary output's loss weight and scores."""

    def scores(self, x: Tensor) -> Tensor:
        return self.through(scoring_steps(self._network.plan.steps), x)

    def through(self, steps: Sequence[Step], x: Tensor) -> Tensor:
        """From the network's raw input."""
        if corner := rewrites.used_corner(steps):
            x = x[:, : corner[0], : corner[1]]
        return ops.cast(self.chain(steps, self.scaled(x)), "float32")

    def scaled(self, x: Tensor) -> Tensor:
        x = ops.cast(x, "float32")
        if scaling := self._network.scaling:
            x = x * ops.convert_to_tensor(scaling.scale if len(scaling.scale) > 1 else scaling.scale[0], "float32")
            if any(scaling.offset):
                x = x + ops.convert_to_tensor(scaling.offset, "float32")
        return x

    def chain(self, steps: Sequence[Step], x: Tensor) -> Tensor:
        pending = list(steps)
        while pending:
            step = pending.pop(0)
            pool = pending.pop(0) if rewrites.can_pool_first(step, pending[0] if pending else None) else None
            x = self.layer(step, x, pool) if pool else self.apply(step, x)
        return x

    def add(self, step: Step, ends: list[Tensor]) -> Tensor:
        return _activate(step, ends[0] + ops.cast(ends[1], ends[0].dtype))

    def concatenate(self, step: Step, ends: list[Tensor]) -> Tensor:
        return ops.concatenate([ops.cast(end, ends[0].dtype) for end in ends], axis=-1)

    def select(self, step: Step, features: Sequence[int], x: Tensor) -> Tensor:
        return ops.take(x, list(features), axis=1)

    def sign(self, step: Step, x: Tensor) -> Tensor:
        return ops.sign(x)

    def auxiliary(self, step: Step, settings: Output, x: Tensor) -> None:
        if self._mode != "infer":
            scores = self.chain(scoring_steps(step.branches[0]), x)
            self.auxiliary_scores.append((settings.loss_weight, ops.cast(scores, "float32")))

    def layer(self, step: Step, x: Tensor, pool: Step | None = None) -> Tensor:
        settings, layer = step.layer, self._network.layers[step.path]
        if isinstance(settings, Convolution) and x.shape[0] == 1:
            # On AVX2, oneDNN convolves a lone example with its reference code, 300 times as slowly as a pair.
            return self.layer(step, ops.concatenate([x, x]), pool)[:1]
        if isinstance(settings, Dense | Conv2D):
            x, kernel = ops.cast(x, layer.compute_dtype), ops.cast(layer.kernel, layer.compute_dtype)
            x = (
                self._kernels.convolve(x, kernel, settings.window)
                if isinstance(settings, Conv2D)
                else self._kernels.multiply(x, kernel)
            )
            x = self.layer(pool, x) if pool else x
            x = self._kernels.add_bias(x, ops.cast(layer.bias, layer.compute_dtype)) if settings.use_bias else x
            return _activate(step, x)
        if isinstance(settings, Dropout):
            if self._draws is None or not settings.rate:
                return x
            shape = (1, 1, step.shape[-1]) if settings.type == "SpatialDropout2D" else step.shape
            return x * ops.cast(self._draws.dropout_mask(layer.seed, shape, settings.rate), x.dtype)
        if isinstance(settings, BatchNormalization) and settings.trainable and self._mode != "infer":
            output, mean, variance = self._kernels.normalize_batch(x, layer)
            self.statistics.append((layer, mean, variance))
            return output
        return layer(x, training=self._mode == "train")
