"""Initializers say how a layer's weights start, and regularizers keep them small."""

from typing import Annotated, Any, Literal

from pydantic import Field

from nnlab.model.layers.base import Layer
from nnlab.settings import NonNegative, Number, Positive, Settings, typed


class PlainInitializer(Settings):
    type: Literal[
        "GlorotUniform", "GlorotNormal", "HeUniform", "HeNormal", "LecunUniform", "LecunNormal", "Zeros", "Ones"
    ]  # fmt: skip


class Normal(Settings):
    type: Literal["RandomNormal", "TruncatedNormal"]
    mean: Number = 0.0
    stddev: NonNegative = 0.05


class RandomUniform(Settings):
    type: Literal["RandomUniform"]
    minval: Number = -0.05
    maxval: Number = 0.05


class Constant(Settings):
    type: Literal["Constant"]
    value: Number = 0.0


class Orthogonal(Settings):
    type: Literal["Orthogonal"]
    gain: Number = 1.0


class VarianceScaling(Settings):
    type: Literal["VarianceScaling"]
    scale: Positive = 1.0
    mode: Literal["fan_in", "fan_out", "fan_avg"] = "fan_in"
    distribution: Literal["truncated_normal", "untruncated_normal", "uniform"] = "truncated_normal"


class L1(Settings):
    type: Literal["L1"]
    l1: NonNegative = 0.01


class L2(Settings):
    type: Literal["L2"]
    l2: NonNegative = 0.01


class L1L2(Settings):
    type: Literal["L1L2"]
    l1: NonNegative = 0.0
    l2: NonNegative = 0.0


_ForVectors = PlainInitializer | Normal | RandomUniform | Constant | VarianceScaling
_ForMatrices = _ForVectors | Orthogonal
_Regularizers = L1 | L2 | L1L2
_ALIASES = {"uniform": "RandomUniform", "normal": "RandomNormal", "xavier": "GlorotUniform"}

# None leaves the choice to Keras.
Initializer = Annotated[_ForMatrices, Field(discriminator="type"), typed(_ForMatrices, "initializer", _ALIASES)] | None
VectorInitializer = (
    Annotated[_ForVectors, Field(discriminator="type"), typed(_ForVectors, "bias initializer", _ALIASES)] | None
)
Regularizer = Annotated[_Regularizers, Field(discriminator="type"), typed(_Regularizers, "regularizer")] | None


class Weighted(Layer):
    trainable: bool = True
    """False freezes the layer's weights."""

    @property
    def is_frozen(self) -> bool:
        return not self.trainable

    def with_trainable(self, trainable: bool) -> Layer:
        return self.model_copy(update={"trainable": trainable})

    def keras_arguments(self) -> dict[str, Any]:
        return {key: value for key, value in super().keras_arguments().items() if value is not None}


class Biased(Weighted):
    use_bias: bool = True
    bias_initializer: VectorInitializer = None
    bias_regularizer: Regularizer = None

    def plus_bias(self, count: int | str) -> str:
        return f" + {count}" if self.use_bias else ""


class WithKernel(Biased):
    kernel_initializer: Initializer = None
    kernel_regularizer: Regularizer = None
