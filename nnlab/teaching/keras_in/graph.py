"""A model's graph becomes a list of layers, in which sums are Residual blocks and concatenations are Parallel."""

from typing import Any

from pydantic import TypeAdapter, ValidationError

from nnlab.model.layers.base import LOGIT_ACTIVATIONS, Shape
from nnlab.model.layers.catalogue import AnyLayer
from nnlab.model.plan import make_plan
from nnlab.teaching.keras_in.flattening import Flat, flatten
from nnlab.teaching.keras_in.layers import Entry, entries_of, written
from nnlab.teaching.keras_in.values import Made, Model, Refusal, Tensor, is_input, upstream

_TANGLED = (
    "the branches that meet here cross one another. A config holds only branches that part at one layer and meet "
    "again in one sum or concatenation. Nest them in that way, or count this model with Keras's model.summary()."
)


def declared_shape(layer: Made) -> Any:
    """Returns one example's shape, in whichever of Keras's ways the layer gives it."""
    given = {key: value for key, value in layer.arguments.items() if value is not None}
    for key in ("shape", "input_shape", "batch_shape", "batch_input_shape"):
        if key in given:
            return given[key][1:] if "batch" in key and isinstance(given[key], list | tuple) else given[key]
    key = "input_length" if layer.kind.startswith("Embedding") else "input_dim"
    return [given[key]] if key in given else None


def _is_attention(layer: Made) -> bool:
    return layer.kind == "MultiHeadAttention"


class Layout:
    """Each join's branches are followed back to the last tensor that all of them pass through."""

    def __init__(self, model: Model) -> None:
        self.flat: Flat = flatten(model)
        self.outputs: list[Entry] = []
        """These are the auxiliary outputs, in the model's order."""
        self._forks: dict[Tensor, Tensor | None] = {}
        self._depths: dict[Tensor | None, int] = {None: 0}
        self._branching_off: dict[Tensor, list[Entry]] = {}
        self._done: set[Tensor] = set()
        self._features = self._features_of_inputs()
        for tensor in upstream(self.flat.outputs):
            self._forks[tensor] = self._common(tensor.inputs)
            self._depths[tensor] = self._depths[self._forks[tensor]] + 1
        # nnlab's own scripts give an attention layer a copy of its input, so that the original keeps its mask.
        self._copies = {tensor.inputs[0] for tensor in self._forks if _is_attention(_layer(tensor))}
        main, *others = self.flat.outputs
        on_main_path = set(upstream([main]))
        for number, output in enumerate(others, 1):
            self._add_output(number, output, on_main_path)
        self.layers = self._chain(None, main)

    def _features_of_inputs(self) -> dict[Tensor, list[int]]:
        features: dict[Tensor, list[int]] = {}
        for tensor in self.flat.inputs if len(self.flat.inputs) > 1 else ():
            shape = written(declared_shape(_layer(tensor)), tensor.place)
            if not isinstance(shape, list) or len(shape) != 1 or shape[0] not in range(1, 10_000):
                raise Refusal(tensor.place, "of several inputs, each must be a vector of known length. Use one input.")
            start = sum(map(len, features.values()))
            features[tensor] = list(range(start, start + int(shape[0])))
        return features

    @property
    def input_shape(self) -> Any:
        if self._features:
            return [sum(map(len, self._features.values()))]
        first = self.flat.inputs[0]
        takers = [tensor for tensor in self._forks if first in tensor.inputs]
        return next(filter(None, (declared_shape(_layer(tensor)) for tensor in [first, *takers[:1]])), None)

    def _common(self, tensors: list[Any]) -> Tensor | None:
        found: set[Any] = set(tensors) or {None}
        while len(found) > 1:
            deepest = max(found, key=self._depths.__getitem__)
            found = found - {deepest} | {self._forks[deepest]}
        return next(iter(found))  # type: ignore[no-any-return]

    def _add_output(self, number: int, output: Tensor, on_main_path: set[Tensor]) -> None:
        start: Tensor | None = output
        while start and start not in on_main_path:
            start = self._forks[start]
        if start is None or start is output or not (layers := self._chain(start, output)):
            raise Refusal(output.place, "a further output must branch off the first one's path. Keep only one output.")
        name = layers[-1].pop("name", None) or _layer(output).arguments.get("name") or f"output_{number}"
        self.outputs.append(Entry(output.place, type="Output", name=name, layers=layers))
        self._branching_off.setdefault(start, []).append(self.outputs[-1])

    def _chain(self, start: Tensor | None, end: Tensor | None, place: str = "") -> list[Entry]:
        path = []
        while end is not start and end:
            path.append(end)
            end = self._forks[end]
        entries: list[Entry] = []
        for tensor in reversed(path):
            if tensor in self._done:
                raise Refusal(place or tensor.place, _TANGLED)
            self._done.add(tensor)
            for entry in [*self._entries(tensor), *self._branching_off.get(tensor, [])]:
                _append(entries, entry)
        return entries

    def _entries(self, tensor: Tensor) -> list[Entry]:
        layer = _layer(tensor)
        if tensor in self._features:
            name = layer.arguments.get("name") or f"input_{self.flat.inputs.index(tensor) + 1}"
            return [Entry(layer.place, type="Input", name=written(name, layer.place), features=self._features[tensor])]
        if is_input(tensor) or layer.kind == "Identity":
            return []
        if layer.kind in ("Add", "Concatenate"):
            return self._join(layer, [self._chain(self._forks[tensor], end, tensor.place) for end in tensor.inputs])
        if layer.kind.startswith("Random") and layer.kind != "RandomCrop":
            self.flat.augmentations.append(layer)
            return []
        entries = entries_of(layer)
        if entries == [{"type": "Rescaling", "scale": 1}] and tensor in self._copies:
            return []
        if len(set(tensor.inputs)) > 1 or len(tensor.inputs) > 1 + 2 * _is_attention(layer):
            advice = "It has only self-attention, layer(x, x)." if _is_attention(layer) else "Concatenate them first."
            raise Refusal(tensor.place, f"nnlab's {layer.kind} takes one tensor, but gets several here. {advice}")
        for key, value in tensor.options.items():
            if key == "use_causal_mask" and _is_attention(layer):
                entries[0] |= {key: True} if written(value, tensor.place) else {}
            elif value is not None and (key, value) != ("return_attention_scores", False):
                raise Refusal(tensor.place, f"a config cannot call {layer.kind} with {key}=…. Remove that argument.")
        return entries

    def _join(self, layer: Made, branches: list[list[Entry]]) -> list[Entry]:
        name = layer.arguments.get("name")
        named = {"name": name} if isinstance(name, str) and name.isidentifier() and name[0] != "_" else {}
        if layer.kind == "Concatenate":
            entry = Entry(layer.place, type="Parallel", **named, branches=branches)
            entry.axis = written(layer.arguments.get("axis", -1), layer.place)
            return [entry]
        total, *others = branches
        for other in others:
            longer, shorter = (total, other) if len(total) >= len(other) else (other, total)
            if not longer:
                raise Refusal(layer.place, "this adds a tensor to itself. Use a Rescaling layer with scale=2.")
            total = [Entry(layer.place, type="Residual", layers=longer, **({"shortcut": shorter} if shorter else {}))]
        if others:
            total[0] |= named
        return total


def _layer(tensor: Tensor) -> Made:
    assert isinstance(tensor.maker, Made)
    return tensor.maker


def _append(entries: list[Entry], entry: Entry) -> None:
    """An activation joins the layer before it where a config writes the two as one."""
    last = entries[-1] if entries else Entry("", type="")
    activation = entry.get("activation") if set(entry) == {"type", "activation"} else None
    if entry["type"] != "Activation" or not activation:
        entries.append(entry)
    elif activation == "sign" and last.get("activation") == "relu" and last["type"] in ("Dense", "Activation"):
        last["activation"] = "heaviside"
    elif "activation" not in last and (
        (last["type"] == "Residual" and activation not in LOGIT_ACTIVATIONS)
        or (last["type"], activation) == ("Dense", "sign")
    ):
        last["activation"] = activation
    else:
        entries.append(entry)


def shape_of(tensor: Tensor) -> Shape:
    """Works out the shape that a script reads as `x.shape`."""
    inputs = [one for one in upstream([tensor]) if is_input(one)]
    layout = Layout(Model(tensor.place, inputs=inputs, outputs=[tensor]))
    shape = layout.input_shape
    unknown = Refusal(tensor.place, "the shape of this tensor is not known.")
    if not isinstance(shape, list | tuple) or not all(isinstance(size, int) and size > 0 for size in shape):
        raise unknown
    try:
        layers = TypeAdapter(tuple[AnyLayer, ...]).validate_python(layout.layers)
    except ValidationError:
        raise unknown from None
    return make_plan(layers, tuple(shape)).output_shape if layers else tuple(shape)
