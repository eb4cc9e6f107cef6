"""A Keras model becomes a config's document, with the place that each setting came from."""

import math
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from nnlab.config import yaml_text
from nnlab.config.recipe import Recipe
from nnlab.errors import KeyPath
from nnlab.teaching.keras_in.graph import Layout
from nnlab.teaching.keras_in.layers import Entry, written
from nnlab.teaching.keras_in.recipe import Training
from nnlab.teaching.keras_in.values import Model, Refusal, as_list, is_number


@dataclass(frozen=True)
class Imported:
    document: dict[str, Any]
    places: dict[KeyPath, str]
    notes: list[str]
    """Each says where the config differs from the file."""
    axes: dict[KeyPath, Any]
    """These concatenations name an axis, which must turn out to be the last."""
    data_without_source: dict[str, Any]

    def as_yaml(self, title: str) -> str:
        lines = [yaml_text.comment(title)]
        for note in self.notes:
            lines += map(yaml_text.comment, textwrap.wrap(f"- {note}", 116, subsequent_indent="  "))
        if "data" not in self.document:
            data = yaml_text.inline({"source": "YOUR_DATA"} | self.data_without_source)
            lines += ["# To train, name your data and remove the # from the next line.", f"# data: {data}"]
        for name, section in self.document.items():
            lines += [f"{name}:", *_section_lines(section, "  ")]
        return "\n".join(lines) + "\n"


def _layer_lines(layers: list[Any], indent: str) -> Iterator[str]:
    for layer in layers:
        if isinstance(layer, list) and layer:
            first, *rest = _layer_lines(layer, f"{indent}  ")
        elif isinstance(layer, dict) and {"layers", "branches"} & set(layer):
            first, *rest = _section_lines(layer, f"{indent}  ")
        else:
            first, rest = yaml_text.inline(layer["type"] if len(layer) == 1 else layer), []
        yield from (f"{indent}- {first.lstrip()}", *rest)


def _section_lines(section: dict[str, Any], indent: str) -> Iterator[str]:
    for key, value in section.items():
        if key in ("layers", "shortcut", "branches"):
            yield from (f"{indent}{key}:", *_layer_lines(value, f"{indent}  "))
        else:
            yield f"{indent}{key}: {yaml_text.inline(value)}"


def _entries(value: Any, path: KeyPath) -> Iterator[tuple[KeyPath, Entry]]:
    if isinstance(value, Entry):
        yield path, value
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _entries(inner, (*path, key))


def _bare(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _bare(inner) for key, inner in value.items()}
    return list(map(_bare, value)) if isinstance(value, list) else value


def _input_shape(layout: Layout, training: Training, place: str) -> Any:
    try:
        shape = written(layout.input_shape, place)
    except Refusal:
        shape = None
    if shape is None and training.images and training.images.shape:
        return list(training.images.shape[1:])
    if shape is None:
        training.notes.append(f"{place}: the input's shape is not written out. Set model.input, or data will tell it.")
    return None if shape is None else as_list(shape)


def _weigh_outputs(model: Model, layout: Layout, training: Training) -> None:
    weights = model.compiled.arguments.get("loss_weights") if model.compiled else None
    if weights is None or not layout.outputs:
        return
    if isinstance(weights, dict):
        own = [weights.get(output["name"], 1) for output in layout.outputs]
        weights = [
            next((weights[key] for key in weights if key not in [one["name"] for one in layout.outputs]), 1),
            *own,
        ]
    main, *others = as_list(weights) or [0]
    if not all(map(is_number, [main, *others])) or not main or len(others) != len(layout.outputs):
        training.leave_out(model.place, "loss_weights", "it is not a plain number for each output")
        return
    for output, weight in zip(layout.outputs, others, strict=True):
        output["loss_weight"] = round(weight / main, 6)
    if main != 1:
        training.notes.append(f"{model.place}: the loss weights are divided by {main}, so that the first counts 1.")


def _scaling_notes(layers: list[Entry], training: Training, place: str) -> Iterator[str]:
    """nnlab divides pixels by 255, unless the first layer does the scaling."""
    if training.images:
        own = layers[0]["type"] in ("Rescaling", "Normalization", "Embedding")
        scale = training.images.scale
        if scale is None or not math.isclose(scale, 1 if own else 1 / 255):
            theirs = "leaves them as they are" if scale == 1 else "scales them in its own way before that"
            ours = "hands the first layer pixels from 0 to 255" if own else "divides the pixels by 255"
            yield f"{place}: nnlab {ours}, but this script {theirs.removesuffix('' if own else ' before that')}."


def _loss_notes(layers: list[Entry], training: Training, place: str) -> Iterator[str]:
    is_squashed = layers[-1].get("activation") in ("softmax", "sigmoid") or layers[-1]["type"] == "Softmax"
    if str(training.train.get("loss")).endswith("crossentropy") and is_squashed == training.takes_logits:
        found = "logits, but the model gives probabilities" if is_squashed else "probabilities, but the model does not"
        yield f"{place}: the loss expects {found}. That is likely a mistake, which nnlab does not repeat."


def as_config(model: Model, seed: int | None = None, notes: list[str] | None = None) -> Imported:
    layout, training = Layout(model), Training(model)
    if not layout.layers:
        raise Refusal(model.place, "this model has no layers. Add them in a list, or with model.add.")
    shape = _input_shape(layout, training, model.place)
    for layer in layout.flat.augmentations:
        training.augment(layer, shape)
    if seed:
        training.set("seed", seed, model.place)
    _weigh_outputs(model, layout, training)
    if len(layout.flat.inputs) > 1:
        training.notes.append(f"{model.place}: the inputs lie side by side in one row. Check each Input's features.")

    entries = dict(_entries(layout.layers, ("model", "layers")))
    names = [entry["name"] for entry in entries.values() if entry["type"] in ("Input", "Output")]
    for entry in entries.values():  # Nested models may repeat a name, which a config may not.
        if entry["type"] not in ("Input", "Output") and "name" in entry:
            names.append(entry.pop("name") if entry["name"] in names else entry["name"])

    has_source = "source" in training.data
    order = list(Recipe.model_fields)
    sections = {
        "data": training.data if has_source else {},
        "model": ({"input": shape} if shape else {}) | {"layers": layout.layers},
        "train": dict(sorted(training.train.items(), key=lambda pair: order.index(pair[0]))),
    }
    places: dict[KeyPath, str] = {("model",): model.place, ("model", "input"): layout.flat.inputs[0].place}
    places |= {path: entry.place for path, entry in entries.items()} | dict(training.places.items())
    all_notes = [
        *(notes or []),
        *model.notes,
        *training.notes,
        *_scaling_notes(layout.layers, training, model.fitted.place if model.fitted else model.place),
        *_loss_notes(layout.layers, training, model.compiled.place if model.compiled else model.place),
    ]
    return Imported(
        {name: _bare(section) for name, section in sections.items() if section},
        places,
        list(dict.fromkeys(all_notes)),
        {path: entry.axis for path, entry in entries.items() if entry.axis != -1},
        {} if has_source else training.data,
    )
