"""A script may make several models, of which one is imported."""

from contextlib import suppress
from pathlib import Path

from nnlab.errors import InputError, listing
from nnlab.shell import command_line
from nnlab.teaching.keras_in.document import as_config
from nnlab.teaching.keras_in.values import Model, all_layers, is_input

_MOST_MODELS = 200


def _whole_models(models: list[Model]) -> list[Model]:
    """Leaves out a model, such as an encoder, whose layers are all part of a larger one."""
    layers = {model: {layer for layer in all_layers(model) if not is_input(layer)} for model in models}
    return [model for model in models if not layers[model] or not any(layers[model] < own for own in layers.values())]


def _are_alike(models: list[Model]) -> bool:
    """Cross-validation builds one network several times."""
    with suppress(InputError):
        first, *others = (as_config(model).document for model in models)
        return all(other == first for other in others)
    return False


def choose_model(models: list[Model], wanted: str | None, path: Path) -> Model:
    """`wanted` is the name of a model's variable, or its number in the script's order."""
    if not models:
        raise InputError(
            f"{path}: nnlab finds no Keras model here. It looks for keras.Sequential and keras.Model in this file "
            "alone. If the model is made in another way, save it with model.save and import the .keras file."
        )
    if len(models) > _MOST_MODELS:
        raise InputError(f"{path} makes more than {_MOST_MODELS} models. Copy one into a file of its own.")
    labels = {model: f"{number}. {model.name or 'unnamed'} ({model.place})" for number, model in enumerate(models, 1)}
    if wanted:
        found = [model for number, model in enumerate(models, 1) if wanted in (model.name, str(number))]
    else:
        whole = _whole_models(models)
        found = [model for model in models if model.fitted] or [model for model in whole if model.compiled] or whole
        if len(found) > 1 and _are_alike(found):
            return found[-1]
        if len(found) == 1 and (others := [labels[model] for model in whole if model is not found[0]]):
            found[0].notes.append(f"This is model {labels[found[0]]}. --model takes another: {listing(others)}.")
    if len(found) == 1:
        return found[0]
    problem = "makes several models" if found else f"has no model {wanted}"
    example = command_line("nnlab", "import", path, "--model", models.index((found or models)[-1]) + 1)
    choices = "".join(f"\n  {labels[model]}" for model in (found or models)[:30])
    raise InputError(f"{path} {problem}. Choose one by its number or its name, as in `{example}`:{choices}")
