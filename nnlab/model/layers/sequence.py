"""These layers take sequences: a lookup table for tokens, and the recurrent layers."""

import math
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from nnlab.model.layers.base import Layer, LayerStats, Layout, ReceptiveField, Shape, ShapeError, Wrapper, show_shape
from nnlab.model.layers.weights import Initializer, Regularizer, Weighted, WithKernel
from nnlab.settings import Fraction, Size, named, typed

_Activation = Literal["tanh", "relu", "sigmoid", "linear"]
_MergeMode = Literal["concat", "sum", "mul", "ave"]
SEQUENCE_ADVICE = "Put an Embedding or a Reshape before it."


class Lookup(Weighted):
    """Such a layer keeps a table with a learnt vector in each row, and its input says which rows to take."""

    input_dim: Size
    """How many rows the table has: one for each token or, in an EmbeddingBag, for each n-gram or other feature."""
    output_dim: Size
    embeddings_initializer: Initializer = None
    embeddings_regularizer: Regularizer = None

    takes_unscaled_input = True
    input_layout: ClassVar[Layout] = "any"


class Embedding(Lookup):
    """A learnt vector for each of `input_dim` tokens, which are numbered from 0."""

    type: Literal["Embedding"]
    mask_zero: bool = False
    """Token 0 is padding, which recurrent layers and averages pass over. For text it is on unless you set it."""

    @property
    def vocabulary_size(self) -> int:
        return self.input_dim

    @property
    def makes_mask(self) -> bool:
        return self.mask_zero

    def widen(self, field: ReceptiveField) -> ReceptiveField:
        return field

    def with_padding_masked(self) -> Layer:
        return self if "mask_zero" in self.model_fields_set else self.model_copy(update={"mask_zero": True})

    def work_out(self, shape: Shape) -> LayerStats:
        return LayerStats((*shape, self.output_dim), f"{self.input_dim}·{self.output_dim}")


class EmbeddingBag(Lookup):
    """A Dense layer without a bias, for text's weighted n-grams. It takes only those that an example has."""

    type: Literal["EmbeddingBag"]

    width_setting = "output_dim"

    @property
    def sparse_features(self) -> int:
        return self.input_dim

    def work_out(self, shape: Shape) -> LayerStats:
        if shape[1:] != (2,):
            raise ShapeError(f"EmbeddingBag takes pairs of a number and a weight, but gets {show_shape(shape)}.")
        return LayerStats((self.output_dim,), f"{self.input_dim}·{self.output_dim}", shape[0] * self.output_dim)


class Recurrent(WithKernel):
    """Each gate is a Dense layer over the step's input and the previous state."""

    units: Size
    activation: Annotated[_Activation, named(_Activation, "recurrent activation")] = "tanh"
    return_sequences: bool = False
    """Gives the state after every step, not only the last."""
    recurrent_initializer: Initializer = None
    recurrent_regularizer: Regularizer = None
    dropout: Fraction = 0.0
    recurrent_dropout: Fraction = 0.0

    width_setting = "units"
    input_layout: ClassVar[Layout] = "sequence"
    needs_axes: ClassVar[bool] = False
    reads_steps = True
    takes_mask = True  # In Keras 3.16 a recurrent layer does not hand the mask on.

    @property
    def is_random(self) -> bool:
        return bool(self.dropout or self.recurrent_dropout)

    @property
    def mixes_examples(self) -> bool:
        # Keras draws these masks itself, for whatever batch it is given.
        return self.is_random

    def gated(self, shape: Shape, gates: int, biases: int = 1) -> LayerStats:
        self.require_axes(shape, "steps", "features", advice=SEQUENCE_ADVICE)
        bias = self.plus_bias(self.units if biases == 1 else f"{biases}·{self.units}")
        gate = f"{shape[1]}·{self.units} + {self.units}·{self.units}{bias}"
        multiply_adds = math.prod((shape[0], gates, self.units, shape[1] + self.units))
        output = (shape[0], self.units) if self.return_sequences else (self.units,)
        return LayerStats(output, gate if gates == 1 else f"{gates}·({gate})", multiply_adds)


class SimpleRNN(Recurrent):
    """One Dense layer, applied at every step."""

    type: Literal["SimpleRNN"]

    def work_out(self, shape: Shape) -> LayerStats:
        return self.gated(shape, gates=1)


class _WithCudnnKernel(Recurrent):
    """On a GPU, Keras would run this layer as a cuDNN operation, which XLA cannot compile."""

    def keras_arguments(self) -> dict[str, Any]:
        return super().keras_arguments() | {"use_cudnn": False}


class LSTM(_WithCudnnKernel):
    """Four gates: input, forget, candidate and output."""

    type: Literal["LSTM"]

    def work_out(self, shape: Shape) -> LayerStats:
        return self.gated(shape, gates=4)


class GRU(_WithCudnnKernel):
    """Three gates: update, reset and candidate."""

    type: Literal["GRU"]
    reset_after: bool = True
    """Keras's default gives each gate two biases; the textbook's GRU (false) has one."""

    def work_out(self, shape: Shape) -> LayerStats:
        return self.gated(shape, gates=3, biases=2 if self.reset_after else 1)


_RecurrentTypes = SimpleRNN | LSTM | GRU


class Bidirectional(Wrapper):
    """Runs one copy of a recurrent layer forwards and another backwards, and joins what they give."""

    type: Literal["Bidirectional"]
    layer: Annotated[_RecurrentTypes, Field(discriminator="type"), typed(_RecurrentTypes, "recurrent layer")]
    merge_mode: Annotated[_MergeMode, named(_MergeMode, "merge_mode")] = "concat"

    input_layout: ClassVar[Layout] = "sequence"
    needs_axes: ClassVar[bool] = False
    takes_mask = reads_steps = True

    def work_out(self, shape: Shape) -> LayerStats:
        one = self.layer.work_out(shape)
        width = self.layer.units * (2 if self.merge_mode == "concat" else 1)
        formula = f"2·({one.formula})" if isinstance(self.layer, SimpleRNN) else f"2·{one.formula}"
        return LayerStats((*one.shape[:-1], width), formula, 2 * one.multiply_adds)


class RepeatVector(Layer):
    """Makes a sequence of n steps that are all the same vector."""

    type: Literal["RepeatVector"]
    n: Size

    def work_out(self, shape: Shape) -> LayerStats:
        self.require_axes(shape, "features", advice="Let the layer before it give one vector.")
        return LayerStats((self.n, *shape))


class MultiHeadAttention(WithKernel):
    """Self-attention: each step takes a weighted mean of all the steps, once for each head."""

    type: Literal["MultiHeadAttention"]
    num_heads: Size
    key_dim: Size
    """The size of each head's queries and keys. It is not divided among the heads."""
    value_dim: Size | None = None
    """Default: key_dim."""
    dropout: Fraction = 0.0
    use_causal_mask: bool = False
    """A step then sees no later step."""

    input_layout: ClassVar[Layout] = "sequence"
    attends = takes_mask = keeps_mask = True
    width_setting = "key_dim"

    @property
    def is_random(self) -> bool:
        return self.dropout > 0

    @property
    def mixes_examples(self) -> bool:
        # Keras draws this mask itself, for whatever batch it is given.
        return self.is_random

    @property
    def runs_on_jax(self) -> bool:
        return self.value_dim in (None, self.key_dim)

    def call_arguments(self) -> dict[str, Any]:
        return {"use_causal_mask": self.use_causal_mask}

    def widen(self, field: ReceptiveField) -> None:
        return None

    def work_out(self, shape: Shape) -> LayerStats:
        self.require_axes(shape, "steps", "features", advice=SEQUENCE_ADVICE)
        (steps, width), heads, value_dim = shape, self.num_heads, self.value_dim or self.key_dim
        key, value = (
            f"{width}·{heads}·{size}{self.plus_bias(f'{heads}·{size}')}" for size in (self.key_dim, value_dim)
        )
        inputs = f"3·({key})" if key == value else f"2·({key}) + ({value})"
        formula = f"{inputs} + ({heads}·{value_dim}·{width}{self.plus_bias(width)})"
        return LayerStats(shape, formula, steps * heads * (self.key_dim + value_dim) * (2 * width + steps))
