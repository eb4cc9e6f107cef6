"""What every layer type has in common."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from nnlab.layers.arithmetic import calculate
from nnlab.settings import Settings, as_list, named

Shape = tuple[int, ...]

ActivationName = Literal[
    "linear", "relu", "sigmoid", "tanh", "softmax", "softplus", "softsign", "elu", "selu", "gelu", "silu",
    "leaky_relu", "relu6", "heaviside", "sign",
]  # fmt: skip
ActivationField = Annotated[
    ActivationName,
    named(ActivationName, "activation", {"none": "linear", "swish": "silu", "step": "heaviside"}),
]
STEP_ACTIVATIONS = ("heaviside", "sign")


def _check_calculation(text: str) -> str:
    calculate(text)
    return text


Calculation = Annotated[str, AfterValidator(_check_calculation), WithJsonSchema({"type": ["integer", "string"]})]


class Expect(Settings):
    """A hand calculation for `summary` to check."""

    params: Calculation | None = None
    """The number of parameters, as a number or as arithmetic: `784*256 + 256`."""
    shape: Annotated[tuple[Calculation, ...], as_list(Calculation)] | None = None
    """The output shape of one example."""


ExpectField = Annotated[
    Expect,
    BeforeValidator(
        lambda given: given if isinstance(given, dict | Expect) else {"params": given},
        json_schema_input_type=Expect | Calculation | None,
    ),
]


class ShapeError(Exception):
    """A layer cannot take the shape that it is given."""


@dataclass(frozen=True)
class Working:
    """A layer's arithmetic for one input shape."""

    shape: Shape
    formula: str = "0"
    multiply_adds: int = 0
    statistics: int = 0
    """How many of the parameters are measured rather than learnt."""

    @property
    def params(self) -> int:
        # The count is the value of the formula shown, so that the two cannot drift apart.
        return calculate(self.formula)


class Layer(Settings):
    type: str
    name: Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,63}$")] | None = None
    """A name for the Keras layer."""
    expect: ExpectField = Expect()

    @abstractmethod
    def work_out(self, shape: Shape) -> Working:
        """The output shape and the parameter formula, or a `ShapeError`."""

    def keras_arguments(self) -> dict[str, Any]:
        return {key: value for key, value in self if key not in ("type", "expect", "weights")}

    @property
    def output_activation(self) -> str:
        return str(getattr(self, "activation", "linear"))

    @property
    def mixes_examples(self) -> bool:
        """Whether, in training, one example's output depends on the rest of its batch."""
        return False

    def require_axes(self, shape: Shape, *axes: str, advice: str = "") -> None:
        if len(shape) != len(axes):
            raise ShapeError(f"{self.type} takes {' × '.join(axes)}, but gets {show_shape(shape)}. {advice}".strip())


def show_shape(shape: Shape) -> str:
    return "×".join(map(str, shape))
