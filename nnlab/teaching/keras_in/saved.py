"""A `.keras` file, or what `to_json()` gives, is read as JSON. Keras's own loader could run code from it."""

import json
import re
import struct
import zipfile
from pathlib import Path
from typing import Any

from nnlab.errors import InputError
from nnlab.teaching.keras_in.values import Made, Model, Refusal, Tensor, Unknown, all_layers

_LARGEST_JSON = 20_000_000
_MODELS = ("Sequential", "Functional", "Model")
# nnlab puts these around a config's layers. No config can give a name with a hyphen.
_NNLABS_SCALING = re.compile(r"scale-.+|.+-in-own-units|main-relu")


def read_json(path: Path) -> Any:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive, archive.open("config.json") as member:
            text = member.read(_LARGEST_JSON + 1)
    else:
        with path.open("rb") as file:
            text = file.read(_LARGEST_JSON + 1)
    if text.startswith(b"\x89HDF"):
        raise InputError(f"{path} is in Keras's older HDF5 format. Save the model again, as a .keras file.")
    if len(text) > _LARGEST_JSON:
        raise InputError(f"{path} describes its model in more than {_LARGEST_JSON:,} bytes, which is the limit.")
    return json.loads(text)


def is_keras_json(document: Any) -> bool:
    return isinstance(document, dict) and "class_name" in document and "config" in document


def _is_automatic(name: str, kind: str) -> bool:
    """nnlab calls a wrapped layer `layer`, and Keras otherwise names a layer after its class."""
    return re.sub(r"_\d+$|_", "", name).removeprefix("forward") in (kind.casefold(), "layer")


def _as_typed(number: float) -> float:
    """Keras saves some numbers from float32, in which 0.001 is 0.0010000000474974513."""
    short = float(f"{number:.7g}")
    return short if abs(short) < 1e30 and struct.unpack("f", struct.pack("f", short)) == (number,) else number


class _Reader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.notes: list[str] = []

    def value(self, value: Any, key: str, place: str) -> Any:
        if isinstance(value, list):
            return [self.value(one, key, place) for one in value]
        if not isinstance(value, dict):
            return _as_typed(value) if isinstance(value, float) else value
        if "class_name" not in value:
            return {name: self.value(one, name, place) for name, one in value.items()}
        kind = value["class_name"]
        config: Any = value.get("config", value.get("items"))
        if kind in ("__tuple__", "__numpy__", "__tensor__"):
            return self.value(config.get("value") if isinstance(config, dict) else config, key, place)
        if kind in ("DTypePolicy", "Policy", "FloatDTypePolicy"):
            return config["name"]
        if not self._is_kerases(value):
            return Unknown(place, f"its {key} is code from outside Keras, which nnlab never runs. Use one of Keras's.")
        if kind == "function":
            return config
        if key in ("layer", "backward_layer", "activation"):
            return self.layer(value)
        own = {name: self.value(one, name, place) for name, one in (config or {}).items() if name != "name"}
        return Made(kind.removeprefix("Custom>"), own, place, key)

    @staticmethod
    def _is_kerases(described: dict[str, Any]) -> bool:
        """Keras 2 names no module."""
        return str(described.get("module", "keras")).startswith(("keras", "tf_keras", "tensorflow"))

    def layer(self, described: dict[str, Any]) -> Any:
        kind, config = described["class_name"], described["config"]
        if kind in _MODELS:
            return self.model(described)
        name = str(config.get("name", kind))
        place = f"{self.path}, layer {name}"
        if not self._is_kerases(described):
            problem = f"{kind} is a subclass, whose layers only running it would show. Write them out with "
            return Unknown(place, f"{problem}keras.Sequential or the functional API.")
        if _NNLABS_SCALING.fullmatch(name):
            self.notes.append(f"{place}: this is nnlab's own scaling, which is left out since training adds it again.")
            return Made("Identity", {}, place)
        if kind == "Rescaling" and name.endswith("-copy"):
            return Made("Identity", {}, place)
        given = {key: self.value(value, key, place) for key, value in config.items()}
        if _is_automatic(name, kind):
            del given["name"]
        if kind == "Bidirectional" and _is_mirror(given["layer"], given.get("backward_layer")):
            del given["backward_layer"]
        if given.get("dtype") in ("mixed_bfloat16", "mixed_float16"):
            self.notes.append(f"{self.path}: mixed precision is left out. Set train.precision: mixed for it.")
            del given["dtype"]
        return Made(kind, given, place)

    def model(self, described: dict[str, Any]) -> Model:
        config, place = described["config"], str(self.path)
        config = {"layers": config} if isinstance(config, list) else config
        if described["class_name"] not in _MODELS or "layers" not in config:
            problem = "is a subclass, whose layers only running it would show. Write them out with keras.Sequential"
            raise Refusal(place, f"{described['class_name']} {problem} or the functional API.")
        if described["class_name"] == "Sequential":
            model = Model(place, list(map(self.layer, config["layers"])), built_for=config.get("build_input_shape"))
        else:
            model = self._functional(config)
        if config.get("trainable") is False:
            for layer in all_layers(model):
                layer.arguments["trainable"] = False
        return model

    def _functional(self, config: dict[str, Any]) -> Model:
        calls: dict[str, list[Tensor]] = {}
        arguments: dict[Tensor, Any] = {}
        for described in config["layers"]:
            name = described.get("name") or described["config"]["name"]
            layer, place = self.layer(described), f"{self.path}, layer {name}"
            calls[name] = [Tensor(layer, [], place) for _ in described["inbound_nodes"] or [None]]
            arguments |= dict(zip(calls[name], described["inbound_nodes"], strict=False))

        def tensors(value: Any) -> list[Tensor]:
            if isinstance(value, dict):
                is_tensor = value.get("class_name") == "__keras_tensor__"
                return tensors(value["config"]["keras_history"] if is_tensor else list(value.values()))
            if not isinstance(value, list):
                return []
            if len(value) in (3, 4) and isinstance(value[0], str) and isinstance(value[1], int):
                # A nested model's calls may be counted from 1. Any model that is called twice is refused later.
                return [calls[value[0]][min(value[1], len(calls[value[0]]) - 1)], *tensors(value[3:])]
            return [tensor for one in value for tensor in tensors(one)]

        for tensor, node in arguments.items():
            options = node["kwargs"] if isinstance(node, dict) else {}
            if isinstance(node, list) and node and isinstance(node[0], list) and len(node[0]) == 4:
                options = node[0][3]
            masks = {key: None for key in options if key.endswith("mask") and key != "attention_mask"}
            masks.pop("use_causal_mask", None)
            # Keras records the masks that it hands on by itself, and training=False for every Dropout.
            options = {key: one for key, one in options.items() if key not in masks and one is not False}
            given = [node["args"], options] if isinstance(node, dict) else node
            tensor.inputs = tensors(given)
            tensor.options = {key: one for key, one in options.items() if not tensors(one)}
            if isinstance(tensor.maker, Made) and tensor.maker.kind == "GetItem":
                key = node["args"][1] if len(node["args"]) > 1 else tensor.options.pop("key", None)
                tensor.maker.arguments["key"] = key["config"]["value"] if isinstance(key, dict) else key
        return Model(str(self.path), [], tensors(config["input_layers"]), tensors(config["output_layers"]))


def _is_mirror(forward: Any, backward: Any) -> bool:
    """Keras saves the backward layer even where it made that itself, as a copy of the forward one."""

    def essence(value: Any) -> Any:
        if not isinstance(value, Made):
            return value
        own = {key: essence(one) for key, one in value.arguments.items() if key not in ("name", "go_backwards", "seed")}
        return value.kind, own

    return backward is not None and bool(essence(forward) == essence(backward))


def read_saved(path: Path) -> Model:
    document = read_json(path)
    if not is_keras_json(document):
        raise InputError(f"{path} does not describe a Keras model. Give what model.save or model.to_json writes.")
    reader = _Reader(path)
    model = reader.model(document)
    if compiled := document.get("compile_config"):
        model.compiled = Made("compile", reader.value(compiled, "compile", str(path)), str(path))
    model.notes = reader.notes
    if path.suffix.lower() == ".keras":
        model.notes.append(
            f"{path}: the trained weights are not imported, and the file does not record fit's settings."
        )
    return model
