"""The forward pass runs on a network's own Keras weights, and ends at the logits."""

from collections.abc import Sequence
from typing import Any, Literal

import keras
from keras import ops

from nnlab.backend.network import Network, masks_dropped_quietly
from nnlab.backend.step.kernels import PlainKernels, Tensor
from nnlab.backend.step.layers import attention, disturbed, is_plain_lstm
from nnlab.backend.step.random_stream import RandomStream
from nnlab.model import rewrites
from nnlab.model.layers.catalogue import Output, TimeDistributed
from nnlab.model.layers.core import Dense, Scale
from nnlab.model.layers.noise import Noise
from nnlab.model.layers.normalization import BatchNormalization
from nnlab.model.layers.sequence import Bidirectional, EmbeddingBag, MultiHeadAttention
from nnlab.model.layers.spatial import Conv2D, Convolution
from nnlab.model.plan import Node, logit_nodes
from nnlab.model.wiring import Wiring, split_activation


def _activate(node: Node, x: Tensor) -> Tensor:
    return keras.activations.get(split_activation(node.layer.output_activation)[0])(x)


class Pass(Wiring):
    """A pass takes one batch, or one shard. The mode `measure` uses batch statistics like `train`, but no dropout."""

    def __init__(
        self,
        network: Network,
        kernels: PlainKernels,
        mode: Literal["train", "measure", "infer"],
        stream: RandomStream | None = None,
    ) -> None:
        self._network, self._kernels, self._mode, self._stream = network, kernels, mode, stream
        self.statistics: list[tuple[Any, Tensor, Tensor]] = []
        """This lists each BatchNormalization layer that was met, with its batch's mean and variance."""
        self.auxiliary_logits: list[tuple[float, Tensor]] = []
        """This lists each auxiliary output's loss weight and logits."""

    def logits(self, x: Tensor) -> Tensor:
        return self.through(logit_nodes(self._network.plan.nodes), x)

    def through(self, nodes: Sequence[Node], x: Tensor) -> Tensor:
        """Takes the network's raw input through these nodes."""
        if corner := rewrites.used_corner(nodes):
            x = x[:, : corner[0], : corner[1]]
        return ops.cast(self.chain(nodes, self.scaled(x)), "float32")

    def scaled(self, x: Tensor) -> Tensor:
        x = ops.cast(x, "float32")
        if scaling := self._network.scaling:
            x = x * ops.convert_to_tensor(scaling.scale if len(scaling.scale) > 1 else scaling.scale[0], "float32")
            if any(scaling.offset):
                x = x + ops.convert_to_tensor(scaling.offset, "float32")
        return x

    def chain(self, nodes: Sequence[Node], x: Tensor) -> Tensor:
        pending = list(nodes)
        while pending:
            node = pending.pop(0)
            pool = pending.pop(0) if rewrites.can_pool_first(node, pending[0] if pending else None) else None
            with masks_dropped_quietly():
                x = self.layer(node, x, pool) if pool else self.apply(node, x)
        return x

    def mask_of(self, tokens: Tensor) -> Tensor:
        return ops.not_equal(tokens, 0)

    def add(self, node: Node, ends: list[Tensor]) -> Tensor:
        return _activate(node, ends[0] + ops.cast(ends[1], ends[0].dtype))

    def concatenate(self, node: Node, ends: list[Tensor]) -> Tensor:
        return ops.concatenate([ops.cast(end, ends[0].dtype) for end in ends], axis=-1)

    def average(self, node: Node, ends: list[Tensor]) -> Tensor:
        return ops.mean(ops.stack(ends), axis=0)

    def select(self, node: Node, features: Sequence[int], x: Tensor) -> Tensor:
        return ops.take(x, list(features), axis=1)

    def sign(self, node: Node, x: Tensor) -> Tensor:
        return ops.sign(x)

    def auxiliary(self, node: Node, settings: Output, x: Tensor) -> None:
        if self._mode != "infer":
            logits = self.chain(logit_nodes(node.branches[0]), x)
            self.auxiliary_logits.append((settings.loss_weight, ops.cast(logits, "float32")))

    def layer(self, node: Node, x: Tensor, pool: Node | None = None) -> Tensor:
        settings, layer = node.layer, self._network.layers[node.path]
        if isinstance(settings, Convolution) and x.shape[0] == 1:
            # On AVX2, oneDNN convolves a lone example with its reference code, 300 times as slowly as a pair.
            return self.layer(node, ops.concatenate([x, x]), pool)[:1]
        if isinstance(settings, Dense | Conv2D):
            x, kernel = ops.cast(x, layer.compute_dtype), ops.cast(layer.kernel, layer.compute_dtype)
            if isinstance(settings, Conv2D):
                x = self._kernels.convolve(x, kernel, settings.window)
            else:
                x = self._kernels.multiply(x, kernel)
            x = self.layer(pool, x) if pool else x
            x = self._kernels.add_bias(x, ops.cast(layer.bias, layer.compute_dtype)) if settings.use_bias else x
            return _activate(node, x)
        if isinstance(settings, EmbeddingBag):
            return self._kernels.sum_rows(layer.weights[0], x)
        if isinstance(settings, Scale):  # An einsum is several times slower.
            return ops.cast(x, layer.compute_dtype) * ops.cast(layer.kernel, layer.compute_dtype)
        if isinstance(settings, Noise):
            return (
                x
                if self._stream is None or not settings.is_random
                else disturbed(x, node, layer.seed, self._stream, self._kernels)
            )
        if is_plain_lstm(settings):
            return self._kernels.lstm(x, layer, self.mask)
        if isinstance(settings, Bidirectional) and is_plain_lstm(settings.layer) and settings.merge_mode == "concat":
            ahead, back = (self._kernels.lstm(x, own, self.mask) for own in (layer.forward_layer, layer.backward_layer))
            return ops.concatenate([ahead, ops.flip(back, 1) if settings.layer.return_sequences else back], axis=-1)
        if isinstance(settings, MultiHeadAttention) and not settings.is_random:
            return attention(x, layer, settings, self.mask, self._kernels)
        if isinstance(settings, MultiHeadAttention):
            masks = {"query_mask": self.mask, "value_mask": self.mask}
            return layer(x, x, training=self._mode == "train", **masks, **settings.call_arguments())
        if isinstance(settings, TimeDistributed) and not (settings.takes_mask and self.mask is not None):
            # Keras calls the layer once for each step. All the steps as one batch give the same.
            return ops.reshape(layer.layer(ops.reshape(x, (-1, *node.input_shape[1:]))), (-1, *node.shape))
        if isinstance(settings, BatchNormalization) and settings.trainable and self._mode != "infer":
            kernels = self._kernels
            output, mean, variance = (
                kernels.normalize_batch(x, layer)
                if self.mask is None
                else kernels.normalize_unmasked(x, layer, self.mask)
            )
            self.statistics.append((layer, mean, variance))
            return output
        masked = {"mask": self.mask} if settings.takes_mask and self.mask is not None else {}
        return layer(x, training=self._mode == "train", **masked)
