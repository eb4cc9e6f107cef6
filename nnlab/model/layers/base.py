"""Every layer type builds on the classes and field types here."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import Field

from nnlab.errors import KeyPath
from nnlab.model.layers.arithmetic import calculate
from nnlab.model.layers.expect import Expect, ExpectField
from nnlab.settings import Settings, named

Shape = tuple[int, ...]
Name = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,63}$")]

ActivationName = Literal[
    "linear", "relu", "sigmoid", "tanh", "softmax", "softplus", "softsign", "elu", "selu", "gelu", "silu",
    "leaky_relu", "relu6", "heaviside", "sign",
]  # fmt: skip
_ACTIVATION_ALIASES = {"none": "linear", "swish": "silu", "step": "heaviside"}
ActivationField = Annotated[ActivationName, named(ActivationName, "activation", _ACTIVATION_ALIASES)]
STEP_ACTIVATIONS = ("heaviside", "sign")
LOGIT_ACTIVATIONS = ("softmax", "sigmoid", *STEP_ACTIVATIONS)
Layout = Literal["image", "sequence", "vector", "any"]


class ShapeError(Exception):
    """A layer cannot take the shape that it is given."""


class ReceptiveField(NamedTuple):
    """One output sees this much of the input along each axis, and its neighbour sees the part one jump further."""

    size: Shape
    jump: Shape


@dataclass(frozen=True)
class LayerStats:
    """These are the results of a layer's arithmetic for one input shape."""

    shape: Shape
    formula: str = "0"
    multiply_adds: int = 0
    statistics: int = 0
    """This many of the parameters are measured rather than learnt."""
    size_formula: str = ""
    """This works out the output's height and width, or its steps, where the layer may change them."""

    @property
    def params(self) -> int:
        # The count is the value of the formula shown, so that the two cannot drift apart.
        return calculate(self.formula)


class Layer(Settings):
    """A layer declares its traits here, so that no other module has to know its type."""

    type: str
    name: Name | None = None
    """A name for the Keras layer."""
    expect: ExpectField = Expect.model_construct()

    is_pointwise: ClassVar[bool] = False
    """Each output depends only on the input at the same place."""
    is_activation: ClassVar[bool] = False
    can_activate_logits: ClassVar[bool] = False
    """As the last layer, its activation can be taken off to leave the logits."""
    is_pretrained: ClassVar[bool] = False
    is_named_input: ClassVar[bool] = False
    is_auxiliary_output: ClassVar[bool] = False
    concatenates: ClassVar[bool] = False
    takes_unscaled_input: ClassVar[bool] = False
    """As the first layer, it takes the place of nnlab's own scaling."""
    only_reshapes: ClassVar[bool] = False
    adapts: ClassVar[bool] = False
    """Its statistics are measured on the training examples before the first step."""
    reads_steps: ClassVar[bool] = False
    """It goes through a sequence step by step, and may give either its last state or all of them."""
    attends: ClassVar[bool] = False
    """Keras calls it with its input twice, as the query and as the value, which a Sequential model cannot do."""
    keeps_mask: ClassVar[bool] = False
    """The mask that marks the padding of its input also holds for its output, as in Keras."""
    takes_mask: ClassVar[bool] = False
    """It passes over the masked steps."""
    width_setting: ClassVar[str | None] = None
    """This setting makes the layer wider or narrower."""

    def work_out(self, shape: Shape) -> LayerStats:
        """Returns the output shape and the parameter formula, or raises `ShapeError`."""
        return LayerStats(shape)

    def keras_arguments(self) -> dict[str, Any]:
        return {key: value for key, value in self if key not in ("type", "expect", "weights", *self.call_arguments())}

    def call_arguments(self) -> dict[str, Any]:
        """Keras takes these settings when the layer is called, and not when it is made."""
        return {}

    def widen(self, field: ReceptiveField) -> ReceptiveField | None:
        """Returns the receptive field after this layer, or None if an output no longer has a place in the input."""
        return field if self.is_pointwise or self.keeps_mask else None

    @property
    def output_activation(self) -> str:
        return str(getattr(self, "activation", "linear"))

    @property
    def input_layout(self) -> Layout | None:
        """The first layer that has a layout decides how the data is shaped for the model."""
        return None

    @property
    def needs_axes(self) -> bool:
        """A model with such a layer keeps the axes of its input, even if it starts with a Dense layer."""
        return self.input_layout in ("image", "sequence")

    @property
    def vocabulary_size(self) -> int | None:
        """A layer that takes tokens says how many different ones there are."""
        return None

    @property
    def makes_mask(self) -> bool:
        """It masks the steps whose token is 0."""
        return False

    @property
    def sparse_features(self) -> int | None:
        """A layer that takes pairs of a feature's number and its value says how many features there are."""
        return None

    @property
    def looks_up(self) -> bool:
        return bool(self.vocabulary_size or self.sparse_features)

    def with_padding_masked(self) -> "Layer":
        """Returns the layer as it takes text, whose tokens are padded with 0."""
        return self

    @property
    def unit_count(self) -> int | None:
        return getattr(self, "units", None)

    @property
    def is_frozen(self) -> bool:
        return False

    def with_trainable(self, trainable: bool) -> "Layer":
        return self

    @property
    def is_random(self) -> bool:
        """Its output in training changes from step to step, even for the same input."""
        return False

    @property
    def mixes_examples(self) -> bool:
        """In training, one example's output depends on the rest of its batch."""
        return False

    @property
    def has_hand_set_weights(self) -> bool:
        return False

    @property
    def logit_activation(self) -> str | None:
        """As the last layer, it turns logits into outputs with this activation."""
        activation = self.output_activation
        return activation if self.can_activate_logits and activation in LOGIT_ACTIVATIONS else None

    def without_activation(self) -> "Layer | None":
        """Returns what is left of the layer when its `logit_activation` is taken off."""
        return None

    def require_axes(self, shape: Shape, *axes: str, advice: str = "") -> None:
        if len(shape) != len(axes):
            raise ShapeError(f"{self.type} takes {' × '.join(axes)}, but gets {show_shape(shape)}. {advice}".strip())


class Wrapper(Layer):
    """A wrapper applies one other layer in a way of its own."""

    layer: Layer

    @property
    def is_random(self) -> bool:
        return self.layer.is_random

    @property
    def mixes_examples(self) -> bool:
        return self.layer.mixes_examples

    @property
    def is_frozen(self) -> bool:
        return self.layer.is_frozen

    def with_trainable(self, trainable: bool) -> Layer:
        return self.model_copy(update={"layer": self.layer.with_trainable(trainable)})


class Block(Layer):
    """A block holds lists of layers, each of which gets the block's input."""

    is_one_unit: ClassVar[bool] = False
    """Fine-tuning unfreezes all of its layers together."""

    @abstractmethod
    def chains(self) -> dict[KeyPath, tuple[Layer, ...]]:
        """Returns each list of layers by its path within the block."""

    def check_input(self, shape: Shape) -> None:
        """Raises `ShapeError` for a shape that the layers inside would take, but should not."""

    @abstractmethod
    def join(self, shape: Shape, ends: list[Shape]) -> LayerStats:
        """Returns the block's output, given its input and the shape at the end of each list."""


def final_activation(layers: Sequence[Layer]) -> str:
    """A Reshape at the end leaves the values as the layer before it gave them."""
    return next((layer for layer in reversed(layers) if not layer.only_reshapes), layers[-1]).output_activation


def every_layer(layers: Sequence[Layer]) -> Iterator[Layer]:
    """Yields the layers in order, a block before those inside it."""
    for layer in layers:
        yield layer
        for chain in layer.chains().values() if isinstance(layer, Block) else ():
            yield from every_layer(chain)


def show_shape(shape: Shape) -> str:
    return "×".join(map(str, shape))
