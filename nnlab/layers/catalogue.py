"""The layer types that a config may name. Nothing else can be built."""

from typing import Annotated

from pydantic import Field

from nnlab.layers import core, normalization, spatial
from nnlab.settings import typed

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
)

_KERAS_ALIASES = {
    f"{scope}{short}Pool{rank}": f"{scope}{full}Pooling{rank}"
    for scope in ("", "Global")
    for short, full in (("Max", "Max"), ("Avg", "Average"))
    for rank in ("1D", "2D")
}

AnyLayer = Annotated[LayerTypes, Field(discriminator="type"), typed(LayerTypes, "layer type", _KERAS_ALIASES)]
