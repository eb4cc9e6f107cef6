"""Takes Keras's other names for layers and their arguments, and its ways of giving the input's shape."""

import re
from typing import Any

from nnlab.config.respelling.draft import Draft
from nnlab.config.yaml_text import inline
from nnlab.errors import KeyPath, SettingError, quoted
from nnlab.settings import spelling

_INPUT, _FIRST = ("model", "input"), ("model", "layers", 0)
_MODULE = re.compile(r"^((tf|tensorflow)\.)?(keras\.)?((layers|optimizers|losses)\.)?")
_BATCH_SHAPES = ("batch_input_shape", "batch_shape")
_ARGUMENTS = {"stride": "strides", "dilation": "dilation_rate"}
_ARGUMENTS_OF = {"leakyrelu": {"alpha": "negative_slope"}, "dropout": {"p": "rate"}}
_ONLY_VALUES = {"data_format": ("channels_last", None), "dtype": ("float32", None)}


def bare_name(name: Any) -> Any:
    """Returns `Flatten` for `keras.layers.Flatten()`."""
    return _MODULE.sub("", name).removesuffix("()") if isinstance(name, str) else name


def _type_of(layer: dict[str, Any]) -> str:
    return spelling(str(layer.get("type")))


def _respell_type(draft: Draft, path: KeyPath) -> None:
    path = (*path, "type") if isinstance(draft.get(path), dict) else path
    if not isinstance(name := bare_name(draft.get(path)), str):
        return
    if "(" in name:
        raise SettingError(
            path,
            f"{quoted(name)} is Python. Write a layer as {{type: Dense, units: 64}}, or let nnlab import write the "
            "config from your script.",
        )
    name = re.sub(r"(?i)convolution(?=[123]d)", "Conv", name)
    draft.put(path, re.sub(r"(?i)^batch_?norm$", "BatchNormalization", name))


def _sizes(value: Any) -> list[int] | None:
    items = value if isinstance(value, list) else [value]
    return [int(item) for item in items] if all(re.fullmatch(r"[0-9]{1,9}", str(item)) for item in items) else None


def _respell_padding(layer: dict[str, Any], path: KeyPath) -> None:
    """Courses and PyTorch give padding as a number of zeros, where Keras has two names and a layer."""
    zeros, kind = _sizes(layer.get("padding")), _type_of(layer)
    if not zeros or not re.search("conv|pool", kind):
        return
    kernel = _sizes(layer.get("kernel_size")) or []
    steps = [_sizes(layer.get(key, 1)) or [0] for key in ("strides", "dilation_rate")]
    reach = [2 * count + 1 for count in zeros]
    keeps_size = kernel and (kernel * 2)[:2] == (reach * 2)[:2] and all(set(sizes) == {1} for sizes in steps)
    if not any(zeros) or keeps_size:
        layer["padding"] = "same" if any(zeros) else "valid"
        return
    fix = "Write padding: same"
    if kind.endswith("2d"):
        border = inline(layer["padding"], bare=True)
        fix = f"Write padding: valid, and put {{type: ZeroPadding2D, padding: {border}}} before this layer"
    raise SettingError((*path, "padding"), f"Keras's padding is valid or same, not a number of zeros. {fix}.")


def _respell_arguments(draft: Draft, path: KeyPath) -> None:
    layer = draft.section(path)
    for alias, name in (_ARGUMENTS | _ARGUMENTS_OF.get(_type_of(layer), {})).items():
        if alias in layer:
            draft.move((*path, alias), (*path, name))
    if layer.get("activation", "") is None:
        layer["activation"] = "linear"
    for key, allowed in _ONLY_VALUES.items():
        if key in layer and layer.pop(key) not in allowed:
            raise SettingError((*path, key), f"nnlab's layers are always {allowed[0]}. Remove this setting.")
    _respell_padding(layer, path)


def _is_input_layer(layer: dict[str, Any]) -> bool:
    """An Input without a shape is one of a model's named inputs."""
    has_shape = any(key in layer for key in ("shape", "input_shape", *_BATCH_SHAPES))
    return has_shape and _type_of(layer) in ("input", "inputlayer")


def _shape_keys(layer: dict[str, Any]) -> list[str]:
    keys = ["input_shape", *_BATCH_SHAPES, "input_length"]
    keys += ["shape"] if _is_input_layer(layer) else []
    keys += [] if _type_of(layer).startswith("embedding") else ["input_dim"]
    return [key for key in keys if key in layer]


def _take_input_shape(draft: Draft, path: KeyPath) -> None:
    layer = draft.section(path)
    if not (keys := _shape_keys(layer)):
        return
    source, is_input_layer = (*path, keys[0]), _is_input_layer(layer)
    if path != _FIRST:
        raise SettingError(source, "only the first layer takes the input's shape. Remove this, and set model.input.")
    given = {key: layer.pop(key) for key in keys}
    if keys[0] in ("input_length", "input_dim"):
        has_steps = "input_length" in given or re.search("rnn|lstm|gru|1d", _type_of(layer))
        shape = [given.get("input_length")] if has_steps else []
        shape += [given["input_dim"]] if "input_dim" in given else []
    elif len(keys) > 1:
        raise SettingError(source, f"{keys[1]} gives the input's shape too. Keep one of the two.")
    else:
        shape = given[keys[0]] if isinstance(given[keys[0]], list) else [given[keys[0]]]
        shape = shape[1:] if keys[0] in _BATCH_SHAPES else shape
    if not isinstance(stated := draft.get(_INPUT), list | None):
        draft.put(_INPUT, [stated])
    draft.settle(source, _INPUT, shape)
    if is_input_layer:
        if others := [key for key in layer if key not in ("type", "name", "dtype")]:
            raise SettingError((*path, others[0]), "an Input with a shape takes only a name beside it. Remove this.")
        draft.drop_first_layer()


def respell_layers(draft: Draft) -> None:
    for path in draft.layer_paths():
        _respell_type(draft, path)
    for alias in ("input_shape", "input_dim"):
        if alias in draft.section(("model",)):
            draft.move(("model", alias), _INPUT)
    # Taking an Input away renumbers the layers, and makes another one the first.
    _take_input_shape(draft, _FIRST)
    for path in draft.layer_paths():
        _take_input_shape(draft, path)
        _respell_arguments(draft, path)
