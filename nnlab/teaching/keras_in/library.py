"""This stand-in for Keras records the layers and models that a script asks for."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from nnlab.errors import InputError
from nnlab.teaching.keras_in import plain
from nnlab.teaching.keras_in.arrays import DATASETS, Array, load_data
from nnlab.teaching.keras_in.graph import shape_of
from nnlab.teaching.keras_in.layers import LAYER_CLASSES
from nnlab.teaching.keras_in.signatures import ALIASES, POSITIONAL, by_name
from nnlab.teaching.keras_in.values import Made, Model, Name, Tensor, Unknown, all_layers, as_list, own_layers, upstream

_FAMILIES = ("layers", "optimizers", "losses", "initializers", "regularizers", "callbacks", "constraints")
_KERAS = re.compile(r"^(tensorflow(\.python|\.compat\.v\d)?\.keras|tf_keras|tensorflow(?=\.(optimizers|losses)))\b")
_MODULES = {"keras": "keras", "tf": "tensorflow", "np": "numpy", "partial": "functools.partial"}
_HARMLESS = ("keras.", "tensorflow.", "numpy.", "matplotlib.", "sklearn.", "pickle.", "joblib.", "IPython.")
_READING_METHODS = re.compile(r"(get|predict|save|to|count|evaluate|summary|export|test|compute|reset|adapt|build)")


@dataclass(frozen=True)
class Method:
    owner: Any
    name: str


@dataclass(frozen=True)
class Subclass:
    name: str
    place: str
    is_model: bool


def imported(dotted: str) -> Name:
    return Name(_KERAS.sub("keras", dotted))


def usual_meaning(name: str) -> Name | None:
    """Code copied from a book often lacks its imports, and `from keras.layers import *` names nothing."""
    if name in plain.FUNCTIONS or name in ("print", "display", "setattr"):
        return Name(name)
    if name in _MODULES:
        return Name(_MODULES[name])
    if name in (*_FAMILIES, "models", "Sequential", "Model"):
        return Name(f"keras.{name}")
    if name in DATASETS:
        return Name(f"keras.datasets.{name}")
    kind = ALIASES.get(name, name)
    if kind in LAYER_CLASSES or kind in ("InputLayer", "Add", "Concatenate", "Lambda"):
        return Name(f"keras.layers.{name}")
    return Name(f"keras.other.{name}") if kind in POSITIONAL and kind[0].isupper() else None


class Library:
    def __init__(self) -> None:
        self.models: list[Model] = []
        self.seed: int | None = None
        self.notes: list[str] = []
        self.steps = 0
        self.doubt: Unknown | None = None
        """While this is set, the code at hand may or may not run."""

    def attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Model) and name == "layers" and not owner.problem:
            self.steps += len(layers := own_layers(owner))
            return layers
        if isinstance(owner, Model) and owner.outputs and name in ("input", "inputs", "output", "outputs"):
            tensors = owner.inputs if name.startswith("in") else owner.outputs
            return tensors[0] if len(tensors) == 1 and not name.endswith("s") else list(tensors)
        if isinstance(owner, Array) and name == "shape" and owner.shape:
            return owner.shape
        if isinstance(owner, Tensor) and name == "shape":
            self.steps += 10 * len(upstream([owner]))
            with suppress(InputError):
                return (None, *shape_of(owner))
        if isinstance(owner, Made) and name in owner.arguments:
            return owner.arguments[name]
        if isinstance(owner, Model | Made | Array | list | dict) and name not in ("shape", "layers"):
            return Method(owner, name)
        raise plain.CannotTell

    def set_attribute(self, owner: Any, name: str, value: Any, place: str) -> None:
        if isinstance(owner, Method):
            self._note(owner.owner, f"{place}: the change to `{owner.name}.{name}` is left out.")
        elif isinstance(owner, Unknown) and name == "trainable":
            for model in self.models:
                problem = "nnlab cannot tell which layer this freezes. Pass trainable=False to the layer itself."
                model.problem = model.problem or Unknown(place, problem)
        elif isinstance(owner, Made | Model) and name == "trainable":
            layers = list(all_layers(owner)) if isinstance(owner, Model) else [owner]
            self.steps += len(layers) + len(self.models)
            for model in self.models:
                if model.fitted and not set(layers).isdisjoint(all_layers(model)):
                    note = "trainable changes after fit. The config is of the first stage; see train.fine_tune."
                    model.notes.append(f"{place}: {note}")
                    return
            for layer in layers:
                layer.arguments["trainable"] = value
        elif isinstance(owner, Made | Model) and name not in ("name", "_name"):
            self._note(owner, f"{place}: the change to `{name}` is left out. Pass it where the object is made.")

    def _note(self, owner: Any, text: str) -> None:
        (owner.notes if isinstance(owner, Model) else self.notes).append(text)

    def call(self, function: Any, arguments: list[Any], options: dict[str, Any], place: str) -> Any:
        first = arguments[0] if arguments else options.get("inputs", options.get("query"))
        if isinstance(function, Made | Model):
            if isinstance(first, Array):
                return first.changed
            inputs = [*as_list(first), *arguments[1:], *(options[key] for key in ("value", "key") if key in options)]
            rest = {key: value for key, value in options.items() if key not in ("inputs", "query", "value", "key")}
            return Tensor(function, inputs, place, rest)
        if isinstance(function, Subclass):
            problem = f"{function.name} is a subclass, whose layers only running it would show. Write them out with "
            unknown = Unknown(function.place, f"{problem}keras.Sequential or the functional API.")
            return self._record(Model(place, problem=unknown)) if function.is_model else unknown
        if isinstance(function, Method):
            return self._method(function.owner, function.name, arguments, options, place)
        if isinstance(function, Name):
            if function.dotted in plain.FUNCTIONS and not isinstance(first, Array):
                return plain.call(function.dotted, arguments, options)
            if isinstance(first, Array):
                if function.dotted == "len" and first.shape:
                    return first.shape[0]
                if array := first.call(function.last, [*arguments[1:], *options.values()]):
                    return array
            if function.dotted in ("numpy.array", "numpy.asarray") and plain.is_plain(first):
                return Unknown(place, "nnlab cannot follow this array. Write a plain list.", first)
            if function.dotted.startswith(("keras.", "tensorflow.")):
                return self._keras(function, arguments, options, place)
            if function.dotted.startswith(_HARMLESS) or function.dotted in ("print", "display"):
                raise plain.CannotTell
        for one in [*arguments, *options.values()]:
            if isinstance(one, Model) or (isinstance(one, Made) and one.family == "layers"):
                self._note(one, f"{place}: nnlab does not follow this call, so any change that it makes is left out.")
        if isinstance(function, Unknown):
            return Unknown(function.place, function.problem)
        raise plain.CannotTell

    def _record(self, model: Model) -> Model:
        model.problem = model.problem or self.doubt
        self.models.append(model)
        return model

    def _keras(self, function: Name, arguments: list[Any], options: dict[str, Any], place: str) -> Any:
        parts, kind = function.dotted.split("."), ALIASES.get(function.last, function.last)
        given = by_name(kind, arguments, options)
        if kind == "Sequential":
            model = self._record(Model(place, layers=as_list(given.get("layers") or [])))
            if "trainable" in given:
                self.set_attribute(model, "trainable", given["trainable"], place)
            return model
        if kind == "Model":
            return self._record(Model(place, [], as_list(given.get("inputs")), as_list(given.get("outputs"))))
        if function.last == "Input":
            return Tensor(Made(kind, given, place), [], place)
        if kind == "load_data" and parts[-2] in DATASETS:
            return load_data(parts[-2])
        if kind in ("set_random_seed", "set_seed") and arguments and isinstance(arguments[0], int):
            self.seed = arguments[0]
        if kind in ("set_global_policy", "set_dtype_policy", "set_floatx", "set_image_data_format"):
            self.notes.append(f"{place}: {kind} is left out; nnlab computes in float32, with the channels last.")
        if "applications" in parts and kind[0].isupper():
            problem = f"nnlab does not build Keras's {kind}. For a pretrained network, start a config with "
            return Model(place, problem=Unknown(place, f"{problem}`nnlab init PHOTOS`, which uses a Pretrained layer."))
        if kind in ("load_model", "clone_model", "model_from_json"):
            return Unknown(place, "this model comes from elsewhere. Import its .keras file, or write its layers out.")
        if kind != function.last and kind in ("Add", "Concatenate"):
            tensors = arguments if kind == "Add" and len(arguments) == 2 else as_list((arguments or [None])[0])
            usual = {"axis": arguments[1] if arguments[1:] else -1 if "layers" in parts else 0}
            own = (usual if kind == "Concatenate" else {}) | options
            return Tensor(Made(kind, own, place), as_list(own.pop("inputs", tensors)), place)
        if ("activations" in parts or "nn" in parts) and len(arguments) == 1 and not options:
            return Tensor(Made("Activation", {"activation": kind}, place), arguments, place)
        family = next((part for part in parts if part in (*_FAMILIES, "other")), None)
        if family and (kind[0].isupper() or family == "initializers"):
            return Made(kind, ({"l1": 0.01, "l2": 0.01} if function.last == "l1_l2" else {}) | given, place, family)
        raise plain.CannotTell

    def _method(self, owner: Any, name: str, arguments: list[Any], options: dict[str, Any], place: str) -> Any:
        first = arguments[0] if arguments else next(iter(options.values()), None)
        if isinstance(owner, Array):
            if array := owner.call(name, arguments):
                return array
        elif isinstance(owner, Model) and name in ("add", "pop"):
            kept = owner.layers if name == "add" or self.doubt else owner.layers[:-1]
            owner.layers = [*kept, self.doubt or first] if name == "add" or self.doubt else kept
        elif isinstance(owner, Model) and name in ("compile", "fit", "fit_generator"):
            self._train(owner, Made(name.removesuffix("_generator"), {}, place), arguments, options)
        elif isinstance(owner, Model) and name == "build":
            owner.built_for = first
        elif isinstance(owner, Model) and name == "get_layer":
            for index, layer in enumerate(own_layers(owner)):
                if first in (index, isinstance(layer, Made) and layer.arguments.get("name", "")):
                    return layer
        elif isinstance(owner, Made) and name == "set_weights" and owner.kind == "Dense":
            arrays = [getattr(one, "numbers", None) for one in as_list(first)]
            if None in arrays or self.doubt:
                self.notes.append(f"{place}: the weights that are set here are left out.")
            else:
                owner.arguments["weights"] = dict(zip(("kernel", "bias"), arrays, strict=False))
        elif isinstance(owner, Method) or not _READING_METHODS.match(name):
            self._note(owner, f"{place}: the call of `{name}` is left out, since a config has no place for it.")
        raise plain.CannotTell

    def _train(self, model: Model, call: Made, arguments: list[Any], options: dict[str, Any]) -> None:
        call.arguments = by_name(call.kind, arguments, options)
        if model.fitted:
            model.notes.append(f"{call.place}: this later {call.kind} is left out; the config is of the first fit.")
        elif self.doubt:
            model.notes.append(f"{call.place}: this {call.kind} is left out, since nnlab cannot tell whether it runs.")
        elif call.kind == "fit":
            model.fitted = call
        else:
            model.compiled = call
