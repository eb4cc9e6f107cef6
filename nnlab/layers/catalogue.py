"""The layer types that a config may name, and the blocks that nest them. Nothing else can be built."""

from typing import Annotated, Literal

from pydantic import Field

from nnlab.errors import KeyPath
from nnlab.layers import core, normalization, sequence, spatial
from nnlab.layers.base import ActivationField, Block, Layer, Name, Shape, ShapeError, Working, show_shape
from nnlab.settings import NonNegative, typed


class Residual(Block):
    """Adds what its layers make of the input to the input itself."""

    type: Literal["Residual"]
    layers: Annotated[tuple["AnyLayer", ...], Field(min_length=1)]
    shortcut: tuple["AnyLayer", ...] = ()
    """Layers for the other path, where the shape changes."""
    activation: ActivationField = "linear"
    """Applied to the sum."""

    def chains(self) -> dict[KeyPath, tuple[Layer, ...]]:
        return {("layers",): self.layers, ("shortcut",): self.shortcut}

    def join(self, shape: Shape, ends: list[Shape]) -> Working:
        if ends[0] != ends[1]:
            raise ShapeError(
                f"Residual cannot add its layers' {show_shape(ends[0])} to the shortcut's {show_shape(ends[1])}. Keep "
                "the shape (padding: same), or give it a shortcut that makes the same change."
            )
        return Working(ends[0])


class Parallel(Block):
    """Sends the input down each branch, and concatenates the results along the last axis."""

    type: Literal["Parallel"]
    branches: Annotated[tuple[tuple["AnyLayer", ...], ...], Field(min_length=2)]
    """Each is a list of layers; an empty one passes the input on."""

    def chains(self) -> dict[KeyPath, tuple[Layer, ...]]:
        return {("branches", index): branch for index, branch in enumerate(self.branches)}

    def join(self, shape: Shape, ends: list[Shape]) -> Working:
        if len({end[:-1] for end in ends}) > 1:
            raise ShapeError(
                f"Parallel cannot join {' and '.join(map(show_shape, ends))}: only the last size may differ."
            )
        return Working((*ends[0][:-1], sum(end[-1] for end in ends)))


class Output(Block):
    """An auxiliary output: its layers also learn the target, while the input passes on unchanged."""

    type: Literal["Output"]
    name: Name
    layers: Annotated[tuple["AnyLayer", ...], Field(min_length=1)]
    loss_weight: NonNegative = 1.0
    """What its loss counts for, beside the main output's 1."""

    def chains(self) -> dict[KeyPath, tuple[Layer, ...]]:
        return {("layers",): self.layers}

    def join(self, shape: Shape, ends: list[Shape]) -> Working:
        return Working(shape)


LayerTypes = (
    core.Dense
    | core.Flatten
    | core.Reshape
    | core.Dropout
    | core.Rescaling
    | core.Activation
    | core.ReLU
    | core.LeakyReLU
    | core.Softmax
    | spatial.Conv1D
    | spatial.Conv2D
    | spatial.DepthwiseConv2D
    | spatial.SeparableConv2D
    | spatial.Pooling1D
    | spatial.Pooling2D
    | spatial.GlobalPooling
    | spatial.ZeroPadding2D
    | normalization.BatchNormalization
    | normalization.LayerNormalization
    | sequence.Embedding
    | sequence.SimpleRNN
    | sequence.LSTM
    | sequence.GRU
    | core.Input
    | Residual
    | Parallel
    | Output
)

_KERAS_ALIASES = {
    f"{scope}{short}Pool{rank}": f"{scope}{full}Pooling{rank}"
    for scope in ("", "Global")
    for short, full in (("Max", "Max"), ("Avg", "Average"))
    for rank in ("1D", "2D")
}

AnyLayer = Annotated[LayerTypes, Field(discriminator="type"), typed(LayerTypes, "layer type", _KERAS_ALIASES)]
