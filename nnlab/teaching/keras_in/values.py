"""These values stand for the objects that a script would make, or that a model file describes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from nnlab.errors import InputError


class Refusal(InputError):
    """Something that decides the network cannot be followed."""

    def __init__(self, place: str, problem: str) -> None:
        super().__init__(f"{place}: {problem}")


@dataclass(eq=False)
class Unknown:
    """Only running the script would tell this value. That is harmless until it reaches the model."""

    place: str
    problem: str
    numbers: Any = None
    """A NumPy array that is written out in the script keeps its numbers here."""

    def refusal(self) -> Refusal:
        return Refusal(self.place, self.problem)


@dataclass(frozen=True)
class Name:
    """This is something imported, such as `keras.layers.Dense`."""

    dotted: str

    @property
    def last(self) -> str:
        return self.dotted.rpartition(".")[2]


@dataclass(eq=False)
class Made:
    """This is a layer, an optimizer, a loss or another Keras object, with its arguments by name."""

    kind: str
    arguments: dict[str, Any]
    place: str
    family: str = "layers"


@dataclass(eq=False)
class Tensor:
    """This is the output of a layer or of a nested model. One without inputs is a model's input."""

    maker: "Made | Model"
    inputs: list[Any]
    place: str
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(eq=False)
class Model:
    """A Sequential model has `layers`, and a functional one has `inputs` and `outputs`."""

    place: str
    layers: list[Any] = field(default_factory=list)
    inputs: list[Any] = field(default_factory=list)
    outputs: list[Any] = field(default_factory=list)
    name: str = ""
    built_for: Any = None
    """This is the shape that `build` was given."""
    compiled: Made | None = None
    fitted: Made | None = None
    problem: Unknown | None = None
    notes: list[str] = field(default_factory=list)


def upstream(outputs: list[Any]) -> list[Tensor]:
    """Returns the tensors that lead to these, each after its own inputs."""
    order: dict[Tensor, None] = {}
    entered: set[Tensor] = set()  # A damaged file may describe a circle.
    waiting = [(output, False) for output in reversed(outputs)]
    while waiting:
        tensor, is_ready = waiting.pop()
        if is_ready:
            order[tensor] = None
        elif isinstance(tensor, Tensor) and tensor not in entered:
            entered.add(tensor)
            waiting += [(tensor, True), *((one, False) for one in reversed(tensor.inputs))]
    return list(order)


def own_layers(model: Model) -> list[Any]:
    """Returns what Keras calls `model.layers`."""
    if model.outputs:
        return list(dict.fromkeys(tensor.maker for tensor in upstream(model.outputs)))
    return [layer for layer in model.layers if not is_input(layer)]


def all_layers(model: Model) -> Iterator[Made]:
    """Yields each layer once, with those of nested models."""
    seen: set[Made | Model] = set()
    waiting = own_layers(model)
    while waiting:
        layer = waiting.pop()
        if isinstance(layer, Made | Model) and layer not in seen:
            seen.add(layer)
            if isinstance(layer, Model):
                waiting += own_layers(layer)
            else:
                yield layer


def is_input(value: Any) -> bool:
    maker = value.maker if isinstance(value, Tensor) else value
    return isinstance(maker, Made) and maker.kind == "InputLayer"


def as_list(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return list(value) if isinstance(value, list | tuple) else [value]


def is_number(value: Any) -> bool:
    return isinstance(value, int | float)
