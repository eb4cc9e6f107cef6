"""A Keras layer becomes an entry of a config, with only the arguments that differ from their defaults."""

import re
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError

from nnlab.errors import listing
from nnlab.model.layers.base import Block, Layer
from nnlab.model.layers.catalogue import AnyLayer, LayerTypes
from nnlab.teaching.keras_in import plain
from nnlab.teaching.keras_in.signatures import ALIASES, USUAL, WITHOUT_EFFECT, is_usual
from nnlab.teaching.keras_in.values import Made, Name, Refusal, Unknown

LAYER_CLASSES: dict[str, type[Layer]] = {
    kind: member
    for member in get_args(LayerTypes)
    for kind in get_args(member.model_fields["type"].annotation)
    if not issubclass(member, Block) and kind != "Input"
}
SHAPE_ARGUMENTS = ("shape", "batch_shape", "input_shape", "batch_input_shape", "input_dim", "input_length")
_LAYER: TypeAdapter[Layer] = TypeAdapter(AnyLayer)
_WAYS_OUT = {
    "Lambda": "a Lambda holds Python code, which nnlab never runs. Use a Rescaling, Activation or Reshape layer.",
    "TextVectorization": "nnlab prepares text itself. Remove TextVectorization, and start the model at its Embedding.",
    "Resizing": "nnlab resizes images itself, to model.input. Remove the Resizing layer, and give Input that size.",
    "Average": "a config cannot average branches. For an ensemble that nnlab trained, use the run's config.yaml.",
    "GetItem": "a config cannot slice a tensor. Use a pooling layer, or give the model several inputs.",
}


class Entry(dict[str, Any]):
    """A section of the config remembers where it came from."""

    def __init__(self, place: str, **settings: Any) -> None:
        super().__init__(settings)
        self.place = place
        self.axis: Any = -1
        """A concatenation names this axis, which can be checked only once the shapes are known."""


def written(value: Any, place: str) -> Any:
    """Returns an argument as a config would hold it."""
    if isinstance(value, Unknown):
        raise value.refusal()
    if isinstance(value, Name) and value.dotted.startswith(("keras.", "tensorflow.")):
        return value.last
    if isinstance(value, Made):
        if value.family == "layers":
            return entry_of(value)
        given = {key: one for key, one in value.arguments.items() if key not in WITHOUT_EFFECT and one is not None}
        return {"type": value.kind} | {key: written(one, value.place) for key, one in given.items()}
    if isinstance(value, list | tuple | range) and (plain.is_plain(value) and len(value) <= plain.MOST_ITEMS):
        return [written(one, place) for one in value]
    if isinstance(value, dict) and plain.is_plain(value):
        return {key: written(one, place) for key, one in value.items()}
    if isinstance(value, int | float | str | None):
        return value
    if isinstance(value, list | tuple) and (unknown := next((x for x in value if isinstance(x, Unknown)), None)):
        raise unknown.refusal()
    raise Refusal(place, "an argument here is code of the script's own. Give a number, or one of Keras's names.")


def _is_usual_initializer(key: str, value: Any) -> bool:
    section = value if isinstance(value, dict) else {"type": value}
    defaults = {"gain": 1.0, "minval": -0.05, "maxval": 0.05}
    spellings = [name.casefold() for name in USUAL.get(key, ())] + ["uniform"] * (key == "embeddings_initializer")
    has_defaults = all(defaults.get(name) == one for name, one in section.items() if name != "type")
    return has_defaults and str(section["type"]).replace("_", "").casefold() in spellings


def _shorter_forms(value: Any) -> Iterator[Any]:
    if isinstance(value, list) and value:
        yield from _shorter_forms(value[0])
        yield value[0]
    elif isinstance(value, dict) and "type" in value:
        yield value["type"]


def _meaning(entry: dict[str, Any]) -> Any:
    try:
        return _LAYER.validate_python(entry).model_dump()
    except ValidationError:
        return None


def _shortened(entry: Entry) -> Entry:
    """An entry that is not valid stays as it is, for the config's own checks to explain."""
    if (meaning := _meaning(entry)) is None:
        return entry
    if "pool_size" in meaning and meaning["strides"] == meaning["pool_size"]:
        del entry["strides"]
        meaning["strides"] = None
    for key, value in list(entry.items())[1:]:
        if isinstance(value, str) and isinstance(meaning[key], dict):
            value = meaning[key]["type"]  # Keras has several spellings for an initializer.
        if key != "pool_size" and _meaning({name: one for name, one in entry.items() if name != key}) == meaning:
            del entry[key]
        elif key != "target_shape":
            entry[key] = next(
                (form for form in _shorter_forms(value) if _meaning(entry | {key: form}) == meaning), value
            )
    return entry


def _in_nnlabs_words(layer: Made) -> tuple[str, dict[str, Any]]:
    kind, given = ALIASES.get(layer.kind, layer.kind), dict(layer.arguments)
    if kind == "EinsumDense" and given.get("equation") == "ab,b->ab":
        kind = "Scale"
        given = {key: one for key, one in given.items() if key not in ("equation", "output_shape")}
        given.setdefault("kernel_initializer", "glorot_uniform")
    if kind == "LeakyReLU" and "alpha" in given:
        given["negative_slope"] = given.pop("alpha")
    if kind == "BatchNormalization" and isinstance(axes := given.get("axis"), list) and len(axes) == 1:
        given["axis"] = axes[0]  # Keras 2 saves it as a list.
    if kind == "MultiHeadAttention" and given.get("value_dim") == given.get("key_dim"):
        given.pop("value_dim", None)
    if kind == "ELU" and given.pop("alpha", 1) == 1:
        kind, given["activation"] = "Activation", "elu"
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", str(given.get("name"))):
        given.pop("name", None)
    return kind, given


def entry_of(layer: Made) -> Entry:
    kind, given = _in_nnlabs_words(layer)
    if kind not in LAYER_CLASSES:
        usual = f"nnlab has no {kind} layer. Remove it, or use one of those that docs/config.md lists."
        raise Refusal(layer.place, _WAYS_OUT.get(kind, usual))
    fields = LAYER_CLASSES[kind].model_fields
    entry, lacking = Entry(layer.place, type=kind), []
    for key in sorted(given, key=lambda key: key in ("name", "trainable")):
        is_moot = key in (*SHAPE_ARGUMENTS, "batch_size", "trainable") and key not in fields
        if key in WITHOUT_EFFECT or (is_moot and not (key == "trainable" and "layer" in fields)):
            continue
        value = written(given[key], layer.place)
        if key.endswith("_initializer") and _is_usual_initializer(key, value) and (kind, key[0]) != ("Scale", "k"):
            continue
        if key in fields and key != "expect" and (value is not None or not key.endswith("activation")):
            entry[key] = value
        elif key == "trainable" and isinstance(entry.get("layer"), dict):
            entry["layer"] |= {} if value else {"trainable": False}
        elif not is_usual(key, value):
            lacking.append(f"{key}={value.get('type', '…') if isinstance(value, dict) else repr(value)[:40]}")
    if lacking:
        problem = f"nnlab's {kind} cannot take {listing(lacking)}, and would be another layer without it."
        raise Refusal(layer.place, f"{problem} Remove it if you can do without.")
    return _shortened(entry)


def entries_of(layer: Made) -> list[Entry]:
    """A layer that is given as another's activation, such as LeakyReLU(), gets an entry of its own."""
    activation = layer.arguments.get("activation")
    if isinstance(activation, Made) and layer.kind not in ("SimpleRNN", "LSTM", "GRU"):
        bare = Made(layer.kind, layer.arguments | {"activation": "linear"}, layer.place)
        return [*([] if layer.kind == "Activation" else [entry_of(bare)]), entry_of(activation)]
    return [entry_of(layer)]
