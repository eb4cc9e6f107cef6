"""`nnlab import` writes the config of a Keras script, notebook or model file."""

import copy
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nnlab.config.file import ConfigFile, Origin, validated
from nnlab.config.keras_files import KERAS_FILES
from nnlab.config.open_lengths import stand_in_shape
from nnlab.config.overrides import apply_override
from nnlab.config.respelling import Draft, respell
from nnlab.errors import InputError, KeyPath, SettingError
from nnlab.files import check_is_new, reading, write_text
from nnlab.model.plan import Plan, make_plan, walk
from nnlab.teaching.keras_in import choice, saved, source, statements
from nnlab.teaching.keras_in.document import Imported, as_config
from nnlab.training.checks import stated_shape


@dataclass(frozen=True)
class _KerasOrigin(Origin):
    """A setting comes from a line of a script, a cell of a notebook, or a layer of a model file."""

    places: tuple[str, ...] = ()
    """What `lines` holds for a setting is its number among these."""

    def with_places(self, message: str) -> str:
        start = rf"^{re.escape(str(self.path))}:(\d+)"
        return re.sub(start, lambda found: self.places[int(found[1])], message, flags=re.MULTILINE)

    def where(self, key: KeyPath) -> str:
        return self.with_places(super().where(key))


@dataclass(frozen=True)
class Import:
    file: ConfigFile
    text: str
    notes: list[str]
    plan: Plan | None
    """There is none while the input's shape is unknown."""


def _validated(found: Imported, path: Path, overrides: Sequence[str]) -> ConfigFile:
    draft = Draft(copy.deepcopy(found.document), path.parent, {key: index for index, key in enumerate(found.places)})
    origin = _KerasOrigin(path, draft.lines, draft.overrides, tuple(found.places.values()))
    try:
        draft.is_overriding = True
        for text in overrides:
            draft.overrides[apply_override(draft.document, text)] = text
            respell(draft)
        file = validated(draft, path)
    except SettingError as error:
        raise InputError(f"{origin.where(error.path)}: {error}") from None
    except InputError as error:
        raise InputError(origin.with_places(str(error))) from None
    origin = replace(origin, lines=draft.lines, overrides=draft.overrides)
    return replace(file, origin=origin, arguments=(str(path), *overrides))


def read_keras_file(path: Path, overrides: Sequence[str] = (), model: str | None = None) -> Import:
    suffix = path.suffix.lower()
    if suffix not in KERAS_FILES:
        advice = " Save the model again, as a .keras file." if suffix == ".h5" else ""
        raise InputError(f"{path}: nnlab imports .py, .ipynb and .keras files, and the .json of to_json().{advice}")
    with reading(path, KERAS_FILES[suffix]):
        if suffix in (".py", ".ipynb"):
            library = statements.follow(source.read_script(path) if suffix == ".py" else source.read_notebook(path))
            found = as_config(choice.choose_model(library.models, model, path), library.seed, library.notes)
        else:
            found = as_config(saved.read_saved(path))
    file = _validated(found, path, overrides)
    with file.locating():
        shape = stand_in_shape(file.config.model, file.open_input) if file.open_input else stated_shape(file.config)
        plan = make_plan(file.config.model.layers, shape) if shape else None
    ranks = {node.path: len(node.shape) for node in walk(plan.nodes)} if plan else {}
    for key, axis in found.axes.items():
        if axis != ranks.get(key):
            raise InputError(f"{file.origin.where(key)}: nnlab concatenates along the last axis only. Write axis=-1.")
    return Import(file, found.as_yaml(f"Imported from {path.name}."), found.notes, plan)


def import_model(path: Path, output: Path | None = None, model: str | None = None) -> tuple[Path, Import]:
    output = output or Path(f"{path.stem}.yaml")
    check_is_new(output)
    found = read_keras_file(path, model=model)
    write_text(output, found.text)
    return output, found
