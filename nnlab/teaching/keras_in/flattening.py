"""Nested and Sequential models are laid open, into one graph whose every tensor comes from a plain layer."""

from dataclasses import dataclass, field
from typing import Any

from nnlab.teaching.keras_in.values import Made, Model, Refusal, Tensor, Unknown, as_list, is_input, upstream

_MOST_LAYERS = 2000
_DEEPEST_MODEL = 20
_WITHOUT_WEIGHTS = (
    "Pool", "Dropout", "Activation", "Flatten", "Reshape", "Add", "Concatenate", "Softmax", "Leaky", "Random",
    "Rescaling", "Sampling", "Padding", "Noise",
)  # fmt: skip


@dataclass
class Flat:
    inputs: list[Tensor] = field(default_factory=list)
    outputs: list[Tensor] = field(default_factory=list)
    augmentations: list[Made] = field(default_factory=list)
    """These layers change images at random, which a config says under train.augment."""


def _checked(value: Any, kinds: Any, place: str) -> Any:
    if isinstance(value, Unknown):
        raise value.refusal()
    if not isinstance(value, kinds):
        raise Refusal(place, "something here is neither a Keras layer nor its output. Write it as a layer, with ().")
    return value


def _column(tensor: Tensor, index: int) -> Any:
    """Returns x, if the tensor is x[:, :, index]."""
    layer = tensor.maker
    if isinstance(layer, Made) and layer.kind == "GetItem" and as_list(layer.arguments["key"])[2:] == [index]:
        return tensor.inputs[0]
    return None


def _as_embedding_bag(tensor: Tensor) -> Tensor:
    """nnlab writes an EmbeddingBag for Keras as the product of each pair's weight with its number's vector."""
    if not isinstance(tensor.maker, Made) or tensor.maker.kind != "Dot" or len(tensor.inputs) != 2:
        return tensor
    weights, vectors = tensor.inputs
    table, pairs = vectors.maker, _column(weights, 1)
    is_bag = pairs and table.kind == "Embedding" and _column(vectors.inputs[0], 0) is pairs
    if is_bag and tensor.maker.arguments.get("axes") == 1:
        return Tensor(Made("EmbeddingBag", table.arguments, table.place), [pairs], table.place)
    return tensor


class _Flattener:
    def __init__(self) -> None:
        self._used: set[Made] = set()
        self._calls = 0

    def call(self, maker: Any, inputs: list[Tensor], place: str, options: dict[str, Any], depth: int) -> list[Tensor]:
        self._calls += 1
        if self._calls > _MOST_LAYERS or depth > _DEEPEST_MODEL:
            limits = f"{_MOST_LAYERS:,} layers, in models nested {_DEEPEST_MODEL} deep"
            raise Refusal(place, f"nnlab follows up to {limits}. Make the model smaller.")
        if isinstance(_checked(maker, Made | Model, place), Model):
            if any(value is not None for value in options.values()):
                raise Refusal(place, f"a config cannot call a model with {next(iter(options))}=…. Remove that.")
            return self.model(maker, inputs, depth + 1)
        if maker in self._used and maker.kind != "ReLU" and not any(word in maker.kind for word in _WITHOUT_WEIGHTS):
            problem = f"this {maker.kind} is used twice, and a config cannot share weights. Make a layer for each use."
            raise Refusal(place, problem)
        self._used.add(maker)
        if not inputs:
            raise Refusal(place, f"this {maker.kind} is given no tensor. Call it on the layer before it.")
        return [_as_embedding_bag(Tensor(maker, inputs, place, options))]

    def model(self, model: Model, inputs: list[Tensor], depth: int = 0) -> list[Tensor]:
        if model.problem:
            raise model.problem.refusal()
        if not model.outputs:
            for layer in model.layers:
                if not is_input(layer):
                    inputs = self.call(layer, inputs, getattr(layer, "place", model.place), {}, depth)
            return inputs
        if len(inputs) != len(model.inputs):
            raise Refusal(model.place, f"this model has {len(model.inputs)} inputs, but is called on {len(inputs)}.")
        made = {_checked(own, Tensor, model.place): [one] for own, one in zip(model.inputs, inputs, strict=True)}
        for tensor in upstream([_checked(output, Tensor, model.place) for output in model.outputs]):
            if tensor in made:
                continue
            if is_input(tensor):
                raise Refusal(tensor.place, "the model depends on this Input, but does not list it among its inputs.")
            _checked(tensor.maker, Made | Model, tensor.place)
            given = [one for own in tensor.inputs for one in made[_checked(own, Tensor, tensor.place)]]
            made[tensor] = self.call(tensor.maker, given, tensor.place, tensor.options, depth)
        return [one for output in model.outputs for one in made[output]]


def _own_inputs(model: Model) -> list[Tensor]:
    """A Sequential model may leave its input to the model that is its first layer."""
    first: Any = model
    for _ in range(_DEEPEST_MODEL):
        if not isinstance(first, Model) or first.outputs or not first.layers:
            break
        first = first.layers[0]
    if isinstance(first, Model) and first.outputs:
        inputs = [_checked(one, Tensor, first.place) for one in first.inputs]
        if all(map(is_input, inputs)):
            return inputs
        raise Refusal(first.place, "a model's inputs must come from keras.Input. Start it there.")
    if is_input(first):
        return [first if isinstance(first, Tensor) else Tensor(first, [], first.place)]
    return [Tensor(Made("InputLayer", {"batch_shape": model.built_for}, model.place), [], model.place)]


def flatten(model: Model) -> Flat:
    inputs = _own_inputs(model)
    return Flat(inputs, _Flattener().model(model, inputs))
