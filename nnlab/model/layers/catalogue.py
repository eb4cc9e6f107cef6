"""The catalogue lists the layer types that a config may name, and the blocks that nest them. No other is built."""

import re
from dataclasses import replace
from functools import cache
from typing import Annotated, ClassVar, Literal, get_args

from pydantic import Field, TypeAdapter

from nnlab.errors import KeyPath
from nnlab.model.backbones.resnet import Architecture, resnet_layers
from nnlab.model.layers import core, noise, normalization, sequence, spatial, upsampling
from nnlab.model.layers.base import (
    ActivationField,
    Block,
    Layer,
    LayerStats,
    Layout,
    Name,
    Shape,
    ShapeError,
    Wrapper,
    show_shape,
)
from nnlab.settings import NonNegative, named, typed


class Residual(Block):
    """Adds what its layers make of the input to the input itself."""

    type: Literal["Residual"]
    layers: Annotated[tuple["AnyLayer", ...], Field(min_length=1)]
    shortcut: tuple["AnyLayer", ...] = ()
    """Layers for the other path, where the shape changes."""
    activation: ActivationField = "linear"
    """Applied to the sum."""

    is_one_unit = True

    def chains(self) -> dict[KeyPath, tuple[Layer, ...]]:
        return {("layers",): self.layers, ("shortcut",): self.shortcut}

    def join(self, shape: Shape, ends: list[Shape]) -> LayerStats:
        if ends[0] != ends[1]:
            raise ShapeError(
                f"Residual cannot add its layers' {show_shape(ends[0])} to the shortcut's {show_shape(ends[1])}. Keep "
                "the shape (padding: same), or give it a shortcut that makes the same change."
            )
        return LayerStats(ends[0])


class Parallel(Block):
    """Sends the input down each branch, and concatenates the results along the last axis."""

    type: Literal["Parallel"]
    branches: Annotated[tuple[tuple["AnyLayer", ...], ...], Field(min_length=1)]
    """Each is a list of layers; an empty one passes the input on."""

    concatenates = True

    def chains(self) -> dict[KeyPath, tuple[Layer, ...]]:
        return {("branches", index): branch for index, branch in enumerate(self.branches)}

    def join(self, shape: Shape, ends: list[Shape]) -> LayerStats:
        if len({end[:-1] for end in ends}) > 1:
            shapes = " and ".join(map(show_shape, ends))
            raise ShapeError(f"Parallel cannot join {shapes}: only the last size may differ.")
        return LayerStats((*ends[0][:-1], sum(end[-1] for end in ends)))


class Output(Block):
    """An auxiliary output: its layers also learn the target, while the input passes on unchanged."""

    type: Literal["Output"]
    name: Name
    layers: Annotated[tuple["AnyLayer", ...], Field(min_length=1)]
    loss_weight: NonNegative = 1.0
    """What its loss counts for, beside the main output's 1."""

    is_auxiliary_output = True

    def chains(self) -> dict[KeyPath, tuple[Layer, ...]]:
        return {("layers",): self.layers}

    def join(self, shape: Shape, ends: list[Shape]) -> LayerStats:
        return LayerStats(shape)


class Pretrained(Block):
    """A published network without its head: photos in, a map of features out."""

    type: Literal["Pretrained"]
    backbone: Annotated[str, Field(min_length=1)]
    """On the Hugging Face hub, such as timm/resnet18.a1_in1k; or a folder with config.json and model.safetensors."""
    revision: Annotated[str, Field(pattern=r"^\w[\w.-]{0,99}$")] | None = None
    """A commit, tag or branch on the hub. Default: the copy already downloaded, else the latest."""
    architecture: Annotated[Architecture, named(Architecture, "architecture")] | None = None
    """Follows from the backbone's name, or from its folder's config.json."""
    mid_features: bool = False
    """Joins the third stage's features, which tell textures apart, to the last stage's, which tell objects."""
    trainable: bool = False
    """True trains all of it from the first step, which is slow; see train.fine_tune."""

    is_pretrained = True

    @property
    def is_frozen(self) -> bool:
        return not self.trainable

    @property
    def known_architecture(self) -> Architecture:
        choices: tuple[Architecture, ...] = get_args(Architecture)
        own_name = re.split(r"[/\\]", self.backbone)[-1].partition(".")[0].casefold()
        found = self.architecture or next((choice for choice in choices if choice == own_name), None)
        if found:
            return found
        raise ShapeError(
            f"{self.backbone} is not a folder, and its name does not tell what to build. nnlab builds timm's "
            f"{', '.join(choices)}: name one, such as timm/resnet18.a1_in1k, or add architecture."
        )

    def chains(self) -> dict[KeyPath, tuple[Layer, ...]]:
        return {("layers",): _backbone_layers(self.known_architecture, self.trainable, self.mid_features)}

    def join(self, shape: Shape, ends: list[Shape]) -> LayerStats:
        return LayerStats(ends[0])

    def check_input(self, shape: Shape) -> None:
        if shape[2:] != (3,):
            raise ShapeError(
                f"Pretrained takes colour images, but gets {show_shape(shape)}. For image files, grey ones too, set "
                "model.input: [224, 224, 3]."
            )


class TimeDistributed(Wrapper):
    """Applies one layer, with the same weights, to every step of a sequence."""

    type: Literal["TimeDistributed"]
    layer: "AnyLayer"

    input_layout: ClassVar[Layout] = "any"
    needs_axes: ClassVar[bool] = True

    @property
    def takes_mask(self) -> bool:  # type: ignore[override]
        return self.layer.takes_mask

    @property
    def output_activation(self) -> str:
        return self.layer.output_activation

    def work_out(self, shape: Shape) -> LayerStats:
        inner = self.layer
        if isinstance(inner, noise.Noise | normalization.Standardizing) or inner.looks_up:
            raise ShapeError(f"{inner.type} treats every step alike already. Use it without TimeDistributed.")
        if (
            isinstance(inner, Block)
            or inner.is_named_input
            or inner.attends
            or inner.is_random
            or inner.has_hand_set_weights
        ):
            raise ShapeError(
                "TimeDistributed takes one plain layer, such as Dense or Conv2D, without dropout or set weights."
            )
        if len(shape) < 2:
            self.require_axes(shape, "steps", "features", advice="Put a RepeatVector or a Reshape before it.")
        one = inner.work_out(shape[1:])
        return replace(one, shape=(shape[0], *one.shape), multiply_adds=shape[0] * one.multiply_adds)


@cache
def _backbone_layers(architecture: Architecture, trainable: bool, mid_features: bool) -> tuple[Layer, ...]:
    return TypeAdapter(tuple[AnyLayer, ...]).validate_python(resnet_layers(architecture, trainable, mid_features))


_Core = core.Dense | core.Flatten | core.Reshape | core.Rescaling | core.Scale
_Activations = core.Activation | core.ReLU | core.LeakyReLU | core.PReLU | core.Softmax
_Convolutions = spatial.Conv1D | spatial.Conv2D | spatial.DepthwiseConv2D | spatial.SeparableConv2D
_Resizing = spatial.Pooling1D | spatial.Pooling2D | spatial.GlobalPooling | spatial.ZeroPadding2D
_Enlarging = upsampling.Conv2DTranspose | upsampling.UpSampling2D
_Noises = noise.Dropout | noise.AlphaDropout | noise.GaussianNoise
_Normalizations = normalization.Normalization | normalization.BatchNormalization | normalization.LayerNormalization
_Sequences = sequence.Embedding | sequence.EmbeddingBag | sequence.SimpleRNN | sequence.LSTM | sequence.GRU
_OverSequences = sequence.Bidirectional | sequence.RepeatVector | sequence.MultiHeadAttention | TimeDistributed
_Structure = core.Input | Residual | Parallel | Output | Pretrained
LayerTypes = (
    _Core
    | _Activations
    | _Convolutions
    | _Resizing
    | _Enlarging
    | _Noises
    | _Normalizations
    | _Sequences
    | _OverSequences
    | _Structure
)

_KERAS_ALIASES = {
    f"{scope}{short}Pool{rank}": f"{scope}{full}Pooling{rank}"
    for scope in ("", "Global")
    for short, full in (("Max", "Max"), ("Avg", "Average"))
    for rank in ("1D", "2D")
}

AnyLayer = Annotated[LayerTypes, Field(discriminator="type"), typed(LayerTypes, "layer type", _KERAS_ALIASES)]
